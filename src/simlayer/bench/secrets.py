"""Keeping the user's secrets out of what a benchmark sends and writes."""

import os

from simlayer.bench.rows import Row
from simlayer.core.jsontext import JsonObject
from simlayer.core.redaction import Redactor, default_redactor, secret_variables


class Secrets:
    """Rows that were exported from recordings are redacted as recordings are.

    A published benchmark is full of made-up passwords, and its scores compare only if they stay. So its rows lose just
    the secrets of this process's environment.
    """

    def __init__(self) -> None:
        self._for_exported = default_redactor()
        self._for_published = Redactor(secret_variables(os.environ), detect=False)

    def row(self, row: Row) -> Row:
        data = self.fields(row, row.data)
        return row if data is row.data else Row.of(data, row.where)

    def fields(self, row: Row, fields: JsonObject) -> JsonObject:
        """`fields` are of `row`, or are to be added to it."""
        redacted: JsonObject = (self._for_exported if "x_turns" in row.data else self._for_published).redact(fields)
        return redacted
