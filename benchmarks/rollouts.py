"""Episodes a second on the real memory server and in simulation, on one worker and on two.

    python benchmarks/rollouts.py SPLITS [--seconds 10]

A world is learned from the memory split. An episode starts a new server or simulation, and makes the calls of a
held-out one. The workers are those of `explore --jobs`. It needs `make tools`.
"""

import argparse
import os
import sys
import tempfile
import time
from collections import deque
from contextlib import closing
from functools import cache, partial
from itertools import count
from pathlib import Path

import simlayer
from simlayer.learn.learner import learn_folder
from simlayer.workers.pools import in_order, open_pool

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests/helpers"))
import mcp_programs

load, episodes_in = cache(simlayer.load), cache(simlayer.read_episodes)


def play(environment, held_out, number):
    episodes = episodes_in(held_out)
    with closing(environment):
        return len([environment.step(step.tool, step.arguments) for step in episodes[number % len(episodes)].steps])


def real(held_out, number):
    with tempfile.TemporaryDirectory() as folder:
        return play(simlayer.connect(mcp_programs.memory(Path(folder, "memory.jsonl"))), held_out, number)


def simulated(world, held_out, number):
    return play(load(world).start(seed=number), held_out, number)


def rate(work, workers, seconds):
    with closing(open_pool(workers)) as pool:
        list(in_order(pool, work, range(2 * workers)))  # each worker starts, and loads the world
        began = time.perf_counter()
        with closing(in_order(pool, work, count())) as results:
            for done, _ in enumerate(results, 1):
                if (spent := time.perf_counter() - began) > seconds:
                    return done / spent
    return None


def cpu_seconds():
    """Of this process, and of the servers that it has started and closed."""
    return time.process_time() + sum(os.times()[2:4])


def cpu_per_episode(work, episodes):
    """In the worker and in the process that gives it work. Other load on the machine moves this less than `rate`."""
    with closing(open_pool(1)) as pool:
        list(in_order(pool, work, range(2)))
        began = pool.call(cpu_seconds) + time.process_time()
        deque(in_order(pool, work, range(episodes)), maxlen=0)
        return (pool.call(cpu_seconds) + time.process_time() - began) / episodes


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("splits", type=Path)
    parser.add_argument("--seconds", type=float, default=10)
    options = parser.parse_args()
    held_out = options.splits / "memory/test.jsonl"
    steps = [len(episode.steps) for episode in episodes_in(held_out)]
    print(f"{sum(steps) / len(steps):.0f} calls in an episode")
    with tempfile.TemporaryDirectory() as folder:
        learn_folder([options.splits / "memory/train.jsonl"], world := Path(folder, "world"))
        for workers in (1, 2):
            slow = rate(partial(real, held_out), workers, options.seconds)
            fast = rate(partial(simulated, world, held_out), workers, options.seconds)
            print(
                f"{workers} worker(s): real {slow:.1f} a second, simulated {fast:,.0f}: {fast / slow:.0f} times as many"
            )
        slow = cpu_per_episode(partial(real, held_out), 20)
        fast = cpu_per_episode(partial(simulated, world, held_out), 4000)
        print(f"CPU an episode: real {slow * 1e3:.0f} ms, simulated {fast * 1e3:.2f}: {slow / fast:.0f} times as much")


if __name__ == "__main__":
    main()
