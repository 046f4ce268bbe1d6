"""Time `invent search`, then score the reference solver on its worlds with and without the page extractor.

python benchmarks/invented_worlds.py [--count 50] [--solve 24] [--seed 0] [--difficulty mixed]
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from statistics import mean

import simlayer
from simlayer.invent.search.solver import solve


def invent(folder, options):
    command = [sys.executable, "-m", "simlayer", "invent", "search", "-o", folder]
    command += [f"--{name}={getattr(options, name)}" for name in ("count", "seed", "difficulty")]
    start = time.perf_counter()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    wall, cpu = time.perf_counter() - start, os.times().children_user + os.times().children_system
    size = sum(path.stat().st_size for path in Path(folder).glob("*/*")) / options.count
    print(f"{options.count} worlds in {wall:.1f} s; each took {cpu / options.count:.3f} CPU s and {size / 1e3:.0f} kB")


def attempt(world, task, snippets_only):
    sim = world.start(task=task.id)
    answer = solve(task.prompt, lambda tool, arguments: sim.step(tool, arguments).text, snippets_only=snippets_only)
    return sim.grade(answer).score, len(sim.episode.steps)


def score(folders):
    results = defaultdict(list)
    for folder in folders:
        world = simlayer.load(folder)
        for task in world.tasks.values():
            row = *attempt(world, task, False), attempt(world, task, True)[0]
            for group in ("all", task.id.split("-")[0], task.spec.difficulty):
                results[group].append(row)
    print(f"{'tasks':8}{'count':>6}{'item F1':>9}{'calls':>7}{'snippets only':>15}")
    for group in filter(results.get, ("all", "fact", "hop", "table", "easy", "medium", "hard")):
        full, calls, skimmed = map(mean, zip(*results[group], strict=True))
        print(f"{group:8}{len(results[group]):6}{full:9.3f}{calls:7.1f}{skimmed:15.3f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=50)
    parser.add_argument("--solve", type=int, default=24, help="how many of the worlds to solve")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--difficulty", default="mixed")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        invent(folder, options)
        score(sorted(Path(folder).iterdir())[: options.solve])


if __name__ == "__main__":
    main()
