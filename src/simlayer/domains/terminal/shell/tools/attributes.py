"""chmod, chown, chgrp, umask, stat, and tests of permission."""

import errno
import re
import zlib
from collections.abc import Callable, Sequence
from functools import partial
from typing import Final

from msgspec.structs import replace

from simlayer.domains.terminal.files import Entry
from simlayer.domains.terminal.shell.call import ProgramCall, ProgramError, tool
from simlayer.domains.terminal.shell.clock import format_date
from simlayer.domains.terminal.shell.disk import PAGE, READ, WRITE
from simlayer.domains.terminal.shell.interpreter import ACCESS
from simlayer.domains.terminal.shell.metadata import (
    blocks_of,
    is_archive,
    link_count,
    mode_string,
    owner_of,
    parse_mode,
    size_of,
)
from simlayer.domains.terminal.shell.options import Options, UsageError
from simlayer.domains.terminal.shell.outcome import CannotRun
from simlayer.domains.terminal.shell.text import quote, to_bytes, unescape

_KINDS: Final = {"file": "regular file", "dir": "directory", "symlink": "symbolic link"}
_FULL_TIME: Final = "%F %T.%N %z"
_LONG_STAT: Final = (
    "  File: %n\n  Size: %-10s\tBlocks: %-10b IO Block: %-6o %F\nDevice: 0,1\tInode: %-11i Links: %h\n"
    "Access: (%04a/%A)  Uid: (%5u/%8U)   Gid: (%5g/%8G)\nAccess: %x\nModify: %y\nChange: %z\n Birth: -\n"
)
_ALWAYS_THERE: Final = ("root", "nobody", "nogroup", "daemon", "www-data")


def _each(call: ProgramCall, given: Options, paths: Sequence[str], change: Callable[[str, Entry], None]) -> None:
    def failed(path: str, error: OSError) -> None:
        call.status = 1
        if "f" not in given:
            call.error(f"cannot access {quote(path)}", error)

    for path in paths:
        try:
            if (entry := call.disk.stat(path)).type == "dir" and "R" in given:
                call.disk.visit(path, lambda below, found: None if found.target else change(below, found), failed)
            else:
                change(path, entry)
        except OSError as error:
            if call.disk.lookup(path, follow=False) and error.errno == errno.ENOENT:
                call.error(f"cannot operate on dangling symlink {quote(path)}")
            else:
                failed(path, error)


@tool("chmod")
def chmod(call: ProgramCall) -> None:
    dashed = [word for word in call.args if re.fullmatch(r"-[rwxXst]+(,.*)?", word)]
    call.args = [word for word in call.args if word not in dashed]
    given = call.parse("Rvcf", "reference")
    given.operands[:0] = dashed[:1]
    if "reference" in given:
        given.operands.insert(0, f"{call.disk.stat(given.get('reference')).mode:o}")
    wanted, *paths = call.operands(given, 2)
    if parse_mode(wanted) is None:
        raise UsageError(f"invalid mode: {call.cite(wanted)}")

    def change(path: str, entry: Entry) -> None:
        mode = parse_mode(wanted, entry.mode, directory=entry.type == "dir", umask=call.disk.umask) or 0
        try:
            call.disk.change(path, mode=mode)
        except OSError as error:
            return call.error(f"changing permissions of {quote(path)}", error)
        old, new = (f"{bits:04o} ({mode_string(replace(entry, mode=bits))[1:]})" for bits in (entry.mode, mode))
        if given.any("vc") and old != new:
            return call.print(f"mode of {quote(path)} changed from {old} to {new}")
        return call.print(f"mode of {quote(path)} retained as {old}") if "v" in given else None

    _each(call, given, paths, change)


