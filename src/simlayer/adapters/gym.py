"""A world as a Gymnasium environment."""

from collections.abc import Collection, Sequence
from random import Random
from typing import Any

import gymnasium
from gymnasium.envs.registration import EnvSpec

from simlayer.core import jsontext
from simlayer.core.errors import InputError, SimlayerError, suggest
from simlayer.core.jsontext import JsonObject
from simlayer.core.records import Observation
from simlayer.formats.call_text import parse_call
from simlayer.runtime.conditions import schedule_for_seed
from simlayer.runtime.rollout import Rollout, RolloutConfig
from simlayer.runtime.simulation import Simulation
from simlayer.runtime.world import World

_RESET_OPTIONS = ("state", "initial_observation", "instruction", "faults", "strict")
_NOT_A_CALL = Observation(
    'Error: an action is a JSON object such as {"name": "a_tool", "arguments": {}}', is_error=True, source="rule"
)


class AnyText(gymnasium.Space[str]):
    """All strings, which `gymnasium.spaces.Text` cannot say: it needs an alphabet and a length."""

    def __init__(self, samples: Sequence[str] = ()) -> None:
        super().__init__(dtype=str)
        self._samples = list(samples) or [""]

    @property
    def is_np_flattenable(self) -> bool:
        return False

    def sample(self, mask: Any = None, probability: Any = None) -> str:
        return self._samples[int(self.np_random.integers(len(self._samples)))]

    def contains(self, x: Any) -> bool:
        return isinstance(x, str)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, AnyText)

    def __repr__(self) -> str:
        return "AnyText()"


class WorldEnv(gymnasium.Env[str, str | JsonObject]):
    """With no task, the reward is 0. A wrapper can work one out from `simulation.state`."""

    def __init__(self, world: World, max_steps: int | None, options: JsonObject) -> None:
        self._world, self._max_steps, self._options = world, max_steps, options
        self._simulation: Simulation | None = None
        self._steps = 0
        calls = [{"name": name, "arguments": t.inputs.example() or {}} for name, t in world.toolbox.entries.items()]
        self.action_space = AnyText([jsontext.dumps(call).decode() for call in calls])
        self.observation_space = AnyText()

    @property
    def simulation(self) -> Simulation:
        """The episode in progress."""
        if self._simulation is None:
            raise gymnasium.error.ResetNeeded("call reset() first")
        return self._simulation

    def reset(self, *, seed: int | None = None, options: JsonObject | None = None) -> tuple[str, JsonObject]:
        """`options` are those of `World.start`. Without a seed, the next one is drawn from the last that was given."""
        seed, given = self._begin(seed, options, _RESET_OPTIONS)
        self._simulation = self._world.start(seed=seed, **given)
        return self._simulation.episode.initial_observation or "", {"tools": jsontext.copy(self._simulation.tools)}

    def step(self, action: str | JsonObject) -> tuple[str, float, bool, bool, JsonObject]:
        simulation, call = self.simulation, parse_call(action)
        reply = _NOT_A_CALL if call is None else simulation.step(call.tool, call.arguments, server=call.server)
        return self._step_result(reply)

    def _begin(self, seed: int | None, options: JsonObject | None, known: Sequence[str]) -> tuple[int, JsonObject]:
        for name in options or ():
            if name not in known:
                raise InputError(f"unknown option {name!r}; {suggest(name, known)}")
        super().reset(seed=seed)
        self._steps = 0
        return int(self.np_random.integers(2**31)) if seed is None else seed, self._options | (options or {})

    def _step_result(self, reply: Observation) -> tuple[str, float, bool, bool, JsonObject]:
        self._steps += 1
        info = {"is_error": reply.is_error, "source": reply.source, "confidence": reply.confidence}
        return reply.text, 0.0, False, self._max_steps is not None and self._steps >= self._max_steps, info


class TaskEnv(WorldEnv):
    """Each episode is a task. Text that is no call is the final answer, and ends it with the task's reward."""

    def __init__(self, world: World, max_steps: int | None, options: JsonObject, tasks: Sequence[str]) -> None:
        super().__init__(world, max_steps, options)
        self._tasks = tasks
        self._rollout: Rollout | None = None

    def reset(self, *, seed: int | None = None, options: JsonObject | None = None) -> tuple[str, JsonObject]:
        """The seed chooses the task, unless `options` names one."""
        seed, given = self._begin(seed, options, (*_RESET_OPTIONS, "task"))
        task = given.pop("task", None) or Random(f"task {seed}").choice(self._tasks)
        given["faults"] = schedule_for_seed(self._world, task, seed, given["faults"])
        self._simulation = self._world.start(seed=seed, task=task, **given)
        self._rollout = rollout = Rollout(self._simulation, RolloutConfig())
        tools = [tool | {"name": name} for name, tool in rollout.functions.items()]
        return rollout.prompt, {"tools": jsontext.copy(tools), "task": task}

    def step(self, action: str | JsonObject) -> tuple[str, float, bool, bool, JsonObject]:
        if (rollout := self._rollout) is None:
            raise gymnasium.error.ResetNeeded("call reset() first")
        if (call := parse_call(action)) is not None:
            name = call.tool if call.tool in rollout.functions else call.tool_id
            try:
                return self._step_result(rollout.call(name, call.arguments))
            except SimlayerError:
                return self._finish(rollout, None)
        return self._finish(rollout, action) if isinstance(action, str) else self._step_result(_NOT_A_CALL)

    def _finish(self, rollout: Rollout, answer: str | None) -> tuple[str, float, bool, bool, JsonObject]:
        """Terminated, never truncated: a learner would credit a truncated episode with the value of going on."""
        self._rollout, outcome = None, rollout.finish(answer)
        if outcome.reward is None:
            raise SimlayerError(outcome.reason)
        return "", outcome.reward, True, False, outcome.summary

    def _step_result(self, reply: Observation) -> tuple[str, float, bool, bool, JsonObject]:
        if (result := super()._step_result(reply))[3]:
            self._rollout = None
        return result


def make_env(world: World, max_steps: int | None, faults: Any, strict: bool, tasks: Collection[str] | None) -> WorldEnv:
    if not isinstance(world, World):
        raise InputError(f"gymnasium_env takes a world from simlayer.load, not {type(world).__name__}")
    if max_steps is not None and (type(max_steps) is not int or max_steps < 1):
        raise InputError(f"max_steps must be a whole number from 1, not {max_steps!r}")
    if tasks is not None and (isinstance(tasks, str) or not isinstance(tasks, Collection) or not tasks):
        raise InputError(f"tasks must hold the ids of one or more tasks, as `world.tasks` does, not {tasks!r}")
    chosen = [world.task(name).id for name in tasks or ()]
    for name in chosen:
        RolloutConfig().check(world.task(name))

    # A closure, because Gymnasium deep-copies a spec's arguments and the world should be shared.
    def build(**_: Any) -> WorldEnv:
        options = {"faults": faults, "strict": strict}
        return TaskEnv(world, max_steps, options, chosen) if chosen else WorldEnv(world, max_steps, options)

    env = build()
    env.spec = EnvSpec("simlayer/World-v0", entry_point=build)
    return env
