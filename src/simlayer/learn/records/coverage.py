"""How much of a table is known. Where it is known only in part, a record that was not seen may still exist.

A table is complete if it was given, if calls made all its records, or if a reply listed all of it. Otherwise the state
notes which parents' records were all listed, and which records were deleted.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from simlayer.core.jsontext import JsonObject
from simlayer.core.state import KeyPath
from simlayer.learn.records.effects import Effects
from simlayer.learn.records.keys import shown_as, usual_arguments
from simlayer.learn.records.model import EACH, Call, Outcome, Site, Table, Target, spelled
from simlayer.learn.sources import joined_source, literal, names_source, path_source, run
from simlayer.rules.spec import ChangeSpec

_SHORTEST_PAGE = 10


class FullList(NamedTuple):
    """A read that shows all the records under a parent, when it gets no further arguments."""

    site: Site
    parent: dict[str, KeyPath]  # the columns that hold the parent, and the arguments that give them
    is_bare: str  # the test that there are no further arguments
    calls: list[Call]  # that passed it

    @property
    def parent_source(self) -> str:
        return joined_source([path_source("args", path[1:]) for path in self.parent.values()])


class Coverage:
    """Building it sets `complete` on each table.

    Attributes:
        listed: The parents that were there before the first call, and whose records were all listed.
    """

    def __init__(self, effects: Effects, shared: bool) -> None:
        self._effects = effects
        self._lists: dict[Table, FullList] = {}
        self.listed: JsonObject = {}
        partial = [table for table in effects.tables if effects.origins.seeds.get(table.name) and not table.given]
        # Records that nobody asked for may belong to a parent that was there before.
        partial += [
            child for child, parent, _ in effects.references if shared and parent in partial and not child.given
        ]
        # Other writers add and delete records at any time, so a list only tells how things were.
        meddled = {table for rows in effects.origins.arrivals.values() for table, _ in rows} if shared else set()
        own = [table for table in effects.tables if not table.given and (shared or table in partial)]
        self._full = {table: list(filter(None, map(_full_list, table.sites))) for table in own}
        self._shared = shared
        for table in meddled:
            table.complete = False
        for table in (table for table in own if table in partial and table not in meddled):
            found = min(self._full[table], key=lambda each: len(each.parent), default=None)
            table.complete = found is not None and not found.parent
            if found is not None and found.parent:
                self._lists[table] = found
                parents = (spelled(call.key_at(found.parent.values())) for call in found.calls)
                self.listed[_listed(table)] = {} if shared else dict.fromkeys(parents, True)

    def knows_all(self, table: Table, outcome: Outcome) -> str | None:
        """A test that every record of the table that a call of this outcome could show is known."""
        if table.complete:
            return None
        site = next((site for site in outcome.sites if site.table is table and not site.embedded), None)
        return self._is_listed(table, _parent_columns(site) if site else {}) or "false"

    def knows_missing(self, target: Target) -> str | None:
        """A test that the record is known to be there, or known not to be."""
        table = target.table
        if table.complete:
            return None
        tests = [table.has_source(target.sources, "before")]
        if tuple(target.by) == table.key and any(
            o.deleted and o.deleted.table is table for o in self._effects.outcomes
        ):
            tests.append(f"{table.key_source(target.sources)} in get(before, {_deleted(table)!r}, [])")
        tests += filter(None, [self._is_listed(table, {str(path[0]): source for path, source in target.by.items()})])
        return " or ".join(tests)

    def changes(self, outcome: Outcome) -> Iterator[ChangeSpec]:
        """A deleted record is known to be gone, and a new parent to have no records but those that calls make."""
        if (gone := outcome.deleted) is not None and not gone.table.complete:
            key = gone.table.key_source(gone.table.key_in(gone.variable))
            place = f"{path_source('state', (_deleted(gone.table),))}[{key}]"
            yield ChangeSpec(when=gone.variable if gone.is_optional else None, set=place, value=True)
        for child, parent, columns in self._effects.references:
            if (new := outcome.inserted) and new.table is parent and child in self._lists:
                fields = {column: path_source(new.variable, path) for path, column in columns.items()}
                if fields.keys() == self._lists[child].parent.keys():
                    key = joined_source([fields[column] for column in self._lists[child].parent])
                    yield ChangeSpec(set=f"{path_source('state', (_listed(child),))}[{key}]", value=True)

    def unlisted(self, target: Target, when: str) -> Iterator[ChangeSpec]:
        """The change by which the list of a record's parent is unsure, until a real reply shows it again."""
        if (found := self._lists.get(target.table)) is not None:
            parent = joined_source([path_source(target.variable, (column,)) for column in found.parent])
            yield ChangeSpec(when=when, delete=f"{path_source('state', (_listed(target.table),))}[{parent}]")

    def observed(self, outcome: Outcome) -> Iterator[ChangeSpec]:
        for site in outcome.sites if self._shared else ():
            yield from (
                _forget_others(found)
                for found in self._full.get(site.table, ())
                if found.site is site and _is_plain(site)
            )
        for site in (site for site in outcome.sites if site.table in self._lists):
            if (found := self._lists[site.table]).site is site:
                place = f"{path_source('state', (_listed(site.table),))}[{found.parent_source}]"
                is_always_bare = len(found.calls) == len(outcome.calls) and len(
                    outcome.input_schema.get("properties") or ()
                ) <= len(found.parent)
                yield ChangeSpec(when=None if is_always_bare else found.is_bare, set=place, value=True)

    def _is_listed(self, table: Table, arguments: dict[str, KeyPath]) -> str | None:
        if table not in self._lists or not self._lists[table].parent.keys() <= arguments.keys():
            return None
        parent = joined_source([path_source("args", arguments[column][1:]) for column in self._lists[table].parent])
        return f"{parent} in get(before, {_listed(table)!r}, [])"


