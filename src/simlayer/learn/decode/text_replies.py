"""Learning the layouts of all the replies that are text. Tools that show the same things share what is learned."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from simlayer.learn.decode.alignment import line_parts
from simlayer.learn.decode.blocks import Region, is_wording, structure
from simlayer.learn.decode.draft import Node, Text, When, holes_in, lists_in, members, spec_lines
from simlayer.learn.decode.evidence import Evidence, Row
from simlayer.learn.decode.fields import make_fields
from simlayer.learn.decode.kinds import classify
from simlayer.learn.decode.messages import by_wording
from simlayer.learn.decode.shape import Outcome
from simlayer.rules.layouts.spec import LINE_ENDS, LayoutSpec, Newline
from simlayer.rules.layouts.splitting import pad_tables, split_lines

Texts = dict[Row, str]

_NOTHING = re.compile(r"^\W*$|^\W*(?:no|none|nothing|0)\b|\b(?:empty|(?:has|have|are|found) (?:no|0))\b", re.IGNORECASE)

_MOST_LINES = 6000  # of one tool's replies, that a layout is learned from
_MOST_KINDS = 60  # of line; a text with more is a document
_MOST_FIXED, _MOST_UNIQUE = 25, 6  # lines of a layout


@dataclass(eq=False)
class Draft:
    """Replies of one tool, and the layout that they seem to have."""

    outcome: Outcome
    texts: Texts
    nodes: list[Node] = field(default_factory=list)
    newline: Newline = "lf"
    align: int | None = None
    region: Region = field(default_factory=dict)

    @property
    def spec(self) -> LayoutSpec:
        return LayoutSpec(lines=spec_lines(self.nodes), newline=self.newline, align=self.align)

    @property
    def labels(self) -> set[str]:
        return {line.kind for lines in self.region.values() for line in lines if line.is_labelled or line.table}

    @property
    def repeats(self) -> set[str]:
        """The kinds of line that are items of a list."""
        counts = [Counter(line.kind for line in lines if line.role != "gap") for lines in self.region.values()]
        items = {line.kind for lines in self.region.values() for line in lines if line.role == "item"}
        return items | {kind for count in counts for kind in count if count[kind] > 1}


def draft_layouts(replies: dict[Outcome, Texts], evidence: Evidence) -> list[Draft]:
    """Drafts that cover all of `replies`. One with no nodes found no layout."""
    documents, messages = [], {}
    for outcome, texts in replies.items():
        if not outcome.failed and (document := _document(outcome, texts, evidence)):
            documents.append(document)
            texts = {row: text for row, text in texts.items() if row not in document.texts}
        messages[outcome] = [
            _message(outcome, group, evidence) for group in by_wording(texts, evidence, outcome.failed)
        ]
    for pool in _pools([document for document in documents if document.region]):
        _learn_together(pool, evidence)
    for document in documents:
        _add_empty_wording(document, messages[document.outcome], evidence)
    return documents + [message for found in messages.values() for message in found]


def says_nothing(text: str, evidence: Evidence) -> bool:
    """Whether `text` could be the wording of an empty list."""
    return text not in evidence.strings and text.count(" ") < 12 and _NOTHING.search(text[:200]) is not None


def _message(outcome: Outcome, texts: Texts, evidence: Evidence) -> Draft:
    if any(text.count("\n") > _MOST_KINDS for text in texts.values()) and outcome.failed:
        return Draft(outcome, texts)
    multiline = any(len(split_lines(text, "\n")) > 1 for text in texts.values())
    line = Text(line_parts(texts, evidence, failed=outcome.failed), multiline)
    make_fields([line], evidence, is_message=True)
    return Draft(outcome, texts, [line])


def _document(outcome: Outcome, texts: Texts, evidence: Evidence) -> Draft | None:
    """The replies that have several lines, and those whose one line is an item of the same list."""
    is_xml = 2 * sum(text.startswith("<") and text.rstrip().endswith(">") for text in texts.values()) > len(texts)
    draft = Draft(outcome, {})
    if is_xml and any(re.search(r"><(?!/)", text) for text in texts.values()):
        draft.newline = "none"
    elif any("\r\n" in text for text in texts.values()) and not any(re.search(r"(?<!\r)\n", t) for t in texts.values()):
        draft.newline = "crlf"
    lines = {row: split_lines(text, LINE_ENDS[draft.newline]) for row, text in texts.items()}
    longer = {texts[row] for row in texts if len(lines[row]) > 1}
    if not longer:
        return None
    if 2 * len(longer & evidence.strings) >= len(longer):  # the tool gives back what was stored
        return Draft(outcome, texts)
    bare = {row: pad_tables(found, None) for row, found in lines.items()}
    if bare != lines:
        fitting = (n for n in (0, 2) if all(pad_tables(bare[row], n) == lines[row] for row in lines))
        draft.align = next(fitting, None)
        lines = lines if draft.align is None else bare
    sample = list(_sample({row: found for row, found in lines.items() if len(found) > 1 or (is_xml and found)}))
    singles = [row for row in lines if len(lines[row]) == 1 and not is_xml]
    classified = dict(
        zip(sample + singles, classify([lines[r] for r in sample + singles], evidence, is_xml), strict=True)
    )
    draft.region = {row: classified[row] for row in sample}
    repeats, starts = draft.repeats, {found[0].kind for found in draft.region.values()}
    items = [line.text for found in draft.region.values() for line in found if line.kind in repeats]
    separators = [mark for mark in (" | ", " - ", "\t", ": ") if all(mark in item for item in items)]
    for row in singles:
        line = classified[row][0]
        is_item = line.kind in repeats and len(starts) == 1 and not says_nothing(line.text, evidence)
        is_item = is_item and all(mark in line.text for mark in separators)
        if line.kind in starts and (is_item or line.is_labelled) and (line.kind or len(repeats) == 1):
            draft.region[row] = [line]
    draft.texts = {row: text for row, text in texts.items() if text and (row in draft.region or row not in singles)}
    if len({line.kind for found in draft.region.values() for line in found}) > _MOST_KINDS:
        draft.region = {}
    return draft


def _sample(lines: dict[Row, list[str]]) -> Iterator[Row]:
    """Replies to learn from, spread evenly over all of them."""
    stride, taken = sum(map(len, lines.values())) // _MOST_LINES + 1, 0
    rows = list(lines)
    for row in (row for start in range(stride) for row in rows[start::stride]):
        if taken + len(lines[row]) <= _MOST_LINES or not taken:
            taken += len(lines[row])
            yield row


def _pools(documents: list[Draft]) -> list[list[Draft]]:
    """Groups of tools whose replies have mostly the same labels."""
    pools: list[tuple[set[str], tuple[object, ...], list[Draft]]] = []
    for document in sorted(documents, key=lambda document: -len(document.labels)):
        labels = document.labels
        form = document.newline, document.align, 2 * len(labels & document.repeats) >= len(labels)
        for known, other_form, pool in pools:
            shared = len(labels & known)
            if form == other_form and shared > 1 and 4 * shared >= 3 * len(labels) and 2 * shared > len(known):
                pool.append(document)
                break
        else:
            pools.append((labels, form, [document]))
    return [pool for _, _, pool in pools]


def _learn_together(pool: list[Draft], evidence: Evidence) -> None:
    """Learn one body from all the tools. The lines above it, such as `Saved.`, are each tool's own."""
    heads = dict.fromkeys(pool, 0)
    if len(pool) > 1:
        shared = set.intersection(*(document.labels for document in pool))
        for document in pool:
            starts = [[line.kind in shared for line in lines] for lines in document.region.values()]
            heads[document] = min((flags.index(True) for flags in starts if any(flags)), default=0)
        common = min(heads.values())  # lines with no label may belong to the body too
        while common and len({_opening(d.region, heads[d] - common) for d in pool}) > 1:
            common -= 1
        heads = {document: head - common for document, head in heads.items()}
    body = structure({row: lines[heads[d] :] for d in pool for row, lines in d.region.items()}, evidence)
    make_fields(body, evidence)
    for document in pool:
        head = structure({row: lines[: heads[document]] for row, lines in document.region.items()}, evidence)
        document.nodes = head + body
        make_fields(document.nodes, evidence, is_message=True)
        if _memorises(document.nodes):
            document.nodes, document.region = [], {}


