"""The time of the latest write to a table, as a list's `etag` or `updated` may show it."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from simlayer.core.jsontext import Json
from simlayer.core.state import KeyPath, get_in
from simlayer.learn.generated import clock_proposal
from simlayer.learn.records.model import Call, Outcome, Table
from simlayer.learn.sources import fields_of, hole, path_source
from simlayer.rules.spec import ChangeSpec


class Stamp(NamedTuple):
    table: Table
    outcome: Outcome  # the read that shows it
    path: KeyPath
    clock: str  # the present time, in its spelling
    first: Json

    @property
    def name(self) -> str:
        return f"{self.table.name}_changed"

    @property
    def place(self) -> str:
        return path_source("state", (self.name,))

    def changes(self, outcome: Outcome) -> list[ChangeSpec]:
        return [ChangeSpec(set=self.place, value=hole(self.clock))] * _writes(outcome, self.table)

    def observed(self, outcome: Outcome) -> list[ChangeSpec]:
        """A write's own reply may show it at the same place."""
        shows = all(type(get_in(call.data, self.path)) is type(self.first) for call in outcome.calls)
        is_shown = outcome is self.outcome or (shows and _writes(outcome, self.table))
        return [ChangeSpec(set=self.place, value=hole(path_source("reply", self.path)))] * is_shown


def find_stamps(outcomes: Sequence[Outcome]) -> Iterator[Stamp]:
    """Times beside a list that move exactly when its table is written."""
    stamped = set()
    for outcome in (outcome for outcome in outcomes if not outcome.change):
        for table in (site.table for site in outcome.sites if site.is_list and not site.embedded):
            for path, value in fields_of(outcome.calls[0].data):
                clock = clock_proposal(value) if type(value) in (str, int, float) else None
                if clock and table not in stamped and _follows_writes(outcome.calls, path, table):
                    stamped.add(table)
                    yield Stamp(table, outcome, path, clock.source, value)


def _writes(outcome: Outcome, table: Table) -> bool:
    return any(
        change.place.removeprefix("find(").startswith((f"{table.source()}[", f"{table.source()},"))
        or change.place == table.source()
        for change in outcome.change
    )


def _follows_writes(calls: Sequence[Call], path: KeyPath, table: Table) -> bool:
    cases = []
    for earlier, later in pairwise(calls):
        if earlier.timeline is later.timeline:
            start = earlier.timeline.calls[0].number
            between = earlier.timeline.calls[earlier.number - start : later.number - start]
            moved = get_in(earlier.data, path) != get_in(later.data, path)
            cases.append((moved, any(_writes(call.outcome, table) for call in between)))
    return (False, False) in cases and (True, True) in cases and sum(a != b for a, b in cases) <= len(cases) / 5
