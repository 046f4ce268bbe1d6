"""POSIX regular expressions and file patterns, as Python's."""

import re
import warnings
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import Final

from simlayer.domains.terminal.shell.outcome import CannotRun

_CLASSES: Final = {
    "alpha": "a-zA-Z",
    "digit": "0-9",
    "alnum": "a-zA-Z0-9",
    "upper": "A-Z",
    "lower": "a-z",
    "space": r" \t\n\r\f\v",
    "blank": r" \t",
    "punct": r"!-/:-@\[-`{-~",
    "print": " -~",
    "graph": "!-~",
    "cntrl": r"\x00-\x1f\x7f",
    "xdigit": "0-9a-fA-F",
}
_LETTERS_BEYOND_ASCII: Final = {"alpha": "À-ÖØ-öø-\u1fff", "upper": "À-ÖØ-Þ", "lower": "ß-öø-ÿ", "print": "\xa0-\ud7ff"}
_LETTERS_BEYOND_ASCII["alnum"] = _LETTERS_BEYOND_ASCII["alpha"]
_BRACKET: Final = re.compile(r"\[(\^?)(\]?(?:\[:\w+:\]|[^\]])*)\]")
_ESCAPED: Final = {"<": r"\b(?=\w)", ">": r"\b(?<=\w)", "`": r"\A", "'": r"\Z", **{c: f"\\{c}" for c in "wWsSbB"}}
_WORDS: Final = re.compile(r"(?:^|(?<=(?<!\\)\())\w+(?:\|\w+)+(?=$|\))")
_CONTROLS: Final = {"n": "\n", "t": "\t", "r": "\r"}
# Python backtracks and cannot be interrupted, so patterns that could take it for ever are not run.
_EXPLOSIVE: Final = re.compile(
    r"\((?:\?:)?(?:(?:\\.|\[[^\]]*\]|[^()\\])(?:[*+?]|\{\d*,\d*\}))+\)[*+{]"
    r"|\(((?:\\.|[^()|\\])+)\|\1+\)[*+{]|\)[*+]\)[*+]|(?:\.[*+].*){7}"
)


class BadPattern(Exception):
    """The message is GNU's."""


@lru_cache(maxsize=512)
def compile_pattern(
    pattern: str, dialect: str = "G", flags: int = 0, *, controls: bool = False, around: str = "{}"
) -> re.Pattern[str]:
    """`dialect` is grep's letter for it. With `controls`, `\\n` and `\\t` mean what they do in sed."""
    if dialect == "P":
        source = re.sub(r"\[:(\w+):\]", lambda match: _CLASSES[match[1]], pattern).replace(r"\h", r"[ \t]")
        source = source.replace(r"\K", "(?P<kept>)")
    else:
        source = re.escape(pattern) if dialect == "F" else _translate(pattern, dialect == "E", controls)
    if _EXPLOSIVE.search(source):
        raise CannotRun(f"the pattern {pattern!r}")
    try:
        with warnings.catch_warnings(action="ignore"):
            return re.compile(around.replace("{}", source), flags)
    except re.error:
        raise CannotRun(f"the pattern {pattern!r}") from None


def _translate(pattern: str, extended: bool, controls: bool) -> str:
    parts: list[str] = []
    opened: list[int] = []
    at = groups = 0
    while at < len(pattern):
        char, escaped = pattern[at], pattern[at] == "\\"
        if char == "[":
            part, at = _bracket(pattern, at, controls)
            parts.append(part)
            continue
        at += 1 + escaped
        if at > len(pattern):
            raise BadPattern("Trailing backslash")
        char = pattern[at - 1]
        special = char in "(){|+?" and escaped != extended
        at_start = not parts or parts[-1] in ("(", "|", "^")
        if special and char == "(":
            opened.append(len(parts))
            groups += 1
            parts.append("(")
        elif special and char == ")" and (opened or not extended or controls):
            if not opened:
                raise BadPattern(r"Unmatched ) or \)")
            start = opened.pop()
            parts[start:] = ["".join(parts[start:]) + ")"]
        elif special and char == "|":
            parts.append("|")
        elif (special and char in "+?{") or (char == "*" and not escaped):
            count = re.match(r"(\d+|\d*,\d*)" + (r"\}" if extended else r"\\\}"), pattern[at:]) if char == "{" else None
            if char == "{" and not count and not extended:
                raise BadPattern(r"Invalid content of \{\}" if r"\}" in pattern[at:] else r"Unmatched \{")
            if at_start and extended and (count or char != "{"):
                raise CannotRun(f"the pattern {pattern!r}")
            if at_start or (char == "{" and not count):
                parts.append(re.escape(char))
                continue
            at += count.end() if count else 0
            repeated = parts[-1][-1] in "*+?}" and parts[-1][-2:-1] != "\\"
            parts[-1] = (f"(?:{parts[-1]})" if repeated else parts[-1]) + (f"{{{count[1]}}}" if count else char)
        elif escaped and char in "123456789":
            if int(char) > groups:
                raise BadPattern("Invalid back reference")
            parts.append(f"(?:\\{char})")
        elif escaped and controls and char == "x" and re.match("[0-7][0-9a-fA-F]", pattern[at:]):
            parts.append(re.escape(chr(int(pattern[at : at + 2], 16))))
            at += 2
        elif escaped:
            parts.append(_ESCAPED.get(char) or re.escape(_CONTROLS.get(char, char) if controls else char))
        elif char == "$" and (extended or pattern[at : at + 2] in ("", r"\)", r"\|")):
            parts.append(r"\Z")
        else:
            parts.append(char if char == "." or (char == "^" and (extended or at_start)) else re.escape(char))
    if opened:
        raise BadPattern(r"Unmatched ( or \(")
    return _WORDS.sub(_longest_first, "".join(parts))


def _longest_first(match: re.Match[str]) -> str:
    """Of alternatives that all fit, POSIX takes the longest and Python the first."""
    return "|".join(sorted(match[0].split("|"), key=len, reverse=True))


def _bracket(pattern: str, at: int, controls: bool) -> tuple[str, int]:
    match = _BRACKET.match(pattern, at)
    if match is None or not match[2]:
        bare = pattern[at:] in ("[", "[^")
        raise BadPattern("Invalid regular expression" if bare else "Unmatched [, [^, [:, [., or [=")
    if re.fullmatch(r":\w+:", match[2]):
        raise BadPattern("character class syntax is [[:space:]], not [:space:]")
    inside = re.sub(r"\\([ntr])", lambda found: _CONTROLS[found[1]], match[2]) if controls else match[2]
    members = []
    for name, low, high, char in re.findall(r"\[:(\w+):\]|(.)-(.)|(.)", inside, re.DOTALL):
        if name and name not in _CLASSES:
            raise BadPattern("Invalid character class name")
        if low > high:
            raise BadPattern("Invalid range end")
        if name:
            members.append(_CLASSES[name] + _LETTERS_BEYOND_ASCII.get(name, ""))
        else:
            members.append(re.escape(char) if char else f"{re.escape(low)}-{re.escape(high)}")
    return f"[{match[1]}{''.join(members)}]", match.end()


def glob_matches(name: str, pattern: str) -> bool:
    if "\\" in pattern or "[" in pattern:
        pattern = re.sub(r"\[:(\w+):\]", lambda match: _CLASSES[match[1]], pattern.replace("[^", "[!"))
        pattern = re.sub(r"\\(.)", r"[\1]", pattern)
    return fnmatchcase(name, pattern)
