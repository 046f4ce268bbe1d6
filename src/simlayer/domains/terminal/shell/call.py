"""One run of one tool: its arguments, its input and its output."""

from __future__ import annotations

import errno
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Final, Protocol

from simlayer.domains.terminal.shell import options
from simlayer.domains.terminal.shell.metadata import is_archive
from simlayer.domains.terminal.shell.options import Options, UsageError
from simlayer.domains.terminal.shell.outcome import CannotRun, CutOff
from simlayer.domains.terminal.shell.session import Session
from simlayer.domains.terminal.shell.text import ENDLESS, quote, quote_odd, to_bytes

Tool = Callable[["ProgramCall"], None]
TOOLS: Final[dict[str, Tool]] = {}

STDOUT, STDERR = 1, 2
ENDLESS_DEVICES: Final = ("/dev/zero", "/dev/urandom", "/dev/random")
SAMPLE: Final = 1 << 18  # of output that has no end, or too far a one

_FILTERS: Final = (
    "base64",
    "cat",
    "cut",
    "fold",
    "grep",
    "egrep",
    "fgrep",
    "nl",
    "rev",
    "sed",
)  # they write as they read
_MEASURING: Final = ("wc", "cmp", "base64", "cksum", "md5sum", *(f"sha{n}sum" for n in (1, 224, 256, 384, 512)))
_STOPS_EARLY: Final = re.compile(r".?grep (?:.* )?-[a-zA-Z]*[qm].*|sed .*(?<![a-zA-Z])q\b.*")
_LEAST_OF_A_SAMPLE: Final = 4096
_LONGEST_WAIT: Final = 600  # seconds


def tool(*names: str) -> Callable[[Tool], Tool]:
    """Registers a function as the simulation of the programs of these names."""

    def register(function: Tool) -> Tool:
        TOOLS.update(dict.fromkeys(names, function))
        return function

    return register


class ProgramError(Exception):
    """Ends a tool with a message and an exit status."""

    def __init__(self, message: str, status: int = 1) -> None:
        super().__init__(message)
        self.status = status


class Launcher(Protocol):
    """Starts programs. Tools and scripts both start others, so each is handed one."""

    session: Session

    def run(self, call: ProgramCall) -> None:
        """Runs the program that `call` names, leaving its output and status there."""

    def spawn(self, words: Sequence[str], env: Mapping[str, str], stdin: str | None) -> ProgramCall:
        """Finds a program on the path and runs it. Raises `OSError` if it cannot be started."""

    def interpret(self, call: ProgramCall, *, native: bool) -> None:
        """Runs a call in an interpreter of its own: a script, or with `native` one of bashkit's tools."""


