"""The episodes that a trainer has started, from their reset to their grade."""

import asyncio
import logging
import math
import secrets
import time
from collections import OrderedDict
from collections.abc import Callable, Sequence
from typing import NamedTuple

from simlayer.adapters.http_trainer.threads import on_own_thread
from simlayer.core import jsontext
from simlayer.core.environment import Wrapper
from simlayer.core.errors import SimlayerError
from simlayer.core.jsontext import Json, JsonObject
from simlayer.core.phrasing import counted
from simlayer.core.records import Observation
from simlayer.runtime.rollout import OVER, Ending, EpisodeOver, Outcome, Rollout
from simlayer.runtime.world import World
from simlayer.serve.host import Host, LiveEpisodes

log = logging.getLogger(__name__)

_ENDED_NAMES = 10_000


class Refusal(SimlayerError):
    """A request that cannot be met, with its HTTP status."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class TrainingEpisode(Wrapper):
    """A rollout whose calls run in the order of their arrival, off the event loop, and never raise.

    Why it ended is for the trainer alone, so an agent is told only that it is over.
    """

    def __init__(self, world: World, rollout: Rollout) -> None:
        super().__init__(rollout)
        self.name = secrets.token_hex(16)  # the agent's key to this episode, and to no other
        self.world, self.rollout = world, rollout
        host = Host(world, lambda _name: self)
        host.initial_observation = rollout.sim.config.initial_observation
        host.lists_routes = True  # the agent was not written for this world, and has no other way to learn of them
        self.served = LiveEpisodes(host, 1, math.inf)  # this episode alone, as the apps of `serve` take it
        self.is_over = False
        self._bug: Ending | None = None
        self._turn, self._last_call = asyncio.Lock(), time.monotonic()

    @property
    def idle_seconds(self) -> float:
        return 0.0 if self._turn.locked() else time.monotonic() - self._last_call

    async def astep(self, tool: str, arguments: JsonObject | None = None, *, server: str | None = None) -> Observation:
        return await self._in_turn(lambda: self.rollout.step(tool, arguments, server=server))

    async def call(self, name: str, arguments: Json) -> Observation:
        """Call one of the rollout's `functions`."""
        return await self._in_turn(lambda: self.rollout.call(name, arguments))

    async def finish(self, answer: str | None) -> Outcome:
        """Grade it, once the call that is under way has been answered."""
        async with self._turn:
            return await on_own_thread(lambda: self.rollout.finish(answer, self._bug))

    async def _in_turn(self, act: Callable[[], Observation]) -> Observation:
        async with self._turn:
            if not self.is_over:
                try:
                    return await on_own_thread(act)
                except EpisodeOver:
                    self.is_over = True
                except Exception as error:
                    log.exception("the simulator failed on a call")
                    self.is_over, self._bug = True, Ending("simulator", str(error) or repr(error))
                finally:
                    self._last_call = time.monotonic()
        return Observation(OVER, is_error=True)


class _Grading(NamedTuple):
    answer_digest: str
    outcome: "asyncio.Task[Outcome]"


class TrainingEpisodes:
    """The live episodes, `limit` at most, and how the latest of the others ended. Methods raise `Refusal`."""

    def __init__(self, limit: int, idle_seconds: float) -> None:
        self._limit, self._idle_seconds = limit, idle_seconds
        self._live: dict[str, TrainingEpisode] = {}
        self._ended: OrderedDict[str, str | _Grading] = OrderedDict()  # a text says why there is no grade

    def __contains__(self, name: str) -> bool:
        return name in self._live or name in self._ended

    def add(self, episode: TrainingEpisode) -> None:
        self._expire(list(self._live))
        if len(self._live) >= self._limit:
            limit = counted(self._limit, "live episode")
            raise Refusal(503, f"the limit of {limit} is reached; grade or delete one, or raise --max-episodes")
        self._live[episode.name] = episode

    def find(self, name: str) -> TrainingEpisode:
        self._expire([name])
        if episode := self._live.get(name):
            return episode
        if (ended := self._ended.get(name)) is None:
            raise Refusal(404, "no episode has this name; use one that `POST /reset` gave")
        raise Refusal(410, f"the episode is over: {ended if isinstance(ended, str) else 'it was graded'}")

    async def grade(self, name: str, answer: str | None) -> Outcome:
        """End an episode. Asked again with the same answer, as after a lost response, it gives the same outcome."""
        digest = jsontext.digest(answer)
        if not isinstance(grading := self._ended.get(name), _Grading):
            grading = _Grading(digest, asyncio.create_task(self.find(name).finish(answer)))
            self._end(name, grading)
        elif grading.answer_digest != digest:
            raise Refusal(409, "the episode was graded with another answer, and has only one try")
        return await grading.outcome

    def delete(self, name: str | None = None) -> None:
        """End an episode without a grade, or else all of them. One that is not live is left as it is."""
        for each in self._live.keys() & (self._live if name is None else [name]):
            self._end(each, "the trainer deleted it")

    def _expire(self, names: Sequence[str]) -> None:
        for name in names:
            if name in self._live and self._live[name].idle_seconds > self._idle_seconds:
                self._end(name, f"it had no call for over {self._idle_seconds:g} seconds (--idle-timeout)")

    def _end(self, name: str, how: str | _Grading) -> None:
        self._live.pop(name).is_over = True
        self._ended[name] = how
        if len(self._ended) > _ENDED_NAMES:
            self._ended.popitem(last=False)
