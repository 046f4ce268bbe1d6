"""Presents the misses of one cause: their plainest examples, and for an order, a hint."""

from collections import Counter
from collections.abc import Sequence

from msgspec.structs import replace

from simlayer.core import jsontext
from simlayer.core.compare.rules import reply_data
from simlayer.fidelity.check.order import list_items, order_hint
from simlayer.fidelity.check.report import Cause, Miss
from simlayer.fidelity.check.steps import CheckedStep

_EXAMPLES = 2
_NO_HINT = (
    "no field shown gives the real order; try that of creation or last change. "
    "If the real order is arbitrary, name the tool under `unordered` in world.yaml"
)


def cause_of(
    title: str, members: Sequence[tuple[Miss, CheckedStep]], followers: Sequence[str], steps: Sequence[CheckedStep]
) -> Cause:
    plainest = sorted(members, key=lambda member: (-len(member[0].modes), len(member[1].step.observation)))
    (first, checked), others = plainest[0], [miss for miss, _ in plainest[1:]]
    unlike = [miss for miss in others if (miss.tool, set(miss.arguments)) != (first.tool, set(first.arguments))]
    diff = [] if first.field in ("reply", "is_error") else checked.failed[0].diff
    hint = None
    if first.kind == "order-only":
        calls = [each.step for each in steps if each.step.action.tool_id == first.tool]
        hint = order_hint([each for _, each in members], calls)
        first = replace(first, note=hint or _NO_HINT)
        diff = _both_orders(checked) or diff
    examples = [first, *(unlike or others)][:_EXAMPLES]
    return Cause(
        kind=first.kind,
        title=title,
        tools=[tool for tool, _ in Counter(miss.tool for miss, _ in members).most_common()],
        fails=first.kind != "never-shown",
        is_unexplained_order=hint == "",
        count=len(members),
        followers=len(followers),
        examples=examples,
        places=[*(miss.place for miss in others if miss not in examples), *followers],
        diff=diff,
    )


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
