"""`demo`: learn a world, score it on held-out episodes, make a few calls in it, and test two agents under faults."""

from importlib.resources import files
from itertools import count
from pathlib import Path

from msgspec import Struct

from simlayer.core.errors import InputError
from simlayer.core.progress import Progress, silent
from simlayer.core.records import Action, Step
from simlayer.fidelity.score.report import Score
from simlayer.fidelity.score.scoring import read_real_episodes, score
from simlayer.learn.learner import Summary, learn_folder
from simlayer.runtime.world import load
from simlayer.storage.files import PathLike, refuse_overwrite, replacing
from simlayer.testing.options import Setup
from simlayer.testing.report import SuiteReport
from simlayer.testing.suite import Suite
from simlayer.world.folder import SPEC

DEFAULT_FOLDER = "simlayer-demo"
AGENTS = ("hasty", "careful")
FAULTS = ("timeout", "lost_reply", "partial_batch", "paginate", "moderate")

_QUEUE = {"name": "orders-queue", "entityType": "queue", "observations": []}
SHORT_RUN = (
    Action("create_entities", {"entities": [_QUEUE]}),
    Action("add_observations", {"observations": [{"entityName": "orders-queue", "contents": ["backs up on Fridays"]}]}),
    Action("search_nodes", {"query": "friday"}),
    Action("delete_entities", {"entityNames": ["orders-queue"]}),
    Action("add_observations", {"observations": [{"entityName": "orders-queue", "contents": ["is gone"]}]}),
)


class Demo(Struct):
    folder: str
    world: str
    held_out: str
    learned: Summary
    score: Score
    run: list[Step]
    tests: dict[str, SuiteReport]  # by agent; each is also in the folder `report-AGENT`


def run_demo(output: PathLike | None = None, *, force: bool = False, progress: Progress = silent) -> Demo:
    """With no `output`, an earlier demo's folder is left alone, since its world may have been edited."""
    folder = Path(output) if output is not None else Path(DEFAULT_FOLDER) if force else _unused_folder()
    if folder.is_file():
        raise InputError(f"{folder} is a file; the demo writes a folder, so choose another path")
    refuse_overwrite(folder, force)
    train, test, place = folder / "train.jsonl", folder / "test.jsonl", folder / "world"
    for path in (train, test, folder / "agents.py"):
        _copy(path.name, path)
    _copy("tasks.yaml", place / SPEC)  # `learn` keeps the tasks that a world already has
    learned = learn_folder([train], place, force=True, progress=progress)
    world = load(place)
    result = score(world, read_real_episodes([test]), progress=progress)
    sim = world.start()
    run = [Step.of(call, sim.step(call.tool, call.arguments)) for call in SHORT_RUN]
    return Demo(str(folder), str(place), str(test), learned, result, run, _run_agents(folder, progress))


def _run_agents(folder: Path, progress: Progress) -> dict[str, SuiteReport]:
    reports = {}
    for name in AGENTS:
        setup = Setup(world=str(folder / "world"), agent=f"{folder / 'agents.py'}:{name}")
        reports[name] = Suite(setup, folder / f"report-{name}", faults=FAULTS, force=True).run(
            jobs=2, progress=progress
        )
    return reports


def _copy(shipped: str, path: Path) -> None:
    with replacing(path) as file:
        file.write(files(__package__).joinpath(shipped).read_bytes())


def _unused_folder() -> Path:
    names = (DEFAULT_FOLDER if number == 1 else f"{DEFAULT_FOLDER}-{number}" for number in count(1))
    return next(Path(name) for name in names if not Path(name).exists())
