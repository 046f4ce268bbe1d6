"""`world.yaml`, as typed records. `docs/worlds.md` is the reference."""

from datetime import UTC, datetime
from typing import Any, Literal, get_args

from msgspec import Struct, field

from simlayer.core.records import DomainName
from simlayer.models.settings import ModelSettings
from simlayer.rules.spec import RuleSpec, Share
from simlayer.world.task_spec import ConstraintSpec, TaskSpec

FORMAT = 1

Answerer = Literal["rule", "recording", "model", "guess"]
ANSWERERS: tuple[Answerer, ...] = get_args(Answerer)

Dependence = Literal["never", "same_key", "always"]


class Behavior(Struct, omit_defaults=True, kw_only=True):
    """What is known of a tool beyond its definition and its rules."""

    writes: bool | None = None
    stateless: bool = False
    lenient: bool = False
    depends_on: dict[str, Dependence] = field(default_factory=dict)
    guess_confidence: Share | None = None
    replay_confidence: Share | None = None


class ErrorMode(Struct, omit_defaults=True, kw_only=True):
    """How the environment words one kind of error: a template over `tool`, `args`, `problem` and `seconds`."""

    text: str
    is_error: bool = True
    code: int | None = None  # set when the environment answers with a JSON-RPC error


class WorldSpec(Struct, omit_defaults=True, kw_only=True):
    format: int
    domain: DomainName
    description: str | None = None
    instruction: str | None = None
    initial_observation: str | None = None
    answer_with: list[Answerer] | None = None
    model: ModelSettings | None = None
    clock: datetime = datetime(2025, 1, 1, tzinfo=UTC)
    defaults: dict[str, Any] = field(default_factory=dict)
    settings: dict[str, Any] = field(default_factory=dict)
    errors: dict[str, ErrorMode] = field(default_factory=dict)
    faults: list[Any] = field(default_factory=list)
    fault_profiles: dict[str, list[Any]] = field(default_factory=dict)
    constraints: list[ConstraintSpec] = field(default_factory=list)
    tasks: list[TaskSpec] = field(default_factory=list)
    behavior: dict[str, Behavior] = field(default_factory=dict)
    rules: list[RuleSpec] = field(default_factory=list)
    tools: list[dict[str, Any]] = field(default_factory=list)
    learned: str | None = None
