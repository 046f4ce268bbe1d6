"""Inferring from recordings which values an environment generates.

A value that is wrongly taken for generated hides a world's mistakes, so each kind needs evidence: a time must behave
as a clock does, an id must be random and made by a call, and a duration or a size must vary.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from itertools import groupby, pairwise

from simlayer.core.compare.given import GivenValues
from simlayer.core.compare.sightings import NUMBER, UUID, Place, Sighting, collect_sightings
from simlayer.core.compare.skipping_ids import skipping_ids
from simlayer.core.compare.spec import GeneratedValue, ValueKind
from simlayer.core.compare.times import is_precise, time_form, to_seconds
from simlayer.core.records import Episode

_MOST = 0.8  # the share of cases that counts as "nearly all"
_ROUND_TIME = 300  # seconds; people schedule things at multiples of it, and a clock seldom shows one
_SAME_SESSION = 600  # seconds between two readings of a clock
_SAME_MOMENT = 2  # seconds between two readings of a clock in one call
_ENOUGH_TO_TELL_ORDER = 5  # values; fewer often rise by chance
_RANDOM_PLACES = 3  # characters in which two random ids differ, and two readings of a counter do not
_USED_LATER = 0.25  # the share of new ids that a later call names
_UNNAMED_LENGTH = 8
_COUNTER_DIGITS = 15  # a longer number that rises holds a time, as a Snowflake id does

_ID_NAME = re.compile(r"(?:\b|_|(?<=[a-z])(?=[A-Z]))(?i:(?:uu|u|gu)?ids?|key|token|ref|reference|code|number)\W*$")
_HASH_NAME = re.compile(r"hash|sha\d*\b|md5|checksum|digest", re.IGNORECASE)
_CALL_ID_NAME = re.compile(r"request|trace|correlation", re.IGNORECASE)
_STAMP_NAME = re.compile(r"creat|updat|modif", re.IGNORECASE)
_DEADLINE_NAME = re.compile(r"expir(?!ed)|until|deadline|(?<![a-z])(?:exp|due|next)(?-i:(?![a-z]))", re.IGNORECASE)
_MEASURED_NAME = re.compile(r"took|elapsed|latency|\bin$|(?:exec\w*|query|response|process\w*|run).?time", re.I)
_SETTING_NAME = re.compile(r"timeout|limit|interval|max", re.IGNORECASE)
_UUID_FORM = "[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"


def infer_generated(
    recordings: Sequence[Episode], state: GivenValues, writers: Collection[str]
) -> dict[str, GeneratedValue]:
    """The generated values that the recordings show, each under a name that stays as more are recorded.

    Args:
        state: What the episodes without a state of their own start from.
        writers: The tools that may change the state.
    """
    forms_of: dict[ValueKind, Callable[[str, list[Sighting]], set[str]]]
    forms_of = {"time": _time_forms, "duration": _duration_forms, "size": _size_forms, "id": _id_forms}
    sightings = collect_sightings(recordings, state, writers)
    clock = _clock_readings(sightings)
    found: dict[str, GeneratedValue] = {}
    for kind, forms_at in forms_of.items():
        for place, seen in ((place, seen) for (of, place), seen in sightings.items() if of == kind):
            name = " ".join(filter(None, place)).rstrip(":") or "uuid"
            if kind == "id" and name in found:
                continue  # a time in digits looks like an id too
            if kind == "time" and _is_offset(_label(place), seen, clock):
                continue
            if forms := forms_at(_label(place), seen):
                # A time by which later calls name a record, as in Slack, is its id.
                is_id = kind == "time" and _share(s.used_later and is_precise(s.value) for s in seen) > 0.5
                form = "|".join(sorted(forms, key=lambda each: (-len(each), each)))
                entry = GeneratedValue(kind="id" if is_id else kind, form=form, **place._asdict())
                found[f"{name} {kind}" if name in found else name] = entry
    return found | skipping_ids(recordings, writers)


def _label(place: Place) -> str:
    return place.after or place.field or ""


def _written_times(seen: list[Sighting]) -> dict[tuple[int, int], float]:
    """The latest new time that each write showed here, by episode and step."""
    times: dict[tuple[int, int], float] = {}
    for s in seen:
        if s.by_write and s.is_first and (seconds := to_seconds(s.value)) is not None:
            times[s.episode, s.step] = max(seconds, times.get((s.episode, s.step), seconds))
    return times


def _resolution(times: Collection[float]) -> int:
    """How many seconds these times may be from the clock that they were read from."""
    return next((unit for unit in (86400, 60) if all(seconds % unit == 0 for seconds in times)), 0) + _SAME_MOMENT


def _clock_readings(sightings: dict[tuple[ValueKind, Place], list[Sighting]]) -> dict[tuple[int, int], float]:
    """What the clock read at each write that stamped a record, by episode and step."""
    clock: dict[tuple[int, int], float] = {}
    for (kind, place), seen in sightings.items():
        if kind == "time" and _STAMP_NAME.search(_label(place)) and _time_forms(_label(place), seen):
            times, latest = _written_times(seen), 0.0
            for at, seconds in times.items() if _resolution(times.values()) == _SAME_MOMENT else ():
                if seconds >= latest:  # an earlier one is an old record's
                    clock[at], latest = max(seconds, clock.get(at, seconds)), seconds
    return clock


def _is_offset(label: str, seen: list[Sighting], clock: dict[tuple[int, int], float]) -> bool:
    """Whether these times lie at a distance from the clock, as an expiry does. They move with it, but can be wrong."""
    if _STAMP_NAME.search(label):
        return False
    times = _written_times(seen)
    slack = _resolution(times.values())
    apart = (abs(seconds - clock[at]) > slack for at, seconds in times.items() if at in clock)
    go_back = (times[a] - times[b] > slack for a, b in pairwise(times) if a[0] == b[0])
    return bool(_DEADLINE_NAME.search(label)) or max(_share(apart), _share(go_back)) > 1 - _MOST


def _time_forms(label: str, seen: list[Sighting]) -> set[str]:
    times = {s.value: seconds for s in seen if (seconds := to_seconds(s.value)) is not None}
    first = [s for s in _first_sightings(seen) if s.value in times]
    stamped = [s for s in first if s.by_write] or _made_unseen(first) or (first if any(_repeats_differ(seen)) else [])
    if not stamped or _ID_NAME.search(label):
        return set()
    # A reply may show old records beside the one that it stamps.
    readings = [max(times[s.value] for s in reply) for _, reply in groupby(stamped, lambda s: (s.episode, s.step))]
    gaps = [later - earlier for earlier, later in pairwise(readings)]
    is_stamp, is_coarse = bool(_STAMP_NAME.search(label)), all(seconds % 60 == 0 for seconds in times.values())
    episodes = sorted({s.episode for s in seen})
    if _share(seconds % _ROUND_TIME == 0 for seconds in readings) > 0.5 and gaps:
        is_clock = is_stamp and all(gap > 0 for gap in gaps)
    elif is_coarse and not gaps:  # a short recording may lie within one minute
        is_clock = is_stamp and bool(readings[0] % _ROUND_TIME)
    elif first[-1].episode < episodes[(len(episodes) - 1) // 2] and not is_coarse:
        is_clock = False  # later episodes brought no new time, so these are stored
    else:
        is_near = _share(abs(gap) < _SAME_SESSION for gap in gaps) >= 0.5
        rises = len(readings) >= _ENOUGH_TO_TELL_ORDER and _share(gap > 0 for gap in gaps) >= _MOST
        is_fresh = all(s.by_write and is_precise(s.value) for s in stamped) and not _recur(seen)
        is_clock = is_near or rises or (is_fresh and (is_stamp or all(gap > 0 for gap in gaps)))
    return set(map(time_form, times)) if is_clock else set()


def _duration_forms(label: str, seen: list[Sighting]) -> set[str]:
    """A duration that a record stores, such as a song's, is the same whenever the same call is made."""
    amounts = {float(NUMBER.findall(s.value)[0]) for s in seen}
    repeats = _repeats_differ(seen)
    if _SETTING_NAME.search(label):
        return set()
    is_measured = _MEASURED_NAME.search(label) or _share(repeats) >= _MOST
    if not is_measured and (repeats or not all(s.by_write for s in seen) or not re.search("(?i)dur|ms$", label)):
        return set()
    return _amount_forms(seen) if len(amounts) > 1 and _share(amount % 5 == 0 for amount in amounts) < _MOST else set()


