"""Making one run: from the journal if it is there, within the budget if it is not."""

import threading
import time
from collections.abc import Callable, Sequence

from msgspec import Struct
from msgspec.structs import asdict, replace

from simlayer.core import jsontext
from simlayer.core.jsontext import Json, JsonObject
from simlayer.core.redaction import Redactor
from simlayer.domains.typed_passwords import passwords_of
from simlayer.models.chat import ChatModel
from simlayer.runtime.rollout import EpisodeOver, Rollout, RolloutConfig
from simlayer.runtime.world import World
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
        self._lock = threading.Lock()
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
            if self.made == self._budget:
                self.stopped = self.stopped or f"the budget of {self._budget} runs is spent"
            if self.stopped:
                return None
            self.made += 1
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
                self.stopped = self.stopped or f"{self._outages} runs in a row could not be made: {run.reason}"
            if run.status == "failed" or not run.cut_short:  # `--resume` gives a failed run no second chance
                self._runs[key] = run
                self._journal.add(key, redact_faults(run, self.redactor))
        return run

    def close(self) -> None:
        """Runs that are still under way are dropped."""
        with self._lock:
            self._abandoned = True
        self._agent.close()

    def _key(self, task: str, seed: int, faults: list[JsonObject], repeat: int) -> str:
        return jsontext.digest([self.identity, task, seed, without_secrets(self.redactor.redact(faults)), repeat])

    def make(self, name: str, condition: str, seed: int, faults: list[JsonObject]) -> AgentRun:
        """A new run, whatever the journal holds and the budget allows."""
        if self._abandoned:
            raise EpisodeOver("the test is over")
        began = time.monotonic()
        rollout = Rollout(self.world.start(task=name, seed=seed, faults=faults), self._config)
        attempt = self._agent.run(rollout)
        while attempt.ending.end == "finished" and rollout.follow_up(attempt.answer):
            attempt = self._agent.run(rollout)
        outcome = rollout.finish(attempt.answer, attempt.ending)
        sim, episode = rollout.sim, rollout.sim.episode
        run = AgentRun(
            task=name,
            condition=condition,
            seed=seed,
            faults=faults,
            fired=sim.fired_faults,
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
