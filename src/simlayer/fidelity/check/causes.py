"""Presents the misses of one cause: their plainest examples, and for an order, what the real lists are sorted by."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise

from msgspec.structs import replace

from simlayer.core import jsontext
from simlayer.core.compare.rules import reply_data
from simlayer.core.jsontext import Json
from simlayer.fidelity.check.report import Cause, Miss
from simlayer.fidelity.check.steps import CheckedStep

_EXAMPLES = 2
_FEWEST_PAIRS = 5  # of neighbours in order; fewer may be chance
_NO_ORDER = "no field shown gives the real order, so this does not fail the check; try that of creation or last change"


def cause_of(title: str, members: Sequence[tuple[Miss, CheckedStep]], followers: Sequence[str]) -> Cause:
    plainest = sorted(members, key=lambda member: (-len(member[0].modes), len(member[1].step.observation)))
    (first, checked), others = plainest[0], [miss for miss, _ in plainest[1:]]
    unlike = [miss for miss in others if (miss.tool, set(miss.arguments)) != (first.tool, set(first.arguments))]
    diff = [] if first.field in ("reply", "is_error") else checked.failed[0].diff
    fails = first.kind != "never-shown"
    if first.kind == "order-only":
        advice = _order_advice([reply_data(each.step.observation) for _, each in members])
        if not advice and 2 * sum(_is_reversed(each) for _, each in members) >= len(members):
            advice = "the real lists are the other way round"
        first, fails = replace(first, note=advice or _NO_ORDER), bool(advice)
        diff = _both_orders(checked) or diff
    examples = [first, *(unlike or others)][:_EXAMPLES]
    return Cause(
        kind=first.kind,
        title=title,
        tools=[tool for tool, _ in Counter(miss.tool for miss, _ in members).most_common()],
        fails=fails,
        count=len(members),
        followers=len(followers),
        examples=examples,
        places=[*(miss.place for miss in others if miss not in examples), *followers],
        diff=diff,
    )


def list_items(data: Json) -> Iterator[Json]:
    """The items of the outermost lists."""
    if isinstance(data, list):
        yield from data
    elif isinstance(data, dict):
        for value in data.values():
            yield from list_items(value)


def _both_orders(checked: CheckedStep) -> list[str]:
    """The two lists from the first item that is out of place, with their times, by which they may be sorted."""
    attempt = checked.failed[0]
    pairs = zip(*map(list_items, attempt.replies()), strict=False)
    if (start := next((at for at, (real, ours) in enumerate(pairs) if real != ours), None)) is None:
        return []
    return [
        f"{mark} [{at}]: {jsontext.dumps(item).decode()}"
        for mark, text in (("-", checked.step.observation), ("+", attempt.text))
        for at, item in list(enumerate(list_items(reply_data(text))))[start:]
    ]


def _order_advice(replies: Sequence[Json]) -> str:
    directions: dict[str, Counter[bool]] = {}
    for reply in replies:
        for before, after in pairwise(item for item in list_items(reply) if isinstance(item, dict)):
            for key, value in before.items():
                if type(value) in (str, int, float) and type(after.get(key)) is type(value) and after[key] != value:
                    directions.setdefault(key, Counter())[value < after[key]] += 1
    keys = [
        f"`{key}` {'ascending' if counts[True] else 'descending'}"
        for key, counts in directions.items()
        if len(counts) == 1 and counts.total() >= _FEWEST_PAIRS
    ]
    return f"these real lists are all in the order of {', and of '.join(keys)}" if keys else ""


def _is_reversed(checked: CheckedStep) -> bool:
    real, ours = (
        data.split("\n") if isinstance(data, str) else [*list_items(data)] for data in checked.failed[0].replies()
    )
    moved = [(theirs, own) for theirs, own in zip(real, ours, strict=False) if theirs != own]
    return len(moved) > 2 and [theirs for theirs, _ in moved] == [own for _, own in reversed(moved)]
