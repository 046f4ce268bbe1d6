"""An interactive bash over the virtual shell: line editing, continuation prompts, and programs that keep running."""

import re
from collections.abc import Callable
from typing import Final

from msgspec import Struct, field, to_builtins

from simlayer.core.state import FrozenDict
from simlayer.domains.engine import EngineResult
from simlayer.domains.terminal import files, keys
from simlayer.domains.terminal.commands import outline
from simlayer.domains.terminal.keys import Burst
from simlayer.domains.terminal.notes import notes_of, with_notes
from simlayer.domains.terminal.screen import render
from simlayer.domains.terminal.tools import home_of, prompt_of
from simlayer.domains.terminal.tty import as_typed

# From a state, a command and its input to a result with a reply.
Execute = Callable[[FrozenDict, str, str], EngineResult]

PROMPT: Final = re.compile(r"((?:\(\S+\) )?[\w.-]+@[\w.-]+:)([~/][^#$\n]*)([#$])(?: |$)", re.MULTILINE)

_KEY: Final = re.compile(r"\x1b\[[\d;]*[A-Z~]|\x1bO?.|[^\x00-\x1f\x7f]+|\r\n|.", re.DOTALL)
_SLEEP: Final = re.compile(r"\s*sleep (\d+(?:\.\d*)?)s?\s*(?:$|;|&&)")
_READS_INPUT: Final = re.compile(r"\s*(?:cat|wc(?: -\w+)?|sort|tee [^\s<|;&]+)\s*(?:>>?\s*[^\s<|;&]+\s*)?")
_HISTORY: Final = 50
_SCROLLBACK: Final = 2000
_FOREVER: Final = 1e9


class Terminal(Struct, omit_defaults=True):
    """What an interactive shell keeps between calls. It is stored in the state's notes."""

    screen: str = ""  # down to the prompt, without the line that is being typed
    line: str = ""
    cursor: int = 0
    pending: str = ""  # earlier lines of a command that is not yet whole
    history: list[str] = field(default_factory=list)
    recalled: int = 0
    running: str | None = None  # a command that has not ended; empty if only the screen says so
    left: float | None = None  # the seconds until it ends, unless it waits for input
    typed: str = ""  # while it runs
    prompt: str | None = None


def terminal_of(state: FrozenDict) -> Terminal:
    return Terminal(**notes_of(state).terminal or {})


def with_terminal(state: FrozenDict, terminal: Terminal) -> FrozenDict:
    return with_notes(state, terminal=to_builtins(terminal))


