"""The last source: a reply of the right shape, from the most similar recorded call or else from the schema.

It never shows one record's data under another's id (`guess_records`), and never gives out an id twice (`guess_ids`).
"""

import json
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from itertools import islice
from typing import get_args

from msgspec import Struct
from rapidfuzz import fuzz, process

from simlayer.core import jsontext
from simlayer.core.jsontext import NOT_JSON, Json, JsonObject
from simlayer.core.records import Action, Observation, Step
from simlayer.core.state import EMPTY, KeyPath, get_in, leaves
from simlayer.rules import styles
from simlayer.world.dependence import is_key_name, noun_of, words
from simlayer.world.guess.ids import created_ids, free_id, looks_like_id
from simlayer.world.guess.records import Blanker, with_own_record
from simlayer.world.toolbox import ToolEntry

DEFAULT_CONFIDENCE = 0.1
MAX_CONFIDENCE = 0.45  # a guess stays below one half however lucky guesses have been

_PRESENTATION = frozenset(("limit", "max", "size", "page", "offset", "sort", "format", "fields", "depth", "verbosity"))
_COMPARED_LENGTH = 1000
_SEARCHED_REPLIES = 50  # of the episode, for the record that a call asks about


class Situation(Struct, frozen=True, kw_only=True):
    """What is known of the episode in which a call is guessed."""

    writes: bool = False  # whether the tool does
    before: JsonObject = EMPTY
    after: JsonObject = EMPTY  # the state with the call's changes, where a rule knows them
    history: Iterable[tuple[Action, Observation]] = ()  # newest first
    recorded: Sequence[Step] = ()  # the tool's steps, unless the episode has a state of its own


_NOTHING_KNOWN = Situation()


class Examples:
    """Recorded steps, found by how much their calls look like a given one."""

    def __init__(self, by_tool: Mapping[str, Sequence[Step]]) -> None:
        self._by_tool = by_tool
        self._indexes: dict[str, tuple[list[str], list[Step]]] = {}

    def similar(self, action: Action, count: int) -> list[Step]:
        """Up to `count` different calls of the same tool, nearest first, each with its usual reply."""
        keys, steps = self._index(action.tool_id)
        wanted = jsontext.canonical(action.arguments)[:_COMPARED_LENGTH]
        return [steps[index] for _, _, index in process.extract(wanted, keys, scorer=fuzz.ratio, limit=count)]

    def _index(self, tool_id: str) -> tuple[list[str], list[Step]]:
        if tool_id not in self._indexes:
            calls: dict[str, list[Step]] = {}
            for step in self._by_tool.get(tool_id, ()):
                calls.setdefault(jsontext.canonical(step.arguments), []).append(step)
            self._indexes[tool_id] = [key[:_COMPARED_LENGTH] for key in calls], [_usual(s) for s in calls.values()]
        return self._indexes[tool_id]


def _usual(steps: list[Step]) -> Step:
    counts = Counter(step.observation for step in steps)
    return max(steps, key=lambda step: (counts[step.observation], not step.reply.failed))


def guess(
    tool: ToolEntry,
    action: Action,
    similar: Sequence[Step],
    confidence: float | None,
    situation: Situation = _NOTHING_KNOWN,
) -> Observation:
    """`similar` is nearest first. A guess does not invent a refusal unless this very call was refused."""
    confidence = min(DEFAULT_CONFIDENCE if confidence is None else confidence, MAX_CONFIDENCE)
    usable = [step for step in similar if not step.reply.failed or step.arguments == action.arguments]
    if not usable:
        return _from_schema(tool)
    adapter = _Adapter(action, usable, situation)
    step = adapter.step
    text = adapter.text()
    structured = adapter.structured(text)
    if tool.outputs and not step.reply.is_error and tool.outputs.problem(structured):
        if (structured := tool.structure(text)) is None:
            if adapter.is_foreign:
                return _from_schema(tool)
            text = step.observation
            structured = tool.outputs.example() if tool.outputs.problem(step.structured) else step.structured
    swaps = adapter.swaps(step)
    content = step.content and [block if "mimeType" in block else _swap(block, swaps) for block in step.content]
    content = None if adapter.is_foreign else content
    return Observation(text, structured, step.reply.is_error, "guess", confidence, content, _swap(step.error, swaps))


def _from_schema(tool: ToolEntry) -> Observation:
    structured = tool.outputs.example() if tool.outputs else None
    text = "OK" if structured is None else styles.render(structured)
    return Observation(text, structured, source="guess", confidence=0.0)


