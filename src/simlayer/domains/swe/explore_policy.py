"""An explorer that works as a careless programmer would: it looks around, edits, runs the tests, and often undoes."""

import posixpath
import re
import shlex
from random import Random
from typing import Final

from simlayer.core.records import Action, Episode, Step
from simlayer.domains.swe.file_tools import numbered
from simlayer.domains.swe.style import WINDOW
from simlayer.domains.terminal import files

_NAMES: Final = ("notes.txt", "scratch.py", "check.py", "docs/todo.md", "missing.py")
_SCRIPTS: Final = ("print(sum(range({n})))\n", "import sys\nsys.exit({n} % 3)\n", "LIMIT = {n}\nprint(LIMIT / 0)\n")
_SWAPS: Final = ((" + ", " - "), (" - ", " + "), (" == ", " != "), (" < ", " <= "), (" > ", " >= "), ("True", "False"))
_COMMANDS: Final = (
    *("cat {path}", "cat -n {path}", "head -n {n} {path}", "tail -n {n} {path}", "sed -n '{n},{m}p' {path}"),
    *("grep -n {word} {path}", "grep -c {word} {path}", "wc -l {path}", "ls {folder}", "ls", "pwd"),
    *("find . -name '*{ending}' | sort", "grep -rIl {word} . | sort", "cat {name}", "rm {name}", "cp {path} {name}"),
    *("sed -i 's/{word}/{word}_old/' {path}", "echo '# {word}' >> {path}", "python3 {name}"),
)
_TESTS: Final = {
    "Cargo.toml": "cargo test -q",
    "go.mod": "go test ./...",
    "package.json": "npm test",
    "pytest.ini": "python3 -B -m pytest -q -p no:cacheprovider",
    "conftest.py": "python3 -B -m pytest -q -p no:cacheprovider",
}


def random_action(random: Random, episode: Episode) -> Action:
    """Each episode keeps to the tools of one agent."""
    state = episode.state or {}
    paths = sorted(path for path, value in state.get("files", {}).items() if isinstance(value, str) and value)
    here = str(state.get("cwd") or files.DEFAULT_CWD)
    tests = next((run for name, run in _TESTS.items() if any(p.endswith(f"/{name}") for p in paths)), None)
    path = random.choice(paths or [f"{here}/README.md"])
    word = random.choice(re.findall(r"[A-Za-z_]{4,20}", state.get("files", {}).get(path, "")) or ["main"])
    n, name = random.randint(1, 20), random.choice(_NAMES)
    steps = episode.steps
    capital = steps[0].tool[0].isupper() if steps else random.random() < 0.6
    shell, chance = "Bash" if capital else "bash", random.random()
    changed = bool(steps) and steps[-1].tool in ("Edit", "edit") and not steps[-1].is_error
    if chance < (0.6 if changed else 0.1):
        return Action(shell, {"command": tests or "python3 -B -m unittest"})
    if (undo := _undo(steps)) and random.random() < 0.5:
        return undo
    if steps and (edit := _edit(random, steps[-1])) and random.random() < 0.6:
        return edit
    if random.random() < 0.3:
        short, ending = posixpath.relpath(path, here), re.sub(r"[^.\w]", "", posixpath.splitext(path)[1])
        places = {"path": shlex.quote(short), "folder": shlex.quote(posixpath.dirname(short) or "."), "name": name}
        return Action(
            shell, {"command": random.choice(_COMMANDS).format(word=word, n=n, m=n + 9, ending=ending, **places)}
        )
    script = random.choice(_SCRIPTS).format(n=n)
    return random.choice(_named(path, f"{here}/{name}", word, n, script) if capital else _viewed(path, name, word, n))


def _named(path: str, other: str, word: str, n: int, script: str) -> list[Action]:
    return [
        *[Action("Read", {"file_path": path})] * 4,
        Action("Read", {"file_path": path, "offset": n, "limit": 10}),
        Action("Read", {"file_path": other}),
        Action("Write", {"file_path": other, "content": script}),
        Action("Edit", {"file_path": path, "old_string": word, "new_string": word.upper()}),
        Action("Glob", {"pattern": f"**/*{posixpath.splitext(path)[1]}"}),
        Action("Grep", {"pattern": word}),
        Action("Grep", {"pattern": word, "output_mode": "content", "-C": n % 3}),
    ]


def _viewed(path: str, other: str, word: str, n: int) -> list[Action]:
    return [
        *[Action("open", {"path": path})] * 4,
        Action("open", {"path": other}),
        Action("goto", {"line_number": 3 * n}),
        Action("scroll_down", {}),
        Action("create", {"filename": other}),
        Action("find_file", {"file_name": posixpath.basename(path)}),
        Action("search_dir", {"search_term": word}),
        Action("search_file", {"search_term": word}),
    ]


def _edit(random: Random, step: Step) -> Action | None:
    """A small change to one of the lines that a step showed."""
    if step.tool == "Read" and (shown := numbered(step.observation)):
        rows = list(enumerate(shown[1], shown[0] + 1))
    elif step.tool == "open" and WINDOW.search(step.observation):
        rows = [(int(number), line) for number, line in re.findall(r"^(\d+):(.*)", step.observation, re.MULTILINE)]
    else:
        return None
    number, line = random.choice([row for row in rows if row[1].strip()] or [(1, "")])
    swapped = [line.replace(old, new, 1) for old, new in _SWAPS if old in line]
    new = random.choice([*swapped * 4, f"{line}  # checked", f"{line}\n", line.lstrip(), f"{line})"])
    if step.tool == "Read":
        return Action("Edit", {"file_path": step.arguments["file_path"], "old_string": line, "new_string": new})
    by_number = {"replacement_text": new, "start_line": number, "end_line": number}
    return Action("edit", random.choice([by_number, {"search": line, "replace": new}]))


def _undo(steps: list[Step]) -> Action | None:
    """The inverse of an edit that the tests have just been run on."""
    if len(steps) < 2 or steps[-2].is_error or "command" not in steps[-1].arguments:
        return None
    tool, done = steps[-2].tool, steps[-2].arguments
    old, new = ("old_string", "new_string") if tool == "Edit" else ("search", "replace")
    return Action(tool, done | {old: done[new], new: done[old]}) if old in done else None
