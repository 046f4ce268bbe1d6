"""cat, tac, rev, nl, head, tail, wc, split, seq and yes."""

import errno
import itertools
import math
import re
import string
from collections.abc import Callable, Sequence
from decimal import Decimal
from typing import Final

from simlayer.domains.terminal.shell.call import ENDLESS_DEVICES, SAMPLE, ProgramCall, ProgramError, tool
from simlayer.domains.terminal.shell.options import UsageError
from simlayer.domains.terminal.shell.outcome import CannotRun
from simlayer.domains.terminal.shell.patterns import compile_pattern
from simlayer.domains.terminal.shell.text import (
    ENDLESS,
    lines,
    parse_size,
    quote,
    quote_odd,
    to_bytes,
    to_text,
    whole_lines,
)

_OPENING: Final = "cannot open {q} for reading"


@tool("cat")
def cat(call: ProgramCall) -> None:
    given = call.parse("AbeEnstTuv")
    number, blank, midline = 0, False, False
    if not given.given and (path := " ".join(given.operands or "-")) in ("-", *ENDLESS_DEVICES):
        call.write(call.read(path, prefix=SAMPLE))
        return
    for _, text in call.inputs(given.operands):
        if not given.given:
            call.write(text)
            continue
        shown = []
        for line in whole_lines(text):
            if line == "\n" and blank and "s" in given:
                continue
            blank = line == "\n"
            if given.any("Aetv"):
                line = "".join(map(_visible, to_bytes(line)))
            if given.any("AtT"):
                line = line.replace("\t", "^I")
            if given.any("AeE"):
                line = line.replace("\r\n", "^M\n").replace("\n", "$\n")
            if not midline and (not blank if "b" in given else "n" in given):
                line = f"{(number := number + 1):6}\t{line}"
            midline = not line.endswith("\n")
            shown.append(line)
        call.write("".join(shown))


def _visible(byte: int) -> str:
    low = byte & 127
    control = (low < 32 and byte not in (9, 10)) or low == 127
    return "M-" * (byte > 127) + (f"^{chr(low ^ 64)}" if control else chr(low))


@tool("less", "more")
def pager(call: ProgramCall) -> None:
    if len(call.args) > 1 or not all(call.disk.lookup(path) for path in call.args):
        raise CannotRun(call.name)
    if call.name == "more" and call.args:
        call.print(":" * 14, *call.args, ":" * 14)
    call.write(call.read((call.args or ["-"])[0]))


@tool("tac")
def tac(call: ProgramCall) -> None:
    for path in call.parse().operands or ["-"]:
        if call.disk.is_dir(path):
            raise CannotRun("tac of a directory")
        for _, text in call.inputs([path], "failed to open {q} for reading"):
            call.write("".join(reversed(whole_lines(text))))


@tool("rev")
def rev(call: ProgramCall) -> None:
    for _, text in call.inputs(call.parse().operands, "cannot open {}"):
        call.write("\n".join(line[::-1] for line in text.split("\n")))


@tool("nl")
def nl(call: ProgramCall) -> None:
    given = call.parse("bnswvi")
    style, width, separator = given.get("b", "t"), min(1000, int(given.get("w", "6"))), given.get("s", "\t")
    layout = {"rn": f">{width}", "ln": f"<{width}", "rz": f"0{width}"}[given.get("n", "rn")]
    wanted = compile_pattern(style[1:] if style[0] == "p" else {"a": "", "t": ".", "n": "$x^"}[style])
    numbers = itertools.count(int(given.get("v", "1")), int(given.get("i", "1")))
    for _, text in call.inputs(given.operands):
        for line in lines(text):
            numbered = style != "n" and wanted.search(line)
            call.print((f"{next(numbers):{layout}}{separator}" if numbered else " " * (width + len(separator))) + line)


