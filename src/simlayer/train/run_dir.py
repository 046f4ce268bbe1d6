"""The folder of a training run. It belongs to one run, so that resuming never mixes two."""

import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, get_args

import msgspec

from simlayer.core import jsontext
from simlayer.core.errors import InputError
from simlayer.core.state import get_in
from simlayer.models.folder import EVALUATION
from simlayer.storage.files import PathLike, read_json, write_json
from simlayer.train import scratch
from simlayer.train.config import STAGES, StageName
from simlayer.train.data.rows import SUMMARY

DATA, START_EVALUATION, CHECKPOINTS = "data", f"start-{EVALUATION}", "checkpoints"
WARM_UP = "warm-up"  # the subfolder of a run that comes before an agent's training
DONE = "trained"  # an empty file, written when a stage's weights are whole

_SETTINGS, _SHARED = "run.json", "all_stages"

# What a run writes, as globs. Whatever else is in its folder is the user's.
_DATA_FILES = (SUMMARY, "README.md", *(f"{pool}.jsonl" for pool in (*STAGES, "test")))
_MODEL_FILES = """
    config.json generation_config.json model.safetensors model-?????-of-?????.safetensors model.safetensors.index.json
    tokenizer.json tokenizer.model tokenizer_config.json special_tokens_map.json added_tokens.json vocab.json merges.txt
    chat_template.jinja processor_config.json preprocessor_config.json video_preprocessor_config.json training_args.bin
    simlayer.json""".split()  # noqa: SIM905
_STAGE_FILES = (DONE, EVALUATION, "metrics.jsonl", "curve.svg", "pass-rates.json", "learned-tasks.json")
_TRAINER_FOLDERS = (CHECKPOINTS, "adapter")  # the trainer chooses the names of the files in these


class RunFolder:
    """Checks that a folder can hold a run. Nothing in it changes before `take`.

    A stage's settings are fixed from its first checkpoint on, so a mistake in a later stage can still be put right.

    Args:
        folder: Where the run writes.
        shared: The settings that all stages depend on.
        stages: Each stage's own settings.
        force: Whether to replace an earlier run in place of resuming it.
        inputs: The files and folders that the run reads, which are never deleted.
        apart: Whether even a single stage has a subfolder.

    Raises:
        InputError: If the folder holds something else than this run, and may not be replaced.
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
        self._folder, self._has_subfolders = folder, apart or len(stages) > 1
        self._settings = jsontext.copy(msgspec.to_builtins({_SHARED: shared, **stages}))
        earlier = read_json(folder / _SETTINGS) if (folder / _SETTINGS).is_file() else None
        is_run = get_in(earlier, [_SHARED], None) is not None
        if not is_run and folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
            raise InputError(f"{folder} holds other files than a run's; choose a new or empty folder")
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
        self._outdated = []
        for made in () if self.resumes else _made_by_run(folder) if force else _made_before_training(folder):
            if (needed := next((path for path in inputs if _is_input(made, Path(path), folder)), None)) is None:
                self._outdated.append(made)
            elif force:
                raise InputError(
                    f"--force would delete {needed}, which this run reads; move it, or choose another path"
                )

    def folder_of(self, stage: StageName) -> Path:
        """Where a stage writes its model."""
        return self._folder / stage if self._has_subfolders else self._folder

    def take(self) -> None:
        """Delete what an earlier run made and this one cannot use, and note this run's settings."""
        try:
            for path in self._outdated:
                if path.is_dir() and not path.is_symlink():
                    shutil.rmtree(path, ignore_errors=True)
                else:
                    path.unlink(missing_ok=True)
                with suppress(OSError):  # the subfolder holds more
                    if path.parent != self._folder:
                        path.parent.rmdir()
            self._folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"{self._folder}: cannot write in it: {error.strerror}") from None
        write_json(self._folder / _SETTINGS, self._settings)


def _is_input(made: Path, source: Path, folder: Path) -> bool:
    """Whether deleting `made` takes away `source` or a part of it. A source may also be a folder above the run's."""
    made, source = made.resolve(), source.resolve()
    return source.is_relative_to(made) or (made.is_relative_to(source) and not folder.resolve().is_relative_to(source))


def _made_before_training(folder: Path) -> Iterator[Path]:
    yield from _matching(folder / DATA, _DATA_FILES)
    yield from _matching(folder / scratch.NAME, _MODEL_FILES)
    yield from _matching(folder, [START_EVALUATION])


def _made_by_run(folder: Path) -> Iterator[Path]:
    """All but the run's settings."""
    yield from _made_before_training(folder)
    for stage in (*(folder / name for name in get_args(StageName)), folder):
        # The top folder of a run of several stages holds no model, so a `config.json` there is the user's.
        if made := list(_matching(stage, [*_TRAINER_FOLDERS, *_STAGE_FILES])):
            yield from (*_matching(stage, [DONE, *_MODEL_FILES]), *made)  # a kill must not leave the stage as done
    if (warm_up := folder / WARM_UP / _SETTINGS).is_file():
        yield from (*_made_by_run(warm_up.parent), warm_up)


def _matching(folder: Path, globs: Sequence[str]) -> Iterator[Path]:
    return (path for glob in globs for path in folder.glob(glob))
