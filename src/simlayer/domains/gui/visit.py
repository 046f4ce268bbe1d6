"""Where an episode is: its screen, and what it remembers of the way there."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Self

import msgspec
from msgspec import Struct, field
from msgspec.structs import replace

from simlayer.core import jsontext
from simlayer.core.errors import InputError
from simlayer.core.jsontext import JsonObject
from simlayer.core.state import FrozenDict, freeze
from simlayer.domains.engine import NOTES
from simlayer.domains.gui import ids, menus, roles
from simlayer.domains.gui.actions import Gesture
from simlayer.domains.gui.lists.effects import Listing, Record
from simlayer.domains.gui.local import find_focused, focus_mark
from simlayer.domains.gui.tree import Screen, end_of, parse
from simlayer.formats.screen import Node

Fields = dict[str, str | bool]

SAME_PAGE = 0.6  # the likeness from which two screens are one page
_DEEPEST, _MOST_SEEN, _MOST_RECENT, _MOST_TYPED = 20, 16, 4, 200


class Obstacle(Struct, frozen=True, omit_defaults=True):
    """A fault that stands between the agent and the screen."""

    kind: str
    shown: str  # what the agent sees meanwhile
    left: int = 0  # the calls that loading still takes
    pending: tuple[str, JsonObject] | None = None  # the call whose result is loading
    wanted: dict[str, str] = field(default_factory=dict)  # what must be typed, by the field's name
    typed: dict[str, str] = field(default_factory=dict)


class Visit(Struct, frozen=True, kw_only=True, omit_defaults=True):
    text: str = ""
    fields: Fields = field(default_factory=dict)  # those of earlier screens too
    untouched: Fields = field(default_factory=dict)  # each field as it first appeared
    behind: tuple[str, ...] = ()  # the pages that Back leads to, nearest last
    ahead: tuple[str, ...] = ()
    seen: tuple[str, ...] = ()  # earlier screens, latest last
    recent: tuple[str, ...] = ()  # gestures, latest last
    focus: tuple[str, ...] = ()  # the elements that have had it, latest last
    typed: tuple[str, ...] = ()  # the texts that it has entered in fields, latest last
    listing: Listing | None = None  # the program's list, if the world has learned one
    top: int = 0  # the highest number in any id
    trail: str = ""  # a digest of the first screen and every gesture since
    first: str = ""
    pointer: tuple[int, int] | None = None
    all_selected: bool = False
    caret_moved: bool = False
    obstacle: Obstacle | None = None
    lost: str = ""  # a digest of the actions since one that could not be simulated, and may have changed the screen
    spared: bool = False  # whether the agent has just got past a fault

    @property
    def screen(self) -> Screen:
        return parse(self.text) if self.text else Screen(())

    @classmethod
    def at(cls, text: str) -> Self:
        nodes = parse(text).nodes
        focus = tuple(focus_mark(nodes[at]) for at in find_focused(nodes))
        fields, top, trail = fields_of(nodes), ids.highest(nodes), jsontext.digest(text)
        return cls(text=text, first=text, fields=fields, untouched=fields, focus=focus, top=top, trail=trail)

    @classmethod
    def of(cls, state: FrozenDict) -> Self:
        """The state's `screen` and `items` count over the notes, since a rule, a tool or a user may have set them."""
        text, notes = state.get("screen"), state.get(NOTES)
        text = text if isinstance(text, str) else ""
        try:
            visit = msgspec.convert(notes["gui"], cls) if isinstance(notes, dict) and "gui" in notes else cls.at(text)
        except msgspec.ValidationError as error:
            raise InputError(f"the state's {NOTES} are damaged ({error}); remove them") from None
        visit = replace(visit, listing=visit.listing and with_items(visit.listing, state))
        return visit if text == visit.shown else replace(visit, text=text, obstacle=None)

    @property
    def shown(self) -> str:
        return self.obstacle.shown if self.obstacle else self.text

    def into(self, state: FrozenDict) -> FrozenDict:
        screen = parse(self.shown)
        public = {"screen": self.shown, "url": screen.url, "title": screen.title, "fields": self.fields}
        notes = replace(self, listing=self.listing and replace(self.listing, items=()))
        items = {"items": list(self.listing.items)} if self.listing else {}
        result: FrozenDict = freeze({**state, **public, **items, NOTES: {"gui": msgspec.to_builtins(notes)}})
        return result

    def locate(self, gesture: Gesture) -> int | None:
        """The position of the element that a gesture lands on."""
        screen = self.screen
        if gesture.target is not None:
            at = screen.meant(gesture.target)
            box = screen.nodes[at].box if at is not None and gesture.kind == "click" else None
            over = box and menus.item_at(screen, box[0] + box[2] // 2, box[1] + box[3] // 2)
            return over or at
        if point := gesture.point or (self.pointer if gesture.kind == "click" else None):
            return menus.item_at(screen, *point) or screen.at(*point)
        return next(reversed(find_focused(screen.nodes)), None) if gesture.kind in ("fill", "type", "press") else None

    def understands(self, gesture: Gesture) -> bool:
        """False for a selector, arguments that are not simulated, an edit within a text, or a wait that is not over."""
        if gesture.unread or gesture.shows_part or (gesture.by_selector and self.locate(gesture) is None):
            return False
        if self._edits_mid_text(gesture):
            return False
        wanted, unwanted = (text.casefold() for text in gesture.awaited)
        if not wanted and not unwanted:
            return True
        said = "\n".join(f"{node.name}\n{node.value or ''}" for node in self.screen.nodes).casefold()
        return wanted in said and not (unwanted and unwanted in said)

    def _edits_mid_text(self, gesture: Gesture) -> bool:
        """The local rules keep the caret at the end of a field."""
        edits = gesture.kind == "press" and (len(gesture.text) == 1 or gesture.text in ("Backspace", "Delete", "Space"))
        if not self.caret_moved or not (edits or gesture.kind == "type") or (at := self.locate(gesture)) is None:
            return False
        return roles.is_field(node := self.screen.nodes[at]) and bool(node.value)

    def _moves_caret(self, gesture: Gesture) -> bool:
        """Whether the caret may be short of the end after a gesture."""
        if gesture.kind != "press":
            return self.caret_moved and gesture.kind not in ("fill", "click", "open")
        at_end = gesture.text in ("End", "Tab", "Control+a", "Meta+a")
        return gesture.text.endswith(("Home", "ArrowLeft")) or (self.caret_moved and not at_end)

    def after(self, gesture: Gesture, screen: Screen, left: Screen) -> Self:
        """`left` is this screen as the gesture left it, with an entry that `screen` may no longer show."""
        old, at, text = self.screen, self.locate(gesture), screen.text
        fields = self.fields | (fields_of(left.nodes) if left is not old else {}) | fields_of(screen.nodes)
        holders = [focus_mark(screen.nodes[place]) for place in find_focused(screen.nodes)]
        if gesture.kind == "wait" and text == self.text:
            return self
        fields |= {key: was for key, was in self.fields.items() if was and is_masked(fields[key])}
        if gesture.kind == "fill" and at is not None and is_masked(fields.get(name := field_name(old.nodes, at))):
            fields[name] = gesture.text
        entered = fields.get(field_name(old.nodes, at)) if at is not None and gesture.kind == "type" else None
        entries = (gesture.text, entered) if gesture.kind in ("fill", "type") else ()
        typed = dict.fromkeys(each.strip() for each in entries if isinstance(each, str) and each.strip())
        behind, ahead = self.behind, self.ahead
        if self.text and leaves(old, screen):
            if (steps := self.steps_back_to(screen)) and (gesture.kind == "back" or screen.url is None):
                behind, ahead = behind[:-steps], (*ahead, self.text)[-_DEEPEST:]
            else:
                behind, ahead = (*behind, left.text)[-_DEEPEST:], ahead[:-1] if gesture.kind == "forward" else ()
        done = f"{verb(gesture)}: {'' if at is None else label(old.nodes, at)[:40]}"
        return replace(
            self,
            text=text,
            fields=fields,
            untouched=fields | self.untouched,
            behind=behind,
            ahead=ahead,
            seen=(*(each for each in self.seen if each != self.text), left.text)[-_MOST_SEEN:],
            recent=(*self.recent, done)[-_MOST_RECENT:],
            typed=(*(each for each in self.typed if each not in typed), *typed)[-_MOST_TYPED:],
            trail=jsontext.digest([self.trail, verb(gesture), at, gesture.text, list(gesture.options)]),
            focus=(*(each for each in self.focus if each not in holders), *holders)[-_MOST_SEEN:],
            top=max(self.top, ids.highest(screen.nodes)),
            spared=False,
            caret_moved=self._moves_caret(gesture),
            pointer=gesture.point or self.pointer,
            all_selected=gesture.text in ("Control+a", "Meta+a") if gesture.kind == "press" else gesture.count == 3,
        )

    def in_history(self, kind: str) -> Screen | None:
        """Where Back or Forward leads. A browser skips the screens that had no address of their own."""
        pages, url = {"back": self.behind, "forward": self.ahead}.get(kind, ()), self.screen.url
        return next((page for page in map(parse, reversed(pages)) if url is None or page.url != url), None)

    def steps_back_to(self, screen: Screen) -> int:
        """How many times Back must be pressed to get to this page, or 0."""
        return next((n for n, text in enumerate(reversed(self.behind), 1) if not leaves(parse(text), screen)), 0)


def with_items(listing: Listing, state: FrozenDict) -> Listing | None:
    """The list with the state's `items`. `None` if those are not records of texts and flags."""
    try:
        items = msgspec.convert(state.get("items"), tuple[Record, ...])
    except msgspec.ValidationError:
        return None
    return replace(listing, items=items, current=listing.current if (listing.current or 0) < len(items) else None)


def leaves(old: Screen, new: Screen) -> bool:
    """Whether `new` is another page."""
    if old.url != new.url:
        return True
    was, now = ({(node.role, node.name) for node in each.nodes if "menu" not in node.role} for each in (old, new))
    shared = len(was & now)
    return 2 * shared < SAME_PAGE * (len(was) + len(now)) and shared < 0.8 * min(len(was), len(now))


def verb(gesture: Gesture) -> str:
    """Gestures with different verbs tell nothing about each other."""
    if gesture.kind == "click":
        return f"click {gesture.button} {gesture.count}"
    return (
        f"{gesture.kind} {gesture.text}" if gesture.kind in ("press", "scroll") and gesture.text[1:] else gesture.kind
    )


def label(nodes: Sequence[Node], at: int) -> str:
    """An element's name, or else the first text inside it."""
    inside = nodes[at : end_of(nodes, at)] if not roles.is_field(nodes[at]) else nodes[at : at + 1]
    return next((text for node in inside if (text := text_of(node))), "")


def fields_of(nodes: Sequence[Node]) -> Fields:
    """What has been typed, ticked and chosen. A name that repeats is numbered from its second use: `Name 2`."""
    found: Fields = {}
    for at, name in field_names(nodes).items():
        node = nodes[at]
        chosen = [each.name for each in nodes[at + 1 : end_of(nodes, at)] if each.has("selected")]
        found[name] = node.has("checked") if roles.is_toggle(node) else node.value or ", ".join(chosen)
    return found


def field_names(nodes: Sequence[Node]) -> Mapping[int, str]:
    """A field with no name takes the text before it."""
    names: dict[int, str] = {}
    before, inside, uses = "", 0, Counter[str]()
    for at, node in enumerate(nodes):
        if roles.kind(node) in ("textbox", *roles.LISTS) or roles.is_field(node) or roles.is_toggle(node):
            name = node.name.strip() or before or node.role
            uses[name] += 1
            names[at], inside = name if uses[name] == 1 else f"{name} {uses[name]}", end_of(nodes, at)
        elif at >= inside and 0 < len(text := text_of(node).strip().rstrip(":")) <= 40 and node.depth:
            before = text
    return names


def field_name(nodes: Sequence[Node], at: int) -> str:
    return field_names(nodes).get(at, "")


def is_masked(value: object) -> bool:
    """Whether this is how a password is shown."""
    return isinstance(value, str) and len(set(value)) == 1 and value[0] in "•●"


def text_of(node: Node) -> str:
    """What an element says. Playwright writes plain text where others write a field's value."""
    return node.name or ("" if roles.is_field(node) or node.role.startswith("/") else node.value or "")
