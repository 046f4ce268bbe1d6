"""Goals joined into one request, in one of many manners."""

import random
from collections.abc import Sequence

from simlayer.core.english import capitalize

_ASKING = ("{}.", "please {}.", "could you {}?", "can you {}?", "I need you to {}.", "I'd like you to {}.")
_NEXT = ("then {}.", "after that, {}.", "next, {}.", "once that's done, {}.", "then please {}.", "and then {}.")
_LAST = ("finally, {}.", "last, {}.", "to finish, {}.", "when that's all done, {}.")
_HEADINGS = (
    "A few things to do, in this order:",
    "Could you take care of these, one after the other?",
    "Here is my list. Please go from the top:",
    "I need the following done, in order:",
)
_OPENINGS = ("Hi!", "Hello.", "I have a job for you.", "Quick request.", "Sorry to bother you.", "Morning!")
_CLOSINGS = ("Thanks!", "Thank you.", "Leave everything else as it is.", "Don't touch anything else.", "That's all.")


def request(clauses: Sequence[str], rng: random.Random) -> str:
    """The clauses are imperatives, and the request keeps their order."""
    if len(clauses) > 2 and rng.random() < 0.3:
        mark = rng.choice(("- ", "{}. ", "{}) "))
        lines = [f"{mark.format(number)}{capitalize(clause)}." for number, clause in enumerate(clauses, 1)]
        parts, gap = [rng.choice(_HEADINGS), *lines], "\n"
    else:
        frames = [rng.choice(_ASKING), *rng.sample(_NEXT * len(clauses), len(clauses) - 1)]
        if len(clauses) > 2:
            frames[-1] = rng.choice(_LAST)
        parts, gap = [capitalize(frame.format(clause)) for frame, clause in zip(frames, clauses, strict=True)], " "
    opening = [rng.choice(_OPENINGS)] if rng.random() < 0.25 else []
    closing = [rng.choice(_CLOSINGS)] if rng.random() < 0.35 else []
    return gap.join([*opening, *parts, *closing])
