"""Keeping the user's secrets out of what a benchmark sends and writes."""

import os

from simlayer.bench.rows import BenchRow
from simlayer.core import jsontext
from simlayer.core.jsontext import JsonObject
from simlayer.core.redaction import Redactor, default_redactor, secret_variables
from simlayer.core.redaction.shapes import SHAPES


class RowRedactor:
    """Rows that were exported from recordings are redacted as recordings are.

    A published benchmark is full of made-up passwords, and its scores compare only if they stay. So its rows lose just
    the secrets of this process's environment, and those of a known shape, such as a GitHub token.
    """

    def __init__(self) -> None:
        self._for_exported, self._own = default_redactor(), list(secret_variables(os.environ))

    def row(self, row: BenchRow) -> BenchRow:
        """The row without its secrets."""
        data = self.fields(row, row.data)
        return row if data is row.data else BenchRow.of(data, row.where)

    def fields(self, row: BenchRow, fields: JsonObject) -> JsonObject:
        """`fields`, which belong to `row` or are to be added to it, without their secrets."""
        redactor = self._for_exported if "x_turns" in row.data else self._for_published(fields)
        redacted: JsonObject = redactor.redact(fields)
        return redacted

    def _for_published(self, fields: JsonObject) -> Redactor:
        text = jsontext.dumps(fields).decode().lower()
        shapes = [shape.pattern.pattern for shape in SHAPES if any(cue in text for cue in shape.cues)]
        return Redactor(self._own, shapes, detect=False)
