"""A task on the real environment: bringing it to the start, and judging the end by its own replies alone."""

import ast
from collections.abc import Iterator, Sequence
from copy import copy
from functools import partial

from msgspec.structs import replace

from simlayer.core.environment import Environment
from simlayer.core.errors import SimlayerError
from simlayer.core.jsontext import JsonObject
from simlayer.core.records import Action
from simlayer.core.state import KeyPath, freeze
from simlayer.faults.fault import Fault
from simlayer.models.chat import ChatModel
from simlayer.rules.expression import Expression, split_path
from simlayer.runtime.simulation import Simulation
from simlayer.runtime.world import World
from simlayer.tasks import changes
from simlayer.tasks.calls import calls_of, tool_of, value_of
from simlayer.tasks.checks import TaskCheck, action_of
from simlayer.tasks.context import CheckContext, Exchange, Finding
from simlayer.tasks.grading import CheckResult, Grade, check_context, grade
from simlayer.tasks.task import Task
from simlayer.testing.confirm.reads import Reads
from simlayer.testing.confirm.real_episode import RealEpisode
from simlayer.testing.confirm.survey import ANOTHER, Survey, difference
from simlayer.world import stepping
from simlayer.world.doubt import SURE
from simlayer.world.sim_state import SimState
from simlayer.world.task_spec import BUILT_IN_CHECKS, CheckSpec

_VARIABLES = ("state", "before", "answer", "calls", "questions", "reply", "text")
_EVERYTHING: KeyPath = ()


class NotAtStart(SimlayerError):
    """The real environment does not hold what the task starts from."""


def before_setup(world: World, task: Task, seed: int) -> Simulation:
    """A simulation in the state that `--reset` has to bring."""
    bare = copy(task)
    bare.setup = []
    return world.start(task=bare, seed=seed, faults=[]).undisturbed()


class RealTask:
    """One attempt at a task. Building it makes the task's set-up calls and reads, and raises `NotAtStart`."""

    def __init__(self, world: World, task: Task, seed: int, real: Environment, reads: Reads) -> None:
        self._world, self._task, self._real = world, task, real
        self._specs = [CheckSpec(expect=spec) if isinstance(spec, str) else spec for spec in task.spec.checks]
        self._named = [path for pair in zip(task.checks, self._specs, strict=True) for path in _places(*pair) if path]
        sim = before_setup(world, task, seed)
        for number, call in enumerate(task.setup, 1):
            if (reply := real.step(call.tool, call.arguments, server=call.server)).failed:
                raise NotAtStart(f"set-up call {number} ({call.tool_id}) failed: {reply.text[:200]}")
            sim.sim_state = stepping.observe(world, sim.config, sim.sim_state, call, reply)
        self._survey = partial(Survey, world, sim.config, real, reads)
        self._start = self._survey(sim.sim_state.state)
        probes = [action_of(spec.read, world) for spec in self._specs if spec.read is not None]
        for call in (*probes, *(call for call, _ in task.observed if call in reads)):
            self._start.read(call)
        self._start.complete(self._start.state, self._named)
        self._require_start(sim)
        self._config = replace(sim.config, initial_state=freeze(self._start.state))
        self._opening = SimState(self._config.initial_state, steps=sim.sim_state.steps, pairings=sim.sim_state.pairings)

    def _require_start(self, sim: Simulation) -> None:
        """A reply that differs shows another state, unless the world was unsure, or other reads show all of it."""
        start = self._start
        has_seen_all = not start.unseen and any(start.agrees(call) for call, _ in start.made.values())
        for call, real in start.made.values():
            expected = sim.predict(call.tool, call.arguments, server=call.server)
            if (found := difference(self._world, call, real, expected)) is not None:
                if start.agrees(call) or (expected.confidence >= SURE and not has_seen_all):
                    raise NotAtStart(f"{call.tool_id} {changes.short(call.arguments)} shows {found}")

    def episode(self, faults: Sequence[Fault]) -> RealEpisode:
        return RealEpisode(self._real, self._world, self._task, self._config, self._opening, faults)

    def grade(self, played: Simulation, answer: str, exchanges: Sequence[Exchange], judge: ChatModel | None) -> Grade:
        """A check that needs what no read shows is inconclusive."""
        world, task, end = self._world, self._task, self._survey(played.sim_state.state)
        calls = calls_of(world, SimState(played.sim_state.state, played.sim_state.history))
        context = check_context(played, answer, exchanges)
        context = replace(context, unexplained=[], read=end.read, prompt=task.prompt)
        checks = list(zip(task.checks, self._specs, strict=True))
        if any(_places(*pair) for pair in checks):
            end.complete(self._start.state, self._named)
        context.scope = context.scope | {"calls": calls, "before": self._start.state, "state": end.state}
        unknown = [call for call in played.sim_state.unexplained if call.tool_id in world.dependencies.writers]
        results = [CheckResult(check.name, *self._run(check, spec, context, end, unknown)) for check, spec in checks]
        # Constraints and rubrics are about the calls, which are the real ones.
        rest = copy(task)
        rest.checks = []
        unchecked = Simulation(world, played.config, played.sim_state, rest, (), played.violations)
        results += grade(unchecked, answer, exchanges=exchanges, judge=judge).checks
        results = _with_doubtful_constraints(results, task, calls)
        outcomes = {result.passed for result in results}
        return Grade("failed" if False in outcomes else "inconclusive" if None in outcomes else "passed", results)

    def _run(
        self, check: TaskCheck, spec: CheckSpec, context: CheckContext, end: Survey, unknown: list[Action]
    ) -> Finding:
        if check.kind == "changes" and spec.read is not None:
            probe = action_of(spec.read, self._world)
            before, after = ({"reply": value_of(survey.read(probe))} for survey in (self._start, end))
            expected = [replace(change, at=["reply", *change.at]) for change in spec.changes or ()]
            replies = replace(context, scope=context.scope | {"before": before, "state": after})
            return changes.compare(expected, None, self._world, replies)
        finding, places = check.run(context), _places(check, spec)
        if check.kind == "changes" and not finding[0]:  # it fails by what changed or did not, whatever else there is
            found = [*changes.between(self._start.state, end.state), *(spec.changes or ())]
            places = [_up_to_any(change.at) for change in found]
        unseen = [path for path in (*end.unseen, *self._start.unseen) if any(_overlap(path, p) for p in places)]
        doubt = _describe(unseen[0]) if unseen else ""
        if unknown and finding[0] and _EVERYTHING in places:
            doubt = doubt or f"{unknown[0].tool_id} may have changed what no read shows"
        return (None, doubt) if doubt else finding


