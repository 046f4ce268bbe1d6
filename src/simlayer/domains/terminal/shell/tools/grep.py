"""grep, egrep and fgrep."""

import errno
import itertools
import posixpath
import re
from collections.abc import Iterator
from typing import Final

from simlayer.domains.terminal.shell.call import STDERR, ProgramCall, ProgramError, tool
from simlayer.domains.terminal.shell.disk import PAGE
from simlayer.domains.terminal.shell.options import Options, UsageError
from simlayer.domains.terminal.shell.outcome import CannotRun
from simlayer.domains.terminal.shell.patterns import BadPattern, compile_pattern, glob_matches
from simlayer.domains.terminal.shell.text import lines, to_bytes

_USAGE: Final = "Usage: grep [OPTION]... PATTERNS [FILE]...\nTry 'grep --help' for more information.\n"
_NOT_TEXT: Final = re.compile("[\0\udc80-\udcff]")
_LONG: Final = ("include", "exclude", "exclude-dir", "color", "line-buffered", "no-group-separator")


@tool("zgrep")
def zgrep(call: ProgramCall) -> None:
    *words, path = call.args
    if not path.endswith(".gz") or sum(word.endswith(".gz") for word in words) or call.spawn(["zcat", path]):
        raise CannotRun("zgrep")
    text, call.pieces = call.output(), []
    call.status = call.spawn(["grep", *words], stdin=text)


@tool("grep", "egrep", "fgrep")
def grep(call: ProgramCall) -> None:
    words = [
        re.sub(r"^-(\d+)$", r"-C\1", b) if a not in ("-e", "--") else b for a, b in itertools.pairwise(["", *call.args])
    ]
    call.args, call.name = {"egrep": ["-E"], "fgrep": ["-F"]}.get(call.name, []) + words, "grep"
    try:
        given = call.parse("EFGPefiwxsvmbnHhoqaIrRLlcZzABCd", *_LONG)
        if not given.operands and not given.any("ef"):
            raise UsageError
    except UsageError as error:
        call.write(f"grep: {error}\n" * bool(error.args) + _USAGE, STDERR)
        call.status = 2
        return
    if given.get("color") == "always":
        raise CannotRun("grep --color=always")
    try:
        _Search(call, given).run()
    except BadPattern as error:
        raise ProgramError(str(error), 2) from None


