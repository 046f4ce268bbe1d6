"""Reads a sed script. Mistakes are reported as GNU sed does: by what was wrong, and how far it had read."""

import re
from typing import Final

from msgspec import Struct, field

from simlayer.domains.terminal.shell.call import ProgramError
from simlayer.domains.terminal.shell.outcome import CannotRun
from simlayer.domains.terminal.shell.patterns import BadPattern, compile_pattern
from simlayer.domains.terminal.shell.text import unescape

Address = int | str | tuple[int, int] | re.Pattern[str]  # a line, `$`, `+N`, a first line and a step, or a pattern

REUSED: Final = re.compile("")  # `//`: the pattern that was used last
_CONTROLS: Final = {"n": "\n", "t": "\t", "r": "\r", "a": "\a", "f": "\f", "v": "\v"}


class BadScript(Exception):
    def __init__(self, message: str, at: int) -> None:
        super().__init__(message)
        self.at = at


class SedCommand(Struct):
    name: str = ""
    first: Address | None = None
    last: Address | None = None
    negated: bool = False
    text: str = ""  # a label, a file, an exit status, a replacement, or lines to add
    pattern: re.Pattern[str] = REUSED
    flags: str = ""
    occurrence: int = 1
    file: str = ""
    table: dict[int, int] = field(default_factory=dict)
    jump: int = 0  # the command after a block, or at a label
    until: int | None = None  # while in a range: the line on which it began


