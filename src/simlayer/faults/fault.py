"""What a kind of fault is made of: the fields that select calls, and a generator that acts on one."""

import hashlib
from collections.abc import Collection, Generator, Iterable
from fnmatch import fnmatchcase
from typing import Annotated, Any, ClassVar

from msgspec import Meta, Struct
from msgspec.structs import replace

from simlayer.core.errors import suggest
from simlayer.core.jsontext import Json, JsonObject
from simlayer.core.records import Action, Observation, Tool
from simlayer.core.schemas import Signature
from simlayer.faults.context import FaultContext, Target
from simlayer.storage.document import SpecError

Seconds = Annotated[float, Meta(ge=0, le=31_536_000)]

# The value for an argument that a kind `offer`s by which a caller says that it cannot use it. The kind skips that call.
DECLINED = "declined-by-caller"


class Ask(Struct, frozen=True):
    """A kind's request for the undisturbed answer to a call, now or as it was `behind` writes ago."""

    action: Action
    behind: int = 0


class Answer(Struct, frozen=True):
    reply: Observation
    growth: int = 0  # the bytes that the call stores, or below zero frees; measured only for kinds that need it


class FaultEffect(Struct, frozen=True):
    """What a fault made of a call.

    Attributes:
        reply: What the agent gets.
        performed: The call that took place, which the fault must have asked for. With `None`, a simulation takes
            back what was asked for; a real environment cannot, and reports it as performed.
        seconds: How much longer the call took, on the episode's clock.
        delays: Whether a caller in real time must wait that long too.
    """

    reply: Observation
    performed: Action | None = None
    seconds: float = 0.0
    delays: bool = False


# `None` answers an `Ask` that reaches back before the first write.
Asking = Generator[Ask, Answer | None, Answer]
Acting = Generator[Ask, Answer | None, FaultEffect | None]


class FaultCall(Struct):
    """One call by the agent, as one entry in a list of faults sees it.

    Attributes:
        context: The environment's tools, and how it words errors.
        target: The tool, with its `name`, `definition` and whether it `writes`.
        action: The call.
        clock: The seconds since the episode began.
        key: Names the seed, the entry and the call's place.
        due: Whether `at` or `rate` chose this call.
        note: The entry's memory in this episode, `None` at first. Assign new JSON data; never change it in place.
        offered: The tool as the agent was shown it.
        continues: Whether the call only asks a fault for more of an earlier reply.
    """

    context: FaultContext
    target: Target
    action: Action
    clock: float
    key: str
    due: bool
    note: Json
    offered: Target
    continues: bool

    def random(self, purpose: str) -> float:
        """A number in [0, 1) that depends only on the seed, this call and `purpose`, so that runs can be repeated."""
        return chance(f"{self.key} {purpose}")

    def ask(self, action: Action | None = None) -> Asking:
        """Make the call, or the same tool's `action` in its place: `reply = (yield from call.ask()).reply`.

        Asking twice for the same call is an error.
        """
        answer = yield Ask(action or self.action)
        assert answer is not None
        return answer

    def error(self, mode: str, problem: str, seconds: float = 0) -> Observation:
        """An error reply that says `problem` as the environment would. `mode` is a key of a world's `errors`."""
        reply = self.context.wording(mode, self.action, problem, seconds)
        # A tool with an output schema may answer without fitting it only by flagging an error.
        return reply if reply.is_error or self.offered.accepts(reply.structured) else replace(reply, is_error=True)


