"""The `tasks` and `constraints` of `world.yaml`, as typed records. `docs/tasks.md` is the reference."""

from typing import Annotated, Any, Literal

from msgspec import UNSET, Meta, Struct, UnsetType, field

Texts = str | list[str]


class CallSpec(Struct, omit_defaults=True):
    tool: str
    arguments: dict[str, Any] = field(default_factory=dict)


class CheckSpec(Struct, omit_defaults=True, kw_only=True):
    """One of the forms. `read` goes with `expect`, and `arguments` and `times` with `called` or `not_called`."""

    name: str | None = None
    read: str | CallSpec | None = None
    expect: str | None = None
    answer_contains: Texts | None = None
    answer_lacks: Texts | None = None
    called: Texts | None = None
    not_called: Texts | None = None
    arguments: dict[str, Any] | None = None
    times: Annotated[int, Meta(ge=1)] | None = None
    no_duplicate_write: bool | Texts | None = None


class ConstraintSpec(Struct, omit_defaults=True, kw_only=True):
    """A guardrail. A call breaks it when the call is to one of `tools` and `when` holds."""

    name: str
    tools: Texts | None = None
    when: str | None = None
    effect: Literal["block", "violation"] = "block"
    message: str | None = None


class UserAnswer(Struct):
    asked: Texts
    say: str


class UserSpec(Struct, omit_defaults=True, kw_only=True):
    """A question gets the first of `answers` that fits, else the next line of `script`, else the `persona`'s reply."""

    answers: list[UserAnswer] = field(default_factory=list)
    script: list[str] = field(default_factory=list)
    persona: str | None = None
    otherwise: str = "I have nothing to add."


class TaskSpec(Struct, omit_defaults=True, kw_only=True):
    id: Annotated[str, Meta(min_length=1)]
    prompt: str
    recording: str | None = None  # the recorded episode whose initial state this starts from
    state: dict[str, Any] | UnsetType = UNSET
    setup: list[CallSpec] = field(default_factory=list)
    initial_observation: str | None = None
    instruction: str | None = None
    user: UserSpec | None = None
    constraints: list[ConstraintSpec] = field(default_factory=list)
    checks: list[str | CheckSpec] = field(default_factory=list)
    rubric: Texts | None = None
