"""Grouping the objects that replies show by the kind of record that they are views of.

Two sites belong together if they show the same records, under whatever names. Failing any such evidence, the
same fields will do.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence

from simlayer.core.compare.times import TIME
from simlayer.core.jsontext import Json, JsonObject, canonical
from simlayer.core.state import KeyPath, leaves
from simlayer.learn.records.model import EACH, Call, Outcome, Sighting, Site, Table, Timeline
from simlayer.learn.sources import fields_of, same, scalar_at
from simlayer.world.dependence import noun_of, words

_DEEPEST = 5
_SAMPLE = 40  # sightings of a site that are compared with others
_RIVALS = 6  # rows with one value that are compared with a sighting; a commoner value identifies nothing
_SMALL = 20  # a number up to this is often equal to another by chance
_MOST_COLUMNS = 200  # an object with more fields is a map, not a record
_SAME_RECORD = 0.6  # the share of their common fields on which two sightings of one record agree


def group_views(
    timelines: Sequence[Timeline], outcomes: Sequence[Outcome], calls: Mapping[Json, Sequence[Call]]
) -> list[Table]:
    """Candidate tables, with their sites and columns but no keys yet. `calls` are those with each argument value."""
    tables = _given_tables(timelines)
    index = _RowsByValue()
    for given in tables:
        index.add(given, [sighting.value for sighting in given.given])
    successes = [outcome for outcome in outcomes if not outcome.shape.failed]
    objects = (each for outcome in successes for call in spread(outcome.calls, 10) for each in _objects(call.data, ()))
    wrappers = {name for path, value in objects if path[-1:] == (EACH,) and _is_grouped(value) for name in value}
    sites = [site for outcome in successes for site in _sites(outcome, wrappers)]
    # The fullest view of a record names its columns.
    for site in sorted(sites, key=lambda site: (-len(_usual_fields(site.sightings)), -len(site.sightings))):
        table, renamed = index.match(site)
        if table is None or _refers_to(site, table, renamed, calls):
            renamed = {}
            tables.append(table := Table())
        _attach(site, table, renamed)
        if not table.given:
            index.add(table, [site.row(sighting) for sighting in site.sightings])
    return _with_twins_joined(tables)


def _refers_to(site: Site, table: Table, renamed: Collection[str], calls: Mapping[Json, Sequence[Call]]) -> bool:
    """Whether a list's items are records of their own about the table's, as the lines of a cart are about products.

    Each side then has a field that the other lacks, and in one of them calls give it along with the record.
    """
    fields, others = _usual_fields(site.sightings), _usual_fields(table.given or table.sites[0].sightings)
    if not (fields - others - set(renamed) and others - fields):
        return False
    sides = [(site, fields - others), *((first, others - fields) for first in table.sites[:1] if len(table.sites) == 1)]
    for side, own in ((side, own) for side, own in sides if side.is_list):
        given = [
            any(
                type(row.get(name)) is int and same(row[name], value)
                for shared in _telling_values({field: row[field] for field in fields & others if field in row})
                for call in calls.get(shared, ())[:50]
                if call.timeline is timeline and isinstance(shared, str)
                for value in call.args.values()
                for name in own
            )
            for timeline, _, row in spread(side.sightings, _SAMPLE)
        ]
        if 2 * sum(given) > len(given):
            return True
    return False


def _with_twins_joined(tables: list[Table]) -> list[Table]:
    """What only one tool shows joins a table with the same fields, unless the two have one id for two records."""
    twins: dict[frozenset[str], list[Table]] = defaultdict(list)
    kept = []
    for table in sorted(tables, key=lambda table: (not table.given, -len(table.sites))):
        fields = _usual_fields(table.given or table.sites[0].sightings)
        tools = {site.outcome.tool for site in table.sites}
        others = (
            [other for other in twins[fields] if not _clash(table, other)]
            if len(tools) == 1 and not table.given
            else []
        )
        if others:
            # The noun counts twice, since the tools of every table may have the same verbs.
            said = [word for tool in tools for word in (*set(words(tool)), noun_of(tool))]
            theirs = {each: {word for site in each.sites for word in words(site.outcome.tool)} for each in others}
            twin = max(others, key=lambda other: sum(word in theirs[other] for word in said))
            for site in table.sites:
                _attach(site, twin, {})
        else:
            twins[fields].append(table)
            kept.append(table)
    return [table for table in tables if table in kept]


def _clash(table: Table, other: Table) -> bool:
    """Whether a number that no call of `table` gives tells its records apart, and picks other records in `other`."""
    own = [each for site in table.sites for each in site.sightings]
    theirs = [*other.given, *(each for site in other.sites for each in site.sightings)]
    records = len({(timeline, canonical(row)) for timeline, _, row in own})
    by_field = {name: {(each.timeline, scalar_at(each.value, (name,))): each for each in own} for name in own[0].value}
    numbers = [
        name for name, ours in by_field.items() if type(own[0].value[name]) is int and records <= 1.2 * len(ours)
    ]
    for name in numbers:
        for timeline, _, rival in theirs:
            _, call, row = by_field[name].get((timeline, scalar_at(rival, (name,))), (None, None, rival))
            # An update gives one of these numbers, and changes the rest.
            if call and row != rival and not any(rival.get(n) == row.get(n) in call.args.values() for n in numbers):
                return True
    return False


def _given_tables(timelines: Sequence[Timeline]) -> list[Table]:
    tables: dict[KeyPath, Table] = {}
    for timeline in {id(timeline.state): timeline for timeline in timelines}.values():
        for place, rows in _collections(timeline.state, ()):
            table = tables.setdefault(place, Table(place, is_list=isinstance(rows, list)))
            table.given += [Sighting(timeline, None, row) for row in table.rows(timeline.state)]
    for table in tables.values():
        table.columns = list(dict.fromkeys(name for row in spread(table.given, 500) for name in row.value))
    return [table for table in tables.values() if table.given]


def _collections(state: JsonObject, path: KeyPath) -> Iterator[tuple[KeyPath, Json]]:
    for name, value in state.items():
        rows = list(value.values()) if isinstance(value, dict) else value if isinstance(value, list) else [None]
        if all(isinstance(row, dict) and any(type(item) in (str, int) for item in row.values()) for row in rows):
            yield (*path, name), value
        elif isinstance(value, dict) and not path:
            yield from _collections(value, (name,))


def _is_grouped(value: JsonObject) -> bool:
    """Whether an object is one record's fields in groups, as in `{"info": {...}, "data": {...}}`."""
    if len(value) < 2 or not all(isinstance(group, dict) for group in value.values()):
        return False
    names = [name for group in value.values() for name in group]
    return len(set(names)) == len(names) and max(map(len, value.values())) > 2


