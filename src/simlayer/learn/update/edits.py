"""What a person wrote, edited or deleted in a world, carried over when it is learned again."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Self

from msgspec import Struct, field
from msgspec.structs import replace

from simlayer.core.jsontext import JsonObject, dumps
from simlayer.core.records import Tool, tool_id
from simlayer.learn.measuring import Tally
from simlayer.learn.program import RulesByTool
from simlayer.learn.update.checksums import (
    SECTIONS,
    EntryName,
    Ledger,
    RuleRecord,
    entry_checksums,
    name_checksum,
    step_checksum,
)
from simlayer.rules.spec import RuleSpec
from simlayer.world.spec import DEFAULT_CLOCK, Backend, WorldSpec
from simlayer.world.task_spec import TaskSpec
from simlayer.world.toolbox import Toolbox


class Kept(Struct):
    """The world that is being learned again. `Kept()` stands for none."""

    spec: WorldSpec | None = None
    state: JsonObject = {}
    declared: list[Tool] = []  # the tools that earlier episodes declared
    ledger: Ledger = field(default_factory=Ledger)
    theirs: set[EntryName] = set()  # the entries that a person wrote or edited
    deleted: set[str] = set()  # by the checksums of their names
    replaced_rules: list[RuleRecord] = []  # learned rules that a person deleted or edited

    @classmethod
    def of(cls, spec: WorldSpec, state: JsonObject, declared: list[Tool], ledger: Ledger) -> Self:
        present = entry_checksums(spec)
        theirs = {name for name, value in present.items() if ledger.entries.get(name_checksum(name)) != value}
        deleted = ledger.entries.keys() - set(map(name_checksum, present))
        intact = {rule.checksum() for rule in spec.rules if not rule.written()}
        replaced = [record for record in ledger.rules if record.checksum not in intact]
        return cls(spec, state, declared, ledger, theirs, deleted, replaced)

    def only_theirs(self) -> Self:
        """For starting over: what a person wrote, with the tools and defaults that it names."""
        if self.spec is None:
            return self
        spec = replace(self.written(self.spec), rules=[rule for rule in self.spec.rules if rule.written()])
        if not self.nothing_is_generated:
            spec.generated = spec.generated or None
        words = set(re.findall(r"[\w-]+", dumps(replace(spec, learned=None)).decode()))
        needed = [tool for tool in self.spec.tools if words.issuperset(re.findall(r"[\w-]+", tool["name"]))]
        spec.defaults = {key: value for key, value in self.spec.defaults.items() if key in words} | spec.defaults
        edited = {rule.learned.checksum for rule in spec.rules if rule.learned}
        replaced = [record for record in self.replaced_rules if record.checksum in edited]
        return replace(self, spec=spec, state={}, declared=needed, deleted=set(), replaced_rules=replaced)

    def written(self, blank: WorldSpec) -> WorldSpec:
        """The spec with a person's entries alone in its sections, and no rules. Without a world, it is `blank`."""
        if (spec := self.spec) is None:
            return blank
        return replace(
            spec,
            domain=blank.domain,
            initial_observation=spec.initial_observation if ("initial_observation", "") in self.theirs else None,
            backend=spec.backend if ("backend", "") in self.theirs else None,
            clock=spec.clock if ("clock", "") in self.theirs else DEFAULT_CLOCK,
            rules=[],
            tasks=[task for task in spec.tasks if ("tasks", task.id) in self.theirs],
            tools=[tool for tool in spec.tools if ("tools", tool_id(tool)) in self.theirs],
            **{s: {k: v for k, v in (getattr(spec, s) or {}).items() if (s, k) in self.theirs} for s in SECTIONS},
        )

    @property
    def nothing_is_generated(self) -> bool:
        """Whether a person has said so with an empty `generated`. Without the key, its entries are inferred anew."""
        return self.spec is not None and self.spec.generated == {}

    @property
    def stated_backend(self) -> Backend | None:
        """What the world says of its back end, which its code and tasks rely on. A deleted `shared` means reset."""
        if self.spec is not None and self.spec.backend is not None:
            return self.spec.backend
        return "reset" if self.was_deleted("backend") else None

    def was_deleted(self, section: str, name: str = "") -> bool:
        if section == "generated" and (self.spec is None or self.spec.generated is None):
            return False
        return name_checksum((section, name)) in self.deleted

    def drop_deleted(self, spec: WorldSpec) -> None:
        """Take out of `spec` the entries that a person has deleted, and the rules of deleted tools."""
        for section in SECTIONS:
            entries = getattr(spec, section) or {}
            setattr(spec, section, {k: v for k, v in entries.items() if not self.was_deleted(section, k)})
        spec.tools = [tool for tool in spec.tools if not self.was_deleted("tools", tool_id(tool))]
        spec.rules = [rule for rule in spec.rules if not self.was_deleted("tools", rule.tool)]
        if self.was_deleted("initial_observation"):
            spec.initial_observation = None

    def tasks(self, drafts: list[TaskSpec]) -> list[TaskSpec]:
        """Once a person has written or edited a task, the list is theirs: its drafts are renewed, and none is added."""
        drafts = [task for task in drafts if not self.was_deleted("tasks", task.id)]
        if self.spec is None or not (written := self.written(self.spec).tasks):
            return drafts
        tasks = {task.id: task for task in [*drafts, *written]}
        return [tasks[task.id] for task in self.spec.tasks if task.id in tasks]

    def rules_by_tool(self, toolbox: Toolbox) -> RulesByTool:
        """The world's rules. Raises `SpecError` for a person's rule whose tool is unknown."""
        rules: RulesByTool = defaultdict(list)
        for index, rule in enumerate(self.spec.rules if self.spec else ()):
            if rule.written() or rule.tool in toolbox.entries:
                copy = replace(rule, learned=rule.learned and replace(rule.learned))  # measuring changes it
                rules[toolbox.require(rule.tool, "rules", index, "tool").id].append(copy)
        return dict(rules)

    def has_replaced(self, rule: RuleSpec, counts: Tally) -> bool:
        """Whether a person deleted or edited an earlier version of this learned rule."""
        return _succeeds(rule, self.replaced_rules, counts)

    def around(self, tool: str, old: Sequence[RuleSpec], learned: Sequence[RuleSpec], counts: Tally) -> list[RuleSpec]:
        """A tool's newly `learned` rules, less those that a person replaced, with a person's where they stood in `old`.

        `counts` tells at which steps the new rules apply.
        """
        if not old and any(record.tool == name_checksum(tool) for record in self.replaced_rules):
            return []  # a person deleted every rule of the tool
        overridden = {rule.when for rule in old if rule.written() and (rule.learned or rule.when)}
        intact = {rule.checksum() for rule in old if not rule.written()}
        wanted = [
            rule
            for rule in learned
            if rule.checksum() in intact or not (rule.when in overridden or self.has_replaced(rule, counts))
        ]
        rules: list[RuleSpec] = []
        for index, rule in enumerate(old):
            if not rule.written():
                continue
            earlier = [other for other in old[:index] if not other.written()]
            if rule.when is None and (earlier or rule.learned) and all(other.written() for other in old[index:]):
                count = len(wanted)  # it answers what no other rule does
            elif rule.learned is None and any(other.when is None for other in earlier):
                count = 0  # behind a rule that always applies, it would never be reached
            else:
                checksums = {other.checksum() for other in earlier}
                records = [record for record in self.ledger.rules if record.checksum in checksums]
                guards = (
                    n for n, r in enumerate(wanted, 1) if r in earlier or (r.when and _succeeds(r, records, counts))
                )
                count = max(guards, default=0)
            rules += [*wanted[:count], rule]
            del wanted[:count]
        return rules + wanted

    def in_file_order(self, rules: RulesByTool, toolbox: Toolbox) -> Iterator[RuleSpec]:
        """All the rules, each as near as can be to where its tool's stood, so that the file changes little."""
        left = {tool: list(own) for tool, own in rules.items()}
        for old in self.spec.rules if self.spec else ():
            own = left.get(toolbox.require(old.tool).id if old.written() else old.tool, [])
            if old.written():
                count = own.index(old) + 1 if old in own else 0
            else:
                count = next((at for at, rule in enumerate(own) if rule.written()), len(own))
            yield from own[:count]
            del own[:count]
        for own in left.values():
            yield from own

    def next_ledger(self, spec: WorldSpec, counts: Tally) -> Ledger:
        """For the new `spec`, whose rules `counts` has measured. The caller adds the notes."""
        gone = self.deleted | set(map(name_checksum, self.theirs))
        entries = {name: value for name, value in self.ledger.entries.items() if name in gone}
        entries |= {name_checksum(k): value for k, value in entry_checksums(spec).items() if k not in self.theirs}
        learned = [rule for rule in spec.rules if not rule.written()]
        records = [RuleRecord.of(rule.tool, rule.checksum(), counts.firings[id(rule)]) for rule in learned]
        return Ledger(entries, [*self.replaced_rules, *records])


def _succeeds(rule: RuleSpec, records: Sequence[RuleRecord], counts: Tally) -> bool:
    """Whether `rule` is one of the recorded rules, or applies at the steps where one did."""
    if not (own := [record for record in records if record.tool == name_checksum(rule.tool)]):
        return False
    steps = {step_checksum(firing.step) for firing in counts.firings[id(rule)]}
    # Drafts apply at no recorded step.
    return any(r.checksum == rule.checksum() or r.steps & steps or not (r.steps or steps) for r in own)
