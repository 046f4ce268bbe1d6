"""Random actions that make sense on the screen at hand, for exploring a real program."""

from random import Random

from simlayer.core.records import Action, Episode
from simlayer.domains.gui import roles
from simlayer.domains.gui.replies import split
from simlayer.domains.gui.tree import Screen, end_of, parents, parse
from simlayer.formats.screen import Node

_WORDS = ("apple", "river", "Ada", "Lisbon", "blue", "meeting", "notes", "Kenji", "report", "winter", "tea", "north")
_KEYS = ("Enter", "Tab", "Backspace", "Escape")
_MISTAKES = 0.03  # the share of actions on an element that is not there


def web(rng: Random, episode: Episode) -> Action:
    screen, roll = _latest(episode), rng.random()
    at = _pick(rng, screen)
    if at is None or roll < 0.03:
        return rng.choice((Action("noop", {}), Action("scroll", {"delta_x": 0, "delta_y": 200})))
    node = screen.nodes[at]
    bid = _id(rng, node)
    options = [each.name for each in screen.nodes[at + 1 : end_of(screen.nodes, at)] if each.role in roles.OPTIONS]
    if roll < 0.06 and any(
        step.tool == "click" and parse(step.observation).url != screen.url for step in episode.steps
    ):
        return Action("go_back", {})
    if options and roles.kind(node) in roles.LISTS:
        return Action("select_option", {"bid": bid, "options": rng.choice(options)})
    if roles.is_field(node) and roll < 0.85:
        if node.value and roll < 0.3:
            return Action("press", {"bid": bid, "key_comb": rng.choice(_KEYS)})
        return Action("fill", {"bid": bid, "value": _text(rng, screen)})
    return Action("click", {"bid": bid})


def android(rng: Random, episode: Episode) -> Action:
    screen, roll = _latest(episode), rng.random()
    at = _pick(rng, screen)
    if at is None or roll < 0.1:
        return Action("navigate_back", {})
    if roll < 0.17:
        return Action("scroll", {"direction": rng.choice(("down", "down", "up"))})
    index = _id(rng, screen.nodes[at])
    if roles.is_field(screen.nodes[at]):
        return Action("input_text", {"index": index, "text": _text(rng, screen)})
    return Action("long_press" if roll < 0.21 else "click", {"index": index})


def desktop(rng: Random, episode: Episode) -> Action:
    screen, roll = _latest(episode), rng.random()
    at = _pick(rng, screen)
    typing = any(roles.is_field(node) and roles.holds_focus(node) for node in screen.nodes)
    if typing and roll < 0.35:
        return Action("pyautogui", {"code": f"pyautogui.write({_text(rng, screen)!r})"})
    if at is None or roll > (0.85 if typing else 0.95):
        return Action("pyautogui", {"code": f"pyautogui.press({rng.choice(_KEYS).lower()!r})"})
    node = screen.nodes[at]
    if (box := node.box) and rng.random() < 0.5:
        return Action("pyautogui", {"code": f"pyautogui.click({box[0] + box[2] // 2}, {box[1] + box[3] // 2})"})
    return Action("click", {"bid": _id(rng, node)})


def _latest(episode: Episode) -> Screen:
    texts = (*(step.observation for step in reversed(episode.steps)), episode.initial_observation or "")
    return next((screen for text in texts if (screen := split(text)[1])), Screen(()))


def _pick(rng: Random, screen: Screen) -> int | None:
    """An element to act on. Like a person, it favours controls, and an open menu or dialog over what lies behind."""
    nodes, above = screen.nodes, parents(screen.nodes)
    raised: list[bool] = []
    weights = []
    for node, parent in zip(nodes, above, strict=True):
        holder = roles.kind(nodes[parent]) if parent >= 0 else ""
        raised.append(parent >= 0 and (raised[parent] or holder in ("dialog", "menu")))
        weight = 2.0 if roles.is_field(node) else 1.0 if roles.is_control(node) else 0.05
        if node.id is None or roles.is_disabled(node) or (node.role in roles.OPTIONS and holder == "combobox"):
            weight = 0
        weights.append(weight * (10 if raised[-1] else 1))
    return rng.choices(range(len(nodes)), weights)[0] if any(weights) else None


def _id(rng: Random, node: Node) -> str | None:
    return str(rng.randrange(9000, 9999)) if rng.random() < _MISTAKES else node.id


def _text(rng: Random, screen: Screen) -> str:
    """Something to type. A page often quotes what it wants."""
    quoted = [part for node in screen.nodes for part in node.name.split('"')[1::2] if part]
    if quoted and rng.random() < 0.5:
        return rng.choice(quoted)
    if rng.random() < 0.2:
        return str(rng.randrange(1000))
    return " ".join(rng.sample(_WORDS, rng.choice((1, 1, 2, 3))))
