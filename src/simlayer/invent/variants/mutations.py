"""Small changes to a line of source, of the kinds that programmers make by mistake."""

import ast
import re
import shlex
import warnings
from collections.abc import Iterator
from typing import Final

from msgspec import Struct

SOURCE_FILE: Final = re.compile(r".*\.(?:py|[cm]?js|[jt]sx|ts|go|rs|rb|java|kt|c|cc|cpp)")

_PAIRS: Final = (
    *((" == ", " != "), (" < ", " <= "), (" > ", " >= "), (" + ", " - "), (" += ", " -= "), (" * ", " / ")),
    *((" === ", " !== "), (" && ", " || "), (" and ", " or "), (" is not ", " is "), (" not in ", " in ")),
    *(("True", "False"), ("true", "false"), ("min(", "max("), ("any(", "all("), (".lower(", ".upper(")),
    *((".startswith(", ".endswith("), (".lstrip(", ".rstrip("), (".toLowerCase(", ".toUpperCase(")),
)
_SWAPS: Final = {**dict(_PAIRS), **{new: old for old, new in _PAIRS}, "if not ": "if ", "break": "continue"}
_WORDS: Final = "|".join(
    r"\b" * old[0].isalpha() + re.escape(old) + r"\b" * old[-1].isalpha() for old in sorted(_SWAPS, key=len)[::-1]
)
_COMMENTS: Final = {"#": r"#[^\n]*", "/": r"//[^\n]*|/\*.*?\*/"}
_TOKENS: Final = (
    r"""\"\"\".*?\"\"\"|'''.*?'''|{comment}|(?P<text>"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*')"""
    r"|(?P<number>(?<![\w.])(?:0|[1-9]\d{{0,5}})(?![\w.]))|(?P<word>{words})"
)
_DEFINITION: Final = re.compile(
    r"^\s*(?:(?:async|export|pub) )*(?:def|class|func|function|fn) +(\w+)|^(\w+)", re.MULTILINE
)


class Mutation(Struct, frozen=True):
    """`old` becomes `new` at a place in a file, in the function or top-level definition `scope`."""

    path: str
    line: int  # from 1
    column: int  # from 0
    old: str
    new: str
    scope: str

    def applied(self, text: str) -> str:
        lines = text.split("\n")
        row = lines[self.line - 1]
        lines[self.line - 1] = row[: self.column] + self.new + row[self.column + len(self.old) :]
        return "\n".join(lines)

    def undoing(self) -> "Mutation":
        return Mutation(self.path, self.line, self.column, self.new, self.old, self.scope)

    @property
    def command(self) -> str:
        """The shell command that makes this change."""
        new = re.sub(r"[\\/&]", r"\\\g<0>", self.new)
        return shlex.join(
            ["sed", "-i", "-E", rf"{self.line}s/^(.{{{self.column}}}).{{{len(self.old)}}}/\1{new}/", self.path]
        )


def mutations(path: str, text: str) -> Iterator[Mutation]:
    """Of operators, numbers and short texts, and not in comments."""
    comment = _COMMENTS["#" if path.endswith((".py", ".rb")) else "/"]
    line, scope, position = 1, "", 0
    for token in re.finditer(_TOKENS.format(comment=comment, words=_WORDS), text, re.DOTALL):
        line += text.count("\n", position, token.start())
        for found in _DEFINITION.finditer(text, position, token.start()):
            scope = found[1] or found[2]
        position, old = token.start(), token[0]
        if (new := _changed(old, token.lastgroup)) != old and "\n" not in old:
            yield Mutation(path, line, position - text.rfind("\n", 0, position) - 1, old, new, scope)


def is_well_formed(path: str, text: str) -> bool:
    """A syntax error would tell the agent its own place."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return not path.endswith(".py") or bool(ast.parse(text))
    except (SyntaxError, ValueError):
        return False


def _changed(old: str, kind: str | None) -> str:
    if kind == "word":
        return _SWAPS[old]
    if kind == "number":
        return str(int(old) + 1)
    return re.sub(r"(?<=\w)[a-z](?=[^a-zA-Z]*$)", "", old) if kind == "text" and " " not in old else old
