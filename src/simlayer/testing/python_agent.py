"""An agent that is a Python function. Each run has a process of its own, which `agent_process` forks."""

import re
import tempfile
import threading
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import msgspec

from simlayer.core import jsontext
from simlayer.core.errors import InputError
from simlayer.core.redaction import Redactor, secret_variables
from simlayer.runtime.rollout import Ending, EpisodeOver, Rollout
from simlayer.testing.agent import AgentAttempt
from simlayer.testing.outages import outage_in
from simlayer.testing.printed import read_tail
from simlayer.workers.child_process import describe_exit
from simlayer.workers.worker import Worker

_TARGET = re.compile(r"(?:.*\.py|\w+(?:\.\w+)*):\w+(?:\.\w+)*")
_LOAD_SECONDS = 300.0
_EXIT_SECONDS = 2.0  # for the agent's exit handlers


def names_function(text: str) -> bool:
    """Whether `--agent` is `file.py:function` or `module:function`, and not a command."""
    return _TARGET.fullmatch(text) is not None and (" " not in text or Path(text.rpartition(":")[0]).is_file())


class _AgentWorker(Worker):
    """A worker whose output goes to the file `printed`, and whose secrets become known to `redactor`."""

    def __init__(self, target: str, redactor: Redactor) -> None:
        self._redactor = redactor
        self._scratch = tempfile.TemporaryDirectory(prefix="simlayer-", ignore_cleanup_errors=True)
        self.printed = Path(self._scratch.name, "printed")
        super().__init__("simlayer.testing.agent_process", target, str(self.printed))

    def lines(self) -> Iterator[bytes]:
        """Without the reports of environment variables that the agent sets, which may come at any time."""
        for line in super().lines():
            if not line.startswith(b'{"setenv":'):
                yield line
            elif isinstance(message := jsontext.parsed(line.decode(errors="replace")), dict):
                self._redactor.remember(secret_variables(message["setenv"]))

    def close(self, grace: float = 0) -> None:
        super().close(grace)
        self._scratch.cleanup()


class PythonAgent:
    """An `AgentUnderTest` that is `FILE.py:FUNCTION` or `MODULE:FUNCTION`."""

    def __init__(self, target: str, redactor: Redactor) -> None:
        self.name, self._redactor = target, redactor
        self._lock = threading.Lock()
        self._idle: list[_AgentWorker] = []
        self._alive: set[_AgentWorker] = set()
        self._closed = False

    def run(self, rollout: Rollout) -> AgentAttempt:
        worker, reusable = self._worker(), False
        try:
            _load(worker, rollout)
            attempt, reported = _answer_calls(worker, rollout)
            reusable = reported and "exited" in (worker.receive(_EXIT_SECONDS) or {})
            attempt.output = read_tail(worker.printed) + attempt.output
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

    def _worker(self) -> _AgentWorker:
        with self._lock:
            if self._closed:
                raise EpisodeOver("the test is over")
            if self._idle:
                return self._idle.pop()
            self._alive.add(worker := _AgentWorker(self.name, self._redactor))
        return worker


def _load(worker: _AgentWorker, rollout: Rollout) -> None:
    """The time limit starts once the agent's code is loaded."""
    run = {
        "prompt": rollout.request,
        "tools": rollout.tools,
        "task": rollout.task.id,
        "seed": rollout.sim.config.seed,
    }
    worker.tell(run | {"initial_observation": rollout.sim.config.initial_observation})
    if "loaded" not in (greeting := worker.receive(_LOAD_SECONDS) or {}):
        cause = greeting.get("unusable", f"its process ended, or took over {_LOAD_SECONDS:g} s to load")
        raise InputError(f"cannot load the agent: {cause}")
    rollout.restart_timer()
    worker.tell(None)


def _answer_calls(worker: _AgentWorker, rollout: Rollout) -> tuple[AgentAttempt, bool]:
    """How the run ended, and whether the agent's process saw it through."""
    with suppress(EpisodeOver):
        while rollout.stopped is None and (message := worker.receive(rollout.seconds_left + 0.001)):
            match message:
                case {"step": [tool, arguments, server]}:
                    worker.tell(msgspec.to_builtins(rollout.step(tool, arguments, server=server)))
                case {"ask": question}:
                    worker.tell(rollout.ask(question))
                case {"wait": seconds}:
                    rollout.sim.wait(seconds)
                    worker.tell(None)
                case {"answer": answer}:
                    return AgentAttempt(answer=answer), True
                case {"unanswerable": reason}:
                    return AgentAttempt(Ending("simulator", reason)), True
                case {"error": error, "traceback": trace}:
                    outage = outage_in(trace)
                    return AgentAttempt(Ending("outage" if outage else "crashed", outage or error), output=trace), True
                case {"exited": status}:
                    return AgentAttempt(Ending("crashed", f"its process {describe_exit(status)}")), False
    return AgentAttempt(rollout.stopped or Ending("crashed", "its process ended")), False
