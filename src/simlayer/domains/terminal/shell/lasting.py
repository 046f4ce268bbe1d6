"""What lasts from one command to the next in bash, and no state holds: traps, open descriptors, and some attributes.

The shell remembers only that they exist, as `trap ERR`, `exec 3`, `declare NAME`, `readonly NAME` or `shopt NAME`,
and declines the later commands on which they may act.
"""

import re
from collections.abc import Collection, Iterator
from typing import Final

from simlayer.domains.terminal.syntax import Command, parse, unquote

_OPTIONS: Final = ("xpg_echo", "inherit_errexit", "cdable_vars")  # those that `memory` drops, and that scripts notice
_STANDARD: Final = ("0", "1", "2")  # the descriptors that any command may use
# The traps that a command can set off by itself, each with the text of such a command.
_TRAPS: Final = {"ERR": "", "DEBUG": "", "RETURN": "", "EXIT": r"\b(?:exit|logout|trap|set -\w*[eu])"}


def update(lasting: Collection[str], script: str, exported: Collection[str]) -> list[str]:
    """What may exist after `script`, if `lasting` did before it."""
    names = set(lasting)
    for name, exists in _changes(script):
        if exists:
            names.add(name)
        else:
            names.discard(name)
    # The state does keep that a variable is read-only, unless it is exported.
    return sorted(name for name in names if not name.startswith("readonly ") or name.split()[1] in exported)


def acting_on(lasting: Collection[str], script: str) -> list[str]:
    """Those of the `lasting` that may change what `script` does."""
    return [name for name in lasting if re.search(_sign_of_use(name), script)]


def reads_leftovers(script: str) -> bool:
    """Whether a script asks for what an earlier command left and the shell has forgotten, such as `$PIPESTATUS`."""
    first = min((command.end for command in parse(script).commands), default=0)
    return bool(
        re.search(r"\$\{?(?:PIPESTATUS|_)\b", script[:first])
        or ("BASH_REMATCH" in script and "=~" not in script)
        or re.search(r"(?:^|[;&|(\n] *)(?:trap(?: -p\b| *(?:$|[;|)\n]))|shopt\b(?! -[su] ))", script)
    )


def _sign_of_use(thing: str) -> str:
    """A pattern for the text of a command on which this may act."""
    kind, _, name = thing.partition(" ")
    if kind != "exec":
        return {"trap": _TRAPS.get(name, ""), "shopt": ""}.get(kind, rf"\b{name}\b")
    if name in _STANDARD:
        return ""
    number = name if name.isdecimal() else r"\d\d"  # for `{name}>`, bash picks one from 10 up
    return rf"""(?:[<>]&|/fd/|-\w*u) *["']?(?:{number}\b|\$)"""


def _changes(script: str) -> Iterator[tuple[str, bool]]:
    """Each thing that a script may set or surely removes, and whether it then exists."""
    if not re.search("trap|exec|declare|typeset|readonly|shopt", script):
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
        yield from ((f"trap {signal}", words[1] not in ("-", "")) for signal in signals if signal in _TRAPS)
    elif words == ["exec"]:
        for each in command.redirections:
            name = each.stream or ("0" if each.operator.startswith("<") else "1")
            yield f"exec {name}", each.target != "-" or name in _STANDARD
    elif words[:2] == ["shopt", "-s"]:
        yield from ((f"shopt {name}", True) for name in words[2:] if name in _OPTIONS)
    elif found := re.match(r"readonly |(?:declare|typeset) (?:-\w+ )*-\w*([lnru])", " ".join(words)):
        kind = "readonly" if found[1] in (None, "r") else "declare"
        yield from ((f"{kind} {variable[0]}", True) for word in words[1:] if (variable := re.match(r"\w+", word)))
