"""A seeded script of SQL calls, good and bad, and its recording from the real `mcp-server-sqlite`.

`python tests/helpers/sql_workload.py` prints the figures in docs/results.md.
"""

import random
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

from support import ROOT, missing

import simlayer
from simlayer.learn.learner import learn_folder
from simlayer.storage.episode_file import read_episodes

SHOP = """
CREATE TABLE customers (id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT NOT NULL UNIQUE, city TEXT DEFAULT 'Oslo');
CREATE TABLE orders (id INTEGER PRIMARY KEY, customer INTEGER REFERENCES customers, total REAL CHECK (total >= 0));
INSERT INTO customers (name, city) VALUES ('North', 'Oslo'), ('South', 'Málaga'), ('O''Hare', NULL);
INSERT INTO orders (customer, total) VALUES (1, 10), (1, 2.5), (2, 99.95);
"""
# Statements at the edges of the server and of `sql()`.
ODD = [
    ("write_query", "REPLACE INTO orders VALUES (1,2,7)"),
    ("write_query", "-- add\nINSERT INTO orders (total) VALUES (3)"),
    ("write_query", "PRAGMA foreign_keys=ON"),
    ("write_query", "BEGIN"),
    ("write_query", "COMMIT"),
    ("write_query", "INSERT INTO orders (total) VALUES (4) RETURNING id"),
    ("read_query", "SELECT x'01', sqlite_version()"),
    ("read_query", "SELECT * FROM sqlite_master"),
    ("read_query", "SELECT * FROM orders o JOIN customers c ON c.id=o.customer"),
    ("write_query", "PRAGMA journal_mode"),
]


def command(database):
    home = ROOT / ".tools" / "mcp-sqlite"
    if not (home / ".pins").exists():
        missing(".tools/mcp-sqlite is not installed; run tests/setup/programs.sh")
    return [str(home / "bin" / "mcp-server-sqlite"), "--db-path", str(database)]


def _call(chance, odd):
    if odd and chance.random() < odd:
        tool, query = chance.choice(ODD)
        return tool, {"query": query}
    n, word = chance.randint(1, 6), f"w{chance.randint(1, 30)}"
    table, extra = chance.choice(["customers", "orders", "t1", "t2"]), chance.choice(["t1", "t2"])
    menu = {
        "read_query": [
            f"SELECT * FROM {table}",
            f"select * from {table} where id >= {n} order by id desc limit {n}",
            f"SELECT count(*) AS n, max(id) FROM {table}",
            f"SELECT name, sum(total) s FROM customers c JOIN orders o ON o.customer = c.id GROUP BY 1 HAVING s > {n}",
            f"SELECT upper(name), date('2024-02-2{n}', '+{n} days') d FROM customers WHERE name LIKE 'w{n}%'",
            f"SELECT id, rank() OVER (ORDER BY total) r, total / {n} FROM orders",
            chance.choice([f"SELECT {word} FROM {table}", f"SELECT * FORM {table}", "SELECT 1; SELECT 2"]),
            chance.choice([f"DELETE FROM {table}", f"PRAGMA table_info({table})", "WITH a AS (SELECT 1) SELECT 2"]),
        ],
        "write_query": [
            f"INSERT INTO customers (name) VALUES ('{word}')",
            f"INSERT INTO orders (customer, total) VALUES ({n}, {chance.randint(-20, 200) / 4}), (1, {n})",
            f"INSERT INTO {extra} (label) VALUES ('{word}')",
            f"UPDATE orders SET total = total * 1.1 WHERE customer <= {n}",
            f"update customers set city = '{word}' where id = {n}",
            f"DELETE FROM {table} WHERE id = {n}",
            chance.choice([f"DROP TABLE {extra}", f"ALTER TABLE {table} ADD COLUMN c{n} INT DEFAULT {n}"]),
            chance.choice([f"SELECT * FROM {table}", f"CREATE INDEX i{n} ON orders (total)"]),
        ],
        "create_table": [
            f"CREATE TABLE {extra} (id INTEGER PRIMARY KEY, label TEXT, {word} REAL)",
            f"CREATE TABLE IF NOT EXISTS {extra} (id INTEGER, label VARCHAR({n}) NOT NULL)",
            chance.choice([f"CREATE VIEW {word} AS SELECT 1", f"DROP TABLE {table}", f"create table {word} (a, b)"]),
        ],
    }
    match chance.choices([*menu, "list", "describe", "insight"], [7, 7, 3, 1, 2, 0.5])[0]:
        case "list":
            return "list_tables", {}
        case "describe":
            return "describe_table", {"table_name": table}
        case "insight":
            return "append_insight", {"insight": f"{word} sells well"}
        case tool:
            return tool, {"query": chance.choice(menu[tool])}


def record(folder, name, seeds, seeded, odd=0):
    """Episodes of 20 calls. They start from SHOP if `seeded`; else they start empty, and first make its tables."""
    database, path = folder / f"{name}.db", folder / f"{name}.jsonl"
    with simlayer.connect(command(database)) as server:
        for seed in seeds:
            database.unlink(missing_ok=True)  # the server opens the file again for each call
            recording, chance = simlayer.record(server, path, episode=str(seed)), random.Random(seed)
            if seeded:
                with closing(sqlite3.connect(database)) as connection:
                    connection.executescript(SHOP)
            for line in [] if seeded else SHOP.strip().split("\n"):
                recording.step("create_table" if line.startswith("CREATE") else "write_query", {"query": line})
            for _ in range(20):
                recording.step(*_call(chance, odd))
    return path


def free_run(world, path):
    """Each recorded step, with what the world says when it is told only the calls."""
    for episode in read_episodes(path):
        sim = world.start()
        yield from ((step, sim.step(step.tool, step.arguments)) for step in episode.steps)


def learned(folder, train, test, seeded, odd=0):
    """The world from the episodes of the seeds `train`, and the file of those of `test`."""
    (folder / "shop.sql").write_text(SHOP, encoding="utf-8")
    episodes = record(folder, "train", train, seeded, odd)
    learn_folder([episodes], folder / "world", sql=folder / "shop.sql" if seeded else None)
    return simlayer.load(folder / "world"), record(folder, "test", test, seeded, odd)


if __name__ == "__main__":
    for seeded, odd in ((True, 0), (False, 0), (True, 0.15)):
        with tempfile.TemporaryDirectory() as scratch:
            pairs = list(free_run(*learned(Path(scratch), range(20), range(1000, 1050), seeded, odd)))
        misses = [(step, reply) for step, reply in pairs if step.observation != reply.text]
        print(f"dump: {seeded}, odd: {odd:.0%}, {len(pairs) - len(misses)} of {len(pairs)} exact")
        for step, reply in misses[:5]:
            print(f"  {step.action.key}\n    real:  {step.observation[:150]}\n    world: {reply.text[:150]}")
