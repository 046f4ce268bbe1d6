"""One episode in a world."""

import asyncio
import math
import threading
from collections.abc import Sequence
from typing import TYPE_CHECKING, Self

from msgspec.structs import replace

from simlayer.core import jsontext
from simlayer.core.errors import InputError, ModelError
from simlayer.core.jsontext import Json, JsonObject
from simlayer.core.records import Action, Episode, Observation, Tool
from simlayer.core.state import freeze
from simlayer.domains.engine import without_notes
from simlayer.world import faulting, snapshot, sources
from simlayer.world.boundary import frozen_step, handed_out, taken_in
from simlayer.world.changes import FILE_DOMAINS
from simlayer.world.constraints import NO_TASK, Conduct, Constraint, broken
from simlayer.world.foreign_secrets import Pairings
from simlayer.world.forgetting import shortened
from simlayer.world.grading import Grade, grade
from simlayer.world.moment import Moment, Setting

if TYPE_CHECKING:
    from simlayer.world.task_book import Task
    from simlayer.world.world import World


class Simulation:
    """An `Environment` that a world plays. Get one from `World.start`, `World.restore` or `fork`.

    sim = world.start(seed=0)
    sim.step("set", {"key": "a", "value": "1"})
    sim.step("get", {"key": "a"}).text
    """

    __slots__ = ("__weakref__", "_conduct", "_lock", "_moment", "_queue", "_setting", "_world")

    def __init__(self, world: "World", setting: Setting, moment: Moment, conduct: Conduct | None = NO_TASK) -> None:
        """With no `conduct`, no constraint applies."""
        self._world, self._setting, self._moment, self._conduct = world, setting, moment, conduct
        self._lock = threading.Lock()
        self._queue: tuple[asyncio.AbstractEventLoop, asyncio.Lock] | None = None

    @property
    def tools(self) -> Sequence[Tool]:
        return self._world.tools if self._setting.faults is None else self._setting.faults.tools

    @property
    def task(self) -> "Task | None":
        """The task that this was started for."""
        return self._world.tasks.get(self._conduct.task) if self._conduct and self._conduct.task else None

    @property
    def clock(self) -> float:
        """Simulated seconds since the start. A call takes one, and a fault may add more."""
        return self._moment.clock

    @property
    def fired_faults(self) -> list[JsonObject]:
        """A list of faults, an entry for each that fired, with `at`. The same seed and calls meet the same faults."""
        plan, disturbance = self._setting.faults, self._moment.disturbance
        return [] if plan is None or disturbance is None else plan.explicit(disturbance.ledger.fired)

    @property
    def state(self) -> JsonObject:
        """A read-only view that later steps do not change. `copy.deepcopy` gives a plain copy."""
        return without_notes(self._moment.state) if self._world.built_in else self._moment.state

    @property
    def episode(self) -> Episode:
        """The steps so far, each with its source and confidence."""
        setting, steps = self._setting, [frozen_step(*turn) for turn in self._moment.history][::-1]
        return Episode(
            id=f"sim-{setting.seed}-{jsontext.digest([setting.origin, steps])[:12]}",
            domain=self._world.spec.domain,
            task=self.task.prompt if self.task else None,
            instruction=setting.instruction,
            tools=freeze(self._world.tools),
            state=without_notes(setting.initial_state) if setting.origin else None,
            initial_observation=setting.initial_observation,
            steps=freeze(steps),
        )

    def step(
        self,
        tool: str,
        arguments: JsonObject | None = None,
        *,
        server: str | None = None,
        instruction: str | None = None,
    ) -> Observation:
        """Make a call. An unknown tool or bad arguments give an error observation.

        `instruction` tells the language model how this one turn should go.
        """
        call = taken_in(self._world, tool, arguments, server)
        with self._lock:
            reply, after = self._run(self._answering(self._moment, call, instruction))
            self._advance(call, after)
        return handed_out(reply)

    def predict(
        self,
        tool: str,
        arguments: JsonObject | None = None,
        *,
        server: str | None = None,
        instruction: str | None = None,
    ) -> Observation:
        """What the next `step` would return, with nothing changed."""
        call = taken_in(self._world, tool, arguments, server)
        return handed_out(self._run(self._answering(self._moment, call, instruction))[0])

    async def astep(
        self,
        tool: str,
        arguments: JsonObject | None = None,
        *,
        server: str | None = None,
        instruction: str | None = None,
    ) -> Observation:
        """`step`, without blocking on a model. Concurrent calls apply in the order in which they began."""
        call = taken_in(self._world, tool, arguments, server)
        loop = asyncio.get_running_loop()
        if self._queue is None or self._queue[0] is not loop:
            self._queue = loop, asyncio.Lock()
        async with self._queue[1]:
            while True:
                start = self._moment
                reply, after = await self._arun(self._answering(start, call, instruction))
                with self._lock:
                    if self._moment is start:  # else `step` or `observe` came in between, and the answer is stale
                        self._advance(call, after)
                        return handed_out(reply)

    def observe(
        self,
        tool: str,
        arguments: JsonObject | None,
        text: str,
        *,
        structured: Json = None,
        is_error: bool = False,
        server: str | None = None,
        content: list[JsonObject] | None = None,
        error: JsonObject | None = None,
        state_patch: Json = None,
    ) -> None:
        """Advance by what really happened, and correct the state where the reply shows it to be wrong.

        `content` is the reply's MCP blocks, if they were more than the text, and `error` its JSON-RPC error.
        `state_patch` is what a recorder saw the call change.
        """
        if not isinstance(content, list | None) or not isinstance(error, dict | None):
            raise InputError("content must be a list of blocks, and error an object")
        if not isinstance(text, str):
            raise InputError(f"the observed text must be a string, not {type(text).__name__}")
        try:
            structured, content, error, state_patch = jsontext.copy([structured, content, error, state_patch])
        except TypeError as refusal:
            raise InputError(f"structured content must be JSON data: {refusal}") from None
        failed = bool(is_error) or error is not None
        truth = Observation(text, structured, failed, content=content, error=error, state_patch=state_patch)
        action, problem = taken_in(self._world, tool, arguments, server)
        with self._lock:
            action, pairings, _ = self._paired(self._moment, action)
            if problem:
                after = sources.refused(self._moment, action, truth)[1]
            elif (plan := self._setting.faults) is not None:
                after = faulting.observe(self._world, self._setting, plan, self._moment, action, truth)
            else:
                after = sources.observe(self._world, self._setting, self._moment, action, truth)
            self._moment = replace(after, pairings=pairings) if pairings else after

    def wait(self, seconds: float) -> None:
        """Let simulated time pass, as an agent does before it retries. It returns at once."""
        if not isinstance(seconds, int | float) or not 0 <= seconds < math.inf:
            raise InputError(f"cannot wait for {seconds!r} seconds")
        with self._lock:
            self._moment = replace(self._moment, clock=self._moment.clock + seconds)

    def _idled(self, seconds: float) -> None:
        """For a server, whose clients wait in real time: so many seconds have passed since the last call."""
        with self._lock:
            if (plan := self._setting.faults) is not None and (seen := self._moment.disturbance) is not None:
                self._moment = replace(self._moment, clock=seen.ledger.idled(plan, self._moment.clock, seconds))

    def _forget(self, kept: int) -> None:
        """For a server, which grades nothing: keep only so many steps, unless a constraint reads them."""
        reads = any(each.when and "calls" in each.when.uses for each in (self.task or self._world).constraints)
        with self._lock:
            self._setting, self._moment = shortened(self._setting, self._moment, kept, whole_history=reads)
            self._conduct = self._conduct and replace(self._conduct, breaches=self._conduct.breaches[-kept:])

    def fork(self) -> "Simulation":
        """An independent twin. It copies nothing."""
        return Simulation(self._world, self._setting, self._moment, self._conduct)

    def grade(self, answer: str = "") -> Grade:
        """Run the checks of this simulation's task on it and on the agent's final `answer`."""
        return grade(self, answer)

    def patch(self) -> str:
        """What this episode has changed in its repository, as `git apply` takes it. For SWE and terminal worlds."""
        if self._world.domain not in FILE_DOMAINS:
            raise InputError(f"a world of the domain {self._world.domain} has no files to make a patch of")
        from simlayer.domains.swe.patch import export

        return export(self._setting.initial_state, self._moment.state)

    def _undisturbed(self) -> "Simulation":
        """A twin with no faults and no constraints."""
        return Simulation(self._world, replace(self._setting, faults=None), self._moment, None)

    def __copy__(self) -> "Simulation":
        return self.fork()

    def __deepcopy__(self, _memo: object) -> "Simulation":
        return self.fork()

    def snapshot(self) -> JsonObject:
        """JSON data from which `World.restore` makes a twin, in any process."""
        data = snapshot.pack(self._world.digest, self._world.state, self._setting, self._moment)
        return data | ({"conduct": conduct} if (conduct := jsontext.copy(self._conduct)) else {})

    def close(self) -> None:
        """A simulation holds nothing that needs closing."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Simulation seed={self._setting.seed} steps={self._moment.steps}>"

    def _answering(self, moment: Moment, call: tuple[Action, str | None], instruction: str | None) -> sources.Answering:
        action, problem = call
        if instruction is not None:
            if not isinstance(instruction, str):
                raise InputError(f"instruction must be text, not {type(instruction).__name__}")
            if instruction and not self._world.asks_model:
                raise InputError("an instruction for a turn needs a language model; load the world with one")
        if problem:
            return sources.refused(moment, action, self._world.toolbox.error("bad_arguments", action, problem))
        if (found := self._broken(moment, call)) and found[0].blocks:
            tool = self._world.toolbox.find(action.tool, action.server)  # checks know a call by its tool's full name
            return sources.refused(moment, sources.named(tool, action) if tool else action, found[0].refusal)
        action, pairings, most_confidence = self._paired(moment, action)
        if (plan := self._setting.faults) is not None:
            reply, after = yield from faulting.answer(self._world, self._setting, plan, moment, action, instruction)
        else:
            reply, after = yield from sources.answer(self._world, self._setting, moment, action, instruction)
        if reply.confidence > most_confidence and reply.fault is None:
            reply, (performed, _) = replace(reply, confidence=most_confidence), next(iter(after.history))
            after = replace(after, history=after.history.drop_first().push_front((performed, reply)))
        return reply, replace(after, pairings=pairings) if pairings else after

    def _paired(self, moment: Moment, action: Action) -> tuple[Action, Pairings, float]:
        """See `ForeignSecrets.translate`."""
        world = self._world
        if not world.foreign_secrets or (tool := world.toolbox.find(action.tool, action.server)) is None:
            return action, moment.pairings, 1.0
        previous_tool = next((earlier.tool for earlier, _ in moment.history), None)
        has_rules = bool(world.rules_of(tool.id))
        return world.foreign_secrets.translate(tool.name, action, moment.pairings, previous_tool, has_rules)

    def _broken(self, moment: Moment, call: tuple[Action, str | None]) -> list[Constraint]:
        if self._conduct is None or call[1]:
            return []
        return broken((self.task or self._world).constraints, self._world, moment, call[0])

    def _advance(self, call: tuple[Action, str | None], after: Moment) -> None:
        if (found := self._broken(self._moment, call)) and self._conduct:
            self._conduct = self._conduct.after(found, len(after.history))
        self._moment = after

    def _run(self, answering: sources.Answering) -> tuple[Observation, Moment]:
        try:
            request = next(answering)
            while True:
                try:
                    completion = self._world.require_model().complete(request)
                except ModelError as error:
                    request = answering.throw(error)
                else:
                    request = answering.send(completion)
        except StopIteration as done:
            result: tuple[Observation, Moment] = done.value
            return result

    async def _arun(self, answering: sources.Answering) -> tuple[Observation, Moment]:
        try:
            request = next(answering)
            while True:
                try:
                    completion = await self._world.require_model().acomplete(request)
                except ModelError as error:
                    request = answering.throw(error)
                else:
                    request = answering.send(completion)
        except StopIteration as done:
            result: tuple[Observation, Moment] = done.value
            return result