class _Search:
    def __init__(self, call: ProgramCall, given: Options) -> None:
        self.call, self.given = call, given
        self.has = {name for name, _ in given.given}
        sources = [row for path in given.all("f") for row in lines(call.input(path, status=2))]
        for text in given.all("e") if given.any("ef") else [given.operands.pop(0)]:
            sources += text.split("\n")
        around = r"\A(?:{})\Z" if "x" in given else r"(?<!\w)(?:{})(?!\w)" if "w" in given else "{}"
        flags = (re.IGNORECASE if "i" in given else 0) | (re.DOTALL if "P" not in given else 0)
        self.patterns = [compile_pattern(source, given.last("EFGP") or "G", flags, around=around) for source in sources]
        for letter in "ABC":
            if not given.get(letter, "0").isdecimal():
                raise ProgramError(f"{given.get(letter)}: invalid context length argument", 2)
        self.before, self.after = (int(given.get(letter) or given.get("C", "0")) for letter in "BA")
        self.end = "\0" if "z" in given else "\n"
        self.found = self.grouped = False

    def run(self) -> None:
        given = self.given
        for path in given.operands or ["" if given.any("rR") else "-"]:
            self._visit(path, named=len(given.operands) > 1)
        if self.found and "q" in given:
            self.call.status = 0
        elif not self.found:
            self.call.status = self.call.status or 1

    def _visit(self, path: str, *, named: bool, below: bool = False) -> None:
        call, given, name = self.call, self.given, posixpath.basename(path)
        if self.found and "q" in self.has:
            return
        try:
            entry = call.disk.lookup(path or ".", follow=not below or "R" in self.has)
            if below and entry and entry.target:
                return
            if entry and entry.type == "dir" and given.any("rR"):
                if not any(glob_matches(name, pattern.rstrip("/")) for pattern in given.all("exclude-dir")):
                    call.session.spend(PAGE)
                    for inside in call.disk.listdir(path or "."):
                        self._visit(posixpath.join(path, inside), named=True, below=True)
            elif entry and entry.type == "dir" and "d" in given:
                if given.get("d") != "skip":
                    raise CannotRun("grep -d")
            elif entry is None or self._included(name):
                text = call.read(path, prefix=0 if given.any("qm") else None)
                self._search("(standard input)" if path == "-" else path, text, named)
        except OSError as error:
            call.status = 2
            if "s" not in given:
                call.error(path, error)
            if error.errno == errno.EISDIR:
                self._search(path, "", named)

    def _included(self, name: str) -> bool:
        rules = [(option, pattern) for option, pattern in self.given.given if option in ("include", "exclude")]
        verdicts = (option == "include" for option, pattern in reversed(rules) if glob_matches(name, pattern))
        return next(verdicts, not rules or rules[0][0] == "exclude")

    def _search(self, path: str, text: str, named: bool) -> None:
        call, has = self.call, self.has
        binary = not has & {"a", "z"} and ("\0" in text or (not text.isascii() and bool(_NOT_TEXT.search(text))))
        rows = [] if binary and "I" in has else lines(text, self.end)
        matching = {at for pattern in self.patterns for at, match in enumerate(map(pattern.search, rows)) if match}
        hits = sorted(set(range(len(rows))) - matching if "v" in has else matching)
        hits = hits[: int(self.given.get("m"))] if "m" in has else hits
        call.session.spend(16 * len(rows) * len(self.patterns))
        call.session.sure &= not (self.found and hits and has & {"r", "R"})  # a real disk has an order of its own
        self.found |= bool(hits)
        named = self.given.last("Hh") == "H" or (named and "h" not in has)
        if "q" in has:
            return
        if has & {"l", "L"}:
            if bool(hits) == ("l" in has):
                call.print(path, end="\0" if "Z" in has else "\n")
        elif "c" in has:
            call.print((path + ("\0" if "Z" in has else ":") if named else "") + str(len(hits)))
        elif hits and binary:
            call.warn(f"{path}: binary file matches")
        elif hits:
            self._show(path if named else None, rows, hits)

    def _show(self, path: str | None, rows: list[str], hits: list[int]) -> None:
        has, selected = self.has, set(hits)
        shown = {at for hit in hits for at in range(max(0, hit - self.before), min(len(rows), hit + self.after + 1))}
        offsets = [0, *itertools.accumulate(len(to_bytes(row)) + 1 for row in rows)] if "b" in has else []
        output = []
        for at in sorted(shown):
            if has & {"A", "B", "C"} and self.grouped and at - 1 not in shown and "no-group-separator" not in has:
                output.append("--")
            self.grouped, mark = True, ":" if at in selected else "-"
            prefix = ("" if path is None else path + ("\0" if "Z" in has else mark)) + f"{at + 1}{mark}" * ("n" in has)
            for start, part in self._parts(rows[at]) if "o" in has else [(0, rows[at])]:
                output.append(prefix + (f"{offsets[at] + start}{mark}" if offsets else "") + part)
        self.call.print(*output, end=self.end)

    def _parts(self, row: str) -> Iterator[tuple[int, str]]:
        at = 0
        while at <= len(row) and (found := [match for p in self.patterns if (match := p.search(row, at))]):
            match = min(found, key=lambda match: (match.start(), -match.end()))
            start = max(match.start(), match.start("kept") if "kept" in match.re.groupindex else 0)
            if match.end() > start:
                yield start, row[start : match.end()]
            at = max(match.end(), match.start() + 1)
