"""Screens as text, one element a line, indented by depth. Three dialects are read, and written back as they came:

    gym     [12] textbox 'Name' value='Ada', focused, required     (BrowserGym; what the recorders write)
    tape    BID:12 textbox Name value='Ada', focused, required     (TapeAgents)
    aria    - textbox "Name" [active] [ref=e12]: Ada               (Playwright MCP)

Other lines are read by `forms`. One that is no element has no role, and its name is the line.
"""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Final, Self

from msgspec import Struct
from msgspec.structs import replace

from simlayer.domains.gui import roles
from simlayer.domains.gui.forms import QUOTED, read_free
from simlayer.formats.screen import Dialect, Node, unquote, write

BY_NAME: Final = "name="  # a target that starts so names its element

_VALUE = rf"{QUOTED}|\([^()]*\)|[^,\s]+"
_PROP = re.compile(rf", ([A-Za-z_][\w-]*)(?:=({_VALUE}))?")
_GYM = re.compile(
    rf"(?:\[([\w-]+)\] )?([A-Za-z][\w-]*)(?: ({QUOTED}))?(?: value=({QUOTED}))?((?:{_PROP.pattern})*)", re.DOTALL
)
_TAPE_FLAGS = "focused|atomic|required|disabled|readonly|modal|multiline|clickable|visible|multiselectable"
_TAPE = re.compile(
    rf"(?:BID:(\w+) )?([A-Za-z]+)(?: (.*?))??(?: value=({QUOTED}))?((?:, (?:\w+=(?:{_VALUE})|{_TAPE_FLAGS}))*)"
)
_ARIA_KEY = re.compile(r'(/?[\w-]+)(?: ("(?:[^"\\]|\\.)*"))?((?: \[[^\]]*\])*)')
_ARIA = re.compile(rf"- (?:'((?:[^']|'')*)'|({_ARIA_KEY.pattern}))(?::(?: (?P<text>.*))?)?")
_ARIA_PROP = re.compile(r" \[([^\]=]*)(?:=([^\]]*))?\]")
_FENCED = re.compile(r"(.*?^```yaml\n)(.*?)(\n?^```.*)", re.DOTALL | re.MULTILINE)
_URL_LINE = re.compile(r"^- Page URL: (.*)$", re.MULTILINE)
_TITLE_LINE = re.compile(r"^- Page Title: (.*)$", re.MULTILINE)


class Screen(Struct, frozen=True, cache_hash=True):
    nodes: tuple[Node, ...]
    dialect: Dialect = "gym"
    indent: str = "\t"
    head: str = ""  # what a Playwright MCP reply has before the tree
    tail: str = ""
    packed: bool = False  # whether no line breaks stand between tags, as in uiautomator's dumps

    @property
    def text(self) -> str:
        return self.framing(self.lines())

    @property
    def names(self) -> set[str]:
        return {node.name for node in self.nodes if node.name}

    def framing(self, lines: Iterable[str]) -> str:
        """The text of this screen, if it had these lines."""
        body = "\n".join(lines)
        return self.head + (body.replace(">\n<", "><") if self.packed else body) + self.tail

    def lines(self) -> list[str]:
        depths = [node.depth for node in self.nodes[1:]] + [0]
        return [
            self.indent * node.depth + write(node, self.dialect, parent=below > node.depth)
            for node, below in zip(self.nodes, depths, strict=False)
        ]

    def showing(self, nodes: Iterable[Node]) -> Self:
        return replace(self, nodes=tuple(nodes))

    def find(self, id: str | None) -> int | None:
        """The position of the element with this id."""
        return next((at for at, node in enumerate(self.nodes) if node.id == id), None) if id is not None else None

    def meant(self, target: str) -> int | None:
        """The position of the element with this id, or this name, or on a screen without ids some other mark."""
        if target.startswith(BY_NAME):
            name = target.removeprefix(BY_NAME).casefold()
            named = [at for at, node in enumerate(self.nodes) if node.role and node.name.strip().casefold() == name]
            return max(named, key=lambda at: roles.is_control(self.nodes[at]), default=None)
        if any(node.id for node in self.nodes):
            return self.find(target)
        marked = [at for at, node in enumerate(self.nodes) if target in _marks(node)]
        return marked[0] if len(marked) == 1 else self.meant(BY_NAME + target)

    def at(self, x: float, y: float) -> int | None:
        """The position of the element under a point. Later ones cover earlier ones, unless they are larger siblings."""
        found, area = None, 0
        for at, node in enumerate(self.nodes):
            if (box := node.box) and box[0] <= x < box[0] + box[2] and box[1] <= y < box[1] + box[3]:
                if found is None or node.depth != self.nodes[found].depth or box[2] * box[3] <= area:
                    found, area = at, box[2] * box[3]
        return found

    @property
    def url(self) -> str | None:
        if line := _URL_LINE.search(self.head):
            return line[1]
        return self.nodes[0].get("url") if self.nodes else None

    @property
    def title(self) -> str:
        if line := _TITLE_LINE.search(self.head):
            return line[1]
        return self.nodes[0].name if self.nodes else ""

    @property
    def is_tree(self) -> bool:
        """Whether this is a screen at all, and not a message."""
        if self.dialect == "aria":
            return bool(self.head) or not self.nodes[0].name.startswith("#")
        return any(node.id or (node.role and (node.name or node.depth or node.get("url"))) for node in self.nodes)


