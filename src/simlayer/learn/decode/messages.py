"""Sorting short replies by their wording. Each wording is one outcome of a call."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher

from simlayer.learn.decode.alignment import singular
from simlayer.learn.decode.evidence import Evidence, Row, Tokens

Wording = tuple[str, ...]

_VALUE = "\0"
_MOST_WORDINGS = 40  # more than so many are not wordings, but text that varies freely
_FAMILY = 3  # so many wordings that differ at one place only have a hole there


def by_wording(texts: dict[Row, str], evidence: Evidence, failed: bool) -> list[dict[Row, str]]:
    """`texts` in groups that share a template, the largest first."""
    wordings = {text: _wording(evidence.tokens(text)) for text in dict.fromkeys(texts.values())}
    rows: dict[Wording, list[Row]] = defaultdict(list)
    for row, text in texts.items():
        rows[wordings[text]].append(row)
    groups: dict[Wording, list[Row]] = {}
    for wording in sorted(rows, key=lambda wording: (-len(rows[wording]), len(wording))):
        leaders = list(groups)[:_MOST_WORDINGS]
        groups.setdefault(next((w for w in leaders if _alike(w, wording, failed)), wording), []).extend(rows[wording])
    for family in _families(list(groups), failed):
        if len(left := [wording for wording in family if wording in groups]) >= _FAMILY + failed:
            groups[left[0]] = [row for wording in left for row in groups.pop(wording)]
    found = sorted(groups.values(), key=len, reverse=True)
    if len(found) > (_MOST_WORDINGS if failed else _MOST_WORDINGS // 4):
        common = [group for group in found if len(group) > 1 and 20 * len(group) > len(texts)]
        found = [*common, [row for group in found[len(common) :] for row in group]]
    return [{row: texts[row] for row in group} for group in found if group]


def _flat(tokens: Tokens) -> Iterator[str]:
    for token in tokens:
        if token.text in ("[ ]", "[x]"):
            yield _VALUE
        elif token.kind == "group":
            yield from (token.text[0], *_flat(token.inner), token.text[-1])
        elif token.text != " ":
            yield _VALUE if token.kind == "value" else singular(token.text)


def _wording(tokens: Tokens) -> Wording:
    """The words and marks, with one sign for each value, or for a list or path of them."""
    text = re.sub(r"""\0(?: (?:['"] )?[,;/.] (?:['"] )?\0)+""", _VALUE, " ".join(_flat(tokens)))
    return tuple(text.split(" ")[:200])


def _words(symbols: Sequence[str]) -> int:
    return sum(symbol[:1].isalpha() for symbol in symbols)


def _alike(a: Wording, b: Wording, failed: bool) -> bool:
    """Whether they differ only where one has a value, or in an optional part that shows one."""
    shared = 0
    for change, a_start, a_stop, b_start, b_stop in SequenceMatcher(None, a, b, autojunk=False).get_opcodes():
        sides = a[a_start:a_stop], b[b_start:b_stop]
        if change == "equal":
            shared += _words(sides[0])
        elif change == "replace":
            if not any(_VALUE in side and not _words(side) for side in sides):
                return False
        elif (failed and _words(sides[0] + sides[1])) or _VALUE not in sides[0] + sides[1]:
            return False
    return shared > 0 or not _words(a + b)


def _families(wordings: list[Wording], failed: bool) -> list[list[Wording]]:
    """Wordings that start and end alike, and so may differ in a value that was seen nowhere else."""
    families: dict[tuple[Wording, Wording], list[Wording]] = defaultdict(list)
    for wording in wordings:
        for start in range(min(len(wording), 12)):
            for stop in range(start + 1, min(start + 8, len(wording)) + 1):
                frame = wording[:start], wording[stop:]
                if _words(frame[0] + frame[1]) > 2 * failed and all(map(_is_part_of_name, wording[start:stop])):
                    families[frame].append(wording)
    return [
        families[frame] for frame in sorted(families, key=lambda frame: (-len(families[frame]), -len(sum(frame, ()))))
    ]


def _is_part_of_name(symbol: str) -> bool:
    return symbol not in ":;()[]|\n"
