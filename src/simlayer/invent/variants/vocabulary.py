"""Choosing other values for a scenario."""

import posixpath
import random
import re
import string
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from msgspec import UNSET

from simlayer.core import jsontext
from simlayer.core.jsontext import Json, JsonObject
from simlayer.core.records import Action
from simlayer.core.state import leaves
from simlayer.invent.variants.playing import WorldPlayer, fields
from simlayer.invent.variants.renaming import Renaming
from simlayer.invent.variants.scenarios import Scenario
from simlayer.tasks.code_text import code_text
from simlayer.world.dependence import is_key_name

_SERIAL = re.compile(r"([A-Za-z_#-]*0*)([1-9]\d{2,})")
_PATH = re.compile(r"(?!\w+://)[\w.~/-]*/[\w.~/-]*")
_QUALIFIERS = ("draft", "final", "team", "weekly", "shared", "local", "archive", "spring", "north", "client", "q3")
_FILE = "file name"
# Imports and build tools find these without spelling out the file's name, so another name would break the project.
_FOUND_BY_NAME = (".py", ".js", ".jsx", ".ts", ".tsx", ".go", ".rs", ".java", ".rb", ".toml", ".cfg", "package.json")
_WIDE = 20  # keys of a map that holds records rather than fields
_COMMON = 0.25  # a value in this share of the scenarios is part of the environment's vocabulary


class ValuePool:
    """The values that some scenarios use, by the field in which each first appears.

    A new value is one that the environment has accepted in that field, or an id or file name of the same form.
    """

    def __init__(self, player: WorldPlayer, scenarios: Sequence[Scenario]) -> None:
        self._player = player
        spec = player.world.spec
        # Rules, code and schemas give these a meaning; and the names of fields are no values.
        literal = set(re.findall(r"[\w.-]+", jsontext.dumps([spec.rules, spec.constraints, spec.defaults]).decode()))
        literal |= set(re.findall(r"""["']([\w.-]+)["']""", code_text(player.world)))
        literal |= {str(part) for path, leaf in leaves(list(player.world.tools)) for part in (*path, leaf)}
        found = {scenario.id: dict(reversed(list(self._values(scenario)))) for scenario in scenarios}
        uses = Counter(value for values in found.values() for value in values)
        common = 0 if player.is_shell else max(3, _COMMON * len(scenarios))
        self._fixed = literal | {value for value, count in uses.items() if common and count >= common}
        self._free = {
            name: {v: role for v, role in values.items() if v not in self._fixed} for name, values in found.items()
        }
        self._stored = {scenario.id: self._texts(scenario) for scenario in scenarios}
        self._pools: dict[str, list[str]] = defaultdict(list)
        for value, role in dict.fromkeys(pair for values in self._free.values() for pair in values.items()):
            self._pools[role].append(value)
        self._numbers: dict[tuple[str, str], list[Json]] = defaultdict(list)
        for call in (move.call for scenario in scenarios for move in scenario.moves):
            for name, value in call.arguments.items():
                if type(value) in (int, float) and not is_key_name(name):
                    self._numbers[call.tool_id, name].append(value)

    def renamings(self, scenarios: Sequence[Scenario], rng: random.Random) -> list[Renaming]:
        """For scenarios that are to be played together, from the first one's state."""
        if self._player.copyable(scenarios[0].state) is None:
            return [Renaming(self._other_record(scenario, rng)) for scenario in scenarios]
        taken: set[str] = set()
        first, stored = self._new_names(scenarios[0], rng, taken), self._stored[scenarios[0].id]
        others = (self._new_names(scenario, rng, taken) for scenario in scenarios[1:])
        # What the state holds has one name, whichever scenario speaks of it.
        shared = {old: new for old, new in first.items() if old in stored}
        own = [{old: new for old, new in names.items() if old not in stored} | shared for names in others]
        return [Renaming(names) for names in (first, *own)]

    def _new_names(self, scenario: Scenario, rng: random.Random, taken: set[str]) -> dict[str, str]:
        """`taken` gains the new values, and holds those that they must not be."""
        names, elsewhere = {}, set(taken)
        taken |= self._stored[scenario.id] | self._free[scenario.id].keys()
        for value, role in self._free[scenario.id].items():
            if rng.random() < (0.4 if self._player.is_shell else 0.85) or value in elsewhere:
                options = (self._another(value, role, rng, attempt) for attempt in range(4))
                if (new := next((new for new in options if new not in taken), None)) is not None:
                    names[value] = new
                    taken.add(new)
        return names

    def with_other_amounts(self, call: Action, rng: random.Random) -> Action:
        pools = {name: pool for name in call.arguments if (pool := self._numbers.get((call.tool_id, name)))}
        return Action(call.tool, call.arguments | {name: rng.choice(pool) for name, pool in pools.items()}, call.server)

    def _another(self, value: str, role: str, rng: random.Random, attempt: int) -> str:
        if serial := _SERIAL.fullmatch(value):
            return serial[1] + rng.choice("123456789") + "".join(rng.choices(string.digits, k=len(serial[2]) - 1))
        if role.startswith(_FILE) and (attempt > 1 or self._player.is_shell):
            return f"{rng.choice(_QUALIFIERS)}_{value}"
        return rng.choice(self._pools[role])

    def _values(self, scenario: Scenario) -> Iterator[tuple[str, str]]:
        """Each value that could be another, with its role."""
        if self._player.is_shell:
            yield from _file_names(scenario)
            return
        state = self._player.copyable(scenario.state) or {}
        # Of the state, only ids and prose: other values may have to agree with each other in ways that nothing shows.
        stored = [(name, value) for name, value in fields(state) if is_key_name(name) or " " in str(value)]
        for name, value in [*fields([move.call.arguments for move in scenario.moves]), *stored]:
            if type(value) is int and is_key_name(name) and _SERIAL.fullmatch(str(value)):
                yield str(value), name
            elif isinstance(value, str) and _PATH.fullmatch(value):
                parts = value.split("/")[2 if value.startswith("/") else 0 :]
                yield from ((part, _FILE + posixpath.splitext(part)[1]) for part in parts if part.strip(".~"))
            elif isinstance(value, str) and any(map(str.isalpha, value)):
                yield value, name

    def _texts(self, scenario: Scenario) -> set[str]:
        state = self._player.copyable(scenario.state) or {}
        texts = {str(part) for path, leaf in leaves(state) for part in (*path, leaf)}
        return texts | {posixpath.basename(text) for text in texts}

    def _other_record(self, scenario: Scenario, rng: random.Random) -> dict[str, str]:
        """In a state too large to rewrite, the calls are turned to another record and to those that it refers to."""
        state, calls = scenario.moves[0].before, [move.call for move in scenario.moves if move.changes]
        tables = sorted((t for t in state.values() if isinstance(t, dict) and len(t) >= _WIDE), key=len, reverse=True)
        named = [value for call in calls or [scenario.moves[0].call] for value in call.arguments.values()]
        anchors = [(table, key) for table in tables for key in named if isinstance(key, str) and key in table]
        if not anchors or self._player.is_shell:
            return {}
        table, key = anchors[0]
        names = {key: rng.choice(list(table))}
        _align(table[key], table[names[key]], names)
        for old, new in list(names.items()):
            for other in tables:
                if old in other and new in other:
                    _align(other[old], other[new], names)
        return names


