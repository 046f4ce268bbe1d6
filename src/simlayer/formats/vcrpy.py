"""Cassettes of vcrpy, in YAML or JSON."""

import re
from collections.abc import Iterator

import httpx2
import yaml
from msgspec import Struct

from simlayer.core import jsontext
from simlayer.core.errors import InputError
from simlayer.core.http import Request, Response
from simlayer.core.jsontext import Json, as_record
from simlayer.core.records import Episode
from simlayer.formats.exchanges import Exchange, read_exchanges
from simlayer.formats.log import Log
from simlayer.formats.registry import register_format
from simlayer.storage.files import read_pieces, read_text

_OPENING = re.compile(rb'(?m)^interactions:\s*(?:$|\r)|\A\s*\{\s*(?:"version":\s*1,\s*)?"interactions":')


class _Loader(getattr(yaml, "CSafeLoader", yaml.SafeLoader)):  # type: ignore[misc]
    """Reads Python's tags, with which vcrpy writes some texts and streamed bodies, as text or else as nothing."""


_Loader.add_multi_constructor(
    "tag:yaml.org,2002:python/", lambda _, __, node: node.value if isinstance(node, yaml.ScalarNode) else None
)


class _Status(Struct):
    code: int


class _Message(Struct):
    method: str = ""
    uri: str = ""
    headers: dict[str, Json] = {}
    body: Json = None
    status: _Status | None = None
    status_code: int = 0  # this and `content` are how older versions saved a response of httpx
    content: Json = None

    def pairs(self) -> list[tuple[str, str]]:
        listed = {name: value if isinstance(value, list) else [value] for name, value in self.headers.items()}
        return [(name, _bytes(value).decode("latin-1")) for name, values in listed.items() for value in values]


class _Interaction(Struct):
    request: _Message
    response: _Message


class _Cassette(Struct):
    interactions: list[_Interaction]


def detect(log: Log) -> bool:
    return _OPENING.search(next(read_pieces(log.path, 4096), b"")) is not None


@register_format("vcrpy", detect=detect)
def read(log: Log) -> Iterator[Episode]:
    text = read_text(log.path)
    try:
        data = jsontext.loads(text) if text.lstrip().startswith("{") else yaml.load(text, _Loader)
    except (yaml.YAMLError, ValueError) as error:
        mark = getattr(error, "problem_mark", None)
        problem = getattr(error, "problem", None) or error
        raise InputError(f"{log.path}:{mark.line + 1 if mark else 1}: not a whole cassette: {problem}") from None
    cassette = as_record(data, _Cassette, f"{log.path}: not a cassette of vcrpy")
    return read_exchanges(log, (_exchange(log, each) for each in cassette.interactions))


def _exchange(log: Log, interaction: _Interaction) -> Exchange:
    request, response = interaction.request, interaction.response
    stored = response.body.get("string") if isinstance(response.body, dict) else response.content
    body = _bytes(stored)
    if isinstance(stored, bytes):  # text has been decompressed, whatever the headers say
        try:
            body = httpx2.Response(200, headers=response.pairs(), content=stored).content
        except httpx2.DecodingError:
            log.skip("bodies that could not be decompressed, and are kept as they were", 1)
    status = response.status.code if response.status else response.status_code
    asked = Request(request.method, request.uri, request.pairs(), _bytes(request.body))
    return Exchange(1, asked, Response(status, response.pairs(), body))


def _bytes(value: Json) -> bytes:
    return value if isinstance(value, bytes) else b"" if value is None else str(value).encode(errors="replace")
