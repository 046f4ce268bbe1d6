"""Replaying a recorded episode in a world. Everything that walks over an episode's steps does it here.

In a **next-step** replay the world predicts each real reply and then observes it, so a mistake does not carry over.
In a **free run** the world makes every call itself and sees no recorded reply, as it would with an agent. The ids in
a recorded call are translated to those that the world gave the same records, or the same elements of a screen.

A call that a fault stopped is skipped. One that a fault let through is made as it reached the environment. A reply
that a fault changed, or that a simulation guessed, is never observed: the world's rules say what the call did.
Only real, unfaulted replies are there to be predicted.

On a shared back end, one of the world's own recordings starts where and when the one before it ended. Any other episode
comes after the last recording, and `replay_all` starts each of those where the real one before it ended.
"""

from collections.abc import AsyncIterator, Iterator, Sequence
from typing import Final, Literal, get_args

from msgspec import Struct
from msgspec.structs import replace

from simlayer.core.compare import Match, Matcher
from simlayer.core.errors import Unanswerable
from simlayer.core.records import OUTDATED, Action, Episode, Observation, Step
from simlayer.domains.gui.following import renumbered, retargeted
from simlayer.domains.gui.platform import SCREEN_DOMAINS
from simlayer.domains.gui.replies import split
from simlayer.domains.gui.tree import Screen
from simlayer.runtime.simulation import Simulation
from simlayer.runtime.world import World
from simlayer.world.call import Call
from simlayer.world.sim_state import SimState
from simlayer.world.timeline import follow, is_observed

Mode = Literal["next-step", "free-run"]
MODES: Final[tuple[Mode, ...]] = get_args(Mode)


class ReplayedStep(Struct, frozen=True):
    """A recorded step, and what the world made of it.

    Attributes:
        index: The step's place in its episode, from 0.
        before: The simulation just before the step. Fork it before stepping it.
        after: The simulation just after the step.
        matcher: The episode's, as it was before the step.
        predictor: The fork of `before` that was asked for a reply. In a free run it is `after`.
        prediction: The world's reply, if it was asked for one and could give one.
        unanswered: Why the world could give none.
        comparison: Of the prediction with the recorded reply, if there is a prediction.
    """

    index: int
    step: Step
    before: Simulation
    after: Simulation
    matcher: Matcher
    predictor: Simulation | None = None
    prediction: Observation | None = None
    unanswered: str = ""
    comparison: Match | None = None

    def matches(self, reply: Observation | None) -> bool:
        """Whether some other reply, such as one rule's, would have been right at this step."""
        return reply is not None and self.matcher.fork().compare(self.step.action, self.step.reply, reply).match

    def real_call(self) -> Call | None:
        """The call as the sources see it, to ask what a rule or the engine makes of it.

        `None` unless the reply is real, and the call reached a tool that the world knows.
        """
        sim, step = self.before, self.step
        if not step.is_truth or (tool := sim.world.toolbox.find(step.tool, step.server)) is None:
            return None
        if step.reply.failed and tool.inputs.problem(step.arguments):
            return None
        return Call(sim.world, sim.config, sim.sim_state, tool, step.action)


def replay(
    world: World,
    episode: Episode,
    mode: Mode = "next-step",
    *,
    seed: int = 0,
    predict: bool = True,
    start: SimState | None = None,
) -> Iterator[ReplayedStep]:
    """Replay `episode` from its own initial state, and yield every one of its steps.

    Args:
        predict: With `False`, a next-step replay only follows the episode, and never asks a model.
        start: From `Timeline.starts`.

    Raises:
        InputError: The episode's initial state does not fit the world.
        ModelError: The world's language model failed.
    """
    replayer = Replayer(world, episode, mode, seed=seed, start=start)
    for step in world.toolbox.routes.routed_episode(episode).steps:
        asked = mode == "free-run" or (predict and step.is_truth)
        yield replayer.step(step) if asked else replayer.follow(step)


def replay_all(
    world: World, episodes: Sequence[Episode], mode: Mode = "next-step", *, seed: int = 0, predict: bool = True
) -> Iterator[tuple[Episode, Iterator[ReplayedStep]]]:
    """`replay` each of these episodes, which are in the order in which they happened."""
    for episode, start in zip(episodes, world.timeline.starts(episodes), strict=True):
        yield episode, replay(world, episode, mode, seed=seed, predict=predict, start=start)


