"""Recording any environment, by wrapping it."""

import os
from collections.abc import Callable, Iterable, Sequence

from simlayer.core import jsontext
from simlayer.core.environment import Environment, Wrapper
from simlayer.core.jsontext import Json, JsonObject
from simlayer.core.records import Action, Observation, Step, Tool, checked_domain, tool_id
from simlayer.core.redaction import Redactor, secret_variables
from simlayer.storage.episode_log import EpisodeLog
from simlayer.storage.files import PathLike


def record(
    environment: Environment,
    path: PathLike,
    *,
    episode: str | None = None,
    domain: str | None = None,
    task: str | None = None,
    state: JsonObject | None = None,
    redact: Iterable[str] = (),
    detect_secrets: bool = True,
) -> "Recording":
    """Record an environment: each step is appended to an episode file before it is returned.

        with simlayer.record(simlayer.connect(command), "episodes.jsonl") as env:
            env.step("get", {"key": "a"})

    Secrets are kept off the disk; the caller gets the originals. If a step cannot be written, the calls go on, and
    closing raises `InputError`.

    Args:
        environment: The environment to record. Closing the result closes it.
        path: The episode file, which is created or appended to.
        episode: The id of an episode to continue; by default a new one.
        domain: The episode's domain; by default the environment's.
        task: The request that the agent was given.
        state: The state before the first step, if it is known.
        redact: Regular expressions whose matches are kept off the disk too.
        detect_secrets: If false, hide only known credentials and the matches of `redact`.

    Returns:
        A wrapper of the environment, with the episode's id in `id`.
    """
    source = Wrapper(environment)
    domain = checked_domain(source.domain if domain is None else domain)
    secrets = [*secret_variables(os.environ), *source.secrets]
    redactor = Redactor(secrets, [redact] if isinstance(redact, str) else redact, detect=detect_secrets)
    given = {"task": task, "state": jsontext.copy(state)}
    fields = source.episode_fields | {name: value for name, value in given.items() if value is not None}
    return Recording(environment, EpisodeLog(path, redactor), episode, domain, fields)


class Recording(Wrapper):
    """A wrapper that appends each step to an episode file. Get one from `record`."""

    def __init__(
        self, inner: Environment, log: EpisodeLog, episode: str | None, domain: str, fields: JsonObject
    ) -> None:
        super().__init__(inner)
        self.written: Callable[[Step], None] | None = None  # gets each step as it was written, without secrets
        self._log, self._fields = log, fields
        self._episode = log.episode(episode, checked_domain(domain), **fields)
        self._tools: Sequence[Tool] | None = None

    @property
    def id(self) -> str:
        """The episode's id in the file."""
        return self._episode.id

    @property
    def domain(self) -> str:
        return self._episode.domain

    @property
    def episode_fields(self) -> JsonObject:
        return self._fields

    def step(self, tool: str, arguments: JsonObject | None = None, *, server: str | None = None) -> Observation:
        action = self.begin(tool, arguments, server)
        return self.finish(action, self.inner.step(tool, arguments, server=server))

    async def astep(self, tool: str, arguments: JsonObject | None = None, *, server: str | None = None) -> Observation:
        action = self.begin(tool, arguments, server)
        return self.finish(action, await self.inner.astep(tool, arguments, server=server))

    def raise_if_incomplete(self) -> None:
        """Raise `InputError` now, not on closing, if a step could not be written."""
        self._log.raise_if_incomplete()

    def close(self) -> None:
        try:
            self.inner.close()
        finally:
            self._log.close()

    def begin(self, tool: str, arguments: Json, server: str | None) -> Action | None:
        """Copy a call before the environment can change its arguments. Returns `None` if they are not JSON."""
        if (tools := self.inner.tools) is not self._tools and tools != self._tools:
            self._episode.note(tools=list(tools))
            self._tools = tools
        try:
            copied = {} if arguments is None else jsontext.copy(arguments)
        except (TypeError, ValueError, RecursionError):
            return None
        named = [t for t in tools if tool in (t["name"], tool_id(t)) and server in (None, t.get("server"))]
        if len(named) == 1:
            tool, server = named[0]["name"], named[0].get("server")
        if not isinstance(copied, dict):
            return None
        # A fault or a mistake may keep the call from being performed, but not from being recorded.
        return self._without_passwords(Action(str(tool), copied, server), performed=False)

    def finish(self, action: Action | None, reply: Observation) -> Observation:
        """Write the call that `begin` returned, with its reply, and return the reply."""
        if action is not None:
            for step in self._episode.append([Step.of(self._without_passwords(action, performed=True), reply)]):
                if self.written is not None:
                    self.written(step)
        return reply

    def _without_passwords(self, action: Action, *, performed: bool) -> Action:
        if not (passwords := self.passwords_in(action, performed=performed)):
            return action
        arguments = self._log.redactor.typed(passwords, action.arguments)
        return Action(action.tool, arguments, action.server)
