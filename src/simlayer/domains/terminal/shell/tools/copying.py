"""cp, mv, ln and install."""

import errno
import posixpath

from simlayer.domains.terminal.files import Entry
from simlayer.domains.terminal.shell.call import ProgramCall, ProgramError, tool
from simlayer.domains.terminal.shell.disk import PAGE, WRITE, within
from simlayer.domains.terminal.shell.options import Options, UsageError
from simlayer.domains.terminal.shell.outcome import CannotRun
from simlayer.domains.terminal.shell.text import quote, quote_odd, to_bytes, to_text


def _pairs(call: ProgramCall, given: Options, *, into_links: bool = True) -> list[tuple[str, str]]:
    """Each source with its destination."""
    sources = given.operands
    if not sources:
        raise UsageError("missing file operand")
    if "t" in given:
        target = given.get("t")
    elif len(sources) == 1:
        raise UsageError(f"missing destination file operand after {quote(sources[0])}")
    else:
        *sources, target = sources
    if "T" in given or not call.disk.is_dir(target, follow=into_links):
        if len(sources) > 1 or "t" in given:
            reason = "Not a directory" if call.disk.lookup(target) else "No such file or directory"
            raise ProgramError(f"target {'directory ' if 't' in given else ''}{quote(target)}: {reason}")
        return [(sources[0], target)]
    names = [path.lstrip("/") if "parents" in given else posixpath.basename(path.rstrip("/")) for path in sources]
    return [(source, posixpath.join(target, name)) for source, name in zip(sources, names, strict=True)]


def _may_replace(call: ProgramCall, given: Options, source: str, target: str, entry: Entry, *, follow: bool) -> bool:
    """What cp and mv both ask of a destination."""
    if (old := call.disk.lookup(target, follow=follow)) is None:
        return True
    if "n" in given and entry.type != "dir":
        return False
    same = call.disk.locate(source, follow=follow) == call.disk.locate(target, follow=follow)
    if same or (entry.link and entry.link == old.link):
        call.error(f"{quote(source)} and {quote(target)} are the same file")
    elif entry.type == "dir" and old.type != "dir":
        call.error(f"cannot overwrite non-directory {quote(target)} with directory {quote(source)}")
    elif entry.type != "dir" and old.type == "dir":
        call.error(f"cannot overwrite directory {quote(target)} with non-directory")
    elif entry.type == "dir":
        return True
    elif given.last("if" if call.name == "mv" else "i") == "i" and not call.confirm(f"overwrite {quote(target)}"):
        return False
    elif "u" not in given or (entry.mtime or 0) > (old.mtime or 0):
        if "b" in given or "backup" in given:
            if given.get("backup") or "v" in given:
                raise CannotRun(f"{call.name} --backup")
            call.disk.rename(target, target + given.get("S", "~"))
        return True
    return False


@tool("cp")
def cp(call: ProgramCall) -> None:
    given = call.parse("RapfvnutTLPdbSil", "parents", "preserve", "backup")
    for source, target in _pairs(call, given):
        if "parents" in given and call.disk.lookup(source):
            call.spawn(["mkdir", "-p", "--", posixpath.dirname(target)])
        _copy(call, given, source, target)


def _copy(call: ProgramCall, given: Options, source: str, target: str) -> None:
    disk, follow = call.disk, "L" in given or not given.any("RaPd")
    try:
        entry = (
            Entry(data=to_bytes(call.read(source))) if source.startswith("/dev/") else disk.stat(source, follow=follow)
        )
    except OSError as error:
        return call.error(f"cannot stat {quote(source)}", error)
    if entry.type == "dir" and not given.any("Ra"):
        return call.error(f"-r not specified; omitting directory {quote(source)}")
    if not _may_replace(call, given, source, target, entry, follow=entry.type != "symlink"):
        return None
    merging = entry.type == "dir" and disk.is_dir(target)
    if "v" in given and not merging:
        call.print(f"{quote(source)} -> {quote(target)}")
    copier = {"file": _copy_file, "dir": _copy_directory, "symlink": _copy_link}[entry.type]
    if not copier(call, given, source, target, entry):
        return None
    if entry.unknown:
        disk.change(target, unknown=entry.unknown)
    if given.any("ap") or "preserve" in given:
        disk.change(target, follow=entry.type != "symlink", mode=entry.mode, mtime=entry.mtime, owner=entry.owner)
    return None


def _copy_file(call: ProgramCall, given: Options, source: str, target: str, entry: Entry) -> bool:
    problem = f"cannot open {quote(source)} for reading"
    try:
        if "l" in given:
            problem = f"cannot create hard link {quote(target)} to {quote(source)}"
            call.disk.link(source, target)
            return True
        text = to_text(entry.data) if source.startswith("/dev/") or entry.unknown else call.read(source)
        problem = f"cannot create regular file {quote(target)}"
        if target.endswith("/") and call.disk.lookup(target.rstrip("/")) is None:
            raise OSError(errno.ENOTDIR, "Not a directory")
        if "f" in given and not call.disk.root and (old := call.disk.lookup(target)) and not old.mode & WRITE:
            call.disk.remove(target)
        call.disk.write(target, to_bytes(text), mode=entry.mode & 0o777)
    except OSError as error:
        if error.errno == errno.ENOTDIR and "/" in target.rstrip("/"):
            problem = f"cannot stat {quote(target)}"
        elif error.errno == errno.ENOSPC:
            same_disk = within(call.disk.absolute(source), call.disk.restrictions.mount)
            problem = (
                f"error copying {quote(source)} to {quote(target)}" if same_disk else f"error writing {quote(target)}"
            )
        call.error(problem, error)
        return False
    return True


