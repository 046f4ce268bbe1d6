"""Making the holes of a draft into fields: each gets its filters and a name."""

import re
from collections import Counter
from collections.abc import Sequence
from graphlib import CycleError, TopologicalSorter
from itertools import count, pairwise

from simlayer.learn.decode.draft import Each, Hole, Node, Text, When, holes_in, lists_in, members
from simlayer.learn.decode.evidence import Evidence
from simlayer.learn.decode.filters import choose_filters, find_source, values_of
from simlayer.rules.layouts.line import ITEM, POSITION

_WORDS = r"[^\W\d]+(?:[ /-][^\W\d]+){0,3}"
_LABEL = re.compile(rf"({_WORDS})[*_`]{{0,2}} *[:=]\W{{0,6}}$")


def make_fields(nodes: Sequence[Node], evidence: Evidence, is_message: bool = False) -> None:
    """Finish the holes, lists and conditions of one object. Those that already have a name stay as they are."""
    _attach_labels(nodes)
    for each in lists_in(nodes):
        if not each.name:
            _make_item_fields(each, evidence)
    holes, lists = holes_in(nodes), lists_in(nodes)
    new = [hole for hole in holes if not hole.name and not hole.source]
    for hole in new:
        choose_filters(hole, evidence)
    for hole in reversed(new):  # so that a repetition refers back
        find_source(hole, holes, lists)
    for hole in new:
        while isinstance(hole.source, Hole) and hole.source.source:
            hole.filters = list(dict.fromkeys(hole.source.filters + hole.filters))
            hole.source = hole.source.source
    taken = {hole.name for hole in holes} | {each.name for each in lists}
    for hole in sorted(new, key=lambda hole: (not hole.label, bool(hole.filters))):
        if not hole.source and not hole.name:
            hole.name = _unused(_name(hole, nodes, evidence, is_message), taken)
    heading = ""
    for node in members(nodes):
        if isinstance(node, Text):
            _mark_words(node)
            heading = _heading(node, heading)
        elif isinstance(node, Each) and not node.name:
            node.name = _unused(heading or "items", taken)
            if node.grouped:
                lists_in(node.lines)[0].name = node.name
    for node in reversed(list(members(nodes))):
        if isinstance(node, When) and not node.name:
            node.name = _condition(node) or _unused(_first_words(node.lines), taken)


def labelled_values(nodes: Sequence[Node]) -> list[dict[str, object]]:
    """The values that a finished draft shows under a label."""
    found: list[dict[str, object]] = [
        {hole.name: values_of(hole)} for hole in holes_in(nodes) if hole.label and not hole.source
    ]
    return found + [values for each in lists_in(nodes) for values in labelled_values(each.lines)]


def _make_item_fields(each: Each, evidence: Evidence) -> None:
    make_fields(each.lines, evidence)
    fields = [hole for hole in holes_in(each.lines) if not hole.source and hole.name != POSITION]
    *heading, last = each.lines
    if len(fields) == 1 and isinstance(last, Each) and all(isinstance(node, Text) for node in heading):
        inner = [hole for hole in holes_in(last.lines) if not hole.source]
        if not last.between and all(hole.name != POSITION for hole in inner + holes_in(heading)):
            each.grouped, each.order, each.sizes = True, _order(fields[0]), dict.fromkeys(each.sizes, 0)
            for row, size in last.sizes.items():
                each.sizes[row.parent or row] += size
            for hole in inner:
                if hole.name in (ITEM, fields[0].name):
                    hole.name = _unused(_name(hole, last.lines, evidence, False), {h.name for h in inner + fields})
    elif len(fields) == 1 and all(isinstance(node, Text) for node in each.lines):
        if not fields[0].label or fields[0].encoding.startswith("xml"):
            fields[0].name = ITEM


def _order(heading: Hole) -> list[str]:
    """The values of a heading such as a status, if it has few and their groups always come in one order."""
    values = dict(zip(dict.fromkeys(heading.cells.values()), values_of(heading), strict=True))
    if 3 * len(values) > len(heading.cells) or not all(isinstance(value, str) for value in values.values()):
        return []
    order: TopologicalSorter[str] = TopologicalSorter()
    for (row, text), (next_row, following) in pairwise(heading.cells.items()):
        if row.parent is next_row.parent:
            order.add(values[following], values[text])
    try:
        return list(order.static_order())
    except CycleError:
        return []


def _identifier(name: str) -> str:
    """The name of an argument or a field, as a hole can spell it. A leading underscore would mark a hidden column."""
    return re.sub(r"\W+", "_", name).strip("_") or "value"


def _snake_case(text: str) -> str:
    words = re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text))
    return re.sub(r"^(?=\d)", "n", "_".join(words).lower())


