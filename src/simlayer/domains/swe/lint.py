"""The check with which SWE-agent refuses an edit of a Python file: flake8's syntax errors and undefined names."""

import ast
import builtins
import symtable
import warnings
from collections.abc import Iterator
from typing import Final

from simlayer.domains.swe.lines import Lines

_ALWAYS: Final = frozenset((*dir(builtins), "__file__", "__path__", "__builtins__", "__module__", "__qualname__"))
_BEFORE, _AFTER = 30, 12  # how many lines around an edit are tried, in a file that is known in part


def new_errors(old: Lines, new: Lines, start: int, stop: int) -> list[str]:
    """What is wrong with `new` but not with `old`, of which the lines from `start` to `stop` were replaced."""
    if old.whole and new.whole:
        before = _errors(old.text())
        return [error for error in _errors(new.text()) if error not in before]
    for first, last in _fragments(old, start, stop):
        lines = old.known(first, last)
        opening = "if 1:\n" if lines[0][:1].isspace() else ""
        if not _syntax_error(opening + "\n".join(lines)):
            error = _syntax_error(opening + "\n".join(new.known(first, last + new.span - old.span)))
            return [error] if error else []
    return []


def _fragments(lines: Lines, start: int, stop: int) -> Iterator[tuple[int, int]]:
    """Known stretches around an edit, longest first. One that parses can tell whether the edit does."""
    for at, run in lines.runs():
        if at <= start and stop <= at + len(run):
            for first in range(max(at, start - _BEFORE), min(start + 1, at + len(run))):
                if run[first - at].strip()[:1] not in ("", "#"):
                    ends = range(min(at + len(run), stop + _AFTER), max(stop - 1, first), -1)
                    yield from ((first, last) for last in ends)


def _errors(source: str) -> list[str]:
    if error := _syntax_error(source):
        return [error]
    with warnings.catch_warnings(action="ignore"):
        try:
            nodes, top = list(ast.walk(ast.parse(source))), symtable.symtable(source, "<edit>", "exec")
        except (SyntaxError, RecursionError):
            return []
    if any(isinstance(node, ast.alias) and node.name == "*" for node in nodes):
        return []
    symbols = [symbol for symbol in _symbols(top) if symbol.is_global()]
    defined = {s.get_name() for s in symbols if s.is_assigned() or s.is_imported() or s.is_namespace()}
    undefined = {symbol.get_name() for symbol in symbols} - defined - _ALWAYS
    uses = sorted((n.lineno, n.col_offset, n.id) for n in nodes if isinstance(n, ast.Name) and n.id in undefined)
    return [f"F821 undefined name '{name}'" for *_, name in uses]


def _symbols(table: symtable.SymbolTable) -> Iterator[symtable.Symbol]:
    yield from table.get_symbols()
    for child in table.get_children():
        yield from _symbols(child)


def _syntax_error(source: str) -> str | None:
    with warnings.catch_warnings(action="ignore"):
        try:
            ast.parse(source)
        except SyntaxError as error:
            return f"E999 {type(error).__name__}: {error.msg}"
        except (ValueError, RecursionError, MemoryError):
            return None
    return None
