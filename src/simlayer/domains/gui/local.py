"""What a gesture does to the element it lands on, in any program: focus, type, toggle and select."""

from collections import Counter
from collections.abc import Iterable, Sequence

from simlayer.domains.gui import roles
from simlayer.domains.gui.actions import Gesture
from simlayer.domains.gui.align import Nodes
from simlayer.domains.gui.forms import with_piece
from simlayer.domains.gui.platform import Platform
from simlayer.domains.gui.tree import Screen, end_of, parents
from simlayer.formats.screen import VALUE, Dialect, Node
from simlayer.formats.screen_lines import MASK

_ARIA_ORDER = ("checked", "disabled", "expanded", "active", "level", "pressed", "selected")
_LAST = ("box", "url")


class ScreenConventions:
    """How an environment writes its screens, as far as these screens show."""

    def __init__(self, screens: Iterable[Screen], dialect: Dialect, platform: Platform) -> None:
        self.dialect, self.platform = dialect, platform
        self._order: set[tuple[str, str]] = set()
        self._spellings: dict[tuple[str, bool], str | None] = {}
        echoes: Counter[str | None] = Counter()
        blanks: Counter[str | None] = Counter()
        nodes: dict[Node, None] = {}
        for screen in screens:
            nodes |= dict.fromkeys(screen.nodes)
            for node, below in zip(screen.nodes, (*screen.nodes[1:], None), strict=False):
                if roles.is_field(node) and node.value:
                    echoes[below.role if below and below.depth > node.depth and below.name == node.value else None] += 1
                elif roles.is_field(node):
                    blanks[node.value] += 1
        for props in dict.fromkeys(node.props for node in nodes):
            self._order.update((key, later) for at, (key, _) in enumerate(props) for later, _ in props[at + 1 :])
            self._spellings.update({(key, "false" not in text.lower()): text for key, text in props})
        if dialect == "aria":
            self._order.update((key, later) for at, key in enumerate(_ARIA_ORDER) for later in _ARIA_ORDER[at + 1 :])
        self.pieces = {piece.key: piece for node in nodes for piece in node.form}
        self.focus = "active" if dialect == "aria" else "focused"
        # The role of a child that repeats a field's text, and the value of an empty field.
        self.echo = echoes.most_common(1)[0][0] if echoes else None
        self.blank = blanks.most_common(1)[0][0] if blanks else None

    def put(self, node: Node, key: str, text: str | None) -> Node:
        """The node with a property as written, or without it."""
        props = [prop for prop in node.props if prop[0] != key]
        if text is not None:
            keys = [name for name, _ in node.props]
            later = (
                at
                for at, name in enumerate(keys)
                if (key, name) in self._order or (name in _LAST and (name, key) not in self._order)
            )
            props.insert(keys.index(key) if key in keys else next(later, len(keys)), (key, text))
        if tuple(props) == node.props:
            return node
        node = node.but(props=tuple(props))
        return node if text is None else with_piece(node, key, self.pieces.get(key))

    def holding(self, node: Node, value: str | None) -> Node:
        node = node.but(value=value)
        return with_piece(node, VALUE, self.pieces.get(VALUE)) if value else node

    def switch(self, node: Node, key: str, on: bool) -> Node:
        """The node with a flag set or cleared, spelled as it is there or elsewhere."""
        if node.has(key) == on:
            return node
        if own := dict(node.props).get(key):
            word = str(on) if own.strip("'\"")[:1].isupper() else str(on).lower()
            bare = not on and (self.dialect == "aria" or key == self.focus) and (key, False) not in self._spellings
            return self.put(node, key, None if bare else own.replace(own.strip("'\""), word))
        return self.put(node, key, self._spellings.get((key, True), "") if on else None)

    def focusing(self, nodes: Sequence[Node], places: Iterable[int]) -> Nodes:
        wanted = set(places)
        return tuple(
            self.switch(node, self.focus, at in wanted) if at in wanted or roles.holds_focus(node) else node
            for at, node in enumerate(nodes)
        )


