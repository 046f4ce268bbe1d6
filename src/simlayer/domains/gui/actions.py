"""Every accepted way to write an action, read into gestures. Code is parsed, never run."""

import ast
import json
import re
from collections.abc import Collection, Iterator
from typing import Final, Literal

from msgspec import Struct
from msgspec.structs import replace

from simlayer.core.jsontext import Json, JsonObject, first_of
from simlayer.core.python_text import literal_value, parse_statements
from simlayer.core.records import Action
from simlayer.domains.gui.tree import BY_NAME

Kind = Literal[
    "click",  # `target` or `point` (neither: where the pointer is); `button`, `count`
    "long_press",
    "hover",
    "focus",
    "check",
    "uncheck",
    "fill",  # replaces the text of `target` (none: of the focused element) with `text`
    "type",  # types `text` at the caret, after focusing `target` if there is one
    "select",  # chooses `options` in `target`
    "press",  # the key `text`, such as "Enter" or "Control+a", after focusing `target` if there is one
    "scroll",  # `text` is up, down, left or right: where the new content comes from
    "drag",  # from `target` or `point` to `text` (an id, or "x,y")
    "open",  # the URL or app `text`
    "back",
    "forward",
    "reload",
    "home",
    "wait",  # only looks again, after `seconds`
]


class Gesture(Struct, frozen=True):
    kind: Kind
    target: str | None = None
    text: str = ""
    point: tuple[int, int] | None = None
    options: tuple[str, ...] = ()
    button: str = "left"
    count: int = 1
    seconds: float = 0.0
    by_selector: bool = False  # `target` may be a selector, so an element that no id matches may exist all the same
    awaited: tuple[str, str] = ("", "")  # the text that a wait is for, and the text that it waits to see gone
    unread: tuple[str, ...] = ()  # the arguments that change what happens, and are not simulated

    @property
    def shows_part(self) -> bool:
        """Whether it asks for something other than the screen as it is, such as one element's subtree."""
        return self.kind == "wait" and bool(self.unread or self.target)


class BadAction(ValueError):
    """The agent's mistake, which it is told about."""


CODE_TOOLS: Final = ("browser", "act", "pyautogui")
CODE_KEYS = ("code", "action", "command", "cmd", "script", "input", "action_str", "actions")
ID_KEYS = ("bid", "ref", "target", "index", "id", "element_id", "elementId", "element_index", "node_id", "uid", "idx")
_REF = re.compile(r"(?:f\d+)?e\d+|\d+")  # Playwright MCP takes any other `target` for a selector
_SELECTOR_SIGN = re.compile(r"[#.\[(>:=/]")
# Of Playwright MCP, BrowserGym and AndroidWorld.
_UNREAD = ("modifiers", "position", "force", "enable_autocomplete_menu", "depth", "boxes", "filename")
_MOST = 200  # gestures in one action

