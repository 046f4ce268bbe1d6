"""Commands whose text shows all that they read. Their recordings hold whatever else has changed."""

import ast
import re
import warnings
from functools import lru_cache
from typing import Final

from simlayer.core.state import FrozenDict
from simlayer.domains.terminal import files
from simlayer.domains.terminal.commands import outline
from simlayer.domains.terminal.syntax import parse

_VERSION: Final = re.compile(r"[\w.+-]+ (?:--version|-V)(?: 2>&1)?(?: \| head -(?:n ?)?\d+)?")
_PYTHON: Final = re.compile(r"python[\d.]*")
# Built-in names through which a program reaches anything outside itself.
_WAYS_OUT: Final = re.compile(
    r"open|exec|eval|compile|input|getattr|globals|locals|vars|breakpoint|help|__(?!name__).*"
)


def sole_input(state: FrozenDict, command: str) -> str | None:
    """The text of the one file that a command reads, which is empty if it reads none. `None` if it may read others.

    It then writes nothing either. Such are a question for a version, `py_compile`, and Python that imports nothing.
    """
    if _VERSION.fullmatch(command.strip()):
        return ""
    commands = parse(command).commands if command.startswith("python") else []
    if len(commands) != 1 or commands[0].redirections or re.search(r"[$`*?&]", re.sub("'[^']*'", "", command)):
        return None
    program, *words = outline(command).simples[0].words
    match words if _PYTHON.fullmatch(program) else None:
        case ["-c", source, *_]:
            return "" if _is_closed(source) else None
        case ["-m", "py_compile", path]:
            return _text(state, path)
        case [path, *_] if (source := _text(state, path)) is not None:
            return source if _is_closed(source) else None
    return None


def _text(state: FrozenDict, path: str) -> str | None:
    entry = files.lookup(state, path)
    return entry.text if entry and entry.type == "file" and entry.data else None  # an empty one may only be unread


@lru_cache(maxsize=256)
def _is_closed(source: str) -> bool:
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(source)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return False  # another version of Python may accept it
    return not any(
        isinstance(node, ast.Import | ast.ImportFrom)
        or (isinstance(node, ast.Name) and _WAYS_OUT.fullmatch(node.id))
        or (isinstance(node, ast.Attribute) and node.attr.startswith("__"))
        for node in ast.walk(tree)
    )
