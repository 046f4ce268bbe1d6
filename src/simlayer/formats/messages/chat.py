"""The formats that are messages and nothing more. They have one reader, and are named by the shape of their calls."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from functools import lru_cache, partial
from itertools import islice

from simlayer.core.records import Episode
from simlayer.formats.log import SAMPLED, Log
from simlayer.formats.messages.conversations import Records, Threads, read_conversations
from simlayer.formats.messages.envelopes import About, Conversation
from simlayer.formats.messages.tagged_text import tools_in_text
from simlayer.formats.pairing import Message, episode_parts
from simlayer.formats.registry import MESSAGE_SHAPES, register_format
from simlayer.formats.spool import Spool
from simlayer.formats.tool_lists import tools_of


def read_chats(log: Log, records: Records, domain: str = "mcp") -> Iterator[Episode]:
    """An episode for each conversation in `records` that has an answered call."""
    return _episodes(log, read_conversations(log, records), domain)


def read_threads(log: Log, messages: Iterable[tuple[int, Message, About]], domain: str) -> Iterator[Episode]:
    """As `read_chats`, for a reader that makes the messages itself. Each has its line, and names its thread."""
    with closing(Spool()) as spool:
        threads = Threads(spool)
        for line, message, about in messages:
            threads.add(line, [message], about)
        yield from _episodes(log, threads, domain)


def _episodes(log: Log, conversations: Iterable[Conversation], domain: str) -> Iterator[Episode]:
    for number, conversation in enumerate(conversations, 1):
        about, first = conversation.about, next(iter(conversation.messages), Message(""))
        head = Episode(
            id=about.id or about.thread or "-".join([log.stem, *(about.labels or [str(number)])]),
            domain=domain,
            tools=tools_of(about.tools) or tools_of(tools_in_text(first.text) if first.is_system else None),
            state={"cwd": about.cwd} if about.cwd else None,
            steps=[],
            extra=about.score,
        )
        if not (yield from episode_parts(head, conversation.messages, log, conversation.line)):
            log.skip("conversations with no answered call", conversation.line)


@lru_cache(maxsize=1)  # the importer asks about each shape in turn
def _shape_of(log: Log) -> str | None:
    sample = read_conversations(log, islice(log.records(), SAMPLED))
    return next((message.shape for each in sample for message in each.messages if message.calls), None)


def _has_shape(name: str, log: Log) -> bool:
    return _shape_of(log) == name


def _register(name: str) -> None:
    domain = "swe" if name == "opencode" else None

    @register_format(name, detect=partial(_has_shape, name), guess_domain=not domain)
    def read(log: Log) -> Iterator[Episode]:
        return read_chats(log, log.records(), domain or "mcp")


for _name in MESSAGE_SHAPES:
    _register(_name)
