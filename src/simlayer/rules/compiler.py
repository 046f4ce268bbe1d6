"""Turning a checked expression into a function of its variables.

Each node of the tree becomes a closure over those of its children, so all that depends on the tree alone is decided
once. No Python code is generated. The closures keep the limits of `limits.py`.

The variables `state` and `before` may hold an `Overlay`. Looking up a key, `in`, `get` and `len` read through it, and
any other use flattens the part that it uses.
"""

import ast
import operator
from collections.abc import Callable
from typing import Any

from simlayer.core.jsontext import Json
from simlayer.core.overlay import flatten
from simlayer.rules.functions import ARITHMETIC, COMPARISONS, FUNCTIONS, SELECTING, SHALLOW
from simlayer.rules.limits import BUILT, ITEM, bounded, charged, size_of, this_thread

Scope = dict[str, Json]
Compiled = Callable[[Scope], Json]
Loop = Callable[[Scope, list[Json]], None]  # runs a comprehension's `for`, and adds its results to the list


def compile_tree(node: ast.expr) -> Compiled:
    """`node` must have passed the checks of `Expression`."""
    run = _compile(node)
    return (lambda scope: flatten(run(scope))) if _may_be_overlay(node) else run


def _compile(node: ast.expr) -> Compiled:
    """As `compile_tree`, for a user that can read an overlay."""
    return _COMPILERS[type(node)](node)


def _may_be_overlay(node: ast.expr) -> bool:
    while True:
        if type(node) is ast.Subscript:
            node = node.value
        elif type(node) is ast.Call and getattr(node.func, "id", "") == "get" and node.args:
            node = node.args[0]
        else:
            return type(node) is ast.Name and node.id in ("state", "before")


def _constant(node: ast.Constant) -> Compiled:
    value = node.value
    return lambda _: value


def _name(node: ast.Name) -> Compiled:
    return operator.itemgetter(node.id)


def _subscript(node: ast.Subscript) -> Compiled:
    if type(node.slice) is ast.Constant and type(field := node.slice.value) is str:
        return _field(node.value, field)
    owner = _compile(node.value)
    index = compile_tree(node.slice)
    if isinstance(node.slice, ast.Slice):
        return lambda scope: charged(flatten(owner(scope))[index(scope)])

    def run(scope: Scope) -> Json:
        container, key = owner(scope), index(scope)
        # JSON's keys are text, but ids are often numbers.
        return container[str(key) if type(key) is int and isinstance(container, dict) else key]

    return run


def _field(node: ast.expr, field: str) -> Compiled:
    if type(node) is ast.Name:
        name = node.id
        return lambda scope: scope[name][field]
    owner = _compile(node)
    return lambda scope: owner(scope)[field]


def _slice(node: ast.Slice) -> Compiled:
    start, stop, step = (compile_tree(part or ast.Constant(None)) for part in (node.lower, node.upper, node.step))
    return lambda scope: slice(start(scope), stop(scope), step(scope))


def _unary(node: ast.UnaryOp) -> Compiled:
    if isinstance(node.op, ast.Not):
        test = _compile(node.operand)
        return lambda scope: not test(scope)
    apply, operand = ARITHMETIC[type(node.op)], compile_tree(node.operand)
    return lambda scope: apply(operand(scope))


def _binary(node: ast.BinOp) -> Compiled:
    apply, left, right = ARITHMETIC[type(node.op)], compile_tree(node.left), compile_tree(node.right)
    return lambda scope: charged(apply(left(scope), right(scope)))


def _boolean(node: ast.BoolOp) -> Compiled:
    *firsts, last = map(compile_tree, node.values)
    decisive = isinstance(node.op, ast.Or)

    def run(scope: Scope) -> Json:
        for operand in firsts:
            if bool(value := operand(scope)) is decisive:
                return value
        return last(scope)

    return run


def _conditional(node: ast.IfExp) -> Compiled:
    test, body, otherwise = _compile(node.test), compile_tree(node.body), compile_tree(node.orelse)
    return lambda scope: body(scope) if test(scope) else otherwise(scope)


def _comparison(node: ast.Compare) -> Compiled:
    first, compares = compile_tree(node.left), [COMPARISONS[type(op)] for op in node.ops]
    if len(compares) == 1:
        (compare,), searches = compares, isinstance(node.ops[0], ast.In | ast.NotIn)
        second = (_compile if searches else compile_tree)(node.comparators[0])
        return lambda scope: compare(first(scope), second(scope))
    links = list(zip(compares, map(compile_tree, node.comparators), strict=True))

    def run(scope: Scope) -> bool:
        left = first(scope)
        for holds, operand in links:
            if not holds(left, right := operand(scope)):
                return False
            left = right
        return True

    return run


