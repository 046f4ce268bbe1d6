"""Each read is a plain Python function. It is fitted on some calls, and must then answer others on other rows."""

import random
from collections import Counter

import pytest

from simlayer.learn.records.queries import Listing, fit_query, fit_summary
from simlayer.rules.expression import Expression

WORDS = ["amber", "birch", "cedar", "delta", "ember", "fjord", "grove", "heron"]
GENRES = ["crime", "poetry", "travel"]
LEVELS = ["high", "medium", "low"]


def books(chance):
    rows = []
    for number in chance.sample(range(1, 200), 25):
        day, hour = chance.randint(1, 20), chance.randint(0, 20)
        rows.append(
            {
                "nr": number,
                "code": f"B-{chance.randint(1, 150)}",
                "title": " ".join(chance.sample(WORDS, 2)).title(),
                "blurb": chance.choice(WORDS),
                "genre": chance.choice(GENRES),
                "level": chance.choice(LEVELS),
                "price": chance.randint(1, 60),
                "tags": [{"name": word} for word in chance.sample(WORDS, 3)],
                "lost": chance.random() < 0.3,
                "out": f"2030-05-{day:02}T{hour:02}:00:00.000Z",
                "back": f"2030-05-{day + chance.randint(1, 4):02}T{hour:02}:00:00.000Z",
            }
        )
    return rows


def calls(choices, seed, count=60):
    chance = random.Random(seed)
    for _ in range(count):
        args = {name: chance.choice(values) for name, values in choices.items()}
        yield {name: value for name, value in args.items() if value is not None}, books(chance)


def fitted(choices, read, schema=None):
    return fit_query(
        [Listing(a, rows, [rows.index(r) for r in read(a, rows)]) for a, rows in calls(choices, 0)], schema
    )


def run(source, args, rows=()):
    return Expression(source, ("args", "rows"))({"args": args, "rows": rows})


def keep(test):
    return lambda args, rows: [row for row in rows if test(args, row)]


def by(field, reverse=False):
    return lambda _, rows: sorted(rows, key=lambda row: row[field], reverse=reverse)


def tags(row):
    return {tag["name"] for tag in row["tags"]}


