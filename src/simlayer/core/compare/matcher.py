"""Compares the replies of one episode, and remembers the simulated id of each real one."""

import copy
import math
import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import zip_longest
from typing import Final, NamedTuple, Self

from msgspec import Struct

from simlayer.core import jsontext
from simlayer.core.compare.given import GivenValues, with_piece
from simlayer.core.compare.rules import Found, MatchRules
from simlayer.core.compare.stamps import Stamps
from simlayer.core.compare.times import is_precise, to_seconds
from simlayer.core.jsontext import NOT_JSON, Json, same_reply
from simlayer.core.phrasing import shortened
from simlayer.core.placeholders import PREFIX, align_placeholders
from simlayer.core.records import Action, Observation

_ABSENT: Final = object()
_DEEPEST = 100  # levels of JSON; a deeper reply is compared as text
_SHOWN = 80  # characters of a value in a `Difference`
_DISTINCT = 4  # an id with fewer characters could be any small number, so it is translated only in a field for ids
_ID_FIELD = re.compile(r"(?:^|[_-])ids?$|I[dD]s?$")
_OWN_ID_FIELDS = ("id", "_id", "uid", "uuid", "key")
_CREATION = re.compile(r"creat", re.IGNORECASE)


class Difference(Struct, frozen=True):
    """The first place where two replies differ: a JSON path such as `items[2].name`, `line 3`, or `is_error`."""

    field: str
    real: str
    simulated: str
    reason: str = ""  # why a value of the right form is wrong

    def __str__(self) -> str:
        reason = f" ({self.reason})" if self.reason else ""
        return f"{self.field}: real {self.real}, simulated {self.simulated}{reason}"


class Match(Struct, frozen=True):
    """How a simulated reply compares with the real one. Both `match` and `exact` need the same error flag."""

    match: bool  # equal apart from generated values
    exact: bool  # equal as text or as JSON
    difference: Difference | None = None  # set unless they match


class _Pair(NamedTuple):
    """What the two replies hold at one place."""

    path: str
    field: str
    real: Json
    simulated: Json
    record: Json  # the real object, or text, around it


