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


class Ask(Struct, frozen=True):
    """A kind's request for the undisturbed answer to a call, now or as it was `behind` writes ago."""

    action: Action
    behind: int = 0


class Answer(Struct, frozen=True):
    reply: Observation
    growth: int = 0  # the bytes that the call stores, or below zero frees; measured only for kinds that need it


class Effect(Struct, frozen=True):
    """What a fault made of a call."""

    reply: Observation
    performed: Action | None = None  # the call that reached the environment
    seconds: float = 0.0  # how much longer the call took, on the episode's clock
    delays: bool = False  # whether a caller in real time must wait that long too


# `None` answers an `Ask` that reaches back before the first write.
Asking = Generator[Ask, Answer | None, Answer]
Acting = Generator[Ask, Answer | None, Effect | None]


class Call(Struct):
    """One call, as one entry sees it. An entry remembers what it leaves in `note`: JSON, replaced and never changed."""

    stage: FaultContext
    target: Target
    action: Action
    clock: float
    key: str  # names the seed, the entry and the call's place
    due: bool  # whether `at` or `rate` chose this call
    note: Json
    offered: Target  # the tool as the agent was shown it
    continues: bool  # whether the call only asks a fault for more of an earlier reply

    def chance(self, purpose: str) -> float:
        return chance(f"{self.key} {purpose}")

    def ask(self, action: Action | None = None) -> Asking:
        answer = yield Ask(action or self.action)
        assert answer is not None
        return answer

    def error(self, mode: str, problem: str, seconds: float = 0) -> Observation:
        reply = self.stage.wording(mode, self.action, problem, seconds)
        # A tool with an output schema may answer without fitting it only by flagging an error.
        return reply if reply.is_error or self.offered.accepts(reply.structured) else replace(reply, is_error=True)


class Fault(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """An entry in a list of faults. A kind adds its options as fields."""

    kind: str
    server: str | None = None
    tools: str | list[str] | None = None
    arguments: dict[str, Any] | None = None
    writes: bool | None = None
    at: int | list[int] | None = None
    rate: float | None = None

    lasts: ClassVar[bool] = False  # once due, it stays due
    rewrites: ClassVar[bool] = False  # it leaves the call alone and changes only what comes back
    alters: ClassVar[bool] = False  # it makes another call than the agent's
    looks_back: ClassVar[bool] = False  # it asks about earlier states
    measures: ClassVar[bool] = False  # it needs `Answer.growth`
    is_condition: ClassVar[bool] = False  # a domain's engine acts it out
    needs_simulation: ClassVar[str] = ""  # why a real environment cannot have it

    def act(self, call: Call) -> Acting | Effect | None:
        """Called when the entry is due or has a note. `None` leaves the call to the entries after it."""
        raise NotImplementedError

    def check(self, targets: list[Target]) -> None:
        """Raise `SpecError` for an option that does not suit these tools, which are all the environment's."""

    def offer(self, target: Target) -> Tool | None:
        """The tool's definition as the agent should see it, if this fault changes it."""
        return None

    def resume(self, call: Call) -> Observation | None:
        """The reply to a call that uses what `offer` added, if it refers to an earlier call of this entry."""
        return None

    def settle(self, call: Call, answer: Answer) -> None:
        """Called, while the entry is due or has a note, for every call that reached the environment."""

    def ends(self, note: Json) -> float:
        """The time on the episode's clock at which what this note stands for is over, if waiting ends it."""
        return 0.0

    def selects(self, target: Target) -> bool:
        return (
            (self.server is None or fnmatchcase(target.server or "", self.server))
            and (self.tools is None or any(names(pattern, target) for pattern in listed(self.tools)))
            and self.writes in (None, target.writes)
        )

    def selects_arguments(self, arguments: JsonObject) -> bool:
        return self.arguments is None or _fits(self.arguments, arguments)


def chance(key: str) -> float:
    """A number in [0, 1) that depends on `key` alone, in any process."""
    return int.from_bytes(hashlib.blake2b(key.encode(), digest_size=6).digest()) / 2**48


def listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def check_arguments(given: Iterable[str], known: Collection[str]) -> None:
    """Raises `SpecError` for a name that would select no call. Tools that declare no parameter may take any."""
    for name in given:
        if known and name not in known:
            raise SpecError(["arguments", name], f"no matching tool takes {name!r}; {suggest(name, known)}")


def names(pattern: str, target: Signature) -> bool:
    return pattern in (target.name, target.id) or fnmatchcase(target.name, pattern) or fnmatchcase(target.id, pattern)


def check_patterns(patterns: str | list[str] | None, targets: list[Target], field: str) -> None:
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
