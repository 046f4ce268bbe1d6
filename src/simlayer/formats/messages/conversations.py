"""Gathering the records of a log into conversations, so that no message is read twice."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import accumulate, chain, count

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from simlayer.core import jsontext
from simlayer.core.errors import InputError
from simlayer.core.jsontext import Json, as_object
from simlayer.formats.log import Log
from simlayer.formats.messages.envelopes import About, Conversation, Request, about, comparable, conversations_in
from simlayer.formats.messages.shapes import messages_in, read_message
from simlayer.formats.pairing import Message
from simlayer.formats.spool import Spool

Records = Iterable[tuple[int, Json]]


def read_conversations(log: Log, records: Records) -> Iterator[Conversation]:
    """Yields each conversation once. Those that span several records come last, since any record may add to them."""
    with closing(Spool()) as request_spool, closing(Spool()) as message_spool, closing(Spool()) as seen:
        requests, threads = _Requests(request_spool), Threads(message_spool)

        def whole() -> Iterator[Conversation]:
            for line, record in records:
                if (messages := read_message(record)) is not None or (messages := _graph_update(record)):
                    threads.add(line, messages, replace(about(record), id=None))  # that id is only the message's
                    continue
                if not (found := list(conversations_in(record, line, {}))):
                    log.skip("records that hold no messages", line)
                for each in found:
                    if isinstance(each, Request):
                        requests.add(each)
                    else:
                        yield each

        for conversation in chain(_joined(whole()), requests):
            # A tracer's export has a run once for each function that it passed through. Runs with a score are all kept.
            replies = [reply for message in conversation.messages for reply in message.replies]
            ids = [call.random_id for message in conversation.messages for call in message.calls]
            is_new = [seen.claim(f"{reply.id} {jsontext.digest(reply.observation)}") for reply in replies if all(ids)]
            if is_new and not any(is_new) and not conversation.about.score:
                log.skip("conversations whose calls were all logged before", conversation.line)
            else:
                yield conversation
        yield from threads


def _graph_update(record: Json) -> list[Message]:
    """The messages that one node added, in a stream of LangGraph's updates: `{node: {"messages": [...]}}`."""
    updates = list(as_object(record).values())
    messages = messages_in(as_object(updates[0]).get("messages")) if len(updates) == 1 else []
    return messages if {message.role for message in messages} in ({"assistant"}, {"tool"}) else []


def _joined(conversations: Iterator[Conversation]) -> Iterator[Conversation]:
    """Joins neighbours that are one conversation, saved in pieces or saved again as it grew."""
    held = None
    try:
        for each in conversations:
            if held and _is_snapshot(each, held):
                continue
            if not held or _is_snapshot(held, each):
                held = each
            elif each.is_piece and held.about.thread == each.about.thread:
                held = replace(held, messages=[*held.messages, *each.messages])
            else:
                yield held
                held = each
    except InputError:  # what came before the damage is still good
        yield from filter(None, [held])
        raise
    yield from filter(None, [held])


def _is_snapshot(early: Conversation, late: Conversation) -> bool:
    """Two runs of a task may be equal or begin alike by chance, unless their calls have random ids."""
    short, long = ([message for message in each.messages if not message.is_system] for each in (early, late))
    if early.about.score or early.about.thread != late.about.thread or len(short) > len(long):
        return False
    if not all(comparable(a) == comparable(b) for a, b in zip(short, long, strict=False)):
        return False
    has_one_name = (early.about.id, early.about.labels) == (late.about.id, late.about.labels)
    return (has_one_name and len(short) < len(long)) or any(call.random_id for each in short for call in each.calls)


