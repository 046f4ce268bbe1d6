"""An agent that is a Python function. It runs in `worker` processes, which are kept from one run to the next."""

import re
import sys
import threading
from contextlib import suppress
from pathlib import Path
from queue import Empty, SimpleQueue

import msgspec

from simlayer.core import jsontext
from simlayer.core.errors import InputError
from simlayer.core.jsontext import Json, JsonObject
from simlayer.evaluate.agents.outages import outage_in
from simlayer.evaluate.agents.session import Attempt, Over, Session
from simlayer.wire.child import Child

_TARGET = re.compile(r"(?:.*\.py|\w+(?:\.\w+)*):\w+(?:\.\w+)*")
_LOAD_SECONDS = 300.0


def names_function(text: str) -> bool:
    """Whether `--agent` is `file.py:function` or `module:function`, and not a command."""
    return _TARGET.fullmatch(text) is not None and (" " not in text or Path(text.rpartition(":")[0]).is_file())


class _Worker:
    def __init__(self, target: str) -> None:
        self.child = Child([sys.executable, "-P", "-m", "simlayer.evaluate.agents.worker", target])
        self._messages: SimpleQueue[JsonObject | None] = SimpleQueue()
        threading.Thread(target=self._read, daemon=True).start()

    def send(self, message: Json) -> None:
        self.child.send(jsontext.dumps(message))

    def receive(self, seconds: float) -> JsonObject | None:
        """`None` if the process is gone, or silent for so long."""
        with suppress(Empty):
            return self._messages.get(timeout=seconds)
        return None

    @property
    def ending(self) -> str:
        return re.sub(r"^the server '.*' ", "", self.child.failure or "exited")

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
        worker, attempt = self._worker(), None
        session.begin()
        try:
            attempt = _converse(worker, session)
            return attempt or session.cut or Attempt(end="crashed", reason=f"its process {worker.ending}")
        finally:
            with self._lock:
                if attempt:
                    self._idle.append(worker)
                else:
                    self._alive.discard(worker)
            if not attempt:
                worker.child.close(grace=0)

    def close(self) -> None:
        with self._lock:
            self._closed, workers = True, list(self._alive)
        for worker in workers:
            worker.child.close(grace=0)

    def _worker(self) -> _Worker:
        with self._lock:
            if self._closed:
                raise Over("the test is over")
            if self._idle:
                return self._idle.pop()
            self._alive.add(worker := _Worker(self.name))
        greeting = worker.receive(_LOAD_SECONDS)
        if greeting is None or "unusable" in greeting:
            cause = greeting["unusable"] if greeting else f"its process ended, or took over {_LOAD_SECONDS:g} s to load"
            raise InputError(f"cannot load the agent: {cause}")
        return worker


def _converse(worker: _Worker, session: Session) -> Attempt | None:
    """`None` if the worker did not see the run through."""
    run = {"prompt": session.task.prompt, "tools": session.tools, "task": session.task.id, "seed": session.seed}
    worker.send(run | {"initial_observation": session.sim._setting.initial_observation})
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
                case {"done": {"answer": answer, "output": output}}:
                    return Attempt(answer=answer, output=output)
                case {"done": {"error": error, "traceback": trace, "output": output}}:
                    outage = outage_in(trace)
                    return Attempt(end="outage" if outage else "crashed", reason=outage or error[:300], output=output)
    return None