DAYS = [f"2030-05-{day:02}" for day in range(2, 20)]
PAIRS = [[a, b] for a in WORDS for b in WORDS if a != b]
READS = {
    "an optional equality": ({"kind": [None, *GENRES]}, keep(lambda a, r: a.get("kind") in (None, r["genre"]))),
    "a default and a value for all": (
        {"kind": [None, "every", *GENRES]},
        keep(lambda a, r: a.get("kind", "crime") in ("every", r["genre"])),
    ),
    "a default among many values": (
        {"cost": [None] * 9 + [*range(1, 30)]},
        keep(lambda a, r: a.get("cost", 40) == r["price"]),
    ),
    "a number for no bound": (
        {"most": [-1, *range(10, 50, 7)]},
        keep(lambda a, r: a["most"] < 0 or r["price"] <= a["most"]),
    ),
    "one of a list": ({"kinds": [GENRES[:2], GENRES[1:], GENRES[:1]]}, keep(lambda a, r: r["genre"] in a["kinds"])),
    "any tag": ({"with": PAIRS}, keep(lambda a, r: tags(r) & set(a["with"]))),
    "all tags, between commas": (
        {"with": [",".join(pair) for pair in PAIRS]},
        keep(lambda a, r: tags(r) >= set(a["with"].split(","))),
    ),
    "a substring of two fields": (
        {"q": [word[1:4] for word in WORDS]},
        keep(lambda a, r: a["q"] in r["title"].lower() or a["q"] in r["blurb"]),
    ),
    "every word": (
        {"q": [" ".join(pair) for pair in PAIRS]},
        keep(lambda a, r: all(word in f"{r['title']} {r['blurb']}".lower() for word in a["q"].split())),
    ),
    "a prefix": ({"p": ["Am", "Bi", "Ce", "E"]}, keep(lambda a, r: r["title"].startswith(a["p"]))),
    "a last day": ({"until": DAYS}, keep(lambda a, r: r["out"][:10] <= a["until"])),
    "an overlap": (
        {"a": [f"{day}T06:00:00Z" for day in DAYS[:9]], "b": [f"{day}T06:00:00Z" for day in DAYS[9:]]},
        keep(lambda a, r: r["back"][:19] > a["a"][:19] and r["out"][:19] < a["b"][:19]),
    ),
    "a flag that shows hidden rows": ({"all": [None, True, False]}, keep(lambda a, r: a.get("all") or not r["lost"])),
    "a fixed condition": ({}, keep(lambda _, r: r["genre"] != "poetry")),
    "values that stand for others": (
        {"view": ["urgent", "calm"]},
        keep(lambda a, r: (r["level"] == "low") == (a["view"] == "calm")),
    ),
    "newest first": ({}, lambda _, rows: rows[::-1]),
    "two sort keys": ({}, lambda a, rows: by("genre")(a, by("price", True)(a, rows))),
    "ranks": ({}, lambda _, rows: sorted(rows, key=lambda row: LEVELS.index(row["level"]))),
    "numbers inside text": ({}, lambda _, rows: sorted(rows, key=lambda row: int(row["code"][2:]))),
    "a named field with a sign": (
        {"sort": [None, "price", "-price", "-nr", "title"]},
        lambda a, rows: by(a["sort"].lstrip("-"), a["sort"][0] == "-")(a, rows) if a else rows,
    ),
    "a named field and a direction": (
        {"sort": ["price", "nr"], "way": [None, "asc", "desc"]},
        lambda a, rows: by(a["sort"], a.get("way") == "desc")(a, rows),
    ),
    "words for orders": (
        {"sort": ["cheapest", "latest"]},
        lambda a, rows: (by("price") if a["sort"] == "cheapest" else by("out", True))(a, rows),
    ),
    "a default and a largest size": ({"n": [None, 2, 5, 20, 50]}, lambda a, rows: rows[: min(a.get("n", 4), 10)]),
    "an offset after a filter": (
        {"n": [2, 3], "from": [None, 2, 5], "kind": [None, *GENRES]},
        lambda a, rows: [r for r in rows if a.get("kind") in (None, r["genre"])][a.get("from", 0) :][: a["n"]],
    ),
    "pages of a fixed size": (
        {"p": [None, 1, 2, 3, 9]},
        lambda a, rows: by("nr")(a, rows)[a.get("p", 1) * 6 - 6 :][:6],
    ),
    "the last few": ({"n": [1, 3, 5]}, lambda a, rows: rows[-a["n"] :]),
    "a cursor": (
        {"after": [None, *range(5, 190, 3)]},
        lambda a, rows: [r for r in by("nr")(a, rows) if r["nr"] > a.get("after", 0)][:5],
    ),
}


@pytest.mark.parametrize("name", READS)
def test_a_read_is_fitted_and_answers_new_calls(name):
    choices, read = READS[name]
    query = fitted(choices, read)
    source = query.page(query.matching("rows"))
    assert query.ordered
    for args, rows in calls(choices, 1):
        assert run(source, args, rows) == read(args, rows), source
        assert run(query.understood or "true", args), query.understood


@pytest.mark.slow
def test_an_object_of_filters_takes_keys_that_no_call_gave():
    def test(args, row):
        return all(row[k[4:]] >= v if k.startswith("min_") else row[k] == v for k, v in args["where"].items())

    objects = [{"genre": genre} for genre in GENRES] + [{"min_price": price} for price in (10, 25, 40)]
    query = fitted({"where": objects}, keep(test))
    args, rows = {"where": {"level": "low", "min_nr": 80}}, books(random.Random(2))
    assert run(query.matching("rows"), args, rows) == keep(test)(args, rows)


