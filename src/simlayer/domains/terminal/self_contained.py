"""Commands whose text shows what they can read or write, so that fewer recordings lapse and fewer files are doubted."""

import ast
import re
import warnings
from collections.abc import Sequence
from functools import lru_cache
from typing import Final

from msgspec.structs import replace

from simlayer.core.records import Observation
from simlayer.core.state import FrozenDict
from simlayer.domains.terminal import files
from simlayer.domains.terminal.commands import outline
from simlayer.domains.terminal.files.tree import absolute
from simlayer.domains.terminal.syntax import parse

_VERSION: Final = re.compile(r"[\w.+-]+ (?:--version|-V)(?: 2>&1)?(?: \| head -(?:n ?)?\d+)?")
_PYTHON: Final = re.compile(r"python[\d.]*")
_HARMLESS: Final = frozenset(
    """__future__ abc collections copy dataclasses datetime decimal enum fractions functools itertools json math random
    re string textwrap time typing unicodedata unittest""".split()  # noqa: SIM905
)
# The built-in names, and the attributes, through which a program reaches anything outside itself.
_WAYS_OUT: Final = re.compile(
    r"open|exec|eval|compile|input|getattr|globals|locals|vars|breakpoint|help|\.(?:open|_?os|sys)"
    r"|\.?__(?!(?:init|name|version|all|doc)__).*"
)


def sole_input(state: FrozenDict, command: str) -> str | None:
    """The text of the one file that a command reads, which is empty if it reads none. `None` if it may read others.

    Such are a question for a version, `py_compile`, and Python that imports nothing.
    """
    if _VERSION.fullmatch(command.strip()):
        return ""
    commands = parse(command).commands if command.startswith("python") else []
    if len(commands) != 1 or commands[0].redirections or re.search(r"[$`*?&]", re.sub("'[^']*'", "", command)):
        return None
    words = outline(command).simples[0].words
    if words[1:-1] == ("-m", "py_compile"):
        return _text(state, words[-1])
    if (source := _python_source(state, words)) is None or _imports(source) != frozenset():
        return None
    return "" if words[1] == "-c" else source


def lone_script(state: FrozenDict, command: str) -> str | None:
    """The script's path, if the command is just `python SCRIPT` and that reads nothing else."""
    words = outline(command).simples[0].words if sole_input(state, command) else ()
    return absolute(files.cwd(state), words[1]) if len(words) == 2 else None


def under_own_name(state: FrozenDict, command: str, recorded: Observation) -> Observation:
    """A recorded reply. If it is of a `lone_script`, its traceback may have named another with the same text."""
    if (path := lone_script(state, command)) is None:
        return recorded
    return replace(recorded, text=re.sub(r'(?m)(?<=^  File ")/[^"\n]*', lambda _: path, recorded.text))


def cannot_write(state: FrozenDict, words: Sequence[str]) -> bool:
    """Whether these words run Python that has no means to change a file, nor has any module that it imports."""
    pending, seen = [_python_source(state, words)], set[str]()
    while pending:
        if (source := pending.pop()) is None or (names := _imports(source)) is None:
            return False
        for name in names - seen:
            own = [path for path in state.get("files", ()) if re.search(rf"/{name}(?:/.*)?\.(?:py|so)$", path)]
            if not own and name not in _HARMLESS:
                return False
            pending += [_text(state, path) for path in own if state["files"][path] != ""]
        seen |= names
    return True


def _python_source(state: FrozenDict, words: Sequence[str]) -> str | None:
    if len(words) < 2 or not _PYTHON.fullmatch(words[0]):
        return None
    return words[2] if words[1] == "-c" and len(words) > 2 else _text(state, words[1])


def _text(state: FrozenDict, path: str) -> str | None:
    entry = files.lookup(state, path)
    return entry.text if entry and entry.type == "file" and entry.data else None  # an empty one may only be unread


@lru_cache(maxsize=256)
def _imports(source: str) -> frozenset[str] | None:
    """The top-level names of what it imports. `None` if it has any other way out of itself."""
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(source)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None  # another version of Python may accept it
    names = set[str]()
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            module = getattr(node, "module", None)
            names.update([module] if module else (alias.name for alias in node.names))
        elif _WAYS_OUT.fullmatch(node.id if isinstance(node, ast.Name) else f".{getattr(node, 'attr', '')}"):
            return None
    return frozenset(name.partition(".")[0] for name in names)
