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


class ActionTexts(Struct, frozen=True):
    """The texts of an action that may show up on the next screen."""

    said: str  # the text typed, or the name of what was clicked
    was: str  # the text of the action's element, before the local rules changed it


class Glossary:
    """Translates the words and amounts of a recorded screen into those of this one."""

    def __init__(self, words: Mapping[str, str], beside: Mapping[str, str]) -> None:
        """`beside` are the texts in the row of the action's element, whose parts count too."""
        parts = dict(filter(all, (_differing_words(was, now) for was, now in beside.items())))
        self.translate = translator({**words, **parts, **beside})
        self.amounts = {
            abs(float(a)): abs(float(b))
            for was, now in beside.items()
            for a, b in zip(_NUMBER.findall(was), _NUMBER.findall(now), strict=False)
            if float(a) != 1  # a step of one is a count, whatever else is 1
        }


def rewrites(old: str, new: str, given: ActionTexts) -> Iterator[Rewrite]:
    """Each way from `old` to `new`, the likeliest first."""
    if given.said and new == given.said:
        yield Rewrite("said")
    if given.said and new == old + given.said:
        yield Rewrite("append said")
    if new and new == given.was:
        yield Rewrite("restore")
    if old and new == old[:-1]:
        yield Rewrite("shorten")
    if old and len(set(new)) == 1 and new[0] in _MASKS and len(new) == len(old):
        yield Rewrite("mask", new[0])
    start = Prefix.similarity(old, new)
    end = Postfix.similarity(old[start:], new[start:])
    gone, come = old[start : len(old) - end], new[start : len(new) - end]
    if _NUMBER.sub("", old):  # a number among words is usually a count or a sum
        yield from _arithmetic(old, new)
    if old and not gone and not (start and end):
        yield Rewrite("append" if start else "prepend", come)
    yield Rewrite("set", new)
    if gone and (start or end):
        yield Rewrite("swap", f"{gone}\0{come}")
    if not _NUMBER.sub("", old):
        yield from _arithmetic(old or "0", new)


def apply_rewrite(rewrite: Rewrite, old: str, given: ActionTexts, glossary: Glossary) -> str:
    """An element's new text, from its old text and the action."""
    text, translate = rewrite.text, glossary.translate
    match rewrite.how:
        case "said":
            return given.said
        case "append said":
            return old + given.said
        case "restore":
            return given.was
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
    return _calculated(rewrite, old or "0", glossary)


def mentions(text: str | None, words: str) -> bool:
    """Whether `words` stand alone somewhere in `text`."""
    return bool(text and words in text and re.search(rf"(?<!\w){re.escape(words)}(?!\w)", text))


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


def _arithmetic(old: str, new: str) -> Iterator[Rewrite]:
    """The sum and the product that turn `old` into `new`, if they differ in one number. `text` is its index."""
    before, after = _NUMBER.findall(old), _NUMBER.findall(new)
    if len(old) > 200 or len(before) != len(after) or _NUMBER.sub("", old) != _NUMBER.sub("", new):
        return
    moved = [(n, float(a), float(b)) for n, (a, b) in enumerate(zip(before, after, strict=True)) if a != b]
    if len(moved) == 1:
        place, a, b = moved[0]
        yield Rewrite("add", str(place), round(b - a, 9))
        if a and b:
            yield Rewrite("multiply", str(place), round(b / a, 9))


def _calculated(rewrite: Rewrite, old: str, glossary: Glossary) -> str:
    numbers, amount = list(_NUMBER.finditer(old)), rewrite.amount
    if int(rewrite.text) >= len(numbers):
        return old
    found = numbers[int(rewrite.text)]
    if rewrite.how == "add":
        value = float(found[0]) + glossary.amounts.get(abs(amount), abs(amount)) * (1 if amount > 0 else -1)
    else:
        value = float(found[0]) * amount
    value, digits = round(value, 9) + 0.0, found[0].partition(".")[2]
    fixed = digits and (found[0] != old or digits.endswith("0"))
    return old[: found.start()] + (f"{value:.{len(digits)}f}" if fixed else f"{value:.12g}") + old[found.end() :]


def _differing_words(one: str, other: str) -> tuple[str, str]:
    """`Delete milk` and `Delete rye bread` differ in `milk` and `rye bread`."""
    a, b = one.split(" "), other.split(" ")
    start = Prefix.similarity(a, b)
    end = Postfix.similarity(a[start:], b[start:])
    return " ".join(a[start : len(a) - end]), " ".join(b[start : len(b) - end])
