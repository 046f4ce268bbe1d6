"""Small rewritings of a command, where bashkit's builtins would get it wrong."""

import re
from typing import Final

from simlayer.domains.terminal.shell.interpreter import ACCESS, LAUNCH
from simlayer.domains.terminal.shell.text import CARRIED_NUL

_REST: Final = r"""(?:'[^']*'|"(?:[^"\\]|\\.)*"|[^|;&\n'"<(])*+"""  # of a simple command
_QUOTED_OR_CANDIDATE: Final = re.compile(
    r"""'[^']*'|"(?:[^"\\]|\\.)*"|<<[\s\S]*"""
    rf"""|(?<![\w/.-])(printf|echo|read|mapfile|readarray|command -v|test|(?<!\[)\[) {_REST}(?=(\|(?!\|))?)"""
)
_RAW_BYTES: Final = re.compile(r"\\(0(?!33)|x[89a-fA-F]|[23][0-7]{2})")
_ACCESS: Final = re.compile(r"""^(?:test|\[) ((?:! )?-[rw] (?:"[^"]*"|[^\s"])+)(?: \])?(?=\s*$)""")
_NUL_DELIMITER: Final = re.compile(r"""( -\w*d ?)(?:''|""|\$'\\0')""")


def repair(command: str) -> str:
    """Quoted text and here-documents stay as they are."""
    return _QUOTED_OR_CANDIDATE.sub(_repair, command)


def _repair(match: re.Match[str]) -> str:
    text, name, piped = match[0], match[1], match[2]
    if name is None:
        return text
    if name == "command -v":  # it takes every tool for a builtin
        return f"{LAUNCH} {text}"
    if name in ("test", "["):  # its -r and -w look only whether a file exists
        return _ACCESS.sub(rf"{LAUNCH} {ACCESS} \1", text)
    if name == "printf":
        text = text.replace(r"\x00", r"\000")
    if name in ("printf", "echo"):  # a pipe from a builtin to Python keeps only text
        return f"{LAUNCH} {text}" if piped and _RAW_BYTES.search(text) else text
    return _NUL_DELIMITER.sub(rf"\1{CARRIED_NUL}", text)
