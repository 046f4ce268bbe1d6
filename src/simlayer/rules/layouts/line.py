"""One line of a layout: fixed text, `{field|filter}` holes, and optional parts between `{?` and `?}`."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import combinations

from simlayer.core.jsontext import Json, JsonObject
from simlayer.rules.expression import MISMATCH
from simlayer.rules.functions import as_text
from simlayer.rules.layouts.filters import FILTERS, Filter

ITEM, POSITION = ".", "#"  # the fields that stand for a whole item, and for its number in its list
UNKNOWN, UNKNOWN_TEXT = "?", "unknown"  # in data that has this key, a missing field is shown so
MOST_OPTIONAL_PARTS = 6  # a line is tried with each choice of them

_SYNTAX = re.compile(r"\{\{|\}\}|\{\?|\?\}(?!\}(?!\}))|\{(\w+|[.#])((?:\|[^|{}]*)*)\}|[{}]")
_LOSSY = {"upper", "capitalize", "title", "dashes"}
_ESCAPES = {"csv", "xml", "cell", "pad"}


def is_set(value: Json) -> bool:
    return bool(value) or (value == 0 and value is not False)


def escape(text: str) -> str:
    """The line that stands for exactly `text`."""
    return text.replace("{", "{{").replace("}", "}}")


class Hole:
    """A field and its filters. `or:TEXT`, which shows a missing or empty value, is handled here."""

    def __init__(self, field: str, filters: str) -> None:
        self.field = field
        self.filters: list[Filter] = []
        self.names: list[str] = []
        self.empty: str | None = None
        for name, _, argument in (entry.partition(":") for entry in filters.split("|")[1:]):
            if name == "or":
                self.empty = argument
            elif name in FILTERS:
                self.filters.append(FILTERS[name](argument))
                self.names.append(name)
            else:
                raise ValueError(f"there is no filter {name!r}; the filters are or, {', '.join(FILTERS)}")
        self.readable = field != POSITION and all(each.read for each in self.filters)
        self.pattern = next((each.pattern for each in reversed(self.filters) if each.pattern), None)
        if field == POSITION:
            self.pattern = self.pattern or r"\d{1,12}"
        if self.pattern and self.empty is not None:
            self.pattern += f"|{re.escape(self.empty)}"

    def write(self, data: JsonObject) -> str:
        value, filters = data.get(self.field), self.filters
        if self.empty is not None and not is_set(value):
            value, filters = self.empty, [f for f, name in zip(filters, self.names, strict=True) if name in _ESCAPES]
        elif value is None and self.names[:1] not in (["flag"], ["json"]):
            if self.names[:1] not in (["list"], ["count"]):
                if UNKNOWN in data:
                    return UNKNOWN_TEXT
                raise KeyError(self.field)
            value = []
        for each in filters:
            value = each.write(value)
        return as_text(value)

    def read(self, text: str) -> Json:
        value: Json = text
        for each, name in zip(self.filters[::-1], self.names[::-1], strict=True):
            if value == self.empty and name not in _ESCAPES:
                break
            value = each.read(value) if each.read else value
        return value if value != self.empty else [] if "list" in self.names else None


Part = str | Hole


class Line:
    """Building one raises `ValueError`."""

    def __init__(self, source: str) -> None:
        self._runs: list[list[Part]] = [[]]  # required and optional, in turn
        done = 0
        for found in _SYNTAX.finditer(source):
            mark, run = found[0], self._runs[-1]
            run.append(source[done : found.start()])
            done = found.end()
            if found[1]:
                run.append(Hole(found[1], found[2]))
            elif mark in ("{{", "}}"):
                run.append(mark[0])
            elif mark == ("{?" if len(self._runs) % 2 else "?}"):
                self._runs.append([])
            else:
                raise ValueError(f"{mark!r} is out of place in {source!r}; write a brace twice to show it")
        self._runs[-1].append(source[done:])
        if len(self._runs) % 2 == 0:
            raise ValueError(f"{source!r} lacks the `?}}` that ends its optional part")
        if len(self._runs) // 2 > MOST_OPTIONAL_PARTS:
            raise ValueError(f"a line may have at most {MOST_OPTIONAL_PARTS} optional parts")
        self.holes = [part for run in self._runs for part in run if isinstance(part, Hole)]
        self.start = str(self._runs[0][0]).partition("\n")[0]  # the fixed text with which it begins
        self.has_fixed_text = any(part for run in self._runs[::2] for part in run if isinstance(part, str))

    def write(self, data: JsonObject) -> str:
        texts = []
        for at, run in enumerate(self._runs):
            if at % 2 == 0 or all(is_set(data.get(part.field)) for part in run if isinstance(part, Hole)):
                texts += [part if isinstance(part, str) else part.write(data) for part in run]
        return "".join(texts)

    def read(self, text: str) -> list[tuple[Hole, Json]] | None:
        """The value of each hole that can be read, or `None` if `text` is not such a line."""
        for pattern, holes in self._variants if text.startswith(self.start) else ():
            if found := pattern.match(text):
                try:
                    return [(h, h.read(shown)) for h, shown in zip(holes, found.groups(), strict=True) if h.readable]
                except MISMATCH:
                    continue
        return None

    @cached_property
    def _variants(self) -> list[tuple[re.Pattern[str], list[Hole]]]:
        """A pattern for each choice of optional parts, the fullest first."""
        optional, variants = range(1, len(self._runs), 2), []
        for count in range(len(optional), -1, -1):
            for chosen in combinations(optional, count):
                parts = [part for at, run in enumerate(self._runs) if at % 2 == 0 or at in chosen for part in run]
                holes = [part for part in parts if isinstance(part, Hole)]
                variants.append((re.compile("".join(_pattern(parts)), re.DOTALL), holes))
        return variants


def store(values: list[tuple[Hole, Json]], data: JsonObject) -> None:
    """Put what a line showed into `data`. A hole that respells its field gives way to one that shows it as it is."""
    for hole, value in values:
        if value is not None and (hole.field not in data or _LOSSY.isdisjoint(hole.names)):
            data[hole.field] = value


def _pattern(parts: Sequence[Part]) -> Iterator[str]:
    """A regular expression that takes linear time.

    A hole that may hold anything ends at the first place where all up to the next such hole fits, and is never tried
    again. The other holes are of bounded length, and each is likewise settled by the fixed text after it.
    """
    steps: list[tuple[Hole | None, str]] = [(None, "")]  # each hole, with the text that follows it
    for part in parts:
        if isinstance(part, str):
            steps[-1] = steps[-1][0], steps[-1][1] + part
        else:
            steps.append((part, ""))
    yield "(?>"
    after_free_hole = False
    for at, (hole, text) in enumerate(steps):
        following = re.escape(text) + (r"\Z" if at == len(steps) - 1 else "")
        if hole is None:
            yield following
            continue
        pattern, brackets = hole.pattern, steps[at - 1][1][-1:] + text[:1]
        if after_free_hole and "csv" in hole.names:
            pattern = None  # it has no bound
        if after_free_hole and pattern is None and brackets in ("()", "[]"):
            pattern = f"[^{re.escape(brackets)}]{{0,200}}+"  # so that the hole before it may hold brackets too
        after_free_hole = after_free_hole or pattern is None
        yield f")(?>(.*?){following}" if pattern is None else f"(?>({pattern}){following})"
    yield ")"
