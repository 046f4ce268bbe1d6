"""mkdir, rmdir, rm, unlink, touch, truncate, mktemp, tee and dd."""

import errno
import posixpath
import re
import string
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime

from simlayer.domains.terminal.files import Entry
from simlayer.domains.terminal.shell.call import STDERR, ProgramCall, ProgramError, tool
from simlayer.domains.terminal.shell.clock import format_date, parse_date
from simlayer.domains.terminal.shell.disk import LARGEST_FILE, PAGE, pages
from simlayer.domains.terminal.shell.metadata import parse_mode
from simlayer.domains.terminal.shell.options import Options, UsageError
from simlayer.domains.terminal.shell.outcome import CannotRun
from simlayer.domains.terminal.shell.text import parse_size, quote, quote_odd, to_bytes, to_text
from simlayer.domains.terminal.shell.tools.attributes import describe


@tool("mkdir")
def mkdir(call: ProgramCall) -> None:
    given = call.parse("pvm")
    mode = parse_mode(given.get("m", "777"), 0o777, directory=True)
    if mode is None:
        raise ProgramError(f"invalid mode {call.cite(given.get('m'))}")
    for path in call.operands(given, 1):
        steps = [path[: slash.start()] for slash in re.finditer(r"(?<=[^/])/+(?=[^/])", path)] if "p" in given else []
        for step in [*steps, path]:
            if "p" in given and call.disk.is_dir(step):
                continue
            try:
                call.disk.mkdir(step)
            except OSError as error:
                blocked = step != path and error.errno == errno.EEXIST
                reason = "Not a directory" if blocked else error.strerror
                call.error(f"cannot create directory {call.cite(step)}: {reason}")
                break
            if "m" in given and step == path:
                call.disk.change(step, mode=mode)
            if "v" in given:
                call.print(f"mkdir: created directory {quote(step)}")


@tool("rmdir")
def rmdir(call: ProgramCall) -> None:
    given = call.parse("pv", "ignore-fail-on-non-empty")
    for operand in call.operands(given, 1):
        path = operand
        while True:
            if "v" in given:
                call.print(f"rmdir: removing directory, {quote(path)}")
            try:
                if call.disk.stat(path, follow=False).type != "dir":
                    raise OSError(errno.ENOTDIR, "Not a directory")
                if posixpath.basename(path) == ".":
                    raise OSError(errno.EINVAL, "Invalid argument")
                call.disk.remove(path)
            except OSError as error:
                if error.errno != errno.ENOTEMPTY or "ignore-fail-on-non-empty" not in given:
                    call.error(f"failed to remove {'' if path == operand else 'directory '}{quote(path)}", error)
                break
            if "p" not in given or not (path := posixpath.dirname(path.rstrip("/"))):
                break


@tool("rm")
def rm(call: ProgramCall) -> None:
    given = call.parse("frdvi")
    for path in call.operands(given, 0 if "f" in given else 1):
        if "r" in given and posixpath.basename(path.rstrip("/")) in (".", ".."):
            call.error(f"refusing to remove '.' or '..' directory: skipping {quote(path)}")
        elif "r" in given and path == "/":
            call.error("it is dangerous to operate recursively on '/'")
            call.error("use --no-preserve-root to override this failsafe")
        else:
            _remove(call, given, path)


def _remove(call: ProgramCall, given: Options, path: str) -> bool:
    try:
        directory = call.disk.stat(path, follow=False).type == "dir"
        if directory and not given.any("rd"):
            raise OSError(errno.EISDIR, "Is a directory")
        if path.endswith("/") and not call.disk.is_dir(path.rstrip("/"), follow=False):
            raise CannotRun("rm of a link's directory")
        if given.last("fi") == "i":
            if directory:
                raise CannotRun("rm -i of a directory")
            if not call.confirm(
                f"remove {describe(call, path, call.disk.stat(path, follow=False), 'F')} {quote(path)}"
            ):
                return False
        if directory and "r" in given:
            removed = [_remove(call, given, posixpath.join(path, name)) for name in call.disk.listdir(path)]
            if not all(removed):
                return False
        call.disk.remove(path)
    except OSError as error:
        if "f" not in given or error.errno not in (errno.ENOENT, errno.ENOTDIR):
            call.error(f"cannot remove {quote(path)}", error)
        return False
    if "v" in given:
        call.print(f"removed {'directory ' if directory else ''}{quote(path)}")
    return True


