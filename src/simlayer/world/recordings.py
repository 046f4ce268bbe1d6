"""The one store of recorded replies, and the one test of whether an earlier reply still holds.

A reply holds for a call that has the same `RecordingKey`. There are two kinds of key:

- For an ordinary tool: the call, the initial state, and the writes so far that can affect the call.
- For a tool of a domain's engine: the engine's own name for the call and the part of the state that it reads.

An episode's replies under one key form a run, which is replayed in order. Its last reply then stays.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from itertools import islice

from msgspec import Struct
from msgspec.structs import replace

from simlayer.core.errors import InputError, suggest
from simlayer.core.jsontext import JsonObject, digest, same_reply
from simlayer.core.records import Action, Episode, Observation, Step
from simlayer.world.dependence import Dependencies
from simlayer.world.sim_state import Remembered, SimState

Context = tuple[str, ...]
Run = list[Observation]

_DEFAULT_CONFIDENCE = 0.95


class RecordingKey(Struct, frozen=True):
    """What is known of earlier replies to a call."""

    name: str | None  # under which a simulation remembers its own reply; `None` if it may not
    runs: Callable[[], Sequence[Run]]  # the recorded ones that hold
    earlier: Remembered | None  # this episode's last reply to the call, if it still holds


def origin_of(state: JsonObject | None, world_state: JsonObject) -> str:
    """Names an episode's initial state. It is empty for the world's own."""
    return "" if state is None or state is world_state or state == world_state else digest(state)


def origin_before(episode_id: str) -> str:
    """Names the moment at which a recording began on a shared back end, whether or not the state tells it apart."""
    return f"before {episode_id}"


def wrote(step: Step, dependencies: Dependencies) -> bool:
    """Whether a recorded step may have changed the environment."""
    if step.action.tool_id not in dependencies.writers or not step.took_place:
        return False
    return step.fault is not None or not step.reply.failed


def _next_in(runs: Sequence[Run], earlier: Remembered | None, confidence: float) -> Observation | None:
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
    """A world's episodes, indexed on first use.

    Args:
        keyed_replies: For a world with an engine, lists an episode's replies under the engine's keys.
        shared: They were made in this order on one back end, and a simulation starts where they ended.
    """

    def __init__(
        self,
        episodes: Sequence[Episode],
        world_state: JsonObject,
        dependencies: Dependencies,
        keyed_replies: Callable[[Episode], Iterable[tuple[str, Observation]]] = lambda _: (),
        *,
        shared: bool = False,
    ) -> None:
        self.episodes, self._shared = episodes, shared
        self._world_state, self._dependencies, self._keyed_replies = world_state, dependencies, keyed_replies
        self._runs: dict[str, dict[Context, list[Run]]] = {}

    def episode(self, name: str) -> Episode:
        """The one with this id. Raises `InputError` if there is none."""
        if not isinstance(name, str) or name not in self._by_id:
            raise InputError(f"no recorded episode is called {name!r}; {suggest(str(name), self._by_id)}")
        return self._by_id[name]

    @cached_property
    def _by_id(self) -> dict[str, Episode]:
        return {episode.id: episode for episode in self.episodes}

    def is_on_timeline(self, episode: Episode) -> bool:
        """Whether an episode ran on the shared back end. One with a state of its own, or a simulated one, did not."""
        return self._shared and episode.state is None and any(step.source == "real" for step in episode.steps)

    @cached_property
    def timeline(self) -> list[Episode]:
        """The episodes that ran on the shared back end, in order."""
        return list(filter(self.is_on_timeline, self.episodes))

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
        if not self._shared:
            return [origin_of(episode.state, self._world_state) for episode in self.episodes]
        return [
            origin_before(episode.id) if episode.state is None else digest(episode.state) for episode in self.episodes
        ]

    @cached_property
    def _writes(self) -> list[list[tuple[int, Action]]]:
        return [
            [(index, step.performed) for index, step in enumerate(episode.steps) if wrote(step, self._dependencies)]
            for episode in self.episodes
        ]

    @cached_property
    def _engine_runs(self) -> dict[str, list[Run]]:
        by_key: dict[str, list[Run]] = {}
        for episode in self.episodes:
            runs: dict[str, Run] = {}
            for key, reply in self._keyed_replies(episode):
                runs.setdefault(key, []).append(reply)
            for key, run in runs.items():
                by_key.setdefault(key, []).append(run)
        return by_key

    def history_key(self, action: Action, origin: str, sim_state: SimState) -> RecordingKey:
        """The key of an ordinary tool's call, in an episode that began in the state `origin`."""
        writes = sim_state.writes

        def runs() -> Sequence[Run]:
            if not (by_context := self.runs(action)):
                return ()
            longest = max(map(len, by_context))
            affecting = islice(writes.affecting(action, self._dependencies), longest)
            return by_context.get(self._context(action, origin, affecting), ())

        if (earlier := sim_state.remembered.get(action.key)) is not None:
            if any(writes.affecting(action, self._dependencies, since=earlier.writes)):
                earlier = None
        return RecordingKey(action.key, runs, earlier)

    def engine_key(self, name: str | None, sim_state: SimState) -> RecordingKey:
        """The key of a call that an engine has named with `Engine.replay_key`."""
        if name is None:
            return RecordingKey(None, tuple, None)
        return RecordingKey(name, lambda: self._engine_runs.get(name, ()), sim_state.remembered.get(name))

    def replay(self, key: RecordingKey, action: Action) -> Observation | None:
        """The recorded or observed reply that holds, if there is one."""
        recorded, earlier = _next_in(key.runs(), key.earlier, self.confidence(action)), key.earlier
        return earlier.reply if recorded is None and earlier and earlier.reply.source == "recording" else recorded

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
                    affecting = (write for write in writes if self._dependencies.affects(write, action))
                    context = self._context(action, self._origins[number], affecting)
                    runs.setdefault(context, []).append(self.episodes[number].steps[index].reply)
                for context, run in runs.items():
                    by_context.setdefault(context, []).append(run)
            if last := self._reply_at_the_end(action):
                by_context.setdefault(("",), [[last]])
            self._runs[key] = by_context
        return self._runs[key]

    def _reply_at_the_end(self, action: Action) -> Observation | None:
        """The call's last reply on the timeline, unless it or a later call was a write that can affect it."""
        places = self._places[action.key]
        number = max((number for number in places if self.is_on_timeline(self.episodes[number])), default=None)
        if number is None:
            return None
        index = places[number][-1]
        for later in range(number, len(self.episodes)):
            for at, write in self._writes[later] if self.is_on_timeline(self.episodes[later]) else ():
                if (later, at) == (number, index) or (
                    (later, at) > (number, index) and self._dependencies.affects(write, action)
                ):
                    return None
        return self.episodes[number].steps[index].reply

    def _context(self, action: Action, origin: str, affecting: Iterable[Action]) -> Context:
        return "" if self._dependencies.of(action.tool_id).stateless else origin, *(write.key for write in affecting)