def _call(node: Any) -> Compiled:
    name, function = node.func.id, FUNCTIONS[node.func.id]
    reads_overlay = name in ("get", "len")
    positional = [(_compile if reads_overlay and not at else compile_tree)(each) for at, each in enumerate(node.args)]
    named = [(keyword.arg, compile_tree(keyword.value)) for keyword in node.keywords]
    first_walked = 1 if name in SHALLOW else 0
    charge = _charged_in_full if name == "parse" else None if name in SELECTING else charged

    if len(positional) == 1 and not named and name in SHALLOW:  # the commonest calls, such as `len` and `values`
        return lambda scope: charged(function(positional[0](scope)))

    def run(scope: Scope) -> Json:
        arguments = []
        for argument in positional:
            arguments.append(argument(scope))  # before Python 3.12, a comprehension costs a call
        for value in arguments[first_walked:]:
            if type(value) in BUILT:
                bounded(value)
        if named:
            result = function(*arguments, **bounded({key: argument(scope) for key, argument in named}))
        else:
            result = function(*arguments)
        return charge(result) if charge else result

    return run


def _charged_in_full(value: Json) -> Json:
    """For `parse`, the one function that builds at every depth."""
    this_thread.budget.spend(size_of(value))
    return value


def _list(node: ast.List) -> Compiled:
    items = list(map(compile_tree, node.elts))
    return lambda scope: charged([item(scope) for item in items])


def _tuple(node: ast.Tuple) -> Compiled:
    items = list(map(compile_tree, node.elts))
    # A tuple can be a key, and hashing walks it.
    return lambda scope: bounded(charged(tuple([item(scope) for item in items])))


def _dict(node: ast.Dict) -> Compiled:
    keys = [None if key is None else compile_tree(key) for key in node.keys]
    fields = list(zip(keys, map(compile_tree, node.values), strict=True))

    def run(scope: Scope) -> Json:
        result: dict[Json, Json] = {}
        for key, value in fields:
            if key is None:  # `**value`
                result.update(value(scope))
            else:
                result[key(scope)] = value(scope)
        return charged(result)

    return run


def _comprehension(node: ast.ListComp | ast.GeneratorExp | ast.DictComp) -> Compiled:
    if isinstance(node, ast.DictComp):
        key, value = compile_tree(node.key), compile_tree(node.value)
        loop = _loop(node.generators, lambda scope: (key(scope), value(scope)))
    else:
        loop = _loop(node.generators, compile_tree(node.elt))
    gives_dict = isinstance(node, ast.DictComp)

    def run(scope: Scope) -> Json:
        results: list[Json] = []
        loop(dict(scope), results)
        return dict(results) if gives_dict else results

    return run


def _loop(loops: list[Any], element: Compiled) -> Loop:
    """The first of a comprehension's `for` clauses, with the others inside it."""
    loop, inner = loops[0], _loop(loops[1:], element) if loops[1:] else None
    source, sieve = compile_tree(loop.iter), _sieve(loop)
    tests = list(map(compile_tree, loop.ifs[1:] if sieve else loop.ifs))
    name = loop.target.id if isinstance(loop.target, ast.Name) else None
    unpacked = [] if name else [target.id for target in loop.target.elts]

    def run(scope: Scope, results: list[Json]) -> None:
        items, budget = source(scope), this_thread.budget
        budget.loops += len(items)
        budget.spend(ITEM * len(items))
        if sieve and items:
            # Most items of a large collection fail the first test, and this drops them with no call each.
            field, wanted = sieve[0], bounded(sieve[1](scope))
            items = [item for item in items if item[field] == wanted]
        for item in items:
            if name:
                scope[name] = item
            else:
                scope.update(zip(unpacked, item, strict=True))
            for test in tests:
                if not test(scope):
                    break
            else:
                if inner:
                    inner(scope, results)
                else:
                    results.append(element(scope))

    return run


def _sieve(loop: ast.comprehension) -> tuple[str, Compiled] | None:
    """The field and value of a loop that starts `for x in ... if x.field == value`, where the value needs no `x`."""
    match loop.target, loop.ifs[:1]:
        case ast.Name(id=item), [ast.Compare(left=left, ops=[ast.Eq()], comparators=[value])]:
            match left:
                case ast.Subscript(value=ast.Name(id=owner), slice=ast.Constant(value=str(field))) if owner == item:
                    varies = any(isinstance(node, ast.Name) and node.id == item for node in ast.walk(value))
                    return None if varies else (field, compile_tree(value))
    return None


_COMPILERS: dict[type[ast.expr], Callable[[Any], Compiled]] = {
    ast.Constant: _constant,
    ast.Name: _name,
    ast.Subscript: _subscript,
    ast.Slice: _slice,
    ast.UnaryOp: _unary,
    ast.BinOp: _binary,
    ast.BoolOp: _boolean,
    ast.IfExp: _conditional,
    ast.Compare: _comparison,
    ast.Call: _call,
    ast.List: _list,
    ast.Tuple: _tuple,
    ast.Dict: _dict,
    ast.ListComp: _comprehension,
    ast.GeneratorExp: _comprehension,
    ast.DictComp: _comprehension,
}
