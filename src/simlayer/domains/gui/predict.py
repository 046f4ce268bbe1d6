"""The next screen: what the local rules and the nearest recorded changes agree on."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Sequence

from msgspec.structs import replace

from simlayer.domains.gui import addresses, doubts, local, roles
from simlayer.domains.gui.analogy import Prediction, by_analogy, return_to
from simlayer.domains.gui.cases import Case, GestureContext, nearest, reweigh
from simlayer.domains.gui.edit import Choose, Slot
from simlayer.domains.gui.library import ScreenIndex
from simlayer.domains.gui.replies import without_code
from simlayer.domains.gui.rewrite import Rewrite, translator
from simlayer.domains.gui.tree import Screen, parse

_VOTERS = 8
_DISSENT = 0.1  # the share of a vote from which a text is disputed
_LOCAL_WEIGHT = 0.01  # of the local rules alone, beside the cases, for a gesture that they cover
_BY_ENTER = 0.8  # the chance that Enter in a field does what the next button does
_BACK_IN_AN_APP = 0.55  # on the development apps, Back led to the expected screen about half the time
RULE = 0.5  # the confidence from which an analogy is a rule, and no longer a guess


def predict(
    library: ScreenIndex,
    move: GestureContext,
    cases: Sequence[Case] | None = None,
    finish: Callable[[Screen], Screen] = lambda screen: screen,
) -> Prediction:
    """Only `cases` vote, if they are given. Each screen that is voted for goes through `finish` first."""
    if move.gesture.target is not None and move.at is None:
        return _no_such_element(library, move)
    if recorded := as_recorded_after_same_history(library, move):
        return recorded
    cases = library.cases.get(move.verb, ()) if cases is None else cases
    if not move.screen.nodes and move.gesture.kind == "wait":
        return Prediction(move.screen, "Nothing is open yet.", shows=False, source="guess", confidence=0.4)
    if (click := addresses.find_submit_click(move)) and not any(case.name == move.name for case in cases):
        sent = predict(library, click)
        if addresses.differ(move.screen, sent.screen):  # the button sends a form, and so does Enter
            return rated(sent, _BY_ENTER * sent.confidence)
    if move.gesture.kind == "click" and _loaded(library, move):
        cases = [case for case in cases if addresses.destination(case) == addresses.destination(move)]
    return _by_vote(library, move, _weighed(library, move, nearest(cases, move)), finish)


def as_recorded_after_same_history(library: ScreenIndex, move: GestureContext) -> Prediction | None:
    if not (same := [case for case in library.cases.get(move.verb, ()) if _same_history(case, move)]):
        return None
    counts = Counter(case.step.observation for case in same)
    case = max(same, key=lambda case: counts[case.step.observation])
    return _as_recorded(case, round(counts[case.step.observation] / (len(same) + 0.02), 3))


def rated(prediction: Prediction, confidence: float) -> Prediction:
    return replace(prediction, source="rule" if confidence >= RULE else "guess", confidence=round(confidence, 3))


def _no_such_element(library: ScreenIndex, move: GestureContext) -> Prediction:
    screen, id = without_code(move.screen), move.gesture.target or ""
    for case in nearest((case for case in library.cases.get("missing", ()) if case.failed), move):
        message = translator({case.gesture.target or "": id}, shortest=1)(case.message)
        return Prediction(screen, message, failed=True, shows=case.shows, confidence=0.99)
    refused = Prediction(
        screen, move.conventions.platform.missing.format(id=id), failed=True, shows=False, confidence=0.9
    )
    return refused if screen.nodes else replace(refused, source="guess", confidence=0.1)  # it may be one not read


def _weighed(library: ScreenIndex, move: GestureContext, near: dict[Case, float]) -> dict[Case, float]:
    choose = _chooser(near)
    outlines = {case: (case.failed, library.steps_back(case), case.edit.outline(choose)) for case in near}
    weights = reweigh(_informative(near, move), outlines, move)
    # Cases of other elements may crowd out the feature that matters here, so this element's own are weighed again.
    own = {case: weight for case, weight in weights.items() if (case.role, case.name) == (move.role, move.name)}
    return weights | reweigh(own, outlines, move) if len(own) < len(weights) else weights


def _by_vote(
    library: ScreenIndex, move: GestureContext, weights: dict[Case, float], finish: Callable[[Screen], Screen]
) -> Prediction:
    choose, voters = _chooser(weights), sorted(weights, key=weights.__getitem__, reverse=True)[:_VOTERS]
    votes = {case: by_analogy(library, case, move, choose) for case in voters}
    own, covered = _by_rule(library, move)
    votes = {case: replace(vote, screen=finish(vote.screen)) for case, vote in votes.items()}
    own = replace(own, screen=finish(own.screen))
    on_nothing = move.gesture.point is not None and move.blind is None
    inert = on_nothing if move.node is None else not roles.is_control(move.node)
    plausible = covered or inert or _loaded(library, move)
    ballots = [(outcome, weights[case]) for case, outcome in votes.items()]
    winner, share = _consensus(move.screen, [*ballots, (own, _LOCAL_WEIGHT if plausible else 1e-9)])
    winner, key = replace(winner, disputed=_disputed(winner, ballots)), _key(winner)
    agreeing = [case for case in voters if _key(votes[case]) == key]
    # A server's remarks on an action that worked, such as the code that it ran, are not the rules' business.
    by_rule = covered and _key(own if own.failed or winner.failed else replace(own, message=winner.message)) == key
    if not by_rule and all(
        case.leaves and case.name != move.name and not library.steps_back(case) for case in agreeing
    ):
        share /= 3  # where other links lead says little about this one
    if move.blind and all(case.blind != move.blind for case in agreeing):
        share /= 3  # nothing says what lies at this point
    if move.conventions.platform.touch:
        share *= _on_a_phone(move, agreeing)
    confidence = round(share * _reliability(move, agreeing, by_rule=by_rule), 3)
    if not by_rule and (most := doubts.most_confidence(library, move, winner.screen, agreeing)) < confidence:
        if most < RULE:
            return rated(winner, most)
        confidence = most
    for case in voters:
        if _same_situation(case, move) and _key(recorded := _as_recorded(case, confidence)) == key:
            recorded = replace(recorded, disputed=winner.disputed)
            return recorded if case.screen == move.screen else replace(recorded, screen=winner.screen)
    return replace(winner, source="rule" if by_rule or confidence >= RULE else "guess", confidence=confidence)


def _by_rule(library: ScreenIndex, move: GestureContext) -> tuple[Prediction, bool]:
    """What the local rules say, and whether they are meant for this gesture."""
    screen, visit, kind = without_code(move.screen), move.visit, move.gesture.kind
    if problem := local.refusal(screen.nodes, move.gesture, move.at):
        return Prediction(screen, f"Error: {problem}", failed=True, shows=False), True
    if page := visit.in_history(kind):
        return as_shown(library, return_to(move, page)), True
    if kind == "open" and move.conventions.platform.touch and (app := move.text.lower().replace(" ", "")):
        for page in (parse(text) for text in (visit.text, *reversed(visit.seen)) if text):
            if f".{page.title.lower()}".endswith(f".{app}"):  # an app comes back as it was left
                return Prediction(page), True
    if versions := _loaded(library, move):
        distinct = {tuple(node.but(id=None) for node in move.conventions.focusing(each.nodes, ())) for each in versions}
        return as_shown(library, versions[0]), len(distinct) == 1
    return Prediction(screen.showing(move.local[0])), move.covered or local.covers(screen.nodes, move.gesture, move.at)


def as_shown(library: ScreenIndex, page: Screen) -> Prediction:
    """A server that sends no tree with an action's reply still names the page."""
    page = without_code(page)
    if library.shows_trees or not page.head:
        return Prediction(page)
    return Prediction(page, page.head.partition("\n### Snapshot")[0].partition("\n- Page Snapshot")[0], shows=False)


