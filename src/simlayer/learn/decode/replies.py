"""Giving each reply a shape and its data."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import permutations

from simlayer.core.jsontext import NOT_JSON, Json
from simlayer.core.records import Step
from simlayer.core.state import freeze
from simlayer.learn.decode.evidence import Evidence, Row, row_of
from simlayer.learn.decode.fields import labelled_values
from simlayer.learn.decode.json_replies import decode_json
from simlayer.learn.decode.shape import Decoded, Outcome, Results, Shape, plain_wording
from simlayer.learn.decode.text_replies import Draft, Texts, draft_layouts, says_nothing
from simlayer.rules import styles
from simlayer.rules.layouts.layout import Layout
from simlayer.rules.layouts.line import ITEM, escape
from simlayer.rules.layouts.spec import BlockSpec, LayoutSpec
from simlayer.rules.layouts.splitting import split_lines
from simlayer.storage.document import SpecError


def decode(steps: Sequence[Step], known: Iterable[Json] = ()) -> list[Decoded]:
    """One result for each step. `known` holds further values that replies may show, such as a state."""
    evidence, rows = Evidence(), [row_of(step.arguments) for step in steps]
    for value in known:
        evidence.add(value, in_reply=True)
    values: dict[Row, Json] = {}
    in_json: dict[Outcome, Texts] = defaultdict(dict)
    in_text: dict[Outcome, Texts] = defaultdict(dict)
    for row, step in zip(rows, steps, strict=True):
        evidence.add(step.arguments, in_reply=False)
        if isinstance(value := styles.parse(step.observation), dict | list):
            values[row] = freeze(value)
        (in_json if row in values else in_text)[Outcome.of(step)][row] = step.observation
    for outcome in [outcome for outcome in in_json if _is_json_lines(in_text.get(outcome, {}))]:
        in_text[outcome] |= in_json.pop(outcome)  # a reply that is one object is a list of one
    results: Results = {}
    for outcome, texts in in_json.items():
        results |= decode_json(outcome, texts, {row: values[row] for row in texts}, evidence)
        results |= {} if outcome.failed else _empty_json_objects(texts, results, values)
    for outcome, texts in in_json.items():
        if outcome in in_text:
            results |= _empty_json_lists(in_text[outcome], [results[row] for row in texts], evidence)
    in_text = {key: rest for key, texts in in_text.items() if (rest := _without(texts, results))}
    for row in values if in_text else ():
        if row in results and not results[row].shape.failed:
            evidence.add(results[row].data, in_reply=True)
    results |= _decode_texts(in_text, evidence)
    return [results[row] for row in rows]


def _is_json_lines(texts: Texts) -> bool:
    """Whether some reply is several JSON objects, one after another, as a list of MCP text blocks is."""
    lines = (split_lines(text, "\n") for text in texts.values() if text.startswith("{"))
    return any(all(styles.parse(line) is not NOT_JSON for line in found if line) for found in lines)


def _without(texts: Texts, results: Results) -> Texts:
    return {row: text for row, text in texts.items() if row not in results}


def _empty_json_lists(texts: Texts, decoded: list[Decoded], evidence: Evidence) -> Results:
    """The replies in which a tool that otherwise gives a JSON list says in words that it found nothing."""
    shape, wordings = decoded[0].shape, {text for text in texts.values() if says_nothing(text, evidence)}
    if len(wordings) != 1 or shape.style is None or not all(isinstance(data, list) and data for _, data in decoded):
        return {}
    wording, (style, escaped) = wordings.pop(), shape.style
    line = f"{{{ITEM}|json:{style}{',ascii' * escaped}}}"
    shape.layout = LayoutSpec(lines=[BlockSpec(when=ITEM, lines=[line], otherwise=[escape(wording)])])
    return {row: Decoded(shape, freeze([])) for row, text in texts.items() if text == wording}


def _empty_json_objects(texts: Texts, results: Results, values: dict[Row, Json]) -> Results:
    """The replies in which a tool that otherwise gives an object around a list adds that it found nothing."""
    shapes: dict[Shape, list[Row]] = defaultdict(list)
    for row in texts:
        shapes[results[row].shape].append(row)
    for (full, rows), (_, others) in permutations(shapes.items(), 2):
        usual, empty = values[rows[0]], values[others[0]]
        if not (isinstance(usual, dict) and len(usual) == 1 and isinstance(empty, dict)) or full.style is None:
            continue
        [name] = usual
        is_fixed = empty.get(name) == [] and len({texts[row] for row in others}) == 1
        if is_fixed and name.isidentifier() and all(values[row].get(name) for row in rows):
            line = f"{{{ITEM}|json:{full.style[0]}{',ascii' * full.style[1]}}}"
            otherwise: list[str | BlockSpec] = list(map(escape, texts[others[0]].split("\n")))
            full.layout = LayoutSpec(lines=[BlockSpec(when=name, lines=[line], otherwise=otherwise)])
            return {row: Decoded(full, freeze({name: []})) for row in others}
    return {}


def _decode_texts(replies: dict[Outcome, Texts], evidence: Evidence) -> Results:
    evidence.groups_digits = any(re.search(r"\d,\d{3}\.\d\d", t) for texts in replies.values() for t in texts.values())
    drafts = draft_layouts(replies, evidence)
    # What one tool shows under a label tells where it stands, and what it is called, in the replies of the others.
    if len(drafts) > 1 and (labelled := [labelled_values(draft.nodes) for draft in drafts if draft.region]):
        evidence.add(labelled, in_reply=True)
        drafts = draft_layouts(replies, evidence)
    results: Results = {}
    for draft in drafts:
        results |= _parsed(draft)
    left = {outcome: rest for outcome, texts in replies.items() if (rest := _without(texts, results))}
    for draft in draft_layouts(left, evidence):
        results |= _parsed(draft)
    for outcome, texts in left.items():
        shape = Shape(*outcome)
        results |= {row: Decoded(shape, text) for row, text in _without(texts, results).items()}
    return results


def _parsed(draft: Draft) -> Results:
    """The replies that the draft's layout renders back exactly."""
    try:
        layout = Layout(draft.spec)
    except SpecError:  # such as a line with too many optional parts
        return {}
    if not draft.nodes or (
        (plain_wording(layout.spec) or [])[::2] == ["", ""] and any("\n" in text for text in draft.texts.values())
    ):
        return {}
    shape = Shape(*draft.outcome, wording=plain_wording(layout.spec), layout=layout.spec)
    data = {text: layout.parse(text) for text in set(draft.texts.values())}
    return {row: Decoded(shape, freeze(data[text])) for row, text in draft.texts.items() if data[text] is not NOT_JSON}
