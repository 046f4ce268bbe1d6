"""The explorer: it calls an environment's tools, and builds each call from what earlier ones returned."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from fnmatch import fnmatchcase
from random import Random

from msgspec.structs import replace

from simlayer.core import jsontext
from simlayer.core.environment import Environment, Wrapper
from simlayer.core.errors import InputError, suggest
from simlayer.core.jsontext import Json, JsonObject
from simlayer.core.progress import Progress, silent
from simlayer.core.records import Action, Episode, Observation, Step, Tool, tool_id
from simlayer.core.schemas import Schema
from simlayer.domains import domain
from simlayer.exploration.values import Values
from simlayer.runtime.simulation import Simulation
from simlayer.storage.episode_log import new_episode_id
from simlayer.wire.jsonrpc import fields

_REREAD_AFTER_WRITE = 0.5
_TRIES = 20
_MISTAKE = 0.04  # errors are part of an environment too


def explore(
    environment: Environment,
    *,
    steps: int = 100,
    seed: int = 0,
    allow: Iterable[str] = (),
    skip: Iterable[str] = (),
    values: Mapping[str, Sequence[Json]] | None = None,
) -> Episode:
    """Call an environment's tools with no agent, building each call from the schemas and from earlier replies.

    Outside a simulation or a sandbox it calls only tools marked `readOnlyHint`, and those that `allow` matches.

    Args:
        environment: What to explore. To keep the steps, pass `simlayer.record(environment, path)`.
        steps: How many calls to make.
        seed: The same seed and replies give the same calls.
        allow: Names or patterns, such as `create_*`, of further tools to call.
        skip: Names or patterns of tools never to call.
        values: The only values to give an argument, by its name.

    Returns:
        The calls and their replies.

    Raises:
        InputError: If a pattern matches no tool, or no tool may be called.
    """
    return Explorer(environment, seed=seed, allow=allow, skip=skip, values=values).run(steps)


class Explorer:
    """Explores one episode. `hints` are texts in which to look for values; the other arguments are `explore`'s."""

    def __init__(
        self,
        environment: Environment,
        *,
        seed: int | str,
        allow: Iterable[str],
        skip: Iterable[str],
        values: Mapping[str, Sequence[Json]] | None,
        hints: Iterable[str] = (),
    ) -> None:
        for name, choices in (values or {}).items():
            if not isinstance(choices, list | tuple):
                raise InputError(f"the values for {name!r} must be a list")
        self._environment = environment = Wrapper(environment)
        self.tools = _permitted(environment, _patterns(allow, environment), _patterns(skip, environment))
        self._schemas = {
            name: Schema(fields(tool, "inputSchema"), f"the inputSchema of {name}") for name, tool in self.tools.items()
        }
        self._random = Random(seed)
        self._values = Values(self._random, values or {}, hints)
        self._calls: Counter[str] = Counter()
        self._successes: Counter[str] = Counter()
        self._reads: list[Action] = []

    def run(self, count: int, progress: Progress = silent) -> Episode:
        environment, steps = self._environment, list[Step]()
        begun = environment.episode_fields
        state, seen = begun.get("state"), begun.get("initial_observation")
        episode = Episode(
            id=new_episode_id(),
            domain=environment.domain,
            state=state,
            initial_observation=seen,
            steps=steps,
        )
        for done in range(count):
            if (action := self._next_action(episode)) is None:
                break
            reply = self._environment.step(action.tool, jsontext.copy(action.arguments), server=action.server)
            steps.append(Step.of(action, reply))
            self._learn(action, reply)
            progress("exploring", done + 1, count)
        return replace(episode, tools=list(environment.tools))

    def _next_action(self, so_far: Episode) -> Action | None:
        """`None` ends the episode."""
        return self._domain_action(so_far) or self._next(so_far.steps[-1] if so_far.steps else None)

    def _learn(self, action: Action, reply: Observation) -> None:
        self._values.learn(action.tool_id, action.arguments, reply)
        self._calls[action.tool_id] += 1
        if not reply.failed:
            self._successes[action.tool_id] += 1
            if is_read_only(self.tools[action.tool_id]):
                self._reads.append(action)

    def _domain_action(self, so_far: Episode) -> Action | None:
        """What the domain's own policy would do next, if it has one and may."""
        own = domain(so_far.domain)
        core = self._environment.unwrapped
        if isinstance(core, Simulation):  # its episode leaves out the world's own state
            so_far = replace(so_far, state=core.world.state if so_far.state is None else so_far.state)
        tries = (own.next_action(self._random, so_far) for _ in range(_TRIES))
        return next((action for action in tries if action is None or action.tool_id in self.tools), None)

    def _next(self, last: Step | None) -> Action:
        random = self._random
        wrote = last is not None and not last.reply.failed and not is_read_only(self.tools[last.action.tool_id])
        if wrote and self._reads and random.random() < _REREAD_AFTER_WRITE:
            return random.choice(self._reads[-20:])  # the same read before and after shows what the write did
        name = self._choose()
        arguments = self._values.arguments(name, self._schemas[name])
        # Only reads are botched: a write that lacks its filter might be carried out on everything.
        if arguments and self._successes[name] and is_read_only(self.tools[name]) and random.random() < _MISTAKE:
            del arguments[random.choice(list(arguments))]
        return self._action(name, arguments)

    def _action(self, name: str, arguments: JsonObject) -> Action:
        return Action(self.tools[name]["name"], arguments, self.tools[name].get("server"))

    def _choose(self) -> str:
        """First the reads that need nothing, since they show what exists; then mostly what has seldom worked."""
        for name, tool in self.tools.items():
            if not self._calls[name] and is_read_only(tool) and not self._schemas[name].data.get("required"):
                return name
        weights = [1 / ((1 + self._successes[name]) * (1 + self._calls[name] / 4)) for name in self.tools]
        return self._random.choices(list(self.tools), weights)[0]


def is_read_only(tool: Tool) -> bool:
    """By the tool's own word. A name such as `get_and_clear` is no ground for calling a real system."""
    return fields(tool, "annotations").get("readOnlyHint") is True


def _patterns(given: Iterable[str], environment: Environment) -> list[str]:
    patterns = [given] if isinstance(given, str) else list(given)
    for pattern in patterns:
        if not any(_matches(tool, [pattern]) for tool in environment.tools):
            raise InputError(f"no tool matches {pattern!r}; {suggest(pattern, map(tool_id, environment.tools))}")
    return patterns


def _matches(tool: Tool, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns for name in (tool["name"], tool_id(tool)))


def _permitted(environment: Wrapper, allow: list[str], skip: list[str]) -> dict[str, Tool]:
    tools = {
        tool_id(tool): tool
        for tool in environment.tools
        if (environment.sandboxed or is_read_only(tool) or _matches(tool, allow)) and not _matches(tool, skip)
    }
    if not tools:
        names = suggest("", map(tool_id, environment.tools))
        raise InputError(f"no tool is marked read-only; name those that are safe to call with --allow: {names}")
    return tools
