"""A train set and a test set of variants, as two worlds."""

import random
import shutil
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from simlayer.core import jsontext
from simlayer.core.errors import InputError, suggest
from simlayer.core.progress import Progress
from simlayer.invent.variants.drawing import LEVELS, draw
from simlayer.invent.variants.playing import Stage
from simlayer.invent.variants.proof import Flawed
from simlayer.invent.variants.scenarios import Scenario, split
from simlayer.invent.variants.vocabulary import Vocabulary
from simlayer.world.folder import TASKS, Contents, write_folder
from simlayer.world.tasks import TaskSpec

PARTS = ("train", "test")

_TRIES_A_LEVEL = 8  # hard tasks fail more often, and would otherwise be rare
_PATIENCE = 400  # draws in a row that give nothing new


class Order(Struct, frozen=True, kw_only=True):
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


class Part(Struct):
    world: str
    tasks: int
    scenarios: int
    tool_sequences: int
    difficulties: dict[str, int]


def vary(stage: Stage, scenarios: Sequence[Scenario], order: Order, progress: Progress) -> dict[str, list[TaskSpec]]:
    """The tasks of each part that has any. They are fewer than ordered if the scenarios run out."""
    stage.find_overview([move for scenario in scenarios for move in scenario.moves])
    train, test = split(scenarios, order.test_share if order.count > 1 else 0, order.seed)
    held = min(order.count - 1, max(1, round(order.count * order.test_share))) if test else 0
    seen: set[str] = set()
    tests = _drawn(stage, test, "test", held, order, seen, progress)
    parts = {"train": _drawn(stage, train, "train", order.count - len(tests), order, seen, progress), "test": tests}
    if tests and not parts["train"]:  # only the held-out scenarios are of any use
        return vary(stage, scenarios, replace(order, test_share=0), progress)
    return {name: tasks for name, tasks in parts.items() if tasks}


def _drawn(
    stage: Stage, scenarios: Sequence[Scenario], part: str, count: int, order: Order, seen: set[str], progress: Progress
) -> list[TaskSpec]:
    """Two tasks that differ only in wording are one. `seen` names those that have been made."""
    vocabulary, chance = Vocabulary(stage, scenarios), random.Random(f"{part} {order.seed}")
    tasks: list[TaskSpec] = []
    level, failures = order.difficulty, 0
    while len(tasks) < count and failures < _PATIENCE:
        progress(f"{part} variants", len(seen), order.count)
        if order.difficulty == "mixed" and failures % _TRIES_A_LEVEL == 0:
            level = chance.choice(list(LEVELS))
        failures += 1
        try:
            task = draw(stage, scenarios, vocabulary, level, chance)
        except Flawed:
            continue
        if (mark := jsontext.digest(replace(task, prompt="", scenarios=[], difficulty=None))) not in seen:
            seen.add(mark)
            tasks.append(replace(task, id=f"{part}-{len(tasks) + 1:04}"))
            failures = 0
    return tasks


def write_sets(folder: Path, contents: Contents, parts: dict[str, list[TaskSpec]]) -> list[Part]:
    """The world's own tasks are left out, since they may come from the other part's scenarios."""
    for name in PARTS:
        if name in parts:
            lines = b"".join(jsontext.dumps(task) + b"\n" for task in parts[name])
            world = replace(contents, spec=replace(contents.spec, tasks=[]), files=contents.files | {TASKS: lines})
            write_folder(folder / name, world, force=True)
        elif (folder / name / TASKS).exists():  # an earlier run's, which the new set may overlap
            shutil.rmtree(folder / name)
    return [_part(folder / name, tasks) for name, tasks in parts.items()]


def _part(world: Path, tasks: Sequence[TaskSpec]) -> Part:
    levels = Counter(task.difficulty for task in tasks)
    return Part(
        str(world),
        len(tasks),
        len({name for task in tasks for name in task.scenarios}),
        len({tuple(call.tool for call in task.solution) for task in tasks}),
        {level: levels[level] for level in LEVELS},
    )
