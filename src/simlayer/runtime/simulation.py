"""One episode in a world."""

import asyncio
import math
import threading
from collections.abc import Sequence
from typing import Self

from msgspec.structs import replace

from simlayer.core import jsontext
from simlayer.core.errors import InputError
from simlayer.core.jsontext import Json, JsonObject
from simlayer.core.records import Action, Episode, Observation, Tool
from simlayer.core.state import freeze
from simlayer.domains.engine import without_notes
from simlayer.domains.typed_passwords import typed_passwords
from simlayer.tasks.changes import FILE_DOMAINS
from simlayer.tasks.constraints import Constraint, Violation, broken, saved_violations
from simlayer.tasks.grading import Grade, grade
from simlayer.tasks.task import Task
from simlayer.world import chain, snapshot, stepping, transitions
from simlayer.world.boundary import copy_observation, frozen_step
from simlayer.world.definition import WorldDefinition
from simlayer.world.history import truncate
from simlayer.world.sim_state import EpisodeConfig, SimState


class Simulation:
    """One episode in a world, as an `Environment`. Get one from `World.start`, `World.restore` or `fork`.

    Where two servers have a tool of the same name, pass `server="name"` or call `"name/tool"`. `state`, `episode` and
    `tools` are read-only views that later steps do not change.
    """

    __slots__ = (
        "__weakref__",
        "_constraints",
        "_lock",
        "_queue",
        "_task",
        "config",
        "failure",
        "sim_state",
        "violations",
        "world",
    )

    def __init__(
        self,
        world: WorldDefinition,
        config: EpisodeConfig,
        sim_state: SimState,
        task: Task | None = None,
        constraints: Sequence[Constraint] = (),
        violations: tuple[Violation, ...] = (),
    ) -> None:
        self.world, self.config, self.sim_state, self.violations = world, config, sim_state, violations
        self._task, self._constraints = task, constraints
        self.failure: Exception | None = None  # the simulator's own, once it was raised into an agent's tool code
        self._lock = threading.Lock()
        self._queue: tuple[asyncio.AbstractEventLoop, asyncio.Lock] | None = None

    sandboxed = True  # no call can do harm

    @property
    def domain(self) -> str:
        """The name of the world's domain."""
        return self.world.domain

    @property
    def episode_fields(self) -> JsonObject:
        """What a recording that began now would keep besides the tools and steps."""
        config = self.config
        state = self.state if self.sim_state.steps else without_notes(config.initial_state) if config.origin else None
        return {"state": state, "instruction": config.instruction, "initial_observation": config.initial_observation}

    @property
    def tools(self) -> Sequence[Tool]:
        """The MCP definitions of the tools, with any arguments that a fault adds."""
        return self.world.tools if self.config.faults is None else self.config.faults.tools

    @property
    def task(self) -> Task | None:
        """The task that `World.start` was given, if any."""
        return self._task

    @property
    def clock(self) -> float:
        """Simulated seconds since the start. A call takes one, and a fault may add more."""
        return self.sim_state.clock

    @property
    def fired_faults(self) -> list[JsonObject]:
        """The faults that have fired, each as an entry with `at`. With the same seed, `World.start` repeats them."""
        plan, fault_state = self.config.faults, self.sim_state.faults
        return [] if plan is None or fault_state is None else plan.explicit(fault_state.counters.fired)

    @property
    def state(self) -> JsonObject:
        """The world's state now, as a read-only `dict` that later steps do not change.

        `copy.deepcopy` gives a copy that you can change. The first reading after a write to a large map or list takes
        time in proportion to that container's length.
        """
        return without_notes(self.sim_state.state) if self.world.built_in else self.sim_state.state

    @property
    def episode(self) -> Episode:
        """The steps so far, each with its source and confidence."""
        config, steps = self.config, [frozen_step(*turn) for turn in self.sim_state.history][::-1]
        return Episode(
            id=f"sim-{config.seed}-{jsontext.digest([config.origin, steps])[:12]}",
            domain=self.world.spec.domain,
            task=self.task.prompt if self.task else None,
            instruction=config.instruction,
            tools=freeze(self.world.tools),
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
        """Make a call and return its reply. A step that raises changes nothing.

        An agent's mistake, such as bad arguments or an unlisted tool, gives an error observation, also in strict mode.

        Args:
            tool: The tool's name.
            arguments: The call's arguments, as a JSON object.
            server: The tool's server, if the name is ambiguous.
            instruction: Tells the language model how this one call should go.

        Returns:
            The reply, with the source that gave it and its confidence.

        Raises:
            Unanswerable: No permitted source can answer.
            ModelError: The language model cannot be reached.
        """
        call = self.world.parse_call(tool, arguments, server)
        with self._lock:
            reply, after = stepping.run(self.world, self._answering(self.sim_state, call, instruction))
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
        """Return what the next `step` would, faults included. No state, counter, clock or random stream moves.

        It takes the arguments of `step`, and raises what `step` raises.
        """
        call = self.world.parse_call(tool, arguments, server)
        return copy_observation(stepping.run(self.world, self._answering(self.sim_state, call, instruction))[0])

    async def astep(
        self,
        tool: str,
        arguments: JsonObject | None = None,
        *,
        server: str | None = None,
        instruction: str | None = None,
    ) -> Observation:
        """`step`, without blocking on a model. Concurrent calls apply in the order in which they began."""
        call = self.world.parse_call(tool, arguments, server)
        loop = asyncio.get_running_loop()
        if self._queue is None or self._queue[0] is not loop:
            self._queue = loop, asyncio.Lock()
        async with self._queue[1]:
            while True:
                start = self.sim_state
                reply, after = await stepping.arun(self.world, self._answering(start, call, instruction))
                with self._lock:
                    if self.sim_state is start:  # else `step` or `observe` came in between, and the answer is stale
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
        """Advance by a call and the reply that the real environment gave, and correct the state where they disagree.

        It asks no model and fires no fault, though faults count the call.

        Args:
            tool: The tool's name.
            arguments: The call's arguments, as a JSON object.
            text: The reply's text.
            structured: Its structured content.
            is_error: Whether it was flagged as an error.
            server: The tool's server, if the name is ambiguous.
            content: Its MCP blocks, if they were more than the text.
            error: Its JSON-RPC error.
            state_patch: What a recorder saw the call change, as a JSON Patch.

        Raises:
            InputError: A part of the reply has the wrong type, or is not JSON data.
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
        action, problem = self.world.parse_call(tool, arguments, server)
        with self._lock:
            if problem:
                self.sim_state = transitions.refuse(self.sim_state, action, truth)[1]
            else:
                self.sim_state = stepping.observe(self.world, self.config, self.sim_state, action, truth)

    def note_refusal(self, tool: str, arguments: JsonObject, text: str, server: str | None) -> None:
        """For a harness that refused a call itself: it takes no effect, but checks and constraints see the attempt."""
        call = self.world.parse_call(tool, arguments, server)
        with self._lock:
            self._advance(call, transitions.refuse(self.sim_state, call[0], Observation(text, is_error=True))[1])

    def passwords_in(self, action: Action, *, performed: bool) -> list[str]:
        """For a recorder: what `action` would type into password fields of the screen that the agent last saw."""
        if performed:
            return []
        screens = (reply.text for _, reply in self.sim_state.history if not reply.failed)
        return typed_passwords(next(screens, self.config.initial_observation), [(action, Observation(""))])

    def wait(self, seconds: float) -> None:
        """Let simulated time pass, as an agent does before it retries. It returns at once.

        Args:
            seconds: How far to move `clock`.

        Raises:
            InputError: `seconds` is negative, infinite or not a number.
        """
        if not isinstance(seconds, int | float) or not 0 <= seconds < math.inf:
            raise InputError(f"cannot wait for {seconds!r} seconds")
        with self._lock:
            self.sim_state = replace(self.sim_state, clock=self.sim_state.clock + seconds)

    def idled(self, seconds: float) -> None:
        """For a server, whose clients wait in real time: tell the faults how long it is since the last call."""
        with self._lock:
            if (plan := self.config.faults) is not None and (seen := self.sim_state.faults) is not None:
                self.sim_state = replace(self.sim_state, clock=seen.counters.idled(plan, self.sim_state.clock, seconds))

    def forget(self, kept: int) -> None:
        """For a server, which grades nothing: drop all but the `kept` newest steps, unless a constraint reads them."""
        reads = any(each.when and "calls" in each.when.uses for each in self._constraints)
        with self._lock:
            self.config, self.sim_state = truncate(self.config, self.sim_state, kept, whole_history=reads)
            self.violations = self.violations[-kept:]

    def fork(self) -> "Simulation":
        """Return an independent twin with the same history, fault counters and clock, as `copy.deepcopy` does."""
        twin = Simulation(self.world, self.config, self.sim_state, self._task, self._constraints, self.violations)
        twin.failure = self.failure
        return twin

    def grade(self, answer: str = "") -> Grade:
        """Run the task's checks on the episode so far. The simulation does not change.

        Args:
            answer: The agent's final answer to the user.

        Returns:
            The verdict, with the result of each check.

        Raises:
            InputError: The simulation was started without a task.
            SimlayerError: The simulator failed under `intercept` or `Functions`, even if the agent went on.
        """
        if self.failure is not None:
            raise self.failure
        return grade(self.fork(), answer)

    def patch(self) -> str:
        """Return what this episode has changed in its files, as a diff that `git apply` takes.

        Raises:
            InputError: It is not a SWE or terminal world.
        """
        if self.world.domain not in FILE_DOMAINS:
            raise InputError(f"a world of the domain {self.world.domain} has no files to make a patch of")
        from simlayer.domains.swe.patch import export

        return export(self.config.initial_state, self.sim_state.state)

    def undisturbed(self) -> "Simulation":
        """Return a twin with the same state and history, but with no faults, constraints or task."""
        return Simulation(self.world, replace(self.config, faults=None), self.sim_state)

    def __copy__(self) -> "Simulation":
        return self.fork()

    def __deepcopy__(self, _memo: object) -> "Simulation":
        return self.fork()

    def snapshot(self) -> JsonObject:
        """Return the history and the changes against the world as JSON data, for `World.restore` in any process."""
        data = snapshot.pack(self.world.digest, self.world.state, self.config, self.sim_state)
        return data | saved_violations(self._task.id if self._task else None, self.violations)

    def close(self) -> None:
        """Do nothing: a simulation holds nothing that needs closing."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Simulation seed={self.config.seed} steps={self.sim_state.steps}>"

    def _answering(
        self, sim_state: SimState, call: tuple[Action, str | None], instruction: str | None
    ) -> chain.Answering:
        action, problem = call
        if instruction is not None:
            if not isinstance(instruction, str):
                raise InputError(f"instruction must be text, not {type(instruction).__name__}")
            if instruction and not self.world.asks_model:
                raise InputError("an instruction for a turn needs a language model; load the world with one")
        if problem:
            return _refusal(sim_state, action, self.world.toolbox.error("bad_arguments", action, problem))
        if self._constraints and (found := self._broken(sim_state, call)) and found[0].blocks:
            tool = self.world.toolbox.find(action.tool, action.server)  # checks know a call by its tool's full name
            return _refusal(sim_state, tool.named(action) if tool else action, found[0].refusal)
        return stepping.answer(self.world, self.config, sim_state, action, instruction)

    def _broken(self, sim_state: SimState, call: tuple[Action, str | None]) -> list[Constraint]:
        action, problem = call
        return broken(self._constraints, self.world, sim_state, action) if not problem else []

    def _advance(self, call: tuple[Action, str | None], after: SimState) -> None:
        for each in self._broken(self.sim_state, call) if self._constraints else ():
            self.violations += (Violation(each.name, len(after.history), each.blocks, each.doubt),)
        self.sim_state = after


def _refusal(sim_state: SimState, action: Action, reply: Observation) -> chain.Answering:
    """A step that reaches no tool, and so asks the model nothing."""
    yield from ()
    return transitions.refuse(sim_state, action, reply)
