"""Spelling expressions, and running them on examples."""

import ast
import keyword
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache, reduce

from simlayer.core.jsontext import Json
from simlayer.core.state import ABSENT, KeyPath, get_in
from simlayer.rules.expression import MISMATCH, BadExpression, Expression, Scope, parse
from simlayer.rules.limits import LimitExceeded

FAILED = object()  # the value of an expression that does not fit the data


def field(source: str, key: str | int) -> str:
    return f"{source}.{key}" if is_name(key) else f"{source}[{key!r}]"


def path_source(root: str, path: KeyPath) -> str:
    return reduce(field, path, root)


def optional_source(root: str, path: KeyPath, default: Json = None) -> str:
    """As `path_source`, giving `default` where the path is missing."""
    for key in path[:-1]:
        root = f"get({root}, {key!r})"
    return f"get({root}, {path[-1]!r}{'' if default is None else ', ' + literal(default)})"


def is_name(key: str | int) -> bool:
    return isinstance(key, str) and key.isidentifier() and key.isascii() and not keyword.iskeyword(key)


def literal(value: Json) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{name!r}: {literal(item)}" for name, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(literal, value)) + "]"
    if isinstance(value, float) and value - value != 0:
        return f"float('{value}')"
    return {None: "null", True: "true", False: "false"}[value] if value is None or type(value) is bool else repr(value)


def joined_source(parts: Sequence[str]) -> str:
    """A key of several parts, as the state spells it."""
    return parts[0] if len(parts) == 1 else f"join('/', [{', '.join(parts)}])"


def names_source(names: Sequence[str]) -> str:
    return ", ".join(map(repr, names))


def hole(source: str) -> str:
    return f"${{{source}}}"


def all_of(tests: Iterable[str | None]) -> str | None:
    """The tests joined by `and`, each once; `None` if there are none."""
    parts = dict.fromkeys(part for test in tests if test for part in _conjuncts(test))
    return "false" if "false" in parts else " and ".join(parts) or None


@lru_cache(maxsize=16_384)
def _conjuncts(test: str) -> list[str]:
    match parse(test):
        case ast.BoolOp(op=ast.And(), values=values):
            return [part for value in values for part in _conjuncts(ast.unparse(value))]
        case ast.BoolOp() | ast.IfExp():
            return [f"({test})"]
    return [test]


def negation_of(test: str) -> str:
    """The opposite of a test. That of `a in b` is `a not in b`."""
    match parse(test):
        case ast.Compare(left=left, ops=[ast.In()], comparators=right):
            return ast.unparse(ast.Compare(left, [ast.NotIn()], right))
    return f"not ({test})"


def bits(flags: Iterable[object]) -> int:
    """The examples in which something holds, as the bits of an integer."""
    return int("".join(["1" if flag else "0" for flag in flags])[::-1] or "0", 2)


def fields_of(value: Json, path: KeyPath = (), depth: int = 3) -> Iterator[tuple[KeyPath, Json]]:
    """Each field of an object and of the objects inside it, with its path. Lists are not entered."""
    if isinstance(value, dict) and depth:
        for name, item in value.items():
            yield (*path, name), item
            yield from fields_of(item, (*path, name), depth - 1)


def scalar_at(value: Json, path: KeyPath) -> str | int | None:
    """What is at a path, if it could be part of a key."""
    found = get_in(value, path)
    return found if type(found) in (str, int) else None


def same(a: Json, b: Json) -> bool:
    """Equality as JSON has it, where `true` is not 1."""
    return a is b or (a == b and (type(a) is type(b) or isinstance(a, dict | list))) or (a != a and b != b)


def run(source: str, scope: Scope) -> Json:
    """The value of an expression; `ABSENT` for the empty one, and `FAILED` where it does not fit the data."""
    if not source:
        return ABSENT
    try:
        return _compiled(source, tuple(scope))(scope)
    except (*MISMATCH, BadExpression, LimitExceeded):
        return FAILED


def value_of(source: str, scope: Scope) -> Json:
    """As `run`, with `None` where the expression does not fit the data."""
    return None if (value := run(source, scope)) is FAILED else value


@lru_cache(maxsize=16_384)
def _compiled(source: str, names: tuple[str, ...]) -> Expression:
    return Expression(source, names)


def substituted(source: str, name: str, replacement: str | None) -> str:
    """`source` with an expression in place of a variable. Literal text is left alone."""
    if replacement is None:
        return source
    return re.sub(
        rf"""('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")|(?<![\w.]){name}\b""", lambda m: m[1] or replacement, source
    )
