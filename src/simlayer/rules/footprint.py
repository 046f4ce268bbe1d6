"""Which top-level keys of the state an expression or a rule reads and changes."""

import ast
from collections.abc import Iterable, Iterator, Set

from simlayer.rules.expression import Expression
from simlayer.rules.rule import Rule
from simlayer.rules.template import Fields, Items, Template, Text

ANY_KEY = "*"  # stands for a key that is computed, or for the whole state


def keys_in(tree: ast.AST) -> Iterator[str]:
    """The keys that the tree of an `Expression` names."""
    match tree:
        case ast.Subscript(value=ast.Name(id="state" | "before"), slice=ast.Constant(value=str(key))):
            yield key
        case ast.Compare(ast.Constant(str(key)), [ast.In() | ast.NotIn()], [ast.Name(id="state" | "before")]):
            yield key
        case ast.Call(ast.Name(id="get"), [ast.Name(id="state" | "before"), ast.Constant(value=str(key)), *rest]):
            yield key
            for default in rest:
                yield from keys_in(default)
        case ast.Name(id="state" | "before"):
            yield ANY_KEY
        case _:
            for child in ast.iter_child_nodes(tree):
                yield from keys_in(child)


def keys_read(rules: Iterable[Rule]) -> set[str]:
    """The keys on which the rules' replies, conditions and stored values depend."""
    parts: list[Template | None] = []
    for rule in rules:
        parts += [*rule.lets.values(), rule.when, rule.reply]
        parts += [part for change in rule.changes for part in (change.each, change.when, change.where, change.value)]
    return {key for part in parts for hole in holes(part) for key in keys_in(hole.tree)}


def keys_changed(rules: Iterable[Rule]) -> set[str]:
    firsts = (change.keys[0] for rule in rules for change in rule.changes)
    return {str(first.value) if isinstance(first, ast.Constant) else ANY_KEY for first in firsts}


def share_a_key(a: Set[str], b: Set[str]) -> bool:
    return bool(a and b) and (ANY_KEY in a or ANY_KEY in b or not a.isdisjoint(b))


def holes(template: Template | str | None) -> Iterator[Expression]:
    """The expressions in a template."""
    match template:
        case Expression():
            yield template
        case Text(parts=parts) | Items(items=parts):
            for part in parts:
                yield from holes(part)
        case Fields(fields=fields):
            for key, value in fields:
                yield from holes(key)
                yield from holes(value)
