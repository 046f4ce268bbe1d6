"""Parsing Python that came from a user, an agent or a log, without the compiler's warnings on stderr."""

import ast
import threading
import warnings
from typing import Any

_NAME = "<simlayer input>"
_lock = threading.Lock()


def parse_expression(text: str) -> ast.expr:
    tree = _parse(text, "eval")
    assert isinstance(tree, ast.Expression)
    return tree.body


def parse_literal(text: str) -> Any:
    return ast.literal_eval(parse_expression(text.lstrip(" \t")))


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
    return tree
