"""What tools show of a file besides its content. Sizes are those of a usual disk with blocks of 4 KiB."""

import posixpath
import re
import stat
from collections.abc import Mapping
from typing import Final

from simlayer.domains.terminal.files import Entry
from simlayer.domains.terminal.shell.disk import PAGE, Disk, pages

_TYPE_BITS: Final = {"file": stat.S_IFREG, "dir": stat.S_IFDIR, "symlink": stat.S_IFLNK}
_WHO: Final = {"u": 0o4700, "g": 0o2070, "o": 0o1007, "a": 0o7777}
_WHAT: Final = {"r": 0o444, "w": 0o222, "x": 0o111, "s": 0o6000, "t": 0o1000}
_SHIFTS: Final = {"u": 6, "g": 3, "o": 0}


def mode_string(entry: Entry) -> str:
    return stat.filemode(_TYPE_BITS[entry.type] | entry.mode)


def size_of(entry: Entry) -> int:
    return PAGE if entry.type == "dir" else len(entry.data or entry.target.encode())


def blocks_of(entry: Entry) -> int:
    """The space that an entry takes on disk, in bytes."""
    return 0 if entry.type == "symlink" else pages(size_of(entry))


def owner_of(entry: Entry, env: Mapping[str, str]) -> tuple[str, str]:
    user, _, group = (entry.owner or env.get("USER", "root")).partition(":")
    return user, group or user


def link_count(disk: Disk, path: str, entry: Entry) -> int:
    if entry.type != "dir":
        return len(disk.links(entry)) or 1
    real = disk.locate(path)
    return 2 + sum(disk.kind(posixpath.join(real, name)) == "dir" for name in disk.names(real))


def parse_mode(text: str, mode: int = 0, *, directory: bool = False, umask: int = 0) -> int | None:
    """`mode` after a change written as for chmod, or `None` if that is malformed."""
    if re.fullmatch(r"0*[0-7]{1,4}", text):
        return int(text, 8)
    for clause in text.split(","):
        if not (match := re.fullmatch(r"([ugoa]*)((?:[-+=](?:[ugo]|[rwxXst]*))+)", clause)):
            return None
        who = 0
        for letter in match[1]:
            who |= _WHO[letter]
        for operation, letters in re.findall(r"([-+=])([^-+=]*)", match[2]):
            bits = 0o111 if "X" in letters and (directory or mode & 0o111) else 0
            for letter in letters:
                bits |= (mode >> _SHIFTS[letter] & 7) * 0o111 if letter in _SHIFTS else _WHAT.get(letter, 0)
            bits &= who or ~umask
            if operation == "=":
                mode &= ~(who or 0o7777)
            mode = mode & ~bits if operation == "-" else mode | bits
    return mode


def is_archive(data: bytes) -> bool:
    """Whether this is gzip or tar data. Those made here are valid, but may differ from GNU's in bytes and size."""
    return data.startswith(b"\x1f\x8b") or data[257:262] == b"ustar"
