"""Record published servers under seeded, agent-like use, as splits to learn from and to score on.

    python benchmarks/servers/record.py OUT [NAME...]

Writes OUT/NAME/train.jsonl and test.jsonl. Each episode has its own seed.
The servers are installed under .tools/ on first use; they need git and npm.

A driver is a module with:
    REGISTRY, PINS, PROGRAM   what to install, and the program to start, with its ARGUMENTS if it has any
    calls(rng)                yields (tool, arguments) without end, and is sent each reply's text
and either of:
    prepare(folder)           lays out the working folder of an MCP server, which is started for each episode
    service(program, folder)  a context that runs a back end for all episodes, and gives a function to connect to it
"""

import argparse
import random
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path
from types import ModuleType

import assistant_driver
import cadence_driver
import crm_driver
import git_driver
import mlflow_driver
import pocketbase_driver
import redis_driver
import taskmanager_driver
import todo_driver
from rich.progress import track

import simlayer

DRIVERS = {
    "git": git_driver,
    "taskmanager": taskmanager_driver,
    "todo": todo_driver,
    "redis": redis_driver,
    "mlflow": mlflow_driver,
    "assistant": assistant_driver,
    "cadence": cadence_driver,
    "pocketbase": pocketbase_driver,
    "crm": crm_driver,
}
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


@contextmanager
def fresh_server(driver: ModuleType, program: Path) -> Iterator[simlayer.Environment]:
    with tempfile.TemporaryDirectory() as home:
        work = Path(home, "work")
        work.mkdir()
        driver.prepare(work)
        env = {"HOME": home, "XDG_CONFIG_HOME": home, "LC_ALL": "C.UTF-8", "TZ": "UTC", **getattr(driver, "ENV", {})}
        with closing(simlayer.connect([program, *getattr(driver, "ARGUMENTS", ())], env=env, cwd=work)) as server:
            yield server


def play(driver: ModuleType, server: simlayer.Environment, seed: int, path: Path) -> None:
    """Append an episode to `path`."""
    with simlayer.record(server, path) as recording:
        calls, text = driver.calls(random.Random(seed)), None
        for _ in range(STEPS):
            text = recording.step(*calls.send(text)).text


def record(name: str, out: Path) -> None:
    driver = DRIVERS[name]
    program = install(name, driver)
    (out / name).mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        connect = partial(fresh_server, driver, program)
        if hasattr(driver, "service"):
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            connect = stack.enter_context(driver.service(program, folder))
        for part, seeds in SEEDS.items():
            (path := out / name / f"{part}.jsonl").unlink(missing_ok=True)
            for seed in track(seeds, f"{name} {part}"):
                with connect() as server:
                    play(driver, server, seed, path)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("out", type=Path, metavar="OUT")
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"{', '.join(DRIVERS)}; all by default")
    options = parser.parse_args()
    if unknown := set(options.names) - set(DRIVERS):
        parser.error(f"unknown server {min(unknown)!r}; choose from {', '.join(DRIVERS)}")
    for chosen in options.names or DRIVERS:
        record(chosen, options.out)
