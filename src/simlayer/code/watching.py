"""What only running `tools.py` shows: that a call changed a global, or read the real clock or the system's chance."""

import hashlib
import operator
import random
import re
import sys
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from types import FrameType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

_UNREPEATABLE = re.compile(
    r"time\.(time|monotonic|perf_counter|process_time)(_ns)?|\.date(time)?\.(now|utcnow|today)|posix\.urandom"
)


def fingerprints(module: ModuleType) -> dict[str, str]:
    """A checksum of each global, with all that it holds.

    What `functools.cache` holds is left out, and so are compiled patterns, since a table of them is only a cache.
    """
    found = {}
    for name, root in _own(vars(module)).items():
        checksum, seen, waiting = hashlib.sha256(), dict[int, object](), [root]
        while waiting:
            if id(value := waiting.pop()) in seen:
                continue
            with suppress(Exception):  # the file's own methods may run here
                if (parts := _parts(value, module.__name__)) is None:
                    checksum.update(ascii(value).encode() + b",")
                else:
                    seen[id(value)] = value
                    checksum.update(b"[%d" % len(parts))
                    waiting += parts
        found[name] = checksum.hexdigest()
    return found


def _own(names: Any) -> dict[str, Any]:
    """Less Python's own bookkeeping."""
    return {name: value for name, value in names.items() if not (name[:1] == name[-1:] == "_")}


def _parts(value: Any, module: str) -> list[Any] | None:
    """What a value holds, or `None` if its `repr` says all that can be seen."""
    if isinstance(value, dict):
        return [part for pair in value.items() if not isinstance(pair[1], re.Pattern) for part in pair]
    if isinstance(value, list | tuple | set | frozenset | deque):
        return list(value)
    if isinstance(value, FunctionType) and value.__module__ == module:
        cells = [cell.cell_contents for cell in value.__closure__ or ()]
        return [*cells, value.__defaults__, value.__kwdefaults__, _own(vars(value))]
    if isinstance(value, MethodType):
        return [value.__self__]
    if isinstance(value, type):
        return [_own(vars(value))] if value.__module__ == module else None
    if isinstance(value, random.Random):
        return [value.getstate()]
    if isinstance(value, SimpleNamespace) or type(value).__module__ == module:
        return [getattr(value, "__dict__", None), *(getattr(value, n, None) for n in getattr(value, "__slots__", ()))]
    if isinstance(value, Iterator):
        return [repr(value), operator.length_hint(value), getattr(getattr(value, "gi_frame", None), "f_locals", None)]
    return None


def watch_unrepeatable_calls(file: str, found: dict[str, int]) -> None:
    """From now on, note the name and line of each call that `file` makes of the real clock or the system's chance."""

    def profile(frame: FrameType, event: str, function: Any) -> None:
        if event == "c_call" and frame.f_code.co_filename == file:
            name = f"{function.__module__ or ''}.{function.__qualname__}"
            if _UNREPEATABLE.fullmatch(name):
                found.setdefault(function.__name__, frame.f_lineno)

    sys.setprofile(profile)