async def areplay(
    world: World, episode: Episode, mode: Mode = "next-step", *, seed: int = 0, start: SimState | None = None
) -> AsyncIterator[ReplayedStep]:
    """`replay`, without blocking on a model."""
    replayer = Replayer(world, episode, mode, seed=seed, start=start)
    for step in world.toolbox.routes.routed_episode(episode).steps:
        yield await replayer.astep(step) if mode == "free-run" or step.is_truth else replayer.follow(step)


class Replayer:
    """A replay that is given its steps one at a time, as live traffic is. `episode` says only how it begins.

    A step that raises has changed nothing, so the caller may still `follow` it. `copy.copy` gives an independent fork.
    """

    def __init__(
        self, world: World, episode: Episode, mode: Mode = "next-step", *, seed: int = 0, start: SimState | None = None
    ) -> None:
        self._mode, self._index = mode, 0
        recording = episode.id if episode in world.timeline else None
        self.sim = world.start(
            seed=seed,
            state=episode.state,
            initial_observation=episode.initial_observation,
            instruction=episode.instruction if world.asks_model else None,
            faults=[],
            recording=recording,
        )
        if start is not None:
            self.sim.sim_state = start
        elif recording is not None:
            self.sim.sim_state = replace(self.sim.sim_state, clock=world.timeline.clock_before(recording))
        state = self.sim.sim_state.state if start or recording is not None else episode.state
        self._matcher = world.matcher(state, episode.initial_observation, recording)
        self._real_screen = self._screen_in(self.sim.sim_state.state.get("screen"))

    def follow(self, step: Step) -> ReplayedStep:
        """Advance by what was recorded, with no prediction."""
        return self._advance(step)

    def step(self, step: Step) -> ReplayedStep:
        """Ask the world for its reply, and advance as the mode says."""
        if self._is_only_followed(step):
            return self.follow(step)
        twin, action = self.sim.fork(), self._translated(step)
        try:
            reply = twin.step(action.tool, action.arguments, server=action.server)
        except Unanswerable as error:
            return self._advance(step, twin, unanswered=str(error))
        return self._advance(step, twin, reply)

    async def astep(self, step: Step) -> ReplayedStep:
        """`step`, without blocking on a model."""
        if self._is_only_followed(step):
            return self.follow(step)
        twin, action = self.sim.fork(), self._translated(step)
        try:
            reply = await twin.astep(action.tool, action.arguments, server=action.server)
        except Unanswerable as error:
            return self._advance(step, twin, unanswered=str(error))
        return self._advance(step, twin, reply)

    def _is_only_followed(self, step: Step) -> bool:
        """Later replies of an episode show what its outdated calls did then, not what they would do today."""
        return not step.took_place or (OUTDATED in step.extra and self._translated(step) == step.performed)

    def _translated(self, step: Step) -> Action:
        action = self._matcher.translate(step.performed)
        if self._real_screen and (simulated := self._screen_in(self.sim.sim_state.state.get("screen"))):
            return retargeted(action, self._real_screen, simulated)
        return action

    def _screen_in(self, text: object) -> Screen | None:
        return split(text)[1] if self.sim.world.domain in SCREEN_DOMAINS and isinstance(text, str) else None

    def _compare(self, matcher: Matcher, step: Step, reply: Observation) -> Match:
        """The ids of a screen's elements are generated values."""
        if not self._real_screen or (text := renumbered(reply.text, step.observation)) == reply.text:
            return matcher.compare(step.action, step.reply, reply)
        return replace(matcher.compare(step.action, step.reply, replace(reply, text=text)), exact=False)

    def _advance(
        self, step: Step, twin: Simulation | None = None, reply: Observation | None = None, unanswered: str = ""
    ) -> ReplayedStep:
        """`twin` is a fork that was asked for the reply."""
        matcher = self._matcher.fork()
        comparison = None if reply is None else self._compare(matcher, step, reply)
        if (after := twin) is None or self._mode == "next-step":
            after = self.sim.fork()
            after.sim_state = follow(after.world, after.config, after.sim_state, step)
            matcher = self._matcher.fork()  # the prediction is dropped, and with it any id that it made up
            told, sim_state = step.reply if is_observed(step) else Observation(""), after.sim_state
            matcher.observe(step.action, told, lambda: sim_state.state)
        replayed = ReplayedStep(self._index, step, self.sim, after, self._matcher, twin, reply, unanswered, comparison)
        self.sim, self._matcher, self._index = after, matcher, self._index + 1
        self._real_screen = self._screen_in(step.observation) or self._real_screen
        return replayed
