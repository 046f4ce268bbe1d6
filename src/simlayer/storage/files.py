"""Reading users' files as they saved them, and writing ours whole or not at all."""

import codecs
import gzip
import io
import json
import os
import re
import secrets
import shutil
import stat
import sys
import zlib
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO, Literal

import msgspec

from simlayer.core import jsontext
from simlayer.core.errors import InputError
from simlayer.core.jsontext import Json

PathLike = str | os.PathLike[str]

LONGEST_RECORD = 512 * 2**20

_GZIP = b"\x1f\x8b"
_ARCHIVE = re.compile(rb"PK\x03\x04|.{256}\0ustar", re.DOTALL)  # zip or tar

_temporaries: set[Path] = set()


@contextmanager
def file_errors(path: PathLike, verb: Literal["read", "write"]) -> Iterator[None]:
    """Turns an `OSError` in the block into an `InputError` that names the file and the cause."""
    try:
        yield
    except OSError as error:
        raise InputError(f"{path}: cannot {verb} it: {error.strerror}") from None


def read_lines(path: PathLike) -> Iterator[bytes]:
    """The lines of a text file as UTF-8 with their line ends. Only a newline ends a line: JSON may hold U+2028."""
    for number, line in enumerate(read_pieces(path, LONGEST_RECORD, lines=True), 1):
        if len(line) >= LONGEST_RECORD:
            raise too_long(path, number)
        yield line


def read_pieces(path: PathLike, size: int, *, lines: bool = False) -> Iterator[bytes]:
    """A text file, which may be gzipped, as UTF-8 in pieces of `size` characters at most."""
    try:
        with Path(path).open("rb") as stored:
            file: Any = gzip.GzipFile(fileobj=stored) if stored.peek(2).startswith(_GZIP) else stored
            start = file.peek(512)
            if _ARCHIVE.match(start):
                raise InputError(f"{path}: it is an archive; unpack it first")
            if start[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE):
                file = io.TextIOWrapper(file, "utf-16", newline="\n")
            elif start.startswith(codecs.BOM_UTF8):
                file.read(3)
            read = file.readline if lines else file.read
            while piece := read(size):
                yield piece.encode() if isinstance(piece, str) else piece
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise InputError(f"{path}: its gzip data is damaged or cut off") from None
    except OSError as error:
        raise InputError(f"{path}: cannot read it: {error.strerror}") from None
    except UnicodeError:
        raise InputError(f"{path}: it starts as UTF-16 but is not, or was cut off; save it as UTF-8") from None


def too_long(path: PathLike, line: int) -> InputError:
    return InputError(f"{path}:{line}: one record is over the limit of {LONGEST_RECORD // 2**20} MB")


def read_text(path: PathLike) -> str:
    data = b"".join(read_lines(path))
    try:
        return data.decode()
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}:{line}: not UTF-8 text; save the file as UTF-8") from None


def read_json(path: PathLike) -> Json:
    try:
        return jsontext.loads(read_text(path))
    except ValueError as error:
        raise json_error(error, path) from None


def json_error(error: ValueError, path: PathLike, line: int | None = None) -> InputError:
    """The message for JSON that does not parse; `line` is given when the JSON was one line of the file."""
    if isinstance(error, json.JSONDecodeError):
        cause = error.msg.removesuffix(" at")
        return InputError(f"{path}:{line or error.lineno}: not valid JSON: {cause} at column {error.colno}")
    cause = "not UTF-8 text; save the file as UTF-8" if isinstance(error, UnicodeError) else f"not valid JSON: {error}"
    return InputError(f"{path}:{line or 1}: {cause}")


def stops_short(line: bytes) -> bool:
    """Whether a line is the start of a JSON object or array, as a crash leaves one."""
    try:
        msgspec.json.decode(line.rstrip(b"\r\n\0").decode(errors="ignore"))
    except (msgspec.DecodeError, RecursionError) as error:
        # A number that is cut after its sign, point or exponent is reported as invalid, not as truncated.
        cut_number = "invalid number" in str(error) and line.rstrip()[-1:] in b"-+.eE"
        return line.startswith((b"{", b"[")) and ("truncated" in str(error) or cut_number)
    return False


