"""ls and tree, as they print to a pipe."""

import posixpath
import textwrap
from collections.abc import Callable, Sequence
from typing import Any, Final

from simlayer.domains.terminal.files import Entry
from simlayer.domains.terminal.shell.call import ProgramCall, tool
from simlayer.domains.terminal.shell.clock import format_date
from simlayer.domains.terminal.shell.disk import PAGE
from simlayer.domains.terminal.shell.metadata import blocks_of, link_count, mode_string, size_of
from simlayer.domains.terminal.shell.options import Options
from simlayer.domains.terminal.shell.outcome import CannotRun
from simlayer.domains.terminal.shell.patterns import glob_matches
from simlayer.domains.terminal.shell.text import human_size, quote
from simlayer.domains.terminal.shell.tools.attributes import describe
from simlayer.domains.terminal.shell.tools.sorting import version_key

_HALF_A_YEAR: Final = 15_778_476
_TIME_STYLES: Final = {"long-iso": "%F %R", "full-iso": "%F %T.%N %z"}

_Item = tuple[str, str, Entry]  # the name to show, the path, and what is there


@tool("ls")
def ls(call: ProgramCall) -> None:
    long = ("color", "classify", "group-directories-first", "time-style", "full-time", "sort", "hide")
    given = call.parse("aAdFpghGHiIklLmnoQrRsStvX1BN", *long)
    if given.get("color", "never") not in ("never", "auto", "none", "tty"):
        raise CannotRun("ls --color")
    _Listing(call, given).run()


