"""Gestures as Android's `input` command makes them."""

import re

from simlayer.core.errors import InputError
from simlayer.domains.android.adb import Adb
from simlayer.domains.gui.actions import BadAction, Gesture
from simlayer.domains.parts import LaunchOptions
from simlayer.formats.android_views import View, render_screen, visible_views

_KEYS = {
    **{name: name.upper() for name in ("Back", "Home", "Menu", "Search", "Enter", "Tab", "Space", "Escape")},
    **{f"Arrow{side}": f"DPAD_{side.upper()}" for side in ("Up", "Down", "Left", "Right")},
    **{"Backspace": "DEL", "Delete": "FORWARD_DEL", "PageUp": "PAGE_UP", "PageDown": "PAGE_DOWN"},
}
# The way that a finger moves to bring content in from each side.
_STROKES = {"down": (0, -1), "up": (0, 1), "right": (-1, 0), "left": (1, 0)}
_NO_SCREEN = "No activities found"
_LONGEST_PASSWORD = 64  # a dump may not say how long one is


class Phone:
    """The device is left as the episode left it."""

    def __init__(self, options: LaunchOptions) -> None:
        self._adb = Adb(options.device, options.timeout)
        self._windows: list[View] = []
        self._views: dict[str, View] = {}
        try:
            if options.command:
                self._open(" ".join(options.command))
        except BadAction as mistake:
            raise InputError(str(mistake)) from None

    def look(self) -> str:
        package, self._windows = self._adb.dump()
        self._views = {str(id): view for id, (_, view) in enumerate(visible_views(self._windows))}
        return render_screen(package, self._windows)

    def perform(self, gesture: Gesture) -> None:
        view = self._views.get(gesture.target or "")
        point = _middle(view) if view else gesture.point
        match gesture.kind:
            case "click" | "focus" if point:
                for _ in range(gesture.count):
                    self._input("tap", *point)
            case "check" | "uncheck" if view:
                if ("checked" in view.flags) != (gesture.kind == "check"):
                    self._input("tap", *_middle(view))
            case "long_press" if point:
                self._input("swipe", *point, *point, 1000)
            case "fill" | "type":
                self._enter(gesture, view, point)
            case "press" if gesture.text in _KEYS:
                self._press(_KEYS[gesture.text])
            case "press":
                raise BadAction(f"unknown key {gesture.text!r}")
            case "back" | "home":
                self._press(gesture.kind.upper())
            case "scroll":
                self._scroll(view, gesture.text)
            case "open":
                self._open(gesture.text)
            case _:
                raise BadAction(f"a phone has no action for {gesture.kind.replace('_', ' ')}")

    def close(self) -> None:
        pass

    def _input(self, *words: object) -> None:
        self._adb.shell("input", *map(str, words))

    def _press(self, *keys: str) -> None:
        self._input("keyevent", *(f"KEYCODE_{key}" for key in keys))

    def _enter(self, gesture: Gesture, field: View | None, point: tuple[int, int] | None) -> None:
        if re.search(r"[^\n -~]", gesture.text):
            raise BadAction("adb can type only printable ASCII and newlines")
        fields = [view for view in self._views.values() if "editable" in view.flags]
        if field is None:
            field = next((view for view in fields if (_holds(view, point) if point else "focused" in view.flags)), None)
        if field is None or field not in fields:
            raise BadAction("the element does not take text" if point else "no field has the focus")
        if "focused" not in field.flags:
            self._input("tap", *_middle(field))
        length = max(len(field.text), _LONGEST_PASSWORD * ("password" in field.flags))
        if gesture.kind == "fill" and length:
            # MOVE_END goes only to the end of a line.
            self._press("MOVE_END", *["DEL"] * length, *["FORWARD_DEL"] * length * ("\n" in field.text))
        # `input text` reads %s as a space and has no escape for it, so a typed %s is sent in two parts.
        for part in filter(None, re.split(r"(\n)|(?<=%)(?=s)", gesture.text)):
            if part == "\n":
                self._press("ENTER")
            else:
                self._input("text", part.replace(" ", "%s"))

    def _scroll(self, view: View | None, direction: str) -> None:
        if (view := view or next(iter(self._windows), None)) is None:
            raise BadAction("there is nothing to scroll")
        left, top, right, bottom = view.bounds
        (x, y), (across, down) = _middle(view), _STROKES[direction]
        # A quarter each way stays clear of the edges, where a stroke means Back or Home.
        dx, dy = across * ((right - left) // 4), down * ((bottom - top) // 4)
        self._input("swipe", x - dx, y - dy, x + dx, y + dy, 500)

    def _open(self, app: str) -> None:
        """By its package, or by the end of that."""
        installed = re.findall(r"^package:(\S+)", self._adb.shell("pm", "list", "packages"), re.MULTILINE)
        word = app.lower().replace(" ", "")
        fitting = [app] if app in installed else [name for name in installed if word and name.lower().endswith(word)]
        if len(fitting) != 1:
            choice = f"; choose from {', '.join(sorted(fitting)[:10])}" if fitting else ""
            raise BadAction(f"no single app is called {app!r}{choice}")
        start = ("monkey", "-p", fitting[0], "-c", "android.intent.category.LAUNCHER", "1")
        if _NO_SCREEN in self._adb.shell(*start, excusing=_NO_SCREEN):
            raise BadAction(f"{fitting[0]} has no screen to open")


def _middle(view: View) -> tuple[int, int]:
    left, top, right, bottom = view.bounds
    return (left + right) // 2, (top + bottom) // 2


def _holds(view: View, point: tuple[int, int]) -> bool:
    left, top, right, bottom = view.bounds
    return left <= point[0] < right and top <= point[1] < bottom
