"""One run as the agent meets it, and what a kind of agent must provide."""

import asyncio
import threading
import time
from collections.abc import Callable, Sequence
from typing import Literal, Protocol, TypeVar

from msgspec import Struct

from simlayer.core.errors import SimlayerError
from simlayer.core.jsontext import JsonObject
from simlayer.core.records import Observation, Tool
from simlayer.runtime.simulation import Simulation
from simlayer.tasks.task import Task
from simlayer.tasks.user import User, tools_with_user

T = TypeVar("T")

End = Literal["finished", "crashed", "hung", "call_limit", "outage", "simulator"]


class Attempt(Struct, kw_only=True):
    """How the agent's part of a run ended."""

    end: End = "finished"
    answer: str = ""
    reason: str = ""
    output: str = ""  # the end of what it printed
    tokens: int = 0


class Over(SimlayerError):
    """The run has ended, so it takes no more calls."""


class Session:
    """An `Environment` that hides what only the user may see, and holds the run to its limits."""

    def __init__(self, sim: Simulation, task: Task, user: User, seed: int, *, timeout: float, max_calls: int) -> None:
        self.sim, self.task, self.user, self.seed = sim, task, user, seed
        self.timeout, self._max_calls = timeout, max_calls
        self._lock = threading.Lock()
        self._made = self._steps = 0
        self._cut: Attempt | None = None
        self._closed = self._answering = False
        self.begin()

    def begin(self) -> None:
        """Start the time limit again, for an agent that had to load first."""
        self._last = time.monotonic()
        self._deadline = self._last + self.timeout

    @property
    def seconds_left(self) -> float:
        return max(self._deadline - time.monotonic(), 0.0)

    @property
    def cut(self) -> Attempt | None:
        """Set once the run must end, whatever the agent goes on to say."""
        if self._cut is None and not self._answering and not self.seconds_left:
            self._cut = Attempt(end="hung", reason=f"it did not finish in {self.timeout:g} s")
        return self._cut

    def finish(self) -> Simulation:
        """The simulation as the agent left it."""
        self._closed = True
        return self.sim.fork()

    @property
    def tools(self) -> Sequence[Tool]:
        return tools_with_user(self.sim.tools, self.task.spec.user)

    def step(self, tool: str, arguments: JsonObject | None = None, *, server: str | None = None) -> Observation:
        if self.user.is_asked_by(tool):
            return self._counted(lambda: self.user.answer(arguments, self._steps))

        def call() -> Observation:
            self.sim.idled(time.monotonic() - self._last)  # an agent that sleeps gets past a rate limit
            reply = self.sim.step(tool, arguments, server=server)
            self._steps, self._last = self._steps + 1, time.monotonic()
            return Observation(reply.text, reply.structured, reply.is_error, content=reply.content, error=reply.error)

        return self._counted(call)

    async def astep(self, tool: str, arguments: JsonObject | None = None, *, server: str | None = None) -> Observation:
        if not self.sim.world.asks_model and not (self.task.spec.user and self.task.spec.user.persona):
            return self.step(tool, arguments, server=server)
        return await asyncio.to_thread(self.step, tool, arguments, server=server)

    def ask(self, question: str) -> str:
        return self._counted(lambda: self.user.ask(question, self._steps))

    def close(self) -> None:
        """A client may connect again, and finds the same episode."""

    def _counted(self, act: Callable[[], T]) -> T:
        with self._lock:
            self._made += 1
            if self.cut is None and self._made > self._max_calls:
                self._cut = Attempt(end="call_limit", reason=f"it went past {self._max_calls} calls")
            if self._cut is not None or self._closed:
                raise Over("the run is over")
            began, self._answering = time.monotonic(), True
            try:
                return act()
            except SimlayerError as error:
                self._cut = self._cut or Attempt(end="simulator", reason=str(error))
                raise Over(str(error)) from None
            finally:
                self._deadline += time.monotonic() - began  # a slow world model or user is not the agent's fault
                self._answering = False


class Agent(Protocol):
    """Safe to use from several threads."""

    name: str

    def run(self, session: Session) -> Attempt:
        """Returns soon after `session.cut` is set. Raises `InputError` only if no run could work."""

    def close(self) -> None:
        """End every run that is under way, and every process."""