def test_rows_that_changed_unseen_are_tolerated():
    choices, read = READS["an optional equality"]
    listings = [Listing(a, rows, [rows.index(r) for r in read(a, rows)]) for a, rows in calls(choices, 0)]
    for at in range(0, 60, 12):
        listings[at] = listings[at]._replace(shown=[*listings[at].shown[1:], None])
    query = fit_query(listings)
    assert query.matching("rows") == "rows.where('genre', '==', args.get('kind'))"
    assert query.understood is None


def test_an_order_that_nothing_explains_is_said_to_be_unknown():
    assert not fitted({}, lambda _, rows: random.Random(rows[0]["nr"]).sample(rows, len(rows))).ordered


def test_only_calls_with_a_query_language_or_an_unseen_argument_are_not_understood():
    formulas = [f"price % {divisor} = {rest}" for divisor in range(2, 40) for rest in range(2)]
    read = keep(lambda a, r: "q" not in a or r["price"] % int(a["q"].split()[2]) == int(a["q"][-1]))
    query = fitted({"q": [None] * 70 + formulas}, read, {"properties": {"q": {}, "genre": {}}})
    assert run(query.understood, {})
    assert not run(query.understood, {"q": formulas[0]})
    assert not run(query.understood, {"genre": "crime"})
    assert "where('genre', '==', args.get('genre'))" in query.matching("rows")  # the likeliest meaning, all the same


def test_totals_and_whether_there_is_more_are_offered():
    query = fitted(*READS["an offset after a filter"])
    values = [run(source, {"n": 3, "from": 5}, list(range(20))) for source in query.extras("rows")]
    assert values[:6] == [20, 3, 3, 5, True, 8]


SUMMARIES = {
    "a count": lambda rows: len(rows),
    "a sum": lambda rows: sum(row["price"] for row in rows),
    "a count by group": lambda rows: dict(Counter(row["level"] for row in rows)),
    "a largest value by day": lambda rows: {r["out"][:10]: r["price"] for r in by("price")({}, rows)},
}


@pytest.mark.parametrize("name", SUMMARIES)
def test_a_summary_of_filtered_rows_is_fitted(name):
    choices, read = READS["an optional equality"]
    summary = fit_summary([(args, rows, SUMMARIES[name](read(args, rows))) for args, rows in calls(choices, 0, 30)])
    for args, rows in calls(choices, 1, 20):
        assert run(summary.source("rows"), args, rows) == SUMMARIES[name](read(args, rows))


def test_a_number_that_the_rows_do_not_give_is_no_summary():
    assert fit_summary([(args, rows, at * 37 % 101) for at, (args, rows) in enumerate(calls({}, 0, 30))]) is None


def test_an_id_that_grows_with_the_table_is_not_taken_for_an_offset():
    rows = [{"nr": at, "parent": at // 2} for at in range(60)]
    listings = [Listing({"p": at // 2}, rows[: at + 1], [*range(at - at % 2, at + 1)]) for at in range(60)]
    query = fit_query(listings)
    assert query.page(query.matching("rows")) == "rows.where('parent', '==', args.get('p'))"


def test_rows_whose_field_was_never_seen_do_not_refute_a_filter():
    choices, read = {"genre": GENRES}, keep(lambda a, r: a["genre"] == r["genre"])
    listings = [Listing(a, rows, [rows.index(r) for r in read(a, rows)]) for a, rows in calls(choices, 0)]
    for row in (row for listing in listings for row in listing.rows[::3]):
        del row["genre"]
    query = fit_query(listings)
    assert (query.matching("rows"), query.understood) == ("rows.where('genre', '==', args.get('genre'))", "false")


def test_a_search_with_operators_or_more_words_than_were_seen_is_not_understood():
    query = fitted(*READS["a substring of two fields"])
    assert [run(query.understood, {"q": q}) for q in ("oak", "genre:crime", "oak ash")] == [True, False, False]
