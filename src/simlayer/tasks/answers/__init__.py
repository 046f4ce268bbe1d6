"""Item F1 and row F1 of an answer, as WideSearch defines them, with code in place of its judge model."""

import re
from collections.abc import Mapping, Sequence

from msgspec import Struct

from simlayer.core.errors import InputError
from simlayer.core.jsontext import Json
from simlayer.models.answer import split_reasoning
from simlayer.tasks.answers.grids import grids_in
from simlayer.tasks.answers.listings import listed_rows
from simlayer.tasks.answers.prose import answers
from simlayer.tasks.answers.table import Row, Table
from simlayer.tasks.answers.values import is_blank, normalize_name
from simlayer.tasks.answers.wording import without_latex

_FINAL = re.compile(r"\bfinal (?:answer|table|list)\b[*_ ]*(?::|$)|<answer>|\bfinish\[", re.IGNORECASE | re.MULTILINE)
_SUMMARY = re.compile(
    r"\W*(?:(?:grand |sub-?)?totals?|sum|average|mean|overall)\b(?:\W*$|\s*[:(]|\s+\d)", re.IGNORECASE
)


class AnswerScore(Struct, frozen=True):
    """An item is a cell. A row is right when all of its cells are."""

    item_f1: float
    row_f1: float
    item_precision: float
    item_recall: float
    row_precision: float
    row_recall: float


def score_answer(
    answer: str, expected: Json, *, key: str | Sequence[str] | None = None, question: str = ""
) -> AnswerScore:
    """Score an agent's answer against one value, a list of values, or a table given as a list of dicts.

        score_answer("It opened on 3 May 1990.", "1990-05-03").item_f1  # 1.0
        score_answer(markdown, [{"ship": "Aurora", "built": 1987}, ...], key="ship").row_f1

    `key` names the columns that identify a row. What `question` says is not taken for a second guess at one value.
    """
    if not isinstance(answer, str):
        raise InputError(f"the answer must be text, not {type(answer).__name__}")
    if not isinstance(expected, list | tuple | Mapping):
        return AnswerScore(*[float(answers(answer, expected, question))] * 6)
    given = [expected] if isinstance(expected, Mapping) else expected
    records = [row if isinstance(row, Mapping) else _record(row) for row in given]
    columns = list(dict.fromkeys(name for record in records for name in record))
    rows = [[record.get(name) for name in columns] for record in records]
    try:
        table = Table(list(map(str, columns)), rows, [key] if isinstance(key, str) else key or ())
    except ValueError as error:
        raise InputError(f"expected: {error}") from None
    return score_table(answer, table)


def score_table(answer: str, table: Table) -> AnswerScore:
    answer = without_latex(split_reasoning(answer)[0])
    final = _FINAL.split(answer)[-1].partition("</answer>")[0]
    if re.search(r"(?i)\bfinish\[$", answer[: answer.rfind(final)]):
        final = final.rstrip().removesuffix("]")
    found, wrong = _read(final, table)
    if not found and final != answer:  # "Final answer: see the table above"
        found, wrong = _read(answer, table)
    width, given = len(table.columns), max(len(found) + wrong, 1)
    right = [sum(table.fits(number, at, row.get(at, "")) for at in range(width)) for number, row in found.items()]
    items, whole = sum(right) / width, right.count(width)
    wanted = len(table.rows)
    f1 = [2 * hits / (given + wanted) for hits in (items, whole)]
    return AnswerScore(f1[0], f1[1], items / given, items / wanted, whole / given, whole / wanted)


def _read(answer: str, table: Table) -> tuple[dict[int, Row], int]:
    grids = [(grid, rows) for grid in grids_in(answer) if (rows := table.read(grid))]
    # Lines of a list may look like CSV. The reading that finds more of the keys is the one that was meant.
    readings = [_by_key(_without_drafts([rows for _, rows in grids], table), table)]
    if len(readings[0][0]) < len(table.rows) and not any(grid.headed for grid, _ in grids):
        readings.append(_by_key(listed_rows(answer, table), table))
    return max(readings, key=lambda reading: len(reading[0]))


def _without_drafts(tables: list[list[Row]], table: Table) -> list[Row]:
    """A table is a draft if a later one has its columns and most of its keys, whichever of the two is better."""
    kept: list[tuple[set[int], set[tuple[str, ...]], list[Row]]] = []
    for rows in tables:
        columns, keys = {at for row in rows for at in row}, {_key(row, table) for row in rows}
        kept = [old for old in kept if not (old[0] <= columns and 2 * len(old[1] & keys) > len(old[1]))]
        kept.append((columns, keys, rows))
    return [row for _, _, rows in kept for row in rows]


def _key(row: Row, table: Table) -> tuple[str, ...]:
    return tuple(normalize_name(row.get(at, "")) for at in table.key)


def _record(row: Json) -> Mapping[str, Json]:
    return {f"column {n}": value for n, value in enumerate(row if isinstance(row, list | tuple) else [row], 1)}


def _by_key(rows: list[Row], table: Table) -> tuple[dict[int, Row], int]:
    """The answer's row for each expected one, and how many other rows it has.

    Repeats count once. Of two rows that disagree about one key, the first is scored and the second is a wrong row.
    """
    firsts: dict[int | tuple[str, ...], Row] = {}
    seconds = set()
    for row in rows:
        number = table.row_of(row)
        if number is None and _SUMMARY.match(row.get(table.key[0], "")):
            continue
        first = firsts.setdefault(_key(row, table) if number is None else number, {})
        filled = {at: cell for at, cell in row.items() if at not in first or not is_blank(cell)}
        if all(_agree(first.get(at, cell), cell, number, at, table) for at, cell in filled.items()):
            first.update(filled)
        else:
            seconds.add(tuple(sorted((at, normalize_name(cell)) for at, cell in row.items())))
    found = {number: row for number, row in firsts.items() if isinstance(number, int)}
    return found, len(firsts) - len(found) + len(seconds)


def _agree(a: str, b: str, number: int | None, column: int, table: Table) -> bool:
    verdicts = {number is not None and table.fits(number, column, cell) for cell in (a, b)}
    return verdicts == {True} or (verdicts == {False} and normalize_name(a) == normalize_name(b))
