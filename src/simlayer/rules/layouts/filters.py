"""Filters: how a hole of a layout writes its value, as in `{price|number:.2f}`, and reads it back."""

import csv
import io
import re
from collections.abc import Callable
from datetime import datetime
from typing import NamedTuple
from xml.sax import saxutils

from simlayer.core import jsontext
from simlayer.core.jsontext import Json
from simlayer.rules import styles
from simlayer.rules.functions import as_text

_QUOTES = {'"': "&quot;", "'": "&apos;"}
_UNPADDED = re.compile(r"%-([dmHI])")


class Filter(NamedTuple):
    """`write` and `read` raise one of `MISMATCH` for a value that does not fit."""

    write: Callable[[Json], Json]
    read: Callable[[Json], Json] | None = None  # `None` if the value cannot be had back from the text
    pattern: str | None = None  # a regular expression for the text, if it cannot be just anything


def _number(spec: str) -> Filter:
    if not re.fullmatch(r",?(\.\d\d?f)?", spec):
        raise ValueError("`number` takes a format such as `.2f` or `,.2f`")

    def write(value: Json) -> str:
        return value if isinstance(value, str) else format(value, spec)

    digits = r"\d{1,3}(?:,\d{3}){0,12}" if "," in spec else r"\d{1,40}"
    pattern = rf"-?{digits}(?:\.\d{{1,40}})?(?:e[-+]\d{{1,3}})?"
    return Filter(write, lambda text: jsontext.loads(text.replace(",", "")), pattern)


def _list(separator: str) -> Filter:
    separator = separator or ", "

    def write(items: Json) -> str:
        return separator.join(map(as_text, items)) if isinstance(items, list | tuple) else as_text(items)

    return Filter(write, lambda text: text.split(separator) if text else [])


def _either(choices: str) -> tuple[str, str, str]:
    first, slash, second = choices.partition("/")
    if not slash:
        raise ValueError(f"{choices!r} should be two texts with a slash between them")
    return first, second, f"{re.escape(first)}|{re.escape(second)}"


def _flag(choices: str) -> Filter:
    yes, no, pattern = _either(choices)
    return Filter(lambda value: yes if value else no, lambda text: text == yes, pattern)


def _plural(choices: str) -> Filter:
    one, many, pattern = _either(choices)
    return Filter(lambda count: one if count == 1 else many, None, pattern)


def _lookup(pairs: str) -> Filter:
    texts = dict(pair.partition("=")[::2] for pair in pairs.split(";"))
    return Filter(lambda value: texts[as_text(value)], None, "|".join(map(re.escape, texts.values())))


def _date(form: str) -> Filter:
    """The data is an ISO date or time."""

    def write(value: str) -> str:
        moment = datetime.fromisoformat(value)
        return moment.strftime(_UNPADDED.sub(lambda code: str(int(moment.strftime(f"%{code[1]}"))), form))

    def read(text: str) -> str:
        moment = datetime.strptime(text, _UNPADDED.sub(r"%\1", form))
        return moment.isoformat() if "%M" in form else moment.date().isoformat()

    codes = re.sub(r"%-?[dmyYHIMS]", r"\\d{1,4}", re.escape(form).replace(r"%\-", "%-"))
    return Filter(write, read, re.sub(r"%[aAbBp]", r"[A-Za-z]{2,9}", codes))


def _json(spelling: str) -> Filter:
    name, _, escaped = spelling.partition(",")
    style = next((style for style in styles.STYLES if style == (name or "spaced")), None)
    if style is None:
        raise ValueError(f"`json` takes one of {', '.join(styles.STYLES)}")

    def read(text: str) -> Json:
        if (value := styles.parse(text)) is jsontext.NOT_JSON:
            raise ValueError("it is not JSON")
        return value

    return Filter(lambda value: styles.render(value, style, bool(escaped)), read)


def _csv(delimiter: str) -> Filter:
    delimiter = delimiter[:1] or ","

    def write(value: Json) -> str:
        line = io.StringIO()
        csv.writer(line, delimiter=delimiter).writerow([as_text(value), ""])
        return line.getvalue()[:-3]

    def read(text: str) -> str:
        return text[1:-1].replace('""', '"') if text.startswith('"') else text

    return Filter(write, read, rf'"(?:[^"]|"")*+"|[^"{re.escape(delimiter)}]*+')


def _xml(quotes: str) -> Filter:
    """Only the five entities that XML itself defines are read. No other is ever expanded."""
    written = {quote: entity for quote, entity in _QUOTES.items() if quote in quotes}
    entities = {entity: quote for quote, entity in written.items()}
    return Filter(
        lambda value: saxutils.escape(as_text(value), written), lambda text: saxutils.unescape(text, entities)
    )


def _pad(width: str) -> Filter:
    if not re.fullmatch(r"[<>]?\d{1,3}", width):
        raise ValueError("`pad` takes a width such as `8` or `>8`")
    return Filter(
        lambda value: format(as_text(value), width),
        str.lstrip if ">" in width else str.rstrip,
        f".{{{width.lstrip('<>')}}}\\S{{0,200}}?",
    )


def _text(write: Callable[[str], str], read: Callable[[str], str] | None = None) -> Callable[[str], Filter]:
    return lambda _: Filter(lambda value: write(as_text(value)), read)


# Each makes a filter from what follows the colon.
FILTERS: dict[str, Callable[[str], Filter]] = {
    "number": _number,
    "list": _list,
    "flag": _flag,
    "date": _date,
    "json": _json,
    "word": lambda _: Filter(as_text, str, r"\S{1,200}?"),
    "upper": lambda case: _text(str.upper, str.title if case == "title" else str.lower)(case),
    "capitalize": _text(str.capitalize, str.lower),
    "title": _text(lambda text: text.replace("_", " ").title(), lambda text: text.replace(" ", "_").lower()),
    "lower": _text(str.lower),
    "dashes": _text(lambda text: "-".join(re.findall(r"\w+", text)), lambda text: text.replace("-", " ")),
    "count": lambda _: Filter(len, None, r"\d{1,12}"),
    "plural": _plural,
    "lookup": _lookup,
    "csv": _csv,
    "xml": _xml,
    "cell": _text(lambda text: text.replace("|", r"\|"), lambda text: text.replace(r"\|", "|")),
    "pad": _pad,
}
