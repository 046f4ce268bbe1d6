"""Spelling expressions, and asking about them. Every question and every edit goes through the syntax tree."""

import ast
from functools import lru_cache

from simlayer.rules.expression import Expression, parse
from simlayer.rules.footprint import keys_in

_REMEMBERED = 16_384


class _AnyName(frozenset[str]):
    def __contains__(self, name: object) -> bool:
        return True

    def __or__(self, names: object) -> "_AnyName":
        return self


ANY_NAME = _AnyName()


@lru_cache(maxsize=4096)
def compile_source(source: str) -> Expression:
    return Expression(source, ANY_NAME)


@lru_cache(maxsize=_REMEMBERED)
def tree_of(source: str) -> ast.expr:
    """It is shared, so it must not be changed."""
    return parse(source)


@lru_cache(maxsize=_REMEMBERED)
def rename_variable(source: str, old: str, new: str) -> str:
    """`source` with the variable `old` replaced by the expression `new`, and otherwise spelled as it was."""
    source = source.strip()
    names = (node for node in ast.walk(tree_of(source)) if isinstance(node, ast.Name) and node.id == old)
    spelled = source.encode(errors="surrogatepass")
    for start in sorted((name.col_offset - 1 for name in names), reverse=True):  # `parse` adds a bracket
        spelled = spelled[:start] + new.encode() + spelled[start + len(old.encode()) :]
    return spelled.decode(errors="surrogatepass")


@lru_cache(maxsize=_REMEMBERED)
def state_keys(source: str) -> frozenset[str]:
    """The top-level keys of the state that `source` uses, perhaps with `footprint.ANY_KEY`."""
    return frozenset(keys_in(compile_source(source).tree))


@lru_cache(maxsize=_REMEMBERED)
def paths_in(source: str) -> frozenset[str]:
    """The variables, fields and look-ups inside `source`, each in its usual spelling."""
    nodes = ast.walk(tree_of(source))
    return frozenset(ast.unparse(node) for node in nodes if isinstance(node, ast.Name) or container_of(node))


@lru_cache(maxsize=_REMEMBERED)
def maps_in(source: str) -> frozenset[str]:
    """What `source` looks keys up in, or takes the values or items of."""
    found = set()
    for node in ast.walk(tree_of(source)):
        match node:
            case ast.Subscript(value=held) | ast.Call(ast.Name(id="values" | "items"), [held]):
                found.add(ast.unparse(held))
    return frozenset(found)


def is_built_on(source: str, part: str) -> bool:
    """Whether the variable, field or look-up `part` occurs in `source`."""
    return _usual_spelling(part) in paths_in(source)


@lru_cache(maxsize=_REMEMBERED)
def is_inside(place: str, outer: str) -> bool:
    """Whether `place` is `outer`, or is reached from it by fields and look-ups."""
    node: ast.expr | None = tree_of(place)
    while node is not None and ast.unparse(node) != _usual_spelling(outer):
        node = container_of(node)
    return node is not None


def container_of(node: ast.AST) -> ast.expr | None:
    """What a field or look-up is taken from. `None` for any other expression."""
    match node:
        case ast.Attribute(value=held) | ast.Subscript(value=held) | ast.Call(ast.Name(id="find"), [held, *_]):
            return held
    return None


def spread_record(source: str) -> tuple[str, str]:
    """What an object is built on, and the object of the other fields: `a` and `{'b': 1}` for `{**a, 'b': 1}`."""
    match tree_of(source):
        case ast.Dict(keys=[None, *keys], values=[base, *values]):
            return ast.unparse(base), ast.unparse(ast.Dict(keys, values))
    return source, "{}"


def table_keys(source: str) -> list[str]:
    """The expression by which each table of constants in `source` is looked up."""
    keys = []
    for node in ast.walk(tree_of(source)):
        match node:
            case ast.Call(ast.Name(id="get"), [ast.Dict(), key, *_]):
                keys.append(ast.unparse(key))
    return keys


def has_loop(source: str) -> bool:
    return any(isinstance(node, ast.comprehension) for node in ast.walk(tree_of(source)))


def is_call_of(source: str, *functions: str) -> bool:
    tree = tree_of(source)
    return isinstance(tree, ast.Call) and isinstance(tree.func, ast.Name) and tree.func.id in functions


@lru_cache(maxsize=_REMEMBERED)
def _usual_spelling(source: str) -> str:
    return ast.unparse(tree_of(source))
