"""How near a predicted reply is to the real one, as a number and as a diff."""

import difflib
import re
from collections.abc import Iterator

import msgspec
from rapidfuzz.distance import Indel, Prefix

from simlayer.core import jsontext
from simlayer.core.jsontext import NOT_JSON, Json, same_reply
from simlayer.core.phrasing import counted

_WORD = re.compile(r"-?\d+(?:\.\d+)*\b|\w+")
_NEARLY = 0.99  # only an exact match scores 1, even when the two differ in nothing but punctuation
_WIDTH = 160
_COMPARED_LINES = 2000  # difflib is quadratic


def similarity(predicted: str, real: str) -> float:
    """From 0 to 1: the share of words that the two have in common, in order.

    In JSON a word counts only under the same field, and field names earn nothing by themselves, so a reply of the
    right shape with the wrong values scores low.
    """
    if same_reply(predicted, real):
        return 1.0
    ours, theirs = jsontext.parsed(predicted), jsontext.parsed(real)
    left: list[object]
    right: list[object]
    if isinstance(ours, dict | list) and isinstance(theirs, dict | list):
        left, right = list(_field_words(ours)), list(_field_words(theirs))
    else:
        left, right = _WORD.findall(predicted), _WORD.findall(real)
    return min(Indel.normalized_similarity(left, right), _NEARLY) if left and right else 0.0


def _field_words(root: Json) -> Iterator[tuple[str, str]]:
    # Positions in lists are left out of the field, so that one missing item does not spoil those after it.
    pending = [("", root)]
    while pending:
        field, value = pending.pop()
        if value and isinstance(value, dict):
            pending += [(f"{field}.{key}", value[key]) for key in sorted(value, reverse=True)]
        elif value and isinstance(value, list):
            pending += [(field, item) for item in reversed(value)]
        else:
            words = _WORD.findall(value) if isinstance(value, str) else []
            yield from ((field, word) for word in words or [repr(value)])


def reply_diff(predicted: str, real: str, *, max_lines: int = 16) -> list[str]:
    """Lines that start with `-` (real), `+` (predicted) or a space (both). Empty for an exact match.

    JSON is compared a field a line. A line that is too long is cut to the place where it differs.
    """
    if same_reply(predicted, real):
        return []
    as_json = all(jsontext.parsed(text) is not NOT_JSON for text in (predicted, real))
    old, new = _lines(real, as_json), _lines(predicted, as_json)
    start = next((i for i, (a, b) in enumerate(zip(old, new, strict=False)) if a != b), min(len(old), len(new)))
    start = max(start - 1, 0)
    old, new = old[start : start + _COMPARED_LINES], new[start : start + _COMPARED_LINES]
    lines: list[str] = []
    for group in difflib.SequenceMatcher(None, old, new).get_grouped_opcodes(1):
        if lines:
            lines.append("  ...")
        for kind, a, b, c, d in group:
            if kind == "equal":
                lines += [f"  {_window(line, '')}" for line in old[a:b]]
            else:
                lines += _changed("-", old[a:b], new[c:d], max_lines // 2)
                lines += _changed("+", new[c:d], old[a:b], max_lines // 2)
    return lines if len(lines) <= max_lines + 2 else [*lines[:max_lines], "  ..."]


def _lines(text: str, as_json: bool) -> list[str]:
    if as_json:
        text = msgspec.json.format(jsontext.canonical(jsontext.parsed(text)), indent=1)
    return text.split("\n")


def _changed(sign: str, lines: list[str], others: list[str], most: int) -> list[str]:
    """Each side of a change is cut by itself, so that a long one does not push the other out of sight."""
    shown = lines if len(lines) <= most else lines[: most - 1]
    result = [f"{sign} {_window(line, others[i] if i < len(others) else '')}" for i, line in enumerate(shown)]
    return result if shown is lines else [*result, f"{sign} ... {counted(len(lines) - len(shown), 'more line')}"]


def _window(line: str, other: str) -> str:
    if len(line) <= _WIDTH and len(other) <= _WIDTH:
        return line
    start = max(Prefix.similarity(line, other) - _WIDTH // 4, 0)
    return ("..." if start else "") + line[start : start + _WIDTH] + ("..." if len(line) > start + _WIDTH else "")
