"""Real bash, twice: taking whole commands, and behind a terminal.

After each command either one reports its status, directory and variables on a pipe of its own, with a script that
brings a new shell to the same place. That is how they take over from each other, and outlive `exit` and timeouts.
"""

import os
import select
import shlex
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Final, NamedTuple

from simlayer.domains.terminal.screen import TerminalScreen
from simlayer.domains.terminal.tools import COLUMNS, ROWS
from simlayer.workers.child_process import ChildProcess

KEPT_BY_BASH: Final = ("PWD", "OLDPWD", "SHLVL", "_", "TERM")  # variables that are no part of a state
MOST_OUTPUT: Final = 1 << 20
_FLOOD: Final = 64 << 20
_POLL: Final = 0.1
_QUIET: Final = 0.03  # seconds of silence at a prompt that show that nothing typed is still waiting
_END: Final = b"\0\0\0"
_AT_PROMPT: Final = b"\x1b]133;B\a"  # terminals show nothing for it

# Descriptors 250 and 251 are out of the way of what commands use. Each script is one line, so errors say "line 1".
_PREPARE: Final = "ulimit -c 0 -f 1048576; umask 022; exec 251>&{report} {report}>&-"
_REPORT: Final = (
    r"""( set +eux; unset IFS; builtin shopt -s extglob; builtin printf '%s\0%s\0' "$__status" "$PWD"; """
    r"""for __name in $(builtin compgen -e); do builtin printf '%s=%s\0' "$__name" "${!__name-}"; done; """
    r"""builtin declare -p $(builtin compgen -v -X '@(BASH*|__*|_|PIPESTATUS|PROMPT_COMMAND|PS[0-4]|HIST*|SHLVL|"""
    r"""COMP_*|EPOCH*|*RANDOM|SECONDS|LINENO|LINES|COLUMNS|TERM|FUNCNAME|GROUPS|DIRSTACK|*UID|PPID|SHELLOPTS)'); """
    r"""builtin declare -f; builtin alias -p; builtin umask -p; builtin printf 'cd %q\0\0\0' "$PWD" ) >&251"""
)
_LOOP: Final = (
    "exec 250<&0 </dev/null; __status=0; "
    """trap '{ __status=$?.; eval "$__report"; } 2>/dev/null' EXIT; """
    "while IFS= builtin read -r -d '' -u 250 __command; do "
    # The inner loop takes a stray `break`, and the subshell restores `$?` without tripping `set -e`.
    'for __once in 1; do ((__status)) && { (builtin exit "$__status") && :; }; '
    'builtin eval "$__command" 250<&-; done; '
    '{ __status=$?; set +x; builtin eval "$__report"; } 2>/dev/null; done'
)

# Starts a program in a sandbox, given its input, its output, and a further descriptor to pass on.
Start = Callable[[Sequence[str], int, int, int], ChildProcess]


def shown_output(output: bytes, trouble: str | None) -> str:
    """What `CommandShell.run` returned, as the text of a reply."""
    text = output[:MOST_OUTPUT].decode(errors="replace").replace("bash: eval: line ", "bash: -c: line ")
    notes = "; ".join(filter(None, ("output cut off" if len(output) > MOST_OUTPUT else None, trouble)))
    return text + ("\n" if text and not text.endswith("\n") else "") + f"[{notes}]\n" if notes else text


class ShellReport(NamedTuple):
    status: int
    cwd: str
    variables: dict[str, str]
    script: str
    last: bool = False  # the shell is exiting


class _Bash:
    def __init__(self, start: Start, program: list[str], stdin: int, stdout: int, pipe: tuple[int, int]) -> None:
        self._reports, self._unread = pipe[0], b""
        self.report: ShellReport | None = None  # the latest
        self._process = start(program, stdin, stdout, pipe[1])
        os.close(pipe[1])

    @property
    def alive(self) -> bool:
        return self._process.status is None

    def close(self) -> None:
        self._process.close()
        os.close(self._reports)

    def _listen(self) -> bool:
        """Whether more reports may come."""
        *whole, self._unread = (self._unread + (data := os.read(self._reports, 1 << 16))).split(_END)
        for report in whole:
            with suppress(ValueError):  # a command wrote to the pipe
                status, cwd, *pairs, script = report.decode(errors="replace").split("\0")
                variables = dict(pair.split("=", 1) for pair in pairs)
                self.report = ShellReport(int(status.rstrip(".")), cwd, variables, script, last=status.endswith("."))
        return bool(data)


