"""A state's files as a real disk needs them, and the way back.

The state's `files` has only the names of `.git`, caches and new package folders. What real commands put in them is
kept in the notes, under `hidden`. So is `ages`, the order in which files changed, which `make` goes by.
"""

from collections.abc import Collection, Mapping
from fnmatch import fnmatchcase
from typing import Final

from msgspec.structs import replace

from simlayer.core.jsontext import Json, digest
from simlayer.core.state import EMPTY, FrozenDict, freeze, get_in, set_in
from simlayer.domains.engine import NOTES
from simlayer.domains.terminal import files
from simlayer.domains.terminal.confinement import is_system, usual_files
from simlayer.domains.terminal.files.entry import DIRECTORY, Entry
from simlayer.domains.terminal.files.tree import lineage
from simlayer.domains.terminal.notes import notes_of
from simlayer.domains.terminal.replay_key import text_digest
from simlayer.domains.terminal.shell.disk import within
from simlayer.domains.terminal.snapshot import OPAQUE, is_cache
from simlayer.domains.terminal.toolchain import Toolchain

EXECUTION_NOTES: Final = (NOTES, "execution")
HIDDEN: Final = (*EXECUTION_NOTES, "hidden")  # by folder, the entries below it
_AGES: Final = (*EXECUTION_NOTES, "ages")  # by path, a number that grows with each change, and the content's digest
_OLDEST: Final = 1_700_000_000  # a time that is past on any machine


