"""Leaving out the episodes and turns that would teach a model the wrong thing."""

from collections import Counter

from msgspec.structs import replace

from simlayer.core.records import Episode, Step, tool_id
from simlayer.core.schemas import Signature
from simlayer.core.state import leaves

_SCREENS = ("web", "android", "os")


def clean_episode(episode: Episode, dropped: Counter[str]) -> Episode | None:
    """The episode without its bad turns, or `None` if it is left out. `dropped` counts both, by reason."""
    if reason := _flaw(episode):
        dropped[f"episodes {reason}"] += 1
        return None
    tools = {tool_id(tool): Signature(tool) for tool in episode.tools or ()}
    kept: list[Step] = []
    screen = episode.initial_observation
    for step, following in zip(episode.steps, [*episode.steps[1:], None], strict=True):
        tool = tools.get(step.action.tool_id)
        if _is_empty(step, tool):
            dropped["turns with an empty action"] += 1
        elif episode.domain in _SCREENS and step.observation == screen and step.fault is None:
            dropped["turns that left the screen as it was"] += 1
        elif following and following.tool == step.tool and _is_malformed(step, tool) and not following.reply.failed:
            dropped["malformed calls that were then retried"] += 1
        else:
            kept.append(step)
        screen = screen if step.reply.failed else step.observation
    if len(kept) < 2:
        dropped["episodes of under two turns"] += 1
        return None
    return replace(episode, steps=kept)


def _flaw(episode: Episode) -> str | None:
    declared = {name for tool in episode.tools or () for name in (tool["name"], tool_id(tool))}
    if declared and any(step.action.tool_id not in declared for step in episode.steps):
        return "that call an undeclared tool"
    if episode.domain in _SCREENS and not all(step.observation.strip() for step in episode.steps):
        return "with a missing screen"
    return None


def _is_empty(step: Step, tool: Signature | None) -> bool:
    """A blank command or query. Blank text among other arguments, or for a tool that accepts it, is content."""
    values = [value for _, value in leaves(step.arguments)]
    blank = len(values) == 1 and isinstance(values[0], str) and not values[0].strip()
    return not step.tool or (blank and (step.reply.failed or not step.observation.strip() or tool is None))


def _is_malformed(step: Step, tool: Signature | None) -> bool:
    return step.reply.failed and tool is not None and tool.inputs.problem(step.arguments) is not None
