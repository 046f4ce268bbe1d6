"""The pages that one simulation can reach: the world's corpus, and over it the list `pages` in the state."""

from collections.abc import Iterable
from functools import cached_property
from typing import Self

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from simlayer.core.jsontext import Json
from simlayer.core.state import FrozenDict, get_in, set_in
from simlayer.domains.engine import NOTES
from simlayer.domains.search.corpus import Corpus, coverage
from simlayer.domains.search.pages import Page, address

_RELEVANT = 0.25  # how much of a query a page of the state must have to be among the results


class AddedPage(Page, frozen=True, omit_defaults=True, kw_only=True):
    """A page that joined the corpus during an episode."""

    written_for: str | None = None  # the query or URL for which a model wrote it


class PageStore(Struct, frozen=True, dict=True):
    """A world's corpus, with the pages and notes that one simulation's state adds to it."""

    corpus: Corpus
    state: FrozenDict

    @cached_property
    def added(self) -> dict[str, AddedPage]:
        """A world may keep something else under `pages`, for rules of its own."""
        try:
            return {address(page.url): page for page in msgspec.convert(self.state.get("pages", ()), list[AddedPage])}
        except msgspec.ValidationError:
            return {}

    def page(self, url: str) -> Page | None:
        return self.added.get(address(url)) or self.corpus.page(url)

    def search(self, query: str, limit: int) -> list[Page]:
        found = self.corpus.search(query, limit)
        if not self.added:
            return found
        # The index cannot score a page that it lacks, so such a page goes before the first that has less of the query.
        weights = self.corpus.weights(query)
        ranked = [(coverage(weights, page.content), page) for page in found if address(page.url) not in self.added]
        for page in self.added.values():
            share = coverage(weights, f"{page.written_for or ''}\n{page.content}")
            if share >= _RELEVANT or page.written_for == query:
                place = next((at for at, (other, _) in enumerate(ranked) if other <= share + 1e-9), len(ranked))
                ranked.insert(place, (share, page))
        return [page for _, page in ranked[:limit]]

    def adding(self, pages: Iterable[Page]) -> Self:
        if not (new := {address(page.url): page for page in pages}) or (self.state.get("pages") and not self.added):
            return self
        kept = [row for row in self.state.get("pages") or () if address(row["url"]) not in new]
        return replace(self, state=set_in(self.state, ["pages"], [*kept, *msgspec.to_builtins(list(new.values()))]))

    def note(self, *path: str) -> Json:
        return get_in(self.state, [NOTES, *path], None)

    def noting(self, *path: str, value: Json) -> Self:
        """The store with a value kept in the state's notes."""
        return self if self.note(*path) == value else replace(self, state=set_in(self.state, [NOTES, *path], value))


def is_written(page: Page) -> bool:
    return isinstance(page, AddedPage) and page.written_for is not None