class Keyboard:
    """Feeds keys to a terminal, and hands each finished command line to `execute`."""

    def __init__(self, state: FrozenDict, execute: Execute, prompt: str | None) -> None:
        self._state, self._execute, self._now = state, execute, terminal_of(state)
        self._now.prompt = self._now.prompt or prompt
        self.results: list[EngineResult] = []
        self.understood = True  # whether every key did what it would really do
        if not self._now.screen and self._now.running is None:
            self._now.screen = self._prompt()
        self._old_rows = self._now.screen.count("\n")

    @property
    def state(self) -> FrozenDict:
        return with_terminal(self._state, Terminal(**to_builtins(self._now) | {"screen": render(self._now.screen)}))

    def screen(self) -> str:
        return render(self._now.screen + self._now.line)

    def new_rows(self) -> tuple[str, str]:
        """The rows that were written to, and apart from them the prompt, if they end with an empty one."""
        text = render((self._now.screen + self._now.line).split("\n", self._old_rows)[-1], _SCROLLBACK)
        prompt = self._prompt()
        return (text.removesuffix(prompt), prompt) if text.endswith(prompt) else (text + "\n", "")

    def type(self, burst: Burst) -> None:
        self._press(burst.characters)
        seconds, now = burst.seconds, self._now
        while now.running and now.left is not None:
            now.left, seconds = now.left - seconds, seconds - now.left
            if now.left > 0:
                return
            command, ahead = now.running, now.typed
            now.running, now.left, now.typed = None, None, ""
            self._run(command)
            self._press(ahead)

    def _press(self, characters: str) -> None:
        for key in _KEY.findall(characters):
            (self._edit if self._now.running is None else self._send)("\n" if key in ("\r", "\r\n") else key)

    def _edit(self, key: str) -> None:
        now = self._now
        head, tail = now.line[: now.cursor], now.line[now.cursor :]
        match key:
            case "\n":
                return self._enter()
            case "\x03":
                now.screen += f"{now.line}^C\n{self._prompt()}"
                head = tail = now.pending = ""
                now.recalled = 0
            case "\x0c":
                now.screen, self._old_rows = self._prompt(), 0
            case "\x7f" | "\x08":
                head = head[:-1]
            case "\x04" | keys.DELETE:
                tail = tail[1:]
            case "\x15":
                head = ""
            case "\x0b":
                tail = ""
            case "\x17":
                head = re.sub(r"\S*\s*$", "", head)
            case "\x01" | keys.HOME:
                head, tail = "", now.line
            case "\x05" | keys.END:
                head, tail = now.line, ""
            case "\x02" | keys.LEFT:
                head, tail = head[:-1], head[-1:] + tail
            case "\x06" | keys.RIGHT:
                head, tail = head + tail[:1], tail[1:]
            case "\x10" | "\x0e" | keys.UP | keys.DOWN:
                now.recalled = min(max(now.recalled + (1 if key in ("\x10", keys.UP) else -1), 0), len(now.history))
                head, tail = now.history[-now.recalled] if now.recalled else "", ""
            case "\t":
                head += self._completion(head)
            case _ if key[0] >= " ":
                head += key
            case _:
                self.understood = False
        now.line, now.cursor = head + tail, len(head)
        return None

    def _enter(self) -> None:
        now = self._now
        command = now.pending + now.line
        now.screen += now.line + "\n"
        now.line, now.cursor, now.pending, now.recalled = "", 0, "", 0
        if not outline(command).complete:
            now.pending = command + "\n"
            now.screen += "> "
            return
        if not command.strip():
            now.screen += self._prompt()
            return
        now.history = [*now.history, command][-_HISTORY:]
        if command.strip() == "clear":
            now.screen, self._old_rows = self._prompt(), 0
        elif (sleep := _SLEEP.match(command)) or _READS_INPUT.fullmatch(command):
            now.running, now.left = command, float(sleep[1]) if sleep else None
        else:
            self._run(command)

    def _send(self, key: str) -> None:
        """A key for the program that is running."""
        now = self._now
        command, typed, reads = now.running or "", now.typed, now.left is None
        self.understood = self.understood and bool(command)
        if key == "\x03" or (key == "\x04" and reads):
            now.running, now.left, now.typed = None, None, ""
            if command and reads:
                self._run(command, typed if key == "\x04" else typed[: typed.rfind("\n") + 1], "^C\n" * (key == "\x03"))
            else:
                now.screen += f"^C\n{self._prompt()}"
        else:
            now.typed += key
            now.screen += key if key[0] >= " " or key in "\n\t" else ""
            if key == "\n" and command.strip() == "cat":
                now.screen, now.typed = now.screen + now.typed, ""

    def _run(self, command: str, stdin: str = "", interrupted: str = "") -> None:
        result = self._execute(self._state, command, stdin)
        assert result.reply is not None
        self.results.append(result)
        self._state = result.state
        output = interrupted or as_typed(command, result.reply.text, self._state)
        if notes_of(self._state).status == 124 and result.reply.source == "rule" and "timeout" not in command:
            # The shell cut off what would really go on, and its last line says so.
            self._now.screen += "".join(output.splitlines(keepends=True)[:-1])
            self._now.running, self._now.left = command, _FOREVER
        else:
            self._now.screen += output + self._prompt()

    def _prompt(self) -> str:
        here, home = files.cwd(self._state), home_of(self._state)
        shown = "~" + here.removeprefix(home) if f"{here}/".startswith(f"{home}/") else here
        return (self._now.prompt or prompt_of(self._state)).replace("{cwd}", shown)

    def _completion(self, head: str) -> str:
        """What Tab adds to a file's name."""
        directory, slash, start = head.rpartition(" ")[2].rpartition("/")
        try:
            names = [name for name in files.listdir(self._state, directory + slash or ".") if name.startswith(start)]
        except OSError:
            names = []
        if len(names) != 1 or " " not in head.lstrip():
            self.understood = False
            return ""
        entry = files.lookup(self._state, directory + slash + names[0])
        return names[0].removeprefix(start) + ("/" if entry and entry.type == "dir" else " ")
