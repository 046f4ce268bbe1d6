"""One script in one interpreter: the tools that it calls, its redirections, and the order of its output."""

import errno
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Final

import bashkit

from simlayer.domains.terminal.files.tree import split
from simlayer.domains.terminal.shell import dash, wording
from simlayer.domains.terminal.shell.call import STDERR, STDOUT, Launcher, ProgramCall
from simlayer.domains.terminal.shell.disk import LARGEST_FILE
from simlayer.domains.terminal.shell.interpreter import LAUNCH, OPEN, REPORT, STREAMED, UNEXPORTED, Interpreter, borrow
from simlayer.domains.terminal.shell.outcome import CannotRun, CutOff
from simlayer.domains.terminal.shell.redirections import OPENED, Opening
from simlayer.domains.terminal.shell.scripts import Scripts
from simlayer.domains.terminal.shell.text import DISGUISE, ENDLESS, carry, to_bytes, to_text, unload
from simlayer.domains.terminal.shell.view import DiskView

MOST_OUTPUT: Final = 1 << 20

_NO_SPACE: Final = re.compile(r"^\S+: line \d+: (?!echo:|printf:).*: No space left on device\n", re.MULTILINE)
_OWN_ALIAS: Final = re.compile(rf"alias \w+='{DISGUISE}\w+'\n")


