"""What a world's folder defines, checked and compiled. All its simulations share it."""

import re
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC
from functools import cached_property
from itertools import islice, takewhile
from pathlib import Path

from simlayer.code.evidence import EVIDENCE_FILE, read_evidence
from simlayer.code.launch import open_runner
from simlayer.code.runner import TOOLS_FILE, Runner
from simlayer.core import jsontext
from simlayer.core.compare import GeneratedValue, Matcher, MatchRules
from simlayer.core.compare.given import GivenValues
from simlayer.core.compare.inference import infer_generated
from simlayer.core.compare.rules import compile_form
from simlayer.core.errors import InputError, ModelError, suggest
from simlayer.core.jsontext import Json, JsonObject
from simlayer.core.records import Action, Episode, Observation, Tool
from simlayer.core.redaction import Placeholders
from simlayer.core.state import FrozenDict, freeze
from simlayer.domains import domain
from simlayer.domains.engine import Engine, EngineConfig
from simlayer.models.chat import ChatModel
from simlayer.rules.rule import Rule
from simlayer.storage.document import SpecError
from simlayer.world.boundary import checked_seed, parse_action
from simlayer.world.built_in import BuiltIn
from simlayer.world.dependence import Dependencies, looks_like_write
from simlayer.world.doubt import Coverage, StateFlow
from simlayer.world.folder import Contents, bytes_of, file_digests
from simlayer.world.foreign_secrets import ForeignSecrets
from simlayer.world.guess.reply import Examples
from simlayer.world.misspellings import Misspellings
from simlayer.world.model.calibration import CALIBRATION_FILE, Calibration, calibration_of, read_calibrations
from simlayer.world.python.tools import PythonTools
from simlayer.world.recordings import Recordings, origin_before, origin_of
from simlayer.world.refusals import Refusals
from simlayer.world.sim_state import EpisodeConfig, SimState
from simlayer.world.spec import ANSWERERS
from simlayer.world.toolbox import Toolbox, ToolEntry

_PAUSE = 60  # seconds from the end of the recordings to a simulation's start, since some clocks show only minutes