def _loaded(library: ScreenIndex, move: GestureContext) -> list[Screen]:
    """What is known of the page that a gesture asks for, likeliest first: the episode's sights, then recordings."""
    if not (wanted := addresses.destination(move)):
        return []
    visit, kept = move.visit, library.lasting_fields
    sights = (parse(text) for text in (visit.text, *reversed(visit.seen), visit.first) if text)
    own = [
        page.showing(addresses.without_entries(move, addresses.reset_focus(move, page).nodes, kept))
        for page in sights
        if addresses.address(page) == wanted
    ]
    return [*own, *(page for page, _ in Counter(library.pages.get(wanted, ())).most_common())]


def _same_history(case: Case, move: GestureContext) -> bool:
    """Whether the case made this very gesture after the same ones from the same first screen.

    Such a case outranks the vote. It is asked for each gesture, where a recording in the world's store covers a call.
    """
    same_trail = bool(move.visit.trail) and case.visit.trail == move.visit.trail
    return same_trail and case.screen == move.screen and _same_situation(case, move)


def _same_situation(case: Case, move: GestureContext) -> bool:
    return (case.at, case.blind, case.text, case.lines) == (move.at, move.blind, move.text, move.lines)


def _as_recorded(case: Case, confidence: float) -> Prediction:
    return Prediction(case.after, case.message, case.failed, case.shows, "recording", confidence)


