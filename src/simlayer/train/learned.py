"""The tasks that a model was trained on, which no later evaluation may count as held out.

The pools depend on the sources and the seed, so stages that are run one by one may split the same tasks differently.
"""

import logging
from pathlib import Path

from simlayer.core.phrasing import counted
from simlayer.storage.files import read_json, write_json
from simlayer.train.data.rows import Example, Row, read_rows

log = logging.getLogger(__name__)

_NAME = "learned-tasks.json"


def note_learned(folder: Path, base: str, data: Path, pool: str) -> None:
    """The model in `folder` has learned what `base` had, and a pool of `data`."""
    write_json(folder / _NAME, sorted(_learned(base) | {row.task for row in read_rows(data, pool, Row) if row.task}))


def held_out(data: Path, model: str, *, warn: bool = False) -> list[Example]:
    """The test rows that are new to `model`."""
    rows, learned = read_rows(data, "test", Example), _learned(model)
    kept = [row for row in rows if row.task not in learned]
    if warn and len(kept) < len(rows):
        log.warning(
            "%s was trained on the tasks of %d of the %s; such rows are left out",
            model,
            len(rows) - len(kept),
            counted(len(rows), "test row"),
        )
    return kept


def _learned(model: str) -> set[str]:
    path = Path(model, _NAME)
    return set(read_json(path)) if path.is_file() else set()
