"""From text to the terms of the index. Documents and queries take the same way, so a query has no syntax."""

import re
import unicodedata
from functools import lru_cache
from itertools import pairwise

from tantivy import Filter, TextAnalyzerBuilder, Tokenizer

from simlayer.domains.search.pages import well_formed

ANALYZER = (
    TextAnalyzerBuilder(Tokenizer.simple())
    .filter(Filter.remove_long(120))
    .filter(Filter.lowercase())
    .filter(Filter.ascii_fold())
    .filter(Filter.stemmer("english"))
    .build()
)

_ACCENTS = re.compile("[\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u00ad]")
# Thai, Lao, Myanmar, Khmer, kana, Han and Hangul, where spaces do not mark off words.
_UNSPACED = re.compile(
    "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3041-\u30fa\u30fc\u3400-\u9fff\uac00-\ud7a3\U00020000-\U0003134f]+"
)
_THOUSANDS = re.compile(r",(?<=\d,)(?=\d{3}(?!\d))")
_FUNCTION_WORDS = """
    a an and are as at be been by did do does for from had has have how i in is it its many much near not of on or s
    that the their there these this to was were what when where which who whom whose why with
"""
STOP = frozenset(ANALYZER.analyze(_FUNCTION_WORDS))
_LONGEST_QUERY = 20_000


def prepare_text(text: str, *, query: bool = False) -> str:
    """What `ANALYZER` takes. Unspaced scripts become characters and pairs of them; a query needs only the pairs."""

    def spaced(run: re.Match[str]) -> str:
        pairs = [a + b for a, b in pairwise(run[0])]
        return f" {' '.join(pairs if query and pairs else [*run[0], *pairs])} "

    if not text.isascii():
        bare = _ACCENTS.sub("", unicodedata.normalize("NFKD", well_formed(text)))
        text = _UNSPACED.sub(spaced, unicodedata.normalize("NFC", bare).casefold())
    return _THOUSANDS.sub("", text)


def words(text: str) -> list[str]:
    return ANALYZER.analyze(prepare_text(text))


@lru_cache(maxsize=1024)
def vocabulary(text: str) -> frozenset[str]:
    return frozenset(words(text))


def query_words(query: str) -> list[str]:
    return ANALYZER.analyze(prepare_text(query[:_LONGEST_QUERY], query=True))


def content_terms(terms: list[str]) -> list[str]:
    """Each term once, without function words unless there are no others."""
    return list(dict.fromkeys([term for term in terms if term not in STOP] or terms))


def pairs(terms: list[str]) -> list[str]:
    """Neighbors as terms of their own: they match a phrase at the price of a word."""
    return [f"{a}_{b}" for a, b in pairwise(terms)]