def _size_forms(label: str, seen: list[Sighting]) -> set[str]:
    """Only the size of what an episode wrote. A small whole number under `size` is more likely a count."""
    first = _first_sightings(seen)
    is_count = label == "size" and _share(s.value.isdecimal() and int(s.value) < 100 for s in first) > 0.5
    is_written = _share(s.after_write for s in first) >= _MOST
    varies = len(first) > 1 and (not _recur(seen) or _share(_repeats_differ(seen)) >= 0.5)
    return _amount_forms(seen) if is_written and varies and not is_count else set()


def _amount_forms(seen: list[Sighting]) -> set[str]:
    number = r"\d+(?:\.\d+)?" if any("." in s.value for s in seen) else r"\d+"
    return {number + NUMBER.sub("", s.value) for s in seen}


def _id_forms(label: str, seen: list[Sighting]) -> set[str]:
    if _HASH_NAME.search(label):
        return set()
    shapes: dict[object, list[Sighting]] = defaultdict(list)
    for s in seen:
        numbered = re.fullmatch(r"(\D*)\d+", s.value)
        shapes[numbered[1] if numbered and not numbered[1][-1:].isalpha() else len(s.value)].append(s)
    return {form for group in shapes.values() if (form := _id_form(label, group))}


def _id_form(label: str, seen: list[Sighting]) -> str | None:
    first = _first_sightings(seen)
    made = [s for s in seen if s.is_first and (s.by_write or _CALL_ID_NAME.search(label))]
    if not made and _made_unseen(first):
        made = [s for s in seen if s.is_first]
    if not made or _recur(made):
        return None
    if UUID.fullmatch(first[0].value):
        return _UUID_FORM if all(s.value == s.value.lower() for s in first) else _UUID_FORM.replace("a-f", "a-fA-F")
    values = list(dict.fromkeys(s.value for s in made))
    if len(values) < 2 or (form := _random_form(values)) is None:
        return None
    if _ID_NAME.search(label):
        return form
    # Later calls take up sums and file names too, so with no name to go by an id must be long and have a letter.
    is_used = _share(s.used_later for s in made) >= _USED_LATER
    if not is_used or min(map(len, values)) < _UNNAMED_LENGTH or values[0].isdecimal():
        return None
    return form if label or not form.startswith("[") else rf"(?=[\w-]*\d){form}"  # any word would have its form


