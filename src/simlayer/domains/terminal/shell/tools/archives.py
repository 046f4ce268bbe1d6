"""gzip and tar. The archives are real ones, though their bytes can differ from GNU's."""

import bz2
import errno
import gzip
import io
import lzma
import posixpath
import re
import tarfile
import zlib
from collections.abc import Callable
from typing import Final

from simlayer.domains.terminal.files import Entry
from simlayer.domains.terminal.shell.call import STDERR, STDOUT, ProgramCall, ProgramError, tool
from simlayer.domains.terminal.shell.clock import format_date
from simlayer.domains.terminal.shell.disk import LARGEST_FILE, PAGE, within
from simlayer.domains.terminal.shell.metadata import mode_string, owner_of
from simlayer.domains.terminal.shell.options import Options, UsageError
from simlayer.domains.terminal.shell.outcome import CannotRun, CutOff
from simlayer.domains.terminal.shell.patterns import glob_matches
from simlayer.domains.terminal.shell.text import lines, to_bytes, to_text

_GZIP_MAGIC: Final = b"\x1f\x8b"
_FATAL: Final = "Error is not recoverable: exiting now"
_IMPLIED: Final = {"gunzip": ["-d"], "zcat": ["-dc"]}
_TRY_TAR: Final = "\nTry 'tar --help' or 'tar --usage' for more information."


def _inflate(data: bytes) -> bytes:
    with gzip.open(io.BytesIO(data)) as stream:
        try:
            inflated = stream.read(LARGEST_FILE + 1)
        except (EOFError, zlib.error):
            raise CannotRun("a damaged gzip file") from None
    if len(inflated) > LARGEST_FILE:
        raise CutOff("a file grew too large")
    return inflated


def _deflate(data: bytes, name: str = "", mtime: float | None = 0, level: int = 6) -> bytes:
    with gzip.GzipFile(name, "wb", level, buffer := io.BytesIO(), max(0, mtime or 0)) as stream:
        stream.write(data)
    packed = buffer.getvalue()
    return packed[:9] + b"\x03" + packed[10:]  # the system that made it: Unix


@tool("gzip", "gunzip", "zcat")
def gzip_tool(call: ProgramCall) -> None:
    call.args, call.name = _IMPLIED.get(call.name, []) + call.args, "gzip"
    try:
        given = call.parse("cdfknqtr123456789")
    except UsageError as error:
        raise ProgramError(f"{error}\nTry `gzip --help' for more information.") from None
    for path in given.operands or ["-"]:
        _gzip_file(call, given, path)


def _gzip_file(call: ProgramCall, given: Options, path: str) -> None:
    disk, opening = call.disk, given.any("dt")
    if opening and path != "-" and not disk.lookup(path) and not path.endswith(".gz"):
        path += ".gz"
    streaming = path == "-" or given.any("ct")
    if disk.is_dir(path):
        if "r" not in given:
            return call.error(f"{path} is a directory -- ignored", status=2)
        for name in disk.listdir(path):
            _gzip_file(call, given, posixpath.join(path, name))
        return None
    try:
        data = to_bytes(call.read(path))
        entry = Entry() if path == "-" else disk.stat(path, follow=streaming or "f" in given)
    except OSError as error:
        return call.error(path, error)
    if entry.target or (entry.link and not streaming):
        raise CannotRun("gzip of a link")
    target = re.sub(r"\.gz$", "", re.sub(r"\.tgz$", ".tar", path)) if opening else path + ".gz"
    if not streaming and target == path:
        return call.error(f"{path}: unknown suffix -- ignored", status=2)
    if not streaming and not opening and path.endswith(".gz") and "f" not in given:
        return call.warn(f"{path} already has .gz suffix -- unchanged")
    if opening and not data.startswith(_GZIP_MAGIC):
        problem = "not in gzip format" if data[1:] else "unexpected end of file"
        call.write("\n", STDERR)
        return call.error(f"{'stdin' if path == '-' else path}: {problem}")
    name = "" if path == "-" or "n" in given else posixpath.basename(path)
    level = int(given.last("123456789") or 6)
    text = to_text(_inflate(data) if opening else _deflate(data, name, entry.mtime if name else 0, level))
    if streaming:
        return call.write("" if "t" in given else text)
    if disk.lookup(target) and "f" not in given:
        return call.error(f"{target} already exists;\tnot overwritten", status=2)
    try:
        call.save(target, text)
        disk.change(target, mode=entry.mode, mtime=entry.mtime if disk.has_own_time(path) else None)
        return None if "k" in given else disk.remove(path)
    except OSError as error:
        if error.errno == errno.ENOSPC:
            call.write("\n", STDERR)
            disk.remove(target)
        return call.error(target, error)


