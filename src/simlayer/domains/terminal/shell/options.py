"""Command lines, read as GNU's getopt reads them.

`options.txt` lists every option that the real tools have. That tells one that is merely not simulated from one that
the real tool would refuse too. A line is a tool and its options: names joined by `=`, then `:` if a value must follow
or `?` if one may.
"""

from collections.abc import Collection, Sequence
from functools import cache
from importlib.resources import files

from simlayer.domains.terminal.shell.outcome import CannotRun


class UsageError(Exception):
    """The real tool would refuse these arguments with this message, and point to its help."""


class Options:
    """A command line's options and operands. An option is known by its letter, or else by its first long name."""

    def __init__(self) -> None:
        self.given: list[tuple[str, str]] = []
        self.operands: list[str] = []

    def __contains__(self, name: str) -> bool:
        return any(name == given for given, _ in self.given)

    def any(self, letters: str) -> bool:
        return any(letter in self for letter in letters)

    def all(self, name: str) -> list[str]:
        return [value for given, value in self.given if given == name]

    def get(self, name: str, default: str = "") -> str:
        return (self.all(name) or [default])[-1]

    def last(self, letters: str) -> str:
        """Which of some options that override each other came last."""
        return next((name for name, _ in reversed(self.given) if len(name) == 1 and name in letters), "")


@cache
def _table() -> dict[str, dict[str, tuple[str, str]]]:
    table: dict[str, dict[str, tuple[str, str]]] = {}
    for line in files(__package__).joinpath("options.txt").read_text(encoding="utf-8").splitlines():
        tool, *options = line.split()
        known = table.setdefault(tool, {})
        for option in options:
            names = option.rstrip(":?").split("=")
            known.update(dict.fromkeys(names, (names[0], option[-1] if option[-1] in ":?" else "")))
    return table


def parse(tool: str, arguments: Sequence[str], supported: Collection[str], *, mixed: bool = True) -> Options:
    """Reads a tool's arguments. Unless options and operands may be `mixed`, the first operand ends the options."""
    known, options, pending = _table().get(tool, {}), Options(), list(reversed(arguments))
    while pending:
        word = pending.pop()
        if word == "--":
            break
        if word.startswith("--"):
            options.given.append(_long(tool, word, known, pending))
        elif word.startswith("-") and word != "-":
            options.given += _short(word[1:], known, pending)
        else:
            options.operands.append(word)
            if not mixed:
                break
    options.operands += reversed(pending)
    for name, _ in options.given:
        if name not in supported:
            raise CannotRun(f"{tool} {'-' if len(name) == 1 else '--'}{name}")
    return options


def _long(tool: str, word: str, known: dict[str, tuple[str, str]], pending: list[str]) -> tuple[str, str]:
    name, equals, value = word[2:].partition("=")
    fitting = (
        {known[name]} if name in known and len(name) > 1 else {known[n] for n in known if n[1:] and n.startswith(name)}
    )
    if name in ("help", "version") or len(fitting) > 1:
        raise CannotRun(f"{tool} --{name}")
    if not fitting:
        raise UsageError(f"unrecognized option '{word}'")
    first, takes = fitting.pop()
    if equals and not takes:
        raise CannotRun(f"{tool} {word}")
    if takes == ":" and not equals:
        if not pending:
            raise UsageError(f"option '{word}' requires an argument")
        value = pending.pop()
    return first, value


def _short(letters: str, known: dict[str, tuple[str, str]], pending: list[str]) -> list[tuple[str, str]]:
    given: list[tuple[str, str]] = []
    for at, letter in enumerate(letters, 1):
        if letter not in known:
            raise UsageError(f"invalid option -- '{letter}'")
        first, takes = known[letter]
        if takes == ":" and not letters[at:] and not pending:
            raise UsageError(f"option requires an argument -- '{letter}'")
        if takes:
            return [*given, (first, letters[at:] or (pending.pop() if takes == ":" else ""))]
        given.append((first, ""))
    return given
