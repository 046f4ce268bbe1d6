"""How output differs when a command is typed at a terminal."""

import re
from itertools import groupby
from typing import Final

from simlayer.core.state import FrozenDict
from simlayer.domains.terminal.commands import outline
from simlayer.domains.terminal.tools import COLUMNS

_SHORT_LS: Final = re.compile(r"ls(?: -[aAdFprRtS]+| [^-\s]\S*)*")


def as_typed(command: str, output: str, state: FrozenDict) -> str:
    """The output as an interactive bash shows it: errors have no line numbers, and `ls` puts names side by side."""
    if command.split()[:1] == ["exit"]:
        return "exit\n" + output
    output = re.sub(r"(?m)^bash: -c: line \d+: `.*'\n", "", output)
    output = re.sub(r"(?m)^(?:bash|environment): (?:-c: )?line \d+: ", "bash: ", output)
    shown = (simple for simple in outline(command).simples if not simple.saves and not simple.feeds)
    if not any(_SHORT_LS.fullmatch(" ".join(simple.words)) for simple in shown):
        return output
    names = {".", "..", *(name for path in state.get("files", ()) for name in path.split("/") if name)}
    runs = groupby(output.splitlines(keepends=True), lambda line: line.rstrip("/*@\n").rpartition("/")[2] in names)
    return "".join(_columns([line.rstrip("\n") for line in run]) if listed else "".join(run) for listed, run in runs)


def _columns(names: list[str]) -> str:
    """The names in columns that read downwards, in as few rows as fit."""
    quoted = any(" " in name for name in names)
    names = [f"'{name}'" if " " in name else " " * quoted + name for name in names]
    for rows in range(max(len(names) * 3 // COLUMNS, 1), len(names) + 1):
        widths = [max(map(len, names[at : at + rows])) + 2 for at in range(0, len(names), rows)]
        if sum(widths) - 2 < COLUMNS:
            break
    return "".join("".join(map(str.ljust, names[row::rows], widths)).rstrip() + "\n" for row in range(rows))
