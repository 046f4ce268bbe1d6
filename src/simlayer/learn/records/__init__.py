"""Learning a back end's records: its tables, what each call does to them, and how replies show them."""

from simlayer.learn.records.learner import RecordRules, learn_records

__all__ = ["RecordRules", "learn_records"]