@tool("unlink")
def unlink(call: ProgramCall) -> None:
    (path,) = call.operands(call.parse(), 1, 1)
    try:
        if call.disk.is_dir(path, follow=False):
            raise OSError(errno.EISDIR, "Is a directory")
        call.disk.remove(path)
    except OSError as error:
        call.error(f"cannot unlink {quote(path)}", error)


@tool("touch")
def touch(call: ProgramCall) -> None:
    given = call.parse("acmdtrf")
    mtime = _wanted_time(call, given)
    if not given.operands:
        raise UsageError("missing file operand")
    for path in given.operands:
        try:
            if call.disk.lookup(path) is None:
                if "c" in given:
                    continue
                call.disk.write(path, b"")
            if "m" in given or "a" not in given:
                call.disk.change(path, mtime=mtime)
        except OSError as error:
            call.error(f"cannot touch {quote(path)}", error)


def _wanted_time(call: ProgramCall, given: Options) -> float | None:
    mtime = None
    if "r" in given:
        try:
            mtime = call.disk.stat(given.get("r")).mtime
        except OSError as error:
            raise ProgramError(f"failed to get attributes of {quote(given.get('r'))}: {error.strerror}") from None
    if "d" in given:
        mtime = parse_date(given.get("d"), call.disk.now if mtime is None else mtime)
    elif "t" in given:
        digits, _, seconds = given.get("t").partition(".")
        year = {8: format_date("%Y", call.disk.now), 10: "20" if digits < "69" else "19"}.get(len(digits), "")
        with suppress(ValueError):
            if len(year + digits) == 12:
                mtime = datetime.strptime(f"{year}{digits}{seconds or '00'}Z", "%Y%m%d%H%M%S%z").timestamp()
    if mtime is None and given.any("dt"):
        raise ProgramError(f"invalid date format {call.cite(given.get('d') or given.get('t'))}")
    return mtime


@tool("truncate")
def truncate(call: ProgramCall) -> None:
    given = call.parse("sc")
    if "s" not in given:
        raise UsageError(f"you must specify either {call.cite('--size')} or {call.cite('--reference')}")
    wanted = given.get("s")
    if (size := parse_size(wanted.lstrip("+-"))) is None:
        raise ProgramError(f"Invalid number: {call.cite(wanted)}")
    if not given.operands:
        raise UsageError("missing file operand")
    for path in given.operands:
        old = call.disk.lookup(path)
        if old is None and "c" in given:
            continue
        data = old.data if old else b""
        length = max(0, {"+": len(data) + size, "-": len(data) - size}.get(wanted[0], size))
        if length > len(data) and (length > LARGEST_FILE or call.disk.free_bytes() is not None):
            raise CannotRun("a sparse file")
        try:
            call.session.spend(length)
            call.disk.write(path, data[:length].ljust(length, b"\0"))
        except OSError as error:
            call.error(f"cannot open {quote(path)} for writing", error)


@tool("fallocate")
def fallocate(call: ProgramCall) -> None:
    if len(call.args) != 3 or call.args[0] != "-l" or (size := parse_size(call.args[1])) is None:
        raise CannotRun("fallocate")
    path, free = call.args[2], call.disk.free_bytes()
    try:
        call.disk.write(path, b"", append=True)
    except OSError as error:
        raise ProgramError(f"cannot open {path}: {error.strerror}") from None
    data = call.disk.stat(path).data
    if free is not None and size > free + pages(len(data)):
        call.disk.struck = "disk_full"
        raise ProgramError("fallocate failed: No space left on device")
    call.session.spend(size)
    call.disk.write(path, data.ljust(size, b"\0"))