class _Listing:
    def __init__(self, call: ProgramCall, given: Options) -> None:
        self.call, self.given = call, given
        self.long = given.any("lgno") or "full-time" in given
        self.classify = "F" in given or "classify" in given
        self.started = False

    def run(self) -> None:
        call, given = self.call, self.given
        items = []
        for path in given.operands or ["."]:
            try:
                entry = call.disk.stat(path, follow=given.any("LH"))
                if not (self.long or self.classify or "d" in given) and call.disk.is_dir(path):
                    entry = call.disk.stat(path)
                items.append((path, path, entry))
            except OSError as error:
                call.error(f"cannot access {quote(path)}", error, 2)
        directories = [item for item in self._sorted(items) if item[2].type == "dir" and "d" not in given]
        if files := [item for item in self._sorted(items) if item[2].type != "dir" or "d" in given]:
            self._show(files, directories)
            self.started = True
        for _, path, _ in directories:
            self._directory(path, heading=len(given.operands) > 1 or "R" in given)

    def _directory(self, path: str, *, heading: bool) -> None:
        call, given = self.call, self.given
        try:
            names = call.disk.listdir(path)
        except OSError as error:
            call.error(f"cannot open directory {quote(path)}", error, 2)
            return
        hidden = given.all("I") + ["*~"] * ("B" in given) + ([] if given.any("aA") else [".*", *given.all("hide")])
        names = [".", ".."] * (given.last("aA") == "a") + names
        items = []
        for name in names:
            if not any(glob_matches(name, pattern) for pattern in hidden):
                inside = posixpath.join(path, name)
                followed = call.disk.lookup(inside) if "L" in given else None
                items.append((name, inside, followed or call.disk.lookup(inside, follow=False) or Entry()))
        call.session.spend(PAGE)
        if heading:
            call.print("\n" * self.started + path + ":")
        self.started = True
        if self.long or "s" in given:
            call.print(f"total {self._blocks(sum(blocks_of(entry) for _, _, entry in items))}")
        self._show(items := self._sorted(items))
        for name, inside, entry in items if "R" in given else ():
            if entry.type == "dir" and name not in (".", ".."):
                self._directory(inside, heading=True)

    def _blocks(self, size: int) -> str:
        return human_size(size) if "h" in self.given else str(size // 1024)

    def _sorted(self, items: list[_Item]) -> list[_Item]:
        words = {"": self.given.last("StvX"), "size": "S", "time": "t", "version": "v", "extension": "X"}
        keys: dict[str, Callable[[_Item], Any]] = {
            "": lambda item: 0,
            "S": lambda item: -size_of(item[2]),
            "t": lambda item: -(item[2].mtime or 0),
            "v": lambda item: version_key(item[0]),
            "X": lambda item: item[0][item[0].rfind(".") :] if "." in item[0] else "",
        }
        key = keys[order := words[self.given.get("sort")]]
        if order == "t" and not all(self.call.disk.has_own_time(item[1]) for item in items):
            self.call.session.sure = False
        items = sorted(items, key=lambda item: (key(item), item[0]), reverse="r" in self.given)
        if "group-directories-first" in self.given:
            items.sort(key=lambda item: not self.call.disk.is_dir(item[1]))
        return items

    def _show(self, items: list[_Item], beside: Sequence[_Item] = ()) -> None:
        """The directories `beside` are not shown, but widen the columns."""
        rows = [self._cells(*item) for item in (*items, *beside)]
        widths = [max(len(text) for text, _ in column) for column in zip(*rows, strict=True)]
        shown = []
        for item, row in zip(items, rows, strict=False):
            cells = [f"{text:{side}{width}}" for (text, side), width in zip(row, widths, strict=True)]
            shown.append(" ".join([*cells, self._name(*item)]))
        if "m" in self.given and shown:
            wrapped = textwrap.fill(", ".join(name.replace(" ", "\0") for name in shown), 80, break_on_hyphens=False)
            shown = [wrapped.replace("\0", " ")]
        self.call.print(*shown)

    def _cells(self, name: str, path: str, entry: Entry) -> list[tuple[str, str]]:
        call, given = self.call, self.given
        cells = [(describe(call, path, entry, "i"), ">")] if "i" in given else []
        if "s" in given:
            cells.append((self._blocks(blocks_of(entry)), ">"))
        if not self.long:
            return cells
        cells += [(mode_string(entry), "<"), (str(link_count(call.disk, path, entry)), ">")]
        letters = "U" * ("g" not in given) + "G" * (not given.any("oG"))
        cells += [
            (describe(call, path, entry, letter), "<") for letter in (letters.lower() if "n" in given else letters)
        ]
        size = human_size(size_of(entry)) if "h" in given else str(size_of(entry))
        return [*cells, (size, ">"), (self._time(path, entry), "<")]

    def _time(self, path: str, entry: Entry) -> str:
        style = "full-iso" if "full-time" in self.given else self.given.get("time-style")
        if style != "+":
            self.call.session.sure &= self.call.disk.has_own_time(path)
        if style:
            return format_date(style[1:] if style.startswith("+") else _TIME_STYLES[style], entry.mtime)
        recent = 0 <= self.call.disk.now - (entry.mtime or 0) < _HALF_A_YEAR
        return format_date("%b %e %R" if recent else "%b %e  %Y", entry.mtime)

    def _name(self, name: str, path: str, entry: Entry) -> str:
        name = f'"{name}"' if "Q" in self.given else name
        if self.long and entry.target:
            target = self.call.disk.lookup(path) if self.classify else None
            return f"{name} -> {entry.target}{self._mark(target) if target else ''}"
        return name + self._mark(entry)

    def _mark(self, entry: Entry) -> str:
        if entry.type == "dir":
            return "/" if self.classify or "p" in self.given else ""
        return "" if not self.classify else "@" if entry.target else "*" if entry.mode & 0o111 else ""


@tool("tree")
def tree(call: ProgramCall) -> None:
    given = call.parse("adLI", "noreport", "dirsfirst")
    (top,) = given.operands or ["."]
    call.session.sure = False  # many machines lack it
    counts = {True: 1, False: 0}
    hidden = "|".join(given.all("I")).split("|") + [".*"] * ("a" not in given)

    def branch(path: str, indent: str, levels: int) -> None:
        names = [name for name in call.disk.listdir(path) if not any(glob_matches(name, p) for p in hidden)]
        found = [(call.disk.is_dir(posixpath.join(path, name)), name) for name in names]
        found = [item for item in found if item[0] or "d" not in given]
        found.sort(key=lambda item: "dirsfirst" in given and not item[0])
        for number, (directory, name) in enumerate(found, 1):
            last, target = number == len(found), call.disk.stat(posixpath.join(path, name), follow=False).target
            call.print(f"{indent}{'└' if last else '├'}── {name}{' -> ' * bool(target)}{target}")
            counts[directory] += 1
            if directory and not target and levels > 1:
                branch(posixpath.join(path, name), indent + ("    " if last else "│\xa0\xa0 "), levels - 1)

    call.print(top)
    branch(top, "", int(given.get("L", "100")))
    if "noreport" not in given:
        files = "" if "d" in given else f", {counts[False]} file{'s' * (counts[False] != 1)}"
        call.print("", f"{counts[True]} director{'y' if counts[True] == 1 else 'ies'}{files}")
