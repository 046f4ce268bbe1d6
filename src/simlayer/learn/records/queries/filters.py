"""The filters that a read may apply: those that none of its replies contradict, or hardly any.

Costs are in recorded calls: a filter is believed if it sets right more calls than it costs.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from simlayer.core.jsontext import Json
from simlayer.learn.records.queries.arguments import Argument
from simlayer.learn.records.queries.sample import FLAG, NUMBER, TEXT, TIME, Call, Field, Kept, Sample, kind_of
from simlayer.learn.sources import literal
from simlayer.rules.expression import MISMATCH
from simlayer.rules.rows import TESTS, is_blank
from simlayer.world.dependence import words

# The commoner test of two that fit alike is the cheaper.
_EQUALITY = {"==": 0.3, "!=": 0.9}
_RANGES = {">=": 0.4, "<=": 0.4, ">": 0.45, "<": 0.45}
_LISTS = {"has all": 0.38, "in": 0.36, "not in": 0.9}
_SEARCHES = {"contains": 0.42, "has all words": 0.5, "has any word": 0.6, "contains exactly": 0.55}
_TEXTS = {"is like": 0.35, "starts with": 0.48, "matches": 0.7, **_SEARCHES}
_SAME_NAME = 0.5  # enough to believe a usual test of the field that an argument is named after, until a call refutes it
_SEVERAL_FIELDS = 0.2  # less a little for each: a field that holds the query, and that nothing rules out, is searched
_FIXED = 1.7  # one call is not enough, since a row may be missing for a reason that the recordings do not show
_PER_MEANING = 0.6  # for each value of an argument that stands for some values of a field
_TOLERANCE = 0.2  # the share of calls that may contradict a filter, as when a row changed unseen
_PROBED_ROWS = 6
_ALL = ("all", "any", "*")


@dataclass(frozen=True)
class Filter:
    """One `where`. `value` is an expression of the arguments.

    Attributes:
        argument: The argument that it explains. Two filters of one argument are rivals.
        known: The only values of that argument whose meaning is known, if not all are.
    """

    field: Field
    test: str
    value: str
    cost: float
    argument: Argument | None = None
    unless: Json = None
    known: tuple[Json, ...] | None = None

    def applied_to(self, rows: str) -> str:
        field = literal(self.field if isinstance(self.field, str) else list(self.field))
        unless = "" if self.unless is None else f", unless={literal(self.unless)}"
        return f"{rows}.where({field}, {self.test!r}, {self.value}{unless})"

    def passing(self, sample: Sample, excuse_unknown: bool) -> Kept:
        """The rows that it keeps, for each call. A row that was shown may be excused if its field was never seen."""
        column = sample.column(self.field)
        unknown = column.unknown if excuse_unknown and self.argument and self.known is None else 0
        if (key := (self.field, self.test, self.value, self.unless, unknown)) not in sample.filtered:
            kept = (-1 if v == self.unless else column.passing(self.test, v) for v in sample.values(self.value))
            pairs = zip(kept, sample.calls, strict=True)
            sample.filtered[key] = tuple(rows & call.present | unknown & call.shown_bits for rows, call in pairs)
        return sample.filtered[key]


def candidates(sample: Sample) -> list[Filter]:
    found: list[Filter] = []
    for argument in sample.arguments:
        if argument.kind not in (None, dict):
            for proposed in proposals(sample, argument):
                if fitted := _consistent(sample, argument, proposed):
                    found += [fitted, *_with_default(sample, argument, fitted)]
            found += _meanings(sample, argument)
    return found + list(fixed_conditions(sample))


def name_match(argument: str, field: Field) -> float:
    """How much of the two names is the same, from 0 to 1. Only a field's first or last part need match."""
    ours = {word.removesuffix("s") for word in words(argument)}
    parts = field.split(".") if isinstance(field, str) else []
    theirs = [{word.removesuffix("s") for word in words(part)} for part in parts[:1] + parts[-1:]]
    return max(
        (len(ours & names) / len(names) - 0.02 * len(ours ^ names) for names in theirs if ours & names), default=0
    )


