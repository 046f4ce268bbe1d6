"""Screens as Qwen-AgentWorld knows them: whole trees, and actions as calls (web), JSON (Android) or code (OS)."""

from simlayer.core.jsontext import first_of, parsed
from simlayer.core.records import Action, Observation
from simlayer.core.state import FrozenDict
from simlayer.domains.gui import tools
from simlayer.domains.gui.actions import CODE_KEYS, CODE_TOOLS, Gesture, readable_gestures
from simlayer.domains.gui.replies import format_reply, split, without_code
from simlayer.domains.gui.tree import Screen, parse
from simlayer.models.answer import MalformedAnswer, strip_fence
from simlayer.models.native_form import NativeForm, indented

_POSITIONAL = {tool["name"]: tool["inputSchema"]["required"] for tool in tools.WEB if "browser" not in tool["name"]}
_KEYS = {"control": "ctrl", "meta": "win", "escape": "esc"}  # where pyautogui's name is not Playwright's
_SCROLL_CLICKS = 5


class ScreenForm(NativeForm):
    screen_is_state = True

    def screen(self, state: FrozenDict) -> str:
        return without_code(parse(str(state.get("screen") or ""))).text

    def screen_after(self, observation: str, screen: str) -> str:
        return screen if (shown := split(observation)[1]) is None else without_code(shown).text

    def reply(self, action: Action, observation: str, screen: str) -> tuple[str, bool | None]:
        before, (message, after) = parse(screen), split(text := strip_fence(observation))
        failed = Observation(message).failed
        if after is None and not failed:
            raise MalformedAnswer("it is not an accessibility tree")
        if after is not None and before.head and not after.head:
            text = format_reply(message, before.showing(after.nodes))
        return text, failed


class WebForm(ScreenForm):
    def action(self, action: Action, screen: str) -> tuple[str, str]:
        if (code := _code(action)) is not None:
            return "text", code
        given = {name: str(value) if name == "bid" else value for name, value in action.arguments.items()}
        leading = _POSITIONAL.get(action.tool, ())
        values = [repr(given.pop(name)) for name in leading] if all(name in given for name in leading) else []
        return "text", f"{action.tool}({', '.join([*values, *(f'{name}={value!r}' for name, value in given.items())])})"


class AndroidForm(ScreenForm):
    def action(self, action: Action, screen: str) -> tuple[str, str]:
        if action.tool not in CODE_TOOLS:
            gesture = {"action_type": action.tool, **action.arguments}
            index = str(gesture.get("index"))  # AndroidWorld's is a number
            return "json", indented(gesture | ({"index": int(index)} if index.isdecimal() else {}))
        code = first_of(action.arguments, *CODE_KEYS) if len(action.arguments) == 1 else action.arguments
        value = parsed(code) if isinstance(code, str) else code
        return ("json", indented(value)) if isinstance(value, dict) else ("text", str(code))


class DesktopForm(ScreenForm):
    def action(self, action: Action, screen: str) -> tuple[str, str]:
        if (code := _code(action)) is not None:
            return "python", code
        calls = [_pyautogui(gesture, parse(screen)) for gesture in readable_gestures(action)]
        return "python", "\n".join(calls) if calls and all(calls) else WebForm().action(action, screen)[1]


def _code(action: Action) -> str | None:
    code = first_of(action.arguments, *CODE_KEYS) if action.tool in CODE_TOOLS else None
    return strip_fence(code) if isinstance(code, str) else None


def _pyautogui(gesture: Gesture, screen: Screen) -> str:
    """Empty for a gesture that pyautogui has no call for."""
    point, remark = gesture.point, ""
    if gesture.target is not None:
        at = screen.meant(gesture.target)
        if at is not None and (box := screen.nodes[at].box):
            point = box[0] + box[2] // 2, box[1] + box[3] // 2
        else:
            remark = f"  # on the element {gesture.target!r}"
    place = [] if point is None else [str(point[0]), str(point[1])]

    def at_place(name: str, *options: str) -> str:
        return f"pyautogui.{name}({', '.join([*place, *filter(None, options)])}){remark}"

    focus = f"{at_place('click')}\n" if place or remark else ""
    match gesture.kind:
        case "click":
            clicks = f"clicks={gesture.count}" * (gesture.count > 1)
            return at_place("click", clicks, f"button={gesture.button!r}" * (gesture.button != "left"))
        case "hover":
            return at_place("moveTo")
        case "fill":
            typing = f"pyautogui.write({gesture.text!r})" if gesture.text else "pyautogui.press('delete')"
            return f"{focus}pyautogui.hotkey('ctrl', 'a')\n{typing}"
        case "type":
            return f"{focus}pyautogui.write({gesture.text!r})"
        case "press":
            names = [name.lower().removeprefix("arrow") if name[1:] else name for name in _split_keys(gesture.text)]
            keys = ", ".join(repr(_KEYS.get(name, name)) for name in names)
            return f"{focus}pyautogui.{'hotkey' if names[1:] else 'press'}({keys})"
        case "scroll":
            amount = _SCROLL_CLICKS if gesture.text in ("up", "right") else -_SCROLL_CLICKS
            place.insert(0, str(amount))
            return at_place("scroll" if gesture.text in ("up", "down") else "hscroll")
        case "wait":
            return f"time.sleep({gesture.seconds or 1:g})"
    return ""


def _split_keys(combination: str) -> list[str]:
    """The last key may itself be a plus."""
    *held, key = combination[:-1].split("+")
    return [*held, key + combination[-1:]]
