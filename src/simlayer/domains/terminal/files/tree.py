"""The state's flat `files` as a tree that can be walked and changed. The state itself is never touched."""

import errno
import os
import posixpath
from collections.abc import Iterator, Mapping
from threading import Lock
from typing import Final

from msgspec.structs import replace

from simlayer.core.jsontext import Json
from simlayer.core.state import FrozenDict
from simlayer.domains.terminal.files.entry import DIRECTORY, Entry, decode, encode

_MOST_LINKS: Final = 40
_LONGEST_NAME: Final = 255
_LONGEST_PATH: Final = 4095

_Index = dict[str, frozenset[str]]  # each directory's names, implied directories included

# Indexing a repository takes milliseconds, so the latest indexes are kept. Holding the files keeps their id theirs.
_indexes: dict[int, tuple[FrozenDict, _Index]] = {}
_indexes_lock = Lock()
_KEPT_INDEXES: Final = 64


def failure(code: int, path: str = "") -> OSError:
    return OSError(code, os.strerror(code), path)


def split(path: str) -> tuple[str, str]:
    parent, _, name = path.rpartition("/")
    return parent or "/", name


def join(directory: str, name: str) -> str:
    return directory + name if directory.endswith("/") else f"{directory}/{name}"


def absolute(here: str, path: str) -> str:
    """By its text alone, without following links."""
    return "/" + posixpath.normpath(posixpath.join(here, path)).lstrip("/")


def lineage(path: str) -> list[str]:
    """The directories above a path, outermost first, and the path."""
    parts = path.split("/")
    return ["/".join(parts[:end]) for end in range(2, len(parts) + 1)]


def _index(files: Mapping[str, Json]) -> _Index:
    if known := _indexes.get(id(files)):
        return known[1]
    names: dict[str, set[str]] = {"/": set()}
    for path, value in files.items():
        if isinstance(value, dict) and value.get("type") == "dir":
            names.setdefault(path, set())
        while path != "/":
            path, name = split(path)
            siblings = names.setdefault(path, set())
            if name in siblings:
                break
            siblings.add(name)
    index = {path: frozenset(inside) for path, inside in names.items()}
    _remember(files, index)
    return index


def _remember(files: Mapping[str, Json], index: _Index) -> None:
    if isinstance(files, FrozenDict):
        with _indexes_lock:
            _indexes[id(files)] = files, index
            if len(_indexes) > _KEPT_INDEXES:
                del _indexes[next(iter(_indexes))]


class Tree:
    """Only `resolve` follows links or checks anything. The other methods take the paths that it returns."""

    def __init__(self, files: Mapping[str, Json]) -> None:
        self._files = files
        self._index = _index(files)
        self._changed: dict[str, Entry | None] = {}
        self._changed_names: dict[str, set[str]] = {}

    def kind(self, path: str) -> str | None:
        if path in self._changed:
            entry = self._changed[path]
            return entry.type if entry else None
        if path in self._index:
            return "dir"
        value = self._files.get(path)
        if isinstance(value, dict):
            return "symlink" if "target" in value and value.get("type", "symlink") == "symlink" else "file"
        return None if value is None else "file"

    def get(self, path: str) -> Entry | None:
        if path in self._changed:
            return self._changed[path]
        if path in self._files:
            return decode(self._files[path])
        return DIRECTORY if path in self._index else None

    def names(self, path: str) -> list[str]:
        return sorted(self._changed_names.get(path, self._index.get(path, ())))

    def walk(self, path: str) -> Iterator[str]:
        """A path and all that is below it, parents first."""
        pending = [path]
        while pending:
            yield (path := pending.pop())
            pending += [join(path, name) for name in reversed(self.names(path))]

    def resolve(self, path: str, cwd: str = "/", *, follow: bool = True) -> str:
        """The absolute path without links. Its last part need not exist. Raises `OSError` as the kernel would."""
        if not path or "\0" in path:
            raise failure(errno.ENOENT, path)
        if len(path) > _LONGEST_PATH:
            raise failure(errno.ENAMETOOLONG, path)
        pending = [part for part in reversed((path if path[0] == "/" else f"{cwd}/{path}").split("/")) if part]
        needs_directory = path[-1] == "/"
        here, links = "/", 0
        while pending:
            self.enter(here)
            name = pending.pop()
            if name in (".", ".."):
                here = here if name == "." else split(here)[0]
                continue
            if len(name) > _LONGEST_NAME:
                raise failure(errno.ENAMETOOLONG, path)
            there = join(here, name)
            kind = self.kind(there)
            if kind == "symlink" and (pending or follow or needs_directory):
                if (links := links + 1) > _MOST_LINKS:
                    raise failure(errno.ELOOP, path)
                target = (self.get(there) or DIRECTORY).target
                pending += [part for part in reversed(target.split("/")) if part]
                here = "/" if target.startswith("/") else here
                continue
            if kind is None and pending:
                raise failure(errno.ENOENT, "/".join([there, *reversed(pending)]))
            if kind == "file" and (pending or needs_directory):
                raise failure(errno.ENOTDIR, path)
            here = there
        return here

    def enter(self, directory: str) -> None:
        """Called for each directory that `resolve` looks into. A subclass may refuse."""

    def put(self, path: str, entry: Entry) -> None:
        """Missing parents are made."""
        while Tree.kind(self, path) is None:  # a subclass may know of directories that the state lacks
            self._changed[path] = entry
            parent, name = split(path)
            self._own_names(parent).add(name)
            if Tree.kind(self, parent) is not None:
                return
            path, entry = parent, DIRECTORY
        self._changed[path] = entry

    def update(self, path: str, entry: Entry) -> None:
        """Like `put`, for all the names of a file that has hard links."""
        for name in self.links(entry) or [path]:
            self.put(name, entry)

    def links(self, entry: Entry) -> list[str]:
        if entry.link is None:
            return []
        stored = (p for p, v in self._files.items() if isinstance(v, dict) and v.get("link") == entry.link)
        changed = [p for p, e in self._changed.items() if e and e.link == entry.link]
        return [path for path in stored if path not in self._changed] + changed

    def delete(self, path: str) -> None:
        """Removes a path and all that is below it. Its directory stays, even one that was only implied."""
        for below in list(self.walk(path)):
            entry = self.get(below)
            self._changed[below] = None
            self._changed_names[below] = set()
            if entry and len(others := self.links(entry)) == 1:
                self._changed[others[0]] = replace(entry, link=None)
        parent, name = split(path)
        self._own_names(parent).discard(name)

    def _own_names(self, directory: str) -> set[str]:
        if directory not in self._changed_names:
            self._changed_names[directory] = set(self._index.get(directory, ()))
        return self._changed_names[directory]

    def files(self) -> FrozenDict:
        """The state's `files` after the changes: the same object if they came to nothing."""
        if not self._changed and isinstance(self._files, FrozenDict):
            return self._files
        files, index = dict(self._files), dict(self._index)
        for path in self._changed.keys() | self._changed_names.keys():
            if Tree.kind(self, path) == "dir":
                index[path] = frozenset(self._changed_names.get(path, index.get(path, ())))
            else:
                index.pop(path, None)
        for path, entry in self._changed.items():
            if entry is None:
                files.pop(path, None)
            elif entry != DIRECTORY or not index[path] or path in files:
                files[path] = encode(entry)
        for path in self._changed_names:
            if path != "/" and index.get(path) == frozenset():
                files.setdefault(path, encode(DIRECTORY))
        if isinstance(self._files, FrozenDict) and files == self._files:
            return self._files
        frozen = FrozenDict(files)
        _remember(frozen, index)
        return frozen
