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
from simlayer.domains.engine import Draft, Engine, EngineConfig, EngineRequest, EngineResult, ModelQuery
from simlayer.domains.swe import calls, faults, patch, tools
from simlayer.domains.swe.command import ShellCall
from simlayer.domains.swe.lines import Unknown
from simlayer.domains.swe.observed_files import ObservedFiles
from simlayer.domains.swe.prompt import known_lines
from simlayer.domains.swe.style import Style, as_read
from simlayer.domains.swe.workspace import Workspace, begin_episode
from simlayer.domains.terminal import files
from simlayer.domains.terminal.engine import TerminalEngine
from simlayer.domains.terminal.notes import notes_of, with_notes
from simlayer.domains.terminal.prompt import state_for_model
from simlayer.domains.terminal.running import apply_recorded_patch, doubted_if_stale
from simlayer.storage.document import convert

_GUESSED: Final = 0.1
_RECALLED: Final = 0.7


class SweEngine(Engine):
    """Answers the file, search and shell tools of coding agents."""

    tools = tools.USUAL

    def __init__(self, engine_config: EngineConfig) -> None:
        super().__init__(engine_config)
        self._settings = convert(engine_config.settings, Style)
        # It has no recordings: it could not follow the file tools among them, and would guess from stale runs.
        self.terminal = TerminalEngine(EngineConfig(state=engine_config.state, execute=engine_config.execute))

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
        return begin_episode(files.validate(state), files.cwd(self.engine_config.state))

    def answer(self, request: EngineRequest) -> EngineResult:
        request = _normalize(request)
        space, action = self._workspace(request), request.action
        if calls.argument_problem(action):
            return EngineResult(request.state, explained=False)
        at_hand = None if action.tool in tools.SHELLS else calls.subject_file(space, action)
        for fault in request.conditions:
            with suppress(OSError):
                if isinstance(fault, faults.FileChanged) and fault.apply(space, at_hand):
                    result = self._answer_directly(replace(request, state=space.state))
                    if result.reply is not None:
                        return replace(result, sure=True, struck=fault.kind)
        result = self._answer_directly(request)
        if result.reply is None and at_hand and "recording" in request.sources:
            return self._recall(request, at_hand) or result
        return doubted_if_stale(request, result)

    def observe(self, request: EngineRequest, truth: Observation) -> EngineResult:
        request = _normalize(request)
        if calls.argument_problem(request.action):
            return EngineResult(with_notes(request.state, stale=True), explained=False)
        if command := self._command(request):
            return command.observe(truth)
        space = self._workspace(request, forced=True)
        calls.settle(space, request.action, truth)
        if (
            truth.state_patch
            and (state := apply_recorded_patch(space.state, space.state, truth.state_patch)) is not None
        ):
            space.adopt(state)
        lost = space.note("lost") != self._workspace(request).note("lost") and truth.state_patch is None
        return EngineResult(space.state, replace(truth, text=as_read(truth.text)), explained=not lost)

    def replay_key(self, request: EngineRequest) -> str | None:
        request = _normalize(request)
        if calls.argument_problem(action := request.action):
            return digest([action.key, patch.fingerprint(self._workspace(request))])
        if command := self._command(request):
            return command.key()
        space, own = self._workspace(request), self._answer_directly(replace(request, conditions=()))
        path = calls.subject_file(space, action)
        view = space.note("view") if path and not {"path", "file_path", "filename"} & set(action.arguments) else None
        # What the rules would say stands for all that they read, so no recording contradicts a file that was seen.
        said = own.reply and [own.reply.text, notes_of(space.state).trail, path and space.held(path).to_json()]
        return digest([action.key, view, space.style.viewer, patch.fingerprint(space, path), said])

    def consult(self, request: EngineRequest, result: EngineResult) -> ModelQuery:
        understood = _normalize(request)
        space, action = self._workspace(understood), understood.action
        if calls.argument_problem(action):
            return ModelQuery()
        if command := self._command(understood):
            asked = command.consult(result)
            return replace(asked, state=(asked.state or {}) | known_lines(space, None))
        path = calls.subject_file(space, action)
        shown = state_for_model(request.state, [path] if path else [], request.conditions) | known_lines(space, path)
        return ModelQuery(
            state=shown, read=lambda reply: replace(self.observe(request, replace(reply, source="model")), reply=reply)
        )

    def guess(self, request: EngineRequest, result: EngineResult) -> EngineResult:
        """Unseen lines are taken to be empty, and unseen files not to exist. The state learns nothing from that."""
        request = _normalize(request)
        if calls.argument_problem(action := request.action):
            return EngineResult(with_notes(request.state, stale=True), explained=False)
        if command := self._command(request):
            return command.guess()
        with suppress(Unknown):
            if "rule" in request.sources:
                reply = calls.perform(guessing := self._workspace(request, guessing=True), action)
                space = self._workspace(request, forced=True)
                if not reply.is_error:
                    calls.carry_out(space, action)
                space.keep("view", value=guessing.note("view", default={}))
                reply = replace(reply, source="guess", confidence=_GUESSED)
                return EngineResult(space.state, reply, explained=not calls.writes(action))
        return EngineResult(request.state, explained=not calls.writes(action))

    @cached_property
    def _observed_files(self) -> ObservedFiles:
        return ObservedFiles(self, self._settings)

    def _recall(self, request: EngineRequest, path: str) -> EngineResult | None:
        """The answer from the lines of a file that recorded episodes saw, whatever calls showed them."""
        space = self._workspace(request)
        if not space.open or not self._observed_files.teach(space, path):
            return None
        result = self._answer_directly(replace(request, state=space.state))
        reply = result.reply and replace(result.reply, source="recording", confidence=_RECALLED)
        return replace(result, reply=reply, sure=False) if reply else None

    def _workspace(self, request: EngineRequest, *, guessing: bool = False, forced: bool = False) -> Workspace:
        return Workspace(request.state, self._settings, guessing=guessing, forced=forced)

    def _command(self, request: EngineRequest) -> ShellCall | None:
        return ShellCall(self.terminal, self._settings, request) if request.action.tool in tools.SHELLS else None

    def _answer_directly(self, request: EngineRequest) -> EngineResult:
        if command := self._command(request):
            return command.answer()
        space, action = self._workspace(request), request.action
        try:
            reply = calls.perform(space, action)
        except Unknown:
            reply, space = None, self._workspace(request)
        if request.conditions:
            state, kind, code = faults.find_restriction(request, space.state, calls.subject_file(space, action))
            if kind is not None:
                return EngineResult(state, calls.os_error_reply(space, action, code), struck=kind)
            space.state = with_notes(space.state, capacity=notes_of(state).capacity)
        return EngineResult(
            space.state, reply, space.confidence == 1, explained=bool(reply) or not calls.writes(action)
        )


def _usual_style(episodes: Sequence[Episode]) -> Style:
    """Each setting as most episodes show it, among those with the most common viewer."""
    styles = []
    for episode in episodes:
        shown = (calls.style_shown(calls.normalize(s.action), s.observation) for s in episode.steps if s.is_truth)
        styles.append({name: value for found in shown for name, value in found.items()})
    viewers = Counter(style["viewer"] for style in styles if "viewer" in style).most_common(1)
    kept = [style for style in styles if "viewer" not in style or style["viewer"] == viewers[0][0]]
    votes = Counter(vote for style in kept for vote in style.items())
    return Style(**dict(vote for vote, _ in reversed(votes.most_common())))


def _normalize(request: EngineRequest) -> EngineRequest:
    return replace(request, action=calls.normalize(request.action))