@tool("chown", "chgrp")
def chown(call: ProgramCall) -> None:
    given = call.parse("Rf")
    wanted, *paths = call.operands(given, 2)
    user, _, group = (":" + wanted if call.name == "chgrp" else wanted).partition(":")
    me = call.env.get("USER", "root")
    if not call.disk.root and {user, group} - {"", me}:
        raise CannotRun(call.name)
    for name, role in ((user, "user"), (group, "group")):
        if name not in ("", me, *_ALWAYS_THERE) and not name.isdecimal():
            call.session.sure = False
            raise ProgramError(f"invalid {role}: {call.cite(wanted)}")

    def change(path: str, entry: Entry) -> None:
        old = owner_of(entry, call.env)
        owner = ":".join("root" if name == "0" else name for name in (user or old[0], group or old[1]))
        try:
            call.disk.change(path, owner=None if owner == f"{me}:{me}" else owner)
        except OSError as error:
            call.error(f"changing {'group' if call.name == 'chgrp' else 'ownership'} of {quote(path)}", error)

    _each(call, given, paths, change)


@tool(ACCESS)
def access(call: ProgramCall) -> None:
    *negation, test, path = call.args
    try:
        call.disk.require(call.disk.find(path)[0], READ if test == "-r" else WRITE)
    except OSError:
        call.status = 1
    call.status ^= bool(negation)


@tool("umask")
def umask(call: ProgramCall) -> None:
    allowed = 0o777 & ~call.disk.umask
    if not call.args:
        call.print(f"{call.disk.umask:04o}")
    elif call.args == ["-S"]:
        letters = mode_string(Entry(mode=allowed))
        call.print(f"u={letters[1:4]},g={letters[4:7]},o={letters[7:]}".replace("-", ""))
    elif call.args[0].startswith("-") or (mode := parse_mode(call.args[0], allowed)) is None:
        raise CannotRun(f"umask {call.args[0]}")
    else:
        call.disk.umask = 0o777 & (mode if call.args[0].isdecimal() else ~mode)


@tool("stat")
def stat(call: ProgramCall) -> None:
    given = call.parse("cL", "printf")
    layout = given.get("c") + "\n" if "c" in given else unescape(given.get("printf")) or _LONG_STAT
    for path in call.operands(given, 1):
        try:
            entry = call.disk.stat(path, follow="L" in given)
        except OSError as error:
            call.error(f"cannot statx {quote(path)}", error)
        else:
            call.write(re.sub(r"%([-0]?)(\d{0,3})(.)", partial(_padded, call, path, entry), layout))


def _padded(call: ProgramCall, path: str, entry: Entry, match: re.Match[str]) -> str:
    text, width = describe(call, path, entry, match[3]), int(match[2] or 0)
    return text.ljust(width) if match[1] == "-" else text.rjust(width, match[1] or " ")


def describe(call: ProgramCall, path: str, entry: Entry, letter: str) -> str:
    """One field of `stat -c`."""
    user, group = owner_of(entry, call.env)
    if letter in "xyzXYZi":
        call.session.sure &= letter in "yY" and call.disk.has_own_time(path)
    if letter in "sb" and (is_archive(entry.data) or (letter == "b" and bytes(PAGE) in entry.data)):
        call.session.sure = False
    if letter == "h":
        return str(link_count(call.disk, path, entry))
    if letter == "i":
        return str(zlib.crc32(to_bytes(entry.link.rpartition("@")[0] if entry.link else call.disk.absolute(path))) >> 8)
    if letter in "xyz":
        return format_date(_FULL_TIME, entry.mtime)
    fields = {
        "n": path,
        "N": quote(path) + (f" -> {quote(entry.target)}" if entry.target else ""),
        "s": size_of(entry),
        "b": blocks_of(entry) // 512,
        "B": 512,
        "o": PAGE,
        "a": f"{entry.mode:o}",
        "A": mode_string(entry),
        "F": _KINDS[entry.type] if size_of(entry) else "regular empty file",
        "U": user,
        "G": group,
        "u": 0 if user == "root" else 1000,
        "g": 0 if group == "root" else 1000,
        "%": "%",
        **dict.fromkeys("XYZ", int(entry.mtime or 0)),
    }
    if letter not in fields:
        raise CannotRun(f"{call.name} %{letter}")
    return str(fields[letter])
