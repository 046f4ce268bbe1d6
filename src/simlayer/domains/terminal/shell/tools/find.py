"""find. It lists a directory in the order of its names; a real disk has an order of its own."""

import itertools
import posixpath
import re
from contextlib import suppress
from functools import partial
from typing import Final

from simlayer.domains.terminal.files import Entry
from simlayer.domains.terminal.shell.call import ProgramCall, ProgramError, tool
from simlayer.domains.terminal.shell.clock import format_date
from simlayer.domains.terminal.shell.disk import READ, WRITE
from simlayer.domains.terminal.shell.metadata import blocks_of, size_of
from simlayer.domains.terminal.shell.outcome import CannotRun
from simlayer.domains.terminal.shell.patterns import compile_pattern, glob_matches
from simlayer.domains.terminal.shell.text import unescape
from simlayer.domains.terminal.shell.tools.attributes import describe
from simlayer.domains.terminal.shell.tools.find_tests import File, Test, attribute_test

_TYPES: Final = {"file": "f", "dir": "d", "symlink": "l"}
_AS_IN_STAT: Final = {
    "s": "s",
    "m": "a",
    "M": "A",
    "u": "U",
    "g": "G",
    "U": "u",
    "G": "g",
    "n": "h",
    "i": "i",
    "%": "%",
}
_WITH_VALUE: Final = frozenset(
    """
    name iname path ipath wholename iwholename lname regex iregex regextype type xtype size perm user group uid gid
    links maxdepth mindepth mtime atime ctime mmin amin cmin newer newermt printf samefile
    """.split()  # noqa: SIM905
)
_NOT_SIMULATED: Final = re.compile(
    r"newer..|[ac]newer|ok|okdir|ls|fls|fprint.*|inum|used|fstype|ilname|nouser|nogroup|daystart|follow|context"
    r"|-?help|-?version|files0-from|noleaf|(no)?warn|(no)?ignore_readdir_race|d"
)


@tool("find")
def find(call: ProgramCall) -> None:
    follow = call.args[:1] == ["-L"]
    words = call.args[call.args[:1] in (["-L"], ["-P"]) :]
    tops = list(itertools.takewhile(lambda word: not word.startswith("-") and word not in ("!", "("), words))
    search = _Search(call, words[len(tops) :], follow)
    with suppress(_Quit):
        for top in tops or ["."]:
            search.visit(top, top, 0)
    for command, paths in search.batches:
        if paths and not search.execute([*command, *paths]):
            call.status = 1


class _Quit(Exception):
    """Ends the search at once, in the middle of its expression."""