def _marks(node: Node) -> tuple[str | None, ...]:
    resource = node.get("resource-id") or ""
    return resource, resource.rpartition("/")[2], node.get("index")


def end_of(nodes: Sequence[Node], at: int) -> int:
    """The position after the last descendant of `nodes[at]`."""
    depth = nodes[at].depth
    return next((after for after in range(at + 1, len(nodes)) if nodes[after].depth <= depth), len(nodes))


def parents(nodes: Sequence[Node]) -> list[int]:
    """The position of each node's parent, or -1."""
    found: list[int] = []
    for at, node in enumerate(nodes):
        above = at - 1
        while above >= 0 and nodes[above].depth >= node.depth:
            above = found[above]
        found.append(above)
    return found


@lru_cache(maxsize=512)
def parse(text: str) -> Screen:
    """Any text is accepted, and `parse(text).text == text`."""
    head = tail = ""
    if fenced := _FENCED.fullmatch(text):
        head, text, tail = fenced.groups()
    dialect: Dialect = "gym"
    if head or re.match(r"\s*- |### ", text):
        dialect = "aria"
    elif re.search(r"^\s*BID:\w+ |\ARootWebArea [^'\"]", text, re.MULTILINE):
        dialect = "tape"
    first = re.search(r"^(\t| +)\S", text, re.MULTILINE)
    indent = "  " if dialect != "gym" else first[1] if first else "\t"
    packed = "><node " in text and ">\n<" not in text
    lines = (text.replace("><", ">\n<") if packed else text).split("\n")
    screen = Screen(tuple(read(line, dialect, indent) for line in lines), dialect, indent, head, tail, packed)
    if dialect != "aria":
        return screen
    # A colon says that children follow, which one line alone cannot check.
    return screen.showing(
        node if written == line else replace(node, verbatim=line[len(indent) * node.depth :])
        for node, line, written in zip(screen.nodes, lines, screen.lines(), strict=True)
    )


@lru_cache(maxsize=65536)
def read(line: str, dialect: Dialect, indent: str) -> Node:
    depth = 0
    while line.startswith(indent):
        line, depth = line[len(indent) :], depth + 1
    node = _read_aria(line) if dialect == "aria" else _read_listed(line, dialect)
    if dialect != "tape" and (node is None or (dialect == "gym" and write(node, dialect) != line)):
        node = read_free(line, nested=depth > 0) or node
    node = replace(node or Node("", line), depth=depth)
    return node if write(node, dialect, parent=line.endswith(":")) == line else replace(node, verbatim=line)


def _read_listed(line: str, dialect: Dialect) -> Node | None:
    if not (match := (_GYM if dialect == "gym" else _TAPE).fullmatch(line)):
        return None
    id, role, name, value, props = match.groups()[:5]
    if dialect == "tape" and not (id or props or role.islower() or role in ("RootWebArea", "Iframe")):
        return None  # this dialect writes text with no role
    name = unquote(name or "") if dialect == "gym" else name or ""
    return Node(role, name, id, 0, value and unquote(value), tuple(_PROP.findall(props)))


def _read_aria(line: str) -> Node | None:
    if not (match := _ARIA.fullmatch(line)):
        return None
    if not (key := _ARIA_KEY.fullmatch(match[2] or match[1].replace("''", "'"))):
        return None
    props = dict(_ARIA_PROP.findall(key[3]))
    id, text = props.pop("ref", None), match["text"]
    return Node(key[1], unquote(key[2] or ""), id, 0, text and unquote(text), tuple(props.items()))
