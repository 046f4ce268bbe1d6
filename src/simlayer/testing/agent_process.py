"""The process that a Python agent runs in, so that it can hang or die. `python_agent` is the other end.

The simulation stays with the parent, so the steps outlive the agent. The worker forks for each run, and only the fork
loads the agent's code, so no run sees what another left in a global or a cache.
"""

import asyncio
import gc
import importlib
import importlib.util
import inspect
import os
import random
import signal
import sys
import threading
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

import msgspec

from simlayer.core import jsontext
from simlayer.core.errors import InputError, Unanswerable, suggest
from simlayer.core.jsontext import Json, JsonObject
from simlayer.core.records import Observation, Tool
from simlayer.workers.worker import Parent


class AgentEnvironment:
    """The `env` of `agent(prompt, env)`: an `Environment`, with `ask` and `wait`."""

    def __init__(self, parent: Parent, run: JsonObject) -> None:
        self._parent = parent
        self._lock = threading.Lock()
        self._over = False
        self.tools: list[Tool] = run["tools"]
        self.task: str = run["task"]
        self.seed: int = run["seed"]
        self.initial_observation: str | None = run["initial_observation"]

    def step(self, tool: str, arguments: JsonObject | None = None, *, server: str | None = None) -> Observation:
        call = [str(tool), arguments, None if server is None else str(server)]
        return msgspec.convert(self._request({"step": call}), Observation)

    async def astep(self, tool: str, arguments: JsonObject | None = None, *, server: str | None = None) -> Observation:
        return self.step(tool, arguments, server=server)  # on a thread, concurrent calls would apply in any order

    def ask(self, question: str) -> str:
        """Put a question to the task's user."""
        return str(self._request({"ask": str(question)}))

    def wait(self, seconds: float) -> None:
        """Let simulated time pass. It returns at once."""
        if not 0 <= seconds < float("inf"):
            raise InputError(f"cannot wait for {seconds!r} seconds")
        self._request({"wait": float(seconds)})

    def close(self) -> None:
        """The run ends when the agent returns."""

    def finish(self, result: JsonObject) -> None:
        """Internal: report how the run ended, and refuse the calls of threads that the agent left behind."""
        with self._lock:
            self._over = True
            self._parent.tell(result)

    def _request(self, message: JsonObject) -> Json:
        with self._lock:
            if self._over:
                raise InputError("this run is over; use the `env` that was passed with the prompt")
            self._parent.tell(message)
            return _receive(self._parent)


def _receive(parent: Parent) -> Json:
    try:
        return parent.receive()
    except EOFError:
        os._exit(0)  # an agent could catch any exception, and go on


def _load(target: str) -> Callable[..., Any]:
    place, _, name = target.rpartition(":")
    sys.path.insert(0, str(Path.cwd()))
    if place.endswith(".py"):
        if not Path(place).is_file():
            raise InputError(f"{place}: no such file")
        sys.path.insert(0, str(Path(place).resolve().parent))
        spec = importlib.util.spec_from_file_location(Path(place).stem, place)
        assert spec is not None
        found: Any = importlib.util.module_from_spec(spec)
        sys.modules.setdefault(spec.name, found)
        # Not the loader: it trusts cached bytecode after an edit that keeps the file's size, within the same second.
        exec(compile(Path(place).read_bytes(), spec.origin or place, "exec", dont_inherit=True), found.__dict__)
    else:
        found = importlib.import_module(place)
    for part in name.split("."):
        if not hasattr(found, part):
            known = [key for key in dir(found) if not key.startswith("_") and callable(getattr(found, key))]
            raise InputError(f"{place} has no {part!r}; {suggest(part, known)}")
        found = getattr(found, part)
    try:
        inspect.signature(found).bind("prompt", "env")
    except (TypeError, ValueError):
        raise InputError(f"{name} must be a function that takes (prompt, env) and returns the answer") from None
    agent: Callable[..., Any] = found
    return agent


def _load_problem(error: BaseException, target: str) -> str:
    if isinstance(error, InputError):
        return str(error)
    frames = [frame for frame in traceback.extract_tb(error.__traceback__)[2:] if "importlib" not in frame.filename]
    place = f"{frames[-1].filename}:{frames[-1].lineno}" if frames else target
    return f"{place}: {type(error).__name__}: {error}"


def _attempt(agent: Callable[..., Any], prompt: str, env: AgentEnvironment) -> JsonObject:
    random.seed(env.seed)
    try:
        answer = agent(prompt, env)
        if inspect.iscoroutine(answer):
            answer = asyncio.Runner().run(answer)  # not closed: a task that is left over must not hold up the answer
        plain = isinstance(answer, dict | list)
        return {"answer": "" if answer is None else jsontext.dumps(answer).decode() if plain else str(answer)}
    except Unanswerable as error:  # as when `intercept` meets a client that it cannot simulate
        return {"unanswerable": str(error)}
    except BaseException as error:
        return {"error": f"{type(error).__name__}: {error}", "traceback": "".join(traceback.format_exception(error))}


def _make_run(parent: Parent, target: str, run: JsonObject) -> None:
    def report_variable(event: str, arguments: tuple[Any, ...]) -> None:
        """An agent may load a key into its environment. It is reported at once, since the agent may hang or die."""
        if event == "os.putenv":
            parent.tell({"setenv": {os.fsdecode(arguments[0]): os.fsdecode(arguments[1])}})

    sys.addaudithook(report_variable)
    try:
        agent = _load(target)
    except BaseException as error:
        parent.tell({"unusable": _load_problem(error, target)})
        return
    parent.tell({"loaded": True})
    _receive(parent)
    env = AgentEnvironment(parent, run)
    env.finish(_attempt(agent, run["prompt"], env))


def _end_leftover_processes() -> None:
    """Those that the run started. A worker leads a process group of its own."""
    handler = signal.signal(signal.SIGTERM, signal.SIG_IGN)
    os.killpg(os.getpid(), signal.SIGTERM)
    signal.signal(signal.SIGTERM, handler)


def main(target: str, printed: str) -> None:
    # The agent must not print into the log of a CI job: its loggers and subprocesses too must pass the redactor.
    os.dup2(os.open(printed, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600), 2)
    parent = Parent()
    sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace", line_buffering=True)  # type: ignore[union-attr]
    gc.freeze()  # so that a fork ends without walking, and copying, what it inherited
    while True:
        run = _receive(parent)
        os.ftruncate(2, 0)
        if not hasattr(os, "fork") or (fork := os.fork()) == 0:
            return _make_run(parent, target, run)
        status = os.waitstatus_to_exitcode(os.waitpid(fork, 0)[1])
        _end_leftover_processes()
        parent.tell({"exited": status})


if __name__ == "__main__":
    main(*sys.argv[1:])
