"""What can be told from a script's text, and bashkit does not tell."""

import math
import re
from typing import Final

from simlayer.domains.terminal.shell import dash
from simlayer.domains.terminal.shell.outcome import CutOff
from simlayer.domains.terminal.shell.repairs import unrepaired
from simlayer.domains.terminal.shell.session import Session
from simlayer.domains.terminal.syntax import Command, Redirection, parse, unquote

_HERE_DOCUMENT: Final = re.compile(r"""(?<!<)<<-? *(['"\\]?)(\w+)['"]?([^\n]*)\n((?:[^\n]*\n)*?)\t*\2$""", re.MULTILINE)
_QUOTED: Final = re.compile(r"""'[^']*'|"(?:[^"\\]|\\.)*"|\\.|(?<!\S)#[^\n]*""", re.DOTALL)
_FORK_BOMB: Final = re.compile(r"(?<![\w:.-])([\w:.-]{1,40})\s*(?:\(\s*\)\s*)?\{[^{}]{0,200}?\1\s*[|&]\s*\1\s*[&;]")
_RANGE: Final = re.compile(r"\{(-?\d{1,18})\.\.(-?\d{1,18})(?:\.\.-?(\d{1,18}))?\}")
_LONGEST_RANGE: Final = 10_000  # bashkit leaves a longer one as it is, without a word
_SHORT: Final = 1000
_ALTERNATIVES: Final = re.compile(r"\{[^{}]*,[^{}]*\}")
_MOST_ALTERNATIVES: Final = 4096
_EVAL_OF_ITSELF: Final = re.compile(r"""\b(\w+)=['"][^'\n]*\beval "?\$\{?\1\b""")
_MACHINE_BOUND: Final = re.compile(r"\$[{(]*(RANDOM|SECONDS|BASHPID|PPID|HOSTNAME|BASH_VERS|[$!](?!\w))|\bRANDOM *%")
_HOST_BOUND: Final = re.compile(r"\$\{?(SRANDOM|EPOCHSECONDS|EPOCHREALTIME)|\bprintf .*%-?\d*\([^)]*\)T")
_WRONG_IN_BASHKIT: Final = re.compile(
    r"(?:^|[;|&(] *)(history|fc|bind|coproc|comp(?:gen|lete|opt)|export -f|select)\b|(?:\[|\btest) [^;|&\n]* (-ef) ",
    re.MULTILINE,
)
_STARTING: Final = r"(?:^|[;&|(\n]|\b(?:do|then|else) ) *(?:(?:bash|sh|source|exec|\.) +)?(?!\w+=)"  # a program


