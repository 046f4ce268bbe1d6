"""The edge cases that agents meet in production and that recordings tend to lack."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from simlayer.core.jsontext import Json
from simlayer.core.records import Step
from simlayer.core.state import get_in
from simlayer.rules import styles
from simlayer.world.dependence import words
from simlayer.world.toolbox import ToolEntry

EDGE_CASES = ("empty", "error", "paged", "large")
LARGE_CHARACTERS = 10_000
LARGE_ITEMS = 50

_PAGE_WORDS = {"page", "cursor", "offset", "skip", "continuation"}
_SIZE_WORDS = {"size", "per", "limit"}
_MORE_FIELD = re.compile(
    r"(has|is)?_?(more|next|truncated)(_?(page|cursor|token|url|link|offset|results))*|continuation_?token", re.I
)
_MORE_TEXT = re.compile(r"\bpage \d+ of \d+|\btruncated\b[\])>.]|\bmore (results|items|rows) (are )?available", re.I)
_NOTHING_TEXT = re.compile(
    r"\W*(no|0) (\w+ ){0,3}(found|match\w*|results?|available|rows)\b|\W*(nothing|empty)\b"
    r"|\W*no (\w+ ){0,2}\w+s( yet)?\W*$|[\w ]+ is empty\W*$",
    re.I,
)
_LISTING_WORDS = {"list", "search", "find", "query", "all", "grep", "glob", "browse", "history", "tree"}


def count_edge_cases(tool: ToolEntry, steps: Sequence[Step], writes: bool) -> dict[str, int | None]:
    """How many recorded calls show each edge case; `None` for one that the tool is not expected to have."""
    counts = Counter[str]()
    lists = any_field = False
    paging = [name for name in tool.parameters if _asks_for_a_page(name)]
    for step in steps:
        if step.reply.failed:
            counts["error"] += 1
            continue
        text = step.observation
        data = found if isinstance(found := styles.parse(text), dict | list) else step.structured
        sizes = _sizes(data)
        lists = lists or bool(sizes) or "\n" in text.strip()
        more = [value for name, value in _fields(data) if _MORE_FIELD.fullmatch(name)]
        any_field = any_field or bool(more)
        later_page = any(step.arguments.get(name) not in (None, "", 0, 1) for name in paging)
        hollow = not step.content and (not text.strip() or data == {} or (bool(sizes) and not any(sizes)))
        counts["empty"] += hollow or (len(text) < 200 and _NOTHING_TEXT.match(text) is not None)
        counts["paged"] += later_page or any(more) or _MORE_TEXT.search(text[:200] + text[-200:]) is not None
        counts["large"] += len(text) >= LARGE_CHARACTERS or max(sizes, default=0) >= LARGE_ITEMS
    name = set(words(tool.name))
    listing = not writes and (lists or not _LISTING_WORDS.isdisjoint(name) or "read" in name)
    expected = {"empty": listing, "error": bool(tool.parameters) or writes, "paged": bool(paging) or any_field}
    return {case: counts[case] if counts[case] or expected.get(case, listing) else None for case in EDGE_CASES}


def untried_arguments(tool: ToolEntry, steps: Sequence[Step]) -> list[str]:
    """Optional arguments that no call gave, and `name=value` for choices that none made."""
    untried = []
    for name, schema in tool.parameters.items():
        given = [step.arguments[name] for step in steps if name in step.arguments]
        if not given:
            untried.append(name)
        elif isinstance(choices := get_in(schema, ("enum",), None), list) and len(choices) <= 10:
            given += [get_in(schema, ("default",))] if len(given) < len(steps) else []
            untried += [f"{name}={choice}" for choice in choices if choice not in given]
    return untried


def _asks_for_a_page(name: str) -> bool:
    parts = set(words(name))
    return not _PAGE_WORDS.isdisjoint(parts) and _SIZE_WORDS.isdisjoint(parts) and "id" not in parts


def _fields(data: Json) -> Iterable[tuple[str, Json]]:
    """Of an object and of the objects directly inside it, where servers say how to get more."""
    if not isinstance(data, dict):
        return ()
    return [*data.items(), *(item for inner in data.values() if isinstance(inner, dict) for item in inner.items())]


def _sizes(data: Json) -> list[int]:
    """The lengths of the lists that a reply is, or is a wrapper around. A record with a list in it has none."""
    if isinstance(data, list):
        return [len(data)]
    if not isinstance(data, dict) or sum(not isinstance(value, list) for value in data.values()) > 4:
        return []
    return [len(value) for value in data.values() if isinstance(value, list)]