@tool("mktemp")
def mktemp(call: ProgramCall) -> None:
    given = call.parse("duqpt", "suffix", "tmpdir")
    template = (call.operands(given, 0, 1) or ["tmp.XXXXXXXXXX"])[0]
    if not (match := re.fullmatch(r"(.*?)(X{3,})([^X/]*)", template)):
        raise ProgramError(f"too few X's in template {call.cite(template)}")
    directory = ""
    if not given.operands or given.any("pt") or "tmpdir" in given:
        directory = given.get("p") or given.get("tmpdir") or call.env.get("TMPDIR") or "/tmp"
    while True:
        letters = "".join(call.session.random().choices(string.ascii_letters + string.digits, k=len(match[2])))
        path = posixpath.join(directory, match[1] + letters + match[3] + given.get("suffix"))
        call.session.spend(PAGE * 8)
        if call.disk.lookup(path) is None:
            break
    try:
        if "d" in given and "u" not in given:
            call.disk.mkdir(path, 0o700)
        elif "u" not in given:
            call.disk.write(path, b"", mode=0o600)
    except OSError as error:
        place = call.cite(posixpath.join(directory, template + given.get("suffix")))
        kind = "directory" if "d" in given else "file"
        raise ProgramError(f"failed to create {kind} via template {place}: {error.strerror}") from None
    call.print(path)


@tool("tee")
def tee(call: ProgramCall) -> None:
    given = call.parse("aip")
    opened = []
    for path in given.operands:
        try:
            call.save(path, "", append="a" in given)
            opened.append(path)
        except OSError as error:
            call.error(quote_odd(path), error)
    call.write(text := call.read("-"))
    for path in opened:
        try:
            call.save(path, text, append=True)
        except OSError as error:
            call.error(quote_odd(path), error)


@tool("dd")
def dd(call: ProgramCall) -> None:
    given = dict(word.partition("=")[::2] for word in call.args)
    block, count, skip = (parse_size(given.get(*pair)) for pair in (("bs", "512"), ("count", "0"), ("skip", "0")))
    if given.keys() - {"if", "of", "bs", "count", "skip", "status"} or not block or count is None or skip is None:
        raise CannotRun(f"dd {' '.join(call.args)}")
    source, free = given.get("if", "-"), call.disk.free_bytes()
    limit = block * count if "count" in given else None
    if free is not None and "of" in given and source.startswith("/dev/"):
        old = call.disk.lookup(given["of"]) or Entry()
        limit = min(limit if limit is not None else 1 << 62, free + pages(len(old.data)) + block)
    try:
        data = to_bytes(call.read(source, prefix=None if limit is None else limit + block * skip))
    except OSError as error:
        raise ProgramError(f"failed to open {quote(source)}: {error.strerror}") from None
    data = data[block * skip :][:limit]
    taken = written = len(data)
    try:
        call.save(given.get("of", "/dev/stdout"), to_text(data))
    except OSError as error:
        if error.errno != errno.ENOSPC:
            raise ProgramError(f"failed to open {quote(given['of'])}: {error.strerror}") from None
        call.error(f"{'error writing' if 'bs' in given else 'writing to'} {quote(given['of'])}", error)
        written = len(call.disk.stat(given["of"]).data)
        taken = min(taken, (written // block + 1) * block)
    if given.get("status") != "none":
        for size, way in ((taken, "in"), (written, "out")):
            partial = size % block > 0 and (way == "in" or written == taken)
            call.write(f"{size // block}+{int(partial)} records {way}\n", STDERR)
        sizes = [_rounded(written, 1000, ("kB", "MB", "GB")), _rounded(written, 1024, ("KiB", "MiB", "GiB"))]
        amounts = f" ({', '.join(filter(None, sizes))})" if written >= 1000 else ""
        speed = _rounded(max(1000, written * 1000), 1000, ("kB", "MB", "GB"))
        call.write(f"{written} byte{'s' * (written != 1)}{amounts} copied, 0.001 s, {speed}/s\n", STDERR)
        call.session.sure = False


def _rounded(size: int, base: int, units: Sequence[str]) -> str:
    for power, unit in reversed(list(enumerate(units, 1))):
        if (value := size / base**power) >= 1:
            return f"{value:.{int(value < 9.95)}f} {unit}"
    return ""
