"""Results that repeat a better one: another part of its document, or a copy of it."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache

from simlayer.domains.search.pages import Page, address

_PART_IN_URL = re.compile(r"[?&]page=\d+$")
_PART_IN_TITLE = re.compile(r" \(page \d+\)$")
_WORD = re.compile(r"\w+")
_LINK_TARGET = re.compile(r"(?<=\])\([^()\s]*\)")  # a copy in another folder has other links
_PHRASE = 5  # words
_SHARED = 0.8  # of their phrases, by two pages with one title that are copies


def without_repeats(ranked: Iterable[Page]) -> Iterator[Page]:
    """Parts have one address but for `page=`."""
    documents, kept = set[str](), list[Page]()
    for page in ranked:
        if (document := _PART_IN_URL.sub("", address(page.url))) not in documents:
            documents.add(document)  # the other parts of a copy are copies too
            if not any(_is_copy(page, other) for other in kept):
                kept.append(page)
                yield page


def _is_copy(one: Page, other: Page) -> bool:
    """Under another title only the same text is a copy, since pages made from one template differ in few words."""
    if not one.text or one.text == other.text:
        return bool(one.text)
    if _title(one.title) != _title(other.title):
        return False
    mine, theirs = _phrases(one.text), _phrases(other.text)
    return len(mine & theirs) >= _SHARED * max(len(mine), len(theirs))


@lru_cache(maxsize=4096)
def _title(title: str) -> list[str]:
    return _WORD.findall(_PART_IN_TITLE.sub("", title).casefold())


@lru_cache(maxsize=64)
def _phrases(text: str) -> frozenset[tuple[str, ...]]:
    """Without markup, so that a page's Markdown and its HTML have the same ones."""
    words = _WORD.findall(_LINK_TARGET.sub("", text).casefold())
    return frozenset(tuple(words[at : at + _PHRASE]) for at in range(max(1, len(words) - _PHRASE + 1)))
