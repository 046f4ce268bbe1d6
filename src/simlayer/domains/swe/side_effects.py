"""What a shell command did to files that the shell holds only as names, or did with programs that it cannot run."""

import re
from typing import Final

from simlayer.domains.swe.workspace import Workspace
from simlayer.domains.terminal.commands import Reach, outline

_RUNS_ITS_OPERAND: Final = re.compile(r"python[\d.]*|node|ruby|perl|(?:ba)?sh|gcc|g\+\+|cc|java|go|cp")
_CHANGES_ANY_FILE: Final = re.compile(
    r"\bgit (?:checkout|restore|stash|reset|apply|merge|rebase|pull|revert|switch)\b"
    r"|\b(?:patch -|black |isort |ruff format)"
)


def note_side_effects(
    space: Workspace, command: str, partial: list[str], changed: list[str], *, explained: bool
) -> None:
    """`space` has the shell's result, in which the `partial` files began empty."""
    listed, simples = space.state.get("files", {}), outline(command).simples
    targets = {space.locate(simple.saves): simple.appends for simple in simples if simple.saves}
    suspects = [path for path in _rewritten(space, command) if path in listed]
    words = {space.locate(word) for simple in simples for word in simple.words[1:] if len(word) < 500}
    lost = [path for path in partial if path in suspects or targets.get(path)]
    if any(path in words for path in partial):  # it may have been copied
        lost += [*changed, *targets]
    for path in dict.fromkeys([*lost, *(path for path in partial if path in targets)]):
        if not isinstance(text := listed.get(path), str):
            continue
        if path in lost:
            space.forget(path, command)
        else:
            space.create(path, text)
    for path in () if explained else (*suspects, *(path for path in targets if path in listed)):
        space.keep("doubted", path, value=True)


def _rewritten(space: Workspace, command: str) -> list[str]:
    """The paths that its programs may change in place."""
    if _CHANGES_ANY_FILE.search(command):
        return list(space.state.get("files", ()) if space.open else space.note("was", default=()))
    paths = []
    for simple in outline(command).simples:
        if simple.program != ":" and simple._replace(saves="").reach == Reach.WRITES:
            operands = [word for word in simple.words[1:] if not word.startswith("-") and len(word) < 500]
            in_place = any(re.fullmatch(r"-\w*i\S*", word) for word in simple.words)
            paths += operands[1:] if _RUNS_ITS_OPERAND.fullmatch(simple.program) and not in_place else operands
    return [space.locate(path) for path in paths]
