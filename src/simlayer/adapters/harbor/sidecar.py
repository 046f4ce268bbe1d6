"""The program of a task's `world` container. It serves one episode, and writes the outcome to its own disk.

No route resets or grades, so there is no credential to keep from the agent. Harbor fetches the outcome from this
container after it has stopped the agent's.
"""

import asyncio
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Final

import msgspec
from msgspec import Struct
from msgspec.structs import replace
from starlette.types import Receive, Scope, Send

from simlayer.adapters.http_trainer.episodes import TrainingEpisode
from simlayer.adapters.submit_tool import SUBMIT_TOOL, follow_up, submit_name, submitted
from simlayer.adapters.world_settings import WorldSettings
from simlayer.core import jsontext
from simlayer.core.errors import SimlayerError
from simlayer.core.jsontext import JsonObject
from simlayer.core.records import Observation, Tool
from simlayer.runtime.rollout import OVER, Outcome, Rollout
from simlayer.runtime.world import World
from simlayer.serve.http import McpApp, is_mcp_path
from simlayer.serve.rest import RestApp
from simlayer.storage.files import read_json, replacing
from simlayer.wire.http_guard import ListenOptions, serve_until_stopped

EPISODE_FILE: Final = "episode.json"
OUTCOME_FILE: Final = "outcome.json"


class EpisodeSpec(Struct):
    """What `episode.json` holds."""

    settings: WorldSettings
    task: str
    seed: int
    faults: list[dict[str, Any]] | None

    def start(self) -> "GradedEpisode":
        worlds, config = self.settings.open()
        world = worlds.world(worlds.names[0])
        config = replace(config, real_time=True)  # an agent with a shell can sleep through a rate limit
        return GradedEpisode(world, Rollout.start(world, self.task, self.seed, self.faults, config))


class GradedEpisode(TrainingEpisode):
    """An episode with one more tool, which takes the answer. The agent is never told the outcome."""

    def __init__(self, world: World, rollout: Rollout) -> None:
        super().__init__(world, rollout)
        self._submit, self._one_call = submit_name(rollout), asyncio.Lock()
        _write(Outcome("failed", 0.0, "call_limit", f"the agent did not call {self._submit}"))

    @property
    def tools(self) -> Sequence[Tool]:
        return [*self.rollout.tools, {"name": self._submit, **SUBMIT_TOOL}]

    async def astep(self, tool: str, arguments: JsonObject | None = None, *, server: str | None = None) -> Observation:
        async with self._one_call:
            if self.is_over:
                return Observation(OVER, is_error=True)
            if tool == self._submit:
                return await self._take_answer(arguments or {})
            reply = await super().astep(tool, arguments, server=server)
            if self.is_over:  # the simulator failed
                await self._grade(None)
            return reply

    async def _take_answer(self, arguments: JsonObject) -> Observation:
        if not isinstance(answer := submitted(self._submit, arguments), str):
            return answer
        if said := await asyncio.to_thread(follow_up, self.rollout, answer):
            return Observation(said)
        await self._grade(answer)
        return Observation(OVER)

    async def _grade(self, answer: str | None) -> None:
        self.is_over = True
        Path(OUTCOME_FILE).unlink()  # if grading is cut short, the trial is an error and not the agent's failure
        _write(await self.finish(answer))


def _write(outcome: Outcome) -> None:
    with replacing(OUTCOME_FILE) as file:
        file.write(jsontext.dumps(msgspec.to_builtins(outcome)))


def serve(port: int) -> None:
    """Serve the episode of the current folder on loopback, which this container shares with the agent's."""
    episode = msgspec.convert(read_json(EPISODE_FILE), EpisodeSpec).start()
    mcp = McpApp(episode.served, only=episode.name)
    rest = RestApp(episode.served, episode.name) if episode.world.toolbox.routes else mcp

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        await (mcp if is_mcp_path(scope["path"]) else rest)(scope, receive, send)

    asyncio.run(serve_until_stopped(app, ListenOptions(port=port, token=None), lambda url: print(url, flush=True)))


if __name__ == "__main__":
    try:
        serve(int(sys.argv[1]))
    except SimlayerError as error:
        sys.exit(f"simlayer: {error}")
