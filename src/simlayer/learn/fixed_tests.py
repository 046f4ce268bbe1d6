"""The check for a recorded episode in which failing tests came to pass."""

import shlex

from simlayer.core.records import Episode
from simlayer.core.state import EMPTY, FrozenDict
from simlayer.domains.swe import calls, suites, tools
from simlayer.domains.terminal import files
from simlayer.domains.terminal.commands import Reach, outline
from simlayer.domains.terminal.files.tree import changed_paths
from simlayer.domains.terminal.snapshot import is_cache
from simlayer.runtime.replay import Replayer
from simlayer.runtime.world import World
from simlayer.world.task_spec import CheckSpec


def check_of_fix(world: World, episode: Episode) -> CheckSpec | None:
    """That a test command passes, if it failed before the episode's first edit and passed after its last.

    `None` too if the episode edited nothing but tests, since the check would restore them.
    """
    replayer = Replayer(world, episode)
    start = replayer.sim.sim_state.state
    first = seen = start.get("files", EMPTY)
    failed_at_first: set[str] = set()
    passing: dict[str, str] = {}  # the output of each command that has passed since the last edit
    edited: set[str] = set()
    for step in episode.steps:
        place = _way_there(start, replayer.sim.sim_state.state)
        replayer.follow(step)
        if step.tool not in tools.ALL:
            continue
        now, line = replayer.sim.sim_state.state.get("files", EMPTY), str(step.arguments.get("command", ""))
        writes = outline(line).reach == Reach.WRITES if step.tool in tools.SHELLS else calls.writes(step.action)
        # A new file, such as a script that reproduces the bug, does not change what the tests do.
        changed = {path for path in changed_paths(seen, now) if path in seen and not is_cache(path)} if writes else ()
        if changed:
            edited, passing = edited.union(changed), {}
        seen = now
        if step.tool not in tools.SHELLS or (command := suites.bare_test_command(line)) is None:
            continue
        is_own_status = line.strip().removesuffix(" 2>&1") == command
        if suites.shows_failure(step.observation) or (step.is_error and is_own_status):
            failed_at_first.update(() if edited else [place + command])
        elif not step.is_error and (is_own_status or suites.count_of_tests(step.observation)):
            passing[place + command] = step.observation
    if (command := next((each for each in reversed(passing) if each in failed_at_first), None)) is None:
        return None
    is_test = suites.matcher_of_tests(first, files.cwd(start), command)
    if all(map(is_test, edited)):
        return None
    added_tests = any(is_test(path) and not is_cache(path) for path in changed_paths(first, seen))
    return CheckSpec(passes=command, prints=None if added_tests else suites.words_of_success(passing[command]))


def _way_there(start: FrozenDict, state: FrozenDict) -> str:
    """The beginning of a command line that enters the virtual environment and the directory of a later state."""
    was, environment = (each.get("env", EMPTY).get("VIRTUAL_ENV") for each in (start, state))
    steps = [f"source {shlex.quote(f'{environment}/bin/activate')}"] if environment not in (was, None) else []
    steps += [f"cd {shlex.quote(files.cwd(state))}"] if files.cwd(state) != files.cwd(start) else []
    return "".join(f"{step} && " for step in steps)
