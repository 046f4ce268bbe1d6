"""date and sleep. Sleeping moves the episode's clock, and takes no time."""

import re
from typing import Final

from simlayer.domains.terminal.shell.call import ProgramCall, ProgramError, tool
from simlayer.domains.terminal.shell.clock import format_date, parse_date
from simlayer.domains.terminal.shell.options import UsageError
from simlayer.domains.terminal.shell.outcome import CannotRun
from simlayer.domains.terminal.shell.text import quote_odd

_ISO: Final = {"": "%F", "date": "%F", "hours": "%FT%H%:z", "minutes": "%FT%R%:z", "seconds": "%FT%T%:z"}
_FIXED_DAY: Final = re.compile(r"@|\d{4}[-/]|(?:[a-zA-Z,/] ?|\d )\d{4}\b(?! ?[a-z])|\d{8}(?! ?[a-z\d])")
_SECONDS: Final = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400}


@tool("date")
def date(call: ProgramCall) -> None:
    given = call.parse("durIR")
    if call.env.get("TZ", "UTC") not in ("UTC", "UTC0", "Etc/UTC") and "u" not in given:
        raise CannotRun("date in another time zone")
    layout = _ISO[given.get("I")] if "I" in given else "%a, %d %b %Y %T %z" if "R" in given else "%a %b %e %T %Z %Y"
    for word in call.operands(given, 0, 1):
        if word[:1].isalpha():
            raise ProgramError(f"invalid date {call.cite(word)}")
        if not word.startswith("+"):
            raise CannotRun("setting the date")
        if given.any("IR"):
            raise ProgramError("multiple output formats specified")
        layout = word[1:]
    moment: float | None = call.disk.now
    if "r" in given:
        try:
            moment = call.disk.stat(given.get("r")).mtime
        except OSError as error:
            raise ProgramError(f"{quote_odd(given.get('r'))}: {error.strerror}") from None
    elif "d" in given and (moment := parse_date(given.get("d"), call.disk.now)) is None:
        raise ProgramError(f"invalid date {call.cite(given.get('d'))}")
    call.session.sure &= _FIXED_DAY.search(given.get("d")) is not None
    call.print(format_date(layout, moment))


@tool("sleep")
def sleep(call: ProgramCall) -> None:
    if not call.args:
        raise UsageError("missing operand")
    seconds = 0.0
    for word in call.args:
        if not (match := re.fullmatch(r"(\d+\.?\d*|\.\d+|inf|infinity)([smhd]?)", word)):
            raise UsageError(f"invalid time interval {call.cite(word)}")
        seconds += float(match[1]) * _SECONDS[match[2]]
    call.wait(seconds)
