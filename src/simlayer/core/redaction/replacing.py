"""Finding known secrets in JSON data, and putting placeholders in their place."""

import html
import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping

from simlayer.core.jsontext import Json
from simlayer.core.placeholders import PLACEHOLDER
from simlayer.core.records import Step
from simlayer.core.redaction.detection import Span, through_percent_encoding
from simlayer.core.redaction.labels import Label, label_of

# The names that make an episode readable. However broad a user's pattern is, it leaves them.
_FIELDS = frozenset([*Step.__struct_fields__, "name", "inputSchema", "type", "text", "method", "params", "result"])
# `{"name": "DB_PASSWORD", "value": ...}` labels its value as `{"DB_PASSWORD": ...}` does.
_PAIRS = {"value": ("name", "key"), "Value": ("Name", "Key"), "ParameterValue": ("ParameterKey",)}


def spellings_of(secret: str) -> list[str]:
    """As it is, as JSON, Python, HTML and a form spell it, and each of these inside JSON."""
    in_json = [_in_json(secret), json.dumps(secret)[1:-1], secret.replace("/", "\\/")]
    once = dict.fromkeys([secret, *in_json, repr(secret + '"')[1:-2], html.escape(secret), secret.replace(" ", "+")])
    return list(once | dict.fromkeys(map(_in_json, once)))


def find_spellings(text: str, secrets: Mapping[str, str]) -> Iterator[Span]:
    """Where the keys of `secrets` stand, each of which spells its value. A number is not found inside a longer one."""

    def find(plain: str) -> Iterator[Span]:
        for spelling, secret in secrets.items():
            if spelling in plain:
                pattern = rf"(?<!\d)(?<!\d\.){spelling}(?!\d)" if spelling.isdigit() else re.escape(spelling)
                for match in re.finditer(pattern, plain):
                    yield Span(*match.span(), secret, _is_json_number(plain, match))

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
    """`value` with `change(text, name)` for each text and key in it, and for each number under a password's name."""
    if isinstance(value, str):
        return change(value, name)
    if isinstance(value, list | tuple):
        return [map_texts(item, change, _option_before(value, at) or name) for at, item in enumerate(value)]
    if isinstance(value, dict):
        # Base64 can match a pattern by chance, and a changed image would no longer decode.
        binary = ("data", "blob") if "mimeType" in value else ()
        return {
            key if key in _FIELDS else change(key, ""): item
            if key in binary and isinstance(item, str)
            else map_texts(item, change, _paired_name(value, key) if key in _PAIRS else key)
            for key, item in value.items()
        }
    if type(value) is int and label_of(name) is Label.PASSWORD and PLACEHOLDER.match(text := change(str(value), name)):
        return text
    return value


def _in_json(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)[1:-1]


def _paired_name(record: Mapping[str, Json], key: str) -> str:
    if "op" in record and isinstance(pointer := record.get("path"), str):  # a JSON Patch
        return pointer.rpartition("/")[2].replace("~1", "/")
    return next((record[field] for field in _PAIRS[key] if isinstance(record.get(field), str)), key)


def _option_before(words: list[Json] | tuple[Json, ...], at: int) -> str | None:
    """In a command's list of words, the option whose value stands at `at`."""
    if at and isinstance(option := words[at - 1], str) and option.startswith("--") and "=" not in option:
        return None if str(words[at]).startswith("-") else option[2:].upper()
    return None


def _is_json_number(text: str, match: re.Match[str]) -> bool:
    before, after = text[max(0, match.start() - 4) : match.start()], text[match.end() : match.end() + 1]
    return match[0].isdigit() and re.search(r'(?<!\\)": ?$', before) is not None and after in (",", "}", "\n")
