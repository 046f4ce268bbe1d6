"""A keystroke action: the screen that it leads to, and what a real screen says about the state."""

import re
from collections.abc import Callable, Sequence
from typing import Final

from msgspec import Struct

from simlayer.core.records import Observation
from simlayer.core.state import FrozenDict
from simlayer.domains.engine import EngineRequest, EngineResult
from simlayer.domains.terminal import knowledge
from simlayer.domains.terminal.commands import outline
from simlayer.domains.terminal.keyboard import PROMPT, Execute, Keyboard, terminal_of, with_terminal
from simlayer.domains.terminal.keys import Burst
from simlayer.domains.terminal.notes import notes_of, with_notes
from simlayer.domains.terminal.running import CommandRun, apply_recorded_patch
from simlayer.domains.terminal.screen import render
from simlayer.domains.terminal.tools import TERMINUS, home_of

NEW_OUTPUT: Final = "New Terminal Output:\n\n"
_HEADING: Final = re.compile(r"\A(?:New Terminal Output|Current Terminal Screen):\n+")
_COMPLAINT: Final = re.compile(
    r": (?:No such file|Permission denied|command not found|cannot )|^\w*[Ee]rror\b", re.MULTILINE
)


class Appearance(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """How the recorded terminal draws its prompt."""

    prompt: str | None = None  # with `{cwd}` for the directory
    ending: str = "{prompt}\n"  # of a reply that has only the new rows


class Keystrokes:
    """One call that types `typed` into the terminal of the request's state."""

    def __init__(self, request: EngineRequest, typed: Sequence[Burst], look: Appearance) -> None:
        self._request, self._typed, self._look = request, typed, look

    def answer(self, decide: Callable[[CommandRun], EngineResult]) -> EngineResult:
        """`decide` gives each command a reply, if only a guess. The screen is as good as the worst of them."""
        keyboard = self._type(lambda state, command, stdin: decide(CommandRun(self._request, state, command, stdin)))
        results, understood = keyboard.results, keyboard.understood
        replies = [result.reply for result in results if result.reply]
        if not understood:
            replies.append(Observation("", source="guess", confidence=0.2))
        source = next(
            (s for s in ("guess", "recording", "sandbox") if any(reply.source == s for reply in replies)), "rule"
        )
        rows, prompt = keyboard.new_rows()
        new = NEW_OUTPUT + rows + self._look.ending.replace("{prompt}", prompt.rstrip())
        reply = Observation(
            new if self._request.action.tool == TERMINUS else keyboard.screen(),
            source=source,  # type: ignore[arg-type]
            confidence=min((reply.confidence for reply in replies), default=1.0),
        )
        sure = source in ("rule", "sandbox") and all(result.sure for result in results)
        struck = next((result.struck for result in results if result.struck), None)
        return EngineResult(keyboard.state, reply, sure, self._explained(keyboard), struck)

    def settle(self, truth: Observation) -> EngineResult:
        """The state after these keys, given the screen that a real terminal, a recording or a model showed."""
        screen = without_heading(truth.text)

        def execute(state: FrozenDict, command: str, stdin: str) -> EngineResult:
            run = CommandRun(self._request, state, command, stdin)
            if (own := run.answer()).reply is not None and own.sure and truth.state_patch is not None:
                return own
            if (output := _output_of(command, screen)) is None:
                return own if own.reply else run.guess()
            failed = _COMPLAINT.search(output) is not None
            # A screen loses the spaces at the ends of lines, and so cannot correct what it agrees with.
            if own.reply is not None and own.reply.text.split() == output.split():
                return own
            reply = Observation(output, is_error=failed, source=truth.source)
            return EngineResult((settled := run.settle(reply)).state, reply, explained=settled.explained)

        keyboard = self._type(execute)
        if (state := apply_recorded_patch(self._request.state, keyboard.state, truth.state_patch)) is not None:
            return EngineResult(self.shown(self.explained(state), truth))
        return EngineResult(
            self.shown(keyboard.state, truth), explained=self._explained(keyboard) or truth.source == "model"
        )

    def explained(self, state: FrozenDict) -> FrozenDict:
        """The state of an action whose changes to the files turned out to be known after all."""
        before = notes_of(self._request.state)
        added = notes_of(state).trail[len(before.trail) :]
        trail = [*before.trail, *(command for command in added if before.partial or outline(command).installs)]
        return with_notes(state, stale=before.stale, trail=trail)

    def shown(self, state: FrozenDict, reply: Observation) -> FrozenDict:
        """The state whose terminal agrees with the screen in `reply`."""
        if self._request.action.tool != TERMINUS:
            return with_screen(state, reply.text)
        return with_screen(state, without_heading(reply.text)) if "{prompt}" in self._look.ending else state

    def _type(self, execute: Execute) -> Keyboard:
        keyboard = Keyboard(self._request.state, execute, self._look.prompt)
        for burst in self._typed:
            keyboard.type(burst)
        return keyboard

    def _explained(self, keyboard: Keyboard) -> bool:
        into_program = terminal_of(self._request.state).running == "" and not keyboard.understood
        return all(result.explained for result in keyboard.results) and not into_program


def without_heading(reply: str) -> str:
    """The rows of a reply, without the line that Terminus puts before them."""
    return _HEADING.sub("", reply)


def with_screen(state: FrozenDict, screen: str) -> FrozenDict:
    """The state of a terminal that shows `screen`: its prompt, its directory, and whether a program is running."""
    terminal, last = terminal_of(state), screen.rstrip().rpartition("\n")[2]
    if not last:
        return state
    if found := [*PROMPT.finditer(last)][-1:]:
        user, here, sign = found[0].groups()
        if last[found[0].end() :].strip() == terminal.line.strip():
            state = knowledge.change_directory(state, re.sub("^~", lambda _: home_of(state), here))
            terminal.prompt = (
                f"{user}{{cwd}}{sign} " if found[0].start() == 0 and terminal.prompt is None else terminal.prompt
            )
            terminal.screen = render(screen.rstrip()[: -len(last)] + last[: found[0].end()].rstrip() + " ")
            terminal.running, terminal.left, terminal.typed, terminal.pending = None, None, "", ""
            return with_terminal(state, terminal)
    if terminal.pending or terminal.line or not PROMPT.search(screen + terminal.screen):
        return state
    terminal.screen, terminal.running = render(screen), terminal.running or ""
    return with_terminal(state, terminal)


def infer_appearance(screens: Sequence[str]) -> Appearance:
    """How the terminal looked that gave these replies."""
    found = next(filter(None, map(PROMPT.search, screens)), None)
    if found is None:
        return Appearance()
    prompt = f"{found[1]}{{cwd}}{found[3]} "
    for screen in (framed := [screen for screen in screens if screen.startswith(NEW_OUTPUT)]):
        if PROMPT.fullmatch(screen.rstrip().rpartition("\n")[2]):
            return Appearance(prompt=prompt, ending="{prompt}" + screen[len(screen.rstrip()) :])
    return Appearance(prompt=prompt, ending="\n") if framed else Appearance(prompt=prompt)


def _output_of(command: str, screen: str) -> str | None:
    """What a command printed, if the screen still has the line on which it was typed."""
    _, echoed, rest = screen.rpartition(f" {command.rpartition(chr(10))[2].rstrip()}\n")
    if not echoed:
        return None
    if prompt := PROMPT.search(rest):
        return rest[: prompt.start()]
    return rest.rstrip("\n") + "\n" if rest.strip() else ""
