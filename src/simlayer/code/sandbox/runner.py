"""The `Runner` of a `tools.py` that is not trusted. What its process sends back is checked as any outside data is."""

import os
import re
import threading
from base64 import b64encode
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Annotated, Any, Final
from weakref import WeakKeyDictionary, WeakSet

import msgspec
from msgspec import Meta, Struct, defstruct
from msgspec.structs import replace

from simlayer.code.branches import find_branches
from simlayer.code.runner import CheckRequest, CodeError, CodeStopped, Definition, Request, Result, Verdict
from simlayer.code.sandbox import deltas
from simlayer.code.sandbox.confinement import MB, MEMORY, SECONDS
from simlayer.code.sandbox.process import SandboxedProcess, Stopped, printable
from simlayer.code.sandbox.states import HeldStates
from simlayer.core import jsontext
from simlayer.core.jsontext import Json, JsonObject
from simlayer.core.overlay import flatten

_MOST_PROCESSES: Final = 32  # for all worlds together; one that was ended is started again when it is needed
_MOST_LEVELS: Final = 200
_LONGEST_CAUSE: Final = 2000
# What each decorator must report.
_OPTIONS: Final = {
    "tool": defstruct("Tool", [("validate", Any)]),
    "observer": defstruct("Observer", [("errors", Any)]),
    "check": defstruct("Check", []),
    "reward": defstruct("Reward", [("at_least", Annotated[float, Meta(gt=0, le=1)])]),
}


class _Answer(Struct):
    """A value, or else the cause of a failure."""

    value: Json = None
    cause: str | None = None
    line: int | None = None
    out_of_memory: bool = False


class SandboxedRunner:
    """Runs one request at a time. After its process has died or been stopped, the next request starts another.

    Args:
        source: The content of `tools.py`.
        file: The name that messages give.
        seconds: The time limit of a request.
        hash_seed: Decides the order of a set of texts.
        confined: With `False` the process has the user's rights. That is only for code which the user has allowed.

    Raises:
        CodeError: The file does not load.
        InputError: There is no working sandbox.
    """

    def __init__(
        self, source: bytes, file: str, *, seconds: float = SECONDS, hash_seed: int = 0, confined: bool = True
    ) -> None:
        self._source, self.file, self._branches = source, file, range(len(find_branches(source, file)))
        self._options: dict[str, Any] = {"seconds": seconds, "hash_seed": hash_seed, "confined": confined}
        self._lock = threading.Lock()
        self._process: SandboxedProcess | None = None
        self.definitions: list[Definition] = []
        _all.add(self)
        with self._turn():
            pass

    def run(self, request: Request) -> Result:
        with self._turn("tool" if request.real is None else "observer", request.name):
            before, number = flatten(request.state), self._states.new_number()
            answer = self._ask(run=replace(request, state=self._states.number_of(before)), number=number)
            result = msgspec.convert(answer, Result)
            if not all(branch in self._branches for branch in result.branches):
                raise ValueError("no such branch")
            if (result.text is None) != (result.passed or request.real is not None):
                raise ValueError("it has no reply")
            if result.state is None:
                return replace(result, state=request.state)
            if result.state[0] != "object":
                raise ValueError("the state must stay an object")
            self._states.add(number, after := deltas.applied(before, result.state), result.state)
            return replace(result, state=after)

    def check(self, request: CheckRequest) -> Verdict:
        with self._turn(request.kind, request.name):
            before, state = (self._states.number_of(each) for each in (request.before, request.state))
            return msgspec.convert(self._ask(check=replace(request, before=before, state=state)), Verdict)

    def changed_globals(self) -> list[str]:
        """The names of the file's globals that have changed since this process was first asked."""
        with self._turn():
            return msgspec.convert(self._ask(globals=True), list[str])

    def watch(self) -> dict[str, int]:
        """The calls of the real clock or the system's chance since this was first called, with their lines."""
        with self._turn():
            return msgspec.convert(self._ask(watch=True), dict[str, int])

    def close(self) -> None:
        """End its process. A later request starts another."""
        with self._lock:
            self._stop()

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(SandboxedRunner, **self._options), (self._source, self.file)

    @contextmanager
    def _turn(self, kind: str = "", name: str = "") -> Iterator[None]:
        """Sole use of a running process. Whatever may leave the two ends out of step also ends that process."""
        with self._lock:
            try:
                if self._process is None:
                    self._start()
                yield
            except CodeError:
                raise
            except Stopped as stopped:
                self._stop()
                raise self._failure(stopped, kind, name) from None
            except (ValueError, LookupError, TypeError) as error:
                self._stop()
                invalid = Stopped("crash", f"gave an answer that is not valid: {error}")
                raise self._failure(invalid, kind, name) from None
            except BaseException:
                self._stop()
                raise

    def _start(self) -> None:
        for other in (each() for each in _running.keyrefs()[: 1 - _MOST_PROCESSES]):
            if other is not None and other._lock.acquire(blocking=False):
                other._stop()
                other._lock.release()
        self._process, self._states = SandboxedProcess(**self._options), HeldStates()
        _running[self] = None
        try:
            loaded = self._ask(source=b64encode(self._source).decode(), file=self.file)
        except CodeError:
            self._stop()
            raise
        self.definitions = msgspec.convert(loaded, list[Definition])
        for each in self.definitions:
            msgspec.convert(each.options, _OPTIONS[each.kind])

    def _ask(self, **message: Any) -> Json:
        """The value that the process answers."""
        assert self._process is not None
        line = self._process.ask(jsontext.dumps(message | self._states.updates()))
        data: JsonObject = jsontext.loads(line)
        if line.count(b"[") + line.count(b"{") > _MOST_LEVELS and jsontext.deeper_than(data, _MOST_LEVELS):
            raise ValueError("it is nested too deeply")
        if (answer := msgspec.convert(data, _Answer)).cause is None:
            return answer.value
        if answer.out_of_memory:
            raise Stopped("memory", f"needed more than the limit of {MEMORY // MB} MB of memory", line=answer.line)
        raise CodeError(self.file, answer.line, printable(answer.cause[:_LONGEST_CAUSE]))

    def _failure(self, stopped: Stopped, kind: str, name: str) -> CodeError:
        """At the innermost line of the file in the stack, or else at the function's definition."""
        spelled = re.escape(self.file.encode("ascii", "backslashreplace").decode())
        lines = [int(line) for line in re.findall(rf'File "{spelled}", line (\d{{1,9}}) ', stopped.stack)]
        lines += [stopped.line] if stopped.line else []
        lines += [each.line for each in self.definitions if (each.kind, each.name) == (kind, name)]
        subject = f"the {kind} {name}" if kind else "loading the file"
        cause = printable(f"{subject} {stopped.cause}"[:_LONGEST_CAUSE])
        return CodeStopped(self.file, next(iter(lines), None), cause, stopped.reason)

    def _stop(self) -> None:
        process, self._process = self._process, None
        _running.pop(self, None)
        if process is not None:
            process.close()


_all: Final = WeakSet[SandboxedRunner]()
_running: Final = WeakKeyDictionary[SandboxedRunner, None]()  # the oldest first


def _after_fork() -> None:
    """The processes are the parent's, and a thread that no longer exists may hold a lock."""
    for runner in _all:
        runner._lock = threading.Lock()
        runner._stop()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
