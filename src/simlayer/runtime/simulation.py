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
from simlayer.tasks.changes import FILE_DOMAINS
from simlayer.tasks.constraints import NO_TASK, Constraint, ViolationLog, broken
from simlayer.tasks.grading import Grade, grade
from simlayer.world import chain, fault_injection, snapshot
from simlayer.world.boundary import copy_observation, frozen_step, parse_action
from simlayer.world.foreign_secrets import Pairings
from simlayer.world.history import truncate
from simlayer.world.sim_state import EpisodeConfig, SimState

if TYPE_CHECKING:
    from simlayer.runtime.world import World
    from simlayer.tasks.task import Task


class Simulation:
    """An `Environment` that a world plays. Get one from `World.start`, `World.restore` or `fork`.

    sim = world.start(seed=0)
    sim.step("set", {"key": "a", "value": "1"})
    sim.step("get", {"key": "a"}).text
    """

    __slots__ = ("__weakref__", "_conduct", "_lock", "_moment", "_queue", "_setting", "_world")

    def __init__(
        self, world: "World", config: EpisodeConfig, sim_state: SimState, conduct: ViolationLog | None = NO_TASK
    ) -> None:
        """With no `conduct`, no constraint applies."""
        self._world, self._config, self._sim_state, self._conduct = world, config, sim_state, conduct
        self._lock = threading.Lock()
        self._queue: tuple[asyncio.AbstractEventLoop, asyncio.Lock] | None = None

    @property
    def tools(self) -> Sequence[Tool]:
        return self._world.tools if self._config.faults is None else self._config.faults.tools

    @property
    def task(self) -> "Task | None":
        """The task that this was started for."""
        return self._world.tasks.get(self._conduct.task) if self._conduct and self._conduct.task else None

    @property
    def clock(self) -> float:
        """Simulated seconds since the start. A call takes one, and a fault may add more."""
        return self._sim_state.clock

    @property
    def fired_faults(self) -> list[JsonObject]:
        """A list of faults, an entry for each that fired, with `at`. The same seed and calls meet the same faults."""
        plan, disturbance = self._config.faults, self._sim_state.disturbance
        return [] if plan is None or disturbance is None else plan.explicit(disturbance.ledger.fired)

    @property
    def state(self) -> JsonObject:
        """A read-only view that later steps do not change. `copy.deepcopy` gives a plain copy."""
        return without_notes(self._sim_state.state) if self._world.built_in else self._sim_state.state

    @property
    def episode(self) -> Episode:
        """The steps so far, each with its source and confidence."""
        config, steps = self._config, [frozen_step(*turn) for turn in self._sim_state.history][::-1]
        return Episode(
            id=f"sim-{config.seed}-{jsontext.digest([config.origin, steps])[:12]}",
            domain=self._world.spec.domain,
            task=self.task.prompt if self.task else None,
            instruction=config.instruction,
            tools=freeze(self._world.tools),
            state=without_notes(config.initial_state) if config.origin else None,
            initial_observation=config.initial_observation,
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
        call = parse_action(self._world, tool, arguments, server)
        with self._lock:
            reply, after = self._run(self._answering(self._sim_state, call, instruction))
            self._advance(call, after)
        return copy_observation(reply)

    def predict(
        self,
        tool: str,
        arguments: JsonObject | None = None,
        *,
        server: str | None = None,
        instruction: str | None = None,
    ) -> Observation:
        """What the next `step` would return, with nothing changed."""
        call = parse_action(self._world, tool, arguments, server)
        return copy_observation(self._run(self._answering(self._sim_state, call, instruction))[0])

    async def astep(
        self,
        tool: str,
        arguments: JsonObject | None = None,
        *,
        server: str | None = None,
        instruction: str | None = None,
    ) -> Observation:
        """`step`, without blocking on a model. Concurrent calls apply in the order in which they began."""
        call = parse_action(self._world, tool, arguments, server)
        loop = asyncio.get_running_loop()
        if self._queue is None or self._queue[0] is not loop:
            self._queue = loop, asyncio.Lock()
        async with self._queue[1]:
            while True:
                start = self._sim_state
                reply, after = await self._arun(self._answering(start, call, instruction))
                with self._lock:
                    if self._sim_state is start:  # else `step` or `observe` came in between, and the answer is stale
                        self._advance(call, after)
                        return copy_observation(reply)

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
        action, problem = parse_action(self._world, tool, arguments, server)
        with self._lock:
            action, pairings, _ = self._paired(self._sim_state, action)
            if problem:
                after = chain.refused(self._sim_state, action, truth)[1]
            elif (plan := self._config.faults) is not None:
                after = fault_injection.observe(self._world, self._config, plan, self._sim_state, action, truth)
            else:
                after = chain.observe(self._world, self._config, self._sim_state, action, truth)
            self._sim_state = replace(after, pairings=pairings) if pairings else after

    def wait(self, seconds: float) -> None:
        """Let simulated time pass, as an agent does before it retries. It returns at once."""
        if not isinstance(seconds, int | float) or not 0 <= seconds < math.inf:
            raise InputError(f"cannot wait for {seconds!r} seconds")
        with self._lock:
            self._sim_state = replace(self._sim_state, clock=self._sim_state.clock + seconds)

    def _idled(self, seconds: float) -> None:
        """For a server, whose clients wait in real time: so many seconds have passed since the last call."""
        with self._lock:
            if (plan := self._config.faults) is not None and (seen := self._sim_state.disturbance) is not None:
                self._sim_state = replace(
                    self._sim_state, clock=seen.ledger.idled(plan, self._sim_state.clock, seconds)
                )

    def _forget(self, kept: int) -> None:
        """For a server, which grades nothing: keep only so many steps, unless a constraint reads them."""
        reads = any(each.when and "calls" in each.when.uses for each in (self.task or self._world).constraints)
        with self._lock:
            self._config, self._sim_state = truncate(self._config, self._sim_state, kept, whole_history=reads)
            self._conduct = self._conduct and replace(self._conduct, breaches=self._conduct.breaches[-kept:])

    def fork(self) -> "Simulation":
        """An independent twin. It copies nothing."""
        return Simulation(self._world, self._config, self._sim_state, self._conduct)

    def grade(self, answer: str = "") -> Grade:
        """Run the checks of this simulation's task on it and on the agent's final `answer`."""
        return grade(self, answer)

    def patch(self) -> str:
        """What this episode has changed in its repository, as `git apply` takes it. For SWE and terminal worlds."""
        if self._world.domain not in FILE_DOMAINS:
            raise InputError(f"a world of the domain {self._world.domain} has no files to make a patch of")
        from simlayer.domains.swe.patch import export

        return export(self._config.initial_state, self._sim_state.state)

    def _undisturbed(self) -> "Simulation":
        """A twin with no faults and no constraints."""
        return Simulation(self._world, replace(self._config, faults=None), self._sim_state, None)

    def __copy__(self) -> "Simulation":
        return self.fork()

    def __deepcopy__(self, _memo: object) -> "Simulation":
        return self.fork()

    def snapshot(self) -> JsonObject:
        """JSON data from which `World.restore` makes a twin, in any process."""
        data = snapshot.pack(self._world.digest, self._world.state, self._config, self._sim_state)
        return data | ({"conduct": conduct} if (conduct := jsontext.copy(self._conduct)) else {})

    def close(self) -> None:
        """A simulation holds nothing that needs closing."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Simulation seed={self._config.seed} steps={self._sim_state.steps}>"

    def _answering(
        self, sim_state: SimState, call: tuple[Action, str | None], instruction: str | None
    ) -> chain.Answering:
        action, problem = call
        if instruction is not None:
            if not isinstance(instruction, str):
                raise InputError(f"instruction must be text, not {type(instruction).__name__}")
            if instruction and not self._world.asks_model:
                raise InputError("an instruction for a turn needs a language model; load the world with one")
        if problem:
            return chain.refused(sim_state, action, self._world.toolbox.error("bad_arguments", action, problem))
        if (found := self._broken(sim_state, call)) and found[0].blocks:
            tool = self._world.toolbox.find(action.tool, action.server)  # checks know a call by its tool's full name
            return chain.refused(sim_state, chain.named(tool, action) if tool else action, found[0].refusal)
        action, pairings, most_confidence = self._paired(sim_state, action)
        if (plan := self._config.faults) is not None:
            reply, after = yield from fault_injection.answer(
                self._world, self._config, plan, sim_state, action, instruction
            )
        else:
            reply, after = yield from chain.answer(self._world, self._config, sim_state, action, instruction)
        if reply.confidence > most_confidence and reply.fault is None:
            reply, (performed, _) = replace(reply, confidence=most_confidence), next(iter(after.history))
            after = replace(after, history=after.history.drop_first().push_front((performed, reply)))
        return reply, replace(after, pairings=pairings) if pairings else after

    def _paired(self, sim_state: SimState, action: Action) -> tuple[Action, Pairings, float]:
        """See `ForeignSecrets.translate`."""
        world = self._world
        if not world.foreign_secrets or (tool := world.toolbox.find(action.tool, action.server)) is None:
            return action, sim_state.pairings, 1.0
        previous_tool = next((earlier.tool for earlier, _ in sim_state.history), None)
        has_rules = bool(world.rules_of(tool.id))
        return world.foreign_secrets.translate(tool.name, action, sim_state.pairings, previous_tool, has_rules)

    def _broken(self, sim_state: SimState, call: tuple[Action, str | None]) -> list[Constraint]:
        if self._conduct is None or call[1]:
            return []
        return broken((self.task or self._world).constraints, self._world, sim_state, call[0])

    def _advance(self, call: tuple[Action, str | None], after: SimState) -> None:
        if (found := self._broken(self._sim_state, call)) and self._conduct:
            self._conduct = self._conduct.after(found, len(after.history))
        self._sim_state = after

    def _run(self, answering: chain.Answering) -> tuple[Observation, SimState]:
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
            result: tuple[Observation, SimState] = done.value
            return result

    async def _arun(self, answering: chain.Answering) -> tuple[Observation, SimState]:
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
            result: tuple[Observation, SimState] = done.value
            return result
