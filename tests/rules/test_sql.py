import json
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

import simlayer
from simlayer.core.state import freeze
from simlayer.rules import sql as engine
from simlayer.rules import sql_data, sql_guard
from simlayer.rules.sql import sql
from simlayer.rules.sql_text import statements, table

WORLD = """
format: 1
domain: mcp
tools: [{name: query}]
rules:
- tool: query
  let: {result: "${sql(state.database, args.sql, now=now, noise=noise)}"}
  change: [{set: state.database, value: "${result.database}"}]
  json: ${result.error or result.values}
"""
SCRIPT = """
CREATE TABLE gone (id INTEGER PRIMARY KEY AUTOINCREMENT);
CREATE TABLE "odd ""name" (a, b REAL, twice AS (b * 2));
DROP TABLE gone;
CREATE TABLE users (id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT UNIQUE);
CREATE TABLE pairs (k TEXT PRIMARY KEY, v) WITHOUT ROWID;
CREATE TABLE log (what);
CREATE VIEW names AS SELECT name FROM users;
CREATE TRIGGER log AFTER INSERT ON users BEGIN INSERT INTO log VALUES (CASE WHEN 1 THEN new.name || ';' END); END;
INSERT INTO "odd ""name" VALUES (1, 1), (1.0, 2), (x'00ff', 9e999), ('é', NULL);
DELETE FROM "odd ""name" WHERE rowid = 1;
UPDATE "odd ""name" SET a = 1 WHERE rowid = 2;
INSERT INTO users (name) VALUES ('a'), ('b'), ('c');
DELETE FROM users WHERE id = 3;
INSERT INTO users (name) VALUES ('d');
INSERT OR FAIL INTO users (name) VALUES ('e'), ('a');
INSERT INTO pairs VALUES ('z', 1), ('y', 2);
ALTER TABLE log ADD COLUMN n DEFAULT 7;
ALTER TABLE pairs RENAME TO couples;
SELECT rowid, typeof(a), quote(a), quote(twice) FROM "odd ""name";
SELECT * FROM users; SELECT * FROM names; SELECT rowid, * FROM log; SELECT * FROM couples;
SELECT * FROM sqlite_sequence;
SELECT name FROM sqlite_master WHERE type = 'table';
SELECT value FROM json_each('[1, 2]'); SELECT name FROM pragma_table_info('log'); SELECT nope FROM users;
"""


@pytest.fixture
def users():
    return freeze({"tables": {"users": [{"id": 1, "name": "Ada"}, {"id": 2, "name": "Bo"}], "other": [{"a": 1}]}})


@pytest.mark.parametrize("through_json", [False, True])
def test_each_statement_gives_what_a_real_connection_gives(through_json):
    database = {}
    with closing(sqlite3.connect(":memory:", isolation_level=None)) as real:
        for _, statement in statements(SCRIPT):
            try:
                expected = [list(row) for row in real.execute(statement)], None
            except sqlite3.Error as error:
                expected = [], str(error)
            result = sql(database, statement)
            assert (result["values"], result["error"]) == expected, statement
            database = (
                json.loads(json.dumps(result["database"], allow_nan=False)) if through_json else result["database"]
            )
    assert [row["name"] for row in database["tables"]["users"]] == ["a", "b", "d", "e"]


def test_forks_diverge_and_snapshots_restore(write_world, users):
    world = simlayer.load(write_world(WORLD, state={"database": users}))
    sim = world.start()
    twin = sim.fork()
    sim.step("query", {"sql": "DELETE FROM users WHERE id = 1"})
    restored = world.restore(json.loads(json.dumps(sim.snapshot())))
    texts = [s.step("query", {"sql": "SELECT name FROM users"}).text for s in (sim, restored, twin)]
    assert texts == ['[["Bo"]]', '[["Bo"]]', '[["Ada"], ["Bo"]]']
    assert sim.state["database"]["tables"]["users"] == [{"id": 2, "name": "Bo"}]


def test_reads_rebuild_nothing_and_a_write_reads_back_only_its_table(users, monkeypatch):
    database = sql(users, "UPDATE users SET id = id")["database"]
    sql(database, "SELECT 1")
    read, rows = [], sql_data._rows
    monkeypatch.setattr(sql_data, "build", lambda _: pytest.fail("rebuilt"))
    monkeypatch.setattr(sql_data, "_rows", lambda c, name, old: read.append(name) or rows(c, name, old))
    assert sql(database, "SELECT * FROM users")["database"] is database
    result = sql(database, "INSERT INTO users VALUES (?, ?)", [3, "Cy"])
    after = result["database"]
    assert (result["changed"], result["last_id"], read) == (1, 3, ["users"])
    assert after["tables"]["users"][0] is database["tables"]["users"][0]
    assert after["tables"]["other"] is database["tables"]["other"]
    assert sql(after, "SELECT count(*) n FROM users WHERE id > :id", {"id": 0})["rows"] == [{"n": 3}]


