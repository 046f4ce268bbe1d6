"""Ids that count up, such as `17`, `T-17` or `00000017`, over a whole table or under each parent."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from simlayer.core.jsontext import Json, JsonObject
from simlayer.core.state import KeyPath, get_in
from simlayer.learn.generated import is_time
from simlayer.learn.records.model import Call, Table, Timeline
from simlayer.learn.sources import hole, joined_source, literal, path_source, scalar_at
from simlayer.rules.functions import as_text
from simlayer.rules.spec import ChangeSpec

_NUMBERED = re.compile(r"(.*?)(\d{1,18})(\D*)")
_WIDEST_GAP = 50  # the usual distance between two ids that others took ids between; random ids lie further apart


class Spelling(NamedTuple):
    """How an id is written. `width` is `None` for a plain number."""

    prefix: str = ""
    width: int | None = None
    suffix: str = ""

    def number(self, value: Json) -> int | None:
        if self.width is None:
            return value if type(value) is int else None
        found = _NUMBERED.fullmatch(value) if isinstance(value, str) else None
        return int(found[2]) if found and (found[1], found[3]) == (self.prefix, self.suffix) else None

    def write(self, number: str) -> str:
        if self.width is None:
            return number
        digits = f"zfill({number}, {self.width})" if self.width else f"str({number})"
        return " + ".join([*[repr(self.prefix)] * bool(self.prefix), digits, *[repr(self.suffix)] * bool(self.suffix)])

    def read(self, source: str) -> str:
        if self.width is None:
            return source
        part = f"[{len(self.prefix) or ''}:{-len(self.suffix) or ''}]" if self.prefix or self.suffix else ""
        return f"int({source}{part})"


class IdCounter(NamedTuple):
    """The next id follows the last one, which the state holds under `name`, or with no name, the table's highest."""

    column: str
    spelling: Spelling
    step: int
    parents: dict[str, KeyPath]  # the columns by which it counts apart, and the arguments that give them
    name: str | None
    start: int  # under a new parent
    defaults: JsonObject
    accuracy: float
    among: tuple[str, str] | None = None  # the highest is that of the rows with this value in this column

    def next_source(self, table: Table, skipped: str | None = None) -> str:
        """`skipped` is an expression for the number of ids that the same call took before."""
        if self.name is None:
            numbers = self.spelling.read(path_source("x", (self.column,)))
            test = "" if table.given or (self.column,) in table.key else f" if {self.column!r} in x"  # if seen in part
            rows = table.rows_source("before") + (".where({!r}, '==', {!r})".format(*self.among) if self.among else "")
            last = f"max([{numbers} for x in {rows}{test}] + [{self.start}])"
        else:
            last = self._last(self._arguments, "before")
        further = "" if skipped is None else f" + {skipped}" + f" * {self.step}" * (self.step != 1)
        return self.spelling.write(f"{last} + {self.step}{further}")

    def moved(self, value: str, parents: Sequence[str] | None = None, each: str | None = None) -> list[ChangeSpec]:
        """The change by which the counter passes an id."""
        if self.name is None:
            return []
        parents = self._arguments if parents is None else parents
        place = path_source("state", (self.name,)) + (f"[{joined_source(parents)}]" if parents else "")
        return [
            ChangeSpec(
                each=each, set=place, value=hole(f"max({self._last(parents, 'state')}, {self.spelling.read(value)})")
            )
        ]

    @property
    def _arguments(self) -> list[str]:
        return [path_source("args", path[1:]) for path in self.parents.values()]

    def _last(self, parents: Sequence[str], root: str) -> str:
        place = path_source(root, (str(self.name),))
        return f"get({place}, {joined_source(parents)}, {literal(self.start)})" if parents else place


class Appearance(NamedTuple):
    """The first time that a record is seen or made."""

    call: Call
    row: JsonObject
    is_made: bool


def fit_counter(
    table: Table, column: str, appearances: Sequence[Appearance], parents: Sequence[dict[str, KeyPath]], name: str
) -> IdCounter | None:
    """`appearances` are in the order of the calls. `parents` are the ways in which the ids might count apart."""
    made = [each.row[column] for each in appearances if each.is_made and column in each.row]
    if (spelling := _spelling(made)) is None:
        return None
    fits = [fit for by in ({}, *parents) if (fit := _fit(table, column, spelling, appearances, by, name))]
    return max(fits, key=lambda fit: fit[0])[1] if fits else None


