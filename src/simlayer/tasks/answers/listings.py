"""Rows that an answer gives without a table: an item, a paragraph or a sentence for each."""

import re
from collections.abc import Iterator

from simlayer.tasks.answers.figures import Figure, figures, unit_asked
from simlayer.tasks.answers.prose import commits, denies, mentions
from simlayer.tasks.answers.stance import is_figure_stated
from simlayer.tasks.answers.table import Row, Table
from simlayer.tasks.answers.values import as_text, figure_of, items_in, normalize_name, plain, tokens
from simlayer.tasks.answers.wording import BULLET, FUNCTION_WORDS, SENTENCE_END

_BREAK = re.compile(r"\s+[-\u2013]+\s+|\s*[\u2014;|()\n\u2192]\s*|,\s+(?!\d{4}\b)|(?<!\d),\s+|(?<=\d{3}),\s+")
_NEXT_ROW = re.compile(rf"{SENTENCE_END.pattern}|(?<=\))(?:[,;]| and)+ (?=[A-Z][^(),]*\()")
_ASIDE = re.compile(r"\W*(?:sources?|notes?|references?)\b", re.IGNORECASE)
_UNREAD = "(something else)"


def listed_rows(answer: str, table: Table) -> list[Row]:
    items = list(dict.fromkeys(_items(answer, table)))
    if len(table.columns) == 1 and not any(marked for _, marked in items):
        return [{0: name} for text, _ in items for name in _names(text, table)]
    rows = []
    any_marked = any(marked and _row(text, table)[1] for text, marked in items)
    for text, marked in items:
        for part in [text] if marked or "\n" in text else _NEXT_ROW.split(text):
            row, known = _row(part, table)
            if marked or (not any_marked and (known or _looks_like_row(part))):
                rows.append(row)
    return rows


def _items(answer: str, table: Table) -> Iterator[tuple[str, bool]]:
    """Each item's text with the lines that belong to it, and whether it has a bullet."""
    text, marked, depth, seen = "", False, 0, set[int | None]()
    for line in answer.expandtabs().split("\n"):
        if not (content := plain(BULLET.sub("", line)).lstrip("# ")) or line.startswith("```"):
            continue
        if _ASIDE.match(content) and content.endswith(":") and text:
            break
        indent = len(line) - len(line.lstrip())
        label, colon, value = content.partition(":")
        column = table.column_named(label) if colon and value.strip() else None
        field = column is not None and column != table.key[0] and column not in seen
        if text and (field or (marked and indent > depth)) and len(table.columns) > 1:
            text += f"\n{content}"
        else:
            if text:
                yield text, marked
            text, marked, depth, seen = content, bool(BULLET.match(line)), indent, set()
        seen.add(column)
    if text:
        yield text, marked


def _names(text: str, table: Table) -> list[str]:
    """The members of "They are a, b and c."."""
    if table.row_of({0: text}) is not None:
        return [text]
    if normalize_name(text) == normalize_name(table.columns[0]):
        return []
    names = []
    for sentence in SENTENCE_END.split(text):
        rest = re.split(r":|\b(?:are|were|include)\b", sentence, maxsplit=1)[-1]
        for (value,) in table.rows:  # a name may have a comma or an "and" of its own
            if len(items_in(name := as_text(value))) > 1 and name in rest:
                rest = rest.replace(name, "")
                names.append(name)
        parts = [part for part in items_in(rest) if normalize_name(part)]
        names += [
            part for part in parts if len(parts) > 1 or len(part.split()) <= 4 or table.row_of({0: part}) is not None
        ]
    return names


def _looks_like_row(text: str) -> bool:
    """Rows that are wrong must count too, and prose around them should not."""
    return not text.endswith(":") and not re.match(r"(?:I|Here|There|These|Note|Source|Let|All|Hope)\b", text)


def _row(text: str, table: Table) -> tuple[Row, bool]:
    """The item's cells, and whether its key is an expected one."""
    row: Row = {}
    loose = []
    for part in _parts(text, table):
        *names, value = re.split(r":\s+|\s*=\s*", part)
        if names and (column := table.column_named(names[-1])) is not None:
            row[column] = f"{row[column]} or {value}" if column in row else value
            loose += names[:-1]
        else:
            loose += [*names, value]
    if (number := table.row_of(row)) is None and (number := _subject(text, loose, row, table)) is None:
        return dict.fromkeys(table.key, text) | row, False
    expected = table.rows[number]
    row |= {at: as_text(expected[at]) for at in table.key}
    rest = [at for at in range(len(expected)) if at not in row]
    told = " ".join(row.values())
    stated = _placed(loose, number, [at for at in rest if figure_of(as_text(expected[at]))], table)
    for at in rest:
        if wanted := figure_of(as_text(expected[at])):
            right = at in stated and stated[at].states(wanted, table.columns[at]) and _holds_to(text, stated[at])
        else:
            right = _says(text, loose, number, at, told, table)
        row[at] = as_text(expected[at]) if right else _UNREAD
    return row, True


