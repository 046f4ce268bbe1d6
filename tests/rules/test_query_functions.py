import sys

import pytest

from simlayer.core.state import freeze
from simlayer.rules import styles
from simlayer.rules.expression import Expression
from simlayer.rules.limits import LimitExceeded
from simlayer.rules.spec import RuleSpec
from simlayer.world.format_version import needed_format
from simlayer.world.spec import WorldSpec

ROWS = [
    {"id": "T-10", "size": "9", "tags": [{"name": "a"}, {"name": "b"}], "due": "2030-01-02T00:30:00+01:00"},
    {"id": "T-9", "size": "10", "tags": [{"name": "b"}], "due": "2030-01-02T00:00:00.000Z", "note": "Red Fox"},
    {"id": "T-11", "size": "9", "tags": [], "due": None},
]


def run(source, rows=ROWS):
    return Expression(source, ["rows"])({"rows": rows})


@pytest.mark.parametrize(
    ("query", "ids"),
    [
        ("where('size', '==', null)", [10, 9, 11]),
        ("where('size', '==', 'any', unless='any')", [10, 9, 11]),
        ("where('size', '>', 9)", [9]),
        ("where('due', '>=', '2030-01-02')", [9]),
        ("where('due.date', '==', '2030-01-02')", [10, 9]),
        ("where('due', 'is set', false)", [11]),
        ("where('tags.name', 'in', 'a, b')", [10, 9]),
        ("where('tags.name', 'has all', ['a', 'b'])", [10]),
        ("where('tags.name', '!=', 'a')", [9, 11]),
        ("where(['id', 'note'], 'has all words', 'fox t-')", [9]),
        ("where_each({'size': '9', 'id_not': 'T-10'}, {'*_not': '!='})", [11]),
        ("order_by('id')", [10, 11, 9]),
        ("order_by('id', by='natural')", [9, 10, 11]),
        ("order_by('size,-id')", [11, 10, 9]),
        ("order_by('due desc')", [9, 10, 11]),
        ("order_by('size', by=['10', '9'])", [9, 10, 11]),
        ("order_by(null, reverse=true)", [10, 9, 11]),
        ("group_by('tags.name').b", [10, 9]),
    ],
)
def test_a_query(query, ids):
    assert [row["id"] for row in run(f"rows.{query}")] == [f"T-{number}" for number in ids]


def test_numbers_and_seconds_read_text():
    assert run("[rows.numbers('size'), seconds('1970-01-02'), seconds('1970-01-01T01:00+01:00')]") == [
        [9, 10, 9],
        86400,
        0,
    ]


def test_a_path_through_shared_lists_meets_the_limit():
    row = 1
    for _ in range(6):
        row = {"a": [row] * 100}
    with pytest.raises(LimitExceeded):
        run("rows.where('a.a.a.a.a.a', '==', 2)", [row])


@pytest.mark.parametrize(("query", "version"), [("sort_by('id')", 1), ("order_by('id')", 2)])
def test_a_query_function_makes_the_world_format_2(query, version):
    rule = RuleSpec(tool="list", json=f"${{state.rows.{query}}}")
    assert needed_format(WorldSpec(format=1, domain="mcp", rules=[rule])) == version


def test_rows_as_pandas_prints_them_are_read_and_written():
    text = """[{'a': nan, 'b': "it's: nan", 'c': 'x: None'}]"""
    assert styles.parse(text) == [{"a": "", "b": "it's: nan", "c": "x: None"}]
    assert styles.render(styles.parse(text), "pandas") == text


def test_a_repeated_query_tells_values_and_versions_of_a_table_apart():
    first, second = (freeze([{"flag": flag, "n": n} for n in range(40)]) for flag in ("1", "true"))
    queries = [f"len(rows.where('flag', 'is like', {value}))" for value in ("1", "true")]
    counts = [run(query, rows) for rows in (first, second, first) for query in queries]
    assert counts == [40, 0, 0, 40, 40, 0]


def test_old_versions_of_a_table_are_let_go(monkeypatch):
    monkeypatch.setattr("simlayer.rules.rows._MOST_HELD", 1000)
    count, row = Expression("len(state.where('n', '==', 1))", {"state"}), freeze({"n": 1})
    assert all(count({"state": freeze([row] * 100)}) == 100 for _ in range(200))
    assert sys.getrefcount(row) < 2000
