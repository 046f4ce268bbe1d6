"""The line of `tools.py` at which a call was answered, worked out from the branches that it took. Nothing is run."""

import ast
from collections.abc import Iterable
from importlib.util import decode_source

from simlayer.code.branches import find_branches
from simlayer.code.runner import TOOLS_FILE, Definition, Result

Taken = set[tuple[int, str]]  # the line and kind of each branch


class ToolsFile:
    def __init__(self, source: bytes) -> None:
        self._branches, text = find_branches(source, TOOLS_FILE), decode_source(source)
        self.lines = text.removesuffix("\n").split("\n")
        self._functions = [node for node in ast.walk(ast.parse(text)) if isinstance(node, ast.FunctionDef)]

    def answering_line(self, tool: Definition, result: Result) -> int:
        """That of the `raise` behind an error, even in a helper, or of the tool's `return`; else of its definition."""
        taken = {(each.line, each.kind) for number, each in enumerate(self._branches) if number in result.branches}
        called = [each for each in self._functions if (each.lineno, "function") in taken]
        own = [each for each in called if any(d.lineno <= tool.line <= each.lineno for d in each.decorator_list)]
        raised = [end for each in own + called if isinstance(end := _ending(each.body, taken), ast.Raise)]
        if raised and result.is_error:
            return raised[0].lineno
        end = _ending(own[0].body, taken) if own else None
        return end.lineno if end else tool.line


def _ending(block: Iterable[ast.stmt], taken: Taken) -> ast.stmt | None:
    """The first `return` or `raise` on the branches that were taken."""
    for statement in block:
        if isinstance(statement, ast.Return | ast.Raise):
            return statement
        if end := _ending(_entered(statement, taken), taken):
            return end
    return None


def _entered(statement: ast.stmt, taken: Taken) -> list[ast.stmt]:
    line = statement.lineno
    match statement:
        case ast.If(body=body, orelse=orelse):
            return body * ((line, "true") in taken) + orelse * ((line, "false") in taken)
        case ast.For(body=body, orelse=orelse) | ast.While(body=body, orelse=orelse):
            return body * ((line, "loop") in taken) + orelse
        case ast.Try(body=body, handlers=handlers, orelse=orelse):
            return next((each.body for each in handlers if (each.lineno, "except") in taken), body + orelse)
        case ast.Match(cases=cases):
            return [inner for each in cases if (each.pattern.lineno, "case") in taken for inner in each.body]
        case ast.With(body=body):
            return body
    return []
