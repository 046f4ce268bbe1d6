"""A program's list, learned from its recordings, and the next screen as a view of its items.

A rule changes the items. The frame, which is the screen without its rows, is predicted as any screen is, from the
frames of the gestures that had the same effect. The rows and the counts are then drawn from the items.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from itertools import accumulate, groupby
from statistics import fmean

from msgspec import Struct
from msgspec.structs import replace

from simlayer.domains.gui import addresses, align, ids, local, roles
from simlayer.domains.gui.actions import Gesture
from simlayer.domains.gui.align import Nodes
from simlayer.domains.gui.analogy import Prediction
from simlayer.domains.gui.cases import Case, GestureContext
from simlayer.domains.gui.doubts import GUESS, ONE_WITNESS
from simlayer.domains.gui.library import ScreenIndex
from simlayer.domains.gui.lists.effects import Effect, Inputs, Listing, Record, apply
from simlayer.domains.gui.lists.frame import Frame
from simlayer.domains.gui.lists.layout import PLACEHOLDER, find_rows, frame_of, is_being_edited, learn_layout
from simlayer.domains.gui.lists.reading import Control, Reader
from simlayer.domains.gui.lists.rules import Rule, RuleLearner, Traced, circumstances
from simlayer.domains.gui.lists.trials import Trials, doubted_texts
from simlayer.domains.gui.predict import RULE, as_recorded_after_same_history, as_shown, predict, rated
from simlayer.domains.gui.rewrite import mentions
from simlayer.domains.gui.tree import BY_NAME, Screen, parse
from simlayer.domains.gui.visit import Visit, field_names

_MOST_STEPS = 1500  # that are learned from
_EXPLAINED = 0.7  # the share of the recorded changes of rows that the rules must explain, or they are not used
_UNSURE = 0.6  # the most confidence where the recordings leave a choice, or the items may be out of date
_LOOKS = ("wait", "scroll", "hover")


class _Decision(Struct, frozen=True):
    """What a gesture does to the list."""

    control: Control
    listing: Listing
    subject: Record  # the item that the next screen may speak of
    like: Sequence[Traced]  # the recorded gestures that did the same
    confidence: float
    shows_list: bool  # whether those all led to the list's page
    refused: bool  # whether a form was sent, and not taken
    opens_form: bool  # whether the subject is put into the fields beside the list


def learn_list(library: ScreenIndex) -> "ListModel | None":
    """`None` unless the recordings show a list that agents add to, and rules explain how it changes."""
    cases = [case for case in library.in_order if not case.failed][:_MOST_STEPS]
    episodes = [list(own) for _, own in groupby(cases, lambda case: case.episode)]
    if (layout := learn_layout(episodes)) is None or (reader := Reader.learn(layout, episodes)) is None:
        return None
    learner = RuleLearner(reader, episodes)
    records = reader.columns.records
    changes = [
        s.right for s in learner.trace if s.right is not None and records(s.case.screen) != records(s.case.after)
    ]
    return ListModel(library, reader, learner) if changes and fmean(changes) >= _EXPLAINED else None


class ListModel:
    """Predicts and follows the gestures of an episode, given its `Listing`. `start` gives the first one."""

    def __init__(self, library: ScreenIndex, reader: Reader, learner: RuleLearner) -> None:
        self._library, self._reader, self._rules = library, reader, learner.rules
        self._layout, self._columns, self.start = reader.layout, reader.columns, learner.start
        trace = learner.trace
        self._uses: dict[Control, list[Traced]] = defaultdict(list)
        self._templates: dict[tuple[Hashable, ...], Counter[Nodes]] = defaultdict(Counter)
        for step in trace:
            self._uses[step.control].append(step)
            self._note_rows(step)
        samples = [(frame_of(self._layout, s.case.after), s.after, s.right is not None) for s in trace]
        self._frame = Frame(self._columns, samples)
        self._framed_cases = {step.case: self._framed_case(step) for step in trace}
        self._frames = library.with_cases(list(self._framed_cases.values()))
        self._trials = Trials(trace, self._from_other_episodes)

    def holds(self, listing: Listing) -> bool:
        """Whether these are items of this list, and not something else that a world keeps under that name."""
        return all(self._layout.key in item for item in listing.items)

    def predict(self, move: GestureContext, listing: Listing) -> tuple[Prediction, Listing]:
        nodes = move.screen.nodes
        if (move.gesture.target is not None and move.at is None) or local.refusal(nodes, move.gesture, move.at):
            refusal = predict(self._library, move)
            doubts = [*listing.doubted.values(), *[_UNSURE] * listing.unsure]
            return rated(refusal, min(refusal.confidence, *doubts)) if doubts else refusal, listing
        decision = self._decide(move, listing)
        recorded = as_recorded_after_same_history(self._library, move)
        if recorded and self._has_recorded_items(move, listing):
            return recorded, listing if recorded.failed else self.observe(move, listing, recorded.screen)
        framed = self._predict_frame(move, decision)
        if framed.failed:
            return replace(framed, screen=move.screen), listing
        after = replace(decision.listing, unsure=listing.unsure or decision.confidence <= _UNSURE)
        likeness = min(framed.confidence, max(self._trials.confidence(decision.control), RULE))
        if decision.like and framed.confidence > GUESS:  # a split vote on the frame leaves the items as sure as before
            likeness = max(likeness, RULE)
        if self._columns.copies_made_up_texts:
            likeness = min(likeness, ONE_WITNESS)
        old = self._fitted(move, move.screen, after)
        after = replace(after, doubted=doubted_texts(listing.doubted, old, framed, max(likeness, RULE)))
        is_usual = not listing.unsure and self._frame.knows(after)
        confidence = min(likeness, decision.confidence, 1 if is_usual else _UNSURE, *after.doubted.values())
        return rated(replace(framed, screen=self.drawn(move, framed.screen, after)), confidence), after

    def observe(self, move: GestureContext, listing: Listing, screen: Screen) -> Listing:
        """The list after a gesture that really led to this screen."""
        after = self._reader.corrected(self._decide(move, listing).listing, screen)
        unsure = after.unsure and not (self._reader.shows_list(screen) and len(after.visible) == len(after.items))
        return replace(after, editing=self._reader.is_editing(after, move, screen), unsure=unsure, doubted={})

    def drawn(self, move: GestureContext, screen: Screen, listing: Listing) -> Screen:
        """The screen, or its frame, with these items. Elements that were there before the gesture keep their ids."""
        frame = self._fitted(move, screen, listing)
        nodes, conventions = list(frame.nodes), move.conventions
        if (place := next((at for at, node in enumerate(nodes) if node.role == PLACEHOLDER.role), None)) is not None:
            had_focus, rows = roles.holds_focus(nodes[place]), self._rows(listing, move)
            nodes[place : place + 1] = [node for row in rows for node in row]
            if had_focus:
                nodes = list(conventions.focusing(nodes, [place + at for at in self._focus(move, listing, rows)]))
        reloads = move.gesture.kind in ("open", "reload") or addresses.differ(move.screen, frame)
        kept = {} if reloads else align.changed_into(move.screen.nodes, tuple(nodes))
        for was, now in kept.items():
            nodes[now] = nodes[now].but(id=nodes[now].id and (move.screen.nodes[was].id or nodes[now].id))
        new = frozenset(range(len(nodes))) - {now for was, now in kept.items() if move.screen.nodes[was].id}
        style = self._library.usual_id_style
        return frame.showing(ids.assign_ids(nodes, new, style, 0 if reloads else move.visit.top))

    def _from_other_episodes(self, step: Traced) -> Screen | None:
        """The screen after a recorded gesture, if only other episodes vote. `None` if no other did the same."""
        decision = self._decide(step.case, step.found)
        if not (like := [other for other in decision.like if other.case.episode != step.case.episode]):
            return None
        frame = self._predict_frame(step.case, replace(decision, like=like))
        return self.drawn(step.case, frame.screen, decision.listing)

    def _has_recorded_items(self, move: GestureContext, listing: Listing) -> bool:
        """False if something other than the gestures so far, such as a task's state, has made the items."""
        aimed = self._reader.aimed(listing, move)
        uses = self._uses.get(self._reader.control(aimed, move), ())
        same = (step for step in uses if step.case.visit.trail == move.visit.trail)
        return all(step.before.items == listing.items for step in same)

    def _decide(self, move: GestureContext, listing: Listing) -> _Decision:
        reader = self._reader
        before = reader.aimed(listing, move)
        control, inputs = reader.control(before, move), reader.inputs(before, move, self.start(parse(move.visit.first)))
        uses, met = self._uses.get(control, []), circumstances(reader, before, inputs)
        rule = self._rules.get(control) if uses else None
        if rule is None:
            rule, uses, confidence = self._by_default(move, control)
        else:
            confidence = _confidence(rule, uses, before, inputs, met)
        effect = rule.effect_in(met)
        if rule.takes_form and not _is_known(rule, uses, met):
            confidence = min(confidence, GUESS)
            if inputs.entered.get(self._layout.key) == "":  # few programs take an item without its text
                effect = Effect()
        like = [step for step in uses if rule.effect_in(step.circumstances) == effect]
        like = [step for step in like if step.circumstances == met and effect != rule.effect] or like
        after = apply(effect, before, inputs)
        like = [step for step in like if move.role == "link" and step.case.screen.url == move.screen.url] or like
        like = [step for step in like if _manner(step.before, step.after) == _manner(before, after)] or like
        opens = Counter(step.after.editing for step in like).most_common(1)
        after = replace(after, editing=after.current is not None and (opens[0][0] if opens else before.editing))
        opens_form = after.editing and any(_fills_form(self._reader, step) for step in like)
        shows_list = bool(like) and all(step.right is not None for step in like)
        refused = rule.takes_form and effect.kind == "none"
        return _Decision(control, after, _subject(before, after), like, confidence, shows_list, refused, opens_form)

    def _by_default(self, move: GestureContext, control: Control) -> tuple[Rule, list[Traced], float]:
        """For a control that was never recorded. Looking, typing and going to an address leave the items alone."""
        kind, is_field = move.gesture.kind, move.node is not None and roles.is_field(move.node)
        own_field = (
            move.name in self._reader.field_columns or control.editing or not self._reader.shows_list(move.screen)
        )
        types = is_field and local.covers(move.screen.nodes, move.gesture, move.at)
        if kind in _LOOKS or (types and (own_field or kind in ("click", "focus"))):
            return Rule(), [], 1.0
        if kind in ("back", "forward") or (addresses.destination(move) and not self._reader.shows_list(move.screen)):
            return Rule(Effect("restore filter" if kind in ("back", "forward") else "none")), [], ONE_WITNESS
        twin = replace(control, editing=not control.editing)
        return self._rules.get(twin, Rule()), self._uses.get(twin, []), GUESS

    def _predict_frame(self, move: GestureContext, decision: _Decision) -> Prediction:
        like, subject, key = decision.like, decision.subject, self._layout.key
        # What no row shows of an item that was there from the start is known only from recordings of that item.
        is_known = not subject or subject.keys() >= set(self._reader.field_columns.values())
        own = [step for step in like if not is_known and _subject(step.before, step.after).get(key) == subject[key]]
        like = own or like
        like = [step for step in like if _form(_subject(step.before, step.after)) == _form(subject)] or like
        is_local = self._reader.row_of(move) is not None or local.covers(move.screen.nodes, move.gesture, move.at)
        if not like and (is_local or decision.refused):
            return as_shown(self._library, frame_of(self._layout, move.screen.showing(move.local[0])))

        def finish(screen: Screen) -> Screen:
            frame = self._fitted(move, screen, decision.listing, is_list=decision.shows_list)
            return self._with_entries(move, frame, subject) if decision.opens_form else frame

        cases = [self._framed_cases[step.case] for step in like] or None
        frame = predict(self._frames, self._framed(move, subject), cases, finish)
        opens_item = self._reader.row_of(move) is not None and not self._reader.shows_list(frame.screen)
        return rated(frame, GUESS) if opens_item and not (is_known or own) else frame

    def _with_entries(self, move: GestureContext, frame: Screen, item: Record) -> Screen:
        """The frame with an item in its form."""
        nodes, columns = frame.nodes, self._reader.field_columns
        for at, name in sorted(field_names(nodes).items(), reverse=True):
            if name in columns and columns[name] in item:
                nodes = local.with_entry(move.conventions, nodes, at, item[columns[name]])
        return frame.showing(nodes)

    def _fitted(self, move: GestureContext, screen: Screen, listing: Listing, *, is_list: bool = False) -> Screen:
        frame = frame_of(self._layout, screen)
        return self._frame.fitted(move.conventions, frame, listing, is_list=is_list or self._reader.shows_list(frame))

    def _framed(self, move: GestureContext, subject: Record) -> GestureContext:
        framed = GestureContext(move.conventions, self._framed_visit(move.visit), self._framed_gesture(move))
        framed.subject = subject
        return framed

    def _framed_case(self, step: Traced) -> Case:
        """Its frame is fitted to the earlier items throughout, so that it changes only in what they do not decide."""
        case, after = step.case, self._fitted(step.case, step.case.after, step.before)
        visit, gesture = self._framed_visit(case.visit), self._framed_gesture(case)
        framed = Case(case.conventions, visit, gesture, case.step, after, case.episode)
        framed.subject = _subject(step.before, step.after)
        return framed

    def _framed_gesture(self, move: GestureContext) -> Gesture:
        if self._reader.row_of(move) is None:
            return move.gesture
        return Gesture(move.gesture.kind if move.gesture.kind in _LOOKS else "click", BY_NAME + PLACEHOLDER.name)

    def _framed_visit(self, visit: Visit) -> Visit:
        """Earlier sights of a page about one item are forgotten, or they would be taken for those of the next."""

        def framed(texts: Sequence[str]) -> tuple[str, ...]:
            return tuple(text and frame_of(self._layout, parse(text)).text for text in texts)

        first_items = self.start(parse(visit.first)).items
        named = [*visit.typed, *(str(item[self._layout.key]) for item in first_items)]
        seen = tuple(text for text in framed(visit.seen) if not any(mentions(text, name) for name in named))
        text, first = framed([visit.text, visit.first])
        behind, ahead = framed(visit.behind), framed(visit.ahead)
        return replace(visit, text=text, first=first, behind=behind, ahead=ahead, seen=seen, trail="")

    def _look(self, listing: Listing, position: int, at: int) -> tuple[Hashable, ...]:
        """All that may decide how a row is drawn, the weightiest first."""
        item, is_current = listing.items[at], at == listing.current
        flags = (bool(item.get(flag)) for flag in self._columns.flags)
        blanks = (not item.get(name) for name in self._columns.texts)
        pointed = listing.pointer[1] if listing.pointer and listing.pointer[0] == position else None
        return is_current and listing.editing, *flags, *blanks, pointed is not None, pointed

    def _note_rows(self, step: Traced) -> None:
        rows, listing = self._columns.rows(step.case.after), step.after
        is_typing = listing.editing and step.case.gesture.kind in ("fill", "type")
        if len(rows) == len(listing.visible) and not is_typing:
            for position, (row, at) in enumerate(zip(rows, listing.visible, strict=True)):
                template = self._columns.template(row, listing.items[at], position)
                self._templates[self._look(listing, position, at)][template] += 1

    def _rows(self, listing: Listing, move: GestureContext | None = None) -> list[Nodes]:
        """A row that is being edited stays as the gesture leaves it."""
        entered = self._columns.rows(move.screen.showing(move.entered)) if move and listing.editing else []
        rows = []
        for position, at in enumerate(listing.visible):
            look = self._look(listing, position, at)
            nearest = max(self._templates, key=lambda seen: [a == b for a, b in zip(seen, look, strict=True)])
            own = [row for row in entered[position : position + 1] if look[0] and is_being_edited(self._layout, row)]
            template = self._templates[nearest].most_common(1)[0][0]
            rows.append(own[0] if own else self._columns.fill(template, listing.items[at], position))
        return rows

    def _focus(self, move: GestureContext, listing: Listing, rows: Sequence[Nodes]) -> Iterator[int]:
        """Where among the rows' elements the focus is: in a row that is being edited, or else where it was."""
        places, records = find_rows(self._layout, move.screen), self._columns.records(move.screen)
        held = {
            record[self._layout.key]: at - place.start
            for place, record in zip(places, records, strict=True)
            for at in local.find_focused(move.local[0])
            if record and at in place
        }
        for start, row, at in zip(accumulate(map(len, rows), initial=0), rows, listing.visible, strict=False):
            if is_being_edited(self._layout, row):
                yield from [start + n for n, node in enumerate(row) if roles.is_field(node)][:1]
            elif not listing.editing and (n := held.pop(listing.items[at][self._layout.key], len(row))) < len(row):
                yield start + n