def proposals(sample: Sample, argument: Argument) -> Iterator[Filter]:
    """Every test of a field against the argument that their types allow."""

    def tests(field: Field, costs: dict[str, float], extra: float = 0, value: str = "") -> Iterator[Filter]:
        extra += 0.01 * str(field).count(".") - _SAME_NAME * name_match(argument.name, field)
        return (Filter(field, test, value or argument.source, cost + extra, argument) for test, cost in costs.items())

    items = [item for value in argument.given for item in (value if isinstance(value, list) else [value])]
    kinds = {kind_of(item) for item in items if not isinstance(item, dict | list | None)}
    has_commas = any(isinstance(value, str) and "," in value for value in argument.given)
    for field in sample.fields:
        column = sample.column(field)
        if argument.kind is list or has_commas or (column.is_many and argument.kind is str):
            yield from tests(field, _LISTS, -0.1 * (column.is_many and argument.kind is str))
        if argument.kind is list:
            continue
        if column.kind in kinds:
            yield from tests(field, _EQUALITY)
            yield from tests(field, _RANGES if column.kind in (NUMBER, TIME) else {})
        if column.kind == TIME and TIME in kinds:
            yield from tests(f"{field}.date", {"==": 0.3, **_RANGES}, 0.01)
        elif argument.kind is str and column.kind in (TEXT, TIME):
            yield from tests(field, _TEXTS)
        elif argument.kind in (str, int) and column.kind in (NUMBER, FLAG):
            yield from tests(field, {"is like": 0.35})
        if argument.kind is bool and column.varies:
            yield from tests(field, {"is set": 0.6})
    if argument.kind is str:
        for test in _SEARCHES:
            for fields in _searched_fields(sample, argument, test):
                yield from tests(fields, {test: _SEARCHES[test]}, _SEVERAL_FIELDS - 0.01 * len(fields))


def _searched_fields(sample: Sample, argument: Argument, test: str) -> Iterator[tuple[str, ...]]:
    """The fewest text fields that between them hold the argument in the rows shown, and others that hold it too."""
    texts = [field for field in sample.fields if sample.column(field).kind == TEXT]
    holding: dict[str, set[tuple[str, int]]] = {field: set() for field in texts}
    for value, call in zip(argument.values, sample.calls, strict=True):
        if isinstance(value, str) and call.shown:
            for part in value.lower().split()[:5] if "word" in test else [value.lower()]:
                for field in texts:
                    found = sample.column(field).cells
                    holding[field] |= {(part, row) for row in call.shown[:20] if part in str(found[row]).lower()}
    chosen: list[str] = []
    covered: set[tuple[str, int]] = set()
    while texts and not holding[best := max(texts, key=lambda field: len(holding[field] - covered))] <= covered:
        chosen.append(best)
        covered |= holding[best]
        if len(chosen) > 1:
            yield tuple(chosen)
    others = [field for field in texts if holding[field] and field not in chosen]
    yield from dict.fromkeys((*chosen, *more) for more in [*([field] for field in others[:6]), others] if more)


def _consistent(sample: Sample, argument: Argument, proposed: Filter) -> Filter | None:
    """The filter, with the value that turns it off, if the rows shown pass it."""
    column, passed, failed = sample.column(proposed.field), 0, Counter[Json]()
    is_named = name_match(argument.name, proposed.field) >= 0.5
    probes = [
        (v, call) for v, call in zip(argument.values, sample.calls, strict=True) if call.shown and not is_blank(v)
    ]
    for value, call in probes:
        shown = [column.cells[row] for row in call.shown[:_PROBED_ROWS] if not (is_named and column.unknown >> row & 1)]
        if not shown:
            continue
        try:
            passes = all(map(TESTS[proposed.test](value), shown))
        except MISMATCH:
            passes = False
        if passes:
            passed += 1
            continue
        is_off = value in (0, -1) or (isinstance(value, str) and value not in column.counts)
        failed[value if is_off and not isinstance(value, bool) else None] += 1
        if failed.total() - _switch(argument, failed)[1] > _TOLERANCE * len(probes):
            return None
    unless, _ = _switch(argument, failed)
    if not passed and not is_named:
        return None
    known = None if passed else (unless,)
    if passed and argument.enum and proposed.test in ("==", "is like") and proposed.field in sample.fields:
        known = tuple(value for value in argument.enum if value in column.counts or value in argument.counts)
        known = None if len(known) == len(argument.enum) else known
    return replace(proposed, unless=unless, known=known, cost=proposed.cost + 0.05 * bool(failed))


