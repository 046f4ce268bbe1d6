"""Where the secrets are in a text."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple
from urllib.parse import unquote

from simlayer.core import jsontext
from simlayer.core.placeholders import PREFIX
from simlayer.core.redaction.labels import CUES, Label, is_generated, label_of, labelled_secret, looks_random
from simlayer.core.redaction.shapes import SHAPES
from simlayer.core.redaction.tables import find_in_tables


class Span(NamedTuple):
    """`text[start:end]` spells `secret`, perhaps with escapes."""

    start: int
    end: int
    secret: str
    is_number: bool = False  # a number in JSON text, whose placeholder needs quotes


USER_AND_PASSWORD = "user:password"  # the name of a value that holds both

_QUOTE = r"""\\*["']"""
_QUOTED = (
    r"""(?:"(?P<json>(?:[^"\\\n]|\\.){4,4000})"|\\+"(?P<nested>[^"\\\n]{4,4000})\\|'(?P<quoted>[^'\n]{4,4000})')"""
)
_BRACED = r"\{(?P<braced>[^{}\n]{4,200})\}(?=;)"
_BARE = r"""(?P<bare>[^\s"'`\\&,;(){}\[\]<>]{4,4000}+)(?![(\[])"""
_VALUE = rf"(?:{_QUOTED}|(?<==){_BRACED}|{_BARE})"
_LINE_END = r'[ \t]*(?:[\r\n]|\\+[rn]|"|$)'  # also inside JSON text

_NAME_START = re.compile(r"(?:(?<=\\)[nrt])?([\w.-]*)$")
_NAME_END = re.compile(r"[\w-]{0,60}")

# What may follow a name. Each has the groups of `_VALUE`, or some of them.
_ASSIGNED = re.compile(
    rf"(?P<sign>(?:{_QUOTE})?\]?\**[ \t]*(?:: ?\w+ ?=|:=|:-|=>|[:=])(?:\*\*)?(?:(?<=\":)\s+|[ \t]*)){_VALUE}"
)
_VARIABLE_VALUE = re.compile(r"""=(?P<bare>[^\s"'`\\]{4,4000}+)""")
_YAML_VALUE = re.compile(rf""": +(?:[|>]-?\n +)?(?P<bare>[^\s"'\\]{{6,4000}}+)(?={_LINE_END})""")
_SECOND_ARGUMENT = re.compile(rf"{_QUOTE}, ?{_QUOTED}\W?[)\]]")
_AFTER_SPACE = re.compile(rf" (?:is:? )?{_BARE}(?<![.!])")
_PAIRED_ELEMENT = re.compile(rf"(?:{_QUOTE}>|</\w+>\s*<value>)(?P<quoted>[^<>\n]{{4,4000}})</")
_OPTION_VALUE = re.compile(rf"(?:{_QUOTE}, ?(?={_QUOTE})| (?:\\+(?:\n|\\n)\s*|(?P<gap> +))?){_VALUE}")
_ELEMENT_TEXT = re.compile(r"(?: [^<>]{0,200})?>\s*(?:<!\[CDATA\[)?(?P<quoted>[^<>\n]{4,4000}?)(?:\]\]>)?\s*<\\?/")
_PAIRED_VALUE = re.compile(
    rf"(?:{_QUOTE})?(?:(?!\bname\b)[^{{}}<>]){{1,80}}?(?:\b|(?<=\\n)|(?<=Parameter))"
    rf"[vV]alue(?:{_QUOTE})? ?[:=] ?{_VALUE}"
)
_VALUE_FIRST = re.compile(rf"[vV]alue(?:{_QUOTE})? ?[:=] ?{_VALUE}[^{{}}<>]{{1,20}}$")
_NAME_FIELD = re.compile(rf"(?:[nN]ame|[kK]ey)(?:(?:{_QUOTE})? ?[:=] ?(?:{_QUOTE})?|>)$")
_FIRST_ARGUMENT = re.compile(rf"[(\[]{_QUOTE}$")
_KEY_QUALIFIER = re.compile(r"\b(?:api|secret|access|private|license) $")
_TAG_START = re.compile(r"<(?:\w+:)?$")
_LINE_START = re.compile(r'(?:^|[\r\n"]|\\n)(?P<indent>[ \t]*)(?:- |export )?$')
_AT_LINE_END = re.compile(_LINE_END)

_IDENTIFIER = re.compile(r"[A-Za-z_][\w.]*")
_PROSE = re.compile(
    "options?|flag|argument|parameter|switch|value|instead|must|will|should|when|with|from|that|this|here|requires|"
    "needs|takes|text|bytes|number|boolean|varchar|object|default|unknown|invalid|incorrect|missing|empty|hidden|"
    "expired|changed|updated",
    re.IGNORECASE,
)
_METAVARIABLE = re.compile(r"-.*|[A-Z_-]*(?:PASS|PW|SECRET|TOKEN|KEY|VAL|TEXT|STR|ARG|AUTH)[A-Z_-]*[.:]?")
_ESCAPE = re.compile(r"(?:%[0-9A-Fa-f]{2})+")
_ENCODED_WORD = re.compile(r"""[^\s"'\\<>]+""")
_DEEPEST_ENCODING = 3
_ALL_CUES = tuple(dict.fromkeys([*CUES, *(cue for shape in SHAPES for cue in shape.cues)]))


def cues_in(lower_text: str) -> list[str]:
    """Every secret that can be detected has one of these in or beside it. Most data has none."""
    return [cue for cue in _ALL_CUES if cue in lower_text]


def find_secrets(text: str, name: str = "") -> list[Span]:
    """The secrets that their form or a name gives away. `text` is the value of the field `name`."""
    spans = list(through_percent_encoding(text, _find_in_plain_text))
    value = text.rstrip("\r\n")
    if name == USER_AND_PASSWORD:
        name, value = "password", value.partition(":")[2]
    if name and (secret := labelled_secret(name, value)):
        end = len(text.rstrip("\r\n"))
        spans.append(Span(end - len(secret), end, secret))
    return spans


def find_matches(text: str, patterns: Sequence[re.Pattern[str]]) -> Iterator[Span]:
    """The last group of each match, or the whole match if it has none."""
    for pattern in patterns:
        for match in pattern.finditer(text):
            if spelling := match[group := match.lastindex or 0]:
                yield Span(*match.span(group), _unescaped(spelling))


def through_percent_encoding(
    text: str, find: Callable[[str], Iterator[Span]], depth: int = _DEEPEST_ENCODING
) -> Iterator[Span]:
    """What `find` finds in `text`, and in each of its percent-encoded words once that is decoded."""
    yield from find(text)
    if not depth or "%" not in text or not _ESCAPE.search(text):
        return
    for word in _ENCODED_WORD.finditer(text):
        if "%" in word[0] and (decoded := unquote(word[0])) != word[0]:
            if spans := list(through_percent_encoding(decoded, find, depth - 1)):
                offsets = _encoded_offsets(word[0])
                for span in spans:
                    start, end = word.start() + offsets[span.start], word.start() + offsets[span.end]
                    yield Span(start, end, span.secret)


def _encoded_offsets(word: str) -> list[int]:
    """For each character of the decoded word, and for its end, the place in `word`."""
    offsets: list[int] = []
    done = 0
    for escapes in _ESCAPE.finditer(word):
        offsets += range(done, escapes.start())
        at = escapes.start()
        for char in unquote(escapes[0]):
            offsets.append(min(at, escapes.end()))
            at += 3 if char == "\ufffd" else 3 * len(char.encode())
        done = escapes.end()
    return [*offsets, *range(done, len(word) + 1)]


def _find_in_plain_text(text: str) -> Iterator[Span]:
    lower = text.replace("\u0130", "I").lower()  # the one letter whose lower case is longer
    cues = set(cues_in(lower))
    for shaped in find_matches(text, [shape.pattern for shape in SHAPES if not cues.isdisjoint(shape.cues)]):
        if PREFIX not in shaped.secret:
            yield shaped._replace(secret=unquote(shaped.secret))
    names = list(_names(text, lower))
    if names:
        yield from (Span(*place) for place in find_in_tables(text, lower))
    for start, end in names:
        if span := _value_of_name(text, start, end):
            yield span


def _names(text: str, lower: str) -> Iterator[tuple[int, int]]:
    """Where names of secrets stand. Looking for each cue is many times quicker than letting a pattern scan."""
    seen = set()
    for cue in CUES:
        at = lower.find(cue)
        while at >= 0:
            after, before = _NAME_END.match(text, at), _NAME_START.search(text, max(0, at - 60), at)
            assert after is not None and before is not None
            start, end = before.start(1), after.end()
            if lower[start:end] == "key" and (qualifier := _KEY_QUALIFIER.search(lower, max(0, start - 12), start)):
                start = qualifier.start()
            if end not in seen and label_of(text[start:end]):
                seen.add(end)
                yield start, end
            at = lower.find(cue, max(end, at + 1))


def _value_of_name(text: str, start: int, end: int) -> Span | None:
    """Tries each syntax that puts a value after a name."""
    name, before = text[start:end], text[max(0, start - 60) : start]
    line = _LINE_START.search(before)
    if match := _whole_word(name, text, end, line):
        return _span(name, match)
    if match := _ASSIGNED.match(text, end):
        if match.lastgroup == "bare" and not _is_literal(name, match, before, line):
            return None
        span = _span(name, match, in_code=" =" in match["sign"])
        is_number = match.lastgroup == "bare" and match["bare"].isdigit() and re.match(r'" ?:', match["sign"])
        return span._replace(is_number=True) if span and is_number else span
    if name.startswith("-") and (match := _OPTION_VALUE.match(text, end)):
        value = match[match.lastgroup or ""]
        is_help = _PROSE.fullmatch(value) or _METAVARIABLE.fullmatch(value) or (match["gap"] and value.isalpha())
        return None if is_help else _span(name.lstrip("-").upper(), match)
    if _TAG_START.search(before) and (match := _ELEMENT_TEXT.match(text, end)):
        return _span(name, match)
    if field := _NAME_FIELD.search(before):
        field_start = start - len(field[0])
        match = _PAIRED_VALUE.match(text, end) or _VALUE_FIRST.search(text, max(0, field_start - 300), field_start)
        match = match or _PAIRED_ELEMENT.match(text, end)
        return _span(name, match) if match else None
    if _FIRST_ARGUMENT.search(before) and (match := _SECOND_ARGUMENT.match(text, end)):
        return _span(name, match) if name.isupper() or is_generated(match[match.lastgroup or ""]) else None
    if match := _AFTER_SPACE.match(text, end):
        return _span(name, match) if before.endswith("ENV ") or is_generated(match["bare"]) else None
    return None


def _whole_word(name: str, text: str, end: int, line: re.Match[str] | None) -> re.Match[str] | None:
    """A value whose punctuation is part of it: a variable's in capitals, or one that ends a line of YAML."""
    if name.isupper() and (match := _VARIABLE_VALUE.match(text, end)):
        ends_line = line is not None and _AT_LINE_END.match(text, match.end())
        if match["bare"][-1] not in ",;)" and (ends_line or not re.search(r"[;&]\w+=|[;)]|&&", match["bare"])):
            return match
    if line and label_of(name) is Label.PASSWORD and (match := _YAML_VALUE.match(text, end)):
        return match if re.search(r"\d", match["bare"]) and not re.search(r"[,;)\]]$", match["bare"]) else None
    return None


def _is_literal(name: str, match: re.Match[str], before: str, line: re.Match[str] | None) -> bool:
    """Whether a value without quotes is the secret itself. Source code has a variable or a type in the same place."""
    sign, value = match["sign"], match["bare"]
    if name.lower() == "pass" and sign != "=":  # a test runner's verdict
        return False
    if (sign == "=" and name.isupper()) or sign == ":-" or (looks_random(value) and "." not in value):
        return True
    if not _IDENTIFIER.fullmatch(value):
        return re.search(r"[0-9!@#%]", value) is not None and (len(value) >= 6 or value.isdigit())
    if sign == "=" and before.endswith((";", "?", "&")):  # a connection string or a query
        return True
    if _is_variable(name, match, before, line):
        return False
    if re.search(r"\d", value) and len(value) >= 6:
        return True
    if label_of(name) is not Label.PASSWORD or _PROSE.fullmatch(value) or (len(value) < 6 and sign != "="):
        return False
    return sign == "=" or (line is not None and _AT_LINE_END.match(match.string, match.end()) is not None)


def _is_variable(name: str, match: re.Match[str], before: str, line: re.Match[str] | None) -> bool:
    """Whether an identifier that is assigned to `name` stands in source code."""
    sign, value = match["sign"], match["bare"]
    has_parts = re.search(r"[._]|[a-z][A-Z]", value) is not None
    if has_parts and any(cue in value.lower() for cue in CUES) and not re.search(r"\d\d", value):
        return True
    if value.startswith(("self.", "this.")) or name.lower().endswith(value.lower()):
        return True
    if "=" not in sign:  # after a colon, a type or an attribute, or else YAML
        return "." in value and (not value.islower() or match.string.startswith(",", match.end()))
    in_call = before.endswith(("(", ", ")) or (match.string.startswith((",", ")"), match.end()) and line is not None)
    return (
        in_call or "." in value or (sign != "=" and (line is None or bool(line["indent"])) and not is_generated(value))
    )


def _span(name: str, match: re.Match[str], *, in_code: bool = False) -> Span | None:
    kind = match.lastgroup or ""
    if (secret := labelled_secret(name, match[kind], in_code=in_code)) is None:
        return None
    end = match.end(kind)
    meant = _unescaped(secret) if kind == "json" else unquote(secret) if kind == "bare" else secret
    return Span(end - len(secret), end, meant)


def _unescaped(spelling: str) -> str:
    """A secret inside JSON text gets the placeholder that it has outside."""
    meant = jsontext.parsed(f'"{spelling}"') if "\\" in spelling else spelling
    return meant if isinstance(meant, str) else spelling