def _spelling(values: Sequence[Json]) -> Spelling | None:
    if not values or any(map(is_time, values)):
        return None
    if all(type(value) is int for value in values):
        return Spelling()
    found = [match for value in values if isinstance(value, str) and (match := _NUMBERED.fullmatch(value))]
    if (
        len(found) < len(values)
        or len({(match[1], match[3]) for match in found}) > 1
        or re.search(r"\d[a-f]|[a-f]\d.", found[0][1])
    ):
        return None
    return Spelling(found[0][1], max((len(match[2]) for match in found if match[2][0] == "0"), default=0), found[0][3])


def _fit(
    table: Table,
    column: str,
    spelling: Spelling,
    appearances: Sequence[Appearance],
    parents: dict[str, KeyPath],
    name: str,
) -> tuple[float, IdCounter] | None:
    """A counter, and how many ids it gets right."""
    runs: dict[tuple[Timeline, str], list[tuple[int, Appearance]]] = defaultdict(list)
    unseen: Counter[Timeline] = Counter()  # records that took an id, and that no reply ever showed
    for each in appearances:
        unseen[each.call.timeline] += each.is_made and not each.row and not parents
        if (number := spelling.number(each.row.get(column))) is not None:
            number -= unseen[each.call.timeline] * each.is_made
            runs[each.call.timeline, "/".join(as_text(scalar_at(each.row, (parent,))) for parent in parents)].append(
                (number, each)
            )
    made = {group: [number for number, each in run if each.is_made] for group, run in runs.items()}
    gaps = [later - earlier for numbers in made.values() for earlier, later in pairwise(numbers)]
    rising = sorted(gap for gap in gaps if gap > 0)
    usual, count = Counter(rising).most_common(1)[0] if rising else (1, 0)
    step = usual if count > 1 and all(gap % usual == 0 for gap in rising) else 1
    if len(rising) < 0.5 * len(gaps) or (rising and rising[len(rising) // 2] > _WIDEST_GAP * step):
        return None
    if sum(gap < -_WIDEST_GAP * step for gap in gaps) > len(gaps) / 5:  # only the latest ids come back
        return None
    firsts = Counter((parent, numbers[0] - step) for (_, parent), numbers in made.items() if numbers)
    starts = {parent: start for (parent, start), _ in reversed(firsts.most_common())}
    ((start, repeats),) = Counter(starts.values()).most_common(1)
    start = start if repeats > 1 or start < step else 0
    stored = sum(_follows_last(run, starts.get(parent, start), step) for (_, parent), run in runs.items())
    # A start that is only right where it was taken from is no evidence.
    stored -= sum(parent_start != start for parent_start in starts.values()) * bool(parents)
    new = [each for run in runs.values() for _, each in run if each.is_made]
    subsets = [None, *_starting_values(new)[:8]] if (column,) not in table.key else [None]
    hits = {among: 0 if parents else _follows_highest(table, column, spelling, new, step, among) for among in subsets}
    among, highest = max(hits.items(), key=lambda each: each[1])
    total = sum(map(len, made.values()))
    if not rising and (
        max(stored, highest) < 0.7 * total or (total == 1 and not highest and max(starts.values()) > 10**5)
    ):
        return None
    if len(rising) < 0.7 * len(gaps) and 3 * max(stored, highest) < total:
        return None
    if highest > stored or (table.given and highest == stored):
        return highest, IdCounter(
            column, spelling, step, {}, None, min(start, *starts.values()), {}, highest / total, among
        )
    last = {parent: number for parent, number in starts.items() if number != start} if parents else starts[""]
    return stored - 0.5 * len(parents) / 4, IdCounter(
        column, spelling, step, parents, name, start, {name: last}, stored / total
    )


def _follows_last(run: Sequence[tuple[int, Appearance]], last: int, step: int) -> int:
    hits = 0
    for number, each in run:
        hits += each.is_made and number == last + step
        last = max(last, number)
    return hits


def _follows_highest(
    table: Table, column: str, spelling: Spelling, made: Iterable[Appearance], step: int, among: tuple[str, str] | None
) -> int:
    def numbers(call: Call) -> Iterator[int]:
        for row in table.rows(call.scope["before"]):
            if among is None or row.get(among[0]) == among[1]:
                yield spelling.number(get_in(row, (column,))) or 0

    return sum(spelling.number(row.get(column)) == max(numbers(call), default=0) + step for call, row, _ in made)


def _starting_values(made: Sequence[Appearance]) -> list[tuple[str, str]]:
    """The texts that all new records start with. A position may count on only from the records that still have one."""
    return [(name, v) for name, v in made[0].row.items() if type(v) is str and all(e.row.get(name) == v for e in made)]
