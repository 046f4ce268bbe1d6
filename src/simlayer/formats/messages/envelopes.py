"""Finding the conversations in one record of a log, however it wraps them."""

from collections.abc import Iterable, Iterator
from itertools import takewhile

from msgspec import Struct

from simlayer.core.jsontext import Json, JsonObject, as_object, first_of
from simlayer.formats.messages.shapes import messages_in, read_message
from simlayer.formats.pairing import Message
from simlayer.formats.parts import absolute_path, as_label, objects_in, reward_of, text_of, unwrap_json

_MESSAGE_KEYS = ("messages", "traj", "trajectory", "conversation", "conversations", "history", "contents", "events")
_REQUEST_KEYS = (
    *("responses_create_params", "request", "request_body", "body", "kwargs"),
    *("input", "inputs", "inputBodyJson"),
)
_RESPONSE_KEYS = ("response", "response_body", "body", "output", "outputs", "outputBodyJson", "completion")
_SYSTEM_KEYS = ("system", "system_prompt", "systemInstruction", "system_instruction", "instructions")
_THREAD_KEYS = ("conversation_id", "session_id", "thread_id", "sessionID")
_MAX_DEPTH = 4


class About(Struct):
    """What a log says of a conversation, beside its messages."""

    thread: str | None = None  # the id under which the log groups the records of one conversation
    id: str | None = None
    labels: list[str] = []
    tools: Json = None
    cwd: str | None = None
    score: JsonObject = {}


class Conversation(Struct):
    """The messages of one conversation, and the line of the log at which it was found."""

    line: int
    messages: Iterable[Message]
    about: About
    is_piece: bool = False  # its messages name their conversation, which the next record may go on with


class Request(Struct):
    """One request to a model, which a later one may repeat and extend, or else name by its response's id."""

    line: int
    messages: list[Message]
    about: About
    response: list[Message]
    response_id: str | None = None
    previous_id: str | None = None


def about(fields: JsonObject) -> About:
    info = as_object(fields.get("info"))  # opencode's
    thread, cwd = as_label(first_of(fields, *_THREAD_KEYS)), fields.get("cwd") or info.get("directory")
    return About(
        thread,
        thread or as_label(fields.get("id") or info.get("id")),
        [label for key in ("task_id", "trial") if (label := as_label(fields.get(key)))],
        declared_tools(fields),
        absolute_path(cwd),
        reward_of(fields),
    )


def declared_tools(fields: JsonObject) -> Json:
    places = (as_object(fields.get(key)) for key in ("toolConfig", "config", "response"))
    return fields.get("tools") or fields.get("functions") or next(filter(None, (p.get("tools") for p in places)), None)


def conversations_in(value: Json, line: int, outer: JsonObject, depth: int = 0) -> Iterator[Conversation | Request]:
    """The conversations anywhere inside a record. `outer` has the fields of the objects around `value`."""
    if depth > _MAX_DEPTH:
        return
    if isinstance(value, list):
        if messages := messages_in(value):
            named = {"conversation_id": name} if (name := objects_in(value)[0].get("conversation_id")) else {}
            yield Conversation(line, messages, about(outer | named), is_piece=bool(named))
        else:
            yield from (found for item in value for found in conversations_in(item, line, outer, depth + 1))
    elif isinstance(value, dict):
        fields = outer | value
        own = _conversation_of(value, line, fields)
        if own and _has_replies(own):
            yield own
            return
        # Beside its conversation, a run's record may hold prompts and settings that look like others.
        others = (item for key, item in value.items() if not own or key not in (*_MESSAGE_KEYS, *_REQUEST_KEYS))
        inner = [found for item in others for found in conversations_in(item, line, fields, depth + 1)]
        yield from list(filter(_has_replies, inner)) or ([own] if own else inner)


def _has_replies(found: Conversation | Request) -> bool:
    return any(message.replies for message in found.messages)


