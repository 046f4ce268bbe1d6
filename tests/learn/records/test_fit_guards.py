"""Each server is a function that gives a refusal's text, or `None`. Guards are fitted, then tried on new calls."""

import random

import pytest

from simlayer.learn.records.guards import Case, Subject, fit_guards
from simlayer.learn.sources import value_of

SUBJECTS = [
    Subject("before.shelves[args.shelf]", "args.shelf in before.shelves"),
    Subject("before.books[args.book]", "args.book in before.books"),
]


def scopes(choices, seed, count=150):
    chance = random.Random(seed)
    for _ in range(count):
        books = {
            f"b{n}": {"stage": chance.choice(["in", "lent", "lost"]), "copies": chance.randint(1, 9), "isbn": f"i{n}"}
            | {"notes": ["x"] * chance.randrange(4)}
            for n in chance.sample(range(10), 8)
        }
        args = {"shelf": f"s{chance.randrange(5)}", "book": f"b{chance.randrange(10)}"}
        args |= {name: value for name, values in choices.items() if (value := chance.choice(values)) is not None}
        yield {"args": args, "before": {"shelves": {f"s{n}": {} for n in chance.sample(range(5), 4)}, "books": books}}


def fitted(choices, server, schema=None):
    cases = []
    for scope in scopes(choices, 0):
        refusal = server(scope["args"], **scope["before"])
        cases.append(Case(scope, refusal, refusal is not None, refusal or "done"))
    return fit_guards(cases, SUBJECTS, ["values(before.books)"], schema)


def answer(guards, scope):
    guard = next(guard for guard in guards if guard.when is None or value_of(guard.when, scope))
    return guard.outcome, bool(value_of(guard.sure_if or "true", scope))


def lend(args, shelves, books):
    if args["shelf"] not in shelves:
        return "no such shelf"
    if not args.get("reader"):
        return "who?"
    if args["book"] not in books:
        return "no such book"
    if books[args["book"]]["stage"] != "in":
        return "not here"
    return "too many" if args["count"] > books[args["book"]]["copies"] else None


def refuse(text, test):
    return lambda args, shelves, books: text if test(args, books) else None


SERVERS = {
    "checks in the server's order": ({"reader": [None, "", *"abcdefgh"], "count": range(1, 8)}, lend),
    "a key that is taken": ({}, refuse("taken", lambda a, books: a["book"] in books)),
    "a unique field": (
        {"isbn": [f"i{n}" for n in range(30)]},
        refuse("taken", lambda a, books: any(book["isbn"] == a["isbn"] for book in books.values())),
    ),
    "a field of an argument": (
        {"data": [{"a": 1, "b": 2}, {"a": 3}, {"b": 4}]},
        refuse("bad", lambda a, _: "a" not in a["data"]),
    ),
    "a limit that the refusal states": ({"n": range(0, 400, 7)}, refuse("at most 250 fit", lambda a, _: a["n"] > 250)),
    "a forbidden character": (
        {"name": [f"w{n}{' x' * (n % 4 == 0)}" for n in range(99)]},
        refuse("bad", lambda a, _: " " in a["name"]),
    ),
    "a position past the end": (
        {"at": range(4)},
        refuse("bad", lambda a, books: a["book"] in books and a["at"] >= len(books[a["book"]]["notes"])),
    ),
    "times out of order": (
        {"a": [f"2030-01-{d:02}" for d in range(1, 20)], "b": [f"2030-01-{d:02}" for d in range(8, 28)]},
        refuse("bad", lambda a, _: a["a"] > a["b"]),
    ),
}


@pytest.mark.parametrize("name", SERVERS)
def test_guards_choose_the_outcome_of_new_calls(name):
    choices, server = SERVERS[name]
    guards = fitted(choices, server)
    for scope in scopes(choices, 1):
        assert answer(guards, scope) == (server(scope["args"], **scope["before"]), True), guards


