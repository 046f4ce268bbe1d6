"""From chat conversations to episodes. A dialect is a function that finds the calls and replies in one message."""

from collections.abc import Callable, Generator, Iterable, Iterator
from itertools import chain, islice

from msgspec.structs import replace

from simlayer.core.jsontext import Json, JsonObject
from simlayer.core.records import Episode, Step
from simlayer.formats.conversations import Conversation, read_conversations, thread_name
from simlayer.formats.log import SAMPLED, Log
from simlayer.formats.pairing import Event, steps_in_parts
from simlayer.formats.parts import as_label, reward_of, text_of
from simlayer.formats.tool_lists import tools_of

Dialect = Callable[[JsonObject], list[Event]]
Records = Iterable[tuple[int, Json]]


def has_calls(log: Log, dialect: Dialect) -> bool:
    """Whether the first records of a log hold a tool call in this dialect."""
    sample = read_conversations(log, islice(log.records(), SAMPLED))
    return any(event and isinstance(event, list) for each in sample for event in _events(each, dialect))


def read_chats(log: Log, records: Records, dialect: Dialect, domain: str = "mcp") -> Iterator[Episode]:
    """An episode for each conversation in `records` that has an answered call."""
    for number, conversation in enumerate(read_conversations(log, records), 1):
        fields, line = conversation.fields, conversation.line
        asked = (text_of(message.get("content")) for message in conversation.messages if message["role"] == "user")
        cwd = fields.get("cwd")
        head = Episode(
            id=_episode_id(fields, log.stem, number),
            domain=domain,
            task=next(filter(None, asked), None),
            tools=tools_of(fields.get("tools") or fields.get("functions")),
            state={"cwd": cwd} if isinstance(cwd, str) and cwd.startswith("/") else None,
            steps=[],
            extra=reward_of(fields),
        )
        if not (yield from with_continuations(head, steps_in_parts(_events(conversation, dialect), log, line))):
            log.skip("conversations with no answered call", line)


def with_continuations(head: Episode, parts: Iterable[list[Step]]) -> Generator[Episode, None, int]:
    """Yields an episode in parts: `head` with the first steps, then continuation lines. Returns the number of steps."""
    done = 0
    for steps in parts:
        yield replace(head, steps=steps, **({"task": None, "extra": {"first_step": done}} if done else {}))
        done += len(steps)
    return done


def _events(conversation: Conversation, dialect: Dialect) -> Iterator[Event]:
    last = [conversation.response] if conversation.response is not None and conversation.is_request else []
    return (event for message in chain(conversation.messages, last) for event in dialect(message))


def _episode_id(fields: JsonObject, stem: str, number: int) -> str:
    if own := thread_name(fields) or ("role" not in fields and as_label(fields.get("id"))):
        return own
    labels = [found for key in ("task_id", "trial") if (found := as_label(fields.get(key)))]
    return "-".join([stem, *(labels or [str(number)])])
