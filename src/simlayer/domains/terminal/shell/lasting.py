"""Traps and open descriptors, which last from one command to the next in bash, and which no state holds.

The shell remembers only that they exist, and declines the later commands on which they may act.
"""

import re
from collections.abc import Collection, Iterator
from typing import Final

from simlayer.domains.terminal.syntax import Command, parse, unquote

_STANDARD: Final = ("0", "1", "2")  # the descriptors that any command may use
# The traps that a command can set off by itself, each with the text of such a command.
_TRAPS: Final = {"ERR": "", "DEBUG": "", "RETURN": "", "EXIT": r"\b(?:exit|logout|trap|set -\w*[eu])"}


def update(lasting: Collection[str], script: str) -> list[str]:
    """The names of the traps, and the numbers of the descriptors, that may exist after `script`."""
    names = set(lasting)
    for name, exists in _changes(script):
        if exists:
            names.add(name)
        else:
            names.discard(name)
    return sorted(names)


def acting_on(lasting: Collection[str], script: str) -> list[str]:
    """Those of the `lasting` that may change what `script` does."""
    return [name for name in lasting if re.search(_sign_of_use(name), script)]


def _sign_of_use(name: str) -> str:
    if name in _TRAPS:
        return _TRAPS[name]
    if name in _STANDARD:
        return ""
    number = name if name.isdecimal() else r"\d\d"  # for `{name}>`, bash picks one from 10 up
    return rf"""(?:[<>]&|/fd/|-\w*u) *["']?(?:{number}\b|\$)"""


def _changes(script: str) -> Iterator[tuple[str, bool]]:
    """Each trap or descriptor that a script may set or surely removes, and whether it then exists."""
    if "trap" not in script and "exec" not in script:
        return
    syntax = parse(script)
    compounds = [command for command in syntax.commands if command.keyword]
    for command in syntax.commands:
        around = [outer.keyword for outer in compounds if outer.start <= command.start < outer.end]
        conditional = around or command.feeds or script[: command.start].rstrip().endswith(("&&", "|"))
        if "(" not in around:
            yield from ((name, exists) for name, exists in _changes_of(command) if exists or not conditional)


def _changes_of(command: Command) -> Iterator[tuple[str, bool]]:
    words = [unquote(word.text) for word in command.invocation if word.text not in ("builtin", "command", "--")]
    if words[:1] == ["eval"]:
        yield from _changes(" ".join(words[1:]))
    elif words[:1] == ["trap"] and len(words) > 2 and words[1] != "-p":
        signals = ("EXIT" if word == "0" else word.upper() for word in words[2:])
        yield from ((signal, words[1] not in ("-", "")) for signal in signals if signal in _TRAPS)
    elif words == ["exec"]:
        for each in command.redirections:
            name = each.stream or ("0" if each.operator.startswith("<") else "1")
            yield name, each.target != "-" or name in _STANDARD
