"""A world that is being served, and the episodes that its clients are in."""

import asyncio
import logging
import os
import time
from collections import OrderedDict
from collections.abc import Callable, Sequence

from simlayer.core.environment import Environment, Wrapper
from simlayer.core.errors import SimlayerError
from simlayer.core.jsontext import Json
from simlayer.core.phrasing import counted
from simlayer.core.records import Action, Observation, Step
from simlayer.core.redaction import Redactor, secret_variables
from simlayer.runtime.simulation import Simulation
from simlayer.runtime.world import World
from simlayer.serve.surface import Surface
from simlayer.serve.world_options import WorldOptions
from simlayer.storage.episode_log import EpisodeLog, EpisodeWriter
from simlayer.storage.files import PathLike
from simlayer.world.boundary import parse_action
from simlayer.world.stepping import pair_secrets

log = logging.getLogger(__name__)

MAX_EPISODES = 1000
IDLE_SECONDS = 3600.0

_EXPIRED_NAMES = 10_000
_KEPT_STEPS = 10_000


class Host:
    """What every client of a world shares, whatever its transport.

    `start` gives the simulation for a new episode, from the name that the client gave it, if any. A caller that wants
    to inspect a simulation afterwards hands in one that it holds.
    """

    def __init__(
        self, world: World, start: Callable[[str | None], Environment], episode_log: EpisodeLog | None = None
    ) -> None:
        self.world, self.start, self.episode_log = world, start, episode_log
        self.may_wait = world.model is not None  # whether a call can take long, so that others must get past it
        self.initial_observation: str | None = None  # if it is not the world's own
        self.lists_routes = False  # over MCP, even beside other tools
        self.forgets = False  # the oldest steps of a long episode, which nobody is going to grade
        self.failures = 0  # calls that the simulator could not answer
        self._surfaces: dict[str | None, Surface] = {}

    def surface(self, server: str | None) -> Surface:
        """Raises `InputError` if the world has no such server."""
        if server not in self._surfaces:
            self._surfaces[server] = Surface(self.world, server, self.initial_observation, self.lists_routes)
        return self._surfaces[server]

    def check_log(self) -> None:
        """Raises `InputError` if a call that was served is missing from the log."""
        if self.episode_log is not None:
            self.episode_log.raise_if_incomplete()


def open_host(world_options: WorldOptions, log_path: PathLike | None, redact: Sequence[str] = ()) -> Host:
    world = world_options.load()
    first = world_options.start(world)  # bad options should stop the command, not each client
    episode_log = None if log_path is None else EpisodeLog(log_path, Redactor(secret_variables(os.environ), redact))
    host = Host(world, lambda _name: first.fork(), episode_log)
    host.initial_observation = first.episode.initial_observation
    host.forgets = True
    host.may_wait |= bool(world_options.faults or world.spec.faults)  # for `latency`
    return host


class LiveEpisode:
    """One simulation, with its place in the log."""

    def __init__(self, host: Host, name: str | None = None) -> None:
        self.host, self.name = host, name
        self.simulation = host.start(name)
        self.used = time.monotonic()
        self.calls_in_flight = 0
        self.failures = self._calls = 0
        self._met_faults, self._answered = False, self.used
        self._writer: EpisodeWriter | None = None

    async def call(self, tool: str, arguments: Json, server: str | None) -> Observation:
        if self._met_faults and isinstance(self.simulation, Simulation):
            self.simulation.idled(time.monotonic() - self._answered)
        logged = self._redact_for_log(Action(tool, arguments, server))
        self.calls_in_flight += 1
        try:
            reply = await self.simulation.astep(tool, arguments, server=server)
        finally:
            self.calls_in_flight -= 1
            self.used = self._answered = time.monotonic()
        self._calls += 1
        if self.host.forgets and self._calls % _KEPT_STEPS == 0 and isinstance(self.simulation, Simulation):
            self.simulation.forget(_KEPT_STEPS)
        if (episode_log := self.host.episode_log) is not None:
            if self._writer is None:
                domain, tools = self.host.world.spec.domain, list(self.simulation.tools)
                # A name may be used again for a new simulation, so it cannot be the id.
                self._writer = episode_log.episode(None, domain, served_as=self.name, tools=tools)
            self._writer.append([Step.of(logged, reply)])
        if reply.fault is not None:
            self._met_faults = True
            await asyncio.sleep(reply.fault.get("seconds", 0))  # a client's latency is real
        return reply

    def _redact_for_log(self, action: Action) -> Action:
        """The recorder may have been told of secrets that no pattern finds; the world knows their placeholders."""
        if self.host.episode_log is None:
            return action
        arguments = action.arguments
        if isinstance(arguments, dict) and (typed := Wrapper(self.simulation).passwords_in(action, performed=False)):
            arguments = self.host.episode_log.redactor.typed(typed, arguments)
        action = Action(action.tool, self.host.world.placeholders.hide(arguments), action.server)
        if isinstance(simulation := self.simulation, Simulation):  # also those made with another user's key
            taken, problem = parse_action(self.host.world.placeholders, action.tool, action.arguments, action.server)
            return action if problem else pair_secrets(self.host.world, simulation.sim_state, taken)[0]
        return action

    def failed(self, error: Exception) -> None:
        self.failures += 1
        self.host.failures += 1
        log.warning("could not answer a call: %s", error, exc_info=None if isinstance(error, SimlayerError) else error)


class TooManyEpisodes(SimlayerError):
    """There is no room for another episode."""


class EpisodeExpired(SimlayerError):
    """The episode was idle for too long, and its state is gone."""


class LiveEpisodes:
    """The live episodes of HTTP clients: so many at most, and none that has been idle for too long."""

    def __init__(self, host: Host, limit: int = MAX_EPISODES, idle_seconds: float = IDLE_SECONDS) -> None:
        self.host = host
        self._limit, self._idle_seconds = limit, idle_seconds
        self._live: OrderedDict[str, LiveEpisode] = OrderedDict()  # the least recently used first
        self._expired: OrderedDict[str, None] = OrderedDict()

    def has_expired(self, key: str) -> bool:
        """Whether `find` would raise `EpisodeExpired`."""
        self._expire()
        return key in self._expired

    def find(self, key: str) -> LiveEpisode | None:
        """Raises `EpisodeExpired` once, so that a client never takes a fresh state for the one that it left."""
        if self.has_expired(key):
            del self._expired[key]
            raise EpisodeExpired(f"the episode was idle for over {self._idle_seconds:g} seconds, and its state is gone")
        if episode := self._live.get(key):
            episode.used = time.monotonic()
            self._live.move_to_end(key)
        return episode

    def begin(self, key: str, name: str | None = None) -> LiveEpisode:
        self._expire()
        if len(self._live) >= self._limit:
            raise TooManyEpisodes(
                f"the limit of {counted(self._limit, 'live episode')} is reached; end one, or raise --max-episodes"
            )
        episode = self._live[key] = LiveEpisode(self.host, name)
        return episode

    def end(self, key: str) -> bool:
        self._expired.pop(key, None)
        if episode := self._live.pop(key, None):
            try:
                episode.simulation.close()
            except SimlayerError as error:  # the other clients must still be served
                log.warning("%s", error)
        return episode is not None

    def _expire(self) -> None:
        cutoff, idle = time.monotonic() - self._idle_seconds, []
        for key, episode in self._live.items():
            if episode.calls_in_flight:
                continue
            if episode.used > cutoff:
                break
            idle.append(key)
        for key in idle:
            self.end(key)
            self._expired[key] = None
            if len(self._expired) > _EXPIRED_NAMES:
                self._expired.popitem(last=False)
