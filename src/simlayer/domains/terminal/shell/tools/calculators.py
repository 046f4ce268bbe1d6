"""expr, and the arithmetic of bc."""

import ast
import math
import operator
import re
import textwrap
from collections.abc import Callable, Mapping
from fractions import Fraction
from typing import Any, Final

from simlayer.domains.terminal.shell.call import ProgramCall, ProgramError, tool
from simlayer.domains.terminal.shell.options import UsageError
from simlayer.domains.terminal.shell.outcome import CannotRun
from simlayer.domains.terminal.shell.patterns import compile_pattern

_COMPARISONS: Final[dict[str, Callable[[Any, Any], bool]]] = {
    "<": operator.lt,
    "<=": operator.le,
    "=": operator.eq,
    "==": operator.eq,
    "!=": operator.ne,
    ">=": operator.ge,
    ">": operator.gt,
}
_LEVELS: Final = (("|",), ("&",), tuple(_COMPARISONS), ("+", "-"), ("*", "/", "%"), (":",))
_ARITIES: Final = {"length": 1, "match": 2, "index": 2, "substr": 3}
_BC_COMPARISONS: Final = {ast.Lt: "<", ast.LtE: "<=", ast.Eq: "==", ast.NotEq: "!=", ast.GtE: ">=", ast.Gt: ">"}
_MOST_DIGITS: Final = 2000

_Number = tuple[Fraction, int]  # with its number of decimal places


@tool("expr")
def expr(call: ProgramCall) -> None:
    if not (words := list(call.args)):
        raise UsageError("missing operand")
    value = _expression(call, words, 0)
    if words:
        raise ProgramError(f"syntax error: unexpected argument {call.cite(words[0])}", 2)
    call.print(value)
    call.status = int(_is_null(value))


def _is_null(value: str) -> bool:
    return re.fullmatch(r"(-?0+)?", value) is not None


def _expression(call: ProgramCall, words: list[str], level: int) -> str:
    if level < len(_LEVELS):
        value = _expression(call, words, level + 1)
        while words and words[0] in _LEVELS[level]:
            value = _operate(words.pop(0), value, _expression(call, words, level + 1))
        return value
    if not words:
        raise ProgramError(f"syntax error: missing argument after {call.cite(call.args[-1])}", 2)
    if (word := words.pop(0)) == "(":
        value = _expression(call, words, 0)
        words.remove(")")
        return value
    if word not in _ARITIES:
        return word
    text, *rest = (_expression(call, words, level) for _ in range(_ARITIES[word]))
    if word == "substr":
        return text[int(rest[0]) - 1 :][: int(rest[1])] if int(rest[0]) > 0 else ""
    if word == "index":
        return str(next((at for at, char in enumerate(text, 1) if char in rest[0]), 0))
    return _operate(":", text, rest[0]) if rest else str(len(text))


def _operate(symbol: str, left: str, right: str) -> str:
    if symbol == "|":
        return next((value for value in (left, right) if not _is_null(value)), "0")
    if symbol == "&":
        return "0" if _is_null(left) or _is_null(right) else left
    if symbol == ":":
        match = (pattern := compile_pattern(right)).match(left)
        return (match and match[1]) or "" if pattern.groups else str(match.end() if match else 0)
    numeric = all(re.fullmatch(r"-?\d+", value) for value in (left, right))
    if symbol in _COMPARISONS:
        return str(int(_COMPARISONS[symbol](*((int(left), int(right)) if numeric else (left, right)))))
    if not numeric:
        raise ProgramError("non-integer argument", 2)
    a, b = int(left), int(right)
    if symbol in "/%" and b == 0:
        raise ProgramError("division by zero", 2)
    quotient = int(Fraction(a, b or 1))
    return str({"+": a + b, "-": a - b, "*": a * b, "/": quotient, "%": a - quotient * b}[symbol])


@tool("bc")
def bc(call: ProgramCall) -> None:
    if set(call.args) - {"-l", "-q"}:
        raise CannotRun("bc with these arguments")
    names: dict[str, _Number] = {"scale": (Fraction(20 * ("-l" in call.args)), 0)}
    for statement in filter(str.strip, re.split("[;\n]", call.read("-"))):
        match = re.fullmatch(r"\s*(?:(?![io]base)([a-z]+) *=(?!=))?([-+*/%^()<>=!. a-z\d]+)", statement)
        if match is None or "**" in statement or re.search(r"-[\d.]+ *\^", statement):
            raise CannotRun(f"bc's {statement!r}")
        try:
            source = re.sub(r"[\d.]+", r'"\g<0>"', match[2].strip().replace("^", "**"))  # as text, to keep the places
            number = _evaluate(ast.parse(source, mode="eval").body, names)
        except SyntaxError:
            raise CannotRun(f"bc's {statement!r}") from None
        if match[1]:
            names[match[1]] = number
        else:
            call.print("\\\n".join(textwrap.wrap(_written(*number), 68, break_on_hyphens=False)))


def _written(value: Fraction, places: int) -> str:
    digits = str(abs(int(value * 10**places))).zfill(places)
    return "-" * (value < 0) + (f"{digits[:-places]}.{digits[-places:]}" if places else digits) if value else "0"


def _truncated(value: Fraction, places: int) -> _Number:
    if places > _MOST_DIGITS or value.numerator.bit_length() > 8 * _MOST_DIGITS:
        raise CannotRun("bc with so many digits")
    return Fraction(int(value * 10**places), 10**places), places


def _evaluate(node: ast.expr, names: Mapping[str, _Number]) -> _Number:
    scale = int(names["scale"][0])
    match node:
        case ast.Constant(str(text)):
            return Fraction(text), len(text.partition(".")[2])
        case ast.Name(name):
            return names[name]
        case ast.UnaryOp(ast.USub(), operand):
            value, places = _evaluate(operand, names)
            return -value, places
        case ast.Call(ast.Name("sqrt"), [operand]):
            value, places = _evaluate(operand, names)
            _, places = _truncated(value, max(scale, places))
            return Fraction(math.isqrt(int(value * 100**places)), 10**places), places
        case ast.Compare(left, [sign], [right]):
            compare = _COMPARISONS[_BC_COMPARISONS[type(sign)]]
            return Fraction(compare(_evaluate(left, names)[0], _evaluate(right, names)[0])), 0
        case ast.BinOp(left, operation, right):
            return _truncated(*_arithmetic(operation, _evaluate(left, names), _evaluate(right, names), scale))
    raise CannotRun("this expression of bc")


def _arithmetic(operation: ast.operator, left: _Number, right: _Number, scale: int) -> _Number:
    (a, a_places), (b, b_places) = left, right
    match operation:
        case ast.Add() | ast.Sub():
            return (a + b if isinstance(operation, ast.Add) else a - b), max(a_places, b_places)
        case ast.Mult():
            return a * b, min(a_places + b_places, max(scale, a_places, b_places))
        case ast.Div():
            return a / b, scale
        case ast.Mod():
            return a - _truncated(a / b, scale)[0] * b, max(scale + b_places, a_places)
        case ast.Pow() if not b_places and abs(b) <= _MOST_DIGITS:
            return a ** int(b), scale if b < 0 else min(a_places * int(b), max(scale, a_places))
    raise CannotRun("this expression of bc")
