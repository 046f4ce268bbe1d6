"""The engine of the web, Android and OS domains."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from typing import ClassVar, Literal

from msgspec import Struct
from msgspec.structs import replace

from simlayer.core import jsontext
from simlayer.core.errors import InputError
from simlayer.core.jsontext import JsonObject
from simlayer.core.records import Action, Episode, Observation, Step, tool_id
from simlayer.core.state import FrozenDict
from simlayer.domains.engine import Draft, Engine, EngineConfig, EngineRequest, EngineResult, ModelQuery
from simlayer.domains.gui import asking, doubts, obstacles, reach
from simlayer.domains.gui.actions import BadAction, Gesture, gestures, is_gesture, readable_gestures
from simlayer.domains.gui.analogy import Prediction
from simlayer.domains.gui.cases import GestureContext, nearest, steps_of
from simlayer.domains.gui.library import ScreenIndex
from simlayer.domains.gui.lists.effects import Listing
from simlayer.domains.gui.lists.model import ListModel, learn_list
from simlayer.domains.gui.obstacles import FaultResult
from simlayer.domains.gui.platform import Platform
from simlayer.domains.gui.predict import predict
from simlayer.domains.gui.replies import format_reply, split, without_code
from simlayer.domains.gui.tree import end_of, parse
from simlayer.domains.gui.visit import Visit, with_items
from simlayer.storage.document import convert

_EXAMPLES = 3
_UNREAD_CONFIDENCE = 0.05  # the confidence that an action which could not be read leaves the screen as it is
_LOST_CONFIDENCE = 0.3  # the most confidence after an action that was not understood in full


class Settings(Struct, frozen=True, kw_only=True):
    model_writes: Literal["edit", "tree"] = "edit"


class GuiEngine(Engine):
    platform: ClassVar[Platform]

    def __init__(self, engine_config: EngineConfig) -> None:
        super().__init__(engine_config)
        self._settings = convert(engine_config.settings, Settings)

    @classmethod
    def draft(cls, episodes: Sequence[Episode], state: JsonObject | None) -> Draft:
        """The world opens on the screen that most episodes began with. A recorded list of tools stays as it is."""
        starts = Counter(episode.initial_observation for episode in episodes if episode.initial_observation)
        declared = {tool_id(tool) for episode in episodes for tool in episode.tools or ()}
        first = None if state and state.get("screen") else next((text for text, _ in starts.most_common(1)), None)
        offered = {step.tool for episode in episodes for step in episode.steps} if declared else None
        tools = [t for t in cls.tools if t["name"] not in declared and (offered is None or t["name"] in offered)]
        tools = [tool for tool in tools if reach.fits(tool, episodes)] if reach.reads_screens(episodes) else []
        return Draft(tools=tools, state=state or {}, initial_observation=first)

    def handles(self, tool: str) -> bool:
        return self._reads_screens and (is_gesture(tool) or reach.acts_on_screen(tool, self.engine_config.recordings))

    def initial_observation(self, state: FrozenDict) -> str | None:
        usual, screen = self.engine_config.initial_observation, state.get("screen")
        if "items" in state and self._list:
            screen = self.reset(state, None)["screen"]
        only_words = usual and not split(usual)[1]
        return screen if screen and isinstance(screen, str) and not only_words else usual

    def reset(self, state: FrozenDict, observation: str | None) -> FrozenDict:
        if not isinstance(state.get("screen", ""), str):
            raise InputError("the state's `screen` must be text: an accessibility tree, one element a line")
        first = self._first_screen(state, observation)
        visit = Visit.of(state) if first == state.get("screen") else Visit.at(first)
        if self._list is None or not visit.text:
            return visit.into(state)
        listing: Listing | None = self._list.start(visit.screen)
        if listing and "items" in state and (listing := with_items(listing, state)) and self._list.holds(listing):
            if listing.items != self._list.start(visit.screen).items:
                visit = Visit.at(self._list.drawn(self._move(visit, Gesture("wait")), visit.screen, listing).text)
        return replace(visit, listing=listing).into(state)

    def answer(self, request: EngineRequest) -> EngineResult:
        visit, action = _situation(request)
        try:
            planned = steps_of(gestures(action))
        except BadAction as error:
            if action.tool in self._unread:
                return EngineResult(
                    replace(visit, lost=_actions_since_known(visit, action)).into(request.state), explained=False
                )
            return EngineResult(request.state, Observation(f"Error: {error}", is_error=True, source="rule"), sure=False)
        if action is request.action and (struck := self._struck(request, visit, planned)):
            text = format_reply(struck.error, without_code(parse(struck.visit.shown)))
            reply = Observation(text, is_error=bool(struck.error), source="rule")
            return EngineResult(struck.visit.into(request.state), reply, struck=struck.kind)
        if planned[-1].shows_part:
            return EngineResult(request.state, _part_of(visit, planned[-1]), sure=False)
        outcomes, lost = [], bool(visit.lost)
        for gesture in planned:
            move = self._move(visit, gesture)
            missing = gesture.target is not None and move.at is None
            if missing and (gesture.by_selector or self._library.misses_elements):
                return EngineResult(
                    replace(visit, lost=_actions_since_known(visit, action)).into(request.state), explained=False
                )
            lost = (lost and gesture.kind != "open") or not visit.understands(gesture)
            outcome, visit = self._predict(move)
            outcomes.append(outcome)
            if outcome.failed:
                break
        sources = {each.source for each in outcomes}
        source = "guess" if lost or "guess" in sources else "rule" if "rule" in sources else outcome.source
        text = format_reply(outcome.message, outcome.screen if outcome.shows else None)
        confidence = min(_LOST_CONFIDENCE if lost else 1.0, *(each.confidence for each in outcomes))
        reply, visit = (
            Observation(text, None, outcome.failed, source, confidence),
            replace(visit, lost=_actions_since_known(visit, action) if lost else ""),
        )
        sure = source != "guess" and len(planned) == 1 and (source == "recording" or not outcome.failed)
        return EngineResult(visit.into(request.state), reply, sure=sure, explained=source != "guess")

    def observe(self, request: EngineRequest, truth: Observation) -> EngineResult:
        visit, action = _situation(request)
        visit, screen = replace(visit, obstacle=None), split(truth.text)[1]
        planned = steps_of(readable_gestures(action)) or [Gesture("wait")]
        if planned[-1].shows_part:
            return EngineResult(request.state)
        explained, lost = True, bool(visit.lost)
        for gesture in () if truth.failed else planned[: -1 if screen else None]:
            if not visit.understands(gesture):
                explained, lost = False, True
            outcome, visit = self._predict(self._move(visit, gesture))
            explained = explained and outcome.source != "guess"
        if screen is not None:
            move = self._move(visit, Gesture("wait") if truth.failed else planned[-1])
            visit = move.leading_to(screen)
            if self._list and visit.listing and self._list.holds(visit.listing):
                visit = replace(visit, listing=self._list.observe(move, visit.listing, screen))
        visit = replace(visit, lost=_actions_since_known(visit, action) if lost and screen is None else "")
        return EngineResult(visit.into(request.state), explained=explained or screen is not None)

    def replay_key(self, request: EngineRequest) -> str | None:
        """It names the gestures so far, since a program may hold more than its screen shows."""
        visit, action = _situation(request)
        lines = visit.screen.lines()
        situation = [action.key, visit.screen.url, lines, visit.fields, visit.lost, visit.trail]
        return None if visit.obstacle else jsontext.digest(situation)

    def consult(self, request: EngineRequest, result: EngineResult) -> ModelQuery:
        visit, action = _situation(request)
        edits = self._settings.model_writes == "edit" and bool(visit.text)

        def read(said: Observation) -> EngineResult:
            if not said.failed:
                said = replace(said, text=asking.read_answer(visit.screen, said.text).text)
            return EngineResult(self.observe(request, said).state, said)

        def write(real: Observation) -> str:
            after = None if real.failed or not edits else split(real.text)[1]
            return real.text if after is None else asking.write_edit(visit.screen, after)

        wording = asking.ASK_FOR_EDIT if edits else "Write the whole accessibility tree."
        if action is not request.action:
            wording = f"The screen has finished loading after {action.key}. {wording}"
        similar = self._similar(visit, action, edits=edits)
        return ModelQuery(state={"screen": visit.text}, similar=similar, request=wording, read=read, write=write)

    def guess(self, request: EngineRequest, result: EngineResult) -> EngineResult:
        own = self.answer(replace(request, conditions=()))
        if own.reply is None and (screen := without_code(Visit.of(request.state).screen)).nodes:
            return EngineResult(
                own.state, Observation(screen.text, source="guess", confidence=_UNREAD_CONFIDENCE), explained=False
            )
        return EngineResult(own.state, own.reply and replace(own.reply, source="guess"), explained=False)

    @cached_property
    def _reads_screens(self) -> bool:
        return bool(self._first_screen(self.engine_config.state, None)) or reach.reads_screens(
            self.engine_config.recordings
        )

    @cached_property
    def _unread(self) -> frozenset[str]:
        return reach.unread_tools(self.engine_config.recordings)

    @cached_property
    def _library(self) -> ScreenIndex:
        starts = [
            (
                episode,
                self._first_screen(
                    self.engine_config.state if episode.state is None else episode.state, episode.initial_observation
                ),
            )
            for episode in self.engine_config.recordings
        ]
        return ScreenIndex(starts, self.platform)

    @cached_property
    def _list(self) -> ListModel | None:
        return learn_list(self._library)

    def _predict(self, move: GestureContext) -> tuple[Prediction, Visit]:
        """What comes of a gesture, and where the episode then is."""
        listing = move.visit.listing
        if self._list and listing and self._list.holds(listing):
            outcome, listing = self._list.predict(move, listing)
        else:
            outcome = predict(self._library, move)
        if outcome.failed and not outcome.shows:
            return outcome, move.visit
        if outcome.source == "rule" and doubts.has_spare_spaces(move):
            outcome = replace(outcome, confidence=min(outcome.confidence, doubts.ONE_WITNESS))
        return outcome, replace(move.leading_to(outcome.screen), listing=listing)

    def _first_screen(self, state: JsonObject, observation: str | None) -> str:
        """A first observation may hold words before its tree, such as the task."""
        usual = self.engine_config.state.get("screen") if "items" in state else None  # to draw the items on
        for text in (observation, state.get("screen"), self.engine_config.initial_observation, usual):
            if isinstance(text, str) and (screen := split(text)[1]):
                return screen.text
        return ""

    def _struck(self, request: EngineRequest, visit: Visit, planned: Sequence[Gesture]) -> FaultResult | None:
        if visit.obstacle is None:
            strikes = (
                obstacles.strike(self.platform, visit, request.action, planned[0], f) for f in request.conditions
            )
            return next(filter(None, strikes), None)
        for gesture in planned:  # those after the obstacle has gone were meant for a screen that the agent has not seen
            struck = obstacles.meet(self.platform, self._library.conventions(visit.screen), visit, gesture)
            if struck.error or (visit := struck.visit).obstacle is None:
                break
        return struck

    def _move(self, visit: Visit, gesture: Gesture) -> GestureContext:
        return GestureContext(self._library.conventions(visit.screen), visit, gesture)

    def _similar(self, visit: Visit, action: Action, *, edits: bool) -> list[Step]:
        if not (planned := steps_of(readable_gestures(action))):
            return []
        move = self._move(visit, planned[-1])
        cases = list(nearest(self._library.cases.get(move.verb, ()), move))[:_EXAMPLES]
        if not edits:
            return [case.step for case in cases]
        return [
            case.step if case.failed else replace(case.step, observation=asking.write_edit(case.screen, case.after))
            for case in cases
        ]


def _actions_since_known(visit: Visit, action: Action) -> str:
    """A digest of the actions since the screen was last known. A recording holds only if it made the same ones."""
    return jsontext.digest([visit.lost, action.key])


def _part_of(visit: Visit, gesture: Gesture) -> Observation:
    """A guess at a snapshot of one element, or one with other options."""
    screen = without_code(visit.screen)
    if (at := visit.locate(gesture)) is not None:
        top, nodes = screen.nodes[at].depth, screen.nodes[at : end_of(screen.nodes, at)]
        screen = screen.showing(node.but(depth=node.depth - top) for node in nodes)
    return Observation(screen.text, source="guess", confidence=_UNREAD_CONFIDENCE if at is None else _LOST_CONFIDENCE)


def _situation(request: EngineRequest) -> tuple[Visit, Action]:
    """Where the episode is, and the action to answer: the request's, or the one whose slow result it waits for."""
    visit = Visit.of(request.state)
    if (obstacle := visit.obstacle) and obstacle.pending and obstacle.left <= 1:
        if (planned := readable_gestures(request.action)) and planned[0].kind in ("wait", "reload"):
            return replace(visit, obstacle=None), Action(*obstacle.pending)
    return visit, request.action
