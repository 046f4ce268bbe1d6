"""Sorting replies that are JSON into shapes: by their keys, and by the wording of the messages in them."""

import re
from collections import defaultdict
from collections.abc import Iterator

from simlayer.core.jsontext import NOT_JSON, Json
from simlayer.core.state import KeyPath, freeze, get_in, leaves, set_in
from simlayer.learn.decode.alignment import line_parts
from simlayer.learn.decode.draft import Text, holes_in, spec_lines
from simlayer.learn.decode.evidence import Evidence, Row
from simlayer.learn.decode.fields import make_fields
from simlayer.learn.decode.filters import spelling
from simlayer.learn.decode.messages import by_wording
from simlayer.learn.decode.shape import Decoded, Outcome, Results, Shape, Wording, plain_wording
from simlayer.rules.layouts.layout import Layout
from simlayer.rules.layouts.spec import LayoutSpec

Values = dict[Row, Json]

_ENVELOPE = 4  # an object with no more fields than this may be a status and a message
_MOST_KEY_SETS = 6  # with more, the keys are data
_HTTP = frozenset(("status", "headers", "body"))
_MESSAGE_NAME = re.compile(r"message|msg|status|result|detail|error|reason|info|warning", re.IGNORECASE)


def decode_json(outcome: Outcome, texts: dict[Row, str], values: Values, evidence: Evidence) -> Results:
    style = spelling(set(texts.values()))
    results: Results = {}
    for similar in _by_body(values, outcome, evidence) if _are_http(values) else _by_keys(values, evidence):
        paths = _message_paths(similar, outcome.failed, evidence)
        groups = [similar]
        for path in paths:
            groups = [part for group in groups for part in _by_message(group, path, outcome.failed, evidence)]
        for group in groups:
            shape = Shape(*outcome, style=style)
            for path in paths:
                if found := _with_holes(group, path, outcome.failed, evidence):
                    shape.messages[path], group = found
            results |= {row: Decoded(shape, value) for row, value in group.items()}
    return results


def _are_http(values: Values) -> bool:
    return all(isinstance(value, dict) and "status" in value and value.keys() <= _HTTP for value in values.values())


def _by_body(values: Values, outcome: Outcome, evidence: Evidence) -> list[Values]:
    """HTTP replies all have the same keys, so they go by their bodies', and refusals by their status too."""
    by_status: dict[Json, Values] = defaultdict(dict)
    for row, value in values.items():
        by_status[str(value["status"]) if outcome.failed else None][row] = value.get("body")
    groups = (group for bodies in by_status.values() for group in _by_keys(bodies, evidence))
    return [{row: values[row] for row in group} for group in groups]


def _by_keys(values: Values, evidence: Evidence) -> list[Values]:
    """Lists are one group. Objects are together if they share most of their keys."""
    exact: dict[frozenset[str], Values] = defaultdict(dict)
    lists: Values = {}
    for row, value in values.items():
        (exact[frozenset(value)] if isinstance(value, dict) else lists)[row] = value
    groups: dict[frozenset[str], Values] = {}
    for keys in sorted(exact, key=lambda keys: -len(exact[keys])):
        similar = (other for other in list(groups)[:50] if 3 * len(keys & other) >= 2 * len(keys | other))
        groups.setdefault(next(similar, keys), {}).update(exact[keys])
    names = {name for keys in groups for name in keys}
    data = {name for name in names if name in evidence.strings or name[:1].isdigit()}
    if len(groups) > _MOST_KEY_SETS or 2 * len(data) > len(names):
        groups = {frozenset(): {row: value for row, value in values.items() if row not in lists}}
    return [group for group in (*groups.values(), lists) if group]


def _message_paths(values: Values, failed: bool, evidence: Evidence) -> list[KeyPath]:
    """The places that hold a sentence of the server's own, rather than a text that it stores."""
    found: dict[KeyPath, list[tuple[Row, str]]] = defaultdict(list)
    for row, value in values.items():
        if isinstance(value, dict) and (failed or len(value) <= _ENVELOPE):
            places = leaves(value) if failed else (((key,), item) for key, item in value.items())
            for path, item in places:
                if isinstance(item, str) and item.count(" ") > (not failed):
                    found[tuple(path)].append((row, item))
    paths = []
    for path, texts in found.items():
        quoting = sum(any(len(given) > 2 and given in text for given in row.arguments) for row, text in texts)
        is_stored = any(text in evidence.strings for _, text in texts)
        if failed or (not is_stored and (_MESSAGE_NAME.search(str(path[-1])) or quoting == len(texts) > 1)):
            paths.append(path)
    return paths[:_ENVELOPE]


def _by_message(values: Values, path: KeyPath, failed: bool, evidence: Evidence) -> Iterator[Values]:
    texts = {row: text for row, value in values.items() if isinstance(text := get_in(value, path), str)}
    for group in by_wording(texts, evidence, failed):
        yield {row: values[row] for row in group}
    if len(texts) < len(values):
        yield {row: value for row, value in values.items() if row not in texts}


def _with_holes(values: Values, path: KeyPath, failed: bool, evidence: Evidence) -> tuple[Wording, Values] | None:
    """The wording of the message at `path`, and `values` with its fields in place of it."""
    texts = {row: get_in(value, path) for row, value in values.items()}
    if not all(isinstance(text, str) for text in texts.values()):
        return None
    line = Text(line_parts(texts, evidence, failed=failed), multiline=True)
    make_fields([line], evidence, is_message=True)
    for hole in holes_in([line]):
        hole.filters = [name for name in hole.filters if name in ("number", "word") or hole.source]
    spec = LayoutSpec(lines=spec_lines([line]))
    if not (wording := plain_wording(spec)) or len(wording) == 1 or not any(wording[::2]):
        return None
    layout = Layout(spec)
    fields = {row: layout.parse(text) for row, text in texts.items()}
    if any(found is NOT_JSON for found in fields.values()):
        return None
    return wording, {row: set_in(value, path, freeze(fields[row])) for row, value in values.items()}
