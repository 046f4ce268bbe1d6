"""tr, which works on bytes."""

import re
import string
from typing import Final

from simlayer.domains.terminal.shell.call import ProgramCall, ProgramError, tool
from simlayer.domains.terminal.shell.options import Options, UsageError
from simlayer.domains.terminal.shell.outcome import CannotRun
from simlayer.domains.terminal.shell.text import ENDLESS, to_bytes, to_text, unescape

_CLASSES: Final = {
    "alpha": string.ascii_uppercase + string.ascii_lowercase,
    "alnum": string.digits + string.ascii_uppercase + string.ascii_lowercase,
    "digit": string.digits,
    "upper": string.ascii_uppercase,
    "lower": string.ascii_lowercase,
    "space": "\t\n\v\f\r ",
    "blank": "\t ",
    "punct": string.punctuation,
    "xdigit": "0123456789ABCDEFabcdef",
    "print": "".join(map(chr, range(32, 127))),
    "graph": "".join(map(chr, range(33, 127))),
    "cntrl": "".join(map(chr, (*range(32), 127))),
}
_NOT_SIMULATED: Final = re.compile(r"\[=.+=\]|\\[4-7][0-7]{2}|\\\Z|\*\d{4,}\]")
_CHAR: Final = r"(\\[0-7]{1,3}|\\.|.)"
_MEMBER: Final = re.compile(rf"\[:(\w+):\]|\[{_CHAR}\*(\d{{0,3}})\]|{_CHAR}(?:-{_CHAR})?", re.DOTALL)


def _char(text: str) -> bytes:
    value = unescape(text)
    return to_bytes(value[-1] if value.startswith("\\") else value)


def _members(call: ProgramCall, text: str, length: int | None = None) -> bytes:
    """`length` is that of the first set, up to which a `[c*]` fills the second."""
    if _NOT_SIMULATED.search(re.sub(r"\\\\", "", text)):
        raise CannotRun(f"tr with {text!r}")
    found, filler, place = b"", b"", 0
    for name, repeated, count, low, high in _MEMBER.findall(text):
        if name and name not in _CLASSES:
            raise ProgramError(f"invalid character class {call.cite(name)}")
        if high and _char(high) < _char(low):
            raise ProgramError(f"range-endpoints of '{low}-{high}' are in reverse collating sequence order")
        if name:
            found += _CLASSES[name].encode()
        elif high:
            found += bytes(range(_char(low)[-1], _char(high)[0] + 1))
        elif not repeated:
            found += _char(low)
        elif times := int(count or "0", 8 if count.startswith("0") else 10):
            found += _char(repeated) * times
        elif length is None or filler:
            raise CannotRun("tr with [c*] there")
        else:
            filler, place = _char(repeated), len(found)
    return found[:place] + filler * ((length or 0) - len(found)) + found[place:]


def _check_classes(call: ProgramCall, first: str, second: str, members: bytes, *, complement: bool) -> None:
    """When translating, GNU's takes classes in few places, and has a complaint for each of the others."""
    if complement and "[:" in first and len(set(members)) > 1:
        raise CannotRun("tr from the complement of a class")
    cases = {len(_members(call, first[: m.start()])) for m in re.finditer(r"\[:(?:upper|lower):\]", first)}
    for found in re.finditer(r"\[:(\w+):\]", second):
        if (
            complement
            or found[1] not in ("upper", "lower")
            or len(_members(call, second[: found.start()])) not in cases
        ):
            raise CannotRun(f"tr to {found[0]}")
    if second.endswith(":]") and len(_members(call, first)) > len(members):
        raise CannotRun("tr to a class that is too short")


def _check_count(call: ProgramCall, given: Options) -> None:
    sets, both = given.operands, "d" in given and "s" in given
    if len(sets) == 1 and (both or not given.any("ds")):
        when = "both deleting and squeezing repeats" if both else "translating"
        raise UsageError(f"missing operand after {call.cite(sets[0])}\nTwo strings must be given when {when}.")
    if len(sets) == 2 and "d" in given and not both:
        only = "Only one string may be given when deleting without squeezing repeats."
        raise UsageError(f"extra operand {call.cite(sets[1])}\n{only}")
    call.operands(given, 1, 2)


@tool("tr")
def tr(call: ProgramCall) -> None:
    given = call.parse("cdst", mixed=False)
    _check_count(call, given)
    sets = [_members(call, given.operands[0])]
    if "c" in given:
        sets[0] = bytes(byte for byte in range(256) if byte not in sets[0])
    sets += [_members(call, text, None if "d" in given else len(sets[0])) for text in given.operands[1:]]
    if len(sets) == 2 and "d" not in given:
        _check_classes(call, given.operands[0], given.operands[1], sets[1], complement="c" in given)
    text = call.read("-", prefix=0)
    data = to_bytes(text.removesuffix(ENDLESS))
    if "d" in given:
        data = data.translate(None, sets[0])
    elif len(sets) == 2:
        if not sets[1] and "t" not in given:
            raise ProgramError("when not truncating set1, string2 must be non-empty")
        old = sets[0][: len(sets[1])] if "t" in given else sets[0]
        data = data.translate(bytes.maketrans(old, sets[1].ljust(len(old), sets[1][-1:] or b" ")[: len(old)]))
    if "s" in given and sets[-1]:
        data = re.sub(b"([" + re.escape(sets[-1]) + rb"])\1+", rb"\1", data)
    call.write(to_text(data) + ENDLESS * text.endswith(ENDLESS))
