"""Server-sent events, with their bytes kept, so that a proxy can read an event and still pass it on unchanged."""

import re
from collections.abc import AsyncIterable, AsyncIterator
from typing import NamedTuple

_BLANK_LINE = re.compile(rb"\n\r?\n|\r\r")


class Event(NamedTuple):
    raw: bytes
    data: bytes = b""  # of a `message` event
    id: str | None = None
    retry_seconds: float | None = None


async def read_events(chunks: AsyncIterable[bytes]) -> AsyncIterator[Event]:
    buffer = bytearray()
    async for chunk in chunks:
        searched = max(0, len(buffer) - 2)
        buffer += chunk
        while match := _BLANK_LINE.search(buffer, searched):
            raw, searched = bytes(buffer[: match.end()]), 0
            del buffer[: len(raw)]
            yield _event(raw)
    if buffer:
        yield Event(bytes(buffer))


def with_data(event: Event, data: bytes) -> bytes:
    """The bytes of `event` with one line of other data."""
    kept = [line for line in event.raw.splitlines() if line and line.partition(b":")[0] != b"data"]
    return b"\n".join([*kept, b"data: " + data, b"\n"])


def _event(raw: bytes) -> Event:
    data, other = [], {}
    for line in raw.splitlines():
        name, _, value = line.partition(b":")
        if name == b"data":
            data.append(value.removeprefix(b" "))
        else:
            other[name] = value.removeprefix(b" ").decode(errors="replace")
    retry = other.get(b"retry", "")
    is_message = other.get(b"event", "") in ("", "message")
    return Event(
        raw, b"\n".join(data) if is_message else b"", other.get(b"id"), int(retry) / 1000 if retry.isdecimal() else None
    )
