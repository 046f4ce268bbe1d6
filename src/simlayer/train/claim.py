"""A run's folder belongs to one run, so that resuming never mixes two."""

import shutil
from collections.abc import Sequence
from pathlib import Path

import msgspec

from simlayer.core import jsontext
from simlayer.core.errors import InputError
from simlayer.core.files import PathLike, read_json, write_json
from simlayer.core.jsontext import Json

_NAME = "run.json"


def claim(folder: Path, settings: Json, *, force: bool, inputs: Sequence[PathLike] = ()) -> None:
    """Make `folder` ready for the run that `settings` describe. With `force`, an earlier run in it is deleted."""
    path, settings = folder / _NAME, jsontext.copy(msgspec.to_builtins(settings))
    if not path.is_file():
        if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
            raise InputError(f"{folder} holds other files and no {_NAME}; choose a new or empty folder")
    elif force:
        if held := [source for source in inputs if Path(source).resolve().is_relative_to(folder.resolve())]:
            raise InputError(f"--force would delete {held[0]}, which this run reads; move it, or choose another path")
        shutil.rmtree(folder)
    elif read_json(path) == settings:
        return
    elif any(folder.rglob("*.safetensors")):
        raise InputError(
            f"{folder} holds a run with other settings; pass --force to replace it, or choose another path"
        )
    elif not any(Path(source).resolve().is_relative_to(folder.resolve()) for source in inputs):
        shutil.rmtree(folder)  # the earlier run trained nothing, as after a mistake in its settings
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{folder}: cannot make it: {error.strerror}") from None
    write_json(path, settings)
