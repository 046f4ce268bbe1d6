"""Recorded gestures with their outcomes, and finding the ones that are most like a given gesture."""

import math
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property, lru_cache
from heapq import nlargest

from simlayer.core.records import Episode, Step
from simlayer.domains.gui import local, menus, roles
from simlayer.domains.gui.actions import Gesture, readable_gestures
from simlayer.domains.gui.align import Nodes
from simlayer.domains.gui.edit import Edit, derive
from simlayer.domains.gui.local import ScreenConventions
from simlayer.domains.gui.replies import split
from simlayer.domains.gui.rewrite import ActionTexts
from simlayer.domains.gui.tree import Screen, end_of, parents
from simlayer.domains.gui.visit import Visit, label, leaves, verb

_POOL = 48  # the cases that are weighed against each other
_LEAST_GAIN = 1.0  # in cases; a feature that explains less may do so by chance
_SHARPNESS = 6.0  # how much a difference counts that has always gone with another outcome


class GestureContext:
    """A gesture, with the screen and the element that it is made on."""

    def __init__(self, conventions: ScreenConventions, visit: Visit, gesture: Gesture) -> None:
        self.conventions, self.visit, self.gesture = conventions, visit, gesture
        self.screen, self.at, self.verb = visit.screen, visit.locate(gesture), verb(gesture)
        nodes = self.screen.nodes
        self.node = None if self.at is None else nodes[self.at]
        # A point on a screen that does not say where its elements are.
        self.blind = gesture.point if gesture.point and self.at is None and not any(n.box for n in nodes) else None
        self.role = "" if self.node is None else self.node.role
        self.name = "" if self.at is None else label(nodes, self.at)
        self.text = "" if gesture.kind == "scroll" else ", ".join(gesture.options) or gesture.text
        self.name = self.text if gesture.kind == "open" else self.name
        self.given = ActionTexts(self.text or self.name, (self.node and self.node.value) or "")
        self.subject: Mapping[str, object] = {}  # the item of a list that the gesture is about
        self.last = _name_kind("".join(visit.recent[-1:]))
        self.filled = frozenset(name for name, value in visit.fields.items() if value)
        self.lines, self.shapes = _contents(self.screen)
        self.path, self.rank = _path_and_rank(self.screen, self.at)
        if self.covered:  # the element is out of reach, so it does not matter which it is
            self.role, self.name, self.path, self.rank = "", "", (), 0
        self.marks = frozenset[Hashable]() if self.at is None or self.covered else _marks(nodes, self.at)

    @cached_property
    def covered(self) -> bool:
        return self.conventions.platform.menus and menus.is_covered(self.screen.nodes, self.at)

    @cached_property
    def entered(self) -> Nodes:
        """The screen once the gesture has acted on its own element."""
        at, selected = None if self.covered else self.at, self.visit.all_selected
        return local.apply(self.conventions, self.screen.nodes, self.gesture, at, all_selected=selected)

    @cached_property
    def local(self) -> tuple[Nodes, int | None]:
        """The screen as the local rules leave it, and where the gesture's element then is."""
        nodes, conventions = self.entered, self.conventions
        if not conventions.platform.menus or not (closing := menus.find_closed_menus(nodes, self.gesture, self.at)):
            return nodes, self.at
        gone = menus.shut(nodes, closing)
        places = [at for at in range(len(nodes)) if at not in gone]
        nodes = tuple(conventions.switch(nodes[at], "selected", False) if at in closing else nodes[at] for at in places)
        if self.node is None or roles.kind(self.node) != "menu" or self.covered or closing[0] == self.at:
            nodes = conventions.focusing(nodes, local.last_holder(nodes, self.visit.focus))
        return nodes, places.index(self.at) if self.at in places else None

    def leading_to(self, screen: Screen) -> Visit:
        """Where the episode is after this gesture, if it results in `screen`."""
        enters = self.node is not None and (roles.is_toggle(self.node) or self.gesture.kind in ("fill", "select"))
        return self.visit.after(self.gesture, screen, self.screen.showing(self.entered) if enters else self.screen)

    @cached_property
    def features(self) -> frozenset[Hashable]:
        """All that the outcome might depend on."""
        nodes, recent = self.screen.nodes, self.visit.recent
        found: set[Hashable] = {("name", self.name), ("role", self.role), ("path", self.path), ("rank", self.rank)}
        found |= {("text", self.text), ("form", _form(self.text)), ("name form", _form(self.name))}
        found |= {*self.filled, *self.lines, *self.shapes, *self.marks}
        found |= {(age, done) for age, done in enumerate(reversed(recent))}
        found |= {(age, _name_kind(done)) for age, done in enumerate(reversed(recent))}
        found |= {("focus", nodes[at].role, at == self.at) for at in local.find_focused(nodes)}
        found |= {("filled", name, _form(str(value))) for name, value in self.visit.fields.items()}
        found |= {("shows", node.role, _form(node.value)) for node in nodes if node.value}
        # A page often names the right choice, or the text that it wants.
        prose = [node.name or node.value or "" for node in nodes if not roles.is_control(node)]
        prose = [text for text in prose if " " in text]
        mentioned = {"name": self.name, "text": self.text}
        mentioned |= {
            str(n): key if value is True else value or "" for n, (key, value) in enumerate(self.visit.fields.items())
        }
        found |= {
            ("mentioned", key) for key, word in mentioned.items() if word and any(word in t != word for t in prose)
        }
        return frozenset(found)

    def nearness(self, other: "GestureContext") -> float:
        """The logarithm of a weight: 0 for the same gesture in the same situation, and below that for any other."""
        if self.gesture.kind == "open":  # where one comes from hardly matters
            return -8.0 * (self.text != other.text) - 0.1 * (self.lines != other.lines)
        lines, shapes = _overlap(self.lines, other.lines), _overlap(self.shapes, other.shapes)
        apart = math.dist(self.blind, other.blind) if self.blind and other.blind else 0
        return -(
            min(12.0, apart / 20)
            + 6.0 * (self.covered != other.covered)
            + 4.0 * (self.role != other.role)
            + 1.5 * (self.name != other.name)
            + 1.0 * (self.name.partition(" ")[0] != other.name.partition(" ")[0])
            + 1.5 * (1 - _overlap(self.filled, other.filled))
            + 1.0 * (self.path != other.path)
            + (0.5 if self.name else 2.5) * (self.rank != other.rank)
            + 2.0 * (self.marks != other.marks)
            + 0.5 * (self.text != other.text)
            + 3.0 * (1 - lines)
            + 3.0 * (1 - shapes)
            + 0.5 * (self.last != other.last)
            + 0.3 * (self.visit.recent[-1:] != other.visit.recent[-1:])
        )