def _conversation_of(record: JsonObject, line: int, fields: JsonObject) -> Conversation | Request | None:
    """The conversation that a record holds itself, or inside the request that it logs."""
    asked, request = request_in(record)
    answered, response = response_in({key: record[key] for key in _RESPONSE_KEYS if key in record})
    if response == request:  # a `body` may be either
        answered, response = [], {}
    if not asked and not any(message.calls for message in answered):
        return None
    said = about(fields | request)
    is_request = bool(answered) or request is not record or "model" in request or "modelId" in request
    previous = as_label(first_of(response | request, "previous_response_id"))
    is_run = any(message.replies for message in answered)  # the response is that of an agent, not of a model
    is_finished = bool(asked) and asked[-1].role == "assistant"
    if previous or (is_request and not is_run and not is_finished):
        return Request(line, asked, said, answered, as_label(response.get("id")), previous)
    return Conversation(line, asked if is_finished and not is_run else followed_by(asked, answered), said)


def request_in(value: Json) -> tuple[list[Message], JsonObject]:
    """The messages of a logged request, with its system prompt first, and the object that holds them."""
    request = as_object(value := unwrap_json(value))
    if not request:
        return _listed(value), {}
    if only := read_message(request.get("new_message", request)):
        return only, request
    for _ in range(_MAX_DEPTH):
        inner = [unwrap_json(request[key]) for key in _REQUEST_KEYS if key in request]
        places = filter(None, [*map(request.get, (*_MESSAGE_KEYS, "prompt")), *inner])
        messages = next(filter(None, map(_listed, places)), None)
        prompt = first_of(request, "input", "prompt")
        is_call = request.keys() & {"model", "tools", "system", "previous_response_id"} or request is not value
        deeper = next((part for part in inner if isinstance(part, dict)), None)
        if not messages and isinstance(prompt, str) and is_call and deeper is None:
            messages = [Message("user", prompt)]
        if messages:
            return _system_prompt(request, messages) + messages, request
        if deeper is None:
            break
        request = deeper
    return [], value


def _listed(value: Json) -> list[Message]:
    """LangChain gives its models a batch of conversations, which holds one."""
    match unwrap_json(value):
        case [list(only)]:
            return messages_in(only)
        case items:
            return messages_in(items)


def _system_prompt(request: JsonObject, messages: list[Message]) -> list[Message]:
    given = first_of(as_object(request.get("config")) | request, *_SYSTEM_KEYS)
    text = text_of(as_object(given).get("parts", given))
    return [Message("system", text)] if text and not messages[0].is_system else []


def response_in(value: Json, depth: int = 0) -> tuple[list[Message], JsonObject]:
    """The messages of a logged response, wherever it has them, and the object that holds them."""
    fields = as_object(value := unwrap_json(value))
    if not fields or depth > 2 * _MAX_DEPTH:
        return messages_in(value) if value else [], {}
    if messages := read_message(fields):
        return messages, fields
    match fields:
        case {"choices": [{"message": inner}, *_]} | {"candidates": [{"content": inner}, *_]}:
            return read_message(inner) or [], fields
        case {"generations": [[{"message": inner}, *_], *_] | [{"message": inner}, *_]}:  # LangChain's
            return read_message(inner) or [], fields
    for key in (*_RESPONSE_KEYS, "messages", "message", "content", "update"):
        messages, holder = response_in(fields[key], depth + 1) if fields.get(key) else ([], {})
        if messages:
            return messages, holder or fields
    # A result of Vercel's AI SDK has the parts of each step.
    steps = [
        objects_in(step.get("content")) or step.get("text") for step in objects_in(fields.get("steps")) or [fields]
    ]
    said = messages_in([{"role": "assistant", "content": parts} for parts in steps])
    return [message for message in said if message.text or message.calls or message.replies], fields


def followed_by(asked: list[Message], answered: list[Message]) -> list[Message]:
    """A request and its response as one conversation. A graph's output repeats its input, and may have more history."""
    if asked and comparable(asked[-1]) in map(comparable, answered):
        return [message for message in asked if message.is_system and message not in answered] + answered
    # An agent's result may come with the last of its requests, which has all but the end of the result.
    first = next((call.random_id for message in answered for call in message.calls), None)
    before = takewhile(lambda message: not any(first and call.id == first for call in message.calls), asked)
    return [*before, *answered]


def comparable(message: Message) -> Json:
    """What stays the same when a message is logged again."""
    return [message.role, message.text, message.calls, [[reply.id, reply.observation] for reply in message.replies]]
