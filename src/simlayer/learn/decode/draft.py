"""A layout while it is being learned. Each hole keeps the texts that it stood for, from which it is typed and named."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from simlayer.learn.decode.evidence import Row
from simlayer.rules.layouts.line import escape
from simlayer.rules.layouts.spec import BlockSpec


@dataclass(eq=False)
class Hole:
    cells: dict[Row, str]
    label: str = ""  # the heading of its column
    encoding: str = ""  # the filter that escapes its text, which `cells` hold unescaped
    name: str = ""
    filters: list[str] = field(default_factory=list)
    source: "Hole | Each | None" = None  # what it is computed from, if it is no field of its own

    def argument_of(self, name: str) -> str | None:
        """What follows the colon of this filter, or `None` if the hole lacks it."""
        return next((each.partition(":")[2] for each in self.filters if each.partition(":")[0] == name), None)


@dataclass(eq=False)
class Maybe:
    """An optional part of a line."""

    parts: "list[Part]"


Part = str | Hole | Maybe


@dataclass(eq=False)
class Text:
    """One line."""

    parts: list[Part]
    multiline: bool = False

    @property
    def flat(self) -> list[str | Hole]:
        parts = [each for part in self.parts for each in (part.parts if isinstance(part, Maybe) else [part])]
        return [part for part in parts if not isinstance(part, Maybe)]


@dataclass(eq=False)
class When:
    rows: set[Row]  # those that have it
    lines: "list[Node]"
    otherwise: "list[Node]" = field(default_factory=list)
    name: str = ""


@dataclass(eq=False)
class Each:
    sizes: dict[Row, int]
    lines: "list[Node]"
    between: list[str]
    name: str = ""
    order: list[str] = field(default_factory=list)  # of the headings, if there are few and it never varies
    grouped: bool = False  # `lines` are a heading and a list, which are one flat list in the data


Node = Text | When | Each


def members(nodes: Sequence[Node]) -> Iterator[Node]:
    """The nodes that show one object of the data. The lines of a list show other objects."""
    for node in nodes:
        yield node
        if isinstance(node, When):
            yield from members(node.lines + node.otherwise)


def holes_in(nodes: Sequence[Node]) -> list[Hole]:
    return [part for node in members(nodes) if isinstance(node, Text) for part in node.flat if isinstance(part, Hole)]


def lists_in(nodes: Sequence[Node]) -> list[Each]:
    return [node for node in members(nodes) if isinstance(node, Each)]


def spec_lines(nodes: Sequence[Node]) -> list[str | BlockSpec]:
    """The finished draft as `world.yaml` spells it."""
    return [_spec(node) for node in nodes]


def _spec(node: Node) -> str | BlockSpec:
    if isinstance(node, Text):
        return BlockSpec(multiline=_source(node.parts)) if node.multiline else _source(node.parts)
    if isinstance(node, When):
        lines, otherwise = spec_lines(node.lines), spec_lines(node.otherwise)
        if len(lines) == 1 and isinstance(only := lines[0], BlockSpec) and only.each == node.name:
            only.otherwise = otherwise
            return only
        return BlockSpec(when=node.name, lines=lines, otherwise=otherwise)
    block = BlockSpec(each=node.name, lines=spec_lines(node.lines), between=list(map(escape, node.between)))
    if node.grouped and isinstance(inner := block.lines[-1], BlockSpec):
        block.heading, block.order, block.lines = list(map(str, block.lines[:-1])), node.order, inner.lines
    return block


def _source(parts: Sequence[Part]) -> str:
    texts = []
    for part in parts:
        if isinstance(part, Hole):
            filters = [*part.filters, part.encoding] if part.encoding else part.filters
            texts.append("{" + "|".join([(part.source or part).name, *filters]) + "}")
        else:
            texts.append(escape(part) if isinstance(part, str) else "{?" + _source(part.parts) + "?}")
    return "".join(texts)
