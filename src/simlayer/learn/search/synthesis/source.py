"""Expressions as text: building them, and reading which parts of the state they use."""

import ast
import keyword
import re
from collections.abc import Iterable
from functools import lru_cache

from simlayer.core import jsontext
from simlayer.core.jsontext import Json
from simlayer.rules.expression import Expression, parse

_STRING = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_STATE_KEY = re.compile(rf"(?<![\w.])(?:state|before)\b(?:\.(\w+)|\[({_STRING})\])?|{_STRING}")


class _AnyName(frozenset[str]):
    def __contains__(self, name: object) -> bool:
        return True

    def __or__(self, names: object) -> "_AnyName":
        return self


ANY_NAME = _AnyName()


@lru_cache(maxsize=4096)
def compile_source(source: str) -> Expression:
    return Expression(source, ANY_NAME)


def literal(value: Json) -> str:
    return repr(jsontext.copy(value) if isinstance(value, dict | list) else value)


def field(source: str, key: str) -> str:
    plain = key.isascii() and key.isidentifier() and not keyword.iskeyword(key)
    return f"{source}.{key}" if plain else f"{source}[{key!r}]"


def rename_variable(source: str, old: str, new: str) -> str:
    """`source` with the variable `old` replaced by the expression `new`."""
    return re.sub(rf"{_STRING}|(?<![\w.])({old})\b", lambda found: new if found[1] else found[0], source)


def negation_of(test: str) -> str:
    """The opposite of a test. That of `a in b` is `a not in b`."""
    match parse(test):
        case ast.Compare(left=left, ops=[ast.In()], comparators=right):
            return ast.unparse(ast.Compare(left, [ast.NotIn()], right))
    return f"not ({test})"


def all_of(conditions: Iterable[str]) -> str:
    return " and ".join(dict.fromkeys(conditions))


def state_keys(source: str) -> set[str]:
    """The top-level keys of the state that `source` uses; "*" stands for all of them."""
    return {
        found[1] or (compile_source(found[2])({}) if found[2] else "*")
        for found in _STATE_KEY.finditer(source)
        if found[0][0] not in "'\""
    }
