"""The `passes` check: a command succeeds on the final files, with the tests as they were at the start."""

from collections.abc import Callable
from functools import partial
from typing import Final

from simlayer.core.jsontext import JsonObject
from simlayer.core.phrasing import first_few, shortened
from simlayer.core.state import EMPTY, FrozenDict, freeze, get_in, set_in
from simlayer.domains.engine import NOTES
from simlayer.domains.swe import suites
from simlayer.domains.swe.engine import SweEngine
from simlayer.domains.terminal import files
from simlayer.domains.terminal.engine import TerminalEngine
from simlayer.domains.terminal.execution.disk_image import EXECUTION_NOTES
from simlayer.domains.terminal.execution.executor import Execution, Executor
from simlayer.domains.terminal.execution.job import SECONDS
from simlayer.domains.terminal.notes import notes_of
from simlayer.domains.terminal.recalling import recorded_alone
from simlayer.domains.terminal.snapshot import is_cache
from simlayer.faults.fault import listed
from simlayer.storage.document import SpecError
from simlayer.tasks.check_registry import Check, CheckSetup, FinishedEpisode, Inconclusive, register_check
from simlayer.tasks.checks import says
from simlayer.tasks.context import RESTS_ON, Finding
from simlayer.world.built_in import BuiltIn
from simlayer.world.doubt import SURE
from simlayer.world.task_spec import CheckSpec

_NOT_FOUND: Final = 127


@register_check("passes")
def _passes(setup: CheckSetup) -> Check:
    built_in = setup.world.built_in
    engine = built_in and (built_in.engine.terminal if isinstance(built_in.engine, SweEngine) else built_in.engine)
    if built_in is None or not isinstance(engine, TerminalEngine):
        raise SpecError(["passes"], f"it runs a command, and the {setup.world.domain} domain has no shell")
    try:
        suites.matcher_of_tests({}, "/", "", listed(setup.spec.restore))
    except ValueError as error:
        raise SpecError(["restore"], f"{error}; write patterns as in .gitignore") from None
    return Check(f"`{setup.spec.passes}` passes", partial(_run, setup.spec, built_in, engine.executor))


def _run(spec: CheckSpec, built_in: BuiltIn, executor: Executor | None, episode: FinishedEpisode) -> Finding:
    """The command meets the directory, variables and functions of the start, so that setting them earns nothing."""
    command, final = str(spec.passes), episode.state
    start = built_in.reset(episode.played[0].initial_state if episode.played else freeze(episode.before), None)
    end = episode.played[1].state if episode.played else freeze(final)
    begun = episode.before.get("files", EMPTY)
    is_test = suites.matcher_of_tests(begun, files.cwd(start), command, listed(spec.restore))
    kept, undone = suites.restored(begun, final.get("files", EMPTY), is_test)
    undone = [path for path in undone if not is_cache(path)]
    if notes_of(start).partial:  # the notes hold what is known of such files, and the episode's changes to them
        if undone or any(map(is_test, get_in(end, (NOTES, "swe", "was"), ()))):
            raise Inconclusive("the episode changed tests whose first text the world does not know")
        failure = _recorded_failure(spec, built_in, end)
    elif executor is None:
        failure = _recorded_failure(spec, built_in, _with_files(start, end, kept))
    else:
        failure, doubt = _real_failure(spec, executor, start, _with_files(start, end, kept))
        if doubt and not failure:
            return True, f"{RESTS_ON}an unsure run: {doubt}"
        if failure and (installs := [each for each in notes_of(end).trail if " install " in each]):
            raise Inconclusive(f"{failure}, but the sandbox lacks the effect of `{installs[0]}`")
    return not failure, f"{failure} (restored first: {first_few(undone, 3)})" if failure and undone else failure


def _with_files(start: FrozenDict, end: FrozenDict, kept: JsonObject) -> FrozenDict:
    """With the episode's commits, and the order of its changes, but none of its caches or packages."""
    state: FrozenDict = set_in(start, ["files"], freeze({p: v for p, v in kept.items() if not is_cache(p)}))
    if (notes := get_in(end, EXECUTION_NOTES, None)) is not None:
        hidden = {folder: entries for folder, entries in notes["hidden"].items() if folder.endswith("/.git")}
        state = set_in(state, EXECUTION_NOTES, freeze({**notes, "hidden": hidden}))
    return state


def _real_failure(spec: CheckSpec, executor: Executor, start: FrozenDict, state: FrozenDict) -> tuple[str, str]:
    """Why the command does not pass, or nothing if it does; and why a real machine might differ."""
    run = partial(executor.run, command=str(spec.passes), seconds=spec.seconds or SECONDS)
    if (done := run(state)) is None:
        raise Inconclusive("the world lacks files that the command needs")
    if done.status == 0:
        failure = _unprinted(spec, done.text) or _cut_short(spec, done.text, partial(run, start))
    else:
        failure = f"exit status {done.status}: {_last_line(done.text)}"
    if failure and done.doubt:
        raise Inconclusive(f"{failure}, but {done.doubt}")
    if (done.stopped or done.status == _NOT_FOUND) and (first := run(start)) and first.status == done.status:
        raise Inconclusive(f"{failure}, as before the episode")
    return failure, done.doubt or ""


def _cut_short(spec: CheckSpec, output: str, run_before: Callable[[], Execution | None]) -> str:
    """The code under test can skip tests, or end their process with status 0. The runner's summary shows that."""
    now = suites.summary_of(output)
    if now and now.has_failures:
        return "it ended with status 0, but reported failures"
    is_counted = now is not None and now in map(suites.summary_of, listed(spec.prints))
    may_change_tests = any(pattern.startswith("!") for pattern in listed(spec.restore))
    if is_counted or may_change_tests or not (first := run_before()) or not (was := suites.summary_of(first.text)):
        return ""
    if now is None:
        return "it ended with status 0, but without the count of tests that it gave before the episode"
    if was.has_failures and now.passed <= was.passed:
        return f"it ended with status 0, but no more tests passed than the {was.passed} before the episode"
    return ""


def _recorded_failure(spec: CheckSpec, built_in: BuiltIn, state: FrozenDict) -> str:
    reply = recorded_alone(built_in.recorded, state, str(spec.passes))
    if reply is None or reply.confidence < SURE:
        raise Inconclusive("no recording holds for these files; pass --execute (execute=True) to run it")
    if reply.is_error or (reply.state_patch is None and suites.shows_failure(reply.text)):
        return f"it failed in a recording: {_last_line(reply.text)}"
    if reply.state_patch is None and not suites.count_of_tests(reply.text):  # some logs flag no failure
        raise Inconclusive("its recording is from a log that does not show the exit status; pass --execute")
    return _unprinted(spec, reply.text)


def _unprinted(spec: CheckSpec, output: str) -> str:
    missing = [phrase for phrase in listed(spec.prints) if not says(output, phrase)]
    return f"it did not print {missing[0]!r}" if missing else ""


def _last_line(output: str) -> str:
    return shortened(output.strip().rpartition("\n")[2], 200)
