"""One example of each shape of reply, and of each error, that a tool's recordings show."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice, pairwise

from simlayer.core.compare.rules import leaves, reply_data
from simlayer.core.jsontext import Json, JsonObject, canonical
from simlayer.core.records import Step
from simlayer.fidelity.check.recorded_values import RecordedValues, is_id_field, plain_text
from simlayer.fidelity.check.report import Example, OlderRecord
from simlayer.world.python.records import containers, id_fields

_MOST_SHAPES = 8
_MOST_ERRORS = 12
_MOST_VARIANTS = 8  # wordings of a field; one with more holds free text
_MOST_RECORDS = 2
_LONG_TEXT = 10  # lines
_VARYING = re.compile(r"status|state|result|outcome|mode|action|message|reason|type|kind|success|^ok$", re.IGNORECASE)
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
        self._shown_lines: set[str] = set()  # the kinds of line in earlier tools' examples of long texts
        self._starts = {episode.id: values.start_of(episode) for episode in values.episodes}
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
        # In a long text, a line that no other reply has is a record's own, unless it has a label.
        uses = Counter(line for _, _, features in replies for line in features)
        replies = [
            (place, step, frozenset(f for f in features if len(features) < 3 or uses[f] > 1 or ":" in f))
            for place, step, features in replies
        ]
        variants = self._variants([step for _, step, _ in replies])
        replies = [
            (place, step, features | own) for (place, step, features), own in zip(replies, variants, strict=True)
        ]
        groups, shown = list[list[tuple[str, Step]]](), set(self._shown_lines)
        shapes = {features: (place, step) for place, step, features in reversed(replies)}
        chosen = list[frozenset[str]]()
        while shapes and len(chosen) < _MOST_SHAPES:
            best = max(shapes, key=lambda each: (len(each - shown), -len(shapes[each][1].observation)))
            if chosen and best <= shown:
                break
            chosen.append(best)
            groups.append([shapes.pop(best)])
            shown |= best
            self._shown_lines |= best if groups[-1][0][1].observation.count("\n") >= _LONG_TEXT else set()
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
                records=named_records(self._starts[place.rpartition(":")[0]], step.arguments),
            )
            for (place, step), *rest in groups
        ]

    def _features(self, step: Step) -> frozenset[str]:
        if isinstance(data := reply_data(step.observation), dict | list):
            return frozenset(typed_paths(data))
        lines = wording(step.observation, step.arguments).split("\n")
        return frozenset(re.sub("_.*_", "_", _WORD.sub(self._unless_chosen, line))[:60] for line in lines)

    def _unless_chosen(self, word: re.Match[str]) -> str:
        return "_" if word[0] in self._chosen_words else word[0]

    def _variants(self, steps: Sequence[Step]) -> list[set[str]]:
        """For each JSON reply, the wordings of its fields that say how the call went."""
        found, by_field = [], defaultdict[str, set[str]](set)
        for step in steps:
            data = reply_data(step.observation)
            found.append(
                own := {
                    field: wording(str(value), step.arguments)
                    for field, value in (data.items() if isinstance(data, dict) else ())
                    if isinstance(value, str | bool) and _VARYING.search(field)
                }
            )
            for field, text in own.items():
                by_field[field].add(text)
        few = {field for field, texts in by_field.items() if len(texts) <= _MOST_VARIANTS}
        return [{f"{field} = {text}" for field, text in own.items() if field in few} for own in found]


def typed_paths(data: Json, path: str = "") -> Iterator[str]:
    """The shape of JSON data: each field with its type, and with the one before it."""
    if isinstance(data, dict) and data:
        keys = [_NUMBERED.sub("_", key) for key in data]
        yield from (f"{path}: {before}, {after}" for before, after in pairwise(keys))
        for key, value in zip(keys, data.values(), strict=True):
            yield from typed_paths(value, f"{path}.{key}")
    elif isinstance(data, list) and data:
        for item in data:
            yield from typed_paths(item, f"{path}[]")
    else:
        yield f"{path}: {type(data).__name__}"


def passed_arguments(steps: Sequence[Step]) -> dict[str, str]:
    """For each argument: in how many of the calls it is, and its values if they are few and repeat."""
    values = defaultdict[str, list[str]](list)
    for step in steps:
        for name, value in step.arguments.items():
            values[name].append(canonical(value))
    found = {}
    for name, passed in values.items():
        distinct = [value for value, _ in Counter(passed).most_common()]
        is_few = len(distinct) <= min(_MOST_VARIANTS, len(passed) / 2)
        if is_few or len(passed) < len(steps):
            found[name] = f"({len(passed)}{': ' + ' '.join(distinct) if is_few else ''})"
    return found


def named_records(state: Json, arguments: JsonObject) -> JsonObject:
    """The first records of a state whose key or own id is among a call's arguments, by their paths."""
    names = {text for field, text in leaves(arguments) if field and (is_id_field(field) or not text.isdecimal())}
    found = (
        ("state" + "".join(f"[{key!r}]" for key in path), record)
        for path, record in (containers(state) if names else ())
        if len(path) > 1 and isinstance(record, dict)
        if path[-1] in names or str(next(iter(record.values()), None)) in names or str(record.get("id")) in names
    )
    return dict(islice(found, _MOST_RECORDS))


def older_records(values: RecordedValues) -> list[OlderRecord]:
    """The records that a read shows before any write of its back end names them, in episodes with no state given."""
    found: dict[str, OlderRecord] = {}
    for timeline in values.timelines():
        written = set[str]()
        for episode in (episode for episode in timeline if episode.state is None):
            for number, step in enumerate(episode.steps, 1):
                for name, record in _records_in(step, values) if step.is_truth and not step.reply.failed else ():
                    if values.writes(step):
                        written.add(name)
                    elif name not in written:
                        found.setdefault(name, OlderRecord(f"{episode.id}:{number}", record))
                if values.writes(step):
                    written.update(plain_text(step.arguments).split("\n"))
    return list(found.values())


def _records_in(step: Step, values: RecordedValues) -> Iterator[tuple[str, Json]]:
    """The outermost objects that have an id, or the lines that name a record, each after that id."""
    if isinstance(data := reply_data(step.observation), str):
        yield from ((name.lower(), line.strip()) for line in data.split("\n") for name in values.names_in(line)[:1])
    outer = None
    for path, held in containers(data):
        if isinstance(held, dict) and (outer is None or path[: len(outer)] != outer) and (fields := id_fields(held)):
            outer, name = path, held[fields[0]]
            yield name if isinstance(name, str) else f"{name} {next(reversed(held))}", held
