"""Taking an answer out of a model's text as the official script does, so that the figures can be compared.

A simulation reads answers with `models.answer`, which keeps an observation's white space and any tags quoted in it.
"""

import re
from collections import deque
from typing import Final

from simlayer.models.answer import HEADING, OBSERVATION

NO_OUTPUT: Final = "No output"  # what the judge is shown of a model that only reasoned

_THINK = re.compile(r"<(/?)think>", re.I)


def extract_prediction(generated: str) -> str:
    """The last observation block outside the reasoning, or else all the text outside it."""
    text = without_reasoning(generated, OBSERVATION)
    block = last_block(text, OBSERVATION)
    return text or NO_OUTPUT if block is None else block


def without_heading(text: str) -> str:
    """A heading at the start goes alone. If the text has none there, every one goes."""
    return (text.removeprefix(HEADING) if text.startswith(HEADING) else text.replace(HEADING, "")).strip()


def without_reasoning(text: str, tag: str) -> str:
    """Each `</think>` ends the oldest open `<think>`, or else all before it. One left open ends at the next `<tag>`."""
    opened, spans = deque[int](), []
    for found in _THINK.finditer(text):
        if found[1]:
            spans.append((opened.popleft() if opened else 0, found.end()))
        else:
            opened.append(found.start())
    answer_or_end = re.compile(rf"<{tag}>|\Z", re.I)
    spans += [(start, next(answer_or_end.finditer(text, start)).start()) for start in opened]
    kept, at = [], 0
    for start, end in sorted(spans):
        kept.append(text[at:start])
        at = max(at, end)
    return "".join([*kept, text[at:]]).strip()


def last_block(text: str, tag: str) -> str | None:
    """What follows the last `<tag>`, up to its closing tag if it has one."""
    _, *blocks = re.split(f"<{tag}>", text, flags=re.I)
    return re.split(f"</{tag}>", blocks[-1], maxsplit=1, flags=re.I)[0].strip() if blocks else None
