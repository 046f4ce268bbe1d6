"""Values that no program could predict, such as random ids and times. They get the right form."""

import os
import re

from simlayer.learn.search import costs
from simlayer.learn.search.costs import HALF, MOST, SOME
from simlayer.learn.search.synthesis.goal import Fit, Goal
from simlayer.learn.search.synthesis.source import state_keys

UUID = r"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}"
TIME = r"\d{4}-\d\d-\d\d([T ])\d\d:\d\d(:\d\d)?(\.\d+)?(Z|[+-]\d\d:?\d\d)?"

_ALPHABETS = (
    ("9", r"\d"),
    ("f", r"[\da-f]"),
    ("A", "[A-Z]"),
    ("Z", r"[\dA-Z]"),
    ("z", r"[\da-z]"),
    ("*", r"[\dA-Za-z]"),
)


def instead_of(goal: Goal, best: Fit) -> Fit:
    """A generator in place of `best`, if nothing predicts the value and it looks generated."""
    if goal.kind not in (str, int, float) or best.hits > max(1, SOME * len(goal.wanted)) or goal.variety < 2:
        return best
    if best.hits and goal.exploratory and state_keys(best.source):
        return best
    if (source := _generator(goal)) is None:
        return best
    return Fit(
        source,
        [HALF] * len(goal.wanted),
        costs.RARE_FUNCTION,
        max(best.score, HALF * len(goal.wanted) - goal.price),
        True,
    )


def time_layout(found: re.Match[str]) -> str:
    """The layout in which a match of `TIME` is written."""
    fraction = "" if not found[3] else ".%L" if len(found[3]) == 4 else ".%f"
    return f"%Y-%m-%d{found[1]}%H:%M{':%S' if found[2] else ''}{fraction}{found[4] or ''}"


def _generator(goal: Goal) -> str | None:
    texts = [str(value) for value in goal.wanted if isinstance(value, goal.kind)]
    # Two ids in one reply, or in the items of one batch, must differ.
    noise = f"noise + {goal.name!r}" + (" + str(x)" if "x" in goal.pool.scopes[0] else "")
    if all(re.fullmatch(UUID, text) for text in texts):
        return f"uuid({noise})"
    if all(re.fullmatch(TIME, text) for text in texts) and (found := re.fullmatch(TIME, max(texts, key=len))):
        return f"time(now, {time_layout(found)!r})"
    if goal.kind is not str and all(re.fullmatch(r"1\d{9}(\d{3}|\.\d+)?", text) for text in texts):
        return "now" if goal.kind is float else "int(now)" if len(texts[0]) == 10 else "int(now * 1000)"
    if goal.kind is float or goal.variety < MOST * len(texts):
        return None
    if goal.kind is int:
        digits = max(map(len, texts))
        return f"int(token({noise}, '1{'9' * (digits - 1)}'))" if min(map(len, texts)) >= 4 else None
    prefix = re.sub(r"[\dA-Za-z]*$", "", os.path.commonprefix(texts))  # noqa: RUF071
    tails = [text[len(prefix) :] for text in texts]
    if len(set(map(len, tails))) == 1 and len(tails[0]) >= 4 and re.search(r"\d", "".join(tails)):
        for mark, alphabet in _ALPHABETS:
            if all(re.fullmatch(f"{alphabet}+", tail) for tail in tails):
                token = f"token({noise}, {mark * len(tails[0])!r})"
                return f"({prefix!r} + {token})" if prefix else token
    return None
