"""Switches such as "signed in": one tool turns them on, perhaps another off, and other tools refuse while they are off.

A switch shows only in which calls are refused, so neither its test nor its changes can be found without the other.
They are searched for together, as a pattern in the order of calls.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from simlayer.learn.search import costs
from simlayer.learn.search.calls import ReplyCluster
from simlayer.learn.search.costs import MOST
from simlayer.learn.search.hidden import declare
from simlayer.learn.search.hypothesis import Hypothesis, StateEffect
from simlayer.learn.search.synthesis.likeness import tokens
from simlayer.learn.sources import bits, field
from simlayer.rules.spec import ChangeSpec
from simlayer.world.dependence import words

_MOST_WRITES = 24
_MOST_SWITCHES = 3


class _Switch(NamedTuple):
    on: ReplyCluster
    off: ReplyCluster | None
    key: str | None  # where the given state holds it; `None` for a hidden one, which starts off
    holds: int  # the calls before which it is on


def add_switches(
    writes: Sequence[ReplyCluster], outcomes: dict[str, list[ReplyCluster]], hypothesis: Hypothesis
) -> bool:
    """Returns whether any switch tells refusals from successes better than the present tests do."""
    contrasts = list(_contrasts(hypothesis, outcomes))
    missed = bits(mark < 1 for mark in hypothesis.marks)
    switches = list(_switches(hypothesis, writes[:_MOST_WRITES])) if contrasts else []
    added, known = False, dict[tuple[ReplyCluster, int], bool]()
    for _ in range(_MOST_SWITCHES):
        ranked = [
            (
                _worth(switch, [c for c in contrasts if not _is_keyed(hypothesis, switch.on, c[1], known)], missed),
                switch,
            )
            for switch in switches
        ]
        (worth, explained), switch = max(ranked, key=lambda entry: entry[0][0], default=((0, []), None))
        if switch is None or worth <= 0:
            break
        _adopt(hypothesis, switch)
        contrasts, added = [contrast for contrast in contrasts if contrast not in explained], True
    hypothesis.refresh()
    return added


def _contrasts(hypothesis: Hypothesis, outcomes: dict[str, list[ReplyCluster]]) -> Iterator[tuple[int, int]]:
    """For each side outcome of a tool, its calls and those of the tool's main success."""
    for found in outcomes.values():
        main = next((outcome for outcome in found if not outcome.failed), None)
        for outcome in found:
            if main is not None and outcome is not main:
                yield sum(1 << call.number for call in outcome.calls), sum(1 << call.number for call in main.calls)


def _switches(hypothesis: Hypothesis, writes: Sequence[ReplyCluster]) -> Iterator[_Switch]:
    keys = dict.fromkeys(
        key for start in hypothesis.starts for key, value in start.items() if isinstance(value, bool | None)
    )
    starts = {key: bits(hypothesis.starts[call.episode].get(key) for call in hypothesis.calls) for key in keys}
    for on in writes:
        for off in (None, *(outcome for outcome in writes if outcome.tool != on.tool)):
            last: list[ReplyCluster | None] = []
            for calls in hypothesis.episodes:
                latest = None
                for call in calls:
                    last.append(latest)
                    latest = call.outcome if call.outcome in (on, off) else latest
            turned_on, untouched = bits(outcome is on for outcome in last), bits(outcome is None for outcome in last)
            for key, start in starts.items():
                yield _Switch(on, off, key, turned_on | untouched & start)
            yield _Switch(on, off, None, turned_on)


def _is_keyed(
    hypothesis: Hypothesis, on: ReplyCluster, successes: int, known: dict[tuple[ReplyCluster, int], bool]
) -> bool:
    """Whether the successes name what `on` was given. Then it stores things by key, and is no switch."""
    if (on, successes) not in known:
        calls = [call for call in hypothesis.calls if successes >> call.number & 1]
        earlier = ([c for c in on.calls if c.episode == call.episode and c.number < call.number] for call in calls)
        naming = sum(
            any(not call.argument_words.isdisjoint(c.argument_words | tokens(c.made)) for c in found)
            for call, found in zip(calls, earlier, strict=True)
        )
        known[on, successes] = naming >= MOST * len(calls)
    return known[on, successes]


def _worth(switch: _Switch, contrasts: list[tuple[int, int]], missed: int) -> tuple[float, list[tuple[int, int]]]:
    """How many misses it would mend, less its cost, and the contrasts that it explains without an exception."""
    explained = [
        (side, main)
        for side, main in contrasts
        if any(not side & holds and not main & ~holds for holds in (switch.holds, ~switch.holds))
    ]
    mended = sum(((side | main) & missed).bit_count() for side, main in explained)
    return mended - 1 - costs.GUESSED_CHANGE * (switch.off is not None) - costs.INDIRECT_CHANGE * (
        switch.key is None
    ), explained


def _adopt(hypothesis: Hypothesis, switch: _Switch) -> None:
    # A switch that is not true or false holds who or what it is on for.
    named = [name for name, value in switch.on.calls[0].args.items() if isinstance(value, str)]
    if switch.key is not None:
        key, is_flag = switch.key, any(isinstance(start.get(switch.key), bool) for start in hypothesis.starts)
    elif named:
        key, is_flag = declare(hypothesis, f"current_{named[0]}", None), False
    else:
        key, is_flag = declare(hypothesis, "_".join(["after", *words(switch.on.tool.rpartition("/")[2])]), False), True
    value = "True" if is_flag or not named else field("args", named[0])
    for outcome, source in ((switch.on, value), (switch.off, "False" if is_flag else "None")):
        if outcome is not None:
            effect = StateEffect((ChangeSpec(set=field("state", key), value=source),))
            held_effects = [other for other in hypothesis.effects.get(outcome, ()) if other.target != effect.target]
            hypothesis.effects[outcome] = [*held_effects, effect]
