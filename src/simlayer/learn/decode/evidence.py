"""What tells data from wording: the call's own arguments, values seen elsewhere, and the form of numbers and ids."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal, NamedTuple

from simlayer.core.jsontext import NOT_JSON, Json
from simlayer.rules import styles

_MONTH = "(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]{0,6}"
_CLOCK = r"\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[AP]M|Z|[+-]\d\d:?\d\d)?"
_DAY = rf"\d{{4}}-\d\d-\d\d|\d\d?[/.]\d\d?[/.]\d{{4}}|{_MONTH} \d\d?, \d{{4}}|\d\d? {_MONTH} \d{{4}}"
_CURRENCY = r"(?:R[pMs]|kr|USD|EUR|GBP|CHF)(?=\d+\b(?!-))"  # in letters, and written close to its amount
_TOKEN = re.compile(
    rf"""(?P<value>(?x:
        (?-x:(?:{_DAY})(?:(?:T|,? | at ){_CLOCK})?|{_CLOCK})(?!\w)
        | [\w.+-]{{1,64}}@\w[\w-]*(?:\.\w+)+
        | \d{{1,4}}(?:\.\d+)?(?=[a-zA-Z]{{1,2}}\b|x\d+\b) | \d\d?(?=-\d{{1,3}}(?![\w-]))  # as in 5kg, 3x2 and 0-2
        | (?:(?<![\w)])-)?(?:\d{{1,3}}(?:,\d{{3}})+|\d+)(?:\.\d+)*(?!\w|-\w)
        | (?!x\d{{1,4}}\b|{_CURRENCY})(?=[\w-]{{0,80}}\d)\w+(?:-\w+)*
    ))|(?P<word>x(?=\d{{1,4}}\b)|{_CURRENCY}|\w+(?:-\w+)*)|(?P<mark>[^\x00-\x7f\w\s]+|.)""",
    re.DOTALL,
)
_QUOTED = re.compile(r"""(?<!\w)(['"`])(.{1,200}?)\1(?!\w)""")
_CLOSERS = {"(": ")", "[": "]"}
_DEEPEST = 4  # brackets inside brackets
_LONGEST_VALUE = 400
_LONGEST_LINE = 2000  # a longer one is not taken apart


@dataclass(eq=False)
class Row:
    """What one object of the data is read from: a whole reply, or an item of a list in it."""

    arguments: dict[str, str]  # the name of each argument of the call, by its text
    parent: "Row | None" = None
    position: int = 1


class Token(NamedTuple):
    text: str
    kind: Literal["word", "mark", "value", "group"]
    inner: "tuple[Token, ...]" = ()  # of a group, which is all between a pair of brackets


Tokens = tuple[Token, ...]


def text_of(tokens: Iterable[Token]) -> str:
    return "".join(token.text for token in tokens)


def shown_values(value: Json, name: str = "") -> Iterator[tuple[str, str, Json]]:
    """How each value inside `value` would read in a text, with the name of its field and the value itself."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from shown_values(item, key)
    elif isinstance(value, list):
        if 1 < len(value) < 50 and all(isinstance(item, str) for item in value):
            yield ", ".join(value), name, value
        for item in value:
            yield from shown_values(item, name)
    elif type(value) in (str, int, float) and value != "":
        yield str(value), name, value


def row_of(arguments: Json) -> Row:
    return Row({text: name for text, name, _ in reversed(list(shown_values(arguments)))})


class Evidence:
    """The texts that are known to be values, and the fields in which they were seen."""

    def __init__(self) -> None:
        self.fields: dict[str, dict[str, bool]] = defaultdict(dict)  # true if a reply showed it under that name
        self.strings: set[str] = set()
        self.numbers: set[str] = set()
        self.lists: set[str] = set()
        self.groups_digits = False  # the server writes amounts as in 1,234.50
        self._folded: set[str] = set()
        self._heights: dict[str, set[int]] = defaultdict(set)  # of the known texts in lines, by their first line
        self._lengths: dict[str, set[int]] = defaultdict(set)  # of the known texts, by their first token

    def add(self, value: Json, in_reply: bool) -> None:
        for text, name, leaf in shown_values(value):
            self.fields[text][name] = in_reply or self.fields[text].get(name, False)
            if not isinstance(leaf, str | list):
                self.numbers.add(text)
                continue
            if isinstance(leaf, list):
                self.lists.add(text)
            for piece in [] if text in self.strings else [text, *text.split("\n", 50)[:50]]:
                self.strings.add(piece)
                if not any(map(str.isalnum, piece)):
                    continue
                self._heights[piece.partition("\n")[0]].add(piece.count("\n") + 1)
                if len(piece) <= _LONGEST_VALUE:
                    self._folded.add(_fold(piece))
                    self._lengths[_split(piece[:100])[0].text].add(len(piece))

    def stored_text(self, start: str, lines: Sequence[str], at: int) -> str | None:
        """The longest known value that is `start`, which ends line number `at`, and perhaps the lines after it."""
        texts = ("\n".join([start, *lines[at + 1 : at + size]]) for size in sorted(self._heights.get(start, ())))
        return max((text for text in texts if text in self.strings), key=len, default=None)

    def resembles_value(self, text: str) -> bool:
        """Whether it is a known value, perhaps in another case."""
        return _fold(text) in self._folded

    def tokens(self, text: str) -> Tokens:
        """`text` cut up. A known value, a quotation and JSON are each one token, and so is a group in brackets."""
        if len(text) > _LONGEST_LINE:
            start, end = _json_span(text) or (0, len(text))
            if start + len(text) - end > _LONGEST_LINE:
                start, end = 0, len(text)
            return (*self.tokens(text[:start]), Token(text[start:end], "value"), *self.tokens(text[end:]))
        base = _split(text)
        ends, offset = {}, 0
        for index, token in enumerate(base, 1):
            ends[offset := offset + len(token.text)] = index
        spans = {found.start(2): found.end(2) for found in _QUOTED.finditer(text)}
        if span := _json_span(text):
            spans[span[0]] = span[1]
        result, index, offset = [], 0, 0
        while index < len(base):
            stops = [offset + n for n in self._lengths.get(base[index].text, ())]
            stops = [stop for stop in stops if stop in ends and text[offset:stop] in self.strings]
            if (stop := max(stops, default=0)) < spans.get(offset, 0) and spans[offset] in ends:
                stop = spans[offset]
            result.append(Token(text[offset:stop], "value") if stop else base[index])
            offset += len(result[-1].text)
            index = ends[offset]
        return _grouped(result)


def _fold(text: str) -> str:
    return text.casefold().replace("_", " ")


@lru_cache(maxsize=4096)
def _split(text: str) -> Tokens:
    return tuple(
        Token(found[0], "value" if found["value"] else "word" if found["word"] else "mark")
        for found in _TOKEN.finditer(text)
    )


def _json_span(text: str) -> tuple[int, int] | None:
    """Where a list or an object stands in `text`, as JSON or as Python prints it."""
    if found := re.search(r"""\{\s*+["'}]|\[\s*+["'{\[]""", text):
        end = text.rfind("}" if found[0][0] == "{" else "]") + 1
        if styles.parse(text[found.start() : end]) is not NOT_JSON:
            return found.start(), end
    return None


def _grouped(tokens: list[Token]) -> Tokens:
    result: list[Token] = []
    opened: list[int] = []
    for token in tokens:
        result.append(token)
        if token.text in _CLOSERS and len(opened) < _DEEPEST:
            opened.append(len(result) - 1)
        elif opened and token.text == _CLOSERS[result[opened[-1]].text]:
            start = opened.pop()
            result[start:] = [Token(text_of(result[start:]), "group", tuple(result[start + 1 : -1]))]
    return tuple(result)
