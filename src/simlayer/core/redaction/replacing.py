"""Finding known secrets in JSON data, and putting placeholders in their place."""

import html
import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping

from simlayer.core.jsontext import Json
from simlayer.core.placeholders import PLACEHOLDER
from simlayer.core.records import Step
from simlayer.core.redaction.detection import USER_AND_PASSWORD, Span, through_percent_encoding
from simlayer.core.redaction.labels import Label, is_generated, label_of

# The names that make an episode readable. However broad a user's pattern is, it leaves them.
_FIELDS = frozenset([*Step.__struct_fields__, "name", "inputSchema", "type", "text", "method", "params", "result"])
# `{"name": "DB_PASSWORD", "value": ...}` labels its value as `{"DB_PASSWORD": ...}` does.
_PAIRS = {
    "value": ("name", "key", "variable", "label", "field"),
    "Value": ("Name", "Key"),
    "ParameterValue": ("ParameterKey",),
    "text": ("element",),  # typed into a field of a web page
}
_FIELD_KIND = re.compile(r" (?:text ?box|field|input)(?: field)?$", re.IGNORECASE)


def spellings_of(secret: str) -> list[str]:
    """As it is, as JSON, Python, HTML and a form spell it, and each of these inside JSON."""
    in_json = [_in_json(secret), json.dumps(secret)[1:-1], secret.replace("/", "\\/")]
    once = dict.fromkeys([secret, *in_json, repr(secret + '"')[1:-2], html.escape(secret), secret.replace(" ", "+")])
    return list(once | dict.fromkeys(map(_in_json, once)))


def find_spellings(text: str, secrets: Mapping[str, str]) -> Iterator[Span]:
    """Where the keys of `secrets` stand, each of which spells its value.

    A number is not found inside a longer one, nor as a field's value in JSON, where it is an amount or an id.
    """

    def find(plain: str) -> Iterator[Span]:
        for spelling, secret in secrets.items():
            if spelling in plain:
                pattern = rf"(?<!\d)(?<!\d\.){spelling}(?!\d)" if spelling.isdigit() else re.escape(spelling)
                for match in re.finditer(pattern, plain):
                    if not _is_json_number(plain, match):
                        yield Span(*match.span(), secret)

    return through_percent_encoding(text, find) if secrets else iter(())


def replace_spans(text: str, spans: Iterable[Span], placeholder_for: Callable[[str], str]) -> str:
    """Where spans overlap, the first and longest gives the placeholder, and nothing of the others is left."""
    changes = [
        (span.start, span.end, f'"{placeholder_for(span.secret)}"' if span.is_number else placeholder_for(span.secret))
        for span in spans
    ]
    if not changes:
        return text
    changes += [(match.start(), match.end(), match[0]) for match in PLACEHOLDER.finditer(text)]  # these stay
    parts, done = [], 0
    for start, end, replacement in sorted(changes, key=lambda change: (change[0], -change[1])):
        if start >= done:
            parts += [text[done:start], replacement]
        done = max(done, end)
    return "".join([*parts, text[done:]])


def map_texts(value: Json, change: Callable[[str, str], str], name: str = "") -> Json:
    """`value` with `change(text, name)` for each text and key in it, and for each number under a password's name.

    A text's name is its field's, or that of whatever labels it: a sibling field, an option, a column.
    """
    if isinstance(value, str):
        return change(value, name)
    if isinstance(value, list | tuple):
        return [map_texts(item, change, _name_in_list(value, at) or name) for at, item in enumerate(value)]
    if isinstance(value, dict):
        # Base64 can match a pattern by chance, and a changed image would no longer decode.
        binary = ("data", "blob") if "mimeType" in value else ()
        return {
            key if key in _FIELDS else change(key, ""): item
            if key in binary and isinstance(item, str)
            else _map_rows(item, change, value["columns"])
            if key == "rows" and isinstance(item, list) and isinstance(value.get("columns"), list)
            else map_texts(item, change, _name_in_record(value, key, name))
            for key, item in value.items()
        }
    if type(value) is int and label_of(name) in (Label.PASSWORD, Label.PIN):
        return text if PLACEHOLDER.match(text := change(str(value), name)) else value
    return value


def texts_of(value: Json) -> list[tuple[str, str]]:
    """Each text that `map_texts` would change, with its name."""
    texts = []

    def note(text: str, name: str) -> str:
        texts.append((text, name))
        return text

    map_texts(value, note)
    return texts


def spans_in_json(json_text: str, text: str, spans: Iterable[Span]) -> Iterator[Span]:
    """Where the `spans` of `text` are in JSON that holds it. A whole text is left out: it may be a value elsewhere."""
    for span in spans:
        if span.end - span.start < len(text) and (at := json_text.find(f'"{_in_json(text)}"') + 1):
            yield Span(at + len(_in_json(text[: span.start])), at + len(_in_json(text[: span.end])), span.secret)


def _map_rows(rows: list[Json], change: Callable[[str, str], str], columns: list[Json]) -> list[Json]:
    return [
        [map_texts(cell, change, str(column)) for column, cell in zip(columns, row, strict=True)]
        if isinstance(row, list) and len(row) == len(columns)
        else map_texts(row, change)
        for row in rows
    ]


def _name_in_record(record: Mapping[str, Json], key: str, outer_name: str) -> str:
    if key in _PAIRS:
        if "op" in record and isinstance(pointer := record.get("path"), str):  # a JSON Patch
            return pointer.rpartition("/")[2].replace("~1", "/")
        names = (record[field] for field in _PAIRS[key] if isinstance(record.get(field), str))
        if name := next((each for each in names if label_of(_FIELD_KIND.sub("", each))), None):
            return _FIELD_KIND.sub("", name)
    if outer_name and label_of(outer_name) and not label_of(str(key)):  # as in {"secrets": {"db": ...}}
        item = record[key]
        if key == "value" or (isinstance(item, str) and is_generated(item)):
            return outer_name
    return key


def _name_in_list(words: list[Json] | tuple[Json, ...], at: int) -> str | None:
    """In a command's list of words, the option whose value stands at `at`. In a pair, the first item."""
    if not at or not isinstance(before := words[at - 1], str) or not isinstance(item := words[at], str):
        return None
    if before in ("-u", "--user") and "curl" in words:
        return USER_AND_PASSWORD
    if before.startswith("--") and "=" not in before:
        return None if item.startswith("-") else before[2:].upper()
    return before if len(words) == 2 and is_generated(item) else None


def _in_json(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)[1:-1]


def _is_json_number(text: str, match: re.Match[str]) -> bool:
    before, after = text[max(0, match.start() - 4) : match.start()], text[match.end() : match.end() + 1]
    return match[0].isdigit() and re.search(r'": ?$', before) is not None and after in (",", "}", "\n")