@tool("tar")
def tar(call: ProgramCall) -> None:
    if call.args and not call.args[0].startswith("-"):  # the old form, as in `tar czf ARCHIVE`
        letters, *rest = call.args
        call.args = [word for c in letters for word in (f"-{c}", *([rest.pop(0)] if c in "fCT" else []))] + rest
    try:
        given = call.parse("cxtrvfzjJCOpT", "exclude", "strip-components", "wildcards", "null", "remove-files")
    except UsageError as error:
        raise ProgramError(f"{error}{_TRY_TAR}", 64) from None
    if sum(letter in given for letter in "cxtr") != 1:
        if given.any("cxtr"):
            raise CannotRun("tar with two operations")
        raise ProgramError(f"You must specify one of the '-Acdtrux', '--delete' or '--test-label' options{_TRY_TAR}", 2)
    if len(given.all("C")) > 1:
        raise CannotRun("tar with several -C")
    if "T" in given:
        given.operands += lines(call.read(given.get("T")), "\0" if "null" in given else "\n")
    (_create if given.any("cr") else _unpack)(call, given, given.get("f", "-"))
    if call.status:
        call.warn("Exiting with failure status due to previous errors")


def _unopened(call: ProgramCall, given: Options, path: str, error: OSError) -> ProgramError:
    if not given.any("zjJ"):
        return ProgramError(f"{path}: Cannot open: {error.strerror}\ntar: {_FATAL}", 2)
    call.write(f"tar (child): {path}: Cannot open: {error.strerror}\ntar (child): {_FATAL}\n", STDERR)
    return ProgramError(f"Child returned status 2\ntar: {_FATAL}", 2)


def _directory(call: ProgramCall, given: Options) -> str:
    base = given.get("C", ".")
    if not call.disk.is_dir(base):
        reason = "Not a directory" if call.disk.lookup(base) else "No such file or directory"
        raise ProgramError(f"{base}: Cannot open: {reason}\ntar: {_FATAL}", 2)
    return base


def _excluded(given: Options, name: str) -> bool:
    return any(glob_matches(f"/{name}/", f"*/{pattern}/*") for pattern in given.all("exclude"))


def _create(call: ProgramCall, given: Options, path: str) -> None:
    if not given.operands and "T" not in given:
        raise ProgramError(f"Cowardly refusing to create an empty archive{_TRY_TAR}", 2)
    base, disk = _directory(call, given), call.disk
    try:
        buffer = io.BytesIO(to_bytes(call.read(path)) if "r" in given and disk.lookup(path) else b"")
        if path != "-":
            call.save(path, "")
    except OSError as error:
        raise _unopened(call, given, path, error) from None
    with tarfile.open(fileobj=buffer, mode="a" if buffer.getvalue() else "w", format=tarfile.GNU_FORMAT) as archive:
        if any(name.startswith("/") for name in given.operands):
            call.warn("Removing leading `/' from member names")
        for name in given.operands:
            _add(call, given, archive, base, name.rstrip("/") or name)
    compressors: dict[str, Callable[[bytes], bytes]] = {"z": _deflate, "j": bz2.compress, "J": lzma.compress, "": bytes}
    try:
        call.save("/dev/stdout" if path == "-" else path, to_text(compressors[given.last("zjJ")](buffer.getvalue())))
    except OSError as error:
        if "z" in given:
            call.write(f"\ngzip: stdout: {error.strerror}\n", STDERR)
            raise ProgramError(f"Child returned status 1\ntar: {_FATAL}", 2) from None
        written = len(disk.stat(path).data) % tarfile.RECORDSIZE
        problem = (
            f"Wrote only {written} of {tarfile.RECORDSIZE} bytes" if written else f"Cannot write: {error.strerror}"
        )
        raise ProgramError(f"{path}: {problem}\ntar: {_FATAL}", 2) from None
    if "remove-files" in given:
        call.spawn(["rm", "-rf", "--", *(posixpath.join(base, name) for name in given.operands)])


