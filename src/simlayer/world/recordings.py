"""State-aware replay.

A recorded reply holds for a call when the simulation began in the same state and has seen the same writes, counting
only those that can affect the call. Replies to one call under one such context form a run, which is replayed in order.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import islice

from msgspec.structs import replace

from simlayer.core.jsontext import JsonObject, digest, same_reply
from simlayer.core.records import Action, Episode, Observation, Step
from simlayer.world.dependence import Dependencies
from simlayer.world.sim_state import Remembered

Context = tuple[str, ...]
Run = list[Observation]

_DEFAULT_CONFIDENCE = 0.95


def origin_of(state: JsonObject | None, world_state: JsonObject) -> str:
    return "" if state is None or state is world_state or state == world_state else digest(state)


def wrote(step: Step, dependencies: Dependencies) -> bool:
    """Whether a recorded step may have changed the environment."""
    if step.action.tool_id not in dependencies.writers or not step.took_place:
        return False
    return step.fault is not None or not step.reply.failed


def next_in(runs: Sequence[Run], earlier: Remembered | None, confidence: float) -> Observation | None:
    """The usual reply of these runs: their first, or the one that follows `earlier`."""
    if earlier is None:
        replies = [run[0] for run in runs]
    else:
        at, last = earlier.repeats, earlier.reply.text
        replies = [run[at] for run in runs if len(run) > at and same_reply(run[at - 1].text, last)]
    if not replies:
        return None
    text, count = Counter(reply.text for reply in replies).most_common(1)[0]
    usual = next(reply for reply in replies if reply.text == text)
    return replace(usual, source="recording", confidence=round(confidence * count / len(replies), 3))


class Recordings:
    def __init__(self, episodes: Sequence[Episode], world_state: JsonObject, dependencies: Dependencies) -> None:
        self.episodes = episodes
        self._world_state = world_state
        self._dependencies = dependencies
        self._runs: dict[str, dict[Context, list[Run]]] = {}

    @cached_property
    def by_tool(self) -> dict[str, list[Step]]:
        """The real, unfaulted steps of each tool."""
        steps = defaultdict(list)
        for episode in self.episodes:
            for step in episode.steps:
                if step.is_truth:
                    steps[step.action.tool_id].append(step)
        return dict(steps)

    @cached_property
    def _places(self) -> dict[str, dict[int, list[int]]]:
        """For each call, the episodes that made it and at which steps."""
        places: dict[str, dict[int, list[int]]] = {}
        for number, episode in enumerate(self.episodes):
            for index, step in enumerate(episode.steps):
                if step.is_truth:
                    places.setdefault(step.action.key, {}).setdefault(number, []).append(index)
        return places

    @cached_property
    def _origins(self) -> list[str]:
        return [origin_of(episode.state, self._world_state) for episode in self.episodes]

    @cached_property
    def _writes(self) -> list[list[tuple[int, Action]]]:
        return [
            [(index, step.performed) for index, step in enumerate(episode.steps) if wrote(step, self._dependencies)]
            for episode in self.episodes
        ]

    def replay(
        self, action: Action, origin: str, writes: Iterable[Action], earlier: Remembered | None
    ) -> Observation | None:
        """The recorded reply that holds after `writes` (newest first), and follows `earlier` if the call repeats."""
        if not (by_context := self.runs(action)):
            return None
        longest = max(map(len, by_context))
        runs = by_context.get(tuple(islice(self._context(action, origin, writes), longest + 1)), [])
        return next_in(runs, earlier, self.confidence(action))

    def confidence(self, action: Action) -> float:
        stated = self._dependencies.of(action.tool_id).replay_confidence
        return _DEFAULT_CONFIDENCE if stated is None else stated

    def runs(self, action: Action) -> dict[Context, list[Run]]:
        """The recorded runs of one call, by context."""
        key = action.key
        if key not in self._places:
            return {}
        if key not in self._runs:
            by_context: dict[Context, list[Run]] = {}
            for number, indexes in self._places[key].items():
                runs: dict[Context, Run] = {}
                for index in indexes:
                    writes = (write for at, write in reversed(self._writes[number]) if at < index)
                    context = tuple(self._context(action, self._origins[number], writes))
                    runs.setdefault(context, []).append(self.episodes[number].steps[index].reply)
                for context, run in runs.items():
                    by_context.setdefault(context, []).append(run)
            self._runs[key] = by_context
        return self._runs[key]

    def _context(self, action: Action, origin: str, writes: Iterable[Action]) -> Iterator[str]:
        yield "" if self._dependencies.of(action.tool_id).stateless else origin
        yield from (write.key for write in writes if self._dependencies.affects(write, action))
