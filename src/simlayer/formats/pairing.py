"""Matching the replies in a conversation to their calls.

Ids cannot be trusted to be unique: real logs reuse them within one conversation, and some have none.
"""

import re
from collections.abc import Generator, Iterable

from msgspec import Struct
from msgspec.structs import replace

from simlayer.core.jsontext import JsonObject
from simlayer.core.records import Action, Episode, Observation, Step
from simlayer.formats.log import Log
from simlayer.formats.parts import as_text

# Why a call that has a reply is no step.
NOT_RUN = "calls that were refused or cancelled before they ran"
PROVIDERS_OWN = "calls of the provider's own tools"
FINAL_ANSWER = "final answers"  # given by calling a tool; they become the agent's words
UNANSWERED = "calls with no reply"

NO_REPLY = Observation("Timed out: the log has no reply", is_error=True)  # see `Log.keeps_unanswered`
_ENDS_THE_RUN = re.compile(r"(?i)(?:submit|finish|done|terminate|attempt_completion|final_\w+|transfer_to_\w+)$")

_PART = 2**23  # characters after which a long conversation is cut, where no recent call awaits its reply
_RECENT = 64
_RANDOM_ID = re.compile(r"(?=[A-Za-z-]*[0-9])[A-Za-z0-9-]{20,}")


class LoggedReply(Struct):
    id: str | None
    name: str | None
    observation: Observation
    left_out: str | None = None


class LoggedCall(Struct):
    id: str | None
    name: str | None
    arguments: JsonObject | None  # `None` when they could not be read
    server: str | None = None
    left_out: str | None = None

    @property
    def random_id(self) -> str | None:
        """The id, if it tells this call from all others. Ids such as `call_0` come again in every conversation."""
        return self.id if self.id and _RANDOM_ID.search(self.id) else None


class Message(Struct):
    """A message of any format. Its words come before its calls, and its calls before its replies.

    The role `instructions` is a system prompt that may be sent with every request, and so begins no conversation.
    """

    role: str
    text: str = ""
    calls: list[LoggedCall] = []
    replies: list[LoggedReply] = []
    shape: str = ""  # the format in which its calls were written

    @property
    def is_system(self) -> bool:
        return self.role in ("system", "instructions")


def episode_parts(head: Episode, messages: Iterable[Message], log: Log, line: int) -> Generator[Episode, None, int]:
    """Yields `head` with the steps and turns of `messages`, unless there is no step. Returns the number of steps.

    A conversation that is too long to hold in memory goes on in continuation lines, the last of which has the turns.
    """
    pairing, size, done = Pairing(), 0, 0

    def part(steps: list[Step], extra: JsonObject) -> Episode:
        first = {"first_step": done} if done else head.extra
        return replace(head, task=None if done else head.task or pairing.task, steps=steps, extra=first | extra)

    for message in messages:
        pairing.add(message)
        size += len(str(message.calls)) + sum(map(_size, message.replies))
        if size > _PART and message.replies and (pairing.is_settled or size > 4 * _PART):
            if steps := pairing.take_steps(log, line):
                yield part(steps, {})
            size, done = 0, done + len(steps)
    if (steps := pairing.take_steps(log, line)) or (done and pairing.turns):
        yield part(steps, pairing.extra)
    return done + len(steps)


def _size(reply: LoggedReply) -> int:
    return 200 + len(reply.observation.text) + len(str(reply.observation.content))


class _Slot(Struct, eq=False):
    """A call, and its reply once that is found."""

    call: LoggedCall
    turn: int
    reply: LoggedReply | None = None
    ambiguous: bool = False
    rival: "_Slot | None" = None  # the last call that its reply, having no id, fitted just as well

    def why_left_out(self) -> str | None:
        if self.call.left_out:
            return self.call.left_out
        if not self.call.name:
            return "calls with no tool name"
        if self.call.arguments is None:
            return "calls whose arguments are not a JSON object"
        if self.reply is None:
            return UNANSWERED
        if self.ambiguous or (self.rival and self.rival.reply is None):
            return "calls whose replies cannot be told apart"
        return self.reply.left_out


