"""The next screen: the local rules, and then what the nearest recorded changes agree on."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Sequence
from functools import cached_property

from msgspec import Struct
from msgspec.structs import replace

from simlayer.core.records import Episode, Source
from simlayer.core.screen import Dialect
from simlayer.domains.gui import ids, local, recall, roles
from simlayer.domains.gui.align import Nodes
from simlayer.domains.gui.cases import Case, Move, nearest, reweigh, transitions
from simlayer.domains.gui.edit import Choose, Slot, Transfer, derive
from simlayer.domains.gui.local import Habits
from simlayer.domains.gui.platform import Platform
from simlayer.domains.gui.replies import split, without_code
from simlayer.domains.gui.rewrite import Rewrite, translator
from simlayer.domains.gui.tree import Screen, parse
from simlayer.domains.gui.visit import leaves

_VOTERS = 8
_LOCAL_WEIGHT = 0.01  # of the local rules alone, beside the cases, for a gesture that they cover
_RULE = 0.5  # the confidence from which an analogy is a rule, and no longer a guess


class Outcome(Struct, frozen=True):
    screen: Screen
    message: str = ""  # what the reply says before the screen
    failed: bool = False
    shows: bool = True  # whether the reply holds the screen
    source: Source = "rule"
    confidence: float = 1.0


class Predictor:
    def __init__(self, episodes: Sequence[tuple[Episode, str]], platform: Platform) -> None:
        """Each episode comes with its first screen."""
        self._episodes, self._platform = episodes, platform
        texts = dict.fromkeys(
            t for e, first in episodes for t in (first, *(s.observation for s in e.steps if s.is_truth))
        )
        self._screens = [screen for text in texts if (screen := split(text)[1])]
        self._habits: dict[Dialect, Habits] = {}

    def habits(self, screen: Screen) -> Habits:
        dialect = (screen if screen.nodes or not self._screens else self._screens[0]).dialect
        if dialect not in self._habits:
            known = [each for each in self._screens if each.dialect == dialect]
            self._habits[dialect] = Habits(known or [screen], dialect, self._platform)
        return self._habits[dialect] if self._screens else Habits([screen], dialect, self._platform)

    @cached_property
    def cases(self) -> dict[str, list[Case]]:
        """By verb. Those on an element that was not there are under `missing`."""
        found: dict[str, list[Case]] = {}
        for number, (episode, first) in enumerate(self._episodes):
            for case in transitions(self.habits(parse(first) if first else Screen(())), episode, first, number):
                missing = case.gesture.target is not None and case.at is None
                found.setdefault("missing" if missing else case.verb, []).append(case)
        return found

    @cached_property
    def _all(self) -> list[Case]:
        return [case for cases in self.cases.values() for case in cases]

    @cached_property
    def _id_style(self) -> ids.Style:
        return ids.style_of((case.visit.top, case.screen.nodes, case.after.nodes) for case in self._all)

    @cached_property
    def _entrances(self) -> list[Case]:
        onward = (case for case in self._all if case.leaves and case.screen.nodes and case.gesture.kind != "back")
        return [case for case in onward if not case.visit.steps_back_to(case.after)]

    def predict(self, move: Move) -> Outcome:
        weights = nearest(self.cases.get(move.verb, ()), move)
        if same := [c for c in self.cases.get(move.verb, ()) if _same_history(c, move)]:
            counts = Counter(case.step.observation for case in same)
            case = max(same, key=lambda case: counts[case.step.observation])
            return _as_recorded(case, round(counts[case.step.observation] / (len(same) + 0.02), 3))
        if not move.screen.nodes and move.gesture.kind == "wait":
            return Outcome(move.screen, "Nothing is open yet.", shows=False, confidence=0.5)
        choose = _chooser(weights)
        weights = _informative(weights, move)
        outlines = {case: (case.failed, self._returns(case), case.edit.outline(choose)) for case in weights}
        weights = reweigh(weights, dict(outlines), move)
        choose = _chooser(weights)
        votes = [
            (self._by_analogy(case, move, choose), weights[case], case)
            for case in sorted(weights, key=weights.__getitem__, reverse=True)[:_VOTERS]
        ]
        own, covered = self._by_rule(move)
        inert = move.node is not None and not roles.is_control(move.node)
        ballots = [(outcome, weight) for outcome, weight, _ in votes] + [
            (own, _LOCAL_WEIGHT if covered or inert else 1e-9)
        ]
        winner, share = _consensus(move.screen, ballots)
        agreeing = [case for outcome, _, case in votes if _key(outcome) == _key(winner)]
        by_rule = covered and _key(winner) == _key(own)
        share = round(share * _reliability(move, agreeing, by_rule=by_rule), 3)
        if not by_rule and all(c.leaves and c.name != move.name and not self._returns(c) for c in agreeing):
            share = round(share / 3, 3)  # where other links lead says little about this one
        for _, _, case in votes:
            if _same_situation(case, move) and _key(_as_recorded(case, 1)) == _key(winner):
                exact = case.screen.nodes == move.screen.nodes
                return _as_recorded(case, share) if exact else replace(winner, source="recording", confidence=share)
        trusted = share >= _RULE or by_rule
        return replace(winner, source="rule" if trusted else "guess", confidence=share)

    def _by_rule(self, move: Move) -> tuple[Outcome, bool]:
        """What the local rules say, and whether they are meant for this gesture."""
        screen, visit, kind = without_code(move.screen), move.visit, move.gesture.kind
        if problem := local.refusal(screen.nodes, move.gesture, move.at):
            return Outcome(screen, f"Error: {problem}", failed=True, shows=False), True
        if page := visit.in_history(kind):
            return Outcome(without_code(page)), True
        if kind == "open":
            known = (parse(text) for text in (visit.text, *reversed(visit.seen), visit.first) if text)
            if page := next((page for page in known if page.url == move.text), None):
                return Outcome(without_code(page)), True
        return Outcome(screen.showing(move.local[0])), move.covered or local.covers(screen.nodes, move.gesture, move.at)

    def _by_analogy(self, case: Case, move: Move, choose: Choose) -> Outcome:
        edit, base, returning = case.edit, move.screen, False
        nodes, at = (base.nodes, move.at) if case.failed else move.local
        if (steps := self._returns(case)) and (page := self._behind(move, steps)):
            was = self._behind(case, steps) or page
            edit = derive(case.habits, was.nodes, case.after.nodes, None, case.given, (), whole=False)
            nodes, at, base, returning = page.nodes, None, page, True
        transfer = Transfer(move.habits, edit, nodes, at, move.visit.focus)
        glossary = transfer.glossary(_typed_words(case, move))
        translate = glossary.translate
        made = transfer.make(move.given, glossary, choose)
        if made.new or made.renamed:
            made = recall.as_first_seen(move, case, made)
            made = recall.as_last_seen(move, made, self._varies, entries=not recall.forgets(case))
        restarts = case.leaves and self._id_style == "running" and ids.highest(case.after.nodes) <= case.visit.top
        nodes = ids.numbered(made.nodes, made.new, "recorded" if restarts else self._id_style, move.visit.top)
        screen = _framed(case, base, nodes, translate, returning=returning)
        own_id = translator({case.gesture.target or "": move.gesture.target or ""}, shortest=1)
        return Outcome(screen, translate(own_id(case.message)), case.failed, case.shows)

    def _varies(self, text: str) -> bool:
        return len(self._episodes) > 2 and len(self._sightings.get(text, ())) == 1

    @cached_property
    def _sightings(self) -> dict[str, set[int]]:
        """The episodes in which each text was on the screen."""
        found: dict[str, set[int]] = {}
        for episode, screen in {(case.episode, each) for case in self._all for each in (case.screen, case.after)}:
            for text in {node.name or node.value for node in screen.nodes}:
                found.setdefault(text or "", set()).add(episode)
        return found

    def _returns(self, case: Case) -> int:
        """How many pages back the case went, or 0."""
        if not case.leaves or case.gesture.kind == "open":
            return 0
        if case.visit.behind:
            return case.visit.steps_back_to(case.after)
        return int((page := self._behind(case, 1)) is not None and not leaves(page, case.after))

    def _behind(self, move: Move, steps: int) -> Screen | None:
        """The page so many steps back. Before the episode's start, it is the one from which recordings came here."""
        if move.screen.url is not None and move.gesture.kind == "back":
            return move.visit.in_history("back")
        if len(move.visit.behind) >= steps:
            return parse(move.visit.behind[-steps])
        return recall.entrance(self._entrances, move.screen) if steps == 1 else None


