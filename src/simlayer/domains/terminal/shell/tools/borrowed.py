"""Tools that bashkit implements well enough. Their files are checked here, so that the errors are the real tools'."""

import re
from collections.abc import Sequence
from typing import Final

from simlayer.domains.terminal.shell import options
from simlayer.domains.terminal.shell.call import STDERR, Call, tool
from simlayer.domains.terminal.shell.outcome import CannotRun

_AWK_OWN: Final = re.compile(r"\b(systime|strftime|srand|rand)\b")


@tool("awk", "mawk", "gawk", "nawk")
def awk(call: Call) -> None:
    given = options.parse("awk", call.args, "Fvf", mixed=False) if _plain_options(call.args) else None
    if given is None or not (given.operands or "f" in given):
        raise CannotRun(f"{call.name} with these options")
    program = "".join(map(call.read, given.all("f"))) if "f" in given else given.operands.pop(0)
    if _AWK_OWN.search(program):
        raise CannotRun("awk with time or chance")
    if re.search(r"for *\( *\w+ +in\b", program):
        call.session.sure = False  # each awk has its own order
    missing = next((path for path in given.operands if "=" not in path and not _readable(call, path)), None)
    if missing is not None:
        if call.disk.lookup(missing) or (re.search(r"\bBEGIN\b", program) and re.search(r"\bEND\b", program)):
            raise CannotRun(f"awk on {missing}")
        kept = given.operands[: given.operands.index(missing)] or ["/dev/null"]
        call.args[len(call.args) - len(given.operands) :] = kept
    if missing is None or not re.search(r"\bEND\b", program):
        call.session.interpret(call, native=True)
    if re.search(r"(?m)^\w*awk: ", call.output(STDERR)):
        raise CannotRun(call.output(STDERR).strip())
    if missing is not None:
        call.error(f"cannot open {missing} (No such file or directory)", status=2)
        call.pieces.insert(0, call.pieces.pop())  # awk holds its output back until it ends


def _plain_options(words: Sequence[str]) -> bool:
    return not any(re.match(r"-[^Fvf]", word) for word in words)


def _readable(call: Call, path: str) -> bool:
    try:
        return path in ("-", "/dev/stdin") or call.session.read(path) is not None
    except OSError:
        return False


@tool("jq")
def jq(call: Call) -> None:
    if any(re.search(r"\b(now|localtime|input_filename)\b|^--(version|help)", word) for word in call.args):
        raise CannotRun("jq")
    call.session.interpret(call, native=True)
    if not re.fullmatch(r"(jq: error: Could not open .*\n)*", complaint := call.output(STDERR)):
        raise CannotRun(complaint.strip())


@tool("od", "xxd", "hexdump", "strings", "numfmt", "unexpand")
def as_it_is(call: Call) -> None:
    path = (call.args or ["-"])[-1]
    if call.name in ("od", "xxd") and call.args[:-1] in ([], ["-c"]) and not path.startswith("-"):
        call.input(path, status=2 if call.name == "xxd" else 1)
    call.session.sure = False
    call.session.interpret(call, native=True)
    if complaint := call.output(STDERR):  # in bashkit's words
        raise CannotRun(complaint.strip())
