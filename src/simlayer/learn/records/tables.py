"""Choosing the candidates that are tables, and the columns that calls give but replies do not show."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from simlayer.core.jsontext import Json
from simlayer.core.state import ABSENT, KeyPath
from simlayer.learn.records.keys import CallsByValue, KeySearch, hidden_name, shown_as, usual_arguments
from simlayer.learn.records.model import Key, Outcome, Site, Table, Timeline
from simlayer.learn.sources import same, scalar_at


def find_tables(candidates: Sequence[Table], index: CallsByValue) -> list[Table]:
    """The candidates that have a key. Their sites are noted in their outcomes."""
    keyed: dict[Outcome, list[KeyPath]] = defaultdict(list)
    searches = {}
    for table in sorted(candidates, key=lambda table: min((len(site.path) for site in table.sites), default=0)):
        search = KeySearch(table, index, keyed)
        if search.choose():
            searches[table] = search
            for site in table.sites:
                keyed[site.outcome].append(site.path)
    # A field that holds another table's keys is named by many calls, and yet seldom the key of its own.
    owners = Counter(value for search in searches.values() for value in search.key_values())
    for search in searches.values():
        values = search.key_values()
        if 2 * sum(isinstance(value, str) and owners[value] > 1 for value in values) > len(values):
            search.choose_again()
    tables = [table for table in candidates if table in searches]
    for table in tables:
        searches[table].apply()
    tables = [table for table in tables if not _only_acknowledges(table, tables, index)]
    for table in tables:
        table.sites = [site for site in table.sites if _shows_key(site, table)]
        for site in table.sites:
            site.outcome.sites.append(site)
    for site in (site for table in tables for site in table.sites):
        outer = (other.path for other in site.outcome.sites if other is not site)
        site.embedded = any(site.path[: len(path)] == path for path in outer)
    for table in [table for table in tables if _is_pairs(table)]:
        tables.remove(table)
        for site in table.sites:
            site.outcome.sites.remove(site)
    for table in tables:
        if not table.given:
            _bind_hidden_columns(table)
    return tables


def _is_pairs(table: Table) -> bool:
    """Whether its objects are only names with values, listed inside other records."""
    is_inside = not table.given and all(site.embedded and site.is_list for site in table.sites)
    return is_inside and all(
        site.columns.keys() <= {"key", "name", "value", "Key", "Name", "Value"} for site in table.sites
    )


def _only_acknowledges(table: Table, tables: Sequence[Table], index: CallsByValue) -> bool:
    """Whether its objects are no records, but say what a call did: to the arguments, or to another table's record."""
    if table.given or any(site.is_list for site in table.sites):
        return False
    rows = [(each.call, site.row(each)) for site in table.sites for each in site.sightings if each.call]
    keys = [(call, key) for call, row in rows if (key := table.key_of(row))]
    tools = {call.outcome.tool for call, _ in keys}
    if len(tools) == 1 and len(table.key) > 1 and len({key for _, key in keys}) > 0.7 * len(keys):
        return True  # the result of a search or the like, which nothing else shows and few ask for twice
    if not all(key[-1] in index.values[call] for call, key in keys):
        return _announces(table, tables)
    news = [v for call, row in rows for v in row.values() if type(v) not in (str, int) or v not in index.values[call]]
    if len(news) <= len(rows):  # it echoes the call, and is a record only if it is new and later calls name it
        users = [
            [other.number for other in index.calls[key[-1]] if other.timeline is call.timeline] for call, key in keys
        ]
        is_first = sum(numbers[0] == call.number for numbers, (call, _) in zip(users, keys, strict=True)) > 0.8 * len(
            keys
        )
        return (
            not is_first
            or 3 * sum(len(numbers) > 1 for numbers in users) < len(keys)
            or any(not site.outcome.shape.style for site in table.sites)
        )
    if len(tools) > 1:
        return False
    own = {key[-1] for _, key in keys}
    for other in (
        other
        for other in tables
        if other.given or len(other.columns) > len(table.columns) or len(other.sites) > len(table.sites)
    ):
        if other is not table and 2 * len(own & {key[-1] for key in other.known_keys}) > len(own):
            return all(isinstance(value, str) for value in own) or len(table.columns) < len(table.key) + 3
    return False


def _announces(table: Table, tables: Sequence[Table]) -> bool:
    """Whether one tool's short reply gives the ids of another table's records, as in "Note 7 added to Ana"."""
    if len(table.sites) > 1 or len(table.columns) > 3:
        return False
    site = table.sites[0]
    made = {(each.timeline, table.key_of(site.row(each))): each.call for each in site.sightings}
    for other in (other for other in tables if other is not table):
        shown = [(each, own.row(each)) for own in other.sites for each in own.sightings]
        pairs = [(call, row) for each, row in shown if (call := made.get((each.timeline, other.key_of(row))))]
        # Numbers agree by chance, so the record must also hold a text that the call gave.
        holding = [any(type(v) is str and v in call.args.values() for v in row.values()) for call, row in pairs]
        if len(pairs) > 1 and 2 * sum(holding) > len(pairs):
            return True
    return False


def _shows_key(site: Site, table: Table) -> bool:
    """Whether a site tells which record it shows. An argument may give the part of the key that it leaves out."""
    missing = [path for path in table.key if path[0] not in (*site.columns.values(), *site.bound)]
    if len(missing) == 1 and len(missing[0]) == 1 and not site.is_list:
        known = {scalar_at(row.value, missing[0]) for row in table.given}
        known |= {scalar_at(other.row(each), missing[0]) for other in table.sites for each in other.sightings}
        calls = [sighting.call for sighting in site.sightings if sighting.call]
        for argument in usual_arguments(calls):
            if 2 * sum(call.at(argument) in known for call in calls) > len(calls):
                site.bound[str(missing[0][0])] = argument
    return all(table.key_of(site.row(sighting)) is not None for sighting in site.sightings)


def _bind_hidden_columns(table: Table) -> None:
    """An argument that is always the same for one record, in the calls of several tools, says where it belongs."""
    groups: list[tuple[dict[tuple[Timeline, Key | None], Json], dict[Site, KeyPath]]] = []
    for site in (site for site in table.sites if not site.embedded):
        rows = [(sighting, site.row(sighting)) for sighting in site.sightings]
        for argument in usual_arguments([sighting.call for sighting in site.sightings if sighting.call]):
            if argument in site.bound.values() or shown_as(argument, rows):
                continue
            values: dict[tuple[Timeline, Key | None], Json] = {}
            pairs = [((s.timeline, table.key_of(row)), s.call.at(argument)) for s, row in rows if s.call]
            if any(not same(values.setdefault(record, value), value) for record, value in pairs if value is not ABSENT):
                continue
            if all(type(value) is int for value in values.values()) and len(set(values.values())) == 1:
                continue  # a page size or the like
            for known, members in groups:
                agreeing = [same(known[record], value) for record, value in values.items() if record in known]
                is_varied = len({known[record] for record in values if record in known}) > 1
                if site not in members and all(agreeing) and (is_varied or argument in members.values()):
                    known.update(values)
                    members[site] = argument
                    break
            else:
                groups.append((values, {site: argument}))
    for _, members in groups:
        if (
            len({site.outcome.tool for site in members}) > 1
            and (name := hidden_name(next(iter(members.values())))) not in table.columns
        ):
            table.columns.append(name)
            for site, argument in members.items():
                site.bound[name] = argument
