"""One attempt at a task, as every trainer needs it: a prompt, functions to call, and a reward or none."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from random import Random
from typing import Any, Literal, Self, TypeVar

from msgspec import Struct, field
from msgspec.structs import replace

from simlayer.core.errors import InputError, SimlayerError
from simlayer.core.jsontext import Json, JsonObject, encodable
from simlayer.core.records import Observation, Step, Tool
from simlayer.formats.functions import by_function_name
from simlayer.models import open_if_named
from simlayer.models.chat import ChatModel
from simlayer.runtime.conditions import condition_of
from simlayer.runtime.damage import damage, idle
from simlayer.runtime.retry_policy import RetryPolicy, is_outage
from simlayer.runtime.simulation import Simulation
from simlayer.runtime.world import World
from simlayer.tasks.calls import is_guess
from simlayer.tasks.grading import Grade, grade, reason_of
from simlayer.tasks.task import Task
from simlayer.tasks.user import User, tools_with_user

T = TypeVar("T")

Cause = Literal["simulator"]

PATIENCE = 300.0
OVER = "The episode is over."  # where a trainer needs a reply to a call that has none

_EARLY_CALLS = (0, 0, 1, 2)  # where a fault is aimed in a task that has no solution to show its calls
_PLACES = 64


class RewardConfig(Struct, kw_only=True):
    """What the rollouts of one run share."""

    judge: ChatModel | None = None
    max_guesses: float = 1.0  # the share of an episode's replies
    partial_credit: bool = True
    patience: RetryPolicy = field(default_factory=lambda: RetryPolicy(0))

    @classmethod
    def of(cls, max_guesses: float, judge: str | None, judge_base_url: str | None, patience: float) -> Self:
        if not isinstance(max_guesses, int | float) or not 0 <= max_guesses <= 1:
            raise InputError(f"max_guesses is a share from 0 to 1, not {max_guesses!r}")
        if not isinstance(patience, int | float) or not patience >= 0:
            raise InputError(f"patience is a number of seconds, not {patience!r}")
        needs = "judge_base_url needs judge, the name under which the server offers the model"
        opened = open_if_named(judge, judge_base_url, needs)
        return cls(judge=opened, max_guesses=max_guesses, patience=RetryPolicy(patience))

    def check(self, task: Task) -> None:
        """Raises `InputError` if no episode of the task could earn a reward."""
        if task.rubric and self.judge is None:
            raise InputError(f"the task {task.id!r} has a rubric, which needs a judge model")


class Outcome(Struct, frozen=True):
    """An episode is void, and has no reward, only if a model's outage ended it.

    One whose result is `unknown` because of the agent's own calls earns 0. Left out of its group it would have an
    advantage of 0, above that of every failure, and the agent would learn to hide its failures that way.
    """

    reward: float | None
    passed: bool = False
    void: Cause | None = None
    reason: str = ""
    unknown: bool = False

    @property
    def summary(self) -> JsonObject:
        """What a trainer is told beside the reward."""
        if self.void:
            return {"void": self.void, "reason": self.reason}
        return {"passed": self.passed} | ({"unknown": True, "reason": self.reason} if self.unknown else {})


class Rollout:
    """The same world, task, seed and faults give the same start and the same schedule. It takes one call at a time."""

    def __init__(self, sim: Simulation, terms: RewardConfig) -> None:
        assert sim.task is not None
        self.sim, self.task, self._terms = sim, sim.task, terms
        self.user = User(self.task.spec.user, self.task.prompt, sim.world.model, sim.config.seed)
        self.tools = by_function_name(tools_with_user(sim.tools, self.task.spec.user))
        self.failure: str | None = None  # why the simulator could not go on
        self.outage = False  # whether that was none of the agent's doing

    @classmethod
    def start(cls, world: World, task: str, seed: int, faults: Any, terms: RewardConfig) -> Self:
        return cls(world.start(task=task, seed=seed, faults=schedule_of(world, task, seed, faults)), terms)

    @property
    def initial_observation(self) -> str:
        """What follows the task's prompt."""
        seen = self.sim.config.initial_observation
        return f"\n\n{encodable(seen)}" if seen else ""

    @property
    def prompt(self) -> str:
        return self.task.prompt + self.initial_observation

    @property
    def was_hit(self) -> bool:
        """By a fault."""
        return bool(self.sim.fired_faults)

    def call(self, name: str, arguments: Json) -> Observation:
        """Raises `SimlayerError` if the simulator fails, now or earlier. `finish` then tells the outcome."""
        tool = self.tools.get(name, {"name": name})
        if self.user.is_asked_by(tool["name"]):
            return self._patiently(lambda: self.user.answer(arguments, len(self.sim.sim_state.history)))
        reply = self._patiently(lambda: self.sim.step(tool["name"], arguments, server=tool.get("server")))
        return replace(reply, text=encodable(reply.text))

    def finish(self, answer: str | None) -> Outcome:
        """With no answer, the agent ran out of turns or tokens, and earns nothing."""
        if self.failure is None:
            with suppress(SimlayerError):  # it is kept in `failure`
                return self._patiently(lambda: self._graded(answer))
        if self.outage and not damage(self.sim):
            return Outcome(None, void="simulator", reason=self.failure or "")
        return Outcome(0.0, reason=self.failure or "", unknown=not self.outage)

    def save(self) -> JsonObject:
        """JSON data from which `restore` goes on, in any process."""
        asked = [[exchange.question, exchange.after] for exchange in self.user.exchanges]
        return {"snapshot": self.sim.snapshot(), "asked": asked, "failure": self.failure, "outage": self.outage}

    @classmethod
    def restore(cls, world: World, saved: JsonObject, terms: RewardConfig) -> Self:
        rollout = cls(world.restore(saved["snapshot"]), terms)
        for question, after in saved["asked"]:  # a model's replies come from its cache
            rollout.user.ask(question, after)
        rollout.failure, rollout.outage = saved["failure"], saved["outage"]
        return rollout

    def _graded(self, answer: str | None) -> Outcome:
        terms, steps = self._terms, self.sim.episode.steps
        if answer is None:
            return Outcome(0.0)
        if (guesses := sum(map(is_guess, steps))) > terms.max_guesses * len(steps):
            return Outcome(0.0, reason=f"{guesses} of the {len(steps)} replies were guesses", unknown=True)
        graded = grade(self.sim, answer, exchanges=self.user.exchanges, judge=terms.judge)
        if graded.status == "inconclusive":
            return Outcome(0.0, reason=reason_of(graded), unknown=True)
        if not terms.partial_credit:
            return Outcome(float(graded.passed), graded.passed)
        # Damage loses all, and a check that cannot tell may hide some.
        if not graded.passed and (any(check.passed is None for check in graded.checks) or damage(self.sim, answer)):
            return Outcome(0.0)
        return Outcome(self._progress(graded), graded.passed)

    def _progress(self, graded: Grade) -> float:
        """A check that doing nothing would pass earns nothing, and breaking it loses all."""
        pairs = list(zip(grade(idle(self.sim)).checks, graded.checks, strict=True))
        if any(before.passed and not after.passed for before, after in pairs):
            return 0.0
        won = [after for before, after in pairs if not before.passed]
        return Grade(graded.status, won).score if won else 1.0

    def _patiently(self, act: Callable[[], T]) -> T:
        if self.failure is not None:
            raise SimlayerError(f"this episode is {'void' if self.outage else 'over'}: {self.failure}")
        try:
            return self._terms.patience.wait_for(act)
        except SimlayerError as error:
            self.failure, self.outage = str(error), is_outage(error)
            raise


def schedule_of(world: World, task: str, seed: int, faults: Any) -> list[JsonObject] | None:
    """`faults` is what `World.start` takes, or a kind's name. The seed chooses the one call that a kind hits."""
    if faults is None:
        return None
    condition, random = condition_of(world, faults), Random(f"aim {seed}")
    if solution := world.task(task).spec.solution:
        calls = [Step(call.tool, call.arguments, "") for call in solution]
        return condition.schedule(world, calls, random.randrange(_PLACES), _PLACES)
    return condition.schedule(world, None, random.choice(_EARLY_CALLS), 1)


def offered(world: World, task: str, conditions: Sequence[Any], terms: RewardConfig) -> dict[str, Tool]:
    """A task's tools with what any of these faults adds to them, so that the list does not show which is coming.

    Raises `InputError` for faults or terms that do not fit the task.
    """
    terms.check(world.task(task))
    plain = Rollout.start(world, task, 0, [], terms).tools
    tools = dict(plain)
    for faults in conditions:
        changed = Rollout.start(world, task, 0, faults, terms).tools
        tools |= {name: tool for name, tool in changed.items() if tool != plain.get(name)}
    return tools
