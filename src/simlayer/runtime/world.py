"""A loaded world: everything that its simulations share."""

import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import UTC
from functools import cached_property

from msgspec.structs import replace

from simlayer.core import jsontext
from simlayer.core.errors import InputError, ModelError, suggest
from simlayer.core.jsontext import Json, JsonObject
from simlayer.core.records import Tool
from simlayer.core.redaction import Placeholders
from simlayer.core.state import FrozenDict, freeze
from simlayer.domains import domain
from simlayer.domains.engine import NOTES, EngineConfig
from simlayer.faults.plan import Faults
from simlayer.models import open_model
from simlayer.models.chat import ChatModel
from simlayer.models.settings import ModelSettings
from simlayer.rules.rule import Rule
from simlayer.runtime.simulation import Simulation
from simlayer.storage.document import SpecError
from simlayer.storage.files import PathLike
from simlayer.tasks.constraints import ViolationLog, compile_constraints
from simlayer.tasks.task import Task, compile_tasks
from simlayer.world import snapshot as snapshots
from simlayer.world.boundary import checked_seed
from simlayer.world.built_in import BuiltIn
from simlayer.world.dependence import Dependencies, looks_like_write
from simlayer.world.fault_plans import FaultPlans
from simlayer.world.folder import Contents, file_digests, read_folder
from simlayer.world.foreign_secrets import ForeignSecrets
from simlayer.world.guess.reply import Examples
from simlayer.world.misspellings import Misspellings
from simlayer.world.recordings import Recordings, origin_of
from simlayer.world.sim_state import EpisodeConfig, SimState
from simlayer.world.spec import ANSWERERS
from simlayer.world.toolbox import Toolbox, ToolEntry

log = logging.getLogger(__name__)


def load(
    path: PathLike,
    *,
    model: str | None = None,
    base_url: str | None = None,
    answer_with: Iterable[str] | None = None,
    allow_code: bool = False,
) -> "World":
    """Open the world in the folder `path`.

    `model` names a language world model: one served at `base_url`, or without it a local name or folder.
    `answer_with` keeps only some of `rule`, `recording`, `model` and `guess`.
    `allow_code` permits code in the folder to run; format 1 worlds hold none.
    """
    refuse_bare_url(model, base_url)
    return load_with(path, lambda own: None if model is None else open_model(model, base_url, own), answer_with)


def refuse_bare_url(model: str | None, base_url: str | None) -> None:
    if model is None and base_url is not None:
        raise InputError("a base URL needs a model: give the name under which the server offers it (--model NAME)")


def load_with(
    path: PathLike, model_for: Callable[[ModelSettings | None], ChatModel | None], answer_with: Iterable[str] | None
) -> "World":
    """`model_for` gets the world's own settings for a model."""
    contents, document = read_folder(path)
    opened = model_for(contents.spec.model)
    try:
        world = World(contents, model=opened, answer_with=answer_with)
    except SpecError as spec_error:
        raise document.error(spec_error) from None
    if opened is None and world.answer_with == {"model"}:
        raise InputError("answer_with keeps only the model, and none is set; name one (--model NAME)")
    return world


