"""The headers with which a REST API links to a list's other pages. `core.http.paging` gives their form."""

from collections import Counter
from collections.abc import Sequence
from itertools import product

from simlayer.core.http.paging import NEXT_PAGE
from simlayer.core.jsontext import Json, as_object
from simlayer.core.state import KeyPath
from simlayer.learn.records.queries import Query
from simlayer.learn.records.sources import literal, run
from simlayer.learn.records.values import Case, Value
from simlayer.rules.expression import Scope


def is_page_links(path: KeyPath) -> bool:
    return path in (("headers", "link"), ("headers", NEXT_PAGE))


def fit_page_links(path: KeyPath, scopes: Sequence[Scope], values: Sequence[Json], query: Query, total: str) -> Value:
    """`total` is the source of the number of rows that the query selects."""
    fitter = _LinkFitter(scopes, query, total)
    if path[-1] == NEXT_PAGE:
        source = fitter.link(values)
    else:
        relations = dict.fromkeys(name for value in values for name in as_object(value))
        links = (f"{name!r}: {fitter.link([as_object(value).get(name) for value in values])}" for name in relations)
        source = f"given({{{', '.join(links)}}}) or null"
    right = [run(source, scope) == (as_object(value) or None) for scope, value in zip(scopes, values, strict=True)]
    return Value([Case("false", ""), Case(None, source)], right)  # optional, so that null leaves the header out


class _LinkFitter:
    def __init__(self, scopes: Sequence[Scope], query: Query, total: str) -> None:
        self._scopes, self._paging, self._total = scopes, query.paging, total

    def link(self, values: Sequence[Json]) -> str:
        """The source of one link, which is null where the reply has none."""
        shown = [(scope, value) for scope, value in zip(self._scopes, values, strict=True) if isinstance(value, dict)]
        names = Counter(name for _, value in shown for name in value)
        if not names or self._paging.size == "None":
            return literal(next((value for value in values if isinstance(value, str)), None))
        position = max(names, key=lambda name: (names[name], len({str(value.get(name)) for _, value in shown})))
        places, tests = self._candidates(position)
        place = max(places, key=lambda source: sum(run(source, scope) == value.get(position) for scope, value in shown))
        has_link = [isinstance(value, dict) for value in values]
        test = max(
            tests, key=lambda source: sum(run(source, s) is has for s, has in zip(self._scopes, has_link, strict=True))
        )
        fields = [f"{position!r}: {place}"]
        for name in [name for name in names if name != position]:  # a default that the link spells out
            usual = next(value[name] for _, value in shown if name in value)
            fields.append(f"**given({{{name!r}: null if {name!r} in args else {literal(usual)}}})")
        return f"{{{', '.join(fields)}}} if {test} else null"

    def _candidates(self, position: str) -> tuple[list[str], list[str]]:
        """Where a link may lead, by page number or by offset, and when it may be there."""
        size, total = f"({self._paging.size} or {self._total} or 1)", self._total
        page, offset, last = f"args.get({position!r}, 1)", f"args.get({position!r}, 0)", f"-(-{total} // {size})"
        places = ["1", f"{page} - 1", f"{page} + 1", last, f"max({last}, 1)", f"min({page}, {last}) - 1"]
        places += ["0", f"max({offset} - {size}, 0)", f"{offset} + {size}", f"({last} - 1) * {size}"]
        tests = [
            "true",
            f"{page} > 1",
            f"{page} < {last}",
            f"{last} > 1",
            f"{offset} > 0",
            f"{offset} + {size} < {total}",
        ]
        # A page beyond the last has no links, and nor may a request that names no page.
        guards = ["", f" and {page} <= {last}", f" and {last} > 1"]
        named = ["", f" and {position!r} in args"]
        return places, [test + guard + given for given, guard, test in product(named, guards, tests)]
