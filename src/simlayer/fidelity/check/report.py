"""What `check` finds. `check --json` prints these records."""

from typing import Literal

from msgspec import Struct

from simlayer.core.jsontext import Json, JsonObject
from simlayer.runtime.replay import Mode

MissKind = Literal["wrong", "follows", "order-only", "never-shown"]
ProblemKind = Literal["broken", "memorises", "outside-state", "not-deterministic", "key-taken"]


class Miss(Struct, frozen=True, kw_only=True):
    """A recorded reply that the world did not give.

    Attributes:
        step: Its place in the episode, from 1.
        modes: The replays that missed it. The other fields describe the first of them.
        source: What answered: a source's name, `crash` or `nothing`.
        field: The first that differs, with its `real` and `simulated` values.
        follows: The earlier miss that explains this one, as `EPISODE:STEP`.
    """

    episode: str
    step: int
    tool: str
    arguments: JsonObject
    modes: list[Mode]
    kind: MissKind
    source: str
    field: str
    real: str
    simulated: str
    note: str = ""
    follows: str | None = None

    @property
    def place(self) -> str:
        return f"{self.episode}:{self.step}"


class Cause(Struct, frozen=True, kw_only=True):
    """Misses that one change is likely to mend.

    Attributes:
        fails: Whether it fails the check. Only data never shown does not.
        is_unexplained_order: Whether it is an order that no field or argument accounts for.
        followers: How many later misses follow from these.
        examples: The plainest of them.
        places: Those of the others, and of these followers.
        diff: The first example's replies, where they differ: `-` marks the real one and `+` the simulated one.
    """

    kind: MissKind
    title: str
    tools: list[str]
    fails: bool
    is_unexplained_order: bool
    count: int
    followers: int
    examples: list[Miss]
    places: list[str]
    diff: list[str]


class Example(Struct, frozen=True, kw_only=True):
    """A recorded call that stands for `count` others with a reply of the same kind.

    `records` has those of the starting state that its arguments name, by their paths.
    """

    place: str
    arguments: JsonObject
    reply: str
    is_error: bool
    count: int
    records: JsonObject


class OlderRecord(Struct, frozen=True):
    """A record that no recorded call made, as the step at `place` first showed it: an object, or a line of text."""

    place: str
    record: Json


class ToolSummary(Struct, frozen=True, kw_only=True):
    """`next_step` and `free_run` count the right replies. `sources` says what answered, one step at a time.

    `unrecorded` has the arguments, and the choices of each, that no recorded call passes. `passed` has how
    often each argument is passed, and its values if they are few.
    """

    name: str
    steps: int
    next_step: int
    free_run: int
    sources: dict[str, int]
    has_code: bool
    description: str
    input_schema: Json
    examples: list[Example]
    unrecorded: list[str]
    passed: dict[str, str]


class Problem(Struct, frozen=True):
    """A fault of `tools.py` that right replies do not excuse."""

    kind: ProblemKind
    line: int | None
    message: str


class Branch(Struct, frozen=True):
    """A branch of `tools.py` that no recording reaches."""

    line: int
    text: str
    function: str


class CheckReport(Struct, frozen=True, kw_only=True):
    """`passed` means no problem, and no cause that `fails`.

    With no recorded step it is false. `reached` has the numbers of the other branches, as `evidence.json` keeps them.
    `crashes` describes valid calls that no recording has, and on which `tools.py` raises.
    `start` says where episodes start: from states of their own, from `state.json`, or where the last one ended.
    """

    passed: bool
    episodes: int
    steps: int
    next_step: int
    free_run: int
    problems: list[Problem]
    causes: list[Cause]
    unreached: list[Branch]
    crashes: list[str]
    tools: list[ToolSummary]
    misses: list[Miss]
    reached: list[int]
    start: Literal["own", "reset", "shared"]
    older_records: list[OlderRecord]

    def fails_only_on_unexplained_order(self) -> bool:
        failing = [cause for cause in self.causes if cause.fails]
        return bool(failing) and not self.problems and all(cause.is_unexplained_order for cause in failing)

    def cause_by_place(self) -> dict[str, Cause]:
        """The cause of each miss. One that follows from another has that one's."""
        return {at: cause for cause in self.causes for at in [*(miss.place for miss in cause.examples), *cause.places]}


class EarlierCall(Struct, frozen=True):
    place: str
    tool: str
    arguments: JsonObject
    reply: str
    missed: bool


class StepDetail(Struct, frozen=True, kw_only=True):
    """One recorded step in full.

    Attributes:
        miss: `None` if the world got it right.
        arguments: As the world was given them. In a free run they hold the world's own ids.
        earlier: The calls before it that touched the same records, oldest first.
        state: The parts of the world's state before the call that mention those records, by their paths.
    """

    place: str
    tool: str
    miss: Miss | None
    mode: Mode
    arguments: JsonObject
    real: str
    simulated: str | None
    diff: list[str]
    earlier: list[EarlierCall]
    state: dict[str, Json]


class ProbeReport(Struct, frozen=True, kw_only=True):
    """What probing found.

    Attributes:
        added: The ids of the episodes that are now in the world's recordings.
        not_allowed: The real environment's tools that were not to be called.
        starts_elsewhere: It stopped, since the real environment did not start as the recordings do.
        newly_reached: How many branches of `tools.py` the probes reached that no recording had.
    """

    passed: bool
    steps: int
    recordings: str
    added: list[str]
    not_allowed: list[str]
    starts_elsewhere: bool
    newly_reached: int
    causes: list[Cause]
    misses: list[Miss]
