"""How well a world predicts what an action changes on a screen.

Most of a screen stays as it was, so the likeness of whole replies says little. A change is the lines that were added
and removed, with element ids left out. A step's score is the F1 of the predicted change against the real one. If
nothing really changed, it is 1 for predicting just that, and otherwise 0.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache
from statistics import fmean

from msgspec import Struct

from simlayer.core.records import Episode, Step
from simlayer.domains.gui.actions import BadAction, gestures
from simlayer.domains.gui.replies import split
from simlayer.domains.gui.tree import Screen
from simlayer.domains.gui.visit import Visit
from simlayer.fidelity.score.report import UNANSWERED, ChangeTally, Compared

Change = Counter[tuple[str, str]]  # "+" or "-", and a line


class StepScore(Struct, frozen=True):
    seen: bool  # whether the recordings hold this action on this screen
    changed: bool
    f1: float
    nothing_changes: float
    nearest_change: float


class _Move(Struct, frozen=True):
    """A real step, in terms that do not depend on ids."""

    step: Step
    before: Screen
    lines: frozenset[str]
    kinds: tuple[str, ...]
    roles: tuple[str, ...]
    names: tuple[str, ...]
    texts: tuple[str, ...]
    pair: object  # equal for the same action on the same screen
    change: Change


def step_scores(
    recordings: Sequence[Episode], episodes: Sequence[Episode], said: Sequence[Compared]
) -> list[StepScore]:
    """`said` holds the next-step predictions for the real steps of `episodes`, in order."""
    recorded = [move for episode in recordings for move in _moves(episode)]
    pairs = {move.pair for move in recorded}
    moves = (move for episode in episodes for move in _moves(episode))
    return [
        StepScore(
            move.pair in pairs,
            bool(move.change),
            0.0 if answer.source == UNANSWERED else f1(change_of(move.before, answer.text), move.change),
            f1(Change(), move.change),
            f1(_nearest_change(recorded, move), move.change),
        )
        for move, answer in zip(moves, said, strict=True)
    ]


def tallies(scores: Sequence[StepScore]) -> dict[str, ChangeTally]:
    """Groups with no step are left out."""
    groups = {
        "all": scores,
        "changed": [score for score in scores if score.changed],
        "unseen": [score for score in scores if not score.seen],
        "unseen_changed": [score for score in scores if score.changed and not score.seen],
    }
    return {
        name: ChangeTally(
            steps=len(group),
            f1=fmean(score.f1 for score in group),
            nothing_changes=fmean(score.nothing_changes for score in group),
            nearest_change=fmean(score.nearest_change for score in group),
        )
        for name, group in groups.items()
        if group
    }


def f1(predicted: Change, real: Change) -> float:
    total = predicted.total() + real.total()
    return 2 * (predicted & real).total() / total if total else 1.0


def change_of(before: Screen, reply: str) -> Change:
    """A message, such as an error, counts as added lines. With no screen beside it, the screen is unchanged."""
    message, after = split(reply)
    old, new = Counter(_lines(before)), Counter(_lines(after or before))
    new.update(line for line in message.split("\n") if line)
    return Change({(sign, line): n for sign, part in (("+", new - old), ("-", old - new)) for line, n in part.items()})


@lru_cache(maxsize=1024)
def _lines(screen: Screen) -> list[str]:
    return screen.showing(node.but(id=None) for node in screen.nodes).lines()


def _moves(episode: Episode) -> Iterator[_Move]:
    screen = split(episode.initial_observation or "")[1] or Screen(())
    for step in episode.steps:
        if step.is_truth:
            yield _move(screen, step)
        screen = split(step.observation)[1] or screen


def _move(before: Screen, step: Step) -> _Move:
    try:
        done = gestures(step.action)
    except BadAction:
        done = []
    places = [Visit(text=before.text).locate(each) for each in done]
    targets = [before.nodes[at] for at in places if at is not None]
    kinds = tuple(each.kind for each in done) or (step.tool,)
    texts = tuple(f"{each.text} {each.options} {each.button} {each.count}" for each in done) or (step.action.key,)
    roles, names = tuple(node.role for node in targets), tuple(node.name for node in targets)
    lines = _lines(before)
    pair = (tuple(lines), kinds, texts, tuple(places))
    return _Move(step, before, frozenset(lines), kinds, roles, names, texts, pair, change_of(before, step.observation))


def _nearest_change(recorded: Sequence[_Move], move: _Move) -> Change:
    """The change made by the most similar recorded action on the most similar screen, as far as it can be made."""

    def nearness(other: _Move) -> tuple[bool, bool, bool, bool, float]:
        alike = other.roles == move.roles
        shared = len(other.lines & move.lines) / (len(other.lines | move.lines) or 1)
        return other.pair == move.pair, alike, other.names == move.names, other.texts == move.texts, shared

    nearest = max((other for other in recorded if other.kinds == move.kinds), key=nearness, default=None)
    made = nearest.change if nearest else Change()
    return Change({(sign, line): n for (sign, line), n in made.items() if sign == "+" or line in move.lines})
