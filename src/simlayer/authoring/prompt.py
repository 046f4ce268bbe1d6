"""What a language model is shown of the recordings, within a number of tokens."""

import json
import re
from collections.abc import Callable, Iterator, Sequence

from simlayer.authoring.author import Assignment
from simlayer.core.jsontext import Json, parsed
from simlayer.core.phrasing import abridged
from simlayer.core.records import Episode, Step, tool_id
from simlayer.fidelity.check import examples_text, report_text
from simlayer.learn.with_code import guide
from simlayer.models.fitting import TokenBudget
from simlayer.runtime.world import World
from simlayer.storage.document import to_yaml
from simlayer.world.folder import Contents, spec_data

_ANSWER = """\
## Your answer

You cannot run anything. Give the whole of `tools.py` in one ```python block. If `state.json` must change, give the \
whole of it in one ```json block after that. To mend a `tools.py` that you are shown, you may instead give only the \
top-level functions and constants that change, without the line `import simlayer`."""

_MOST_EPISODES = 400  # that are considered
_LONGEST_REPLY = 6000  # characters
_SHORTEST_REPLY = 300
_LONGEST_STATE = 4000


def system_prompt() -> str:
    return guide().partition("## The loop")[0] + _ANSWER


def task_prompt(assignment: Assignment, room: int, count: Callable[[str], int]) -> str | None:
    """The tools, the recordings, then the present code and its misses. `None` if even the code does not fit."""
    draft, report, world, clip = assignment.draft, assignment.report, assignment.world, TokenBudget(count).clip
    last = list(assignment.remarks)
    if draft.source:
        last.insert(0, f"# The present tools.py\n\n```python\n{draft.source}```")
        if report:
            last.append(f"# What replaying the recordings shows\n\n{clip(report_text(report), room // 6)}")
    last.append("Mend it." if draft.source else "Write tools.py.")
    if (room := room - count("\n\n".join(last))) < 200:
        return None
    settings = {
        k: v for k, v in spec_data(world.spec).items() if k in ("description", "backend", "generated", "defaults")
    }
    parts = [
        f"# From world.yaml\n\n{clip(to_yaml(settings), room // 16)}",
        f"# state.json\n\n{clip(_state_text(draft.state, room // 4), room // 6)}",
        f"# The tools\n\n{_tools_text(assignment, room // 2 if report else room * 3 // 4, clip)}",
    ]
    if report:
        room -= count("\n\n".join(parts)) + 50
        missed = list(dict.fromkeys(cause.examples[0].episode for cause in report.causes)) if draft.source else []
        parts.append(f"# Recorded episodes, in order\n\n{_episodes_text(world, missed, room, count)}")
    return "\n\n".join([*parts, *last])


def _tools_text(assignment: Assignment, room: int, clip: Callable[[str, int], str]) -> str:
    """Each tool gets an equal share of the room that the shorter ones leave."""
    if (report := assignment.report) is not None:
        texts = re.split(r"\n\n(?=## .*: [\d,]+ recorded calls\n)", examples_text(report))
    else:
        fields = ("description", "inputSchema", "outputSchema")
        tools = World(assignment.world).tools
        texts = [f"## {tool_id(tool)}\n{_json({k: tool[k] for k in fields if k in tool})}" for tool in tools]
    share = room
    while share > 1 and len(clip(whole := "\n\n".join(clip(text, share) for text in texts), room)) < len(whole):
        share = share * 3 // 4
    return whole


def _episodes_text(world: Contents, first: Sequence[str], room: int, count: Callable[[str], int]) -> str:
    """All the episodes if they fit. Else replies of a kind that was shown already are cut, and episodes left out."""
    episodes = world.recordings[:_MOST_EPISODES]
    ranked = sorted(_by_novelty(episodes), key=lambda episode: episode.id not in first)
    for longest in (_LONGEST_REPLY, 1000, _SHORTEST_REPLY):
        chosen, left, shown = {}, room, set[str]()
        for episode in ranked:
            text = _episode_text(episode, shown, _LONGEST_REPLY if episode.id in first else longest)
            if len(text) < 8 * left and (tokens := count(text) + 2) <= left:
                chosen[episode.id], left = text, left - tokens
                shown.update(*map(_features, episode.steps))
        if len(chosen) >= min(len(episodes), 20):
            break
    if not chosen:
        return TokenBudget(count).clip(_episode_text(ranked[0], shown, longest), room)
    note = [f"({len(world.recordings) - len(chosen)} more are not shown.)"] * (len(chosen) < len(world.recordings))
    return "\n\n".join([*(chosen[episode.id] for episode in episodes if episode.id in chosen), *note])


def _by_novelty(episodes: Sequence[Episode]) -> Iterator[Episode]:
    """Each next episode is the one that shows the most arguments, fields and wordings that none before it did."""
    left = {at: set[str]().union(*map(_features, episode.steps)) for at, episode in enumerate(episodes)}
    while left:
        shown = left.pop(best := max(left, key=lambda at: len(left[at])))
        yield episodes[best]
        left = {at: features - shown for at, features in left.items()}


def _features(step: Step) -> set[str]:
    data = parsed(step.observation)
    data = data[0] if isinstance(data, list) and data else data
    shape = list(data) if isinstance(data, dict) else re.findall(r"(?m)^\W*([A-Za-z]+)", step.observation)[:40]
    return {f"{step.action.tool_id} {step.is_error} {name}" for name in [*step.arguments, *shape, ""]}


def _episode_text(episode: Episode, shown: set[str], longest: int) -> str:
    lines, shown = [f"## Episode {episode.id}"], set(shown)
    if episode.state is not None:
        lines.append(f"Its own state: {_state_text(episode.state, _LONGEST_STATE)}")
    for number, step in enumerate(episode.steps, 1):
        if step.took_place:
            is_new = not (features := _features(step)) <= shown
            reply = (
                abridged(step.observation, _LONGEST_REPLY if is_new else longest) if step.is_truth else "(not known)"
            )
            lines.append(f"{number}. {step.action.tool_id} {abridged(_json(step.arguments), _LONGEST_REPLY)}")
            lines.append(f"{'ERROR' if step.is_error else '=>'} {reply}")
            shown |= features
    return "\n".join(lines)


def _state_text(state: Json, length: int) -> str:
    """The whole state if it is short. Else its collections are cut, which keeps its layout."""
    for most in (None, 10, 3, 1):
        if len(text := _json(state if most is None else _abridged(state, most, 0))) <= length:
            break
    return text if most is None else f"(abridged) {abridged(text, length)}"


def _abridged(value: Json, most: int, depth: int) -> Json:
    if isinstance(value, list):
        return [_abridged(item, most, depth + 1) for item in value[:most]]
    if not isinstance(value, dict):
        return value
    is_collection = depth and all(isinstance(item, dict | list) for item in value.values())
    return {key: _abridged(value[key], most, depth + 1) for key in list(value)[: most if is_collection else 60]}


def _json(data: Json) -> str:
    return json.dumps(data, ensure_ascii=False, separators=(",", ":"))