def _same_history(case: Case, move: Move) -> bool:
    return case.visit.trail == move.visit.trail and case.screen == move.screen and _same_situation(case, move)


def _same_situation(case: Case, move: Move) -> bool:
    return (case.at, case.text, case.lines) == (move.at, move.text, move.lines)


def _as_recorded(case: Case, confidence: float) -> Outcome:
    return Outcome(case.after, case.message, case.failed, case.shows, "recording", confidence)


def _typed_words(case: Case, move: Move) -> dict[str, str]:
    """What this episode entered where the recorded one entered something else."""
    mine = move.visit.fields
    words = {was: mine.get(name, case.visit.untouched.get(name)) for name, was in case.visit.fields.items()}
    found = {was: now for was, now in words.items() if was and isinstance(was, str) and isinstance(now, str)}
    return found | ({case.text: move.text} if case.text and case.gesture.kind != "open" else {})


def _chooser(weights: dict[Case, float]) -> Choose:
    """Of the ways that explain a change of text, picks the one that explains most of these cases."""
    support: dict[tuple[Slot, Rewrite], float] = defaultdict(float)
    for case, weight in weights.items():
        for slot, ways in case.edit.slots():
            for way in ways:
                support[slot, way] += weight
    return lambda slot, ways: max(ways, key=lambda way: support[slot, way])


