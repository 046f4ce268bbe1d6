"""Making one run: from the journal if it is there, within the budget if it is not."""

import threading
import time
from collections.abc import Callable, Sequence

from msgspec import Struct
from msgspec.structs import asdict, replace

from simlayer.core import jsontext
from simlayer.core.errors import SimlayerError
from simlayer.core.jsontext import Json, JsonObject
from simlayer.core.phrasing import counted
from simlayer.core.redaction import Redactor
from simlayer.domains.typed_passwords import passwords_of
from simlayer.models.chat import ChatModel
from simlayer.runtime.rollout import EpisodeOver, Outcome, Rollout, RolloutConfig
from simlayer.runtime.simulation import Simulation
from simlayer.runtime.world import World
from simlayer.tasks.context import Exchange
from simlayer.tasks.grading import Grade, reason_of
from simlayer.testing.agent import AgentUnderTest
from simlayer.testing.journal import Journal
from simlayer.testing.privacy import (
    hide_typed_passwords,
    redact_faults,
    redact_run,
    redacting_errors,
    without_secrets,
)
from simlayer.testing.report import AgentRun

_OUTAGES_IN_A_ROW = 8

# Takes the finished episode, the answer, the exchanges with the user, and the judge of rubrics.
Grader = Callable[[Simulation, str, Sequence[Exchange], ChatModel | None], Grade]


class Limits(Struct, frozen=True, kw_only=True):
    """What a run must stay within. Each field is the command-line option of its name."""

    timeout: float = 300.0
    max_calls: int = 100
    max_guesses: float = 0.2


class Runner:
    """Makes runs from any thread. A run is graded on the true values, and leaves here redacted.

    `identity` is whatever else a run's result depends on. It must hold no secret, since its digest is stored.
    """

    def __init__(
        self,
        world: World,
        agent: AgentUnderTest,
        limits: Limits,
        journal: Journal,
        redactor: Redactor,
        *,
        passwords: Sequence[str] = (),
        identity: Json = None,
        budget: int | None = None,
        judge: ChatModel | None = None,
        user: ChatModel | None = None,
    ) -> None:
        self.world, self._agent, self._journal, self._budget = world, agent, journal, budget
        self._config = RolloutConfig(
            **asdict(limits), real_time=True, judge=judge, user_model=user, partial_credit=False
        )
        self.identity = jsontext.digest([world.digest, limits, identity])
        self.redactor, self._passwords = redactor, passwords
        self._runs: dict[str, AgentRun] = {}
        self._lock = threading.RLock()
        self._outages = 0
        self._abandoned = False
        self.made = self.tokens = 0
        self.resumed: set[str] = set()
        self.stopped: str | None = None
        self.remote: Callable[[str, str, int, list[JsonObject]], AgentRun] | None = None  # `make`, on a cluster

    def known(self, task: str, seed: int, faults: list[JsonObject]) -> AgentRun | None:
        return self._journal.runs.get(self._key(task, seed, faults, 0))

    def run(self, task: str, condition: str, seed: int, faults: list[JsonObject], repeat: int = 0) -> AgentRun | None:
        """`None` if no more runs may be made. Runs that differ only in `repeat` are made separately."""
        key = self._key(task, seed, faults, repeat)
        with self._lock:
            if (known := self._runs.get(key) or self._journal.runs.get(key)) is not None:
                self.resumed |= {key} & self._journal.runs.keys()
                return replace(known, condition=condition, faults=faults)
            if not self.reserve_run():
                return None
        with redacting_errors(self.redactor):
            run = (self.remote or self.make)(task, condition, seed, faults)
        if self.remote:  # a node knows only the secrets of its own environment
            run = redact_run(run, self.world.tasks[task].prompt, self.redactor, self._passwords)
        with self._lock:
            if self._abandoned:  # its agent was killed, which says nothing about the agent
                return None
            self.tokens += run.tokens
            self._outages = self._outages + 1 if run.cut_short else 0
            if self._outages >= _OUTAGES_IN_A_ROW:
                self.stopped = (
                    self.stopped or f"{counted(self._outages, 'run')} in a row could not be made: {run.reason}"
                )
            if run.status == "failed" or not run.cut_short:  # `--resume` gives a failed run no second chance
                self._runs[key] = run
                self._journal.add(key, redact_faults(run, self.redactor))
        return run

    def reserve_run(self) -> bool:
        """Count one more run, if one may be made."""
        with self._lock:
            if self.made == self._budget:
                self.stopped = self.stopped or f"the budget of {counted(self._budget, 'run')} is spent"
            self.made += not self.stopped
            return not self.stopped

    def release_run(self) -> None:
        """Take back a run that was reserved, and in which the agent never started."""
        with self._lock:
            self.made -= 1

    def close(self) -> None:
        """Runs that are still under way are dropped."""
        with self._lock:
            self._abandoned = True
        self._agent.close()

    def _key(self, task: str, seed: int, faults: list[JsonObject], repeat: int) -> str:
        return jsontext.digest([self.identity, task, seed, without_secrets(self.redactor.redact(faults)), repeat])

    def make(self, name: str, condition: str, seed: int, faults: list[JsonObject]) -> AgentRun:
        """A new run, whatever the journal holds and the budget allows."""
        return self.play(self.world.start(task=name, seed=seed, faults=faults), condition, faults)

    def play(
        self, start: Simulation, condition: str, faults: list[JsonObject], grader: Grader | None = None
    ) -> AgentRun:
        """Let the agent play a task's episode. A `grader` gives the verdict in place of the simulation."""
        if self._abandoned:
            raise EpisodeOver("the test is over")
        began = time.monotonic()
        rollout = Rollout(start, replace(self._config, judge=None) if grader else self._config)
        attempt = self._agent.run(rollout)
        while attempt.ending.end == "finished" and rollout.follow_up(attempt.answer):
            attempt = self._agent.run(rollout)
        outcome = rollout.finish(attempt.answer, attempt.ending)
        sim, episode = rollout.sim, rollout.sim.episode
        if grader:
            outcome = self._regraded(outcome, grader, rollout, attempt.answer)
        run = AgentRun(
            task=rollout.task.id,
            condition=condition,
            seed=sim.config.seed,
            faults=faults,
            fired=rollout.fired_faults,
            status=outcome.status,
            end=outcome.end,
            reason=outcome.reason,
            checks=outcome.checks,
            answer=attempt.answer,
            steps=list(episode.steps),
            exchanges=list(rollout.user.exchanges),
            breaches=list(sim.violations),
            guesses=outcome.guesses,
            output=attempt.output,
            seconds=round(time.monotonic() - began, 3),
            tokens=attempt.tokens,
        )
        run = hide_typed_passwords(run, passwords_of(episode), self.redactor)
        return redact_run(run, rollout.task.prompt, self.redactor, self._passwords)

    def _regraded(self, outcome: Outcome, grader: Grader, rollout: Rollout, answer: str) -> Outcome:
        """Only how the run ended is kept of `outcome`."""
        if outcome.end in ("outage", "simulator"):
            return replace(outcome, status="inconclusive", checks=[])
        if outcome.end != "finished":
            return replace(outcome, checks=[])
        try:
            graded = grader(rollout.sim, answer, rollout.user.exchanges, self._config.judge)
        except SimlayerError as error:
            return Outcome("inconclusive", None, "simulator", str(error))
        return Outcome(graded.status, None, outcome.end, reason_of(graded), graded.checks)
