"""One call on its way through the sources."""

from collections.abc import Sequence

from msgspec.structs import replace

from simlayer.code.runner import CodeError, Definition, Request, Result
from simlayer.core.lazy import lazy
from simlayer.core.overlay import State, flatten, from_fields
from simlayer.core.records import Action, Observation
from simlayer.core.state import FrozenDict
from simlayer.domains.engine import EngineRequest, EngineResult
from simlayer.faults.fault import Fault
from simlayer.rules.expression import Scope
from simlayer.rules.rule import Fired, fire_first
from simlayer.world.built_in import BuiltIn
from simlayer.world.definition import WorldDefinition
from simlayer.world.recordings import RecordingKey
from simlayer.world.sim_state import EpisodeConfig, SimState
from simlayer.world.toolbox import ToolEntry


class Call:
    """A call to a known tool, with what the sources have in common. Each part is worked out at most once.

    Attributes:
        instruction: For the language model, on this turn alone.
        conditions: The faults that are due and that the domain's engine acts out, such as a full disk.
        writes: Whether the tool is one that can change the state.
        scope: The variables that rules see.
        passed_over: Why each rule before `fired` did not apply.
    """

    def __init__(
        self,
        world: WorldDefinition,
        config: EpisodeConfig,
        sim_state: SimState,
        tool: ToolEntry,
        action: Action,
        instruction: str | None = None,
        conditions: Sequence[Fault] = (),
    ) -> None:
        self.world, self.config, self.sim_state = world, config, sim_state
        self.tool, self.action = tool, tool.named(action)
        self.instruction, self.conditions = instruction, conditions
        self.writes = tool.id in world.dependencies.writers
        self.passed_over: list[str] = []
        self.scope = rule_scope(world, config, sim_state, tool, action)

    @lazy
    def argument_problem(self) -> str | None:
        """What the tool's schema has against the arguments."""
        return self.tool.inputs.problem(self.action.arguments)

    @lazy
    def fired(self) -> Fired | None:
        """The first rule of `world.yaml` that applies, with its reply and its changes."""
        return fire_first(self.world.rules_of(self.tool.id), self.scope, self.passed_over)

    @lazy
    def code_result(self) -> Result | None:
        """What the tool of `tools.py` answers, unless a written rule applies or the tool passes the call on."""
        if (code := self.world.code) is None or (definition := code.tools.get(self.tool.id)) is None:
            return None
        if (written := [rule for rule in self.world.rules_of(self.tool.id) if rule.written]) and fire_first(
            written, self.scope
        ):
            return None
        # A tool may count on its schema, so its failure on a call that breaks the schema only passes the call on.
        breaks_schema = self.is_validated and self.argument_problem is not None
        request = self.code_request(definition)
        try:
            result = code.runner.run(replace(request, trial=True) if breaks_schema else request)
        except CodeError:
            if breaks_schema:
                return None
            raise
        return None if result.passed else result

    def code_request(self, definition: Definition) -> Request:
        assert self.world.code is not None
        scope, spelling = self.scope, self.world.code.spelling(self.tool.id)
        # An episode that starts from a saved state must not draw the ids of that state's records again.
        seed = f"{scope['noise']} {self.config.origin}".rstrip()
        defaulted = [name for name in self.tool.default_arguments if name not in self.action.arguments]
        args, problem = scope["args"], self.argument_problem
        schema = None if definition.options.get("validate", True) else self.tool.inputs.data
        return Request(definition.name, args, scope["state"], scope["now"], seed, *spelling, defaulted, problem, schema)

    @lazy
    def engine(self) -> BuiltIn | None:
        """The domain's engine, if the call is its to answer: it handles the tool, and no rule or code does."""
        return self.world.built_in_for(self.tool) if self.code_result is None and self.fired is None else None

    @property
    def state(self) -> FrozenDict:
        """The state before the call, as its source sees it: rules see the world's defaults, and an engine does not."""
        state: FrozenDict = self.sim_state.state if self.engine else flatten(self.scope["state"])
        return state

    @property
    def is_validated(self) -> bool:
        """Whether arguments that the schema forbids are refused before any source is asked."""
        own = self.world.code.tools.get(self.tool.id) if self.world.code else None
        return not self.world.dependencies.of(self.tool.id).lenient and (own is None or own.options["validate"])

    @property
    def is_directed(self) -> bool:
        """Whether the model has an instruction that may change this call's reply."""
        return bool(self.instruction) or self.world.directed(self.config)

    def asks_for_one_off(self, reply: Observation) -> bool:
        """An error that an instruction asked for ("fail now and then") must not come back on every retry."""
        return bool(self.instruction) or (reply.failed and self.world.directed(self.config))

    @lazy
    def request(self) -> EngineRequest:
        """The call as the domain's engine takes it."""
        assert self.world.built_in is not None
        return self.world.built_in.request(self.config, self.sim_state, self.tool, self.action, self.conditions)

    @lazy
    def engine_result(self) -> EngineResult:
        assert self.world.built_in is not None
        return self.world.built_in.answer(self.request)

    @lazy
    def key(self) -> RecordingKey:
        """What must be the same for an earlier reply to hold for this call."""
        if self.engine is not None:
            return self.world.recordings.engine_key(self.engine.engine.replay_key(self.request), self.sim_state)
        return self.world.recordings.history_key(self.action, self.config.origin, self.sim_state)


def rule_scope(
    world: WorldDefinition, config: EpisodeConfig, sim_state: SimState, tool: ToolEntry, action: Action
) -> Scope:
    """The variables that rules see."""
    state = rule_state(world, sim_state)
    return {
        "args": tool.with_defaults(action.arguments),
        "state": state,
        "before": state,
        "nth": sim_state.successes.get(tool.id, 0),
        "now": world.epoch + sim_state.clock,
        "noise": f"{config.seed} {sim_state.steps}",
    }


def rule_state(world: WorldDefinition, sim_state: SimState) -> State:
    """The value of `state` for an expression: with the world's defaults, and perhaps an overlay."""
    if isinstance(state := sim_state.raw_state, dict):
        return world.with_defaults(state)
    if all(name in state for name in world.spec.defaults):
        return state
    return from_fields(world.with_defaults(state.fields()))
