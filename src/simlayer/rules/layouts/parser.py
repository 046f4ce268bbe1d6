"""Reading lines back into data.

A layout's blocks become a graph of states, as a regular expression does, with whole lines in place of characters. The
search visits each state at most once at each line, so its time is linear however the text was crafted.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from simlayer.core.jsontext import NOT_JSON, Json, JsonObject
from simlayer.rules.layouts.line import ITEM, Line, store


class Block(NamedTuple):
    """A `BlockSpec` whose lines are compiled."""

    when: str | None
    each: str | None
    multiline: Line | None
    heading: "list[Line | Block]"
    lines: "list[Line | Block]"
    between: "list[Line | Block]"
    otherwise: "list[Line | Block]"
    order: list[str]


# `line`, `first` and `more` each take a line of the text. The others only mark where its values belong.
Kind = Literal["line", "first", "more", "last", "flag", "list", "group", "item", "end item", "end group", "fork", "end"]


@dataclass(eq=False, slots=True)
class _State:
    kind: Kind
    detail: Json
    following: "list[_State]"  # in order of preference


class Parser:
    def __init__(self, blocks: Sequence[Line | Block], newline: str) -> None:
        self._start = _states(blocks, _State("end", None, []))
        self._defaults = _defaults(blocks)
        self._newline = newline

    def parse(self, lines: list[str]) -> Json:
        """The data, or `NOT_JSON`."""
        seen: set[tuple[_State, int]] = set()
        stack: list[tuple[_State, int, Json]] = [(self._start, 0, None)]  # the path is a linked list
        while stack:
            state, at, path = stack.pop()
            if (state, at) in seen:
                continue
            seen.add((state, at))
            found: Json = None
            if state.kind == "end" and at == len(lines):
                return self._build(path)
            if state.kind in ("line", "first", "more"):
                if at == len(lines) or (state.kind == "first" and not lines[at].startswith(state.detail.start)):
                    continue
                if (found := state.detail.read(lines[at]) if state.kind == "line" else lines[at]) is None:
                    continue
                at += 1
            if state.kind != "fork":
                path = path, state, found
            stack += [(following, at, path) for following in reversed(state.following)]
        return NOT_JSON

    def _build(self, path: Json) -> Json:
        steps = []
        while path:
            path, state, found = path
            steps.append((state.kind, state.detail, found))
        scopes: list[JsonObject] = [{}]
        held: list[str] = []
        for kind, detail, found in reversed(steps):
            match kind:
                case "line":
                    store(found, scopes[-1])
                case "first" | "more":
                    held.append(found)
                case "last":
                    if (values := detail.read(self._newline.join(held))) is None:
                        return NOT_JSON
                    store(values, scopes[-1])
                    held = []
                case "flag":
                    scopes[-1][detail] = True
                case "list":
                    scopes[-1][detail] = []
                case "group":
                    scopes.append({})
                case "item":
                    scopes.append(dict(scopes[-1]))  # it has the fields of its heading
                case "end item":
                    item = _finished(scopes.pop(), detail[1])
                    scopes[-2][detail[0]].append(item)
                case "end group":
                    scopes.pop()
        return _finished(scopes[0], self._defaults)


def _finished(scope: JsonObject, defaults: JsonObject) -> Json:
    data = scope | {name: empty() for name, empty in defaults.items() if name not in scope}
    return data.get(ITEM, data)


def _defaults(blocks: Sequence[Line | Block]) -> JsonObject:
    """For the lists and flags of one object, what makes their value where the text leaves them out."""
    found: JsonObject = {}
    for block in blocks:
        if isinstance(block, Line):
            found |= {hole.field: list for hole in block.holes if "list" in hole.names}
        elif block.each:
            found |= _defaults(block.otherwise) | {block.each: list}
        elif block.when:
            found |= _defaults(block.lines + block.otherwise)
            if block.when == ITEM or not _shows(block.lines, block.when):
                found[block.when] = list if block.when == ITEM else bool
    return found


def _shows(blocks: Sequence[Line | Block], field: str) -> bool:
    return any(
        any(hole.field == field for hole in block.holes)
        if isinstance(block, Line)
        else block.each == field
        or _shows([block.multiline] if block.multiline else block.lines * bool(block.when), field)
        for block in blocks
    )


def _states(blocks: Sequence[Line | Block], then: _State) -> _State:
    """The first state of `blocks`, whose last leads to `then`."""
    for block in reversed(blocks):
        if isinstance(block, Line):
            then = _State("line", block, [then])
        elif block.multiline:
            more = _State("fork", None, [_State("last", block.multiline, [then])])
            more.following.append(_State("more", None, [more]))
            then = _State("first", block.multiline, [more])
        else:
            present = _item_states(block, then) if block.each else _states(block.lines, then)
            if block.when and not _shows(block.lines, block.when):
                present = _State("flag", block.when, [present])
            absent = _states(block.otherwise, then)
            then = _State(
                "fork", None, [absent, present] if block.otherwise or _takes_anything(block) else [present, absent]
            )
    return then


def _item_states(block: Block, then: _State) -> _State:
    group = _State("group", None, [])
    choices = [_states(block.between, group), then]
    end_group = _State("end group", None, choices[::-1] if _takes_anything(block) else choices)
    end_item = _State("end item", (block.each, _defaults(block.lines)), [end_group])
    item = _State("item", None, [_states(block.lines, end_item)])
    if block.heading:
        end_item.following.insert(0, item)
    group.following.append(_states(block.heading, item))
    return _State("list", block.each, [group])


def _takes_anything(block: Block) -> bool:
    """Whether any line could start it. Such a block leaves to the blocks after it whatever they can take."""
    first = next(iter(block.heading + block.lines), block.multiline)
    if isinstance(first, Block):
        return _takes_anything(first)
    return first is not None and bool(first.holes) and not first.has_fixed_text
