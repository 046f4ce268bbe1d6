"""A made-up application, and recordings of it, for the starters of the web, android and os domains."""

from collections.abc import Callable, Iterator, Sequence
from importlib.resources import files
from random import Random

from msgspec import Struct, field

from simlayer.core.jsontext import JsonObject
from simlayer.core.records import Action, Episode, Step, Tool
from simlayer.domains.gui.actions import BadAction, Gesture
from simlayer.domains.gui.real import RealScreen
from simlayer.domains.gui.tree import parse
from simlayer.domains.starter import Starter
from simlayer.formats.screen_lines import flag_text, line

_WALKS, _STEPS = 20, 12
_ROW = 40  # pixels


class Element(Struct, frozen=True):
    """An element. `holds` names the text or the flag in the application's state that it shows and changes."""

    role: str
    name: str
    depth: int = 1
    holds: str | None = None
    options: Sequence[str] = ()
    sets: JsonObject = field(default_factory=dict)  # what a click on it changes
    disabled: bool = False
    url: str | None = None


class Application(Struct, frozen=True, kw_only=True):
    domain: str
    tools: Sequence[Tool]
    state: JsonObject  # `page` names the current screen
    view: Callable[[JsonObject], list[Element]]
    next_action: Callable[[Random, Episode], Action]
    # Tours that reach every screen. A stop is an element's name, to click it, or a name and the text to give it.
    tours: Sequence[Sequence[str | tuple[str, str]]]


def starter_for(application: Application) -> Starter:
    spec = files(f"simlayer.domains.{application.domain}").joinpath("starter.yaml").read_text(encoding="utf-8")
    return Starter(spec, {"screen": _ApplicationDriver(application).look()}, list(_recordings(application)))


def run_application(application: Application) -> RealScreen:
    return RealScreen(application.domain, application.tools, lambda: _ApplicationDriver(application), 10)


def action_on(domain: str, screen: str, stop: str | tuple[str, str]) -> Action:
    """The action for a stop of a tour. Of several elements with one name, it takes the last."""
    name, text = (stop, None) if isinstance(stop, str) else stop
    node = next(node for node in reversed(parse(screen).nodes) if node.name == name and node.id)
    if domain == "android":
        typed = {} if text is None else {"text": text}
        return Action("input_text" if typed else "click", {"index": node.id, **typed})
    if text is None:
        return Action("click", {"bid": node.id})
    tool, parameter = ("select_option", "options") if node.role == "combobox" else ("fill", "value")
    return Action(tool, {"bid": node.id, parameter: text})


def _recordings(application: Application) -> Iterator[Episode]:
    """Each tour, and then walks that follow part of one and explore on from there."""
    tours = application.tours
    for number in range(len(tours) + _WALKS):
        rng, tour = Random(number), tours[number % len(tours)]
        guided = len(tour) if number < len(tours) else rng.randrange(len(tour))
        with run_application(application) as environment:
            screen = environment.episode_fields["initial_observation"]
            episode = Episode(
                id=f"example-{number + 1}", domain=application.domain, initial_observation=screen, steps=[]
            )
            for done in range(guided + _STEPS * (number >= len(tours))):
                on_tour = done < guided
                action = (
                    action_on(episode.domain, screen, tour[done]) if on_tour else application.next_action(rng, episode)
                )
                reply = environment.step(action.tool, action.arguments)
                episode.steps.append(Step.of(action, reply))
                screen = reply.text
        yield episode


class _ApplicationDriver:
    """The `Driver` of an application. Elements are numbered from the top, and each has a row of the screen."""

    def __init__(self, application: Application) -> None:
        self._domain, self._view = application.domain, application.view
        self._state = dict(application.state)
        self._focus: str | None = None  # the `holds` of a field
        self._behind: list[str] = []

    def look(self) -> str:
        return "\n".join(self._lines())

    def perform(self, gesture: Gesture) -> None:
        part = self._under(gesture)
        key = (part and part.holds) or ""
        is_field = bool(part and not part.options and isinstance(self._state.get(key), str))
        if is_field:
            self._focus = key
        match gesture.kind:
            case "fill" if not is_field:
                raise BadAction("the element is not a text field")
            case "fill" | "type" if is_field:
                self._state[key] = self._state[key] * (gesture.kind == "type") + gesture.text
            case "press" if is_field and gesture.text == "Backspace":
                self._state[key] = self._state[key][:-1]
            case "select" if part and gesture.options[0] in part.options:
                self._state[key] = gesture.options[0]
            case "click" if isinstance(self._state.get(key), bool):
                self._state[key] = not self._state[key]
            case "click" if part and not part.disabled:
                self._change(part.sets)
            case "back" if self._behind:
                self._state["page"], self._focus = self._behind.pop(), None

    def close(self) -> None:
        pass

    def _under(self, gesture: Gesture) -> Element | None:
        parts = self._view(self._state)
        if gesture.target is None and gesture.point is None:
            typing = gesture.kind in ("fill", "type", "press")
            return next((part for part in parts if typing and part.holds and part.holds == self._focus), None)
        return parts[gesture.point[1] // _ROW if gesture.point else int(gesture.target or 0)]

    def _change(self, changes: JsonObject) -> None:
        if (page := changes.get("page", self._state["page"])) != self._state["page"]:
            trail = [*self._behind, self._state["page"]]
            self._behind, self._focus = trail[: trail.index(page)] if page in trail else trail, None
        self._state |= changes

    def _lines(self) -> Iterator[str]:
        for row, part in enumerate(self._view(self._state)):
            held = self._state.get(part.holds or "")
            yield line(
                part.depth,
                part.role,
                part.name,
                row or None,
                held if isinstance(held, str) else None,
                url=part.url,
                checked=flag_text(held) if isinstance(held, bool) else None,
                disabled=part.disabled,
                focused=part.holds is not None and part.holds == self._focus,
                box=(0, row * _ROW, 400, _ROW) if row and self._domain != "web" else None,
            )
            for option in part.options:
                yield line(part.depth + 1, "option", option, selected=flag_text(option == held))