class Threads:
    """Gathers a log of single messages into conversations.

    A new conversation begins when the first one's system prompt comes again.
    """

    def __init__(self, spool: Spool) -> None:
        self._spool, self._starts = spool, dict[str, tuple[int, str]]()

    def add(self, line: int, messages: list[Message], said: About) -> None:
        name = said.thread or ""
        if prompt := next((message for message in messages if message.role == "system"), None):
            number, opening = self._starts.get(name, (0, ""))
            if (again := jsontext.digest(prompt.text)) == opening or not self._spool.has(f"{number} {name}"):
                self._starts[name] = number + 1, again
        if messages:
            key = f"{self._starts.get(name, (0, ''))[0]} {name}"
            self._spool.add(key, [line, messages, None if self._spool.has(key) else said])

    def __iter__(self) -> Iterator[Conversation]:
        for key in self._spool:
            line, _, said = next(self._spool.items(key))
            yield Conversation(line, _Thread(self._spool, key), msgspec.convert(said, About))


class _Thread(Struct):
    """The messages of one conversation, read from the spool each time that they are iterated over."""

    spool: Spool
    key: str

    def __iter__(self) -> Iterator[Message]:
        return (each for _, listed, _ in self.spool.items(self.key) for each in msgspec.convert(listed, list[Message]))


class _Requests:
    """Gathers logged requests into conversations. Each request repeats the earlier messages, so only the last is kept.

    A harness may drop or rewrite earlier messages. Such a request is recognised by the id of the latest call that an
    earlier request also had, and its new messages are added to the ones kept, whose replies are still whole.
    A request that names an earlier response repeats nothing, and is kept beside the ones before it.
    """

    def __init__(self, spool: Spool) -> None:
        self._spool, self._numbers = spool, count()
        self._by_history: dict[str, int] = {}
        self._by_latest_call: dict[str, tuple[int, int]] = {}  # also how many messages there are from that call on
        self._latest: dict[int, tuple[str, str]] = {}  # each conversation's keys in the two above
        self._by_response: dict[str | None, int] = {}
        self._shortened: set[int] = set()

    def add(self, request: Request) -> None:
        if request.previous_id:
            number = self._by_response.setdefault(request.previous_id, next(self._numbers))
            self._forget(number)
            self._spool.add(str(number), request)
        else:
            number = self._add_repeating(request)
        self._by_response[request.response_id] = number

    def _add_repeating(self, request: Request) -> int:
        said = [message for message in request.messages if not message.is_system]  # many prompts hold the time of day
        start = request.about.thread or ""
        histories = list(accumulate(map(comparable, said), lambda *both: jsontext.digest(list(both)), initial=start))
        calls = [
            (f"{start} {call.id}", at)
            for at, message in enumerate(said)
            for call in message.calls[:1]
            if call.random_id
        ]
        number, known = self._continued(histories, calls)
        if number in self._shortened:
            request = replace(request, messages=next(self._spool.records(str(number), Request)).messages + said[known:])
        self._spool.put(str(number), request)
        self._forget(number)
        self._by_history[histories[-1]] = number
        if calls:
            self._by_latest_call[calls[-1][0]] = number, len(said) - calls[-1][1]
        self._latest[number] = histories[-1], calls[-1][0] if calls else ""
        return number

    def _forget(self, number: int) -> None:
        history, call = self._latest.pop(number, (None, ""))
        if history is not None:
            self._by_history.pop(history, None)
            self._by_latest_call.pop(call, None)

    def _continued(self, histories: list[str], calls: list[tuple[str, int]]) -> tuple[int, int]:
        """The number of the conversation that a request continues, and how many of its messages were seen before.

        `histories` has a digest of each prefix of the request's messages, and `calls` the id and position of each call.
        """
        for known in reversed(range(len(histories))):
            if histories[known] in self._by_history:
                return self._by_history[histories[known]], known
        for call, at in reversed(calls):
            if call in self._by_latest_call:
                number, following = self._by_latest_call[call]
                self._shortened.add(number)
                return number, at + following
        return next(self._numbers), 0

    def __iter__(self) -> Iterator[Conversation]:
        for key in self._spool:
            first, *later = self._spool.records(key, Request)
            messages = [message for each in (first, *later) for message in each.messages + each.response]
            yield Conversation(
                first.line, messages, replace(first.about, id=first.response_id) if later else first.about
            )
