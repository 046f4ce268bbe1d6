"""`demo`: learn a world, score it on held-out episodes, and make a few calls that no recording holds."""

from importlib.resources import files
from itertools import count
from pathlib import Path

from msgspec import Struct

from simlayer.core.errors import InputError
from simlayer.core.files import PathLike, refuse_overwrite, replacing
from simlayer.core.progress import Progress, silent
from simlayer.core.records import Action, Step
from simlayer.evaluate.score import score_files
from simlayer.evaluate.score_report import Score
from simlayer.learn.learner import Summary, learn_folder
from simlayer.world.world import load

DEFAULT_FOLDER = "simlayer-demo"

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


def run_demo(output: PathLike | None = None, *, force: bool = False, progress: Progress = silent) -> Demo:
    """With no `output`, an earlier demo's folder is left alone, since its world may have been edited."""
    folder = Path(output) if output is not None else Path(DEFAULT_FOLDER) if force else _unused_folder()
    if folder.is_file():
        raise InputError(f"{folder} is a file; the demo writes a folder, so choose another path")
    refuse_overwrite(folder, force)
    train, test, place = folder / "train.jsonl", folder / "test.jsonl", folder / "world"
    for path in (train, test):
        with replacing(path) as file:
            file.write(files(__package__).joinpath(path.name).read_bytes())
    learned = learn_folder([train], place, force=force, progress=progress)
    world = load(place)
    result = score_files(world, [test], progress=progress)
    sim = world.start()
    run = [Step.of(call, sim.step(call.tool, call.arguments)) for call in SHORT_RUN]
    return Demo(str(folder), str(place), str(test), learned, result, run)


def _unused_folder() -> Path:
    names = (DEFAULT_FOLDER if number == 1 else f"{DEFAULT_FOLDER}-{number}" for number in count(1))
    return next(Path(name) for name in names if not Path(name).exists())
