"""A train set and a test set of variants, as two worlds."""

import shutil
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from simlayer.code.evidence import EVIDENCE_FILE
from simlayer.code.runner import TOOLS_FILE
from simlayer.core import jsontext
from simlayer.core.errors import InputError, suggest
from simlayer.core.progress import Progress
from simlayer.invent.variants.batches import DrawSettings, VariantSampler, Workers
from simlayer.invent.variants.drawing import LEVELS
from simlayer.invent.variants.playing import WorldPlayer
from simlayer.invent.variants.scenarios import Scenario
from simlayer.world.folder import TASKS, Contents, write_folder
from simlayer.world.task_spec import TaskSpec

PARTS = ("train", "test")

_PATIENCE = 400  # draws in a row that give nothing new


class VariantOptions(Struct, frozen=True, kw_only=True):
    """How many variants to make, and of which kind."""

    count: int = 100  # in both sets together
    seed: int = 0
    test_share: float = 0.2
    difficulty: str = "mixed"

    def __post_init__(self) -> None:
        if self.count < 1:
            raise InputError(f"--count must be at least 1, not {self.count}")
        if not 0 <= self.test_share < 1:
            raise InputError(f"--test-share must be at least 0 and under 1, not {self.test_share}")
        if self.difficulty not in (choices := [*LEVELS, "mixed"]):
            raise InputError(f"unknown difficulty {self.difficulty!r}; {suggest(self.difficulty, choices)}")


class SetSummary(Struct):
    """The counts of one generated world, the train set or the test set."""

    world: str
    tasks: int
    scenarios: int
    tool_sequences: int
    difficulties: dict[str, int]


def vary(
    player: WorldPlayer,
    scenarios: Sequence[Scenario],
    order: VariantOptions,
    progress: Progress,
    workers: Workers | None = None,
) -> dict[str, list[TaskSpec]]:
    """The tasks of each part that has any. They are fewer than ordered if the scenarios run out."""
    drawer = VariantSampler(
        player, scenarios, DrawSettings(order.seed, order.test_share if order.count > 1 else 0, order.difficulty)
    )
    seen: set[str] = set()

    def drawn(part: str, count: int) -> list[TaskSpec]:
        """Two tasks that differ only in wording are one."""
        draws = workers.draws(drawer.plan, part) if workers else drawer.draws(part)
        tasks, failures = list[TaskSpec](), 0
        while len(tasks) < count and failures < _PATIENCE:
            progress(f"{part} variants", len(seen), order.count)
            failures += 1
            if (task := next(draws)) is None:
                continue
            if (mark := jsontext.digest(replace(task, prompt="", scenarios=[], difficulty=None))) not in seen:
                seen.add(mark)
                tasks.append(replace(task, id=f"{part}-{len(tasks) + 1:04}"))
                failures = 0
        return tasks

    held = min(order.count - 1, max(1, round(order.count * order.test_share))) if drawer.scenarios["test"] else 0
    tests = drawn("test", held)
    parts = {"train": drawn("train", order.count - len(tests)), "test": tests}
    if tests and not parts["train"]:  # only the held-out scenarios are of any use
        return vary(player, scenarios, replace(order, test_share=0), progress, workers)
    return {name: tasks for name, tasks in parts.items() if tasks}


def write_sets(folder: Path, contents: Contents, parts: dict[str, list[TaskSpec]]) -> list[SetSummary]:
    """The world's own tasks are left out, since they may come from the other part's scenarios."""
    for name in PARTS:
        if name in parts:
            lines = b"".join(jsontext.dumps(task) + b"\n" for task in parts[name])
            world = replace(contents, spec=replace(contents.spec, tasks=[]), files=contents.files | {TASKS: lines})
            write_folder(folder / name, world, force=True)
            for stale in {TOOLS_FILE, EVIDENCE_FILE} - world.files.keys():  # an earlier run's, from another world
                (folder / name / stale).unlink(missing_ok=True)
        elif (folder / name / TASKS).exists():  # an earlier run's, which the new set may overlap
            shutil.rmtree(folder / name)
    return [_part(folder / name, tasks) for name, tasks in parts.items()]


def _part(world: Path, tasks: Sequence[TaskSpec]) -> SetSummary:
    levels = Counter(task.difficulty for task in tasks)
    return SetSummary(
        str(world),
        len(tasks),
        len({name for task in tasks for name in task.scenarios}),
        len({tuple(call.tool for call in task.solution) for task in tasks}),
        {level: levels[level] for level in LEVELS},
    )
