"""All that the programs of one command share: the disk, the limits on their work, and what they could not do."""

import errno
import math
import shlex
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from random import Random
from typing import Final

from simlayer.domains.terminal.commands import Simple
from simlayer.domains.terminal.files.tree import failure, join, split
from simlayer.domains.terminal.shell import memory, programs
from simlayer.domains.terminal.shell.call import STDERR, STDOUT, TOOLS, Call, Failure
from simlayer.domains.terminal.shell.disk import LARGEST_FILE, Disk
from simlayer.domains.terminal.shell.interpreter import borrow, on_own_thread
from simlayer.domains.terminal.shell.nested import prepare_shell
from simlayer.domains.terminal.shell.options import UsageError
from simlayer.domains.terminal.shell.outcome import CannotRun, CutOff
from simlayer.domains.terminal.shell.process import Process
from simlayer.domains.terminal.shell.text import ENDLESS, carry, to_bytes, to_text, unload
from simlayer.domains.terminal.shell.view import PROGRAM_DIRECTORIES, STDOUT_FILE

# Work is counted, not timed, so that a command is cut off at the same point on any machine.
_MOST_WORK: Final = 512 << 20  # in bytes read and written
_WORK_OF_A_CALL: Final = 32 << 10
_WORK_OF_A_PROCESS: Final = 128 << 10
_LONGEST_WAIT: Final = 600  # seconds
_DEEPEST: Final = 12

_BUILTINS_ON_DISK: Final = ("[", "bash", "echo", "false", "printf", "pwd", "sh", "test", "true")
_SHELL_ONLY: Final = (
    "umask",
    "type",
    "command",
    "jobs",
    "history",
    "fg",
    "bg",
    "disown",
    "compgen",
    "complete",
    "help",
    "times",
)
_USAGE_STATUS: Final = {"ls": 2, "sort": 2, "grep": 2, "diff": 2, "cmp": 2, "env": 125, "timeout": 125, "tar": 64}


