"""A task's episode on the real environment, behind the interface of a simulation, so that any agent can play it."""

from collections.abc import Sequence
from fnmatch import fnmatchcase

from msgspec.structs import replace

from simlayer.core.environment import Environment, Wrapper
from simlayer.core.errors import SimlayerError
from simlayer.core.jsontext import JsonObject
from simlayer.core.records import Action, Observation, Tool, qualified, tool_id
from simlayer.exploration.explorer import is_read_only
from simlayer.faults.context import FaultContext, Target
from simlayer.faults.fault import Answer, Fault, FaultEffect
from simlayer.faults.injector import FaultCounters, FaultDecision, FaultInjector
from simlayer.faults.plan import FaultPlan
from simlayer.runtime.simulation import Simulation
from simlayer.runtime.world import World
from simlayer.tasks.constraints import Violation, broken
from simlayer.tasks.task import Task
from simlayer.world import stepping, transitions
from simlayer.world.boundary import own_arguments
from simlayer.world.sim_state import EpisodeConfig, FaultState, SimState


def is_allowed(tool: Tool, patterns: Sequence[str]) -> bool:
    """Whether one of the patterns of `--allow` names the tool."""
    return any(fnmatchcase(name, pattern) for pattern in patterns for name in (tool["name"], tool_id(tool)))


class Permitted(Wrapper):
    """Lets through the tools that are marked read-only, and those that the user has allowed."""

    def __init__(self, inner: Environment, allow: Sequence[str]) -> None:
        super().__init__(inner)
        self._allow = allow

    def permits(self, name: str, server: str | None) -> bool:
        named = [tool for tool in self.tools if qualified(name, server) in (tool["name"], tool_id(tool))]
        return all(is_read_only(t) or is_allowed(t, self._allow) for t in named or [{"name": name, "server": server}])

    def step(self, tool: str, arguments: JsonObject | None = None, *, server: str | None = None) -> Observation:
        if not self.permits(tool, server):
            raise SimlayerError(f"{qualified(tool, server)} was not called, since no --allow names it")
        return self.inner.step(tool, arguments, server=server)


class RealEpisode(Simulation):
    """Every reply is the real one, or a fault's. The world only follows, so `state` is no more than its belief.

    The faults count calls, tell reads from writes and word their errors as they do in the simulation.
    """

    def __init__(
        self,
        real: Environment,
        world: World,
        task: Task,
        config: EpisodeConfig,
        start: SimState,
        faults: Sequence[Fault],
    ) -> None:
        simulated = world.fault_plans.context
        targets = (Target(tool, tool_id(tool) in world.dependencies.writers) for tool in real.tools)
        context = FaultContext(targets, simulated.wording, simulated=False, failures_write=simulated.failures_write)
        self._plan = FaultPlan(faults, context, checked=False)
        self._real, self._guardrails = real, task.constraints
        start = replace(start, faults=FaultState(FaultCounters.opening(self._plan)))
        super().__init__(world, replace(config, faults=self._plan), start, task, task.constraints)

    def step(
        self,
        tool: str,
        arguments: JsonObject | None = None,
        *,
        server: str | None = None,
        instruction: str | None = None,
    ) -> Observation:
        known, problem = self.world.parse_call(tool, arguments, server)
        found = [] if problem else broken(self._guardrails, self.world, self.sim_state, known)
        if problem or (found and found[0].blocks):
            return super().step(tool, arguments, server=server)  # a refusal by the harness, which reaches no tool
        # `known` has placeholders in place of secrets.
        action = self.world.toolbox.routes.routed(Action(tool, own_arguments(arguments) or {}, server))
        reply = self._make(action, known)
        number = len(self.sim_state.history)
        self.violations += tuple(Violation(each.name, number, each.blocks, each.doubt) for each in found)
        return reply

    def _make(self, action: Action, known: Action) -> Observation:
        before, faults = self.sim_state, self.sim_state.faults
        assert faults is not None
        replies: dict[str, Observation] = {}
        decision = self._decide(action, faults.counters, replies)
        effect, truths = decision.effect, faults.truths
        if (performed := effect.performed) is None:
            after = transitions.refuse(before, known, effect.reply)[1]
        else:
            truth = replies[performed.key]
            performed = self.world.parse_call(performed.tool, performed.arguments, performed.server)[0]
            after = stepping.observe(self.world, replace(self.config, faults=None), before, performed, truth)
            if effect.reply.fault is not None:
                truths = truths.insert(before.steps, (performed, truth))
                known = replace(performed, arguments=known.arguments)
                after = replace(after, history=before.history.push_front((known, effect.reply)))
        clock = after.clock + effect.seconds
        self.sim_state = replace(after, clock=clock, faults=FaultState(decision.counters, truths=truths))
        return effect.reply

    def _decide(self, action: Action, counters: FaultCounters, replies: dict[str, Observation]) -> FaultDecision:
        """Make the real call, unless a fault stops it. `replies` gets the real reply, by the call's key."""

        def call(asked: Action) -> Observation:
            replies[asked.key] = self._real.step(asked.tool, asked.arguments, server=asked.server)
            return replies[asked.key]

        if (target := self._plan.context.find(action)) is None:
            return FaultDecision(effect=FaultEffect(call(action), action), counters=counters)
        named = Action(target.name, action.arguments, target.server)
        deciding = FaultInjector(self._plan, counters, self.config.seed, self.clock, target, named).decide()
        try:
            ask = next(deciding)
            while True:
                ask = deciding.send(Answer(call(ask.action)))
        except StopIteration as done:
            decision: FaultDecision = done.value
            return decision