def _copy_link(call: ProgramCall, given: Options, source: str, target: str, entry: Entry) -> bool:
    try:
        if call.disk.lookup(target, follow=False):
            call.disk.remove(target)
        call.disk.symlink(entry.target, target)
    except OSError as error:
        call.error(f"cannot create symbolic link {quote(target)}", error)
        return False
    return True


def _copy_directory(call: ProgramCall, given: Options, source: str, target: str, entry: Entry) -> bool:
    problem = f"cannot access {quote(source)}"
    try:
        names = call.disk.listdir(source)
        problem = f"cannot create directory {quote(target)}"
        if not call.disk.is_dir(target):
            call.disk.mkdir(target, entry.mode & 0o777 | 0o700)
    except OSError as error:
        call.error(problem, error)
        return False
    if within(call.disk.locate(target), call.disk.locate(source)):
        call.session.sure = False  # how much is copied first depends on the order of the directory
        call.error(f"cannot copy a directory, {quote(source)}, into itself, {quote(target)}")
        return False
    for name in names:
        call.session.spend(PAGE)
        _copy(call, given, posixpath.join(source, name), posixpath.join(target, name))
    return True


@tool("mv")
def mv(call: ProgramCall) -> None:
    given = call.parse("fvnutTbSi", "backup")
    for source, target in _pairs(call, given):
        problem = f"cannot stat {quote(source)}"
        try:
            entry = call.disk.stat(source, follow=False)
            problem = f"cannot move {quote(source)} to {quote(target)}"
            if posixpath.basename(source) in (".", ".."):
                raise CannotRun("mv of a directory by its dot")
            if _may_replace(call, given, source, target, entry, follow=False):
                call.disk.rename(source, target)
                if "v" in given:
                    call.print(f"renamed {quote(source)} -> {quote(target)}")
        except OSError as error:
            if error.errno == errno.EINVAL:
                call.error(f"cannot move {quote(source)} to a subdirectory of itself, {quote(target)}")
            else:
                call.error(problem, error)


@tool("ln")
def ln(call: ProgramCall) -> None:
    given = call.parse("sfnvrtT")
    if len(given.operands) == 1 and "t" not in given:
        given.operands.append(".")
    for source, target in _pairs(call, given, into_links="n" not in given):
        (_link_symbolically if "s" in given else _link_hard)(call, given, source, target)


def _clear(call: ProgramCall, given: Options, source: str, target: str) -> None:
    if "f" in given and (old := call.disk.lookup(target, follow=False)):
        if old.type == "dir":
            raise ProgramError(f"{quote_odd(target)}: cannot overwrite directory")
        if old.type == "file" and call.disk.absolute(source) == call.disk.absolute(target):
            raise ProgramError(f"{quote(source)} and {quote(target)} are the same file")
        call.disk.remove(target)


def _link_symbolically(call: ProgramCall, given: Options, source: str, target: str) -> None:
    try:
        _clear(call, given, source, target)
        if "r" in given:
            source = posixpath.relpath(call.disk.locate(source), call.disk.locate(posixpath.dirname(target) or "."))
        call.disk.symlink(source, target)
    except OSError as error:
        call.error(f"failed to create symbolic link {quote(target)}", error)
    else:
        if "v" in given:
            call.print(f"{quote(target)} -> {quote(source)}")


def _link_hard(call: ProgramCall, given: Options, source: str, target: str) -> None:
    try:
        if call.disk.stat(source, follow=False).type == "dir":
            return call.error(f"{quote_odd(source)}: hard link not allowed for directory")
    except OSError as error:
        return call.error(f"failed to access {quote(source)}", error)
    try:
        _clear(call, given, source, target)
        call.disk.link(source, target)
    except OSError as error:
        origin = "" if error.errno in (errno.EEXIST, errno.EROFS) else f" => {quote(source)}"
        return call.error(f"failed to create hard link {quote(target)}{origin}", error)
    return call.print(f"{quote(target)} => {quote(source)}") if "v" in given else None


@tool("install")
def install(call: ProgramCall) -> None:
    given = call.parse("mdDt")
    mode = given.get("m", "755")
    if "d" in given:
        steps = [["mkdir", "-p", *given.operands], ["chmod", mode, *given.operands]]
    else:
        if "D" in given:
            call.spawn(["mkdir", "-p", given.get("t") or posixpath.dirname(given.operands[-1]) or "."])
        steps = [step for old, new in _pairs(call, given) for step in (["cp", old, new], ["chmod", mode, new])]
    if any(call.spawn(step) for step in steps):
        raise CannotRun("install that fails")