def find_focused(nodes: Sequence[Node]) -> list[int]:
    """The positions of the elements that have the focus."""
    return [at for at, node in enumerate(nodes) if roles.holds_focus(node)]


def focus_mark(node: Node) -> str:
    return f"{node.depth} {node.role} {node.name}"


def last_holder(nodes: Sequence[Node], marks: Sequence[str]) -> list[int]:
    """The element that gets the focus back: the latest of `marks` that is still there."""
    places = {focus_mark(node): at for at, node in enumerate(nodes)}
    return [places[mark] for mark in marks if mark in places][-1:]


def refusal(nodes: Nodes, gesture: Gesture, at: int | None) -> str | None:
    """Why the element cannot take this gesture."""
    if gesture.kind == "fill" and (at is None or not roles.is_field(nodes[at])):
        return "the element is not a text field"
    if at is None:
        return None
    if gesture.kind in ("fill", "select", "check", "uncheck") and roles.is_disabled(nodes[at]):
        return "the element is disabled"
    if gesture.kind in ("check", "uncheck") and not roles.is_toggle(nodes[at]):
        return "the element is not a checkbox or a radio button"
    if gesture.kind == "select":
        offered = {nodes[each].name.casefold() for each in _options(nodes, at)}
        if missing := [option for option in gesture.options if option.casefold() not in offered]:
            return f"the element has no option {missing[0]!r}" if offered else "the element is not a list of options"
    return None


def covers(nodes: Nodes, gesture: Gesture, at: int | None) -> bool:
    """Whether these rules alone are likely to say all that the gesture does."""
    if gesture.kind in ("wait", "focus", "fill", "select", "check", "uncheck"):
        return True
    if at is None:
        return False
    node = nodes[at]
    if gesture.kind == "click":
        return gesture.button == "left" and (roles.is_field(node) or roles.is_toggle(node) or roles.is_disabled(node))
    if gesture.kind == "press":
        return gesture.text == "Tab" or (roles.is_field(node) and _keyed(node, gesture.text, False) is not None)
    return gesture.kind == "type" and roles.is_field(node)


def apply(
    conventions: ScreenConventions, nodes: Nodes, gesture: Gesture, at: int | None, *, all_selected: bool = False
) -> Nodes:
    """The nodes after a gesture has acted on the element at `at`, which keeps its position."""
    kind = gesture.kind
    if kind == "press" and gesture.text in ("Tab", "Shift+Tab"):
        if conventions.platform.menus and at is not None and roles.is_field(nodes[at]) and _is_tall(nodes[at]):
            return with_text(conventions, nodes, at, (nodes[at].value or "") + "\t")
        return conventions.focusing(nodes, _next_stop(nodes, at, backwards=gesture.text != "Tab"))
    if at is None or roles.is_disabled(node := nodes[at]) or refusal(nodes, gesture, at):
        return nodes
    if kind == "click" and conventions.platform.menus and roles.kind(node) == "menu":
        return conventions.focusing((*nodes[:at], conventions.switch(node, "selected", True), *nodes[at + 1 :]), ())
    if kind in ("click", "focus", "check", "uncheck", "fill", "type", "press"):
        if roles.is_field(node) or (not conventions.platform.touch and (roles.is_control(node) or kind == "focus")):
            nodes = conventions.focusing(nodes, [at])
        elif kind == "click" and not conventions.platform.touch and not conventions.platform.menus:
            nodes = conventions.focusing(nodes, ())  # a click beside the controls of a page takes the focus from them
    if kind == "select":
        wanted = {option.casefold() for option in gesture.options}
        return _select(conventions, nodes, at, [i for i in _options(nodes, at) if nodes[i].name.casefold() in wanted])
    if roles.is_field(node):
        kept = "" if all_selected else node.value or ""
        typed = {"fill": gesture.text, "type": kept + gesture.text}.get(kind)
        typed = _keyed(node, gesture.text, all_selected) if kind == "press" else typed
        return nodes if typed is None else with_text(conventions, nodes, at, typed)
    if kind in ("check", "uncheck"):
        return _toggle(conventions, nodes, at, kind == "check")
    if (kind == "click" and gesture.button == "left") or (kind == "press" and gesture.text == "Space"):
        if roles.is_toggle(node):
            return _toggle(
                conventions, nodes, at, roles.kind(node) == "radio" or node.has("checked") == (gesture.count == 2)
            )
        if roles.kind(node) in ("tab", "option"):
            return _only(conventions, nodes, at, "selected")
    return nodes


