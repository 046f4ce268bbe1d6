"""Looks for what the real lists are sorted by, where the world has the right items in another order."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise

from simlayer.core import jsontext
from simlayer.core.compare.rules import leaves, reply_data
from simlayer.core.jsontext import Json
from simlayer.core.phrasing import shortened
from simlayer.core.records import Step
from simlayer.fidelity.check.steps import CheckedStep

_FEWEST_PAIRS = 5  # of neighbours in order; fewer may be chance
_MOST_HINTS = 3


def list_items(data: Json) -> Iterator[Json]:
    """The items of the outermost lists."""
    if isinstance(data, list):
        yield from data
    elif isinstance(data, dict):
        for value in data.values():
            yield from list_items(value)


def order_hint(misses: Sequence[CheckedStep], calls: Sequence[Step]) -> str:
    """What explains the order in these misses, if anything does. `calls` are all the real ones of their tool."""
    missed = [(each.step, _fields_out_of_order(each)) for each in misses]
    hints = list(_named_by_an_argument(missed))
    if everywhere := _common_order([step for step, _ in missed], set[str]().union(*(fields for _, fields in missed))):
        hints.append(f"these real lists are all in the order of {everywhere}")
    if not everywhere:
        for key, _ in Counter(step.action.key for step, _ in missed).most_common():
            same = [step for step in calls if step.action.key == key]
            if order := _common_order(same, set[str]().union(*(f for step, f in missed if step.action.key == key))):
                arguments = shortened(jsontext.canonical(same[0].arguments), 100)
                hints.append(f"with {arguments} the real lists are in the order of {order}")
    if not hints and 2 * sum(map(_is_reversed, misses)) >= len(misses):
        return "the real lists are the other way round"
    return "; ".join(hints[:_MOST_HINTS])


def _fields_out_of_order(checked: CheckedStep) -> set[str]:
    """The fields that the two lists have in different orders. Sorting by any other would change nothing."""
    texts = checked.step.observation, checked.failed[0].text
    pairs = zip(*(_records(text) for text in texts), strict=False)
    return {field for real, ours in pairs for field in real if real[field] != ours.get(field)}


def _named_by_an_argument(missed: Sequence[tuple[Step, set[str]]]) -> Iterator[str]:
    """As in `sort=views`, `-views` or `views desc`."""
    holds: dict[str, bool] = {}
    for step, fields in missed:
        for argument, value in leaves(step.arguments):
            for field in [word for word in re.findall(r"\w+", value) if argument and word in fields][:1]:
                holds[argument] = holds.get(argument, True) and len(_directions([step], field)) == 1
    return (f"the real lists are in the order of the field that `{name}` names" for name in holds if holds[name])


def _common_order(calls: Sequence[Step], fields: set[str]) -> str:
    directions = {field: _directions(calls, field) for field in sorted(fields)}
    return ", and of ".join(
        f"`{field}` {'ascending' if counts[True] else 'descending'}"
        for field, counts in directions.items()
        if len(counts) == 1 and counts.total() >= _FEWEST_PAIRS
    )


def _directions(calls: Sequence[Step], field: str) -> Counter[bool]:
    """For how many pairs of real neighbours the field rises (`True`), and falls. A repeated pair counts once."""
    columns: list[list[Json]] = [[each.get(field) for each in _records(step.observation)] for step in calls]
    pairs = (pair for column in columns for pair in pairwise(column))
    distinct = {(a, b) for a, b in pairs if type(a) in (str, int, float) and type(b) is type(a) and a != b}
    return Counter(a < b for a, b in distinct)


def _records(text: str) -> list[dict[str, Json]]:
    return [item for item in list_items(reply_data(text)) if isinstance(item, dict)]


def _is_reversed(checked: CheckedStep) -> bool:
    real, ours = (
        data.split("\n") if isinstance(data, str) else [*list_items(data)] for data in checked.failed[0].replies()
    )
    moved = [(theirs, own) for theirs, own in zip(real, ours, strict=False) if theirs != own]
    return len(moved) > 2 and [theirs for theirs, _ in moved] == [own for _, own in reversed(moved)]