class Fault(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """An entry in a list of faults. A kind of fault is a subclass that implements `act`.

    Annotated attributes of the subclass are its options, which are checked when the list is read. The fields here
    select the calls, and every kind has them. An entry is immutable and shared; its memory is `FaultCall.note`.

    Attributes:
        lasts: Set it in a kind that stays due once it was.
        rewrites: Set it in a kind that leaves the call alone and changes only the reply.
        alters: Set it in a kind that makes another call than the agent's.
        needs_simulation: Why a real environment cannot have this kind, if it cannot.
    """

    kind: str
    server: str | None = None
    tools: str | list[str] | None = None
    arguments: dict[str, Any] | None = None
    writes: bool | None = None
    at: int | list[int] | None = None
    rate: float | None = None

    lasts: ClassVar[bool] = False
    rewrites: ClassVar[bool] = False
    alters: ClassVar[bool] = False
    looks_back: ClassVar[bool] = False  # it asks about earlier states
    measures: ClassVar[bool] = False  # it needs `Answer.growth`
    is_condition: ClassVar[bool] = False  # a domain's engine acts it out
    needs_simulation: ClassVar[str] = ""

    def http_failure(self) -> str | None:
        """What becomes of the connection when this fault hits an HTTP route: `stall`, `drop` or `cut`."""
        return None

    def act(self, call: FaultCall) -> Acting | FaultEffect | None:
        """Disturb a call. It is called when the entry is due, or has a note.

        To see the true reply, be a generator and use `call.ask()`.

        Returns:
            What happened, or `None` to leave the call to the entries after this one.
        """
        raise NotImplementedError

    def check(self, targets: list[Target]) -> None:
        """Raise `SpecError` for an option that does not suit these tools, which are all the environment's."""

    def offer(self, target: Target) -> Tool | None:
        """The tool's definition as the agent should see it, if this fault changes it."""
        return None

    def resume(self, call: FaultCall) -> Observation | None:
        """The reply to a call that uses what `offer` added, if it refers to an earlier call of this entry."""
        return None

    def settle(self, call: FaultCall, answer: Answer) -> None:
        """Called, while the entry is due or has a note, for every call that reached the environment."""

    def ends(self, note: Json) -> float:
        """The time on the episode's clock at which what this note stands for is over, if waiting ends it."""
        return 0.0

    def selects(self, target: Target) -> bool:
        """Whether `server`, `tools` and `writes` match this tool."""
        return (
            (self.server is None or fnmatchcase(target.server or "", self.server))
            and (self.tools is None or any(names(pattern, target) for pattern in listed(self.tools)))
            and self.writes in (None, target.writes)
        )

    def selects_arguments(self, arguments: JsonObject) -> bool:
        """Whether the entry's `arguments` match those of a call."""
        return self.arguments is None or _fits(self.arguments, arguments)


def chance(key: str) -> float:
    """A number in [0, 1) that depends on `key` alone, in any process."""
    return int.from_bytes(hashlib.blake2b(key.encode(), digest_size=6).digest()) / 2**48


def listed(value: Any) -> list[Any]:
    """A field that holds nothing, one item or a list, as a list."""
    return value if isinstance(value, list) else [] if value is None else [value]


def check_arguments(given: Iterable[str], known: Collection[str]) -> None:
    """Raises `SpecError` for a name that would select no call. Tools that declare no parameter may take any."""
    for name in given:
        if known and name not in known:
            raise SpecError(["arguments", name], f"no matching tool takes {name!r}; {suggest(name, known)}")


def names(pattern: str, target: Signature) -> bool:
    """Whether a name or a shell-style pattern matches a tool."""
    return pattern in (target.name, target.id) or fnmatchcase(target.name, pattern) or fnmatchcase(target.id, pattern)


def check_patterns(patterns: str | list[str] | None, targets: list[Target], field: str) -> None:
    """Raises `SpecError` at `field` for a pattern that matches no tool."""
    for index, pattern in enumerate(listed(patterns)):
        if not any(names(pattern, target) for target in targets):
            known = {target.id if "/" in pattern else target.name for target in targets}
            place: list[str | int] = [field, index] if isinstance(patterns, list) else [field]
            raise SpecError(place, f"no tool matches {pattern!r}; {suggest(pattern.strip('*'), known)}")


def _fits(wanted: Json, value: Json) -> bool:
    """Text is a pattern, an object names some of the fields, and one item may stand for a list."""
    if isinstance(value, list):
        return all(any(_fits(part, item) for item in value) for part in (wanted if type(wanted) is list else [wanted]))
    if isinstance(wanted, dict):
        return isinstance(value, dict) and all(key in value and _fits(part, value[key]) for key, part in wanted.items())
    if isinstance(wanted, str):
        return isinstance(value, str) and (value == wanted or fnmatchcase(value, wanted))
    return bool(wanted == value) and isinstance(wanted, bool) == isinstance(value, bool)
