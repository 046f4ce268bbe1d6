"""Tools that bashkit implements well enough. Their files are checked here, so that the errors are the real tools'."""

import errno
import re
from collections.abc import Sequence
from typing import Final

from simlayer.domains.terminal.shell import options
from simlayer.domains.terminal.shell.call import STDERR, ProgramCall, ProgramError, tool
from simlayer.domains.terminal.shell.outcome import CannotRun

_AWK_OWN: Final = re.compile(r"\b(systime|strftime|srand|rand|system)\b *\(|\| *getline")
_AWK_COUNTS: Final = re.compile(r'\b(length|substr|index|match|toupper|tolower)\b|%-?[\d.*]*c|%-?[\d.*]+s|""')
_AWK_MISTAKE: Final = re.compile(r"(awk: cmd\. line:(?P<line>\d+): )(?P<source>.*)\n\1(?P<indent> *)\^ (?P<kind>.*)")
_JQ_OWN_WORDS: Final = re.compile(r"(jq: error(: Could not open| \(at .*\):) .*\n)*")


@tool("awk", "mawk", "gawk", "nawk")
def awk(call: ProgramCall) -> None:
    given = options.parse("awk", call.args, "Fvf", mixed=False) if _plain_options(call.args) else None
    if given is None or not (given.operands or "f" in given):
        raise CannotRun(f"{call.name} with these options")
    for path in given.all("f"):
        if error := _failure(call, path):
            raise ProgramError(f"cannot open {path} ({error.strerror})", 2)
    program = "".join(map(call.read, given.all("f"))) if "f" in given else given.operands.pop(0)
    if _AWK_OWN.search(program):
        raise CannotRun("awk with time, chance or other programs")
    if re.search(r"for *\( *\w+ +in\b", program):
        call.session.sure = False  # each awk has its own order
    unread = [(at, error) for at, path in enumerate(given.operands) if (error := _failure(call, path))]
    if not unread:
        files = [path for path in given.operands if "=" not in path and path not in ("-", "/dev/stdin")]
        read = "\n".join([*call.args, call.stdin or "", *map(call.session.read, files)])
        _run_awk(call, program)
        if _differs_between_awks(program, read, call.output()):
            call.session.sure = False
        return
    at, error = unread[0]
    ends = re.search(r"\bEND\b", program)
    if error.errno == errno.EISDIR or (ends and "BEGIN" in program):
        raise CannotRun(f"awk on {given.operands[at]}")
    if not ends:
        call.args[len(call.args) - len(given.operands) :] = given.operands[:at] or ["/dev/null"]
        _run_awk(call, program)
    call.error(f"cannot open {given.operands[at]} ({error.strerror})", status=2)
    call.pieces.insert(0, call.pieces.pop())  # awk holds its output back until it ends


def _differs_between_awks(program: str, read: str, written: str) -> bool:
    """bashkit's counts characters and prints large integers in full, as gawk does. mawk does neither."""
    if not read.isascii() and _AWK_COUNTS.search(program):
        return True
    large = set(re.findall(r"(?<![\d.])\d{10,}", written))
    return bool(large) and ("printf" in program or not large <= set(re.findall(r"\d{10,}", read)))


def _run_awk(call: ProgramCall, program: str) -> None:
    call.launcher.interpret(call, native=True)
    complaint = call.output(STDERR)
    if (mistake := _AWK_MISTAKE.match(complaint)) and (worded := _as_mawk(mistake, program)):
        call.pieces, call.status, call.session.sure = [], 0, False
        raise ProgramError(worded, 2)
    if re.search(r"(?m)^\w*awk: ", complaint):
        call.session.cannot(complaint.strip())  # the complaint stays, as the best guess


def _as_mawk(mistake: re.Match[str], program: str) -> str | None:
    """bashkit words a syntax error as gawk does."""
    line, rest, kind = mistake["line"], mistake["source"][len(mistake["indent"]) :], mistake["kind"]
    if kind == "unterminated string":
        return f"line {line}: runaway string constant {rest[:11]} ..."
    if kind.startswith("unexpected newline") and program.count("{") > program.count("}"):
        return f"line {len(program.splitlines()) + 1}: missing }} near end of file"
    token = re.match(r"\w+|\S", rest)
    return f"line {line}: syntax error at or near {token[0]}" if token and kind == "syntax error" else None


def _plain_options(words: Sequence[str]) -> bool:
    return not any(re.match(r"-[^Fvf]", word) for word in words)


def _failure(call: ProgramCall, path: str) -> OSError | None:
    try:
        if "=" not in path and path not in ("-", "/dev/stdin"):
            call.session.read(path)
    except OSError as error:
        return error
    return None


@tool("jq")
def jq(call: ProgramCall) -> None:
    if any(re.search(r"\b(now|localtime|input_filename)\b|^--(version|help)", word) for word in call.args):
        raise CannotRun("jq")
    call.launcher.interpret(call, native=True)
    complaint = call.output(STDERR)
    call.session.sure &= "(at " not in complaint  # jq's versions word these differently
    if not _JQ_OWN_WORDS.fullmatch(complaint):
        call.session.cannot(complaint.strip())


@tool("od", "xxd", "hexdump", "strings", "numfmt", "unexpand")
def as_it_is(call: ProgramCall) -> None:
    call.session.sure = False
    call.launcher.interpret(call, native=True)
    complaint = call.output(STDERR)
    if not re.fullmatch(r"((od|xxd): \S{2,}: No such file or directory\n)?", complaint):  # any other is bashkit's own
        raise CannotRun(complaint.strip())
