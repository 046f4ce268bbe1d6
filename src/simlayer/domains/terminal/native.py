"""A terminal as Qwen-AgentWorld knows it: keystrokes and a screen.

A call of `bash` is typed, followed by `echo $?`, and its output and status are read from the screen.
"""

import posixpath
import re
from typing import Final

from simlayer.core.error_replies import reads_as_error
from simlayer.core.jsontext import JsonObject
from simlayer.core.records import Action, Observation
from simlayer.core.state import FrozenDict
from simlayer.domains.terminal import files
from simlayer.domains.terminal.commands import outline
from simlayer.domains.terminal.keyboard import PROMPT, terminal_of
from simlayer.domains.terminal.keys import parse_bursts
from simlayer.domains.terminal.keystrokes import NEW_OUTPUT, without_heading
from simlayer.domains.terminal.screen import render
from simlayer.domains.terminal.tools import ROWS, TERMINUS, prompt_of
from simlayer.models.answer import MalformedAnswer, strip_fence
from simlayer.models.native_form import NativeForm, indented

_STATUS: Final = "echo $?"
_STATUS_ENTRY: Final = re.compile(rf"{re.escape(_STATUS)}\s+(\d+)\s*")
_WAIT: Final = 60.0  # seconds; after a short wait, the model shows a command that is still running
_FAILED_RUN: Final = re.compile(r"\b[1-9]\d* (?:failed|errors?)\b|^FAILED\b|^make(?:\[\d+\])?: \*\*\*")


def output_shows_failure(output: str) -> bool:
    """Whether a command seems to have failed, where nothing gives its exit status."""
    last = output.strip().rpartition("\n")[2]
    return reads_as_error(output) or reads_as_error(last) or _FAILED_RUN.search(last) is not None


class TerminalForm(NativeForm):
    task = (
        "You simulate bash on Debian. An action is a list of keystrokes (text or tmux key names), each with the "
        f"seconds to wait after it. The observation is the {ROWS}-line screen, with the prompts and what was typed."
    )

    def screen(self, state: FrozenDict) -> str:
        terminal, here = terminal_of(state), files.cwd(state)
        prompt = (terminal.prompt or prompt_of(state)).replace("{cwd}", here)
        shown = terminal.screen + terminal.line
        # A call of `bash` changes the directory and leaves the screen as it was.
        is_idle = terminal.running is None and not terminal.line and not terminal.pending
        return (shown[: shown.rfind("\n") + 1] + prompt if is_idle else shown).rstrip()

    def screen_after(self, observation: str, screen: str) -> str:
        return "\n".join(observation.rstrip().split("\n")[-ROWS:])

    def action(self, action: Action, screen: str) -> tuple[str, str]:
        if (command := _command(action)) is not None:
            typed = [{"keystrokes": f"{command}\n", "duration": _WAIT}, {"keystrokes": f"{_STATUS}\n", "duration": 0.1}]
        elif parse_bursts(action.arguments) is not None:
            typed = [entry for burst in action.arguments.get("commands", [action.arguments]) for entry in _typed(burst)]
        else:
            return super().action(action, screen)
        return "json", indented(typed)

    def observation(self, action: Action, reply: Observation, screen: str) -> str:
        if (command := _command(action)) is None:
            return without_heading(reply.text).rstrip()
        before, after = _prompt(screen), _prompt(screen, "" if reply.is_error else command)
        echo = command.replace("\n", "\n> ")
        return f"{before} {echo}\n{reply.text}{after} {_STATUS}\n{int(reply.is_error)}\n{after}"

    def reply(self, action: Action, observation: str, screen: str) -> tuple[str, bool | None]:
        shown = without_heading(strip_fence(observation))
        if (command := _command(action)) is not None:
            return _outcome(command, shown, _prompt(screen))
        if not shown.strip():
            raise MalformedAnswer("the screen is empty")
        if action.tool == TERMINUS:
            return f"{NEW_OUTPUT}{shown.rstrip()}\n", False
        ends_in_prompt = PROMPT.fullmatch(shown.rstrip().rpartition("\n")[2])
        return render(shown.rstrip() + " " * bool(ends_in_prompt)), False


def _command(action: Action) -> str | None:
    command = action.arguments.get("command", action.arguments.get("cmd"))
    return command.rstrip("\n") if isinstance(command, str) else None


def _typed(burst: JsonObject) -> list[JsonObject]:
    """The model knows `keystrokes` only as one text or key, so a list of them becomes an entry for each."""
    words = [keys] if isinstance(keys := burst["keystrokes"], str) else keys or [""]
    waits = [0.1] * (len(words) - 1) + [burst.get("duration", 1.0)]
    return [{"keystrokes": word, "duration": wait} for word, wait in zip(words, waits, strict=True)]


def _prompt(screen: str, command: str = "") -> str:
    """The screen's last prompt, after any `cd` in `command`."""
    user, here, sign = (PROMPT.findall(screen) or PROMPT.findall(prompt_of({}).format(cwd="/")))[-1]
    for simple in outline(command).simples:
        if simple.program == "cd" and len(simple.words) == 2 and not re.search(r"^-|[$`*]", path := simple.words[1]):
            here = posixpath.normpath(path if path.startswith("~") else posixpath.join(here, path))
    return f"{user}{here}{sign}"


def _outcome(command: str, screen: str, before: str) -> tuple[str, bool]:
    """What `command` printed, and whether it failed. `before` is the prompt at which it was typed."""
    # After output with no last newline the prompt begins in mid-line, so the user's name marks its start.
    user = re.escape(before.partition("@")[0].split()[-1])
    prompt = rf"(?m)(?:^\(\S+\) [\w.-]+|{user}|^[\w.-]+(?<!{user}))@[\w.-]+:[~/][^#$\n]*[#$](?: |$)"
    top, *entries = re.split(prompt, screen)
    if not entries:  # the model gave the output alone
        output = top and top.removesuffix("\n") + "\n"
        return output, output_shows_failure(output)
    ended = not entries[-1].strip()
    entries = entries[:-1] if ended else entries
    if status := entries and _STATUS_ENTRY.fullmatch(entries[-1]):
        entries.pop()
    elif not ended:
        raise MalformedAnswer("the command has not ended")
    lines = command.split("\n")
    echoes = [at for at, entry in enumerate(entries) if _unspaced(entry).startswith(_unspaced(lines[0]))]
    # With no echo, the line on which it was typed has scrolled away.
    top, entries = ("", entries[echoes[-1] :]) if echoes else (top, entries)
    output = top + "".join(_after_echo(entry, lines) for entry in entries)
    return output, status[1] != "0" if status else output_shows_failure(output)


def _unspaced(text: str) -> str:
    return "".join(text.split())


def _after_echo(entry: str, lines: list[str]) -> str:
    """What follows a prompt, less the rows that show what was typed there. The terminal may have wrapped them."""
    row, *rows = entry.split("\n")
    typed = [*lines, *(f"> {line}".rstrip() for line in lines[1:])]
    while len(rows) > 1:
        if rows[0] and row not in typed and any(line.startswith(row + rows[0]) for line in typed):
            row += rows.pop(0)
        elif rows[0].startswith(">") and any(line.startswith(rows[0].rstrip()) for line in typed):
            row = rows.pop(0)
        else:
            break
    return "\n".join(rows)