class DiskImage:
    """All the files of the machine that a command on `state` runs in.

    Args:
        original: The world's own files, which are older than any other.
        denied: The trees or patterns that a fault keeps closed.

    Attributes:
        identity: Equal for two images on which any command does the same.
        unknown: The files of which the state has only the name. They are empty on the disk.
        unknown_folders: The same for folders, but for caches and those that the notes or the toolchain fill.
    """

    def __init__(
        self, state: FrozenDict, toolchain: Toolchain, original: Mapping[str, Json], denied: tuple[str, ...] = ()
    ) -> None:
        self._state, self._mounts, self._denied = state, toolchain.mounts, denied
        self._listed: Mapping[str, Json] = state.get("files", EMPTY)
        self._hidden = {
            folder: dict(entries)
            for folder, entries in get_in(state, HIDDEN, EMPTY).items()
            if folder in self._listed or folder in entries  # the second is a repository that the state only assumes
        }
        parents = {above: {"type": "dir"} for mount in self._mounts for above in lineage(mount)[:-1]}
        values = parents | usual_files(state, toolchain)
        for entries in (*self._hidden.values(), self._listed):
            values.update(entries)
        self._values = {path: value for path, value in values.items() if not self._is_mounted(path)}
        known = get_in(state, _AGES, None) or {path: (0, _digest(value)) for path, value in original.items()}
        self._now = max((age for age, _ in known.values()), default=0) + 1
        self._ages = {}
        for path, value in self._values.items():
            age, content = known.get(path, (0, None))
            self._ages[path] = (age if content == (now := _digest(value)) else self._now, now)
        self._ranks = {age: rank for rank, age in enumerate(sorted({age for age, _ in self._ages.values()}))}
        self.identity = digest([(path, self._ranks[age], text) for path, (age, text) in sorted(self._ages.items())])
        named = [path for path, value in self._listed.items() if isinstance(value, dict) and value.get("unknown")]
        self.unknown = [path for path in (*named, *notes_of(state).unread) if self._kind(path) == "file"]
        self.unknown_folders = [p for p in named if self._kind(p) == "dir" and not (is_cache(p) or p in self._hidden)]

    def __contains__(self, path: str) -> bool:
        return path in self._values

    def text(self, path: str) -> str:
        """A file's text; nothing for a folder or a binary file."""
        value = self._values.get(path, "")
        return value if isinstance(value, str) else str(value.get("text", ""))

    def entries(self) -> dict[str, Entry]:
        """Each with a time."""
        implied = {above for path in self._values for above in lineage(path)[:-1]}
        found = {}
        for path in {*implied, *self._values} - {"/"}:
            entry = files.decode(self._values[path]) if path in self._values else DIRECTORY
            mode = 0 if self._is_denied(path) and entry.type != "symlink" else entry.mode
            found[path] = replace(entry, mode=mode, mtime=self._time(path) if entry.mtime is None else entry.mtime)
        return found

    def unknown_read(self, changes: Mapping[str, Entry | None], read: Collection[str] = ()) -> list[str]:
        """The `unknown` files that a command read or moved, and did not write."""
        met = (p for p in self.unknown if p in changes or p in read)
        return [p for p in met if not (new := changes.get(p)) or new.mtime == self._time(p)]

    def after(self, changes: Mapping[str, Entry | None]) -> FrozenDict:
        """The state with a command's changes."""
        tree, ages, only_read = files.Tree(self._listed), dict(self._ages), self.unknown_read(changes)
        hidden = {folder: dict(entries) for folder, entries in self._hidden.items()}
        for path, new in sorted(changes.items()):
            if self._is_denied(path) or self._is_mounted(path) or (new and path in only_read):
                continue
            folder = next((above for above in lineage(path)[:-1] if _is_opaque(above)), None)
            if new is None:
                hidden.pop(path, None)
                hidden.get(folder or "", {}).pop(path, None)
                if tree.kind(path):
                    tree.delete(path)
                continue
            touched = new.type == "file" and new.mtime != self._time(path) and not is_cache(path)
            old = files.decode(self._values[path]) if path in self._values else tree.get(path)
            new = _kept_form(path, new, old)
            if new != old and folder and path not in self._listed:
                if "__pycache__" in path or ".pytest_cache" in path or not is_cache(path):
                    hidden.setdefault(folder, {})[path] = files.encode(new)
            elif new != old:
                if new.type != "dir" and tree.kind(path) == "dir":
                    tree.delete(path)
                tree.put(path, new)
                hidden |= {path: hidden.get(path, {})} if new.unknown else {}
            if new != old or touched:
                ages[path] = (self._now + 1, _digest(files.encode(new)))
        state = self._state if tree.files() is self._listed else FrozenDict({**self._state, "files": tree.files()})
        result: FrozenDict = set_in(state, EXECUTION_NOTES, freeze({"hidden": hidden, "ages": _as_json(ages)}))
        return result

    def _time(self, path: str) -> int:
        return _OLDEST + 2 * self._ranks[self._ages[path][0]] if path in self._ages else _OLDEST

    def _kind(self, path: str) -> str | None:
        return files.decode(self._values[path]).type if path in self._values else None

    def _is_mounted(self, path: str) -> bool:
        return (is_system(path) and path != "/usr") or any(within(path, mount) for mount in self._mounts)

    def _is_denied(self, path: str) -> bool:
        return any(within(path, tree) or fnmatchcase(path, tree) for tree in self._denied)


def _kept_form(path: str, new: Entry, old: Entry | None) -> Entry:
    """Bytecode keeps only its name: it holds the time of its source, which a later disk may give to other text."""
    if old and (old.type, old.data, old.target, old.mode) == (new.type, new.data, new.target, new.mode):
        return replace(old, unknown=None) if old.type == "file" else old
    data = b"" if "/__pycache__/" in path else new.data
    unknown = "generated" if new.type == "dir" and _is_opaque(path) else None
    return replace(new, data=data, mtime=None, owner=old and old.owner, unknown=unknown)


def _is_opaque(path: str) -> bool:
    return path.rpartition("/")[2] in OPAQUE


def _digest(value: Json) -> str:
    return text_digest(value) if isinstance(value, str) else digest(value)


def _as_json(ages: Mapping[str, tuple[int, str]]) -> Json:
    return {path: list(age) for path, age in ages.items()}
