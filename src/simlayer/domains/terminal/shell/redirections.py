"""Opening a command's output files before it runs, as bash does. bashkit opens them afterwards.

The difference shows in `(sort f) > f`, and when the file cannot be opened. For one of our tools, `Process` runs the
script again. Any other command is rewritten, so that `COMMAND > f` becomes

    { if __open NAME > f; then COMMAND >> /tmp/.opened/NAME; else false; fi; }

and `Process` sends what is written under that name to the file that was opened for it.
"""

import re
import zlib
from collections.abc import Iterator, Sequence
from typing import Final

from msgspec import Struct

from simlayer.domains.terminal.shell import programs
from simlayer.domains.terminal.shell.call import TOOLS
from simlayer.domains.terminal.shell.interpreter import OPEN
from simlayer.domains.terminal.syntax import Command, Redirection

OPENED: Final = "/tmp/.opened/"

_WRITING: Final = (">", ">>", ">|", "&>", "&>>")
_NEVER_REWRITTEN: Final = ("echo", "printf", ":", "true", "false", "pwd", "exec")  # they do not look at files

Insertion = tuple[int, int, str]  # the text that takes the place of a span of the script


class Opening(Struct):
    """A file that has been opened for a command which is still running."""

    racing: bool  # other stages of a pipeline run meanwhile
    first: bool  # of the command's redirections, so that a complaint about it is not redirected itself
    path: str | None = None
    uses: int = 0  # of the file when it was opened, to tell whether something else has used it since


def open_first(script: str, pipeline: Sequence[Command], functions: frozenset[str]) -> list[Insertion]:
    """The rewriting of a pipeline, if it needs one."""
    openers: list[str] = []
    edits: list[Insertion] = []
    for at, command in enumerate(pipeline):
        if not _needs_rewriting(script, command, pipeline[:at], functions):
            continue
        overruled = list(_overruled(command.redirections))
        inputs = ""
        for number, each in enumerate(command.redirections):
            written = script[each.start : each.end]
            if each.operator == "<" and "(" not in each.target and "`" not in each.target:
                inputs += f" {written}"  # if one is missing, the later files are not opened
            if _opens_file(each):
                name = f"{zlib.crc32(script.encode(errors='replace'))}.{each.start}"
                kind = "piped" if len(pipeline) > 1 else "later" if number else "first"
                status = "-" if openers else '"$?"'
                openers.append(f"{OPEN} {status} {name} {kind}{inputs} {written}")
                appending = "&>>" if "&" in each.operator else f"{each.stream}>>"
                edits.append((each.start, each.end, "" if each in overruled else f"{appending}{OPENED}{name}"))
            elif each in overruled:
                edits.append((each.start, each.end, ""))
    if not openers:
        return edits
    status = f"{OPEN} && :; " if "$?" in script else ""  # gives `$?` back
    start, end = pipeline[0].start, pipeline[-1].end
    return [(start, start, f"{{ if {' && '.join(openers)}; then {status}"), *edits, (end, end, "; else false; fi; }")]


def _needs_rewriting(script: str, command: Command, upstream: Sequence[Command], functions: frozenset[str]) -> bool:
    if any(_overruled(command.redirections)):
        return True
    files = [each.target.strip("'\"") for each in command.redirections if _opens_file(each)]
    if not files:
        return False
    if command.keyword:
        return True
    name = command.invocation[0].text if command.invocation else ":"
    if name == OPEN:
        return False
    if name in functions or (name not in _NEVER_REWRITTEN and name not in TOOLS and not programs.is_real(name)):
        return True
    reads = any(each.operator == "<" for each in command.redirections) and name != "exec"
    before = script[upstream[0].start : upstream[-1].end] if upstream else ""
    return reads or any(word.strip("'\"<") in files for word in before.split())


def _opens_file(redirection: Redirection) -> bool:
    both = redirection.operator == ">&" and not redirection.stream and not re.match(r'[\d$"-]', redirection.target)
    return (
        (redirection.operator in _WRITING or both)
        and redirection.stream in ("", "1", "2")
        and not redirection.target.strip("'\"").startswith(("/dev/", ">(", OPENED))
    )


def _overruled(redirections: Sequence[Redirection]) -> Iterator[Redirection]:
    """The redirections that a later one of the same stream replaces. bashkit would let the first win."""
    latest: dict[str, Redirection] = {}
    for each in redirections:
        if each.operator == ">&":
            latest.pop(each.target, None)
        elif each.operator not in _WRITING:
            continue
        for stream in "12" if each.operator.startswith("&") else [each.stream or "1"]:
            if (earlier := latest.pop(stream, None)) is not None:
                yield earlier
        if each.operator in (">", ">>", ">|"):
            latest[each.stream or "1"] = each