def _chooser(weights: dict[Case, float]) -> Choose:
    """A function that picks, of the rewrites that explain a change of text, the one that fits most cases."""
    support: dict[tuple[Slot, Rewrite], float] = defaultdict(float)
    for case, weight in weights.items():
        for slot, ways in case.edit.slots():
            for way in ways:
                support[slot, way] += weight
    return lambda slot, ways: max(ways, key=lambda way: support[slot, way])


def _reliability(move: GestureContext, agreeing: Sequence[Case], *, by_rule: bool) -> float:
    """How far an undisputed analogy can be trusted. One from other elements needs several that agree."""
    witnesses = len({case.name if case.name != move.name else id(case) for case in agreeing}) + 2 * by_rule
    closeness = max((math.exp(move.nearness(case) / 2) for case in agreeing), default=0.0)
    doubt = 0.03 + 1.5 * (1 - max(closeness, 0.7 * by_rule))
    return witnesses / (witnesses + doubt)


def _on_a_phone(move: GestureContext, agreeing: Sequence[Case]) -> float:
    """The factor that lowers a vote's confidence in an app, where Back follows no history and any tap may leave."""
    if any((case.name, case.lines) == (move.name, move.lines) for case in agreeing):
        return 1.0
    if move.gesture.kind == "back":
        return _BACK_IN_AN_APP
    if move.gesture.kind != "click" or (move.node is not None and roles.is_field(move.node)):
        return 1.0
    taps = sum(case.name == move.name for case in agreeing)
    return (taps + 1) / (taps + 3)


def _informative(weights: dict[Case, float], move: GestureContext) -> dict[Case, float]:
    """Lowers the weight of cases that changed nothing only because their screen already showed what the others set."""
    results = {
        (case.edit.start[i].role, getattr(case.edit.end[case.edit.kept[i]], part))
        for case in weights
        if (case.name, case.text) == (move.name, move.text)
        for i, part in case.edit.texts
    } - _texts(move)
    moot = [case for case in weights if not case.edit.texts and case.name == move.name and results & _texts(case)]
    return {case: weight * (0.2 if case in moot else 1) for case, weight in weights.items()}


def _texts(move: GestureContext) -> set[tuple[str, str]]:
    return {(node.role, node.value or node.name) for node in move.screen.nodes}


def _key(outcome: Prediction) -> Hashable:
    return outcome.message, tuple(node.but(id=None) for node in outcome.screen.nodes)


def _disputed(winner: Prediction, ballots: list[tuple[Prediction, float]]) -> frozenset[str]:
    against: dict[str, float] = defaultdict(float)
    for outcome, weight in ballots:
        for name in winner.screen.names - outcome.screen.names:
            against[name] += weight
    total = sum(weight for _, weight in ballots)
    return frozenset(name for name, weight in against.items() if weight > _DISSENT * total)


def _consensus(before: Screen, ballots: list[tuple[Prediction, float]]) -> tuple[Prediction, float]:
    """The outcome whose change overlaps most with the others', and the share of the weight that voted for it."""
    merged: dict[Hashable, tuple[Prediction, float]] = {}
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
