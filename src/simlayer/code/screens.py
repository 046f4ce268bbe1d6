"""For `tools.py`: a screen as a tree of elements, and the text that an agent reads."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import count
from typing import Any

from simlayer.formats.screen_lines import flag_text, line

_LINE = re.compile(r"""^\s*(?:\[(\d+)\] )?([\w-]+ (?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"))""", re.MULTILINE)
_WITHOUT_ID = ("RootWebArea", "StaticText")

Identity = tuple[str, int]  # a role and a name as they are written, and which of those it is


class Element:
    """An element of a screen, for `ctx.show` and `ctx.find` in `tools.py`.

    Args:
        role: Such as `button`, `textbox` or `listitem`.
        name: Its label or its text.
        children: The elements inside it. `None` and `False` are left out.
        value: The text in a field.
        data: Anything that the tool wants back from `ctx.find`, such as the item that a row shows.
        properties: Such as `checked=False`, `focused=True` or `url="/home"`.
    """

    def __init__(
        self, role: str, name: str = "", *children: Any, value: str | None = None, data: Any = None, **properties: Any
    ) -> None:
        self.role, self.name, self.value, self.data = role, str(name), value, data
        self.children: list[Element] = [child for child in children if child]
        self.properties = properties


def written(root: Element, earlier: str) -> str:
    """An element that the `earlier` screen has too keeps its id, and a new one gets the next."""
    ids = _ids(earlier)
    unused, lines = count(max(ids.values(), default=0) + 1), []
    for identity, (depth, element) in _identified(root):
        id = None if element.role in _WITHOUT_ID else ids[identity] if identity in ids else next(unused)
        properties = element.properties
        if isinstance(properties.get("checked"), bool):
            properties = properties | {"checked": flag_text(properties["checked"])}
        lines.append(line(depth, element.role, element.name, id, element.value, **properties))
    return "\n".join(lines)


def element_with_id(root: Element, shown: str, id: str) -> Element | None:
    """The element of the tree that has this id on the screen `shown`."""
    ids = _ids(shown)
    return next(
        (each for identity, (_, each) in _identified(root) if identity in ids and str(ids[identity]) == id), None
    )


def _ids(screen: str) -> dict[Identity, int]:
    lines = _LINE.findall(screen)
    return {each: int(id) for each, (id, _) in zip(_counted(text for _, text in lines), lines, strict=True) if id}


def _identified(root: Element) -> Iterator[tuple[Identity, tuple[int, Element]]]:
    elements = list(_walk(root, 0))
    return zip(_counted(line(0, each.role, each.name) for _, each in elements), elements, strict=True)


def _counted(texts: Iterable[str]) -> Iterator[Identity]:
    uses = Counter[str]()
    for text in texts:
        uses[text] += 1
        yield text, uses[text]


def _walk(element: Element, depth: int) -> Iterator[tuple[int, Element]]:
    yield depth, element
    for child in element.children:
        yield from _walk(child, depth + 1)
