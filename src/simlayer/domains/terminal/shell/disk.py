"""The kernel's part: system calls on the state's files, with modes, times, and the restrictions of faults."""

import errno
import posixpath
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from fnmatch import fnmatchcase
from typing import Any, Final

from msgspec.structs import replace

from simlayer.core.jsontext import Json
from simlayer.core.state import ABSENT
from simlayer.domains.terminal.files.entry import DIRECTORY, Entry
from simlayer.domains.terminal.files.tree import Tree, absolute, failure, split
from simlayer.domains.terminal.shell.outcome import CutOff, Restrictions
from simlayer.domains.terminal.snapshot import OPAQUE

PAGE: Final = 4096
LARGEST_FILE: Final = 128 << 20
READ, WRITE, EXECUTE = 0o400, 0o200, 0o100

# Every machine has these, and what it keeps in them is not known.
SYSTEM: Final = frozenset(
    "/bin /boot /dev /etc /lib /lib64 /proc /run /sbin /sys /usr /usr/bin /usr/include /usr/lib /usr/local "  # noqa: SIM905
    "/usr/local/bin /usr/local/lib /usr/local/sbin /usr/sbin /usr/share /var /var/cache /var/lib /var/log".split()
)
_STOCK: Final = {
    **dict.fromkeys((*SYSTEM, "/home", "/media", "/mnt", "/opt", "/srv"), DIRECTORY),
    **dict.fromkeys(("/tmp", "/var/tmp"), Entry("dir", mode=0o1777)),
    "/dev/null": Entry(mode=0o666),
}
_STREAMS: Final = ("/dev/fd", "/dev/std", "/dev/zero", "/dev/urandom", "/dev/random")  # which are read elsewhere
_TICK: Final = 0.001  # between two changes, so that the later file is the newer one