class ProgramCall:
    """What a simulated program is given: its name, arguments, variables and input. It collects its output."""

    def __init__(self, launcher: Launcher, words: Sequence[str], env: Mapping[str, str], stdin: str | None) -> None:
        self.launcher, self.session, self.disk = launcher, launcher.session, launcher.session.disk
        self.name, self.args = words[0], list(words[1:])
        self.env = env
        self.stdin = stdin  # `None` if nothing is piped in
        self.stdin_is_file = self.stdin_is_lost = False
        self.sampled = False  # it has read only the beginning of an endless input
        self.source = ""  # the scripts that the calling shell has read
        self.pieces: list[tuple[int, str]] = []
        self.status = 0

    def parse(self, letters: str = "", *long: str, mixed: bool = True) -> Options:
        """Reads the arguments. `letters` and `long` name the simulated options; any other raises `CannotRun`."""
        return options.parse(self.name, self.args, (*letters, *long), mixed=mixed)

    def operands(self, given: Options, least: int, most: int | None = None) -> list[str]:
        found = given.operands
        if len(found) < least:
            raise UsageError(f"missing operand after {self.cite(found[-1])}" if found else "missing operand")
        if most is not None and len(found) > most:
            raise UsageError(f"extra operand {self.cite(found[most])}")
        return found

    @property
    def unicode(self) -> bool:
        locale = self.env.get("LC_ALL") or self.env.get("LC_CTYPE") or self.env.get("LANG", "")
        return locale.lower().replace("-", "").endswith("utf8")

    def cite(self, word: str) -> str:
        """The word in the locale's quotation marks, as GNU's messages have most things but the names of files."""
        return f"\u2018{word}\u2019" if self.unicode else f"'{word}'"

    def write(self, text: str, stream: int = STDOUT) -> None:
        if text:
            self.session.spend(len(text))
            self.pieces.append((stream, text))

    def print(self, *lines: str, end: str = "\n") -> None:
        if lines:
            self.write(end.join(lines) + end)

    def warn(self, message: str) -> None:
        self.write(f"{self.name}: {message}\n", STDERR)

    def error(self, message: str, cause: OSError | None = None, status: int = 1) -> None:
        """Prints an error message and sets the exit status, without ending the tool."""
        self.warn(f"{message}: {cause.strerror}" if cause else message)
        self.status = max(self.status, status)

    def confirm(self, question: str) -> bool:
        self.write(f"{self.name}: {question}? ", STDERR)
        answer, _, self.stdin = (self.stdin or "").partition("\n")
        return answer[:1] in ("y", "Y")

    def output(self, stream: int = STDOUT) -> str:
        return "".join(text for to, text in self.pieces if to == stream)

    def read(self, path: str, *, prefix: int | None = None) -> str:
        """A file, or the input for `-`. Endless input is only for filters, and readers of a `prefix` of it."""
        if path in ("-", "/dev/stdin"):
            if self.stdin_is_lost:
                raise CannotRun(f"the input of {self.name}")
            text, self.stdin = self.stdin or "", ""
        elif path in ENDLESS_DEVICES:
            text = self.session.sample(path, prefix or SAMPLE)
        else:
            text = self.session.read(path)
        self.session.spend(len(text))
        if self.name in _MEASURING and is_archive(to_bytes(text[:512])):
            self.session.sure = False
        if text.endswith(ENDLESS) and prefix is None:
            if self.name not in _FILTERS:
                raise CutOff("its input has no end")
            self.sampled = True
            return text[:-1]
        return text

    def finish_sample(self) -> None:
        """Passes on that the input had no end, so that a `head` further on can stop the pipeline."""
        if len(self.output()) >= _LEAST_OF_A_SAMPLE:
            self.write(ENDLESS)
        elif self.status or not _STOPS_EARLY.fullmatch(" ".join([self.name, *self.args])):
            raise CutOff("its input has no end")

    def inputs(
        self, paths: Sequence[str], unopened: str = "{}", unread: str = "{}", *, status: int = 1
    ) -> Iterator[tuple[str, str]]:
        """Yields the name and text of each file that can be read, and reports the others.

        `unopened` and `unread` begin the messages for a missing file and for a directory. In them `{}` is the name,
        quoted if the shell would need that, and `{q}` is the name, always quoted.
        """
        for path in paths or ["-"]:
            try:
                yield path, self.read(path)
            except OSError as error:
                wording = unread if error.errno == errno.EISDIR else unopened
                self.error(wording.format(quote_odd(path), q=quote(path)), error, status)

    def input(self, path: str, unopened: str = "{}", unread: str = "{}", *, status: int = 1) -> str:
        """Like `inputs`, for one file, and an error ends the tool."""
        try:
            return self.read(path)
        except OSError as error:
            wording = (unread if error.errno == errno.EISDIR else unopened).format(quote_odd(path), q=quote(path))
            raise ProgramError(f"{wording}: {error.strerror}", status) from None

    def save(self, path: str, text: str, *, append: bool = False) -> None:
        if path in ("/dev/stdout", "/dev/stderr"):
            self.write(text, STDOUT if path == "/dev/stdout" else STDERR)
        else:
            self.session.spend(len(text))
            self.disk.write(path, to_bytes(text), append=append)

    def wait(self, seconds: float) -> None:
        """Moves the clock, and takes no time."""
        if self.disk.now + seconds > self.session.deadline:
            self.disk.now, self.status = self.session.deadline, 124
        elif seconds > _LONGEST_WAIT:
            raise CutOff("it waited for too long", self.output())
        else:
            self.disk.now += seconds

    def spawn(self, words: Sequence[str], *, env: Mapping[str, str] | None = None, stdin: str | None = None) -> int:
        """Runs another program into this one's output. Raises `OSError` if it cannot be started."""
        child = self.launcher.spawn(words, self.env if env is None else env, stdin)
        self.pieces += child.pieces
        return child.status
