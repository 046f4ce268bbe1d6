"""`calibrate`: measure a language model on a world's own recordings, which gives its replies their confidence."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from itertools import count
from pathlib import Path

import msgspec
from msgspec.structs import replace

from simlayer.code.evidence import Score
from simlayer.core import jsontext
from simlayer.core.errors import InputError
from simlayer.core.progress import Progress, silent
from simlayer.core.records import Episode, Observation
from simlayer.runtime.replay import areplay
from simlayer.runtime.world import World
from simlayer.storage.files import PathLike
from simlayer.storage.locks import exclusive
from simlayer.world.folder import SPEC, Contents, inside, write_files
from simlayer.world.model.calibration import CALIBRATION_FILE, Calibration, key_of, read_calibrations


def calibrate(world: World, steps: int, progress: Progress = silent) -> Calibration:
    """Let the world's model alone run free through the last recordings, for at most `steps` steps.

    Its prompts quote only the earlier recordings. A step that those hold too, with the same reply, does not count.

    Raises:
        InputError: No step is left to measure it on.
        ModelError: The model failed. What it had answered is in the cache, so a second run goes on from there.
    """
    shown, held_out = _split(world.recordings.episodes, steps)
    spec = replace(world.spec, tasks=[], generated=dict(world.generated))
    files = {name: file for name, file in world.files.items() if name != CALIBRATION_FILE}
    model = world.require_model()
    alone = World(Contents(spec, world.stored_state, shown, files), model=model, answer_with=["model"])
    quoted = {(step.action.key, step.observation) for episode in shown for step in episode.steps}
    results: dict[tuple[bool, str], list[bool]] = defaultdict(list)
    done, total = count(1), sum(len(episode.steps) for episode in held_out)

    async def run(episode: Episode) -> None:
        async for each in areplay(alone, replace(episode, state=world.state_before(episode)), "free-run"):
            progress("calibrating", next(done), total)
            step, reply = each.step, each.prediction or Observation("", source="guess")
            if step.is_truth and reply.source == "model" and (step.action.key, step.observation) not in quoted:
                results[reply.failed, step.action.tool_id].append(bool(each.comparison and each.comparison.match))

    async def run_all() -> None:
        await asyncio.gather(*map(run, held_out))

    asyncio.run(run_all())
    if not results:
        raise InputError(
            f"{model.name} gave no usable answer to any held-out step that is new, so nothing was measured"
        )
    successes, errors = (
        {tool: Score(sum(each), len(each)) for (kind, tool), each in sorted(results.items()) if kind == failed}
        for failed in (False, True)
    )
    return Calibration(model.name, successes, errors)


def save_calibration(path: PathLike, world: World, calibration: Calibration) -> Path:
    """Keep it in the world's folder, beside those of other models. Returns the file."""
    folder = Path(path).parent if Path(path).name == SPEC else Path(path)
    with exclusive(folder):
        file = inside(folder, CALIBRATION_FILE)
        known = read_calibrations(file if file.exists() else None) | {key_of(world.require_model()): calibration}
        write_files(folder, {CALIBRATION_FILE: msgspec.json.format(jsontext.dumps(known), indent=1) + b"\n"})
    return file


def _split(episodes: Sequence[Episode], steps: int) -> tuple[list[Episode], list[Episode]]:
    """Those that prompts may quote, and the later ones to measure on. These are at most half, cut to `steps` in all."""
    real = [at for at, episode in enumerate(episodes) if any(step.is_truth for step in episode.steps)]
    if not real:
        raise InputError(
            "the world has no real recording to measure a model on; add some with `simlayer learn --force`"
        )
    held_out, first = [], len(episodes)
    for at in reversed(real[len(real) // 2 :]):
        if steps > 0:
            held_out.append(replace(episodes[at], steps=episodes[at].steps[:steps]))
            steps, first = steps - len(episodes[at].steps), at
    return list(episodes[:first]), held_out
