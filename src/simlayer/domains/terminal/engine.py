"""The terminal's built-in rules: the virtual shell, and the way to the later sources for what it cannot run."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property, partial

from msgspec import to_builtins
from msgspec.structs import replace

from simlayer.core.errors import InputError
from simlayer.core.jsontext import JsonObject
from simlayer.core.records import Action, Episode, Observation
from simlayer.core.state import EMPTY, FrozenDict, freeze
from simlayer.domains.engine import Draft, Engine, EngineConfig, EngineRequest, EngineResult, ModelQuery
from simlayer.domains.terminal import files, shell
from simlayer.domains.terminal.commands import Reach, outline
from simlayer.domains.terminal.execution.answering import corrected, execute
from simlayer.domains.terminal.execution.executor import Executor
from simlayer.domains.terminal.files.tree import lineage
from simlayer.domains.terminal.keyboard import PROMPT, terminal_of
from simlayer.domains.terminal.keys import parse_bursts
from simlayer.domains.terminal.keystrokes import Appearance, Keystrokes, infer_appearance, with_screen
from simlayer.domains.terminal.notes import notes_of, with_notes
from simlayer.domains.terminal.prompt import check_model_state, state_for_model
from simlayer.domains.terminal.recalling import recall
from simlayer.domains.terminal.replay_key import key_of
from simlayer.domains.terminal.running import CommandRun, doubted_if_stale
from simlayer.domains.terminal.self_contained import under_own_name
from simlayer.domains.terminal.similar_commands import SimilarCommands
from simlayer.domains.terminal.tools import BAD_ARGUMENTS, HANDLED, KEYSTROKES, TERMINUS, TOOLS
from simlayer.storage.document import convert

_RECORDED = 0.9  # the confidence of a screen on which a recorded command was typed


class TerminalSettings(Appearance, frozen=True, kw_only=True, omit_defaults=True):
    partial: bool = False  # the world's state holds only some of the files


class TerminalEngine(Engine):
    """Answers the `bash` and keystroke tools."""

    tools = TOOLS

    def __init__(self, engine_config: EngineConfig) -> None:
        super().__init__(engine_config)
        self._settings = convert(engine_config.settings, TerminalSettings)
        self.executor = Executor(engine_config.state) if engine_config.execute else None

    @classmethod
    def draft(cls, episodes: Sequence[Episode], state: JsonObject | None) -> Draft:
        steps = [step for episode in episodes for step in episode.steps]
        look = infer_appearance([step.observation for step in steps if step.tool == TERMINUS])
        settings, declared = to_builtins(look), {tool["name"] for episode in episodes for tool in episode.tools or ()}
        used = {step.tool for step in steps}
        tools = [tool for tool in (*TOOLS, KEYSTROKES | {"name": TERMINUS}) if tool["name"] in used - declared]
        if state is not None or all(episode.state is not None for episode in episodes):
            return Draft(tools=tools, state=state or episodes[0].state or {}, settings=settings)
        settings["partial"] = True
        return Draft(
            tools=tools, state=cls(EngineConfig(settings=settings)).infer_initial_state(episodes), settings=settings
        )

    def handles(self, tool: str) -> bool:
        return tool in HANDLED

    def reset(self, state: FrozenDict, observation: str | None) -> FrozenDict:
        stateless = "files" not in state and any(episode.state is None for episode in self.engine_config.recordings)
        partial = (self._settings.partial or stateless) and state == self.engine_config.state
        state = files.validate(state)
        state = with_notes(state, partial=True) if partial else state
        screen = observation or self.engine_config.initial_observation
        return with_screen(state, screen) if screen and PROMPT.search(screen) else state

    def answer(self, request: EngineRequest) -> EngineResult:
        if keystrokes := self._keystrokes(request):
            return keystrokes.answer(partial(self._decide, request))
        if (run := _run(request)) is None:
            return EngineResult(
                request.state, BAD_ARGUMENTS if request.action.tool == KEYSTROKES["name"] else None, False, False
            )
        return self._answer(request, run)

    def observe(self, request: EngineRequest, truth: Observation) -> EngineResult:
        if keystrokes := self._keystrokes(request):
            return keystrokes.settle(truth)
        if run := _run(request):
            executed = execute(self.executor, request, run) if self.executor else None
            result = (executed and corrected(executed, run, truth)) or run.settle(truth)
            return replace(result, reply=under_own_name(run.before, run.command, truth))
        return EngineResult(_after_unknown(request), explained=False)

    def replay_key(self, request: EngineRequest) -> str | None:
        if (typed := parse_bursts(request.action.arguments)) is not None:
            terminal = terminal_of(request.state)
            screen = None if request.action.tool == TERMINUS else terminal.screen
            place = [screen, terminal.line, terminal.pending, terminal.running]
            return key_of(request.state, None, [request.action.tool, [burst.characters for burst in typed], place])
        command = _command(request.action)
        return key_of(request.state, command, request.action.key if command is None else None)

    def consult(self, request: EngineRequest, result: EngineResult) -> ModelQuery:
        if keystrokes := self._keystrokes(request):

            def accept(state: FrozenDict, reply: Observation) -> FrozenDict:
                return keystrokes.shown(keystrokes.explained(check_model_state(result.state, state)), reply)

            def read(reply: Observation) -> EngineResult:
                return replace(keystrokes.settle(replace(reply, source="model")), reply=reply)

            shown = state_for_model(request.state, (), request.conditions, typing=True)
            return ModelQuery(state=shown, read=read) if result.explained else ModelQuery(state=shown, accept=accept)
        if (run := _run(request)) is None:
            return ModelQuery()
        if result.explained:
            return ModelQuery(
                state=state_for_model(request.state, run.result.touched, request.conditions),
                read=lambda reply: replace(run.settle(replace(reply, source="model")), reply=reply),
            )
        done = result.state is not request.state  # without rules as a source, the model does all of the command
        return ModelQuery(
            state=state_for_model(result.state, run.result.touched, request.conditions, before=request.state),
            accept=lambda state, reply: (run.accept if done else _as_given)(
                check_model_state(result.state, state), reply
            ),
        )

    def guess(self, request: EngineRequest, result: EngineResult) -> EngineResult:
        if "rule" in request.sources:
            if self._keystrokes(request):
                return self.answer(request)
            if run := _run(request):
                return self._guess(request, run)
        return EngineResult(_after_unknown(request), explained=False)

    def _keystrokes(self, request: EngineRequest) -> Keystrokes | None:
        typed = parse_bursts(request.action.arguments)
        return None if typed is None else Keystrokes(request, typed, self._settings)

    def _answer(self, request: EngineRequest, run: CommandRun) -> EngineResult:
        """Where the shell may differ from real bash, a recording of the same moment gets its turn."""
        if self.executor and (executed := execute(self.executor, request, run)):
            return doubted_if_stale(request, executed)
        if (result := run.answer()).reply is None:
            return (self._refused(run) if request.conditions else recall(request, run)) or result
        doubted = self._similar_commands.contradict(run.command, result.reply.text)
        return doubted_if_stale(request, replace(result, sure=False) if doubted else result)

    def _decide(self, request: EngineRequest, run: CommandRun) -> EngineResult:
        """The reply to a typed command, which a recording of the `bash` tool may give too."""
        own = self._answer(request, run)
        if own.struck or (own.reply and own.sure):
            return own
        if "recording" in request.sources and (recorded := self._replies.get(key_of(run.before, run.command))):
            recorded = under_own_name(run.before, run.command, recorded)
            return replace(run.settle(recorded), reply=replace(recorded, source="recording", confidence=_RECORDED))
        return own if own.reply else self._guess(request, run)

    def _guess(self, request: EngineRequest, run: CommandRun) -> EngineResult:
        """In `mypy . && touch done`, a program that writes nothing still decides what is written."""
        result = run.guess(self._similar_commands)
        if not (result.explained and run.result.unknown) or outline(run.command).reach < Reach.WRITES:
            return result
        programs = [name.split(" ")[0] for name in run.result.unknown]
        for failing in programs:
            restrictions = replace(run.restrictions, missing=(*run.restrictions.missing, failing))
            other = shell.run(run.before, run.command, now=request.now, noise=request.noise, restrictions=restrictions)
            if other.state.get("files") != run.result.state.get("files"):
                return replace(result, explained=False)
        return result

    def _refused(self, run: CommandRun) -> EngineResult | None:
        recorded = self._replies.get(key_of(run.before, run.command)) if run.result.unknown else None
        return run.refused(recorded and recorded.state_patch)

    @cached_property
    def _replies(self) -> dict[str, Observation]:
        """The first recorded reply to each command in each state."""
        replies: dict[str, Observation] = {}
        for episode in self.engine_config.recordings:
            with suppress(InputError):
                start = self.engine_config.state if episode.state is None else freeze(episode.state)
                state = self.reset(start, episode.initial_observation)
                for step in episode.steps:
                    if step.tool not in HANDLED or not step.is_truth:
                        break
                    if (command := _command(step.action)) is not None:
                        replies.setdefault(key_of(state, command), step.reply)
                    state = self.observe(EngineRequest(action=step.action, state=state), step.reply).state
        return replies

    @cached_property
    def _similar_commands(self) -> SimilarCommands:
        steps = (step for episode in self.engine_config.recordings for step in episode.steps if step.is_truth)
        return SimilarCommands(
            (command, step.reply) for step in steps if (command := _command(step.action)) is not None
        )

    def infer_initial_state(self, episodes: Sequence[Episode]) -> JsonObject:
        """The directory, and the files that `cat` showed before anything was written."""
        first = next(filter(None, (PROMPT.search(step.observation) for step in episodes[0].steps[:1])), None)
        start = self.reset(EMPTY, None)
        seen: JsonObject = {}
        for episode in episodes:
            for step in episode.steps if episode.state is None else ():
                shape = outline(_command(step.action) or "unknown")
                if shape.reach > Reach.READS or any(simple.program == "cd" for simple in shape.simples):
                    break
                if step.is_truth and [simple.program for simple in shape.simples] == ["cat"]:
                    seen = {
                        **self.observe(EngineRequest(action=step.action, state=start), step.reply).state.get(
                            "files", {}
                        ),
                        **seen,
                    }
        texts = {path: text for path, text in seen.items() if isinstance(text, str)}
        clashing = {above for path in texts for above in lineage(path)[:-1]}
        state: JsonObject = {"files": {path: text for path, text in texts.items() if path not in clashing}}
        return ({"cwd": first[2]} if first and first[2].startswith("/") else {}) | state


def _command(action: Action) -> str | None:
    command = action.arguments.get("command", action.arguments.get("cmd"))
    return command if isinstance(command, str) else None


def _run(request: EngineRequest) -> CommandRun | None:
    command = _command(request.action)
    return None if command is None else CommandRun(request, request.state, command)


def _as_given(state: FrozenDict, _: Observation) -> FrozenDict:
    return state


def _after_unknown(request: EngineRequest) -> FrozenDict:
    trail = [*notes_of(request.state).trail, _command(request.action) or request.action.key]
    return with_notes(request.state, trail=trail, stale=True, listed=())
