"""Small rewritings of a command, where bashkit's builtins would get it wrong."""

import re
from functools import partial
from typing import Final

from simlayer.domains.terminal.shell.interpreter import ACCESS, LAUNCH
from simlayer.domains.terminal.shell.text import CARRIED_NUL

_QUOTED: Final = r"""'[^']*'|"(?:[^"\\]|\\.)*"|\\."""
_REST: Final = rf"""(?:{_QUOTED}|(?! #)[^|;&\n'"<(])*+"""  # of a simple command
_HERE_DOCUMENT: Final = r"""<<(?P<tabs>-)? *['"\\]?(?P<end>\w+)(?!.*<<)(?s:.*?)\n(?(tabs)\t*)(?P=end)(?![^\n])"""
_QUOTED_OR_CANDIDATE: Final = re.compile(
    rf"{_QUOTED}|(?<!\S)#.*|<<<|{_HERE_DOCUMENT}|<<(?s:.*)|(?<![\w/.-])"
    rf"(?P<name>printf|echo|read|mapfile|readarray|command -v|test|\[\[?) {_REST}(?=(?P<piped>\|(?!\|))?)"
)
_RAW_BYTES: Final = re.compile(r"\\(0(?!33)|x[89a-fA-F]|[23][0-7]{2})")
_ACCESS: Final = re.compile(r"""^(?:test|\[) ((?:! )?-[rw] (?:"[^"]*"|[^\s"])+)(?: \])?(?=\s*$)""")
_MAYBE_EMPTY: Final = re.compile(r"""(?<= -[desx] )("?)(?:\$(\w+)|\$\{(\w+)\}|(?<="))\1(?= |$)""")
_NO_FILE: Final = "/tmp/.nothing"
_NUL_DELIMITER: Final = re.compile(r"""( -\w*d ?)(?:''|""|\$'\\0')""")


def repair(command: str) -> str:
    """Quoted text, comments and here-documents stay as they are."""
    return _QUOTED_OR_CANDIDATE.sub(_repair, command)


def _repair(match: re.Match[str]) -> str:
    text, name, piped = match[0], match["name"], match["piped"]
    if name is None:
        return text
    if name == "command -v":  # it takes every tool for a builtin
        return f"{LAUNCH} {text}"
    if name in ("test", "[", "[["):
        if _ACCESS.match(text):  # its -r and -w look only whether a file exists
            return _ACCESS.sub(rf"{LAUNCH} {ACCESS} \1", text)
        return _MAYBE_EMPTY.sub(partial(_never_empty, quoted=name == "[["), text)
    if name == "printf":
        text = text.replace(r"\x00", r"\000")
    if name in ("printf", "echo"):  # a pipe from a builtin to Python keeps only text
        return f"{LAUNCH} {text}" if piped and _RAW_BYTES.search(text) else text
    return _NUL_DELIMITER.sub(rf"\1{CARRIED_NUL}", text)


def _never_empty(operand: re.Match[str], *, quoted: bool) -> str:
    """bashkit takes an empty name for the current directory."""
    if not (quoted or operand[1]):
        return operand[0]
    variable = operand[2] or operand[3]
    return f'"${{{variable}:-{_NO_FILE}}}"' if variable else _NO_FILE