class Parser:
    def __init__(self, script: str, dialect: str) -> None:
        self.script, self.dialect = script, dialect
        self.at = 0

    def _take(self, pattern: str) -> str:
        match = re.compile(pattern).match(self.script, self.at)
        self.at = match.end() if match else self.at
        return match[0] if match else ""

    def _bad(self, message: str) -> BadScript:
        return BadScript(message, self.at)

    def parse(self) -> list[SedCommand]:
        commands: list[SedCommand] = []
        blocks: list[SedCommand] = []
        while self._take(r"(?:[\s;]|#.*)*") is not None and self.at < len(self.script):
            commands.append(command := self._command())
            if command.name == "{":
                blocks.append(command)
            elif command.name == "}":
                if not blocks:
                    raise self._bad("unexpected `}'")
                blocks.pop().jump = len(commands)
        if blocks:
            raise BadScript("unmatched `{'", 0)
        labels = {"": len(commands)} | {command.text: at for at, command in enumerate(commands) if command.name == ":"}
        for command in commands:
            if command.name in "btT":
                if command.text not in labels:
                    raise ProgramError(f"can't find label for jump to `{command.text}'")
                command.jump = labels[command.text]
        return commands

    def _command(self) -> SedCommand:
        command = SedCommand(first=self._address())
        if command.first is not None and self._take(r" *, *"):
            command.last = self._take(r"\+\d+") or self._address()
            if command.last is None:
                self._take(".")
                raise self._bad("unexpected `,'")
        command.negated = "!" in self._take(r"[ \t]*!?[ \t]*")
        command.name = name = self._take(".")
        if command.first == 0 and not isinstance(command.last, re.Pattern):
            raise self._bad("invalid usage of line address 0")
        if not name:
            raise self._bad("missing command")
        if name in "aic":
            command.text = self._added_text()
        elif name in ":btT":
            command.text = self._take(r"[ \t]*[^\s;}]*").strip()
        elif name in "rw":
            command.text = self._take(".*").strip()
        elif name == "s":
            self._substitution(command)
        elif name == "y":
            old, new = (unescape(part) for part in self._delimited(2, "unterminated `y' command", pattern=False))
            if len(old) != len(new):
                raise self._bad("strings for `y' command are different lengths")
            command.table = str.maketrans(old, new)
        elif name in "eRWv":
            raise CannotRun(f"sed's command {name}")
        elif name not in "{}=dDFgGhHlnNpPqQxz":
            raise self._bad(f"unknown command: `{name}'")
        elif name != "{":
            command.text = self._take(r" *\d+") if name in "qQ" else ""
            if self._take(r"[ \t]*[^\s;}#]"):
                raise self._bad("extra characters after command")
        return command

    def _address(self) -> Address | None:
        if number := self._take(r"\d+(~\d+)?"):
            first, _, step = number.partition("~")
            return (int(first), int(step)) if int(step or 0) else int(first)
        if self._take(r"\\") or self.script.startswith("/", self.at):
            (source,) = self._delimited(1, "unterminated address regex")
            return self._compile(source, self._take("[IM]*"))
        return self._take(r"\$") or None

    def _delimited(self, count: int, complaint: str, *, pattern: bool = True) -> list[str]:
        """Where the first part is a `pattern`, the delimiter does not end it inside brackets."""
        mark = self._take(".")
        end, parts = re.escape(mark), []
        for number in range(count):
            bracket = r"\[\^?\]?(?:\[:\w+:\]|[^\]\n])*\]|" if pattern and number == 0 else ""
            other = rf"[^{end}\\\n{'[' * bool(bracket)}]"
            part = self._take(rf"(?:{bracket}\\[\s\S]|{other})*+") if mark else ""
            if not mark or not self._take(end):
                self._take(".*")
                raise self._bad(complaint)
            parts.append(re.sub(r"\\(.)", lambda m: m[1] if m[1] == mark != "&" else m[0], part))
        return parts

    def _compile(self, source: str, flags: str) -> re.Pattern[str]:
        if "m" in flags.lower():
            raise CannotRun("sed's flag M")
        try:
            options = re.DOTALL | (re.IGNORECASE if "i" in flags.lower() else 0)
            return compile_pattern(source, self.dialect, options, controls=True) if source else REUSED
        except BadPattern as error:
            raise self._bad(str(error)) from None

    def _substitution(self, command: SedCommand) -> None:
        source, command.text = self._delimited(2, "unterminated `s' command")
        command.flags = self._take(r"[gpiImM\d \t]*")
        if self._take("w"):
            command.file = self._take(".*").strip()
        elif self._take("e") or command.flags.count("g") > 1:
            raise CannotRun("these flags of sed's s")
        elif self._take(r"[^\s;}#]"):
            raise self._bad("unknown option to `s'")
        self._take(";")
        command.occurrence = int(re.sub(r"\D", "", command.flags) or 1)
        if command.occurrence == 0:
            raise self._bad("number option to `s' command may not be zero")
        command.pattern = self._compile(source, command.flags)
        wanted = max(map(int, filter(str.isdecimal, re.findall(r"\\(.)", command.text))), default=0)
        if source and wanted > command.pattern.groups:
            raise self._bad(f"invalid reference \\{wanted} on `s' command's RHS")

    def _added_text(self) -> str:
        opening = self._take(r"[ \t]*(\\[ \t]*\n|\\)?")
        text = self._take(r"(?:\\[\s\S]|.)*")
        if not text and "\\" not in opening:
            raise self._bad("expected \\ after `a', `c' or `i'")
        return re.sub(r"\\([\s\S])", lambda m: _CONTROLS.get(m[1], m[1]), text) + "\n" * bool(text or "\n" in opening)


def expand(replacement: str, match: re.Match[str]) -> str:
    """The right side of an `s` command."""
    result, case, once = "", "", ""
    for token in re.findall(r"\\x[0-7][0-9a-fA-F]|\\[\s\S]|&|[^\\&]+", replacement):
        if token in (r"\U", r"\L", r"\E"):
            case = token[1]
        elif token in (r"\u", r"\l"):
            once = token[1]
        else:
            if token == "&" or (token[0] == "\\" and token[1].isdecimal()):
                token = match[int(token[1:] or 0)] or ""
            elif token[0] == "\\":
                token = unescape(token) if token[2:] else _CONTROLS.get(token[1], token[1])
            token = token.upper() if case == "U" else token.lower() if case == "L" else token
            if once and token:
                token, once = (token[0].upper() if once == "u" else token[0].lower()) + token[1:], ""
            result += token
    return result
