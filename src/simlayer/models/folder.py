"""What simlayer adds to a model's folder when it trains one."""

from pathlib import Path

import msgspec
from msgspec import Struct

from simlayer.core import jsontext
from simlayer.core.jsontext import as_record
from simlayer.storage.files import read_json, replacing

EVALUATION = "evaluation.json"  # written after the model has answered, and no part of what it is

_NAME = "simlayer.json"


class TrainingNotes(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """How a model was trained, as far as that decides how to prompt it or train it further."""

    context: int | None = None  # its prompts were built for this length, so later ones should be too
    terse: bool = False  # likewise
    scratch: bool = False  # it began with random weights, and needs a higher learning rate
    reasons_at_length: bool = False  # it learned from a teacher's traces

    @classmethod
    def of(cls, model: str | Path) -> "TrainingNotes":
        path = Path(model) / _NAME
        return as_record(read_json(path), cls, str(path)) if path.is_file() else cls()

    def save(self, folder: Path) -> None:
        with replacing(folder / _NAME) as file:
            file.write(msgspec.json.encode(self) + b"\n")


def folder_version(model: str) -> str | None:
    """Changes when training rewrites the folder in place. `None` if `model` is no folder that can be read here."""
    try:
        files = [file for file in sorted(Path(model).iterdir()) if file.is_file() and file.name != EVALUATION]
        return jsontext.digest([[file.name, file.stat().st_size, file.stat().st_mtime_ns] for file in files])
    except (OSError, ValueError):
        return None
