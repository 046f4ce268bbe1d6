"""A desktop program, read through AT-SPI and worked with the real pointer and keyboard."""

import re
import time
from contextlib import ExitStack
from pathlib import Path

from simlayer.core.errors import InputError, SimlayerError
from simlayer.domains.gui.actions import BadAction, Gesture
from simlayer.domains.os.atspi import Accessibility, Address, Widget
from simlayer.domains.os.desktop import HEIGHT, WIDTH, Desktop
from simlayer.domains.os.outline import DesktopOutline
from simlayer.domains.parts import LaunchOptions

_PAUSE = 0.12  # the screen has settled when it is the same after this long
_SUBMENU_PAUSE = 0.3  # GTK opens a submenu 225 ms after the pointer enters its item
_MOST_SECONDS = 5.0
_DOUBLE_CLICK_SECONDS = 0.45
_BUTTONS = {"left": "1", "middle": "2", "right": "3"}
_WHEEL = {"up": "4", "down": "5", "left": "6", "right": "7"}
# X's names for the keys that have one, by Playwright's.
_KEYS = {
    **{name: name for name in ("Tab", "Escape", "Delete", "Insert", "Home", "End", *(f"F{n}" for n in range(1, 13)))},
    **{f"Arrow{side}": side for side in ("Up", "Down", "Left", "Right")},
    **{"Control": "ctrl", "Shift": "shift", "Alt": "alt", "Meta": "super", "Enter": "Return", "Space": "space"},
    **{"Backspace": "BackSpace", "PageUp": "Prior", "PageDown": "Next"},
}