def _align(old: Json, new: Json, names: dict[str, str], field: str = "") -> None:
    """Pair the ids and names that stand in the same place in two records."""
    if isinstance(old, dict) and isinstance(new, dict):
        shared = old.keys() & new.keys()
        for one, other in [(key, key) for key in old if key in shared] if shared else zip(old, new, strict=False):
            if one != other:
                names.setdefault(one, other)
            _align(old[one], new[other], names, one)
    elif isinstance(old, list) and isinstance(new, list):
        for one, other in zip(old, new, strict=False):
            _align(one, other, names, field)
    elif isinstance(old, str) and isinstance(new, str) and old != new and is_key_name(field):
        names.setdefault(old, new)


def _file_names(scenario: Scenario) -> Iterator[tuple[str, str]]:
    """The files that a shell session names. One with no extension may be a word of the command's own."""
    typed = jsontext.dumps([move.call.arguments for move in scenario.moves]).decode()
    files: JsonObject = scenario.moves[0].before["files"]
    made = [change.at[1] for move in scenario.moves for change in move.changes if change.to is not UNSET]
    modules = {posixpath.basename(path) for path in files if path.endswith(_FOUND_BY_NAME)}
    for name in dict.fromkeys(map(posixpath.basename, [*files, *made])):
        if re.fullmatch(r"\w[\w.-]*\.\w+", name) and name in typed and name not in modules:
            yield name, _FILE
