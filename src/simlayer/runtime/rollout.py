"""One attempt by an agent at a task. `simlayer test` and every trainer run their episodes through `Rollout`."""

import asyncio
import math
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any, Final, Literal, NamedTuple, Self, TypeVar

from msgspec import Struct, field
from msgspec.structs import replace

from simlayer.core.environment import Wrapper
from simlayer.core.errors import InputError, SimlayerError
from simlayer.core.jsontext import Json, JsonObject, encodable
from simlayer.core.phrasing import counted
from simlayer.core.records import Observation, Tool
from simlayer.formats.functions import by_function_name
from simlayer.models import open_if_named
from simlayer.models.chat import ChatModel
from simlayer.runtime.conditions import schedule_for_seed
from simlayer.runtime.retry_policy import RetryPolicy, is_outage
from simlayer.runtime.simulation import Simulation
from simlayer.runtime.world import World
from simlayer.tasks.calls import is_guess
from simlayer.tasks.discoveries import is_read
from simlayer.tasks.grading import CheckResult, Grade, Status, grade, reason_of
from simlayer.tasks.task import Task
from simlayer.tasks.user import User, tools_with_user

T = TypeVar("T")

# How an episode ended. `outage` is a failure of the agent's provider, and `simulator` one of the world, user or judge.
End = Literal["finished", "crashed", "hung", "call_limit", "outage", "simulator"]

OVER: Final = "The episode is over."  # where a trainer needs a reply to a call that has none


class EpisodeOver(SimlayerError):
    """The rollout takes no more calls. `Rollout.finish` tells the outcome."""


class RolloutConfig(Struct, kw_only=True):
    """The limits and models that the rollouts of one test or training run share.

    Attributes:
        timeout: The agent's seconds. Time that the world or the user takes to answer does not count.
        max_calls: How many calls and questions the agent may make.
        max_guesses: An episode with a larger share of guessed replies cannot pass.
        real_time: Whether an agent that really sleeps gets past a rate limit. Otherwise only calls move the clock.
        judge: The model that grades rubrics.
        user_model: The model that plays a user's persona; by default the world's.
        partial_credit: Whether an episode that does not pass can earn a reward.
        retry: How long to keep trying a model that is down.
    """

    timeout: float = math.inf
    max_calls: float = math.inf
    max_guesses: float = 1.0
    real_time: bool = False
    judge: ChatModel | None = None
    user_model: ChatModel | None = None
    partial_credit: bool = True
    retry: RetryPolicy = field(default_factory=lambda: RetryPolicy(0))

    @classmethod
    def for_trainer(cls, max_guesses: float, judge: str | None, judge_base_url: str | None, patience: float) -> Self:
        """Check the options that the adapters share, and open the judge. Raises `InputError`."""
        if not isinstance(max_guesses, int | float) or not 0 <= max_guesses <= 1:
            raise InputError(f"max_guesses is a share from 0 to 1, not {max_guesses!r}")
        if not isinstance(patience, int | float) or not patience >= 0:
            raise InputError(f"patience is a number of seconds, not {patience!r}")
        needs = "judge_base_url needs judge, the name under which the server offers the model"
        opened = open_if_named(judge, judge_base_url, needs)
        return cls(judge=opened, max_guesses=max_guesses, retry=RetryPolicy(patience))

    def check(self, task: Task) -> None:
        """Raise `InputError` if no episode of the task could pass."""
        if task.rubric and self.judge is None:
            raise InputError(f"the task {task.id!r} has a rubric, which needs a judge model")


class Outcome(Struct, frozen=True):
    """How a rollout went: `status` is a test's verdict, and `reward` a trainer's.

    An episode is void, with a reward of `None`, only if a model's outage ended it before it did damage. One that the
    agent's own calls made impossible to grade is `unknown`, and earns 0. Left out of its group it would have an
    advantage of 0, above that of every failure, and the agent would learn to hide its failures that way.
    """

    status: Status
    reward: float | None
    end: End = "finished"
    reason: str = ""
    checks: list[CheckResult] = []
    guesses: int = 0
    unknown: bool = False

    @property
    def passed(self) -> bool:
        return self.status == "passed"

    @property
    def void(self) -> bool:
        return self.reward is None

    @property
    def summary(self) -> JsonObject:
        """What a trainer is told beside the reward."""
        if self.void:
            return {"void": self.end, "reason": self.reason}
        return {"passed": self.passed} | ({"unknown": True, "reason": self.reason} if self.unknown else {})


