"""The functions that expressions may call. All are pure, and take and return JSON values.

`x.f(y)` is another spelling of `f(x, y)`, so `name.lower()` and `', '.join(names)` read as they do in Python.
"""

import ast
import fnmatch
import hashlib
import math
import operator
import posixpath
import random
import string
import uuid
from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from typing import Any

from simlayer.core import jsontext
from simlayer.core.jsontext import Json, JsonObject
from simlayer.core.overlay import read_in
from simlayer.core.python_text import parse_expression
from simlayer.rules import rows, styles
from simlayer.rules.limits import BUILT, ITEM, allow, bounded
from simlayer.rules.sql import sql
from simlayer.rules.sql_text import quoted, table

MAX_BITS = 100_000


def _limit(length: int, kind: Json) -> None:
    allow(length if isinstance(kind, str) else ITEM * length)


def _add(a: Json, b: Json) -> Json:
    if isinstance(a, str | list | tuple):
        _limit(len(a) + len(b), a)
    return a + b


def _multiply(a: Json, b: Json) -> Json:
    for sequence, times in ((a, b), (b, a)):
        if isinstance(sequence, list | tuple):  # repeated references would hide the true size from every limit
            raise TypeError("a list cannot be multiplied")
        if isinstance(sequence, str):
            _limit(len(sequence) * operator.index(times), sequence)
    if isinstance(a, int) and isinstance(b, int) and a.bit_length() + b.bit_length() > MAX_BITS:
        raise OverflowError("the product is too large")
    return a * b


def _power(a: Json, b: Json) -> Json:
    if isinstance(a, int) and isinstance(b, int) and b >= 0:
        if a.bit_length() * b > MAX_BITS:
            raise OverflowError("the power is too large")
        return a**b
    return math.pow(a, b)


def _remainder(a: Json, b: Json) -> Json:
    if isinstance(a, str):
        raise TypeError("% takes numbers")
    return a % b


def _contains(item: Json, container: Json) -> bool:
    if type(item) in BUILT:
        bounded(item)
    return item in container or (type(item) is int and isinstance(container, dict) and str(item) in container)


def _comparing(compare: Callable[[Json, Json], Any]) -> Callable[[Json, Json], Any]:
    return lambda a, b: compare(bounded(a) if type(a) in BUILT else a, b)


ARITHMETIC: dict[type[ast.AST], Callable[..., Any]] = {
    ast.Add: _add,
    ast.Sub: operator.sub,
    ast.Mult: _multiply,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: _remainder,
    ast.Pow: _power,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}

COMPARISONS: dict[type[ast.AST], Callable[[Json, Json], Any]] = {
    ast.Eq: _comparing(operator.eq),
    ast.NotEq: _comparing(operator.ne),
    ast.Lt: _comparing(operator.lt),
    ast.LtE: _comparing(operator.le),
    ast.Gt: _comparing(operator.gt),
    ast.GtE: _comparing(operator.ge),
    ast.In: _contains,
    ast.NotIn: lambda item, container: not _contains(item, container),
    ast.Is: operator.is_,
    ast.IsNot: operator.is_not,
}


def as_text(value: Json) -> str:
    """How a value reads inside text: a string as it is, anything else as JSON."""
    return value if isinstance(value, str) else styles.render(bounded(value), "spaced")


def calculate(text: str) -> float:
    """The value of arithmetic written as text."""

    def value(node: ast.expr) -> Any:
        match node:
            case ast.Constant(value=int() | float() as number):
                return number
            case ast.UnaryOp(op=op, operand=operand) if type(op) in ARITHMETIC:
                return ARITHMETIC[type(op)](value(operand))
            case ast.BinOp(left=left, op=op, right=right) if type(op) in ARITHMETIC:
                return ARITHMETIC[type(op)](value(left), value(right))
        raise ValueError(f"{text!r} is not arithmetic")

    try:
        result: float = value(parse_expression(str.strip(text)))
    except (SyntaxError, RecursionError, MemoryError):
        raise ValueError(f"{text!r} is not arithmetic") from None
    return result


def _position(items: list[Json], field: str, value: Json) -> int:
    for index, item in enumerate(items):
        if isinstance(item, dict) and field in item and item[field] == value:
            return index
    raise LookupError(f"no item has {field} = {value!r}")


def _mentions(value: Json, text: str) -> bool:
    needle, pending = str.lower(text), [value]
    while pending:
        if isinstance(part := pending.pop(), str):
            if needle in part.lower():
                return True
        elif isinstance(part, dict | list):
            pending += part.values() if isinstance(part, dict) else part
    return False


def _group(pairs: Iterable[tuple[str, Json]]) -> JsonObject:
    groups: JsonObject = {}
    for key, value in pairs:
        groups.setdefault(key, []).append(value)
    return groups


def _flatten(lists: list[list[Json]]) -> list[Json]:
    _limit(sum(map(len, lists)), lists)
    return [item for items in lists for item in items]


