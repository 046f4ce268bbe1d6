"""Globs, `.gitignore` files and regular expressions, as git, ripgrep and grep read them."""

import re
from collections.abc import Callable, Iterable
from functools import cache
from typing import Final

import regex
from pathspec import GitIgnoreSpec

from simlayer.domains.swe.lines import Unknown

_GLOB_PART: Final = re.compile(r"(?:^|(?<=/))\*\*/|(?<=/)\*\*$|\[!?\]?[^\]]*\]|\\.|.", re.DOTALL)
_GLOB_MEANS: Final = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]", "{": "(?:", "}": ")"}
_BASIC_PART: Final = re.compile(r"\[\^?\]?(?:\[:\w+:\]|[^\]])*\]|\\.|.", re.DOTALL)
_SECONDS: Final = 2.0  # for one search of one text; ripgrep never backtracks, and Python's engines do


class Pattern:
    """A regular expression from an agent. Raises `ValueError` for one that is malformed."""

    def __init__(self, source: str, flags: int = 0) -> None:
        try:
            self._compiled = regex.compile(source, flags)
        except (regex.error, RecursionError, OverflowError) as error:
            raise ValueError(str(error)) from None

    @classmethod
    def basic(cls, source: str) -> "Pattern":
        """In the syntax of `grep`, where `(` is a character and `\\(` opens a group."""
        swapped = {mark: f"\\{mark}" for mark in "(){}|+?"} | {f"\\{mark}": mark for mark in "(){}|+?"}
        swapped |= {"\\<": r"\b", "\\>": r"\b"}
        translated = _BASIC_PART.sub(lambda part: swapped.get(part[0], part[0]), source)
        return cls(f"\\{translated}" if translated.startswith("*") else translated)

    @classmethod
    def glob(cls, source: str) -> "Pattern":
        """For relative paths. A glob with no slash fits a name at any depth."""
        parts, depth = [], 0
        for part in _GLOB_PART.findall(source.removeprefix("./").removeprefix("/")):
            depth += (part == "{") - (part == "}")
            if part[0] == "[" and len(part) > 2:
                parts.append(part.replace("[!", "[^", 1))
            else:
                parts.append("|" if part == "," and depth else _GLOB_MEANS.get(part) or re.escape(part[-1]))
        return cls(f"^{'' if '/' in source else '(?:.*/)?'}{''.join(parts)}$")

    def spans(self, text: str) -> list[tuple[int, int]]:
        try:
            return [found.span() for found in self._compiled.finditer(text, timeout=_SECONDS)]
        except TimeoutError:
            raise Unknown from None

    def fits(self, text: str) -> bool:
        return bool(self.spans(text))

    def among(self, lines: Iterable[str]) -> list[int]:
        return [at for at, line in enumerate(lines) if self.fits(line)]


def gitignore_matcher(root: str, read: Callable[[str], str]) -> Callable[[str], bool]:
    """Whether git would ignore a path under `root`; a directory's ends with a slash. `read` gives a file's text."""
    top = root.rstrip("/")

    @cache
    def rules(directory: str) -> GitIgnoreSpec:
        return GitIgnoreSpec.from_lines(filter(_is_rule, read(f"{directory}/.gitignore").splitlines()))

    @cache
    def ignored(path: str) -> bool:
        directory = path.rstrip("/").rpartition("/")[0]
        if not path.startswith(f"{top}/") or path == f"{top}/":
            return False
        if ignored(f"{directory}/"):
            return True
        while (verdict := rules(directory).check_file(path[len(directory) + 1 :]).include) is None and directory != top:
            directory = directory.rpartition("/")[0]
        return bool(verdict)

    return ignored


def _is_rule(line: str) -> bool:
    """git passes over a malformed line."""
    try:
        GitIgnoreSpec.from_lines([line])
    except (ValueError, re.error):
        return False
    return True
