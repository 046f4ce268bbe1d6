"""Whether a terminal's write costs what it changes: the CPU time of 10,000 steps on a growing tree, against 1,000.

    python benchmarks/terminal_growth.py [terminal] [swe]

Every step makes a file, and every other step also reads an earlier one. Equal steps would give a ratio of 10.
"""

import sys
import tempfile
import time
from pathlib import Path

import simlayer

LAYOUTS = {"one folder": lambda number: "notes", "100 files a folder": lambda number: f"notes/{number // 100}"}
SHORT, LONG = 1_000, 10_000


def cpu_seconds(world, folder_of, steps):
    sim, began = world.start(state={"files": {"/project/README": ""}}, strict=True), time.process_time()
    for number in range(steps):
        command = f"mkdir -p {folder_of(number)} && echo {number} > {folder_of(number)}/{number}.txt"
        earlier = f"; cat {folder_of(number // 2)}/{number // 2}.txt" if number % 2 else ""
        reply = sim.step("bash", {"command": command + earlier})
        assert reply.text == (f"{number // 2}\n" if earlier else ""), reply
    return time.process_time() - began


def main():
    for domain in sys.argv[1:] or ("terminal", "swe"):
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "world.yaml").write_text(f"format: 1\ndomain: {domain}\n")
            world = simlayer.load(folder)
        for name, folder_of in LAYOUTS.items():
            cpu_seconds(world, folder_of, 50)  # starts the interpreters
            short, long = (cpu_seconds(world, folder_of, steps) for steps in (SHORT, LONG))
            print(f"{domain}, {name}: {short:.2f} s and {long:.2f} s, {long / short:.1f} times as long", flush=True)


if __name__ == "__main__":
    main()
