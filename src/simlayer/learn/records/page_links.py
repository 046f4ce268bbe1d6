"""The headers with which a REST API links to a list's other pages. `core.http.paging` gives their form."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import product

from simlayer.core.http.paging import NEXT_PAGE, RELATIONS
from simlayer.core.jsontext import Json, as_object
from simlayer.core.state import KeyPath
from simlayer.learn.records.queries import Query
from simlayer.learn.records.values import Case, Value
from simlayer.learn.sources import literal, run
from simlayer.rules.expression import Scope


def is_page_links(path: KeyPath) -> bool:
    return path in (("headers", "link"), ("headers", NEXT_PAGE))


def fit_page_links(path: KeyPath, scopes: Sequence[Scope], values: Sequence[Json], query: Query, total: str) -> Value:
    """`total` is the source of the number of rows that the query selects."""
    fitter = _LinkFitter(scopes, query, total)
    if path[-1] == NEXT_PAGE:
        source = fitter.link("next", values)
    else:
        relations = dict.fromkeys(name for value in values for name in as_object(value))
        links = (
            f"{name!r}: {fitter.link(name, [as_object(value).get(name) for value in values])}" for name in relations
        )
        source = f"given({{{', '.join(links)}}}) or null"
    right = [run(source, scope) == (as_object(value) or None) for scope, value in zip(scopes, values, strict=True)]
    return Value([Case(None, source), Case(None, "")], right)  # the second case makes null leave the header out


class _LinkFitter:
    def __init__(self, scopes: Sequence[Scope], query: Query, total: str) -> None:
        self._scopes, self._paging, self._total = scopes, query.paging, total

    def link(self, relation: str, values: Sequence[Json]) -> str:
        """The source of one link, which is null where the reply has none."""
        shown = [(scope, value) for scope, value in zip(self._scopes, values, strict=True) if isinstance(value, dict)]
        names = Counter(name for _, value in shown for name in value)
        if not names or relation not in RELATIONS or self._paging.size == "None":
            return literal(next((value for value in values if isinstance(value, str)), None))
        position = max(names, key=lambda name: (names[name], len({str(value.get(name)) for _, value in shown})))
        options = [(place, tests) for places, tests in self._candidates(relation, position) for place in places]
        place, tests = max(options, key=lambda each: sum(run(each[0], s) == value.get(position) for s, value in shown))
        has_link = [isinstance(value, dict) for value in values]
        test = max(
            tests, key=lambda source: sum(run(source, s) is has for s, has in zip(self._scopes, has_link, strict=True))
        )
        fields = [f"{position!r}: {place}"]
        for name in [name for name in names if name != position]:  # a default that the link spells out
            usual = next(value[name] for _, value in shown if name in value)
            fields.append(f"**given({{{name!r}: null if {name!r} in args else {literal(usual)}}})")
        return f"{{{', '.join(fields)}}} if {test} else null"

    def _candidates(self, relation: str, position: str) -> Iterator[tuple[list[str], list[str]]]:
        """Where the link may lead and when it may be there, the usual way first: by page number, then by offset."""
        size, total = f"({self._paging.size} or {self._total} or 1)", self._total
        page, offset, last = f"args.get({position!r}, 1)", f"args.get({position!r}, 0)", f"-(-{total} // {size})"
        numbered = {"first": ["1"], "next": [f"{page} + 1"], "last": [last, f"max({last}, 1)"]}
        counted = {"first": ["0"], "next": [f"{offset} + {size}"], "last": [f"({last} - 1) * {size}"]}
        for places, previous, has_earlier, has_later in (
            (numbered, [f"{page} - 1", f"min({page}, {last}) - 1"], f"{page} > 1", f"{page} < {last}"),
            (counted, [f"max({offset} - {size}, 0)"], f"{offset} > 0", f"{offset} + {size} < {total}"),
        ):
            tests = [has_later if relation in ("next", "last") else has_earlier]
            tests += ["true"] if relation in ("first", "last") else []
            # There may be no links on a page beyond the last, on the only page, or if the request names no page.
            guards = ["", f" and {page} <= {last}", f" and {last} > 1", f" and {last} > 1 and {page} <= {last}"]
            options = product(["", f" and {position!r} in args"], guards, tests)
            yield places.get(relation, previous), [(c + b + a).removeprefix("true and ") for a, b, c in options]
