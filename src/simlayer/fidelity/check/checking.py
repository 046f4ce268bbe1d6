"""Replays a world's recordings with the recordings themselves silent, and puts the report together."""

import ast
import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from simlayer.code.evidence import EVIDENCE_FILE, Score, read_evidence
from simlayer.code.runner import TOOLS_FILE, CodeError
from simlayer.core.errors import InputError, suggest
from simlayer.core.gc_tuning import reduced_gc
from simlayer.core.jsontext import canonical
from simlayer.core.progress import Progress, silent
from simlayer.core.records import Episode, Step
from simlayer.fidelity.check.crashes import crashes
from simlayer.fidelity.check.detail import step_detail
from simlayer.fidelity.check.impurity import changed_global, suspicions
from simlayer.fidelity.check.literals import copied_literals
from simlayer.fidelity.check.misses import Misses, clip
from simlayer.fidelity.check.recorded_values import RecordedValues
from simlayer.fidelity.check.report import CheckReport, Problem, StepDetail, ToolSummary
from simlayer.fidelity.check.reruns import ignores_renaming, unrepeatable
from simlayer.fidelity.check.shapes import Shapes, older_records, passed_arguments
from simlayer.fidelity.check.steps import Attempt, CheckedStep
from simlayer.fidelity.check.unreached import unreached_branches, unrecorded_arguments
from simlayer.fidelity.check.watched_runner import WatchedRunner
from simlayer.runtime.replay import MODES, replay_all
from simlayer.runtime.world import World
from simlayer.storage.document import SpecError
from simlayer.storage.files import PathLike
from simlayer.world.folder import bytes_of, read_folder, write_files
from simlayer.world.spec import ANSWERERS

log = logging.getLogger(__name__)


@reduced_gc()
def check_world(
    folder: PathLike,
    *,
    episodes: Sequence[Episode] | None = None,
    tools: Sequence[str] = (),
    allow_code: bool = False,
    progress: Progress = silent,
) -> CheckReport:
    """Check the world in `folder`. Neither its recordings nor a model answer, and a guess is never right.

    Args:
        episodes: To replay in place of its own recordings, such as held-out ones.
        tools: Report only these tools' calls.
        allow_code: Run `tools.py` with the user's rights. A file that does not load is a problem in the report.
    """
    with ExitStack() as cleanup:
        try:
            world, runner = cleanup.enter_context(opened(folder, allow_code=allow_code))
            problems = []
        except CodeError as error:
            world, runner = cleanup.enter_context(opened(folder, allow_code=allow_code, with_code=False))
            problems = [Problem("broken", error.line, error.cause)]
        values = RecordedValues(world, world.recordings.episodes if episodes is None else episodes)
        tools = [_tool_id(world, name) for name in tools]
        steps, reached = (
            ([], set[int]()) if problems else replay_twice(world, runner, values.episodes, progress=progress)
        )
        misses = Misses(steps, values)
        problems += _problems(runner, steps, values) if runner else []
        # A run that fails tells nothing of the branches that it took, and is to be mended first.
        crashed = any(attempt.crash for each in steps for attempt in each.attempts)
        unrecorded_crashes = crashes(world, runner, steps, tools) if runner and not crashed else []
    summaries, causes = _summaries(steps, values, tools), misses.causes(tools)
    has_own_states = any(episode.state is not None for episode in values.episodes)
    total = sum(tool.steps for tool in summaries)
    return CheckReport(
        passed=total > 0 and not problems and not any(cause.fails for cause in causes),
        episodes=len(values.episodes),
        steps=total,
        next_step=sum(tool.next_step for tool in summaries),
        free_run=sum(tool.free_run for tool in summaries),
        problems=problems,
        causes=causes,
        unreached=unreached_branches(runner.source, reached) if runner and not crashed else [],
        crashes=unrecorded_crashes,
        reached=sorted(reached),
        tools=summaries,
        misses=misses.listed(tools),
        start="shared" if world.spec.backend == "shared" else "own" if has_own_states else "reset",
        older_records=[] if tools else older_records(values),
    )


def check_step(folder: PathLike, place: str, *, allow_code: bool = False) -> StepDetail:
    """One recorded step in full. `place` is `EPISODE:STEP`."""
    with opened(folder, allow_code=allow_code) as (world, runner):
        values = RecordedValues(world, world.recordings.episodes)
        steps, _ = replay_twice(world, runner, values.episodes)
        return step_detail(place, steps, Misses(steps, values).listed(), values)


def save_evidence(folder: PathLike, report: CheckReport) -> None:
    """Keep what a whole check of its own recordings says of `tools.py`. The tools' confidence follows from that."""
    files = read_folder(folder)[0].files
    if isinstance(code := files.get(TOOLS_FILE), Path) and report.steps and not report.problems:
        stored = bytes_of(files[EVIDENCE_FILE]) if EVIDENCE_FILE in files else None
        seen = {tool.name: Score(tool.free_run, tool.steps) for tool in report.tools if "code" in tool.sources}
        if (new := read_evidence(stored, code.read_bytes()).measured(report.reached, seen=seen).encoded()) != stored:
            try:
                write_files(code.parent, {EVIDENCE_FILE: new})
            except InputError as error:
                log.warning("%s; the tools' confidence stays as it was", error)


