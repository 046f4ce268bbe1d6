"""A loaded world: everything that its simulations share."""

import logging
from collections.abc import Callable, Iterable, Mapping

from msgspec.structs import replace

from simlayer.code.runner import Runner
from simlayer.core.errors import InputError, suggest
from simlayer.core.jsontext import Json, JsonObject
from simlayer.core.phrasing import counted
from simlayer.core.records import Episode
from simlayer.core.state import FrozenDict
from simlayer.faults.plan import Faults
from simlayer.models import open_model
from simlayer.models.chat import ChatModel
from simlayer.models.settings import ModelSettings
from simlayer.runtime.simulation import Simulation
from simlayer.storage.document import SpecError
from simlayer.storage.files import PathLike
from simlayer.tasks.constraints import compile_constraints, read_violations
from simlayer.tasks.task import Task, compile_tasks
from simlayer.world import snapshot as snapshots
from simlayer.world.counterexamples import doubt_what_is_disproved
from simlayer.world.definition import WorldDefinition
from simlayer.world.fault_plans import FaultPlans
from simlayer.world.folder import Contents, read_folder
from simlayer.world.sim_state import EpisodeConfig, SimState
from simlayer.world.timeline import Timeline

log = logging.getLogger(__name__)


def load(
    path: PathLike,
    *,
    model: str | None = None,
    base_url: str | None = None,
    answer_with: Iterable[str] | None = None,
    allow_code: bool = False,
    execute: bool = False,
) -> "World":
    """Open a world's folder.

    Args:
        path: The folder.
        model: A language model for the calls that no rule or recording answers: its name at `base_url`, or else a local
            name or folder. Nothing is loaded or contacted until a call needs it.
        base_url: An OpenAI-compatible server, ending in `/v1`.
        answer_with: Keeps only some of `rule`, `code`, `recording`, `model` and `guess`, in place of the world's list.
        allow_code: Run the folder's `tools.py` in this process, with your rights. Otherwise it runs in a sandbox.
        execute: In a terminal or SWE world, run what the virtual shell cannot in a sandbox, on the simulated files.

    Raises:
        InputError: A file is missing or wrong. The message names the file and line.
    """
    refuse_bare_url(model, base_url)
    return load_with(
        path, lambda own: None if model is None else open_model(model, base_url, own), answer_with, allow_code, execute
    )


def refuse_bare_url(model: str | None, base_url: str | None) -> None:
    if model is None and base_url is not None:
        raise InputError("a base URL needs a model: give the name under which the server offers it (--model NAME)")


def load_with(
    path: PathLike,
    model_for: Callable[[ModelSettings | None], ChatModel | None],
    answer_with: Iterable[str] | None,
    allow_code: bool = False,
    execute: bool = False,
) -> "World":
    """`model_for` gets the world's own settings for a model."""
    contents, document = read_folder(path)
    opened = model_for(contents.spec.model)
    try:
        world = World(contents, model=opened, answer_with=answer_with, allow_code=allow_code, execute=execute)
    except SpecError as spec_error:
        raise document.error(spec_error) from None
    _ = world.code  # a broken `tools.py` is reported now, not in the middle of an episode
    doubt_what_is_disproved(world, world.timeline)
    if opened is None and world.answer_with == {"model"}:
        raise InputError("answer_with keeps only the model, and none is set; name one (--model NAME)")
    return world


