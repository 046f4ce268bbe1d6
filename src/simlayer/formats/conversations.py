"""Finding the conversations in a log of chat messages, however it wraps them."""

import re
from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import accumulate, count

from msgspec import Struct, field

from simlayer.core import jsontext
from simlayer.core.jsontext import Json, JsonObject
from simlayer.formats.log import Log
from simlayer.formats.parts import objects_in, unwrap_json
from simlayer.formats.spool import Spool

_MESSAGE_KEYS = ("messages", "traj", "trajectory", "conversation", "conversations", "history")
_REQUEST_KEYS = ("request", "request_body", "body", "kwargs", "input", "inputs")
_RESPONSE_KEYS = ("response", "response_body", "body", "output", "outputs", "completion")
_THREAD_KEYS = ("conversation_id", "session_id", "thread_id")
_SYSTEM_ROLES = ("system", "developer")
_MAX_DEPTH = 4
_RANDOM_ID = re.compile(r"(?=[A-Za-z-]*[0-9])[A-Za-z0-9-]{20,}")


class Conversation(Struct):
    """The messages of one conversation, and the line of the log at which it was found."""

    line: int
    messages: Iterable[JsonObject]
    fields: JsonObject = field(default_factory=dict)  # what the log has beside the messages, such as `tools`
    is_request: bool = False  # one request to the model, which a later one may repeat and extend
    response: JsonObject | None = None


def read_conversations(log: Log, records: Iterable[tuple[int, Json]]) -> Iterator[Conversation]:
    """Yields each conversation once. Those that span several records come last, since any record may add to them."""
    with closing(Spool()) as request_spool, closing(Spool()) as message_spool:
        requests, threads = _Requests(request_spool), _Threads(message_spool)
        for line, record in records:
            if _is_message(record):
                threads.add(line, _with_plain_role(record))
                continue
            if not (found := list(_conversations_in(record, line, {}, 0))):
                log.skip("records that hold no messages", line)
            for conversation in found:
                if conversation.is_request:
                    requests.add(conversation)
                else:
                    yield conversation
        yield from requests
        yield from threads


def is_reply(message: JsonObject) -> bool:
    """Whether a message carries a tool's result."""
    blocks = objects_in(message.get("content"))
    return message["role"] in ("tool", "function") or any(block.get("type") == "tool_result" for block in blocks)


def thread_name(fields: JsonObject) -> str | None:
    """The id under which a log groups the messages of one conversation, if it has one."""
    return next((str(fields[key]) for key in _THREAD_KEYS if fields.get(key) is not None), None)


def _is_message(value: Json) -> bool:
    return isinstance(value, dict) and isinstance(value.get("role"), str) and "messages" not in value


def _with_plain_role(message: JsonObject) -> JsonObject:
    return message | {"role": message["role"].strip().lower()}


def messages_in(value: Json) -> list[JsonObject]:
    """The messages in a list, which may be JSON inside a string."""
    items = unwrap_json(value)
    return [_with_plain_role(item) for item in items if _is_message(item)] if isinstance(items, list) else []


def _conversations_in(value: Json, line: int, outer: JsonObject, depth: int) -> Iterator[Conversation]:
    """The conversations anywhere inside a record. `outer` has the fields of the objects around `value`."""
    if depth > _MAX_DEPTH:
        return
    if isinstance(value, list):
        if messages := messages_in(value):
            yield Conversation(line, messages, outer)
        else:
            yield from (found for item in value for found in _conversations_in(item, line, outer, depth + 1))
    elif isinstance(value, dict):
        fields = outer | value
        if conversation := _conversation_of(value, line, fields):
            yield conversation
        else:
            # Beside its conversation, a run's record may hold prompts and settings that look like others.
            inner = [found for item in value.values() for found in _conversations_in(item, line, fields, depth + 1)]
            yield from [c for c in inner if any(map(is_reply, c.messages))] or inner


def _conversation_of(record: JsonObject, line: int, fields: JsonObject) -> Conversation | None:
    """The conversation that a record holds itself, or inside the request that it logs."""
    request: Json = record
    for depth in range(_MAX_DEPTH):
        inner = [unwrap_json(request[key]) for key in _REQUEST_KEYS if key in request]
        if messages := next(filter(None, map(messages_in, [*map(request.get, _MESSAGE_KEYS), *inner])), None):
            response = _response(record, 0)
            asks = response is not None or depth > 0 or "model" in request
            return Conversation(
                line, messages, fields | request, asks and messages[-1]["role"] != "assistant", response
            )
        if (request := next((part for part in inner if isinstance(part, dict)), None)) is None:
            break
    return None


