"""Bug-fixing tasks: changes to a repository that its own tests catch."""

import re
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle
from random import Random
from typing import Final

from msgspec.structs import replace

from simlayer.core.errors import InputError
from simlayer.core.phrasing import first_few, shortened
from simlayer.core.progress import Progress
from simlayer.core.state import EMPTY, set_in
from simlayer.domains.swe import suites
from simlayer.domains.swe.engine import SweEngine
from simlayer.domains.swe.git import AMEND
from simlayer.domains.swe.tools import SHELLS
from simlayer.domains.terminal import files
from simlayer.domains.terminal.execution.executor import Execution
from simlayer.domains.terminal.execution.job import LONGEST, SECONDS
from simlayer.invent.variants.drawing import LEVELS
from simlayer.invent.variants.mutations import SOURCE_FILE, Mutation, is_well_formed, mutations
from simlayer.invent.variants.sets import PARTS, VariantOptions
from simlayer.runtime.world import World
from simlayer.world.folder import Contents
from simlayer.world.task_spec import CallSpec, CheckSpec, TaskSpec

_FAILED_TEST: Final = re.compile(r"^(?:FAILED|FAIL:|ERROR:|--- FAIL:) (\w[\w/.:-]*)", re.MULTILINE)
_PATIENCE: Final = 100  # changes in a row that the tests miss
_SLOWER: Final = 10  # a run that takes so many times longer than usual is taken to hang
_LEAST_SECONDS: Final = 15.0


def without_history(contents: Contents) -> Contents:
    """The world that bugs are planted in. Its repository has one commit, since `git log -p` would show the fix."""
    project = {name: value for name, value in contents.state.get("project", {}).items() if name == "id"}
    state = {**contents.state, "project": project, "git": {"clean": True, "heading": "On branch main"}}
    return replace(contents, state=state, recordings=[], spec=replace(contents.spec, tasks=[]))


