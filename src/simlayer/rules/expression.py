"""Expressions: Python's, without side effects.

A tree is checked and rewritten when its world loads, and `compiler.py` compiles it on its first use. `a.b` becomes
`a["b"]` and `a.f(b)` becomes `f(a, b)`, so evaluation never reaches a Python attribute: it sees JSON values and the
functions in `functions.py`, and nothing else.
"""

import ast
from collections.abc import Callable, Collection

from simlayer.core.errors import suggest
from simlayer.core.jsontext import Json
from simlayer.core.lazy import lazy
from simlayer.core.python_text import parse_expression
from simlayer.core.state import KeyPath
from simlayer.rules.compiler import Compiled, compile_tree
from simlayer.rules.functions import ARITHMETIC, COMPARISONS, FUNCTIONS
from simlayer.rules.limits import bounded, this_thread

Scope = dict[str, Json]

# What an expression raises when the data is not as it expects. A rule that meets one does not apply.
MISMATCH = (LookupError, TypeError, ValueError, ArithmeticError, AttributeError)

_LITERALS = {"true": True, "false": False, "null": None}
_PLAIN_NODES = (
    *(ast.BinOp, ast.UnaryOp, ast.BoolOp, ast.Compare, ast.IfExp, ast.Slice, ast.keyword),
    *(ast.Dict, ast.List, ast.Tuple, ast.And, ast.Or, ast.Not, ast.Load, *ARITHMETIC, *COMPARISONS),
)


class BadExpression(Exception):
    """The text of an expression or template is wrong, whatever the data."""


class Evaluable:
    """An expression or a template. Calling it with a scope gives its value, or raises `MISMATCH` or `LimitExceeded`.

    Attributes:
        uses: The variables that it reads.
    """

    uses: frozenset[str]

    def compile(self) -> Compiled:
        raise NotImplementedError

    @lazy
    def run(self) -> Compiled:
        """The function that gives its value, for a caller that holds the budget."""
        return self.compile()

    def __call__(self, scope: Scope) -> Json:
        budget = this_thread.budget
        if not budget.held:
            budget.spent = budget.loops = 0
        return self.run(scope)

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "run"}  # a closure cannot be pickled


class Expression(Evaluable):
    """A checked expression.

    Args:
        source: Its text.
        names: The variables that it may use.

    Attributes:
        tree: Its syntax tree, as rewritten.

    Raises:
        BadExpression: The text is not in the language, or names an unknown variable or function.
    """

    def __init__(self, source: str, names: Collection[str]) -> None:
        self.source = source.strip()
        checker = _Checker(names)
        try:
            self.tree: ast.expr = checker.visit(parse(source))
        except RecursionError:
            raise BadExpression("the expression is nested too deeply") from None
        self.uses = frozenset(checker.used)

    def compile(self) -> Compiled:
        return compile_tree(self.tree)


def parse(source: str) -> ast.expr:
    try:
        # The brackets let an expression run over several lines.
        return parse_expression(f"({source.strip()}\n)" if source.strip() else "")
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        cause = error.msg if isinstance(error, SyntaxError) else "it is too long or too deep"
        raise BadExpression(f"cannot read the expression {source.strip()[:200]!r}: {cause}") from None


def evaluate(tree: ast.expr, scope: Scope) -> Json:
    """The value of a part of an `Expression`'s tree. It is compiled anew each time."""
    with this_thread.budget:
        return compile_tree(tree)(scope)


def loops_run() -> int:
    """How many items the last expression or rule in this thread looped over."""
    return this_thread.budget.loops


def split_path(tree: ast.expr) -> tuple[str, list[ast.expr]] | None:
    """The variable and the keys of a tree such as `state.items[args.id]`; `None` for any other tree."""
    match tree:
        case ast.Name(id=name):
            return name, []
        case ast.Subscript(value=container, slice=key) if not isinstance(key, ast.Slice):
            pass
        case ast.Call(func=ast.Name(id="find"), args=[container, _, _] as arguments):
            key = ast.Call(ast.Name("position"), arguments, [])
        case _:
            return None
    start = split_path(container)
    return None if start is None else (start[0], [*start[1], key])


def compile_path(keys: list[ast.expr]) -> Callable[[Scope], KeyPath]:
    """A function that works out the keys that `split_path` found. It raises `TypeError` for what cannot be a key."""
    parts = list(map(compile_tree, keys))

    def run(scope: Scope) -> KeyPath:
        path = tuple([part(scope) for part in parts])
        for key in path:
            if type(key) is not str and type(key) is not int:
                raise TypeError(f"{bounded(key)!r} cannot be a key")
        return path

    return run


class _Checker(ast.NodeTransformer):
    def __init__(self, names: Collection[str]) -> None:
        self.names = names
        self.bound: list[str] = []
        self.used: set[str] = set()

    def generic_visit(self, node: ast.AST) -> ast.AST:
        if not isinstance(node, _PLAIN_NODES):
            raise BadExpression(f"{ast.unparse(node) or type(node).__name__!r} is not available in expressions")
        return super().generic_visit(node)

    def visit_Constant(self, node: ast.Constant) -> ast.AST:
        if not isinstance(node.value, str | int | float | None):
            raise BadExpression(f"{ast.unparse(node)} is not a JSON value")
        return node

    def visit_Name(self, node: ast.Name) -> ast.AST:
        if node.id in self.bound:
            return node
        if node.id in _LITERALS:
            return ast.Constant(_LITERALS[node.id])
        if node.id not in self.names:
            raise BadExpression(f"unknown name {node.id!r}; {suggest(node.id, self.names)}")
        self.used.add(node.id)
        return node

    def visit_Subscript(self, node: ast.Subscript) -> ast.AST:
        return ast.Subscript(self.visit(node.value), self.visit(node.slice), node.ctx)

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        return ast.Subscript(self.visit(node.value), ast.Constant(node.attr), node.ctx)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        match node.func:
            case ast.Attribute(value=owner, attr=name):
                arguments = [owner, *node.args]
            case ast.Name(id=name):
                arguments = node.args
            case _:
                raise BadExpression("only a function's name can be called")
        if name not in FUNCTIONS:
            raise BadExpression(f"unknown function {name!r}; {suggest(name, FUNCTIONS)}")
        return ast.Call(ast.Name(name), [self.visit(a) for a in arguments], [self.visit(k) for k in node.keywords])

    def _visit_loop(self, node: ast.ListComp | ast.GeneratorExp | ast.DictComp) -> ast.AST:
        outside = len(self.bound)
        for loop in node.generators:
            targets = loop.target.elts if isinstance(loop.target, ast.Tuple) else [loop.target]
            if loop.is_async or not all(isinstance(target, ast.Name) for target in targets):
                raise BadExpression("a loop binds plain names: `for x in ...` or `for k, v in ...`")
            loop.iter = self.visit(loop.iter)
            self.bound += [target.id for target in targets if isinstance(target, ast.Name)]
            tests = [self.visit(test) for test in loop.ifs]
            loop.ifs = [part for test in tests for part in _conjuncts(test)]
        if isinstance(node, ast.DictComp):
            node.key, node.value = self.visit(node.key), self.visit(node.value)
        else:
            node.elt = self.visit(node.elt)
        del self.bound[outside:]
        return node

    visit_ListComp = visit_GeneratorExp = visit_DictComp = _visit_loop


def _conjuncts(test: ast.expr) -> list[ast.expr]:
    return test.values if isinstance(test, ast.BoolOp) and isinstance(test.op, ast.And) else [test]