def test_chance_and_time_come_from_the_simulation(write_world):
    world = simlayer.load(write_world(WORLD, state={"database": {}}))

    def run(seed):
        sim = world.start(seed=seed)
        sim.step("query", {"sql": "CREATE TABLE t (r DEFAULT (random()), at DEFAULT CURRENT_TIMESTAMP)"})
        sim.step("query", {"sql": "INSERT INTO t DEFAULT VALUES"})
        query = "SELECT *, hex(randomblob(4)), date(), datetime('NOW', 'localtime', '+1 day'), strftime('%Y') FROM t"
        return json.loads(sim.step("query", {"sql": query}).text)[0]

    first = run(1)
    assert first == run(1)
    assert first[0] != run(2)[0]
    assert [first[1], *first[3:]] == ["2025-01-01 00:00:01", "2025-01-01", "2025-01-02 00:00:02", "2025"]


def test_no_statement_reaches_a_file(users, tmp_path):
    target = tmp_path / "made.db"
    for query in (
        f"ATTACH '{target}' AS other",
        f"VACUUM INTO '{target}'",
        f"SELECT load_extension('{target}')",
        "CREATE VIRTUAL TABLE v USING fts5(a)",
    ):
        assert sql(users, query)["error"], query
    assert sql(users, f"PRAGMA temp_store_directory = '{tmp_path}'")["error"] is None
    with closing(sqlite3.connect(":memory:")) as plain:
        assert plain.execute("PRAGMA temp_store_directory").fetchall() == []
    assert sql(users, "PRAGMA writable_schema = ON; DELETE FROM sqlite_master", script=True)["error"]
    with pytest.raises(simlayer.InputError, match=r"built: t: each .* CREATE statement"):
        sql({"schema": {"t": f"ATTACH '{target}' AS other"}}, "SELECT 1")
    assert sql(users, "VACUUM;")["error"] is None
    assert not list(tmp_path.iterdir())


def test_runaway_statements_end_in_an_error_and_change_nothing(users, monkeypatch):
    monkeypatch.setattr(sql_guard, "MAX_STEPS", 1_000_000)
    monkeypatch.setattr(sql_guard, "MAX_GROWTH_BYTES", 1_000_000)
    monkeypatch.setattr(engine, "MAX_ROWS", 1000)
    endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n)"
    for query, error in {
        f"{endless} SELECT count(*) FROM n": "interrupted",
        f"{endless} SELECT i FROM n": "result too big",
        f"{endless} SELECT zeroblob(5000000) FROM n": "result too big",
        f"{endless} INSERT INTO other SELECT zeroblob(5000) FROM n": "database or disk is full",
        "SELECT randomblob(1e12)": "string or blob too big",
    }.items():
        result = sql(users, query)
        assert result["error"] == error
        assert result["database"]["tables"] == users["tables"]
    assert sql(users, "SELECT count(*) FROM users")["values"] == [[2]]


def test_text_that_sqlite_cannot_take_is_an_error(users):
    for query, params in (("SELECT '\ud800'", None), ("SELECT 1\0", None), ("SELECT ?", [2**70]), ("SELECT ?", [])):
        assert sql(users, query, params)["error"]


def test_nothing_of_a_connection_outlasts_its_call(users):
    for script in ("BEGIN; DELETE FROM users", "CREATE TEMP TABLE users (a)", "PRAGMA case_sensitive_like = 1"):
        after = sql(users, script, script=True)["database"]
        assert sql(after, "SELECT name, last_insert_rowid() FROM users WHERE name LIKE 'a%'")["values"] == [["Ada", 0]]


def test_foreign_keys_cascade_only_when_asked():
    script = """CREATE TABLE p (id INTEGER PRIMARY KEY); CREATE TABLE c (p REFERENCES p ON DELETE CASCADE);
    INSERT INTO p VALUES (1); INSERT INTO c VALUES (1)"""
    database = sql({}, script, script=True)["database"]
    assert sql(database, "DELETE FROM p")["database"]["tables"]["c"] == [{"p": 1}]
    assert sql(database, "DELETE FROM p", foreign_keys=True)["database"]["tables"]["c"] == []


def test_threads_share_a_database_without_seeing_each_other(users):
    def work(n):
        assert sql(users, f"SELECT count(*), {n}, date('now') FROM users", now=n * 86400)["values"][0][:2] == [2, n]
        after = sql(users, f"INSERT INTO users VALUES ({n}, 'x')")["database"]
        return sql(after, "SELECT sum(id) FROM users")["values"][0][0]

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(work, range(200))) == [n + 3 for n in range(200)]


def test_table_layouts():
    rows = [["a", "b"], ["x,y", None]]
    assert table(rows) == 'a,b\n"x,y",'
    assert table(rows, "markdown", "NULL") == "| a | b |\n| --- | --- |\n| x,y | NULL |"
    assert table(rows, "tuples") == "[('a', 'b'), ('x,y', None)]"
    assert table(rows, "\t") == "a\tb\nx,y\t"


def test_heavy_steps_are_stopped_by_time_or_memory(users, monkeypatch):
    rows = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 2000)"
    query = f"{rows} SELECT count(DISTINCT i || hex(zeroblob(1000))) FROM n"
    assert sql(users, query)["values"] == [[2000]]
    monkeypatch.setattr(sql_guard, "_LOOK_SECONDS", 0)
    for limit in ("MAX_SECONDS", "MAX_MEMORY_BYTES"):
        with monkeypatch.context() as patch:
            patch.setattr(sql_guard, limit, -1)
            assert sql(users, query, noise=limit)["error"] == "interrupted"
