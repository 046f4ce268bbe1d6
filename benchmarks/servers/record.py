"""Record published MCP servers under seeded, agent-like use, as splits to learn from and to score on.

    python benchmarks/servers/record.py OUT [NAME...]

Writes OUT/NAME/train.jsonl and test.jsonl. Each episode has its own seed, server process and empty home folder.
The servers are installed under .tools/ on first use; they need git and npm.

A driver is a module with:
    REGISTRY, PINS, PROGRAM   what to install, and the program to start
    VOLATILE                  a regular expression for clock times and hashes in replies, or None
    prepare(folder)           lays out the working folder; returns the VOLATILE matches that every episode shares
    calls(rng)                yields (tool, arguments) without end, and is sent each reply's text
"""

import argparse
import random
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from types import ModuleType

import git_driver
import taskmanager_driver
import todo_driver

import simlayer

DRIVERS = {"git": git_driver, "taskmanager": taskmanager_driver, "todo": todo_driver}
SEEDS = {"train": range(40), "test": range(1000, 1020)}
STEPS = 16
TOOLS = Path(__file__).resolve().parents[2] / ".tools"


def install(name: str, driver: ModuleType) -> Path:
    """The server's program. The stamp holds the pins, as in tests/setup, so a changed pin installs again."""
    folder, pins = TOOLS / f"mcp-{name}", " ".join(driver.PINS)
    stamp, from_npm = folder / ".pins", driver.REGISTRY == "npm"
    if not stamp.exists() or stamp.read_text().strip() != pins:
        print(f"Installing {pins} in {folder}", file=sys.stderr)
        folder.mkdir(parents=True, exist_ok=True)
        if from_npm:
            flags = ["--silent", "--no-audit", "--no-fund", "--no-package-lock", "--ignore-scripts"]
            subprocess.run(["npm", "install", *flags, "--prefix", folder, *driver.PINS], check=True)
        else:
            subprocess.run([sys.executable, "-m", "venv", folder], check=True)
            subprocess.run([folder / "bin/pip", "install", "--quiet", *driver.PINS], check=True)
        stamp.write_text(pins + "\n")
    return folder / ("node_modules/.bin" if from_npm else "bin") / driver.PROGRAM


def play(driver: ModuleType, program: Path, seed: int, path: Path) -> tuple[int, int]:
    """Write an episode to `path`. Counts the replies with a volatile value, and those that show one first."""
    holding = first = 0
    with tempfile.TemporaryDirectory() as home:
        work = Path(home, "work")
        work.mkdir()
        shared, seen = driver.prepare(work), set()
        env = {"HOME": home, "XDG_CONFIG_HOME": home, "LC_ALL": "C.UTF-8", "TZ": "UTC", **getattr(driver, "ENV", {})}
        with simlayer.record(simlayer.connect([program], env=env, cwd=work), path) as server:
            calls, text = driver.calls(random.Random(seed)), None
            for _ in range(STEPS):
                text = server.step(*calls.send(text)).text
                values = set(re.findall(driver.VOLATILE, text)) - shared if driver.VOLATILE else set()
                holding += bool(values)
                first += bool(values - seen)
                seen |= values
    return holding, first


def record(name: str, out: Path) -> None:
    driver = DRIVERS[name]
    program = install(name, driver)
    (out / name).mkdir(parents=True, exist_ok=True)
    for part, seeds in SEEDS.items():
        counts = []
        # Starting a server is most of an episode's time, so two run at once.
        with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(2) as pool:
            logs = [Path(scratch, f"{seed}.jsonl") for seed in seeds]
            for count in pool.map(partial(play, driver, program), seeds, logs):
                counts.append(count)
                if len(counts) % 10 == 0:
                    print(f"{name} {part}: {len(counts)}/{len(seeds)} episodes", file=sys.stderr)
            episodes = [episode for log in logs for episode in simlayer.read_episodes(log)]
        simlayer.write_episodes(out / name / f"{part}.jsonl", episodes)
        replies = len(seeds) * STEPS
        holding, first = (sum(column) / replies for column in zip(*counts, strict=True))
        print(f"{name} {part}: {replies} replies, {holding:.1%} hold a time or hash, {first:.1%} show one first")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("out", type=Path, metavar="OUT")
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"{', '.join(DRIVERS)}; all by default")
    options = parser.parse_args()
    if unknown := set(options.names) - set(DRIVERS):
        parser.error(f"unknown server {min(unknown)!r}; choose from {', '.join(DRIVERS)}")
    for chosen in options.names or DRIVERS:
        record(chosen, options.out)
