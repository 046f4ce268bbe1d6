"""An agent that is a Python function. Each run has a process of its own, which a `worker` forks."""

import re
import sys
import tempfile
import threading
from contextlib import suppress
from pathlib import Path
from queue import Empty, SimpleQueue

import msgspec

from simlayer.core import jsontext
from simlayer.core.errors import InputError
from simlayer.core.jsontext import Json, JsonObject
from simlayer.testing.outages import outage_in
from simlayer.testing.printed import end_of
from simlayer.testing.session import Attempt, Over, Session
from simlayer.wire.child import Child

_TARGET = re.compile(r"(?:.*\.py|\w+(?:\.\w+)*):\w+(?:\.\w+)*")
_LOAD_SECONDS = 300.0
_EXIT_SECONDS = 2.0  # for the agent's exit handlers


def names_function(text: str) -> bool:
    """Whether `--agent` is `file.py:function` or `module:function`, and not a command."""
    return _TARGET.fullmatch(text) is not None and (" " not in text or Path(text.rpartition(":")[0]).is_file())


class _Worker:
    def __init__(self, target: str) -> None:
        self._scratch = tempfile.TemporaryDirectory(prefix="simlayer-", ignore_cleanup_errors=True)
        self.printed = Path(self._scratch.name, "printed")
        self.child = Child([sys.executable, "-P", "-m", "simlayer.testing.worker", target, str(self.printed)])
        self._messages: SimpleQueue[JsonObject | None] = SimpleQueue()
        threading.Thread(target=self._read, daemon=True).start()

    def send(self, message: Json) -> None:
        self.child.send(jsontext.dumps(message))

    def receive(self, seconds: float) -> JsonObject | None:
        """`None` if the process is gone, or silent for so long."""
        with suppress(Empty):
            return self._messages.get(timeout=seconds)
        return None

    def close(self) -> None:
        self.child.close(grace=0)
        self._scratch.cleanup()

    def _read(self) -> None:
        for line in self.child.lines():
            if isinstance(message := jsontext.parsed(line.decode(errors="replace")), dict):
                self._messages.put(message)
        self._messages.put(None)


class PythonAgent:
    def __init__(self, target: str) -> None:
        self.name = target
        self._lock = threading.Lock()
        self._idle: list[_Worker] = []
        self._alive: set[_Worker] = set()
        self._closed = False

    def run(self, session: Session) -> Attempt:
        worker, reusable = self._worker(), False
        try:
            _load(worker, session)
            attempt, reported = _converse(worker, session)
            reusable = reported and "exited" in (worker.receive(_EXIT_SECONDS) or {})
            attempt.output = end_of(worker.printed) + attempt.output
            return attempt
        finally:
            with self._lock:
                if reusable:
                    self._idle.append(worker)
                else:
                    self._alive.discard(worker)
            if not reusable:
                worker.close()

    def close(self) -> None:
        with self._lock:
            self._closed, workers = True, list(self._alive)
        for worker in workers:
            worker.close()

    def _worker(self) -> _Worker:
        with self._lock:
            if self._closed:
                raise Over("the test is over")
            if self._idle:
                return self._idle.pop()
            self._alive.add(worker := _Worker(self.name))
        return worker


def _load(worker: _Worker, session: Session) -> None:
    """The time limit starts once the agent's code is loaded."""
    run = {"prompt": session.task.prompt, "tools": session.tools, "task": session.task.id, "seed": session.seed}
    worker.send(run | {"initial_observation": session.sim.config.initial_observation})
    if "loaded" not in (greeting := worker.receive(_LOAD_SECONDS) or {}):
        cause = greeting.get("unusable", f"its process ended, or took over {_LOAD_SECONDS:g} s to load")
        raise InputError(f"cannot load the agent: {cause}")
    session.begin()
    worker.send(None)


def _converse(worker: _Worker, session: Session) -> tuple[Attempt, bool]:
    """How the run ended, and whether the agent's process saw it through."""
    with suppress(Over):
        while session.cut is None and (message := worker.receive(session.seconds_left + 0.001)):
            match message:
                case {"step": [tool, arguments, server]}:
                    worker.send(msgspec.to_builtins(session.step(tool, arguments, server=server)))
                case {"ask": question}:
                    worker.send(session.ask(question))
                case {"wait": seconds}:
                    session.sim.wait(seconds)
                    worker.send(None)
                case {"answer": answer}:
                    return Attempt(answer=answer), True
                case {"error": error, "traceback": trace}:
                    outage = outage_in(trace)
                    return Attempt(end="outage" if outage else "crashed", reason=outage or error, output=trace), True
                case {"exited": status}:
                    ending = f"was killed by signal {-status}" if status < 0 else f"exited with status {status}"
                    return Attempt(end="crashed", reason=f"its process {ending}"), False
    return session.cut or Attempt(end="crashed", reason="its process ended"), False
