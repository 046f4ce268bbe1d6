"""Between a directory on this machine and a state's `files`."""

import os
import stat
from collections.abc import Collection, Mapping
from pathlib import Path

from simlayer.core.errors import InputError
from simlayer.core.jsontext import Json
from simlayer.core.state import FrozenDict
from simlayer.domains.terminal.files.entry import Entry, encode
from simlayer.domains.terminal.files.tree import Tree, join


def load(
    directory: Path,
    at: str = "/project",
    *,
    skip: Collection[str] = (),
    mtimes: bool = False,
    max_file_bytes: int = 8 << 20,
    max_bytes: int = 256 << 20,
    max_files: int = 100_000,
    left_out: list[str] | None = None,
) -> FrozenDict:
    """The files of `directory`, placed under `at`. Links are kept as links and never followed.

    Names in `skip` are passed over at any depth. Devices, and files that are unreadable or too large, are left out and
    added to `left_out`. Raises `InputError` if the whole is too large.
    """
    if not directory.is_dir():
        raise InputError(f"{directory} is not a directory")
    files: dict[str, Json] = {}
    first_names: dict[tuple[int, int], str] = {}
    pending, total = [(directory.resolve(), at.rstrip("/") or "/")], 0
    while pending:
        source, path = pending.pop()
        try:
            path.encode()
            status = source.lstat()
            mode, mtime = stat.S_IMODE(status.st_mode), int(status.st_mtime) if mtimes else None
            if stat.S_ISDIR(status.st_mode):
                inside = sorted((child for child in source.iterdir() if child.name not in skip), reverse=True)
                pending += [(child, join(path, child.name)) for child in inside]
                if not inside or mode != 0o755 or mtimes:
                    files[path] = encode(Entry("dir", mode=mode, mtime=mtime))
            elif stat.S_ISLNK(status.st_mode):
                files[path] = encode(Entry("symlink", mode=0o777, target=str(source.readlink()), mtime=mtime))
            elif stat.S_ISREG(status.st_mode) and status.st_size <= max_file_bytes:
                link = first_names.setdefault((status.st_dev, status.st_ino), path) if status.st_nlink > 1 else None
                files[path] = encode(Entry("file", source.read_bytes(), mode, mtime=mtime, link=link))
                total += status.st_size
            elif left_out is not None:
                left_out.append(path)
        except (OSError, UnicodeEncodeError):
            if left_out is not None:
                left_out.append(path)
        if total > max_bytes or len(files) > max_files:
            limits = f"{max_bytes >> 20} MiB or {max_files} files"
            raise InputError(f"{directory} holds more than {limits}; choose a smaller directory")
    return FrozenDict(files)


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
