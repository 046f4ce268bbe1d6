"""A page, and `pages.jsonl`, the file in which a world keeps its corpus."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated, Final
from urllib.parse import quote, unquote

import msgspec
from msgspec import Meta, Struct

from simlayer.core import jsontext
from simlayer.core.errors import InputError
from simlayer.storage.files import json_error, read_lines

PAGES: Final = "pages.jsonl"
FACTS: Final = "facts.sqlite"  # the database that the pages were written from, if there is one

_URL = re.compile(r"(?:https?://)?(?:www\.)?([^/?#]*)([^#]*)", re.IGNORECASE)
_SURROGATE = re.compile("[\ud800-\udfff]")


class Page(Struct, frozen=True, omit_defaults=True, kw_only=True):
    url: Annotated[str, Meta(pattern=r"\S")]
    title: str
    date: str | None = None
    snippet: str | None = None  # shown in results in place of a passage of `text`
    text: str

    @property
    def content(self) -> str:
        """All that a search can match."""
        return f"{self.title}\n{self.snippet or ''}\n{self.text}"


def address(url: str) -> str:
    """Equal for the spellings of a URL that lead to one page."""
    parts = _URL.match(well_formed(url).strip().strip("<>"))
    assert parts is not None
    return parts[1].lower() + unquote(parts[2]).rstrip("/")


def slug(text: str) -> str:
    """The words of a text as part of a URL."""
    return quote("-".join(re.findall(r"[^\W_]+", text.lower().removeprefix("https://")))[:100]) or "page"


def well_formed(text: str) -> str:
    """JSON can carry half of a surrogate pair, which UTF-8 cannot."""
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def encode_pages(pages: Iterable[Page]) -> bytes:
    return b"".join(jsontext.dumps(page) + b"\n" for page in pages)


def read_pages(source: Path | bytes) -> Iterator[Page]:
    """Raises `InputError` for a line that is no page, or that repeats a URL."""
    name, lines = (source, read_lines(source)) if isinstance(source, Path) else (PAGES, source.split(b"\n"))
    seen: dict[str, int] = {}
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            page = _parsed(line)
        except msgspec.ValidationError as error:
            raise InputError(f"{name}:{number}: {error}; a page has `url`, `title` and `text`") from None
        except ValueError as error:
            raise json_error(error, name, number) from None
        if (first := seen.setdefault(address(page.url), number)) != number:
            raise InputError(f"{name}:{number}: line {first} already has the URL {page.url}; remove or rename one")
        yield page


def _parsed(line: bytes) -> Page:
    row = jsontext.loads(line)
    if isinstance(row, dict) and b"\\ud" in line.lower():
        row = {key: well_formed(value) if isinstance(value, str) else value for key, value in row.items()}
    return msgspec.convert(row, Page)
