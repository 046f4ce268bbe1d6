"""Captured HTTP traffic, whatever file held it, as episodes."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from simlayer.core import jsontext
from simlayer.core.http import EPISODE_HEADER, Request, Response, credentials_of, to_action, to_step
from simlayer.core.http.messages import header, server_name
from simlayer.core.jsontext import JsonObject, as_object, first_of
from simlayer.core.records import Episode, Step
from simlayer.formats.guessing import in_one_domain
from simlayer.formats.log import Log, Skipped
from simlayer.formats.messages.chat import read_chats
from simlayer.formats.parts import objects_in

_EVENT_DATA = re.compile(r"^data:(.*)", re.MULTILINE)


class Exchange(NamedTuple):
    line: int
    request: Request
    response: Response


def read_exchanges(log: Log, exchanges: Iterable[Exchange]) -> Iterator[Episode]:
    """The tool calls in an agent's requests to its model, if there are any. Otherwise each request is a call."""
    listed = list(exchanges)
    for each in listed:
        log.secrets += credentials_of(each.request)
    chats = [(each.line, chat) for each in listed if (chat := _as_chat(each))]
    chat_log = Log(log.path, skipped := dict[str, Skipped](), log.keeps_unanswered)
    if episodes := list(in_one_domain(read_chats(chat_log, chats))):
        log.skip("requests that are not to a model, whose chats hold the tool calls", 1, len(listed) - len(chats))
        for item in skipped.values():
            log.skip(item.reason, chats[0][0], item.count)
        return iter(episodes)
    has_several = len({server_name(each.request.url) for each in listed}) > 1
    steps: dict[str, list[Step]] = defaultdict(list)
    for _, request, response in listed:
        action = to_action(request, server=server_name(request.url) if has_several else None)
        steps[header(request.headers, EPISODE_HEADER) or log.stem].append(to_step(action, response, request.origin))
    return (Episode(id=name, domain="http", steps=own) for name, own in steps.items())


def _as_chat(exchange: Exchange) -> JsonObject | None:
    """A request that may be to a model, with its response. The Responses API ends a stream with the whole response."""
    request = as_object(jsontext.parsed(exchange.request.body.decode(errors="replace")))
    if not (objects_in(first_of(request, "messages", "contents")) or request.keys() >= {"model", "input"}):
        return None
    text = exchange.response.body.decode(errors="replace")
    events = (as_object(jsontext.parsed(data)) for data in reversed(_EVENT_DATA.findall(text)[-2:]))
    streamed = next((event["response"] for event in events if "response" in event), None)
    return {"request": request, "response": streamed or as_object(jsontext.parsed(text))}
