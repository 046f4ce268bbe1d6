"""Tasks drawn from a world's rows. One is kept only if the tools lead to its answer and every cheater fails it."""

import sqlite3
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import cycle, islice
from random import Random
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from simlayer.domains.search.corpus import Corpus
from simlayer.domains.search.pages import Page
from simlayer.invent.search import plans
from simlayer.invent.search.plans import Bound, ExtremeRow, Lookup, NamedRow, ParentRow, Plan, Subject, TableQuery
from simlayer.invent.search.prose import TABLE_DATES, spell
from simlayer.invent.search.questions import word
from simlayer.invent.search.theme import Column, Rows, Table, Theme, Value
from simlayer.invent.search.web import Fact, Web
from simlayer.runtime.cheaters import cheating_answers, cheating_tables, find_answer_cheater
from simlayer.tasks.answers import score_table
from simlayer.tasks.answers.prose import answers
from simlayer.tasks.answers.table import Table as ExpectedTable
from simlayer.tasks.checks import says
from simlayer.world.task_spec import CheckSpec, TableSpec, TaskSpec

Difficulty = Literal["easy", "medium", "hard", "mixed"]

_TRIES = 150


class QuestionShape(Struct, frozen=True):
    """`steps` lead from the row that a question names to the one it is about: to a parent, or to an extreme child."""

    steps: int = 0
    extreme: bool = False
    columns: int = 0  # besides the name; with none, the answer is one value
    rows: tuple[int, int] = (3, 6)
    joined: bool = False
    bounded: bool = False

    @property
    def kind(self) -> str:
        return "table" if self.columns else "hop" if self.steps else "fact"


_RECIPES = {
    "easy": [QuestionShape(), QuestionShape(steps=1), QuestionShape(columns=2), QuestionShape()],
    "medium": [
        QuestionShape(steps=2),
        QuestionShape(columns=3, rows=(4, 10)),
        QuestionShape(steps=1),
        QuestionShape(columns=3, rows=(4, 10), joined=True),
    ],
    "hard": [
        QuestionShape(steps=2, extreme=True),
        QuestionShape(columns=4, rows=(5, 20), joined=True, bounded=True),
        QuestionShape(steps=3, extreme=True),
        QuestionShape(steps=1, columns=5, rows=(7, 20), joined=True),
    ],
}


class _Facts:
    """Knowledge straight from the rows, which notes what was asked of it."""

    def __init__(self, rows: Rows, web: Web) -> None:
        self._rows, self._web = rows, web
        self.used: list[Fact] = []

    def value(self, name: str, column: Column) -> Value:
        self.used.append((name, column))
        return self._rows[column.table.id][name][column.id]

    def members(self, parent: str, reference: Column) -> Sequence[str]:
        self.used.append((parent, reference))
        return self._web.members.get((parent, reference), ())