def pages(size: int) -> int:
    return -(-size // PAGE) * PAGE


def within(path: str, tree: str) -> bool:
    return path == tree or path.startswith(tree.rstrip("/") + "/")


def used_bytes(tree: Tree, mount: str) -> int:
    """As tmpfs counts: whole pages, and a file once however many names it has."""
    entries = ((path, tree.get(path)) for path in tree.walk(mount))
    return sum({entry.link or path: pages(len(entry.data)) for path, entry in entries if entry}.values())


class Disk(Tree):
    """Paths are relative to `cwd`. A call fails with the `OSError` that Linux would give."""

    def __init__(
        self, files: Mapping[str, Json], restrictions: Restrictions, directories: Collection[str], *, root: bool
    ) -> None:
        super().__init__(files)
        self.restrictions = restrictions
        self.root = root
        self.cwd = "/"
        self.umask = 0o022
        self.now = self.born = 0.0  # `born` is the time of files that have none
        self.mtimes: Mapping[str, float] = {}  # of files that earlier commands changed, which so stay plain text
        self.new_mtimes: dict[str, Json] = {}  # `ABSENT` for a file that is gone
        self.foreign: dict[str, None] = {}  # missing paths that were asked for, in directories of unknown content
        self.touched: dict[str, None] = {}
        self.unseen: dict[str, None] = {}  # files of unknown content, on which the answer rests
        self.examined: list[str] = []  # such files whose metadata the running tool asked for
        self.seen: set[str] = set()  # what the tool that ran last looked at
        self.used: Counter[str] = Counter()  # how often each file was looked up or written
        self.struck: str | None = None
        self.sure = True
        self._used: int | None = None
        self._stock = dict(_STOCK)
        for path in directories:
            while path != "/":
                self._stock.setdefault(path, DIRECTORY)
                path = split(path)[0]

    def kind(self, path: str) -> str | None:
        return super().kind(path) or (entry.type if (entry := self._stock.get(path)) else None)

    def get(self, path: str) -> Entry | None:
        entry = super().get(path)
        return self._stock.get(path, entry) if entry is None or entry is DIRECTORY else entry

    def names(self, path: str) -> list[str]:
        names = super().names(path)
        if path in self._stock or path == "/":
            stock = {name for parent, name in map(split, self._stock) if parent == path}
            return sorted(stock.union(names))
        return names

    def enter(self, directory: str) -> None:
        if not self.root or self.restrictions.denied:
            self.require(directory, EXECUTE)

    def require(self, real: str, access: int) -> None:
        if access == WRITE and any(within(real, tree) for tree in self.restrictions.read_only):
            raise self._strike("read_only", errno.EROFS)
        if self._denied(real):
            raise self._strike("permission_denied", errno.EACCES)
        if not self.root and (entry := self.get(real)):
            others = real in SYSTEM or real == "/" or (entry.owner or "").startswith("root:")
            if not entry.mode & (access >> 6 if others else access):
                raise failure(errno.EACCES)

    @contextmanager
    def unrestricted(self) -> Iterator[None]:
        kept = self.restrictions, self.root
        self.restrictions, self.root = Restrictions(), True
        yield
        self.restrictions, self.root = kept

    def observed(self, real: str) -> bool:
        return real in self.seen or split(real)[0] + "/" in self.seen

    def settle(self, directory: str) -> None:
        """Puts a directory that is only assumed into the state, so that it is still there after a `cd`."""
        if directory not in _STOCK and Tree.kind(self, directory) is None:
            self.put(directory, DIRECTORY)

    def _denied(self, real: str) -> bool:
        return any(within(real, tree) or fnmatchcase(real, tree) for tree in self.restrictions.denied)

    def _strike(self, fault: str, code: int) -> OSError:
        self.struck = self.struck or fault
        return failure(code)

    def locate(self, path: str, *, follow: bool = True) -> str:
        try:
            real = self.resolve(path, self.cwd, follow=follow)
        except FileNotFoundError as error:
            self._miss(error.filename)
            raise
        if self.kind(real) is None:
            self._miss(real)
        self.used[real] += 1
        return real

    def _miss(self, path: str) -> None:
        parent = path
        # Environments and toolchains are often left out of a state, so a recording may know of this program.
        is_program = split(path)[0].endswith(("/bin", "/.bin")) and split(path)[0] not in SYSTEM
        self.sure &= not is_program
        while parent.startswith("/") and self.kind(parent) is None:
            parent = split(parent)[0]
        left_out = (above := self.get(parent)) is not None and above.type == "dir" and above.unknown
        if (
            left_out
            or (is_program and not OPAQUE.isdisjoint(path.split("/")))
            or (parent in SYSTEM and not path.startswith(_STREAMS))
        ):
            self.foreign[path] = None

    def find(self, path: str, *, follow: bool = True) -> tuple[str, Entry]:
        real = self.locate(path, follow=follow)
        if (entry := self.get(real)) is None:
            raise failure(errno.ENOENT)
        return real, entry

    def stat(self, path: str, *, follow: bool = True) -> Entry:
        real, entry = self.find(path, follow=follow)
        if entry.unknown and entry.type == "file":
            self.examined.append(real)
        return entry if entry.mtime is not None else replace(entry, mtime=self._mtime(real))

    def _mtime(self, real: str) -> float:
        mtime = self.new_mtimes.get(real, self.mtimes.get(real))
        return mtime if isinstance(mtime, int | float) else self.born

    def has_own_time(self, path: str) -> bool:
        """Whether the state gives this file's time, which is then the same on any machine."""
        return self.find(path, follow=False)[1].mtime is not None

    def lookup(self, path: str, *, follow: bool = True) -> Entry | None:
        try:
            return self.stat(path, follow=follow)
        except OSError:
            return None

    def is_dir(self, path: str, *, follow: bool = True) -> bool:
        return (entry := self.lookup(path, follow=follow)) is not None and entry.type == "dir"

    def absolute(self, path: str) -> str:
        return absolute(self.cwd, path)

    def read(self, path: str) -> bytes:
        real, entry = self.find(path)
        self.require(real, READ)
        if entry.type == "dir":
            raise failure(errno.EISDIR)
        self.touched[real] = None
        self.seen.add(real)
        if entry.unknown:
            self.unseen[real] = None
        return entry.data

    def listdir(self, path: str) -> list[str]:
        real, entry = self.find(path)
        if entry.type != "dir":
            raise failure(errno.ENOTDIR)
        self.require(real, READ)
        self.seen.add(real + "/")
        self.sure &= not entry.unknown
        if real in SYSTEM or real == "/":
            self.sure = False
            if real == "/" or not super().names(real):
                self.foreign[real] = None
        return self.names(real)

    def free_bytes(self) -> int | None:
        if self.restrictions.capacity is None:
            return None
        if self._used is None:
            self._used = used_bytes(self, self.restrictions.mount)
        return max(0, pages(self.restrictions.capacity) - self._used)

    def write(self, path: str, data: bytes, *, append: bool = False, mode: int = 0o666) -> None:
        """On a full disk, what fits is written before the error."""
        real = self.locate(path)
        if real == "/dev/null":
            return
        old = self.get(real)
        if (old and old.type == "dir") or path.endswith("/"):
            raise failure(errno.EISDIR)
        if old is None:
            old = self._create(real, Entry(mode=mode & ~self.umask), known=not append)
        else:
            self.require(real, WRITE)
        data = old.data + data if append else data
        free = self.free_bytes() if within(real, self.restrictions.mount) else None
        kept = data if free is None else data[: pages(len(old.data)) + free]
        if len(kept) > LARGEST_FILE:
            raise CutOff("a file grew too large")
        if self._used is not None and free is not None:
            self._used += pages(len(kept)) - pages(len(old.data))
        self.update(real, replace(old, data=kept, mtime=None, unknown=old.unknown if append else None))
        self._stamp(*self.links(old) or [real])
        self.touched[real] = None
        if len(kept) < len(data):
            raise self._strike("disk_full", errno.ENOSPC)

    def _create(self, real: str, entry: Entry, *, known: bool = True) -> Entry:
        parent = split(real)[0]
        self.require(parent, WRITE)
        if self._denied(real):
            raise self._strike("permission_denied", errno.EACCES)
        if known and parent not in ("/dev", "/proc", "/sys"):
            for path in [path for path in self.foreign if within(path, real)]:
                del self.foreign[path]
                self.sure = False
        self.put(real, entry)
        self._stamp(real)
        self._stamp_directory(parent)
        return entry

    def _stamp(self, *reals: str) -> None:
        self.now = round(self.now + _TICK, 3)
        self.new_mtimes.update(dict.fromkeys(reals, self.now))

    def _stamp_directory(self, real: str) -> None:
        if (entry := self.get(real)) and entry.mtime is not None:
            self.put(real, replace(entry, mtime=None))
        self.new_mtimes[real] = self.now

    def _vacant(self, path: str) -> str:
        real = self.locate(path.rstrip("/") or path, follow=False)
        if self.kind(real):
            raise failure(errno.EEXIST)
        return real

    def mkdir(self, path: str, mode: int = 0o777) -> None:
        self._create(self._vacant(path), Entry("dir", mode=mode & ~self.umask))

    def symlink(self, target: str, path: str) -> None:
        if not target or path.endswith("/"):
            raise failure(errno.ENOENT)
        self._create(self._vacant(path), Entry("symlink", mode=0o777, target=target))

    def link(self, source: str, path: str) -> None:
        real, entry = self.find(source, follow=False)
        if path.endswith("/"):
            raise failure(errno.ENOENT)
        mtime = self._mtime(real)
        entry = replace(entry, link=entry.link or f"{real}@{self.now}")
        self._create(new := self._vacant(path), entry)
        self.put(real, entry)
        self.new_mtimes[new] = mtime

    def _removable(self, real: str) -> None:
        self.require(split(real)[0], WRITE)
        if self._denied(real):
            raise self._strike("permission_denied", errno.EACCES)
        if real == "/" or real in _STOCK or Tree.kind(self, real) is None:  # the last is a home that is only assumed
            self.foreign[real] = None

    def remove(self, path: str) -> None:
        """A file, a link or an empty directory."""
        real, entry = self.find(path, follow=False)
        self._removable(real)
        self.sure &= not (entry.unknown and entry.type == "dir")  # it may not be empty
        if self.names(real):
            raise failure(errno.ENOTEMPTY)
        self._forget(real)

    def _forget(self, real: str) -> None:
        for below in list(self.walk(real)):
            self.new_mtimes[below] = ABSENT
            self._stock.pop(below, None)
        self.delete(real)
        self._stamp_directory(split(real)[0])
        self._used = None

    def rename(self, source: str, path: str) -> None:
        old, entry = self.find(source, follow=False)
        new = self.locate(path, follow=False)
        if path.endswith("/") and entry.type != "dir":
            raise failure(errno.ENOTDIR)
        self._removable(old)
        if within(new, old):
            raise failure(errno.EINVAL)
        if self.kind(new):
            self.remove(new)
        self._create(new, entry)
        for below in list(self.walk(old)):
            moved = new + below.removeprefix(old)
            self.put(moved, self.get(below) or DIRECTORY)
            self.new_mtimes[moved] = self._mtime(below)
        self._forget(old)

    def change(self, path: str, *, follow: bool = True, **fields: Any) -> None:
        """Sets `mode`, `owner`, `unknown` or `mtime`. An `mtime` of `None` is now."""
        real, entry = self.find(path, follow=follow)
        if any(within(real, tree) for tree in self.restrictions.read_only):
            raise self._strike("read_only", errno.EROFS)
        if self._denied(real):
            raise self._strike("permission_denied", errno.EACCES if "mtime" in fields else errno.EPERM)
        self.update(real, replace(entry, **fields))
        if "mtime" in fields:
            self._stamp(*self.links(entry) or [real])

    def visit(self, path: str, action: Callable[[str, Entry], None], failed: Callable[[str, OSError], None]) -> None:
        """Calls `action` for a path and all that is below it, parents first. Links are not followed."""
        try:
            action(path, entry := self.stat(path, follow=False))
            names = self.listdir(path) if entry.type == "dir" else []
        except OSError as error:
            failed(path, error)
            return
        for name in names:
            self.visit(posixpath.join(path, name), action, failed)
