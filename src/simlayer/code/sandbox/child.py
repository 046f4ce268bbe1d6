"""The program inside the sandbox. It loads `tools.py`, and answers the messages of a `SandboxedRunner`."""

import faulthandler
import os
import signal
import sys
from base64 import b64decode
from collections.abc import Iterator
from contextlib import contextmanager

import msgspec
from msgspec.structs import replace

from simlayer.code.in_process import InProcessRunner
from simlayer.code.runner import CheckRequest, CodeError, Request
from simlayer.code.sandbox import deltas
from simlayer.code.watching import fingerprints, watch_unrepeatable_calls
from simlayer.core import jsontext
from simlayer.core.jsontext import Json, JsonObject
from simlayer.core.overlay import flatten
from simlayer.core.state import EMPTY


class _Server:
    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._states: dict[int, Json] = {0: EMPTY}  # by the numbers that the parent gives them
        self._globals: dict[str, str] = {}
        self._unrepeatable_calls: dict[str, int] = {}

    def answer(self, message: JsonObject) -> JsonObject:
        for number, base, delta in message["states"]:
            self._states[number] = deltas.applied(self._states[base], delta)
        for number in message["forget"]:
            del self._states[number]
        with self._alarm():
            if "source" in message:
                self._runner = InProcessRunner(b64decode(message["source"]), message["file"])
                return {"value": self._runner.definitions}
            if "globals" in message:
                now = fingerprints(self._runner.module)
                self._globals = self._globals or now
                return {"value": [name for name in now if now[name] != self._globals.get(name)]}
            if "watch" in message:
                watch_unrepeatable_calls(self._runner.file, self._unrepeatable_calls)
                return {"value": self._unrepeatable_calls}
            if "check" in message:
                check = msgspec.convert(message["check"], CheckRequest)
                states = {"state": self._states[check.state], "before": self._states[check.before]}
                return {"value": self._runner.check(replace(check, **states))}
            request = msgspec.convert(message["run"], Request)
            before = self._states[request.state]
            result = self._runner.run(replace(request, state=before))
        if delta := deltas.between(before, after := flatten(result.state)):
            self._states[message["number"]] = after
        return {"value": replace(result, state=delta)}

    @contextmanager
    def _alarm(self) -> Iterator[None]:
        signal.setitimer(signal.ITIMER_REAL, self._seconds)
        try:
            yield
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)


def main(seconds: str, *limits: str) -> None:
    """`limits` are the bytes of memory and the number of open files, or nothing."""
    import resource  # only POSIX has it, and every module must be importable anywhere

    for name, most in zip((resource.RLIMIT_AS, resource.RLIMIT_NOFILE), map(int, limits), strict=False):
        if (now := resource.getrlimit(name)[1]) == resource.RLIM_INFINITY or most < now:
            resource.setrlimit(name, (most, most))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    # The alarm writes the stack and ends the process. Unlike an exception, that works in C code and cannot be caught.
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    faulthandler.register(signal.SIGALRM, all_threads=False, chain=True)
    faulthandler.enable(all_threads=False)
    requests, results, (empty, unused) = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb"), os.pipe()
    os.close(unused)
    os.dup2(empty, 0)
    os.dup2(2, 1)
    server = _Server(float(seconds))
    results.write(b"ready\n")
    results.flush()
    for line in requests:
        try:
            answer = server.answer(jsontext.loads(line))
        except CodeError as error:
            answer = {"line": error.line, "cause": error.cause, "out_of_memory": type(error.__cause__) is MemoryError}
        except MemoryError:
            answer = {"cause": "MemoryError", "out_of_memory": True}
        results.write(jsontext.dumps(answer) + b"\n")
        results.flush()


if __name__ == "__main__":
    main(*sys.argv[1:])
