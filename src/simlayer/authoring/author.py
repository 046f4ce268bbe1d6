"""What the loop asks of whoever writes `tools.py`, and what it gets back."""

from pathlib import Path
from typing import Protocol

from msgspec import Struct

from simlayer.core.jsontext import JsonObject
from simlayer.fidelity.check import CheckReport
from simlayer.world.folder import Contents


class Budget(Struct, frozen=True):
    """The loop stops when any of these is used up. A coding agent's tokens cannot be counted."""

    rounds: int
    tokens: int
    seconds: float


class Draft(Struct, frozen=True):
    """A version of `tools.py`, and the `state.json` that it expects."""

    source: str
    state: JsonObject


class Assignment(Struct, frozen=True, kw_only=True):
    """One round's work. Nothing in it comes from a held-out episode.

    Attributes:
        world: The author's world, with no learned rules and no code.
        draft: The version to improve. Its source is empty at first.
        report: What `check` says of that version, if there are recordings.
        remarks: What the author must know beyond that, such as why its last version was not kept.
        folder: For the author's own files. It outlasts a kill.
        left: Of the budget.
    """

    number: int
    world: Contents
    draft: Draft
    report: CheckReport | None
    remarks: list[str]
    folder: Path
    left: Budget


class Attempt(Struct, frozen=True):
    """What a round gave. Without a `draft`, `failure` says why. `final` means that asking again is of no use."""

    draft: Draft | None = None
    failure: str = ""
    final: bool = False
    tokens: int = 0
    seconds: float = 0


class Author(Protocol):
    def write(self, assignment: Assignment) -> Attempt:
        """Raises `SimlayerError` if the author cannot work at all."""
