"""One script in one interpreter: the tools that it calls, its redirections, and the order of its output."""

from __future__ import annotations

import errno
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Final

import bashkit

from simlayer.domains.terminal.shell import wording
from simlayer.domains.terminal.shell.call import STDERR, STDOUT, Call
from simlayer.domains.terminal.shell.disk import LARGEST_FILE
from simlayer.domains.terminal.shell.interpreter import LAUNCH, REPORT, STREAMED, Interpreter
from simlayer.domains.terminal.shell.outcome import CannotRun, CutOff
from simlayer.domains.terminal.shell.text import DISGUISE, ENDLESS, carry, to_bytes, unload
from simlayer.domains.terminal.shell.view import View

if TYPE_CHECKING:
    from simlayer.domains.terminal.shell.session import Session

MOST_OUTPUT: Final = 1 << 20

_OWN_ALIAS: Final = re.compile(rf"alias \w+='{DISGUISE}\w+'\n")
_QUOTED: Final = re.compile(r"""'[^']*'|"(?:[^"\\]|\\.)*"|\\.""", re.DOTALL)
_FORK_BOMB: Final = re.compile(r"(?<![\w:.-])([\w:.-]{1,40})\s*\(\s*\)\s*\{\s*\1\s*[|&]\s*\1\s*[&;]")
_RANGE: Final = re.compile(r"\{(-?\d{1,18})\.\.(-?\d{1,18})(?:\.\.-?(\d{1,18}))?\}")
_LONGEST_RANGE: Final = 10_000  # bashkit leaves a longer one as it is, without a word
_MACHINE_BOUND: Final = re.compile(r"\$\{?(RANDOM|SECONDS|BASHPID|PPID|HOSTNAME|BASH_VERS|[$!])|(?<![&>|])&(?![&>])")
_HOST_BOUND: Final = re.compile(r"\$\{?(SRANDOM|EPOCHSECONDS|EPOCHREALTIME)|%-?\d*\([^)]*\)T| -ef ")
_LEAVES_TRACES: Final = re.compile(r"\b(exec|trap|hash|getopts)\b|(?<![&>|])&(?![&>])")  # that a snapshot does not undo


