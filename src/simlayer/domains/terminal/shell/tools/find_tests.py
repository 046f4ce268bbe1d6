"""The tests of find that look at sizes, times, modes and owners."""

import operator
import posixpath
import re
from collections.abc import Callable
from typing import Final

from msgspec import Struct

from simlayer.domains.terminal.files import Entry
from simlayer.domains.terminal.shell.call import ProgramCall, ProgramError
from simlayer.domains.terminal.shell.clock import parse_date
from simlayer.domains.terminal.shell.metadata import owner_of, parse_mode, size_of
from simlayer.domains.terminal.shell.outcome import CannotRun
from simlayer.domains.terminal.shell.tools.attributes import describe

_SIZE_UNITS: Final = {"": 512, "b": 512, "c": 1, "w": 2, "k": 1 << 10, "M": 1 << 20, "G": 1 << 30}


class File(Struct):
    path: str
    entry: Entry
    top: str
    depth: int

    @property
    def name(self) -> str:
        return posixpath.basename(self.path.rstrip("/")) or "/"


Test = Callable[[File], bool]


def attribute_test(call: ProgramCall, name: str, value: str) -> Test:
    if name in ("newer", "samefile"):
        try:
            other = call.disk.stat(value)
        except OSError as error:
            raise ProgramError(f"{call.cite(value)}: {error.strerror}") from None
        if name == "samefile":
            identity = describe(call, value, other, "i")
            return lambda file: describe(call, file.path, file.entry, "i") == identity
        return lambda file: (file.entry.mtime or 0) > (other.mtime or 0)
    if name == "newermt":
        if (moment := parse_date(value, call.disk.now)) is None:
            raise CannotRun(f"the date {value!r}")
        return lambda file: (file.entry.mtime or 0) > moment
    if name in ("user", "group"):
        if value not in ("root", call.env.get("USER")):
            raise CannotRun(f"find -{name} {value}")
        return lambda file: owner_of(file.entry, call.env)[name == "group"] == value
    if name == "perm":
        if (bits := parse_mode(value.lstrip("-/"))) is None:
            raise ProgramError(f"invalid mode {call.cite(value)}")
        if value[0] == "/":
            return lambda file: bool(file.entry.mode & bits)
        return lambda file: file.entry.mode & (bits if value[0] == "-" else 0o7777) == bits
    return _number_test(call, name, value)


def _number_test(call: ProgramCall, name: str, value: str) -> Test:
    if not (match := re.fullmatch(r"([-+]?)(\d+)([bcwkMG]?)", value)) or (match[3] and name != "size"):
        if name == "size":
            raise (
                ProgramError(f"invalid -size type `{value[-1]}'")
                if not value[-1].isdecimal()
                else CannotRun("find -size")
            )
        raise ProgramError(f"invalid argument `{value}' to `-{name}'")
    compare, wanted = {"+": operator.gt, "-": operator.lt, "": operator.eq}[match[1]], int(match[2])

    def measure(file: File) -> float:
        if name == "size":
            return -(-size_of(file.entry) // _SIZE_UNITS[match[3]])
        if name in ("links", "uid", "gid"):
            return int(describe(call, file.path, file.entry, "h" if name == "links" else name[0]))
        call.session.sure = False
        age = max(0, call.disk.now - (file.entry.mtime or 0))
        return age // 86400 if name.endswith("time") else age / 60 if match[1] else age // 60 + 1

    return lambda file: bool(compare(measure(file), wanted))
