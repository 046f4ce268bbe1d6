"""The few git commands that an episode's own changes answer.

They are answered for a repository that began clean, which is assumed unless `git.clean` in the state is false.
The shell has no git. So a command is run piece by piece, and `printf` stands in for each piece that is git's.
"""

import re
import shlex
from typing import Final

from simlayer.core.jsontext import JsonObject
from simlayer.core.state import FrozenDict, get_in
from simlayer.domains.swe import git_status, patch
from simlayer.domains.swe.lines import Lines, Unknown
from simlayer.domains.swe.workspace import Workspace
from simlayer.domains.terminal import files
from simlayer.domains.terminal.notes import notes_of, with_notes

# With this, a task's setup makes its changes part of the repository, so that `git diff` does not give them away.
AMEND: Final = "git commit -qa --amend --no-edit"

_WORD: Final = r"""(?:[-\w./=:@+]|'[^'\n]*'|"[^"$`\\\n]*")+"""
_GIT: Final = re.compile(
    rf"git(?: --no-pager)? (diff|status|add|checkout|restore)((?: +{_WORD})*)((?: 2>&1)?\s*(?:[|>][^;&\n]*)?)"
)
_PIECE: Final = re.compile(r"""(?:^|&&)((?:'[^']*'|"(?:[^"\\]|\\.)*"|\\.|(?!&&)[^'"\\])+)""", re.DOTALL)
_MOVES_HEAD: Final = re.compile(r"\bgit (?:commit|switch|checkout|stash|merge|rebase|pull|reset|revert|cherry-pick)\b")
_FLAGS: Final = {
    "diff": {"--cached", "--staged", "HEAD", "--name-only", "--no-color", "--binary"},
    "status": {"-s", "--short", "--porcelain"},
    "add": {"-A", "--all"},
    "checkout": {"HEAD"},
    "restore": set(),
}


def split_pieces(command: str) -> list[str]:
    """The parts between `&&`, if one of them is a git command that is answered here; else none."""
    if "git " not in command or re.search(r"<<|\$\(|\|\||\n.", command):
        return []
    parts = _PIECE.findall(command)
    whole, parts = "&&".join(parts) == command, [part.strip() for part in parts]
    plain = not any(re.match(r"[({]|(?:if|for|while|until|case)\b", part) for part in parts)
    return parts if whole and plain and any(map(_parsed, parts)) else []


def has_no_history(space: Workspace) -> bool:
    """Whether the state is taken for a clean repository, though no real one stands behind it."""
    state = space.state
    names_one = "project" not in state and f"{space.root}/.git" in state.get("files", ())
    has_refs = get_in(state, ("project", "refs"), None) is not None
    return bool(get_in(state, ("git", "clean"), True)) and not names_one and not has_refs


def committed(space: Workspace) -> JsonObject:
    """The files of a state that is not open, as they were before the episode changed any."""
    now, was = space.state.get("files", {}), space.note("was", default={})
    begun = {**now, **{path: value for path, value in was.items() if not isinstance(value, list)}}
    return {path: value for path, value in begun.items() if value is not None}


def amend(space: Workspace) -> FrozenDict:
    """The state after `AMEND`: the changes to tracked files are no longer changes. Raises `Unknown`."""
    if space.open or not has_no_history(space) or space.note("index") or notes_of(space.state).trail:
        raise Unknown
    space.keep("was", value={path: None for path, value in space.note("was", default={}).items() if value is None})
    return with_notes(space.state, status=0)


def stand_in(space: Workspace, piece: str) -> str:
    """A command for the shell that prints what this piece would, whose effect is now in `space`. Raises `Unknown`."""
    if (parsed := _parsed(piece)) is None:
        return piece
    verb, flags, paths, rest = parsed
    if not get_in(space.state, ("git", "clean"), True) or any(map(_MOVES_HEAD.search, notes_of(space.state).trail)):
        raise Unknown
    if any(space.kind(path) is None and space.note("was", path) is None for path in map(space.locate, paths)):
        raise Unknown  # it may be a branch or a commit
    places = tuple(f"{space.locate(path).rstrip('/')}/" for path in paths) or ("/",)
    found = [c for c in patch.in_repository(space, patch.changes(space)) if f"{c.path}/".startswith(places)]
    added = {path: patch.FileVersion.of(value) for path, value in space.note("index", default={}).items()}
    for path in added.keys() - {change.path for change in found}:  # staged, and then changed back
        if f"{path}/".startswith(places):
            found.append(patch.FileChange(path, now := patch.FileVersion.of(space.as_it_is(path)), now))
    found.sort(key=lambda change: change.path)
    staged = [patch.FileChange(c.path, c.old, added.get(c.path, c.old)) for c in found]
    unstaged = [patch.FileChange(c.path, added.get(c.path, c.old), c.new) for c in found]
    text = ""
    if verb == "diff":
        tracked = [c for c in (found if "HEAD" in flags else unstaged) if c.old or added.get(c.path)]
        text = _diff(space, staged if flags & {"--cached", "--staged"} else tracked, flags)
        if not text and notes_of(space.state).stale:
            raise Unknown  # it would say that a program changed nothing, which is not known
    elif verb == "status":
        text = git_status.report(space, staged, unstaged, short=bool(flags))
    for change in found:
        if verb == "add":
            space.keep("index", change.path, value=space.as_it_is(change.path))
        elif verb in ("checkout", "restore"):
            _restore(space, change.path, from_index="HEAD" not in flags)
    return f"printf %s {shlex.quote(text)} {rest}"


def _parsed(piece: str) -> tuple[str, set[str], list[str], str] | None:
    if not (found := _GIT.fullmatch(piece)):
        return None
    verb, words = found[1], shlex.split(found[2])
    flags = {word for word in words if word.startswith("-") or word == "HEAD"} - {"--"}
    paths = [word for word in words if word not in flags and word != "--"]
    needs = {"add": flags or paths, "checkout": paths, "restore": paths}
    return (verb, flags, paths, found[3]) if flags <= _FLAGS[verb] and needs.get(verb, True) else None


def _diff(space: Workspace, found: list[patch.FileChange], flags: set[str]) -> str:
    if "--name-only" in flags:
        return "".join(f"{patch.name_of(space, change)}\n" for change in found if change.old != change.new)
    return "".join(patch.diff(space, change) for change in found)


def _restore(space: Workspace, path: str, *, from_index: bool) -> None:
    value = space.note("was", path)
    if from_index:
        value = space.note("index", path, default=value)
    if isinstance(value, list):
        space.write(path, Lines.from_json(value))
    elif value is not None:
        tree = files.Tree(space.state.get("files", {}))
        tree.put(path, files.decode(value))
        space.adopt(FrozenDict({**space.state, "files": tree.files()}))
