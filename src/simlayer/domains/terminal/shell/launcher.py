"""Starts the programs of one command: a simulated tool, a nested shell, or a program that is not simulated."""

import errno
import re
import shlex
import warnings
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Final

from simlayer.domains.terminal.files.tree import failure, join, split
from simlayer.domains.terminal.shell import memory, programs
from simlayer.domains.terminal.shell.call import STDERR, STDOUT, TOOLS, ProgramCall, ProgramError
from simlayer.domains.terminal.shell.interpreter import on_own_thread
from simlayer.domains.terminal.shell.nested import prepare_shell
from simlayer.domains.terminal.shell.options import UsageError
from simlayer.domains.terminal.shell.outcome import CannotRun, CutOff
from simlayer.domains.terminal.shell.process import Process
from simlayer.domains.terminal.shell.session import BUILTINS_ON_DISK, SHELL_ONLY, Session
from simlayer.domains.terminal.shell.text import carry, to_bytes, to_text, unload
from simlayer.domains.terminal.shell.view import STDOUT_FILE

_WORK_OF_A_CALL: Final = 32 << 10
_WORK_OF_A_PROCESS: Final = 128 << 10
_DEEPEST: Final = 12
# The commands to which a file's size and content make no difference. Those that they launch are judged by themselves.
_BLIND_TO_CONTENT: Final = re.compile(
    r"(?:rm|mv|cp|ln|chmod|chown|chgrp|touch|mkdir|realpath|readlink|xargs)\b.*"
    r"|ls(?: -[1aAdFpRr]+| [^-]\S*)*|find(?!.* -(?:size|empty|f?ls|f?printf)\b).*",
    re.DOTALL,
)
_USAGE_STATUS: Final = {"ls": 2, "sort": 2, "grep": 2, "diff": 2, "cmp": 2, "env": 125, "timeout": 125, "tar": 64}


class ProgramLauncher:
    """The `Launcher` that tools and interpreters are given."""

    def __init__(self, session: Session) -> None:
        self.session, self.disk = session, session.disk
        self._depth = 0

    def run(self, call: ProgramCall) -> None:
        self.session.calls += 1
        self.session.spend(_WORK_OF_A_CALL)
        self.disk.seen.clear()
        words, examined = (call.name, *call.args), len(self.disk.examined)
        try:
            if call.name not in SHELL_ONLY and not self.session.installed(call.name):
                self.session.not_found(call.name)
                call.write(f"bash: line 1: {call.name}: command not found\n", STDERR)
                call.status = 127
            elif call.name in TOOLS:
                TOOLS[call.name](call)
                if call.sampled:
                    call.finish_sample()
            elif call.name in BUILTINS_ON_DISK:
                self.interpret(call, native=call.name not in ("bash", "sh"))
            else:
                self._run_unsimulated(call)
        except UsageError as error:
            call.error(str(error), status=_USAGE_STATUS.get(call.name, 1))
            prefix = f"{call.name}: " if call.name in ("diff", "cmp") else ""
            call.write(f"{prefix}Try '{call.name} --help' for more information.\n", STDERR)
        except ProgramError as error:
            call.error(str(error), status=error.status)
        except CannotRun as error:
            self.session.cannot(str(error))
            self.session.skipped[words] = None
            call.pieces, call.status = [], int(self.disk.restrictions.unknown_fails)
        except CutOff:
            raise
        except Exception:
            # Input that a tool's simulation did not foresee has no answer here, which is safer than a made-up one.
            self.session.cannot(shlex.join(words))
            self.session.skipped[words] = None
        if self.disk.examined[examined:] and not _BLIND_TO_CONTENT.fullmatch(" ".join(words)):
            self.disk.unseen.update(dict.fromkeys(self.disk.examined[examined:]))

    def _run_unsimulated(self, call: ProgramCall) -> None:
        date = f"{datetime.fromtimestamp(self.disk.now, UTC):%Y-%m-%d %H:%M:%S}"
        reply = programs.offline_reply([call.name, *call.args], date) if self.disk.restrictions.offline else None
        if reply is not None:
            self.disk.struck = self.disk.struck or "no_network"
            call.write(reply[0], STDERR)
            call.status = reply[1]
            return
        if programs.restores([call.name, *call.args], self.disk.restrictions.missing) or self._compiles(call):
            return
        self.session.cannot(call.name)
        self.session.skipped[call.name, *call.args] = None
        for word in call.args:
            if self.disk.kind(path := self.disk.absolute(word)) == "file":
                self.disk.touched[path] = None
        call.status = int(self.disk.restrictions.unknown_fails)

    def _compiles(self, call: ProgramCall) -> bool:
        """Whether this is `python -m py_compile` of a file whose syntax is right, which then has nothing to say."""
        if not call.name.startswith("python3") or list(call.args[:-1]) != ["-m", "py_compile"]:
            return False
        cache = join(split(self.disk.absolute(path := call.args[-1]))[0], "__pycache__")
        try:
            with warnings.catch_warnings(action="error"):
                compile(self.disk.read(path), path, "exec", dont_inherit=True)
            if not self.disk.kind(cache):
                self.disk.mkdir(cache)
        except (OSError, SyntaxError, ValueError, Warning):
            return False
        self.session.sure = False  # the machine's Python may be older
        return True

    def spawn(self, words: Sequence[str], env: Mapping[str, str], stdin: str | None) -> ProgramCall:
        if (path := self.session.which(words[0], env)) is None:
            raise failure(errno.EACCES if "/" in words[0] and self.disk.lookup(words[0]) else errno.ENOENT)
        script = self.disk.kind(self.disk.absolute(path)) is not None
        call = ProgramCall(self, [path if script else split(path)[1], *words[1:]], env, stdin)
        if script:
            self.interpret(call, native=False)
        else:
            self.run(call)
        return call

    def interpret(self, call: ProgramCall, *, native: bool) -> None:
        self.session.spend(_WORK_OF_A_PROCESS)
        if self._depth >= _DEEPEST:
            raise CutOff("it starts processes without end")
        cwd, umask = self.disk.cwd, self.disk.umask
        self._depth += 1
        try:
            on_own_thread(lambda: self._interpret(call, native))
        finally:
            self._depth -= 1
            self.disk.cwd, self.disk.umask = cwd, umask

    def _interpret(self, call: ProgramCall, native: bool) -> None:
        process = Process(self, native=native)
        if not native:
            prepare_shell(process.view, call)
        with process.borrow_interpreter():
            words = [call.name, *call.args]
            for at, word in enumerate(words):
                if word in self.session.pipes:  # bashkit would look for it among its own
                    words[at] = f"/tmp/.pipe{at}"
                    process.view.streams[words[at]] = to_bytes(self.session.pipes[word])
            script = carry(shlex.join(words))
            if call.stdin is not None:
                script += process.view.offer(call.read("-"))
            if native:
                process.view.streams[STDOUT_FILE] = b""
                script += f" >> {STDOUT_FILE}"
            process.interpreter.execute(memory.setup_script(self.disk.cwd, call.env, self.session.noise))
            call.status = process.execute(script)
            call.write(unload(to_text(process.view.streams.get(STDOUT_FILE, b""))), STDOUT)
            call.pieces += process.pieces
