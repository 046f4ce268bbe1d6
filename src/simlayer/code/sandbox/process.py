"""The sandboxed process, from outside. Nothing that it does can make this end wait or read without limit."""

import os
import re
import select
import signal
import sys
import time
import weakref
from contextlib import suppress
from typing import Final

from simlayer.code.runner import StopReason
from simlayer.code.sandbox import confinement
from simlayer.code.sandbox.confinement import MB, MEMORY, OPEN_FILES, PRINTED, REMEDY, RESULT
from simlayer.workers import bubblewrap
from simlayer.workers.child_process import ChildProcess, describe_exit

_CHILD: Final = "simlayer.code.sandbox.child"
_LIMITS: Final = (MEMORY, OPEN_FILES)
_CHUNK: Final = 1 << 16
_START_SECONDS: Final = 60.0
_GRACE_SECONDS: Final = 5.0  # its own alarm comes first, since that tells the line
_KILLED_BY: Final = 128  # bubblewrap exits with this plus the number of the signal that killed its program
_STACK: Final = re.compile(r"Fatal Python error: |Stack \(most recent call first\):")  # as `faulthandler` writes it
_CONTROL: Final = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


class Stopped(Exception):
    """The process is of no more use. `cause` completes a sentence about the code, and the rest says where it was."""

    def __init__(self, reason: StopReason, cause: str, stack: str = "", line: int | None = None) -> None:
        self.reason, self.cause, self.stack, self.line = reason, cause, stack, line


def printable(text: str) -> str:
    """Without the characters that would command a terminal."""
    return _CONTROL.sub("?", text)


class SandboxedProcess:
    """Answers each line on its stdin with one on its stdout. It ends when it is closed or dropped, or its parent dies.

    Args:
        seconds: How long the code may take over one request.
        hash_seed: Decides the order of a set of texts.
        confined: With `False` it has the user's rights, and only its time and output are limited.

    Raises:
        InputError: There is no working sandbox.
    """

    def __init__(self, seconds: float, hash_seed: int, confined: bool) -> None:
        system_calls = confinement.system_call_filter() if confined else b""
        (stdin, self._requests), (self._results, stdout), (self._prints, stderr) = os.pipe(), os.pipe(), os.pipe()
        filter_out, filter_in = os.pipe()
        ours, started = (self._requests, self._results, self._prints), list[ChildProcess]()
        self._seconds, self._printed = seconds, bytearray()
        self.close = weakref.finalize(self, _end, started, ours, os.getpid())
        try:
            os.write(filter_in, system_calls)
            os.close(filter_in)
            python, variables = confinement.python(filter_out) if confined else ([sys.executable], dict(os.environ))
            self._process = ChildProcess(
                [*python, "-P", "-u", "-m", _CHILD, str(seconds), *(map(str, _LIMITS) if confined else ())],
                role="the sandbox",
                orphan_seconds=0,
                env=variables | {"PYTHONHASHSEED": str(hash_seed)},
                stdin=stdin,
                stdout=stdout,
                stderr=stderr,
                pass_fds=[filter_out],
            )
            started.append(self._process)
        finally:
            for descriptor in (stdin, stdout, stderr, filter_out):
                os.close(descriptor)
        for descriptor in ours:
            os.set_blocking(descriptor, False)
        try:
            self._exchange(b"", _START_SECONDS)  # it writes a line when it is ready
        except Stopped as stopped:
            self.close()
            last_line = self._printed.decode(errors="replace").strip().rpartition("\n")[2]
            raise bubblewrap.refusal(last_line or f"Python {stopped.cause}", REMEDY) from None

    def ask(self, line: bytes) -> bytes:
        """Its answer. What it prints meanwhile goes to our stderr. Raises `Stopped`."""
        self._printed.clear()
        try:
            return self._exchange(line + b"\n", self._seconds + _GRACE_SECONDS)
        finally:
            if 0 < len(self._printed) <= PRINTED:
                sys.stderr.write(printable(_STACK.split(self._printed.decode(errors="replace"))[0]))

    def _exchange(self, request: bytes, seconds: float) -> bytes:
        deadline, unsent, result = time.monotonic() + seconds, memoryview(request), bytearray()
        poll = select.poll()  # `select` takes no descriptor above 1023
        poll.register(self._results, select.POLLIN)
        poll.register(self._prints, select.POLLIN)
        poll.register(self._requests, select.POLLOUT)
        while not result.endswith(b"\n"):
            if (left := deadline - time.monotonic()) <= 0:
                raise Stopped("time", self._too_slow())
            for descriptor, _ in poll.poll(left * 1000):
                if descriptor == self._requests:
                    if not (unsent := unsent[self._send(unsent) :]):
                        poll.unregister(descriptor)
                elif descriptor == self._prints:
                    if not self._take_prints():
                        poll.unregister(descriptor)
                elif not (chunk := os.read(descriptor, _CHUNK)):
                    raise self._death()
                else:
                    result += chunk
            if len(result) > RESULT:
                raise Stopped("output", f"gave more than the limit of {RESULT // MB} MB of reply and changes")
        return bytes(result)

    def _send(self, data: memoryview) -> int:
        try:
            return os.write(self._requests, data[:_CHUNK])
        except BlockingIOError:
            return 0
        except BrokenPipeError:
            raise self._death() from None

    def _take_prints(self) -> bool:
        """Read all that is there, and return whether more can come."""
        with suppress(BlockingIOError):
            while chunk := os.read(self._prints, _CHUNK):
                self._printed += chunk
                if len(self._printed) > PRINTED:
                    raise Stopped("output", f"printed more than the limit of {PRINTED // MB} MB")
            return False
        return True

    def _death(self) -> Stopped:
        status = self._process.wait(_GRACE_SECONDS)
        self._take_prints()
        stack = "".join(_STACK.split(self._printed.decode(errors="replace"))[1:])
        if status is None:
            return Stopped("crash", "closed its link to simlayer")
        status = _KILLED_BY - status if stack and status > _KILLED_BY else status
        if status == -signal.SIGALRM:
            return Stopped("time", self._too_slow(), stack)
        return Stopped("crash", f"ended its process, which {describe_exit(status)}", stack)

    def _too_slow(self) -> str:
        return f"took more than the limit of {self._seconds:g} s"


def _end(started: list[ChildProcess], descriptors: tuple[int, ...], owner: int) -> None:
    for descriptor in descriptors:
        os.close(descriptor)
    if started and os.getpid() == owner:  # a fork leaves it to its parent
        started[0].close()
