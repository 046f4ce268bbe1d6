"""Playwright's accessibility snapshot of a page as a screen."""

from collections.abc import Callable, Iterator
from itertools import count

from simlayer.core.jsontext import Json, JsonObject
from simlayer.formats.screen_lines import flag_text, line

_FIELDS = ("textbox", "searchbox", "spinbutton", "slider", "combobox")
_CHECKED = ("checkbox", "radio", "switch", "menuitemcheckbox", "menuitemradio")
_SELECTED = ("option", "tab")


class PageOutline:
    """The screens of one document. An element keeps its id from one to the next."""

    def __init__(self, is_password: Callable[[str], bool]) -> None:
        self.refs: dict[str, str] = {}  # Playwright's reference for each id on the last screen
        self._is_password = is_password
        self._passwords: dict[str, bool] = {}
        self._numbers = count(1)
        self._ids: dict[str, int] = {}
        self._places: dict[tuple[int | str, int, str], str] = {}  # what was at a parent, position and role

    def lines(self, snapshot: list[JsonObject]) -> list[str]:
        self._number(snapshot)
        self.refs = {}
        for top in snapshot[:1]:
            if top.get("role") == "generic":  # the body has the focus when nothing has
                top.pop("active", None)
        return list(self._lines(snapshot, 1))

    def _number(self, snapshot: list[JsonObject]) -> None:
        """Playwright gives an element a new reference when its name changes, as a button's may on a click."""
        present = {node["ref"] for _, _, node in _walk(snapshot, "")}
        places = {}
        for parent, position, node in _walk(snapshot, ""):
            ref, place = node["ref"], (self._ids.get(parent, parent), position, node["role"])
            if ref not in self._ids:
                former = self._places.get(place)
                renamed = node.get("name") and former is not None and former not in present
                self._ids[ref] = self._ids.pop(former or "") if renamed else next(self._numbers)
            places[place] = ref
        self._places = places

    def _lines(self, nodes: list[Json], depth: int) -> Iterator[str]:
        for given in nodes:
            node: JsonObject = {"role": "text", "text": given} if isinstance(given, str) else given
            role, name, text = node["role"], node.get("name", ""), node.get("text", "")
            children = node.get("children", [])
            if role == "text":
                yield line(depth, "StaticText", text)
            elif role == "generic" and children and not (name or node.get("cursor") or node.get("active")):
                yield from self._lines(children, depth)  # it is there for layout
            else:
                yield self._line(node, depth)
                if role not in _FIELDS and name and text and text != name:
                    yield line(depth + 1, "StaticText", text)
                yield from self._lines(children, depth + 1)

    def _line(self, node: JsonObject, depth: int) -> str:
        role, name, text, ref = node["role"], node.get("name", ""), node.get("text", ""), node.get("ref")
        if ref:
            self.refs[str(self._ids[ref])] = ref
            if role == "textbox" and ref not in self._passwords:
                self._passwords[ref] = self._is_password(ref)
        options = [child for child in node.get("children", []) if isinstance(child, dict) and child["role"] == "option"]
        chosen = next((option.get("name", "") for option in options if option.get("selected")), text)
        return line(
            depth,
            role,
            name if role in _FIELDS else name or text,
            self._ids[ref] if ref else None,
            chosen if role in _FIELDS else None,
            password=self._passwords.get(ref or ""),
            placeholder=node.get("placeholder"),
            url=node.get("url"),
            autocomplete="list" if role == "combobox" and not options else None,
            clickable=node.get("cursor") == "pointer" and role not in ("link", "button"),
            checked=_state(node.get("checked")) if role in _CHECKED else None,
            selected=flag_text(node.get("selected")) if role in _SELECTED else node.get("selected"),
            pressed=node.get("pressed"),
            expanded=node.get("expanded"),
            required=node.get("required"),
            invalid=bool(node.get("invalid")),
            disabled=node.get("disabled"),
            focused=node.get("active"),
        )


def _state(checked: object) -> str:
    return "mixed" if checked == "mixed" else flag_text(checked)


def _walk(nodes: list[JsonObject], parent: str) -> Iterator[tuple[str, int, JsonObject]]:
    """Each node that has a reference, with its parent's and its position."""
    for position, node in enumerate(nodes):
        if isinstance(node, dict):
            if "ref" in node:
                yield parent, position, node
            yield from _walk(node.get("children", []), node.get("ref", f"{parent}/{position}"))
