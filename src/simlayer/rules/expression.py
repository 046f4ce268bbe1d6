"""Expressions: Python's, without side effects, interpreted by simpleeval.

A tree is checked and rewritten once, when its world loads. `a.b` becomes `a["b"]` and `a.f(b)` becomes `f(a, b)`, so
evaluation never reaches a Python attribute: it sees JSON values and the functions in `functions.py`, and nothing else.
"""

import ast
import threading
from collections.abc import Collection
from typing import Any

import simpleeval

from simlayer.core.errors import suggest
from simlayer.core.jsontext import Json
from simlayer.core.python_text import parse_expression
from simlayer.core.state import KeyPath
from simlayer.rules.functions import FUNCTIONS, OPERATORS, SELECTING, SHALLOW
from simlayer.rules.limits import BUILT, ITEM, bounded, size_of, this_thread

Scope = dict[str, Json]

# What an expression raises when the data is not as it expects. A rule that meets one does not apply.
MISMATCH = (LookupError, TypeError, ValueError, ArithmeticError, AttributeError, simpleeval.InvalidExpression)

_LITERALS = {"true": True, "false": False, "null": None}
_PLAIN_NODES = (
    *(ast.BinOp, ast.UnaryOp, ast.BoolOp, ast.Compare, ast.IfExp, ast.Subscript, ast.Slice, ast.keyword),
    *(ast.Dict, ast.List, ast.Tuple, ast.And, ast.Or, ast.Load, *OPERATORS),
)


class BadExpression(Exception):
    """The text of an expression or template is wrong, whatever the data."""


class Expression:
    """Parsed once, evaluated many times. `names` are the variables that it may use."""

    __slots__ = ("source", "tree", "uses")

    def __init__(self, source: str, names: Collection[str]) -> None:
        self.source = source.strip()
        checker = _Checker(names)
        try:
            self.tree: ast.expr = checker.visit(parse(source))
        except RecursionError:
            raise BadExpression("the expression is nested too deeply") from None
        self.uses = frozenset(checker.used)

    def __call__(self, scope: Scope) -> Json:
        return evaluate(self.tree, scope)


def parse(source: str) -> ast.expr:
    try:
        # The brackets let an expression run over several lines.
        return parse_expression(f"({source.strip()}\n)" if source.strip() else "")
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        cause = error.msg if isinstance(error, SyntaxError) else "it is too long or too deep"
        raise BadExpression(f"cannot read the expression {source.strip()[:200]!r}: {cause}") from None


def evaluate(tree: ast.expr, scope: Scope) -> Json:
    evaluator = _threads.evaluator
    evaluator.names, evaluator.loops = scope, 0
    if not evaluator.budget.held:
        evaluator.budget.spent = 0
    return evaluator._eval(tree)


def loops_run() -> int:
    """How many items the last evaluation in this thread looped over."""
    return _threads.evaluator.loops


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


def evaluate_keys(keys: list[ast.expr], scope: Scope) -> KeyPath:
    path = tuple([key.value if type(key) is ast.Constant else evaluate(key, scope) for key in keys])
    for key in path:
        if type(key) is not str and type(key) is not int:
            raise TypeError(f"{bounded(key)!r} cannot be a key")
    return path  # type: ignore[return-value]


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

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        return ast.Subscript(self.visit(node.value), ast.Constant(node.attr), ast.Load())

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
            loop.sieve = _sieve(loop)  # type: ignore[attr-defined]
        if isinstance(node, ast.DictComp):
            node.key, node.value = self.visit(node.key), self.visit(node.value)
        else:
            node.elt = self.visit(node.elt)
        del self.bound[outside:]
        return node

    visit_ListComp = visit_GeneratorExp = visit_DictComp = _visit_loop


def _conjuncts(test: ast.expr) -> list[ast.expr]:
    return test.values if isinstance(test, ast.BoolOp) and isinstance(test.op, ast.And) else [test]


def _sieve(loop: ast.comprehension) -> tuple[str, ast.expr] | None:
    """The field and value of a loop that starts `for x in ... if x.field == value`, where the value needs no `x`."""
    match loop.target, loop.ifs[:1]:
        case ast.Name(id=item), [ast.Compare(left=left, ops=[ast.Eq()], comparators=[value])]:
            varies = any(isinstance(node, ast.Name) and node.id == item for node in ast.walk(value))
            match left:
                case ast.Subscript(value=ast.Name(id=owner), slice=ast.Constant(value=str(field))) if owner == item:
                    return None if varies else (field, value)
    return None


