"""`world.yaml`, as typed records. `docs/reference/schema.md` is the reference."""

from datetime import UTC, datetime
from typing import Any, Literal, get_args

from msgspec import Struct, field

from simlayer.core.compare import GeneratedValue, UnorderedList
from simlayer.core.validators import Keyword, ValidatorName
from simlayer.models.settings import ModelSettings
from simlayer.rules.layouts.spec import LayoutSpec
from simlayer.rules.spec import RuleSpec, Share
from simlayer.world.task_spec import ConstraintSpec, TaskSpec

FORMATS = (1, 2)
FORMAT = FORMATS[0]  # that of a world which uses nothing newer
DEFAULT_CLOCK = datetime(2025, 1, 1, tzinfo=UTC)
UNVERIFIED = 0.5  # the confidence of what a schema implies and no recording shows

Answerer = Literal["rule", "code", "recording", "model", "guess"]
ANSWERERS: tuple[Answerer, ...] = get_args(Answerer)

Backend = Literal["reset", "shared"]
Dependence = Literal["never", "same_key", "always"]


class Behavior(Struct, omit_defaults=True, kw_only=True):
    """What is known about a tool beyond its definition and rules. `learn` fills it in where recordings are clear.

    Attributes:
        writes: Whether the tool changes anything.
        stateless: Its replies do not depend on the initial state, and `same_key` is the default in `depends_on`.
        lenient: The environment accepts arguments that the schema forbids, so they are not checked.
        depends_on: Whether each writing tool affects this one. `same_key` means only when the two calls share an
            argument value.
        nonces: Arguments that are new for each call and do not affect the reply, such as a request id. A recording
            holds whatever their values are.
        guess_confidence: The confidence of its guesses; 0.1 if not set.
        replay_confidence: The confidence of its recorded replies; 0.95 if not set.
    """

    writes: bool | None = None
    stateless: bool = False
    lenient: bool = False
    depends_on: dict[str, Dependence] = field(default_factory=dict)
    nonces: list[str] = field(default_factory=list)
    guess_confidence: Share | None = None
    replay_confidence: Share | None = None


class ErrorMode(Struct, omit_defaults=True, kw_only=True):
    """How the environment words one kind of error.

    Attributes:
        text: A template over `tool`, `args` and `problem` (the plain message). For a fault it may also use `kind`,
            `seconds` and `status` (the usual HTTP status).
        is_error: Whether the reply is flagged as an error.
        code: Makes the reply a JSON-RPC error with this code.
        validator: For `bad_arguments`, the library with which the server checks arguments: see
            [the list](rules.md#bad-arguments). It words `problem`, and converts or drops what the library does.
        version: The version in the links that `pydantic` prints, such as `"2.12"`.
        problems: For `bad_arguments` in a server's own words, a template in place of `text` for each schema keyword,
            such as `required` or `enum`. It may also use `field`, `value` and `expected` (the keyword's value).
        unverified: It comes from a spec and no recording shows it, so it is not sure, and `learn` may replace it.
            For `unknown_tool` it means that the environment may have more tools, so the refusal is only a guess.
    """

    text: str
    is_error: bool = True
    code: int | None = None
    validator: ValidatorName | None = None
    version: str | None = None
    problems: dict[Keyword, str] = field(default_factory=dict)
    unverified: bool = False


class WorldSpec(Struct, omit_defaults=True, kw_only=True):
    """The top level of `world.yaml`.

    Attributes:
        format: The version of the file format: `2` if the world uses anything that format `1` lacks, so that an
            older simlayer refuses it.
        domain: The kind of environment, which decides what is built in.
        description: What the environment is. A language model is shown it.
        instruction: Guidance for the answers that a language model gives.
        initial_observation: What the agent sees before its first call.
        answer_with: The sources that may answer. Their order here does not matter.
        model: How a language model is run.
        backend: `shared` if the recordings were made in their order on one back end that was never reset. `state.json`
            is then the state before the first, and an episode starts where the last one ended. Otherwise `reset`.
        clock: The simulated time at the start of an episode. `learn` sets it after the last time in the recordings,
            and with a shared back end it is never earlier.
        defaults: What rules see under a top-level key that the state lacks, so that an episode can start from `{}`.
        settings: Options of the domain's built-in rules.
        errors: How the environment words errors, by kind, `server/kind` or `route/kind`. The kinds are
            `unknown_tool`, `bad_arguments`, each fault's name, and `default` for the other faults.
        faults: The faults of every simulation that is not given its own.
        fault_profiles: Named lists of faults. They add to the shipped profiles or replace them.
        constraints: Guardrails that hold in every simulation, served ones too.
        tasks: What `simlayer test` and trainers ask of an agent.
        behavior: What is known about each tool's side effects, by tool name.
        generated: The values that the environment makes up, each under a name of your choice. A reply matches the
            real one if these have the right form. Without this key they are inferred from the recordings; `{}` means
            that there are none.
        unordered: The lists whose order does not count when replies are compared.
        layouts: Ways of writing data as text, which rules refer to by name.
        rules: How tools reply and change the state.
        tools: MCP tool definitions. A tool with a `server` is called `server/name` elsewhere in the file. If there are
            none, the world has its domain's tools.
        learned: Checksums by which `learn` tells its own work from yours.
    """

    format: int
    domain: str
    description: str | None = None
    instruction: str | None = None
    initial_observation: str | None = None
    answer_with: list[Answerer] | None = None
    model: ModelSettings | None = None
    backend: Backend | None = None
    clock: datetime = DEFAULT_CLOCK
    defaults: dict[str, Any] = field(default_factory=dict)
    settings: dict[str, Any] = field(default_factory=dict)
    errors: dict[str, ErrorMode] = field(default_factory=dict)
    faults: list[Any] = field(default_factory=list)
    fault_profiles: dict[str, list[Any]] = field(default_factory=dict)
    constraints: list[ConstraintSpec] = field(default_factory=list)
    tasks: list[TaskSpec] = field(default_factory=list)
    behavior: dict[str, Behavior] = field(default_factory=dict)
    generated: dict[str, GeneratedValue] | None = None
    unordered: list[UnorderedList] = field(default_factory=list)
    layouts: dict[str, LayoutSpec] = field(default_factory=dict)
    rules: list[RuleSpec] = field(default_factory=list)
    tools: list[dict[str, Any]] = field(default_factory=list)
    learned: str | None = None