def _add(call: ProgramCall, given: Options, archive: tarfile.TarFile, base: str, name: str) -> None:
    path, verb = posixpath.join(base, name), "stat"
    if _excluded(given, name):
        return None
    try:
        entry, verb = call.disk.stat(path, follow=False), "open"
        data = to_bytes(call.read(path)) if entry.type == "file" else b""
        names = call.disk.listdir(path) if entry.type == "dir" else []
    except OSError as error:
        return call.error(f"{name}: Cannot {verb}", error, 2)
    if call.disk.absolute(path) == call.disk.absolute(given.get("f", "-")):
        raise CannotRun("tar of the directory that holds the archive")
    member = tarfile.TarInfo(name.lstrip("/"))
    member.type = {"file": tarfile.REGTYPE, "dir": tarfile.DIRTYPE, "symlink": tarfile.SYMTYPE}[entry.type]
    member.size, member.mode, member.linkname, member.mtime = len(data), entry.mode, entry.target, int(entry.mtime or 0)
    member.uname, member.gname = owner_of(entry, call.env)
    archive.addfile(member, io.BytesIO(data))
    if "v" in given:
        call.write(name + "/" * member.isdir() + "\n", STDERR if given.get("f", "-") == "-" else STDOUT)
    call.session.sure &= len(names) < 2  # a real disk has an order of its own
    for inside in names:
        _add(call, given, archive, base, posixpath.join(name, inside))
    return None


def _open(call: ProgramCall, given: Options, path: str) -> tarfile.TarFile:
    try:
        data = to_bytes(call.read(path))
    except OSError as error:
        raise _unopened(call, given, path, error) from None
    if "z" in given and not data.startswith(_GZIP_MAGIC):
        call.write("\ngzip: stdin: not in gzip format\n", STDERR)
        raise ProgramError(f"Child returned status 1\ntar: {_FATAL}", 2)
    try:
        return tarfile.open(fileobj=io.BytesIO(_inflate(data) if data.startswith(_GZIP_MAGIC) else data))
    except tarfile.TarError:
        call.warn("This does not look like a tar archive")
        if len(data) >= tarfile.BLOCKSIZE:
            call.warn("Skipping to next header")
        raise ProgramError("Exiting with failure status due to previous errors", 2) from None


def _unpack(call: ProgramCall, given: Options, path: str) -> None:
    unmet = dict.fromkeys(given.operands)
    with _open(call, given, path) as archive:
        base = _directory(call, given)
        for member in archive:
            call.session.spend(member.size + PAGE)
            name = member.name + "/" * member.isdir()
            fitting = [
                wanted
                for wanted in given.operands
                if within(member.name, wanted)
                or wanted == name
                or ("wildcards" in given and glob_matches(name, wanted))
            ]
            for wanted in fitting:
                unmet.pop(wanted, None)
            if (given.operands and not fitting) or _excluded(given, member.name):
                continue
            if "t" in given or "v" in given:
                call.print(_described(call, member, name) if "t" in given and "v" in given else name)
            stream = archive.extractfile(member) if "x" in given and (member.isfile() or member.islnk()) else None
            data = stream.read() if stream else b""
            if "O" in given:
                call.write(to_text(data))
            elif "x" in given and (
                parts := member.name.lstrip("/").split("/")[int(given.get("strip-components", "0")) :]
            ):
                _extract(call, member, posixpath.join(base, *parts), data)
    for wanted in unmet:
        call.error(f"{wanted}: Not found in archive", status=2)


def _described(call: ProgramCall, member: tarfile.TarInfo, name: str) -> str:
    call.session.sure = False
    mode = mode_string(Entry("dir" if member.isdir() else "symlink" if member.issym() else "file", mode=member.mode))
    owner = f"{member.uname}/{member.gname}"
    link = f" -> {member.linkname}" if member.issym() else ""
    return f"{mode} {owner} {member.size:{max(1, 18 - len(owner))}} {format_date('%F %R', member.mtime)} {name}{link}"


def _extract(call: ProgramCall, member: tarfile.TarInfo, path: str, data: bytes) -> None:
    disk = call.disk
    if ".." in member.name.split("/"):
        raise CannotRun("tar of a member with `..`")
    try:
        if not disk.is_dir(directory := path if member.isdir() else posixpath.dirname(path)):
            call.status |= 2 * call.spawn(["mkdir", "-p", "--", directory])
        if not member.isdir() and disk.lookup(path, follow=False):
            disk.remove(path)
        if member.issym():
            return disk.symlink(member.linkname, path)
        if not member.isdir():
            disk.write(path, data)
        recent = member.mtime >= int(disk.born)  # a time of this episode need not be spelled out in the state
        return disk.change(path, mode=member.mode & 0o7777, mtime=None if recent else member.mtime)
    except OSError as error:
        return call.error(f"{member.name}: Cannot {'write' if error.errno == errno.ENOSPC else 'open'}", error, 2)