class Program:
    """When the program quits, the screen is empty. When it crashes, that is raised."""

    def __init__(self, options: LaunchOptions) -> None:
        self._name = Path(options.command[0]).name
        self._outline = DesktopOutline(self._name)
        self._windows: list[Address] = []
        self._clicked: tuple[float, list[str]] = 0.0, []
        self._cleanup = ExitStack()
        with self._cleanup:
            self._desktop = Desktop(options)
            self._cleanup.callback(self._desktop.close)
            self._accessibility = Accessibility(self._desktop.bus, options.timeout)
            self._cleanup.callback(self._accessibility.close)
            self._await_window(options.timeout)
            self._cleanup = self._cleanup.pop_all()

    def look(self) -> str:
        deadline = time.monotonic() + _MOST_SECONDS
        before = None
        while (screen := self._read()) != before and time.monotonic() < deadline:
            before = screen
            time.sleep(_SUBMENU_PAUSE if self._submenu_is_due() else _PAUSE)
        if (status := self._desktop.status) and not self._windows:
            raise SimlayerError(f"{self._name} crashed with status {status}: {self._desktop.last_words()}")
        return screen

    def perform(self, gesture: Gesture) -> None:
        if not self._windows:
            raise BadAction(f"{self._name} has no window open")
        widget = self._outline.widgets.get(gesture.target or "")
        move = self._move(widget, gesture.point)
        if gesture.kind in ("fill", "type", "press") and move and not (widget and "focused" in widget.states):
            self._focus(widget, move)
        match gesture.kind:
            case "click":
                self._click(move, gesture)
            case "check" | "uncheck" if widget:
                if ("checked" in widget.states) != (gesture.kind == "check"):
                    self._click(move, gesture)
            case "hover" if move:
                self._desktop.xdotool(*move)
            case "focus":
                self._focus(widget, move)
            case "fill":
                if widget and "editable" not in widget.states:
                    raise BadAction(f"the element {gesture.target!r} does not take text")
                self._desktop.xdotool("key", "ctrl+a", "BackSpace")
                self._type(gesture.text)
            case "type":
                self._type(gesture.text)
            case "press":
                self._desktop.xdotool("key", "+".join(map(_key, re.split(r"(?<=[^+])\+", gesture.text))))
            case "scroll":
                self._desktop.xdotool(*move, "click", "--repeat", "5", "--delay", "10", _WHEEL[gesture.text])
            case "drag":
                self._desktop.xdotool(*move, "mousedown", "1", *self._drop(gesture.text), "mouseup", "1")
            case _:
                raise BadAction(f"a desktop has no action for {gesture.kind.replace('_', ' ')}")

    def close(self) -> None:
        self._cleanup.close()

    def _await_window(self, timeout: float) -> None:
        deadline = time.monotonic() + timeout
        while not self._accessibility.windows():
            status, said = self._desktop.status, self._desktop.last_words()
            if status is not None:
                raise InputError(f"{self._name} ended with status {status} before it showed a window: {said}")
            if time.monotonic() > deadline:
                raise InputError(f"{self._name} showed no window through AT-SPI within {timeout:g} s: {said}")
            time.sleep(0.1)

    def _read(self) -> str:
        windows = self._accessibility.windows()
        # A menu or a tooltip has the role `window`, and needs no focus.
        if (addresses := [window.address for window in windows if window.role != "window"]) != self._windows:
            self._windows = addresses
            self._focus_top_window()
        return self._outline.screen([window for window in windows if window.role != "tool tip"])

    def _focus_top_window(self) -> None:
        """There is no window manager to do it."""
        stack = self._desktop.xdotool("search", "--onlyvisible", "--maxdepth", "1", "--name", ".", check=False).split()
        if stack:
            self._desktop.xdotool("windowfocus", stack[-1], check=False)  # it may have closed since

    def _submenu_is_due(self) -> bool:
        widgets = self._outline.widgets.values()
        return any(each.role == "menu" and "selected" in each.states and not each.children for each in widgets)

    def _move(self, widget: Widget | None, point: tuple[int, int] | None) -> list[str]:
        """The arguments that bring the pointer to an element or a point; none if there is neither."""
        if widget is not None:
            left, top, width, height = widget.box or (0, 0, 0, 0)
            if min(width, height) <= 0:
                raise BadAction("the element has no place on the screen")
            point = left + width // 2, top + height // 2
        if point is None:
            return []
        if not (0 <= point[0] < WIDTH and 0 <= point[1] < HEIGHT):
            raise BadAction(f"the point {point} is outside the screen, which is {WIDTH} by {HEIGHT}")
        return ["mousemove", *map(str, point)]

    def _drop(self, place: str) -> list[str]:
        if numbers := re.fullmatch(r"(-?\d+),(-?\d+)", place):
            return self._move(None, (int(numbers[1]), int(numbers[2])))
        if place not in self._outline.widgets:
            raise BadAction(f"no element with id {place!r} on the screen")
        return self._move(self._outline.widgets[place], None)

    def _click(self, move: list[str], gesture: Gesture) -> None:
        if gesture.button not in _BUTTONS:
            raise BadAction("the button must be left, middle or right")
        when, where = self._clicked
        if move == where:  # two quick actions are not a double click
            time.sleep(max(0.0, when + _DOUBLE_CLICK_SECONDS - time.monotonic()))
        self._desktop.xdotool(*move, "click", "--repeat", str(gesture.count), "--delay", "30", _BUTTONS[gesture.button])
        self._clicked = time.monotonic(), move

    def _focus(self, widget: Widget | None, move: list[str]) -> None:
        if not (widget and self._accessibility.call(widget.address, "Component.GrabFocus")):
            self._click(move, Gesture("click"))
        time.sleep(_PAUSE)  # for the focus to pass between windows

    def _type(self, text: str) -> None:
        for part in re.findall(r"\n|[\0-\t\v-\x7f]+|[^\0-\x7f]{1,20}", text):
            if part == "\n":  # some versions of xdotool type it as Linefeed, which programs ignore
                self._desktop.xdotool("key", "Return")
            else:
                # xdotool maps a spare key to such a character only for the delay, which a busy program may miss.
                delay = () if part.isascii() else ("--delay", "60")
                self._desktop.xdotool("type", *delay, "--file", "-", text=part)


def _key(name: str) -> str:
    if len(name) == 1:
        return name if name.isascii() and name.isalnum() else f"U{ord(name):04X}"
    if name not in _KEYS:
        raise BadAction(f"unknown key {name!r}")
    return _KEYS[name]
