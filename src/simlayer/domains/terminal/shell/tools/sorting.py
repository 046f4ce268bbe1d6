"""sort, uniq, comm and shuf, in the C locale."""

import errno
import itertools
import re
from collections.abc import Callable, Sequence
from decimal import Decimal
from typing import Any, Final

from simlayer.domains.terminal.shell.call import ProgramCall, ProgramError, tool
from simlayer.domains.terminal.shell.options import Options
from simlayer.domains.terminal.shell.outcome import CannotRun
from simlayer.domains.terminal.shell.text import lines, quote, quote_odd

_ORDERINGS: Final = "bdfghMnrV"
_KEY: Final = re.compile(rf"(\d+)(?:\.(\d+))?([{_ORDERINGS}]*)(?:,(\d+)(?:\.(\d+))?([{_ORDERINGS}]*))?")
_NUMBER: Final = re.compile(r"[ \t]*(-?(?:\d+\.?\d*|\.\d+))([kKMGTPE]?)")
_FLOAT: Final = re.compile(r"\s*[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?")
_MONTHS: Final = ("JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC")

_Key = tuple[Callable[[str], Any], bool]  # what to compare, and whether in reverse


def version_key(text: str) -> list[Any]:
    def rank(char: str) -> int:
        return -1 if char == "~" else ord(char) if char.isalpha() else ord(char) + 256

    def parts(name: str) -> list[Any]:
        return [([*map(rank, word), 0], int(digits or 0)) for word, digits in re.findall(r"(\D*)(\d*)", name)]

    return [not text.startswith("."), parts(re.sub(r"(?<=.)(\.[A-Za-z~][A-Za-z0-9~]*)+$", "", text)), parts(text)]


def _value(text: str, letters: str) -> Any:
    if "n" in letters or "h" in letters:
        match = _NUMBER.match(text)
        number = (Decimal if "." in match[1] else int)(match[1]) if match else 0
        power = " KMGTPE".index(match[2].upper() or " ") if match and number and "h" in letters else 0
        return (power if number > 0 else -power), number
    if "g" in letters:
        return (1, float(match[0])) if (match := _FLOAT.match(text)) else (0, 0)
    if "M" in letters:
        return _MONTHS.index(month) if (month := text.lstrip()[:3].upper()) in _MONTHS else -1
    if "d" in letters:
        text = re.sub(r"[^A-Za-z0-9 \t]", "", text)
    text = text.upper() if "f" in letters else text
    return version_key(text) if "V" in letters else text


def _key(call: ProgramCall, spec: str, separator: str, inherited: str) -> _Key:
    if not (match := _KEY.fullmatch(spec)):
        if spec[:1].isdecimal():
            raise CannotRun(f"sort -k {spec}")
        raise ProgramError(f"invalid number at field start: invalid count at start of {call.cite(spec)}", 2)
    first, first_char, last, last_char = (int(match[group] or 0) for group in (1, 2, 4, 5))
    if first == 0:
        raise ProgramError(f"field number is zero: invalid field specification {call.cite(spec)}", 2)
    letters = match[3] + (match[6] or "") or inherited

    def extract(line: str) -> Any:
        fields = line.split(separator) if separator else re.findall(r"[ \t]*[^ \t]+|[ \t]+", line)

        def offset(number: int) -> int:
            at = sum(len(field) + len(separator) for field in fields[: number - 1])
            return len(line) - len(line[at:].lstrip(" \t")) if "b" in letters else at

        end = offset(last) + last_char if last_char else len(separator.join(fields[:last])) if last else None
        return _value(line[offset(first) + max(0, first_char - 1) : end], letters)

    return extract, "r" in letters


@tool("sort")
def sort(call: ProgramCall) -> None:
    given = call.parse(_ORDERINGS + "ktuoszcCmSTR", "parallel", "check")
    separator, end = given.get("t").replace("\\0", "\0"), "\0" if "z" in given else "\n"
    if len(separator) > 1:
        raise ProgramError(f"multi-character tab {call.cite(separator.replace(chr(92), chr(92) * 2))}", 2)
    letters = "".join(letter for letter in _ORDERINGS if letter in given)
    if len(modes := [letter for letter in "ghMn" if letter in given]) > 1:
        raise ProgramError(f"options '-{''.join(modes)}' are incompatible", 2)
    keys = [_key(call, spec, separator, letters) for spec in given.all("k")]
    keys = keys or [(lambda line: _value(line.lstrip(" \t") if "b" in letters else line, letters), "r" in letters)]
    paths = given.operands or ["-"]
    unopened = "open failed: {}" if given.any("cC") else "cannot read: {}"
    rows = [row for path in paths for row in lines(call.input(path, unopened, "read failed: {}", status=2), end)]
    call.session.spend(64 * len(rows))
    ordered = list(rows) if given.any("us") else sorted(rows, reverse="r" in given)
    for key, backwards in reversed(keys):
        ordered.sort(key=key, reverse=backwards)
    if "u" in given:
        ordered = [next(same) for _, same in itertools.groupby(ordered, lambda row: [key(row) for key, _ in keys])]
    if "R" in given:
        call.session.random().shuffle(ordered)
    if given.any("cC") or "check" in given:
        _check_order(call, given, rows, keys, paths[0])
    else:
        _deliver(call, given.get("o"), "".join(row + end for row in ordered), "open failed: {}", 2)