def test_a_refusal_that_lists_the_values_allowed_gives_those_that_no_call_used():
    server = refuse("use 'red', 'green' or 'blue'", lambda a, _: a["ink"] not in ("red", "green", "blue"))
    guards = fitted({"ink": ["red", "green", "red", "green", "pink"]}, server)
    assert [answer(guards, next(scopes({"ink": [ink]}, 1)))[0] is None for ink in ("blue", "teal")] == [True, False]


@pytest.mark.parametrize("test", [lambda a, _: a["book"] in ("b1", "b2", "b3"), lambda a, _: len(a["card"]) > 3])
def test_no_guard_rests_on_a_remembered_name_or_the_length_of_an_id(test):
    (guard,) = fitted({"card": [f"c{n}" for n in range(0, 150)]}, refuse("no", test))
    assert guard.sure_if == "false"


def test_only_the_calls_whose_outcome_has_no_honest_guard_are_unsure():
    choices = {"strict": [True, False], "card": [f"c{n}" for n in range(99)]}
    guards = fitted(choices, refuse("no", lambda a, _: a["strict"] and int(a["card"][1:]) % 3 == 0))
    for scope in scopes(choices, 1, 30):
        assert answer(guards, scope)[1] != scope["args"]["strict"]


def test_a_formula_or_an_argument_that_no_call_gave_is_unsure():
    guards = fitted({"if": [None, "copies > 0"]}, refuse("", lambda *_: False), {"properties": {"force": {}}})
    sure = [
        answer(guards, {"args": args})[1] for args in ({}, {"if": "copies > 0"}, {"if": "copies > 5"}, {"force": 1})
    ]
    assert sure == [True, True, False, False]


def test_a_record_that_was_always_there_or_a_value_that_no_row_has_is_unsure():
    books = {f"b{n}": {"stage": ["in", "lent"][n % 2]} for n in range(50)}
    calls = [{"book": f"b{n}", "stage": "in"} for n in range(9)]
    cases = [Case({"args": args, "before": {"books": books}}, "done", False) for args in calls]
    guards = fit_guards(cases, SUBJECTS[1:], ["values(before.books)"])
    calls = [{"book": "b30", "stage": "lent"}, {"book": "b77", "stage": "in"}, {"book": "b30", "stage": "sold"}]
    assert [answer(guards, {"args": args, "before": {"books": books}})[1] for args in calls] == [True, False, False]


def test_a_refusal_that_only_came_in_one_mode_is_unsure_in_the_others():
    cases = [
        Case(scope, taken, taken)
        for scope in scopes({"keep": [True, False, False]}, 0)
        if not (taken := scope["args"]["book"] in scope["before"]["books"]) or scope["args"]["keep"]
        for _ in range(1 if taken else 4)
    ]
    guards, scope = fit_guards(cases, SUBJECTS[1:]), next(case.scope for case in cases if case.failed)
    assert answer(guards, scope) == (True, True)
    assert answer(guards, scope | {"args": scope["args"] | {"keep": False}}) == (True, False)


def test_a_new_mode_is_unsure_and_a_name_or_text_that_looks_like_a_formula_is_not():
    calls = [{"key": f"user:{n}", "text": f"x = {n}", "mode": ["fast", "safe"][n % 2]} for n in range(20)]
    guards = fit_guards([Case({"args": args}, "done", False, f"Stored {args['text']}") for args in calls])
    new = {"key": "user:99", "text": "y = 1"}
    assert [answer(guards, {"args": new | {"mode": mode}})[1] for mode in ("fast", "dry")] == [True, False]


def test_a_refusal_is_about_the_record_whose_key_it_quotes():
    books = {f"b{n}": {"stage": ["in", "lost"][n % 4 == 0]} for n in range(20)}
    state = {"books": books, "shelves": {f"s{n}": {} for n in range(20) if n % 4}}  # which fits as well, by chance
    scopes = [{"args": {"book": f"b{n}", "shelf": f"s{n}"}, "before": state} for n in range(20)]
    cases = [Case(scope, n % 4 == 0, n % 4 == 0, f"b{n} is gone") for n, scope in enumerate(scopes)]
    assert fit_guards(cases, SUBJECTS)[0].when == "before.books[args.book].get('stage') == 'lost'"
