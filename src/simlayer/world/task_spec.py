"""The `tasks` and `constraints` of `world.yaml`, as typed records. `docs/tasks.md` is the reference."""

from typing import Annotated, Any, Literal

from msgspec import UNSET, Meta, Struct, UnsetType, field

Texts = str | list[str]
Value = str | int | float | bool


class Change(Struct, frozen=True, omit_defaults=True):
    """What is at `at` became `to`, or is a list that `gains` or `loses` an item. With none of these, it is gone."""

    at: list[str]
    to: Any = UNSET
    gains: Any = UNSET
    loses: Any = UNSET


class CallSpec(Struct, omit_defaults=True):
    tool: str
    arguments: dict[str, Any] = field(default_factory=dict)


class TableSpec(Struct, omit_defaults=True, kw_only=True):
    """The table that an answer should give. `key` names the columns that identify a row."""

    columns: list[str]
    key: Texts | None = None
    metric: Literal["item_f1", "row_f1"] = "item_f1"
    at_least: Annotated[float, Meta(gt=0, le=1)] = 1.0
    rows: list[list[Value | None]]


class CheckSpec(Struct, omit_defaults=True, kw_only=True):
    """One of the forms. `read`, `rivals`, `arguments` and `times` each go with some of them."""

    name: str | None = None
    read: str | CallSpec | None = None
    expect: str | None = None
    answer_contains: Texts | None = None
    answer_lacks: Texts | None = None
    answer_is: Value | list[Value] | None = None  # a list holds the spellings of one answer
    answer_gives: Texts | None = None  # values that a report must state, among whatever else it tells
    rivals: list[Value] | None = None  # wrong values, which the answer must not offer as well
    answer_table: TableSpec | None = None
    changes: list[Change] | None = None
    writes: list[CallSpec] | None = None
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
    solution: list[CallSpec] = field(default_factory=list)  # with `answer`, one way to pass
    answer: str | None = None
    scenarios: list[str] = field(default_factory=list)  # the seed scenarios that a variant came from
    difficulty: str | None = None
    sql: str | None = None  # gives the answer from the database of an invented world
    sources: list[str] = field(default_factory=list)  # the URLs of pages that hold the answer
