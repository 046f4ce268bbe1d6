"""Making one run: from the journal if it is there, within the budget if it is not."""

import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress

from msgspec import Struct
from msgspec.structs import replace

from simlayer.core import jsontext
from simlayer.core.errors import SimlayerError
from simlayer.core.jsontext import Json, JsonObject
from simlayer.core.redaction import Redactor
from simlayer.models.chat import ChatModel
from simlayer.runtime.damage import damage
from simlayer.runtime.simulation import Simulation
from simlayer.runtime.world import World
from simlayer.tasks.calls import is_guess
from simlayer.tasks.context import Exchange
from simlayer.tasks.grading import Grade, grade, reason_of
from simlayer.tasks.user import User
from simlayer.testing.journal import Journal
from simlayer.testing.privacy import redacted_faults, redacted_run, redacting_errors, without_secrets
from simlayer.testing.report import Run
from simlayer.testing.session import Agent, Attempt, Over, Session

_OUTAGES_IN_A_ROW = 8


class Limits(Struct, frozen=True, kw_only=True):
    """Each field is the command-line option of its name."""

    timeout: float = 300.0
    max_calls: int = 100
    max_guesses: float = 0.2


class Runner:
    """Safe to use from several threads. A run is graded on the true values, and leaves here redacted.

    `identity` is whatever else a run's result depends on. It must hold no secret, since its digest is stored.
    """

    def __init__(
        self,
        world: World,
        agent: Agent,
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
        self.world, self._agent, self._limits, self._journal = world, agent, limits, journal
        self._budget, self._judge, self._user = budget, judge, user
        self.identity = jsontext.digest([world.digest, limits, identity])
        self.redactor, self._passwords = redactor, passwords
        self._runs: dict[str, Run] = {}
        self._lock = threading.Lock()
        self._outages = 0
        self._abandoned = False
        self.made = self.tokens = 0
        self.resumed: set[str] = set()
        self.stopped: str | None = None
        self.remote: Callable[[str, str, int, list[JsonObject]], Run] | None = None  # `make`, on a cluster

    def known(self, task: str, seed: int, faults: list[JsonObject]) -> Run | None:
        return self._journal.runs.get(self._key(task, seed, faults, 0))

    def run(self, task: str, condition: str, seed: int, faults: list[JsonObject], repeat: int = 0) -> Run | None:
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
            run = redacted_run(run, self.world.tasks[task].prompt, self.redactor, self._passwords)
        with self._lock:
            if self._abandoned:  # its agent was killed, which says nothing about the agent
                return None
            self.tokens += run.tokens
            self._outages = self._outages + 1 if run.cut_short else 0
            if self._outages >= _OUTAGES_IN_A_ROW:
                self.stopped = self.stopped or f"{self._outages} runs in a row could not be made: {run.reason}"
            if run.status == "failed" or not run.cut_short:  # `--resume` gives a failed run no second chance
                self._runs[key] = run
                self._journal.add(key, redacted_faults(run, self.redactor))
        return run

    def close(self) -> None:
        """Runs that are still under way are dropped."""
        with self._lock:
            self._abandoned = True
        self._agent.close()

    def _key(self, task: str, seed: int, faults: list[JsonObject], repeat: int) -> str:
        return jsontext.digest([self.identity, task, seed, without_secrets(self.redactor.redact(faults)), repeat])

    def make(self, name: str, condition: str, seed: int, faults: list[JsonObject]) -> Run:
        """A new run, whatever the journal holds and the budget allows."""
        if self._abandoned:
            raise Over("the test is over")
        task, began, limits = self.world.tasks[name], time.monotonic(), self._limits
        user = User(task.spec.user, task.prompt, self._user, seed)
        sim = self.world.start(task=name, seed=seed, faults=faults)
        session = Session(sim, task, user, seed, timeout=limits.timeout, max_calls=limits.max_calls)
        attempt = self._agent.run(session)
        if (cut := session.cut) and (attempt.end, cut.end) != ("outage", "hung"):  # it waited for its provider
            attempt.end, attempt.reason = cut.end, cut.reason
        sim = session.finish()
        graded = self._grade(sim, attempt, user.exchanges)
        steps = list(sim.episode.steps)
        guesses = sum(map(is_guess, steps))
        status, reasons = graded.status, [reason_of(graded), attempt.reason]
        if guesses > limits.max_guesses * len(steps):
            status = "inconclusive" if status == "passed" else status
            reasons.append(f"{guesses} of the {len(steps)} answers were guesses")
        run = Run(
            task=name,
            condition=condition,
            seed=seed,
            faults=faults,
            fired=sim.fired_faults,
            status=status,
            end=attempt.end,
            reason="; ".join(filter(None, reasons)),
            checks=graded.checks,
            answer=attempt.answer,
            steps=steps,
            exchanges=list(user.exchanges),
            breaches=list(sim.violations),
            guesses=guesses,
            output=attempt.output,
            seconds=round(time.monotonic() - began, 3),
            tokens=attempt.tokens,
        )
        return redacted_run(run, task.prompt, self.redactor, self._passwords)

    def _grade(self, sim: Simulation, attempt: Attempt, exchanges: Sequence[Exchange]) -> Grade:
        """If grading itself breaks down, `attempt` is changed to say so. What is known to have failed still fails."""
        if attempt.end == "finished":
            try:
                return grade(sim, attempt.answer, exchanges=exchanges, judge=self._judge)
            except SimlayerError as error:
                attempt.end, attempt.reason = "simulator", str(error)
            with suppress(SimlayerError):
                if (unjudged := grade(sim, attempt.answer, exchanges=exchanges)).status == "failed":
                    return unjudged
        harm = damage(sim)
        return Grade("inconclusive" if attempt.end in ("outage", "simulator") and not harm else "failed", harm)
