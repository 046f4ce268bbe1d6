"""Misspelled fields in written rules. A rule that meets a missing key does not apply, so one would turn a guard off.

A field that is known nowhere, and nearly spells one that is, is refused when the world loads. Any other unknown field
may still come with an episode's state or a call. Where it does not, the tool's answer is not sure.
"""

import logging
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cached_property

import msgspec
from rapidfuzz.distance import OSA

from simlayer.core.jsontext import Json, JsonObject
from simlayer.core.overlay import flatten
from simlayer.core.state import get_in
from simlayer.rules.expression import Scope
from simlayer.rules.fields import ANY, FieldUse, Place, RuleFields, ValueTest, matches
from simlayer.rules.rule import Rule
from simlayer.storage.document import SpecError
from simlayer.world.recordings import Recordings
from simlayer.world.spec import WorldSpec
from simlayer.world.toolbox import Toolbox

log = logging.getLogger(__name__)

_MOST_COPIES = 3  # through which a field is followed, as from the arguments to a draft to an order
_DEEPEST_SCHEMA = 6
# Python's words for a value of the wrong type. Null is left out: rules rely on it for what is absent.
_WRONG_TYPE = re.compile(
    r"(?!.*NoneType).*(?:between instances|indices must|subscriptable|unsupported operand|iterable)"
)


class Misspellings:
    """The fields of a world's written rules that are known nowhere. Raises `SpecError` for a near miss."""

    def __init__(
        self,
        spec: WorldSpec,
        state: JsonObject,
        rules_by_tool: Mapping[str, Sequence[Rule]],
        toolbox: Toolbox,
        recordings: Recordings,
        *,
        has_engine: bool,
    ) -> None:
        self._spec, self._state, self._toolbox, self._recordings = spec, state, toolbox, recordings
        self._has_engine = has_engine
        self._unknown: dict[Rule, list[FieldUse]] = {}
        self._unlikely: dict[Rule, str] = {}  # a comparison that is probably not what the author meant
        self._warned: set[str] = set()
        rules = [(tool_id, rule) for tool_id, rules in rules_by_tool.items() for rule in rules]
        if not any(rule.written for _, rule in rules):
            return
        fields = {rule: RuleFields(rule, tool_id) for tool_id, rule in rules}
        self._stores = list(dict.fromkeys(store for each in fields.values() for store in each.stores))
        self._read = {use.name for each in fields.values() for use in each.uses if not use.writes}
        self._known: dict[Place, set[str]] = {}
        for rule, each in fields.items():
            for use in dict.fromkeys(each.uses) if rule.written else ():
                self._check(rule, use)
            if rule.written and (problem := next(filter(None, map(self._unlikely_constant, each.tests)), None)):
                self._unlikely[rule] = problem

    def doubt(self, rules: Sequence[Rule], fired: Rule | None, given: Scope, passed_over: Sequence[str]) -> str | None:
        """Why the rules, up to the one that `fired`, may not have done what their author meant."""
        for rule, reason in zip(rules, passed_over, strict=False):
            if rule.written and _WRONG_TYPE.match(reason):
                return f"{reason}, in {rule.spec.tool}; test the type first, or convert it, as with `float(...)`"
        for rule in rules[: len(passed_over) + 1] if self._unlikely else ():
            if rule in self._unlikely:
                return f"a rule of {rule.spec.tool} {self._unlikely[rule]}"
        for number, rule in enumerate(rules if self._unknown else (), 1):
            for use in self._unknown.get(rule, ()):
                if rule is not fired and use.writes:
                    continue
                holders = [found for place in use.places for found in _objects_at(given, _in_scope(place))]
                if (holders or use.built) and not any(use.name in found for found in holders):
                    meant = self._meant(use, {name for found in holders for name in found})
                    if meant or not use.writes:
                        return f"rule {number} of {rule.spec.tool}: {_problem(use, meant)}"
            if rule is fired:
                break
        return None

    def warn(self, doubt: str) -> None:
        if doubt not in self._warned:
            self._warned.add(doubt)
            log.warning("%s. Until then such answers count as guesses", doubt)

    def _check(self, rule: Rule, use: FieldUse) -> None:
        if self._has_engine and any(len(place) > 1 and place[0] == "state" for place in use.places):
            return  # the domain's engine keeps that part of the state
        if use.writes:
            stored = {name for place in use.places for name in self._names(place)} & self._read
            known = stored.union(*map(self._given_names, use.places))
            if use.name in known or use.name in self._read:
                return
        else:
            known = set(use.built).union(*map(self._names, use.places))
            if use.name in known or ANY in known:
                return
        meant = self._meant(use, known)
        if self._is_forbidden(use) or (meant and not self._mentioned(use.name)):
            index = next(at for at, spec in enumerate(self._spec.rules) if spec is rule.spec)
            raise SpecError(["rules", index, *use.key], _problem(use, meant))
        self._unknown.setdefault(rule, []).append(use)

    def _unlikely_constant(self, test: ValueTest) -> str | None:
        """A constant that the state never holds there, though it holds the same under another type or spelling."""
        if test.place[0] != "state" or len(test.place) < 2 or test.constant is None:
            return None
        holders = [found for state in self._states for found in _objects_at(state, test.place[1:-1])]
        last = test.place[-1]
        held = [value for each in holders for key, value in each.items() if matches(key, last)]
        if test.constant in held:
            return None
        for value in held:
            if isinstance(value, str) != isinstance(test.constant, str):
                alike = str(value).lower() == str(test.constant).lower()
            else:
                alike = isinstance(value, str) and _is_slip(str(test.constant), value)
            if alike and not self._is_stored(test.constant):
                return f"compares {'.'.join(test.place)} with {test.constant!r}, where the state has {value!r}"
        return None

    def _is_stored(self, constant: object) -> bool:
        """Whether a rule's change, or a tool's schema, may bring this text into the state."""
        written = msgspec.json.encode([[rule.change for rule in self._spec.rules], self._spec.tools]).decode()
        return isinstance(constant, str) and re.search(rf"""["']{re.escape(constant)}["']""", written) is not None

    @cached_property
    def _states(self) -> list[Json]:
        recorded = (episode.state for episode in self._recordings.episodes)
        return [self._state, self._spec.defaults, *recorded, *(task.state for task in self._spec.tasks)]

    def _meant(self, use: FieldUse, known: Collection[str]) -> str | None:
        near = (name for name in sorted(known) if _nearly(use.name, name))
        # A rule may well add `user` beside `users`.
        return next((name for name in near if not use.writes or name.rstrip("s") != use.name.rstrip("s")), None)

    def _is_forbidden(self, use: FieldUse) -> bool:
        """Whether it is an argument that the tool's schema rules out."""
        if use.built or len(use.places) != 1 or len(place := use.places[0]) != 2 or place[0] != "args":
            return False
        schema = self._toolbox.entries[place[1]].inputs.data
        closed = schema.get("additionalProperties") is False and "patternProperties" not in schema
        return closed and not (place[1] in self._spec.behavior and self._spec.behavior[place[1]].lenient)

    def _names(self, place: Place, copies: int = _MOST_COPIES) -> set[str]:
        """The fields that an object at this place can have."""
        names = set(self._given_names(place))
        for stored, source in self._stores:
            if all(map(matches, stored, place)):
                if len(stored) > len(place):
                    names.add(stored[len(place)])
                elif source is not None and copies:
                    names |= self._names(source + place[len(stored) :], copies - 1)
        return names

    def _given_names(self, place: Place) -> set[str]:
        """Those in the world's states, or in a tool's schema and its recorded calls."""
        if place not in self._known:
            if place[0] == "state":
                samples = self._states
            else:
                schema = self._toolbox.entries[place[1]].inputs.data
                samples = [
                    *_samples(schema, schema),
                    *(s.arguments for s in self._recordings.by_tool.get(place[1], ())),
                ]
            path = _in_scope(place)[1:]
            self._known[place] = {name for each in samples for found in _objects_at(each, path) for name in found}
        return self._known[place]

    def _mentioned(self, name: str) -> bool:
        """A task may check such a field, and a real reply may bring one."""
        return re.search(rf"""[.'"]{re.escape(name)}(?!\w)""", self._other_text) is not None

    @cached_property
    def _other_text(self) -> str:
        replies = (step.observation for episode in self._recordings.episodes for step in episode.steps)
        return "\n".join([msgspec.json.encode(self._spec.tasks).decode(), *replies])


