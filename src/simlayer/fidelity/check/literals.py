"""Finds what `tools.py` has copied from the recordings: the ids and texts of records that recorded calls made.

What no recorded call made may stand in the code: error wordings, a policy, the choices of an argument, and the records
that a back end starts with. A false alarm throws good code away, so each test errs toward silence.
"""

import ast
import re
from collections import Counter
from collections.abc import Iterator, Sequence

from simlayer.core import jsontext
from simlayer.core.compare.rules import leaves, reply_data
from simlayer.core.jsontext import same_reply
from simlayer.core.records import Step
from simlayer.fidelity.check.misses import clip
from simlayer.fidelity.check.recorded_values import RecordedValues, is_id_field, mentions, plain_text
from simlayer.fidelity.check.report import Problem

_SEVERAL = 3  # copies; one or two may be chance
_SHORTEST_ID = 8  # characters; a shorter one may be any small number
_SHORTEST_TEXT = 4
_SHORTEST_REPLY = 20
_RARE_SHARE = 0.1  # of the episodes; a value that more of them pass is part of the environment

Literal = tuple[int, str]  # with its line


def copied_literals(tree: ast.Module, values: RecordedValues) -> list[Problem]:
    """At most one problem of each sort, at the first line that has it."""
    literals = list(_literals(tree))
    code = "\n".join(text for _, text in literals)
    ids, texts = _new_ids(values), written_texts(values)
    sorts = [
        ("an id that the real environment made up", 1, _holding(literals, [v for v in ids if v in code])),
        (
            "a text that a recorded call wrote",
            _SEVERAL,
            _holding(literals, [v for v in texts if v in code and _is_distinctive(v)]),
        ),
        ("a special case for one recorded call", 1, list(_special_cases(tree, values, texts))),
        ("the key of a table of recorded replies", _SEVERAL, list(_table_keys(tree, values, texts))),
    ]
    problems = []
    for what, fewest, found in sorts:
        if (count := len({text for _, text in found})) >= fewest:
            line, text = min(found)
            more = f", as are {count - 1:,} more" if count > 1 else ""
            advice = "work replies out from args and ctx.state, and put what was there from the start in state.json"
            problems.append(Problem("memorises", line, f"{clip(text, 80)!r} is {what}{more}; {advice}"))
    return problems + _replies_in_state(values)


def _replies_in_state(values: RecordedValues) -> list[Problem]:
    """Texts in `state.json` that spell a recorded call, or that are the whole reply to the one write that gave it."""
    calls = {jsontext.canonical(step.arguments) for _, step in values.steps() if values.open_values(step)}
    replies = Counter(step.observation for _, step in values.steps() if values.writes(step))
    found = {
        text
        for field, text in leaves(values.world.stored_state)
        if (replies[text] == 1 and len(text) >= _SHORTEST_REPLY and text not in values.episodes_with)
        or (not field and "{" in text and _spelled_call(text) in calls)
    }
    message = (
        f"state.json holds {len(found):,} of the recorded calls or replies, "
        f"such as {clip(min(found, default=''), 80)!r}"
    )
    return [Problem("memorises", None, f"{message}; keep only records there")] * (len(found) >= _SEVERAL)


def _spelled_call(text: str) -> str | None:
    return jsontext.canonical(data) if isinstance(data := jsontext.parsed(text[text.find("{") :]), dict) else None


def written_texts(values: RecordedValues) -> set[str]:
    """The texts that recorded writes brought in: few episodes pass each, and none shows it before it is passed."""
    written, existing = set[str](), set[str]()
    candidates = {
        value
        for _, step in values.steps()
        for field, value in values.open_values(step)
        if not is_id_field(field) and values.seldom_repeats(field, value) and _is_rare(value, values)
    }
    start = plain_text(values.world.stored_state)
    for timeline in values.timelines():
        passed, shown = set[str](), plain_text([episode.state for episode in timeline])
        for step in (step for episode in timeline for step in episode.steps):
            for _, value in values.open_values(step):
                if value in candidates and value not in passed and not step.reply.failed:
                    (written if values.writes(step) and not mentions(shown, value) else existing).add(value)
                    passed.add(value)
            shown += "" if step.reply.failed else f"\n{plain_text(reply_data(step.observation))}"
    fixed = f"{start}\n{values.documentation}"
    return {value for value in written - existing if len(value) >= _SHORTEST_TEXT and not mentions(fixed, value)}


