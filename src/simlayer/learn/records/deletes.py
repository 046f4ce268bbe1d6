"""Calls that delete a record: it is never seen again, and calls that name it fail as they do for unknown records."""

from collections import defaultdict
from collections.abc import Sequence

from simlayer.learn.records.histories import Histories, History
from simlayer.learn.records.model import Outcome, Table, Target
from simlayer.world.dependence import words

_DELETING_VERBS = frozenset(("del", "delete", "destroy", "drop", "purge", "remove", "rm"))
_CHANCE = 0.01  # that as many other records would happen not to be seen again


class Deletions:
    def __init__(self, histories: Histories, outcomes: Sequence[Outcome]) -> None:
        self._histories = histories
        self._missed: dict[History, list[int]] = defaultdict(list)  # the calls that looked for a record in vain
        by_tool: dict[str, list[Outcome]] = defaultdict(list)
        for outcome in outcomes:
            by_tool[outcome.tool].append(outcome)
        for own in by_tool.values():
            usual = max(own, key=lambda outcome: (bool(outcome.targets), bool(outcome.sites), len(outcome.calls)))
            for target in (target for target in usual.targets if target.is_named and target is not usual.inserted):
                for other in (other for other in own if other.shape.failed or (usual.sites and not other.sites)):
                    self._note_misses(
                        target, other, is_lookup=target.site is not None and target.uses_all_of(usual.calls[0])
                    )

    def _note_misses(self, target: Target, outcome: Outcome, is_lookup: bool) -> None:
        """A refusal means "not found" if a plain lookup gives it, or if records that never existed get it too."""
        found = {call: self._histories.named_by(target, call) for call in outcome.calls}
        if is_lookup or None in found.values():
            for call, history in found.items():
                if history is not None:
                    self._missed[history].append(call.number)

    def deletes(self, outcome: Outcome, target: Target) -> bool:
        records = self._histories.of_target[target].items()
        if outcome.read_only or not target.is_named or not records:
            return False
        survivors = sum(history.is_seen_after(call) for call, history in records)
        if survivors > len(records) / 10:
            return False
        says_so = not _DELETING_VERBS.isdisjoint(words(outcome.tool))
        known = sum(history.is_known_before(call) for call, history in records)
        if 2 * known <= len(records) and not says_so:
            return False  # the records were never there: this is how the tool answers for a missing one
        if sum(any(number > call.number for number in self._missed[history]) for call, history in records) > survivors:
            return not self._has_other_suspect(outcome, target)
        if not any(target.uses_all_of(call, outcome.targets) for call in outcome.calls) or set(
            target.by.values()
        ) != set(_main_target(outcome).by.values()):
            return False
        if says_so:
            return True
        return not outcome.sites and (1 - self._seen_again(target.table)) ** len(records) < _CHANCE

    def _has_other_suspect(self, outcome: Outcome, target: Target) -> bool:
        """Whether most missed records were named by a later call too, which may be the one that deleted them."""
        records = self._histories.of_target[target].items()
        between = [
            [event for event in history.events_from(call) if event.call.number < missed]
            for call, history in records
            if (missed := min((number for number in self._missed[history] if number > call.number), default=None))
        ]
        blamed = [any(e.call.outcome is not outcome and e.may_write_unseen for e in events) for events in between]
        return 2 * sum(blamed) >= len(blamed)

    def _seen_again(self, table: Table) -> float:
        """How often a record is seen after a call names it."""
        named = [
            (history, event.call)
            for history in self._histories.of_table[table]
            for event in history.events
            if event.target
        ]
        return sum(history.is_seen_after(call) for history, call in named) / len(named)


def _main_target(outcome: Outcome) -> Target:
    """Of the records that a call names, the one that its name speaks of, or else the one with the longest key."""
    return max(outcome.targets, key=lambda target: (target.table.noun in outcome.tool.lower(), len(target.by)))