# For each gesture, the calls that make it and their positional parameters.
_SPELLINGS: dict[Kind, str] = {
    "click": "click(bid button modifiers) dblclick(bid button modifiers) double_click(bid) right_click(bid) tap(bid) "
    "touch(bid) double_tap(bid) left_click(x y) click_element(bid) mouse_click(x y button) "
    "browser_click() browser_mouse_click_xy() "
    "pyautogui.click(x y clicks interval button) pyautogui.leftClick(x y) pyautogui.doubleClick(x y) "
    "pyautogui.tripleClick(x y) pyautogui.rightClick(x y) pyautogui.middleClick(x y)",
    "long_press": "long_press(bid) long_click(bid) long_touch(bid)",
    "hover": "hover(bid) mouse_move(x y) browser_hover() browser_mouse_move_xy() pyautogui.moveTo(x y duration)",
    "focus": "focus(bid)",
    "check": "check(bid) browser_check()",
    "uncheck": "uncheck(bid) browser_uncheck()",
    "fill": "fill(bid value enable_autocomplete_menu) clear(bid) input_text(bid text) set_text(bid text) "
    "input(bid text) enter_text(bid text) set_value(bid value) browser_type()",
    "type": "type(text) type_text(text) write(text) keyboard_type(text) keyboard_insert_text(text) "
    "browser_press_sequentially() pyautogui.write(message interval) pyautogui.typewrite(message interval)",
    "select": "select_option(bid options) select(bid options) browser_select_option()",
    "press": "press(bid key_comb) keyboard_press(key) press_key(key) key(key) hotkey() keyboard_enter() "
    "browser_press_key() pyautogui.press(keys presses interval) pyautogui.hotkey()",
    "scroll": "scroll(delta_x delta_y) swipe(direction) browser_mouse_wheel() pyautogui.scroll(clicks x y) "
    "pyautogui.vscroll(clicks x y) pyautogui.hscroll(clicks x y)",
    "drag": "drag_and_drop(from_bid to_bid) browser_drag() pyautogui.dragTo(to_x to_y duration)",
    "open": "goto(url) navigate(url) open_url(url) open_app(app_name) launch_app(app_name) browser_navigate()",
    "back": "go_back() navigate_back() back() press_back() browser_navigate_back()",
    "forward": "go_forward() browser_navigate_forward()",
    "reload": "reload() browser_reload()",
    "home": "navigate_home() home() press_home()",
    "wait": "noop(wait_ms) wait(seconds) time.sleep(seconds) pyautogui.sleep(seconds) browser_snapshot() "
    "browser_wait_for() snapshot() observe()",
}
_CALLS = {
    name: (kind, parameters.split())
    for kind, calls in _SPELLINGS.items()
    for name, parameters in re.findall(r"([\w.]+)\(([^)]*)\)", calls)
}
_NEED_TARGET = ("check", "uncheck", "focus", "select", "long_press", "hover", "click")
_OPPOSITE = {"up": "down", "down": "up", "left": "right", "right": "left"}
_KEYS = {
    **dict.fromkeys(("ctrl", "ctrlleft", "ctrlright", "controlormeta"), "Control"),
    **dict.fromkeys(("cmd", "command", "win", "super"), "Meta"),
    **{side: f"Arrow{side.title()}" for side in _OPPOSITE},
    **{f"arrow{side}": f"Arrow{side.title()}" for side in _OPPOSITE},
    **{"return": "Enter", "\n": "Enter", "\t": "Tab", " ": "Space", "esc": "Escape", "del": "Delete"},
    **{"pageup": "PageUp", "pgup": "PageUp", "pagedown": "PageDown", "pgdn": "PageDown"},
}


def is_gesture(tool: str) -> bool:
    return tool in _CALLS or tool in CODE_TOOLS or tool == "browser_fill_form"


def gestures(action: Action) -> list[Gesture]:
    """What an action does, in order. Raises `BadAction`."""
    given = action.arguments
    code = first_of(given, *CODE_KEYS)
    if action.tool not in CODE_TOOLS and is_gesture(action.tool):
        found = list(_from_call(action.tool, given))
    elif "action_type" in given or (isinstance(code, str) and code.lower() in _CALLS):
        found = list(_from_text(given if "action_type" in given else {**given, "action": code}))
    else:
        found = list(_from_text(code))
    if len(found) > _MOST:
        raise BadAction(f"an action may hold at most {_MOST} gestures")
    return found or [Gesture("wait")]


def readable_gestures(action: Action) -> list[Gesture]:
    """Like `gestures`, but an action that cannot be read has none."""
    try:
        return gestures(action)
    except BadAction:
        return []


def typed_action(text: str, tools: Collection[str]) -> Action | None:
    """For a person at the keyboard: `click('12')` is a call of the tool that takes code."""
    tool = next((name for name in CODE_TOOLS if name in tools), None)
    if tool is None or not re.match(r"\s*[\w.]+\(", text):
        return None
    return Action(tool, {"action" if tool == "act" else "code": text})


def key_name(combination: str) -> str:
    """A key or a combination as Playwright spells it: `ctrl+A` is `Control+a`."""
    *held, key = re.split(r"(?<=.)\+(?=.)", combination)
    if held and len(key) == 1:
        key = key.lower()
    return "+".join(_KEYS.get(part.lower()) or (part.capitalize() if part[1:] else part) for part in (*held, key))


def _from_text(code: Json) -> Iterator[Gesture]:
    """The gestures of an action given as text or JSON: a JSON object, a command such as `click 12`, or Python."""
    if isinstance(code, str):
        code = re.sub(r"\A```\w*\n|\n?```\Z", "", code.strip())
        if code.startswith("{"):
            try:
                code = json.loads(code)
            except (ValueError, RecursionError) as error:
                raise BadAction(f"the action is not valid JSON: {error}") from None
    if isinstance(code, dict):
        inner = code.get("arguments")
        name = first_of(code, "action_type", "action", "name", "type")
        rest = {key: value for key, value in code.items() if (key, value) != ("name", name)}
        yield from _from_call(str(name).lower(), inner if isinstance(inner, dict) else rest)
    elif not isinstance(code, str):
        raise BadAction("the action must be text or a JSON object")
    elif typing := re.fullmatch(r"type \[([^\]]+)\] \[(.*)\] \[(?:press_enter_after=)?([01])\]", code):  # WebArena's
        yield from _from_call("fill", {"bid": typing[1], "value": typing[2], "submit": typing[3] == "1"})
    elif words := re.fullmatch(r"(?!import |from )(\w+)(?: +\[?([^\s\]=(]+)\]?(?: +\[?(.*?)\]?)?)?", code):
        name, values = words[1].lower(), [value.strip("'\"") for value in words.groups()[1:] if value is not None]
        name = "input_text" if name == "type" and len(values) > 1 else name
        yield from _from_call(name, _name_arguments(name, values))
    else:
        yield from _from_python(code)