class Matcher:
    """Compares one episode's real and simulated replies, in the order of its steps.

    In a free run, send the simulation `translate(action)`, then `compare` its reply. Where the simulation is then told
    the real reply, call `observe` too.

    Args:
        rules: The world's. By default nothing is generated.
        given: What the episode starts with.
        clock: On a shared back end, the real clock's last reading before the episode, as Unix time.
    """

    def __init__(
        self, rules: MatchRules | None = None, given: Sequence[GivenValues] = (), clock: float = math.inf
    ) -> None:
        self._rules = rules or MatchRules()
        self._given = given
        self._written = Stamps(clock)
        self._arguments: tuple[GivenValues, ...] = ()
        self._ids: dict[str, str] = {}  # the simulated id of each real one
        self._translated: dict[str, str] = {}  # those of them that differ
        self._stamps: set[tuple[str, str]] = set()  # the other real values that were generated, after their places
        self._times: dict[tuple[str, str, str], str] = {}  # the simulated time, by place, real time and record
        self._replies: set[str] = set()  # the real ones so far
        self._observed_state: Callable[[], GivenValues] | None = None

    def fork(self) -> Self:
        """A copy that goes on by itself."""
        twin = copy.copy(self)
        vars(twin).update({name: held.copy() for name, held in vars(self).items() if isinstance(held, dict | set)})
        return twin

    def ignoring_order(self) -> Self:
        """A copy for which no list has an order."""
        twin = self.fork()
        twin._rules = copy.copy(self._rules)
        twin._rules.ignores_order = True
        return twin

    def translate(self, action: Action) -> Action:
        """A recorded call, with the ids that the simulation gave its records."""
        return Action(action.tool, self.translate_data(action.arguments), action.server)

    def translate_data(self, data: Json, field: str = "") -> Json:
        """Any text or JSON data from the real episode, with the simulation's ids."""
        if not self._translated:
            return data
        if isinstance(data, dict):
            return {self.translate_data(key): self.translate_data(value, key) for key, value in data.items()}
        if isinstance(data, list):
            return [self.translate_data(item, field) for item in data]
        if type(data) not in (str, int):
            return data
        text = str(data)
        shortest = 1 if _ID_FIELD.search(field) else _DISTINCT
        held = [real for real in self._translated if real in text and len(real) >= shortest]
        if not held:
            return data
        whole = rf"(?<![0-9A-Za-z])(?:{'|'.join(map(re.escape, sorted(held, key=len, reverse=True)))})(?![0-9A-Za-z])"
        text = re.sub(whole, lambda found: self._ids[found[0]], text)
        return int(text) if type(data) is int and text.isdecimal() else text

    def compare(self, action: Action, real: Observation, simulated: Observation) -> Match:
        """Judge one step. A new record's id is remembered even if another field is wrong.

        Args:
            action: The call as it was recorded, not as it was translated.
            real: The recorded reply.
            simulated: The simulation's.
        """
        tool = action.tool_id
        self._note_step(action, real, simulated)
        theirs, ours = self._rules.as_read(real.text), self._rules.as_read(simulated.text)
        ours = align_placeholders(ours, theirs) if PREFIX in ours else ours
        same_text = same_reply(ours, theirs)
        difference = None
        if self._rules.generated or not same_text:
            difference = self._compare_texts(tool, theirs, ours)
        if not self._flags_agree(real, simulated):
            flags = Difference("is_error", _show(_is_flagged(real)), _show(_is_flagged(simulated)))
            return Match(False, False, difference or flags)
        return Match(difference is None, same_text, difference)

    def observe(self, action: Action, real: Observation, read_state: Callable[[], Json] = dict) -> None:
        """Note that the simulation was told this real reply, so that the ids in it are now its own.

        So are the times in it that its state now holds. `read_state` can be slow, so it is called only if one differs.
        """
        self._note_step(action, real, real)
        self._observed_state = cache(lambda: GivenValues(read_state()))
        values = self._rules.find_all(action.tool_id, real.text)
        if any(found.kind == "time" for found in values):
            for pair in self._pair_texts(action.tool_id, real.text, real.text):
                for time in (found for found in self._find_values(action.tool_id, pair)[0] if found.kind == "time"):
                    self._times[time.place, time.value, _identify(pair.record, time.value)] = time.value
        for found in values:
            if found.kind == "id":
                self._ids[found.value] = found.value
                self._translated.pop(found.value, None)
            elif not self._was_given(found):
                self._stamps.add((found.place, found.value))

    def is_generated(self, field: str, value: Json) -> bool:
        """Whether a value under this key, in a state or a call, is one that the environment made up."""
        found = self._rules.find(None, field, str(value)) if type(value) in (str, int, float) else []
        return any(each.value == str(value) and not self._was_given(each) for each in found)

    def _note_step(self, action: Action, real: Observation, simulated: Observation) -> None:
        if self._rules.generated:
            self._replies.add(real.text)
        if self._rules.generated and action.arguments:
            self._arguments = with_piece(self._arguments, action.arguments)
        if action.tool_id in self._rules.writers:
            # A write may stamp a record anew within the same second or minute, which the real time does not show.
            self._times = {k: v for k, v in self._times.items() if is_precise(k[1]) or _CREATION.search(k[0])}
            if self._written.clock < math.inf and not real.failed:
                values = (self._rules.find_all(action.tool_id, reply.text) for reply in (real, simulated))
                self._written = self._written.after_write(*values)

    def _flags_agree(self, real: Observation, simulated: Observation) -> bool:
        if _is_flagged(real) == _is_flagged(simulated):
            return True
        return _is_flagged(simulated) and real.failed and self._rules.lacks_error_flags

    def _pair_texts(self, tool: str, real: str, simulated: str) -> list[_Pair]:
        data = [jsontext.parsed(real), jsontext.parsed(simulated)]
        if any(each is NOT_JSON or jsontext.deeper_than(each, _DEEPEST) for each in data):
            lines = [text.split("\n") for text in (real, simulated)]
            return [
                _Pair(f"line {number}", "", theirs, ours, real)
                for number, (theirs, ours) in enumerate(self._pair_items(tool, "", *lines), 1)
            ]
        return list(self._pair_leaves(tool, _Pair("", "", data[0], data[1], data[0])))

    def _compare_texts(self, tool: str, real: str, simulated: str) -> Difference | None:
        pairs = self._pair_texts(tool, real, simulated)
        # Ids first: a new one may stand in a link before it stands in its own field.
        for pair in pairs:
            self._learn_ids(*self._find_values(tool, pair))
        differences = [found for pair in pairs if (found := self._compare_leaves(tool, pair))]
        if differences:
            self._learn_ids(*self._unpaired_ids(tool, real, simulated))
        return differences[0] if differences else None

    def _pair_leaves(self, tool: str, pair: _Pair) -> Iterator[_Pair]:
        path, field, real, simulated, record = pair
        if isinstance(real, dict) and isinstance(simulated, dict):
            extra = [key for key in simulated if key not in real]
            for key, value in real.items():
                place, ours = f"{path}.{key}" if path else key, self.translate_data(key)
                if self._rules.find(tool, "", key):  # records by their ids: new ones pair up in order
                    ours = ours if ours in simulated else next((k for k in extra if k not in self._ids.values()), ours)
                    yield _Pair(place, "", key, ours, real)
                if ours in extra:
                    extra.remove(ours)
                yield from self._pair_leaves(tool, _Pair(place, key, value, simulated.get(ours, _ABSENT), real))
            yield from (_Pair(f"{path}.{key}" if path else key, key, _ABSENT, simulated[key], real) for key in extra)
        elif isinstance(real, list) and isinstance(simulated, list):
            for index, (theirs, ours) in enumerate(self._pair_items(tool, field, real, simulated)):
                yield from self._pair_leaves(tool, _Pair(f"{path}[{index}]", field, theirs, ours, record))
        else:
            yield pair

    def _pair_items(
        self, tool: str, field: str, real: list[Json], simulated: list[Json]
    ) -> Iterator[tuple[Json, Json]]:
        """In an unordered list, items that are alike pair up, and the others in their order."""
        if self._rules.is_unordered(tool, field):
            alike: dict[str, list[Json]] = {}
            for item in reversed(simulated):
                alike.setdefault(self._likeness(tool, field, item), []).append(item)
            keys = (self._likeness(tool, field, self.translate_data(item, field)) for item in real)
            paired = [alike[key].pop() if alike.get(key) else _ABSENT for key in keys]
            rest = [item for items in alike.values() for item in items]
            simulated = [rest.pop() if item is _ABSENT and rest else item for item in paired] + rest
        return zip_longest(real, simulated, fillvalue=_ABSENT)

    def _likeness(self, tool: str, field: str, item: Json) -> str:
        """Equal for items that differ only in new generated values, or in the order of their lists."""
        if isinstance(item, dict):
            return jsontext.digest({key: self._likeness(tool, key, value) for key, value in item.items()})
        if isinstance(item, list):
            return jsontext.digest(sorted(self._likeness(tool, field, each) for each in item))
        text = str(item)
        for found in self._rules.find(tool, field, text):
            if self._is_unused(found):
                text = text.replace(found.value, "")
        return text

    def _find_values(self, tool: str, pair: _Pair) -> tuple[list[Found], list[Found]]:
        """The generated values on each side, if they correspond one to one."""
        if not self._rules.may_find(pair.field):
            return [], []
        if not any(type(pair.real) in types and type(pair.simulated) in types for types in ((str,), (int, float))):
            return [], []
        theirs, ours = (self._rules.find(tool, pair.field, str(value)) for value in (pair.real, pair.simulated))
        return (theirs, ours) if [found.kind for found in theirs] == [found.kind for found in ours] else ([], [])

    def _unpaired_ids(self, tool: str, real: str, simulated: str) -> tuple[list[Found], list[Found]]:
        """The new ids of two replies that differ in shape, if each has as many."""
        theirs, ours = (
            {found.value: found for found in self._rules.find_all(tool, text) if found.kind == "id"}
            for text in (real, simulated)
        )
        new = [found for found in theirs.values() if self._is_new(found)]
        unused = [found for found in ours.values() if self._is_unused(found)]
        return (new, unused) if len(new) == len(unused) else ([], [])

    def _learn_ids(self, theirs: list[Found], ours: list[Found]) -> None:
        for real, simulated in zip(theirs, ours, strict=True):
            if real.kind == "id" and real.value not in self._ids:
                if not self._is_new(real):
                    self._ids[real.value] = real.value
                elif self._is_unused(simulated):
                    self._ids[real.value] = simulated.value
                    if real.value != simulated.value:
                        self._translated[real.value] = simulated.value

    def _is_new(self, real: Found) -> bool:
        return not (
            real.value in self._ids or self._was_given(real) or self._rules.existed_before(real.value, self._replies)
        )

    def _is_unused(self, simulated: Found) -> bool:
        return simulated.value not in self._ids.values() and not self._was_given(simulated)

    def _was_given(self, found: Found) -> bool:
        if (found.place, found.value) in self._stamps:
            return False  # a call only passed it back
        return any(given.holds(found.kind, found.value, found.place) for given in (*self._given, *self._arguments))

    def _compare_leaves(self, tool: str, pair: _Pair) -> Difference | None:
        theirs, ours = self._find_values(tool, pair)
        expected, reason = self.translate_data(pair.real, pair.field), ""
        if theirs:
            same = self.translate_data(_around(pair.real, theirs), pair.field) == _around(pair.simulated, ours)
            reasons = [self._why_wrong(tool, a, b, pair.record) for a, b in zip(theirs, ours, strict=True)]
            if not (reason := next(filter(None, reasons), "")) and same:
                return None
        elif type(expected) is type(pair.simulated) and expected == pair.simulated:
            return None
        return Difference(pair.path or "reply", *_show_both(pair.real, pair.simulated), reason)

    def _why_wrong(self, tool: str, real: Found, simulated: Found, record: Json) -> str:
        """Why a value of the right form will not do. Empty if it will."""
        if real.kind == "id":
            if (expected := self._ids.get(real.value)) is None:
                return "a new record needs an unused id"
            return "" if simulated.value == expected else f"this record's id is {expected}"
        if self._was_given(real) or self._rules.existed_before(real.value, self._replies):
            if real.value == simulated.value:
                return ""
            if real.kind != "time" or not self._written.allow(real.value, simulated.value):
                return f"the state, a call or a recording has this {real.kind}"
        else:
            self._stamps.add((real.place, real.value))
        if real.kind != "time":
            return ""
        if to_seconds(simulated.value) is None and to_seconds(real.value) is not None and not real.value.isdecimal():
            return "there is no such time"
        key = real.place, real.value, _identify(record, real.value)
        earlier, self._times[key] = self._times.get(key, simulated.value), simulated.value
        if earlier == simulated.value or (tool in self._rules.writers and not _CREATION.search(real.place)):
            return ""  # a write may stamp its record anew
        if self._observed_state and earlier == real.value and not self._observed_state().holds("time", earlier):
            return ""  # the simulation was told this time, but has no place to keep it
        return f"it was {earlier} before, and the real one has not changed"