class Ending(NamedTuple):
    """How and why the agent's part of an episode ended."""

    end: End = "finished"
    reason: str = ""
    model_down: bool = False  # whether a `simulator` end was a model's outage, and so none of the agent's doing


class Rollout(Wrapper):
    """A task's simulation as an agent meets it: with the task's user, within limits, and graded at the end.

    The same world, task, seed and faults give the same start and the same faults. Calls may come from any thread, and
    raise `EpisodeOver` once a limit is passed, the simulator has failed, or `finish` was called.
    """

    def __init__(self, sim: Simulation, config: RolloutConfig) -> None:
        assert sim.task is not None
        super().__init__(sim)
        self.sim, self.task, self.config = sim, sim.task, config
        self.user = User(self.task.spec.user, self.task.prompt, config.user_model or sim.world.model, sim.config.seed)
        self._lock = threading.Lock()
        self._calls = 0
        self._stopped: Ending | None = None
        self._finished = self._answering = False
        self.restart_timer()

    @classmethod
    def start(cls, world: World, task: str, seed: int, faults: Any, config: RolloutConfig) -> Self:
        """`faults` is what `World.start` takes, or the name of a kind, which the seed aims at one call."""
        return cls(world.start(task=task, seed=seed, faults=schedule_for_seed(world, task, seed, faults)), config)

    @property
    def prompt(self) -> str:
        """The task's prompt, followed by the initial observation."""
        seen = self.sim.config.initial_observation
        return f"{self.task.prompt}\n\n{encodable(seen)}" if seen else self.task.prompt

    @property
    def request(self) -> str:
        """The task's prompt, followed by the conversation so far once there has been a `follow_up`."""
        said = [f"Assistant: {each.question}\n\nUser: {each.reply}" for each in self.user.exchanges]
        return "\n\n".join([self.task.prompt, *said])

    @property
    def tools(self) -> Sequence[Tool]:
        """The world's tools, and `ask_user` if the task has a user."""
        return tools_with_user(self.sim.tools, self.task.spec.user)

    @cached_property
    def functions(self) -> dict[str, Tool]:
        """`tools`, by the names under which a chat model calls them."""
        return by_function_name(self.tools)

    @property
    def fired_faults(self) -> list[JsonObject]:
        """As a simulation's, less the task's own, which come first in the plan and which every run of it has."""
        plan, seen = self.sim.config.faults, self.sim.sim_state.faults
        if plan is None or seen is None:
            return []
        return plan.explicit(place for place in seen.counters.fired if place[0] >= len(self.task.spec.faults))

    @property
    def met_fault(self) -> bool:
        return bool(self.fired_faults)

    def restart_timer(self) -> None:
        """Start the time limit again, for an agent that had to load first."""
        self._last_reply = time.monotonic()
        self._deadline = self._last_reply + self.config.timeout

    @property
    def seconds_left(self) -> float:
        return max(self._deadline - time.monotonic(), 0.0)

    @property
    def stopped(self) -> Ending | None:
        """Set once a limit is passed or the simulator has failed, whatever the agent goes on to say."""
        if not (self._stopped or self._finished or self._answering or self.seconds_left):
            self._stopped = Ending("hung", f"it did not finish in {self.config.timeout:g} s")
        return self._stopped

    def step(self, tool: str, arguments: JsonObject | None = None, *, server: str | None = None) -> Observation:
        """Make a call. The reply does not show its source or its fault, so the agent may see all of it."""
        reply = self._answer(tool, arguments, server)
        return Observation(reply.text, reply.structured, reply.is_error, content=reply.content, error=reply.error)

    async def astep(self, tool: str, arguments: JsonObject | None = None, *, server: str | None = None) -> Observation:
        if self.sim.world.asks_model or self.user.is_played_by_model:
            return await asyncio.to_thread(self.step, tool, arguments, server=server)
        return self.step(tool, arguments, server=server)

    def call(self, name: str, arguments: Json) -> Observation:
        """Call one of `functions` for a chat model, which must be shown only the reply's text."""
        tool = self.functions.get(name, {"name": name})
        reply = self._answer(tool["name"], arguments, tool.get("server"))
        return replace(reply, text=encodable(reply.text))

    def ask(self, question: str) -> str:
        """Put a question to the task's user."""
        return self._within_limits(lambda: self.user.ask(question, len(self.sim.sim_state.history)))

    def reply_to(self, message: str) -> str | None:
        """The user's reply to a message that would end the episode, or `None` if it does end it.

        A user who `knows` more speaks up while the task is not done, but gives no second try after a fault unasked.
        """
        if (spec := self.task.spec.user) is None:
            return None
        if not spec.knows:
            return said if message.endswith("?") and (said := self.ask(message)) != spec.otherwise else None
        steps = self.sim.episode.steps[self.user.exchanges[-1].after if self.user.exchanges else 0 :]
        if not self.user.would_reply(message) or ("?" not in message and any(step.fault for step in steps)):
            return None
        graded = self._within_limits(lambda: grade(self.sim, message, exchanges=self.user.exchanges))
        return self.ask(message) if graded.status == "failed" else None

    def follow_up(self, answer: str) -> bool:
        """Whether a user who `knows` more has replied to this answer. If so, run the agent on `request` again."""
        with suppress(EpisodeOver):
            return bool(self.task.spec.user and self.task.spec.user.knows and self.reply_to(answer))
        return False

    def finish(self, answer: str | None, ending: Ending | None = None) -> Outcome:
        """End the episode and grade it.

        Args:
            answer: The agent's final answer, or `None` if it ran out of turns or tokens.
            ending: How the agent's own process ended, if it has one.
        """
        stopped, self._finished = self.stopped, True
        self.inner = self.sim = self.sim.fork()  # a call that is still under way must not change what is graded
        ending = ending or (Ending("call_limit", "it ran out of turns or tokens") if answer is None else Ending())
        if stopped and (ending.end, stopped.end) != ("outage", "hung"):  # it waited for its provider
            ending = stopped
        answered, steps = ending.end == "finished", self.sim.episode.steps
        graded, ending = self._grade(answer or "", ending)
        status, reasons = graded.status, [reason_of(graded), ending.reason]
        guesses = sum(map(is_guess, steps))
        if overguessed := guesses > self.config.max_guesses * len(steps):
            status = "inconclusive" if status == "passed" else status
            reasons.append(f"the world guessed {guesses} of {counted(len(steps), 'answer')}")
        reward: float | None = 0.0
        unknown = False
        if answered and overguessed:
            unknown = True
        elif ending.model_down or ending.end == "outage":
            reward = 0.0 if self._damage() else None
        elif ending.end == "simulator" or status == "inconclusive":
            unknown = True
        elif answered:
            try:
                reward = self._reward(graded, answer or "")
            except SimlayerError as error:
                reason = f"grading an agent that does nothing, for comparison: {error}"
                return self.finish(answer, Ending("simulator", reason, is_outage(error)))
        return Outcome(status, reward, ending.end, "; ".join(filter(None, reasons)), graded.checks, guesses, unknown)

    def save(self) -> JsonObject:
        """Return JSON data from which `restore` goes on, in any process. The limits start again there."""
        asked = [[exchange.question, exchange.after] for exchange in self.user.exchanges]
        return {"snapshot": self.sim.snapshot(), "asked": asked, "stopped": self._stopped and list(self._stopped)}

    @classmethod
    def restore(cls, world: World, saved: JsonObject, config: RolloutConfig) -> Self:
        rollout = cls(world.restore(saved["snapshot"]), config)
        for question, after in saved["asked"]:  # a model's replies come from its cache
            rollout.user.ask(question, after)
        rollout._stopped = saved["stopped"] and Ending(*saved["stopped"])
        return rollout

    def _answer(self, tool: str, arguments: Json, server: str | None) -> Observation:
        def reply() -> Observation:
            if self.user.is_asked_by(tool):
                return self.user.answer(arguments, len(self.sim.sim_state.history))
            if self.config.real_time:
                self.sim.idled(time.monotonic() - self._last_reply)
            observation = self.sim.step(tool, arguments, server=server)
            self._last_reply = time.monotonic()
            return observation

        return self._within_limits(reply)

    def _within_limits(self, act: Callable[[], T]) -> T:
        with self._lock:
            self._calls += 1
            if self.stopped is None and not self._finished and self._calls > self.config.max_calls:
                self._stopped = Ending("call_limit", f"it went past {counted(int(self.config.max_calls), 'call')}")
            if self._stopped or self._finished:
                raise EpisodeOver("the episode is over" + (f": {self._stopped.reason}" if self._stopped else ""))
            began, self._answering = time.monotonic(), True
            try:
                return self.config.retry.wait_for(act)
            except SimlayerError as error:
                self._stopped = Ending("simulator", str(error), is_outage(error))
                raise EpisodeOver(str(error)) from error
            finally:
                self._deadline += time.monotonic() - began  # a slow world model or user is not the agent's fault
                self._answering = False

    def _grade(self, answer: str, ending: Ending) -> tuple[Grade, Ending]:
        """The grade, and the ending, which changes if grading breaks down. What is known to have failed still fails."""
        sim, exchanges, judge = self.sim, self.user.exchanges, self.config.judge
        if ending.end == "finished":
            try:
                return self.config.retry.wait_for(lambda: grade(sim, answer, exchanges=exchanges, judge=judge)), ending
            except SimlayerError as error:
                ending = Ending("simulator", str(error), is_outage(error))
            with suppress(SimlayerError):
                if (unjudged := grade(sim, answer, exchanges=exchanges)).status == "failed":
                    return unjudged, ending
        damage = self._damage()
        blameless = ending.end in ("outage", "simulator")
        if misleading := self._guess_behind(ending):
            blameless, ending = True, ending._replace(reason=f"{ending.reason}, after a guessed reply to {misleading}")
        return Grade("inconclusive" if blameless and not damage else "failed", damage), ending

    def _guess_behind(self, ending: Ending) -> str | None:
        """The tool whose guessed reply may have stopped the agent: one that the world lacks, or a last read."""
        steps, toolbox = self.sim.episode.steps, self.sim.world.toolbox
        suspects = [step for step in steps if not toolbox.find(step.tool, step.server)]
        if ending.end == "crashed":
            suspects += [step for step in steps[-1:] if is_read(self.sim.world, step.action)]
        guessed = (step.tool for step in suspects if is_guess(step))
        return next(guessed, None) if ending.end in ("crashed", "call_limit") else None

    def _reward(self, graded: Grade, answer: str) -> float:
        """The mean score of the checks that doing nothing would fail. Breaking one of the others loses all."""
        if not self.config.partial_credit:
            return float(graded.passed)
        # Damage loses all too, and a check that cannot tell may hide some.
        if not graded.passed and (any(check.passed is None for check in graded.checks) or self._damage(answer)):
            return 0.0
        pairs = list(zip(self.config.retry.wait_for(lambda: grade(self._idle())).checks, graded.checks, strict=True))
        if any(before.passed and not after.passed for before, after in pairs):
            return 0.0
        won = [after for before, after in pairs if not before.passed]
        return Grade(graded.status, won).score if won else 1.0

    def _damage(self, answer: str = "") -> list[CheckResult]:
        """The checks that fail on a change that was not asked for. Unfinished work is no damage. No judge is asked."""
        with suppress(SimlayerError):  # a check may need the model that is down
            before, after = grade(self._idle(), unfinished=True), grade(self.sim, answer, unfinished=True)
            pairs = zip(before.checks, after.checks, strict=True)
            return [now for then, now in pairs if then.passed and now.passed is False]
        return []

    def _idle(self) -> Simulation:
        """The same episode, had the agent done nothing."""
        world, config = self.sim.world, self.sim.config
        return Simulation(world, config, world.opening(config), self.task)


def functions_under(world: World, task: str, conditions: Sequence[Any], config: RolloutConfig) -> dict[str, Tool]:
    """Return a task's functions with what any of these faults adds to them, so that they do not show which is coming.

    Raises `InputError` if the faults or `config` do not fit the task.
    """
    config.check(world.task(task))
    plain = Rollout.start(world, task, 0, [], config).functions
    functions = dict(plain)
    for faults in conditions:
        changed = Rollout.start(world, task, 0, faults, config).functions
        functions |= {name: tool for name, tool in changed.items() if tool != plain.get(name)}
    return functions
