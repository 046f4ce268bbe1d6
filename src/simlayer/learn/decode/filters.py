"""Choosing each hole's filters: whether it shows a number, a list or a date, or only repeats something else."""

import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from itertools import product

from simlayer.core.jsontext import NOT_JSON, Json
from simlayer.learn.decode.alignment import singular
from simlayer.learn.decode.draft import Each, Hole
from simlayer.learn.decode.evidence import Evidence
from simlayer.rules import styles
from simlayer.rules.expression import MISMATCH
from simlayer.rules.layouts import line
from simlayer.rules.layouts.line import POSITION

_NO_VALUE = re.compile(
    r"\W*(?:none|null|nil|n/a|empty|no(?: [a-z]+){1,4}|not set|un(?:assigned|set))?\W*", re.IGNORECASE
)

_FLAGS = ("true/false", "True/False", "yes/no", "Yes/No", "x/ ")
_DAYS = ("%m/%d/%Y", "%-m/%-d/%Y", "%d/%m/%Y", "%d.%m.%Y", "%b %d, %Y", "%b %-d, %Y", "%B %d, %Y", "%B %-d, %Y")
_DAYS_FIRST = ("%d %b %Y", "%-d %b %Y", "%d %B %Y", "%-d %B %Y")
_TIMES = ("%H:%M", "%H:%M:%S", "%I:%M %p", "%-I:%M %p", "%I:%M:%S %p", "%-I:%M:%S %p")
_CLOCKS = ("", *("".join(pair) for pair in product((" ", ", ", " at "), _TIMES)))
_MOST_LOOKUPS = 12


def spelling(texts: Collection[str]) -> tuple[styles.Style, bool]:
    """The style and escaping of texts that are JSON. `[]` reads the same in every style, so the longest decides."""
    longest = max(texts, key=lambda text: (": nan" in text, len(text))).strip()
    value, escaped = styles.parse(longest), any("\\u" in text for text in texts) and all(map(str.isascii, texts))
    exact = (style for style in styles.STYLES if styles.render(value, style, escaped) == longest)
    return next(exact, "indent2" if "\n" in longest else "compact" if '":"' in longest else "spaced"), escaped


def values_of(hole: Hole) -> list[Json]:
    """The data that a typed hole's texts stand for."""
    compiled = line.Hole("value", "|".join(["", *hole.filters]))
    return [compiled.read(text) for text in dict.fromkeys(hole.cells.values())]


def choose_filters(hole: Hole, evidence: Evidence) -> None:
    """Give `hole` the filters that read its texts as what they are, provided that they write the same texts back."""
    texts = set(hole.cells.values())
    if (
        len(texts) == 2
        and "" in texts
        and re.search(r"^\W|\W$", shown := max(texts))
        and _fits([flag := f"flag:{shown}/"], texts)
    ):
        hole.filters = [flag]
        return
    empty = [text for text in texts if len(text) < 60 and _NO_VALUE.fullmatch(text) and text not in evidence.strings]
    empty = [text for text in empty if text not in ("[]", "{}", " ") and (text.isascii() or text in "\u2013\u2014")]
    fallback = [f"or:{empty[0]}"] if len(empty) == 1 and not re.search("[|{}]", empty[0]) else []
    values = texts - set(empty) if fallback else texts
    chosen = next((name for name in _candidates(values, evidence) if _fits([name], values)), None) if values else None
    hole.filters = [chosen, *fallback] if chosen else fallback


def _candidates(texts: set[str], evidence: Evidence) -> Iterator[str]:
    sample = max(texts, key=len)
    yield from (f"flag:{pair}" for pair in _FLAGS if texts <= set(pair.split("/")) and not texts & evidence.strings)
    if len(texts) == 2 and all(map(_is_icon, texts)):
        yield "flag:" + "/".join(sorted(texts, reverse=True))
    if all(text.startswith(("[", "{")) and styles.parse(text) is not NOT_JSON for text in texts):
        style, escaped = spelling(texts)
        yield f"json:{style}" + ",ascii" * escaped
    if re.fullmatch(r"[-\d.,e+]+", sample) and len(texts & evidence.strings) <= len(texts & evidence.numbers):
        decimals = f".{len(sample.partition('.')[2])}f"
        fixed = [f",{decimals}", decimals] if evidence.groups_digits else [decimals, f",{decimals}"]
        forms = [*fixed, "", ","] if re.search(r"\.\d\d", sample) else ["", ",", *fixed]
        yield from (f"number:{form}".rstrip(":") for form in forms)
    if re.fullmatch(r"(?:\d\d?[/.]\d\d?[/.]|\w+ \d\d?, |\d\d? \w+ )\d{4}(?:\D+[\d:]+(?: [AP]M)?)?", sample):
        if not texts & evidence.strings:  # else the server was given it in this form
            yield from (f"date:{day}{clock}" for day in _DAYS + _DAYS_FIRST for clock in _CLOCKS)
    for separator in (", ", "; ", ",", " #"):
        several = {
            text for text in texts if separator in text and (text in evidence.lists or text not in evidence.strings)
        }
        items = {item for text in several for item in text.split(separator)}
        are_items = all(item in evidence.strings or " " not in item for item in items)
        if several and (are_items or several & evidence.lists):
            yield "list" + f":{separator}" * (separator != ", ")
    for name in ("upper", "upper:title", "capitalize", "title", "dashes"):
        known = {line.Hole("value", f"|{name}").read(text) for text in texts} & evidence.strings
        if 2 * len(known) >= len(texts) and len(known) >= len(texts & evidence.strings) and not known <= texts:
            yield name