def refuse_overwrite(path: PathLike, force: bool) -> None:
    """Raise if writing to `path` would replace something. An empty file or folder is nothing to lose."""
    target = Path(path)
    if not force and target.exists() and (any(target.iterdir()) if target.is_dir() else target.stat().st_size):
        raise InputError(f"{path} already exists; pass --force to replace it, or choose another path")


@contextmanager
def replacing(path: PathLike, *, mode: int = 0o666) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` only when the block ends without an exception.

    It has the permissions of the file that it replaces. A new file has `mode`, less the umask.
    """
    target = Path(path).resolve()
    with file_errors(path, "write"):
        if Path(path).exists() and not Path(path).is_file():  # a device or a pipe must not be renamed over
            with Path(path).open("wb") as file:
                yield file
            return
        with _beside(target) as draft:
            with open(draft, "xb", opener=partial(os.open, mode=0o600 if target.exists() else mode)) as file:
                yield file
            move_over(draft, target)


@contextmanager
def draft_folder(path: PathLike) -> Iterator[Path]:
    """An empty folder in which to build what `move_over` then puts at `path`, whole or file by file.

    No other user can look into it, and what is left of it is removed. Raises `OSError`.
    """
    with _beside(Path(path).resolve()) as private:
        private.mkdir(mode=0o700)
        (draft := private / "draft").mkdir()
        yield draft


def move_over(draft: Path, target: Path) -> None:
    """Put a finished file or folder in the place of `target`. Raises `OSError`.

    It takes the permissions of what it replaces, and so does each file and folder in it.
    """
    _copy_permissions(target, draft)
    if not (draft.is_dir() and target.is_dir()):
        draft.replace(target)
        return
    with _beside(target) as old:
        try:
            target.rename(old)
            draft.rename(target)
        finally:
            if not target.exists():
                old.rename(target)


def _copy_permissions(old: Path, new: Path) -> None:
    if new.is_symlink() or not old.exists() or old.is_dir() != new.is_dir():
        return
    if new.is_dir():
        for entry in new.iterdir():
            _copy_permissions(old / entry.name, entry)
    before = old.stat()
    mode = stat.S_IMODE(before.st_mode)
    if sys.platform != "win32":
        with suppress(OSError):  # only root may give a file away
            os.chown(new, before.st_uid, -1)
        with suppress(OSError):
            os.chown(new, -1, before.st_gid)
        if new.stat().st_gid != before.st_gid:  # another group gets no more than everyone had
            mode = mode & ~stat.S_IRWXG | (mode & stat.S_IRWXO) << 3
    if mode != stat.S_IMODE(new.stat().st_mode):
        new.chmod(mode)


def _beside(target: Path) -> AbstractContextManager[Path]:
    target.parent.mkdir(parents=True, exist_ok=True)
    return temporary(target.with_name(f".{target.name[:50]}.{secrets.token_hex(4)}.tmp"))


@contextmanager
def temporary(path: Path) -> Iterator[Path]:
    """Remove a file or folder when the block ends, or else in `remove_temporaries`."""
    try:
        _temporaries.add(path)
        yield path
    finally:
        _remove(path)


def remove_temporaries() -> None:
    """For a process that is about to exit while some of its threads are still writing."""
    for path in list(_temporaries):
        _remove(path)


def _remove(path: Path) -> None:
    with suppress(OSError):
        shutil.rmtree(path, ignore_errors=True) if path.is_dir() and not path.is_symlink() else path.unlink()
    _temporaries.discard(path)


def write_json(path: PathLike, data: object) -> None:
    """Indented, and whole or not at all."""
    with replacing(path) as file:
        file.write(msgspec.json.format(msgspec.json.encode(data)) + b"\n")
