"""The `observe` part of a rule: storing each record that a real reply shows."""

from collections.abc import Iterator

from simlayer.learn.records.counters import IdCounter
from simlayer.learn.records.model import EACH, Outcome, Site, Table
from simlayer.learn.sources import hole, names_source, optional_source, path_source
from simlayer.rules.spec import ChangeSpec, ObserveSpec


def observe_spec(outcome: Outcome, counters: dict[Table, list[IdCounter]]) -> ObserveSpec:
    deleted = outcome.deleted.site if outcome.deleted else None
    sites = [site for site in outcome.sites if site is not deleted and not (site.embedded and _is_constant(site))]
    return ObserveSpec(let=outcome.shown_lets, change=[change for site in sites for change in _stored(site, counters)])


def _is_constant(site: Site) -> bool:
    """Whether it always shows the same record, which the state then has from the start."""
    return len(site.sightings) > 3 and all(sighting.value == site.sightings[0].value for sighting in site.sightings)


def _loop(site: Site) -> tuple[str | None, str]:
    """The `each` of a change that runs over the site, and the expression for one object."""
    if not site.is_list and len(site.sightings) == len(site.outcome.calls):
        return None, path_source("reply", site.path)
    items = None
    source = "reply"
    for key in site.path:
        if key == EACH:
            found = source if source == "reply" else f"{source} or []"
            items, source = found if items is None else f"flatten([{found} for x in {items}])", "x"
        else:
            source = optional_source(source, (key,))
    if source != "x":
        items = f"[{source} for x in {items or '[reply]'} if {source}]"
    return f"x in {items}", "x"


def _stored(site: Site, counters: dict[Table, list[IdCounter]]) -> Iterator[ChangeSpec]:
    table = site.table
    each, shown = _loop(site)
    if site.wrappers:
        groups = (f"**get({shown}, {name!r}, {{}})" for name, fields in site.wrappers.items() if fields)
        each, shown = f"x in [{{{', '.join(groups)}}} for {each or 'x in [reply]'}]", "x"
    names = {column: name for name, column in site.columns.items()}
    bound = {column: path_source("args", path[1:]) for column, path in site.bound.items()}
    if site.is_whole_reply:
        place = table.row_source({(column,): source for column, source in bound.items()})
        yield ChangeSpec(
            merge=place,
            value={column: hole(source) for column, source in (bound | dict.fromkeys(names, "reply")).items()},
        )
        return
    columns = {column: path_source(shown, (name,)) for column, name in names.items()} | bound
    key = {path: path_source(columns[str(path[0])], path[1:]) for path in table.key}
    place = table.row_source(key)
    kept = [name for name, column in site.columns.items() if name == column]
    others = list(dict.fromkeys(name for sighting in site.sightings for name in sighting.value if name not in kept))
    fields = (
        shown
        if not others
        else f"pick({shown}, {names_source(kept)})"
        if table.given
        else f"omit({shown}, {names_source(others)})"
    )
    parts = [f"**{fields}", *(f"{column!r}: {source}" for column, source in bound.items())]
    if renamed := [
        f"{column!r}: {optional_source(shown, (name,))}" for column, name in names.items() if name != column
    ]:
        parts.append(f"**given({{{', '.join(renamed)}}})")
    value = fields if len(parts) == 1 else f"{{{', '.join(parts)}}}"
    optional = [
        column for column, name in names.items() if any(name not in sighting.value for sighting in site.sightings)
    ]
    if table.given:
        yield ChangeSpec(each=each, when=table.has_source(key), merge=place, value=hole(value))
        if set(names) == set(table.columns):
            added = ChangeSpec(append=table.source()) if table.is_list else ChangeSpec(set=place)
            added.each, added.when, added.value = each, f"not ({table.has_source(key)})", hole(value)
            yield added
    elif optional:  # a field that the reply leaves out is gone
        old = f"omit(get({table.source()}, {table.key_source(key)}, {{}}), {names_source(optional)})"
        yield ChangeSpec(each=each, set=place, value=hole(f"{{**{old}, {', '.join(parts)}}}"))
    else:
        yield ChangeSpec(each=each, merge=place, value=hole(value))
    is_inserted = site.outcome.inserted is not None and site.outcome.inserted.site is site
    for counter in counters.get(table, ()) if not (site.embedded or is_inserted) else ():
        if columns.keys() >= {counter.column, *counter.parents}:
            yield from counter.moved(columns[counter.column], [columns[parent] for parent in counter.parents], each)