@tool("head", "tail")
def head_or_tail(call: ProgramCall) -> None:
    if call.args and re.fullmatch(r"-\d+" if call.name == "head" else r"[-+]\d+", call.args[0]):
        if call.name == "tail" and len(call.args) > 2 and call.args[0][0] == "-":
            raise ProgramError(f"option used in invalid context -- {call.args[0][1]}")
        call.args[:1] = ["-n", call.args[0].removeprefix("-")]
    if any(re.fullmatch(r"-\d.*", b) and a not in ("-n", "-c") for a, b in itertools.pairwise(["", *call.args])):
        raise CannotRun(f"{call.name} with a late count")
    given = call.parse("ncqv" if call.name == "head" else "ncqvfF")
    in_bytes = given.last("nc") == "c"
    wanted = given.get("c") if in_bytes else given.get("n", "10")
    if (count := parse_size(wanted.lstrip("+-"))) is None:
        raise ProgramError(
            f"invalid number of {'bytes' if in_bytes else 'lines'}: {call.cite(wanted.removeprefix('-'))}"
        )
    if call.name == "head":
        part = slice(-count or None) if wanted[0] == "-" else slice(count)
    else:
        part = slice(max(0, count - 1), None) if wanted[0] == "+" else slice(-count, None) if count else slice(0)
    prefix = (count if in_bytes else SAMPLE) if call.name == "head" and wanted[0] != "-" else None
    headed, gap = "v" in given or (len(given.operands) > 1 and "q" not in given), ""
    for path in given.operands or ["-"]:
        if headed and (path == "-" or path in call.session.pipes or call.disk.lookup(path)):
            call.print(f"{gap}==> {'standard input' if path == '-' else path} <==")
            gap = "\n"
        try:
            text = call.read(path, prefix=prefix)
        except OSError as error:
            call.error(("error reading {q}" if error.errno == errno.EISDIR else _OPENING).format(q=quote(path)), error)
            continue
        if prefix is not None and text.endswith(ENDLESS):
            text = _more(call, text[:-1], count, in_bytes)
        call.write(to_text(to_bytes(text)[part]) if in_bytes else "".join(whole_lines(text)[part]))
    if "f" in given and given.operands and not any(map(call.disk.lookup, given.operands)):
        call.error("no files remaining")
    elif given.any("fF") and given.operands and not call.status:
        call.wait(math.inf)


def _more(call: ProgramCall, sample: str, count: int, in_bytes: bool) -> str:
    """Enough of an endless input to have so many bytes or lines."""
    if (len(to_bytes(sample)) if in_bytes else sample.count("\n")) >= count:
        return sample
    if not (line := call.session.repeated) or not sample.startswith(line):
        raise CannotRun("head of so much of an endless input")
    count = count // len(line) + 1 if in_bytes else count
    call.session.spend(count * (len(line) + 16))
    return line * count


@tool("wc")
def wc(call: ProgramCall) -> None:
    given = call.parse("lwmcL")
    counters: dict[str, Callable[[str], int]] = {
        "l": lambda text: text.count("\n"),
        "w": lambda text: len(to_bytes(text).split()),
        "m": lambda text: len(text if call.unicode else to_bytes(text)),
        "c": lambda text: len(to_bytes(text)),
        "L": lambda text: max(len(line.expandtabs().removesuffix("\r")) for line in text.split("\n")),
    }
    letters = [letter for letter in counters if letter in given] or list("lwc")
    paths = given.operands or ["-"]
    width = 1 if len(paths) == len(letters) == 1 else _count_width(call, paths)
    rows: list[list[int]] = []

    def show(counts: Sequence[int], name: str) -> None:
        call.print(" ".join([*(f"{count:{width}}" for count in counts), *[name] * bool(given.operands)]))

    for path in paths:
        texts = [text for _, text in call.inputs([path])] or [""] * call.disk.is_dir(path)
        for text in texts:
            rows.append([counters[letter](text) for letter in letters])
            show(rows[-1], path)
    if len(paths) > 1:
        columns = [[0, *(row[at] for row in rows)] for at in range(len(letters))]
        show([max(c) if letter == "L" else sum(c) for letter, c in zip(letters, columns, strict=True)], "total")


