"""A program: rules, and the state that they expect. Parts of two programs can be mixed."""

from collections.abc import Collection, Iterable
from functools import lru_cache

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from simlayer.core.jsontext import JsonObject, dumps
from simlayer.core.state import ABSENT
from simlayer.rules.footprint import keys_changed, keys_read
from simlayer.rules.rule import Rule
from simlayer.rules.spec import RuleSpec
from simlayer.runtime.world import World
from simlayer.world.folder import Contents

RulesByTool = dict[str, list[RuleSpec]]


class Program(Struct):
    rules: RulesByTool = {}
    defaults: JsonObject = {}
    state: JsonObject = {}

    def all_rules(self) -> list[RuleSpec]:
        return [rule for rules in self.rules.values() for rule in rules]

    def world(self, contents: Contents) -> World:
        """`contents`, run by this program."""
        spec = replace(contents.spec, rules=self.all_rules(), defaults=self.defaults)
        return World(replace(contents, spec=spec, state=self.state))

    def keys(self, tools: Iterable[str]) -> set[str]:
        """The top-level keys of the state that these tools' rules use."""
        return state_keys(rule for tool in tools for rule in self.rules.get(tool, ()))

    def changed_keys(self) -> set[str]:
        return {key for rule in self.all_rules() for key in _footprint(dumps(rule))[1]}

    def start_of(self, key: str) -> object:
        return self.state.get(key, self.defaults.get(key, ABSENT))

    def taking(self, other: "Program", tools: Collection[str], keys: Collection[str] = ()) -> "Program":
        """With the rules that `other` has for `tools`, and the values that it starts `keys` with."""

        def merged(own: JsonObject, others: JsonObject) -> JsonObject:
            return {k: v for k, v in own.items() if k not in keys} | {k: v for k, v in others.items() if k in keys}

        rules = self.rules | {tool: other.rules.get(tool, []) for tool in tools}
        return Program(rules, merged(self.defaults, other.defaults), merged(self.state, other.state))

    def mixed(self, other: "Program", tools: set[str]) -> "Program":
        """With the rules that `other` has for `tools`, and the state that only those need."""
        kept = self.keys(self.rules.keys() - tools)
        keys = {key for key in other.keys(tools) if key not in kept or self.start_of(key) is ABSENT}
        result, unused = self.taking(other, tools, keys), self.keys(tools) - kept - keys
        return replace(result, defaults={key: value for key, value in result.defaults.items() if key not in unused})


def state_keys(rules: Iterable[RuleSpec]) -> set[str]:
    return {key for rule in rules for keys in _footprint(dumps(rule)) for key in keys}


def groups(*programs: Program, keys: Collection[str] | None = None) -> list[set[str]]:
    """The tools that share state in any of the programs, directly or through others. Only `keys` count, if given."""
    found: list[tuple[set[str], set[str]]] = []
    for tool in dict.fromkeys(tool for program in programs for tool in program.rules):
        used = {key for program in programs for key in program.keys([tool]) if keys is None or key in keys}
        joined = [group for group in found if group[1] & used]
        found = [group for group in found if not group[1] & used]
        found.append(({tool}.union(*(tools for tools, _ in joined)), used.union(*(held for _, held in joined))))
    return [tools for tools, _ in found]


@lru_cache(maxsize=4096)
def _footprint(spelled: bytes) -> tuple[set[str], set[str]]:
    rules = [Rule(msgspec.json.decode(spelled, type=RuleSpec))]
    return keys_read(rules), keys_changed(rules)
