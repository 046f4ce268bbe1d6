import json
import random
import sqlite3
from contextlib import closing

import pytest
import sql_workload
from sql_workload import SHOP, free_run
from support import episode, run_cli, write_lines

import simlayer
from simlayer.learn.learner import learn_folder
from simlayer.learn.sql.dump import read_dump


@pytest.mark.slow
@pytest.mark.parametrize("seeded", [True, False])
def test_the_real_sqlite_server_is_predicted_on_new_episodes(tmp_path, seeded):
    pairs = list(free_run(*sql_workload.learned(tmp_path, range(10), range(100, 104), seeded)))
    assert len(pairs) >= 80
    assert [reply.text for _, reply in pairs] == [step.observation for step, _ in pairs]
    assert {reply.source for step, reply in pairs if step.tool != "append_insight"} == {"rule"}


def as_json(cursor, rows):
    if cursor.description is None:
        return json.dumps({"ok": True, "changes": cursor.rowcount})
    names = [column[0] for column in cursor.description]
    return json.dumps({"count": len(rows), "rows": [dict(zip(names, row, strict=True)) for row in rows]}, indent=2)


def as_lines(cursor, rows):
    if cursor.description is None:
        return f"Done. {cursor.rowcount} row(s) affected."
    lines = [[column[0] for column in cursor.description], *rows]
    text = "\n".join(" | ".join("NULL" if cell is None else str(cell) for cell in line) for line in lines)
    return f"{text}\n({len(rows)} rows)" if rows else "No results."


def as_tuples(cursor, rows):
    return "OK" if cursor.description is None else str(rows)


def recorded(path, seeds, spell):
    """From a server of our own, with parameters, foreign keys and a list of bare table names."""
    episodes = []
    for seed in seeds:
        chance, steps = random.Random(seed), []
        with closing(sqlite3.connect(":memory:", isolation_level=None)) as connection:
            connection.executescript(SHOP + "PRAGMA foreign_keys = ON")
            for _ in range(15):
                n = chance.randint(1, 5)
                query = chance.choice(
                    [
                        "SELECT * FROM customers WHERE id >= ?",
                        "SELECT total, customer FROM orders WHERE customer <= ?",
                        "INSERT INTO orders (customer, total) VALUES (?, 1.5)",
                        "DELETE FROM orders WHERE id > ?",
                        f"SELECT c{n} FROM orders WHERE id = ?",
                    ]
                )
                arguments = {"statement": query, "params": [n]}
                try:
                    cursor = connection.execute(query, [n])
                    steps.append(("execute", arguments, spell(cursor, cursor.fetchall())))
                except sqlite3.Error as error:
                    steps.append(("execute", arguments, f"Query failed ({error})", {"is_error": True}))
        episodes.append(episode(seed, *steps, ("list_tables", {}, "customers\norders")))
    return write_lines(path, episodes)


@pytest.mark.slow
@pytest.mark.parametrize("spell", [as_json, as_lines, as_tuples])
def test_a_servers_own_format_and_wording_are_learned(tmp_path, spell):
    (tmp_path / "shop.sql").write_text(SHOP, encoding="utf-8")
    train = recorded(tmp_path / "train.jsonl", range(8), spell)
    learn_folder([train], tmp_path / "world", sql=tmp_path / "shop.sql")
    world = simlayer.load(tmp_path / "world")
    pairs = list(free_run(world, recorded(tmp_path / "test.jsonl", range(100, 108), spell)))
    assert [(r.text, r.is_error) for _, r in pairs] == [(s.observation, s.is_error) for s, _ in pairs]


def test_a_failing_statement_is_an_error_although_none_was_recorded(tmp_path):
    steps = [("run", {"sql": "CREATE TABLE t (a)"}, "OK")]
    steps += [("run", {"sql": f"SELECT {n} + 1, 'x{n}'"}, f"[({n + 1}, 'x{n}')]") for n in range(4)]
    learn_folder([write_lines(tmp_path / "e.jsonl", [episode(1, *steps)])], tmp_path / "world")
    reply = simlayer.load(tmp_path / "world").start().step("run", {"sql": "DROP TABLE t"})
    assert (reply.text, reply.is_error, reply.confidence) == ("Error: no such table: t", True, 0.3)