def _check_order(call: ProgramCall, given: Options, rows: list[str], keys: list[_Key], path: str) -> None:
    keys = keys if given.any("us") else [*keys, (str, "r" in given)]
    for number, (before, row) in enumerate(itertools.pairwise(rows), 2):
        differing = ((key(before) > key(row)) != backwards for key, backwards in keys if key(before) != key(row))
        if next(differing, "u" in given):
            call.status = 1
            if "C" not in given:
                call.warn(f"{path}:{number}: disorder: {row}")
            return


def _deliver(call: ProgramCall, path: str, text: str, wording: str = "{}", status: int = 1) -> None:
    try:
        call.save(path or "/dev/stdout", text)
    except OSError as error:
        if error.errno == errno.ENOSPC:
            wording = "write failed: {}" if call.name == "sort" else "write error"
        raise ProgramError(f"{wording.format(quote_odd(path))}: {error.strerror}", status) from None


@tool("uniq")
def uniq(call: ProgramCall) -> None:
    given = call.parse("cdDuifswz")
    path, output = [*call.operands(given, 0, 2), *["-", ""][len(given.operands) :]]
    skipped = re.compile(rf"(?:[ \t]*[^ \t]*){{{int(given.get('f', '0'))}}}.{{0,{int(given.get('s', '0'))}}}")
    width, end = int(given.get("w")) if "w" in given else None, "\0" if "z" in given else "\n"

    def key(line: str) -> str:
        text = skipped.sub("", line, count=1)[:width]
        return text.lower() if "i" in given else text

    if call.disk.is_dir(path):
        raise ProgramError(f"error reading {quote(path)}")
    shown = []
    for _, group in itertools.groupby(lines(call.input(path), end), key if given.any("fswi") else None):
        same = list(group)
        if not (given.any("dD") if len(same) == 1 else "u" in given):
            shown += same if "D" in given else [f"{len(same):7} {same[0]}" if "c" in given else same[0]]
    _deliver(call, output, "".join(row + end for row in shown))


@tool("comm")
def comm(call: ProgramCall) -> None:
    given = call.parse("123", "output-delimiter", "nocheck-order")
    sides = [lines(call.input(path)) for path in call.operands(given, 2, 2)]
    at, unpaired, disordered = [0, 0], False, set()

    def check(side: int) -> None:
        pair = sides[side][max(0, at[side] - 1) : at[side] + 1]
        pair = sides[side][-2:] if at[side] == len(sides[side]) else pair
        if unpaired and pair != sorted(pair) and side not in disordered and "nocheck-order" not in given:
            disordered.add(side)
            call.error(f"file {side + 1} is not in sorted order")

    while heads := [(sides[side][at[side]], side) for side in (0, 1) if at[side] < len(sides[side])]:
        line = min(heads)[0]
        holders = [side for text, side in heads if text == line]
        column = 3 if len(holders) == 2 else holders[0] + 1
        unpaired |= column != 3
        if str(column) not in given:
            indent = sum(str(before) not in given for before in range(1, column))
            call.print(given.get("output-delimiter", "\t") * indent + line)
        for side in holders:
            at[side] += 1
            check(side)
    if disordered:
        call.error("input is not in sorted order")


@tool("shuf")
def shuf(call: ProgramCall) -> None:
    given = call.parse("neio")
    if "i" in given:
        low, high = map(int, given.get("i").split("-"))
        population: Sequence[object] = range(low, high + 1)
    else:
        population = given.operands if "e" in given else lines(call.input((call.operands(given, 0, 1) or ["-"])[0]))
    count = min(len(population), int(given.get("n") or len(population)))
    call.session.spend(256 * count)
    _deliver(call, given.get("o"), "".join(f"{row}\n" for row in call.session.random().sample(population, count)))
