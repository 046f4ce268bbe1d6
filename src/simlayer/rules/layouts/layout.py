"""A checked layout, which renders data as text and parses that text back."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import groupby

from simlayer.core.jsontext import NOT_JSON, Json, JsonObject
from simlayer.rules.expression import MISMATCH
from simlayer.rules.layouts.line import ITEM, POSITION, UNKNOWN, Line, is_set
from simlayer.rules.layouts.parser import Block, Parser
from simlayer.rules.layouts.spec import LINE_ENDS, BlockSpec, LayoutSpec
from simlayer.rules.layouts.splitting import pad_tables, split_lines
from simlayer.rules.limits import ITEM as LINE_SIZE
from simlayer.rules.limits import allow
from simlayer.storage.document import SpecError


class Layout:
    """Building one raises `SpecError`."""

    def __init__(self, spec: LayoutSpec) -> None:
        self.spec = spec
        self._newline = LINE_ENDS[spec.newline]
        self._blocks = _compile(spec.lines, "lines")

    def render(self, data: Json, partial: bool = False) -> str:
        """Raises one of `MISMATCH` if `data` lacks a field or has one of the wrong type.

        With `partial`, a field that `data` itself lacks is shown as unknown.
        """
        lines, size = [], 0
        for line in _write(self._blocks, _scope(data) | ({UNKNOWN: True} if partial else {})):
            lines.append(line)
            allow(size := size + len(line) + LINE_SIZE)
        if self.spec.align is not None:
            allow(len(lines) * max(map(len, lines), default=0))
            lines = pad_tables(lines, self.spec.align)
        return self._newline.join(lines)

    def parse(self, text: str) -> Json:
        """The data that renders as exactly `text`, or `NOT_JSON`. It takes time linear in the length of `text`."""
        lines = split_lines(text, self._newline)
        if self.spec.align is not None:
            if len(lines) * max(map(len, lines), default=0) > 100 * len(text):
                return NOT_JSON  # far from aligned, and costly to pad
            lines = pad_tables(lines, None)
        data = self._parser.parse(lines)
        if data is NOT_JSON and not text:
            data = self._parser.parse([""])
        try:
            return data if data is not NOT_JSON and self.render(data) == text else NOT_JSON
        except MISMATCH:
            return NOT_JSON

    @cached_property
    def _parser(self) -> Parser:
        return Parser(self._blocks, self._newline)


def _compile(entries: Sequence[str | BlockSpec], key: str) -> list[Line | Block]:
    compiled: list[Line | Block] = []
    for index, entry in enumerate(entries):
        try:
            compiled.append(Line(entry) if isinstance(entry, str) else _compile_block(entry))
        except SpecError as spec_error:
            raise spec_error.under(key, index) from None
        except ValueError as error:
            raise SpecError([key, index], str(error)) from None
    return compiled


def _compile_block(spec: BlockSpec) -> Block:
    if [spec.when, spec.each, spec.multiline].count(None) != 2:
        raise ValueError("a block needs exactly one of `when`, `each` and `multiline`")
    if spec.each is None and (spec.heading or spec.between):
        raise ValueError("`heading` and `between` go with `each`")
    if (spec.multiline is None) != bool(spec.lines or spec.otherwise):
        raise ValueError("`when` and `each` need `lines`, and `multiline` takes none")
    heading, lines, between, otherwise = (
        _compile(getattr(spec, key), key) for key in ("heading", "lines", "between", "otherwise")
    )
    multiline = None if spec.multiline is None else Line(spec.multiline)
    return Block(spec.when, spec.each, multiline, heading, lines, between, otherwise, spec.order)


def _scope(value: Json, position: int = 1) -> JsonObject:
    return {**(value if isinstance(value, dict) else {}), ITEM: value, POSITION: position}


def _write(blocks: Sequence[Line | Block], data: JsonObject) -> Iterator[str]:
    for block in blocks:
        if isinstance(block, Line):
            yield block.write(data)
        elif block.multiline:
            yield block.multiline.write(data)
        elif not is_set(data.get(block.when or block.each or "")):
            yield from _write(block.otherwise, data)
        elif block.each:
            yield from _write_items(block, block.each, data[block.each])
        else:
            yield from _write(block.lines, data)


def _write_items(block: Block, name: str, items: Json) -> Iterator[str]:
    if not isinstance(items, list | tuple):
        raise TypeError(f"`{name}` is not a list")
    fields = [hole.field for line in block.heading if isinstance(line, Line) for hole in line.holes if hole.readable]
    if fields and all(_scope(item).get(fields[0]) in block.order for item in items):
        items = sorted(items, key=lambda item: block.order.index(_scope(item)[fields[0]]))
    scopes = [_scope(item, position) for position, item in enumerate(items, 1)]
    groups = groupby(scopes, lambda scope: list(_write(block.heading, {name: []} | scope)) or scope[POSITION])
    for number, (_, members) in enumerate(groups):
        group = list(members)
        yield from _write(block.between if number else (), {})
        yield from _write(block.heading, {name: group} | group[0])  # so that a heading can count its items
        for scope in group:
            yield from _write(block.lines, scope)