def _holds_to(text: str, figure: Figure) -> bool:
    """Whether the whole item states the figure, which was found in one of its parts."""
    return any(is_figure_stated(text, found) for found in figures(text) if found.value == figure.value)


def _parts(text: str, table: Table) -> Iterator[str]:
    for line in text.rstrip(".")[:2000].split("\n"):
        label, _, value = line.partition(": ")
        is_field = "\n" in text and value and ":" not in value and table.column_named(label) is not None
        yield from [line] if is_field else filter(None, _BREAK.split(line))


def _subject(text: str, loose: list[str], row: Row, table: Table) -> int | None:
    """The one row whose key the item has as a part of its own, or else opens with."""
    opening = " ".join(text.split()[:12])

    def names(number: int, at: int, exactly: bool) -> bool:
        if at in row or exactly:
            return any(table.fits(number, at, part) for part in ([row[at]] if at in row else loose[: len(table.key)]))
        value = table.rows[number][at]
        return mentions(opening, value) and commits(opening, value, " ".join(table.columns)) is not False

    for exactly in (True, False):
        if found := [n for n in range(len(table.rows)) if all(names(n, at, exactly) for at in table.key)]:
            return max(found, key=lambda n: len(as_text(table.rows[n][table.key[0]])))
    return None


def _placed(loose: list[str], number: int, columns: list[int], table: Table) -> dict[int, Figure]:
    """One figure for each column: by the words or the unit beside it, and else in order among those of its kind."""
    text, cells = " ; ".join(loose), [plain(as_text(value)) for value in table.rows[number]]
    for at, cell in enumerate(cells):
        if at not in columns and figures(cell):  # the 7 of "Route 7"
            text = re.sub(rf"(?<!\w){re.escape(cell)}(?!\w)", " ", text, count=1, flags=re.IGNORECASE)
    found = [figure for figure in figures(text) if not (figure.spelled and figure.noun == "of")]
    if len(found) > len(columns) + len(figures(" ".join(table.columns))):
        return {}
    stems = {at: _stems(table.columns[at]) for at in columns}
    placed: dict[int, Figure] = {}
    for figure, start in zip(found, [0, *(figure.end for figure in found)], strict=False):
        free = [at for at in columns if at not in placed and _is_of_kind(figure, at, table, any_size=True)]
        before, after = _stems(text[start : figure.start].rpartition(";")[2]), _stems(figure.noun)
        signs = [[at for at in free if stems[at] & words] for words in (before, after)]
        signs.append([at for at in free if figure.unit and figure.unit == unit_asked(table.columns[at])])
        if named := next((sign for sign in signs if len(sign) == 1), None):
            placed[named[0]] = figure
    for figure in found:
        free = [at for at in columns if at not in placed and _is_of_kind(figure, at, table, any_size=False)]
        if free and figure not in placed.values():
            placed[free[0]] = figure
    return placed


def _stems(text: str) -> set[str]:
    return {word[:4] for word in tokens(text) if word not in FUNCTION_WORDS}


def _is_of_kind(figure: Figure, column: int, table: Table, any_size: bool) -> bool:
    values = [value for row in table.rows if (value := figure_of(as_text(row[column])))]
    if any(figure.states(value, table.columns[column]) for value in values):
        return True
    if all(value.days for value in values):
        return bool(figure.days)
    if all(value.is_year for value in values) and not any(value.unit for value in values):
        return figure.is_year
    sizes = [abs(value.numbers[0]) for value in values]
    return not figure.days and (any_size or min(sizes) / 3 <= abs(figure.numbers[0]) <= max(sizes) * 3)


def _says(text: str, loose: list[str], number: int, column: int, told: str, table: Table) -> bool:
    """Whether the item has the value, and no more candidates than the row has cells."""
    expected = table.rows[number]
    value, whole = expected[column], " ; ".join(map(as_text, expected))
    if len(loose) > len(_BREAK.split(whole)) + 1:
        return False
    rivals = {as_text(row[column]) for row in table.rows}
    if any(mentions(text, rival) and not mentions(whole, rival) for rival in rivals):
        return False
    if denies(text, value):
        return False
    if any(table.fits(number, column, part) for part in loose):
        return len(loose) <= len(_BREAK.split(whole))
    given = f"{told} {' '.join(table.columns)} {' '.join(as_text(v) for v in expected if v is not value)}"
    return any(commits(part, value, given) for part in [*loose, text])
