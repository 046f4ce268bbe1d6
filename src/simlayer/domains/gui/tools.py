"""The tools that each domain offers. `actions` reads more spellings than these, for worlds that declare their own."""

from typing import Final

from simlayer.core.jsontext import JsonObject
from simlayer.core.records import Tool

_ID = {"type": ["string", "integer"], "description": "The element's id in the latest screen"}
_TEXTS = {"type": ["string", "array"], "items": {"type": "string"}}
_PARAMETERS: dict[str, JsonObject] = {
    **dict.fromkeys(("bid", "ref", "target", "index"), _ID),
    **{name: {"type": "number"} for name in ("x", "y", "delta_x", "delta_y", "wait_ms", "seconds", "time")},
    **{name: {"type": "boolean"} for name in ("submit", "doubleClick")},
    "options": _TEXTS,
    "values": _TEXTS,
    "fields": {"type": "array", "items": {"type": "object"}},
    "action": {"type": ["string", "object"]},
    "button": {"type": "string", "enum": ["left", "middle", "right"]},
    "direction": {"type": "string", "enum": ["up", "down", "left", "right"]},
}


def _tool(name: str, parameters: str, description: str, *, looks: bool = False) -> Tool:
    """A parameter that ends in `?` is optional."""
    names = parameters.split()
    properties = {each.rstrip("?"): _PARAMETERS.get(each.rstrip("?"), {"type": "string"}) for each in names}
    schema = {"type": "object", "properties": properties, "required": [each for each in names if each[-1] != "?"]}
    return {"name": name, "description": description, "inputSchema": schema, "annotations": {"readOnlyHint": looks}}


WEB: Final = (
    _tool("click", "bid button?", "Click an element."),
    _tool("dblclick", "bid", "Click an element twice."),
    _tool("hover", "bid", "Move the pointer over an element."),
    _tool("focus", "bid", "Give an element the focus."),
    _tool("fill", "bid value", "Replace the text in a field."),
    _tool("clear", "bid", "Empty a field."),
    _tool("select_option", "bid options", "Choose one or more options of a list, by their labels."),
    _tool("press", "bid key_comb", "Focus an element and press a key, such as Enter or Control+a."),
    _tool("keyboard_press", "key", "Press a key in the focused element."),
    _tool("keyboard_type", "text", "Type text into the focused element."),
    _tool("scroll", "delta_x? delta_y?", "Scroll the page by so many pixels; positive is right or down."),
    _tool("goto", "url", "Open a URL."),
    _tool("go_back", "", "Go back to the previous page."),
    _tool("go_forward", "", "Go forward to the next page."),
    _tool("reload", "", "Load the page again."),
    _tool("noop", "wait_ms?", "Wait, and look at the page again.", looks=True),
    _tool("browser", "code", "Actions written as calls, one a line, such as fill('12', 'Ada') or click('15')."),
    _tool("browser_snapshot", "", "Look at the page.", looks=True),
    _tool("browser_navigate", "url", "Open a URL."),
    _tool("browser_navigate_back", "", "Go back to the previous page."),
    _tool("browser_click", "ref? target? element? button? doubleClick?", "Click the element `ref`."),
    _tool("browser_hover", "ref? target? element?", "Move the pointer over the element `ref`."),
    _tool("browser_type", "ref? target? element? text submit?", "Replace the text in `ref`; `submit` presses Enter."),
    _tool("browser_select_option", "ref? target? element? values", "Choose options of the list `ref`."),
    _tool("browser_fill_form", "fields", "Set several fields, each given by `ref`, `type` and `value`."),
    _tool("browser_press_key", "key", "Press a key in the focused element."),
    _tool("browser_wait_for", "time? text?", "Wait `time` seconds, and look at the page again.", looks=True),
)

ANDROID: Final = (
    _tool("click", "index? x? y?", "Tap an element, or a point."),
    _tool("long_press", "index? x? y?", "Touch and hold an element, or a point."),
    _tool("input_text", "index? text", "Replace the text in a field; without `index`, in the focused one."),
    _tool("scroll", "direction index?", "Scroll the screen or an element, to see what lies in that direction."),
    _tool("keyboard_enter", "", "Press Enter."),
    _tool("navigate_back", "", "Press Back."),
    _tool("navigate_home", "", "Press Home."),
    _tool("open_app", "app_name", "Open an app."),
    _tool("wait", "seconds?", "Wait, and look at the screen again.", looks=True),
    _tool("act", "action", 'An action as JSON, such as {"action_type": "click", "index": 3}, or as text: click(3).'),
)

OS: Final = (
    _tool("click", "bid? x? y? button?", "Click an element, or a point."),
    _tool("dblclick", "bid? x? y?", "Click an element, or a point, twice."),
    _tool("fill", "bid value", "Replace the text in a field."),
    _tool("keyboard_type", "text", "Type text into the focused element."),
    _tool("keyboard_press", "key", "Press a key, such as Enter or Control+s."),
    _tool("scroll", "direction bid?", "Scroll, to see what lies in that direction."),
    _tool("wait", "seconds?", "Wait, and look at the screen again.", looks=True),
    _tool("pyautogui", "code", "Calls of pyautogui with literal arguments, such as pyautogui.click(120, 48)."),
)
