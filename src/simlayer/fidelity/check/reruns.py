"""Runs `tools.py` again under changed conditions that must not change its replies."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import closing

from msgspec.structs import replace

from simlayer.code.runner import CodeError, Request, Result, Runner
from simlayer.core import jsontext
from simlayer.core.compare.rules import reply_data
from simlayer.core.jsontext import Json
from simlayer.core.overlay import flatten
from simlayer.core.state import diff, map_scalars
from simlayer.fidelity.check.literals import written_texts
from simlayer.fidelity.check.misses import clip
from simlayer.fidelity.check.recorded_values import RecordedValues, mentions, plain_text
from simlayer.fidelity.check.report import Problem
from simlayer.fidelity.check.steps import CheckedStep
from simlayer.fidelity.check.watched_runner import WatchedRunner
from simlayer.runtime.replay import replay

_MOST_RERUNS = 500
_MOST_RENAMED_STEPS = 200
_FEWEST_LOSSES = 3
_LAST_WORD = re.compile(r"(?s)(.*(?<![.\w])\w*?[a-z]{2})([a-z])(?![a-z])")  # not a file's extension


def unrepeatable(runner: WatchedRunner) -> Problem | None:
    """Makes the same requests in another process, last first. Each must give the same reply and state as before."""
    runs = runner.runs[:: -(1 + len(runner.runs) // _MOST_RERUNS)]
    with closing(runner.another(hash_seed=1)) as other:
        other.watch()
        changed = next(((q, first) for q, first in runs if _effect(q, first) != _effect(q, _attempt(other, q))), None)
        for name, at in other.watch().items():
            instead = "ctx.random" if name == "urandom" else "ctx.now"
            return Problem("not-deterministic", at, f"{name}() differs from run to run; use {instead}")
    if changed is None:
        return None
    request, kind = changed[0], "tool" if changed[0].real is None else "observer"
    line = next(each.line for each in runner.definitions if (each.kind, each.name) == (kind, request.name))
    call = (
        f"from the same state, {request.name} {clip(jsontext.canonical(request.arguments), 200)} gives another result"
    )
    alone, again, reordered = (_effect(request, runner.run_alone(request, hash_seed)) for hash_seed in (0, 0, 1))
    if alone != again:
        return Problem("not-deterministic", line, f"{call} each time; use ctx.random and ctx.now")
    if alone != reordered:
        return Problem("not-deterministic", line, f"{call} in another process; sort each set, and do not use hash()")
    cause = (
        "a global, a default argument, an attribute, a cache, a file, or a constant that is changed through ctx.state"
    )
    return Problem("outside-state", line, f"{call} after other calls; look for {cause}")


def _attempt(runner: Runner, request: Request) -> Result | None:
    try:
        return runner.run(request)
    except CodeError:
        return None


def _effect(request: Request, result: Result | None) -> Json:
    if result is None:
        return None
    changes = diff(flatten(request.state), flatten(result.state))
    return result.text, result.is_error, jsontext.dumps([result.structured, changes])


def ignores_renaming(steps: Sequence[CheckedStep], values: RecordedValues, runner: WatchedRunner) -> list[Problem]:
    """Changes a letter in the texts that calls write. A reply that showed such a text must now show the changed one.

    This catches memorised replies however they are hidden.
    """
    code = runner.source.decode(errors="replace")
    written = {
        text for text in written_texts(values) if text not in code and "/" not in text and _LAST_WORD.match(text)
    }
    passed = "\n".join(values.episodes_with).lower()
    written = {text for text in written if passed.count(text.lower()) == 1}  # a reply may show it as part of another
    suspects = {
        tool: lost
        for tool, (lost, kept) in _renamed_runs(steps, values, written).items()
        if len(lost) >= max(_FEWEST_LOSSES, kept + 1)
    }
    # An argument may be checked against a list, as a time zone is. Then the other arguments still get through.
    by_field = defaultdict[str, set[str]](set)
    for _, step in values.steps() if suspects else ():
        for field, text in values.open_values(step):
            by_field[field] |= {text} & written
    for texts in sorted(filter(None, by_field.values()), key=len, reverse=True)[:4]:
        for tool, (lost, kept) in _renamed_runs(steps, values, texts).items():
            if kept > len(lost):
                suspects.pop(tool, None)
    tools = values.world.code.tools if values.world.code else {}
    return [
        Problem(
            "memorises",
            tools[tool].line,
            f"{tool} is right only for the recorded values: {lost[0]}, and {len(lost) - 1:,} more",
        )
        for tool, lost in suspects.items()
    ]


def _renamed_runs(
    steps: Sequence[CheckedStep], values: RecordedValues, texts: set[str]
) -> dict[str, tuple[list[str], int]]:
    """By tool: the replies that lost their renamed texts, described, and the number that kept them."""
    lost, kept = defaultdict[str, list[str]](list), Counter[str]()
    episodes: dict[str, dict[int, CheckedStep]] = {}
    for each in steps[:_MOST_RENAMED_STEPS] if texts else ():
        episodes.setdefault(each.episode.id, {})[each.number - 1] = each
    for known in episodes.values():
        if (first := known.get(0)) is None:
            continue
        start, recorded = first.attempts[-1].replayed.before, first.episode.steps[: max(known) + 1]
        passed = plain_text([step.arguments for step in recorded])
        state = plain_text(start.state)
        names = {text: _changed(text) for text in texts if text in passed and text not in state}
        renamed = [replace(step, arguments=_rename(step.arguments, names)) for step in recorded]
        episode = replace(first.episode, steps=renamed)
        for replayed in replay(values.world, episode, "free-run", start=start.sim_state):
            if (
                (checked := known.get(replayed.index))
                and checked.is_right("free-run")
                and checked.attempts[-1].source == "code"
            ):
                before = plain_text(reply_data(checked.attempts[-1].text))
                reply, tool = replayed.prediction, checked.step.action.tool_id
                after = plain_text(reply_data(reply.text)) if reply and reply.source == "code" else ""
                if shown := [text for text in names if mentions(before, text)]:
                    if any(names[text] in after for text in shown):
                        kept[tool] += 1
                    else:
                        lost[tool].append(
                            f"with {names[shown[0]]!r} for {shown[0]!r}, {checked.place} does not show it"
                        )
    return {tool: (lost[tool], kept[tool]) for tool in [*lost, *kept]}


def _changed(text: str) -> str:
    return _LAST_WORD.sub(lambda found: found[1] + ("q" if found[2] != "q" else "x"), text, count=1)


def _rename(data: Json, names: dict[str, str]) -> Json:
    return map_scalars(data, lambda _, value: names.get(value, value))