@pytest.mark.slow
def test_without_the_dump_learn_says_what_is_missing(tmp_path):
    train = recorded(tmp_path / "train.jsonl", range(1), as_tuples)
    done = run_cli("learn", train, "-o", tmp_path / "world")
    assert done.returncode == 0
    assert "no such table" in done.stderr
    assert "--sql DUMP" in done.stderr
    assert "sql(" not in (tmp_path / "world" / "world.yaml").read_text()


def test_a_search_tool_whose_argument_is_called_query_is_not_taken_for_sql(tmp_path, caplog):
    steps = [("search", {"query": text}, "Nothing") for text in ("select a laptop", "update my address", "create art")]
    learn_folder([write_lines(tmp_path / "e.jsonl", [episode(1, *steps)])], tmp_path / "world")
    assert "sql(" not in (tmp_path / "world" / "world.yaml").read_text()
    assert not caplog.records


@pytest.mark.parametrize("journal", ["DELETE", "WAL"])
def test_a_sqlite_file_and_its_dump_give_the_same_database(tmp_path, journal):
    with closing(sqlite3.connect(tmp_path / "a #1?.db")) as connection:
        connection.executescript(f"PRAGMA journal_mode = {journal}; {SHOP} DELETE FROM customers WHERE id = 3;")
        (tmp_path / "a.sql").write_text("\n".join(connection.iterdump()), encoding="utf-8")
        connection.execute("CREATE VIRTUAL TABLE notes USING fts5(text)")
        from_file = read_dump(tmp_path / "a #1?.db")
    assert from_file == read_dump(tmp_path / "a.sql")
    assert from_file["tables"]["sqlite_sequence"] == [{"name": "customers", "seq": 3}]


@pytest.mark.parametrize("bad", ["CREATE TABLE b (id INT) ENGINE=InnoDB;", "ATTACH 'other.db' AS other;"])
def test_a_bad_dump_is_refused_with_its_line(tmp_path, bad):
    (tmp_path / "bad.sql").write_text(f"CREATE TABLE a (x); -- one;\nINSERT INTO a VALUES ('\n;');\n{bad}\n")
    train = recorded(tmp_path / "train.jsonl", range(1), as_tuples)
    done = run_cli("learn", train, "-o", "world", "--sql", "bad.sql", cwd=tmp_path)
    assert done.returncode == 2
    assert done.stderr.startswith("simlayer: bad.sql:4: ")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["bad.sql", "train.jsonl"]


@pytest.fixture
def few_queries(tmp_path):
    """A world learned from four short episodes, in which most queries recur with the same reply."""
    dump = "CREATE TABLE users (id INTEGER PRIMARY KEY, name TEXT); INSERT INTO users VALUES (1, 'ann'), (2, 'bob');"
    (tmp_path / "users.sql").write_text(dump, encoding="utf-8")
    episodes = []
    for n in range(4):
        replies = {
            "SELECT * FROM users": "id,name\n1,ann\n2,bob\n",
            f"INSERT INTO users (name) VALUES ('u{n}')": "OK",
            f"SELECT name FROM users WHERE id = {n % 3 + 1}": f"name\n{['ann', 'bob', f'u{n}'][n % 3]}\n",
            "SELECT count(*) FROM users": "count(*)\n3\n",
        }
        episodes.append(episode(n, *(("query", {"sql": sql}, text) for sql, text in replies.items())))
    learn_folder([write_lines(tmp_path / "e.jsonl", episodes)], tmp_path / "world", sql=tmp_path / "users.sql")
    return simlayer.load(tmp_path / "world")


def replies_to(world, *statements):
    sim = world.start()
    return [sim.step("query", {"sql": sql}) for sql in statements]


def test_a_few_recorded_queries_are_not_learned_by_heart(few_queries):
    replies = replies_to(few_queries, "SELECT id FROM users", "DELETE FROM users", "SELECT count(*) FROM users")
    assert [reply.text for reply in replies] == ["id\n1\n2\n", "OK", "count(*)\n0\n"]


def test_the_world_is_not_sure_of_a_transaction_over_several_calls(few_queries):
    statements = "BEGIN", "DELETE FROM users", "ROLLBACK", "SELECT count(*) FROM users"
    begun, _, rolled_back, counted = replies_to(few_queries, *statements)
    assert begun.text == "OK"
    assert max(reply.confidence for reply in (rolled_back, counted)) <= 0.5
