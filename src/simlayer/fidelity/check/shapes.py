"""One example of each shape of reply, and of each error, that a tool's recordings show."""

import re
from collections.abc import Iterator, Sequence

from simlayer.core.compare.rules import leaves, reply_data
from simlayer.core.jsontext import Json
from simlayer.core.records import Step
from simlayer.fidelity.check.recorded_values import RecordedValues
from simlayer.fidelity.check.report import Example

_MOST_SHAPES = 8
_MOST_ERRORS = 12
_NUMBERED = re.compile(r"(?:\w[\w.:/-]*)?\d(?:[\w.:/-]*\w)?")
_WORD = re.compile(r"[^\W_]+")
_BLANKS = re.compile(r"_(?:[ _.,/-]*_)+")


def wording(text: str, arguments: Json) -> str:
    """A message with `_` for its numbers, ids, and the values of the call's arguments."""
    for value in sorted({value for field, value in leaves(arguments) if field and value}, key=len, reverse=True):
        if value in text:
            text = re.sub(rf"(?<!\w){re.escape(value)}(?!\w)", "_", text)
    return _BLANKS.sub("_", _NUMBERED.sub("_", text))


class Shapes:
    def __init__(self, values: RecordedValues) -> None:
        self._chosen_words = {word for value in values.episodes_with for word in _WORD.findall(value)}
        self._chosen_words -= set(_WORD.findall(values.documentation))

    def examples(self, steps: Sequence[tuple[str, Step]]) -> list[Example]:
        """Replies that together show every field and kind of line, then the errors. Each step follows its place."""
        errors: dict[str, list[tuple[str, Step]]] = {}
        replies = []
        for place, step in sorted(steps, key=lambda entry: len(entry[1].observation)):
            if step.reply.failed:
                errors.setdefault(wording(step.observation, step.arguments), []).append((place, step))
            else:
                replies.append((place, step, self._features(step)))
        groups, shown = list[list[tuple[str, Step]]](), set[str]()
        shapes = {features: (place, step) for place, step, features in reversed(replies)}
        chosen = list[frozenset[str]]()
        while shapes and len(chosen) < _MOST_SHAPES:
            best = max(shapes, key=lambda each: (len(each - shown), -len(shapes[each][1].observation)))
            if chosen and best <= shown:
                break
            chosen.append(best)
            groups.append([shapes.pop(best)])
            shown |= best
        for place, step, features in replies:
            group = groups[min(range(len(chosen)), key=lambda index: len(chosen[index] ^ features))]
            group += [(place, step)] if place != group[0][0] else []
        groups = sorted(groups, key=len, reverse=True) + sorted(errors.values(), key=len, reverse=True)[:_MOST_ERRORS]
        return [
            Example(
                place=place,
                arguments=step.arguments,
                reply=step.observation,
                is_error=step.reply.is_error,
                count=len(rest) + 1,
            )
            for (place, step), *rest in groups
        ]

    def _features(self, step: Step) -> frozenset[str]:
        if isinstance(data := reply_data(step.observation), dict | list):
            return frozenset(self._typed_paths(data, ""))
        lines = wording(step.observation, step.arguments).split("\n")
        return frozenset(re.sub("_.*_", "_", _WORD.sub(self._unless_chosen, line))[:60] for line in lines)

    def _unless_chosen(self, word: re.Match[str]) -> str:
        return "_" if word[0] in self._chosen_words else word[0]

    def _typed_paths(self, data: Json, path: str) -> Iterator[str]:
        if isinstance(data, dict) and data:
            for key, value in data.items():
                yield from self._typed_paths(value, f"{path}.{_NUMBERED.sub('_', key)}")
        elif isinstance(data, list) and data:
            for item in data:
                yield from self._typed_paths(item, f"{path}[]")
        else:
            yield f"{path}: {type(data).__name__}"
