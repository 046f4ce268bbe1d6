"""Requests and responses as every transport hands them over, and the addresses in them."""

import re
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Final, Literal
from urllib.parse import quote, urlsplit

from msgspec import Struct

from simlayer.core.jsontext import Json

EPISODE_HEADER: Final = "x-simlayer-episode"
ADDRESS: Final = "http://api.invalid"  # stands for the API's own scheme, host and port in episodes and worlds

Headers = Sequence[tuple[str, str]]
Query = Sequence[tuple[str, str]]


class Request(Struct, frozen=True):
    """`url` is whole and percent-encoded. `body` is as it was sent, so it may be compressed."""

    method: str
    url: str
    headers: Headers = ()
    body: bytes = b""

    @property
    def origin(self) -> str:
        return origin_of(self.url)


class Response(Struct, frozen=True):
    """`body` is not compressed, whatever the headers say.

    Attributes:
        failure: What a fault makes the transport do. `stall`: send nothing for `seconds`, then close the connection.
            `drop`: close it at once. `cut`: send `body`, which is shorter than the headers promise, then close it.
    """

    status: int
    headers: Headers = ()
    body: bytes = b""
    failure: Literal["stall", "drop", "cut"] | None = None
    seconds: float = 0.0


def origin_of(url: str) -> str:
    """The scheme, host and port, without user info."""
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"


def header(headers: Headers, name: str) -> str:
    """All the values of the header with this lower-case name, joined by commas."""
    return ", ".join(value for given, value in headers if given.lower() == name)


def server_name(url: str) -> str:
    """What a world calls the host of `url`, where it has several."""
    return re.sub(r"[^\w.-]", "-", urlsplit(url).netloc.rpartition("@")[2].lower())


def typed(text: str) -> Json:
    """The whole number or boolean that `text` spells, so that it equals the same value in JSON; else `text`."""
    if re.fullmatch(r"0|-?[1-9][0-9]{0,18}", text):
        return int(text)
    return {"true": True, "false": False}.get(text, text)


def untyped(value: Json) -> str:
    """The reverse of `typed`."""
    return str(value).lower() if isinstance(value, bool) else "" if value is None else str(value)


def readdress(text: str, old: str, new: str) -> str:
    """`text` with the origin `new` wherever it has `old`: plain, with JSON's escaped slashes, or percent-encoded."""
    if old == new or old.partition("://")[2].partition(":")[0] not in text:
        return text
    for pattern, spell in zip(_patterns(old), _SPELLINGS, strict=True):
        text = pattern.sub(spell(new).replace("\\", r"\\"), text)
    return text


_SPELLINGS: Sequence[Callable[[str], str]] = (
    str,
    lambda origin: origin.replace("/", r"\/"),
    lambda origin: quote(origin, safe=""),
)


@lru_cache(maxsize=64)
def _patterns(origin: str) -> list[re.Pattern[str]]:
    # Another host's name or port may begin with this one's.
    return [re.compile(rf"{re.escape(spell(origin))}(?![\w-]|\.\w|(?::|%3A)\d)") for spell in _SPELLINGS]
