"""Predicting a gesture from one recorded case: the case's edit is made on this screen, with this episode's texts."""

import re
from collections.abc import Callable

from msgspec import Struct
from msgspec.structs import replace

from simlayer.core.records import Source
from simlayer.domains.gui import addresses, ids, recall
from simlayer.domains.gui.align import Nodes
from simlayer.domains.gui.cases import Case, GestureContext
from simlayer.domains.gui.edit import Choose, EditTransfer, derive
from simlayer.domains.gui.library import ScreenIndex
from simlayer.domains.gui.rewrite import translator
from simlayer.domains.gui.tree import Screen, parse


class Prediction(Struct, frozen=True):
    """The predicted screen and message after a gesture, with their source and confidence."""

    screen: Screen
    message: str = ""  # what the reply says before the screen
    failed: bool = False
    shows: bool = True  # whether the reply holds the screen
    source: Source = "rule"
    confidence: float = 1.0
    disputed: frozenset[str] = frozenset()  # the names on the screen that a good part of the vote was against


def by_analogy(library: ScreenIndex, case: Case, move: GestureContext, choose: Choose) -> Prediction:
    edit, steps = case.edit, library.steps_back(case)
    nodes, at = (move.screen.nodes, move.at) if case.failed else move.local
    if page := _earlier_page(library, case, move, steps) if steps else None:
        was = library.behind(case, steps) or page
        edit = derive(case.conventions, was.nodes, case.after.nodes, None, case.given, (), whole=False)
        nodes, at = return_to(move, page).nodes, None
    transfer = EditTransfer(move.conventions, edit, nodes, at, move.visit.focus)
    glossary = transfer.glossary(_typed_words(case, move))
    made = transfer.make(move.given, glossary, choose)
    if made.new or made.renamed:
        made = recall.as_first_seen(move, case, made)
        made = recall.as_last_seen(move, made, library.varies, entries=not recall.forgets(case))
    nodes = ids.assign_ids(made.nodes, made.new, library.id_style(case), move.visit.top)
    if addresses.loads(case):
        nodes = addresses.without_entries(move, nodes, library.lasting_fields)
    screen = _framed(case, page or move.screen, nodes, glossary.translate, returning=page is not None)
    own_id = translator({case.gesture.target or "": move.gesture.target or ""}, shortest=1)
    return Prediction(screen, glossary.translate(own_id(case.message)), case.failed, case.shows)


def return_to(move: GestureContext, page: Screen) -> Screen:
    """An earlier page, come back to. The focus does not outlast a change of document."""
    return addresses.reset_focus(move, page) if addresses.differ(move.screen, page) else page


def _earlier_page(library: ScreenIndex, case: Case, move: GestureContext, steps: int) -> Screen | None:
    """The page that the episode returns to if it goes back as the case did. A link goes to its address, however far."""
    if move.screen.url is None:
        return library.behind(move, steps)
    if move.gesture.kind == "back":
        return move.visit.in_history("back")
    return next((page for page in map(parse, reversed(move.visit.behind)) if page.url == case.after.url), None)


def _typed_words(case: Case, move: GestureContext) -> dict[str, str]:
    """What this episode entered where the recorded one entered something else."""
    mine = move.visit.fields
    words = {was: mine.get(name, case.visit.untouched.get(name)) for name, was in case.visit.fields.items()}
    found = {was: now for was, now in words.items() if was and isinstance(was, str) and isinstance(now, str)}
    pairs = ((was, move.subject.get(column)) for column, was in reversed(list(case.subject.items())))
    found |= {was: now for was, now in pairs if was and isinstance(was, str) and isinstance(now, str)}
    return found | ({case.text: move.text} if case.text and case.gesture.kind != "open" else {})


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
