"""Programs that start others: env, xargs, timeout, nice, nohup and sudo."""

import errno
import math
import re
from collections.abc import Mapping, Sequence
from typing import Final

from simlayer.domains.terminal.shell.call import STDERR, ProgramCall, ProgramError, tool
from simlayer.domains.terminal.shell.options import Options
from simlayer.domains.terminal.shell.outcome import CannotRun
from simlayer.domains.terminal.shell.text import lines, quote, quote_odd, unescape
from simlayer.domains.terminal.syntax import unquote

_XARGS_WORD: Final = re.compile(r"""(?:'[^'\n]*'|"[^"\n]*"|\\.|[^\s'"\\])+|(['"])""", re.DOTALL)


def _launch(call: ProgramCall, words: Sequence[str], wording: str, env: Mapping[str, str] | None = None) -> None:
    try:
        call.status = call.spawn(words, env=env, stdin=call.stdin)
    except OSError as error:
        call.error(wording, error, 127 if error.errno == errno.ENOENT else 126)


@tool("env")
def env(call: ProgramCall) -> None:
    given = call.parse("iu", mixed=False)
    variables = {} if "i" in given else {name: text for name, text in call.env.items() if name not in given.all("u")}
    words = given.operands
    while words and "=" in words[0]:
        name, _, variables[name] = words.pop(0).partition("=")
    if words:
        _launch(call, words, call.cite(words[0]), variables)
    else:
        call.session.sure &= "i" in given
        call.print(*(f"{name}={text}" for name, text in sorted(variables.items())))


@tool("timeout")
def timeout(call: ProgramCall) -> None:
    limit, *words = call.parse("sk", "foreground", mixed=False).operands
    outer, seconds = call.session.deadline, float(limit.rstrip("sm")) * (60 if limit.endswith("m") else 1)
    call.session.deadline = min(outer, call.disk.now + (seconds or math.inf))
    try:
        _launch(call, words, f"failed to run command {call.cite(words[0])}")
        if call.disk.now >= call.session.deadline and words[0] not in ("sleep", "tail"):
            raise CannotRun("timeout of a script")
    finally:
        call.session.deadline = outer


@tool("nice", "nohup", "sudo")
def run_as_is(call: ProgramCall) -> None:
    words = call.parse("n", mixed=False).operands if call.name == "nice" else call.args
    if not words or words[0].startswith("-") or (call.name == "sudo" and not call.disk.root):
        raise CannotRun(call.name)
    call.session.sure &= call.name != "sudo"  # many machines lack it
    wording = {"nice": call.cite(words[0]), "nohup": f"failed to run command {quote(words[0])}"}
    _launch(call, words, wording.get(call.name, words[0]))


def _words(line: str) -> list[str]:
    words = []
    for match in _XARGS_WORD.finditer(line):
        if match[1]:
            raise CannotRun("xargs with an unmatched quote")
        words.append(unquote(match[0]))
    return words


def _batches(given: Options, text: str, marked: bool) -> list[list[str]]:
    if given.any("0d"):
        rows = [[item] for item in lines(text, unescape(given.get("d", "\0")))]
    elif marked:
        rows = [[unquote(row.lstrip())] for row in lines(text) if _words(row)]
    else:
        rows = [words for row in lines(text) if (words := _words(row))]
    if "L" not in given:
        rows = [[item] for row in rows for item in row]
    size = 1 if marked else int(given.get("L") or given.get("n") or len(rows) or 1)
    return [[item for row in rows[at : at + size] for item in row] for at in range(0, len(rows), size)]


@tool("xargs")
def xargs(call: ProgramCall) -> None:
    given = call.parse("0dnLIirtPa", mixed=False)
    command, mark = given.operands or ["echo"], given.get("I") or ((given.get("i") or "{}") if "i" in given else "")
    if mark and "L" in given:
        raise CannotRun("xargs -I with -L")
    if mark and "n" in given and given.last("nIi") != "n":
        call.warn(
            "warning: options --max-args and --replace/-I/-i are mutually exclusive, ignoring previous --max-args value"
        )
    elif mark and given.get("n", "1") != "1":
        raise CannotRun("xargs -I with -n")
    batches = _batches(given, call.read(given.get("a", "-")), bool(mark))
    for batch in batches or ([] if mark or "r" in given else [[]]):
        words = [word.replace(mark, batch[0]) for word in command] if mark else command + batch
        if "t" in given:
            call.write(" ".join(map(quote_odd, words)) + "\n", STDERR)
        try:
            status = call.spawn(words)
        except OSError as error:
            raise ProgramError(f"{words[0]}: {error.strerror}", 127 if error.errno == errno.ENOENT else 126) from None
        if status == 255:
            raise ProgramError(f"{words[0]}: exited with status 255; aborting", 124)
        call.status = 123 if status else call.status


@tool("echo")
def echo(call: ProgramCall) -> None:
    """For other programs to start. The shell has its own."""
    if call.args and re.fullmatch(r"-[neE]+", call.args[0]):
        call.launcher.interpret(call, native=True)
    else:
        call.print(" ".join(call.args))
