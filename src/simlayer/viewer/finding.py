"""What there is to show under the paths that the user named. A page's address holds only an item's number."""

import os
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Literal

from msgspec import Struct

from simlayer.core.errors import InputError
from simlayer.storage.files import PathLike, file_errors, read_pieces
from simlayer.world.folder import RECORDINGS, SPEC

Kind = Literal["world", "episodes", "score", "shadow", "test", "training"]

METRICS = "metrics.jsonl"

_DEPTH, _MOST_ITEMS, _HEAD = 4, 5000, 2**16
_PASSED_OVER = ("node_modules", "checkpoints", "__pycache__")
# Keys that come early in each kind of file.
_MARKS: dict[Kind, tuple[str, ...]] = {
    "test": ("agent", "world_digest"),
    "score": ("skipped_steps", "recorded_episodes"),
    "episodes": ("format", "domain"),
}


class Item(Struct, frozen=True):
    kind: Kind
    path: Path
    world: Path | None = None  # whose recordings these are
    allow_code: bool = False

    @property
    def version(self) -> tuple[int, ...]:
        """It changes when the item does, as under a recorder or a trainer."""
        with file_errors(self.path, "read"):
            files = sorted(self.path.iterdir()) if self.path.is_dir() else [self.path]
            return tuple(file.lstat().st_mtime_ns for file in files)


def find(paths: Sequence[PathLike]) -> list[Item]:
    found: dict[Path, Item] = {}
    for path in map(Path, paths):
        if not path.exists():
            raise InputError(f"{path}: no such file or folder")
        if not (items := list(islice(_in(path.parent if path.name == SPEC else path, _DEPTH), _MOST_ITEMS + 1))):
            hint = "for another tool's log, run `simlayer import` first"
            raise InputError(f"{path}: found no episodes, world or results; {hint}")
        if len(items) > _MOST_ITEMS:
            raise InputError(f"{path} holds more than {_MOST_ITEMS:,} things to show; name a part of it")
        if (findings := Path(f"{path}.shadow")).is_file():
            items.append(Item("shadow", findings))
        found |= {item.path.resolve(): item for item in items if item.path.resolve() not in found}
    return list(found.values())


def _in(path: Path, depth: int) -> Iterator[Item]:
    """Links below a named folder are not followed."""
    if path.is_file():
        if kind := _kind_of(path):
            yield Item(kind, path)
    elif (path / SPEC).is_file():
        yield Item("world", path)
        if _is_own(recordings := path / RECORDINGS) and recordings.stat().st_size:
            yield Item("episodes", recordings, path)
    elif path.is_dir() and depth and os.access(path, os.R_OK | os.X_OK):
        if _is_own(path / METRICS):
            yield Item("training", path)
        for entry in sorted(path.iterdir()):
            wanted = entry.is_dir() or re.search(r"\.(jsonl?(\.gz)?|shadow)$", entry.name)
            if wanted and not (entry.is_symlink() or entry.name.startswith(".") or entry.name in _PASSED_OVER):
                yield from _in(entry, depth - 1)


def _is_own(file: Path) -> bool:
    return file.is_file() and not file.is_symlink()


def _kind_of(file: Path) -> Kind | None:
    if file.suffix == ".shadow":
        return "shadow"
    try:
        head = next(read_pieces(file, _HEAD), b"")
    except InputError:
        return None
    return next((kind for kind, keys in _MARKS.items() if all(f'"{key}"'.encode() in head for key in keys)), None)
