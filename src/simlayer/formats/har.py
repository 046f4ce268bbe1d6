"""HTTP Archives, as browsers and proxies save them."""

import base64
import re
from collections.abc import Iterator
from urllib.parse import urlencode

from msgspec import Struct, field

from simlayer.core.errors import InputError
from simlayer.core.http import Request, Response
from simlayer.core.jsontext import as_object, as_record
from simlayer.core.records import Episode
from simlayer.formats.exchanges import Exchange, read_exchanges
from simlayer.formats.log import Log
from simlayer.formats.parts import timestamp
from simlayer.formats.registry import register_format

_PAGE_TYPES = (
    "document",
    "stylesheet",
    "script",
    "image",
    "font",
    "media",
    "manifest",
    "preflight",
    "ping",
    "websocket",
)
_ASSET = re.compile(r"css|javascript|font|event-stream")


class _Pair(Struct):
    name: str
    value: str = ""


class _Content(Struct, rename="camel"):
    mime_type: str | None = None
    text: str | None = None
    encoding: str | None = None
    size: int = 0
    params: list[_Pair] = []

    def data(self) -> bytes:
        if self.text and self.encoding == "base64":
            return base64.b64decode(self.text)
        text = self.text or urlencode([(each.name, each.value) for each in self.params])
        return text.encode(errors="replace")


class _Message(Struct, rename="camel"):
    method: str = ""
    url: str = ""
    status: int = 0
    headers: list[_Pair] = []
    post_data: _Content | None = None
    content: _Content = field(default_factory=_Content)

    def pairs(self, content: _Content) -> list[tuple[str, str]]:
        """The headers. The archive holds a body after it was decompressed."""
        given = [(each.name, each.value) for each in self.headers if each.name.lower() != "content-encoding"]
        is_typed = any(name.lower() == "content-type" for name, _ in given)
        return given if is_typed or not content.mime_type else [*given, ("content-type", content.mime_type)]


class _Entry(Struct):
    request: _Message
    response: _Message
    started: str = field(default="", name="startedDateTime")
    kind: str | None = field(default=None, name="_resourceType")


class _Entries(Struct):
    entries: list[_Entry]


class _Archive(Struct):
    log: _Entries


def detect(log: Log) -> bool:
    return log.opens_with(lambda record: "entries" in as_object(as_object(record).get("log")))


@register_format("har", detect=detect)
def read(log: Log) -> Iterator[Episode]:
    for line, record in log.records():
        entries = as_record(record, _Archive, f"{log.path}:{line}: not an HTTP Archive").log.entries
        yield from read_exchanges(
            log, _exchanges(log, line, sorted(entries, key=lambda entry: timestamp(entry.started)))
        )


def _exchanges(log: Log, line: int, entries: list[_Entry]) -> Iterator[Exchange]:
    for entry in entries:
        request, response = entry.request, entry.response
        sent, got = request.post_data or _Content(), response.content
        if entry.kind in _PAGE_TYPES or _ASSET.search(got.mime_type or "") or not request.url.startswith("http"):
            log.skip("requests for pages, their assets or streams", line)
        elif response.status < 200:
            log.skip("requests with no response", line)
        elif got.text is None and got.size > 0 and request.method != "HEAD":
            log.skip("responses whose content was not saved", line)
        else:
            try:
                asked = Request(request.method, request.url, request.pairs(sent), sent.data())
                yield Exchange(line, asked, Response(response.status, response.pairs(got), got.data()))
            except ValueError as error:
                raise InputError(f"{log.path}:{line}: a body is not the base64 that it claims: {error}") from None
