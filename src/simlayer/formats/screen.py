"""The elements of a screen, and how each is written as a line. `domains.gui.tree` reads such text back."""

import html
import json
import re
from typing import Any, Final, Literal, Self

from msgspec import Struct
from msgspec.structs import replace

from simlayer.core.python_text import parse_literal

Dialect = Literal["gym", "tape", "aria"]
# A key and its value as written: `("expanded", "False")`, `("checked", "'true'")`, or `("focused", "")`.
Prop = tuple[str, str]

ID: Final = "#id"
NAME: Final = "#name"
VALUE: Final = "#value"

_AFTER_REF = ("cursor", "box")
_NOT_PLAIN_YAML = re.compile(
    r"^$|^\s|\s$|[\x00-\x1f\x7f{}`]|^[-&*\],?!>|@\"'#%\[]|:(\s|$)|\s#"
    r"|^(?i:y|n|yes|no|true|false|on|off|null)$|^[+.]?\d+(\.\d*)?([eE][+-]?\d+)?$"
)


class Piece(Struct, frozen=True):
    """One part of a line whose dialect is unknown, with the text around it, so that it can be written back.

    `key` is `ID`, `NAME`, `VALUE`, the name of a property, or empty for fixed text.
    """

    key: str
    before: str
    after: str = ""
    joint: str = ""  # between a property and its value
    quoting: str = ""  # a quotation mark, or "markup"


class Node(Struct, frozen=True, cache_hash=True):
    """An element. Its children are the deeper nodes that follow it."""

    role: str
    name: str = ""
    id: str | None = None
    depth: int = 0
    value: str | None = None
    props: tuple[Prop, ...] = ()
    verbatim: str | None = None  # the line after its indent, if writing the fields would not give it back
    form: tuple[Piece, ...] = ()  # how to write it, if not in the screen's dialect

    def but(self, **changes: Any) -> Self:
        """A changed copy."""
        changed = replace(self, **changes)
        if self.verbatim is None or replace(changed, depth=self.depth) == self:
            return changed
        return replace(changed, verbatim=None)

    def get(self, key: str) -> str | None:
        """A property without its quotes; `""` for one that has no value."""
        return next((unquote(text) for name, text in self.props if name == key), None)

    def has(self, key: str) -> bool:
        """Whether a property is there, and not false."""
        return (text := self.get(key)) is not None and text.lower() != "false"

    @property
    def box(self) -> tuple[int, ...] | None:
        """Left, top, width and height on the screen."""
        corners = self.get("bounds") if self.form else None
        numbers = tuple(int(number) for number in re.findall(r"-?\d{1,9}", corners or self.get("box") or ""))
        if len(numbers) != 4:
            return None
        return (*numbers[:2], numbers[2] - numbers[0], numbers[3] - numbers[1]) if corners else numbers


def write(node: Node, dialect: Dialect, *, parent: bool = False) -> str:
    """A node's line, without its indent."""
    if node.verbatim is not None:
        return node.verbatim
    if not node.role:
        return node.name
    if node.form:
        return "".join(_write_piece(node, piece) for piece in node.form)
    if dialect == "aria":
        return _write_aria(node, parent)
    if dialect == "tape":
        start = f"BID:{node.id} " * bool(node.id) + node.role + f" {node.name}" * bool(node.name)
    else:
        start = f"[{node.id}] " * bool(node.id) + f"{node.role} {node.name!r}"
    value = "" if node.value is None else f" value={node.value!r}"
    return start + value + "".join(f", {key}={text}" if text else f", {key}" for key, text in node.props)


def _write_piece(node: Node, piece: Piece) -> str:
    if piece.key not in (ID, NAME, VALUE):
        text = dict(node.props).get(piece.key) if piece.key else ""
        return "" if text is None else piece.before + (text and piece.joint + text) + piece.after
    text = {ID: node.id, NAME: node.name, VALUE: node.value}[piece.key]
    if text is None and (piece.key == ID or piece.quoting != "markup"):
        return ""
    return piece.before + _quoted(text or "", piece) + piece.after


def _quoted(text: str, piece: Piece) -> str:
    if piece.quoting == "markup":
        escaped = html.escape(text, quote=False).replace("&lt;br&gt;", "<br>").replace("\n", "&#10;")
        return escaped.replace(piece.after, html.escape(piece.after)) if piece.after else escaped
    if piece.quoting == '"':
        return json.dumps(text, ensure_ascii=False)
    return repr(text) if piece.quoting else text.replace("\n", " ")


def _write_aria(node: Node, parent: bool) -> str:
    props = [prop for prop in node.props if prop[0] not in _AFTER_REF]
    props += [("ref", node.id)] if node.id else []
    props += [prop for prop in node.props if prop[0] in _AFTER_REF]
    key = node.role + f" {json.dumps(node.name, ensure_ascii=False)}" * bool(node.name)
    key += "".join(f" [{name}={text}]" if text else f" [{name}]" for name, text in props)
    if _NOT_PLAIN_YAML.search(key):
        key = "'" + key.replace("'", "''") + "'"
    if node.value is None:
        return f"- {key}{':' * parent}"
    return (
        f"- {key}: {json.dumps(node.value, ensure_ascii=False) if _NOT_PLAIN_YAML.search(node.value) else node.value}"
    )


def unquote(text: str) -> str:
    """The text inside a Python or JSON string literal. Other text stays as it is."""
    if len(text) < 2 or text[0] not in "'\"" or text[-1] != text[0]:
        return text
    if "\\" not in text:
        return text[1:-1]
    try:
        return str(parse_literal(text))
    except (SyntaxError, ValueError):
        return text[1:-1]
