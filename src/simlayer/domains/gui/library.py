"""All that a world's recordings show of its screens. Each part is worked out when it is first needed."""

from collections.abc import Sequence
from functools import cached_property

from simlayer.core.records import Episode
from simlayer.domains.gui import addresses, ids
from simlayer.domains.gui.align import likeness
from simlayer.domains.gui.cases import Case, GestureContext, transitions
from simlayer.domains.gui.local import ScreenConventions
from simlayer.domains.gui.platform import Platform
from simlayer.domains.gui.replies import split
from simlayer.domains.gui.tree import Screen, parse
from simlayer.domains.gui.visit import SAME_PAGE, fields_of, leaves


class ScreenIndex:
    """The recorded screens and transitions of a world, indexed for prediction."""

    def __init__(self, episodes: Sequence[tuple[Episode, str]], platform: Platform) -> None:
        """Each episode comes with its first screen."""
        self._episodes, self._platform, self._links_return = episodes, platform, True
        texts = [first for _, first in episodes]
        texts += [step.observation for episode, _ in episodes for step in episode.steps if step.is_truth]
        screens = [screen for text in dict.fromkeys(texts) if (screen := split(text)[1])]
        self._conventions = {
            dialect: ScreenConventions([each for each in screens if each.dialect == dialect], dialect, platform)
            for dialect in dict.fromkeys(screen.dialect for screen in screens)
        }

    def conventions(self, screen: Screen) -> ScreenConventions:
        """The conventions of the recorded screens in this screen's dialect, or else those that it shows itself."""
        dialect = screen.dialect if screen.nodes else next(iter(self._conventions), screen.dialect)
        return self._conventions.get(dialect) or ScreenConventions([screen], dialect, self._platform)

    def with_cases(self, cases: list[Case]) -> "ScreenIndex":
        """An index of the same program with other cases, in which only Back is taken to return to a page as it was."""
        other = ScreenIndex([], self._platform)
        other._episodes, other._conventions, other.in_order = self._episodes, self._conventions, cases
        other._links_return = False
        return other

    @cached_property
    def in_order(self) -> list[Case]:
        """The recorded cases, episode by episode."""
        return [
            case
            for number, (episode, first) in enumerate(self._episodes)
            for case in transitions(self.conventions(parse(first) if first else Screen(())), episode, first, number)
        ]

    @cached_property
    def cases(self) -> dict[str, list[Case]]:
        """The recorded cases by verb. Those on an element that was not on the screen are under `missing`."""
        found: dict[str, list[Case]] = {}
        for case in self.in_order:
            missing = case.gesture.target is not None and case.at is None
            found.setdefault("missing" if missing else case.verb, []).append(case)
        return found

    @cached_property
    def _all(self) -> list[Case]:
        return [case for cases in self.cases.values() for case in cases]

    @cached_property
    def misses_elements(self) -> bool:
        """Whether actions have worked on elements that were not found here, as with CSS selectors."""
        missing = self.cases.get("missing", ())
        worked = [case for case in missing if not (case.failed or case.message) and case.after != case.screen]
        return 4 * len(worked) > sum(case.gesture.target is not None for case in self._all)

    @cached_property
    def shows_trees(self) -> bool:
        """Whether the environment sends the screen with an action's reply. With no recorded action, it is taken to."""
        replies = [case.shows for case in self._all if case.gesture.kind != "wait" and not case.failed]
        return any(replies) or not replies

    @cached_property
    def pages(self) -> dict[str | None, list[Screen]]:
        """The recorded pages by address, each as it was when it had just loaded."""
        firsts = [parse(first) for _, first in self._episodes if first]
        found: dict[str | None, list[Screen]] = {}
        for page in (*firsts, *(case.after for case in self._all if addresses.loads(case))):
            found.setdefault(addresses.address(page), []).append(page)
        return found

    @cached_property
    def lasting_fields(self) -> frozenset[str]:
        """The names of the fields that were seen to keep what had been entered when their page loaded again."""
        return frozenset(
            name
            for case in self._all
            if addresses.loads(case)
            for name, value in fields_of(case.after.nodes).items()
            if case.visit.untouched.get(name) != value == case.visit.fields.get(name)
        )

    def id_style(self, case: Case) -> ids.Style:
        """How the elements after this case get their ids. A running count may start again on a new page."""
        restarts = case.leaves and ids.highest(case.after.nodes) <= case.visit.top
        return "recorded" if restarts and self.usual_id_style == "running" else self.usual_id_style

    @cached_property
    def usual_id_style(self) -> ids.Style:
        return ids.style_of((case.visit.top, case.screen.nodes, case.after.nodes) for case in self._all)

    def varies(self, text: str) -> bool:
        """Whether a recorded text belonged to its episode, and not to the program."""
        return len(self._episodes) > 2 and len(self._episodes_by_text.get(text, ())) == 1

    @cached_property
    def typed(self) -> frozenset[str]:
        """The texts that recorded agents entered, and that no episode was shown without entering them."""
        typists: dict[str, set[int]] = {}
        for case in self._all:
            for text in case.visit.typed:
                typists.setdefault(text, set()).add(case.episode)
        shown = self._episodes_by_text
        return frozenset(text for text, own in typists.items() if 2 * len(shown.get(text, set()) - own) <= len(own))

    @cached_property
    def _episodes_by_text(self) -> dict[str, set[int]]:
        """The episodes in which each text was on the screen."""
        found: dict[str, set[int]] = {}
        for episode, screen in {(case.episode, each) for case in self._all for each in (case.screen, case.after)}:
            for text in {node.name or node.value for node in screen.nodes}:
                found.setdefault(text or "", set()).add(episode)
        return found

    def steps_back(self, case: Case) -> int:
        """How many pages back the case went; 0 too if its element leads to that page from any history."""
        if not (steps := self._pages_back(case)) or case.gesture.kind == "back":
            return steps
        if not self._links_return:
            return 0
        twins = (
            other for other in self.cases[case.verb] if other.name == case.name and other.leaves and other.visit.behind
        )
        return 0 if any(not leaves(each.after, case.after) and not self._pages_back(each) for each in twins) else steps

    def _pages_back(self, case: Case) -> int:
        if not case.leaves or case.gesture.kind == "open":
            return 0
        if case.visit.behind:
            return case.visit.steps_back_to(case.after)
        return int((page := self.behind(case, 1)) is not None and not leaves(page, case.after))

    def behind(self, move: GestureContext, steps: int) -> Screen | None:
        """The page so many steps back. Before the episode's start, it is the one from which recordings came here."""
        if len(move.visit.behind) >= steps:
            return parse(move.visit.behind[-steps])
        scored = [(likeness(case.after.nodes, move.screen.nodes), case) for case in self._entrances if steps == 1]
        score, case = max(scored, key=lambda pair: pair[0], default=(0, None))
        return case.screen if case and score >= SAME_PAGE else None

    @cached_property
    def _entrances(self) -> list[Case]:
        onward = (case for case in self._all if case.leaves and case.screen.nodes and case.gesture.kind != "back")
        return [case for case in onward if not case.visit.steps_back_to(case.after)]
