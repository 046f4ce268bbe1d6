"""The built-in rules of SWE worlds: file tools over a `Workspace`, and the terminal for shell commands."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from typing import Final

from msgspec import to_builtins
from msgspec.structs import replace

from simlayer.core.jsontext import JsonObject, digest
from simlayer.core.records import Episode, Observation
from simlayer.core.state import FrozenDict
from simlayer.domains.engine import Draft, Engine, EngineConfig, EngineResult, ModelQuery, Request
from simlayer.domains.swe import calls, faults, patch, tools
from simlayer.domains.swe.command import Command
from simlayer.domains.swe.lines import Unknown
from simlayer.domains.swe.observed_files import Sightings
from simlayer.domains.swe.prompt import known_lines
from simlayer.domains.swe.style import Style, as_read
from simlayer.domains.swe.workspace import Workspace, opened
from simlayer.domains.terminal import files
from simlayer.domains.terminal.engine import TerminalEngine
from simlayer.domains.terminal.notes import noted, notes_of
from simlayer.domains.terminal.prompt import shown_state
from simlayer.domains.terminal.running import with_patch
from simlayer.storage.document import convert

_GUESSED: Final = 0.1
_RECALLED: Final = 0.7


class SweEngine(Engine):
    tools = tools.USUAL

    def __init__(self, engine_config: EngineConfig) -> None:
        super().__init__(engine_config)
        self._settings = convert(engine_config.settings, Style)

    @classmethod
    def draft(cls, episodes: Sequence[Episode], state: JsonObject | None) -> Draft:
        """An agent's whole set of tools, if it used one of them, and the wording that most episodes show."""
        used = {step.tool for episode in episodes for step in episode.steps}
        declared = {tool["name"] for episode in episodes for tool in episode.tools or ()}
        sets = [group for group in (tools.CLAUDE_CODE, tools.SWE_AGENT) if used & {t["name"] for t in group} - {"bash"}]
        names = (used if declared else used | {tool["name"] for group in sets for tool in group}) - declared
        starts = Counter(digest(episode.state or {}) for episode in episodes)
        usual = next(e.state or {} for e in episodes if digest(e.state or {}) == starts.most_common(1)[0][0])
        own = [tool for name, tool in tools.ALL.items() if name in names]
        return Draft(tools=own, state=usual if state is None else state, settings=to_builtins(_usual_style(episodes)))

    def handles(self, tool: str) -> bool:
        return tool in tools.ALL

    def as_read(self, text: str) -> str:
        return as_read(text)

    def reset(self, state: FrozenDict, observation: str | None) -> FrozenDict:
        return opened(files.validate(state), files.cwd(self.engine_config.state))

    def answer(self, request: Request) -> EngineResult:
        request = _understood(request)
        space, action = self._space(request), request.action
        if calls.problem(action):
            return EngineResult(request.state, explained=False)
        at_hand = None if action.tool in tools.SHELLS else calls.subject(space, action)
        for fault in request.conditions:
            with suppress(OSError):
                if isinstance(fault, faults.FileChanged) and fault.apply(space, at_hand):
                    ruling = self._undisturbed(replace(request, state=space.state))
                    if ruling.reply is not None:
                        return replace(ruling, sure=True, struck=fault.kind)
        ruling = self._undisturbed(request)
        if ruling.reply is None and at_hand and "recording" in request.sources:
            return self._recalled(request, at_hand) or ruling
        return ruling

    def observe(self, request: Request, truth: Observation) -> EngineResult:
        request = _understood(request)
        if calls.problem(request.action):
            return EngineResult(noted(request.state, stale=True), explained=False)
        if command := self._command(request):
            return command.observe(truth)
        space = self._space(request, forced=True)
        calls.settle(space, request.action, truth)
        if truth.state_patch and (state := with_patch(space.state, space.state, truth.state_patch)) is not None:
            space.adopt(state)
        lost = space.note("lost") != self._space(request).note("lost") and truth.state_patch is None
        return EngineResult(space.state, replace(truth, text=as_read(truth.text)), explained=not lost)

    def replay_key(self, request: Request) -> str | None:
        request = _understood(request)
        if calls.problem(action := request.action):
            return digest([action.key, patch.fingerprint(self._space(request))])
        if command := self._command(request):
            return command.key()
        space, own = self._space(request), self._undisturbed(replace(request, conditions=()))
        path = calls.subject(space, action)
        view = space.note("view") if path and not {"path", "file_path", "filename"} & set(action.arguments) else None
        # What the rules would say stands for all that they read, so no recording contradicts a file that was seen.
        said = own.reply and [own.reply.text, notes_of(space.state).trail, path and space.held(path).to_json()]
        return digest([action.key, view, space.style.viewer, patch.fingerprint(space, path), said])

    def consult(self, request: Request, ruling: EngineResult) -> ModelQuery:
        understood = _understood(request)
        space, action = self._space(understood), understood.action
        if calls.problem(action):
            return ModelQuery()
        if command := self._command(understood):
            asked = command.consult(ruling)
            return replace(asked, state=(asked.state or {}) | known_lines(space, None))
        path = calls.subject(space, action)
        shown = shown_state(request.state, [path] if path else [], request.conditions) | known_lines(space, path)
        return ModelQuery(
            state=shown, read=lambda reply: replace(self.observe(request, replace(reply, source="model")), reply=reply)
        )

    def guess(self, request: Request, ruling: EngineResult) -> EngineResult:
        """Unseen lines are taken to be empty, and unseen files not to exist. The state learns nothing from that."""
        request = _understood(request)
        if calls.problem(action := request.action):
            return EngineResult(noted(request.state, stale=True), explained=False)
        if command := self._command(request):
            return command.guess()
        with suppress(Unknown):
            if "rule" in request.sources:
                reply = calls.perform(guessing := self._space(request, guessing=True), action)
                space = self._space(request, forced=True)
                if not reply.is_error:
                    calls.carry_out(space, action)
                space.keep("view", value=guessing.note("view", default={}))
                reply = replace(reply, source="guess", confidence=_GUESSED)
                return EngineResult(space.state, reply, explained=not calls.writes(action))
        return EngineResult(request.state, explained=not calls.writes(action))

    @cached_property
    def _terminal(self) -> TerminalEngine:
        """It has no recordings: it could not follow the file tools among them, and would guess from stale runs."""
        return TerminalEngine(EngineConfig(state=self.engine_config.state))

    @cached_property
    def _sightings(self) -> Sightings:
        return Sightings(self, self._settings)

    def _recalled(self, request: Request, path: str) -> EngineResult | None:
        """The answer from the lines of a file that recorded episodes saw, whatever calls showed them."""
        space = self._space(request)
        if not space.open or not self._sightings.teach(space, path):
            return None
        ruling = self._undisturbed(replace(request, state=space.state))
        reply = ruling.reply and replace(ruling.reply, source="recording", confidence=_RECALLED)
        return replace(ruling, reply=reply, sure=False) if reply else None

    def _space(self, request: Request, *, guessing: bool = False, forced: bool = False) -> Workspace:
        return Workspace(request.state, self._settings, guessing=guessing, forced=forced)

    def _command(self, request: Request) -> Command | None:
        return Command(self._terminal, self._settings, request) if request.action.tool in tools.SHELLS else None

    def _undisturbed(self, request: Request) -> EngineResult:
        if command := self._command(request):
            return command.answer()
        space, action = self._space(request), request.action
        try:
            reply = calls.perform(space, action)
        except Unknown:
            reply, space = None, self._space(request)
        if request.conditions:
            state, kind, code = faults.forbidden(request, space.state, calls.subject(space, action))
            if kind is not None:
                return EngineResult(state, calls.failure(space, action, code), struck=kind)
            space.state = noted(space.state, capacity=notes_of(state).capacity)
        return EngineResult(
            space.state, reply, space.confidence == 1, explained=bool(reply) or not calls.writes(action)
        )


def _usual_style(episodes: Sequence[Episode]) -> Style:
    """Each setting as most episodes show it, among those with the most common viewer."""
    styles = []
    for episode in episodes:
        shown = (calls.style_shown(calls.understood(s.action), s.observation) for s in episode.steps if s.is_truth)
        styles.append({name: value for found in shown for name, value in found.items()})
    viewers = Counter(style["viewer"] for style in styles if "viewer" in style).most_common(1)
    kept = [style for style in styles if "viewer" not in style or style["viewer"] == viewers[0][0]]
    votes = Counter(vote for style in kept for vote in style.items())
    return Style(**dict(vote for vote, _ in reversed(votes.most_common())))


def _understood(request: Request) -> Request:
    return replace(request, action=calls.understood(request.action))
