"""cut, paste, column, fold and expand."""

import itertools
import re
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache, partial

from simlayer.domains.terminal.shell.call import ProgramCall, tool
from simlayer.domains.terminal.shell.options import UsageError
from simlayer.domains.terminal.shell.outcome import CannotRun
from simlayer.domains.terminal.shell.text import lines, parse_size, to_bytes, to_text, unescape


def _positions(call: ProgramCall, text: str, fields: bool) -> Callable[[int], bool]:
    spans = []
    for part in re.split("[, ]", text):
        if not (match := re.fullmatch(r"(\d*)(-?)(\d*)", part)):
            rest = call.cite(part.lstrip("0123456789-"))
            raise UsageError(f"invalid field value {rest}" if fields else f"invalid byte/character position {rest}")
        if part == "-":
            raise UsageError("invalid range with no endpoint: -")
        low = int(match[1] or (1 if match[2] else 0))
        high = float(match[3] or ("inf" if match[2] else low))
        if low == 0:
            raise UsageError(f"{'fields' if fields else 'byte/character positions'} are numbered from 1")
        if high < low:
            raise UsageError("invalid decreasing range")
        spans.append((low, high))
    return lru_cache(lambda number: any(low <= number <= high for low, high in spans))


@tool("cut")
def cut(call: ProgramCall) -> None:
    given = call.parse("bcfdsn", "complement", "output-delimiter")
    delimiter = given.get("d", "\t") or "\0"
    if len(to_bytes(delimiter)) > 1:
        raise UsageError("the delimiter must be a single character")
    if sum(len(given.all(letter)) for letter in "bcf") > 1:
        raise UsageError("only one list may be specified")
    if not (unit := given.last("bcf")):
        raise UsageError("you must specify a list of bytes, characters, or fields")
    if unit != "f" and "d" in given:
        raise UsageError("an input delimiter may be specified only when operating on fields")
    if unit != "f" and ("output-delimiter" in given or "s" in given):
        raise CannotRun("cut --output-delimiter")
    listed, wanted = _positions(call, given.get(unit), unit == "f"), "complement" not in given
    joiner = given.get("output-delimiter", delimiter)
    for _, text in call.inputs(given.operands):
        for line in lines(text):
            if unit != "f":
                call.print(to_text(bytes(byte for at, byte in enumerate(to_bytes(line), 1) if listed(at) == wanted)))
            elif delimiter in line:
                call.print(joiner.join(f for at, f in enumerate(line.split(delimiter), 1) if listed(at) == wanted))
            elif "s" not in given:
                call.print(line)


@tool("paste")
def paste(call: ProgramCall) -> None:
    given = call.parse("ds")
    delimiters = [char.strip("\0") for char in unescape(given.get("d", "\t"))] or [""]
    paths = given.operands or ["-"]
    rows: Iterable[Sequence[str]]
    if "s" in given:
        rows = (lines(text) for _, text in call.inputs(paths))
    else:
        piped = iter(lines(call.read("-")) if "-" in paths else ())
        rows = itertools.zip_longest(*(piped if p == "-" else lines(call.input(p)) for p in paths), fillvalue="")
    for row in rows:
        joiners = itertools.chain([""], itertools.cycle(delimiters))
        call.print("".join(joiner + cell for joiner, cell in zip(joiners, row, strict=False)))


@tool("column")
def column(call: ProgramCall) -> None:
    given = call.parse("tso")
    if "t" not in given:
        raise CannotRun("column without -t")
    split = partial(re.split, f"[{re.escape(given.get('s'))}]") if "s" in given else str.split
    rows = [split(line) for _, text in call.inputs(given.operands) for line in lines(text) if line.strip()]
    widths = [max(map(len, cells)) for cells in itertools.zip_longest(*rows, fillvalue="")]
    for row in rows:
        *cells, last = row + [""] * (len(widths) - len(row))
        call.print(given.get("o", "  ").join([*map(str.ljust, cells, widths), last]))


@tool("fold")
def fold(call: ProgramCall) -> None:
    call.args = [re.sub(r"^-(\d+)$", r"-w\1", word) for word in call.args]
    given = call.parse("wsb")
    if not (width := parse_size(given.get("w", "80"))):
        raise CannotRun(f"fold -w {given.get('w')}")
    for _, text in call.inputs(given.operands):
        if "\t" in text and "b" not in given:
            raise CannotRun("fold of tabs")
        folded = []
        for line in to_bytes(text).split(b"\n"):
            at = 0
            while len(line) - at > width:
                end = (line.rfind(b" ", at, at + width) + 1 if "s" in given else 0) or at + width
                folded.append(line[at:end])
                at = end
            folded.append(line[at:])
        call.write(to_text(b"\n".join(folded)))


@tool("expand")
def expand(call: ProgramCall) -> None:
    given = call.parse("t")
    for _, text in call.inputs(given.operands):
        call.write(text.expandtabs(min(1000, int(given.get("t", "8")))))