class Scripts:
    """All that one interpreter has read."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self.sh_text = ""  # what has been run as `sh`
        self.text = ""  # without the here-documents that are taken literally
        self.bare = ""  # without quoted text either
        self.sourced: list[str] = []  # the files that ran in the shell itself
        self._known: set[str] = set()
        self.pipe_writers: set[str] = set()  # the names in commands that a `|` follows
        self._pipe_readers: set[str] = set()
        self._operators: set[str] = set()
        self._commands: dict[str, list[Command]] = {}  # by the last part of each of their words

    def inspect(self, script: str) -> None:
        """Takes note of a script that is about to run."""
        for part in self._add(script):
            self._session.cannot(part)
        self._session.sure &= not self.machine_bound and not unrepaired(script)
        disk = self._session.disk
        if not disk.root or disk.restrictions.denied or disk.restrictions.read_only:
            if self.has(r"(\[|\btest) (! )?-[rw] "):
                self._session.cannot("test of permission")  # bashkit's only looks whether the file exists

    def inspect_as_sh(self, script: str) -> None:
        self.sh_text += script + "\n"
        for part in dash.differences(script):
            self._session.cannot(f"sh: {part}")

    def _add(self, script: str) -> list[str]:
        """Returns the parts that bashkit would get wrong without saying so. Raises `CutOff` for a bomb."""
        if script in self._known:
            return []
        self._known.add(script)
        self._operators |= parse(script).operators
        for pipeline in parse(script).pipelines:
            for command in pipeline:
                names = {unquote(word.text).rpartition("/")[2] for word in command.invocation}
                self.pipe_writers |= names if command is not pipeline[-1] else set()
                self._pipe_readers |= names if command is not pipeline[0] else set()
                for name in names:
                    self._commands.setdefault(name, []).append(command)
        text = _HERE_DOCUMENT.sub(lambda match: f"<<{match[3]}\n{'' if match[1] else match[4]}", script)
        bare = _QUOTED.sub("_", _HERE_DOCUMENT.sub(r"<<\3", script))
        self.text += text + "\n"
        self.bare += bare + "\n"
        if _FORK_BOMB.search(bare) or _EVAL_OF_ITSELF.search(text):
            raise CutOff("it starts processes without end")
        wrong = [match[0] for match in _HOST_BOUND.finditer(text)]
        wrong += re.findall(r"\b[12]<>", bare)
        wrong += [match[1] or match[2] for match in _WRONG_IN_BASHKIT.finditer(bare)]
        for word in bare.split() if "{" in bare else ():
            ranges = _RANGE.findall(word)
            count = math.prod(abs(int(last) - int(first)) // (int(step or 1) or 1) + 1 for first, last, step in ranges)
            choices = math.prod(group.count(",") + 1 for group in _ALTERNATIVES.findall(word))
            if count * choices > 100 * _LONGEST_RANGE:
                raise CutOff("its braces expand to too much")
            wrong += [word] * (count * choices > _LONGEST_RANGE or choices > _MOST_ALTERNATIVES)
        return wrong

    def has(self, pattern: str) -> bool:
        return re.search(pattern, self.bare) is not None

    @property
    def machine_bound(self) -> bool:
        return bool(self._operators & {"&", "time"}) or _MACHINE_BOUND.search(self.text) is not None

    @property
    def leaves_traces(self) -> bool:
        """Whether it changes what restoring a snapshot does not undo, the count of commands included."""
        words = "(?<! -)exec|trap|hash|getopts|eval|source|for|while|until|function|bash|sh|BASHPID"
        return (
            len(self.bare) > _SHORT
            or "&" in self._operators
            or self.has(rf"\b({words})\b|\(\s*\)|(^|[\n;&|(] *)\.[ /]")
        )

    def commands_of(self, name: str) -> list[Command]:
        """The commands that may run a program of this name, by itself or through another such as `sudo`."""
        return self._commands.get(name, [])

    def redirections_of(self, name: str) -> list[Redirection]:
        return [each for command in self.commands_of(name) for each in command.redirections]

    def writes_to_file(self, name: str) -> bool:
        return any(">" in each.operator for each in self.redirections_of(name))

    def has_own_input(self, name: str) -> bool:
        """Whether a command of this name has an input of its own, and not only that of a loop or a group."""
        return name in self._pipe_readers or any("<" in each.operator for each in self.redirections_of(name))

    def substitutes(self, name: str) -> bool:
        """Whether a command of this name is in a process substitution that leaves its errors alone."""
        return any(name in inside.split() and "2>" not in inside for inside in re.findall(r"<\(([^()]*)", self.bare))

    def takes_input(self, name: str) -> bool:
        """Whether a file of this name may be what a `<` reads."""
        return re.search(rf"(?<!<)<\s*\S*(?:{re.escape(name)}|\$)", self.text) is not None

    def sources(self, name: str) -> bool:
        return re.search(rf"(?<![^\s;&|(])(?:source|\.) +\S*{re.escape(name)}(?![\w.-])", self.text) is not None

    def starts(self, name: str) -> bool:
        """Whether a file of this name is started by its path."""
        return re.search(rf"{_STARTING}[^\s<>]*/{re.escape(name)}(?![^\s;&|)])", self.bare) is not None

    def runs(self, name: str) -> bool:
        """Whether a file that bashkit reads may be a program to run, not input."""
        started = re.search(rf"{_STARTING}(?:\S*{re.escape(name)}\b|[./\"]*\$[\w{{])", self.text)
        return started is not None or not self.takes_input(name)
