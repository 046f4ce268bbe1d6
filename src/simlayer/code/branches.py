"""The branches of `tools.py`. The file is instrumented once, so that a run can tell which of them it took."""

import ast
from importlib.util import decode_source
from typing import Any, Final

from msgspec import Struct

from simlayer.code.runner import CodeError

TRACE: Final = "__simlayer_trace__"  # the global whose `add` is called with each branch's number


class Branch(Struct, frozen=True):
    """A way that a run can go."""

    line: int
    kind: str  # function, true, false, loop, except or case
    function: str  # the innermost named one; empty outside any
    column: int | None = None  # where it begins, if it is an expression


def find_branches(source: bytes, file: str) -> list[Branch]:
    """The branches of a file, by their numbers. Nothing is run. Raises `CodeError`."""
    return instrument(source, file)[1]


def instrument(source: bytes, file: str) -> tuple[ast.Module, list[Branch]]:
    """The file's tree with a call of `TRACE.add` in each branch, and the branches. Raises `CodeError`."""
    marker = _Marker()
    try:
        return ast.fix_missing_locations(marker.visit(ast.parse(decode_source(source), file))), marker.branches
    except SyntaxError as error:
        _require_utf8(source, file)
        raise CodeError(file, error.lineno, f"{type(error).__name__}: {error.msg}") from None
    except (ValueError, RecursionError, MemoryError) as error:
        _require_utf8(source, file)
        raise CodeError(file, None, f"it cannot be read as Python: {error}") from None


def _require_utf8(source: bytes, file: str) -> None:
    try:
        source.replace(b"\0", b"\xff").decode()  # UTF-16 is full of zero bytes
    except UnicodeDecodeError as error:
        line = source.count(b"\n", 0, error.start) + 1
        raise CodeError(file, line, "this line is not in UTF-8; save the file as UTF-8") from None


class _Marker(ast.NodeTransformer):
    """Statements outside any function run once, when the file loads, so they have no branches."""

    def __init__(self) -> None:
        self.branches: list[Branch] = []
        self._function = ""

    def _mark(self, line: int, kind: str, column: int | None = None) -> ast.expr:
        self.branches.append(Branch(line, kind, self._function, column))
        add = ast.Attribute(ast.Name(TRACE, ast.Load()), "add", ast.Load())
        return ast.Call(add, [ast.Constant(len(self.branches) - 1)], [])

    def _mark_block(self, block: list[ast.stmt], line: int, kind: str) -> None:
        if self._function:
            block.insert(0, ast.Expr(self._mark(line, kind)))

    def _mark_value(self, value: ast.expr, kind: str) -> ast.expr:
        return ast.copy_location(ast.BoolOp(ast.Or(), [self._mark(value.lineno, kind, value.col_offset), value]), value)

    def visit_FunctionDef(self, node: Any) -> Any:
        outer, self._function = self._function, node.name
        mark = ast.Expr(self._mark(node.lineno, "function"))
        self.generic_visit(node)
        node.body.insert(0 if ast.get_docstring(node) is None else 1, mark)
        self._function = outer
        return node

    def visit_Lambda(self, node: Any) -> Any:
        self.generic_visit(node)
        node.body = self._mark_value(node.body, "function")
        return node

    def visit_If(self, node: Any) -> Any:
        self.generic_visit(node)
        self._mark_block(node.body, node.lineno, "true")
        self._mark_block(node.orelse, node.lineno, "false")
        return node

    def visit_IfExp(self, node: Any) -> Any:
        self.generic_visit(node)
        if self._function:
            node.body, node.orelse = self._mark_value(node.body, "true"), self._mark_value(node.orelse, "false")
        return node

    def visit_For(self, node: Any) -> Any:
        self.generic_visit(node)
        self._mark_block(node.body, node.lineno, "loop")
        return node

    visit_While = visit_For

    def visit_ExceptHandler(self, node: Any) -> Any:
        self.generic_visit(node)
        self._mark_block(node.body, node.lineno, "except")
        return node

    def visit_match_case(self, node: Any) -> Any:
        self.generic_visit(node)
        self._mark_block(node.body, node.pattern.lineno, "case")
        return node