class _Adapter:
    """Turns a recorded reply into one to this call."""

    def __init__(self, action: Action, usable: Sequence[Step], situation: Situation) -> None:
        self._action, self._situation = action, situation
        self._id_paths = _identifying(action, usable, writes=situation.writes)
        asked = self._subject(action.arguments)
        self.step = next((step for step in usable if self._subject(step.arguments) == asked), usable[0])
        self._created = created_ids(self.step) if situation.writes else {}
        self.is_foreign = bool(self._created) or self._subject(self.step.arguments) != asked
        about = {self._subject(step.arguments): step for step in reversed(usable)}
        about.pop(self._subject(self.step.arguments))
        self._others = list(about.values()) if self._id_paths else [step for step in usable if step is not self.step]

    def text(self) -> str:
        recorded = self.step.observation
        value = jsontext.parsed(recorded)
        if value is NOT_JSON or not self.is_foreign:
            text = _swap_text(recorded, self.swaps(self.step), value is not NOT_JSON)
            if not self.is_foreign:
                return recorded if value is not NOT_JSON and jsontext.parsed(text) is NOT_JSON else text
            others = [_swap_text(step.observation, self.swaps(step)) for step in self._others]
            return self._blanker.text(text, others)
        others = [self._swapped(step, jsontext.parsed(step.observation)) for step in self._others]
        fitting = (style for style in get_args(styles.Style) if styles.render(value, style) == recorded.strip())
        style: styles.Style = next(fitting, "spaced")
        return styles.render(self._adapted(value, others), style)

    def structured(self, text: str) -> Json:
        recorded = self.step.structured
        if recorded is None or not self.is_foreign:
            return _swap(recorded, self.swaps(self.step))
        shown = jsontext.parsed(self.step.observation)
        if recorded == shown:
            return jsontext.parsed(text)
        adapted = self._adapted(recorded, [self._swapped(step, step.structured) for step in self._others])
        for name, part in recorded.items() if isinstance(recorded, dict) else ():  # servers often wrap their text
            if part in (self.step.observation, shown):
                adapted = adapted | {name: text if part == self.step.observation else jsontext.parsed(text)}
        return adapted

    def swaps(self, step: Step) -> dict[str, str]:
        """The values of a recorded step that can be spotted in its reply, and what each is now."""
        swaps = {}
        for path, was in leaves(step.arguments):
            now = get_in(self._action.arguments, path)
            distinctive = (type(was) is str and len(was) > 1) or (type(was) is int and abs(was) > 99)
            in_prose = path in self._id_paths and jsontext.parsed(step.observation) is NOT_JSON
            if (distinctive or in_prose) and type(now) is type(was) and now != was:
                swaps[str(was)] = str(now)
        for (was, _), now in zip(self._ids_of(step).items(), self._new_ids, strict=False):
            if len(was) > 2 or not isinstance(jsontext.parsed(step.observation), dict | list):
                swaps[was] = now
        return swaps

    def _swapped(self, step: Step, value: Json) -> Json:
        """Small ids are swapped only in fields that hold an id, and at the end of an address or after a `#`."""
        pairs = [(get_in(step.arguments, path), get_in(self._action.arguments, path, None)) for path in self._id_paths]
        created, new = self._ids_of(step), dict(zip(self._ids_of(step), self._new_ids, strict=False))
        given = {str(was): str(now) for was, now in pairs if now is not None}
        names = {path[-1] for path in self._id_paths}
        swaps = self.swaps(step)

        def swapped(part: Json, field: str) -> Json:
            if isinstance(part, dict):
                return {swaps.get(key, key) if looks_like_id(key) else key: swapped(v, key) for key, v in part.items()}
            if isinstance(part, list):
                return [swapped(item, field) for item in part]
            if created.get(str(part)) == field:
                return _swap(part, new)
            if str(part) in given and (is_key_name(field) or field in names):
                return _swap(part, given)
            if isinstance(part, str) and re.search(r"[ /#]", part):
                return _swap_text(part, given | new | swaps)
            return _swap(part, swaps)

        return swapped(value, "")

    def _adapted(self, value: Json, others: Sequence[Json]) -> Json:
        blanked = self._blanker.data(self._swapped(self.step, value), others)
        arguments, situation = self._action.arguments, self._situation
        ids = {str(path[-1]): id for path in self._id_paths if (id := get_in(arguments, path, None)) is not None}
        if self._created:
            ids = dict(zip(self._created.values(), self._new_ids, strict=True))
        replies = (reply for _, reply in islice(situation.history, _SEARCHED_REPLIES))
        earlier = [jsontext.parsed(reply.text) for reply in replies if reply.source != "guess"]
        given = {path[-1] for path, _ in leaves(arguments)}
        return with_own_record(blanked, ids, [situation.after, *earlier], given, writes=situation.writes)

    def _subject(self, arguments: JsonObject) -> str:
        return jsontext.canonical([get_in(arguments, path, None) for path in self._id_paths])

    def _ids_of(self, step: Step) -> dict[str, str]:
        return created_ids(step) if self._created else {}

    @cached_property
    def _blanker(self) -> Blanker:
        return Blanker(self._action.arguments, self._new_ids, writes=self._situation.writes)

    @cached_property
    def _new_ids(self) -> list[str]:
        if not self._created:
            return []
        situation = self._situation
        known = [jsontext.dumps(situation.before).decode()]
        known += [f"{action.key}\n{reply.text}" for action, reply in situation.history if not reply.failed]
        # Where the recordings seldom gave an id twice, their back end may be the same one, with all of them taken.
        recorded = [id for step in situation.recorded[-_SEARCHED_REPLIES:] for id in islice(created_ids(step), 1)]
        if 4 * len(set(recorded)) >= 3 * len(recorded):
            known += [step.observation for step in situation.recorded]
        return [free_id(id, label, known) for id, label in self._created.items()]