class _Search:
    def __init__(self, call: ProgramCall, words: list[str], follow: bool) -> None:
        self.call, self.words, self.follow = call, words, follow
        self.depths = {"mindepth": 0, "maxdepth": 1000}
        self.dialect = ""
        self.acts = self.depth_first = self.pruned = False
        self.batches: list[tuple[list[str], list[str]]] = []
        test = self._any() if words else lambda file: True
        if self.words:
            raise CannotRun("this expression of find")
        self.test = test if self.acts else lambda file: test(file) and self._write(file.path + "\n")

    def visit(self, path: str, top: str, depth: int) -> None:
        disk = self.call.disk
        self.call.session.spend(1024)
        try:
            file = File(path, (self.follow and disk.lookup(path)) or disk.stat(path, follow=False), top, depth)
            tested, self.pruned = depth >= self.depths["mindepth"], False
            if tested and not self.depth_first:
                self.test(file)
            if file.entry.type == "dir" and depth < self.depths["maxdepth"] and not self.pruned:
                names = disk.listdir(path)
                self.call.session.sure &= len(names) < 2
                for name in names:
                    self.visit(posixpath.join(path, name), top, depth + 1)
            if tested and self.depth_first:
                self.test(file)
        except OSError as error:
            self.call.error(self.call.cite(path), error)

    def _any(self) -> Test:
        tests = [self._all()]
        while self.words[:1] in (["-o"], ["-or"]):
            self.words.pop(0)
            tests.append(self._all())
        return lambda file: any(test(file) for test in tests)

    def _all(self) -> Test:
        tests = [self._one()]
        while self.words and self.words[0] not in ("-o", "-or", ")"):
            if self.words[0] in ("-a", "-and"):
                self.words.pop(0)
            tests.append(self._one())
        return lambda file: all(test(file) for test in tests)

    def _one(self) -> Test:
        if not self.words:
            raise ProgramError(f"expected an expression after '{self.call.args[-1]}'")
        word = self.words.pop(0)
        if word in ("!", "-not"):
            inner = self._one()
            return lambda file: not inner(file)
        if word == "(":
            inner = self._any()
            if not self.words:
                raise ProgramError("invalid expression; I was expecting to find a ')' somewhere but did not see one.")
            self.words.pop(0)
            return inner
        if word in (")", ",", "-o", "-a"):
            raise CannotRun("this expression of find")
        if not word.startswith("-"):
            before = self.call.args[len(self.call.args) - len(self.words) - 3]
            hint = (
                f"\nfind: possible unquoted pattern after predicate `{before}'?" if self.call.disk.lookup(word) else ""
            )
            raise ProgramError(f"paths must precede expression: `{word}'{hint}")
        name = word[1:]
        if name in ("exec", "execdir"):
            return self._exec(word)
        if name not in _WITH_VALUE:
            return self._plain(name)
        if not self.words:
            raise ProgramError(f"missing argument to `{word}'")
        return self._with_value(name, self.words.pop(0))

    def _plain(self, name: str) -> Test:
        disk = self.call.disk
        tests: dict[str, Test] = {
            "print": lambda file: self._write(file.path + "\n"),
            "print0": lambda file: self._write(file.path + "\0"),
            "delete": self._delete,
            "empty": lambda file: not (disk.listdir(file.path) if file.entry.type == "dir" else size_of(file.entry)),
            "executable": lambda file: bool((disk.lookup(file.path) or Entry()).mode & 0o111),
            "readable": lambda file: disk.root or bool(file.entry.mode & READ),
            "writable": lambda file: disk.root or bool(file.entry.mode & WRITE),
            "prune": self._prune,
            "quit": self._quit,
            "false": lambda file: False,
            **dict.fromkeys(("true", "depth", "xdev", "mount"), lambda file: True),
        }
        if name not in tests:
            if _NOT_SIMULATED.fullmatch(name):
                raise CannotRun(f"find -{name}")
            raise ProgramError(f"unknown predicate `-{name}'")
        self.acts |= name in ("print", "print0", "delete")
        self.depth_first |= name in ("depth", "delete")
        return tests[name]

    def _with_value(self, name: str, value: str) -> Test:
        call, fold = self.call, str.lower if name[0] == "i" else str
        if name in ("name", "iname"):
            if "/" in value:
                raise CannotRun("find -name with a slash")
            return lambda file: glob_matches(fold(file.name), fold(value))
        if name.endswith(("path", "wholename", "lname")):
            return lambda file: glob_matches(fold(file.entry.target if name == "lname" else file.path), fold(value))
        if name.endswith("regex"):
            source = value if self.dialect else re.sub(r"(?<!\\)([+?])", r"\\\1", value)
            dialect = "E" if "extended" in self.dialect or "egrep" in self.dialect else "G"
            pattern = compile_pattern(source, dialect, re.IGNORECASE if name[0] == "i" else 0)
            return lambda file: pattern.fullmatch(file.path) is not None
        if name == "type":
            if value[:1] not in "bcdpfls":
                raise ProgramError(f"Unknown argument to -type: {value[0]}")
            if not re.fullmatch(r".(,.)*", value):
                raise ProgramError("Must separate multiple arguments to -type using: ','")
            return lambda file: _TYPES[file.entry.type] in value
        if name == "xtype":
            return lambda file: _TYPES[(call.disk.lookup(file.path) or file.entry).type] in value
        if name == "printf":
            self.acts = True
            return lambda file: self._write(
                re.sub(r"%(-?\d{0,3})([TAC]?.)", partial(self._field, file), unescape(value))
            )
        if name in self.depths:
            if not value.isdecimal():
                wanted = "Expected a positive decimal integer argument"
                raise ProgramError(f"{wanted} to -{name}, but got {call.cite(value)}")
            self.depths[name] = int(value)
        elif name == "regextype":
            self.dialect = value
        else:
            return attribute_test(call, name, value)
        return lambda file: True

    def _prune(self, file: File) -> bool:
        self.pruned = True
        return True

    def _quit(self, file: File) -> bool:
        raise _Quit

    def _write(self, text: str) -> bool:
        self.call.write(text)
        return True

    def _delete(self, file: File) -> bool:
        try:
            if file.path != ".":
                self.call.disk.remove(file.path)
        except OSError as error:
            self.call.error(f"cannot delete {self.call.cite(file.path)}", error)
            return False
        return True

    def _exec(self, word: str) -> Test:
        ends = [at for at, w in enumerate(self.words) if w == ";" or (w == "+" and self.words[at - 1] == "{}")]
        if not ends or ends[0] == 0:
            raise ProgramError(f"missing argument to `{word}'")
        command, end = self.words[: ends[0]], self.words[ends[0]]
        del self.words[: ends[0] + 1]
        self.acts = True
        if end == "+" and word == "-exec":
            paths: list[str] = []
            self.batches.append((command[:-1], paths))
            return lambda file: paths.append(file.path) is None  # type: ignore[func-returns-value]

        def run(file: File) -> bool:
            disk, cwd, path = self.call.disk, self.call.disk.cwd, file.path
            if word == "-execdir":
                disk.cwd, path = disk.absolute(posixpath.dirname(path)), f"./{file.name}"
            try:
                return self.execute([part.replace("{}", path) for part in command])
            finally:
                disk.cwd = cwd

        return run

    def execute(self, words: list[str]) -> bool:
        try:
            return self.call.spawn(words) == 0
        except OSError as error:
            self.call.warn(f"{self.call.cite(words[0])}: {error.strerror}")
            return False

    def _field(self, file: File, match: re.Match[str]) -> str:
        width, letter, entry = match[1], match[2], file.entry
        if letter in _AS_IN_STAT:
            text = describe(self.call, file.path, entry, _AS_IN_STAT[letter])
        elif letter[1:]:
            self.call.session.sure &= self.call.disk.has_own_time(file.path)
            layouts = {"@": "%s.%N0", "+": "%F+%T.%N0", "S": "%S.%N0", "T": "%T.%N0"}
            text = format_date(layouts.get(letter[1], "%" + letter[1]), entry.mtime)
        else:
            text = {
                "p": file.path,
                "f": file.name,
                "h": posixpath.dirname(file.path) or ".",
                "P": file.path.removeprefix(file.top).lstrip("/"),
                "H": file.top,
                "d": str(file.depth),
                "y": _TYPES[entry.type],
                "l": entry.target,
                "k": str(blocks_of(entry) // 1024),
                "b": str(blocks_of(entry) // 512),
            }[letter]
        return f"%{width}s" % text