def _with_doubtful_constraints(results: list[CheckResult], task: Task, calls: list[JsonObject]) -> list[CheckResult]:
    """A constraint is judged before each call, when no read shows the state."""
    doubted = {
        each.name: CheckResult(each.name, None, "it was judged on the state that the world believed in")
        for each in task.constraints
        if each.when
        and "state" in each.when.uses
        and any(each.tools is None or tool_of(c) in each.tools for c in calls)
    }
    return [*(result for result in results if result.name not in doubted), *doubted.values()]


def _places(check: TaskCheck, spec: CheckSpec) -> list[KeyPath]:
    """The parts of the state that a check may look at."""
    if check.kind == "expect":
        return list(_paths_in(Expression(spec.expect or "", _VARIABLES).tree))
    if check.kind == "changes" and spec.read is None:
        return [_EVERYTHING, *(_up_to_any(change.at) for change in spec.changes or ())]
    return [_EVERYTHING] if check.kind == "code" or check.kind not in BUILT_IN_CHECKS else []


def _paths_in(tree: ast.AST) -> Iterator[KeyPath]:
    found = split_path(tree) if isinstance(tree, ast.expr) else None
    if found is None or found[0] not in ("state", "before"):
        for child in ast.iter_child_nodes(tree):
            yield from _paths_in(child)
        return
    yield _up_to_any([str(key.value) if isinstance(key, ast.Constant) else changes.ANY for key in found[1]])
    for key in found[1]:
        yield from _paths_in(key)


def _up_to_any(keys: Sequence[str | int]) -> KeyPath:
    return tuple(keys[: keys.index(changes.ANY)] if changes.ANY in keys else keys)


def _overlap(unseen: KeyPath, place: KeyPath) -> bool:
    return all(str(one) == str(other) for one, other in zip(unseen, place, strict=False))


def _describe(unseen: KeyPath) -> str:
    if unseen[-1] == ANOTHER:
        return f"no read shows all of state.{'.'.join(map(str, unseen[:-1]))}"
    return f"no read shows state.{'.'.join(map(str, unseen))}"
