"""Dividing many tools into groups that are searched apart, so that the work grows only as fast as their number."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from itertools import combinations, islice

from simlayer.core.records import Step
from simlayer.core.state import leaves
from simlayer.learn.search.synthesis.likeness import text_tokens
from simlayer.world.dependence import words

MOST_TOOLS = 32  # up to this many are never divided
_MOST_CALLS = 200  # of a tool, and words of a call, that are looked at
_WEAK_LINK = 0.2  # of the strongest link that either tool has


def group_tools(steps: Mapping[str, Sequence[Step]], largest: int = MOST_TOOLS) -> list[list[str]]:
    """Tools that have rare values in common stay together, the most strongly linked first. `steps` is by tool."""
    if len(steps) <= MOST_TOOLS:
        return [list(steps)] if steps else []
    users = defaultdict(list)
    for tool, own in steps.items():
        for word in sorted({*words(tool), *(word for step in own[:_MOST_CALLS] for word in _words_of(step))}):
            users[word].append(tool)
    links: Counter[tuple[str, str]] = Counter()
    for tools in (tools for tools in users.values() if len(tools) <= MOST_TOOLS):
        links.update(dict.fromkeys(combinations(tools, 2), MOST_TOOLS // len(tools)))
    groups, strongest = {tool: [tool] for tool in steps}, dict[str, int]()
    for (a, b), strength in links.most_common():
        is_strong = strength >= _WEAK_LINK * max(strongest.setdefault(a, strength), strongest.setdefault(b, strength))
        is_alone = min(len(groups[a]), len(groups[b])) == 1
        if (is_strong or is_alone) and groups[a] is not groups[b] and len(joined := groups[a] + groups[b]) <= largest:
            groups |= dict.fromkeys(joined, joined)
    return list({id(group): group for group in groups.values()}.values())


def _words_of(step: Step) -> set[str]:
    given = (f"{path[0]} {leaf}" for path, leaf in islice(leaves(step.arguments), _MOST_CALLS))
    return set(text_tokens(" ".join([*given, step.observation[: 10 * _MOST_CALLS]])))