class Session:
    def __init__(self, disk: Disk, noise: str, early: dict[int, tuple[str, bool]]) -> None:
        self.disk = disk
        self.early = early  # by the number of a call: the redirection to open before it, and whether it appends
        self.pipes: dict[str, str] = {}  # process substitutions
        self.unknown: dict[str, None] = {}
        self.sure = True
        self.ran_tests = False
        self.calls = 0
        self.deadline = math.inf  # that `timeout` has set
        self.repeated = ""  # the line of the last `yes`
        self._noise = noise
        self._draws = self._work = self._depth = 0

    def random(self) -> Random:
        self.sure = False
        self._draws += 1
        return Random(f"{self._noise} {self._draws}")

    def spend(self, work: int) -> None:
        self._work += work
        if self._work > _MOST_WORK:
            raise CutOff("it ran for too long")

    def wait(self, call: Call, seconds: float) -> None:
        """Moves the clock, and takes no time."""
        if self.disk.now + seconds > self.deadline:
            self.disk.now, call.status = self.deadline, 124
        elif seconds > _LONGEST_WAIT:
            raise CutOff("it waited for too long", call.output())
        else:
            self.disk.now += seconds

    def cannot(self, what: str) -> None:
        self.unknown[what] = None

    def read(self, path: str) -> str:
        return self.pipes[path] if path in self.pipes else to_text(self.disk.read(path))

    def sample(self, device: str, size: int) -> str:
        """The beginning of a device that has no end."""
        if size > LARGEST_FILE:
            raise CutOff("it wrote too much")
        return to_text(bytes(size) if device == "/dev/zero" else self.random().randbytes(size)) + ENDLESS

    def installed(self, name: str) -> bool:
        present = (name in TOOLS and name not in _SHELL_ONLY) or name in _BUILTINS_ON_DISK or programs.is_real(name)
        return present and name not in self.disk.restrictions.missing

    def not_found(self, name: str) -> None:
        if name in self.disk.restrictions.missing:
            self.disk.struck = self.disk.struck or "missing_command"
        else:
            self.sure = False

    def which(self, name: str, env: Mapping[str, str]) -> str | None:
        """Where a program is. That of one that is not simulated is only assumed."""
        for path in (
            [name] if "/" in name else [join(part or ".", name) for part in env.get("PATH", "/usr/bin").split(":")]
        ):
            directory, base = split(path)
            if directory in PROGRAM_DIRECTORIES and not self.disk.kind(path):
                if directory in ("/usr/bin", "/bin") and self.installed(base):
                    self.sure &= not programs.is_real(base) or base in TOOLS
                    return path
            elif (entry := self.disk.lookup(path)) and entry.type == "file" and entry.mode & 0o111:
                return path
        self.not_found(name)
        return None

    def run(self, call: Call) -> None:
        self.calls += 1
        self.spend(_WORK_OF_A_CALL)
        self.disk.seen.clear()
        try:
            if call.name not in _SHELL_ONLY and not self.installed(call.name):
                self.not_found(call.name)
                call.write(f"bash: line 1: {call.name}: command not found\n", STDERR)
                call.status = 127
            elif call.name in TOOLS:
                TOOLS[call.name](call)
                if call.sampled:
                    call.finish_sample()
            elif call.name in _BUILTINS_ON_DISK:
                self.interpret(call, native=call.name not in ("bash", "sh"))
            else:
                self._run_real(call)
        except UsageError as error:
            call.error(str(error), status=_USAGE_STATUS.get(call.name, 1))
            prefix = f"{call.name}: " if call.name in ("diff", "cmp") else ""
            call.write(f"{prefix}Try '{call.name} --help' for more information.\n", STDERR)
        except Failure as error:
            call.error(str(error), status=error.status)
        except CannotRun as error:
            self.cannot(str(error))
            call.pieces, call.status = [], 0
        except CutOff:
            raise
        except Exception:
            # Input that a tool's simulation did not foresee has no answer here, which is safer than a made-up one.
            self.cannot(shlex.join([call.name, *call.args]))

    def _run_real(self, call: Call) -> None:
        date = f"{datetime.fromtimestamp(self.disk.now, UTC):%Y-%m-%d %H:%M:%S}"
        reply = programs.offline_reply([call.name, *call.args], date) if self.disk.restrictions.offline else None
        if reply is not None:
            self.disk.struck = self.disk.struck or "no_network"
            call.write(reply[0], STDERR)
            call.status = reply[1]
            return
        self.cannot(call.name)
        for word in call.args:
            if self.disk.kind(path := self.disk.absolute(word)) == "file":
                self.disk.touched[path] = None
        if Simple((call.name, *call.args)).runs_tests:
            self.ran_tests = True
            if self.disk.restrictions.tests_fail:
                call.error("the test run ended without a result")

    def spawn(self, words: Sequence[str], env: Mapping[str, str], stdin: str | None) -> Call:
        if (path := self.which(words[0], env)) is None:
            raise failure(errno.EACCES if "/" in words[0] and self.disk.lookup(words[0]) else errno.ENOENT)
        script = self.disk.kind(self.disk.absolute(path)) is not None
        call = Call(self, [path if script else split(path)[1], *words[1:]], env, stdin)
        if script:
            self.interpret(call, native=False)
        else:
            self.run(call)
        return call

    def interpret(self, call: Call, *, native: bool) -> None:
        """Runs a call in an interpreter of its own: a script, or with `native` one of bashkit's tools."""
        self.spend(_WORK_OF_A_PROCESS)
        if self._depth >= _DEEPEST:
            raise CutOff("it starts processes without end")
        cwd, umask = self.disk.cwd, self.disk.umask
        self._depth += 1
        try:
            on_own_thread(lambda: self._interpret(call, native))
        finally:
            self._depth -= 1
            self.disk.cwd, self.disk.umask = cwd, umask

    def _interpret(self, call: Call, native: bool) -> None:
        process = Process(self, native=native)
        if not native:
            prepare_shell(process, call)
        with borrow(process):
            words = [call.name, *call.args]
            for at, word in enumerate(words):
                if word in self.pipes:  # bashkit would look for it among its own
                    words[at] = f"/tmp/.pipe{at}"
                    process.view.streams[words[at]] = to_bytes(self.pipes[word])
            script = carry(shlex.join(words))
            if call.stdin is not None:
                script += process.view.offer(call.read("-"))
            if native:
                process.view.streams[STDOUT_FILE] = b""
                script += f" >> {STDOUT_FILE}"
            process.interpreter.execute(memory.opening(self.disk.cwd, call.env, self._noise))
            call.status = process.execute(script)
            call.write(unload(to_text(process.view.streams.get(STDOUT_FILE, b""))), STDOUT)
            call.pieces += process.pieces