def _memorises(nodes: list[Node]) -> bool:
    """Whether the layout is a copy of documents: it has many lines that show no data, or that one reply alone has."""
    found = list(members(nodes))
    fixed = sum(isinstance(node, Text) and bool(node.parts) and not holes_in([node]) for node in found)
    once = sum(isinstance(node, When) and len(node.rows) == 1 for node in found)
    return fixed > _MOST_FIXED or once > _MOST_UNIQUE


def _opening(region: Region, at: int) -> str:
    """How line number `at` begins: with a word, if that is the same in all instances, or else just with its kind."""
    lines = [found[at] for found in region.values() if at < len(found)]
    words = {re.sub(r"\d+", "0", line.text.partition(" ")[0]) for line in lines}
    return lines[0].kind + (words.pop() if len(words) == 1 and not lines[0].kind else "")


def _add_empty_wording(document: Draft, messages: list[Draft], evidence: Evidence) -> None:
    """A message such as `No notes found.` is how the tool shows its list when that is empty."""
    lists = lists_in(document.nodes)
    fields = [hole for hole in holes_in(document.nodes) if not hole.source]
    others = [hole for hole in fields if hole.argument_of("number") is None]  # a number may be a total
    if len(lists) != 1 or not is_wording([Text([*others])]):
        return
    for message in messages:
        is_empty = all(says_nothing(text, evidence) for text in message.texts.values())
        if is_wording(message.nodes) and (is_empty or (len(messages) == 1 and not fields)):
            otherwise = message.nodes if any(message.texts.values()) else []
            if len(document.nodes) > 1 or not isinstance(document.nodes[0], When):
                document.nodes = [When(set(document.region), document.nodes, otherwise, lists[0].name)]
            document.texts |= message.texts
            messages.remove(message)
            return