def _identifying(action: Action, steps: Sequence[Step], *, writes: bool) -> list[KeyPath]:
    """The arguments that say which record a call is about: by their name or form, or since a read shows them."""
    names = {}
    for path, value in leaves(action.arguments):
        name = next((key for key in reversed(path) if isinstance(key, str)), "")
        # A write shows all that it was given, so there only a number may be an id.
        having = [step for step in steps if get_in(step.arguments, path, None) is not None]
        shown = (type(value) is int or not writes) and having and all(_shows(step, path) for step in having)
        # A read that returns records is about whatever selects them, though its reply may not repeat that.
        # A word in lower case is a category, such as a topic or a tier, and no one's own.
        is_particular = _PRESENTATION.isdisjoint(words(name)) and not re.fullmatch(r"[a-z_ -]+", str(value))
        selects = not writes and is_particular and any(map(_returns_records, having))
        if type(value) in (str, int) and (is_key_name(name) or looks_like_id(str(value)) or shown or selects):
            names[path] = "".join(words(name)[-1:])
    ids = [path for path, word in names.items() if len(path) == 1 and word in ("id", "uid", "uuid")]
    if not writes or not ids:
        return list(names)
    # Beside a write's own id, a name or a nested id is a new value. So is `seat_id` for `update_booking`.
    own = [path for path in ids if words(str(path[0]))[0] == noun_of(action.tool)] or ids
    scopes = [path for path, word in names.items() if len(path) == 1 and word not in ("name", "email")]
    return [path for path in scopes if path in own or path not in ids]


def _returns_records(step: Step) -> bool:
    reply = jsontext.parsed(step.observation)
    return isinstance(reply, dict | list) and any(isinstance(path[-1], str) for path, _ in leaves(reply))


def _shows(step: Step, path: KeyPath) -> bool:
    """Whether the reply shows an argument as what it is about, and not as one of several filters or amounts."""
    value = get_in(step.arguments, path)
    named_after = not set(words(str(path[-1]))).isdisjoint(words(step.tool))  # as in `get_user(user="ada")`
    if (reply := jsontext.parsed(step.observation)) is NOT_JSON:
        if isinstance(value, str) and not named_after:  # in prose it may be only a topic or a place
            return False
        return re.search(rf"(?<!\w){re.escape(str(value))}(?!\w)", step.observation.partition("\n")[0]) is not None
    fields = [str(place[-1]) for place, leaf in leaves(reply) if leaf == value and 0 < len(place) <= 3]
    return bool(fields) and (named_after or len(step.arguments) == 1 or any(map(is_key_name, fields)))


def _swap_text(text: str, swaps: Mapping[str, str], in_json: bool = False) -> str:
    if in_json:
        swaps = {_in_quotes(old): _in_quotes(new) for old, new in swaps.items()}
    if not (present := sorted((old for old in swaps if old in text), key=len, reverse=True)):
        return text
    not_a_key = r'(?!"\s*:)' if in_json else ""
    pattern = rf"(?<!\w)(?:{'|'.join(map(re.escape, present))})(?!\w){not_a_key}"
    return re.sub(pattern, lambda found: swaps[found[0]], text)


def _in_quotes(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)[1:-1]


def _swap(value: Json, swaps: Mapping[str, str]) -> Json:
    if isinstance(value, dict):
        return {key: _swap(item, swaps) for key, item in value.items()}
    if isinstance(value, list):
        return [_swap(item, swaps) for item in value]
    if type(value) is int and swaps.get(str(value), "").lstrip("-").isdecimal():
        return int(swaps[str(value)])
    return _swap_text(value, swaps) if isinstance(value, str) else value