def _is_icon(text: str) -> bool:
    return not text.isascii() and not any(map(str.isalnum, text))


def _fits(filters: Sequence[str], texts: Collection[str]) -> bool:
    with suppress(*MISMATCH):
        compiled = line.Line("{" + "|".join(["value", *filters]) + "}")
        for text in texts:
            found = compiled.read(text)
            if found is None or compiled.write({"value": found[0][1]}) != text:
                return False
        return True
    return False


def find_source(hole: Hole, others: Sequence[Hole], lists: Sequence[Each]) -> bool:
    """If `hole` only counts, numbers or repeats something else in the same object, make it say so."""
    cells, texts = hole.cells, set(hole.cells.values())
    if (
        all(row.parent and text == str(row.position) for row, text in cells.items())
        and len(texts) > 1
        and not hole.label
    ):
        hole.name, hole.filters = POSITION, []
        return True
    counts: list[tuple[Hole | Each, list[str], dict[Json, str]]] = []
    for each in lists:
        counts.append((each, ["count"], {row: str(each.sizes.get(row, 0)) for row in cells}))
    sources = [
        other for other in others if other is not hole and not other.source and other.cells.keys() >= cells.keys()
    ]
    sources = [other for other in sources if other.name != POSITION]
    for other in sources:
        if other.filters[:1] and other.filters[0].startswith(("list", "json")):
            values = dict(zip(dict.fromkeys(other.cells.values()), values_of(other), strict=True))
            counts.append((other, ["count"], {row: str(len(values[other.cells[row]] or ())) for row in cells}))
    for source, filters, shown in counts:
        if shown == cells and (len(texts) > 1 or not texts & {"0", "1"}):
            hole.source, hole.filters = source, filters
            return True
        if hole.argument_of("flag") and all(bool(text) == (shown[row] == "0") for row, text in cells.items()):
            hole.source, hole.filters = source, [*filters, f"flag:/{max(texts)}"]  # as in `tags: []`
            return True
    counts += [(other, [], other.cells) for other in sources if other.filters == ["number"]]
    if len(texts) == 2 and (len(set(map(singular, texts))) == 1 or texts in ({"is", "are"}, {"", "s"})):
        one, many = sorted(texts, key=len)
        for source, filters, shown in counts:
            if all((text == one) == (shown[row] == "1") for row, text in cells.items()):
                hole.source, hole.filters = source, [*filters, f"plural:{one}/{many}"]
                return True
    for other in sources:
        if (found := _repetition(hole, other)) is not None:
            hole.source, hole.filters = other, found
            return True
    return False


def _repetition(hole: Hole, other: Hole) -> list[str] | None:
    """The filters that make `hole` of `other`."""
    pairs = {(other.cells[row], text) for row, text in hole.cells.items()}
    if all(source == text for source, text in pairs):
        # Two numbers, or two fields with labels of their own, may have been equal by chance.
        by_chance = (hole.label and other.label) or (len(pairs) < 3 and all(len(text) < 3 for text, _ in pairs))
        return None if by_chance or (hole.label and not other.label) else other.filters
    if any(not name.startswith("or:") for name in other.filters):
        return None
    for filters in (["lower"], ["dashes"], ["lower", "dashes"]):
        compiled = line.Hole("value", "|".join(["", *filters]))
        if all(compiled.write({"value": source}) == text for source, text in pairs):
            return filters
    if all(_is_icon(text) for _, text in pairs) and len(dict(pairs)) == len(pairs) <= min(
        _MOST_LOOKUPS, len(hole.cells) // 2
    ):
        if not any(re.search("[|{};=]", source) for source, _ in pairs):
            return ["lookup:" + ";".join(map("=".join, sorted(pairs)))]
    return None
