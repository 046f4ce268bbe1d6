"""Ids that count up but skip, because events that the log does not show take ids too.

Nobody can predict them. A counter that is regular, or that starts again with each episode, must be predicted exactly.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from itertools import pairwise

from simlayer.core.compare.rules import leaves, reply_data
from simlayer.core.compare.spec import GeneratedValue
from simlayer.core.jsontext import Json
from simlayer.core.records import Episode

_FEWEST_IDS = 10
_REGULAR = 0.75  # the share of ids that follow the last one shown, from which a counter counts as regular
_ID_FIELD = re.compile(r"(?:^|_)id$|[a-z]Id$")


def skipping_ids(recordings: Sequence[Episode], writers: Collection[str]) -> dict[str, GeneratedValue]:
    """Their places in the replies of the tool that makes them, and of the tools that show the same records."""
    steps = [step for episode in recordings for step in episode.steps if step.is_truth and not step.reply.failed]
    shown = [(step, record) for step in steps for record in _records(reply_data(step.observation))]
    made: dict[tuple[str, str], list[tuple[int, int, Json]]] = defaultdict(list)
    for at, (step, record) in enumerate(shown):
        given = {value for _, value in leaves(step.arguments)} if step.action.tool_id in writers else None
        for field, value in record.items() if given is not None else ():
            if type(value) is int and _ID_FIELD.search(field) and str(value) not in (given or ()):
                made[step.action.tool_id, field].append((at, value, record))
    found = {}
    for (_, field), ids in made.items():
        if len(ids) < _FEWEST_IDS or any(later <= earlier for (_, earlier, _), (_, later, _) in pairwise(ids)):
            continue
        # Other tools may take ids from the same counter, in plain sight.
        gaps = Counter(
            later - max(v for _, record in shown[start:end] if type(v := record.get(field)) is int and v < later)
            for (start, _, _), (end, later, _) in pairwise(ids)
        )
        if max(gaps.values()) >= _REGULAR * gaps.total():
            continue
        by_id = {value: record for _, value, record in ids}
        tools = {
            step.action.tool_id
            for step, record in shown
            if type(value := record.get(field)) is int and by_id.get(value, {}).keys() == record.keys()
        }
        labels = Counter(label for value, record in by_id.items() for label in _labels(record, value))
        for tool in sorted(tools):
            found[f"{tool} {field}"] = GeneratedValue(kind="id", tool=tool, field=field, form=r"\d+")
            for inside, label in (place for place, count in labels.items() if count > _REGULAR * len(by_id)):
                found[f"{tool} {inside}"] = GeneratedValue(kind="id", tool=tool, field=inside, after=label, form=r"\d+")
    return found


def _records(data: Json, depth: int = 2) -> Iterator[Json]:
    """The outermost objects that have an id."""
    if isinstance(data, dict) and any(map(_ID_FIELD.search, data)):
        yield data
    elif isinstance(data, dict | list) and depth:
        for item in data.values() if isinstance(data, dict) else data:
            yield from _records(item, depth - 1)


def _labels(record: Json, number: int) -> set[tuple[str, str]]:
    """The fields that hold the id inside a text, such as a link, each with the word before it."""
    texts = ((field, value) for field, value in record.items() if isinstance(value, str))
    return {(field, found[1]) for field, text in texts if (found := re.search(rf"([A-Za-z]+\W){number}(?!\w)", text))}
