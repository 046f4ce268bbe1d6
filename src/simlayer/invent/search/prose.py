"""Sentences about one row, with names giving way to pronouns as they do in real writing."""

import re
from collections.abc import Sequence
from datetime import date

from simlayer.invent.search.lexicon import MONTHS, Lexicon, pronouns
from simlayer.invent.search.styles import load_styles
from simlayer.invent.search.templates import choose, fill
from simlayer.invent.search.theme import Column, Row, Table, Value

PROSE_DATES = ("{day} {month} {year}", "{month} {day}, {year}")
TABLE_DATES = (*PROSE_DATES, "{iso}")
_ROWS_A_REMARK = 30

# "The hearing in it" and "the pitch at it" are not English, so here the row is named.
_AFTER_PREPOSITION = re.compile(r"(?i)\b(at|behind|for|from|in|inside|into|of|on|over|than|to|under|with) <it>")


def spell(column: Column, value: Value, dates: str) -> str:
    if column.date:
        day = date.fromisoformat(str(value))
        return dates.format(day=day.day, month=MONTHS[day.month - 1], year=day.year, iso=value)
    return f"{value:,}".removesuffix(".0") if column.number else str(value)


class Topic:
    """A row, across all of its pages. Each remark is dealt once, so that no two pages tell it differently."""

    def __init__(self, table: Table, row: Row, lexicon: Lexicon, siblings: int) -> None:
        self.table, self.row, self.name = table, row, str(row["name"])
        self.description = lexicon.say(lexicon.rng.choice(table.is_))
        self._rng, stock = lexicon.rng, load_styles().stock[table.kind]
        further = min(siblings // _ROWS_A_REMARK, 6)
        self.decks = {
            "notes": table.notes + self._some(stock.notes, max(5 - len(table.notes), further)),
            "views": table.views + self._some(stock.views, max(4 - len(table.views), further)),
            "news": list(table.news or stock.news),
        }

    def _some(self, stock: list[str], count: int) -> list[str]:
        """Remarks that would suit anything eke out the theme's own, which many rows would wear out."""
        return self._rng.sample(stock, min(count, len(stock)))

    def deal(self, deck: str) -> str:
        cards = self.decks[deck]
        return cards.pop(self._rng.randrange(len(cards))) if cards else ""


class PageWriter:
    """Writes about a topic on one page. `untold` holds the columns that the page has yet to state."""

    def __init__(
        self, topic: Topic, columns: list[Column], lexicon: Lexicon, dates: str, openers: Sequence[str]
    ) -> None:
        self.topic, self.untold, self.dates = topic, list(columns), dates
        self.remarks: list[str] = []
        self._lexicon, self._rng, self._openers = lexicon, lexicon.rng, list(openers)
        table = topic.table
        self._person = table.kind == "person"
        self._short = topic.name.split()[-1] if self._person else f"the {table.short}"
        self._pronouns = pronouns(topic.name) if self._person else ("it", "its")
        self._last = ""  # the latest mention
        self._fresh = True  # whether this paragraph has yet to mention the row

    def new_paragraph(self) -> None:
        self._fresh = True

    def full_name(self) -> str:
        self._last, self._fresh = self.topic.table.called(self.topic.name), False
        return self._last

    def sentence(self, template: str, value: str = "", opener: str = "") -> str:
        template = _AFTER_PREPOSITION.sub(r"\1 <named>", choose(template, self._rng), count=1)
        opens, again = template.startswith("<it"), False

        def slot(name: str) -> str:
            nonlocal again
            if name in ("it", "its", "named"):
                mention, again = self._mention(name, opens, again), True
                return mention
            if name == "name":
                return self.topic.name
            return self._lexicon.slot(name) if name else value

        return self._lexicon.capitalize(fill(opener + template, self._rng, slot))

    def remark(self, deck: str) -> str:
        if template := self.topic.deal(deck):
            self.remarks.append(self.sentence(template))
            return self.remarks[-1]
        return ""

    def facts(self, count: int) -> str:
        """The next few untold columns as prose. Now and then two share a sentence."""
        told, self.untold = self.untold[:count], self.untold[count:]
        phrases = [(choose(self._rng.choice(column.says), self._rng), self._in_prose(column)) for column in told]
        sentences = []
        while phrases:
            (template, value), opener = phrases.pop(0), self._opener()
            if phrases and _joins(template) and _joins(phrases[0][0]) and self._rng.random() < 0.6:
                second = fill(phrases[0][0], self._rng, lambda _: phrases.pop(0)[1])
                if self._fresh and self._rng.random() < 0.4:
                    start = self.sentence(f"<it>, {'who' if self._person else 'which'} {template},", value, opener)
                else:
                    start = self.sentence(f"<it> {template} and", value, opener)
                sentences.append(f"{start} {second}.")
            else:
                sentences.append(self.sentence(as_sentence(template), value, opener))
        return " ".join(sentences)

    def fields(self) -> list[dict[str, str]]:
        """All the untold columns, each as the slots of a line in a list of fields."""
        told, self.untold = [(column, self.topic.row[column.id]) for column in self.untold], []
        return [
            column.headings | {"value": self._lexicon.capitalize(spell(column, value, self.dates)), "raw": str(value)}
            for column, value in told
        ]

    def _in_prose(self, column: Column) -> str:
        value = self.topic.row[column.id]
        return column.parent.called(value) if column.ref else spell(column, value, self.dates)

    def _opener(self) -> str:
        """Now and then, words to lead into a fact. None is used twice on a page."""
        if self._openers and self._last and self._rng.random() < 0.3:
            return self._openers.pop(self._rng.randrange(len(self._openers))) + " "
        return ""

    def _mention(self, slot: str, opens: bool, again: bool) -> str:
        possessive = slot == "its"
        # Away from the start of a sentence, a person could be `he` or `him`, so the surname is safer.
        near = not self._fresh and slot != "named" and (opens or possessive or not self._person)
        if self._pronouns and (again or (near and (self._last not in self._pronouns or self._rng.random() < 0.4))):
            self._last = self._pronouns[possessive]
            return self._last
        if not self._last or (self._last == self._short and not self._person and self._rng.random() < 0.7):
            self.full_name()
        else:
            self._last, self._fresh = self._short, False
        return self._last + ("'" if self._last.endswith("s") else "'s") if possessive else self._last


def as_sentence(says: str) -> str:
    """One of a column's `says`, with a subject and a full stop."""
    return (f"<it> {says}" if _is_predicate(says) else says).removesuffix(".") + "."


def _is_predicate(template: str) -> bool:
    return "<it" not in template and not template.startswith("<>")


def _joins(template: str) -> bool:
    """Whether it can share its subject with another."""
    return _is_predicate(template) and not any(mark in template for mark in (",", " and ", "."))