@contextmanager
def opened(
    folder: PathLike, *, allow_code: bool, with_code: bool = True, with_recordings: bool = False
) -> Iterator[tuple[World, WatchedRunner | None]]:
    """The world, and what runs its `tools.py`. Raises `CodeError` if that does not load."""
    contents, document = read_folder(folder)
    sources = (
        {*(contents.spec.answer_with or ANSWERERS), "guess"} - {"model"} - (set() if with_recordings else {"recording"})
    )
    with ExitStack() as cleanup:
        runner = None
        if with_code and TOOLS_FILE in contents.files:
            runner = cleanup.enter_context(
                closing(WatchedRunner(bytes_of(contents.files[TOOLS_FILE]), allow_code=allow_code))
            )
        else:
            sources.discard("code")
        try:
            world = World(contents, answer_with=sources, runner=runner)
        except SpecError as spec_error:
            raise document.error(spec_error) from None
        _ = world.code  # it may name a tool that the world lacks
        yield world, runner


def replay_twice(
    world: World,
    runner: WatchedRunner | None,
    episodes: Sequence[Episode],
    *,
    guesses_count: bool = False,
    progress: Progress = silent,
) -> tuple[list[CheckedStep], set[int]]:
    """The real steps, replayed one at a time and in a free run, and the branches that they reached."""
    attempts: dict[tuple[int, int], list[Attempt]] = {}
    reached = set[int]()
    world.start(faults=[])  # on a shared back end this follows all the recordings, which is no step's own doing
    for done, mode in enumerate(MODES):
        for number, (_, replayed_steps) in enumerate(replay_all(world, episodes, mode)):
            _take(runner)
            for replayed in replayed_steps:
                crash, branches = _take(runner)
                if replayed.step.is_truth:
                    attempts.setdefault((number, replayed.index), []).append(
                        attempt := Attempt(mode, replayed, crash, guesses_count)
                    )
                    if mode == "next-step" or attempt.is_right:  # a free run that went astray shows nothing
                        reached |= branches
            progress("replaying", done * len(episodes) + number + 1, len(MODES) * len(episodes))
    return [CheckedStep(episodes[number], both) for (number, _), both in attempts.items()], reached


def _take(runner: WatchedRunner | None) -> tuple[str, set[int]]:
    return runner.take() if runner else ("", set())


def _problems(runner: WatchedRunner, steps: Sequence[CheckedStep], values: RecordedValues) -> list[Problem]:
    tree = ast.parse(runner.source)
    suspected = suspicions(tree)
    problems = [each.problem for each in suspected if each.certain]
    if not problems and (found := unrepeatable(runner)):
        problems = [*(each.problem for each in suspected if each.problem.kind == found.kind), found]
    problems = problems or [changed_global(tree, name) for name in runner.changed_globals()]
    problems += _taken_keys(tree, values.world)
    return problems + (copied_literals(tree, values) or ([] if problems else ignores_renaming(steps, values, runner)))


def _taken_keys(tree: ast.Module, world: World) -> Iterator[Problem]:
    """As in `ctx.state.setdefault("tags", [])`, which gives an object if the world's `defaults` have one there."""
    defaults = {key: value for key, value in world.spec.defaults.items() if key not in world.stored_state}
    for node in ast.walk(tree):
        match node:
            case ast.Call(ast.Attribute(ast.Attribute(attr="state"), "setdefault" | "get"), [ast.Constant(key), own]):
                kind = list if isinstance(own, ast.List) else dict if isinstance(own, ast.Dict) else object
                if isinstance(key, str) and key in defaults and not isinstance(defaults[key], kind):
                    found = clip(canonical(defaults[key]), 60)
                    message = f"`defaults` makes {key!r} {found}; use another key, or put yours in state.json"
                    yield Problem("key-taken", node.lineno, message)


def _tool_id(world: World, name: str) -> str:
    if (tool := world.toolbox.find(name)) is None:
        raise InputError(f"no tool is called {name!r}; {suggest(name, world.toolbox.entries)}")
    return tool.id


def _summaries(steps: Sequence[CheckedStep], values: RecordedValues, tools: Sequence[str]) -> list[ToolSummary]:
    entries, shapes = values.world.toolbox.entries, Shapes(values)
    recorded: dict[str, list[tuple[str, Step]]] = {name: [] for name in entries}
    for episode in values.episodes:
        for number, step in enumerate(episode.steps, 1):
            if step.is_truth:
                recorded.setdefault(step.action.tool_id, []).append((f"{episode.id}:{number}", step))
    checked: dict[str, list[CheckedStep]] = {name: [] for name in recorded}
    for each in steps:
        checked[each.step.action.tool_id].append(each)
    definitions = {name: entry.definition for name, entry in entries.items()}
    return [
        ToolSummary(
            name=name,
            steps=len(own),
            next_step=sum(each.is_right("next-step") for each in checked[name]),
            free_run=sum(each.is_right("free-run") for each in checked[name]),
            sources=dict(Counter(each.attempts[0].source for each in checked[name]).most_common()),
            has_code=bool(values.world.code and name in values.world.code.tools),
            description=str(definitions.get(name, {}).get("description") or ""),
            input_schema=definitions.get(name, {}).get("inputSchema"),
            examples=shapes.examples(own),
            passed=passed_arguments([step for _, step in own]),
            unrecorded=unrecorded_arguments(
                definitions.get(name, {}).get("inputSchema"), [step.arguments for _, step in own]
            ),
        )
        for name, own in recorded.items()
        if not tools or name in tools
    ]
