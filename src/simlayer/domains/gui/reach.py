"""How much of other people's recordings the engine can read. What it cannot is replayed or guessed, never refused."""

from collections.abc import Iterable, Iterator, Sequence

from simlayer.core.records import Episode, Step, Tool
from simlayer.core.schemas import Signature
from simlayer.domains.gui.actions import readable_gestures
from simlayer.domains.gui.replies import split


def reads_screens(episodes: Sequence[Episode]) -> bool:
    """False if there are replies, and no tree in any of them."""
    replies = [step.observation for step in _worked(episodes)]
    firsts = [episode.initial_observation or "" for episode in episodes]
    return not replies or any(split(text)[1] for text in (*firsts, *replies))


def fits(tool: Tool, episodes: Sequence[Episode]) -> bool:
    """Whether a tool's schema allows the recorded calls of that name."""
    inputs = Signature(tool).inputs
    return not any(inputs.problem(step.arguments) for step in _worked(episodes) if step.tool == tool["name"])


def acts_on_screen(tool: str, episodes: Sequence[Episode]) -> bool:
    """For a tool of an unknown name: whether most of its recorded calls are gestures, or answer with a screen."""
    steps = [step for step in _worked(episodes) if step.tool == tool]
    return 2 * sum(bool(readable_gestures(step.action)) or _shows_tree(step) for step in steps) > len(steps)


def unread_tools(episodes: Sequence[Episode]) -> frozenset[str]:
    """The tools with a recorded call that cannot be read as gestures, and yet answered with a screen."""
    return frozenset(
        step.tool for step in _worked(episodes) if not readable_gestures(step.action) and _shows_tree(step)
    )


def _worked(episodes: Iterable[Episode]) -> Iterator[Step]:
    return (step for episode in episodes for step in episode.steps if step.is_truth and not step.reply.failed)


def _shows_tree(step: Step) -> bool:
    screen = split(step.observation)[1]
    return screen is not None and sum(bool(node.role) for node in screen.nodes) > 1