def _is_flagged(reply: Observation) -> bool:
    return reply.is_error or reply.error is not None


def _around(value: Json, found: list[Found]) -> list[str]:
    """The pieces of text before, between and after the generated values."""
    cuts = [0, *(at for each in found for at in (each.start, each.end)), None]
    return [str(value)[start:end] for start, end in zip(cuts[::2], cuts[1::2], strict=True)]


def _identify(record: Json, time: str) -> str:
    """What tells a record from others with the same time: its id, or else all of it. A precise time tells by itself."""
    own_id = [record[key] for key in _OWN_ID_FIELDS if key in record] if isinstance(record, dict) else []
    return "" if not own_id and is_precise(time) else jsontext.digest(own_id or record)


def _show_both(real: Json, simulated: Json) -> tuple[str, str]:
    """Two values for a message. Long texts are cut to the place where they part."""
    if isinstance(real, str) and isinstance(simulated, str) and max(len(real), len(simulated)) > _SHOWN:
        shared = next((i for i, (a, b) in enumerate(zip_longest(real, simulated)) if a != b), 0)
        if (start := shared - _SHOWN // 4) > 0:
            real, simulated = f"...{real[start:]}", f"...{simulated[start:]}"
    return _show(real), _show(simulated)


def _show(value: Json) -> str:
    return "nothing" if value is _ABSENT else shortened(jsontext.dumps(value).decode(), _SHOWN)
