"""sed."""

import base64
import errno
import hashlib
import posixpath
import re
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Final

from simlayer.domains.terminal.shell.call import ProgramCall, ProgramError, tool
from simlayer.domains.terminal.shell.options import Options, UsageError
from simlayer.domains.terminal.shell.outcome import CannotRun
from simlayer.domains.terminal.shell.text import lines, to_bytes
from simlayer.domains.terminal.shell.tools.sed_script import REUSED, Address, BadScript, Parser, SedCommand, expand

_WORK_OF_A_JUMP: Final = 2048


@tool("sed")
def sed(call: ProgramCall) -> None:
    try:
        given = call.parse("nEefisuz", "follow-symlinks")
    except UsageError as error:
        raise CannotRun(f"sed: {error}") from None  # it prints its whole help
    if not given.operands and not given.any("ef"):
        raise CannotRun("sed without a script")
    commands = _script(call, given)
    editor, paths = _Editor(call, given, commands), given.operands
    if "i" in given and not paths:
        raise ProgramError("no input files", 4)
    if not given.any("is"):
        editor.run(paths or ["-"], call.write)
        return
    for path in paths or ["-"]:
        if "i" not in given or call.disk.lookup(path) is None:
            editor.run([path], call.write)
        elif call.disk.is_dir(path):
            call.error(f"couldn't edit {path}: not a regular file", status=4)
        elif not editor.stopped:
            _edit_in_place(call, given, editor, call.disk.locate(path) if "follow-symlinks" in given else path)


def _script(call: ProgramCall, given: Options) -> list[SedCommand]:
    sources = [(name, text) for name, text in given.given if name in "ef"] or [("e", given.operands.pop(0))]
    parts = [text if name == "e" else call.input(text, "couldn't open file {}", status=4) for name, text in sources]
    try:
        return Parser("\n".join(parts), "E" if "E" in given else "G").parse()
    except BadScript as error:
        if "f" in given:
            raise CannotRun("a faulty sed script") from None
        at, number = error.at, 1
        while at > len(parts[number - 1]):
            at, number = at - len(parts[number - 1]) - 1, number + 1
        raise ProgramError(f"-e expression #{number}, char {at}: {error}") from None


def _edit_in_place(call: ProgramCall, given: Options, editor: "_Editor", path: str) -> None:
    output: list[str] = []
    if not editor.run([path], output.append):
        return
    suffix = base64.b32encode(hashlib.sha256(to_bytes(path)).digest()).decode()[:6]
    temporary, disk = posixpath.join(posixpath.dirname(path) or ".", f"sed{suffix}"), call.disk
    try:
        old = disk.stat(path)
        disk.write(temporary, to_bytes("".join(output)))
        disk.change(temporary, mode=old.mode, owner=old.owner)
        if given.get("i"):
            disk.rename(path, path + given.get("i"))
        disk.rename(temporary, path)
        disk.touched.pop(disk.locate(temporary), None)
    except OSError as error:
        if disk.lookup(temporary):
            disk.remove(temporary)
        verb = "flush" if error.errno == errno.ENOSPC else "open temporary file"
        raise ProgramError(f"couldn't {verb} {temporary}: {error.strerror}", 4) from None


def _unambiguous(line: str) -> str:
    names = dict(zip(b"\\\a\b\f\n\r\t\v", "\\abfnrtv", strict=True))
    rows = [""]
    for byte in to_bytes(line):
        shown = f"\\{names[byte]}" if byte in names else chr(byte) if 32 <= byte < 127 else f"\\{byte:03o}"
        if len(rows[-1] + shown) > 69:
            rows.append("")
        rows[-1] += shown
    return "\\\n".join(rows) + "$\n"