class World(WorldDefinition):
    """A loaded world, from which simulations start. Get one from `load`. It is safe to share between threads.

    Attributes:
        tools: The MCP definitions of its tools.
        domain: The name of its domain.
        digest: A hash of its contents.
        tasks: Its tasks by id, each with `id` and `prompt`.
    """

    def __init__(
        self,
        contents: Contents,
        *,
        model: ChatModel | None = None,
        answer_with: Iterable[str] | None = None,
        allow_code: bool = False,
        execute: bool = False,
        runner: Runner | None = None,
    ) -> None:
        super().__init__(
            contents, model=model, answer_with=answer_with, allow_code=allow_code, execute=execute, runner=runner
        )
        self.timeline = Timeline(self)
        self.fault_plans = FaultPlans(self)
        self.constraints = compile_constraints(self.spec.constraints, self)
        self.tasks: Mapping[str, Task] = compile_tasks(self, self.constraints)
        self._warned = False

    @property
    def state(self) -> FrozenDict:
        """The state in which an episode starts, read-only. With a shared back end, it is where the recordings ended."""
        return self.timeline.final_state() if self.recordings.timeline else self.stored_state

    def opening(self, config: EpisodeConfig) -> SimState:
        start = super().opening(config)
        if config.origin or not self.recordings.timeline:
            return start
        return replace(start, unexplained=self.timeline.missed_writes())

    def state_before(self, episode: Episode) -> JsonObject | None:
        before = self.timeline.state_before(episode.id)
        return episode.state if before is None else before

    def start(
        self,
        *,
        seed: int = 0,
        state: JsonObject | None = None,
        initial_observation: str | None = None,
        faults: Faults | None = None,
        instruction: str | None = None,
        strict: bool = False,
        task: str | Task | None = None,
        recording: str | None = None,
    ) -> Simulation:
        """Start a simulation. For each option, `None` means the task's own, or else the world's.

        Args:
            seed: The same world, seed and calls give the same observations in any process.
            state: A JSON object to start from; `{}` is empty. A plain `dict` is copied once, and `world.state` or
                `sim.state` is shared. A recording holds only for the state that it began in.
            initial_observation: What the agent sees before its first call.
            faults: A list of faults, a profile's name or a YAML file; `[]` is none. A task's own hold as well.
            instruction: What the language model is told about this episode.
            strict: Raise `Unanswerable` instead of guessing.
            task: The id of the task to start from.
            recording: The id of one of the world's recordings, to start where it did.
        """
        if (chosen := task if task is None or isinstance(task, Task) else self.task(task)) is not None:
            if state is None and recording is None:
                state, recording = chosen.state, chosen.spec.recording
            instruction = chosen.spec.instruction if instruction is None else instruction
            initial_observation = chosen.initial_observation if initial_observation is None else initial_observation
        config = self.config(seed, state, initial_observation, instruction, strict, recording)
        plan = None if faults == () else self.fault_plans.plan(faults)
        if chosen is not None and chosen.spec.faults:
            plan = self.fault_plans.plan([*chosen.spec.faults, *(plan.data if plan else ())])
        if plan is not None:
            config = replace(config, faults=plan)
        if initial_observation is None and self.built_in is not None:
            config = replace(config, initial_observation=self.built_in.engine.initial_observation(config.initial_state))
        if instruction and not self.asks_model and not self._warned:
            self._warned = True
            log.warning("an instruction has no effect without a language model to follow it (--model NAME)")
        if chosen is not None:
            return Simulation(self, *chosen.opening(self, config), chosen, chosen.constraints)
        return Simulation(self, config, self.opening(config), None, self.constraints)

    def task(self, name: str) -> Task:
        if not isinstance(name, str) or name not in self.tasks:
            raise InputError(f"the world has no task called {name!r}; {suggest(str(name), self.tasks)}")
        return self.tasks[name]

    def restore(self, snapshot: JsonObject, *, force: bool = False) -> Simulation:
        """Continue from `Simulation.snapshot()`. A snapshot of another world is refused unless `force` is set."""
        config, sim_state = snapshots.unpack(snapshot, self.digest, self.state, force, self.fault_plans.plan)
        task_id, violations = read_violations(snapshot)
        task = self.tasks.get(task_id) if task_id else None
        return Simulation(self, config, sim_state, task, (task or self).constraints, violations)

    @property
    def fault_profiles(self) -> Mapping[str, Json]:
        """The lists of faults that `start` takes by name: the shipped ones, and this world's."""
        return self.fault_plans.profiles

    def __repr__(self) -> str:
        return f"<World {self.domain}: {counted(len(self.tools), 'tool')}, {counted(len(self.spec.rules), 'rule')}>"
