"""Lines in no known dialect, read as far as they can be. Each node keeps its form, so that a change is written in it.

markup  <input id=3 text='Name'>Ada</input>      <node text="OK" class="android.widget.Button" bounds="..." />
loose   [3] textbox "Name" value="Ada" focused   push button "OK" [id=4] [disabled]      checkbox News (checked)
"""

import html
import re
from collections.abc import Iterable

from simlayer.domains.gui import roles
from simlayer.formats.screen import ID, NAME, VALUE, Node, Piece, unquote

QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_ID_KEYS = ("id", "bid", "ref", "element_id", "index")

_ATTRIBUTE = re.compile(r"""(\s+)([\w:-]+)(?:=("[^"]*"|'[^']*'|[^\s"'>/]+))?""")
_TAG = re.compile(
    rf"<(?P<tag>[\w.-]+)(?P<attributes>(?:{_ATTRIBUTE.pattern})*)(?P<shut>\s*/?>)(?:(?P<text>.*)(?P<end></(?P=tag)>))?"
)
_LABELS = ("text", "content-desc", "aria-label", "label", "name", "hint", "placeholder", "title", "alt")
_TAG_ROLES = {"a": "link", "select": "combobox"}

_LEAD = re.compile(r"(?P<bullet>[-*] )?(?:(?P<open>\[|#|(?=\d+[.:] ))(?P<id>[\w-]+)(?P<shut>\]:? |[.:]? ))?")
_ROLE_AND_NAME = re.compile(rf"(?P<role>\[?[A-Za-z][\w.-]*(?: [a-z]+){{0,2}}\]?)(?P<gap>:? )(?P<name>{QUOTED})")
_BARE_NAME = re.compile(r"(?P<role>\[?[A-Za-z][\w.-]*\]?)(?:(?P<gap>:? )(?P<name>(?:(?!: | [(\[]| \w+=).)+))?")
_PROPERTY = re.compile(
    r"(?P<before>,? [(\[]?)(?P<key>[A-Za-z_][\w-]*)"
    rf"(?:(?P<joint>=|: )(?P<text>{QUOTED}|\([^()]*\)|(?:\[[^\]]*\])+|[^\s,)\]]+))?(?P<after>[)\]]?)"
)
_TRAILING_VALUE = re.compile(rf"(: | = )({QUOTED}|(?:(?! [(\[]\w+[)\]=]).)+)")


def read_free(line: str, *, nested: bool) -> Node | None:
    """Prose is not an element: a line needs an id, a quoted name, or a known role and a place in a tree."""
    return _read_markup(line) if line.startswith("<") else _read_loose(line, nested)


def _read_markup(line: str) -> Node | None:
    if not (tag := _TAG.fullmatch(line)):
        return None
    written = _ATTRIBUTE.findall(tag["attributes"])
    said = {key: html.unescape(_inside(text)) for _, key, text in written}
    role = _role_of_tag(tag["tag"], said)
    parts = _parts_of_tag(role, said, tag["text"])
    form, props = [Piece("", f"<{tag['tag']}")], []
    for gap, key, text in written:
        if key in parts:
            quote = text[:1] if text[:1] in ("'", '"') else ""
            form.append(Piece(parts[key], f"{gap}{key}={quote}", quote, quoting="markup"))
        else:
            form.append(Piece(key, gap + key, joint="="))
            props.append((key, text))
    form.append(Piece("", tag["shut"]))
    if "" in parts:
        form.append(Piece(parts[""], "", quoting="markup"))
        said[""] = html.unescape(tag["text"])
    form.append(Piece("", tag["end"] or ""))
    return _node(role, {part: said[key] for key, part in parts.items()}, props, form)


def _role_of_tag(tag: str, said: dict[str, str]) -> str:
    if tag == "input" and said.get("type") in ("checkbox", "radio", "button", "submit"):
        return said["type"].replace("submit", "button")
    role = said.get("role") or (said.get("class") if tag == "node" else None) or _TAG_ROLES.get(tag, tag)
    return role.rpartition(".")[2]


