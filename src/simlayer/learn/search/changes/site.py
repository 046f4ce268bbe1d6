"""What is known where changes are proposed, and how a proposal is written."""

import ast
from collections import Counter
from collections.abc import Sequence

from msgspec.structs import replace

from simlayer.core.jsontext import Json
from simlayer.core.state import ABSENT
from simlayer.learn.search import costs
from simlayer.learn.search.calls import RecordedCall
from simlayer.learn.search.hypothesis import Hypothesis, StateEffect
from simlayer.learn.search.records import sighted_records
from simlayer.learn.search.residuals import Residuals
from simlayer.learn.search.synthesis.likeness import tokens
from simlayer.learn.search.synthesis.source import maps_in, paths_in, rename_variable, tree_of
from simlayer.learn.search.synthesis.terms import Term, TermBank, Uses
from simlayer.learn.sources import all_of, same
from simlayer.rules.spec import ChangeSpec
from simlayer.world.dependence import removes

SCALARS = (str, int, float, bool, type(None))


class Site:
    """Where changes are proposed: once a call, or once for `each` item of a batch."""

    def __init__(
        self,
        hypothesis: Hypothesis,
        surprises: Residuals,
        pool: TermBank,
        calls: Sequence[RecordedCall],
        each: str | None,
    ):
        self.hypothesis, self.pool, self.calls, self.each = hypothesis, pool, calls, each
        later = {call: surprises.words_after(call) for call in dict.fromkeys(calls)}
        self.unexpected = [later[call] for call in calls]
        unmet = {call: surprises.unmet_after(call) for call in later}
        self.unmet = [unmet[call] for call in calls]
        fields = Counter(pair for call in later for pair in surprises.fields_after(call))
        self.fields = sorted(fields.items(), key=lambda entry: (-entry[1], str(entry[0])))[:200]
        self.inputs = [t for t in pool.terms if not t.uses & Uses.STATE and t.uses & Uses.INPUT]
        self.scalars = [t for t in self.inputs if t.kind in SCALARS]
        self.keys = [t for t in self.scalars if t.kind in (str, int) and not t.is_part_of_path]
        self.is_read = False  # whether any rule reads the place in hand
        self.read = {key for clauses in hypothesis.clauses.values() for clause in clauses for key in clause.keys}
        clauses = [clause for found in hypothesis.clauses.values() for clause in found]
        sources = [source for clause in clauses for source in clause.sources]
        self.paths_read = frozenset[str]().union(*map(paths_in, sources))
        self.fields_read = {node.attr for path in self.paths_read if isinstance(node := tree_of(path), ast.Attribute)}
        self.maps_read = frozenset[str]().union(*map(maps_in, sources))

    def effect(self, verb: str, place: Term, value: str | None, cost: float, *used: Term, **more: Json) -> StateEffect:
        """One change to `place`, or to the part of it that `key` names. It is skipped where a term used would fail."""
        evident, key = more.pop("evident", False), more.pop("key", None)
        needs = [need for term in (place, *used) if ABSENT in term.values for need in term.needs]
        target = rename_variable(place.source if key is None else f"{place.source}[{key}]", "before", "state")
        fields = {verb: target, "when": all_of([*needs, more.pop("when", None)]), **more}
        spec = (
            ChangeSpec(each=self.each, **fields) if value is None else ChangeSpec(each=self.each, value=value, **fields)
        )
        if self.each is not None:  # each item sees what the earlier ones did
            spec = replace(
                spec,
                **{
                    n: rename_variable(s, "before", "state")
                    for n in ("when", "value")
                    if isinstance(s := getattr(spec, n), str)
                },
            )
        if verb == "delete" and not removes(self.calls[0].tool):
            cost += costs.UNNAMED_DELETE
        return StateEffect((spec,), costs.CHANGE + cost + place.cost / 4 + costs.TIE * (self.each is not None), evident)

    def shows_later(self, values: Sequence[Json], old: Sequence[Json]) -> int:
        """In how many examples a new value is among the words that later replies had unexpectedly."""
        return sum(
            value is not ABSENT and not same(value, was) and not unexpected.isdisjoint(tokens(value) - tokens(was))
            for value, was, unexpected in zip(values, old, self.unexpected, strict=True)
        )

    def sighted(self) -> list[str]:
        if not self.is_read or not any(self.unexpected):
            return []
        if "sighted" not in self.pool.cache:
            self.pool.cache["sighted"] = [] if self.each else sighted_records(self.hypothesis, self.pool, self.calls)
        found: list[str] = self.pool.cache["sighted"]
        return found
