"""MCP's JSON-RPC messages, bare or inside the entries of a proxy's log or a cassette."""

from collections.abc import Iterator
from itertools import groupby

from simlayer.core.jsontext import Json, JsonObject, as_object
from simlayer.core.records import Episode, Observation
from simlayer.formats.log import Log
from simlayer.formats.messages.content_parts import logged_call
from simlayer.formats.pairing import LoggedReply, Message, episode_parts
from simlayer.formats.parts import as_text, mcp_observation, objects_in, unwrap_json
from simlayer.formats.registry import register_format
from simlayer.formats.tool_lists import tools_of

_MAX_DEPTH = 4


def detect(log: Log) -> bool:
    return log.opens_with(lambda record: any(each.get("method") == "tools/call" for each in _rpc_messages(record)))


@register_format("mcp", detect=detect, guess_domain=True)
def read(log: Log) -> Iterator[Episode]:
    """An episode for each session, which begins with `initialize`."""
    sessions = 0

    def session_of(entry: tuple[int, JsonObject]) -> int:
        nonlocal sessions
        sessions += entry[1].get("method") == "initialize"
        return sessions

    found = ((line, message) for line, record in log.records() for message in _rpc_messages(record))
    for number, (_, entries) in enumerate(groupby(found, session_of), 1):
        lines, session = zip(*entries, strict=True)
        results = (as_object(message.get("result")) for message in session)
        tools = tools_of([tool for each in results for tool in objects_in(each.get("tools"))])
        head = Episode(id=f"{log.stem}-{number}", domain="mcp", tools=tools, steps=[])
        yield from episode_parts(head, _calls_and_replies(session), log, lines[0])


def _rpc_messages(value: Json, depth: int = 0) -> Iterator[JsonObject]:
    if "jsonrpc" in as_object(value := unwrap_json(value)):
        yield value
    elif depth < _MAX_DEPTH and isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _rpc_messages(inner, depth + 1)


def _calls_and_replies(session: tuple[JsonObject, ...]) -> Iterator[Message]:
    """The server numbers its own requests, so while it works on a call it may ask something under the same id."""
    waiting: dict[str, list[str]] = {}
    for message in session:
        key, params = as_text(message.get("id")), as_object(message.get("params"))
        if "method" in message:
            waiting.setdefault(key, []).append(message["method"])
            if message["method"] == "tools/call":
                yield Message("assistant", calls=[logged_call(key, params.get("name"), params.get("arguments"))])
        elif waiting.get(key) and waiting[key].pop() == "tools/call":
            error, result = as_object(message.get("error")), as_object(message.get("result"))
            refusal = Observation(as_text(error.get("message")), is_error=True, error=error)
            is_result = error or "content" in result or "structuredContent" in result
            left_out = None if is_result else "calls that were answered with a task or a question, not a result"
            yield Message(
                "tool", replies=[LoggedReply(key, None, refusal if error else mcp_observation(result), left_out)]
            )
