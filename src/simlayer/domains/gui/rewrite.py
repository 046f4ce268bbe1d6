"""The ways in which an element's text may have come from its old text and the action, and how each carries over."""

import re
from collections.abc import Callable, Iterator, Mapping

from msgspec import Struct
from rapidfuzz.distance import Postfix, Prefix

_NUMBER = re.compile(r"-?\d+(?:\.\d+)?")
_MASKS = "•●*"


class Rewrite(Struct, frozen=True):
    how: str
    text: str = ""
    amount: float = 0


def rewrites(old: str, new: str, said: str) -> Iterator[Rewrite]:
    """Each way from `old` to `new`, the likeliest first. `said` is the text typed, or the name of what was clicked."""
    if said and new == said:
        yield Rewrite("said")
    if said and new == old + said:
        yield Rewrite("append said")
    if old and new == old[:-1]:
        yield Rewrite("shorten")
    if old and len(set(new)) == 1 and new[0] in _MASKS and len(new) == len(old):
        yield Rewrite("mask", new[0])
    start = Prefix.similarity(old, new)
    end = Postfix.similarity(old[start:], new[start:])
    gone, come = old[start : len(old) - end], new[start : len(new) - end]
    if old and not gone and not (start and end):
        yield Rewrite("append" if start else "prepend", come)
    yield Rewrite("set", new)
    if gone and (start or end):
        yield Rewrite("swap", f"{gone}\0{come}")
    before, after = _NUMBER.findall(old), _NUMBER.findall(new)
    if len(old) < 200 and len(before) == len(after) and _NUMBER.sub("", old) == _NUMBER.sub("", new):
        moved = [(n, float(a), float(b)) for n, (a, b) in enumerate(zip(before, after, strict=True)) if a != b]
        for place, a, b in moved if len(moved) == 1 else ():
            yield Rewrite("add", str(place), round(b - a, 9))
            if a and b:
                yield Rewrite("multiply", str(place), round(b / a, 9))


def rewritten(rewrite: Rewrite, old: str, said: str, translate: Callable[[str], str]) -> str:
    text = rewrite.text
    match rewrite.how:
        case "said":
            return said
        case "append said":
            return old + said
        case "shorten":
            return old[:-1]
        case "mask":
            return text * len(old)
        case "set":
            return translate(text)
        case "append":
            return old + translate(text)
        case "prepend":
            return old if old.startswith(text) else translate(text) + old
        case "swap":
            gone, come = text.split("\0", 1)
            return old.replace(translate(gone), translate(come), 1)
    numbers = list(_NUMBER.finditer(old))
    if int(text) >= len(numbers):
        return old
    found = numbers[int(text)]
    value = float(found[0]) + rewrite.amount if rewrite.how == "add" else float(found[0]) * rewrite.amount
    digits = found[0].partition(".")[2]
    written = f"{value:.{len(digits)}f}" if digits.endswith("0") else f"{value:.12g}"
    return old[: found.start()] + written + old[found.end() :]


def translator(words: Mapping[str, str], shortest: int = 2) -> Callable[[str], str]:
    """Replaces each of `words` where it stands alone. Below the `shortest` length, only a whole text."""
    inner = sorted((word for word in words if len(word) >= shortest), key=len, reverse=True)

    def translate(text: str) -> str:
        if text and text in words:
            return words[text]
        if not (present := [word for word in inner if word in text]):
            return text
        return re.sub(rf"(?<!\w)(?:{'|'.join(map(re.escape, present))})(?!\w)", lambda hit: words[hit[0]], text)

    return translate
