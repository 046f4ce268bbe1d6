"""Where recorded steps agree on a screen, and it may be wrong all the same."""

from collections.abc import Sequence
from typing import Final

from simlayer.domains.gui import roles
from simlayer.domains.gui.cases import Case, GestureContext
from simlayer.domains.gui.library import ScreenIndex
from simlayer.domains.gui.rewrite import mentions
from simlayer.domains.gui.tree import Screen, parse

GUESS: Final = 0.3
ONE_WITNESS: Final = 0.8  # a text that one episode alone was shown may be that episode's data


def most_confidence(library: ScreenIndex, move: GestureContext, screen: Screen, agreeing: Sequence[Case]) -> float:
    """The most that a screen deserves which these cases predict."""
    visit = move.visit
    brought = _texts(screen) - _texts(move.screen)
    if agreeing and all(_lacks_entry(move, case) for case in agreeing):
        return GUESS
    if not brought:
        return 1.0
    own = {*visit.typed, move.text, *map(str, move.subject.values())}
    own = own.union(*(_texts(parse(text)) for text in (visit.first, visit.text, *visit.seen)))
    for text in brought - own:
        typed = (each for each in library.typed if each == text or (len(each) > 2 and mentions(text, each)))
        if any(not any(mentions(mine, each) for mine in own) for each in typed):
            return GUESS  # it shows what another episode typed
    witnesses = {case.episode for case in agreeing}
    return ONE_WITNESS if len(witnesses) == 1 or any(map(library.varies, brought - own)) else 1.0


def has_spare_spaces(move: GestureContext) -> bool:
    """Whether a field is filled with spaces that some trees show and others, such as Playwright's, drop."""
    return move.gesture.kind == "fill" and bool(move.text) and "  " in f" {move.text} "


def _lacks_entry(move: GestureContext, case: Case) -> bool:
    """Whether the case sent a field's text off, and that field is blank here."""
    if move.gesture.kind not in ("click", "press") or case.after == case.screen:
        return False
    sent = _entries(case).items()
    blank = [(name, text) for name, text in sent if text in case.visit.typed and _entries(move).get(name) == ""]
    in_field = move.verb == "press Enter" and move.node is not None and roles.is_field(move.node)
    if in_field and move.node and case.node and case.node.value and not (move.node.value or "").strip():
        return True
    shown = _texts(case.after) - _texts(case.screen)
    return any(mentions(each, text) for _, text in blank for each in shown)


def _entries(move: GestureContext) -> dict[str, str]:
    return {name: text.strip() for name, text in move.visit.fields.items() if isinstance(text, str)}


def _texts(screen: Screen) -> set[str]:
    return {text for node in screen.nodes for text in (node.name, node.value) if text}