def _sites(outcome: Outcome, wrappers: Collection[str]) -> list[Site]:
    sites: dict[KeyPath, Site] = {}
    for call in () if outcome.chosen else outcome.calls:
        for path, value in _objects(call.data, ()):
            if path and path[:-1] in sites and path[-1] in sites[path[:-1]].wrappers:
                continue
            if path not in sites:
                sites[path] = Site(outcome, path)
            if all(name in wrappers for name in value) and _is_grouped(value):
                for name, group in value.items():
                    sites[path].wrappers[name] = list(dict.fromkeys([*sites[path].wrappers.get(name, ()), *group]))
                value = {name: item for group in value.values() for name, item in group.items()}
            sites[path].sightings.append(Sighting(call.timeline, call, value))
    found = [site for site in sites.values() if len(_usual_fields(site.sightings)) > 1 and not _frames_a_list(site)]
    return [site for site in found if not (any(other.is_list for other in found) and _describes_a_page(site))]


def _describes_a_page(site: Site) -> bool:
    """Whether its objects, which stand beside a list, hold mostly numbers and flags, and no id."""
    fields = [pair for each in spread(site.sightings, _SAMPLE) for pair in each.value.items()]
    has_id = any(
        not {"id", "key", "number"}.isdisjoint(words(name)) and "page" not in name.lower() for name, _ in fields
    )
    texts, numbers = (sum(isinstance(value, kind) for _, value in fields) for kind in (str, int))
    return not site.is_list and not has_id and numbers > 2 * texts


def _frames_a_list(site: Site) -> bool:
    """Whether its objects hold a list and say only which item of it the call was about, as after a write."""
    points = []
    for _, _, value in spread(site.sightings, _SAMPLE):
        lists = [items for items in value.values() if isinstance(items, list) and len(items) > 1]
        rows = [item for items in lists for item in items if isinstance(item, dict)]
        own = [item for item in value.values() if not isinstance(item, list)]
        if rows and own:
            holders = [row for row in rows if all(item in row.values() for item in own)]
            points.append(len(holders) == 1)
    return 2 * sum(points) > len(points)


def _objects(value: Json, path: KeyPath) -> Iterator[tuple[KeyPath, JsonObject]]:
    if len(path) <= _DEEPEST and isinstance(value, dict) and 0 < len(value) <= _MOST_COLUMNS:
        if not all(name[:1].isdigit() for name in value):  # else its keys are data, as in a count for each day
            yield path, value
        for name, item in value.items():
            yield from _objects(item, (*path, name))
    elif isinstance(value, list):
        for item in value:
            yield from _objects(item, (*path, EACH))


def _usual_fields(sightings: Sequence[Sighting]) -> frozenset[str]:
    counts = Counter(name for sighting in sightings for name in sighting.value)
    return frozenset(name for name, count in counts.items() if 2 * count > len(sightings))


