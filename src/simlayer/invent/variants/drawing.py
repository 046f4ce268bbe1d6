"""One variant: scenarios under other values, partly played to make a start, with some of the rest as goals."""

import random
from collections.abc import Iterator, Sequence
from typing import Final

from msgspec import UNSET, Struct
from msgspec.structs import replace

from simlayer.core.http import is_route
from simlayer.core.http.routes import parameters_of
from simlayer.core.jsontext import JsonObject, as_object
from simlayer.core.records import Action
from simlayer.core.state import get_in
from simlayer.invent.variants import phrases, prompts, questions, routes, shell
from simlayer.invent.variants.playing import PlayedCall, WorldPlayer, fields
from simlayer.invent.variants.proof import UnfairTask, add_checks, call_spec
from simlayer.invent.variants.renaming import Renaming
from simlayer.invent.variants.rivals import is_guessable
from simlayer.invent.variants.scenarios import Scenario, find_unstated
from simlayer.invent.variants.vocabulary import ValuePool
from simlayer.runtime.simulation import Simulation
from simlayer.tasks.changes import fits
from simlayer.tasks.checks import says
from simlayer.world.dependence import is_key_name
from simlayer.world.task_spec import TaskSpec


class Difficulty(Struct, frozen=True):
    """How many goals a variant of one difficulty has, and how often each complication is added."""

    goals: tuple[int, int]  # the fewest and the most
    composed: float  # how often they come from two scenarios
    clutter: int  # further scenarios that only add to the state
    question: float
    indirect: float  # how often a thing is described, and has to be looked up


LEVELS: Final = {
    "easy": Difficulty((1, 1), 0, 0, 0.2, 0),
    "medium": Difficulty((2, 3), 0.4, 1, 0.35, 0.2),
    "hard": Difficulty((4, 6), 1, 2, 0.5, 0.6),
}

_AS_REQUESTED = 0.4  # how often a scenario with a complete request of its own keeps it
_JUST_ADDED = "the one that you just added"
_BUILDING_SEED = 7_919  # not one that an episode is likely to get, so the ids made here are not made again


def draw(
    player: WorldPlayer, scenarios: Sequence[Scenario], vocabulary: ValuePool, level: str, rng: random.Random
) -> TaskSpec:
    """Raises `UnfairTask` if this draw came to nothing."""
    first = rng.choice(scenarios)
    if first.is_complete and rng.random() < _AS_REQUESTED:
        return _Draft(player, vocabulary, [first], rng).as_requested(level)
    others = [scenario for scenario in rng.sample(scenarios, min(4, len(scenarios))) if scenario is not first]
    partners = int(rng.random() < LEVELS[level].composed)
    draft = _Draft(player, vocabulary, [first, *others[: partners + LEVELS[level].clutter]], rng)
    return draft.composed(level, 1 + partners)


