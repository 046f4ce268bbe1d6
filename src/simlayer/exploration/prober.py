"""An explorer that has a world beside it, and makes the calls on which that world is most likely to be wrong."""

from collections import Counter, deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import takewhile
from typing import NamedTuple

from simlayer.core import jsontext
from simlayer.core.compare.rules import leaves
from simlayer.core.environment import Environment
from simlayer.core.errors import Unanswerable
from simlayer.core.jsontext import Json, JsonObject
from simlayer.core.placeholders import PREFIX
from simlayer.core.records import Action, Episode, Observation, Step
from simlayer.exploration.explorer import Explorer, is_read_only
from simlayer.runtime.simulation import Simulation

_CANDIDATES = 12  # calls that the world predicts for each one that is made
_ALWAYS_REPEATED = 4  # the first successful writes of each tool; of the later ones, one in two
_OPENING_READS = 3
_SURE = 0.8


class Forecast(NamedTuple):
    """The world's reply to a call, and how many of the branches that it takes are unreached so far."""

    reply: Observation | None
    new_branches: int = 0


def forecast(sim: Simulation, action: Action) -> Forecast:
    try:
        return Forecast(sim.predict(action.tool, action.arguments, server=action.server))
    except Unanswerable:
        return Forecast(None)


class Prober(Explorer):
    """Repeats writes and reads their effect, and else prefers calls with unreached branches or unsure answers.

    It calls the same tools that an `Explorer` with these arguments would, and keeps to `values` as that does.

    Args:
        sim: The world, where `environment` starts. It observes each real reply.
        predict: `forecast`, or one that also knows the branches.

    Attributes:
        starts_elsewhere: The first reads differed from the recordings' own, so it stopped before any write.
    """

    def __init__(
        self,
        environment: Environment,
        sim: Simulation,
        predict: Callable[[Simulation, Action], Forecast] = forecast,
        *,
        seed: int | str,
        allow: Iterable[str],
        skip: Iterable[str],
        values: Mapping[str, Sequence[Json]],
        hints: Iterable[str] = (),
    ) -> None:
        super().__init__(environment, seed=seed, allow=allow, skip=skip, values=values, hints=hints)
        self._sim, self._predict, self._pinned = sim, predict, set(values)
        self._cases = Counter[tuple[str, bool, frozenset[str]]]()
        self._earlier = {
            name: [
                step.arguments
                for step in sim.world.recordings.by_tool.get(name, ())
                if not (step.reply.failed or _has_secret(step.arguments))
            ]
            for name in self.tools
        }
        self._opening = self._opening_reads()
        self._planned, self._is_planned = deque(read for read, _ in self._opening), False
        self.starts_elsewhere = False

    def _opening_reads(self) -> list[tuple[Action, Observation]]:
        """Reads that show whether the environment starts as the recordings do, with the replies that it then gives."""
        world, replies = self._sim.world, dict[str, list[Step]]()
        if world.spec.backend == "shared" or self._sim.config.origin:
            return []
        for episode in (episode for episode in world.recordings.episodes if episode.state is None):
            for step in takewhile(lambda step: step.action.tool_id not in world.dependencies.writers, episode.steps):
                if step.is_truth and step.action.tool_id in self.tools and not _has_secret(step.arguments):
                    replies.setdefault(step.action.key, []).append(step)
        found = [
            (first.action, first.reply)
            for first, *others in replies.values()
            if all(world.matcher().compare(first.action, first.reply, other.reply).match for other in others)
        ]
        for action in (self._action(name, {}) for name in self.tools if not self._schemas[name].data.get("required")):
            if action.key not in replies and not self._may_write(action):
                reply = self._predict(self._sim, action).reply
                found += [(action, reply)] if reply and reply.confidence >= _SURE else []
        found = [
            (read, reply)
            for read, reply in found
            if not reply.failed and not self._is_pinned(read.tool_id, read.arguments)
        ]
        return sorted(found, key=lambda entry: len(entry[0].arguments))[:_OPENING_READS]  # the widest first

    def _next_action(self, so_far: Episode) -> Action | None:
        if self.starts_elsewhere:
            return None
        self._is_planned = bool(self._planned)
        if self._planned:
            return self._planned.popleft()
        candidates = []
        for _ in range(_CANDIDATES):
            action = self._domain_action(so_far) or self._candidate()
            candidates.append((self._interest(action), action, dict(self._values.picks)))
        _, action, self._values.picks = max(candidates, key=lambda candidate: candidate[0])
        return action

    def _learn(self, action: Action, reply: Observation) -> None:
        super()._learn(action, reply)
        self._cases[_case(action, reply)] += 1
        before, name = self._sim.fork(), action.tool_id
        if self._opening:
            self.starts_elsewhere = not before.world.matcher().compare(*self._opening.pop(0), reply).match
        self._sim.observe(
            action.tool,
            action.arguments,
            reply.text,
            structured=reply.structured,
            is_error=reply.is_error,
            server=action.server,
            content=reply.content,
            error=reply.error,
            state_patch=reply.state_patch,
        )
        if reply.failed or self._is_planned:
            return
        self._earlier[name].append(action.arguments)
        if len(self._sim.sim_state.writes) > len(before.sim_state.writes):
            repeats = self._successes[name] <= 2 * _ALWAYS_REPEATED or self._random.random() < 0.5
            self._planned.extend([action] * repeats + self._read_of_effect(before))

    def _read_of_effect(self, before: Simulation) -> list[Action]:
        """A read whose reply the last write changed, as the world has it; or else any that was made before."""
        readers = [name for name in self.tools if not self._may_write(self._action(name, {}))]
        reads = self._reads[-_CANDIDATES:] + [self._candidate(name) for name in readers for _ in range(3)]
        self._random.shuffle(reads)
        self._values.picks = {}
        for read in reads:
            old, new = (self._predict(sim, read).reply for sim in (before, self._sim))
            if old and new and old.text != new.text and new.source != "guess":
                return [read]
        return reads[:1]

    def _candidate(self, name: str | None = None) -> Action:
        """Arguments from the schema, or an earlier call's with some of those in place of its own."""
        name, random = name or self._choose(), self._random
        made = self._values.arguments(name, self._schemas[name])
        if not self._earlier[name] or random.random() < 0.3:
            return self._action(name, made)
        arguments = dict(random.choice(self._earlier[name][-random.choice((3, 1000)) :]))
        for key, value in made.items():
            if isinstance(value, list) and isinstance(arguments.get(key), list) and random.random() < 0.4:
                arguments[key] = arguments[key][:1] + value  # a batch of which a part is done already
            elif value not in ({}, []) and random.random() < 0.4:
                arguments[key] = value
        kept = {key: value for key, value in arguments.items() if not self._is_pinned(name, {key: value})}
        return self._action(
            name, kept | {key: value for key, value in made.items() if self._is_pinned(name, {key: value})}
        )

    def _is_pinned(self, name: str, arguments: JsonObject) -> bool:
        """Whether the user gave values for a field in these arguments, or for one that the schema has below them."""
        schema = self._schemas[name].data
        properties = schema.get("properties") or {}
        parts = [properties.get(key) for key in arguments] if arguments else [properties]
        return any(text in self._pinned for field, text in leaves([arguments, parts, schema.get("$defs")]) if not field)

    def _may_write(self, action: Action) -> bool:
        return not is_read_only(self.tools[action.tool_id]) and action.tool_id in self._sim.world.dependencies.writers

    def _interest(self, action: Action) -> float:
        """Calls that work come first until a tool has some, since only they lead to further states."""
        reply, new_branches = self._predict(self._sim, action)
        name, reply = action.tool_id, reply or Observation("", confidence=0)
        doubt = (1 - reply.confidence) + 1 / (1 + self._cases[_case(action, reply)])
        works = not reply.failed and 3 * self._calls[name] >= 4 * self._successes[name] - 3
        return 2 * min(new_branches, 2) + (doubt + works + self._random.random()) / (1 + self._calls[name] / 8)


def _case(action: Action, reply: Observation) -> tuple[str, bool, frozenset[str]]:
    return action.tool_id, reply.failed, frozenset(action.arguments)


def _has_secret(arguments: JsonObject) -> bool:
    """A placeholder means nothing to the real environment."""
    return PREFIX in jsontext.canonical(arguments)
