"""The share of commands that the virtual shell answers exactly as real bash does: the text, and whether it failed.

    python benchmarks/shell_fidelity.py [--intercode FOLDER] [--misses]

Real bash runs under bubblewrap, with no network. A command that the shell declines to answer is a miss. bashkit with
its own tools and file system is measured beside it. `--misses` spoils the set for anyone who then changes the shell.
"""

import argparse
import json
import time
from collections import Counter
from pathlib import Path

import bashkit
from shell_commands import sequences

from simlayer.core.state import freeze
from simlayer.domains.terminal import files, shell
from simlayer.domains.terminal.real import RealTerminal


def intercode(folder):
    """Every command of every episode. The logs lack the files, so each begins in the first sequence's project."""
    project = next(sequences())[0]["files"]
    roots = ("testbed", "system", "workspace")  # where InterCode's tasks keep their files
    held = {f"/{root}{path.removeprefix('/project')}": file for root in roots for path, file in project.items()}
    for path in sorted(Path(folder).glob("*.json")):
        for episode in json.loads(path.read_text(encoding="utf-8")).values():
            yield {"cwd": "/testbed", "files": held, "env": {}}, episode["turn_history"]["actions"]


def plain_bashkit(state):
    bash = bashkit.Bash(cwd=state["cwd"], timeout_seconds=2)
    for path, entry in files.walk(state):
        if entry.type == "dir":
            bash.mkdir(path, recursive=True)
        elif entry.type == "symlink":
            bash.symlink(entry.target, path)
        else:
            bash.write_file(path, entry.text)
            bash.chmod(path, entry.mode)
    return bash


def measure(episodes, show_misses):
    counts, seconds = Counter(), Counter()
    for start, commands in episodes:
        state = files.validate(freeze(start))
        peer = plain_bashkit(state)
        with RealTerminal(start, timeout=5) as real:
            for command in commands:
                began = time.perf_counter()
                truth = real.step("bash", {"command": command})
                between = time.perf_counter()
                result = shell.run(state, command, now=time.time())
                seconds.update(real=between - began, virtual=time.perf_counter() - between)
                state, plain = result.state, peer.execute_sync(command)
                expected = (truth.text, truth.is_error)
                exact = not result.unknown and (result.text, result.status != 0) == expected
                counts.update(
                    {
                        "commands": 1,
                        "fail in real bash": truth.is_error,
                        "exact": exact,
                        "declined": bool(result.unknown),
                        "wrong": not exact and not result.unknown,
                        "wrong, and given as sure": not exact and result.sure,
                        "exact in plain bashkit": (plain.stdout + plain.stderr, plain.exit_code != 0) == expected,
                    }
                )
                if show_misses and not exact:
                    print(f"$ {command}\n  real {truth.text[:300]!r}\n  ours {result.unknown or result.text[:300]!r}")
    for name, count in counts.items():
        print(f"{name:26}{count:6}{count / counts['commands']:8.1%}")
    print(f"time of a command, as a share of the recorded real one's: {seconds['virtual'] / seconds['real']:.2f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--intercode", metavar="FOLDER", help="take the commands from InterCode's logs")
    parser.add_argument("--misses", action="store_true")
    options = parser.parse_args()
    measure(intercode(options.intercode) if options.intercode else sequences(), options.misses)
