"""Trying calls in a world, and seeing what they change."""

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property

from msgspec import UNSET, Struct

from simlayer.core import jsontext
from simlayer.core.errors import InputError
from simlayer.core.http import is_route
from simlayer.core.jsontext import Json, JsonObject, as_object
from simlayer.core.records import Action, Observation
from simlayer.core.state import ABSENT, KeyPath, get_in, leaves
from simlayer.runtime.simulation import Simulation
from simlayer.runtime.world import World
from simlayer.tasks.calls import value_of
from simlayer.tasks.changes import FILE_DOMAINS, between, counters, outcome
from simlayer.world.dependence import is_key_name
from simlayer.world.task_spec import Change

_LARGEST_STATE = 30_000  # bytes of a state that each task may carry a copy of
_LEAST_ACCURACY = 0.5
_STEPS_A_TOOL = 300  # of the recordings, in which the values of fields are looked for
_FIELD_IN_RULE = re.compile(r"(\w+)'?(?::| [=!]=) '([^'\\]+)'")  # `'status': 'void'`, or `x.status == 'void'`


class PlayedCall(Struct, frozen=True, dict=True):
    """A call that worked, and whose whole effect the world knows."""

    call: Action
    reply: Observation
    before: JsonObject  # the outcome so far
    changes: list[Change]
    after: Simulation
    is_aside: bool  # it changed the state but not the outcome, as `cd` does

    @cached_property
    def minted(self) -> list[str]:
        return sorted(
            name for change in self.changes for name in generated_ids(change, self.before, self.call.arguments)
        )

    @property
    def has_ambiguous_id(self) -> bool:
        """Whether an id that it was given also names something else, as where each table counts from 1."""
        return not set(self.minted).isdisjoint(_names(self.before))

    @cached_property
    def references(self) -> set[tuple[KeyPath, bool]]:
        """The arguments that name something which existed (`False`), or a place inside such a thing (`True`)."""
        names = set(_names(self.before))
        texts = [(path, str(value)) for path, value in leaves(self.call.arguments)]
        whole = {(path, False) for path, text in texts if text in names}
        return whole | {(path, True) for path, text in texts if posixpath.dirname(text) in names}