def _confidence(rule: Rule, uses: Sequence[Traced], before: Listing, inputs: Inputs, met: frozenset[str]) -> float:
    verdicts = [step.right is not False for step in uses]
    confidence = sum(verdicts) / (len(verdicts) + 0.2)
    if rule.effect_in(met) == rule.effect:
        made = apply(rule.effect, before, inputs)
        others = (apply(rival, before, inputs) for rival in rule.rivals)
        if any(_contents(other) != _contents(made) for other in others):
            return min(confidence, _UNSURE)
    return confidence


def _contents(listing: Listing) -> tuple[list[Record], list[Record]]:
    return [listing.items[at] for at in listing.visible], sorted(listing.items, key=str)


def _is_known(rule: Rule, uses: Sequence[Traced], met: frozenset[str]) -> bool:
    """Whether the recordings show what the program does with a form in these circumstances."""
    uses = [step for step in uses if step.right is not False]
    taken = {name for step in uses if rule.effect_in(step.circumstances) == rule.effect for name in step.circumstances}
    if rule.effect_in(met) == rule.effect:
        return met <= taken
    refused = (step for step in uses if rule.effect_in(step.circumstances) == rule.effect_in(met))
    return any(step.circumstances - taken <= met for step in refused)


def _fills_form(reader: Reader, step: Traced) -> bool:
    opened = not step.before.editing or reader.row_of(step.case) is not None
    return opened and step.after.editing and None not in reader.columns.records(step.case.after)


def _manner(before: Listing, after: Listing) -> tuple[bool, bool]:
    """Whether a gesture changed nothing, as in choosing the filter in use, and whether its row went."""
    is_idle = (before.items, before.filter, before.order) == (after.items, after.filter, after.order)
    return is_idle, before.current in before.visible and after.current not in after.visible


def _form(item: Record) -> list[tuple[str, int]]:
    """Which of an item's texts are blank, and which equal. A screen about it cannot tell those apart."""
    texts = sorted((name, text) for name, text in item.items() if isinstance(text, str))
    return [(name, text != "" and sum(text == other for _, other in texts)) for name, text in texts]


def _subject(before: Listing, after: Listing) -> Record:
    return next((each.items[each.current] for each in (after, before) if each.current is not None), {})
