"""What faults add to a simulated step, as a ratio to the same steps without any.

python benchmarks/fault_overhead.py
"""

import tempfile
import time
from pathlib import Path

import simlayer

CALLS = [("add_note", {"text": "a note"}), ("list_notes", {})] * 10
EPISODES, ROUNDS = 50, 15
CASES = {"no faults": [], "one that never fires": [{"kind": "error", "rate": 0}], "mild": "mild", "harsh": "harsh"}


def microseconds_a_step(world, faults):
    start = time.process_time()
    for seed in range(EPISODES):
        sim = world.start(seed=seed, faults=faults)
        for call in CALLS:
            sim.step(*call)
    return (time.process_time() - start) / EPISODES / len(CALLS) * 1e6


def main():
    with tempfile.TemporaryDirectory() as folder:
        starter = Path(simlayer.__file__).parent / "domains/mcp/starter.yaml"
        (Path(folder) / "world.yaml").write_bytes(starter.read_bytes())
        world = simlayer.load(folder)
    rounds = [{name: microseconds_a_step(world, faults) for name, faults in CASES.items()} for _ in range(ROUNDS)]
    best = {name: min(each[name] for each in rounds) for name in CASES}
    for name, cost in best.items():
        print(f"{name:22} {cost:6.1f} µs a step  {cost / best['no faults']:.2f}x")


if __name__ == "__main__":
    main()
