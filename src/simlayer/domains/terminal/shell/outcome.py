"""What a command is run under, and what comes of it."""

from collections.abc import Collection

from msgspec import Struct

from simlayer.core.state import FrozenDict


class Restrictions(Struct, frozen=True, kw_only=True):
    capacity: int | None = None  # of the disk, in bytes
    mount: str = "/"  # the tree that is on that disk
    read_only: Collection[str] = ()  # trees
    denied: Collection[str] = ()  # trees, or patterns of them
    missing: Collection[str] = ()  # commands
    offline: bool = False
    unknown_fails: bool = False  # a program that is not simulated fails, where it would be taken to succeed


class ShellResult(Struct, frozen=True, kw_only=True):
    text: str  # stdout and stderr, as a terminal interleaves them
    status: int
    state: FrozenDict
    # The programs, options and paths that are not simulated. With any, `text` is no answer, and `state` is as if
    # those programs had succeeded and changed nothing.
    unknown: tuple[str, ...] = ()
    skipped: tuple[tuple[str, ...], ...] = ()  # the words of each such program, as it was started
    lost_effects: bool = False  # a trap or a descriptor of an earlier command may have done more than `state` shows
    sure: bool = True  # false where the answer depends on the machine or the time
    struck: str | None = None  # the kind of fault whose restriction the command ran into
    touched: tuple[str, ...] = ()  # the files that were read or written
    unseen: tuple[str, ...] = ()  # the files of unknown content that were read or measured
    cut_off: bool = False


class CannotRun(Exception):
    """Something that is not simulated. The message names it."""


class CutOff(Exception):
    """A command does too much. The message says what."""

    def __init__(self, message: str, output: str = "") -> None:
        super().__init__(message)
        self.output = output  # of the tool that was stopped
