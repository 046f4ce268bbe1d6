"""The folder on this machine that a state was read from, which has what the state does not: packages and history.

A state names it by a random id, which `--dir` notes in the user's cache. So a world's files cannot point at a folder:
only the user can, with `--dir` or `SIMLAYER_PROJECT`.
"""

import os
import re
import secrets
import subprocess
from contextlib import suppress
from pathlib import Path
from typing import Final

from simlayer.core.errors import InputError
from simlayer.core.jsontext import JsonObject
from simlayer.core.state import get_in
from simlayer.domains.terminal.snapshot import OPAQUE, is_cache
from simlayer.models.settings import cache_folder

VARIABLE: Final = "SIMLAYER_PROJECT"


def describe_project(directory: Path, listed: JsonObject) -> JsonObject:
    """`{"project": ...}` for the state with these files of `directory`, or nothing if they leave no folder out."""
    folder = directory.expanduser().resolve()
    left_out = (path for path, value in listed.items() if isinstance(value, dict) and "unknown" in value)
    if all(map(is_cache, left_out)) and not any(folder.glob("*/pyvenv.cfg")) and not _has_linked_folder(folder):
        return {}
    project: JsonObject = {"id": _register(folder)}
    if (head := folder / ".git" / "HEAD").is_file():
        refs = (line.split(" ", 1) for line in git_output(folder, "show-ref").splitlines())
        branch = git_output(folder, "symbolic-ref", "HEAD").strip()
        project["head"] = f"ref: {branch}" if branch else head.read_text(encoding="utf-8").strip()
        project["refs"] = {name: commit for commit, name in refs if name != "refs/stash"}
    return {"project": project}


def find_project(state: JsonObject) -> Path | None:
    """The folder that the user named for this state, if there is one. Raises `InputError`."""
    if stated := os.environ.get(VARIABLE):
        return checked_folder(stated, VARIABLE)
    name = get_in(state, ("project", "id"), None)
    if isinstance(name, str) and re.fullmatch("[0-9a-f]+", name) and (link := _registry() / name).is_dir():
        return link.resolve()
    return None


def checked_folder(name: str, variable: str) -> Path:
    folder = Path(name).expanduser().resolve()
    if not folder.is_dir():
        raise InputError(f"{variable}: {name} is not a directory")
    if Path.home().resolve().is_relative_to(folder):
        raise InputError(f"{variable}: {name} holds your whole home; name a smaller folder")
    return folder


def git_output(folder: Path, *words: str) -> str:
    """Of a git command that only reads. It is empty if git fails or is missing."""
    with suppress(OSError):
        done = subprocess.run(["git", "--git-dir", folder / ".git", *words], capture_output=True, check=False)
        return done.stdout.decode(errors="replace")
    return ""


def _has_linked_folder(folder: Path) -> bool:
    return any((folder / name).is_symlink() for name in OPAQUE)


def _registry() -> Path:
    return cache_folder() / "projects"


def _register(folder: Path) -> str:
    name = secrets.token_hex(8)
    with suppress(OSError):  # without a cache, the variable still names the folder
        _registry().mkdir(parents=True, exist_ok=True)
        for link in sorted(_registry().iterdir()):
            if not link.exists():
                link.unlink(missing_ok=True)
            elif link.resolve() == folder:
                return link.name
        (_registry() / name).symlink_to(folder)
    return name
