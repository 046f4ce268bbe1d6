"""Finding a misspelled field in a check or a constraint, where it would keep that from ever failing."""

import ast
import re
from collections.abc import Collection, Iterable, Iterator
from difflib import get_close_matches
from weakref import WeakKeyDictionary

from simlayer.core import jsontext
from simlayer.core.errors import suggest
from simlayer.core.jsontext import Json
from simlayer.rules.expression import Expression, split_path
from simlayer.storage.document import SpecError
from simlayer.tasks.calls import FIELDS
from simlayer.tasks.code_text import code_text
from simlayer.world.definition import WorldDefinition

_NEAR = 0.8  # by difflib's ratio: one wrong letter in five
_TOOL = re.compile(r"tool|(?:calls\[-?\d+\]|(?!args\b|state\b)\w+)\['tool'\]")
_NAME = re.compile(r"[A-Za-z_]+")  # ids and paths are alike by nature, and have digits or punctuation

_known: WeakKeyDictionary[WorldDefinition, frozenset[str]] = WeakKeyDictionary()


def refuse_misspelled(key: str, expression: Expression, world: WorldDefinition, task: Json, *, plain: bool) -> None:
    """Raises `SpecError` at `key` for a misspelled field or tool.

    A `plain` lookup such as `a.b` is looked at only on request, since in a check its failure shows.
    """
    refuse_unknown_fields(key, _looked_up(expression.tree, plain), world, task)
    tools = {tool.name for tool in world.toolbox.entries.values()}
    for name in _tools_named(expression.tree):
        if name not in tools and get_close_matches(name, tools, n=1):
            raise SpecError([key], f"no tool is called {name!r}; {suggest(name, tools)}")


def refuse_unknown_fields(key: str, names: Iterable[str], world: WorldDefinition, task: Json) -> None:
    """Raises `SpecError` at `key` for a name that is not in the world or the `task`, and is near a field that is."""
    for name in filter(_NAME.fullmatch, names):
        if name in FIELDS or name in (known := _fields_of(world)):
            continue
        fields = sorted({*known, *FIELDS, *keys_in(task)})
        swapped = [field for field in fields if sorted(field) == sorted(name)]
        if near := swapped or get_close_matches(name, fields, n=1, cutoff=_NEAR):
            everything = [
                world.spec.rules,
                world.tools,
                world.spec.defaults,
                world.stored_state,
                world.recordings.episodes,
            ]
            text = f"{jsontext.dumps([task, everything]).decode()} {code_text(world)}"
            if not re.search(rf"(?<![A-Za-z_]){name}(?![A-Za-z_])", text):
                raise SpecError([key], f"nothing in the world has a field {name!r}; did you mean {near[0]!r}?")


def _tools_named(tree: ast.expr) -> Iterator[str]:
    """The texts that are compared with `tool`, a call's `tool`, or `pluck(calls, 'tool')`."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Compare) and len(node.ops) == 1:
            left, right = node.left, node.comparators[0]
            is_equality = isinstance(node.ops[0], ast.Eq | ast.NotEq)
            if _TOOL.fullmatch(ast.unparse(left)):
                texts = right.elts if isinstance(right, ast.List | ast.Tuple) else [right]
            elif ast.unparse(right) == "pluck(calls, 'tool')" or (is_equality and _TOOL.fullmatch(ast.unparse(right))):
                texts = [left]
            else:
                continue
            yield from (text.value for text in texts if isinstance(text, ast.Constant) and isinstance(text.value, str))


def _looked_up(tree: ast.expr, plain: bool) -> Iterator[str]:
    for node in ast.walk(tree):
        keys: Collection[ast.expr] = ()
        match node:
            case ast.Call(func=ast.Name(id="get" | "pluck"), args=[_, key, *_]):
                keys = [key]
            case ast.Call(func=ast.Name(id="pick"), args=[_, *names]):
                keys = names
            case ast.Compare(left=key, ops=[ast.In() | ast.NotIn()], comparators=[container]):
                path = split_path(container)
                keys = [key] if path and path[0] in ("state", "before", "args") else []
            case ast.Subscript(slice=key) if plain:
                keys = [key]
        for key in keys:
            if isinstance(key, ast.Constant) and isinstance(key.value, str):
                yield key.value


def _fields_of(world: WorldDefinition) -> frozenset[str]:
    if world not in _known:
        steps = (step for steps in world.recordings.by_tool.values() for step in steps)
        data = [world.with_defaults(world.stored_state), *(episode.state for episode in world.recordings.episodes)]
        data += [tool.parameters for tool in world.toolbox.entries.values()]
        data += [step.arguments for step in steps]
        data += [change.value for rule in world.spec.rules for change in rule.change]
        _known[world] = frozenset(keys_in(data))
    return _known[world]


def keys_in(value: Json) -> Iterator[str]:
    pending = [value]
    while pending:
        if isinstance(part := pending.pop(), dict):
            yield from (key for key in part if isinstance(key, str))
            pending += part.values()
        elif isinstance(part, list):
            pending += part