class Process:
    interpreter: Interpreter

    def __init__(self, session: Session, *, native: bool = False) -> None:
        self.native = native
        self.session = session
        self.view = View(self)
        self.pieces: list[tuple[int, str]] = []
        self.report: list[str] | None = None
        self.source = ""  # the scripts that are being run
        self._bare = ""  # the same without quoted text
        self._unshown: list[tuple[int, str]] = []  # what tools wrote since bashkit last passed output on
        self._mixed: dict[str, str] = {}  # stdout then stderr, as bashkit joins them -> as they were written
        self._last: tuple[int, Call] | None = None
        self._write_errors: list[str] = []
        self._size = 0
        self._error: BaseException | None = None

    def inspect(self, script: str) -> None:
        """Looks for what bashkit would get wrong without saying so."""
        bare = _QUOTED.sub("_", script)
        self.source += script + "\n"
        self._bare += bare + "\n"
        if _FORK_BOMB.search(bare):
            raise CutOff("it starts processes without end")
        for word in bare.split() if ".." in bare else ():
            count = 1
            for first, last, step in _RANGE.findall(word):
                count *= abs(int(last) - int(first)) // (int(step or 1) or 1) + 1
            if count > 100 * _LONGEST_RANGE:
                raise CutOff("its braces expand to too much")
            if count > _LONGEST_RANGE:
                self.session.cannot(word)
        if match := _HOST_BOUND.search(script):
            self.session.cannot(match[0])
        if _MACHINE_BOUND.search(script):
            self.session.sure = False
        if _LEAVES_TRACES.search(bare):
            self.interpreter.reusable = False

    def runs(self, name: str) -> bool:
        """Whether a file that bashkit reads is a program to run, not input."""
        return not re.search(rf"<\s*\S*{re.escape(name)}", self.source)

    def execute(self, script: str) -> int:
        """Raises `CutOff`, and whatever else had to pass through bashkit."""
        result = self.interpreter.execute(script, self._receive)
        if result.error or self._error:
            self.interpreter.reusable = False
        if self._error:
            raise self._error
        if result.error and wording.ENDLESS_WORK.search(result.error):
            raise CutOff("it ran for too long")
        if result.stdout_truncated:
            raise CutOff("it wrote too much")
        if result.error:
            self.session.sure = False
            if message := wording.syntax_error(result.error, script):
                self.pieces.append((STDERR, message))
                return 2
            self.session.cannot(result.error)
        return result.exit_code

    def abort(self, error: BaseException) -> None:
        if isinstance(error, CannotRun):
            self.session.cannot(str(error))
        elif self._error is None:
            self._error = error
            self.interpreter.bash.cancel()

    def dispatch(self, context: Any) -> bashkit.BuiltinResult:
        """Runs a tool for bashkit."""
        if context.name == REPORT:
            self.report = context.argv
            return bashkit.BuiltinResult(exit_code=int(context.argv[0]))
        words = [unload(word) for word in (context.argv if context.name == LAUNCH else [context.name, *context.argv])]
        session, stdin = self.session, context.stdin
        try:
            if self._error:
                raise self._error
            session.disk.cwd = context.cwd
            for word in words:
                if word.startswith("/dev/fd/") and context.fs.exists(word):
                    session.pipes[word] = unload(context.fs.read_file(word).decode(errors="surrogateescape"))
            call = Call(session, words, context.env, None if stdin is None else self._in_order(unload(stdin)))
            call.stdin_is_file = stdin is not None and self._reads_file(call.name)
            call.stdin_is_lost = stdin is None and context.name in STREAMED
            call.source = self.source
            number = session.calls
            if self._opens(number):
                session.run(call)
            self._last = number, call
            stdout, stderr = call.output(STDOUT), call.output(STDERR)
            if stdout and stderr:
                self._mixed[stdout + stderr] = "".join(text for _, text in call.pieces)
            self._unshown += call.pieces
            return bashkit.BuiltinResult(carry(stdout), carry(stderr), call.status)
        except BaseException as error:  # nothing may be raised into Rust
            self.abort(error)
            return bashkit.BuiltinResult(exit_code=1)

    def _opens(self, number: int) -> bool:
        """Opens a tool's output before it runs, if an earlier attempt showed that this matters."""
        if early := self.session.early.get(number):
            try:
                self.session.disk.write(early[0], b"", append=early[1])
            except OSError:
                self.session.calls += 1
                return False
        return True

    def redirect(self, path: str, text: str, *, append: bool) -> None:
        """bash opens a redirection before a command runs, and bashkit after. Where that shows, all is run again."""
        disk, (number, call) = self.session.disk, self._last or (0, None)
        if call and not (text in (call.output(), call.output(STDERR), call.output() + call.output(STDERR))):
            call = None
        if call and not self._redirected(call.name):
            call = None
        if text.endswith(ENDLESS):
            if (free := disk.free_bytes()) is None or free > LARGEST_FILE:
                raise CutOff("it wrote too much")
            text = text[:-1] * (free // max(1, len(text) - 1) + 2)
        try:
            if call and call.name == "cat" and append and disk.locate(path) in disk.seen:
                self.session.cannot("cat of a file into itself")
            if call and disk.observed(disk.locate(path)):
                self.session.early.setdefault(number, (path, append))
            disk.write(path, to_bytes(self._in_order(text)), append=append)
        except OSError as error:
            if error.errno == errno.ENOSPC:
                writer = call.name if call else "printf" if self._redirected("printf") else "echo"
                self._write_errors.append(wording.write_error(writer, len(text)))
            elif call:
                self.session.early.setdefault(number, (path, append))
            raise

    def _reads_file(self, name: str) -> bool:
        """Whether a tool's input is a file, not a pipe. bashkit does not say, so the script is searched."""
        return re.search(rf"(?<![\w-]){re.escape(name)}\b[^;|&\n)`<]*<(?![<(])", self._bare) is not None

    def _redirected(self, name: str) -> bool:
        return re.search(rf"(?<![\w-]){re.escape(name)}\b[^;|&\n)`]*&?>", self._bare) is not None

    def _in_order(self, text: str) -> str:
        for joined, mixed in self._mixed.items():
            text = text.replace(joined, mixed)
        if self._write_errors:
            text = re.sub(r"(?m)^\S+: line \d+: (?!echo|printf).*: No space left on device$", self._write_error, text)
        return wording.reword(text) if ": command not found." in text else text

    def _write_error(self, match: re.Match[str]) -> str:
        return self._write_errors.pop(0) if self._write_errors else match[0]

    def _receive(self, stdout: str, stderr: str) -> None:
        if self._error:
            return
        stdout, stderr = unload(_OWN_ALIAS.sub("", stdout)), unload(stderr)
        own = stderr
        for stream, text in self._unshown if stderr else ():
            own = own.replace(text, "", 1) if stream == STDERR else own
        if wording.ENDLESS_WORK.search(own):
            return self.abort(CutOff("it ran for too long"))
        if wording.OWN_LIMIT.search(own) and not any(text in self.source for text in wording.OWN_LIMIT.findall(own)):
            self.session.cannot(own.strip())
        for stream, text in _interleave(stdout, stderr, self._unshown):
            text = self._in_order(wording.reword(text) if stream == STDERR else text)
            self.pieces.append((stream, text[: MOST_OUTPUT - self._size].partition(ENDLESS)[0]))
            self._size += len(text)
            if self._size > MOST_OUTPUT or ENDLESS in text:
                return self.abort(CutOff("it wrote too much"))
        return self._unshown.clear()


def _interleave(stdout: str, stderr: str, written: Sequence[tuple[int, str]]) -> list[tuple[int, str]]:
    """Puts two streams in the order in which tools wrote them. It goes backwards, because a pipeline shows its end."""
    pieces = []
    rest = {STDOUT: stdout, STDERR: stderr}
    anchored = stderr and any(stream == STDOUT and text in stdout for stream, text in written)
    for stream, text in reversed(written) if anchored else ():
        if (at := rest[stream].rfind(text)) >= 0:
            pieces.append((stream, rest[stream][at:]))
            rest[stream] = rest[stream][:at]
    pieces += rest.items()
    return [piece for piece in reversed(pieces) if piece[1]]
