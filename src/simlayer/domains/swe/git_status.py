"""The text of `git status`."""

from pathlib import PurePosixPath
from typing import Final

from simlayer.core.state import get_in
from simlayer.domains.swe.patch import FileChange, name_of, quote_path
from simlayer.domains.swe.workspace import Workspace

_WORDS: Final = {"A": "new file:", "M": "modified:", "D": "deleted:"}


def report(space: Workspace, staged: list[FileChange], unstaged: list[FileChange], *, short: bool) -> str:
    """The two lists have the same paths: from the commit to the index, and from there to the files."""
    marks = {name_of(space, one): _letter(one) + _letter(two) for one, two in zip(staged, unstaged, strict=True)}
    untracked = _untracked(space, {name for name, mark in marks.items() if mark == " A"})
    marks = {name: mark for name, mark in marks.items() if mark not in (" A", "  ")}
    if not short:
        return _long(get_in(space.state, ("git", "heading"), "On branch main"), marks, untracked)
    rows = [*((mark, name) for name, mark in marks.items()), *(("??", name) for name in untracked)]
    return "".join(f"{mark} {_short_name(name)}\n" for mark, name in rows)


def _letter(change: FileChange) -> str:
    return " " if change.old == change.new else "A" if not change.old else "M" if change.new else "D"


def _short_name(name: str) -> str:
    return f'"{name}"' if " " in name and quote_path(name) == name else quote_path(name)


def _untracked(space: Workspace, new: set[str]) -> list[str]:
    """A directory with nothing tracked in it is named in place of its files."""
    top, was = f"{space.root.rstrip('/')}/", space.note("was", default={})
    listed = space.state.get("files", {})
    regular = (path for path in listed if get_in(listed, (path, "type")) != "dir" and space.as_it_is(path) is not None)
    names = {path.removeprefix(top) for path in (*regular, *(path for path in was if was[path] is not None))} - new
    tracked = {str(folder) for name in names for folder in PurePosixPath(name).parents} if new else set()

    def highest(name: str) -> str:
        folders = (str(folder) for folder in reversed(PurePosixPath(name).parents[:-1]))
        return next((f"{folder}/" for folder in folders if folder not in tracked), name)

    return sorted(set(map(highest, new)))


def _long(heading: str, marks: dict[str, str], untracked: list[str]) -> str:
    staged, unstaged = (
        [f"{_WORDS[mark[side]]:12}{quote_path(name)}" for name, mark in marks.items() if mark[side] != " "]
        for side in (0, 1)
    )
    add = "add/rm" if any(mark[1] == "D" for mark in marks.values()) else "add"
    sections = (
        ("Changes to be committed", ['restore --staged <file>..." to unstage'], staged),
        (
            "Changes not staged for commit",
            [
                f'{add} <file>..." to update what will be committed',
                'restore <file>..." to discard changes in working directory',
            ],
            unstaged,
        ),
        ("Untracked files", ['add <file>..." to include in what will be committed'], [*map(quote_path, untracked)]),
    )
    lines = [heading]
    for title, hints, rows in sections:
        if rows:
            lines += [f"{title}:", *(f'  (use "git {hint})' for hint in hints), *(f"\t{row}" for row in rows), ""]
    if unstaged and not staged:
        lines.append('no changes added to commit (use "git add" and/or "git commit -a")')
    elif untracked and not staged:
        lines.append('nothing added to commit but untracked files present (use "git add" to track)')
    elif not staged:
        lines.append("nothing to commit, working tree clean")
    return "\n".join(lines) + "\n"
