"""basename, dirname, readlink and realpath."""

import errno
import posixpath

from simlayer.domains.terminal.shell.call import ProgramCall, tool
from simlayer.domains.terminal.shell.text import quote_odd


@tool("basename")
def basename(call: ProgramCall) -> None:
    given = call.parse("asz", mixed=False)
    paths, suffix = call.operands(given, 1, None if given.any("as") else 2), given.get("s")
    if len(paths) == 2 and not given.any("as"):
        suffix = paths.pop()
    for path in paths:
        name = posixpath.basename(path.rstrip("/")) or path[:1]
        call.print(name.removesuffix(suffix) or name, end="\0" if "z" in given else "\n")


@tool("dirname")
def dirname(call: ProgramCall) -> None:
    given = call.parse("z")
    for path in call.operands(given, 1):
        call.print(posixpath.dirname(path.rstrip("/") or path[:1]) or ".", end="\0" if "z" in given else "\n")


def _canonical(call: ProgramCall, path: str, need: str) -> str:
    """With `e` all must exist, with `m` nothing, and otherwise all but the last part."""
    try:
        return call.disk.find(path)[0] if need == "e" else call.disk.locate(path)
    except OSError as error:
        if need != "m":
            raise
        return call.disk.absolute(error.filename or path)


@tool("readlink")
def readlink(call: ProgramCall) -> None:
    given = call.parse("femnvqs")
    for path in call.operands(given, 1):
        try:
            need = given.last("fem")
            if not (target := _canonical(call, path, need) if need else call.disk.stat(path, follow=False).target):
                raise OSError(errno.EINVAL, "Invalid argument")
            call.print(target, end="" if "n" in given else "\n")
        except OSError as error:
            call.status = 1
            if "v" in given:
                call.error(quote_odd(path), error)


@tool("realpath")
def realpath(call: ProgramCall) -> None:
    given = call.parse("emsqP", "relative-to")
    for path in call.operands(given, 1):
        try:
            real = call.disk.absolute(path) if "s" in given else _canonical(call, path, given.last("em"))
            if "relative-to" in given:
                real = posixpath.relpath(real, _canonical(call, given.get("relative-to"), given.last("em")))
            call.print(real)
        except OSError as error:
            call.status = 1
            if "q" not in given:
                call.error(quote_odd(path), error)
