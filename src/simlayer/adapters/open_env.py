"""Worlds as an OpenEnv server. Each session has an episode of its own."""

from typing import Any

from openenv.core.env_server import create_fastapi_app
from openenv.core.env_server.interfaces import Environment
from openenv.core.env_server.mcp_types import (
    CallToolAction,
    CallToolObservation,
    ListToolsAction,
    ListToolsObservation,
    Tool,
)
from openenv.core.env_server.types import Observation, State

from simlayer.adapters.submit_tool import SUBMIT_TOOL, submit_name, submitted
from simlayer.adapters.task_pool import TaskPool
from simlayer.core import jsontext, records
from simlayer.core.errors import InputError, SimlayerError
from simlayer.core.jsontext import JsonObject
from simlayer.formats.functions import as_listed
from simlayer.runtime.rollout import OVER, Rollout
from simlayer.wire.http_guard import LOOPBACK, HttpGuard, ListenOptions

_SPLIT = "train"


class FirstObservation(Observation):
    prompt: str


class ToolReply(CallToolObservation):
    data: str  # what the client's `call_tool` returns


class WorldEnvironment(Environment):
    """One session's episodes, in the shape of OpenEnv's MCP environments."""

    SUPPORTS_CONCURRENT_SESSIONS = True

    def __init__(self, pool: TaskPool) -> None:
        super().__init__()
        self._pool, self._state = pool, State()
        self._rollout: Rollout | None = None

    def reset(
        self, seed: int | None = None, episode_id: str | None = None, task: str | None = None, world: str | None = None
    ) -> FirstObservation:
        """The seed chooses what is not named, so sessions with one seed have one task, state and schedule of faults."""
        self._rollout = None
        start = self._pool.worlds.choose(seed, world, task)
        self._rollout = self._pool.start(start)
        self._submit = submit_name(self._rollout)
        self._state = State(episode_id=episode_id, **start._asdict())
        return FirstObservation(prompt=self._rollout.prompt)

    def step(self, action: Any, timeout_s: float | None = None) -> Observation:
        """A model's outage raises, and so does the client."""
        if (rollout := self._rollout) is None:
            raise InputError("no episode is under way; call reset, in a session that stays open")
        if isinstance(action, ListToolsAction):
            tools = rollout.functions | {self._submit: SUBMIT_TOOL}
            return ListToolsObservation(tools=[Tool(**as_listed(name, tool)) for name, tool in tools.items()])
        name, arguments = action.tool_name, action.arguments
        self._state.step_count += 1
        if name != self._submit:
            try:
                return _reply(name, rollout.call(name, arguments), reward=0)
            except SimlayerError:
                if rollout.stopped and rollout.stopped.model_down:
                    raise
                return self._finish(rollout, name, None)
        if not isinstance(answer := submitted(name, arguments), str):
            return _reply(name, answer, reward=0)
        return self._finish(rollout, name, answer)

    def _finish(self, rollout: Rollout, name: str, answer: str | None) -> ToolReply:
        self._rollout, outcome = None, rollout.finish(answer)
        return _reply(name, records.Observation(OVER), done=True, reward=outcome.reward, metadata=outcome.summary)

    @property
    def state(self) -> State:
        return self._state

    def list_splits(self) -> list[str]:
        return [_SPLIT]

    def list_tasks(self, split: str) -> list[JsonObject]:
        """Each is the arguments of `reset`."""
        return self._pool.tasks if split == _SPLIT else []

    def num_tasks(self, split: str) -> int:
        return len(self.list_tasks(split))

    def get_task(self, split: str, index: int) -> JsonObject:
        return self.list_tasks(split)[index]

    def get_task_range(self, split: str, start: int | None = None, stop: int | None = None) -> list[JsonObject]:
        return self.list_tasks(split)[start:stop]


def make_app(pool: TaskPool, sessions: int, allow_hosts: tuple[str, ...]) -> Any:
    app = create_fastapi_app(
        lambda: WorldEnvironment(pool),
        CallToolAction,
        ToolReply,
        max_concurrent_envs=sessions,
        env_name="simlayer",
        reset_observation_cls=FirstObservation,
    )
    # The caller chooses where to listen. With a token, that may be on any address.
    host = LOOPBACK if ListenOptions().token is None else "0.0.0.0"
    app.add_middleware(HttpGuard, listen=ListenOptions(host=host, allowed_hosts=allow_hosts))
    return app


def _reply(name: str, said: records.Observation, **more: Any) -> ToolReply:
    """`result` has the shape that OpenEnv's own MCP environments give it."""
    content, structured = [{"type": "text", "text": said.text}], jsontext.copy(said.structured)
    result = {"content": content, "structured_content": structured, "data": said.text, "is_error": said.failed}
    return ToolReply(tool_name=name, result=result, data=said.text, **more)
