"""The tools of ReAct logs: `Search` opens an article by its title, and `Lookup` finds a word in the open one."""

import re
from collections.abc import Iterator
from urllib.parse import quote

from msgspec.structs import replace

from simlayer.core.python_text import parse_literal
from simlayer.core.records import Observation
from simlayer.domains.search.page_store import PageStore
from simlayer.domains.search.pages import Page, well_formed

_MISSING = re.compile(r"Could not find .*?Similar: (\[.*\])", re.DOTALL)
_RESULT = re.compile(r"\(Result \d+ ?/ ?\d+\) ?")
_SIMILAR = 10


def url_of(title: str) -> str:
    return f"https://encyclopedia.example/wiki/{quote('_'.join(well_formed(title).casefold().split()))}"


def is_miss(reply: Observation) -> bool:
    return reply.failed or reply.text.startswith("Could not find")


def lead(page: Page) -> Observation:
    return Observation(page.text.split("\n\n")[0], source="rule")


def miss(title: str, similar: list[Page]) -> Observation:
    return Observation(
        f"Could not find [{title}]. Similar: {[page.title for page in similar[:_SIMILAR]]}", source="rule"
    )


def articles_in(title: str, reply: Observation) -> Iterator[Page]:
    """The article that `Search` opened, or those that it only named."""
    if not is_miss(reply):
        yield Page(url=url_of(title), title=well_formed(title), text=well_formed(reply.text))
    elif similar := _MISSING.match(reply.text):
        try:
            titles = parse_literal(similar[1])
        except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
            return
        yield from (Page(url=url_of(t), title=well_formed(t), text="") for t in titles if isinstance(t, str))


def with_passage(page: Page, reply: Observation) -> Page:
    """The article with the paragraph that `Lookup` showed."""
    if (result := _RESULT.match(reply.text)) is None or (passage := reply.text[result.end() :]) in page.text:
        return page
    return replace(page, text=f"{page.text}\n\n{well_formed(passage)}")


def open_article(store: PageStore, title: str | None) -> PageStore:
    """The store with this article as the open one, or with none."""
    return store.noting("reading", value=[title and url_of(title), "", 0])


def looking_up(store: PageStore, keyword: str) -> tuple[PageStore, Page | None, int]:
    """The store after a lookup, the open article, and how often this word had just been looked up."""
    url, last, count = store.note("reading") or (None, "", 0)
    count = count if last == keyword.lower() else 0
    return store.noting("reading", value=[url, keyword.lower(), count + 1]), store.page(url) if url else None, count


def passage(page: Page | None, keyword: str, count: int) -> Observation:
    found = [text for text in page.text.split("\n\n") if keyword.lower() in text.lower()] if page else []
    if count >= len(found):
        return Observation("No More Results" if found else "No Results", source="rule")
    return Observation(f"(Result {count + 1}/{len(found)}) {found[count]}", source="rule")
