"""The `changes` check: the outcome differs from the start in just these ways, by whatever route."""

import posixpath
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import Final

from msgspec import UNSET

from simlayer.core import jsontext
from simlayer.core.errors import Unanswerable
from simlayer.core.jsontext import Json, JsonObject
from simlayer.core.phrasing import shortened
from simlayer.core.records import Action, Observation
from simlayer.domains.engine import NOTES
from simlayer.domains.terminal.files import DEFAULT_CWD
from simlayer.domains.terminal.snapshot import is_cache
from simlayer.tasks.code_text import code_text
from simlayer.tasks.context import CheckContext, Finding
from simlayer.tasks.generated_values import GeneratedValues
from simlayer.world import stepping
from simlayer.world.definition import WorldDefinition
from simlayer.world.task_spec import Change

ANY: Final = "<any>"  # stands for a key or a value that the environment makes up
FILE_DOMAINS: Final = ("terminal", "swe")

Match = Callable[[Json, Json], bool]  # of a pattern and a value

_SHOWN = 200
_USUAL_MODES = {"file": (None, 0o644, "644", "0644"), "dir": (None, 0o755, "755", "0755")}


def between(before: Json, after: Json, at: Sequence[str] = ()) -> Iterator[Change]:
    """The changes from `before` to `after`. The order of a list does not count, and shared parts are skipped."""
    if before is after:
        return
    if isinstance(before, dict) and isinstance(after, dict):
        yield from (Change([*at, key]) for key in before if key not in after)
        for key, value in after.items():
            if key not in before:
                yield Change([*at, key], to=value)
            elif before[key] is not value:
                yield from between(before[key], value, (*at, key))
    elif isinstance(before, list) and isinstance(after, list):
        kept = set(map(id, before)) & set(map(id, after))
        old, new = ([x for x in side if not (isinstance(x, dict) and id(x) in kept)] for side in (before, after))
        lost, gained = _unpaired(old, new, fits)
        yield from (Change([*at], loses=item) for item in lost)
        yield from (Change([*at], gains=item) for item in gained)
    elif before != after:
        yield Change([*at], to=after)


def fits(pattern: Json, value: Json) -> bool:
    """Whether `value` equals `pattern`, in which `ANY` stands for any value and lists have no order."""
    if pattern in (value, ANY):
        return True
    if isinstance(pattern, dict) and isinstance(value, dict):
        return pattern.keys() == value.keys() and all(fits(part, value[key]) for key, part in pattern.items())
    if isinstance(pattern, list) and isinstance(value, list):
        return len(pattern) == len(value) and not _unpaired(_strictest_first(pattern, value, fits), value, fits)[0]
    return False


def mismatch(expected: Sequence[Change], found: Sequence[Change]) -> str:
    """How `found` departs from `expected`; empty if it does not."""
    return _describe(*_departures(expected, found))


def _describe(missing: Sequence[Change], further: Sequence[Change]) -> str:
    parts = [f"{word} {short(some[0])}" for word, some in (("missing", missing), ("not asked for", further)) if some]
    return "; ".join(parts)


def counters(world: WorldDefinition) -> set[str]:
    """The keys of the state that tools only count up beside their real work, such as the next id."""
    counted, others = {"counters"} if ".next_id(" in code_text(world) else set[str](), set[str]()
    for rule in world.spec.rules:
        for change in rule.change:
            if place := re.match(r"state\.(\w+)", change.place):
                counts = _counts_up(place[1], str(change.value), rule.let.values())
                (counted if counts and change.set and len(rule.change) > 1 else others).add(place[1])
    return counted - others


def _counts_up(key: str, value: str, lets: Iterable[Json]) -> bool:
    """Whether `value` adds to the key, or raises it to an id that the rule has made by adding to it."""
    if re.match(rf"(?:\$\{{)?max\((?:get\()?state\.{key},", value):
        return any(re.search(rf"before\.{key}\b[^+]* \+ \d", str(source)) for source in lets)
    return bool(re.fullmatch(rf"(?:\$\{{)?state\.{key} \+ (?:1|len\(.*\))\}}?", value))


def outcome(world: WorldDefinition, state: JsonObject, ignored: Collection[str]) -> JsonObject:
    """The part of a state that a task is about. Of a shell that is its files, less times, caches and scratch files."""
    if world.domain not in FILE_DOMAINS:
        return {key: value for key, value in state.items() if key != NOTES and key not in ignored}
    files, cwd = state.get("files") or {}, str(state.get("cwd") or DEFAULT_CWD)
    scratch = () if f"{cwd}/".startswith("/tmp/") else ("/tmp/",)
    kept = {
        path: _file(entry)
        for path, entry in files.items()
        if not (f"{path}/".startswith(scratch) or is_cache(path.removeprefix(cwd)))
    }
    if cwd != "/":  # a shell adds its own folder to the state with its first command
        kept.setdefault(cwd, {"type": "dir"})
    for path in list(kept):  # a folder exists whether or not it is listed
        while (path := posixpath.dirname(path)).strip("/") and path not in kept:
            kept[path] = {"type": "dir"}
    return {"files": kept}


