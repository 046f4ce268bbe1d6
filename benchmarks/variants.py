"""Variants of the memory split's episodes, some of which are then tried on the real server.

python benchmarks/variants.py SPLITS [COUNT] [SAMPLE]

It needs the servers that `tests/setup/programs.sh` installs.
"""

import random
import sys
import tempfile
import time
from pathlib import Path

import simlayer
from simlayer.invent.variants.run import invent_variants
from simlayer.invent.variants.sets import VariantOptions
from simlayer.learn.learner import learn_folder

sys.path.insert(0, str(Path(__file__).parents[1] / "tests/helpers"))
from variant_trials import passes_in_simulation, tried_on_memory_server


def main(splits, count=4000, sample=100):
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        learn_folder([Path(splits, "memory", "train.jsonl")], folder / "world")
        began = time.process_time()
        invent_variants(folder / "world", folder / "out", VariantOptions(count=count), jobs=1)
        made = time.process_time()
        train, test = (simlayer.load(folder / "out" / part) for part in ("train", "test"))
        print(f"CPU seconds: {made - began:.1f} to make, {time.process_time() - made:.2f} to load both worlds")
        tasks = [(world, task) for world in (train, test) for task in world.tasks.values()]
        sequences = {tuple(call.tool for call in task.spec.solution) for _, task in tasks}
        seeds = [{name for task in world.tasks.values() for name in task.spec.scenarios} for world in (train, test)]
        print(f"{len(train.tasks)} train and {len(test.tasks)} test tasks, {len(sequences)} sequences of tools")
        print(f"scenarios: {len(seeds[0])} train, {len(seeds[1])} test, {len(seeds[0] & seeds[1])} in both")
        solved = sum(passes_in_simulation(world, task, task.spec.solution, seed=5) for world, task in tasks)
        idle = sum(world.start(task=task.id).grade("").passed for world, task in tasks)
        print(f"simulated: the solution passes {solved}, and doing nothing {idle}, of {len(tasks)}")
        drawn = random.Random(0).sample(tasks, sample)
        trials = [tried_on_memory_server(task, folder / f"{task.id}.jsonl") for _, task in drawn]
        idle, solved = map(sum, zip(*trials, strict=True))
        print(f"real server: the solution passes {solved}, and doing nothing {idle}, of {sample}")


if __name__ == "__main__":
    main(sys.argv[1], *map(int, sys.argv[2:]))