def with_entry(conventions: ScreenConventions, nodes: Nodes, at: int, entry: str | bool) -> Nodes:
    """The nodes after the element at `at` was ticked, had an option chosen, or had a text typed into it."""
    if isinstance(entry, bool):
        return (*nodes[:at], conventions.switch(nodes[at], "checked", entry), *nodes[at + 1 :])
    if options := _options(nodes, at):
        return _select(conventions, nodes, at, [place for place in options if nodes[place].name == entry])
    return with_text(conventions, nodes, at, entry)


def with_text(conventions: ScreenConventions, nodes: Nodes, at: int, text: str) -> Nodes:
    field, rest = nodes[at], nodes[at + 1 :]
    role, text = conventions.echo, MASK if text and field.has("password") else text
    if field.value and rest and rest[0].depth > field.depth and rest[0].name == field.value:
        role, rest = rest[0].role, rest[1:]
    echo = [Node(role, text, depth=field.depth + 1)] if text and role is not None else []
    return (*nodes[:at], conventions.holding(field, text or conventions.blank), *echo, *rest)


def _keyed(field: Node, key: str, all_selected: bool) -> str | None:
    """A field's text after a key, if it is one that edits or moves the caret. The caret is taken to be at the end."""
    text = field.value or ""
    if key in ("Backspace", "Delete"):
        return "" if all_selected else text[:-1] if key == "Backspace" else text
    if key in ("Control+a", "Meta+a", "End", "Home", "ArrowLeft", "ArrowRight"):
        return text
    typed = {"Space": " ", "Enter": "\n" if _is_tall(field) else key}.get(key, key)
    return ("" if all_selected else text) + typed if len(typed) == 1 else None


def _is_tall(field: Node) -> bool:
    """Whether it holds several lines."""
    return field.has("multiline") or "\n" in (field.value or "") or (field.box or (0, 0, 0, 0))[3] > 150


def _next_stop(nodes: Nodes, at: int | None, *, backwards: bool) -> list[int]:
    stops = [
        place
        for place, node in enumerate(nodes)
        if roles.is_control(node) and node.role not in roles.OPTIONS and not roles.is_disabled(node)
    ]
    if backwards:
        return [place for place in stops if at is None or place < at][-1:]
    return [place for place in stops if at is None or place > at][:1]


def _options(nodes: Nodes, at: int) -> list[int]:
    return [place for place in range(at + 1, end_of(nodes, at)) if nodes[place].role in roles.OPTIONS]


def _select(conventions: ScreenConventions, nodes: Nodes, at: int, chosen: list[int]) -> Nodes:
    changed = list(nodes)
    for place in _options(nodes, at):
        changed[place] = conventions.switch(nodes[place], "selected", place in chosen)
    if chosen and nodes[at].value is not None:
        changed[at] = nodes[at].but(value=nodes[chosen[0]].name)
    return tuple(changed)


def _toggle(conventions: ScreenConventions, nodes: Nodes, at: int, on: bool) -> Nodes:
    if on and roles.kind(nodes[at]) == "radio":
        return _only(conventions, nodes, at, "checked")
    return with_entry(conventions, nodes, at, on)


def _only(conventions: ScreenConventions, nodes: Nodes, at: int, key: str) -> Nodes:
    """Set a flag, and clear it on the element's group: those of its role under the nearest ancestor that has any."""
    above, holder, group = parents(nodes), at, [at]
    while holder >= 0 and len(group) == 1:
        holder = above[holder]
        span = range(holder + 1, end_of(nodes, holder) if holder >= 0 else len(nodes))
        group = [place for place in span if nodes[place].role == nodes[at].role]
    return tuple(
        conventions.switch(node, key, place == at) if place in group else node for place, node in enumerate(nodes)
    )
