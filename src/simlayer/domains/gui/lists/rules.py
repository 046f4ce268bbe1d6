"""What each control does to the list: the effect under which the recorded screens show the right rows most often.

Items that a filter hides are known only through the rules, and the rules only through the items. So the two are
worked out in turn, until the rules stay the same.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from simlayer.domains.gui.cases import Case
from simlayer.domains.gui.lists.effects import NUMBER, Effect, Inputs, Listing, apply, number, sort_key
from simlayer.domains.gui.lists.reading import IN_ROW, Control, Reader
from simlayer.domains.gui.tree import Screen

_ROUNDS = 4
_ODDS = 25  # against each list's newest item having fallen into its sorted place by chance
_MOST_TIED = 4  # effects that are tried on whole episodes
_MOST_OPTIONS = 8  # values of a column that a filter may choose among


class Rule(Struct, frozen=True):
    effect: Effect = Effect()
    exceptions: tuple[tuple[str, Effect], ...] = ()  # what it does instead in a circumstance
    rivals: tuple[Effect, ...] = ()  # other effects that explain the recordings as well

    @property
    def takes_form(self) -> bool:
        return any(effect.kind in ("add", "update") for effect in (self.effect, *dict(self.exceptions).values()))

    def effect_in(self, circumstances: frozenset[str]) -> Effect:
        return next((effect for name, effect in self.exceptions if name in circumstances), self.effect)


class Traced(Struct, frozen=True):
    """A recorded gesture, with the list as the rules and the screens so far have it."""

    case: Case
    control: Control
    found: Listing  # as the gesture found it
    before: Listing  # aimed at the gesture's row
    inputs: Inputs
    circumstances: frozenset[str]
    predicted: Listing
    after: Listing  # corrected by the screen
    right: bool | None  # whether the rules gave the rows that followed; `None` on another page


def circumstances(reader: Reader, listing: Listing, inputs: Inputs) -> frozenset[str]:
    """What a program commonly checks before it takes a form."""
    found, key = set(), reader.layout.key
    for column, text in inputs.entered.items():
        if not text:
            found.add(f"{column} is blank")
        else:
            found.add(f"{column} is {'a' if NUMBER.fullmatch(str(text)) else 'no'} number")
            found.add(f"{column} has {'an' if '@' in str(text) else 'no'} @")
    others = [item for at, item in enumerate(listing.items) if not (listing.editing and at == listing.current)]
    if any(item.get(key) == inputs.entered.get(key) for item in others):
        found.add(f"{key} is taken")
    return frozenset(found)


class RuleLearner:
    """Learns `rules`, and leaves in `trace` every recorded gesture as they explain it."""

    def __init__(self, reader: Reader, episodes: Sequence[Sequence[Case]]) -> None:
        self._reader, self._episodes = reader, episodes
        self._order, self._unseen = self._usual_order(), self._first_items()
        self.rules: dict[Control, Rule] = {}
        traces = [self._traced(cases, self.rules) for cases in episodes]
        for _ in range(_ROUNDS):
            earlier = dict(self.rules)
            uses = Counter(step.control for trace in traces for step in trace)
            direct = {step.control for trace in traces for step in trace if step.right is not None}
            for control in sorted(uses, key=lambda control: (control not in direct, -uses[control])):
                rule, old = self._best_rule(control, traces), self.rules.get(control, Rule())
                self.rules[control] = rule
                if (rule.effect, rule.exceptions) != (old.effect, old.exceptions):
                    traces = [self._traced(cases, self.rules) for cases in episodes]
            if self.rules == earlier:
                break
        self.trace = [step for trace in traces for step in trace]

    def start(self, screen: Screen) -> Listing:
        """The list of an episode that opens on this screen."""
        return self._reader.corrected(Listing(items=self._unseen.items, order=self._order), screen)

    def _first_items(self) -> Listing:
        """For an episode that opens on another page: the items that most recordings found when they first looked."""
        found = []
        for cases in self._episodes:
            first = next((case for case in cases if self._reader.shows_list(case.after)), None)
            if first and not self._reader.shows_list(cases[0].screen):
                items = self._reader.corrected(Listing(), first.after).items
                found.append([item for item in items if item[self._reader.layout.key] not in first.visit.typed])
        return Listing(items=tuple(max(found, key=found.count, default=())))

    def _usual_order(self) -> tuple[str, bool] | None:
        """The typed column or the flag by which the list is always sorted, if there is one."""
        screens = {case.after for cases in self._episodes for case in cases}
        lists = [[record for record in self._reader.columns.records(screen) if record] for screen in screens]
        for column in (*self._reader.columns.typed, *self._reader.columns.flags):
            orders = {tuple(sort_key(record[column]) for record in records) for records in lists}
            telling = [list(keys) for keys in orders if len(set(keys)) > 1]
            odds = math.prod(len(set(keys)) for keys in telling)
            for descends in (False, True):
                if odds >= _ODDS and all(keys == sorted(keys, reverse=descends) for keys in telling):
                    return column, descends
        return None

    def _traced(self, cases: Sequence[Case], rules: Mapping[Control, Rule]) -> list[Traced]:
        reader, trace = self._reader, list[Traced]()
        listing = start = self.start(cases[0].screen)
        for case in cases:
            if not trace or trace[-1].case.after != case.screen:  # a step between the two could not be read
                listing = reader.corrected(listing, case.screen)
            found, before = listing, reader.aimed(listing, case)
            control, inputs = reader.control(before, case), reader.inputs(before, case, start)
            met = circumstances(reader, before, inputs)
            predicted = apply(rules.get(control, Rule()).effect_in(met), before, inputs)
            right = reader.agrees(predicted, case.after) if reader.shows_list(case.after) else None
            listing = reader.corrected(predicted, case.after)
            listing = replace(listing, editing=reader.is_editing(listing, case, case.after))
            trace.append(Traced(case, control, found, before, inputs, met, predicted, listing, right))
        return trace

    def _best_rule(self, control: Control, traces: Sequence[Sequence[Traced]]) -> Rule:
        uses = [trace[at:] for trace in traces for at, step in enumerate(trace) if step.control == control]
        explained = {
            effect: {n for n, steps in enumerate(uses) if self._explains(effect, steps)}
            for effect in self._effects(control, [steps[0] for steps in uses])
        }
        most = max(map(len, explained.values()))
        tied = [effect for effect, right in explained.items() if len(right) == most]
        rules = [self._with_exceptions(effect, explained, [steps[0] for steps in uses]) for effect in tied]
        fills_form = control.verb in ("fill", "type") and (
            control.editing or control.name in self._reader.field_columns
        )
        if len(rules) > 1 and not (tied[0].kind == "none" and (fills_form or control.verb == "hover")):
            # Hiding items and removing them look alike at first. What comes later tells them apart.
            own = [
                c for c, trace in zip(self._episodes, traces, strict=True) if any(s.control == control for s in trace)
            ]
            scores = [self._score(own, self.rules | {control: rule}) for rule in rules[:_MOST_TIED]]
            rules = [rule for rule, score in zip(rules, scores, strict=False) if score == max(scores)]
            return replace(rules[0], rivals=tuple(rule.effect for rule in rules[1:]))
        return rules[0]

    def _score(self, episodes: Sequence[Sequence[Case]], rules: Mapping[Control, Rule]) -> int:
        return sum(bool(step.right) for cases in episodes for step in self._traced(cases, rules))

    def _explains(self, effect: Effect, steps: Sequence[Traced]) -> bool:
        """Whether the list is right when it is next on show, if the first of these steps has this effect."""
        listing = apply(effect, steps[0].before, steps[0].inputs)
        for n, step in enumerate(steps):
            if n:
                listing = apply(
                    self.rules.get(step.control, Rule()).effect_in(step.circumstances), listing, step.inputs
                )
            if step.right is not None:
                return self._reader.agrees(listing, step.case.after)
        return True

    def _with_exceptions(self, effect: Effect, explained: Mapping[Effect, set[int]], uses: Sequence[Traced]) -> Rule:
        """Each exception is a circumstance in which another effect is always right, and this one is not."""
        exceptions: list[tuple[str, Effect]] = []
        wrong = set(range(len(uses))) - explained[effect]
        meeting: dict[str, set[int]] = defaultdict(set)
        for n, step in enumerate(uses):
            for name in sorted(step.circumstances):
                meeting[name].add(n)
        while options := [
            (name, other)
            for name, members in meeting.items()
            for other, right in explained.items()
            if members & wrong and members <= right and {effect.kind, other.kind} & {"add", "update"}
        ]:
            name, other = max(options, key=lambda option: len(meeting[option[0]] & wrong))
            exceptions.append((name, other))
            wrong -= meeting[name]
        return Rule(effect, tuple(exceptions))

    def _effects(self, control: Control, uses: Sequence[Traced]) -> Iterator[Effect]:
        """The effects that this control might have, the likeliest first."""
        columns = self._reader.columns
        flags, in_row = list(columns.flags), control.place.startswith("row")
        fields = dict.fromkeys(name for step in uses for name in step.inputs.fields if not name.startswith(IN_ROW))
        yield Effect()
        if any(step.inputs.entered for step in uses):
            yield from [Effect("update")] * (control.editing or in_row)
            yield from (Effect("add", value=in_front) for in_front in (False, True) if not in_row)
        if not in_row:
            yield from [Effect("restore filter")] * (control.verb in ("back", "forward"))
            yield Effect("filter")
            yield from (Effect("filter", flag, value) for flag in flags for value in (True, False))
            yield from self._named_filters(control, uses)
            searches = [name for name in fields if name not in self._reader.field_columns]
            yield from (Effect("search", column, name) for name in searches for column in ("", *columns.typed))
            yield from (Effect("remove all", flag, value) for flag in flags for value in (True, False))
            yield from (Effect("set all", flag, value) for value in (None, True, False) for flag in flags)
            yield from (Effect("copy to all", flag) for flag in flags)
            yield Effect("restart" if control.verb in ("reload", "open") else "remove all")
            yield from (Effect("sort", column, way) for column in columns.texts for way in (False, True, None))
        yield from (Effect("set", flag, value) for value in (None, True, False) for flag in flags)
        yield Effect("remove")
        counts = [c for c in columns.texts if any(number(item.get(c)) for step in uses for item in step.before.items)]
        yield from (Effect("step", column, up) for column in counts for up in (True, False) if in_row)

    def _named_filters(self, control: Control, uses: Sequence[Traced]) -> Iterator[Effect]:
        """To a value that the control names, such as a category."""
        for column in self._reader.columns.texts:
            values = {str(item.get(column)) for step in uses for item in (*step.before.items, *step.after.items)}
            named = (value for value in sorted(values) if value and value.casefold() in control.name.casefold())
            yield from (Effect("filter", column, value) for value in named if len(values) <= _MOST_OPTIONS)