def _problem(use: FieldUse, meant: str | None) -> str:
    if use.places and use.places[0][0] == "args":
        lacking, remedy = f"the tool's inputSchema has no {use.name!r}", "declare it there"
    else:
        holder = ".".join(use.places[0]) if use.places else "the object"
        lacking = f"{holder} has no {use.name!r}" + (", and no rule reads it" if use.writes else "")
        remedy = "put it in `defaults`, or in a record of state.json"
    return f"{lacking}; " + (f"did you mean {meant!r}? If not, {remedy}" if meant else f"correct it, or {remedy}")


def _nearly(name: str, other: str) -> bool:
    """One slip apart. `line1` and `line2` are two fields."""
    one, two = (re.sub(r"[_-]", "", each).lower() for each in (name, other))
    if re.findall(r"\d+", one) != re.findall(r"\d+", two):
        return False
    return one == two or (max(len(one), len(two)) > 3 and OSA.distance(one, two) == 1)


def _is_slip(text: str, other: str) -> bool:
    """Whether two values differ by case, or by a letter that is missing, doubled or swapped. `gold` is not `sold`."""
    if text.lower() == other.lower():
        return True
    same_letters = len(text) != len(other) or sorted(text) == sorted(other)
    return min(len(text), len(other)) > 4 and text.isalpha() and same_letters and _nearly(text, other)


def _in_scope(place: Place) -> Place:
    return ("args", *place[2:]) if place[0] == "args" else place


def _objects_at(value: Json, path: Place) -> Iterator[JsonObject]:
    value = flatten(value)
    if not path:
        if isinstance(value, dict):
            yield value
    elif isinstance(value, dict):
        for item in value.values() if path[0] == ANY else [value.get(path[0], value.get(ANY))]:
            yield from _objects_at(item, path[1:])
    elif isinstance(value, list) and path[0] == ANY:
        for item in value:
            yield from _objects_at(item, path[1:])


def _samples(schema: Json, root: JsonObject, depth: int = 0) -> Iterator[Json]:
    """Values that between them have every field that a JSON Schema names."""
    if not isinstance(schema, dict) or depth > _DEEPEST_SCHEMA:
        return
    others = [get_in(root, str(schema["$ref"]).split("/")[1:])] if "$ref" in schema else []
    others += [each for key in ("anyOf", "oneOf", "allOf") if isinstance(schema.get(key), list) for each in schema[key]]
    for other in others:
        yield from _samples(other, root, depth + 1)
    for item in _samples(schema.get("items"), root, depth + 1):
        yield [item]
    fields = dict(schema["properties"]) if isinstance(schema.get("properties"), dict) else {}
    if isinstance(schema.get("required"), list):
        fields = dict.fromkeys(map(str, schema["required"])) | fields
    if schema.get("additionalProperties") and not fields:
        fields[ANY] = schema["additionalProperties"]
    for name, field in fields.items():
        yield {name: None}
        yield from ({name: value} for value in _samples(field, root, depth + 1))
