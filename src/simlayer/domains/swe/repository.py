"""A repository on this machine as the `files` of a state."""

import os
import subprocess
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from simlayer.core.jsontext import Json, JsonObject
from simlayer.domains.swe.patterns import gitignore_matcher
from simlayer.domains.terminal import files
from simlayer.domains.terminal.files.tree import lineage
from simlayer.domains.terminal.snapshot import PROJECT, read_directory


def read_repository(directory: Path) -> JsonObject:
    """Of what its `.gitignore` files name, only the name is read."""

    def on_disk(path: str) -> Path:
        return directory.expanduser() / path.removeprefix(f"{PROJECT}/")

    def read(path: str) -> str:
        with suppress(OSError):
            if on_disk(path).is_file() and not on_disk(path).is_symlink():
                return on_disk(path).read_text(encoding="utf-8", errors="replace")
        return ""

    ignored = gitignore_matcher(PROJECT, read)
    return read_directory(directory, ignores=lambda path: ignored(path + "/" * on_disk(path).is_dir()))


def without_ignored(listed: Mapping[str, Json]) -> JsonObject:
    """A state's files as `read_repository` would have read them."""
    ignored = gitignore_matcher(PROJECT, lambda path: files.decode(listed.get(path, "")).text)
    kept: JsonObject = {}
    for path, value in listed.items():
        entry = files.decode(value)
        if folder := next((above for above in lineage(path)[1:-1] if ignored(f"{above}/")), None):
            kept[folder] = {"type": "dir", "unknown": "ignored"}
        elif ignored(path + "/" * (entry.type == "dir")):
            kept[path] = files.encode(replace(entry, data=b"", unknown="ignored"))
        else:
            kept[path] = value
    return kept


def read_git_status(directory: Path) -> JsonObject:
    """The `git` of a state: whether the repository is `clean`, and if so the `heading` of its `git status`."""
    folder = directory.expanduser()
    command = [
        "git",
        "--no-optional-locks",
        "-c",
        "core.fsmonitor=false",
        "-c",
        "color.status=false",
        "status",
        "--long",
        "-unormal",
    ]
    if (folder / ".git").exists():
        with suppress(OSError):
            done = subprocess.run(
                command, cwd=folder, env=os.environ | {"LC_ALL": "C"}, capture_output=True, check=False
            )
            heading, clean, _ = done.stdout.decode(errors="replace").partition(
                "\nnothing to commit, working tree clean"
            )
            if clean:
                return {"clean": True, "heading": heading}
    return {"clean": False}