def _is_plain(site: Site) -> bool:
    """Whether it is one list, whose items show the last part of their key under its own name."""
    (column, *inner) = site.table.key[-1]
    is_one_list = site.path.index(EACH) == len(site.path) - 1
    return is_one_list and not (inner or site.wrappers) and site.columns.get(str(column)) == column


def _forget_others(found: FullList) -> ChangeSpec:
    """A record that a full list lacks was deleted by someone else.

    A list as long as any so far may be one page, if a recorded one was, or if its length is a round number.
    """
    site, column = found.site, str(found.site.table.key[-1][0])
    items = path_source("reply", site.path[:-1])
    longest = max(site.counts[call] for call in found.calls)
    tests = [f"get(item, {name!r}) == {path_source('args', path[1:])}" for name, path in found.parent.items()]
    where = " and ".join([*tests, f"get(item, {column!r}) not in shown"])
    is_whole = f"len(shown) < {max(longest, _SHORTEST_PAGE)}"
    if all(_shows_all(site, call, found.parent) for call in found.calls if site.counts[call] == longest):
        is_whole = f"({is_whole} or len(shown) % 5 != 0)"
    return ChangeSpec(
        each=f"shown in [pluck({items}, {column!r})]",
        when=f"{found.is_bare} and {is_whole}",
        delete=site.table.source(),
        where=where,
    )


def _listed(table: Table) -> str:
    return f"listed_{table.name}"


def _deleted(table: Table) -> str:
    return f"deleted_{table.name}"


def _parent_columns(site: Site) -> dict[str, KeyPath]:
    """The columns that are the same in all the records of a reply, since an argument gives them."""
    rows = [(sighting, site.row(sighting)) for sighting in site.sightings]
    shown = {argument: shown_as(argument, rows) for argument in usual_arguments(site.outcome.calls)}
    return {str(path[0]): argument for argument, path in shown.items() if path and len(path) == 1} | site.bound


def _full_list(site: Site) -> FullList | None:
    if site.embedded or not site.is_list:
        return None
    parent, calls = _parent_columns(site), site.outcome.calls
    declared = site.outcome.input_schema.get("properties") or {}
    defaults = {
        name: each["default"]
        for name, each in declared.items()
        if isinstance(each, dict) and each.get("default") is not None
    }
    names = [str(path[1]) for path in parent.values()]
    others = f"given(omit(args, {names_source(names)}))" if names else "given(args)"
    is_bare = f"{others} == {literal(defaults)}" if defaults else f"not {others}"
    bare = [call for call in calls if run(is_bare, call.scope) is True]
    whole = sum(_shows_all(site, call, parent) for call in bare)
    return FullList(site, parent, is_bare, bare) if bare and whole >= 0.9 * len(bare) else None


def _shows_all(site: Site, call: Call, parent: dict[str, KeyPath]) -> bool:
    rows: Sequence[JsonObject] = site.table.rows(call.scope["state"])
    known = sum(all(row.get(column) == call.at(path) for column, path in parent.items()) for row in rows)
    return site.counts[call] >= known