class Case(GestureContext):
    """A recorded gesture, and what came of it."""

    def __init__(
        self, conventions: ScreenConventions, visit: Visit, gesture: Gesture, step: Step, after: Screen, episode: int
    ) -> None:
        super().__init__(conventions, visit, gesture)
        self.step, self.after, self.episode = step, after, episode
        self.message, shown = split(step.observation)
        self.shows = shown is not None
        self.failed = step.reply.failed or self.message.startswith("### Error")
        self.leaves = (
            not self.screen.nodes or (gesture.kind == "open" and not self.failed) or leaves(self.screen, after)
        )

    @cached_property
    def edit(self) -> Edit:
        """What the local rules left for the program to do."""
        start, at = (self.screen.nodes, self.at) if self.failed else self.local
        return derive(self.conventions, start, self.after.nodes, at, self.given, self.visit.focus, whole=self.leaves)


def steps_of(action_gestures: Sequence[Gesture]) -> Sequence[Gesture]:
    """The gestures without their waits, which change nothing. An action that only waits keeps one."""
    return [gesture for gesture in action_gestures if gesture.kind != "wait"] or action_gestures[-1:]


def transitions(conventions: ScreenConventions, episode: Episode, first: str, number: int) -> Iterator[Case]:
    """The cases in a recorded episode that began on the screen `first`. `number` identifies the episode."""
    visit = Visit.at(first)
    steps = [step for step in episode.steps if step.took_place]
    for at, step in enumerate(steps):
        if not (planned := steps_of(readable_gestures(step.performed))) or planned[-1].shows_part:
            continue
        *early, last = planned
        plain = not any(gesture.unread for gesture in planned)
        for gesture in early:
            move = GestureContext(conventions, visit, gesture)
            plain &= local.covers(move.screen.nodes, gesture, move.at)
            visit = move.leading_to(move.screen.showing(move.local[0]))
        move, after = GestureContext(conventions, visit, last), split(step.observation)[1]
        after = after or (visit.screen if step.reply.failed else _screen_asked_for(steps[at + 1 : at + 2]))
        plain &= after is not None or local.covers(move.screen.nodes, last, move.at)
        case = Case(conventions, visit, last, step, after or move.screen.showing(move.local[0]), number)
        if step.is_truth and plain:
            yield case
        if case.shows or not case.failed:
            visit = case.leading_to(case.after)