def _range(*bounds: int) -> list[int]:
    _limit(len(range(*bounds)), bounds)
    return list(range(*bounds))


def _join(separator: str, items: Iterable[Json]) -> str:
    parts = [as_text(item) for item in items]
    _limit(sum(map(len, parts)) + len(separator) * len(parts), "")
    return str.join(separator, parts)


def _replace(text: str, old: str, new: str, count: int = -1) -> str:
    _limit(len(text) + str.count(text, old) * len(new), "")
    return text.replace(old, new, count)


def _token(noise: str, pattern: str) -> str:
    alphabets = {
        "9": string.digits,
        "1": string.digits[1:],
        "f": "0123456789abcdef",
        "a": string.ascii_lowercase,
        "A": string.ascii_uppercase,
        "z": string.ascii_lowercase + string.digits,
        "Z": string.ascii_uppercase + string.digits,
        "*": string.ascii_letters + string.digits,
    }
    chance = random.Random(f"{noise} {pattern}")
    return "".join(chance.choice(alphabets.get(mark, mark)) for mark in pattern)


def _time(seconds: float, layout: str = "%Y-%m-%dT%H:%M:%SZ") -> str:
    try:
        moment = datetime.fromtimestamp(seconds, UTC)
    except OSError:  # the C library's refusal, as of a time in nanoseconds
        raise ValueError(f"{seconds} is not a time in seconds since 1970") from None
    return moment.strftime(layout.replace("%L", f"{moment.microsecond // 1000:03}"))


def _parse(text: str) -> Json:
    return jsontext.loads(str.strip(text))


QUERY_FUNCTIONS: dict[str, Callable[..., Json]] = {
    "where": rows.where,
    "where_each": rows.where_each,
    "order_by": rows.order_by,
    "group_by": rows.group_by,
    "numbers": rows.numbers,
    "seconds": rows.seconds,
}

FUNCTIONS: dict[str, Callable[..., Json]] = {
    # numbers
    "abs": abs,
    "bool": bool,
    "calculate": calculate,
    "float": float,
    "int": int,
    "max": max,
    "min": min,
    "round": lambda number, digits=None: round(number, None if digits is None else max(-400, min(digits, 400))),
    "sum": lambda numbers: sum(numbers),
    "fixed": lambda number, digits: f"{number:.{min(operator.index(digits), 100)}f}",
    # lists
    "all": all,
    "any": any,
    "len": len,
    "range": _range,
    "enumerate": lambda items, start=0: [[index, item] for index, item in enumerate(items, start)],
    "reversed": lambda items: list(reversed(items)),
    "sorted": lambda items: sorted(items),
    "sort_by": lambda items, field, reverse=False: sorted(items, key=lambda item: item[field], reverse=reverse),
    "unique": lambda items: list({jsontext.canonical(item): item for item in items}.values()),
    "flatten": _flatten,
    "pluck": lambda items, field: [item[field] for item in items if isinstance(item, dict) and field in item],
    "position": _position,
    "find": lambda items, field, value: items[_position(items, field, value)],
    # queries
    **QUERY_FUNCTIONS,
    # objects
    "get": lambda value, key, default=None: read_in(value, (key,), default),
    "keys": lambda fields: list(dict.keys(fields)),
    "values": lambda fields: list(dict.values(fields)),
    "items": lambda fields: [list(pair) for pair in dict.items(fields)],
    "pick": lambda fields, *names: {name: fields[name] for name in names if name in fields},
    "omit": lambda fields, *names: {name: value for name, value in dict.items(fields) if name not in names},
    "given": lambda fields: {name: value for name, value in dict.items(fields) if value is not None},
    "group": _group,
    "dict": lambda pairs: {as_text(key): value for key, value in pairs},
    # text
    "str": as_text,
    "json": styles.render,
    "parse": _parse,
    "join": _join,
    "replace": _replace,
    "mentions": _mentions,
    "glob": fnmatch.fnmatchcase,
    "zfill": lambda value, width: as_text(value).zfill(min(width, 1000)),
    "basename": posixpath.basename,
    "dirname": posixpath.dirname,
    **{
        name: getattr(str, name)
        for name in ("lower", "upper", "title", "strip", "split", "startswith", "endswith", "removeprefix", "count")
    },
    # SQL
    "sql": sql,
    "sql_name": quoted,
    "table": table,
    # generated values
    "time": _time,
    "token": _token,
    "uuid": lambda noise: str(uuid.UUID(bytes=hashlib.sha256(str.encode(noise)).digest()[:16], version=4)),
}

# Functions that look no deeper than their first argument's own items, so its full size does not matter.
SHALLOW = frozenset(
    (
        *("all", "any", "bool", "enumerate", "find", "flatten", "get", "given", "items"),
        *("keys", "len", "omit", "pick", "pluck", "position", "reversed", "sum", "values"),
        *QUERY_FUNCTIONS,
    )
)
# Functions that return a part of what they were given, and build nothing.
SELECTING = frozenset(("find", "get", "max", "min"))
