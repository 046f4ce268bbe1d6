"""Recorded steps that prove a rule or a Python tool wrong, and the doubt that follows.

`test --confirm`, `check --against` and `learn` mark such steps. Loading a world replays their episodes, so the doubt
holds at once, and ends when the rule or the code gives the real replies.
"""

from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import partial
from typing import Final, NamedTuple

from msgspec.structs import replace

from simlayer.code.runner import CodeError
from simlayer.core.compare import Matcher
from simlayer.core.records import Episode, Observation, Step
from simlayer.rules.rule import Rule
from simlayer.world import chain
from simlayer.world.call import Call
from simlayer.world.definition import WorldDefinition
from simlayer.world.python.source import outcome_of
from simlayer.world.sim_state import SimState
from simlayer.world.timeline import Timeline, follow, is_observed

MARK: Final = "counterexample"  # in a step; its value names the command that found it


class Disproof(NamedTuple):
    """What step `number` of `episode` speaks against: a rule, or with `None` the tool of `tools.py`."""

    tool: str
    rule: Rule | None
    episode: str
    number: int
    is_silent: bool  # it is an earlier write's, whose own reply was right


def marked(episode: Episode, numbers: Collection[int], by: str) -> Episode:
    """With a mark on these steps, which count from 1."""
    steps = enumerate(episode.steps, 1)
    return replace(episode, steps=[replace(s, extra={MARK: by} | s.extra) if n in numbers else s for n, s in steps])


def doubt_what_is_disproved(world: WorldDefinition, timeline: Timeline) -> None:
    """Call it before the world is used."""
    for found in list(find_disproofs(world, timeline)):
        place = f"{found.episode}:{found.number}"
        if found.rule is not None:
            found.rule.contradict(place, reply_holds=found.is_silent)
        elif world.code is not None:
            world.code.contradicted_at.setdefault(found.tool, place)


def find_disproofs(world: WorldDefinition, timeline: Timeline) -> Iterator[Disproof]:
    for episode in world.recordings.episodes if world.rules or world.code else ():
        if any(MARK in step.extra for step in episode.steps):
            with suppress(CodeError):  # code that raises gives no answer, let alone a sure one
                yield from _disproofs_in(world, timeline, episode)


def _disproofs_in(world: WorldDefinition, timeline: Timeline, episode: Episode) -> Iterator[Disproof]:
    writes: list[tuple[Call, SimState]] = []  # each with the simulation's state after it
    checked: dict[str, int] = {}  # by read: how many writes it has shown the effect of
    were_right: set[tuple[str, Rule | None]] = set()
    wrong_writes: list[Call] = []
    for number, step, call, matcher, after in _real_calls(world, timeline, episode):
        since, checked[call.action.key] = writes[checked.get(call.action.key, 0) :], len(writes)
        if call.writes and not step.reply.failed:
            writes.append((call, after))
        if (reply := _answer(call)) is None:
            continue
        if _matches(matcher, step, reply):
            were_right.add(_source(call))
        elif MARK in step.extra and not _is_excused(call, wrong_writes):
            silent = [] if call.writes else _writes_behind(call, since, step, matcher)
            wrong_writes += [call] if call.writes else silent
            yield from (Disproof(*_source(write), episode.id, number, is_silent=True) for write in silent)
            if _source(call) not in were_right or not _reads_any(call, silent):
                yield Disproof(*_source(call), episode.id, number, is_silent=False)


def _real_calls(
    world: WorldDefinition, timeline: Timeline, episode: Episode
) -> Iterator[tuple[int, Step, Call, Matcher, SimState]]:
    """Each real step with its number, its call, the matcher before it and the simulation's state after it."""
    recording = episode.id if episode in timeline else None
    config = world.config(state=episode.state, initial_observation=episode.initial_observation, recording=recording)
    sim_state = replace(world.opening(config), clock=timeline.clock_before(recording) if recording else 0)
    matcher = world.matcher(config.initial_state, episode.initial_observation, recording)
    for number, step in enumerate(world.toolbox.routes.routed_episode(episode).steps, 1):
        after = follow(world, config, sim_state, step)
        if step.is_truth and (tool := world.toolbox.find(step.tool, step.server)):
            call = Call(world, config, sim_state, tool, step.action)
            if not (call.is_validated and call.argument_problem):
                yield number, step, call, matcher, after
        sim_state = after
        matcher.observe(
            step.action, step.reply if is_observed(step) else Observation(""), partial(getattr, after, "state")
        )


def _writes_behind(read: Call, writes: list[tuple[Call, SimState]], step: Step, matcher: Matcher) -> list[Call]:
    """The write before which the read was still right, or else each one that may have changed it."""

    def answer_in(sim_state: SimState) -> Observation | None:
        return _answer(Call(read.world, read.config, sim_state, read.tool, read.action))

    suspects = []
    for write, after in reversed(writes):
        before, afterwards = answer_in(write.sim_state), answer_in(after)
        changes_it = (before and before.text) != (afterwards and afterwards.text)
        if _answer(write) is not None and (changes_it or read.world.dependencies.affects(write.action, read.action)):
            suspects.append(write)
        if before is not None and _matches(matcher, step, before):
            return [write] if changes_it and write in suspects else suspects
    return suspects


def _answer(call: Call) -> Observation | None:
    """The reply of the code or the rule, unless a rule's `sure_if` says already that it is unsure."""
    if call.code_result is not None:
        return outcome_of(call, call.code_result).reply
    return call.fired.reply if call.fired and call.fired.rule in call.world.rules_of(call.tool.id) else None


def _source(call: Call) -> tuple[str, Rule | None]:
    return call.tool.id, call.fired.rule if call.code_result is None and call.fired else None


def _matches(matcher: Matcher, step: Step, reply: Observation) -> bool:
    return matcher.fork().compare(step.action, step.reply, reply).match


def _is_excused(call: Call, wrong_writes: list[Call]) -> bool:
    """Whether an earlier write puts this reply in doubt as it is."""
    return _reads_any(call, wrong_writes) or chain.outdating_write(call) is not None


def _reads_any(call: Call, writes: list[Call]) -> bool:
    uses_state = call.code_result.used_state if call.code_result else call.fired and call.fired.rule.reads_state
    return bool(uses_state) and any(call.world.state_flow.affects(write.action, call.action) for write in writes)
