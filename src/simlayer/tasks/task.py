"""A world's tasks, checked when it loads."""

from collections.abc import Sequence
from functools import cached_property

from msgspec import UNSET
from msgspec.structs import replace
from rpds import HashTrieMap

from simlayer.core import jsontext
from simlayer.core.errors import InputError
from simlayer.core.jsontext import JsonObject
from simlayer.core.records import Action, Observation
from simlayer.core.state import freeze
from simlayer.faults.fault import listed
from simlayer.faults.injector import SECONDS_PER_CALL
from simlayer.faults.plan import FaultPlan, parse
from simlayer.storage.document import SpecError, convert, describe
from simlayer.storage.files import json_error, read_lines
from simlayer.tasks.checks import action_of, compile_check
from simlayer.tasks.constraints import Constraint, compile_constraints
from simlayer.world import stepping
from simlayer.world.definition import WorldDefinition
from simlayer.world.fault_plans import FaultPlans
from simlayer.world.folder import TASKS
from simlayer.world.recordings import origin_of
from simlayer.world.sim_state import EpisodeConfig, SimState
from simlayer.world.task_spec import TaskSpec


class Task:
    """A compiled task. `id` and `prompt` are public. `shared` are the world's constraints, which hold in every task.

    Raises:
        SpecError: For a place in its spec.
    """

    def __init__(self, spec: TaskSpec, world: WorldDefinition, shared: Sequence[Constraint] = ()) -> None:
        self.spec, self.id, self.prompt = spec, spec.id, spec.prompt
        self._state: JsonObject | None = None if spec.state is UNSET else spec.state
        self.initial_observation = spec.initial_observation
        if spec.recording is not None:
            self._start_as_recorded(spec.recording, world)
        self.setup = [action_of(call, world, "setup", index) for index, call in enumerate(spec.setup)]
        self.observed: list[tuple[Action, Observation]] = []
        for index, call in enumerate(spec.observed):
            tool, reply = (
                world.toolbox.require(call.tool, "observed", index),
                Observation(call.reply, None, call.is_error),
            )
            self.observed.append((Action(tool.name, call.arguments, tool.server), reply))
        if spec.faults:
            plans = FaultPlans(world)
            try:
                FaultPlan(parse(spec.faults, plans.kinds), plans.context)
            except SpecError as spec_error:
                raise spec_error.under("faults") from None
        own = [self._state, spec.prompt, spec.initial_observation, spec.setup, spec.solution, spec.user, spec.observed]
        self.constraints: list[Constraint] = [*shared, *compile_constraints(spec.constraints, world, own)]
        self.rubric: list[str] = listed(spec.rubric or None)
        self.checks = []
        for index, check in enumerate(spec.checks):
            try:
                self.checks.append(compile_check(check, world, own))
            except SpecError as spec_error:
                raise spec_error.under("checks", index) from None
        if not (self.checks or self.rubric or any(not constraint.blocks for constraint in self.constraints)):
            raise SpecError([], "a task needs `checks` or a `rubric`; without them no agent could fail it")

    @cached_property
    def state(self) -> JsonObject | None:
        """Frozen on first use, since thousands of tasks may start from one large recording."""
        frozen: JsonObject | None = freeze(self._state)
        return frozen

    def __repr__(self) -> str:
        return f"<Task {self.id}>"

    def _start_as_recorded(self, name: str, world: WorldDefinition) -> None:
        if self._state is not None:
            raise SpecError(["recording"], "give `state` or `recording`, not both")
        try:
            episode = world.recordings.episode(name)
        except InputError as error:
            raise SpecError(["recording"], str(error)) from None
        self._state = episode.state
        self.initial_observation = self.initial_observation or episode.initial_observation

    def config(self, world: WorldDefinition, seed: int = 0) -> EpisodeConfig:
        """Of an episode of this task with no faults."""
        return world.config(seed, self.state, self.initial_observation, recording=self.spec.recording)

    def opening(self, world: WorldDefinition, config: EpisodeConfig) -> tuple[EpisodeConfig, SimState]:
        """Where an episode starts, after the `observed` replies and the `setup` calls. Neither is in its history."""
        if self.spec.emptied:
            start = world.with_defaults(config.initial_state)
            keys = [key for key in self.spec.emptied if isinstance(start.get(key), dict | list)]
            state = freeze(start | {key: {} if isinstance(start[key], dict) else [] for key in keys})
            config = replace(config, initial_state=state, origin=origin_of(state, world.state))
        done = world.opening(config)
        if not (self.setup or self.observed):
            return config, done
        for call, reply in self.observed:
            done = stepping.observe(world, replace(config, faults=None), done, call, reply)
        # A reply that no rule could take in still answers its call, until a write may have outdated it.
        kept = {
            key: replace(each, writes=0) for key, each in done.remembered.items() if each.writes == len(done.writes)
        }
        seen = done = SimState(
            done.state,
            remembered=HashTrieMap(kept),
            successes=done.successes,
            steps=done.steps,
            clock=done.clock - done.steps * SECONDS_PER_CALL,
            pairings=done.pairings,
        )
        for number, call in enumerate(self.setup, 1):
            reply, done = stepping.step(world, config, done, call)
            if reply.failed or done.unexplained:
                cause = f"failed: {reply.text[:200]!r}" if reply.failed else "has an effect that no rule explains"
                raise InputError(f"task {self.id!r}: setup call {number} ({call.tool_id}) {cause}")
        # The counts go on, so that the agent's calls do not generate the ids that the setup got.
        if self.setup:
            done = SimState(
                done.state, successes=done.successes, steps=done.steps, clock=seen.clock, pairings=done.pairings
            )
        return replace(config, initial_state=done.state, origin=origin_of(done.state, world.state)), done


def compile_tasks(world: WorldDefinition, shared: Sequence[Constraint]) -> dict[str, Task]:
    """Those of `world.yaml`, for which it raises `SpecError`, and then those of `tasks.jsonl`."""
    tasks: dict[str, Task] = {}
    try:
        _compile_into(tasks, world.spec.tasks, world, shared)
    except SpecError as spec_error:
        raise spec_error.under("tasks") from None
    if (file := world.files.get(TASKS)) is not None:
        name, rows = TASKS if isinstance(file, bytes) else file, {}
        for number, line in enumerate(file.split(b"\n") if isinstance(file, bytes) else read_lines(file), 1):
            try:
                rows.update({number: jsontext.loads(line)} if line.strip() else {})
            except ValueError as error:
                raise json_error(error, name, number) from None
        try:
            _compile_into(tasks, convert(list(rows.values()), list[TaskSpec]), world, shared)
        except SpecError as spec_error:
            place, problem = list(rows)[int(spec_error.path[0])], SpecError(spec_error.path[1:], spec_error.problem)
            raise InputError(f"{name}:{place}: {describe(problem)}") from None
    return tasks


def _compile_into(
    tasks: dict[str, Task], specs: Sequence[TaskSpec], world: WorldDefinition, shared: Sequence[Constraint]
) -> None:
    for index, spec in enumerate(specs):
        try:
            if spec.id in tasks:
                raise SpecError(["id"], f"two tasks are called {spec.id!r}")
            tasks[spec.id] = Task(spec, world, shared)
        except SpecError as spec_error:
            raise spec_error.under(index) from None