def _reliability(move: Move, agreeing: Sequence[Case], *, by_rule: bool) -> float:
    """How far an undisputed analogy can be trusted. One from other elements needs several that agree."""
    witnesses = len({case.name if case.name != move.name else id(case) for case in agreeing}) + 2 * by_rule
    closeness = max((math.exp(move.nearness(case) / 2) for case in agreeing), default=0.0)
    doubt = 0.03 + 1.5 * (1 - max(closeness, 0.7 * by_rule))
    return witnesses / (witnesses + doubt)


def _informative(weights: dict[Case, float], move: Move) -> dict[Case, float]:
    """Count less the cases that changed nothing only because the screen already showed what the others set."""
    results = {
        (case.edit.start[i].role, getattr(case.edit.end[case.edit.kept[i]], part))
        for case in weights
        if (case.name, case.text) == (move.name, move.text)
        for (i, part), ways in case.edit.texts.items()
    } - _texts(move)
    moot = [case for case in weights if not case.edit.texts and case.name == move.name and results & _texts(case)]
    return {case: weight * (0.2 if case in moot else 1) for case, weight in weights.items()}


def _texts(move: Move) -> set[tuple[str, str]]:
    return {(node.role, node.value or node.name) for node in move.screen.nodes}


def _key(outcome: Outcome) -> Hashable:
    return outcome.message, tuple(node.but(id=None) for node in outcome.screen.nodes)


def _consensus(before: Screen, ballots: list[tuple[Outcome, float]]) -> tuple[Outcome, float]:
    """The outcome whose change overlaps most with the others', and the share of the weight that is for just that."""
    merged: dict[Hashable, tuple[Outcome, float]] = {}
    for outcome, weight in ballots:
        first, total = merged.get(key := _key(outcome), (outcome, 0.0))
        merged[key] = first, total + weight
    old = {node.but(id=None) for node in before.nodes}
    changes = [
        ({node.but(id=None) for node in outcome.screen.nodes} ^ old | ({outcome.message} - {""}), weight)
        for outcome, weight in merged.values()
    ]
    agreement = [
        sum(
            weight * (2 * len(mine & theirs) / (len(mine) + len(theirs)) if mine or theirs else 1)
            for theirs, weight in changes
        )
        for mine, _ in changes
    ]
    winner, weight = list(merged.values())[agreement.index(max(agreement))]
    return winner, weight / sum(weight for _, weight in ballots)


def _framed(case: Case, base: Screen, nodes: Nodes, translate: Callable[[str], str], *, returning: bool) -> Screen:
    """The nodes inside what the recorded reply had around its tree. The page's address changes only if it did there."""
    head = translate(case.after.head)
    if base.head and (returning or not case.leaves):
        for line in re.findall(r"^- Page (?:URL|Title): .*$", base.head, re.MULTILINE):
            start = line.partition(":")[0]
            if returning or start.endswith("URL") or case.after.title == case.screen.title:
                head = "\n".join(line if each.startswith(start) else each for each in head.split("\n"))
    like = case.after if case.leaves or not base.nodes or case.after.dialect == base.dialect else base
    return replace(like, nodes=nodes, head=head if like is case.after else base.head)
