"""Finding text in episodes, as it stands on their pages."""

import re
import sys
from collections.abc import Iterator, Sequence

from msgspec import Struct

from simlayer.core.records import Episode
from simlayer.report.rendering import display_text

_AROUND = 120  # characters shown on each side of a match
_LONGEST = 1000  # characters of a query that are looked for
_CUT_NOTE = re.compile(r"… and [\d,]+ more characters?\s*$")


class Hit(Struct, frozen=True):
    """The first match in a step, or in an episode's id or task, with the text around it."""

    episode: int
    step: int | None  # from 1
    part: str  # id, task, call or reply
    before: str
    match: str
    after: str


def search(episodes: Sequence[Episode], query: str) -> list[Hit]:
    """Case does not count, nor do the spaces around a word or a sign, nor whether JSON escapes a character."""
    tokens = re.findall(r"\w+|\S", _CUT_NOTE.sub("", query).strip(" …")[:_LONGEST])
    if not tokens:
        return []
    pattern = re.compile(r"(?:\s|\\[nt])*".join("".join(map(_spellings, token)) for token in tokens), re.IGNORECASE)
    hits = []
    for number, episode in enumerate(episodes):
        for step, parts in _texts(episode):
            for part, text in parts.items():
                if found := pattern.search(shown := display_text(text, sys.maxsize)):
                    hits.append(Hit(number, step, part, *_excerpt(shown, *found.span())))
                    break
    return hits


def _spellings(character: str) -> str:
    if character in '"/':
        return rf"\\?{character}"
    return re.escape(character) if character.isascii() else rf"(?:{character}|\\u{ord(character):04x})"


def _texts(episode: Episode) -> Iterator[tuple[int | None, dict[str, str]]]:
    yield None, {"id": episode.id, "task": episode.task or ""}
    for number, step in enumerate(episode.steps, 1):
        call = f"{step.action.tool_id} {display_text(step.arguments, sys.maxsize)}"
        yield number, {"call": call, "reply": step.observation}


def _excerpt(text: str, start: int, end: int) -> tuple[str, str, str]:
    before = "…" * (start > _AROUND) + text[max(start - _AROUND, 0) : start]
    return before, text[start:end], text[end : end + _AROUND] + "…" * (len(text) > end + _AROUND)
