"""Where bashkit's messages are not bash's, and what each tool says when its output does not fit on the disk."""

import re
from collections.abc import Sequence
from typing import Final

_REWORDINGS: Final = [
    (re.compile(r"(: line \d+: .*: command not found)\.? (?:Did you mean|[A-Z(]).*"), r"\1"),
    (re.compile(r"^(sh): line (\d+): (.*): command not found$", re.MULTILINE), r"\1: \2: \3: not found"),
    (re.compile(r"([-+*/%])(: syntax error: operand expected)$", re.MULTILINE), r'\1\2 (error token is "\1")'),
    (re.compile(r"(printf: )(%[-\d.]*): invalid conversion specification"), r"\1`\2': missing format character"),
    (re.compile(r"^missing \]$", re.MULTILINE), "bash: line 1: [: missing `]'"),
    (re.compile(r"^(user|sys)\tunavailable$", re.MULTILINE), r"\1\t0m0.000s"),
    (re.compile(r"^real\t0m\d\.\d+s$", re.MULTILINE), "real\t0m0.001s"),
]
_PARSE_ERROR: Final = re.compile(r"parse error at line (\d+), column \d+: (.*)", re.DOTALL)

ENDLESS_WORK: Final = re.compile(
    r"resource limit exceeded|maximum nesting depth|budget validation failed"
    r"|execution timed out|fatal: .* limit .*exceeded"
)
OWN_LIMIT: Final = re.compile(
    r"exceeds limit|not supported|unsupported|not implemented|io error|unsafe character"
    r"|parse error at line|internal error|bashkit",
    re.IGNORECASE,
)

_FULL: Final = "No space left on device"
_WRITE_ERRORS: Final = {
    "echo": f"bash: line 1: echo: write error: {_FULL}",
    "printf": f"bash: line 1: printf: write error: {_FULL}",
    "head": f"head: error writing 'standard output': {_FULL}",
    "tail": f"tail: error writing 'standard output': {_FULL}",
    "yes": f"yes: standard output: {_FULL}",
    "tee": f"tee: 'standard output': {_FULL}",
    "sort": f"sort: write failed: 'standard output': {_FULL}\nsort: write error",
    "grep": f"grep: write error: {_FULL}",
    "ls": f"ls: write error: {_FULL}",
    "find": f"find: \u2018standard output\u2019: {_FULL}\nfind: write error",
    "sed": f"sed: couldn't flush stdout: {_FULL}",
    "awk": f"awk: write failure ({_FULL})\nawk: close failed on file /dev/stdout ({_FULL})",
    "gzip": f"\ngzip: stdout: {_FULL}",
    "diff": f"diff: standard output: {_FULL}",
}
_FLUSH_ERRORS: Final = {
    "head": f"head: write error: {_FULL}",
    "tail": f"tail: write error: {_FULL}",
    "sort": f"sort: fflush failed: 'standard output': {_FULL}\nsort: write error",
    "awk": f"awk: close failed on file /dev/stdout ({_FULL})",
    "wc": "wc: write error",
}


def reword(text: str) -> str:
    for pattern, replacement in _REWORDINGS:
        text = pattern.sub(replacement, text)
    return text


def endless(error: str) -> str:
    """Why a command was cut off, from an error that has `ENDLESS_WORK`."""
    return "it nested too deeply" if " depth" in error else "it ran for too long"


def syntax_error(error: str, script: str) -> str | None:
    """bash's words for a script that bashkit could not parse, if it is a mistake that bash has words for."""
    match = _PARSE_ERROR.match(error)
    if match is None or not match[2].startswith(("syntax error near", "syntax error: unexpected", "unexpected EOF")):
        return None
    prefix, lines = f"bash: -c: line {match[1]}: ", script.split("\n")
    cited = f"{prefix}`{lines[min(int(match[1]), len(lines)) - 1]}'\n" if "near unexpected" in match[2] else ""
    return f"{prefix}{match[2]}\n{cited}"


def write_error(words: Sequence[str], size: int) -> str:
    """Output shorter than a buffer fails only when it is flushed, which some tools word differently."""
    writer, *arguments = words
    if writer == "cat" and arguments and not any(word.startswith(("-", "/dev/")) for word in arguments):
        return f"cat: {arguments[0]}: {_FULL}"  # it has the kernel copy a file, and blames that file
    short = _FLUSH_ERRORS.get(writer) if size < 4096 else None
    return short or _WRITE_ERRORS.get(writer, f"{writer}: write error: {_FULL}")
