"""Real bash as an `Environment`."""

import asyncio
import shlex
import threading
import weakref
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import Final

from simlayer.core.environment import Closing
from simlayer.core.errors import InputError, SimlayerError
from simlayer.core.jsontext import JsonObject, as_object
from simlayer.core.records import Observation, Tool, qualified
from simlayer.core.state import apply_patch, freeze
from simlayer.domains.engine import without_notes
from simlayer.domains.parts import LaunchOptions
from simlayer.domains.terminal import files
from simlayer.domains.terminal.changes import patch_operations
from simlayer.domains.terminal.keys import Burst, parse_bursts
from simlayer.domains.terminal.processes import KEPT_BY_BASH, CommandShell, InteractiveShell, ShellReport, shown_output
from simlayer.domains.terminal.project import describe_project
from simlayer.domains.terminal.sandbox import Sandbox
from simlayer.domains.terminal.screen import TerminalScreen
from simlayer.domains.terminal.snapshot import PROJECT, Scanner, read_directory
from simlayer.domains.terminal.tools import BAD_ARGUMENTS, BASH, KEYSTROKES, TOOLS, prompt_of

_STARTUP: Final = 30.0  # seconds
_TIMED_OUT: Final = 124


def launch(options: LaunchOptions) -> "RealTerminal":
    options.only("terminal", "directory", "state", "sandbox")
    return RealTerminal(options.state, directory=options.directory, sandbox=options.sandbox, timeout=options.timeout)


class RealTerminal(Closing):
    """Commands work on a private copy of `state` or `directory`; with neither, in an empty project."""

    domain = "terminal"
    tools: Sequence[Tool] = TOOLS

    def __init__(
        self,
        state: JsonObject | None = None,
        *,
        directory: Path | None = None,
        sandbox: bool = True,
        timeout: float = 120.0,
    ) -> None:
        try:
            import termios  # noqa: F401
        except ImportError:
            raise InputError("a real terminal needs Linux or macOS; on Windows, run this command in WSL") from None
        if directory is not None:
            if state is not None:
                raise InputError("give a terminal a directory or a state, not both")
            listed = read_directory(directory, name_secrets=False)
            state = {"files": listed, **describe_project(directory, listed)}
        given = without_notes(freeze(state or {"files": {PROJECT: {"type": "dir"}}}))
        self.state = files.validate(freeze({"cwd": PROJECT, "files": {}, "env": {}} | given))
        self.episode_fields: JsonObject = {"state": self.state}
        self.sandboxed = sandbox  # so the explorer may call any tool
        self.status = 0  # of the last `bash` call
        self._timeout, self._lock, self._screen = timeout, threading.Lock(), TerminalScreen()
        self._thread = ThreadPoolExecutor(1)  # one, so that concurrent calls run in call order
        self._sandbox = box = Sandbox(self.state, directory, sandbox)
        self._shells: dict[str, CommandShell | InteractiveShell] = {}
        self._finalizer = weakref.finalize(self, _close, self._shells, box)
        exports = (f"export {shlex.quote(f'{name}={value}')}\n" for name, value in self.state["env"].items())
        self._report = ShellReport(
            0, "", {}, f"{''.join(exports)}cd {shlex.quote(box.inside(self.state['cwd']))}; OLDPWD="
        )
        self._scripts: dict[str, str] = {}  # where each shell stands
        self._scanner = Scanner(box.root, "/", box.borrowed.__contains__)
        self._report = self._commands().report or self._report
        self._scripts["commands"] = self._report.script
        self._files, self._variables = dict(self._scanner.scan()), self._exported()

    def step(self, tool: str, arguments: JsonObject | None = None, *, server: str | None = None) -> Observation:
        given = as_object(arguments)
        if server is not None or tool not in (BASH["name"], KEYSTROKES["name"]):
            return Observation(f"Error: unknown tool {qualified(tool, server)}", is_error=True, source="rule")
        with self._lock:
            if not self._finalizer.alive:
                raise SimlayerError("this terminal is closed")
            if tool == BASH["name"] and isinstance(given.get("command"), str):
                text, failed = self._run(given["command"])
            elif tool == KEYSTROKES["name"] and (typed := parse_bursts(given)) is not None:
                text, failed = self._type(typed), False
            else:
                return BAD_ARGUMENTS
            return Observation(self._sandbox.outside(text), is_error=failed, state_patch=self._changes())

    async def astep(self, tool: str, arguments: JsonObject | None = None, *, server: str | None = None) -> Observation:
        return await asyncio.wrap_future(self._thread.submit(self.step, tool, arguments, server=server))

    def close(self) -> None:
        self._finalizer()

    def _run(self, command: str) -> tuple[str, bool]:
        shell = self._commands()
        output, trouble = shell.run(command, self._timeout)
        self.status = _TIMED_OUT if trouble else shell.status
        self._heard("commands", shell.report)
        if trouble or shell.report is None or shell.report.last:
            self._shells.pop("commands").close()
        return shown_output(output, trouble), self.status != 0

    def _type(self, typed: list[Burst]) -> str:
        shell = self._terminal()
        for burst in typed:
            shell.type(burst.characters, min(burst.seconds, self._timeout))
            self._heard("terminal", shell.report)
            shell.report = None
            shell = self._terminal()
        return self._screen.text()

    def _commands(self) -> CommandShell:
        if not isinstance(shell := self._current("commands"), CommandShell):
            shell = self._shells["commands"] = CommandShell(self._sandbox.start)
            output, trouble = shell.run(f"eval {shlex.quote(self._report.script)} 2>/dev/null", _STARTUP)
            if trouble or shell.report is None:
                raise SimlayerError(f"bash did not start: {output.decode(errors='replace').strip() or trouble}")
        return shell

    def _terminal(self) -> InteractiveShell:
        if not isinstance(shell := self._current("terminal"), InteractiveShell):
            prompt = prompt_of(self.state).replace("{cwd}", r"\w")
            shell = self._shells["terminal"] = InteractiveShell(
                self._sandbox.start, self._screen, self._report.script, prompt
            )
            self._screen.feed(b"\r\x1b[K")
            shell.type("", _STARTUP)
        return shell

    def _current(self, name: str) -> CommandShell | InteractiveShell | None:
        """That shell, unless it has ended, or the other has since changed the directory, a variable or a function."""
        if name in self._shells and not (self._shells[name].alive and self._scripts[name] == self._report.script):
            self._shells.pop(name).close()
        self._scripts[name] = self._report.script
        return self._shells.get(name)

    def _heard(self, name: str, report: ShellReport | None) -> None:
        if report is not None:
            self._report, self._scripts[name] = report, report.script

    def _exported(self) -> dict[str, str]:
        pairs = self._report.variables.items()
        return {name: self._sandbox.outside(value) for name, value in pairs if name not in KEPT_BY_BASH}

    def _changes(self) -> list[JsonObject]:
        now, variables = dict(self._scanner.scan()), self._exported()
        patch = patch_operations("files", self.state["files"], self._files, now)
        patch += patch_operations("env", self.state["env"], self._variables, variables)
        if (cwd := self._sandbox.outside(self._report.cwd)) != self.state["cwd"] and cwd.startswith("/"):
            patch.append({"op": "replace", "path": "/cwd", "value": cwd})
        self.state, self._files, self._variables = apply_patch(self.state, patch), now, variables
        return patch


def _close(shells: dict[str, CommandShell | InteractiveShell], sandbox: Sandbox) -> None:
    with ExitStack() as stack:
        for part in (sandbox, *shells.values()):
            stack.callback(part.close)
