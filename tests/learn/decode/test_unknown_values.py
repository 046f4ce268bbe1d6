"""Replies that show records which were there before the recordings, so that no argument tells where the holes are."""

import json
import random

import pytest

from simlayer.core.records import Step
from simlayer.core.state import leaves
from simlayer.learn.decode import decode
from simlayer.rules.layouts.layout import Layout

VERBS = ["Fix", "Add", "Review", "Plan", "Call"]
THINGS = ["the login page", "new supplier", "Q3 budget", "docs (draft)", "printer: floor 2", "bills, receipts"]
PEOPLE = ["Ana Diaz", "Bo Li", "Cy Young", "Dee Fox", "Eve Stone"]


def record(rng):
    def title():
        return f"{rng.choice(VERBS)} {rng.choice(THINGS)}"

    return {
        "id": rng.randrange(10, 99),
        "title": title(),
        "who": rng.choice(PEOPLE),
        "price": rng.randrange(100, 300_000) / 100,
        "body": "\n".join(title() + "." for _ in range(rng.choice([1, 1, 3]))),
        "tags": rng.sample(["work", "home", "later"], rng.randrange(3)),
    }


def each(line, separator="\n", empty=""):
    return lambda records: separator.join(line(**record) for record in records) or empty


def first(text):
    return lambda records: text.format(**records[0])


def tagged(tags, start, separator):
    return start + separator.join(tags) if tags else ""


# How each spells a list of records, and the fields that it shows.
LISTS = {
    "log": (each("commit {id}\nAuthor: {who}\n\n    {title}\n".format), "id who title"),
    "chat": (each("[{id}] {who}: {title}".format), "id who title"),
    "money": (each("• {title} x{id} — ${price:,.2f}".format, empty="_Your cart is empty_"), "title id price"),
    "pairs": (each("ID: {id}, Name: {who}".format, empty="No users."), "id who"),
    "headings": (each("### {title}\n\n{body}".format, "\n\n---\n\n", "Nothing found"), "title body"),
    "pipes": (each(lambda **r: "#{id} | {title}".format(**r) + tagged(r["tags"], " | tags: ", ", ")), "id title tags"),
    "hashtags": (each(lambda **r: "[{id}] {title}".format(**r) + tagged(r["tags"], " #", " #")), "id title tags"),
    "text blocks": (each(lambda **r: json.dumps(r, indent=2)), "id title who price body tags"),
    "nested": (
        each(lambda **r: "- id: {id}\n  tags:".format(**r) + (tagged(r["tags"], "\n  - ", "\n  - ") or " []")),
        "id tags",
    ),
    "blank line": (lambda rs: f"Found {len(rs)}:\n" + each("- {id}: {title}\n  By: {who}".format)(rs), "id title who"),
    "more": (
        lambda rs: "Results:\n\n" + each("- {title}\n  By: {who}\n\n".format, "")(rs) + "More follow." * (len(rs) > 2),
        "title who",
    ),
}
CARDS = {
    "mail": (first("Subject: {title}\nFrom: {who}\n\n{body}"), "title who body"),
    "long field": (first("Title: {title}\nContent: {body}\nBy: {who}"), "title body who"),
    "table": (first("| Field | Value |\n|---|---|\n| Name | {who} |\n| Size | {id} |"), "who id"),
}


@pytest.mark.parametrize("name", [*LISTS, *CARDS])
def test_the_fields_of_new_records_are_read(name):
    (write, fields), rng = (LISTS | CARDS)[name], random.Random(0)
    stored = [record(rng) for _ in range(20)]
    sizes = [1] * 20 if name in CARDS else [0, 1, 2, 3, 4] * 4
    [shape] = {shape for shape, _ in decode([Step("t", {}, write(rng.sample(stored, size))) for size in sizes])}
    for size in sizes[:8]:
        records = [record(rng) for _ in range(size)]
        data = Layout(shape.layout).parse(write(records))
        wanted = [[each[field] for field in fields.split()] for each in records]
        assert [v for _, v in leaves(data) if v != [] and type(v) is not bool] == [
            v for _, v in leaves(wanted) if v != []
        ]