def _is_rare(value: str, values: RecordedValues) -> bool:
    return len(values.episodes_with.get(value, ())) <= max(1, _RARE_SHARE * len(values.episodes))


def _is_distinctive(value: str) -> bool:
    """A word or two could as well be the code's own."""
    return len(value.split()) > 2 or (len(value) >= _SHORTEST_ID and not value.replace("_", "").isalpha())


def _new_ids(values: RecordedValues) -> set[str]:
    """The generated ids that first show in the reply of a tool that usually makes one, and in no other of its own."""
    steps: dict[str, list[Step]] = {}
    new: dict[str, list[str]] = {}
    known = set[str]()
    for _, step in values.steps():
        ids = [each for each in values.generated_ids(step) if each not in known]
        known.update(ids)
        if values.writes(step):
            steps.setdefault(step.action.tool_id, []).append(step)
            new.setdefault(step.action.tool_id, []).extend(
                each for each in ids if each not in plain_text(step.arguments)
            )
    return {
        value
        for tool, ids in new.items()
        if 2 * len(ids) >= len(steps[tool])
        for value in ids
        if len(value) >= _SHORTEST_ID and sum(value in step.observation for step in steps[tool]) == 1
    }


def _literals(tree: ast.AST) -> Iterator[Literal]:
    """The texts and whole numbers in the code. Docstrings may quote what they like."""
    docstrings = {node.value for node in ast.walk(tree) if isinstance(node, ast.Expr)}
    for node in ast.walk(tree):
        if isinstance(node, ast.Constant) and type(node.value) in (str, int) and node not in docstrings:
            yield node.lineno, str(node.value)


def _holding(literals: Sequence[Literal], values: Sequence[str]) -> list[Literal]:
    return [(line, value) for value in values for line, text in literals if mentions(text, value)]


def _special_cases(tree: ast.Module, values: RecordedValues, written: set[str]) -> Iterator[Literal]:
    """Comparisons with a value that only a call or two passed, in an argument that takes any."""
    fields = {value: field for _, step in values.steps() for field, value in values.open_values(step)}
    for node in ast.walk(tree):
        if isinstance(node, ast.Compare | ast.MatchValue):
            for line, text in _literals(node):
                if text in fields and len(text) >= _SHORTEST_TEXT and _is_rare(text, values):
                    is_id = any(map(str.isdigit, text)) and fields[text] in values.open_fields
                    is_own = text in written and (len(text.split()) > 2 or fields[text] in ast.unparse(node))
                    if (is_id or is_own) and not mentions(values.documentation, text):
                        yield line, text


def _table_keys(tree: ast.Module, values: RecordedValues, written: set[str]) -> Iterator[Literal]:
    """Keys that spell a recorded call, or that lead from its id or free text straight to the text of its reply."""
    calls = Counter(jsontext.canonical(step.arguments) for _, step in values.steps() if values.open_values(step))
    replies: dict[str, list[str]] = {}
    for _, step in values.steps():
        for _, value in values.open_values(step):
            is_own = value in written or re.search(r"[\d\s]", value)  # any other word may be a topic of a policy
            if is_own and _is_rare(value, values) and not mentions(values.documentation, value):
                replies.setdefault(value, []).append(step.observation)
    seeds = _put_in_state(tree)
    for node in ast.walk(tree):
        for key, entry in zip(node.keys, node.values, strict=True) if isinstance(node, ast.Dict) else ():
            held = entry.elts if isinstance(entry, ast.List | ast.Tuple) else [entry]
            texts = [str(each.value) for each in held if isinstance(each, ast.Constant)]
            for line, part in _literals(key) if key else ():
                is_reply = any(same_reply(text, reply) for text in texts for reply in replies.get(part, ()))
                if _spelled_call(part) in calls or (is_reply and node not in seeds):
                    yield line, part


def _put_in_state(tree: ast.Module) -> set[ast.AST]:
    """The nodes of the statements that mention the state, and of the constants that those name."""
    simple = [node for node in ast.walk(tree) if isinstance(node, ast.Assign | ast.AnnAssign | ast.Expr | ast.Return)]
    nodes = {node for each in simple if re.search(r"\bstate\b", ast.unparse(each)[:200]) for node in ast.walk(each)}
    names = {node.id for node in nodes if isinstance(node, ast.Name)}
    constants = [each for each in tree.body if ast.unparse(each).partition(" ")[0].rstrip(":") in names]
    return nodes | {node for each in constants for node in ast.walk(each)}
