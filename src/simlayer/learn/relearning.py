"""What a person wrote in a world, carried over when it is learned again.

`learn` notes a checksum of each part that it writes. A part with no checksum, or another one, is a person's.
"""

import logging
from collections.abc import Sequence

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from simlayer.core.document import Misfit, describe, to_yaml
from simlayer.core.files import PathLike, read_text
from simlayer.core.jsontext import Json, JsonObject, digest
from simlayer.core.records import Tool, tool_id
from simlayer.rules.spec import RuleSpec
from simlayer.world.folder import Contents, read_folder, spec_yaml
from simlayer.world.spec import WorldSpec
from simlayer.world.tasks import TaskSpec
from simlayer.world.world import World

log = logging.getLogger(__name__)

_SECTIONS = ("defaults", "errors", "behavior")


class Kept(Struct):
    spec: WorldSpec | None = None  # with only a person's entries left in its sections
    rules: list[RuleSpec] = []
    tools: list[Tool] = []
    state: JsonObject | None = None
    extras: JsonObject = {}  # top-level keys that start with `x_`
    rule_texts: list[str] = []  # each kept rule as it was typed, comments included
    task_texts: dict[str, str] = {}  # each kept task likewise, by id
    task_ids: list[str] = []  # of every task, drafts too
    header: str = ""  # the comments that the file starts with

    def carry_over(self, fresh: WorldSpec) -> WorldSpec:
        if self.spec is None:
            return fresh
        return replace(self.spec, domain=fresh.domain, tools=fresh.tools, rules=[], tasks=[])

    def before(self, learned: Sequence[RuleSpec]) -> list[RuleSpec]:
        """A person's rules go first, so they win; learned ones that they shut out altogether are left out."""
        total = {rule.tool for rule in self.rules if rule.when is None and rule.learned is None}
        edited = {(rule.tool, rule.when) for rule in self.rules}
        fresh = [rule for rule in learned if rule.tool not in total and (rule.tool, rule.when) not in edited]
        # An edited rule with no condition was the last of its tool's, and stays so.
        last = [rule for rule in self.rules if rule.when is None and rule.learned is not None]
        return [*(rule for rule in self.rules if rule not in last), *fresh, *last]

    def spec_text(self, contents: Contents) -> str:
        """`world.yaml`, with the checksums by which the next `learn` knows its own work.

        `contents` comes with the drafted tasks, and gets a person's here.
        """
        contents.spec.tasks = self._with_drafts(contents.spec.tasks)
        spec, mine = contents.spec, _parts(self.spec, self.tools, self.state)
        sums = {name: _checksum(part) for name, part in _parts(spec, spec.tools, contents.state).items()}
        spec.learned = " ".join(sorted({value for name, value in sums.items() if name not in mine}))
        typed = {id(rule): text for rule, text in zip(self.rules, self.rule_texts, strict=True) if text}
        text = self.header + spec_yaml(spec, self.extras, typed)
        if self.task_texts:
            try:
                World(contents)
            except Misfit as misfit:
                log.warning("a task that was kept must be mended before the world can load: %s", describe(misfit))
        tasks = msgspec.to_builtins(spec.tasks)
        spaced = "\n".join(self.task_texts.get(task["id"]) or to_yaml([task]) for task in tasks)
        return text.replace("\n" + to_yaml({"tasks": tasks}), f"\ntasks:\n{spaced}", 1)

    def _with_drafts(self, drafts: list[TaskSpec]) -> list[TaskSpec]:
        """Once a person has written or edited a task, the list is theirs: its drafts are renewed, and none is added."""
        if self.spec is None or not self.spec.tasks:
            return drafts
        tasks = {task.id: task for task in [*drafts, *self.spec.tasks]}
        return [tasks[name] for name in self.task_ids if name in tasks]


def keep_from(folder: PathLike) -> Kept:
    contents, document = read_folder(folder)
    spec = contents.spec
    ours = set((spec.learned or "").split())
    theirs = {name for name, part in _parts(spec, spec.tools, contents.state).items() if _checksum(part) not in ours}
    sections = {s: {k: v for k, v in getattr(spec, s).items() if (s, k) in theirs} for s in _SECTIONS}
    lines = read_text(document.path).replace("\r\n", "\n").split("\n")
    written = [index for index, rule in enumerate(spec.rules) if rule.written()]
    tasks = {index: task for index, task in enumerate(spec.tasks) if ("tasks", task.id) in theirs}
    comments = next(number for number, line in enumerate(lines) if line.strip() and not line.startswith("#"))
    return Kept(
        spec=replace(spec, tasks=list(tasks.values()), **sections),
        rules=[spec.rules[index] for index in written],
        tools=[tool for tool in spec.tools if ("tools", tool_id(tool)) in theirs],
        state=contents.state if ("state", "") in theirs else None,
        extras={key: value for key, value in document.data.items() if key.startswith("x_")},
        rule_texts=[_as_typed(lines, document.line_of(("rules", index))) for index in written],
        task_texts={task.id: _as_typed(lines, document.line_of(("tasks", index))) for index, task in tasks.items()},
        task_ids=[task.id for task in spec.tasks],
        header="".join(line + "\n" for line in lines[:comments]),
    )


def _parts(spec: WorldSpec | None, tools: Sequence[Tool], state: JsonObject | None) -> dict[tuple[str, str], Json]:
    parts = {(s, name): [s, name, value] for s in _SECTIONS if spec for name, value in getattr(spec, s).items()}
    parts |= {("tasks", task.id): ["tasks", task] for task in (spec.tasks if spec else ())}
    parts |= {("tools", tool_id(tool)): [tool] for tool in tools}
    return parts | ({("state", ""): [state]} if state else {})


def _checksum(part: Json) -> str:
    return digest(msgspec.to_builtins(part))[:6]


def _as_typed(lines: list[str], number: int) -> str:
    """The list item that starts on a line, with the comments above it; "" if it cannot be moved as text."""
    start = end = number - 1
    indent = len(lines[start]) - len(lines[start].lstrip())
    if not lines[start].lstrip().startswith("- "):
        return ""
    while end + 1 < len(lines) and not lines[end + 1][: indent + 1].strip():
        end += 1
    while lines[start - 1].lstrip().startswith("#") and not lines[start - 1].startswith(" " * (indent + 1)):
        start -= 1
    block = [line[min(indent, len(line) - len(line.lstrip())) :] for line in lines[start : end + 1]]
    text = "\n".join(block).rstrip() + "\n"
    return "" if any(mark in text for mark in (": *", "- *", ": &", "|+")) else text
