"""Worlds as a taskset of verifiers' v1 API. One tool server answers all rollouts, and each keeps its own state."""

import asyncio
import logging
import secrets
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

import msgspec
import verifiers.v1 as vf
from mcp.types import CallToolResult, TextContent, Tool
from verifiers.v1.harnesses.null.harness import NullHarness

from simlayer.adapters.world_set import WorldSet
from simlayer.adapters.world_settings import WorldSettings, open_once
from simlayer.core import jsontext
from simlayer.core.errors import InputError, SimlayerError
from simlayer.core.jsontext import JsonObject
from simlayer.core.records import Observation
from simlayer.formats.functions import SYSTEM, as_listed
from simlayer.runtime.conditions import schedule_for_seed
from simlayer.runtime.retry_policy import is_outage
from simlayer.runtime.rollout import OVER, Ending, EpisodeOver, Outcome, Rollout, RolloutConfig

log = logging.getLogger(__name__)


class WorldsConfig(vf.TasksetConfig):
    """The taskset's options. `world_model` and `world_base_url` name a world model; the rest are as in `trl_inputs`."""

    worlds: list[Path] = []  # noqa: RUF012
    faults: str | list[dict[str, Any]] | None = None
    episodes: int | None = None
    seed: int = 0
    world_model: str | None = None
    world_base_url: str | None = None
    judge: str | None = None
    judge_base_url: str | None = None
    max_guesses: float = 1.0
    patience: float = 300.0
    allow_code: bool = False
    execute: bool = False


class WorldData(vf.TaskData):
    """All that another process needs to play the task."""

    world: str
    task: str
    seed: int
    schedule: list[dict[str, Any]] | None
    settings: str  # JSON of the models and limits


class WorldState(vf.State):
    """A saved rollout, which verifiers passes between the task and the tool server."""

    episode: str = ""
    world: str = ""
    settings: str = ""
    rollout: dict[str, Any] = {}  # noqa: RUF012

    def restore_rollout(self) -> Rollout:
        worlds, rollout_config = _open_settings(self.settings)
        return Rollout.restore(worlds.world(self.world), self.rollout, rollout_config)


class WorldTask(vf.Task[WorldData, WorldState]):
    async def setup(self, trace: Any, runtime: Any) -> None:
        data, state = self.data, trace.state
        worlds, rollout_config = _open_settings(data.settings)
        rollout = Rollout.start(worlds.world(data.world), data.task, data.seed, data.schedule, rollout_config)
        state.episode, state.world, state.settings = secrets.token_hex(8), data.world, data.settings
        state.rollout = rollout.save()

    @vf.stop
    async def simulator_failed(self, trace: vf.Trace) -> bool:
        return bool(trace.state.rollout.get("stopped"))

    @vf.reward
    async def task_reward(self, trace: Any) -> float:
        """A void episode raises, which is how verifiers marks a rollout that is not to be learned from."""
        said = trace.assistant_messages
        answer = trace.last_reply if said and not (said[-1].tool_calls or trace.is_truncated) else None
        outcome: Outcome = await asyncio.to_thread(trace.state.restore_rollout().finish, answer)
        if outcome.reward is None:
            raise SimlayerError(f"the episode is void ({outcome.end}): {outcome.reason}")
        trace.record_metric("passed", float(outcome.passed))
        trace.record_metric("unknown", float(outcome.unknown))
        return outcome.reward


class WorldTools(vf.Toolset[vf.SharedToolsetConfig, WorldState]):
    TOOL_PREFIX = None

    def register(self, mcp: Any) -> None:
        """The tools differ by rollout, and have schemas of their own, so the server's registry is not used."""
        self._turns: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        mcp.list_tools, mcp.call_tool = self._with_state(self._list), self._call_in_turn

    async def _list(self) -> list[Tool]:
        tools = self.state.restore_rollout().functions if self.state.rollout else {}
        return [Tool(**as_listed(name, tool)) for name, tool in tools.items()]

    async def _call_in_turn(self, name: str, arguments: JsonObject, context: Any = None) -> CallToolResult:
        """The state is fetched before a call and stored after it, so two calls at once would lose one's change."""
        episode = await self._with_state(lambda: self.state.episode)()
        async with self._turns.setdefault(episode, asyncio.Lock()):
            result: CallToolResult = await self._with_state(self._call)(name, arguments)
            return result

    async def _call(self, name: str, arguments: JsonObject) -> CallToolResult:
        state = self.state
        try:
            rollout = state.restore_rollout()
            try:
                reply = await asyncio.to_thread(rollout.call, name, arguments)
            except EpisodeOver:
                reply = Observation(OVER)
            state.rollout = rollout.save()
        except Exception as error:  # the server would pass any on as the tool's reply
            if not isinstance(error, SimlayerError):
                log.exception("the simulator failed on a call of %s", name)
            ending = Ending("simulator", str(error) or repr(error), is_outage(error))
            state.rollout = state.rollout | {"stopped": state.rollout.get("stopped") or list(ending)}
            reply = Observation(OVER)
        return CallToolResult(content=[TextContent(type="text", text=reply.text)], is_error=reply.failed)


class SimlayerTaskset(vf.Taskset[WorldTask, WorldsConfig]):
    def load(self) -> Iterator[WorldTask]:
        config = self.config
        if not config.worlds:
            raise InputError("the taskset needs `worlds`: folders of worlds that have tasks")
        own = set(WorldSettings.__struct_fields__)
        paths = [str(path.resolve()) for path in config.worlds]  # the tool server starts in another folder
        settings = jsontext.canonical(config.model_dump(include=own) | {"worlds": paths})
        worlds, rollout_config = _open_settings(settings)
        for start in worlds.starts(config.seed, config.episodes):
            world = worlds.world(start.world)
            rollout_config.check(world.task(start.task))
            schedule = jsontext.copy(schedule_for_seed(world, start.task, start.seed, config.faults))
            prompt = Rollout.start(world, start.task, start.seed, schedule, rollout_config).prompt
            fields = {"name": start.task, "prompt": prompt, "system_prompt": SYSTEM, **start._asdict()}
            yield WorldTask(WorldData(schedule=schedule, settings=settings, **fields), config.task)

    @classmethod
    def toolsets(cls, config: WorldsConfig) -> list[WorldTools]:
        return [WorldTools(vf.SharedToolsetConfig())]


class ToolsOnly(NullHarness):
    """The taskset's default. verifiers' own gives the agent a shell, in which it could read a task's checks."""


def _open_settings(settings: str) -> tuple[WorldSet, RolloutConfig]:
    return open_once(msgspec.json.decode(settings, type=WorldSettings))


if __name__ == "__main__":
    WorldTools.run()
