"""The speed of `learn`, and of the worlds that it makes.

    python benchmarks/learned_worlds.py SPLITS

SPLITS holds a folder for each environment, with train.jsonl, test.jsonl and perhaps state.json. It needs `memory`,
recorded from server-memory, and `airline`, which has a large state. Run `make tools` first, for the real server.
It fails if a split takes over a minute to learn.
"""

import argparse
import json
import sys
import tempfile
import time
import timeit
import tracemalloc
from pathlib import Path

from msgspec.structs import replace

import simlayer
from simlayer.learn.learner import learn_folder

SERVER = Path(__file__).parent.parent / ".tools/mcp-npm/node_modules/@modelcontextprotocol/server-memory/dist/index.js"


def learn(split, output, episodes=None):
    state = split / "state.json"
    start = time.perf_counter()
    learn_folder([episodes or split / "train.jsonl"], output, state=state if state.exists() else None)
    return time.perf_counter() - start


def tenfold(split, path):
    """Ten times the episodes. Each copy is its own episode to the learner, under another id."""
    episodes = simlayer.read_episodes(split / "train.jsonl")
    simlayer.write_episodes(path, (replace(e, id=f"{e.id}-{n}") for n in range(10) for e in episodes))
    return path


def run(environment, episode):
    return [environment.step(step.tool, step.arguments) for step in episode.steps]


def rule_steps_a_second(world, episodes):
    """Over whole held-out episodes, counting the time of the steps that rules answered."""
    best = 0
    for _ in range(5):
        count = seconds = 0
        for episode in episodes:
            sim = world.start(state=episode.state)
            for step in episode.steps:
                start = time.perf_counter()
                reply = sim.step(step.tool, step.arguments)
                if reply.source == "rule":
                    count, seconds = count + 1, seconds + time.perf_counter() - start
        best = max(best, count / seconds)
    return best


def live_megabytes(world, episodes, count=10_000):
    """Simulations that have each run up to the first call of an episode that changes the state, and made it."""
    openings = []
    for episode in episodes:
        sim = world.start()
        for number, step in enumerate(episode.steps):
            sim.step(step.tool, step.arguments)
            if sim.state is not world.state:
                openings.append(episode.steps[max(0, number - 2) : number + 1])
                break
    tracemalloc.start()
    live = [world.start(seed=seed) for seed in range(count)]
    for number, sim in enumerate(live):
        for step in openings[number % len(openings)]:
            sim.step(step.tool, step.arguments)
    used = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    return used / 1e6


def against_real(world, episodes, scratch):
    real = []
    for number, episode in enumerate(episodes[:5]):
        env = {"MEMORY_FILE_PATH": str(scratch / f"memory{number}.jsonl")}
        start = time.perf_counter()
        server = simlayer.connect(["node", str(SERVER)], env=env)
        run(server, episode)
        real.append(time.perf_counter() - start)
        server.close()
    simulated = [min(timeit.repeat(lambda e=e: run(world.start(), e), number=1, repeat=5)) for e in episodes[:5]]
    return sum(real) / 5, sum(simulated) / 5


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("splits", type=Path)
    splits = sorted(path.parent for path in parser.parse_args().splits.glob("*/train.jsonl"))
    results, worlds, held_out = {}, {}, {}
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        for split in splits:
            print(f"learning {split.name}", file=sys.stderr)
            seconds = learn(split, scratch / split.name)
            world = worlds[split.name] = simlayer.load(scratch / split.name)
            episodes = held_out[split.name] = simlayer.read_episodes(split / "test.jsonl")
            row = {"learn_s": seconds, "rule_steps_per_s": rule_steps_a_second(world, episodes)}
            if split.name in ("memory", "tickets"):
                row["tenfold_ratio"] = (
                    learn(split, scratch / "x" / split.name, tenfold(split, scratch / "x.jsonl")) / seconds
                )
            results[split.name] = row
        airline = worlds["airline"]
        sim = airline.start()
        run(sim, held_out["airline"][0])
        copy_ms = min(timeit.repeat(lambda: json.loads(json.dumps(airline.state)), number=1, repeat=3)) * 1e3
        results["airline"] |= {
            "start_ms": timeit.timeit(airline.start, number=1000),
            "fork_ms": timeit.timeit(sim.fork, number=1000),
            "copying_the_state_ms": copy_ms,
            "10000_live_mb": live_megabytes(airline, held_out["airline"]),
        }
        real, simulated = against_real(worlds["memory"], held_out["memory"], scratch)
        results["memory"] |= {"real_episode_ms": real * 1e3, "episode_ms": simulated * 1e3, "speedup": real / simulated}
    for name, row in results.items():
        print(
            f"{name:12}",
            "  ".join(f"{key} {value:,.4g}" if value < 1000 else f"{key} {value:,.0f}" for key, value in row.items()),
        )
    if slow := [name for name, row in results.items() if row["learn_s"] > 60]:
        sys.exit(f"over a minute to learn: {', '.join(slow)}")


if __name__ == "__main__":
    main()
