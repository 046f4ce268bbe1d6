"""Small rewritings of a command, where bashkit would get it wrong."""

import re
from functools import partial
from typing import Final

from simlayer.domains.terminal.shell.interpreter import ACCESS, LAUNCH
from simlayer.domains.terminal.shell.redirections import Insertion, open_first
from simlayer.domains.terminal.shell.text import CARRIED_NUL
from simlayer.domains.terminal.syntax import Command, parse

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
_FUNCTION: Final = re.compile(r"(?<![\w.:-])([\w.:-]+) *\(\)|\bfunction +([\w.:-]+)")


def repair(command: str, definitions: str = "") -> str:
    """Quoted text, comments and here-documents stay as they are. `definitions` are those of earlier commands."""
    return _QUOTED_OR_CANDIDATE.sub(_repair, restructured(command, definitions))


def restructured(script: str, definitions: str = "") -> str:
    """With files opened before their commands run, and with nested shells started where their scripts can be seen."""
    if (">" not in script and "sh" not in script) or not (syntax := parse(script)).valid:
        return script
    functions = frozenset(first or second for first, second in _FUNCTION.findall(f"{definitions}\n{script}"))
    edits = [edit for pipeline in syntax.pipelines for edit in open_first(script, pipeline, functions)]
    edits += [edit for command in syntax.commands for edit in _launched(command)]
    pieces, done = [], 0
    for start, end, text in sorted(edits, key=lambda edit: edit[:2]):
        if start >= done:  # otherwise it is inside a redirection that has been moved
            pieces += [script[done:start], text]
            done = end
    return "".join(pieces) + script[done:]


def unrepaired(script: str) -> bool:
    """Whether a script may run commands that need restructuring and did not get it, such as the text of an `eval`."""
    if ">" not in script and "sh" not in script:
        return False
    if not (syntax := parse(script)).valid:
        return True
    names = {word.text.lstrip('"') for command in syntax.commands for word in command.invocation[:1]}
    if any(name.startswith("$") for name in names) and re.search(r"""=['"]?(?:ba)?sh\b""", script):
        return True
    if names.isdisjoint(("eval", "trap")):
        return False
    texts = (match[0][1:-1] for match in re.finditer(_QUOTED, script))
    return any(restructured(text, script) != text for text in texts)


def _launched(command: Command) -> list[Insertion]:
    words = command.invocation
    if replacing := len(words) > 1 and words[0].text in ("exec", "command"):
        first, *words = words
    name = words[0].text.strip("'\"") if words else ""
    if name not in ("sh", "bash"):
        return []
    if not replacing:
        return [(words[0].start, words[0].start, f"{LAUNCH} ")]
    ending = [(command.end, command.end, "; exit")] if first.text == "exec" else []
    return [(first.start, words[0].start, f"{LAUNCH} "), *ending]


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