def _screen_asked_for(following: Sequence[Step]) -> Screen | None:
    """The screen in the next step, if that only asks for it. Some servers send none with an action's reply."""
    for step in following:
        if step.tool in ("browser_snapshot", "noop") and any(not g.shows_part for g in readable_gestures(step.action)):
            return split(step.observation)[1]
    return None


def nearest(cases: Iterable[Case], move: GestureContext) -> dict[Case, float]:
    """The nearest cases, with weights."""
    scored = nlargest(_POOL, ((move.nearness(case), case) for case in cases), key=lambda pair: pair[0])
    return {case: math.exp(score) for score, case in scored}


def reweigh(weights: dict[Case, float], outcomes: Mapping[Case, Hashable], move: GestureContext) -> dict[Case, float]:
    """Lower the weight of each case that differs from `move` in a feature which decides the outcome."""
    cases = list(weights)
    groups: dict[Hashable, int] = {}
    masks: dict[Hashable, int] = {}
    for bit, case in enumerate(cases):
        groups[outcomes[case]] = groups.get(outcomes[case], 0) | 1 << bit
        for feature in case.features ^ move.features:
            masks[feature] = masks.get(feature, 0) | 1 << bit
    penalties = [0.0] * len(cases)
    left = (1 << len(cases)) - 1
    splits = sorted(set(masks.values()))
    # As down one branch of a decision tree: the best feature first, then the best among the cases that it leaves.
    for _ in range(3):
        impurity = _impurity(left, groups)
        scored = [
            (impurity - _impurity(left & m, groups) - _impurity(left & ~m, groups), m) for m in splits if left & ~m
        ]
        gain, mask = max(scored, default=(0.0, 0))
        if gain < _LEAST_GAIN:
            break
        for bit in range(len(cases)):
            penalties[bit] += _SHARPNESS * gain / (impurity + 1) * (mask >> bit & 1)
        left &= ~mask
    return {case: weights[case] * math.exp(-penalty) for case, penalty in zip(cases, penalties, strict=True)}


def _impurity(members: int, groups: dict[Hashable, int]) -> float:
    """How many of these cases one would get wrong by drawing an outcome from among them."""
    size = members.bit_count()
    return size - sum((members & group).bit_count() ** 2 for group in groups.values()) / size if size else 0.0


@lru_cache(maxsize=512)
def _contents(screen: Screen) -> tuple[frozenset[Hashable], frozenset[Hashable]]:
    """What a screen says, and how it is built."""
    lines = {(node.role, node.name, node.value, node.has("checked") or node.has("selected")) for node in screen.nodes}
    counts = Counter((node.depth, node.role) for node in screen.nodes)
    shapes = {(*shape, n) for shape, count in counts.items() for n in range(count.bit_length())}
    return frozenset(lines), frozenset(shapes)


def _marks(nodes: Nodes, at: int) -> frozenset[Hashable]:
    """An element's state, and what kinds of element it holds."""
    props = {prop for prop in nodes[at].props if prop[0] not in ("box", "url", "focused", "active")}
    return frozenset({*props, *(("holds", node.role) for node in nodes[at + 1 : end_of(nodes, at)])})


def _path_and_rank(screen: Screen, at: int | None) -> tuple[tuple[str, ...], int]:
    """The roles of an element's ancestors, and how many elements of its role and depth come before it."""
    if at is None:
        return (), 0
    nodes, above, path = screen.nodes, parents(screen.nodes), []
    rank = sum((node.role, node.depth) == (nodes[at].role, nodes[at].depth) for node in nodes[:at])
    while (at := above[at]) >= 0:
        path.append(nodes[at].role)
    return tuple(path), rank


def _overlap(one: frozenset[Hashable], other: frozenset[Hashable]) -> float:
    shared = len(one & other)
    return shared / (len(one) + len(other) - shared) if one or other else 1.0


def _name_kind(done: str) -> str:
    """Whether an earlier gesture's element was named by a number, by a sign, or otherwise."""
    form = _form(done.partition(": ")[2])
    return "word" if "a" in form or not form else "number" if "0" in form else "sign"


@lru_cache(maxsize=4096)
def _form(text: str) -> str:
    """The kinds of character in a text: `12.5` and `0.75` have the same form."""
    return "".join(sorted({"0" if char.isdigit() else "a" if char.isalpha() else char for char in text[:80]}))
