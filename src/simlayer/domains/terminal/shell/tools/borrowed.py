"""Tools that bashkit implements well enough. Their files are checked here, so that the errors are the real tools'."""

import errno
import re
from collections.abc import Sequence
from typing import Final

from simlayer.domains.terminal.shell import options
from simlayer.domains.terminal.shell.call import STDERR, Call, tool
from simlayer.domains.terminal.shell.outcome import CannotRun

_AWK_OWN: Final = re.compile(r"\b(systime|strftime|srand|rand|system)\b *\(|\| *getline")


@tool("awk", "mawk", "gawk", "nawk")
def awk(call: Call) -> None:
    given = options.parse("awk", call.args, "Fvf", mixed=False) if _plain_options(call.args) else None
    if given is None or not (given.operands or "f" in given):
        raise CannotRun(f"{call.name} with these options")
    program = "".join(map(call.read, given.all("f"))) if "f" in given else given.operands.pop(0)
    if _AWK_OWN.search(program):
        raise CannotRun("awk with time, chance or other programs")
    if re.search(r"for *\( *\w+ +in\b", program):
        call.session.sure = False  # each awk has its own order
    unread = [(at, error) for at, path in enumerate(given.operands) if (error := _failure(call, path))]
    if not unread:
        _run_awk(call)
        return
    at, error = unread[0]
    ends = re.search(r"\bEND\b", program)
    if error.errno == errno.EISDIR or (ends and "BEGIN" in program):
        raise CannotRun(f"awk on {given.operands[at]}")
    if not ends:
        call.args[len(call.args) - len(given.operands) :] = given.operands[:at] or ["/dev/null"]
        _run_awk(call)
    call.error(f"cannot open {given.operands[at]} ({error.strerror})", status=2)
    call.pieces.insert(0, call.pieces.pop())  # awk holds its output back until it ends


def _run_awk(call: Call) -> None:
    call.session.interpret(call, native=True)
    if re.search(r"(?m)^\w*awk: ", call.output(STDERR)):
        raise CannotRun(call.output(STDERR).strip())


def _plain_options(words: Sequence[str]) -> bool:
    return not any(re.match(r"-[^Fvf]", word) for word in words)


def _failure(call: Call, path: str) -> OSError | None:
    try:
        if "=" not in path and path not in ("-", "/dev/stdin"):
            call.session.read(path)
    except OSError as error:
        return error
    return None


@tool("jq")
def jq(call: Call) -> None:
    if any(re.search(r"\b(now|localtime|input_filename)\b|^--(version|help)", word) for word in call.args):
        raise CannotRun("jq")
    call.session.interpret(call, native=True)
    if not re.fullmatch(r"(jq: error: Could not open .*\n)*", complaint := call.output(STDERR)):
        raise CannotRun(complaint.strip())


@tool("od", "xxd", "hexdump", "strings", "numfmt", "unexpand")
def as_it_is(call: Call) -> None:
    call.session.sure = False
    call.session.interpret(call, native=True)
    complaint = call.output(STDERR)
    if not re.fullmatch(r"((od|xxd): \S{2,}: No such file or directory\n)?", complaint):  # any other is bashkit's own
        raise CannotRun(complaint.strip())
