"""Dates as GNU's tools read and write them. The time zone is UTC."""

import itertools
import math
import re
from contextlib import suppress
from datetime import UTC, datetime
from typing import Final

from simlayer.domains.terminal.shell.outcome import CannotRun

_UNITS: Final = {"sec": 1, "second": 1, "min": 60, "minute": 60, "hour": 3600, "day": 86400, "week": 604800}
_MONTHS: Final = {"month": 1, "year": 12}
_RELATIVE: Final = re.compile(
    rf"(?:(?<![\d:-])([-+]? ?\d+) ?|(last|next) )?\b(?:(?<=\d)|\b)({'|'.join([*_UNITS, *_MONTHS])})s?\b( ago)?"
)
_FORMATS: Final = ("%Y/%m/%d", "%m/%d/%Y", "%b %d %Y", "%B %d %Y", "%d %b %Y", "%d %B %Y", "%Y-%m-%d")
_CALENDAR_WORD: Final = re.compile(
    r"\d|\b(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(\b|[uceilyto])|\b(mon|tue|wed|thu|fri|sat|sun)"
)
_MAY_BE_A_ZONE: Final = re.compile(r"(?i)[a-z]|[a-z]{1,3}t|ms[kd]|me[sz]z?|.*\b(fortnight|this)\b.*")
_COMPOUND: Final = {"F": "%Y-%m-%d", "T": "%H:%M:%S", "D": "%m/%d/%y", "R": "%H:%M", "x": "%m/%d/%y", "X": "%H:%M:%S"}
_SPACED: Final = {"e": "%d", "k": "%H", "l": "%I"}


def parse_date(text: str, now: float) -> float | None:
    """`None` for what is surely no date. Raises `CannotRun` for what may be one."""
    if re.fullmatch(r"@-?\d+(\.\d+)?", text):
        return float(text[1:])
    rest = text.lower().replace("yesterday", "1 day ago").replace("tomorrow", "1 day")
    rest = re.sub(r"(\d)([a-su-y])", r"\1 \2", re.sub(r"\b(now|today|utc|gmt)\b|,", "", rest))
    if re.search(r":\d\d +[-+] ?\d+ ?[a-z]|\dw\d|-w ?\d", rest):  # after a time, GNU takes `+ 1` for a time zone
        raise CannotRun(f"the date {text!r}")
    seconds = months = 0
    for count, word, unit, ago in _RELATIVE.findall(rest):
        amount = int(count.replace(" ", "") or (-1 if word == "last" else 1)) * (-1 if ago else 1)
        seconds += amount * _UNITS.get(unit, 0)
        months += amount * _MONTHS.get(unit, 0)
    rest = " ".join(_RELATIVE.sub("", rest).split())
    moment = _absolute(rest) if rest else datetime.fromtimestamp(now, UTC)
    if moment is None:
        plausible = _CALENDAR_WORD.search(rest) or _MAY_BE_A_ZONE.fullmatch(text)
        if plausible and not re.fullmatch(r"\d{4}-\d\d-\d\d", rest):
            raise CannotRun(f"the date {text!r}")
        return None
    year, month = divmod(moment.year * 12 + moment.month - 1 + months, 12)
    return moment.replace(year, month + 1, 1).timestamp() + (moment.day - 1) * 86400 + seconds


def _absolute(text: str) -> datetime | None:
    with suppress(ValueError):
        moment = datetime.fromisoformat(text.upper())
        return moment.replace(tzinfo=moment.tzinfo or UTC)
    for day, time in itertools.product(_FORMATS, ("", " %H:%M", " %H:%M:%S")):
        with suppress(ValueError):
            return datetime.strptime(text, day + time).replace(tzinfo=UTC)
    return None


def format_date(layout: str, seconds: float | None) -> str:
    moment = datetime.fromtimestamp(seconds or 0, UTC)
    if moment.year < 1000:
        raise CannotRun("a date before the year 1000")
    plain = {"s": str(math.floor(seconds or 0)), "n": "\n", "t": "\t", "%": "%", ":z": "+00:00"}

    def field(match: re.Match[str]) -> str:
        flag, width, letter = match.groups()
        if (flag in ("-", "_") and letter in ("z", ":z", "N")) or (width and letter in plain):
            raise CannotRun(f"the date format {match[0]}")
        if letter == "N":
            return f"{moment.microsecond:06}000"[: int(width or 9)]
        if letter in plain:
            return plain[letter]
        if width or letter not in "aAbBcCdDeFgGhHIjklmMprRSTuUVwWxXyYzZ":
            raise CannotRun(f"the date format {match[0]}")
        text = moment.strftime(_COMPOUND.get(letter) or _SPACED.get(letter) or f"%{letter}")
        if text.isdecimal() and (flag in ("-", "_") or (letter in _SPACED and not flag)):
            return str(int(text)).rjust(0 if flag == "-" else len(text))
        return text.upper() if flag == "^" else text

    return re.sub(r"%([-_0^]?)(\d*)(:z|.)", field, layout)
