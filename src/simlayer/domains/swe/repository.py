"""A repository on this machine as the `files` of a state."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from simlayer.core.jsontext import Json, JsonObject
from simlayer.domains.swe.patterns import ignoring
from simlayer.domains.terminal import files
from simlayer.domains.terminal.snapshot import PROJECT, read_directory


def read_repository(directory: Path) -> JsonObject:
    """Without what its `.gitignore` files name, which is never read."""

    def on_disk(path: str) -> Path:
        return directory.expanduser() / path.removeprefix(f"{PROJECT}/")

    def read(path: str) -> str:
        with suppress(OSError):
            if on_disk(path).is_file() and not on_disk(path).is_symlink():
                return on_disk(path).read_text(encoding="utf-8", errors="replace")
        return ""

    ignored = ignoring(PROJECT, read)
    return read_directory(directory, skips=lambda path: ignored(path + "/" * on_disk(path).is_dir()))


def tracked(listed: Mapping[str, Json]) -> JsonObject:
    """Those of a state's files that `.gitignore` files do not name."""
    ignored = ignoring(PROJECT, lambda path: files.decode(listed.get(path, "")).text)
    return {
        path: value for path, value in listed.items() if not ignored(path + "/" * (files.decode(value).type == "dir"))
    }