class Process:
    """Runs scripts in a borrowed interpreter. A `native` one has bashkit's own tools instead of ours."""

    interpreter: Interpreter

    def __init__(self, launcher: Launcher, *, native: bool = False) -> None:
        self._launcher, self.session = launcher, launcher.session
        self.scripts = Scripts(self.session)
        self.view = DiskView(self.session, self.scripts, self.redirect, self.abort, native=native)
        self.pieces: list[tuple[int, str]] = []
        self.report: list[str] | None = None
        self._unshown: list[tuple[int, str]] = []  # what tools wrote since bashkit last passed output on
        self._substituted: list[str] = []  # errors in process substitutions, which bashkit drops
        self._mixed: dict[str, str] = {}  # stdout then stderr, as bashkit joins them -> as they were written
        self._last: tuple[int, ProgramCall] | None = None
        self._upstream: set[str] = set()  # what the earlier stages of its pipeline looked at
        self._opened: dict[str, Opening] = {}  # by the name that `redirections` gave
        self._opening: Opening | None = None  # which the next redirection is for
        self._status = 0  # `$?` before the last opening
        self._write_errors: list[str] = []
        self._size = 0
        self._error: BaseException | None = None

    @contextmanager
    def borrow_interpreter(self) -> Iterator[Interpreter]:
        with borrow(self.dispatch, self.view, lambda: self.scripts.leaves_traces, native=self.view.native) as lent:
            self.interpreter = lent
            try:
                yield lent
            finally:
                del self.interpreter  # so that one that is not kept closes its files at once

    def execute(self, script: str) -> int:
        """Raises `CutOff`, and whatever else had to pass through bashkit."""
        result = self.interpreter.execute(script, self._receive)
        self._receive("", "")
        if result.error or self._error:
            self.interpreter.reusable = False
        if self._error:
            raise self._error
        if result.error and wording.ENDLESS_WORK.search(result.error):
            raise CutOff(wording.endless(result.error))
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
        if context.name == OPEN:
            return bashkit.BuiltinResult(exit_code=self._open(context.argv))
        try:
            if self._error:
                raise self._error
            call, number = self._call(context), self.session.calls
            stdin = call.stdin
            piped = self._last and stdin == self._last[1].output() and self._last[1].name in self.scripts.pipe_writers
            self._upstream = self._upstream | self.session.disk.seen if piped else set()
            if self._opens(number):
                self._launcher.run(call)
            if stdin and not call.stdin and not self.scripts.has_own_input(call.name):
                self.session.sure = False  # bashkit will offer the same input to the next command of the group
            self._last = number, call
            stdout, stderr = call.output(STDOUT), call.output(STDERR)
            if stdout and stderr:
                self._mixed[stdout + stderr] = "".join(text for _, text in call.pieces)
            if stderr and self.scripts.substitutes(call.name):
                self._substituted.append(stderr)
            self._unshown += call.pieces
            return bashkit.BuiltinResult(carry(stdout), carry(stderr), call.status)
        except BaseException as error:  # nothing may be raised into Rust
            self.abort(error)
            return bashkit.BuiltinResult(exit_code=1)

    def _call(self, context: Any) -> ProgramCall:
        words = [unload(word) for word in (context.argv if context.name == LAUNCH else [context.name, *context.argv])]
        session, stdin = self.session, context.stdin
        session.disk.cwd = context.cwd
        for word in words:
            if word.startswith("/dev/fd/") and context.fs.exists(word):
                if self.scripts.has(r">\("):
                    raise CannotRun("output to a process")
                session.pipes[word] = unload(to_text(context.fs.read_file(word)))
        env = {name: text for name, text in context.env.items() if name not in UNEXPORTED}
        call = ProgramCall(self._launcher, words, env, None if stdin is None else self._in_order(unload(stdin)))
        call.stdin_is_file = stdin is not None and any(
            each.operator == "<" and not each.target.startswith("<(")
            for each in self.scripts.redirections_of(call.name)
        )
        call.stdin_is_lost = stdin is None and context.name in STREAMED
        call.source = self.scripts.text
        return call

    def _open(self, words: Sequence[str]) -> int:
        """Takes note that the next redirection opens a file for a later command. Without words, gives `$?` back."""
        if not words:
            return self._status
        status, name, kind = words
        if status != "-":
            self._status = int(status)
        self._opening = self._opened[OPENED + name] = Opening(racing=kind == "piped", first=kind == "first")
        return 0

    def _opens(self, number: int) -> bool:
        """Opens a tool's output before it runs, if an earlier attempt showed that this matters."""
        if early := self.session.early.get(number):
            try:
                self.session.disk.write(early[0], b"", append=early[1])
            except OSError:
                self.session.calls += 1
                return False
        return True

    def redirect(self, path: str, text: str, append: bool) -> None:
        """Writes what bashkit has collected for a file, once the command is over."""
        opening, self._opening = self._opening, None
        if path.startswith(OPENED):
            self._finish(self._opened.get(path), text)
        elif opening is None or text:
            self._write(path, text, append=append)
        else:
            disk = self.session.disk
            try:
                disk.write(path, b"", append=append)
            except OSError:
                self.session.sure &= opening.first
                raise
            opening.path = disk.locate(path)
            opening.uses = disk.used[opening.path]

    def _finish(self, opening: Opening | None, text: str) -> None:
        disk = self.session.disk
        if opening is None or (path := opening.path) is None:
            if text:
                self.session.cannot("redirection to a device")
            return
        if disk.used[path] != opening.uses and (text or opening.racing):
            self.session.sure = False  # bash would have written the text bit by bit, while the file was in use
        if text and disk.kind(path) == "file":
            self._write(path, text, append=True, opened=True)

    def _write(self, path: str, text: str, *, append: bool, opened: bool = False) -> None:
        """Where it shows that a tool's output was not `opened` before the tool ran, all is run again."""
        disk, (number, call) = self.session.disk, self._writer(text)
        if text.endswith(ENDLESS):
            if (free := disk.free_bytes()) is None or free > LARGEST_FILE:
                raise CutOff("it wrote too much")
            text = text[:-1] * ((disk.restrictions.capacity or 0) // max(1, len(text) - 1) + 2)
        try:
            real = disk.locate(path)
            if call and (real in self._upstream or (split(real)[0] + "/" in self._upstream and not disk.kind(real))):
                self.session.sure = False  # the stages of a pipeline race
            if call and not opened and disk.observed(real):
                if call.name == "cat" and append and real in disk.seen:
                    self.session.cannot("cat of a file into itself")
                self.session.early.setdefault(number, (path, append))
            disk.write(path, to_bytes(self._in_order(text)), append=append)
        except OSError as error:
            if error.errno == errno.ENOSPC:
                self._write_errors.append(self._complaint(call, len(text)))
            elif call and not opened:
                self.session.early.setdefault(number, (path, append))
            raise

    def _writer(self, text: str) -> tuple[int, ProgramCall | None]:
        """The tool whose output is being redirected, with its number. Builtins and groups have none."""
        if self._last and self.scripts.writes_to_file(self._last[1].name):
            stdout, stderr = self._last[1].output(STDOUT), self._last[1].output(STDERR)
            if text in (stdout, stderr):
                self._mixed.pop(stdout + stderr, None)
            if text in (stdout, stderr, stdout + stderr):
                return self._last
        return 0, None

    def _complaint(self, call: ProgramCall | None, size: int) -> str:
        words = [call.name, *call.args] if call else ["printf" if self.scripts.writes_to_file("printf") else "echo"]
        errors_go_to = {each.target for each in self.scripts.redirections_of(words[0]) if each.stream == "2"}
        return "" if errors_go_to & {"/dev/null", "1"} else wording.write_error(words, size) + "\n"

    def _in_order(self, text: str) -> str:
        if self.scripts.sh_text:
            if complaint := dash.COMPLAINT.search(text):
                self.session.cannot(f"sh: {complaint[0]}")
            if "\\" in text and dash.echoes_variables(self.scripts.sh_text):
                self.session.cannot("sh: echo of a backslash")
        if OPEN in text or LAUNCH in text:  # a trace, or a function's source, shows the rewritten script
            self.session.sure = False
        for joined, mixed in self._mixed.items():
            text = text.replace(joined, mixed)
        if self._write_errors:
            text = _NO_SPACE.sub(lambda match: self._write_errors.pop(0) if self._write_errors else match[0], text)
        for name in self.view.refused:
            text = re.sub(
                rf"(?m)^(bash: .*{re.escape(name)}/?: )No such file or directory", r"\1Permission denied", text
            )
        return wording.reword(text) if ": command not found." in text else text

    def _receive(self, stdout: str, stderr: str) -> None:
        try:
            if not self._error:
                self._show(unload(_OWN_ALIAS.sub("", stdout)), unload(stderr))
        except CutOff as error:
            self.abort(error)

    def _show(self, stdout: str, stderr: str) -> None:
        self.pieces += [(STDERR, text) for text in self._substituted if text not in stderr]
        self._substituted.clear()
        own = stderr  # what bashkit itself says
        for stream, text in self._unshown if stderr else ():
            own = own.replace(text, "", 1) if stream == STDERR else own
        if wording.ENDLESS_WORK.search(own):
            raise CutOff(wording.endless(own))
        if any(phrase not in self.scripts.text for phrase in wording.OWN_LIMIT.findall(own)):
            self.session.cannot(own.strip())
        for stream, text in _interleave(stdout, stderr, self._unshown):
            text = self._in_order(wording.reword(text) if stream == STDERR else text)
            self.pieces.append((stream, text[: MOST_OUTPUT - self._size].partition(ENDLESS)[0]))
            self._size += len(text)
            if self._size > MOST_OUTPUT or ENDLESS in text:
                raise CutOff("it wrote too much")
        self._unshown.clear()


def _interleave(stdout: str, stderr: str, written: Sequence[tuple[int, str]]) -> list[tuple[int, str]]:
    """Puts two streams in the order in which tools wrote them. It goes backwards, because a pipeline shows its end."""
    pieces = []
    rest = {STDOUT: stdout, STDERR: stderr}
    anchored = stderr and any(stream == STDOUT and f"\n{text}" in f"\n{stdout}" for stream, text in written)
    for stream, text in reversed(written) if anchored else ():
        if (at := f"\n{rest[stream]}".rfind(f"\n{text}")) >= 0:
            pieces.append((stream, rest[stream][at:]))
            rest[stream] = rest[stream][:at]
    pieces += rest.items()
    return [piece for piece in reversed(pieces) if piece[1]]
