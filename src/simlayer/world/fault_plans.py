"""A world's faults: its own, its profiles, and those that a caller names."""

import re
from collections.abc import Iterator, Mapping
from functools import cached_property, lru_cache

from msgspec import UNSET
from msgspec.structs import replace

from simlayer.core import jsontext
from simlayer.core.http import is_route
from simlayer.core.jsontext import Json
from simlayer.core.records import Action, Observation, Step
from simlayer.core.state import freeze
from simlayer.domains import domain
from simlayer.faults.context import FaultContext, Target
from simlayer.faults.http import HttpErrors
from simlayer.faults.kinds import with_kinds
from simlayer.faults.plan import FaultConfig, FaultPlan, Faults, Kinds, parse
from simlayer.faults.profiles import PROFILES
from simlayer.faults.wording import ErrorTemplates
from simlayer.rules import styles
from simlayer.storage.document import SpecError
from simlayer.world.definition import WorldDefinition

_EXPRESSION = re.compile(r"\$\{[^{}]*\}")


class FaultPlans:
    """Makes and caches the fault plans of one world. Raises `SpecError` if the world's own faults are wrong."""

    def __init__(self, world: WorldDefinition) -> None:
        self._world, spec = world, world.spec
        own = domain(spec.domain)
        self.kinds: Kinds = with_kinds(own.faults)
        self.profiles: Mapping[str, Json] = freeze(PROFILES | dict(own.profiles) | spec.fault_profiles)
        self.context = FaultContext(
            (Target(tool.definition, tool.id in world.dependencies.writers) for tool in world.toolbox.entries.values()),
            self._word,
            simulated=True,
            failures_write=own.prompt.failures_write,
        )
        self._cached = lru_cache(maxsize=256)(lambda text: self._build(jsontext.loads(text)))
        self._own = self._checked(spec.faults, "faults")
        for name, entries in spec.fault_profiles.items():
            self._checked(entries, "fault_profiles", name)

    def plan(self, faults: Faults | None) -> FaultPlan | None:
        """`None` asks for the world's own faults, and `None` comes back when there are none. Raises `InputError`."""
        if faults is None:
            return self._own
        choice = FaultConfig(faults, self.profiles, self.kinds)
        try:
            return self._cached(jsontext.dumps(choice.data))
        except SpecError as spec_error:
            raise choice.error(spec_error) from None

    def _checked(self, data: Json, *place: str) -> FaultPlan | None:
        try:
            return self._build(data)
        except SpecError as spec_error:
            raise spec_error.under(*place) from None

    def _build(self, data: Json) -> FaultPlan | None:
        return FaultPlan(entries, self.context) if (entries := parse(data, self.kinds)) else None

    def _word(self, mode: str, action: Action, problem: str, seconds: float) -> Observation:
        reply = self._world.toolbox.worded(mode, action, problem, seconds)
        reply = reply or (self._http if is_route(action.tool) else self._templates).word(mode, action, problem, seconds)
        if reply.is_error:
            return reply
        return replace(reply, structured=self._world.toolbox.entries[action.tool_id].structure(reply.text))

    @cached_property
    def _templates(self) -> ErrorTemplates:
        """For what `errors` leaves unsaid."""
        written = (step for step in _written_errors(self._world) if not is_route(step.tool))
        return ErrorTemplates(recorded_errors(self._world) or written)

    @cached_property
    def _http(self) -> HttpErrors:
        steps = (step for episode in self._world.recordings.episodes for step in episode.steps)
        return HttpErrors(step for step in steps if step.source == "real" and is_route(step.tool))


def recorded_errors(world: WorldDefinition) -> list[Step]:
    """Real refusals by the tools themselves. A validator's often have another form, and a route's always."""
    return [
        step
        for steps in world.recordings.by_tool.values()
        for step in steps
        if step.reply.failed
        and not is_route(step.tool)
        and (tool := world.toolbox.find(step.tool, step.server))
        and not tool.inputs.problem(step.arguments)
    ]


def _written_errors(world: WorldDefinition) -> Iterator[Step]:
    """The replies of the rules as if recorded, with a made-up argument for each expression."""
    for rule in world.spec.rules:
        text = rule.text if rule.json is UNSET else styles.render(rule.json, rule.style)
        if text is not None:
            tool, said = world.toolbox.require(rule.tool), _EXPRESSION.sub("_some_", text)
            yield Step(tool.name, {"_": "_some_"}, said, is_error=rule.is_error, server=tool.server)
