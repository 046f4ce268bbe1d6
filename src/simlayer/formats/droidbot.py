"""DroidBot's output folder: a file for each event, which names the states before and after it, and one for each state.

An episode lasts for as long as each event starts in the state where the last one stopped.
"""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import TypeVar

import msgspec
from msgspec import Struct, field

from simlayer.core.jsontext import JsonObject, as_record
from simlayer.core.records import Action, Episode, Step
from simlayer.formats.android_views import View, render_screen, visible_views
from simlayer.formats.log import Log
from simlayer.formats.registry import register_format
from simlayer.storage.files import read_json

T = TypeVar("T")

_STATE_FOLDERS = ("states", "all_states")
_KEYS = {"BACK": "navigate_back", "HOME": "navigate_home", "ENTER": "keyboard_enter"}
_MAX_DEPTH = 200


class _View(Struct):
    temp_id: int
    parent: int = -1
    kind: str | None = field(default=None, name="class")
    package: str | None = None
    text: str | None = None
    content_description: str | None = None
    resource_id: str | None = None
    bounds: tuple[tuple[int, int], tuple[int, int]] = ((0, 0), (0, 0))
    visible: bool = True
    enabled: bool = True
    checkable: bool = False
    checked: bool = False
    clickable: bool = False
    long_clickable: bool = False
    editable: bool = False
    focusable: bool = False
    focused: bool = False
    scrollable: bool = False
    selected: bool = False
    password: bool = field(default=False, name="is_password")


class _State(Struct):
    state_str: str
    views: list[_View]


class _Input(Struct):
    event_type: str | None = None
    view: _View | None = None
    x: float | None = None
    y: float | None = None
    text: str | None = None
    name: str | None = None
    direction: str | None = None
    intent: str | None = None


class _Event(Struct):
    event: _Input
    start_state: str | None = None
    stop_state: str | None = None


class _Screen(Struct):
    text: str
    ids: dict[int, int]  # from DroidBot's numbers for the views


def detect(log: Log) -> bool:
    return bool(_events(log.path)) and any((log.path / name).is_dir() for name in _STATE_FOLDERS)


@register_format("droidbot", detect=detect, folder=True)
def read(log: Log) -> Iterator[Episode]:
    files = sorted(file for name in _STATE_FOLDERS for file in (log.path / name).glob("state_*.json"))
    screens = {state.state_str: _screen(state) for state in (_load(file, _State) for file in files)}
    runs: list[tuple[str, list[Step]]] = []
    reached = None
    for file in _events(log.path):
        event = _load(file, _Event)
        before, after = screens.get(event.start_state or ""), screens.get(event.stop_state or "")
        if before is None or after is None:
            Log(file, log.skipped).skip("events whose screens were not saved", 1)
        elif (action := _action(event.event, before)) is None:
            Log(file, log.skipped).skip("events that are not an agent's actions", 1)
        else:
            if before is not reached:
                runs.append((before.text, []))
            runs[-1][1].append(Step(action.tool, action.arguments, after.text))
            reached = after
            continue
        reached = None
    for number, (first, steps) in enumerate(runs, 1):
        yield Episode(
            id=f"{log.path.resolve().name}-{number}", domain="android", initial_observation=first, steps=steps
        )


def _events(folder: Path) -> list[Path]:
    return sorted((folder / "events").glob("event_*.json"))


def _load(file: Path, kind: type[T]) -> T:
    return as_record(read_json(file), kind, f"{file}: not a file of DroidBot")


def _screen(state: _State) -> _Screen:
    top = View("")
    built = {-1: (top, 0)}
    for given in state.views:  # a parent comes before its children
        if given.visible and given.parent in built and (depth := built[given.parent][1]) < _MAX_DEPTH:
            flags = frozenset(name for name, value in msgspec.structs.asdict(given).items() if value is True)
            texts = given.kind or "", given.text or "", given.content_description or "", "", given.resource_id or ""
            view = View(*texts, (*given.bounds[0], *given.bounds[1]), flags)
            built[given.parent][0].children.append(view)
            built[given.temp_id] = view, depth + 1
    ids = {view: id for id, (_, view) in enumerate(visible_views(top.children))}
    package = next((view.package for view in state.views if view.package), "")
    return _Screen(
        render_screen(package, top.children), {n: ids[view] for n, (view, _) in built.items() if view in ids}
    )


def _action(event: _Input, before: _Screen) -> Action | None:
    """The agent's action that an event stands for, or `None` for one that an agent could not make."""
    place = _place(event, before)
    element = place if "index" in place else {}
    match event.event_type:
        case "touch" | "select" | "unselect" if place:
            return Action("click", place)
        case "long_touch" if place:
            return Action("long_press", place)
        case "set_text":
            return Action("input_text", element | {"text": event.text or ""})
        case "scroll" if event.direction:
            return Action("scroll", {"direction": event.direction.lower()} | element)
        case "key" if event.name in _KEYS:
            return Action(_KEYS[event.name], {})
        case "intent" if started := re.match(r"am start .*?([\w.]+)/\S+$", event.intent or ""):
            return Action("open_app", {"app_name": started[1]})
    return None


def _place(event: _Input, before: _Screen) -> JsonObject:
    """The arguments that say where an event lands: an element's `index`, or else a point."""
    if event.view is None:
        return {} if event.x is None or event.y is None else {"x": int(event.x), "y": int(event.y)}
    if event.view.temp_id in before.ids:
        return {"index": before.ids[event.view.temp_id]}
    (left, top), (right, bottom) = event.view.bounds
    return {"x": (left + right) // 2, "y": (top + bottom) // 2}
