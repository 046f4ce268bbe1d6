"""Faults on an environment that cannot be forked: an episode's counters, shared by calls that may overlap."""

import threading
from collections.abc import Callable, Generator, Sequence
from time import monotonic

from msgspec.structs import replace

from simlayer.core.http import is_route
from simlayer.core.records import Action, Observation, Step, Tool
from simlayer.faults.context import FaultContext, Target
from simlayer.faults.fault import Answer, FaultEffect
from simlayer.faults.http import HttpErrors
from simlayer.faults.injector import SECONDS_PER_CALL, FaultCounters, FaultDecision, FaultInjector
from simlayer.faults.plan import FaultConfig, FaultPlan
from simlayer.faults.wording import ErrorTemplates

_ERRORS_KEPT = 50

# Yields the one call to make of the environment, if any, and is sent its reply.
Passing = Generator[Action, Observation, FaultEffect]


def advance(passing: Passing, reply: Observation | None) -> Action | FaultEffect:
    """Send a call its reply, or `None` at first. Returns the next call to make, or the final effect."""
    try:
        return next(passing) if reply is None else passing.send(reply)
    except StopIteration as done:
        effect: FaultEffect = done.value
        return effect


class RealFaults:
    """Faults that a real environment can have. Building one raises `InputError` for any other."""

    def __init__(self, choice: FaultConfig, seed: int, writes: Callable[[Tool], bool]) -> None:
        self.choice, self.seed, self.writes = choice, seed, writes
        self.entries = choice.entries(real=True)

    def check(self, tools: Sequence[Tool]) -> None:
        """Raises `InputError` if an entry names what these tools lack."""
        self.choice.plan(
            FaultContext((Target(tool, self.writes(tool)) for tool in tools), ErrorTemplates().word, simulated=False)
        )


class LiveFaults:
    """One episode's faults. Errors are worded like those that the environment has given in it so far."""

    def __init__(self, faults: RealFaults, tools: Sequence[Tool], *, failures_write: bool = False) -> None:
        self._faults, self._failures_write = faults, failures_write
        self._lock = threading.Lock()
        self._errors: list[Step] = []
        self._templates: ErrorTemplates | None = None
        self._clock, self._last = 0.0, monotonic()
        self.fit(tools)
        self._counters = FaultCounters.opening(self.plan)

    def fit(self, tools: Sequence[Tool]) -> None:
        """Follow a change in the environment's tools."""
        targets = (Target(tool, self._faults.writes(tool)) for tool in tools)
        context = FaultContext(targets, self._word, simulated=False, failures_write=self._failures_write)
        self.plan = FaultPlan(self._faults.entries, context, checked=False)

    def call(self, action: Action) -> Passing:
        """The call is counted when the generator is first advanced."""
        plan = self.plan
        if (target := plan.context.find(action)) is None:
            return FaultEffect((yield action), action)
        with self._lock:
            clock = self._counters.idled(plan, self._clock, monotonic() - self._last)
            self._clock, self._last = clock + SECONDS_PER_CALL, monotonic()
            named = Action(target.name, action.arguments, target.server)
            injector = FaultInjector(plan, self._counters, self._faults.seed, clock, target, named)
            self._counters = injector.counters()
        deciding, answer = injector.decide(), None
        while True:
            with self._lock:
                injector.catch_up(self._counters)
                try:
                    ask = deciding.send(answer)
                except StopIteration as done:
                    verdict: FaultDecision = done.value
                    self._counters, self._clock = verdict.counters, self._clock + verdict.effect.seconds
                    return verdict.effect
                self._counters = injector.counters()
            answer = Answer((yield replace(action, arguments=ask.action.arguments)))
            self._learn(target, ask.action, answer.reply)

    def _learn(self, target: Target, action: Action, reply: Observation) -> None:
        if len(self._errors) < _ERRORS_KEPT and reply.fault is None and reply.failed:
            if target.inputs.problem(action.arguments) is None:  # else it is the validator's wording, not the tool's
                self._errors.append(Step.of(action, reply))
                self._templates = None

    def _word(self, mode: str, action: Action, problem: str, seconds: float) -> Observation:
        if is_route(action.tool):
            return HttpErrors(self._errors).word(mode, action, problem, seconds)
        templates = self._templates = self._templates or ErrorTemplates(self._errors)
        return templates.word(mode, action, problem, seconds)
