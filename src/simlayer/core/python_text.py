"""Parsing Python that came from a user, an agent or a log, without the compiler's warnings on stderr."""

import ast
import threading
import warnings
from typing import Any

_NAME = "<simlayer input>"
_MOST_BITS = 14_280  # the 4,300 decimal digits that Python allows
_lock = threading.Lock()


def parse_expression(text: str) -> ast.expr:
    tree = _parse(text, "eval")
    assert isinstance(tree, ast.Expression)
    return tree.body


def parse_literal(text: str) -> Any:
    return literal_value(parse_expression(text.lstrip(" \t")))


def literal_value(tree: ast.expr) -> Any:
    try:
        return ast.literal_eval(tree)
    except OverflowError as error:  # of a large integer plus an imaginary number
        raise ValueError(str(error)) from None


def parse_statements(text: str) -> list[ast.stmt]:
    tree = _parse(text, "exec")
    assert isinstance(tree, ast.Module)
    return tree.body


def _parse(text: str, mode: str) -> ast.AST:
    # `catch_warnings` swaps the filters of the whole process, and two threads can leave them swapped. This filter
    # matches only text parsed here. It is put first each time, because the program may have added others since.
    with _lock:
        warnings.filterwarnings("ignore", module=_NAME)
        tree: ast.AST = ast.parse(text, _NAME, mode)
    # Python refuses a decimal that is too long to print again, but takes the same number in hex, octal or binary.
    for node in ast.walk(tree) if len(text) > _MOST_BITS // 4 else ():
        if isinstance(node, ast.Constant) and type(node.value) is int and node.value.bit_length() > _MOST_BITS:
            raise SyntaxError("a number has too many digits")
    return tree
