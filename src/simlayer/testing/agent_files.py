"""The files that an agent may be made of, so that `--resume` does not mix the runs of two versions of it."""

import hashlib
import os
import shlex
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from simlayer.core.redaction import Redactor
from simlayer.testing.journal import JOURNAL, Files
from simlayer.testing.privacy import without_secrets
from simlayer.testing.python_agent import names_function
from simlayer.world.folder import SPEC

_CODE = (".py", ".js", ".mjs", ".cjs", ".jsx", ".ts", ".mts", ".tsx", ".sh", ".rb", ".go", ".rs", ".java", ".kt", ".cs")
_PROMPTS = (".md", ".txt", ".prompt", ".prompty", ".j2", ".jinja", ".jinja2", ".xml")
_SETTINGS = (".yaml", ".yml", ".json", ".toml", ".ini", ".cfg", ".env", ".lock")
_NOT_THE_AGENTS = ("pyvenv.cfg", "conda-meta", SPEC, JOURNAL)  # what marks a virtual environment, world or report
_MOST_FILES, _MOST_FOLDERS = 5000, 2000
_LARGEST_TEXT, _LARGEST_READ = 200_000, 2**24  # bytes


def files_of(agent: str | None) -> Files:
    """What `--agent` names, and the code, prompts and settings in and below its folder and the current one."""
    nearby = islice(_walk_files(_folders(agent)), _MOST_FILES)
    return {str(path): digest_of(path) for path in dict.fromkeys([*_named_files(agent), *_env_files(agent), *nearby])}


def scripts_of(agent: str | None) -> list[Path]:
    return [path for path in _named_files(agent) if path.suffix in _CODE]


def env_texts(agent: str | None) -> list[str]:
    """An agent often loads its keys from a `.env` file, so they are not in our own environment."""
    return [_read_start(file).decode(errors="replace") for file in _env_files(agent)]


def drop_agent_outputs(files: Files) -> Files:
    """Without the files that have changed and are not code. Those are what the agent writes, such as a log."""
    return {path: was for path, was in files.items() if path.endswith(_CODE) or digest_of(Path(path)) == was}


def digest_of(path: Path) -> str:
    """Settings are redacted first: the digest of a short file would let a reader test guesses at its password."""
    content = _read_start(path)
    if path.suffix not in _CODE and len(content) <= _LARGEST_TEXT:
        content = without_secrets(Redactor().redact(content.decode(errors="replace"))).encode()
    return hashlib.sha256(content).hexdigest()[:16]


def _read_start(path: Path) -> bytes:
    with suppress(OSError), path.open("rb") as file:
        return file.read(_LARGEST_READ)
    return b""


def _folders(agent: str | None) -> list[Path]:
    folders = [*(script.parent for script in scripts_of(agent)), Path()] if agent else []
    return list(dict.fromkeys(Path(os.path.relpath(folder)) for folder in folders))


def _env_files(agent: str | None) -> list[Path]:
    return [file for folder in _folders(agent) for file in sorted(folder.glob(".env*")) if file.is_file()]


def _named_files(agent: str | None) -> list[Path]:
    """A function's file, a module in this folder, or the files among a command's words."""
    if agent is None:
        return []
    if names_function(agent):
        place = agent.rpartition(":")[0]
        module = place.replace(".", "/")
        names = [place] if place.endswith(".py") else [f"{module}.py", f"{module}/__init__.py"]
    else:
        try:
            words = shlex.split(agent)
        except ValueError:  # `CommandAgent` says what is wrong with it
            return []
        names = [word.rpartition("=")[2] for word in words]
    return [Path(name) for name in names if os.path.isfile(name)]  # noqa: PTH113  (`Path` raises on a long word)


def _is_our_output(path: Path) -> bool:
    """As in `simlayer test ... > results.txt`."""
    return any(os.path.samestat(path.stat(), os.fstat(stream)) for stream in (1, 2))


def _walk_files(folders: list[Path]) -> Iterator[Path]:
    """Nearest first, so that the limits leave out what is least likely to matter."""
    waiting = deque((folder, True) for folder in folders)
    for _ in range(_MOST_FOLDERS):
        if not waiting:
            return
        folder, is_start = waiting.popleft()
        with suppress(OSError):
            names = sorted(entry.name for entry in folder.iterdir())
            if not is_start and any(mark in names for mark in _NOT_THE_AGENTS):
                continue
            for path in (folder / name for name in names if not name.startswith(".")):
                if path.suffix in (*_CODE, *_PROMPTS, *_SETTINGS) and path.is_file() and not _is_our_output(path):
                    yield path
                elif path.name not in ("node_modules", "__pycache__") and path.is_dir() and not path.is_symlink():
                    waiting.append((path, False))
