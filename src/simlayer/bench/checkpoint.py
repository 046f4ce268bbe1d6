"""An output file that is also its run's checkpoint: rows are appended as they finish, and put in order at the end."""

import logging
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from itertools import count
from pathlib import Path
from typing import Final

from simlayer.core import jsontext
from simlayer.core.jsontext import JsonObject
from simlayer.core.phrasing import counted
from simlayer.core.state import get_in
from simlayer.storage.files import file_errors, read_lines, replacing

log = logging.getLogger(__name__)

ERROR: Final = "error_message"


class Checkpoint:
    """The output file of one stage, from which an interrupted run goes on.

    Args:
        path: The file.
        stamp: The name of the field in which each finished row records the settings and input that made it.
        inputs: The rows to work on.
        settings: What the answers depend on. An earlier run's row is reused only if these are the same.
    """

    def __init__(self, path: Path, stamp: str, inputs: Sequence[JsonObject], settings: JsonObject) -> None:
        self._path, self._stamp, self._inputs, self._settings = path, stamp, inputs, settings
        self._keys = list(_keys(inputs, settings))
        self.finished: dict[int, JsonObject] = {}  # by place in `inputs`
        self.failed: dict[int, JsonObject] = {}
        self._unusable = 0  # lines in the file that this run has no use for
        self._rewritten = False

    def load(self, *, afresh: bool) -> None:
        """Read the rows that earlier runs finished or failed. With `afresh`, none of them is reused."""
        places = {} if afresh else {key: place for place, key in enumerate(self._keys)}
        for line in read_lines(self._path) if self._path.exists() else ():
            try:
                row = jsontext.loads(line)
            except ValueError:
                self._unusable += line.endswith(b"\n") and bool(line.strip())  # else a kill has torn it
                continue
            stamp = get_in(row, [self._stamp])
            if not isinstance(stamp, dict):
                self._unusable += 1
            elif (place := places.get(str(stamp.get("key")))) is None:
                self._unusable += not stamp.get("retry")
            else:
                stamp["rows"] = len(self._inputs)
                (self.failed if stamp.get("retry") else self.finished)[place] = row

    def finish(self, place: int, fields: JsonObject) -> None:
        """Add `fields` to the input row at `place`, and append it to the file."""
        row = self._row(place, fields)
        if not self._rewritten:
            self._rewrite()
        self.finished[place] = row
        with file_errors(self._path, "write"), self._path.open("ab") as file:
            file.write(jsontext.dumps(row) + b"\n")

    def fail(self, place: int, fields: JsonObject) -> None:
        """Note a row that could not be answered. The next run tries it again."""
        self.failed[place] = self._row(place, fields, retry=True)

    @property
    def rows(self) -> list[JsonObject]:
        return [row for _, row in sorted((self.failed | self.finished).items())]

    def close(self) -> None:
        """Write the rows in order. A run that finished nothing, as after a mistyped name, keeps another's results."""
        if self.finished or (self.failed and not self._unusable):
            self._rewrite()

    def _row(self, place: int, fields: JsonObject, **more: bool) -> JsonObject:
        stamp = self._settings | {"key": self._keys[place], "rows": len(self._inputs)} | more
        return self._inputs[place] | fields | {self._stamp: stamp}

    def _rewrite(self) -> None:
        if self._unusable:
            aside = next(path for n in count(1) if not (path := self._path.with_suffix(f".{n}.jsonl")).exists())
            with replacing(aside, mode=self._path.stat().st_mode & 0o777) as file:
                file.writelines(read_lines(self._path))
            log.warning(
                "%s had %s that this run cannot reuse; see %s", self._path, counted(self._unusable, "row"), aside
            )
        with replacing(self._path) as file:
            file.writelines(jsontext.dumps(row) + b"\n" for row in self.rows)
        self._unusable, self._rewritten = 0, True


def _keys(inputs: Sequence[JsonObject], settings: JsonObject) -> Iterator[str]:
    """A key for each row from its content, since `(id, turn_idx)` is not unique. Equal rows are numbered."""
    seen = Counter[str]()
    for row in inputs:
        # An earlier stage's stamp changes when more rows are added, though the row itself has not.
        content = {name: value for name, value in row.items() if not name.startswith("simlayer_")}
        seen[digest := jsontext.digest([settings, content])] += 1
        yield f"{digest}-{seen[digest]}"


def without_fields(row: JsonObject, names: Collection[str]) -> JsonObject:
    return {name: value for name, value in row.items() if name not in names}
