"""The one store of recorded replies, and the one test of whether an earlier reply still holds.

A reply holds for a call that has the same `RecordingKey`. There are two kinds of key:

- For an ordinary tool: the call less its nonces, the initial state, and the writes so far that can affect the call.
- For a tool of a domain's engine: the engine's own name for the call and the part of the state that it reads.

An episode's replies under one key form a run, which is replayed in order. Its last reply then stays.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from itertools import combinations, islice

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from simlayer.core.errors import InputError, suggest
from simlayer.core.jsontext import JsonObject, digest, dumps, loads, same_reply
from simlayer.core.records import Action, Episode, Observation, Step
from simlayer.world.dependence import Dependencies
from simlayer.world.sim_state import Remembered, SimState

Context = tuple[str, ...]
Run = list[Observation]

_ECHO = "<the call's own "
_DEFAULT_CONFIDENCE = 0.95
_REORDERED = 0.8  # what is left of it after the same writes in another order, which a list or a counter may show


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


def _substitute(reply: Observation, changes: Mapping[str, str]) -> Observation:
    if not changes:
        return reply
    text = dumps(reply).decode()
    for old, new in changes.items():
        text = text.replace(dumps(old).decode()[1:-1], dumps(new).decode()[1:-1])
    return msgspec.convert(loads(text), Observation)


def _next_in(runs: Sequence[Run], earlier: Remembered | None, confidence: float) -> Observation | None:
    """The usual reply of these runs: their first, or the one that follows `earlier`."""
    if earlier is None:
        replies = [run[0] for run in runs]
    else:
        at, last = earlier.repeats, earlier.reply.text
        replies = [run[at] for run in runs if len(run) > at and same_reply(run[at - 1].text, last)]
        replies += [run[min(at, len(run) - 1)] for run in runs if _ECHO in run[-1].text]  # `last` had another nonce
    if not replies:
        return None
    text, count = Counter(reply.text for reply in replies).most_common(1)[0]
    usual = next(reply for reply in replies if reply.text == text)
    return replace(usual, source="recording", confidence=round(confidence * usual.confidence * count / len(replies), 3))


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
                    places.setdefault(self._dependencies.key(step.action), {}).setdefault(number, []).append(index)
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
        writes, dependencies = sim_state.writes, self._dependencies

        def runs() -> Sequence[Run]:
            if not (by_context := self.runs(action)):
                return ()
            affecting = list(islice(writes.affecting(action, dependencies), max(map(len, by_context))))
            context = self._context(action, origin, affecting)
            return by_context.get(context) or self._in_another_order(by_context, context, affecting)

        if (earlier := sim_state.remembered.get(name := dependencies.key(action))) is not None:
            if any(writes.affecting(action, dependencies, since=earlier.writes)):
                earlier = None
        return RecordingKey(name, runs, earlier)

    def _in_another_order(self, by_context: dict[Context, list[Run]], own: Context, writes: list[Action]) -> list[Run]:
        """The runs after the same `writes`, of which only those that do not affect each other changed places."""
        found, affects = [], self._dependencies.affects
        for context, runs in by_context.items() if len(writes) > 1 else ():
            if len(context) == len(own) and context[0] == own[0] and sorted(context[1:]) == sorted(own[1:]):
                places: dict[str, list[int]] = defaultdict(list)
                for place, key in enumerate(context[1:]):
                    places[key].append(place)
                moved = zip(writes, [places[key].pop(0) for key in own[1:]], strict=True)
                if not any(i > j and (affects(a, b) or affects(b, a)) for (a, i), (b, j) in combinations(moved, 2)):
                    found += [[replace(reply, confidence=_REORDERED) for reply in run] for run in runs]
        return found

    def engine_key(self, name: str | None, sim_state: SimState) -> RecordingKey:
        """The key of a call that an engine has named with `Engine.replay_key`."""
        if name is None:
            return RecordingKey(None, tuple, None)
        return RecordingKey(name, lambda: self._engine_runs.get(name, ()), sim_state.remembered.get(name))

    def replay(self, key: RecordingKey, action: Action) -> Observation | None:
        """The recorded or observed reply that holds, if there is one."""
        recorded, earlier = _next_in(key.runs(), key.earlier, self.confidence(action)), key.earlier
        if recorded is None:
            return earlier.reply if earlier and earlier.reply.source == "recording" else None
        nonces = self._dependencies.of(action.tool_id).nonces
        return _substitute(recorded, {f"{_ECHO}{name}>": str(action.arguments.get(name, "")) for name in nonces})

    def _reply_of(self, step: Step) -> Observation:
        """With a mark wherever it repeats one of the call's nonces."""
        sent = {name: step.arguments.get(name) for name in self._dependencies.of(step.action.tool_id).nonces}
        return _substitute(step.reply, {v: f"{_ECHO}{k}>" for k, v in sent.items() if type(v) is str and len(v) > 5})

    def confidence(self, action: Action) -> float:
        stated = self._dependencies.of(action.tool_id).replay_confidence
        return _DEFAULT_CONFIDENCE if stated is None else stated

    def runs(self, action: Action) -> dict[Context, list[Run]]:
        """The recorded runs of one call, by context."""
        key = self._dependencies.key(action)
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
                    runs.setdefault(context, []).append(self._reply_of(self.episodes[number].steps[index]))
                for context, run in runs.items():
                    by_context.setdefault(context, []).append(run)
            if last := self._reply_at_the_end(action):
                by_context.setdefault(("",), [[last]])
            self._runs[key] = by_context
        return self._runs[key]

    def _reply_at_the_end(self, action: Action) -> Observation | None:
        """The call's last reply on the timeline, unless it or a later call was a write that can affect it."""
        places = self._places[self._dependencies.key(action)]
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
        return self._reply_of(self.episodes[number].steps[index])

    def _context(self, action: Action, origin: str, affecting: Iterable[Action]) -> Context:
        start = "" if self._dependencies.of(action.tool_id).stateless else origin
        return start, *map(self._dependencies.key, affecting)