def _heading(line: Text, earlier: str) -> str:
    """The name that the latest heading gives to what stands under it."""
    if any(isinstance(part, Hole) and not part.source for part in line.flat):
        return ""
    text = "".join(part for part in line.flat if isinstance(part, str))
    found = re.fullmatch(rf"[\s#*<=-]*({_WORDS})[\s:*>=()-]*", text)
    return _snake_case(found[1]) if found else "" if any(map(str.isalnum, text)) else earlier


def _attach_labels(nodes: Sequence[Node]) -> None:
    heading = ""
    for line in members(nodes):
        if not isinstance(line, Text):
            heading = heading if isinstance(line, When) else ""
            continue
        before = ""
        for part in line.flat:
            if isinstance(part, str):
                before += part
                continue
            label = _LABEL.search(before[-80:])
            part.label = part.label or (label[1] if label else heading if len(line.parts) == 1 else "")
            if any(text.isascii() or any(map(str.isalnum, text)) for text in part.cells.values()):
                before = ""  # else it is an icon, and the label is for what follows too
        heading = _heading(line, heading)


def _name(hole: Hole, nodes: Sequence[Node], evidence: Evidence, is_message: bool) -> str:
    """By the first of these that it has: its label, the fields that hold the same values, and the words beside it."""
    argument, times = Counter(row.arguments.get(text, "") for row, text in hole.cells.items()).most_common(1)[0]
    argument = argument if 5 * times >= 4 * len(hole.cells) else ""
    if argument and is_message:
        return _identifier(argument)
    if _snake_case(hole.label) and not (is_message and " " in hole.label):
        return _snake_case(hole.label)
    values = values_of(hole)
    texts = {item for value in values for item in (value if isinstance(value, list) else [value]) if type(item) is str}
    votes: Counter[str] = Counter()
    for text in texts:
        votes.update({name: 2 if in_reply else 1 for name, in_reply in evidence.fields.get(text, {}).items() if name})
    if votes and 4 * max(votes.values()) >= len(texts):
        return _identifier(min(votes, key=lambda name: (-votes[name], name)))
    if argument:
        return _identifier(argument)
    if hole.argument_of("json"):
        return "result"
    if texts and all(re.match(r"\d{4}-\d\d-\d\d", text) for text in texts):
        return "date"
    if texts and all(re.fullmatch(r"(?=\D*\d)[\w-]+", text) for text in texts):
        return "id"
    if (flag := hole.argument_of("flag")) and not flag.lower().startswith(("true", "yes")):
        return _snake_case(flag.replace("x/ ", "")) or "checked"
    parts = next(node.flat for node in members(nodes) if isinstance(node, Text) and hole in node.flat)
    before, _, after = (part if isinstance(part, str) else "" for part in ["", *parts, ""][parts.index(hole) :][:3])
    is_whole = hole.filters == ["number"] and all(type(value) is int for value in values)
    is_first = holes_in(nodes)[0] is hole and not is_message and not re.search(r"\w", before + after[:2])
    if is_whole and (is_first or re.search(r"(?:#|\bid\W*)$", before, re.IGNORECASE)):
        return "id"
    word = re.search(r"\b(?!(?:and|the|for|was|has|are|but)\b)([^\W\d]{3,})\W*$", before[-40:])
    unit = None if texts else re.match(r" ?([^\W\d]{2,}s\b)" if word else r" ?([^\W\d]{2,})", after)
    return named[1].lower() if (named := unit or word) else "text" if texts else "value"


def _unused(name: str, taken: set[str]) -> str:
    name = next(each for n in count(1) if (each := name + f"_{n}" * (n > 1)) not in taken)
    taken.add(name)
    return name


def _mark_words(line: Text) -> None:
    """Say that a hole is one word where the parser would otherwise cut the hole before it short."""
    parts = line.flat
    for first, between, second in zip(parts, parts[1:], parts[2:], strict=False):
        if isinstance(first, Hole) and isinstance(between, str) and isinstance(second, Hole) and not second.filters:
            is_word = all(re.fullmatch(r"\S+", text) for text in second.cells.values())
            if is_word and not second.encoding and any(between in text for text in first.cells.values()):
                second.filters = ["word"]


def _condition(when: When) -> str:
    """The field that is there exactly when the lines are."""
    names = [node.name for node in lists_in(when.lines) if not node.sizes.keys() - when.rows]
    holes = [hole for hole in holes_in(when.lines) if not hole.source and hole.cells.keys() == when.rows]
    holes = [
        hole for hole in holes if all(value or value == 0 for value in values_of(hole)) and not hole.argument_of("flag")
    ]
    return next(iter(names + [hole.name for hole in holes] if when.otherwise else [h.name for h in holes] + names), "")


def _first_words(nodes: Sequence[Node]) -> str:
    text = " ".join(part for node in nodes if isinstance(node, Text) for part in node.flat if isinstance(part, str))
    return _snake_case(" ".join(re.findall(r"[^\W\d]+", text)[:3])) or "shown"