class CommandShell(_Bash):
    def __init__(self, start: Start) -> None:
        pipe = os.pipe()
        script = f"{_PREPARE.format(report=pipe[1])}; __report={shlex.quote(_REPORT)}; {_LOOP}"
        command = ["bash", "--noprofile", "--norc", "-c", script, "bash"]
        (commands, self._commands), (self._output, output) = os.pipe(), os.pipe()
        super().__init__(start, command, commands, output, pipe)
        os.close(commands)
        os.close(output)

    def run(
        self, command: str, timeout: float, excess: Callable[[], str | None] = lambda: None
    ) -> tuple[bytes, str | None]:
        """The output, and why the shell must be given up, if it must. `excess` is asked now and then for a reason."""
        self.report, output, size, deadline = None, bytearray(), 0, time.monotonic() + timeout
        with suppress(BrokenPipeError), open(self._commands, "wb", closefd=False) as pipe:
            pipe.write(command.encode(errors="replace").replace(b"\0", b"") + b"\0")
        waiting, running = [self._output, self._reports], True
        asked_at = timeout  # in seconds left
        while (left := deadline - time.monotonic()) > 0 and size < _FLOOD:
            if asked_at - left >= _POLL:
                if trouble := excess():
                    return bytes(output), trouble
                asked_at = left
            ready = select.select(waiting, [], [], min(left, _POLL) if running else 0)[0]
            if not ready and not running:
                return bytes(output), None
            if self._output in ready:
                size += len(data := os.read(self._output, 1 << 16))
                output += data[: MOST_OUTPUT + 1 - len(output)]
                if not data:
                    waiting.remove(self._output)
            if self._reports in ready and not self._listen():
                waiting.remove(self._reports)
            running = self.report is None and (bool(ready) or self.alive)
        return bytes(
            output
        ), "stopped for writing too much" if size >= _FLOOD else f"timed out after {timeout:g} seconds"

    @property
    def status(self) -> int:
        """Of the last command, even if that replaced or killed the shell."""
        return (self._process.wait() or 0) if self.report is None else self.report.status

    def close(self) -> None:
        super().close()
        os.close(self._commands)
        os.close(self._output)


class InteractiveShell(_Bash):
    def __init__(self, start: Start, screen: TerminalScreen, script: str, prompt: str) -> None:
        """`script` runs first, unseen."""
        import termios

        pipe, (self._terminal, device) = os.pipe(), os.openpty()
        termios.tcsetwinsize(device, (ROWS, COLUMNS))
        mark = rf"\[{_AT_PROMPT.decode()}\]"
        hook = f"{{ __status=$?; {_REPORT}; }} 2>/dev/null"
        rc = (
            f"{_PREPARE.format(report=pipe[1])}; unset HISTFILE; export TERM=xterm\n"
            f"eval {shlex.quote(script)} 2>/dev/null\n"
            f"PS1={shlex.quote(prompt + mark)} PS2={shlex.quote('> ' + mark)} PROMPT_COMMAND={shlex.quote(hook)}"
        )
        opening = ["bash", "--norc", "-c", 'exec bash --noprofile --rcfile <(printf %s "$0") -i', rc]
        super().__init__(start, opening, device, device, pipe)
        os.close(device)
        os.set_blocking(self._terminal, False)
        self._screen, self._at_prompt, self._hung_up = screen, False, False

    @property
    def alive(self) -> bool:
        return not self._hung_up and super().alive

    def type(self, characters: str, seconds: float) -> None:
        """Waits `seconds`, or until all that was typed has led back to a prompt."""
        unsent, shown = characters.encode(errors="replace"), b""
        deadline, settled = time.monotonic() + seconds + _QUIET, False
        while not self._hung_up and (left := deadline - time.monotonic()) > 0:
            sending = [self._terminal] if unsent else []
            ready, writable, _ = select.select([self._terminal, self._reports], sending, [], min(left, _QUIET))
            if writable:
                with suppress(OSError):
                    unsent = unsent[os.write(self._terminal, unsent[:256]) :]
                    deadline = time.monotonic() + seconds + _QUIET
            if self._reports in ready:
                self._hung_up = not self._listen()
            if self._terminal in ready:
                shown = shown[-MOST_OUTPUT:] + self._read()
                _, marked, after = shown.rpartition(_AT_PROMPT)
                self._at_prompt = (self._at_prompt or bool(marked)) and b"\n" not in after
                settled = self._at_prompt and (bool(marked) or not {"\n", "\r"} & set(characters))
            elif settled and not ready and not unsent:
                break
        # Drawing is slow, and of a flood only the end stays on the screen.
        self._screen.feed(shown[-ROWS * COLUMNS * 8 :])

    def close(self) -> None:
        os.close(self._terminal)
        super().close()

    def _read(self) -> bytes:
        try:
            return os.read(self._terminal, 1 << 16)
        except BlockingIOError:
            return b""
        except OSError:
            self._hung_up = True
            return b""
