"""Each way of building an expression has a plain function that is found from examples, and then holds for others."""

import random
import re

import pytest

from simlayer.core.state import freeze
from simlayer.learn.search.examples import find_expression
from simlayer.learn.sources import run

SYLLABLES = ["ka", "lo", "mi", "ne", "pu", "ra", "si", "to"]
OPTIONAL = ["color", "place", "owner"]


def word(chance):
    return "".join(chance.choices(SYLLABLES, k=4))


def numbers(chance):
    return {"a": chance.randint(1, 90), "b": chance.randint(2, 9)}


def names(chance):
    return {"name": word(chance), "names": [word(chance) for _ in range(chance.randint(1, 4))]}


def note(chance):
    return {"text": word(chance)} | {name: word(chance) for name in OPTIONAL if chance.random() < 0.3}


def lines(chance):
    sizes = chance.sample(range(1, 99), chance.randint(2, 4))
    rows = [{"title": f"{word(chance)} {word(chance)}", "size": size} for size in sizes]
    return {"lines": rows, "q": chance.choice(rows)["title"][2:12]}


def tags(chance):
    known = [word(chance) for _ in range(3)]
    return {"known": known, "tag": chance.choice([known[0], known[2], word(chance), word(chance)])}


def batch(chance):
    known, unknown = [word(chance) for _ in range(4)], [word(chance) for _ in range(chance.randint(0, 2))]
    given = known[: chance.randint(1, 4)] + unknown
    return {"known": known, "tags": chance.sample(given, len(given))}


def unknown_in(args):
    return [tag for tag in args["tags"] if tag not in args["known"]]


FUNCTIONS = {
    "a constant factor": (numbers, lambda a: a["a"] * 17 + 4),
    "a remainder": (numbers, lambda a: a["a"] % a["b"]),
    "a threshold": (numbers, lambda a: a["a"] > 40),
    "one of two values": (numbers, lambda a: a["b"] * 3 if a["a"] > 40 else a["a"]),
    "a table": (lambda c: {"size": c.choice("SMLX")}, lambda a: {"S": 17, "M": 4, "L": 90, "X": 51}[a["size"]]),
    "a count of words": (
        lambda c: {"text": " ".join(names(c)["names"]) + "x" * c.randint(0, 9)},
        lambda a: len(a["text"].split()),
    ),
    "a sum": (lines, lambda a: sum(line["size"] for line in a["lines"])),
    "another case": (names, lambda a: a["name"].upper()),
    "a template": (names, lambda a: f"Hello {a['name']}!"),
    "two values side by side": (lambda c: names(c) | numbers(c), lambda a: f"{a['name']}{a['a']}"),
    "a number inside text": (numbers, lambda a: f"{a['a'] * a['b']} points"),
    "items between commas": (names, lambda a: ", ".join(a["names"])),
    "defaults in turn": (note, lambda a: next((a[name] for name in OPTIONAL if name in a), a["text"])),
    "optional fields": (
        note,
        lambda a: {"ok": True, "kind": "note", "rev": 1, "label": a["text"]} | {k: a[k] for k in OPTIONAL if k in a},
    ),
    "a map": (lines, lambda a: {line["title"]: line["size"] for line in a["lines"]}),
    "a longer list": (names, lambda a: [*a["names"], a["name"]]),
    "numbered items": (names, lambda a: [{"n": n, "name": name} for n, name in enumerate(a["names"], 1)]),
    "sorted items": (lines, lambda a: [line["title"] for line in sorted(a["lines"], key=lambda line: line["size"])]),
    "a search": (lines, lambda a: [line for line in a["lines"] if a["q"] in line["title"]]),
    "any item": (batch, lambda a: bool(unknown_in(a))),
    "the first item that fails": (
        lambda c: (a := batch(c)) | {"tags": [*a["tags"], word(c)]},
        lambda a: unknown_in(a)[0],
    ),
}


def scopes(make, seed, count):
    chance = random.Random(seed)
    return [{"args": freeze(make(chance)), "now": 1.7e9, "noise": str(at)} for at in range(count)]


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_function_is_found(name):
    (make, function), seen = FUNCTIONS[name], scopes(FUNCTIONS[name][0], 0, 30)
    source = find_expression(seen, [function(scope["args"]) for scope in seen]).source
    unseen = [scope for scope in scopes(make, 1, 20) if not 30 < scope["args"].get("a", 0) < 50]  # near the threshold
    assert [run(source, scope) for scope in unseen] == [function(scope["args"]) for scope in unseen], source


def test_a_record_with_one_field_changed_keeps_fields_that_no_example_had():
    seen = [{"row": freeze({"id": n, "a": f"x{n}", "b": f"y{n}", "open": True}), "args": {}} for n in range(9)]
    source = find_expression(seen, [scope["row"] | {"open": False} for scope in seen]).source
    assert run(source, {"row": {"id": 1, "new": 2}}) == {"id": 1, "new": 2, "open": False}


def test_a_flag_is_written_as_its_condition():
    seen = scopes(tags, 0, 20)
    source = find_expression(seen, [scope["args"]["tag"] in scope["args"]["known"] for scope in seen]).source
    assert source == "bool(args.tag in args.known)"


def test_a_random_id_gets_its_form():
    seen, chance = scopes(numbers, 0, 9), random.Random(0)
    source = find_expression(seen, [f"req_{chance.getrandbits(48):012x}" for _ in seen]).source
    ids = {run(source, scope) for scope in seen}
    assert len(ids) == len(seen) and all(re.fullmatch(r"req_[\da-f]{12}", each) for each in ids)


def test_a_key_of_a_table_is_never_named():
    def scope(n):
        rows = {"job:first": {"name": "job:first", "a": 1}, "job:late": {"name": "job:late", "b": 2, "c": 3, "d": 4}}
        return {"args": {}, "state": freeze({"jobs": dict(list(rows.items())[: 1 + n % 2])})}

    assert "job:" not in find_expression(list(map(scope, range(12))), [bool(n % 2) for n in range(12)]).source
