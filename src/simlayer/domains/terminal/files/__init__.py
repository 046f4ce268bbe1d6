"""The files of a terminal or SWE world: pure functions over `{"cwd": ..., "files": ..., "env": ...}`.

Paths may be relative to `cwd`, and links are followed. A failure is an `OSError` with the kernel's `errno` and
`strerror`.
"""

import errno
from collections.abc import Iterator

from msgspec.structs import replace

from simlayer.core.errors import InputError
from simlayer.core.state import EMPTY, FrozenDict, freeze
from simlayer.domains.terminal.files.entry import DIRECTORY, Entry, decode, encode
from simlayer.domains.terminal.files.host import dump
from simlayer.domains.terminal.files.tree import Tree, absolute, failure, split

__all__ = [
    "DEFAULT_CWD",
    "Entry",
    "Tree",
    "cwd",
    "decode",
    "dump",
    "encode",
    "listdir",
    "lookup",
    "remove",
    "resolve",
    "validate",
    "walk",
    "write",
]

DEFAULT_CWD = "/project"


def cwd(state: FrozenDict) -> str:
    return str(state.get("cwd") or DEFAULT_CWD)


def validate(state: FrozenDict) -> FrozenDict:
    """The state with absolute, normal paths: the same object if it had them. Raises `InputError`."""
    here, files, env = state.get("cwd", DEFAULT_CWD), state.get("files", EMPTY), state.get("env", EMPTY)
    if not isinstance(here, str) or not here.startswith("/") or "\0" in here:
        raise InputError(f"state.cwd must be an absolute path, not {here!r}")
    if not isinstance(env, dict) or not all(isinstance(value, str | int | float) for value in env.values()):
        raise InputError("state.env must map names to text")
    if not isinstance(files, dict):
        raise InputError("state.files must map paths to files")
    normal = {}
    for path, value in files.items():
        try:
            if not path or "\0" in path:
                raise ValueError("this is no path")
            if not isinstance(value, str):
                decode(value)
        except ValueError as error:
            raise InputError(f"state.files[{path!r}]: {error}") from None
        normal[absolute(here, path)] = value
    if list(normal) != list(files):
        state = FrozenDict({**state, "files": freeze(normal)})
    if absolute("/", here) != here:
        state = FrozenDict({**state, "cwd": absolute("/", here)})
    tree = _tree(state)
    for path, value in normal.items():
        if tree.kind(path) == "dir" and decode(value).type != "dir":
            raise InputError(f"state.files[{path!r}] has files inside it, so it must be a directory")
    return state


def _tree(state: FrozenDict) -> Tree:
    return Tree(state.get("files", EMPTY))


def _rooted(state: FrozenDict) -> Tree:
    tree = _tree(state)
    try:
        tree.resolve(cwd(state) + "/.")
    except FileNotFoundError:
        tree.put(cwd(state), DIRECTORY)
    return tree


def resolve(state: FrozenDict, path: str, *, follow: bool = True) -> str:
    """The absolute path without links. Its last part need not exist."""
    return _rooted(state).resolve(path, cwd(state), follow=follow)


def lookup(state: FrozenDict, path: str, *, follow: bool = True) -> Entry | None:
    """What is at a path, if anything. It never raises."""
    try:
        tree = _rooted(state)
        return tree.get(tree.resolve(path, cwd(state), follow=follow))
    except OSError:
        return None


def listdir(state: FrozenDict, path: str) -> list[str]:
    return _rooted(state).names(resolve(state, f"{path}/."))


def walk(state: FrozenDict, path: str = "/") -> Iterator[tuple[str, Entry]]:
    """A path and all that is below it: parents first, names sorted, links below it not followed."""
    tree = _rooted(state)
    return ((below, entry) for below in tree.walk(resolve(state, path)) if (entry := tree.get(below)))


def write(state: FrozenDict, path: str, content: str | bytes) -> FrozenDict:
    """The state with a file made or replaced, and the directories above it. An existing file keeps its mode."""
    tree = _rooted(state)
    while True:
        try:
            real = tree.resolve(path, cwd(state))
            break
        except FileNotFoundError as error:
            missing = error.filename
            if not missing or "\0" in missing:
                raise
            while tree.kind(split(missing)[0]) is None:
                missing = split(missing)[0]
            tree.put(missing, DIRECTORY)
    old = tree.get(real) or Entry()
    if old.type == "dir" or path.endswith("/"):
        raise failure(errno.EISDIR, path)
    data = content.encode(errors="replace") if isinstance(content, str) else content
    tree.update(real, replace(old, data=data, mtime=None, unknown=None))
    return _with_files(state, tree)


def remove(state: FrozenDict, path: str) -> FrozenDict:
    """The state without a path and all that is below it. A link is removed, not its target."""
    tree = _rooted(state)
    real = tree.resolve(path, cwd(state), follow=False)
    if real == "/" or tree.kind(real) is None:
        raise failure(errno.EBUSY if real == "/" else errno.ENOENT, path)
    tree.delete(real)
    return _with_files(state, tree)


def _with_files(state: FrozenDict, tree: Tree) -> FrozenDict:
    files = tree.files()
    return state if files is state.get("files") else FrozenDict({**state, "files": files})
