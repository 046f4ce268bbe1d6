"""The state's flat `files` as a tree that can be walked and changed. The state itself is never touched."""

import errno
import os
import posixpath
from collections.abc import Collection, Iterator, Mapping
from threading import Lock
from typing import Final, NamedTuple

from msgspec.structs import replace

from simlayer.core.jsontext import Json
from simlayer.core.state import ABSENT, FrozenDict
from simlayer.domains.terminal.files.entry import DIRECTORY, Entry, decode, encode

_MOST_LINKS: Final = 40
_LONGEST_NAME: Final = 255
_LONGEST_PATH: Final = 4095

_Names = dict[str, None]  # a set, which as a dict is quicker to copy
_Index = dict[str, _Names]  # each directory's names, implied directories included


class _Known(NamedTuple):
    """What is kept about one version of a state's `files`."""

    files: FrozenDict  # held, so that no other object gets its id
    directories: _Index
    parent: Mapping[str, Json] | None = None  # the version that it was made from
    changed: Collection[str] = ()  # the paths in which it differs from that


# Indexing a repository takes milliseconds, so the latest indexes are kept, by the id of their files.
_indexes: dict[int, _Known] = {}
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
        return known.directories
    index: _Index = {"/": {}}
    for path, value in files.items():
        if isinstance(value, dict) and value.get("type") == "dir":
            index.setdefault(path, {})
        while path != "/":
            path, name = split(path)
            siblings = index.setdefault(path, {})
            if name in siblings:
                break
            siblings[name] = None
    if isinstance(files, FrozenDict):
        _remember(_Known(files, index))
    return index


def _remember(known: _Known) -> None:
    with _indexes_lock:
        _indexes[id(known.files)] = known
        if len(_indexes) > _KEPT_INDEXES:
            del _indexes[next(iter(_indexes))]


def with_changes(mapping: Mapping[str, Json], changes: Mapping[str, Json]) -> FrozenDict:
    """A frozen copy with these frozen values, and without the keys that are `ABSENT`. It reads no other value."""
    copy = FrozenDict(mapping)
    for key, value in changes.items():
        if value is ABSENT:
            dict.pop(copy, key, None)
        else:
            dict.__setitem__(copy, key, value)
    return copy


def changed_paths(old: Mapping[str, Json], new: Mapping[str, Json]) -> list[str]:
    """Where two versions of `files` differ. If a `Tree` made one from the other, they need not be compared."""
    if old is new:
        return []
    if (known := _indexes.get(id(new))) and known.parent is old:
        return sorted(known.changed)
    return sorted(path for path in old.keys() | new.keys() if old.get(path) != new.get(path))


class Tree:
    """Only `resolve` follows links or checks anything. The other methods take the paths that it returns."""

    def __init__(self, files: Mapping[str, Json]) -> None:
        self._files = files
        self._index = _index(files)
        self._changed: dict[str, Entry | None] = {}
        self._changed_names: _Index = {}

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
            self._own_names(parent)[name] = None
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
            self._changed_names[below] = {}
            if entry and len(others := self.links(entry)) == 1:
                self._changed[others[0]] = replace(entry, link=None)
        parent, name = split(path)
        self._own_names(parent).pop(name, None)

    def _own_names(self, directory: str) -> _Names:
        if directory not in self._changed_names:
            self._changed_names[directory] = dict(self._index.get(directory, {}))
        return self._changed_names[directory]

    def files(self) -> FrozenDict:
        """The state's `files` after the changes: the same object if they came to nothing."""
        if not self._changed and isinstance(self._files, FrozenDict):
            return self._files
        index, changes = dict(self._index), dict[str, Json]()
        for path in self._changed.keys() | self._changed_names.keys():
            if Tree.kind(self, path) == "dir":
                index[path] = self._changed_names.get(path, index.get(path, {}))
            else:
                index.pop(path, None)
        for path, entry in self._changed.items():
            if entry is None:
                changes[path] = ABSENT
            elif entry != DIRECTORY or not index[path] or path in self._files:
                changes[path] = encode(entry)
        for path in self._changed_names:
            if path != "/" and index.get(path) == {} and path not in self._files:
                changes.setdefault(path, encode(DIRECTORY))
        changes = {path: value for path, value in changes.items() if value != self._files.get(path, ABSENT)}
        if not changes and isinstance(self._files, FrozenDict):
            return self._files
        files = with_changes(self._files, changes)
        _remember(_Known(files, index, self._files, changes.keys()))
        self._files, self._index, self._changed, self._changed_names = files, index, {}, {}  # the index is shared now
        return files
