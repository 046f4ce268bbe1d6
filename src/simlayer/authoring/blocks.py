"""`tools.py` as a list of top-level statements, so that a person's can be told from an author's, and kept."""

import ast
import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import NamedTuple

from simlayer.core.jsontext import digest

_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_DECORATOR = re.compile(r"^@(simlayer\.)?(tool|observer)\b(\([^)]*\))?.*\n", re.MULTILINE)


class Block(NamedTuple):
    """A top-level statement with the comments above it. Two versions of one statement have the same `key`."""

    key: str
    text: str
    defines: frozenset[str] = frozenset()
    uses: frozenset[str] = frozenset()

    @property
    def name(self) -> str:
        return self.key.partition("\n")[0][:60]

    @property
    def checksum(self) -> str:
        return digest(self.text.strip())[:8]


def split(source: str) -> list[Block]:
    """Raises `SyntaxError`."""
    lines, blocks, done = source.split("\n"), [], 0
    for node in _parse(source).body:
        if (end := node.end_lineno or 0) > done:  # else it shares a line with the last one
            uses = frozenset(name.id for name in ast.walk(node) if isinstance(name, ast.Name))
            blocks.append(Block(_key(node), "\n".join(lines[done:end]) + "\n", _defined(node), uses))
            done = end
    if (rest := "\n".join(lines[done:])).strip():
        blocks.append(Block("the last comment", rest.rstrip() + "\n"))
    return blocks


def is_python(source: str) -> bool:
    with suppress(SyntaxError):
        return bool(_parse(source).body)
    return False


def patched(source: str, changes: Sequence[Block]) -> str:
    """Each change replaces the statement with its key. A new one follows the change before it, or else the imports."""
    blocks = split(source)
    at = next((n + 1 for n in reversed(range(len(blocks))) if blocks[n].key.startswith(("import ", "from "))), 0)
    for change in changes:
        if same := [n for n, block in enumerate(blocks) if block.key == change.key]:
            at = same[-1]
            blocks[at] = change
        else:
            blocks.insert(at, change)
        at += 1
    return "".join(block.text for block in blocks)


def with_edits(source: str, earlier: Sequence[Block], edited: Collection[Block]) -> str:
    """`source` with the `edited` ones of the `earlier` blocks as they were, and any that they need and it lacks."""
    if not edited or not is_python(source):
        return source
    present = {name for block in split(source) for name in block.defines}
    wanted = _with_helpers(edited, [block for block in earlier if not block.defines <= present])
    return patched(source, [block for block in earlier if block in wanted])


def without_deleted(source: str, before: str, now: str) -> str:
    """`source`, which was written from `before`, less the statements that it kept and that are gone from `now`."""
    if before == now or not is_python(source):
        return source
    keys = {block.key for block in split(now)}
    deleted = {block.checksum for block in split(before) if block.key not in keys}
    return "".join(block.text for block in split(source) if block.checksum not in deleted)


def overwritten(source: str, edited: Collection[Block]) -> list[Block]:
    """The `edited` blocks of which `source` has a version with other code."""
    theirs = {block.key: block.text for block in split(source)} if is_python(source) else {}
    return [b for b in edited if b.key in theirs and ast.dump(_parse(theirs[b.key])) != ast.dump(_parse(b.text))]


def without_tools(source: str, names: Collection[str], edited: Collection[Block]) -> str:
    """Less these tools, their observers, and what only they used. `edited` blocks, and any that others call, stay."""
    blocks, protected = split(source), {block.key for block in edited}
    keys = {f"{kind} {name}" for name in names for kind in ("tool", "observer")} - protected
    helpers = [block for block in blocks if not block.key.startswith(("tool ", "observer ", "import ", "from "))]
    doomed = _with_helpers([block for block in blocks if block.key in keys], helpers)
    live = _with_helpers([block for block in blocks if block not in doomed or block.key in protected], blocks)
    return "".join(_DECORATOR.sub("", each.text) if each.key in keys else each.text for each in blocks if each in live)


def _with_helpers(blocks: Collection[Block], candidates: Sequence[Block]) -> set[Block]:
    """The blocks, and those candidates that they use, directly or not."""
    found = set(blocks)
    while True:
        used = {name for block in found for name in block.uses}
        if not (more := {block for block in candidates if block.defines & used} - found):
            return found
        found |= more


def _parse(source: str) -> ast.Module:
    try:
        return ast.parse(source)
    except (ValueError, RecursionError, MemoryError) as error:
        raise SyntaxError(str(error)) from None


def _key(node: ast.stmt) -> str:
    for decorator in getattr(node, "decorator_list", ()):
        if registered := _registration(node, decorator):
            return registered
    if isinstance(node, (*_DEFINITIONS, ast.Assign, ast.AnnAssign)) and (names := _defined(node)):
        return ", ".join(sorted(names))
    return ast.unparse(node)


def _registration(node: ast.AST, decorator: ast.expr) -> str | None:
    """Such as `tool close-ticket` for `@simlayer.tool("close-ticket")`."""
    function, arguments = (decorator.func, decorator.args) if isinstance(decorator, ast.Call) else (decorator, [])
    if (kind := ast.unparse(function).removeprefix("simlayer.")) not in ("tool", "observer"):
        return None
    return f"{kind} {getattr(arguments[0], 'value', '') if arguments else getattr(node, 'name', '')}"


def _defined(node: ast.stmt) -> frozenset[str]:
    if isinstance(node, _DEFINITIONS):
        return frozenset([node.name])
    if isinstance(node, ast.Import | ast.ImportFrom):
        return frozenset((alias.asname or alias.name).partition(".")[0] for alias in node.names)
    targets = node.targets if isinstance(node, ast.Assign) else [getattr(node, "target", ast.Pass())]
    names = (name for target in targets for name in ast.walk(target) if isinstance(name, ast.Name))
    return frozenset(name.id for name in names if isinstance(name.ctx, ast.Store))