def _response(value: Json, depth: int) -> JsonObject | None:
    """The model's message, wherever a logged response has it."""
    if not isinstance(value, dict) or depth > _MAX_DEPTH:
        return None
    if _is_message(value):
        return value
    if isinstance(choices := value.get("choices"), list) and choices and isinstance(choices[0], dict):
        return _response(choices[0].get("message"), depth + 1)
    return next(filter(None, (_response(unwrap_json(value.get(key)), depth + 1) for key in _RESPONSE_KEYS)), None)


class _Threads:
    """Gathers a log of single messages into conversations.

    A new conversation begins when the first one's system prompt comes again.
    """

    def __init__(self, spool: Spool) -> None:
        self._spool, self._starts = spool, dict[str, tuple[int, str]]()

    def add(self, line: int, message: JsonObject) -> None:
        name = thread_name(message) or ""
        if message["role"] in _SYSTEM_ROLES:
            number, opening = self._starts.get(name, (0, ""))
            if (again := jsontext.digest(message.get("content"))) == opening or not self._spool.has(f"{number} {name}"):
                self._starts[name] = number + 1, again
        key = f"{self._starts.get(name, (0, ''))[0]} {name}"
        self._spool.add(key, [line, message])

    def __iter__(self) -> Iterator[Conversation]:
        for key in self._spool:
            line, first = next(self._spool.items(key))
            yield Conversation(line, _Thread(self._spool, key), first)


class _Thread(Struct):
    """The messages of one conversation, read from the spool each time that they are iterated over."""

    spool: Spool
    key: str

    def __iter__(self) -> Iterator[JsonObject]:
        return (message for _, message in self.spool.items(self.key))


class _Requests:
    """Gathers logged requests into conversations. Each request repeats the earlier messages, so only the last is kept.

    A harness may drop or rewrite earlier messages. Such a request is recognised by the id of the latest call that an
    earlier request also had, and its new messages are added to the ones kept, whose replies are still whole.
    """

    def __init__(self, spool: Spool) -> None:
        self._spool, self._numbers = spool, count()
        self._by_history: dict[str, int] = {}
        self._by_latest_call: dict[str, tuple[int, int]] = {}  # also how many messages there are from that call on
        self._latest: dict[int, tuple[str, str]] = {}  # each conversation's keys in the two above
        self._shortened: set[int] = set()

    def add(self, request: Conversation) -> None:
        # System prompts are left out, because many hold the time of day.
        said = [message for message in request.messages if message["role"] not in _SYSTEM_ROLES]
        start = thread_name(request.fields) or ""
        histories = list(accumulate(map(_comparable, said), lambda *both: jsontext.digest(list(both)), initial=start))
        calls = [(f"{start} {name}", at) for at, message in enumerate(said) if (name := _unique_call_id(message))]
        number, known = self._continued(histories, calls)
        messages = request.messages
        if number in self._shortened:
            messages = [*next(self._spool.items(str(number)))[1], *said[known:]]
        fields = {key: value for key, value in request.fields.items() if key not in (*_MESSAGE_KEYS, *_REQUEST_KEYS)}
        self._spool.put(str(number), [request.line, messages, fields, True, request.response])
        if number in self._latest:
            self._by_history.pop(self._latest[number][0], None)
            self._by_latest_call.pop(self._latest[number][1], None)
        self._by_history[histories[-1]] = number
        if calls:
            self._by_latest_call[calls[-1][0]] = number, len(said) - calls[-1][1]
        self._latest[number] = histories[-1], calls[-1][0] if calls else ""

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
        return (Conversation(*kept) for key in self._spool for kept in self._spool.items(key))


def _unique_call_id(message: JsonObject) -> str | None:
    """The id of a call in the message, if it is random. Ids such as `call_0` come again in every conversation."""
    uses = [block for block in objects_in(message.get("content")) if block.get("type") == "tool_use"]
    names = (str(call.get("id")) for call in [*objects_in(message.get("tool_calls")), *uses])
    return next(filter(_RANDOM_ID.search, names), None)


def _comparable(message: JsonObject) -> Json:
    """What stays the same when a message is sent again in a later request.

    A client of Anthropic's API marks the last block for caching, and to do so turns a text into a block.
    """
    content = message.get("content")
    if blocks := [{k: v for k, v in block.items() if k != "cache_control"} for block in objects_in(content)]:
        content = blocks[0].get("text", blocks) if len(blocks) == 1 else blocks
    return [
        content or None,
        *(message.get(key) or None for key in ("role", "tool_calls", "function_call", "tool_call_id")),
    ]
