"""Fitting the conditions that choose between a tool's outcomes."""

from simlayer.learn.records.guards.checks import Case, Subject
from simlayer.learn.records.guards.fit import Guard, fit_guards

__all__ = ["Case", "Guard", "Subject", "fit_guards"]