class _Evaluator(simpleeval.EvalWithCompoundTypes):  # type: ignore[misc]
    """simpleeval, with the limits and costs that suit a large state."""

    names: Scope

    def __init__(self) -> None:
        super().__init__(operators=OPERATORS, functions={})
        self.functions = FUNCTIONS
        self.loops = 0
        self.budget = this_thread.budget
        self.expr = ""

    def _eval(self, node: ast.AST) -> Json:
        # The library searches every intermediate value for modules. Ours are JSON, and one may be the whole state.
        return self.nodes[type(node)](node)

    def _eval_constant(self, node: ast.Constant) -> Json:
        return node.value

    def _eval_subscript(self, node: ast.Subscript) -> Json:
        container = self.names[node.value.id] if type(node.value) is ast.Name else self._eval(node.value)
        key: Json = node.slice.value if type(node.slice) is ast.Constant else self._eval(node.slice)
        if type(key) is slice:
            return self._built(container[key])
        # JSON's keys are text, but ids are often numbers.
        return container[str(key) if type(key) is int and isinstance(container, dict) else key]

    def _eval_call(self, node: Any) -> Json:
        name, arguments = node.func.id, [self._eval(argument) for argument in node.args]
        for argument in arguments[1:] if name in SHALLOW else arguments:
            if type(argument) in BUILT:
                bounded(argument)
        named = dict(self._eval(keyword) for keyword in node.keywords) if node.keywords else None
        result = FUNCTIONS[name](*arguments, **bounded(named)) if named else FUNCTIONS[name](*arguments)
        if name == "parse":  # the one function that builds at every depth
            self.budget.spend(size_of(result))
            return result
        return result if name in SELECTING else self._built(result)

    def _eval_binop(self, node: ast.BinOp) -> Json:
        return self._built(OPERATORS[type(node.op)](self._eval(node.left), self._eval(node.right)))

    def _eval_dict(self, node: ast.Dict) -> Json:
        return self._built(super()._eval_dict(node))

    def _eval_list(self, node: ast.List) -> Json:
        return self._built([self._eval(item) for item in node.elts])

    def _eval_tuple(self, node: ast.Tuple) -> Json:
        # A tuple can be a key, and hashing walks it.
        return bounded(self._built(tuple([self._eval(item) for item in node.elts])))

    def _built(self, value: Json) -> Json:
        if type(value) is str:
            self.budget.spend(len(value))
        elif type(value) in BUILT:
            self.budget.spend(ITEM * len(value))
        return value

    def _eval_comprehension(self, node: ast.ListComp | ast.GeneratorExp | ast.DictComp) -> Json:
        # The library's own stops at 10,000 items, by a limit that is global to the process.
        outside, results = self.names, list[Any]()
        self.names = dict(outside)
        self._loop(node, 0, results)
        self.names = outside
        return dict(results) if type(node) is ast.DictComp else results

    def _loop(self, node: Any, level: int, results: list[Any]) -> None:
        loop, names, run = node.generators[level], self.names, self._eval
        items = run(loop.iter)
        self.loops += len(items)
        self.budget.spend(ITEM * len(items))
        if loop.sieve is not None and items:
            # Most items of a large collection fail the first test, and this drops them without interpreting it.
            field, wanted = loop.sieve[0], run(loop.sieve[1])
            items = [item for item in items if item[field] == wanted]
        for item in items:
            if type(loop.target) is ast.Name:
                names[loop.target.id] = item
            else:
                names.update(zip([target.id for target in loop.target.elts], item, strict=True))
            for test in loop.ifs:
                if not run(test):
                    break
            else:
                if level + 1 < len(node.generators):
                    self._loop(node, level + 1, results)
                else:
                    results.append((run(node.key), run(node.value)) if type(node) is ast.DictComp else run(node.elt))


class _Threads(threading.local):
    def __init__(self) -> None:
        self.evaluator = _Evaluator()


_threads = _Threads()