def _parts_of_tag(role: str, said: dict[str, str], inner: str | None) -> dict[str, str]:
    """Which attribute is the id, the value and the name. The text between the tags is the attribute `""`."""
    parts = {key: ID for key in _ID_KEYS[:-1] if said.get(key)}  # uiautomator's `index` only counts siblings
    parts = dict(list(parts.items())[:1])
    said = said if inner is None else {"": inner, **said}
    if roles.kind(Node(role)) == "textbox":
        parts |= dict.fromkeys([key for key in ("value", "", "text") if key in said][:1], VALUE)
    labels = [key for key in ("", *_LABELS) if key in said and key not in parts]
    return parts | dict.fromkeys(sorted(labels, key=lambda key: not said[key])[:1], NAME)


def _read_loose(line: str, nested: bool) -> Node | None:
    lead = _LEAD.match(line)
    assert lead is not None
    quoted = _ROLE_AND_NAME.match(line, lead.end())
    if not (head := quoted or _BARE_NAME.match(line, lead.end())):
        return None
    role = head["role"].strip("[]").rpartition(".")[2].replace(" ", "_")
    parts, props = {}, []
    form = [Piece("", lead["bullet"] or "")]
    if lead["id"]:
        parts[ID] = lead["id"]
        form.append(Piece(ID, lead["open"], lead["shut"]))
    form.append(Piece("", head["role"]))
    if head["name"]:
        parts[NAME] = unquote(head["name"])
        form.append(Piece(NAME, head["gap"], quoting=_quoting(head["name"])))
    at = head.end()
    while at < len(line):
        if found := _PROPERTY.match(line, at):
            before, key, joint, text, after = found.groups("")
            part = VALUE if key == "value" else ID if key in _ID_KEYS else None
            if part and text and part not in parts:
                parts[part] = unquote(text)
                form.append(Piece(part, before + key + joint, after, quoting=_quoting(text)))
            else:
                props.append((key, text))
                form.append(Piece(key, before + key, after, joint or "="))
        elif VALUE not in parts and (found := _TRAILING_VALUE.match(line, at)):
            parts[VALUE] = unquote(found[2])
            form.append(Piece(VALUE, found[1], quoting=_quoting(found[2])))
        else:
            form.append(Piece("", line[at:]))
            break
        at = found.end()
    known = roles.is_known(Node(role))
    if (lead["id"] and lead["open"] == "[") or (known and (nested or quoted or ID in parts)) or (nested and quoted):
        return _node(role, parts, props, form)
    return None


def _node(role: str, parts: dict[str, str], props: Iterable[tuple[str, str]], form: Iterable[Piece]) -> Node:
    pieces = tuple(piece for piece in form if piece.key or piece.before)
    return Node(role, parts.get(NAME, ""), parts.get(ID), 0, parts.get(VALUE), tuple(props), form=pieces)


def _inside(text: str) -> str:
    return text[1:-1] if text[:1] in ("'", '"') else text


def _quoting(text: str) -> str:
    return text[0] if unquote(text) != text else ""


def with_piece(node: Node, key: str, usual: Piece | None) -> Node:
    """With a place in its form for a value or a property. `usual` is how other lines write it."""
    if not node.form or any(piece.key == key for piece in node.form):
        return node
    markup = node.form[0].before.startswith("<")
    if usual is None or (key == VALUE and markup):
        plain_value = (
            Piece(VALUE, ' value="', '"', quoting="markup") if markup else Piece(VALUE, " value=", quoting='"')
        )
        usual = plain_value if key == VALUE else Piece(key, f" {key}", joint="=")
    if markup:
        at = next(at for at, piece in enumerate(node.form) if not piece.key and piece.before.endswith(">"))
    else:
        keys = [name for name, _ in node.props]
        later = keys if key == VALUE else keys[keys.index(key) + 1 :]
        at = next((at for at, piece in enumerate(node.form) if piece.key in later), len(node.form))
    return node.but(form=(*node.form[:at], usual, *node.form[at:]))
