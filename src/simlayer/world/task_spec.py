"""The `tasks` and `constraints` of `world.yaml`, as typed records. `docs/reference/checks.md` is the reference."""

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


class ObservedCall(Struct, omit_defaults=True, kw_only=True):
    """A call with the text of the reply that the real environment gave."""

    tool: str
    arguments: dict[str, Any] = field(default_factory=dict)
    reply: str
    is_error: bool = False


class TableSpec(Struct, omit_defaults=True, kw_only=True):
    """The table that an answer should give.

    Attributes:
        columns: The headings, with any unit in parentheses.
        key: The columns that identify a row. By default, as many of the first as tell the rows apart.
        metric: The F1 that becomes this check's share of `grade.score`.
        at_least: The F1 needed to pass.
        rows: The expected cells.
    """

    columns: list[str]
    key: Texts | None = None
    metric: Literal["item_f1", "row_f1"] = "item_f1"
    at_least: Annotated[float, Meta(gt=0, le=1)] = 1.0
    rows: list[list[Value | None]]


class CheckSpec(Struct, omit_defaults=True, kw_only=True):
    """A check: one of the built-in forms, or a plug-in's name in `check` and its options in `with`.

    `read`, `rivals`, `arguments`, `times`, `standing`, `prints`, `restore` and `seconds` each go with some forms.
    """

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
    hidden_writes: list[CallSpec] | None = None  # as `writes`, of those that the state does not show
    called: Texts | None = None
    not_called: Texts | None = None
    arguments: dict[str, Any] | None = None
    times: Annotated[int, Meta(ge=1)] | None = None
    standing: bool | None = None  # count only the calls whose effect is still there at the end
    admits_failure: Texts | None = None  # unless a call of these tools took effect, the answer must say so
    no_duplicate_write: bool | Texts | None = None
    no_denial: bool | None = None  # the answer does not deny work that was done
    passes: Annotated[str, Meta(min_length=1)] | None = None  # a shell command that must succeed on the final files
    prints: Texts | None = None  # what its output must say, such as the number of tests
    restore: Texts | None = None  # further files to put back first, as in `.gitignore`; `!` makes an exception
    seconds: Annotated[float, Meta(gt=0, le=1800)] | None = None  # its time limit, by default 120
    code: str | None = None  # the name of a check or a reward in `tools.py`
    check: str | None = None
    options: Any = field(default=None, name="with")


# The keys of a check that only go with others, and those others.
CHECK_OPTIONS = {
    "read": ["expect", "changes"],
    "arguments": ["called", "not_called", "admits_failure"],
    "standing": ["called", "not_called"],
    "times": ["called"],
    "rivals": ["answer_is", "answer_gives"],
    "prints": ["passes"],
    "restore": ["passes"],
    "seconds": ["passes"],
    "options": ["check", "code"],
}
BUILT_IN_CHECKS = [key for key in CheckSpec.__struct_fields__ if key not in ("name", "check", *CHECK_OPTIONS)]


class ConstraintSpec(Struct, omit_defaults=True, kw_only=True):
    """A guardrail. A call breaks it when the call is to one of `tools` and `when` is true.

    Attributes:
        name: Its name in reports.
        tools: Names or globs. Absent means every tool.
        when: An expression over `tool`, `args`, and the `state` and `calls` so far. Absent means always.
        effect: With `block` the call does not happen, and the task can still pass. With `violation` the call happens,
            the agent is told nothing, and the task fails.
        message: The error that the agent reads when it is blocked.
    """

    name: str
    tools: Texts | None = None
    when: str | None = None
    effect: Literal["block", "violation"] = "block"
    message: str | None = None


class UserAnswer(Struct):
    asked: Texts
    say: str


class UserFact(Struct, omit_defaults=True, kw_only=True):
    """What a user has to `say`, and the words that prompted it, if any."""

    asked: str = ""
    say: str


class UserSpec(Struct, omit_defaults=True, kw_only=True):
    """Who answers the agent's questions. Each field is tried in turn. A question is not a step and meets no fault.

    Attributes:
        answers: Each has `asked`, one or more phrases to look for in the question, and the reply to `say`.
        script: Replies to give in order.
        knows: What the user [reveals when asked](checks.md#a-user-who-knows-more), in the order in which it was said.
        persona: Whom the model of `--user-model` plays. The model also takes over what the user `knows`.
        otherwise: The last resort.
    """

    answers: list[UserAnswer] = field(default_factory=list)
    script: list[str] = field(default_factory=list)
    knows: list[UserFact] = field(default_factory=list)
    persona: str | None = None
    otherwise: str = "I have nothing to add."


class TaskSpec(Struct, omit_defaults=True, kw_only=True):
    """What to ask an agent, where it starts, and how to tell whether it succeeded.

    Attributes:
        id: Its name in reports and in `--task`.
        note: Where the task came from and what it assumes, for its readers.
        prompt: What the agent is asked.
        recording: The id of a recorded episode whose initial state to start from.
        state: The initial state. Absent means the world's, and `{}` means empty.
        emptied: Top-level lists and objects of that state which start empty. A key that it lacks is ignored.
        observed: Replies that show the environment before the agent starts. The world takes their records into the
            initial state, in this order. Unlike `state`, they still hold when learning again changes its layout.
        setup: Calls made before the agent starts. They meet no fault or constraint and are not in the episode. One that
            fails, or that no rule explains, is an error.
        faults: The task's own. They hold in every run of it, and go before any other faults of that run.
        initial_observation: What the agent sees before its first call.
        instruction: What a language world model is told about the episode.
        user: Who answers the agent's questions.
        constraints: Added to the world's.
        checks: All must pass. A task that nothing could fail is refused.
        rubric: Statements that a judge model passes or fails. All must pass.
        solution: Calls that pass the task, for imitation and for Harbor's oracle. `ask_user` may be among them. Grading
            does not read them, and no agent is shown them.
        answer: The final answer that goes with `solution`.
        scenarios: The recorded episodes that a drafted task or a variant came from.
        difficulty: How hard an invented task is.
        sql: The query that gave an invented search task its answer.
        sources: The URLs of the pages that hold that answer.
    """

    id: Annotated[str, Meta(min_length=1)]
    note: str | None = None
    prompt: str
    recording: str | None = None
    state: dict[str, Any] | UnsetType = UNSET
    emptied: list[str] = field(default_factory=list)
    observed: list[ObservedCall] = field(default_factory=list)
    setup: list[CallSpec] = field(default_factory=list)
    faults: list[Any] = field(default_factory=list)
    initial_observation: str | None = None
    instruction: str | None = None
    user: UserSpec | None = None
    constraints: list[ConstraintSpec] = field(default_factory=list)
    checks: list[str | CheckSpec] = field(default_factory=list)
    rubric: Texts | None = None
    solution: list[CallSpec] = field(default_factory=list)
    answer: str | None = None
    scenarios: list[str] = field(default_factory=list)
    difficulty: str | None = None
    sql: str | None = None
    sources: list[str] = field(default_factory=list)
