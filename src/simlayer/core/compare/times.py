"""The ways in which replies and arguments spell a moment."""

import re
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from functools import lru_cache

_CLOCK = r"\d\d:\d\d:\d\d"
_FRACTION = r"(?:\.\d+)?"
_ISO = rf"\d{{4}}[-/]\d\d[-/]\d\d(?:[T ]\d\d:\d\d(?::\d\d{_FRACTION})?(?:Z|[+-]\d\d:?\d\d)?)?"
_UNIX = rf"1\d{{9}}(?:\d{{3}}){{0,3}}{_FRACTION}"  # seconds to nanoseconds, from 2001 to 2033
US_TIME = re.compile(r"\d\d?/\d\d?/\d{4},? \d\d?:\d\d(?::\d\d)?(?: [AP]M)?")
_OTHERS = (
    US_TIME.pattern,
    rf"[A-Z][a-z]{{2}}, \d\d [A-Z][a-z]{{2}} \d{{4}} {_CLOCK}",  # HTTP and mail
    rf"[A-Z][a-z]{{2}} [A-Z][a-z]{{2}} [ \d]?\d {_CLOCK}(?: [A-Z]{{3,4}})? \d{{4}}",  # `date` and git
    rf"[A-Z][a-z]{{2}} [A-Z][a-z]{{2}} \d\d \d{{4}} {_CLOCK}",  # JavaScript
)
TIME = re.compile(rf"(?<![0-9A-Za-z.])(?:{'|'.join([_ISO, _UNIX, *_OTHERS])})(?![0-9A-Za-z])")


@lru_cache(maxsize=4096)
def to_seconds(text: str) -> float | None:
    """The Unix time that `text` spells, or `None`. A time with no zone is read as UTC."""
    if re.fullmatch(_UNIX, text):
        return float(text) / 10.0 ** (len(text.partition(".")[0]) - 10)
    try:
        if US_TIME.fullmatch(text):
            return datetime.strptime(text, us_layout(text).replace("%-", "%")).replace(tzinfo=UTC).timestamp()
        moment = datetime.fromisoformat(text.replace("/", "-")) if text[:1].isdigit() else parsedate_to_datetime(text)
        return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
    except (ValueError, OverflowError):
        return None


def us_layout(text: str) -> str:
    """The `strftime` layout of a match of `US_TIME`. Where it does not show, a time with AM or PM is unpadded."""
    day, clock, *half = text.split(" ")
    is_padded = re.search(r"\b0\d/", day) or not (half or re.search(r"\b\d/", day))
    layout = "%-m/%-d/%Y" + "," * day.endswith(",") + (" %-I:%M" if half else " %H:%M") + ":%S" * (clock.count(":") - 1)
    return (layout.replace("%-", "%") if is_padded else layout) + " %p" * len(half)


def is_precise(text: str) -> bool:
    """Whether a time is finer than a second, so that two events are unlikely to share it."""
    return bool((to_seconds(text) or 0) % 1)


def time_form(text: str) -> str:
    """A regular expression for other times that are spelled as this one is. A fraction of a second is optional."""
    if named := next((form for form in _OTHERS if re.fullmatch(form, text)), None):
        return named
    whole, fraction = re.sub(r"\.\d+", "", text), re.search(r"\.\d+", text)
    if whole.isdecimal():
        return rf"\d{{{len(whole)}}}" + _FRACTION * bool(fraction)
    form = re.sub(r"(?<=\d)[+-](?=\d\d:?\d\d$)", "[+-]", whole)
    return re.sub(r"\d", r"\\d", form).replace(r"\d" * 4, r"\d{4}").replace(_CLOCK, _CLOCK + _FRACTION, 1)
