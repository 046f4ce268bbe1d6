"""What an element is, whichever toolkit named its role: ARIA, AT-SPI or Android."""

from functools import cache
from typing import Final

from simlayer.formats.screen import Node

_SPELLINGS = {
    "textbox": "textbox searchbox entry edittext input textarea textfield passwordtext autocompletetextview spinbutton",
    "checkbox": "checkbox switch switchcompat checkedtextview checkmenuitem menuitemcheckbox",
    "radio": "radio radiobutton radiomenuitem menuitemradio",
    "button": "button pushbutton imagebutton togglebutton",
    "tab": "tab pagetab",
    "dialog": "dialog alertdialog filechooser",
}
_KINDS = {spelling: kind for kind, spellings in _SPELLINGS.items() for spelling in spellings.split()}

OPTIONS: Final = ("option", "menuitem")
LISTS: Final = ("combobox", "listbox")
_CONTROLS = {*_SPELLINGS, *OPTIONS, *LISTS, "link", "menu", "slider", "treeitem", "disclosuretriangle"} - {"dialog"}
_OTHERS = {
    *("application", "frame", "window", "rootwebarea", "document", "main", "navigation", "form", "group", "panel"),
    *("list", "listitem", "table", "row", "cell", "heading", "paragraph", "label", "text", "statictext", "textview"),
    *("image", "img", "imageview", "menubar", "toolbar", "statusbar", "alert", "dialog"),
}


def kind(node: Node) -> str:
    return _kind(node.role)


@cache
def _kind(role: str) -> str:
    plain = role.lower().replace("_", "").replace("-", "")
    return _KINDS.get(plain, plain)


def is_known(node: Node) -> bool:
    """Whether its role is one that toolkits use, and not just any word."""
    return kind(node) in _CONTROLS or kind(node) in _OTHERS


def is_field(node: Node) -> bool:
    """Whether text can be typed into it."""
    if node.has("readonly"):
        return False
    searches = kind(node) == "combobox" and node.get("autocomplete") is not None
    return kind(node) == "textbox" or node.has("editable") or searches


def is_control(node: Node) -> bool:
    return kind(node) in _CONTROLS or node.has("clickable") or node.get("cursor") == "pointer"


def is_toggle(node: Node) -> bool:
    ticks = node.get("checked") is not None and node.get("checkable") != "false"  # uiautomator writes both everywhere
    return kind(node) in ("checkbox", "radio") or ticks


def holds_focus(node: Node) -> bool:
    """Whether keys go to it. A page or a window is marked as focused too, whichever of its elements is."""
    if not node.props or kind(node) in ("rootwebarea", "frame", "window"):
        return False
    return node.has("focused") or (node.get("active") == "" and kind(node) != "dialog")


def is_disabled(node: Node) -> bool:
    return node.has("disabled") or (node.get("enabled") or "").lower() == "false"
