"""The JSON object in a judge's answer.

It forgives the faults that the official script forgives and no others, since both must drop the same rows.
"""

import json
import re
from collections.abc import Iterator

from simlayer.core import jsontext
from simlayer.core.jsontext import JsonObject

_FENCED = re.compile(r"```(?:json)?(.*?)```", re.DOTALL)
_STRING_OR_BRACE = re.compile(r'"(?:\\.|[^"\\])*+"?|[{}]', re.DOTALL)
_LAST_COMMA = re.compile(r",(?=\s*[}\]])")
_LOOSE_KEY = re.compile(r"'(?P<quoted>\w+)'(?=\s*:)|(?<=[{,])\s*(?P<bare>\w+)(?=\s*:)")
_SCORES = re.compile(r'"scores"\s*:\s*(\{[^}]+\})')


def read_verdict(text: str) -> JsonObject:
    """The last object with scores. One in a code block comes before any other. Raises `ValueError`."""
    fenced = [block for block in map(str.strip, _FENCED.findall(text)) if block[:1] + block[-1:] == "{}"]
    if not (objects := fenced or list(_outermost_objects(text))):
        raise ValueError("no JSON object")
    written = ([each for each in objects if '"scores"' in each] or objects)[-1]
    repaired = _LOOSE_KEY.sub(lambda key: f'"{key["quoted"] or key["bare"]}"', _LAST_COMMA.sub("", written))
    try:
        verdict: JsonObject = json.loads(repaired)
    except ValueError:
        if (scores := _SCORES.search(repaired)) is None:
            raise
        verdict = {"scores": json.loads(scores[1])}
    # A repair may spoil the judge's remarks, so they come from what it wrote where that is valid.
    valid = jsontext.parsed(written)
    return verdict | {name: part for name, part in jsontext.as_object(valid).items() if name != "scores"}


def _outermost_objects(text: str) -> Iterator[str]:
    """Each run from a brace to the one that closes it. A brace that nothing closes is passed over."""
    at = 0
    while (start := text.find("{", at)) >= 0:
        depth, at = 0, start + 1
        for token in _STRING_OR_BRACE.finditer(text, start):
            if not (depth := depth + {"{": 1, "}": -1}.get(token[0], 0)):
                yield text[start : (at := token.end())]
                break
