"""Matching the replies in a conversation to their calls.

Ids cannot be trusted to be unique: real logs reuse them within one conversation, and some have none.
"""

from collections.abc import Iterable, Iterator

from msgspec import Struct

from simlayer.core.jsontext import JsonObject
from simlayer.core.records import Action, Observation, Step
from simlayer.formats.log import Log

_PART = 2**23  # characters after which a long conversation is cut, where no recent call awaits its reply
_RECENT = 64


class LoggedReply(Struct):
    id: str | None
    name: str | None
    observation: Observation


class LoggedCall(Struct):
    id: str | None
    name: str | None
    arguments: JsonObject | None  # `None` when they could not be read


Event = list[LoggedCall] | LoggedReply  # a turn's calls, or one reply


def steps_in_parts(events: Iterable[Event], log: Log, line: int) -> Iterator[list[Step]]:
    """The steps of a conversation: as one list, or as several if it is too long to hold in memory. No list is empty."""
    pairing, size = Pairing(), 0
    for event in events:
        if isinstance(event, LoggedReply):
            pairing.add_reply(event)
            size += 200 + len(event.observation.text) + len(str(event.observation.content))
            if size > _PART and (pairing.is_settled or size > 4 * _PART):
                yield from filter(None, [pairing.steps(log, line)])
                pairing, size = Pairing(), 0
        elif event:
            pairing.add_turn(event)
            size += len(str(event))
    yield from filter(None, [pairing.steps(log, line)])


class _Slot(Struct, eq=False):
    """A call, and its reply once that is found."""

    call: LoggedCall
    turn: int
    reply: LoggedReply | None = None
    ambiguous: bool = False


class Pairing:
    """Pairs replies with calls. Add each turn's calls and each reply in the log's order, then ask for `steps`."""

    def __init__(self) -> None:
        self._slots: list[_Slot] = []
        self._by_id: dict[str | None, list[_Slot]] = {}
        self._latest: list[_Slot] = []
        self._unmatched: list[LoggedReply] = []

    @property
    def is_settled(self) -> bool:
        """Whether every recent call has its reply, so that the conversation can be cut here."""
        return all(slot.reply for slot in self._slots[-_RECENT:])

    def add_turn(self, calls: list[LoggedCall]) -> None:
        if calls:
            self._latest = [_Slot(call, len(self._slots)) for call in calls]
            self._slots += self._latest
            for slot in self._latest:
                self._by_id.setdefault(slot.call.id, []).append(slot)

    def add_reply(self, reply: LoggedReply) -> None:
        if reply.id is not None and reply.id in self._by_id:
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
        chosen.reply = reply
        # If a later call of this id was answered first, nothing tells which reply belongs to which.
        if later := [slot for slot in fitting if slot.turn > chosen.turn]:
            chosen.ambiguous = later[-1].ambiguous = True

    def steps(self, log: Log, line: int) -> list[Step]:
        """The answered calls, in the order in which they were made. The rest is counted in `log`."""
        for reply in self._unmatched:
            slots = self._by_id.get(reply.id, []) if reply.id is not None else []
            if len(slots) == 1 and slots[0].reply is None:  # logged before its call
                slots[0].reply = reply
            else:
                log.skip("replies with no call", line)
        steps = []
        for slot in self._slots:
            call = slot.call
            if not call.name:
                log.skip("calls with no tool name", line)
            elif call.arguments is None:
                log.skip("calls whose arguments are not a JSON object", line)
            elif slot.reply is None:
                log.skip("calls with no reply", line)
            elif slot.ambiguous:
                log.skip("calls whose replies cannot be told apart", line)
            else:
                steps.append(Step.of(Action(call.name, call.arguments), slot.reply.observation))
        return steps
