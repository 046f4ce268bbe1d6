"""The ways in which replies and arguments spell a moment."""

import re
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

ISO_TIME = r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|[+-]\d\d:?\d\d)?"
HTTP_TIME = r"[A-Z][a-z]{2}, \d\d [A-Z][a-z]{2} \d{4} \d\d:\d\d:\d\d"
UNIX_TIME = r"1\d{9}(?:\d{3}){0,3}(?:\.\d+)?"  # seconds to nanoseconds, from 2001 to 2033
TIME = re.compile(rf"(?<![\d.])(?:{ISO_TIME}|{HTTP_TIME}|{UNIX_TIME})(?!\d)")


def to_seconds(text: str) -> float | None:
    """The Unix time that `text` spells, or `None`. A time with no zone is read as UTC."""
    if re.fullmatch(UNIX_TIME, text):
        return float(text) / 10.0 ** (len(text.partition(".")[0]) - 10)
    try:
        moment = datetime.fromisoformat(text) if text[:1].isdigit() else parsedate_to_datetime(text)
        return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
    except (ValueError, OverflowError):
        return None


def is_precise(text: str) -> bool:
    """Whether a time is finer than a second, so that two events are unlikely to share it."""
    return bool((to_seconds(text) or 0) % 1)