class _Editor:
    def __init__(self, call: ProgramCall, given: Options, commands: list[SedCommand]) -> None:
        self.call, self.commands = call, commands
        self.quiet, self.end = "n" in given, "\0" if "z" in given else "\n"
        self.stopped = self.replaced = self.unended = self.owes_newline = False
        self.line = self.hold = self.path = ""
        self.number = 0
        self.last_pattern = REUSED
        self.appended: list[str] = []
        self.paths: deque[str] = deque()
        self.rows: deque[str] = deque()
        self.output: list[str] = []
        self.write: Callable[[str], None] = call.write
        for command in commands:
            if file := command.text if command.name == "w" else command.file:
                call.save(file, "")

    def run(self, paths: Sequence[str], write: Callable[[str], None]) -> bool:
        """Whether any of the files could be read."""
        self.paths, self.write, self.number, self.path, self.owes_newline = deque(paths), write, 0, "", False
        for command in self.commands:
            command.until = 0 if command.first == 0 else None
        while not self.stopped and self._more():
            self.line, self.replaced = self._next(), False
            if self._cycle() and not self.quiet:
                self._print(self.line)
            self._add_appended()
        self._flush()
        return bool(self.path)

    def _flush(self) -> None:
        self.write("".join(self.output))
        self.output.clear()

    def _more(self) -> bool:
        while not self.rows and self.paths:
            self._flush()
            path = self.paths.popleft()
            try:
                text = self.call.read(path)
            except OSError as error:
                directory = error.errno == errno.EISDIR
                self.call.error(
                    f"read error on {path}" if directory else f"can't read {path}", error, 4 if directory else 2
                )
            else:
                self.path, self.rows, self.unended = path, deque(lines(text, self.end)), not text.endswith(self.end)
        return bool(self.rows)

    def _next(self) -> str:
        self._add_appended()
        self.number += 1
        self.call.session.spend(64 * len(self.commands))
        return self.rows.popleft()

    def _emit(self, text: str) -> None:
        self.call.session.spend(len(text))
        self.output.append(self.end * self.owes_newline + text)
        self.owes_newline = False

    def _print(self, text: str) -> None:
        unended = self.unended and not self.rows
        self._emit(text if unended else text + self.end)
        self.owes_newline = unended

    def _add_appended(self) -> None:
        for text in self.appended:
            self._emit(text)
        self.appended.clear()

    def _pattern(self, pattern: re.Pattern[str]) -> re.Pattern[str]:
        self.last_pattern = self.last_pattern if pattern is REUSED else pattern
        return self.last_pattern

    def _at(self, address: Address) -> bool:
        if isinstance(address, int):
            return self.number == address
        if isinstance(address, tuple):
            return self.number >= address[0] and (self.number - address[0]) % address[1] == 0
        return not self._more() if isinstance(address, str) else bool(self._pattern(address).search(self.line))

    def _selects(self, command: SedCommand) -> bool:
        first, last = command.first, command.last
        if first is None or last is None:
            return first is None or self._at(first)
        began = command.until is None
        if command.until is None:
            if not self._at(first):
                return False
            command.until = self.number
        if isinstance(last, str) and last != "$":
            last = command.until + int(last)
        if isinstance(last, int):
            command.until = None if self.number >= last else command.until
            return began or self.number <= last
        if (last == "$" or not began) and self._at(last):
            command.until = None
        return True

    def _cycle(self) -> bool:
        """Runs the script on one line. Returns whether that is then printed."""
        at = 0
        while at < len(self.commands):
            command = self.commands[at]
            at, name = at + 1, command.name
            if self._selects(command) == command.negated:
                at = command.jump if name == "{" else at
            elif name in "btT":
                self.call.session.spend(_WORK_OF_A_JUMP + len(self.line))
                at = command.jump if name == "b" or self.replaced == (name == "t") else at
                self.replaced &= name == "b"
            elif name == "D" and self.end in self.line:
                self.call.session.spend(_WORK_OF_A_JUMP + len(self.line))
                self.line, at = self.line.partition(self.end)[2], 0
            elif name in "cdD":
                if name == "c" and (command.until is None or command.negated):
                    self._emit(command.text)
                return False
            elif name in "qQ":
                self.stopped, self.call.status = True, int(command.text or self.call.status)
                return name == "q"
            elif name in "nN" and not self._more():
                return True
            else:
                self._apply(command)
        return True

    def _apply(self, command: SedCommand) -> None:
        match command.name:
            case "s":
                self._substitute(command)
            case "y":
                self.line = self.line.translate(command.table)
            case "a":
                self.appended.append(command.text)
            case "r":
                with suppress(OSError):
                    self.appended.append(self.call.read(command.text))
            case "i" | "=" | "F":
                self._emit({"i": command.text, "=": f"{self.number}\n", "F": f"{self.path}\n"}[command.name])
            case "l":
                self._emit(_unambiguous(self.line))
            case "p":
                self._print(self.line)
            case "P":
                self._emit(self.line.partition(self.end)[0] + self.end)
            case "n":
                if not self.quiet:
                    self._print(self.line)
                self.line = self._next()
            case "N":
                self.line += self.end + self._next()
            case "g" | "G":
                self.line = self.hold if command.name == "g" else self.line + self.end + self.hold
            case "h" | "H":
                self.hold = self.line if command.name == "h" else self.hold + self.end + self.line
            case "x":
                self.line, self.hold = self.hold, self.line
            case "z":
                self.line = ""
            case "w":
                self._save(command.text)

    def _save(self, path: str) -> None:
        self._flush()
        self.call.save(path, self.line + self.end, append=True)

    def _substitute(self, command: SedCommand) -> None:
        count, last_end = 0, -1

        def replace(match: re.Match[str]) -> str:
            nonlocal count, last_end
            if match.end() == last_end:  # Python allows an empty match right after another; sed does not
                return ""
            count, last_end = count + 1, match.end()
            if count == command.occurrence or (count > command.occurrence and "g" in command.flags):
                text = expand(command.text, match)
                self.call.session.spend(len(text) + 64)
                return text
            return match[0]

        self.line = self._pattern(command.pattern).sub(replace, self.line)
        if count >= command.occurrence:
            self.replaced = True
            if "p" in command.flags:
                self._print(self.line)
            if command.file:
                self._save(command.file)