def _from_python(code: str) -> Iterator[Gesture]:
    try:
        statements = parse_statements(code)
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        raise BadAction(f"the action is not valid code: {error}") from None
    for statement in statements:
        if _is_setting(statement) or isinstance(statement, ast.Import | ast.ImportFrom):
            continue
        refusal = BadAction(f"line {statement.lineno}: only calls with literal arguments are accepted")
        if not (isinstance(statement, ast.Expr) and isinstance(call := statement.value, ast.Call)):
            raise refusal
        try:
            name = ast.unparse(call.func)
            values = [literal_value(value) for value in call.args]
            named = {str(keyword.arg): literal_value(keyword.value) for keyword in call.keywords}
        except (ValueError, TypeError, RecursionError):
            raise refusal from None
        yield from _from_call(name, _name_arguments(name, values) | named)


def _is_setting(statement: ast.stmt) -> bool:
    """Such as `pyautogui.PAUSE = 0`."""
    place = statement.targets[0] if isinstance(statement, ast.Assign) else None
    while isinstance(place, ast.Attribute | ast.Subscript):
        place = place.value
    return isinstance(place, ast.Name) and place.id == "pyautogui"


def _name_arguments(name: str, values: list[Json]) -> JsonObject:
    """Positional arguments by name."""
    kind, parameters = _CALLS.get(name, ("wait", []))
    if name.endswith("hotkey"):
        keys = values[0] if values and isinstance(values[0], list | tuple) else values
        return {"key": "+".join(map(str, keys))}
    if values and isinstance(values[0], list | tuple) and parameters[:1] == ["x"]:
        values = [*values[0], *values[1:]]
    if parameters[:1] == ["bid"] and len(values) == 2 and all(re.fullmatch(r"[\d.]+,?", str(v)) for v in values):
        parameters = ["x", "y"] if kind in ("click", "long_press") else parameters
    if len(values) == 2 and name in ("type", "type_text"):
        parameters = ["bid", "text"]
    if len(values) == 1 and name in ("press", "input_text", "scroll"):
        parameters = [{"press": "key", "input_text": "text", "scroll": "direction"}[name]]
    return dict(zip(parameters, values, strict=False))


def _from_call(name: str, given: JsonObject) -> Iterator[Gesture]:
    """The gestures of one call, whose arguments all have names by now."""
    if name == "browser_fill_form":
        yield from _form(given.get("fields"))
        return
    if name not in _CALLS:
        raise BadAction(f"unknown action {name[:80]!r}")
    unread = tuple(key for key in _UNREAD if given.get(key) or (key == "depth" and given.get(key) == 0))
    for gesture in _gestures_of(name, given):
        yield replace(gesture, unread=unread, by_selector=_may_be_selector(gesture.target, given))


def _may_be_selector(target: str | None, given: JsonObject) -> bool:
    if target is None or _REF.fullmatch(target):
        return False
    return first_of(given, "target", "startTarget", "selector") is not None or bool(
        _SELECTOR_SIGN.search(target) and not target.startswith(BY_NAME)
    )


