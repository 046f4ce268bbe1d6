"""A bashkit file system whose every operation is answered in Python.

bashkit takes other file systems through a versioned C interface, `bashkit.FileSystem.v1`. With it the state is the only
copy of the files: nothing is loaded before a command or compared after it, and a fault can refuse any write.
"""

import ctypes
import errno
from collections.abc import Callable
from ctypes import POINTER, Structure, c_bool, c_int64, c_size_t, c_uint8, c_uint32, c_uint64, c_void_p
from typing import Any, Final, Protocol

import bashkit

from simlayer.domains.terminal.files import Entry


class FileBackend(Protocol):
    """Paths are absolute. A method fails by raising `OSError`."""

    def read_file(self, path: str) -> bytes: ...
    def write_file(self, path: str, data: bytes) -> None: ...
    def append_file(self, path: str, data: bytes) -> None: ...
    def stat(self, path: str) -> Entry: ...
    def read_dir(self, path: str) -> list[tuple[str, Entry]]: ...
    def read_link(self, path: str) -> str: ...
    def unsupported(self, error: BaseException) -> None: ...


class _Bytes(Structure):
    _fields_ = (("start", c_void_p), ("length", c_size_t))


class _Error(Structure):
    _fields_ = (("kind", c_uint32), ("message", _Bytes))


class _Metadata(Structure):
    _fields_ = (
        ("type", c_uint8),
        ("reserved", c_uint8 * 7),
        ("size", c_uint64),
        ("mode", c_uint32),
        ("modified", c_int64),
        ("modified_nanos", c_uint32),
        ("created", c_int64),
        ("created_nanos", c_uint32),
    )


class _Name(Structure):
    _fields_ = (("name", _Bytes), ("metadata", _Metadata))


class _Handle(Structure):
    _fields_ = (
        ("version", c_uint32),
        ("reserved", c_uint32),
        ("instance", c_void_p),
        ("retain", c_void_p),
        ("release", c_void_p),
        ("operations", c_void_p),
    )


_CAPSULE_NAME: Final = b"bashkit.FileSystem.v1"
_TYPES: Final = {"file": 0, "dir": 1, "symlink": 2}
_ERROR_KINDS: Final[dict[int | None, int]] = {errno.ENOENT: 1, errno.EACCES: 3, errno.EISDIR: 5, errno.ENOTDIR: 6}

_new_capsule = ctypes.PYFUNCTYPE(ctypes.py_object, c_void_p, ctypes.c_char_p, c_void_p)(
    ("PyCapsule_New", ctypes.pythonapi)
)


class Bridge:
    """Must outlive every use of `file_system`, and have a `backend` during each."""

    backend: FileBackend

    def __init__(self) -> None:
        self.lent: list[Any] = []  # what the last answer points into; bashkit copies it before it asks again
        self._handle = _Handle(1, 0, id(self), _address(_IGNORE), _address(_IGNORE), ctypes.addressof(_TABLE))
        self.file_system = bashkit.FileSystem.from_capsule(
            _new_capsule(ctypes.addressof(self._handle), _CAPSULE_NAME, None)
        )

    def lend(self, data: bytes) -> _Bytes:
        self.lent.append(data)
        return _Bytes(ctypes.cast(ctypes.c_char_p(data), c_void_p), len(data))

    def read_file(self, path: str, out: Any) -> None:
        out[0] = self.lend(self.backend.read_file(path))

    def write_file(self, path: str, data: _Bytes) -> None:
        self.backend.write_file(path, _copy(data))

    def append_file(self, path: str, data: _Bytes) -> None:
        self.backend.append_file(path, _copy(data))

    def stat(self, path: str, out: Any) -> None:
        out[0] = _metadata(self.backend.stat(path))

    def read_dir(self, path: str, out: Any) -> None:
        names = [_Name(self.lend(name.encode()), _metadata(entry)) for name, entry in self.backend.read_dir(path)]
        self.lent.append(array := (_Name * len(names))(*names))
        out[0] = _Bytes(ctypes.addressof(array), len(names))

    def exists(self, path: str, out: Any) -> None:
        try:
            out[0] = bool(self.backend.stat(path))
        except OSError:
            out[0] = False

    def read_link(self, path: str, out: Any) -> None:
        out[0] = self.lend(self.backend.read_link(path).encode())

    def refuse(self, path: str, *_: Any) -> None:
        raise NotImplementedError(f"a change to {path}")  # the commands that would ask are all written in Python


def _copy(data: _Bytes) -> bytes:
    return ctypes.string_at(data.start, data.length) if data.length else b""


def _metadata(entry: Entry) -> _Metadata:
    seconds, fraction = divmod(entry.mtime or 0, 1)
    size = 4096 if entry.type == "dir" else len(entry.data or entry.target)
    moment = (int(seconds), int(fraction * 1e9))
    return _Metadata(_TYPES[entry.type], (c_uint8 * 7)(), size, entry.mode, *moment, *moment)


def _operation(method: Callable[..., None], *parameters: Any) -> Any:
    def call(bridge: Bridge, path: _Bytes, *rest: Any) -> int:
        bridge.lent.clear()
        try:
            method(bridge, _copy(path).decode(errors="replace"), *rest[:-1])
        except OSError as error:
            rest[-1][0] = _Error(_ERROR_KINDS.get(error.errno, 0), bridge.lend(str(error.strerror).encode()))
        except BaseException as error:  # nothing may be raised into Rust
            bridge.backend.unsupported(error)
        else:
            return 0
        return 1

    return ctypes.CFUNCTYPE(c_uint32, ctypes.py_object, _Bytes, *parameters, POINTER(_Error))(call)


def _address(function: Any) -> int | None:
    return ctypes.cast(function, c_void_p).value


_IGNORE: Final = ctypes.CFUNCTYPE(None)(lambda: None)
_OPERATIONS: Final = (
    _operation(Bridge.read_file, POINTER(_Bytes)),
    _operation(Bridge.write_file, _Bytes),
    _operation(Bridge.append_file, _Bytes),
    _operation(Bridge.refuse, c_bool),  # mkdir
    _operation(Bridge.refuse, c_bool),  # remove
    _operation(Bridge.stat, POINTER(_Metadata)),
    _operation(Bridge.read_dir, POINTER(_Bytes)),
    _operation(Bridge.exists, POINTER(c_bool)),
    _operation(Bridge.refuse, _Bytes),  # rename
    _operation(Bridge.refuse, _Bytes),  # copy
    _operation(Bridge.refuse, _Bytes),  # symlink
    _operation(Bridge.read_link, POINTER(_Bytes)),
    _operation(Bridge.refuse, c_uint32),  # chmod
    _IGNORE,  # free bytes
    _IGNORE,  # free directory entries
)
_TABLE: Final = (c_void_p * len(_OPERATIONS))(*map(_address, _OPERATIONS))
