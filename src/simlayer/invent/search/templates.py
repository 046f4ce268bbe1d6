"""The small language of themes and styles: `(a|b)` picks one, and `<slot>` is filled in. It reads both ways."""

import math
import re
from collections.abc import Callable, Collection, Mapping
from functools import lru_cache
from random import Random

from simlayer.core.errors import suggest
from simlayer.storage.document import SpecError

_CHOICE = re.compile(r"\(([^()]*\|[^()]*)\)")
_SLOT = re.compile(r"<(\w*)>")
_ARTICLE = re.compile(r"\b([Aa]) $")
_VOWEL_SOUND = re.compile(r"(?i)(?!uni|eu|one\b)[aeiou]|8|1[18](?!\d)|18\d\d")


def choose(template: str, rng: Random) -> str:
    """The template with its choices made, and its slots still open."""
    if "|" not in template:
        return template
    return "".join(
        [part if isinstance(part, str) else part[int(rng.random() * len(part))] for part in _choices(template)]
    )


@lru_cache(4096)
def _choices(template: str) -> list[str | list[str]]:
    return [part.split("|") if index % 2 else part for index, part in enumerate(_CHOICE.split(template))]


@lru_cache(16384)
def _slots(template: str) -> tuple[str, list[tuple[str, str]]]:
    """The first text, then each slot with the text after it."""
    first, *rest = _SLOT.split(template)
    return first, list(zip(rest[::2], rest[1::2], strict=True))


def fill(template: str, rng: Random, slot: Callable[[str], str]) -> str:
    """Slots are filled from left to right, and an `a` before one becomes `an` where it must."""
    text, rest = _slots(choose(template, rng))
    for name, after in rest:
        value = slot(name)
        if text.endswith(("a ", "A ")) and _VOWEL_SOUND.match(value):
            text = _ARTICLE.sub(r"\1n ", text)
        text += value + after
    return text


def pattern(template: str, slots: Mapping[str, str], other: str = ".+?") -> str:
    """A regular expression for what the template can become. `slots` gives one for a slot, and `other` for the rest."""

    def plain(text: str) -> str:
        parts = _SLOT.split(text)
        parts[::2] = [re.sub(r"\b([Aa])\\ $", r"\1n?\\ ", re.escape(part)) for part in parts[::2]]
        parts[1::2] = [slots.get(name, other) for name in parts[1::2]]
        return "".join(parts)

    parts = _CHOICE.split(template)
    parts[::2] = map(plain, parts[::2])
    parts[1::2] = [f"(?:{'|'.join(map(plain, options.split('|')))})" for options in parts[1::2]]
    return "".join(parts)


def slots_of(template: str) -> list[str]:
    return _SLOT.findall(template)


def variety(template: str, sizes: Mapping[str, int]) -> int:
    """Roughly how many texts the template can become, given how many each slot can."""
    options = math.prod(sum(variety(option, sizes) for option in c.split("|")) for c in _CHOICE.findall(template))
    return options * math.prod(sizes[name] for name in slots_of(_CHOICE.sub("", template)))


def check(template: str, allowed: Collection[str], once: Collection[str] = ()) -> None:
    """Raises `SpecError` unless only `allowed` slots are used, and each of `once` is used once whatever is chosen."""
    if not template.strip() or "\n" in template:
        raise SpecError([], "write one line of text")
    fixed = _CHOICE.sub("", template)
    if "|" in fixed:
        raise SpecError([], "a `|` belongs in `(this|that)`, which cannot be nested, or between templates as ` | `")
    for name in slots_of(template):
        if name not in allowed and name not in once:
            raise SpecError(
                [], f"<{name}> means nothing here; {suggest(f'<{name}>', [f'<{a}>' for a in (*allowed, *once)])}"
            )
    for name in once:
        if slots_of(fixed).count(name) != 1 or slots_of(template).count(name) != 1:
            raise SpecError([], f"use <{name}> exactly once, outside any (this|that)")
