"""A world's pages, found by URL or ranked by BM25."""

import math
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Self

import msgspec
from tantivy import Occur, Query, Searcher

from simlayer.domains.search import index
from simlayer.domains.search.pages import Page
from simlayer.domains.search.repeats import without_repeats
from simlayer.domains.search.words import content_terms, pairs, query_words, vocabulary

_WEIGHTS = {"text": 1.0, "title": 1.0, "pairs": 0.7}
_MOST_TERMS = 32
_BATCHES = ((0, 2), (2, 50))  # how far down the ranking to look, in multiples of the results wanted
_MOST_POSTINGS = 400_000  # past this, a long query's commonest words cost much and change little

_decode = msgspec.json.Decoder(Page).decode


class Corpus:
    """The index is built or opened on first use. Safe to share between threads."""

    def __init__(self, opener: Callable[[], Searcher]) -> None:
        self._opener, self._lock = opener, threading.Lock()
        self._opened: Searcher | None = None

    @classmethod
    def of(cls, pages: Iterable[Page]) -> Self:
        return cls(partial(index.in_memory, list(pages)))

    @classmethod
    def of_file(cls, source: Path | bytes) -> Self:
        return cls(partial(index.of_file, source))

    @property
    def _searcher(self) -> Searcher:
        with self._lock:
            if self._opened is None:
                self._opened = self._opener()
            return self._opened

    def page(self, url: str) -> Page | None:
        return next(self._top(Query.term_query(index.SCHEMA, "address", index.address_term(url), "basic"), 1), None)

    def search(self, query: str, limit: int = 10) -> list[Page]:
        """The best pages that have any of the query's words. Of a document's parts and copies, only the best."""
        if "/" in query and (named := self.page(query)):
            return [named]
        searcher, terms = self._searcher, query_words(query)
        counts = {term: count for term in content_terms(terms) if (count := searcher.doc_freq("text", term))}
        kept, postings = [], 0
        for term in sorted(counts, key=counts.__getitem__)[:_MOST_TERMS]:
            if postings < _MOST_POSTINGS:
                kept.append(term)
                postings += counts[term]
        wanted = {"text": kept, "title": kept, "pairs": list(dict.fromkeys(pairs(terms[:_MOST_TERMS])))}
        clauses = [
            (Occur.Should, Query.boost_query(Query.term_query(index.SCHEMA, field, term, "freq"), weight))
            for field, weight in _WEIGHTS.items()
            for term in wanted[field]
            if field != "pairs" or not set(term.split("_")).isdisjoint(kept)
        ]
        return self._distinct(Query.boolean_query(clauses), limit) if clauses else []

    def weights(self, query: str) -> dict[str, float]:
        """Each telling word's share of the query. Rare words weigh more."""
        searcher = self._searcher
        rarity = {
            term: math.log(1 + (searcher.num_docs + 1) / (searcher.doc_freq("text", term) + 1))
            for term in content_terms(query_words(query))
        }
        total = sum(rarity.values())
        return {term: value / total for term, value in rarity.items()}

    def _distinct(self, query: Query, limit: int) -> list[Page]:
        hits = chain.from_iterable(self._top(query, limit * (end - start), limit * start) for start, end in _BATCHES)
        return list(islice(without_repeats(hits), limit))

    def _top(self, query: Query, limit: int, offset: int = 0) -> Iterator[Page]:
        searcher = self._searcher
        hits = searcher.search(query, limit, count=False, offset=offset).hits
        return (_decode(searcher.doc(at)["page"][0]) for _, at in hits)


def coverage(weights: Mapping[str, float], text: str) -> float:
    """How much of a query, from 0 to 1, is in the text."""
    known = vocabulary(text)
    return sum(weight for term, weight in weights.items() if term in known)
