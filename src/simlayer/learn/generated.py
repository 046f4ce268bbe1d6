"""Expressions for values that no rule could predict: clock times and random ids. They get the right form."""

import os
import re
from collections.abc import Sequence
from typing import NamedTuple

from simlayer.core.compare.times import TIME, US_TIME, us_layout
from simlayer.core.jsontext import Json

UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:([T ])\d\d:\d\d(:\d\d)?(\.\d+)?(Z|[+-]\d\d:?\d\d)?)?")
_ALPHABETS = (("9", r"\d"), ("f", r"[\da-f]"), ("Z", r"[\dA-Z]"), ("z", r"[\da-z]"), ("*", r"[\w+/=-]"))


class Generator(NamedTuple):
    source: str
    form: re.Pattern[str]  # of the values that it stands for


def is_time(value: Json) -> bool:
    return type(value) in (str, int, float) and TIME.fullmatch(str(value)) is not None


def time_layout(text: str) -> str | None:
    if not (found := _ISO.fullmatch(text)):
        return us_layout(text) if US_TIME.fullmatch(text) else None
    fraction = "" if not found[3] else ".%L" if len(found[3]) == 4 else ".%f"
    return "%Y-%m-%d" + (f"{found[1]}%H:%M{':%S' if found[2] else ''}{fraction}{found[4] or ''}" if found[1] else "")


def clock_proposal(value: Json) -> Generator | None:
    """The present time, spelled as `value` is."""
    if isinstance(value, str) and (layout := time_layout(value)):
        return Generator(f"time(now, {layout!r})", US_TIME if "/" in layout else _ISO)
    if not is_time(value) or not str(value)[0].isdigit():
        return None
    digits = len(str(value).partition(".")[0])
    source = "now" if "." in str(value) else f"int(now * {10 ** (digits - 10)})" if digits > 10 else "int(now)"
    return Generator(f"str({source})" if isinstance(value, str) else source, re.compile(r"1\d{9,18}(\.\d+)?"))


def random_proposal(values: Sequence[Json], name: str) -> Generator | None:
    """An id in the form of these values, if they look random."""
    texts, noise = list(map(str, values)), f"noise + {name!r}"
    if not texts or len(set(texts)) < 0.9 * len(texts) or any(map(is_time, values)):
        return None
    if all(type(value) is int and value > 999 for value in values) and len(texts) > 2:
        return Generator(f"int(token({noise}, '1{'9' * (len(max(texts, key=len)) - 1)}'))", re.compile(r"\d+"))
    if not all(isinstance(value, str) for value in values):
        return None
    if all(map(UUID.search, texts)) and len(around := {tuple(UUID.split(text, 1)) for text in texts}) == 1:
        ((prefix, suffix),) = around
        source = " + ".join([*[repr(prefix)] * bool(prefix), f"uuid({noise})", *[repr(suffix)] * bool(suffix)])
        return Generator(source, re.compile(re.escape(prefix) + UUID.pattern + re.escape(suffix)))
    prefix = os.path.commonprefix(texts)  # noqa: RUF071
    prefix = prefix if len(texts) > 8 else re.sub(r"[\dA-Za-z]*$", "", prefix)  # a few may begin alike by chance
    tails = [text[len(prefix) :] for text in texts]
    is_long = len(set(map(len, tails))) == 1 and len(tails[0]) >= (4 if len(texts) > 2 else 8)
    if is_long and re.search(r"\d|[a-z][A-Z]", "".join(tails)):
        for mark, alphabet in _ALPHABETS:
            if all(re.fullmatch(f"{alphabet}+", tail) for tail in tails):
                source = f"{prefix!r} + " * bool(prefix) + f"token({noise}, {mark * len(tails[0])!r})"
                return Generator(source, re.compile(re.escape(prefix) + f"{alphabet}+"))
    return None
