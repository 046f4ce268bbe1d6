"""A shell command. The terminal runs it; this adds the agents' wording, files known in part, and some of git."""

from contextlib import suppress
from typing import Final

from msgspec.structs import replace

from simlayer.core.jsontext import digest
from simlayer.core.records import Action, Observation
from simlayer.core.state import ABSENT, FrozenDict, set_in
from simlayer.domains.engine import EngineRequest, EngineResult, ModelQuery
from simlayer.domains.swe import excerpts, git, patch, side_effects
from simlayer.domains.swe.lines import Unknown
from simlayer.domains.swe.shell_text import directory_to_return_to, format_output, parse_output, trims
from simlayer.domains.swe.style import Style
from simlayer.domains.swe.workspace import Workspace
from simlayer.domains.terminal.commands import Reach, outline
from simlayer.domains.terminal.engine import TerminalEngine
from simlayer.domains.terminal.execution.executor import has_repository, uses_git
from simlayer.domains.terminal.notes import notes_of, with_notes

_GIT: Final = 0.8  # the confidence of an answer that takes the repository to have begun clean
_LISTERS: Final = ("ls", "find", "tree", "du")


class ShellCall:
    """One call of an agent's shell tool. Its public methods are those of `Engine`, for this call."""

    def __init__(self, terminal: TerminalEngine, settings: Style, request: EngineRequest) -> None:
        self._terminal, self._settings = terminal, settings
        self._tool, self._text = request.action.tool, str(request.action.arguments["command"])
        self._start, self._recorded = Workspace(request.state, settings), request.recorded
        recorded = self._recorded_output if request.recorded else None
        self._request = replace(request, action=Action("bash", {"command": self._text}), recorded=recorded)

    def answer(self) -> EngineResult:
        return self._format(self._run())

    def guess(self) -> EngineResult:
        result = self._terminal.guess(self._request, EngineResult(self._request.state, explained=False))
        reply = result.reply and parse_output(self._tool, self._start.style, result.reply)[0]
        return self._format(replace(self._note_changes(result), reply=reply))

    def observe(self, truth: Observation) -> EngineResult:
        style, own = self._start.style, self._run()
        said, status = parse_output(self._tool, style, truth)
        if own.reply and own.reply.source == "sandbox":
            own = self._note_changes(self._terminal.observe(self._with_repository(), said), exact=True)
            return replace(self._format(own), reply=self._reword(truth, said, status))
        if (
            (expected := self._format(own).reply)
            and own.reply
            and parse_output(self._tool, style, expected)[0].text == said.text
        ):
            if truth.state_patch is None and git.split_pieces(self._text):
                return replace(self._format(own), reply=None)
            # The shell's own text has what trimming lost, and some logs flag no failure.
            said = replace(said, text=own.reply.text, is_error=said.is_error or own.reply.is_error)
        space = Workspace(self._request.state, self._settings)
        if own.reply is None or own.reply.text != said.text or not own.sure:
            self._learn(space, said)
        space.keep("index", value=Workspace(own.state, self._settings).note("index", default={}))
        learned = replace(self._request, state=space.state)
        result = self._note_changes(
            self._terminal.observe(learned, said), space.state, exact=truth.state_patch is not None
        )
        state = with_notes(result.state, status=status) if status else result.state
        said = result.reply or said
        return replace(self._format(replace(result, state=state)), reply=self._reword(truth, said, status))

    def key(self) -> str | None:
        """The engine's `replay_key`. Where files are known only in part, the episode's changes stand for the files."""
        space, state = self._start, self._request.state
        if space.open and space.cwd == space.root:
            state = set_in(state, ["cwd"], "/")
        for path in space.note("found", default={}).keys() - space.note("was", default={}).keys():
            state = set_in(state, ["files", path], ABSENT)  # reading a library changes no test run
        if (key := self._terminal.replay_key(replace(self._request, state=state))) is None:
            return None
        return digest([key, patch.fingerprint(space) if space.open else space.note("lost")])

    def consult(self, result: EngineResult) -> ModelQuery:
        asked = self._terminal.consult(self._request, result)

        def read(reply: Observation) -> EngineResult:
            return replace(self.observe(replace(reply, source="model")), reply=reply)

        def accept(state: FrozenDict, reply: Observation) -> FrozenDict:
            kept = asked.accept(state, reply) if asked.accept else state
            return self._format(self._note_changes(EngineResult(kept), exact=True)).state

        return replace(asked, read=asked.read and read, accept=asked.accept and accept)

    def _recorded_output(self, state: FrozenDict, action: Action) -> Observation | None:
        """Without the wording of the tool that it was recorded with."""
        reply = self._recorded(state, action) if self._recorded else None
        return reply and parse_output("Bash", self._start.style, reply)[0]

    def _with_repository(self) -> EngineRequest:
        """Real git needs a `.git`. Where the state only assumes one, it gets one commit of the files as they began."""
        request, space, executor = self._request, self._start, self._terminal.executor
        if executor is None or not self._executes or not uses_git(self._text) or not self._assumes_repository:
            return request
        return replace(request, state=executor.with_fresh_repository(request.state, space.root, git.committed(space)))

    @property
    def _executes(self) -> bool:
        return "sandbox" in self._request.sources and not self._start.open

    @property
    def _assumes_repository(self) -> bool:
        return git.has_no_history(self._start) and not has_repository(self._start.state, self._start.root)

    def _run(self) -> EngineResult:
        if self._text == git.AMEND and (self._assumes_repository or not self._executes):
            with suppress(Unknown):
                return EngineResult(
                    git.amend(Workspace(self._request.state, self._settings)), Observation("", source="rule")
                )
        parts, result = git.split_pieces(self._text), None
        if self._executes:
            result = self._terminal.answer(self._with_repository())
            if result.reply and result.reply.source == "sandbox":
                return self._note_changes(result, exact=True)
        with suppress(Unknown):
            if parts:
                return self._run_with_git(parts)
        result = self._note_changes(result or self._terminal.answer(self._request))
        if self._start.open and not result.sure and not result.struck:
            if any(simple.program in _LISTERS for simple in outline(self._text).simples):
                result = replace(result, reply=None)  # it would list only what the episode has come across
        if result.reply is None:
            space = Workspace(result.state, self._settings)
            with suppress(Unknown):
                if (
                    excerpt := excerpts.excerpt(space, excerpts.split_leading_cd(self._text)[1])
                ) and not self._request.conditions:
                    reply = Observation(excerpt.text(space), source="rule", confidence=space.confidence)
                    return EngineResult(with_notes(result.state, status=0), reply, sure=space.confidence == 1)
        return result

    def _run_with_git(self, parts: list[str]) -> EngineResult:
        """Raises `Unknown` if one cannot be answered."""
        space, text = Workspace(self._request.state, self._settings), ""
        for part in parts:
            action = Action("bash", {"command": git.stand_in(space, part)})
            result = self._terminal.answer(replace(self._request, action=action, state=space.state))
            if result.reply is None or result.reply.source == "recording":
                raise Unknown
            space.adopt(result.state)
            text += result.reply.text
            if result.reply.is_error:
                break
        reply = Observation(
            text, is_error=notes_of(space.state).status != 0, source="rule", confidence=min(_GIT, space.confidence)
        )
        return replace(result, state=space.state, reply=reply, sure=False)

    def _note_changes(
        self, result: EngineResult, before: FrozenDict | None = None, *, exact: bool = False
    ) -> EngineResult:
        """The result, with the command's changes noted. They are `exact` if a recorder or a model gave them."""
        space, shape = Workspace(before or self._request.state, self._settings), outline(self._text)
        writes = exact or shape.reach == Reach.WRITES
        partial = list(notes_of(space.state).unread)
        changed = space.adopt(result.state, found=not writes)
        if writes and not exact:
            side_effects.note_side_effects(space, self._text, partial, changed, explained=result.explained)
        return replace(result, state=space.state)

    def _learn(self, space: Workspace, said: Observation) -> None:
        entering, rest = excerpts.split_leading_cd(self._text)
        if said.is_error or said.text.startswith(f"{rest.partition(' ')[0]}: "):
            return
        here = space.cwd
        if entering:
            space.state = set_in(space.state, ["cwd"], space.locate(entering[3:]))
        if excerpt := excerpts.excerpt(space, rest):
            excerpt.learn(space, said.text, trimmed=trims(self._tool, space.style))
        else:
            excerpts.learn_grep(space, rest, said.text)
        if entering:
            space.state = set_in(space.state, ["cwd"], here)

    def _reword(self, truth: Observation, said: Observation, status: int) -> Observation | None:
        """A recorded reply in the wording of the tool that asks now."""
        if truth.source != "recording" or (self._tool != "Bash" and said.text.rstrip() == truth.text.rstrip()):
            return None
        return format_output(self._tool, self._start.style, "", said, status, None)

    def _format(self, result: EngineResult) -> EngineResult:
        space = Workspace(result.state, self._settings)
        status, home = notes_of(space.state).status, directory_to_return_to(self._tool, space)
        reply = result.reply and format_output(self._tool, space.style, self._text, result.reply, status, home)
        return replace(result, state=set_in(space.state, ["cwd"], home) if home else space.state, reply=reply)