def _switch(argument: Argument, failed: Counter[Json]) -> tuple[Json, int]:
    """The value that means "all", and how many failures it excuses."""
    for value, count in failed.most_common():
        if value is not None and (count > 1 or not isinstance(value, str) or value.lower() in _ALL):
            return value, count
    return next((value for value in argument.enum if str(value).lower() in _ALL), None), 0


def _with_default(sample: Sample, argument: Argument, fitted: Filter) -> Iterator[Filter]:
    if fitted.test in ("==", "is like"):
        without = [call for value, call in zip(argument.values, sample.calls, strict=True) if value is None]
        if len(shown := _shown_values(sample, fitted.field, without)) == 1:
            yield replace(fitted, value=argument.or_default(shown[0]), cost=fitted.cost + 0.8)


def _shown_values(sample: Sample, field: Field, calls: Sequence[Call]) -> list[Json]:
    """The values of a field in the rows that these calls showed, but for a rare stray."""
    found = sample.column(field).cells
    counts = Counter(cell for call in calls for row in call.shown for cell in found[row] or [None])
    return [value for value, count in counts.items() if count > 0.03 * counts.total()]


def _meanings(sample: Sample, argument: Argument) -> Iterator[Filter]:
    """Filters for an argument whose values each stand for some values of a field, as `active` or `morning` do."""
    if not argument.is_choice or argument.kind is not str or len(argument.counts) < 2:
        return
    calls = {v: [c for x, c in zip(argument.values, sample.calls, strict=True) if x == v] for v in argument.counts}
    fields = [field for field in sample.fields if sample.column(field).is_category and sample.column(field).varies]
    for field in fields + [f"{field}.hour" for field in sample.fields if sample.column(field).kind == TIME]:
        column = sample.column(field)
        table = {
            value: {c for call in calls[value] for row in call.shown for c in column.cells[row]} for value in calls
        }
        if field not in fields:
            table = {
                value: set(range(min(hours), max(hours) + 1)) if hours else hours for value, hours in table.items()
            }
        meant = {
            v: sorted(found, key=str if field in fields else None) or [None]
            for v, found in table.items()
            if found != set(column.counts)
        }
        if meant:
            cost = _FIXED + _PER_MEANING * len(meant)
            yield Filter(field, "in", f"{literal(meant)}.get(str({argument.source}))", cost, argument, None, (*calls,))


def fixed_conditions(sample: Sample) -> Iterator[Filter]:
    """Tests against a constant, made always, or only where a flag is on or an argument is left out."""
    modes = [""]
    for argument in sample.arguments:
        if argument.kind is bool or (argument.is_choice and argument.is_optional):
            modes += [f"not {argument.source}", *[argument.source] * (argument.kind is bool)]
    for mode in modes:
        calls = [call for on, call in zip(sample.values(mode or "true"), sample.calls, strict=True) if on]
        if mode and len(calls) == len(sample.calls):
            continue
        for field in sample.fields:
            if sample.column(field).varies:
                for test, value, cost in _constants(sample, field, _shown_values(sample, field, calls)):
                    source = f"{literal(value)} if {mode} else None" if mode else literal(value)
                    yield Filter(field, test, source, _FIXED + cost + 0.1 * bool(mode))


def _constants(sample: Sample, field: str, shown: list[Json]) -> Iterator[tuple[str, Json, float]]:
    column = sample.column(field)
    if shown and len({bool(value) for value in shown}) == 1:
        yield "is set", bool(shown[0]), 0.0
    if not column.is_category or column.kind == FLAG or not shown:
        return
    hidden = [value for value in column.counts if value not in shown and not is_blank(value)]
    yield from (("!=", value, 0.1) for value in hidden)
    if hidden and None not in shown:
        yield ("==", shown[0], 0.05) if len(shown) == 1 else ("in", shown, 0.2 * len(shown))