class WorldPlayer:
    """Tries calls in a world, and keeps what it has worked out about that world."""

    def __init__(self, world: World) -> None:
        self.world = world
        self.is_shell = world.domain in FILE_DOMAINS
        self.overview: Action | None = None  # a read that shows the whole state
        self._counters = counters(world)
        self._sizes: dict[int, tuple[JsonObject, int]] = {}  # holding a state keeps its id from being reused

    @cached_property
    def unreliable(self) -> frozenset[str]:
        """Writing tools whose rules or code got most recordings wrong. A task built on one would teach the mistake."""
        rules = (rule for rule in self.world.spec.rules if rule.change and not rule.written())
        # A reply with a random id or the time is never exact, however right its rule is.
        learned = ((rule, rule.learned) for rule in rules if not re.search(rb"[( ](noise|now)\b", jsontext.dumps(rule)))
        poor = (rule for rule, seen in learned if seen and seen.support and seen.accuracy < _LEAST_ACCURACY)
        tools = {self.world.toolbox.require(rule.tool).id for rule in poor}
        if (code := self.world.code) is not None:
            scores = (code.evidence.seen | code.evidence.held_out).items()
            missed = {tool for tool, score in scores if score.right < _LEAST_ACCURACY * score.total}
            tools = (tools - code.tools.keys()) | (missed & code.tools.keys() & self.world.dependencies.writers)
        return frozenset(tools)

    @property
    def explained(self) -> list[str]:
        """The tools that rules or Python code answer."""
        return list({**self.world.rules, **(self.world.code.tools if self.world.code else {})})

    @cached_property
    def field_values(self) -> dict[str, Counter[str]]:
        """How often each field has each value in the recorded calls and replies, and in the rules' own text."""
        found: dict[str, Counter[str]] = defaultdict(Counter)
        for steps in self.world.recordings.by_tool.values():
            for step in (step for step in steps[:_STEPS_A_TOOL] if not step.reply.failed):
                for name, value in fields([step.arguments, content_of(step.action, step.reply)]):
                    found[name][str(value)] += 1
        for rule in self.world.spec.rules:
            written = list(fields([rule.let, rule.json, rule.when, [change.value for change in rule.change]]))
            written += [(change.place.rpartition(".")[2], change.value) for change in rule.change]
            for name, text in (pair for pair in written if isinstance(pair[1], str)):
                for field, value in _FIELD_IN_RULE.findall(text) or ([] if "${" in text else [(name, text)]):
                    found[field].setdefault(value, 0)
        return dict(found)

    @cached_property
    def listings(self) -> list[Action]:
        """The reads that need no arguments."""
        entries, writers = self.world.toolbox.entries.values(), self.world.dependencies.writers
        readers = [tool for tool in entries if tool.id not in writers and tool.id in self.explained]
        return [Action(tool.name, {}, tool.server) for tool in readers if tool.inputs.problem({}) is None]

    def copyable(self, state: JsonObject | None) -> JsonObject | None:
        """The state to vary, where `None` is the world's own; `None` if it is too large to copy into each task."""
        state = self.world.state if state is None else state
        if id(state) not in self._sizes:
            self._sizes[id(state)] = state, len(jsontext.dumps(state))
        return state if self._sizes[id(state)][1] <= _LARGEST_STATE else None

    def find_overview(self, moves: Sequence[PlayedCall]) -> None:
        """A check that uses such a read runs against the real environment too. It must hide nothing after any write."""
        ends = [move.after for move in moves if move.changes]
        self.overview = next(
            (read for read in self.listings if ends and all(self.shows_all(s, read) for s in ends)), None
        )

    def shows_all(self, sim: Simulation, read: Action) -> bool:
        if (look := self.attempt(sim, read)) is None or not isinstance(reply := value_of(look.reply), dict | list):
            return False
        if is_route(read.tool) and "headers" in reply:  # an ETag tells apart two ways to one outcome
            return False
        shown = {leaf for _, leaf in leaves(content_of(read, look.reply))}
        return not look.changes and all(leaf in shown for _, leaf in leaves(look.before))

    def start(self, state: JsonObject | None, observation: str | None = None, seed: int = 0) -> Simulation:
        return self.world.start(seed=seed, state=state, initial_observation=observation, faults=[])

    def outcome(self, sim: Simulation) -> JsonObject:
        return outcome(self.world, self.world.with_defaults(sim.sim_state.state), self._counters)

    def attempt(self, sim: Simulation, call: Action) -> PlayedCall | None:
        """`sim` does not change."""
        if call.tool_id in self.unreliable:
            return None
        after = sim.fork()
        try:
            reply = after.step(call.tool, call.arguments, server=call.server)
        except InputError:  # a rule ran past its limits, or `tools.py` raised
            return None
        if reply.failed or reply.source == "guess" or after.sim_state.unexplained:
            return None
        before, same = self.outcome(sim), after.sim_state.state is sim.sim_state.state
        changes = [] if same else list(between(before, self.outcome(after)))
        return PlayedCall(
            call, reply, before, changes, after, self.is_shell and not changes and after.state != sim.state
        )


def content_of(call: Action, reply: Observation) -> Json:
    """What a reply says about the state. Of a route that is the body, without the status and headers."""
    return as_object(value_of(reply)).get("body") if is_route(call.tool) else value_of(reply)


def fields(value: Json) -> Iterator[tuple[str, Json]]:
    """Each scalar inside `value`, with the name of the nearest field around it."""
    for path, leaf in leaves(value):
        yield next((key for key in reversed(path) if isinstance(key, str)), ""), leaf


def _names(value: Json) -> Iterator[str]:
    """The keys, names and ids in a state."""
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        if isinstance(item, dict | list):
            yield from _names(item)
        elif isinstance(key, str) and is_key_name(key):
            yield str(item)
        if isinstance(key, str):
            yield key


def generated_ids(change: Change, before: Json, arguments: Json) -> set[str]:
    """The ids that the environment gave to a new record, as text."""
    given = [str(value) for name, value in fields(arguments) if isinstance(value, str) or is_key_name(name)]
    is_new = change.to is not UNSET and get_in(before, change.at) is ABSENT
    record = change.to if is_new else change.gains
    found = [change.at[-1]] if is_new and any(map(str.isdigit, change.at[-1])) else []
    found += [str(record["id"])] if isinstance(record, dict) and "id" in record else []
    return {name for name in found if not any(name == text or name in text.split("/") for text in given)}
