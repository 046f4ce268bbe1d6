"""The passage of a page that a result shows."""

import re
import unicodedata
from collections.abc import Sequence
from functools import cache

from simlayer.domains.search.pages import Page
from simlayer.domains.search.words import content_terms, query_words

LENGTH = 220
_LEAD = 70  # characters that may come before the first match
_PLACES, _STEMS = 12, 16  # how many matches of each of how many words are weighed
_MARKUP = re.compile(r"!?\[([^\]\n]*)\]\([^)\n]*\)|^[#>]+ |\*\*|`+|^[-|: ]{4,}$", re.MULTILINE)
_ACCENTED = re.compile("[\u00c0-\u052f\u1e00-\u1fff]")
_SENTENCE_END = re.compile(r"[.!?] |[\n。]")


def stems_of(query: str) -> list[str]:
    """What a page's words must begin with to match. The stemmer turns a final y into i, so that letter goes."""
    return [term.removesuffix("i") if len(term) > 3 else term for term in content_terms(query_words(query))[:_STEMS]]


def snippet(page: Page, stems: Sequence[str]) -> str:
    """The page's own teaser, or else the passage that has most of the query's words."""
    if page.snippet is not None:
        return " ".join(page.snippet.split())
    return passage(page.text, stems, LENGTH)


def passage(text: str, stems: Sequence[str], length: int) -> str:
    start = _opening(text, _densest(text, stems)) if len(text) > length else 0
    end = start + length
    if end < len(text) and (space := text.rfind(" ", end - 30, end)) > 0:
        end = space
    words = " ".join(_MARKUP.sub(r"\1", text[start:end]).split())
    return f"{'... ' if start else ''}{words}{' ...' if end < len(text) else ''}"


def _densest(text: str, stems: Sequence[str]) -> int:
    plain = text.lower() if text.isascii() else _ACCENTED.sub(lambda letter: _bare(letter[0]), text).lower()
    found = {stem: places for stem in stems if (places := _places(plain, stem))}
    matches = sorted((place, stem) for stem, places in found.items() for place in places)
    best, best_place = 0.0, 0
    for first, (place, _) in enumerate(matches):
        near = {stem: None for at, stem in matches[first : first + _PLACES] if at < place + LENGTH - _LEAD}
        if (worth := sum(1 + 1 / len(found[stem]) for stem in near)) > best:
            best, best_place = worth, place
    return best_place


def _places(text: str, stem: str) -> list[int]:
    places: list[int] = []
    at = text.find(stem)
    while at >= 0 and len(places) < _PLACES:
        if not (stem.isascii() and text[at - 1 : at].isalnum()):
            places.append(at)
        at = text.find(stem, at + len(stem))
    return places


def _opening(text: str, place: int) -> int:
    """The start of the sentence, or failing that of a word, shortly before `place`."""
    earliest = max(place - _LEAD, 0)
    if ends := [end.end() for end in _SENTENCE_END.finditer(text, earliest, place)]:
        return ends[-1]
    return earliest and (text.find(" ", earliest, place) + 1 or earliest)


@cache
def _bare(letter: str) -> str:
    return unicodedata.normalize("NFD", letter)[0]
