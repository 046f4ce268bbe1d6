"""Actions and items in the words on the screen, for the prompts of tasks."""

import json
from collections.abc import Mapping

from simlayer.core.records import Action
from simlayer.domains.gui.actions import Gesture, readable_gestures
from simlayer.domains.gui.tree import Screen, end_of, parents
from simlayer.domains.gui.visit import Visit, field_names, label

_CLICKS = {("left", 1): "Click", ("left", 2): "Double-click", ("left", 3): "Triple-click", ("right", 1): "Right-click"}
_PHRASES = {
    "long_press": "Touch and hold {element}",
    "hover": "Move the pointer over {element}",
    "focus": "Focus {element}",
    "check": "Tick {element}",
    "uncheck": "Untick {element}",
    "fill": "Set {element} to {text}",
    "type": "Type {text} in {element}",
    "select": "Choose {text} in {element}",
    "press": "Press {plain} in {element}",
    "scroll": "Scroll {plain}",
    "open": "Open {plain}",
    "back": "Go back",
    "forward": "Go forward",
    "reload": "Reload the page",
    "home": "Go to the home screen",
    "wait": "Wait",
}
_STATES = ("checked", "selected", "pressed", "expanded", "disabled")
_ORDINALS = ("first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth", "ninth", "tenth")


def action_in_words(action: Action, screen: Screen) -> str | None:
    """Such as `Click the button "Save"`. `None` for an action that cannot be told without ids or points."""
    phrases = [_gesture_in_words(gesture, screen) for gesture in readable_gestures(action)]
    return ". ".join(map(str, phrases)) if phrases and None not in phrases else None


def item_in_words(item: Mapping[str, object]) -> str:
    """Such as `"Name" is "Ada", not checked`."""
    texts = [f"{_quoted(name)} is {_quoted(value)}" for name, value in item.items() if isinstance(value, str)]
    flags = [_flag_in_words(name, value) for name, value in item.items() if isinstance(value, bool)]
    return ", ".join((*texts, *flags))


def _flag_in_words(name: str, is_set: bool) -> str:
    """A flag that is no state is named after an element. A button such as "Undo" says what a row is not."""
    if name.partition(" ")[0] in _STATES:
        return name if is_set else f"not {name}"
    return f"{'with' if is_set else 'without'} {_quoted(name)} in its row"


def _gesture_in_words(gesture: Gesture, screen: Screen) -> str | None:
    verb = _CLICKS.get((gesture.button, gesture.count)) if gesture.kind == "click" else None
    phrase, at = f"{verb} {{element}}" if verb else _PHRASES.get(gesture.kind), Visit(text=screen.text).locate(gesture)
    if phrase and at is None and gesture.target is None and gesture.kind in ("press", "type"):
        phrase = phrase.removesuffix(" in {element}")
    if phrase is None or (at is None and "{element}" in phrase):
        return None
    text = _quoted(", ".join(gesture.options) or gesture.text)
    return phrase.format(element=at is not None and _element_in_words(screen, at), text=text, plain=gesture.text)


def _element_in_words(screen: Screen, at: int) -> str:
    """By its name. One of several with that name is told by a text beside it, or else by its place among them."""
    nodes, role = screen.nodes, screen.nodes[at].role
    name = label(nodes, at)
    alike = [n for n, node in enumerate(nodes) if node.role == role and label(nodes, n) == name]
    if len(alike) == 1:
        return f"the {role} {_quoted(name or field_names(nodes).get(at, ''))}".removesuffix(' ""')
    named, parent = f"{role} {_quoted(name)}".removesuffix(' ""'), parents(nodes)[at]
    group = range(parent, end_of(nodes, parent)) if parent >= 0 else range(0)
    if sum(n in group for n in alike) == 1:
        for text in (nodes[n].name for n in group):
            if text and all(n in group for n, node in enumerate(nodes) if node.name == text):
                return f"the {named} beside {_quoted(text)}"
    place = alike.index(at)
    return f"the {_ORDINALS[place]} {named}" if place < len(_ORDINALS) else f"{named} number {place + 1}"


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
