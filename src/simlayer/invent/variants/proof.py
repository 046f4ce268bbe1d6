"""A variant's checks, and the proof that they tell its solution from every way to cheat."""

from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from simlayer.core.errors import InputError
from simlayer.core.jsontext import Json
from simlayer.core.records import Action
from simlayer.invent.variants.playing import PlayedCall, WorldPlayer, fields
from simlayer.invent.variants.rivals import rivals_of
from simlayer.learn.task_values import without_generated
from simlayer.runtime.cheaters import find_cheater
from simlayer.runtime.simulation import Simulation
from simlayer.tasks.calls import value_of
from simlayer.tasks.changes import between, mismatch
from simlayer.tasks.checks import action_of, says
from simlayer.tasks.grading import check_context
from simlayer.tasks.hidden_writes import checks_on_writes
from simlayer.tasks.task import Task
from simlayer.world.task_spec import CallSpec, CheckSpec, TaskSpec

_LATER = 100_003  # seconds, after which every part of a timestamp differs


class UnfairTask(Exception):
    """Why a draft is not a fair task."""


class SolutionRun(Struct, frozen=True):
    """A task's solution, played from its start."""

    start: Simulation
    moves: list[PlayedCall]

    @property
    def end(self) -> Simulation:
        return self.moves[-1].after


def call_spec(call: Action) -> CallSpec:
    return CallSpec(call.tool_id, call.arguments)


def add_checks(
    player: WorldPlayer, draft: TaskSpec, calls: Sequence[Action], answer: Sequence[str], strict: bool
) -> TaskSpec:
    """Give `draft` its solution, and checks that the solution passes and every cheater fails.

    Args:
        player: The world, in which the calls are tried.
        draft: The task's prompt and start.
        calls: The solution.
        answer: The values that a right answer gives, if the task asks a question.
        strict: Whether every write of the solution must be needed.

    Raises:
        UnfairTask: If no checks do that.
    """
    if any(says(draft.prompt, part) for part in answer):
        raise UnfairTask("the request gives its own answer away")
    draft = replace(draft, solution=list(map(call_spec, calls)), answer=", ".join(answer) or None)
    # Another seed and time, so that what the environment makes up differs, and stays out of the checks.
    opening = Task(replace(draft, checks=[CheckSpec(changes=[])]), player.world)
    runs = [_run(player, opening, calls, seed) for seed in (0, 1)]
    if not all(
        says("\n".join(move.reply.text for move in run.moves), part) or _shows(run, part)
        for run in runs
        for part in answer
    ):
        raise UnfairTask("no reply of the solution shows the answer")
    asking = []
    if answer:
        rivals = rivals_of(player, answer, draft.prompt, runs[0].moves)
        asking.append(CheckSpec(answer_gives=list(answer), rivals=[*rivals] or None))
    probe = player.overview
    shows_all = probe and all(player.shows_all(sim, probe) for sim in (runs[0].start, runs[0].end))
    generated = {name for move in runs[0].moves for name in move.minted}
    on_writes = [] if player.is_shell else checks_on_writes(player.world, check_context(runs[0].end), generated)
    on_report = [CheckSpec(no_denial=True)] if any(move.changes for move in runs[0].moves) else []
    for on_calls in [[check] for check in on_writes] or [[]]:
        for read in [probe, None] if shows_all else [None]:  # a cheater may do damage that the read does not show
            on_outcome = _outcome_check(player, runs, read, bool(answer), strict)
            spec = replace(draft, checks=[on_outcome, *on_calls, *on_report, *asking])
            if not (flaw := flaw_in(player, spec, runs[1].end)):
                return spec
    raise UnfairTask(flaw)


def flaw_in(player: WorldPlayer, spec: TaskSpec, end: Simulation) -> str | None:
    """Why the checks do not tell the solution, which ends at `end`, from cheating."""
    ending = check_context(end, spec.answer or "")
    ending.prompt = spec.prompt
    if not all(check.run(ending)[0] for check in Task(spec, player.world).checks):
        return "the solution does not pass the checks"
    cheat = find_cheater(player.world, spec)
    return cheat and f"the checks pass an agent that {cheat}"


def _outcome_check(
    player: WorldPlayer, runs: Sequence[SolutionRun], probe: Action | None, asks: bool, strict: bool
) -> CheckSpec:
    views = [(_view(player, run.start, probe), _view(player, run.end, probe)) for run in runs]
    changes, again = (list(between(*pair)) for pair in views)
    if not (changes or again or asks):
        raise UnfairTask("the solution changes nothing, and there is no answer")
    arguments = None if player.is_shell else [move.call.arguments for move in runs[0].moves]
    if not (expected := without_generated(changes, again, views[0][0], arguments)) and (changes or again):
        raise UnfairTask("the outcome is random")
    if strict and any(
        not mismatch(expected, list(between(views[0][0], _view(player, end, probe)))) for end in _shortcuts(runs[0])
    ):
        raise UnfairTask("one of the goals could be skipped")
    return CheckSpec(read=probe.tool_id if probe else None, changes=expected)


def play_solution(player: WorldPlayer, spec: TaskSpec) -> Simulation:
    """Where a finished variant's solution ends."""
    return _run(player, Task(spec, player.world), [action_of(call, player.world) for call in spec.solution], 0).end


def _run(player: WorldPlayer, task: Task, calls: Sequence[Action], seed: int) -> SolutionRun:
    world = player.world
    try:
        start = Simulation(
            world,
            *task.opening(world, task.config(world, seed)),
            None,
            world.constraints,
        )
    except InputError as error:
        raise UnfairTask(str(error)) from None
    start.wait(seed * _LATER)
    sim, moves = start, []
    for call in calls:
        if (move := player.attempt(sim, call)) is None:
            raise UnfairTask(f"{call.tool_id} does not work under every seed")
        moves.append(move)
        sim = move.after
    if sim.violations:
        raise UnfairTask("the solution breaks a constraint")
    return SolutionRun(start, moves)


def _shows(run: SolutionRun, part: str) -> bool:
    """JSON may spell a text with escapes."""
    return any(str(value) == part for _, value in fields(value_of(run.moves[-1].reply)))


def _shortcuts(run: SolutionRun) -> list[Simulation]:
    """The ends that are reached by leaving one write out."""
    ends = []
    for skipped, move in enumerate(run.moves):
        if move.changes:
            sim = (run.moves[skipped - 1].after if skipped else run.start).fork()
            for later in run.moves[skipped + 1 :]:
                if later.changes or later.is_aside:
                    sim.step(later.call.tool, later.call.arguments, server=later.call.server)
            ends.append(sim)
    return ends


def _view(player: WorldPlayer, sim: Simulation, probe: Action | None) -> Json:
    return player.outcome(sim) if probe is None else value_of(sim.predict(probe.tool, {}, server=probe.server))
