"""A real copy of a repository as an `Environment`: real bash, and the file tools on the files that are really there."""

import asyncio
import base64
import errno
import os
import posixpath
import shlex
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from msgspec.structs import replace

from simlayer.core.environment import Closing
from simlayer.core.jsontext import JsonObject, as_object
from simlayer.core.records import Action, Observation, Tool, qualified
from simlayer.core.state import EMPTY, FrozenDict, freeze
from simlayer.domains.parts import LaunchOptions
from simlayer.domains.swe import calls, tools
from simlayer.domains.swe.lines import Unknown
from simlayer.domains.swe.repository import read_git_status, without_ignored
from simlayer.domains.swe.shell_text import directory_to_return_to, format_output
from simlayer.domains.swe.style import Style
from simlayer.domains.swe.workspace import Workspace
from simlayer.domains.terminal import files
from simlayer.domains.terminal.project import describe_project
from simlayer.domains.terminal.real import RealTerminal


def launch(options: LaunchOptions) -> "RealRepository":
    options.only("swe", "directory", "state", "sandbox")
    terminal = RealTerminal(
        options.state, directory=options.directory, sandbox=options.sandbox, timeout=options.timeout
    )
    if options.directory is not None:  # ignored files stay in the copy, where builds need them, and out of recordings
        listed, git = without_ignored(terminal.state["files"]), read_git_status(options.directory)
        project = describe_project(options.directory, listed)
        terminal.state = freeze({**terminal.state, "files": listed, "git": git, **project})
    return RealRepository(terminal)


class RealRepository(Closing):
    domain = "swe"
    tools: Sequence[Tool] = tools.USUAL

    def __init__(self, terminal: RealTerminal) -> None:
        self._terminal, self._lock = terminal, threading.Lock()
        self._thread = ThreadPoolExecutor(1)  # one, so that concurrent calls run in call order
        self._space = Workspace(terminal.state, Style())
        self._changes: list[JsonObject] = []
        self.sandboxed = terminal.sandboxed
        self.episode_fields: JsonObject = {"state": terminal.state}

    @property
    def state(self) -> FrozenDict:
        return self._terminal.state

    def step(self, tool: str, arguments: JsonObject | None = None, *, server: str | None = None) -> Observation:
        if server is not None or all(tool != known["name"] for known in self.tools):
            return Observation(f"Error: unknown tool {qualified(tool, server)}", is_error=True, source="rule")
        action = calls.normalize(Action(tool, as_object(arguments)))
        if problem := calls.argument_problem(action):
            return Observation(f"Error: invalid arguments for {tool}: {problem}", is_error=True, source="rule")
        with self._lock:
            self._changes = []
            reply = self._command(action) if action.tool in tools.SHELLS else self._on_files(action)
            return replace(reply, source="real", confidence=1.0, state_patch=self._changes)

    async def astep(self, tool: str, arguments: JsonObject | None = None, *, server: str | None = None) -> Observation:
        return await asyncio.wrap_future(self._thread.submit(self.step, tool, arguments, server=server))

    def close(self) -> None:
        self._terminal.close()

    def _run(self, command: str) -> Observation:
        reply = self._terminal.step("bash", {"command": command})
        self._changes += reply.state_patch
        self._space.adopt(self._terminal.state)
        return reply

    def _command(self, action: Action) -> Observation:
        reply, status = self._run(command := action.arguments["command"]), self._terminal.status
        if home := directory_to_return_to(action.tool, self._space):
            self._run(f"cd {shlex.quote(posixpath.relpath(home, self._space.cwd))}")
        return format_output(action.tool, self._space.style, command, reply, status, home)

    def _on_files(self, action: Action) -> Observation:
        self._run(":")  # a background job may have changed files
        space = Workspace(start := self._with_subject(action), Style(), guessing=True)
        try:
            reply = calls.perform(space, action)
        except Unknown:
            return Observation(f"Error: {action.tool} cannot do that here; use the shell", is_error=True)
        for path, value in space.state["files"].items():
            if value is not start.get("files", EMPTY).get(path) and (entry := files.decode(value)).type == "file":
                if (code := self._write(path, entry.data)) is not None:
                    return calls.os_error_reply(space, action, code)
        for name in ("view", "seen", "undo"):
            self._space.keep(name, value=space.note(name, default={}))
        return reply

    def _with_subject(self, action: Action) -> FrozenDict:
        """The state, with the file that a call is about even if it is ignored or belongs to the system."""
        state, path = self._space.state, calls.subject_file(self._space, action)
        if path is None or "\0" in path or ((entry := files.lookup(state, path)) and not entry.unknown):
            return state
        reply = self._run(f"command test -f {self._quoted(path)} && command base64 < {self._quoted(path)}")
        try:
            return state if reply.is_error else files.write(state, path, base64.b64decode(reply.text))
        except (ValueError, OSError):  # it was too long to come whole
            return state

    def _write(self, path: str, data: bytes) -> int | None:
        """Through the shell, so that the sandbox decides what can be written. Returns the `errno` of a failure."""
        folder, text = self._quoted(posixpath.dirname(path)), base64.encodebytes(data).decode()
        reply = self._run(f"command mkdir -p {folder} && command base64 -d > {self._quoted(path)} <<'.'\n{text}.")
        known = (code for code in errno.errorcode if os.strerror(code) in reply.text)
        return next(known, errno.EIO) if reply.is_error else None

    def _quoted(self, path: str) -> str:
        """Relative, because without a sandbox the copy lies elsewhere than its paths say."""
        return shlex.quote(f"./{posixpath.relpath(path, self._space.cwd)}")
