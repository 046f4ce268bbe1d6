"""The reference solver. It is given a question and the text of the tools' replies, and knows how themes word things."""

import re
from collections.abc import Callable, Iterator, Sequence
from random import Random

from msgspec import Struct

from simlayer.core.english import capitalize
from simlayer.core.jsontext import JsonObject
from simlayer.invent.search.loading import load_themes
from simlayer.invent.search.plans import Answer, Lookup, NamedRow, Plan, TableQuery, carry_out
from simlayer.invent.search.prose import as_sentence
from simlayer.invent.search.questions import interpret
from simlayer.invent.search.reading import lists_members, mentions, names_in, read_members, read_value
from simlayer.invent.search.templates import fill
from simlayer.invent.search.theme import Column, Table, Theme, Value
from simlayer.tasks.answers.prose import answers

Call = Callable[[str, JsonObject], str]  # from a tool's name and arguments to the text of its reply

NO_ANSWER = "I could not find the answer."

_RESULT = re.compile(r"^\d+\. (.*)\nURL: (.*)\n(?:Date: .*\n)?Snippet: (.*)", re.MULTILINE)


def solve(question: str, call: Call, *, themes: Sequence[Theme] | None = None, snippets_only: bool = False) -> str:
    """The answer as an agent would write it. `themes` must include the world's; the default is the built-in ones.

    In a simulation: `solve(sim.task.prompt, lambda tool, arguments: sim.step(tool, arguments).text)`.
    """
    researcher = _Skimmer(call) if snippets_only else _Reader(call)
    for plan in interpret(question, load_themes() if themes is None else themes):
        if answer := carry_out(plan, researcher):
            return _written(plan, answer, question)
    return NO_ANSWER


def _written(plan: Plan, answer: Answer, question: str) -> str:
    if not isinstance(plan, TableQuery):
        said = _sentence(plan, value := str(answer[0][0]))
        # A theme's wording may read as something else: "extends over 25 hectares".
        return said if answers(said, answer[0][0], question, plan.column.choice or ()) else value
    grid: list[Sequence[Value | None]] = [plan.headings, ["---"] * len(plan.headings), *answer]
    return "\n".join(f"| {' | '.join('' if cell is None else str(cell) for cell in row)} |" for row in grid)


def _sentence(plan: Lookup, value: str) -> str:
    """The fact in words, since a small policy that imitates bare values often gives that of the wrong field."""
    table, named = plan.column.table, plan.subject
    mention = table.called(named.name) if isinstance(named, NamedRow) else f"that {table.noun}"
    slots = {"it": mention, "its": f"{mention}'s", "": value}
    said = fill(as_sentence(plan.column.says[0]), Random(0), slots.__getitem__)
    return said if table.code and isinstance(named, NamedRow) and said.startswith(named.name) else capitalize(said)


class _Result(Struct, frozen=True):
    title: str
    url: str
    snippet: str


class _Reader:
    """Searches for a row by name, and opens the results that name it until one has the fact."""

    def __init__(self, call: Call) -> None:
        self._call = call
        self._searched: dict[str, list[_Result]] = {}
        self._opened: dict[str, str] = {}

    def value(self, name: str, column: Column) -> Value | None:
        for result in self._leads(name, column.topic):
            if not any(lists_members(result.title, name, reference) for reference in column.table.children):
                if (value := read_value(result.title, self._text(result), name, column)) is not None:
                    return value
        return None

    def members(self, parent: str, reference: Column) -> Sequence[str]:
        leads = self._leads(parent, reference.table.nouns)
        return next((read_members(self._text(r)) for r in leads if lists_members(r.title, parent, reference)), [])

    def _leads(self, name: str, wanted: str) -> Iterator[_Result]:
        """Pages that are open already come first, then those whose snippet speaks of what is wanted."""
        for query in (name, f"{name} {wanted}"):
            leads = [result for result in self._search(query) if mentions(f"{result.title}\n{result.snippet}", name)]
            yield from sorted(leads, key=lambda lead: (lead.url not in self._opened, wanted not in lead.snippet))

    def _search(self, query: str) -> list[_Result]:
        if query not in self._searched:
            reply = self._call("web_search", {"query": query})
            self._searched[query] = [_Result(*fields) for fields in _RESULT.findall(reply)]
        return self._searched[query]

    def _text(self, result: _Result) -> str:
        if result.url not in self._opened:
            self._opened[result.url] = self._call("web_extractor", {"url": result.url})
        return self._opened[result.url]


class _Skimmer(_Reader):
    """Opens no page. It reads snippets, infers links from which titles a search brings up, and guesses the rest."""

    def value(self, name: str, column: Column) -> Value | None:
        if (stated := super().value(name, column)) is not None:
            return stated
        if column.ref:
            return next(iter(self._neighbours(name, column.parent, column.table.nouns)), None)
        if column.choice:
            return column.choice[0]
        return round(sum(span) / 2) if (span := column.year or column.number) and not column.per else None

    def members(self, parent: str, reference: Column) -> Sequence[str]:
        """Of the rows that come up beside the parent, those for which the parent comes up in turn."""
        candidates = self._neighbours(parent, reference.table, reference.topic)
        return [
            name for name in candidates if parent in self._neighbours(name, reference.parent, reference.table.nouns)
        ]

    def _neighbours(self, name: str, table: Table, hint: str) -> list[str]:
        results = [
            result for query in (name, f"{name} {hint}", f"{name} {table.noun}") for result in self._search(query)
        ]
        # A result that does not show the name must have it in its text, unless it only shares a word with it.
        hidden = [result for result in results if not mentions(result.title, name)]
        found = dict.fromkeys(other for r in hidden for other in names_in(f"{r.title}\n{r.snippet}", table))
        return sorted(found, key=lambda other: not set(other.split()).isdisjoint(name.split()))

    def _text(self, result: _Result) -> str:
        return result.snippet
