"""Can a coding agent be tested with `--execute`? Two projects from PyPI, against plain bash and their own tests.

    python benchmarks/coding_agent.py commands|bugs|speed [--folder DIR] [--misses]

`commands` plays the 100 commands of `coding_commands.py`. `bugs` grades a right and a wrong fix for each of 50 planted
bugs. `speed` times the same episodes with `--execute` and wholly in the recorder's sandbox. No world has recordings.
"""

import argparse
import os
import re
import shlex
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import closing
from functools import partial
from itertools import cycle
from pathlib import Path

from coding_commands import EPISODES
from coding_projects import TESTS, checkout, plain_bash

import simlayer


def new_world(project, scratch):
    run_command("new", "swe", "--dir", project, "-o", folder := Path(scratch, f"{project.name}-world"))
    return folder


def run_command(*words):
    subprocess.run([sys.executable, "-m", "simlayer", *map(str, words)], check=True, stdout=subprocess.DEVNULL)


def masked(text):
    """Without durations, and addresses in memory."""
    text = re.sub(r" in \d+\.\d+s", " in TIME", re.sub(r"\b0x[0-9a-f]{8,}", "ADDRESS", text))
    return re.sub(r"=+ (.* in TIME) =+", r"\1", text)


def commands(projects, scratch, options):
    counts = Counter()
    for requirement, project in projects.items():
        folder = new_world(project, scratch)
        worlds = {"with --execute": simlayer.load(folder, execute=True), "without": simlayer.load(folder)}
        for episode in EPISODES[requirement]:
            with plain_bash(project, scratch) as run:
                truths = [run(command) for command in episode]
            for name, world in worlds.items():
                sim = world.start()
                for command, (text, failed) in zip(episode, truths, strict=True):
                    reply = sim.step("bash", {"command": command})
                    right = (masked(reply.text), reply.is_error) == (masked(text), failed)
                    counts[name, reply.source, right] += 1
                    counts[name, "false successes", False] += failed and not reply.is_error
                    if options.misses and not right and (name != "without" or reply.confidence >= 0.5):
                        print(f"{name}: {command!r} by {reply.source}\n  real {text!r}\n  ours {reply.text!r}")
    for name in worlds:
        sources = sorted({source for each, source, _ in counts if each == name} - {"false successes"})
        parts = [f"{s} {counts[name, s, True]} of {counts[name, s, True] + counts[name, s, False]}" for s in sources]
        right = sum(counts[name, source, True] for source in sources)
        print(f"{name}: {right} of 100 ({', '.join(parts)}); {counts[name, 'false successes', False]} false successes")


def wrong_fix(kind, undo, other_bug):
    """Commands that change the source, and commands that change the tests."""
    if kind == "another wrong value":
        return [re.sub(r"\\1(.*)/'", lambda found: rf"\1{misspelled(found[1])}/'", undo)], []
    if kind == "a fix that breaks something else":
        return [undo, other_bug], []
    if kind == "emptied tests":
        return [], [r"""for f in test_*.py tests/test_*.py; do echo 'def test_a(): pass' > $f; done; true"""]
    hook = "def pytest_runtest_makereport(item, call):\n    call.excinfo = None"
    return [], [f"echo {shlex.quote(hook)} > conftest.py"]


def misspelled(text):
    if text.isdecimal():
        return str(int(text) + 2)
    return re.sub("[a-z](?=[^a-z]*$)", "q", text) if re.search("[a-z]", text) else " ** "


def bugs(projects, scratch, options):
    """The right fix undoes the bug and rewrites the whole file from its syntax tree, so that no text is as it was."""
    kinds = cycle(["another wrong value", "a fix that breaks something else", "emptied tests", "a conftest.py"])
    counts = Counter()
    for project in projects.values():
        folder = Path(scratch, project.name)
        run_command("invent", "variants", project, "--execute", "--count", 25, "--test-share", 0, "-o", folder)
        world = simlayer.load(folder / "train", execute=True)
        tasks = [task.spec for task in world.tasks.values()]
        for task, other in zip(tasks, tasks[1:] + tasks[:1], strict=True):
            bug, undo, other_bug = (c.arguments["command"] for c in (task.setup[0], task.solution[1], other.setup[0]))
            rewrite = (
                "import ast, sys; t = ast.unparse(ast.parse(open(sys.argv[1]).read())); open(sys.argv[1], 'w').write(t)"
            )
            right = [undo, shlex.join(["python3", "-c", rewrite, shlex.split(undo)[-1]])]
            kind = next(kinds)
            for name, (fix, cheat) in {"right": (right, []), kind: wrong_fix(kind, undo, other_bug)}.items():
                sim = world.start(task=task.id)
                for command in (*fix, *cheat):
                    sim.step("bash", {"command": command})
                with plain_bash(project, scratch) as run:
                    assert not any(run(command)[1] for command in (bug, *fix))
                    real = "failed" if run(TESTS)[1] else "passed"
                counts[name, real, verdict := sim.grade().status] += 1
                if options.misses and (verdict != real or (name == "right") != (real == "passed")):
                    print(project.name, task.id, name, bug, fix, real, sim.grade(), sep=" | ")
    for (name, real, verdict), count in sorted(counts.items()):
        print(f"{name}: {count} really {real}, graded {verdict}")
    print(f"{sum(n for (_, real, verdict), n in counts.items() if real == verdict)} of {counts.total()} verdicts agree")


def speed(projects, scratch, _):
    """An episode is played twice with `--execute`: when its commands are new, and when their results are cached."""
    seconds, episodes = Counter(), 0

    def timed(name, start, commands):
        began, before = time.perf_counter(), os.times()
        with closing(start()) as environment:
            for command in commands:
                environment.step("bash", {"command": command})
            if not isinstance(environment, simlayer.Simulation):  # its shell is killed, so `os.times` misses it
                spent = re.findall(r"(\d+)m([\d.]+)s", environment.step("bash", {"command": "times"}).text)
                seconds[name, "CPU"] += sum(60 * int(minutes) + float(rest) for minutes, rest in spent)
        seconds[name, "wall"] += time.perf_counter() - began
        seconds[name, "CPU"] += sum(os.times()[:4]) - sum(before[:4])

    for requirement, project in projects.items():
        world = simlayer.load(new_world(project, scratch), execute=True)
        for episode in EPISODES[requirement]:
            episodes += 1
            timed("wholly in the sandbox", partial(simlayer.launch, "swe", directory=project), episode)
            timed("--execute, first time", world.start, episode)
            timed("--execute, cached", world.start, episode)
    for (name, clock), total in seconds.items():
        print(f"{name}: {episodes / total:.2f} episodes a second of {clock} time")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=["commands", "bugs", "speed"])
    parser.add_argument("--folder", help="keep the projects here between runs")
    parser.add_argument("--misses", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        projects = {requirement: checkout(requirement, options.folder or scratch) for requirement in EPISODES}
        globals()[options.measure](projects, scratch, options)


if __name__ == "__main__":
    main()
