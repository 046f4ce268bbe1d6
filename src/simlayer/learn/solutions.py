"""The `solution` of a drafted task: calls of its episode, kept only if they pass the task when they are played."""

from collections.abc import Sequence

from msgspec.structs import replace

from simlayer.core.errors import SimlayerError
from simlayer.core.records import Action
from simlayer.runtime.rollout import Rollout, RolloutConfig
from simlayer.runtime.simulation import Simulation
from simlayer.runtime.world import World
from simlayer.tasks.calls import calls_of
from simlayer.tasks.task import Task
from simlayer.tasks.user import ASK_USER, User
from simlayer.world.task_spec import CallSpec, TaskSpec, UserFact

_SEEDS = (0, 1)  # a stored call cannot name an id that differs between them
_ANYTHING_ELSE = "Is there anything else?"  # it fits no fact, so the user tells the next one


def with_solution(world: World, spec: TaskSpec, script: Sequence[Action | UserFact]) -> TaskSpec:
    """`spec` with the solution that `script` gives, or as it is if that does not pass.

    A fact stands for asking the user for it, so that imitation never teaches an agent to use what it was not told.
    Reads that fail or that the world only guesses are left out, as are those of an id that only the recording had.
    """
    task, calls = Task(spec, world, world.constraints), _with_questions(spec, script)
    try:
        for seed in _SEEDS:
            rollout = _start(world, task, seed)
            calls = [call for call in calls if _play(rollout, call)]
        for seed in _SEEDS:
            rollout = _start(world, task, seed)
            if not (all(_play(rollout, call) for call in calls) and rollout.finish("").passed):
                return spec
    except SimlayerError:  # no source could answer a call
        return spec
    return replace(spec, solution=[CallSpec(call.tool_id, call.arguments) for call in calls])


def _with_questions(spec: TaskSpec, script: Sequence[Action | UserFact]) -> list[Action]:
    user, calls = User(spec.user, spec.prompt, None, 0), []
    for item in script:
        if isinstance(item, Action):
            calls.append(item)
            continue
        for question in filter(None, (item.asked, _ANYTHING_ELSE)):
            if not any(item.say in exchange.reply for exchange in user.exchanges):
                user.ask(question, 0)
                calls.append(Action(ASK_USER["name"], {"question": question}))
    return calls


def _start(world: World, task: Task, seed: int) -> Rollout:
    sim = Simulation(world, *task.opening(world, task.config(world, seed)), task, task.constraints)
    return Rollout(sim, RolloutConfig())


def _play(rollout: Rollout, call: Action) -> bool:
    """Make the call, and return whether it belongs in a solution."""
    rollout.step(call.tool, call.arguments, server=call.server)
    if rollout.user.is_asked_by(call.tool):
        return True
    made = calls_of(rollout.sim.world, rollout.sim.sim_state)[-1]
    return bool(made["writes"] or not (made["is_error"] or made["guessed"]))