def _random_form(values: list[str]) -> str | None:
    """The form of these ids, or `None` if they count up or are made of words."""
    starts = [values[0][: separator.end()] for separator in re.finditer("[_-]", values[0])]
    prefix = max((start for start in starts if all(value.startswith(start) for value in values)), default="")
    bodies = [value.removeprefix(prefix) for value in values]
    changes = [sum(a != b for a, b in zip(x[::-1], y[::-1], strict=False)) for x, y in pairwise(bodies)]
    if _share(count >= _RANDOM_PLACES for count in changes) < _MOST:
        return None
    text, lengths = "".join(bodies), sorted(set(map(len, bodies)))
    if text.isdecimal():
        gaps = [int(later) - int(earlier) for earlier, later in pairwise(bodies)]
        is_steady = len(values) >= _ENOUGH_TO_TELL_ORDER or max(gaps) < int(bodies[0]) / 20
        if is_steady and _share(gap > 0 for gap in gaps) >= _MOST and lengths[-1] < _COUNTER_DIGITS:
            return None
        alphabet = "0-9"
    elif _share(bool(re.search(r"\d[A-Za-z]|[a-z][A-Z]{2}", body)) for body in bodies) < 0.5:
        return None
    else:
        ranges = ("0-9", "a-f", "A-F") if re.fullmatch("[0-9a-fA-F]+", text) else ("0-9", "a-z", "A-Z", "_-")
        alphabet = "".join(each for each in ranges if each == "0-9" or re.search(f"[{each}]", text))
    count = lengths[0] if len(lengths) == 1 else f"{lengths[0]},{lengths[-1]}"
    return f"{prefix}[{alphabet}]{{{count}}}"


def _first_sightings(seen: list[Sighting]) -> list[Sighting]:
    first: dict[str, Sighting] = {}
    for s in seen:
        first.setdefault(s.value, s)
    return list(first.values())


def _made_unseen(first: list[Sighting]) -> list[Sighting]:
    """These first sightings, if they seem to come from writes whose own replies did not show them."""
    return first if _share(s.after_write for s in first) >= _MOST and len({s.episode for s in first}) > 1 else []


def _recur(seen: list[Sighting]) -> bool:
    """Whether episodes come upon the same values, as they do with stored records or a seeded generator."""
    return len({s.value for s in seen}) < _MOST * len({(s.episode, s.value) for s in seen})


def _repeats_differ(seen: list[Sighting]) -> list[bool]:
    """For each time that a call was made again, whether it showed other values here."""
    replies: dict[str, dict[tuple[int, int], set[str]]] = defaultdict(lambda: defaultdict(set))
    for s in seen:
        replies[s.call][s.episode, s.step].add(s.value)
    return [a != b for values in replies.values() for a, b in pairwise(values.values())]


def _share(cases: Iterable[bool]) -> float:
    listed = list(cases)
    return sum(listed) / len(listed) if listed else 0.0
