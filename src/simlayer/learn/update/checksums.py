"""What `learn` wrote into a world, as checksums. They are stored under the key `learned` of `world.yaml`.

An entry that is not in the ledger, or has another checksum there, is a person's. One that is in the ledger and not in
the world was deleted. The ledger goes on listing those, so that they stay deleted.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple, Self

import msgspec
from msgspec import Struct

from simlayer.core.jsontext import Json, digest
from simlayer.core.records import Step, tool_id
from simlayer.learn.measuring import Firing
from simlayer.learn.update.merging import fingerprint
from simlayer.world.spec import DEFAULT_CLOCK, WorldSpec

SECTIONS = ("defaults", "settings", "errors", "behavior", "generated")

EntryName = tuple[str, str]  # a section of `world.yaml`, and a key or id in it


class RuleRecord(NamedTuple):
    """A learned rule. Its next version may be spelled differently, but it will apply at the same recorded steps."""

    tool: str  # each of these is a checksum
    checksum: str
    steps: frozenset[str]

    @classmethod
    def of(cls, tool: str, checksum: str, firings: Sequence[Firing]) -> Self:
        examples = [firing for firing in firings if firing.right] or firings
        chosen = (examples[0], examples[len(examples) // 2], examples[-1]) if examples else ()
        return cls(name_checksum(tool), checksum, frozenset(step_checksum(firing.step) for firing in chosen))


class Ledger(Struct):
    entries: dict[str, str] = {}  # the checksum of each entry, by that of its name
    rules: list[RuleRecord] = []
    # Checksums of `state` (state.json), `given` (--state) and `sql` (--sql); `derived` if `learn` made the state up
    # from the episodes.
    notes: dict[str, str] = {}
    unnamed: set[str] = set()  # the first release stored the checksums of entries alone

    @classmethod
    def parse(cls, text: str | None) -> Self:
        ledger = cls()
        for word in (text or "").split():
            match re.split("([:=])", word):
                case [name, "=", value]:
                    ledger.notes[name] = value
                case [name, ":", checksum]:
                    ledger.entries[name] = checksum
                case [tool, ":", checksum, ":", steps]:
                    ledger.rules.append(RuleRecord(tool, checksum, frozenset(steps.split(".")) - {"-"}))
                case _:
                    ledger.unnamed.add(word)
        return ledger

    def __str__(self) -> str:
        words = [f"{name}={value}" for name, value in self.notes.items()]
        words += [f"{name}:{checksum}" for name, checksum in self.entries.items()]
        words += [f"{rule.tool}:{rule.checksum}:{'.'.join(sorted(rule.steps)) or '-'}" for rule in self.rules]
        return " ".join(sorted(set(words)))


def entry_checksums(spec: WorldSpec) -> dict[EntryName, str]:
    """Of all that `learn` may write into `world.yaml`, apart from rules, which carry their own."""
    parts: dict[EntryName, Json] = {
        (section, name): [section, name, value]
        for section in SECTIONS
        for name, value in (getattr(spec, section) or {}).items()
    }
    parts |= {("tasks", task.id): ["tasks", task] for task in spec.tasks}
    parts |= {("tools", tool_id(tool)): [tool] for tool in spec.tools}
    if spec.initial_observation is not None:
        parts["initial_observation", ""] = [spec.initial_observation]
    if spec.clock != DEFAULT_CLOCK:
        parts["clock", ""] = [spec.clock]
    if spec.backend is not None:
        parts["backend", ""] = [spec.backend]
    return {name: checksum(part) for name, part in parts.items()}


def checksum(part: Json) -> str:
    return digest(msgspec.to_builtins(part))[:6]


def name_checksum(name: str | EntryName) -> str:
    return digest(name)[:8]


def step_checksum(step: Step) -> str:
    return fingerprint([step.tool, step.arguments, step.observation])[:8]
