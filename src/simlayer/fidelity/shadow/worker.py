"""The world in a process of its own, where nothing that it does can hold up or crash the proxy."""

import os
import subprocess
import sys
from contextlib import suppress
from typing import Protocol

import msgspec

from simlayer.core import jsontext
from simlayer.core.errors import SimlayerError
from simlayer.fidelity.shadow.findings import Event, Finding
from simlayer.serve.relay import take_stdout
from simlayer.serve.world_options import WorldOptions


class Examiner(Protocol):
    """Both calls may block for long. They raise when the world is of no further use."""

    def open(self) -> str:
        """Get the world ready, and give its digest."""

    def examine(self, event: Event) -> list[Finding]: ...

    def stop(self) -> None:
        """May be called from another thread."""


class Worker:
    """An `Examiner` that exchanges a line of JSON each way with a child process."""

    def __init__(self, opening: WorldOptions) -> None:
        self._opening = opening
        self._process: subprocess.Popen[bytes] | None = None
        self._stopped = False

    def open(self) -> str:
        # In its own session, a Ctrl-C meant for the proxy leaves it to finish the calls that are queued.
        command = [sys.executable, "-P", "-m", __name__]
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True)
        if self._stopped:
            self.stop()
        answer = self._exchange(self._opening)
        if "problem" in answer:
            raise SimlayerError(answer["problem"])
        return str(answer["digest"])

    def examine(self, event: Event) -> list[Finding]:
        return msgspec.convert(self._exchange(event), list[Finding])

    def stop(self) -> None:
        self._stopped = True
        if self._process:
            self._process.kill()
            self._process.wait()

    def _exchange(self, request: WorldOptions | Event) -> jsontext.Json:
        assert self._process and self._process.stdin and self._process.stdout
        with suppress(OSError):
            self._process.stdin.write(jsontext.dumps(msgspec.to_builtins(request)) + b"\n")
            self._process.stdin.flush()
            if (line := self._process.stdout.readline()).endswith(b"\n"):
                return jsontext.loads(line)
        for pipe in (self._process.stdin, self._process.stdout):
            with suppress(OSError):
                pipe.close()
        raise SimlayerError(f"the world's process ended with status {self._process.wait()}")


def _work() -> None:
    if hasattr(os, "nice"):
        os.nice(5)
    answers = os.fdopen(take_stdout(), "wb")  # a model's library may print

    def answer(data: object) -> None:
        answers.write(jsontext.dumps(msgspec.to_builtins(data)) + b"\n")
        answers.flush()

    from simlayer.fidelity.shadow.compare import Comparer

    opening = msgspec.convert(jsontext.loads(sys.stdin.buffer.readline()), WorldOptions)
    try:
        world = opening.load()
    except SimlayerError as error:
        return answer({"problem": str(error)})
    answer({"digest": world.digest})
    comparer = Comparer(world, opening.seed)
    for line in sys.stdin.buffer:
        answer(comparer.examine(msgspec.convert(jsontext.loads(line), Event)))
    return None


if __name__ == "__main__":
    with suppress(BrokenPipeError, ValueError):  # the proxy was killed, perhaps in the middle of a line
        _work()
    os._exit(0)