def _count_width(call: ProgramCall, paths: Sequence[str]) -> int:
    """wc sizes its columns by the files' sizes, before it reads them. It cannot know that of a pipe."""
    least, total = 1, 0
    for path in paths:
        if path == "-" and call.stdin_is_file:
            total += len(to_bytes(call.stdin or ""))
        elif path == "-" or path.startswith("/dev/") or call.disk.is_dir(path):
            least = 7
        elif entry := call.disk.lookup(path):
            total += len(entry.data)
    return max(least, len(str(total)))


@tool("split")
def split(call: ProgramCall) -> None:
    given = call.parse("lbda", "additional-suffix", "numeric-suffixes")
    path, prefix = [*call.operands(given, 0, 2), *["-", "x"][len(given.operands) :]]
    wanted = given.get("b") or given.get("l", "1000")
    if not (size := parse_size(wanted)):
        reason = ": Numerical result out of range" if size == 0 else ""
        raise ProgramError(f"invalid number of {'bytes' if 'b' in given else 'lines'}: {call.cite(wanted)}{reason}")
    text = call.input(path, _OPENING)
    if "b" in given:
        data = to_bytes(text)
        parts = [to_text(data[at : at + size]) for at in range(0, len(data), size)]
    else:
        rows = whole_lines(text)
        parts = ["".join(rows[at : at + size]) for at in range(0, len(rows), size)]
    alphabet = string.digits if "d" in given or "numeric-suffixes" in given else string.ascii_lowercase
    suffixes = itertools.product(alphabet, repeat=min(8, int(given.get("a", "2"))))
    for part, suffix in zip(
        parts, itertools.islice(suffixes, int(given.get("numeric-suffixes") or 0), None), strict=False
    ):
        if suffix[0] == alphabet[-1]:
            raise CannotRun("split into so many parts")
        name = prefix + "".join(suffix) + given.get("additional-suffix")
        try:
            call.save(name, part)
        except OSError as error:
            raise ProgramError(f"{quote_odd(name)}: {error.strerror}") from None


@tool("seq")
def seq(call: ProgramCall) -> None:
    call.args = [" " + word if re.match(r"-\.?\d", word) else word for word in call.args]  # numbers, not options
    given = call.parse("wsf", mixed=False)
    words = [word.strip() for word in call.operands(given, 1, 3)]
    for word in words:
        if word.lower() in ("inf", "infinity") or re.fullmatch(r"[\d.]+e[-+]?\d+|0x\w+", word):
            raise CannotRun(f"seq {word}")
        if not re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)", word):
            raise UsageError(f"invalid floating point argument: {call.cite(word)}")
    if re.search(r"%\D*(\d*\.)?\d{3}", given.get("f")):
        raise CannotRun("seq with so wide a format")
    first, step, last = map(Decimal, (words[0] if words[1:] else "1", words[1] if words[2:] else "1", words[-1]))
    if not step:
        raise UsageError(f"invalid Zero increment value: {call.cite(words[1])}")
    places = max((len(word.partition(".")[2]) for word in words[:-1]), default=0)
    width = max(len(f"{end:.{places}f}") for end in (first, last)) if "w" in given else 0
    count = math.floor((last - first) / step) + 1
    most = count if count <= 8 * SAMPLE else SAMPLE // 4
    call.session.spend(64 * max(0, most))
    if "f" in given or places or width:
        numbers = (first + step * at for at in range(most))
        shown = [
            given.get("f") % number if "f" in given else f"{number:0{max(1, width)}.{places}f}" for number in numbers
        ]
    else:
        shown = list(map(str, range(int(first), int(first + step * most), int(step))))
    if shown:
        call.write(given.get("s", "\n").join(shown) + "\n" + ENDLESS * (most < count))


@tool("yes")
def yes(call: ProgramCall) -> None:
    call.session.repeated = line = (" ".join(call.args) or "y") + "\n"
    call.write(line * (SAMPLE // len(line) + 1) + ENDLESS)
