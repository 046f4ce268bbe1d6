"""A domain's built-in rules. They answer after the rules in `world.yaml`, and before recordings and the model."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import ClassVar, Final

from msgspec import Struct, field

from simlayer.core.jsontext import JsonObject
from simlayer.core.records import Action, Episode, Observation, Step, Tool
from simlayer.core.state import EMPTY, FrozenDict
from simlayer.faults.fault import Fault

# The key of the state under which an engine keeps its bookkeeping. Users and models never see it, and it may be absent.
NOTES: Final = "$notes"

# A world's further files by name: on disk, or still to be written.
Files = Mapping[str, Path | bytes]
Recorded = Callable[[FrozenDict, Action], Observation | None]


def without_notes(state: FrozenDict) -> FrozenDict:
    return FrozenDict({key: value for key, value in state.items() if key != NOTES}) if NOTES in state else state


class EngineConfig(Struct, frozen=True, kw_only=True):
    """What a world gives its engine."""

    state: FrozenDict = EMPTY
    initial_observation: str | None = None
    settings: JsonObject = field(default_factory=dict)  # `settings` in `world.yaml`
    recordings: Sequence[Episode] = ()  # an episode whose `state` is `None` began in the world's
    files: Files = field(default_factory=dict)
    execute: bool = False  # the user allows real programs to run in a sandbox


class EngineRequest(Struct, frozen=True, kw_only=True):
    """A call for an engine to answer.

    Attributes:
        action: The call. Its arguments fit the tool's schema, and have the schema's defaults filled in.
        state: The state before the call, read-only.
        noise: Names the seed and the step. All randomness must come from it: `random.Random(request.noise)`.
        now: The episode's clock, in seconds since 1970.
        conditions: The faults that are due, of the kinds that the engine acts out.
        sources: The sources that may answer.
        recorded: Gives the recorded reply that holds for any call in any state, if recordings may answer.
    """

    action: Action
    state: FrozenDict
    noise: str = ""
    now: float = 0.0
    conditions: Sequence[Fault] = ()
    sources: frozenset[str] = frozenset(("rule", "recording"))
    recorded: Recorded | None = None


class EngineResult(Struct, frozen=True):
    """What an engine makes of a call.

    Attributes:
        state: The state after the call: the request's own object if nothing changed, and otherwise a new one.
        reply: With `None`, the recordings and the model are tried.
        sure: If false, a valid recording wins over `reply`.
        explained: Whether `state` holds all that the call changed.
        struck: The kind of the fault that made the reply what it is.
    """

    state: FrozenDict
    reply: Observation | None = None  # its source is `rule`, or `recording` if the engine found it in one
    sure: bool = True
    explained: bool = True
    struck: str | None = None


class ModelQuery(Struct, frozen=True, kw_only=True):
    """How to put a call to a language model. `None` leaves a part as it is for any tool."""

    state: JsonObject | None = None  # shown in place of the state
    similar: Sequence[Step] | None = None  # examples, nearest first, with replies in the form that is asked for
    request: str | None = None  # what to write inside the tags, if not the observation as it is
    # From the model's observation to a result with a reply; raises `MalformedAnswer`.
    # Without it the model is asked for a JSON Patch on the state of the engine's result, unless that is `explained`.
    read: Callable[[Observation], EngineResult] | None = None
    # The inverse of `read`, for training: what a model should write for this real reply.
    write: Callable[[Observation], str] | None = None
    # From the patched state and the observation to the state to keep; raises `MalformedAnswer` for a bad one.
    accept: Callable[[FrozenDict, Observation], FrozenDict] | None = None
    # From a reply that Qwen-AgentWorld laid out in its own way to the same reply in the tool's layout.
    reformat: Callable[[Observation], Observation] | None = None


class Draft(Struct, kw_only=True):
    """What `learn` writes into a world for its engine, besides the recordings."""

    tools: list[Tool]  # they replace recorded definitions of the same name
    state: JsonObject = field(default_factory=dict)
    initial_observation: str | None = None
    settings: JsonObject = field(default_factory=dict)
    files: dict[str, Path | bytes] = field(default_factory=dict)


class Engine:
    """Simulates a domain's own tools. A subclass sets `tools` and implements `answer`; the rest is optional.

    All of a world's simulations share one engine, on any thread, so whatever an episode changes belongs in the state.

    Attributes:
        tools: The MCP definitions of the tools, for a world that declares none.
        files: The names of further files that a world's folder may hold.
        engine_config: The world's initial `state`, `settings`, `recordings` and `files`.
    """

    tools: ClassVar[Sequence[Tool]] = ()
    files: ClassVar[Sequence[str]] = ()

    def __init__(self, engine_config: EngineConfig) -> None:
        """Raises `SpecError` for a place in `settings`. Costly work should wait until a call needs it."""
        self.engine_config = engine_config

    @classmethod
    def draft(cls, episodes: Sequence[Episode], state: JsonObject | None) -> Draft:
        """What `learn` should write into a world for these recordings. `state` is what the user gave it."""
        return Draft(tools=list(cls.tools), state=state or {})

    def handles(self, tool: str) -> bool:
        """Whether the calls of a tool with this name come here. Other tools work as in any world."""
        return any(tool == known["name"] for known in self.tools)

    def as_read(self, text: str) -> str:
        """A logged reply as the agent read it, without what the logger added."""
        return text

    def initial_observation(self, state: FrozenDict) -> str | None:
        """What the agent is shown before its first call, if the episode has no initial observation of its own."""
        return self.engine_config.initial_observation

    def reset(self, state: FrozenDict, observation: str | None) -> FrozenDict:
        """The state in which an episode begins. `observation` is its own initial one, not the world's.

        Raises `InputError` for a state that makes no sense here.
        """
        return state

    def answer(self, request: EngineRequest) -> EngineResult:
        """The reply to a call, and the state after it. The same request must always give the same result."""
        raise NotImplementedError

    def observe(self, request: EngineRequest, truth: Observation) -> EngineResult:
        """The state after a call whose reply is known, corrected by what the reply shows. It needs no `reply`.

        By default a refused call changes nothing, and any other what `answer` says.
        """
        if truth.failed:
            return EngineResult(request.state)
        result = self.answer(request)
        return EngineResult(result.state, explained=result.explained and not (result.reply and result.reply.failed))

    def replay_key(self, request: EngineRequest) -> str | None:
        """Equal for two requests if one's reply holds for the other: it names the call, and the state that it reads.

        `None` keeps the call from being replayed or remembered.
        """
        return None

    def consult(self, request: EngineRequest, result: EngineResult) -> ModelQuery:
        """How to put the call to a language model. `result` is from `answer`; it has no reply, or may not be used."""
        return ModelQuery()

    def guess(self, request: EngineRequest, result: EngineResult) -> EngineResult:
        """The last resort. With no `reply`, the most similar recorded call supplies one."""
        return EngineResult(result.state, explained=False)
