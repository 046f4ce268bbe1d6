"""Inspect's entry point: it finds the task `simlayer/worlds` here, and its solvers and scorer, by importing this."""

from inspect_ai import task

import simlayer.adapters.inspect_ai.task  # noqa: F401
from simlayer.adapters import inspect_task

worlds = task(name="worlds")(inspect_task)
