"""A run's folder belongs to one run, so that resuming never mixes two."""

import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec

from simlayer.core import jsontext
from simlayer.core.errors import InputError
from simlayer.core.state import get_in
from simlayer.models.folder import EVALUATION
from simlayer.storage.files import PathLike, read_json, write_json
from simlayer.train import scratch
from simlayer.train.config import StageName

DATA, START_EVALUATION, CHECKPOINTS = "data", f"start-{EVALUATION}", "checkpoints"
DONE = "trained"  # an empty file, written when a stage's weights are whole

_NAME, _SHARED = "run.json", "all_stages"


class Claim:
    """Making one checks that the folder can hold this run. Nothing in it changes before `take`.

    A stage's settings bind the folder from its first checkpoint, so a mistake in a later stage can be put right.
    """

    def __init__(
        self,
        folder: Path,
        shared: Any,
        stages: Mapping[StageName, Any],
        *,
        force: bool,
        inputs: Sequence[PathLike],
        apart: bool = False,
    ) -> None:
        """With `apart`, even a single stage has a folder of its own."""
        self._folder, self._force, self._several = folder, force, apart or len(stages) > 1
        self._settings = jsontext.copy(msgspec.to_builtins({_SHARED: shared, **stages}))
        self._held = [path for path in inputs if Path(path).resolve().is_relative_to(folder.resolve())]
        earlier = read_json(folder / _NAME) if (folder / _NAME).is_file() else None
        is_run = get_in(earlier, [_SHARED], None) is not None
        if not is_run and folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
            raise InputError(f"{folder} holds other files than a run's; choose a new or empty folder")
        if force and self._held:
            raise InputError(
                f"--force would delete {self._held[0]}, which this run reads; move it, or choose another path"
            )
        differing = {part for part, settings in self._settings.items() if get_in(earlier, [part]) != settings}
        self.resumes = not force and _SHARED not in differing
        if self.resumes:
            at_stake = [self.folder_of(name) for name in stages if name in differing]
        else:
            at_stake = [] if force else [folder, *folder.glob("*/")]
        if any((path / DONE).exists() or any(path.glob(f"{CHECKPOINTS}/checkpoint-*")) for path in at_stake):
            raise InputError(
                f"{folder} holds a run with other settings or episodes; pass --force to replace it, "
                "or choose another path"
            )

    def folder_of(self, stage: StageName) -> Path:
        return self._folder / stage if self._several else self._folder

    def take(self) -> None:
        """Without `force`, only what an earlier run made before it trained anything is deleted."""
        folder = self._folder
        try:
            if self._force and folder.exists():
                _empty(folder)
            elif not self.resumes:
                (folder / START_EVALUATION).unlink(missing_ok=True)
                for made in (folder / DATA, folder / scratch.NAME):
                    if not any(Path(path).resolve().is_relative_to(made.resolve()) for path in self._held):
                        shutil.rmtree(made, ignore_errors=True)
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"{folder}: cannot write in it: {error.strerror}") from None
        write_json(folder / _NAME, self._settings)


def _empty(folder: Path) -> None:
    """The folder itself may be a link or a mount."""
    for path in folder.iterdir():
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        elif path.name != _NAME:
            path.unlink()