class _Draft:
    def __init__(
        self, player: WorldPlayer, vocabulary: ValuePool, scenarios: list[Scenario], rng: random.Random
    ) -> None:
        first = scenarios[0]
        self._player, self._vocabulary, self._first, self._rng = player, vocabulary, first, rng
        self._plays = list(zip(scenarios, vocabulary.renamings(scenarios, rng), strict=True))
        self._renaming = self._plays[0][1]
        self._state: JsonObject | None = self._renaming.of(player.copyable(first.state))
        if player.is_shell and self._state:
            self._state = shell.drop_some_lines(self._state, rng)
        self._observation: str | None = self._renaming.of(first.initial_observation)
        self._sim = player.start(first.state if self._state is None else self._state, self._observation, _BUILDING_SEED)
        self._start = self._sim  # once the setup is done
        self._sources = [first.id]
        self._setup: list[Action] = []
        self._solution: list[PlayedCall] = []
        self._lookup: PlayedCall | None = None
        self._clauses: list[str] = []

    def as_requested(self, level: str) -> TaskSpec:
        for seed in self._first.moves:
            if (move := self._player.attempt(self._sim, self._renaming.call(seed.call))) is None:
                raise UnfairTask("a call fails with the new values")
            self._take(seed, move, self._renaming)
            self._solution.append(move)
        prompt, answer = self._renaming.of([self._first.request, self._first.answer])
        goals = sum(bool(move.changes) for move in self._solution) + bool(answer)
        if min(goals, LEVELS["hard"].goals[1]) not in range(LEVELS[level].goals[0], LEVELS[level].goals[1] + 1):
            raise UnfairTask("the request is of another difficulty")
        if find_unstated(self._player, prompt, self._solution):
            raise UnfairTask("the request does not carry the new values")
        calls = [move.call for move in self._solution]
        return add_checks(self._player, self._spec(prompt, level), calls, [answer] if answer else [], strict=False)

    def composed(self, level: str, sources: int) -> TaskSpec:
        """Goals come from so many of the scenarios. The others only add to the state."""
        rng, limits, plays = self._rng, LEVELS[level], self._plays
        queues = [self._set_up(scenario, renaming) for scenario, renaming in plays][:sources]
        self._start = self._sim
        wanted, asks = rng.randint(*limits.goals), rng.random() < limits.question
        while len(self._clauses) < wanted - asks and (left := [at for at, queue in enumerate(queues) if queue]):
            at = rng.choice(left)
            if self._pursue(queues[at].pop(0), plays[at][1], limits.indirect):
                self._sources.append(plays[at][0].id)
        answer = self._ask(plays[: len(queues)]) if len(self._clauses) < wanted else []
        if len(self._clauses) < limits.goals[0]:
            raise UnfairTask("too few goals")
        calls = [move.call for move in filter(None, [self._lookup, *self._needed_moves()])]
        return add_checks(
            self._player, self._spec(prompts.request(self._clauses, rng), level), calls, answer, strict=True
        )

    def _needed_moves(self) -> list[PlayedCall]:
        """The solution less the asides that make no difference to it."""
        moves, outcome = self._solution, self._player.outcome(self._solution[-1].after)
        for aside in [move for move in moves if move.is_aside]:
            sim, rest = self._start.fork(), [move for move in moves if move is not aside]
            texts = [sim.step(move.call.tool, move.call.arguments, server=move.call.server).text for move in rest]
            if texts == [move.reply.text for move in rest] and self._player.outcome(sim) == outcome:
                moves = rest
        return moves

    def _set_up(self, scenario: Scenario, renaming: Renaming) -> list[PlayedCall]:
        """Play a scenario's writes up to some point, and return most of those after it."""
        writes = [move for move in scenario.moves if move.changes or move.is_aside]
        cut = self._rng.randrange(len(writes) or 1)
        for seed in writes[:cut]:
            if move := self._write(seed, renaming):
                self._take(seed, move, renaming)
                self._setup.append(move.call)
                self._sources.append(scenario.id)
        return [move for move in writes[cut:] if move.is_aside or self._rng.random() < 0.8]

    def _write(self, seed: PlayedCall, renaming: Renaming) -> PlayedCall | None:
        call = self._vocabulary.with_other_amounts(renaming.call(seed.call), self._rng)
        move = self._player.attempt(self._sim, call)
        if move is None or not (move.changes or move.is_aside):
            return None
        # Recordings seldom show what becomes of a dangling reference or a duplicate, so the rules may be too lenient.
        if self._state is not None and not self._player.is_shell and not seed.references <= move.references:
            return None
        gained = (
            (get_in(move.before, change.at), change.gains) for change in move.changes if change.gains is not UNSET
        )
        return None if any(fits(item, new) for items, new in gained for item in items) else move

    def _take(self, seed: PlayedCall, move: PlayedCall, renaming: Renaming) -> None:
        renaming.follow(seed, move)
        self._sim = move.after

    def _pursue(self, seed: PlayedCall, renaming: Renaming, indirect: float) -> bool:
        if (move := self._write(seed, renaming)) is None:
            return False
        if not move.is_aside:
            move = self._without_idle_items(move)
            if any(move.call == earlier.call for earlier in self._solution):
                return False
            if (clause := self._clause(move, indirect)) is None:
                return False
            self._clauses.append(clause)
        self._take(seed, move, renaming)
        self._solution.append(move)
        return True

    def _without_idle_items(self, move: PlayedCall) -> PlayedCall:
        """A batch may hold an item that the environment ignores, which would be a request that cannot be met."""
        for name, batch in move.call.arguments.items():
            for item in batch if isinstance(batch, list) and len(batch) > 1 else ():
                rest = [other for other in move.call.arguments[name] if other is not item]
                call = replace(move.call, arguments=move.call.arguments | {name: rest})
                shorter = self._player.attempt(self._sim, call) if rest and isinstance(item, dict) else None
                move = shorter if shorter and shorter.changes == move.changes else move
        return move

    def _clause(self, move: PlayedCall, indirect: float) -> str | None:
        if self._player.is_shell:
            return shell.clause(move, self._home, self._rng)
        named = [
            str(value) for name, value in fields(move.call.arguments) if isinstance(value, str) or is_key_name(name)
        ]
        aliases, is_rest = {}, is_route(move.call.tool)
        if is_rest and "if-match" in as_object(move.call.arguments.get("headers")):
            return None  # the recorded version is not that of this record, and no user would name one
        if is_rest:  # a path's parameter names a record, whatever it is called
            named += [str(move.call.arguments.get(name)) for name in parameters_of(move.call.tool)]
        for earlier in self._solution:  # the user cannot know an id that is yet to be given out
            if used := set(earlier.minted).intersection(named):
                if earlier is not self._solution[-1] or len(set(earlier.minted)) > 1 or earlier.has_ambiguous_id:
                    return None
                aliases[used.pop()] = _JUST_ADDED
        is_follow_up = bool(aliases)
        if self._rng.random() < indirect:
            aliases = dict(self._described(move, named)) | aliases
        said = routes.clause(move, self._rng, aliases) if is_rest else phrases.clause(move.call, self._rng, aliases)
        return None if is_follow_up and _JUST_ADDED not in said else said

    def _described(self, move: PlayedCall, names: Sequence[str]) -> Iterator[tuple[str, str]]:
        """One of the names, and a description that picks it out both at the start and now."""
        for read in [self._lookup.call] if self._lookup else self._player.listings:
            first, now = (self._player.attempt(sim, read) for sim in (self._start, self._sim))
            if first and now:
                before, after = questions.descriptions(first), questions.descriptions(now)
                meant = [name for name in names if name in before and self._is_meant(name, now, move)]
                options = [(name, fact) for name in meant for fact in before[name] if fact in after.get(name, ())]
                if options:
                    self._lookup = first
                    yield self._rng.choice(options)
                    return

    def _is_meant(self, name: str, listing: PlayedCall, move: PlayedCall) -> bool:
        """Whether the listed record with this name is the one that `move` names. A number may be of another table."""
        if not (name.isdecimal() or is_route(move.call.tool)):
            return True
        later = self._player.attempt(move.after, listing.call)
        kinds = {kind for kind, key in questions.changed_records(listing, later) if key == name} if later else set()
        return routes.subject_of(move) in kinds if is_route(move.call.tool) else bool(kinds)

    def _ask(self, plays: Sequence[tuple[Scenario, Renaming]]) -> list[str]:
        """End with a question that the request does not answer, and return what the answer must contain."""
        reads = [(s.id, names.call(m.call)) for s, names in plays for m in s.moves if not (m.changes or m.is_aside)]
        if self._player.is_shell:
            files = self._player.outcome(self._sim)["files"]
            reads = [
                *self._rng.sample(reads, min(3, len(reads))),
                *((self._first.id, call) for call in shell.lookups(files, self._rng)),
            ]
        said, unknown = " ".join(self._clauses), [name for move in self._solution for name in move.minted]
        for source, call in self._rng.sample(reads, min(4, len(reads))):
            if (move := self._player.attempt(self._sim, call)) is None or move.changes:
                continue
            found = shell.questions(move, self._home) if self._player.is_shell else questions.questions(move, self._rng)
            for question in self._rng.sample(found, min(4, len(found))):
                gives_away = any(says(f"{said} {question.clause}", part) for part in question.answer)
                if gives_away or is_guessable(self._player, question.answer, move):
                    continue
                if not any(says(question.clause, name) for name in unknown):
                    self._clauses.append(question.clause)
                    self._solution.append(move)
                    self._sources.append(source)
                    return question.answer
        return []

    @property
    def _home(self) -> str:
        return str(self._start.state.get("cwd", "/"))

    def _spec(self, prompt: str, level: str) -> TaskSpec:
        state, setup = self._state, self._setup
        if setup and state is not None and (self._player.is_shell or not self._setup_is_repeatable()):
            state, setup = self._start.state, []
        if state is not None and self._player.is_shell:
            state = shell.without_caches(state)
        return TaskSpec(
            id="draft",
            prompt=prompt,
            recording=self._first.id if state is None and self._first.state is not None else None,
            state=UNSET if state is None or state == self._player.world.state else state,
            setup=list(map(call_spec, setup)),
            initial_observation=self._observation,
            scenarios=list(dict.fromkeys(self._sources)),
            difficulty=level,
        )

    def _setup_is_repeatable(self) -> bool:
        """Calls can be made on the real environment too, but will not do if they make up ids that the goals name."""
        sim: Simulation = self._player.start(self._state, self._observation)
        for call in self._setup:
            sim.step(call.tool, call.arguments, server=call.server)
        return sim.state == self._start.state
