"""Recording any environment, by wrapping it."""

import os
from collections.abc import Callable, Iterable, Sequence
from typing import Self

from simlayer.core import jsontext
from simlayer.core.environment import Environment
from simlayer.core.jsontext import Json, JsonObject
from simlayer.core.records import Action, DomainName, Episode, Observation, Step, Tool, checked_domain, tool_id
from simlayer.core.redaction import Redactor, secret_variables
from simlayer.storage.episode_log import EpisodeLog
from simlayer.storage.files import PathLike


def record(
    environment: Environment,
    path: PathLike,
    *,
    episode: str | None = None,
    domain: DomainName | None = None,
    task: str | None = None,
    state: JsonObject | None = None,
    redact: Iterable[str] = (),
    detect_secrets: bool = True,
) -> "Recording":
    """`environment`, with each step appended to the episode file `path` before it is returned.

        with simlayer.record(simlayer.connect(command), "episodes.jsonl") as env:
            env.step("get", {"key": "a"})

    `episode` continues the episode of that id. `state` is the state before the first step, if it is known.
    Secrets and matches of the regular expressions `redact` are kept off the disk; the caller gets the originals.
    If a step could not be written, the calls go on, and closing raises `InputError`.
    """
    domain = domain_of(environment) if domain is None else checked_domain(domain)
    secrets = [*secret_variables(os.environ), *getattr(environment, "secrets", ())]
    redactor = Redactor(secrets, [redact] if isinstance(redact, str) else redact, detect=detect_secrets)
    given = {"task": task, "state": jsontext.copy(state)}
    fields = first_fields(environment) | {name: value for name, value in given.items() if value is not None}
    return Recording(environment, EpisodeLog(path, redactor), episode, domain, fields)


def domain_of(environment: Environment) -> DomainName:
    so_far = getattr(environment, "episode", None)
    return so_far.domain if isinstance(so_far, Episode) else getattr(environment, "domain", "mcp")


def first_fields(environment: Environment) -> JsonObject:
    """How an episode in `environment` begins."""
    if isinstance(so_far := getattr(environment, "episode", None), Episode):  # a simulation
        state = getattr(environment, "state", None) if so_far.steps else so_far.state
        return {"state": state, "instruction": so_far.instruction, "initial_observation": so_far.initial_observation}
    return getattr(environment, "episode_fields", {})


class Recording:
    """An `Environment` that writes down what another one does. Closing it closes that one too.

    The other may have `domain`, `secrets` and `passwords_in` to hide, and `episode_fields` for the first line.
    """

    def __init__(
        self, inner: Environment, log: EpisodeLog, episode: str | None, domain: DomainName, fields: JsonObject
    ) -> None:
        self.inner, self.domain = inner, domain
        self.written: Callable[[Step], None] | None = None  # gets each step as it was written, without secrets
        self._log = log
        self.episode_fields = fields
        self._episode = log.episode(episode, domain, **fields)
        self._tools: Sequence[Tool] | None = None

    @property
    def id(self) -> str:
        """The episode's id in the file."""
        return self._episode.id

    @property
    def tools(self) -> Sequence[Tool]:
        return self.inner.tools

    def step(self, tool: str, arguments: JsonObject | None = None, *, server: str | None = None) -> Observation:
        action = self.begin(tool, arguments, server)
        return self.finish(action, self.inner.step(tool, arguments, server=server))

    async def astep(self, tool: str, arguments: JsonObject | None = None, *, server: str | None = None) -> Observation:
        action = self.begin(tool, arguments, server)
        return self.finish(action, await self.inner.astep(tool, arguments, server=server))

    def close(self) -> None:
        try:
            self.inner.close()
        finally:
            self._log.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def begin(self, tool: str, arguments: Json, server: str | None) -> Action | None:
        """The call as it is before the environment can change its arguments; `None` if an episode cannot hold it."""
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
        if action is not None:
            for step in self._episode.append([Step.of(self._without_passwords(action, performed=True), reply)]):
                if self.written is not None:
                    self.written(step)
        return reply

    def _without_passwords(self, action: Action, *, performed: bool) -> Action:
        if (passwords_in := getattr(self.inner, "passwords_in", None)) is None:
            return action
        arguments = self._log.redactor.typed(passwords_in(action, performed=performed), action.arguments)
        return Action(action.tool, arguments, action.server)
