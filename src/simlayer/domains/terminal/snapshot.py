"""Reads and copies real folders, for the `files` of a state."""

import logging
import os
import shutil
import stat
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Final

from msgspec.structs import replace

from simlayer.core.errors import InputError
from simlayer.core.jsontext import Json, JsonObject, encodable
from simlayer.core.redaction.secret_files import binary_holds_secret, usually_holds_secrets
from simlayer.domains.terminal.files import DEFAULT_CWD, Entry, decode, encode
from simlayer.domains.terminal.files.entry import Kind

log = logging.getLogger(__name__)

PROJECT: Final = DEFAULT_CWD
_CACHES: Final = frozenset(("__pycache__", ".cache", ".pytest_cache", ".mypy_cache", ".ruff_cache"))
# Programs need what these folders hold, and a state does not: there they have only a name.
OPAQUE: Final = _CACHES | {".git", ".hg", ".venv", "venv", "node_modules"}
_LARGEST_FILE: Final = 4 << 20
_MOST_FILES: Final = 50_000


class Scanner:
    """Reads a folder as often as it is asked, and each file only when it has changed. It follows no link."""

    def __init__(self, folder: Path, at: str, skips: Callable[[str], bool]) -> None:
        self._folder, self._at, self._skips = folder, at.rstrip("/"), skips
        self._known: dict[str, tuple[tuple[int, ...], Json]] = {}

    def scan(self) -> Iterator[tuple[str, Json]]:
        top = str(self._folder)
        for folder, subfolders, names, handle in os.fwalk(top):
            entered = []
            for name in sorted(subfolders + names):
                path = f"{self._at}{folder[len(top) :]}/{name}"
                if _is_text(path) and not self._skips(path) and (entry := self._entry(path, name, handle)) is not None:
                    yield path, entry
                    if _is_folder(entry) and name not in OPAQUE:
                        entered.append(name)
            subfolders[:] = entered

    def _entry(self, path: str, name: str, handle: int) -> Json:
        earlier, status = self._known.get(path, ((), None)), None
        try:
            status = os.stat(name, dir_fd=handle, follow_symlinks=False)
            version = status.st_ino, status.st_mode, status.st_size, status.st_mtime_ns, status.st_ctime_ns
            if version != earlier[0]:
                self._known[path] = version, _read(path, name, handle, status)
            return self._known[path][1]
        except PermissionError:  # after a `chmod` of it or of its directory, it still holds what it held
            if earlier[1] is None or status is None:
                return earlier[1]
            return encode(replace(decode(earlier[1]), mode=stat.S_IMODE(status.st_mode)))
        except OSError:  # a background job has just removed or replaced it
            return None


def read_directory(
    directory: Path, ignores: Callable[[str], bool] | None = None, *, name_secrets: bool = True
) -> JsonObject:
    """The `files` of a state that has this directory at `PROJECT`.

    What is not read keeps its name, and is marked `unknown`: large files, files that usually hold secrets, the
    `OPAQUE` folders, and the paths for which `ignores` is true.

    Args:
        directory: The folder on this machine.
        ignores: Is given each path as the state has it.
        name_secrets: If false, files of secrets are missing altogether, as they are from `copy_directory`'s copy.

    Raises:
        InputError: It is no directory, holds the user's home, or has too many files.
    """
    folder = directory.expanduser().resolve()
    if not folder.is_dir():
        raise InputError(f"{directory}: not a directory")
    if Path.home().resolve().is_relative_to(folder):
        raise InputError(f"{directory}: this holds your whole home; give the directory of one project")

    files: JsonObject = {}

    def leaves_out(path: str) -> bool:
        file = folder / path.removeprefix(f"{PROJECT}/")
        if ignores and ignores(path):
            reason = "ignored"
        elif usually_holds_secrets(file):
            log.warning("left out the content of %s, which may hold secrets", path)
            reason = "secret"
        elif file.name in OPAQUE and file.is_dir() and not file.is_symlink():
            reason = "generated"
        else:
            return False
        if name_secrets or reason != "secret":
            with suppress(OSError):
                status = file.stat()
                kind: Kind = "dir" if stat.S_ISDIR(status.st_mode) else "file"
                files[path] = encode(Entry(kind, mode=stat.S_IMODE(status.st_mode), unknown=reason))
        return True

    for path, entry in Scanner(folder, PROJECT, leaves_out).scan():
        files[path] = entry
        if len(files) > _MOST_FILES:
            raise InputError(f"{directory}: more than {_MOST_FILES:,} files; give a smaller directory")
    implied = {path.rpartition("/")[0] for path in files}
    kept = {path: entry for path, entry in files.items() if path not in implied or entry != {"type": "dir"}}
    return kept or {PROJECT: {"type": "dir"}}


def copy_directory(directory: Path, destination: Path, without: Collection[str] = ()) -> None:
    """All but its secrets and the relative paths `without`, with links left as links."""

    def unwanted(folder: str, names: list[str]) -> list[str]:
        special = (name for name in names if not _is_ordinary(os.lstat(Path(folder, name)).st_mode))
        inside_opaque = not OPAQUE.isdisjoint(Path(folder).relative_to(source).parts)
        return [
            *special,
            *(name for name in names if str(Path(folder, name).relative_to(source)) in without),
            *(() if inside_opaque else (name for name in names if usually_holds_secrets(Path(folder, name)))),
        ]

    source = directory.expanduser().resolve()
    try:
        shutil.copytree(source, destination, symlinks=True, ignore=unwanted, dirs_exist_ok=True)
    except OSError as error:
        raise InputError(f"{directory}: cannot be copied: {error}") from None


def _read(path: str, name: str, handle: int, status: os.stat_result) -> Json:
    mode = stat.S_IMODE(status.st_mode)
    if stat.S_ISLNK(status.st_mode):
        return encode(Entry("symlink", mode=0o777, target=os.readlink(name, dir_fd=handle)))
    if stat.S_ISDIR(status.st_mode):
        return encode(Entry("dir", mode=mode))
    if not stat.S_ISREG(status.st_mode):
        return None
    if status.st_size > _LARGEST_FILE:
        log.warning("%s is over %d MiB, so the state has only its name", path, _LARGEST_FILE >> 20)
        return encode(Entry(mode=mode, unknown="large"))
    with os.fdopen(os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=handle), "rb") as file:
        data = file.read(_LARGEST_FILE) or b""
    entry = encode(Entry("file", data, mode))
    if (b"\0" in data or (isinstance(entry, dict) and "base64" in entry)) and binary_holds_secret(data):
        log.warning("%s is not UTF-8 text and seems to hold a secret, so the state has only its name", path)
        return encode(Entry(mode=mode, unknown="secret"))
    return entry


def _is_text(path: str) -> bool:
    return encodable(path) == path


def _is_folder(entry: Json) -> bool:
    return isinstance(entry, dict) and entry.get("type") == "dir"


def _is_ordinary(mode: int) -> bool:
    return stat.S_ISREG(mode) or stat.S_ISDIR(mode) or stat.S_ISLNK(mode)


def is_cache(path: str) -> bool:
    """Whether programs make this path as they run, and do the same without it."""
    return "cache" in path and not _CACHES.isdisjoint(path.split("/"))