def compare(expected: Sequence[Change], probe: Action | None, world: WorldDefinition, ending: CheckContext) -> Finding:
    """Run the check: on the state, or with a `probe` on that call's reply at the start and at the end."""
    from simlayer.tasks.calls import value_of  # it imports the spec, which imports this module

    doubts = [write for write in ending.unexplained if probe is None or world.dependencies.affects(write, probe)]
    if probe is None:
        ignored = counters(world).difference(*(change.at[:1] for change in expected))
        before, after = (outcome(world, ending.scope[name], ignored) for name in ("before", "state"))
    else:
        first = read_in(world, ending.scope["before"], probe)
        last = read_in(world, ending.scope["state"], probe) if doubts else ending.read(probe)
        if first is None or last is None or last.source == "guess":
            return None, unknown_effect(
                doubts
            ) if doubts else f"the world could only guess the reply to {probe.tool_id}"
        before, after = value_of(first), value_of(last)
    generated = GeneratedValues(world, before, ending.scope["calls"])
    departures = _departures(generated.mask(expected), generated.mask(list(between(before, after))))
    missing, further = ([change for change in some if not generated.is_restamp(change)] for some in departures)
    if not (doubts or ending.unfinished):
        return not (missing or further), _describe(missing, further)
    # An unknown write, or a later one, may do what is missing and finish what was begun there. It excuses nothing else.
    if damage := [change for change in further if not any(_on_the_way(change, goal) for goal in missing)]:
        return False, f"not asked for {short(damage[0])}"
    return (None, unknown_effect(doubts)) if doubts else (True, "")


def read_in(world: WorldDefinition, state: JsonObject, probe: Action) -> Observation | None:
    """The reply to `probe` in an episode that begins in `state`; `None` if the world does not know it."""
    try:
        config = world.config(state=state)
        reply, _ = stepping.step(world, config, world.opening(config), probe)
    except Unanswerable:
        return None
    return None if reply.source == "guess" else reply


def unknown_effect(doubts: Sequence[Action]) -> str:
    return f"the world does not know what {doubts[0].tool_id} did to the state"


def _departures(expected: Sequence[Change], found: Sequence[Change]) -> tuple[list[Change], list[Change]]:
    """The expected changes that are missing, and the found ones that were not expected."""
    return _unpaired(_strictest_first(expected, found, _same_change), found, _same_change)


def _on_the_way(change: Change, goal: Change) -> bool:
    """Whether a change is at, above or below the place of an expected one. A lost item never is."""
    is_new = len(change.at) == len(goal.at) and change.to is not UNSET
    pairs = zip(goal.at, change.at, strict=False)
    return change.loses is UNSET and all(key == other or (key == ANY and is_new) for key, other in pairs)


def _file(entry: Json) -> Json:
    """What a task can be about in a file. Text loses its last line end, which no request can be expected to state."""
    if not isinstance(entry, dict):
        return entry.rstrip("\n") if isinstance(entry, str) else entry
    kind, kept = entry.get("type") or "file", {key: entry[key] for key in ("owner", "unknown") if entry.get(key)}
    if kind == "symlink":
        return {"type": "symlink", "target": entry.get("target")} | kept
    if entry.get("mode") not in _USUAL_MODES.get(kind, ()):
        kept["mode"] = entry.get("mode")
    if kind == "dir":
        return {"type": "dir"} | kept
    content = {"base64": entry["base64"]} if "base64" in entry else {"text": _file(entry.get("text", ""))}
    return content | kept if kept else content.get("text", content)


def _same_change(pattern: Change, change: Change) -> bool:
    pairs = (pattern.to, change.to), (pattern.gains, change.gains), (pattern.loses, change.loses)
    return (
        len(pattern.at) == len(change.at)
        and all(key in (ANY, other) for key, other in zip(pattern.at, change.at, strict=True))
        and all((a is UNSET) == (b is UNSET) and fits(a, b) for a, b in pairs)
    )


def _strictest_first(patterns: Sequence[Json], values: Sequence[Json], match: Match) -> list[Json]:
    """So that a pattern with `ANY` does not take the only value that another one matches."""
    return sorted(patterns, key=lambda p: sum(match(p, value) for value in values) if ANY in repr(p) else 0)


def _unpaired(patterns: Sequence[Json], values: Sequence[Json], match: Match) -> tuple[list[Json], list[Json]]:
    """The patterns and the values that are left once each pattern has taken a value that it matches."""
    alone, left = [], list(values)
    for pattern in patterns:
        if (index := next((i for i, value in enumerate(left) if match(pattern, value)), None)) is None:
            alone.append(pattern)
        else:
            del left[index]
    return alone, left


def short(value: Json) -> str:
    """A value as a finding shows it."""
    try:
        text = jsontext.dumps(value).decode()
    except TypeError:
        text = str(value)
    return shortened(text, _SHOWN)
