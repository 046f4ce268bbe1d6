"""A state's `files`, written to a directory on this machine."""

import os
from collections.abc import Mapping
from pathlib import Path

from simlayer.core.errors import InputError
from simlayer.core.jsontext import Json
from simlayer.domains.terminal.files.entry import Entry
from simlayer.domains.terminal.files.tree import Tree


def dump(files: Mapping[str, Json], directory: Path, at: str = "/") -> None:
    """Writes what is under `at` into `directory`, which should be empty. Nothing is written through a link."""
    tree, at = Tree(files), at.rstrip("/") or "/"
    directory.mkdir(parents=True, exist_ok=True)
    written: list[tuple[Path, Entry]] = []
    first_names: dict[str, Path] = {}
    for path in tree.walk(at):
        if (entry := tree.get(path)) is None:
            continue
        target = directory / path.removeprefix(at).lstrip("/")
        if entry.type != "dir" and tree.names(path):
            raise InputError(f"{path} has files inside it, so it must be a directory")
        if ".." in path.split("/") or (target != directory and target.is_symlink()):
            raise InputError(f"{path} would be written outside {directory}")
        if entry.type == "dir":
            target.mkdir(exist_ok=True)
        elif entry.type == "symlink":
            target.symlink_to(entry.target)
        elif entry.link in first_names:
            target.hardlink_to(first_names[entry.link])
        else:
            target.write_bytes(entry.data)
            if entry.link is not None:
                first_names[entry.link] = target
        written.append((target, entry))
    for target, entry in reversed(written):
        if entry.mtime is not None:
            os.utime(target, (entry.mtime, entry.mtime), follow_symlinks=False)
        if entry.type != "symlink":
            target.chmod(entry.mode & 0o1777)  # a world is data, and may not leave set-user-ID programs behind
