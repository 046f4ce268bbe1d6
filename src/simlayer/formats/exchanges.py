"""Captured HTTP traffic, whatever file held it, as episodes."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from simlayer.core import jsontext
from simlayer.core.http import EPISODE_HEADER, Request, Response, credentials_of, to_action, to_step
from simlayer.core.http.messages import header, server_name
from simlayer.core.jsontext import Json
from simlayer.core.records import Episode, Step
from simlayer.formats import anthropic, openai_chat
from simlayer.formats.chat import read_chats
from simlayer.formats.guessing import in_one_domain
from simlayer.formats.log import Log


class Exchange(NamedTuple):
    line: int
    request: Request
    response: Response


def read_exchanges(log: Log, exchanges: Iterable[Exchange]) -> Iterator[Episode]:
    """The tool calls in an agent's requests to its model, if there are any. Otherwise each request is a call."""
    listed = list(exchanges)
    for each in listed:
        log.secrets += credentials_of(each.request)
    chats = [(each.line, body) for each in listed if _is_chat(body := jsontext.parsed(_text(each.request.body)))]
    for dialect in (openai_chat.events, anthropic.events) if chats else ():
        if episodes := list(in_one_domain(read_chats(Log(log.path), iter(chats), dialect))):
            log.skip("requests that are not to a model, whose chats hold the tool calls", 1, len(listed) - len(chats))
            return iter(episodes)
    has_several = len({server_name(each.request.url) for each in listed}) > 1
    steps: dict[str, list[Step]] = defaultdict(list)
    for _, request, response in listed:
        action = to_action(request, server=server_name(request.url) if has_several else None)
        steps[header(request.headers, EPISODE_HEADER) or log.stem].append(to_step(action, response, request.origin))
    return (Episode(id=name, domain="http", steps=own) for name, own in steps.items())


def _text(body: bytes) -> str:
    return body.decode(errors="replace")


def _is_chat(body: Json) -> bool:
    return isinstance(body, dict) and "model" in body and isinstance(body.get("messages"), list)
