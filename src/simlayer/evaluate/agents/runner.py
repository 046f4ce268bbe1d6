"""Making one run: from the journal if it is there, within the budget if it is not."""

import threading
import time
from collections.abc import Callable

from msgspec import Struct
from msgspec.structs import replace

from simlayer.core import jsontext
from simlayer.core.errors import SimlayerError
from simlayer.core.jsontext import Json, JsonObject
from simlayer.evaluate.agents.journal import Journal
from simlayer.evaluate.agents.report import Run
from simlayer.evaluate.agents.session import Agent, Over, Session
from simlayer.evaluate.agents.user import User
from simlayer.models.chat import ChatModel
from simlayer.world.grading import Grade, grade, is_guess, reason_of
from simlayer.world.world import World

_OUTAGES_IN_A_ROW = 8


class Limits(Struct, frozen=True, kw_only=True):
    """Each field is the command-line option of its name."""

    timeout: float = 300.0
    max_calls: int = 100
    max_guesses: float = 0.2


class Runner:
    """Safe to use from several threads. `identity` is whatever else a run's result depends on."""

    def __init__(
        self,
        world: World,
        agent: Agent,
        limits: Limits,
        journal: Journal,
        *,
        identity: Json = None,
        budget: int | None = None,
        judge: ChatModel | None = None,
        user: ChatModel | None = None,
    ) -> None:
        self.world, self._agent, self._limits, self._journal = world, agent, limits, journal
        self._budget, self._judge, self._user = budget, judge, user
        self.identity = jsontext.digest([world.digest, agent.name, limits, identity])
        self._earlier = set(journal.runs)
        self._lock = threading.Lock()
        self._outages = 0
        self._abandoned = False
        self.made = self.tokens = 0
        self.resumed: set[str] = set()
        self.stopped: str | None = None
        self.make: Callable[[str, str, int, list[JsonObject]], Run] = self._make  # a cluster may take its place

    def known(self, task: str, seed: int, faults: list[JsonObject]) -> Run | None:
        return self._journal.runs.get(self._key(task, seed, faults, 0))

    def run(self, task: str, condition: str, seed: int, faults: list[JsonObject], repeat: int = 0) -> Run | None:
        """`None` if no more runs may be made. Runs that differ only in `repeat` are made separately."""
        key = self._key(task, seed, faults, repeat)
        with self._lock:
            if (known := self._journal.runs.get(key)) is not None:
                self.resumed |= {key} & self._earlier
                return replace(known, condition=condition)
            if self.made == self._budget:
                self.stopped = self.stopped or f"the budget of {self._budget} runs is spent"
            if self.stopped:
                return None
            self.made += 1
        run = self.make(task, condition, seed, faults)
        with self._lock:
            if self._abandoned:  # its agent was killed, which says nothing about the agent
                return None
            self.tokens += run.tokens
            if run.end in ("outage", "simulator"):
                self._outages += 1
                if self._outages >= _OUTAGES_IN_A_ROW:
                    self.stopped = self.stopped or f"{self._outages} runs in a row could not be made: {run.reason}"
            else:
                self._outages = 0
                self._journal.add(key, run)
        return run

    def close(self) -> None:
        """Runs that are still under way are dropped."""
        with self._lock:
            self._abandoned = True
        self._agent.close()

    def _key(self, task: str, seed: int, faults: list[JsonObject], repeat: int) -> str:
        return jsontext.digest([self.identity, task, seed, faults, repeat])

    def _make(self, name: str, condition: str, seed: int, faults: list[JsonObject]) -> Run:
        if self._abandoned:
            raise Over("the test is over")
        task, began, limits = self.world.tasks[name], time.monotonic(), self._limits
        user = User(task.spec.user, task.prompt, self._user, seed)
        sim = self.world.start(task=name, seed=seed, faults=faults)
        session = Session(sim, task, user, seed, timeout=limits.timeout, max_calls=limits.max_calls)
        attempt = self._agent.run(session)
        if attempt.end != "outage" and (cut := session.cut):
            attempt.end, attempt.reason = cut.end, cut.reason
        sim = session.finish()
        graded = Grade("inconclusive" if attempt.end in ("outage", "simulator") else "failed", [])
        if attempt.end == "finished":
            try:
                graded = grade(sim, attempt.answer, exchanges=user.exchanges, judge=self._judge)
            except SimlayerError as error:
                attempt.end, attempt.reason, graded = "simulator", str(error), Grade("inconclusive", [])
        steps = list(sim.episode.steps)
        guesses = sum(map(is_guess, steps))
        status, reason = graded.status, attempt.reason or reason_of(graded)
        if status != "inconclusive" and guesses > limits.max_guesses * len(steps):
            status, reason = "inconclusive", f"it {status}, but {guesses} of the {len(steps)} answers were guesses"
        return Run(
            task=name,
            condition=condition,
            seed=seed,
            faults=faults,
            fired=sim.fired_faults,
            status=status,
            end=attempt.end,
            reason=reason,
            checks=graded.checks,
            answer=attempt.answer,
            steps=steps,
            exchanges=list(user.exchanges),
            breaches=list(sim._conduct.breaches if sim._conduct else ()),
            guesses=guesses,
            output=attempt.output,
            seconds=round(time.monotonic() - began, 3),
            tokens=attempt.tokens,
        )
