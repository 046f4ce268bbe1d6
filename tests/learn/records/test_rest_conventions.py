"""What REST back ends commonly do: errors as JSON, records in use, embedding on request, and counts of pages."""

import json

import back_ends
import pytest
from back_ends import Refused, learned_world, misses, record

from simlayer.learn.records.guards import Case, fit_guards


def refusal(status, message):
    return Refused("ApiError: " + json.dumps({"message": message, "status": status}))


class Library(back_ends.BackEnd):
    def start(self):
        self.authors, self.books, self.count = {}, {}, {"A": 0, "B": 0}

    def new(self, table, prefix, **fields):
        self.count[prefix] += 1
        key = f"{prefix}-{self.count[prefix]}"
        table[key] = {"id": key, **fields}
        return table[key]

    def add_author(self, name):
        return self.new(self.authors, "A", name=name)

    def get_author(self, author):
        if author not in self.authors:
            raise refusal(404, "There is no such record.")
        return self.authors[author]

    def add_book(self, author, title):
        return self.get_author(author) and self.new(self.books, "B", author=author, title=title)

    def get_book(self, book, expand=False):
        found = self.books[book]
        return {"book": ({"expanded": {"writer": self.authors[found["author"]]}} if expand else {}) | found}

    def list_books(self, author):
        books = [each for each in self.books.values() if each["author"] == author]
        return {"books": books, "size": 50, "pages": -(-len(books) // 50)}

    def delete_author(self, author):
        if self.get_author(author) and self.list_books(author)["books"]:
            raise refusal(409, "Other records depend on it.")
        return self.authors.pop(author) and "Deleted"

    def choose(self):
        chance = self.chance
        if not self.authors or chance.random() < 0.12:
            return "add_author", {"name": self.phrase()}
        author = {"author": chance.choice(list(self.authors))}
        anyone = chance.choice([author, author, {"author": f"A-{chance.randrange(100, 999)}"}])
        calls = [("add_book", author | {"title": self.phrase()}), ("list_books", author)] * 2
        calls += [("get_author", anyone), *[("delete_author", anyone)] * 2]
        if self.books:
            calls += [("get_book", {"book": chance.choice(list(self.books)), **self.some(expand=True)})] * 2
        return chance.choice(calls)


@pytest.fixture(scope="module")
def wrong():
    return {tool for tool, *_ in misses(learned_world(record(Library, 16)), record(Library, 8, seed=1))}


@pytest.mark.parametrize("tool", ["delete_author", "get_book", "list_books"])
def test_the_convention_is_learned(wrong, tool):
    assert tool not in wrong


def test_an_embedded_record_keeps_its_place_among_the_fields():
    sim = learned_world(record(Library, 16)).start()
    sim.step("add_author", {"name": "ada"})
    sim.step("add_book", {"author": "A-1", "title": "notes"})
    assert next(iter(json.loads(sim.step("get_book", {"book": "B-1", "expand": True}).text)["book"])) == "expanded"


def test_a_call_that_fails_two_checks_is_unsure_if_none_was_recorded():
    def case(outcome, size, unit):
        return Case({"args": {"size": size, "unit": unit}, "before": {}}, outcome, outcome != "ok")

    cases = [each for n in range(1, 6) for each in (case("ok", n, "kg"), case("size", -n, "kg"), case("unit", n, "x"))]
    first, second, _ = fit_guards(cases, schema={"properties": {"unit": {"enum": ["kg", "lb"]}}})
    assert first.sure_if == f"not ({second.when})"


class Pantry(back_ends.BackEnd):
    """Each tool takes one object. Goods have a name and a count, and a miss is not marked as an error."""

    def start(self):
        self.goods, self.notes = {}, {}

    def lagern(self, input):
        self.goods[input["ware"]], self.notes[input["ware"]] = dict(input), []
        return "Gelagert"

    def zaehlen(self, input):
        if input["ware"] not in self.goods:
            return "Gibt es hier leider nicht"
        self.goods[input["ware"]]["menge"] = input["neu"]
        return "Gezaehlt"

    def notieren(self, input):
        self.notes[input["ware"]].append(input["text"])
        return "Notiert"

    def notizen(self, input):
        return self.notes[input["ware"]]

    def bestand(self):
        return list(self.goods.values())

    def choose(self):
        chance, new = self.chance, f"{self.phrase()} {len(self.goods)}"
        if len(self.goods) < 2:
            return "lagern", {"input": {"ware": new, "menge": chance.randrange(99)}}
        ware = {"ware": chance.choice(list(self.goods))}
        count = "zaehlen", {"input": chance.choice([ware, ware, {"ware": new}]) | {"neu": chance.randrange(99)}}
        note = "notieren", {"input": ware | {"text": self.phrase()}}
        return chance.choice([count, count, ("bestand", {}), ("bestand", {}), note, ("notizen", {"input": ware})])


def test_records_named_in_one_object_with_a_count_that_changes():
    assert misses(learned_world(record(Pantry, 14)), record(Pantry, 4, seed=1)) == []