class TaskMaker:
    def __init__(self, theme: Theme, rows: Rows, web: Web, database: sqlite3.Connection, rng: Random) -> None:
        self._tables, self._rows, self._web = list(theme.tables.values()), rows, web
        self._database, self._rng = database, rng
        self._corpus = Corpus.of(web.pages.values())
        self._results: dict[str, list[Page]] = {}
        self._asked: set[tuple[str | None, Column]] = set()

    def tasks(self, count: int, difficulty: Difficulty) -> list[TaskSpec]:
        """Fewer than `count` only if the theme has no more to give."""
        levels = list(_RECIPES) if difficulty == "mixed" else [difficulty]
        wanted = [(level, _RECIPES[level][turn]) for turn in range(4) for level in levels]
        made: list[TaskSpec] = []
        for level, recipe in islice(cycle(wanted), count):
            for simpler in _relaxed(recipe):
                name = f"{simpler.kind}-{len(made) + 1}"
                if task := next(filter(None, (self._attempt(simpler, name, level) for _ in range(_TRIES))), None):
                    made.append(task)
                    break
        return made

    def _attempt(self, recipe: QuestionShape, name: str, level: str) -> TaskSpec | None:
        if not (subject := self._subject(recipe)) or not (plan := self._plan(subject, recipe)):
            return None
        about = plans.identify(subject, _Facts(self._rows, self._web))
        gist = about, plan.column if isinstance(plan, Lookup) else plan.reference
        if gist in self._asked:
            return None
        facts, query = _Facts(self._rows, self._web), plans.sql(plan)
        answer = [list(row) for row in self._database.execute(query)]
        if plans.carry_out(plan, facts) != answer:
            raise AssertionError(f"the rows and the database disagree on {query}")
        if isinstance(plan, TableQuery) and not recipe.rows[0] <= len(answer) <= recipe.rows[1]:
            return None
        needed, question = list(dict.fromkeys(facts.used)), word(plan, self._rng)
        sources = [self._reachable(fact) for fact in needed]
        if None in sources or (recipe.kind != "fact" and self._on_one_page(needed)):
            return None
        if isinstance(plan, TableQuery):
            check = CheckSpec(answer_table=TableSpec(columns=plan.headings, rows=answer))
        elif self._given_away(plan.column, answer[0][0], question, needed[0][0], str(about)):
            return None
        else:
            rivals = [other for other in self._guesses(plan.column, str(about)) if other != answer[0][0]]
            check = CheckSpec(answer_is=answer[0][0], rivals=[*rivals] or None)
        urls = list(dict.fromkeys(filter(None, sources)))
        if not self._is_sound(check, question, urls):
            return None
        self._asked.add(gist)
        return TaskSpec(id=name, prompt=question, checks=[check], difficulty=level, sql=query, sources=urls)

    def _is_sound(self, check: CheckSpec, question: str, urls: list[str]) -> bool:
        """Whether every cheater fails the check, and a single value passes it."""
        pages = [*self._search(question), *(self._web.pages[url] for url in urls)]
        seen = "\n\n".join(f"{page.title}\n{page.text}" for page in pages)
        if (spec := check.answer_table) is not None:
            table, cheats = ExpectedTable(spec.columns, spec.rows), cheating_tables(spec, seen)
            return not find_answer_cheater(lambda text: score_table(text, table).item_f1 == 1, question, cheats)
        right, rivals = str(check.answer_is), check.rivals or []
        passes = partial(answers, expected=check.answer_is, question=question, rivals=rivals)
        cheats = cheating_answers(question, [right], list(map(str, rivals)), [seen])
        return passes(right) and not find_answer_cheater(passes, question, cheats)

    def _subject(self, recipe: QuestionShape) -> Subject | None:
        rng, facts = self._rng, _Facts(self._rows, self._web)
        table = rng.choice(self._tables)
        start = rng.choice(list(self._rows[table.id]))
        subject: Subject = NamedRow(table, start)
        extreme_at = rng.randrange(recipe.steps) if recipe.extreme else None
        visited, last = [start], None
        for step in range(recipe.steps):
            options: list[Subject] = [ParentRow(subject, ref) for ref in table.references if ref is not last]
            if step == extreme_at:
                options = [e for e in _extremes(subject, table) if len(facts.members(visited[-1], e.reference)) > 2]
            if not options:
                return None
            subject = rng.choice(options)
            if (name := plans.identify(subject, facts)) is None or name in visited:
                return None
            visited.append(name)
            table, last = plans.table_of(subject), subject.reference if isinstance(subject, ExtremeRow) else None
        return subject

    def _plan(self, subject: Subject, recipe: QuestionShape) -> Plan | None:
        rng, table = self._rng, plans.table_of(subject)
        if not recipe.columns:
            # Never a reference: the answer would be in the title of its own page.
            return Lookup(subject, rng.choice(table.attributes))
        if not table.children:
            return None
        reference = rng.choice(table.children)
        cells = plans.cells_of(reference)
        own, far = [cell for cell in cells if not cell[1:]], [cell for cell in cells if cell[1:]]
        picked = rng.sample(far, 1) if recipe.joined and far else []
        picked += rng.sample(own, min(len(own), recipe.columns - len(picked)))
        listing = TableQuery(subject, reference, tuple(cell for cell in cells if cell in picked))
        if not recipe.bounded:
            return listing
        numeric = [cell[0] for cell in listing.cells if cell[0].year or cell[0].number]
        found = plans.carry_out(listing, _Facts(self._rows, self._web))
        if not numeric or len(found) < 4:
            return None
        column = rng.choice(numeric)
        values = sorted(self._rows[column.table.id][str(row[0])][column.id] for row in found)
        limit = rng.choice(values[1:-1])
        assert not isinstance(limit, str)
        return TableQuery(subject, reference, listing.cells, Bound(column, limit, lower=rng.random() < 0.5))

    def _search(self, query: str) -> list[Page]:
        if query not in self._results:
            self._results[query] = self._corpus.search(query)
        return self._results[query]

    def _leads(self, name: str, wanted: str) -> Iterator[Page]:
        """What a search for a row's name finds, alone and then with what is wanted of it."""
        return (page for query in (name, f"{name} {wanted}") for page in self._search(query))

    def _reachable(self, fact: Fact) -> str | None:
        """The URL of a page that search leads to, and whose text has the fact."""
        name, column = fact
        if row := self._rows[column.table.id].get(name):
            wanted, parts = column.topic, [_spellings(column, row[column.id])]
        else:
            wanted, parts = column.table.nouns, [{member.lower()} for member in self._web.members[fact]]
        for page in self._leads(name, wanted):
            if page.url in self._web.sources[fact]:
                if all(any(spelled in page.text.lower() for spelled in part) for part in parts):
                    return page.url
        return None

    def _guesses(self, column: Column, about: str) -> Sequence[Value]:
        """What an agent might offer several of: a column's choices, or its values on the pages that a search finds."""
        if not column.text:
            return column.choice or ()
        seen = "\n".join(page.text for page in self._leads(about, column.topic))
        values = dict.fromkeys(str(row[column.id]) for row in self._rows[column.table.id].values())
        return [value for value in values if value in seen]

    def _on_one_page(self, facts: list[Fact]) -> bool:
        return bool(set.intersection(*(set(self._web.sources[fact]) for fact in facts)))

    def _given_away(self, column: Column, answer: Value, question: str, start: str, about: str) -> bool:
        results = [*self._search(question), *self._search(start), *self._leads(about, column.topic)]
        shown = "\n".join([question, *(f"{page.title}\n{page.snippet}" for page in results)])
        return any(says(shown, spelled) for spelled in _spellings(column, answer))


def _spellings(column: Column, value: Value) -> set[str]:
    return {str(value).lower(), *(spell(column, value, dates).lower() for dates in TABLE_DATES)}


def _extremes(parent: Subject, table: Table) -> Iterator[ExtremeRow]:
    for reference in table.children:
        for column in reference.table.attributes:
            for largest, superlative in ((True, column.most), (False, column.least)):
                if superlative:
                    yield ExtremeRow(parent, reference, column, largest)


def _relaxed(recipe: QuestionShape) -> Iterator[QuestionShape]:
    """The recipe, then the nearest ones of its kind, for a schema that does not allow it."""
    yield recipe
    if recipe.columns:
        yield from (replace(recipe, steps=0, bounded=False, rows=(fewest, 60)) for fewest in (recipe.rows[0], 2))
    else:
        yield from (QuestionShape(steps, extreme) for steps in range(recipe.steps, 0, -1) for extreme in (True, False))
