"""Values that the environment made up, as a `changes` check sees them: any value of the right form will do."""

from collections.abc import Sequence
from typing import Final

from msgspec import UNSET

from simlayer.core.compare.rules import leaves
from simlayer.core.jsontext import Json, JsonObject
from simlayer.core.records import Action, Observation
from simlayer.core.state import get_in, map_scalars
from simlayer.world.definition import WorldDefinition
from simlayer.world.task_spec import Change

_MASK: Final = "<generated>"


class GeneratedValues:
    """Those of one episode. A value that was in the state at the start, or that the agent chose, is not generated.

    Args:
        before: The state, or the reply of the check's read, at the start.
        calls: The episode's calls, as checks see them.
    """

    def __init__(self, world: WorldDefinition, before: Json, calls: Sequence[JsonObject]) -> None:
        self._rules, self._before, self._matcher = world.match_rules, before, world.matcher({"before": before})
        shown: list[str] = []
        for call in calls if self._rules.generated else ():
            chosen = [{name: text} for name, text in leaves(call["args"]) if not any(text in reply for reply in shown)]
            self._matcher.observe(Action(call["tool"], {"chosen": chosen}), Observation(""))
            shown.append(call["text"])

    def mask(self, changes: Sequence[Change]) -> Sequence[Change]:
        """The changes with one marker in place of each generated value, also where a new id is a record's key."""
        if not self._rules.generated:
            return changes
        made = (leaf for c in changes for leaf in leaves({c.at[-1] if c.at else "": [c.to, c.gains]}))
        keys = {text for name, text in made if self._matcher.is_generated(name, text)}
        return [
            Change(
                [_MASK if key in keys else key for key in change.at],
                to=self._mask(change.at, change.to),
                gains=self._mask(change.at, change.gains),
                loses=change.loses,
            )
            for change in changes
        ]

    def is_restamp(self, change: Change) -> bool:
        """Whether a masked change only replaces one generated time or size with another, as in `updated_at`."""
        if change.to != _MASK or not change.at:
            return False
        old = str(get_in(self._before, change.at, None))
        return any(found.kind != "id" for found in self._rules.find(None, change.at[-1], old))

    def _mask(self, at: Sequence[str], value: Json) -> Json:
        def masked(field: str, scalar: Json) -> Json:
            return _MASK if scalar is not UNSET and self._matcher.is_generated(field, scalar) else scalar

        return map_scalars(value, masked, at[-1] if at else "")