def spread(items: Sequence[Json], most: int) -> Sequence[Json]:
    """At most about `most` items, from all parts of the sequence."""
    return items[:: max(1, len(items) // most)]


def _attach(site: Site, table: Table, renamed: dict[str, str | None]) -> None:
    for name in dict.fromkeys(name for sighting in site.sightings for name in sighting.value):
        column = renamed.get(name, name)
        if argument := _asks_for(site, name):
            site.on_request[name] = argument
        elif column is not None and (column in table.columns or not table.given):
            site.columns[name] = column
            table.columns += [] if column in table.columns else [column]
    site.table = table
    table.sites.append(site)


def _asks_for(site: Site, name: str) -> str | None:
    """The argument, such as `expand`, with which a reply embeds further records under `name`. They are no column."""
    calls = [(call.args, value.get(name)) for _, call, value in site.sightings if call]
    showing = [(args, value) for args, value in calls if value is not None]
    if not 1 < len(showing) < len(calls) - 1 or not all(isinstance(value, dict | list) for _, value in showing):
        return None
    for argument, first in showing[0][0].items():
        # Any other argument is likely to be what the call stores.
        is_option = first is True or (isinstance(first, str) and first in (name, *showing[0][1]))
        if is_option and all(bool(args.get(argument)) == (v is not None) for args, v in calls):
            return argument
    return None


class _RowsByValue:
    """The rows of the tables so far, by the values in them."""

    def __init__(self) -> None:
        self.rows: dict[Json, dict[Table, list[JsonObject]]] = defaultdict(lambda: defaultdict(list))

    def add(self, table: Table, rows: Sequence[JsonObject]) -> None:
        for row in rows:
            for value in _telling_values(row):
                if len(found := self.rows[value][table]) < _RIVALS and row not in found:
                    found.append(row)

    def match(self, site: Site) -> tuple[Table | None, dict[str, str | None]]:
        """The table whose records the site shows, and its fields that are another column, or none, despite the name."""
        sample = [sighting.value for sighting in spread(site.sightings, _SAMPLE)]
        varying = {name for row in sample for name in row if not same(row[name], sample[0].get(name))}
        distinct = {
            name: {v for row in sample if type(v := row.get(name)) is str and not TIME.match(v)} for name in varying
        }
        records = max((len({scalar_at(row, (name,)) for row in sample}) for name in varying), default=0)
        texts = [name for name, values in distinct.items() if 2 * len(values) > max(records, 2)]
        pairs: dict[Table, list[tuple[JsonObject, JsonObject]]] = defaultdict(list)
        for row in sample:
            best: dict[Table, tuple[float, JsonObject]] = {}
            for value in _telling_values(row):
                for table, rivals in list(self.rows.get(value, {}).items())[-_RIVALS:]:
                    for rival in rivals:
                        if (score := _agreement(row, rival, varying)) > best.get(table, (0,))[0]:
                            best[table] = score, rival
            for table, (score, rival) in best.items():
                # Numbers and choices agree by chance. Where records have texts of their own, one must agree too.
                shares_text = not texts or any(row.get(name) and row[name] in rival.values() for name in texts)
                pairs[table] += [(row, rival)] if score >= _SAME_RECORD and shares_text else []
        found = max(pairs, key=lambda table: len(pairs[table]), default=None)
        if found is not None and len(pairs[found]) > len(sample) / 10:
            return found, _renamed(pairs[found], found)
        return None, {}


def _telling_values(row: JsonObject) -> set[Json]:
    values = (value for path, value in fields_of(row, depth=2) if len(path) == 1 or len(row[str(path[0])]) == 1)
    return {value for value in values if type(value) in (str, int) and value not in ("", 0)}


def _is_distinctive(value: Json) -> bool:
    return type(value) is str or (type(value) is int and value > _SMALL)


def _agreement(row: JsonObject, rival: JsonObject, varying: set[str]) -> float:
    """The share of a row's varying fields that the rival has too. One value in common is only a reference."""
    names = [name for name in row if name in varying or not varying]
    if not names:
        return 0
    values = _telling_values(rival)
    hits = sum(
        same(row[name], rival[name]) if name in rival else _is_distinctive(row[name]) and row[name] in values
        for name in names
    )
    common = sum(name in rival for name in row)
    # A view may add fields of its own, such as joined or computed ones, to a record that it shows almost whole.
    whole = sum(same(row[name], rival[name]) for name in row if name in rival) / len(rival) if common > 2 else 0
    return max(hits / len(names), whole) if hits > 1 or (hits == len(names) and common == len(row)) else 0.01


def _renamed(pairs: Sequence[tuple[JsonObject, JsonObject]], table: Table) -> dict[str, str | None]:
    renamed: dict[str, str | None] = {}
    for name in dict.fromkeys(name for row, _ in pairs for name in row):
        shown = [(row[name], rival) for row, rival in pairs if name in row]
        hits = Counter(column for value, rival in shown for column in rival if same(value, rival[column]))
        if name in table.columns:
            compared = sum(name in rival for _, rival in shown)
            if not hits[name] and compared > 2 and not _is_alike(shown, name):
                renamed[name] = None
            continue
        column, count = max(hits.items(), key=lambda hit: hit[1], default=("", 0))
        varies = len({repr(value) for value, _ in shown}) > 1 or len(shown) == 1
        if varies and count >= _SAME_RECORD * len(shown) and not any(column in row for row, _ in pairs):
            renamed[name] = column
    return renamed


def _is_alike(shown: Sequence[tuple[Json, JsonObject]], name: str) -> bool:
    """Whether values that never agree with a column may be its values at another time: they have its form."""

    def form(value: Json) -> Json:
        return [(path, type(leaf)) for path, leaf in leaves(value)]

    return any(name in rival and form(value) == form(rival[name]) for value, rival in shown)