class World:
    """Read-only, and safe to share between threads. Get one from `load`.

    `start`, `restore`, `tools`, `state`, `domain`, `digest`, `tasks` and `fault_profiles` are public.
    """

    def __init__(
        self, contents: Contents, *, model: ChatModel | None = None, answer_with: Iterable[str] | None = None
    ) -> None:
        """Raises `SpecError` for a place in the spec."""
        self.spec = spec = contents.spec
        self.model = model
        if spec.answer_with == []:
            raise SpecError(["answer_with"], f"it needs at least one of {', '.join(ANSWERERS)}")
        self.answer_with = _sources(spec.answer_with if answer_with is None else answer_with)
        self.asks_model = model is not None and "model" in self.answer_with
        self.state: FrozenDict = freeze(contents.state)
        engine = domain(spec.domain).engine
        self.tools: Sequence[Tool] = freeze(spec.tools or list(engine.tools if engine else ()))
        self.files = contents.files
        self.domain: str = spec.domain
        self.epoch = (spec.clock if spec.clock.tzinfo else spec.clock.replace(tzinfo=UTC)).timestamp()
        self.toolbox = Toolbox(self.tools, spec.errors)
        self.rules: dict[str, list[Rule]] = {}
        for index, rule in enumerate(spec.rules):
            tool = self.toolbox.require(rule.tool, "rules", index, "tool")
            try:
                self.rules.setdefault(tool.id, []).append(Rule(rule))
            except SpecError as spec_error:
                raise spec_error.under("rules", index) from None
        self._changing = {name for name, rules in self.rules.items() if any(rule.changes for rule in rules)}
        self._defaults: FrozenDict = freeze(spec.defaults)
        self.dependencies = self._dependencies()
        self.recordings = Recordings(contents.recordings, self.state, self.dependencies)
        self.built_in: BuiltIn | None = None
        if engine is not None:
            engine_config = EngineConfig(
                state=self.state,
                initial_observation=spec.initial_observation,
                settings=spec.settings,
                recordings=contents.recordings,
                files=contents.files,
            )
            try:
                self.built_in = BuiltIn(self, engine(engine_config))
            except SpecError as spec_error:
                raise spec_error.under("settings") from None
        elif spec.settings:
            raise SpecError(["settings"], f"the {spec.domain} domain has no settings")
        self.misspellings = Misspellings(self)
        self.fault_plans = FaultPlans(self)
        self.constraints = compile_constraints(spec.constraints, self)
        self.tasks: Mapping[str, Task] = compile_tasks(self)
        self._warned = False

    def start(
        self,
        *,
        seed: int = 0,
        state: JsonObject | None = None,
        initial_observation: str | None = None,
        faults: Faults | None = None,
        instruction: str | None = None,
        strict: bool = False,
        task: str | None = None,
    ) -> Simulation:
        """Begin an episode. `None` means the world's own. With `strict`, a call that needs a guess raises.

        `faults` is a list of entries, a profile's name or a YAML file. `instruction` is for the language model.
        With the id of a `task`, `None` means the task's own.
        """
        if (chosen := None if task is None else self.task(task)) is not None:
            state = chosen.state if state is None else state
            instruction = chosen.spec.instruction if instruction is None else instruction
            initial_observation = chosen.initial_observation if initial_observation is None else initial_observation
        config = self.config(seed, state, initial_observation, instruction, strict, faults)
        if initial_observation is None and self.built_in is not None:
            config = replace(config, initial_observation=self.built_in.engine.initial_observation(config.initial_state))
        if instruction and not self.asks_model and not self._warned:
            self._warned = True
            log.warning("an instruction has no effect without a language model to follow it (--model NAME)")
        if chosen is not None:
            return Simulation(self, *chosen.opening(self, config), ViolationLog(chosen.id))
        return Simulation(self, config, self.opening(config))

    def opening(self, config: EpisodeConfig) -> SimState:
        """The moment before the first step."""
        if self.built_in is None or NOTES in config.initial_state:  # then a task's `setup` has opened it already
            return SimState(config.initial_state)
        return SimState(freeze(self.built_in.opening(config.initial_state, config.initial_observation)))

    def task(self, name: str) -> Task:
        if not isinstance(name, str) or name not in self.tasks:
            raise InputError(f"the world has no task called {name!r}; {suggest(str(name), self.tasks)}")
        return self.tasks[name]

    def config(
        self,
        seed: int = 0,
        state: JsonObject | None = None,
        initial_observation: str | None = None,
        instruction: str | None = None,
        strict: bool = False,
        faults: Faults | None = (),
    ) -> EpisodeConfig:
        for name, text in (("instruction", instruction), ("initial_observation", initial_observation)):
            if not isinstance(text, str | None):
                raise InputError(f"{name} must be text, not {type(text).__name__}")
        initial = self.state if state is None else _own(state)
        return EpisodeConfig(
            seed=checked_seed(seed),
            strict=bool(strict),
            instruction=self.spec.instruction if instruction is None else instruction,
            initial_observation=self.spec.initial_observation if initial_observation is None else initial_observation,
            initial_state=initial,
            origin=origin_of(initial, self.state),
            faults=None if faults == () else self.fault_plans.plan(faults),
        )

    def restore(self, snapshot: JsonObject, *, force: bool = False) -> Simulation:
        """Continue from `Simulation.snapshot()`. A snapshot of another world is refused unless `force` is set."""
        config, sim_state = snapshots.unpack(snapshot, self.digest, self.state, force, self.fault_plans.plan)
        return Simulation(self, config, sim_state, ViolationLog.of(snapshot))

    @property
    def fault_profiles(self) -> Mapping[str, Json]:
        """The lists of faults that `start` takes by name: the shipped ones, and this world's."""
        return self.fault_plans.profiles

    @cached_property
    def digest(self) -> str:
        """Names this world's content: its spec, state, recordings and files, whatever their layout on disk."""
        files = [file_digests(self.files)] if self.files else []
        return jsontext.digest([self.spec, self.state, self.recordings.episodes, *files])

    def __repr__(self) -> str:
        return f"<World {self.domain}: {len(self.tools)} tools, {len(self.spec.rules)} rules>"

    @cached_property
    def examples(self) -> Examples:
        return Examples(self.recordings.by_tool)

    @cached_property
    def placeholders(self) -> Placeholders:
        """Stands in for the secrets that were redacted from the recordings, so that calls with them still match."""
        return Placeholders([self.recordings.episodes, self.spec.rules, self.state])

    @cached_property
    def foreign_secrets(self) -> ForeignSecrets:
        """Does the same for the placeholders that cannot be computed with this user's key."""
        return ForeignSecrets(self.recordings.episodes, self.state) if self.placeholders else ForeignSecrets((), {})

    def rules_of(self, tool_id: str) -> Sequence[Rule]:
        return self.rules.get(tool_id, ()) if "rule" in self.answer_with else ()

    def explains(self, rule: Rule) -> bool:
        """Whether a rule tells what its call changes. A learned reply to a write, with no change, does not."""
        return rule.written or self.toolbox.require(rule.spec.tool).id in self._changing

    def built_in_for(self, tool: ToolEntry) -> BuiltIn | None:
        return self.built_in if self.built_in is not None and tool.id in self.built_in.tools else None

    def may_guess(self, config: EpisodeConfig) -> bool:
        return not config.strict and "guess" in self.answer_with

    def directed(self, config: EpisodeConfig) -> bool:
        """Whether an episode has an instruction of its own. The world's only guides what the model answers anyway."""
        return bool(config.instruction) and config.instruction != self.spec.instruction

    def require_model(self) -> ChatModel:
        if self.model is None:
            raise ModelError("this world has no model; load it with one")
        return self.model

    def with_defaults(self, state: FrozenDict) -> FrozenDict:
        """The state as rules see it."""
        return state if self._defaults.keys() <= state.keys() else FrozenDict(self._defaults | state)

    def without_defaults(self, state: FrozenDict, earlier: FrozenDict) -> FrozenDict:
        """`state` less the defaults that `with_defaults(earlier)` added and nothing has touched."""
        if state is earlier or self._defaults.keys() <= earlier.keys():
            return state
        kept = FrozenDict({k: v for k, v in state.items() if k in earlier or v is not self._defaults.get(k, self)})
        return earlier if kept.keys() == earlier.keys() and all(kept[k] is earlier[k] for k in kept) else kept

    def _dependencies(self) -> Dependencies:
        behavior = {}
        for name, stated in self.spec.behavior.items():
            behavior[self.toolbox.require(name, "behavior", name).id] = stated
            for writer in stated.depends_on:
                if writer not in self.toolbox.entries:
                    problem = f"no tool is called {writer!r}; {suggest(writer, self.toolbox.entries)}"
                    raise SpecError(["behavior", name, "depends_on", writer], problem)

        def writes(tool: ToolEntry) -> bool:
            if tool.id in self._changing:
                return True
            if tool.id in behavior and (stated := behavior[tool.id].writes) is not None:
                return stated
            return looks_like_write(tool.definition)

        return Dependencies(behavior, frozenset(tool.id for tool in self.toolbox.entries.values() if writes(tool)))


def _sources(names: Iterable[str] | None) -> frozenset[str]:
    if names is None:
        return frozenset(ANSWERERS)
    if not isinstance(names, Iterable):
        raise InputError(f"answer_with must be a list of some of {', '.join(ANSWERERS)}, not {type(names).__name__}")
    listed = [name.strip() for name in names.split(",")] if isinstance(names, str) else list(names)
    for name in listed:
        if name not in (*ANSWERERS, "fault"):
            raise InputError(f"answer_with: unknown source {name!r}; {suggest(str(name), ANSWERERS)}")
    if not (chosen := frozenset(listed) - {"fault"}):
        raise InputError(f"answer_with needs at least one of {', '.join(ANSWERERS)}")
    return chosen


def _own(state: JsonObject) -> FrozenDict:
    """A state that the caller cannot change later. One from `sim.state` or `world.state` is shared as it is."""
    if not isinstance(state, dict):
        raise InputError(f"a state is a JSON object, not {type(state).__name__}")
    try:
        frozen: FrozenDict = state if isinstance(state, FrozenDict) else freeze(jsontext.copy(state))
    except (TypeError, ValueError, RecursionError) as error:
        raise InputError(f"a state must be JSON data: {error}") from None
    return frozen