class Pairing:
    """Pairs replies with calls. Add the messages in the log's order, then call `take_steps`.

    Attributes:
        turns: What the system, the user and the agent said, each with the number of steps that were taken before it.
    """

    def __init__(self) -> None:
        self.turns: list[JsonObject] = []
        self._taken, self._system_prompts = 0, set[str]()
        self._clear()

    def _clear(self) -> None:
        self._slots: list[_Slot] = []
        self._by_id: dict[str | None, list[_Slot]] = {}
        self._latest: list[_Slot] = []
        self._unmatched: list[LoggedReply] = []
        self._words: dict[int, list[tuple[str, str]]] = {}  # by the number of calls before them

    @property
    def task(self) -> str | None:
        return next((turn["text"] for turn in self.turns if turn["role"] == "user"), None)

    @property
    def extra(self) -> JsonObject:
        """The turns, as an episode stores them."""
        return {"turns": self.turns} if self.turns else {}

    @property
    def is_settled(self) -> bool:
        """Whether every recent call has its reply, so that the conversation can be cut here."""
        return all(slot.reply for slot in self._slots[-_RECENT:])

    def add(self, message: Message) -> None:
        role, text = "system" if message.is_system else message.role, message.text
        if text.strip() and (role in ("user", "assistant") or (role == "system" and text not in self._system_prompts)):
            self._words.setdefault(len(self._slots), []).append((role, text))
        if role == "system":
            self._system_prompts.add(text)
        if message.calls:
            self._latest = [_Slot(call, len(self._slots)) for call in message.calls]
            self._slots += self._latest
            for slot in self._latest:
                self._by_id.setdefault(slot.call.id, []).append(slot)
        for reply in message.replies:
            self._add_reply(reply)

    def _add_reply(self, reply: LoggedReply) -> None:
        if by_id := reply.id is not None and reply.id in self._by_id:
            same_id = self._by_id[reply.id]
            fitting = [slot for slot in same_id if slot.call.name == reply.name] or same_id
        else:
            unnamed = [slot for slot in self._latest if reply.id is None or slot.call.id is None]
            fitting = [slot for slot in unnamed if reply.name in (None, slot.call.name)]
        if not (waiting := [slot for slot in fitting if slot.reply is None]):
            self._unmatched.append(reply)
            return
        # The latest turn has the first claim: an older call of the same id may never have been answered.
        chosen = next(slot for slot in waiting if slot.turn == waiting[-1].turn)
        chosen.reply, chosen.rival = reply, None if by_id else waiting[-1]
        # If a later call of this id was answered first, nothing tells which reply belongs to which.
        if later := [slot for slot in fitting if slot.turn > chosen.turn]:
            chosen.ambiguous = later[-1].ambiguous = True

    def take_steps(self, log: Log, line: int) -> list[Step]:
        """The calls answered since the last time, in the order of their making. The rest is counted in `log`."""
        for reply in self._unmatched:
            slots = self._by_id.get(reply.id, []) if reply.id is not None else []
            if len(slots) == 1 and slots[0].reply is None:  # logged before its call
                slots[0].reply = reply
            else:
                log.skip("replies with no call", line)
        steps: list[Step] = []

        def say(words: Iterable[tuple[str, str]]) -> None:
            self.turns += [{"role": role, "text": text, "step": self._taken + len(steps)} for role, text in words]

        for number, slot in enumerate(self._slots):
            say(self._words.pop(number, ()))
            call, reason = slot.call, slot.why_left_out()
            if reason == FINAL_ANSWER:
                say([("assistant", as_text(call.arguments))])
            elif reason == UNANSWERED and log.keeps_unanswered and not _ENDS_THE_RUN.match(str(call.name)):
                steps.append(Step.of(Action(str(call.name), call.arguments or {}, call.server), NO_REPLY))
            elif reason:
                log.skip(reason, line)
            elif slot.reply:
                steps.append(Step.of(Action(str(call.name), call.arguments or {}, call.server), slot.reply.observation))
        say(self._words.pop(len(self._slots), ()))
        self._taken += len(steps)
        self._clear()
        return steps