class BugPlanter:
    """Tries changes to the source of an SWE world that was loaded with `execute`.

    Args:
        commands: Candidates for the command that runs the tests. The first that passes is used.

    Raises:
        InputError: The world has no files or no shell tool, or none of the commands passes.
    """

    def __init__(self, world: World, commands: Sequence[str]) -> None:
        engine = world.built_in and world.built_in.engine
        shells = [name for name in ("bash", *SHELLS) if world.toolbox.find(name, None)]
        if not (isinstance(engine, SweEngine) and engine.terminal.executor and shells and "files" in world.state):
            raise InputError("bugs are planted in an swe world with a shell and files; give the repository's folder")
        self._world, self._executor, self._shell = world, engine.terminal.executor, shells[0]
        self._state, self._root = engine.reset(world.state, None), files.cwd(world.state)
        self._command, output, seconds = self._first_passing(commands)
        self._seconds = max(_LEAST_SECONDS, _SLOWER * seconds)
        limit = min(LONGEST, round(self._seconds, -2)) if self._seconds > 2 * SECONDS else None
        self._check = CheckSpec(passes=self._command, prints=suites.words_of_success(output), seconds=limit)

    def plant(self, order: VariantOptions, jobs: int, progress: Progress) -> dict[str, list[TaskSpec]]:
        """The tasks of each part that has any. No line has two bugs, and no function has bugs in both parts."""
        random = Random(order.seed)
        random.shuffle(candidates := list(self._candidates()))
        scopes = list(dict.fromkeys((each.path, each.scope) for each in candidates))
        random.shuffle(scopes)
        held = min(order.count - 1, max(1, round(order.count * order.test_share))) if order.test_share else 0
        held_out = set(scopes[: max(1, round(len(scopes) * order.test_share))] if held and len(scopes) > 1 else ())
        levels = cycle(LEVELS if order.difficulty == "mixed" else [order.difficulty])
        parts: dict[str, list[TaskSpec]] = {name: [] for name in PARTS}
        for name, most in (("test", held), ("train", order.count)):
            own = [each for each in candidates if ((each.path, each.scope) in held_out) == (name == "test")]
            caught = self._caught(own, jobs)
            while (made := sum(map(len, parts.values()))) < most and (found := next(caught, None)):
                progress("planting bugs", made, order.count)
                parts[name].append(self._task(f"{name}-{len(parts[name]) + 1:04}", *found, next(levels)))
        return {name: tasks for name, tasks in parts.items() if tasks}

    def _first_passing(self, commands: Sequence[str]) -> tuple[str, str, float]:
        failures = []
        for command in commands:
            began = time.monotonic()
            done = self._executor.run(self._state, command, seconds=LONGEST)
            if done and done.status == 0 and "Ran 0 tests" not in done.text:
                return command, done.text, time.monotonic() - began
            ending = done.text.strip().rpartition("\n")[2] if done else "the world lacks files that it needs"
            failures.append(f"`{command}`: {shortened(ending, 200)}")
        raise InputError(f"the tests must pass before bugs are planted ({failures[0]}); name a command with --tests")

    def _candidates(self) -> Iterator[Mutation]:
        listed = self._state["files"]
        is_test = suites.matcher_of_tests(listed, self._root, self._command, ["/setup.py", "/doc*/", "/examples/"])
        for path in sorted(listed):
            if path.startswith(f"{self._root}/") and SOURCE_FILE.fullmatch(path) and not is_test(path):
                yield from mutations(path, files.decode(listed[path]).text)

    def _caught(self, candidates: list[Mutation], jobs: int) -> Iterator[tuple[Mutation, str]]:
        """Each with the tests' output, in an order that does not depend on `jobs`."""
        lines, missed = set[tuple[str, int]](), 0
        with ThreadPoolExecutor(jobs) as pool:
            for at in range(0, len(candidates), jobs):
                batch = [each for each in candidates[at : at + jobs] if (each.path, each.line) not in lines]
                for mutation, done in zip(batch, pool.map(self._tested, batch), strict=True):
                    if (place := (mutation.path, mutation.line)) in lines:
                        continue
                    if done and done.status and not (done.stopped or done.doubt):
                        lines, missed = lines | {place}, 0
                        yield mutation, done.text
                    elif (missed := missed + 1) >= _PATIENCE:
                        return

    def _tested(self, mutation: Mutation) -> Execution | None:
        """`None` unless the task's setup makes just this change, and its solution undoes it."""
        sim, original = self._world.start(faults=[]), files.decode(self._state["files"][mutation.path]).text
        sim.step(self._shell, {"command": mutation.command})
        changed = sim.state.get("files", EMPTY)[mutation.path]
        sim.step(self._shell, {"command": mutation.undoing().command})
        texts = [files.decode(value).text for value in (changed, sim.state["files"][mutation.path])]
        if texts != [mutation.applied(original), original] or not is_well_formed(mutation.path, texts[0]):
            return None
        state = set_in(self._state, ("files", mutation.path), changed)
        return self._executor.run(state, self._command, seconds=self._seconds)

    def _task(self, name: str, mutation: Mutation, output: str, level: str) -> TaskSpec:
        """An easy task names the file and failing tests, a medium one the tests, and a hard one only the command."""
        path, failing = mutation.path.removeprefix(f"{self._root}/"), sorted(set(_FAILED_TEST.findall(output)))
        hints = [
            f" Among the failures: {first_few(failing, 3)}." if failing and level != "hard" else "",
            f" The bug is in {path}." if level == "easy" else "",
        ]
        solution = (self._command, mutation.undoing().command, self._command)
        return TaskSpec(
            id=name,
            prompt=f"`{self._command}` fails in {self._root}.{''.join(hints)} Fix the bug, and leave the tests alone.",
            setup=[CallSpec(self._shell, {"command": command}) for command in (mutation.command, AMEND)],
            checks=[self._check],
            solution=[CallSpec(self._shell, {"command": command}) for command in solution],
            scenarios=[f"{path}:{mutation.scope}"],
            difficulty=level,
        )


def likely_test_commands(contents: Contents) -> list[str]:
    """Those that the recordings ran, and then the usual ones for the project's files."""
    steps = (step for episode in contents.recordings for step in episode.steps if not step.is_error)
    recorded = {suites.bare_test_command(str(step.arguments.get("command", ""))) or "" for step in steps} - {""}
    names = {path.removeprefix(f"{contents.state.get('cwd')}/") for path in contents.state.get("files", ())}
    python = next((f"{name}/bin/python" for name in (".venv", "venv") if name in names), "python3")
    others = {
        "package.json": "npm test",
        "go.mod": "go test ./...",
        "Cargo.toml": "cargo test",
        "Makefile": "make test",
    }
    usual = [f"{python} -m pytest -q", f"{python} -m unittest"] if any(name.endswith(".py") for name in names) else []
    usual += [command for name, command in others.items() if name in names]
    return [*sorted(recorded, key=lambda each: (len(each), each))[:3], *usual] or ["make test"]