def _gestures_of(name: str, given: JsonObject) -> Iterator[Gesture]:
    keeps_text = given.get("slowly") or given.get("clear_text") is False
    kind: Kind = "type" if _CALLS[name][0] == "fill" and keeps_text else _CALLS[name][0]
    target, point = _target(kind, given), _point(given)
    if kind in _NEED_TARGET and target is None and point is None and not name.startswith("pyautogui."):
        raise BadAction(f"{name} needs an element")
    if kind == "click":
        double = "dbl" in name or "double" in name or given.get("doubleClick")
        count = 3 if "triple" in name else 2 if double else int(_number(first_of(given, "clicks", "clickCount") or 1))
        button = next((side for side in ("right", "middle") if side in name), str(given.get("button") or "left"))
        yield Gesture(kind, target, point=point, button=button, count=max(1, min(count, 3)))
    elif kind in ("fill", "type"):
        text = "" if name == "clear" else _needed(name, given, "text", "value", "message")
        if isinstance(text, list):
            yield from (Gesture("press", text=key_name(str(key))) for key in text)
        else:
            yield Gesture(kind, target, str(text), point)
        if given.get("submit"):
            yield Gesture("press", target, "Enter")
    elif kind == "select":
        options = _needed(name, given, "options", "values", "option", "value")
        yield Gesture(kind, target, options=tuple(map(str, options if isinstance(options, list) else [options])))
    elif kind == "press":
        keys = "Enter" if name == "keyboard_enter" else _needed(name, given, "key", "key_comb", "keys", "text")
        keys = "+".join(map(str, keys)) if name == "hotkey" and isinstance(keys, list) else keys
        for _ in range(min(int(_number(given.get("presses", 1))), _MOST + 1)):
            yield from (Gesture(kind, target, key_name(str(key))) for key in (keys if type(keys) is list else [keys]))
    elif kind == "scroll":
        yield Gesture(kind, target, _direction(name, given), point)
    elif kind == "drag":
        end = first_of(given, "to_bid", "endRef", "endTarget")
        if end is None:
            end = ",".join(str(int(_number(_needed(name, given, f"to_{axis}", axis)))) for axis in "xy")
        yield Gesture(kind, target, str(end))
    elif kind == "open":
        yield Gesture(kind, text=str(_needed(name, given, "url", "app_name", "app", "package")))
    elif kind == "wait":
        seconds = _number(first_of(given, "seconds", "time") or 0) + _number(given.get("wait_ms") or 0) / 1000
        awaited = str(given.get("text") or ""), str(given.get("textGone") or "")
        yield Gesture(kind, target if "snapshot" in name else None, seconds=max(0.0, seconds), awaited=awaited)
    else:
        yield Gesture(kind, target, point=point)


def _target(kind: Kind, given: JsonObject) -> str | None:
    if (id := first_of(given, *ID_KEYS, "resource_id", "from_bid", "startRef", "startTarget")) is not None:
        return str(id)
    if kind in ("open", "wait") or _point(given):
        return None
    if (selector := given.get("selector")) is not None:
        return re.sub(r"\Atext=", BY_NAME, str(selector))
    name = first_of(given, "element", "name", "label", *(("text",) if kind in ("click", "long_press") else ()))
    if name is not None and name == given.get("element") and re.fullmatch(r"e?\d+", str(name)):
        return str(name)
    return None if name is None else f"{BY_NAME}{name}"


def _form(fields: Json) -> Iterator[Gesture]:
    if not isinstance(fields, list) or not all(isinstance(field, dict) for field in fields):
        raise BadAction("browser_fill_form needs `fields`, a list of objects")
    for field in fields:
        if field.get("type") in ("checkbox", "radio"):
            yield from _from_call("check" if str(field.get("value")).lower() == "true" else "uncheck", field)
        else:
            yield from _from_call("select_option" if field.get("type") == "combobox" else "fill", field)


def _direction(name: str, given: JsonObject) -> str:
    if (direction := given.get("direction")) is not None:
        if (direction := str(direction).lower()) not in _OPPOSITE:
            raise BadAction("the direction must be up, down, left or right")
        return _OPPOSITE[direction] if name == "swipe" else direction  # a finger moves against the content
    across, down = (_number(first_of(given, f"delta_{axis}", f"delta{axis.upper()}") or 0) for axis in "xy")
    if "clicks" in given:
        across, down = (_number(given["clicks"]), 0) if "hscroll" in name else (0, -_number(given["clicks"]))
    return ("right" if across > 0 else "left") if abs(across) > abs(down) else "up" if down < 0 else "down"


def _point(given: JsonObject) -> tuple[int, int] | None:
    pair = first_of(given, "coordinate", "point") or [given.get("x"), given.get("y")]
    if not isinstance(pair, list | tuple) or len(pair) != 2:
        raise BadAction("a point is two numbers")
    return None if None in pair else (int(_number(pair[0])), int(_number(pair[1])))


def _number(value: Json) -> float:
    try:
        if abs(number := float(str(value).rstrip(","))) < 1e9:
            return number
    except ValueError:
        pass
    raise BadAction(f"{str(value)[:80]!r} is not a usable number")


def _needed(call: str, given: JsonObject, *names: str) -> Json:
    if (value := first_of(given, *names)) is None:
        raise BadAction(f"{call} needs `{names[0]}`")
    return value