class WorldDefinition:
    """A world's tools, rules, recordings, engine and model. Read-only, and safe to share between threads.

    Args:
        allow_code: Run `tools.py` in this process. It is loaded when it is first needed.
        execute: Let the domain's engine run real programs in a sandbox.
        runner: Runs `tools.py`, in place of the one that `allow_code` chooses.

    Raises:
        SpecError: For a place in the spec.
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
        self.spec = spec = contents.spec
        self.model, self.allow_code, self._given_runner = model, allow_code, runner
        self.execute = execute is True
        if spec.answer_with == []:
            raise SpecError(["answer_with"], f"it needs at least one of {', '.join(ANSWERERS)}")
        self.answer_with = _sources(spec.answer_with if answer_with is None else answer_with)
        self.asks_model = model is not None and "model" in self.answer_with
        self.stored_state: FrozenDict = freeze(contents.state)  # `state.json`
        engine = domain(spec.domain).engine
        self.tools: Sequence[Tool] = freeze(spec.tools or list(engine.tools if engine else ()))
        self.files = contents.files
        self.calibrations = read_calibrations(self.files.get(CALIBRATION_FILE)) if self.asks_model else {}
        self.domain: str = spec.domain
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
        self._check_match_rules()
        if engine is not None and spec.backend == "shared":
            raise SpecError(["backend"], f"the {spec.domain} domain takes each episode's state from the episode")
        self.built_in = self._built_in(engine, contents) if engine else None
        if engine is None and spec.settings:
            raise SpecError(["settings"], f"the {spec.domain} domain has no settings")
        keyed = [self.built_in.keyed_replies] if self.built_in else []
        self.recordings = Recordings(
            contents.recordings, self.stored_state, self.dependencies, *keyed, shared=spec.backend == "shared"
        )
        if self.built_in:
            self.built_in.recordings = self.recordings
        self.misspellings = Misspellings(
            spec, self.stored_state, self.rules, self.toolbox, self.recordings, has_engine=engine is not None
        )

    @property
    def state(self) -> FrozenDict:
        """The state in which an episode starts, read-only."""
        return self.stored_state

    def state_before(self, episode: Episode) -> JsonObject | None:
        """The state in which one of the recordings began. `None` means the world's own."""
        return episode.state

    @cached_property
    def epoch(self) -> float:
        """The Unix time at which an episode starts."""
        clock = self.spec.clock
        stated = (clock if clock.tzinfo else clock.replace(tzinfo=UTC)).timestamp()
        return max(stated, self.end_of_recordings()) if self.spec.backend == "shared" else stated

    def end_of_recordings(self) -> float:
        """A Unix time soon after every reading of the clock that the real environment showed; 0 if it showed none."""
        return int(last) + _PAUSE if (last := max(self._last_readings, default=0)) else 0

    @cached_property
    def _last_readings(self) -> list[float]:
        """The latest reading of the real clock in each recording, or 0."""
        latest = self.match_rules.latest_time
        return [
            max((latest(s.action.tool_id, s.observation) or 0 for s in episode.steps if s.is_truth), default=0)
            for episode in self.recordings.episodes
        ]

    def opening(self, config: EpisodeConfig) -> SimState:
        """A simulation's state before its first step."""
        state = config.initial_state
        return SimState(state if self.built_in is None else self.built_in.reset(state, config.initial_observation))

    def config(
        self,
        seed: int = 0,
        state: JsonObject | None = None,
        initial_observation: str | None = None,
        instruction: str | None = None,
        strict: bool = False,
        recording: str | None = None,
    ) -> EpisodeConfig:
        """The configuration of an episode with no faults. `None` means the world's own."""
        for name, text in (("instruction", instruction), ("initial_observation", initial_observation)):
            if not isinstance(text, str | None):
                raise InputError(f"{name} must be text, not {type(text).__name__}")
        origin = None
        if recording is not None and state is None:
            episode = self.recordings.episode(recording)
            state = self.state_before(episode)
            origin = origin_before(recording) if self.recordings.is_on_timeline(episode) else None
            initial_observation = episode.initial_observation if initial_observation is None else initial_observation
        initial = self.state if state is None else _own(state)
        return EpisodeConfig(
            seed=checked_seed(seed),
            strict=bool(strict),
            instruction=self.spec.instruction if instruction is None else instruction,
            initial_observation=self.spec.initial_observation if initial_observation is None else initial_observation,
            initial_state=initial,
            origin=origin_of(initial, self.state) if origin is None else origin,
        )

    def parse_call(self, tool: str, arguments: Json, server: str | None) -> tuple[Action, str | None]:
        """The action as this world knows it, and what is wrong if the arguments are not a JSON object."""
        action, problem = parse_action(self.placeholders, tool, arguments, server)
        return self.toolbox.routes.routed(action), problem

    def matcher(
        self, state: JsonObject | None = None, initial_observation: str | None = None, recording: str | None = None
    ) -> Matcher:
        """Compares one episode's simulated replies with its real ones.

        Args:
            state: What the episode starts from. `None` means the world's own.
            initial_observation: What the agent is shown first. `None` means the world's own.
            recording: The episode's id, if it is one of the recordings of a shared back end.
        """
        shown = self.spec.initial_observation if initial_observation is None else initial_observation
        given = [self._given_state if state is None else GivenValues(state), GivenValues(shown)]
        if self.spec.backend != "shared":
            return Matcher(self.match_rules, given)
        earlier = takewhile(lambda each: each.id != recording, self.recordings.episodes)
        return Matcher(self.match_rules, given, max(self._last_readings[: len(list(earlier))], default=0))

    @cached_property
    def match_rules(self) -> MatchRules:
        as_read = self.built_in.engine.as_read if self.built_in else str
        episodes, writers = self.recordings.episodes, self.dependencies.writers
        return MatchRules(list(self.generated.values()), self.spec.unordered, episodes, writers, as_read)

    @cached_property
    def generated(self) -> Mapping[str, GeneratedValue]:
        """The values that the environment makes up: as the spec states them, or else as the recordings show them."""
        return self.infer_generated() if self.spec.generated is None else self.spec.generated

    def infer_generated(self) -> dict[str, GeneratedValue]:
        """The generated values that the recordings show, whatever the spec says."""
        return infer_generated(self.recordings.episodes, GivenValues(self.stored_state), self.dependencies.writers)

    @cached_property
    def state_flow(self) -> StateFlow:
        return StateFlow(self.dependencies, self.rules)

    @cached_property
    def refusals(self) -> Refusals:
        return Refusals(self.recordings, self.toolbox)

    @cached_property
    def coverage(self) -> Coverage:
        return Coverage(self.recordings)

    @cached_property
    def _given_state(self) -> GivenValues:
        return GivenValues(self.state)

    @cached_property
    def digest(self) -> str:
        """Names this world's content: its spec, state, recordings and files, whatever their layout on disk."""
        # Measuring a world again must not void its snapshots.
        defining = {name: file for name, file in self.files.items() if name not in (EVIDENCE_FILE, CALIBRATION_FILE)}
        files = [file_digests(defining)] if defining else []
        return jsontext.digest([self.spec, self.stored_state, self.recordings.episodes, *files])

    @cached_property
    def examples(self) -> Examples:
        return Examples(self.recordings.by_tool)

    @cached_property
    def placeholders(self) -> Placeholders:
        """Stands in for the secrets that were redacted from the recordings, so that calls with them still match."""
        code = bytes_of(self.files.get(TOOLS_FILE, b"")).decode(errors="replace")
        return Placeholders([self.recordings.episodes, self.spec.rules, self.stored_state, code])

    @cached_property
    def foreign_secrets(self) -> ForeignSecrets:
        """Does the same for the placeholders that cannot be computed with this user's key."""
        return (
            ForeignSecrets(self.recordings.episodes, self.stored_state) if self.placeholders else ForeignSecrets((), {})
        )

    @cached_property
    def runner(self) -> Runner | None:
        """What runs `tools.py`, if there is one. Raises `InputError`."""
        if self._given_runner is not None or TOOLS_FILE not in self.files:
            return self._given_runner
        return open_runner(bytes_of(self.files[TOOLS_FILE]), self._file_name(TOOLS_FILE), allow_code=self.allow_code)

    @cached_property
    def code(self) -> PythonTools | None:
        """The tools and observers of `tools.py`, if there is one and it may answer. Raises `InputError`."""
        if "code" not in self.answer_with or self.runner is None:
            return None
        stored = bytes_of(self.files[EVIDENCE_FILE]) if EVIDENCE_FILE in self.files else None
        evidence = read_evidence(stored, bytes_of(self.files[TOOLS_FILE]), self._file_name(EVIDENCE_FILE))
        return PythonTools(self.runner, self._file_name(TOOLS_FILE), evidence, self.toolbox, self.recordings)

    @cached_property
    def learned_writers(self) -> frozenset[str]:
        """The tools that only learned rules change the state for. Python tools may keep the same facts elsewhere."""
        learned = {name for name in self._changing if any(r.changes and not r.written for r in self.rules[name])}
        return frozenset(learned - self.code.tools.keys() if self.code else learned)

    def structured_examples(self, tool_id: str) -> Iterable[Observation]:
        """A recorded reply of the tool that shows how its structured content goes with its text."""
        steps = self.recordings.by_tool.get(tool_id, ())
        return islice((step.reply for step in steps if step.structured is not None and not step.is_error), 1)

    def _file_name(self, name: str) -> str:
        return str(file) if isinstance(file := self.files.get(name), Path) else name

    def rules_of(self, tool_id: str) -> Sequence[Rule]:
        return self.rules.get(tool_id, ()) if "rule" in self.answer_with else ()

    def explains(self, rule: Rule) -> bool:
        """Whether a rule tells what its call changes. A learned reply to a write, with no change, does not.

        Nor does a learned rule for a call that a Python tool passed on, since that tool's state stays as it was.
        """
        if rule.written:
            return True
        if rule.spec.learned and rule.spec.learned.by == "schema" and self.recordings.episodes:
            return False  # a schema does not tell what else a write changes, which learned rules may read
        tool_id = self.toolbox.require(rule.spec.tool).id
        return tool_id in self._changing and not (self.code and tool_id in self.code.tools)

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

    @cached_property
    def calibration(self) -> Calibration:
        """How well the model did on this world's recordings, if it was measured."""
        return calibration_of(self.require_model(), self.calibrations)

    def with_defaults(self, state: FrozenDict) -> FrozenDict:
        """The state as rules see it."""
        return state if self._defaults.keys() <= state.keys() else FrozenDict(self._defaults | state)

    def without_defaults(self, state: FrozenDict, earlier: FrozenDict) -> FrozenDict:
        """`state` less the defaults that `with_defaults(earlier)` added and nothing has touched."""
        if state is earlier or self._defaults.keys() <= earlier.keys():
            return state
        kept = FrozenDict({k: v for k, v in state.items() if k in earlier or v is not self._defaults.get(k, self)})
        return earlier if kept.keys() == earlier.keys() and all(kept[k] is earlier[k] for k in kept) else kept

    def _built_in(self, engine: type[Engine], contents: Contents) -> BuiltIn:
        config = EngineConfig(
            state=self.stored_state,
            initial_observation=self.spec.initial_observation,
            settings=self.spec.settings,
            recordings=contents.recordings,
            files=contents.files,
            execute=self.execute,
        )
        sources = self.answer_with - (set() if self.asks_model else {"model"}) | (
            {"sandbox"} if self.execute else set()
        )
        try:
            return BuiltIn(engine(config), self.toolbox, self.epoch, sources)
        except SpecError as spec_error:
            raise spec_error.under("settings") from None

    def _check_match_rules(self) -> None:
        for name, entry in (self.spec.generated or {}).items():
            self._check_tool_id(entry.tool, "generated", name, "tool")
            try:
                compile_form(entry)
            except re.error as error:
                raise SpecError(["generated", name, "form"], f"not a regular expression: {error.msg}") from None
        for index, unordered in enumerate(self.spec.unordered):
            self._check_tool_id(unordered.tool, "unordered", index, "tool")

    def _check_tool_id(self, name: str | None, *place: str | int) -> None:
        if name is not None and name not in self.toolbox.entries:
            raise SpecError(list(place), f"no tool is called {name!r}; {suggest(name, self.toolbox.entries)}")

    def _dependencies(self) -> Dependencies:
        behavior = {}
        for name, stated in self.spec.behavior.items():
            behavior[self.toolbox.require(name, "behavior", name).id] = stated
            for writer in stated.depends_on:
                self._check_tool_id(writer, "behavior", name, "depends_on", writer)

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
        if name not in (*ANSWERERS, "fault", "sandbox"):
            raise InputError(f"answer_with: unknown source {name!r}; {suggest(str(name), ANSWERERS)}")
    if not (chosen := frozenset(listed) - {"fault", "sandbox"}):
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
