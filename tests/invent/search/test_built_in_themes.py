"""What must hold of a world from each theme that ships."""

import re
import sqlite3
from contextlib import closing
from random import Random
from statistics import mean
from urllib.parse import urlsplit

import pytest

import simlayer
from simlayer.invent.search.batch import invent_worlds
from simlayer.invent.search.lexicon import Lexicon
from simlayer.invent.search.loading import load_themes
from simlayer.invent.search.reading import read_value
from simlayer.invent.search.rows import invent_rows, year_of
from simlayer.invent.search.solver import solve
from simlayer.invent.search.web import Web
from simlayer.storage.document import Document

pytestmark = pytest.mark.slow

THEMES = load_themes()
each_theme = pytest.mark.parametrize("theme", THEMES, ids=lambda theme: theme.name)


def scored(world, task, **options):
    sim = world.start(task=task.id)
    return sim.grade(solve(task.prompt, lambda tool, arguments: sim.step(tool, arguments).text, **options)).score


def test_twelve_themes_have_different_schemas():
    schemas = {frozenset((t.id, c) for t in theme.tables.values() for c in t.columns) for theme in THEMES}
    assert len(schemas) >= 12


@each_theme
def test_tasks_come_from_sql_and_need_the_pages(theme, tmp_path):
    invent_worlds(tmp_path, [theme], seed=5, tasks=6)
    [folder] = tmp_path.iterdir()
    written = Document(folder / "world.yaml").data["tasks"]
    assert [task["id"].split("-")[0] for task in written] == ["fact", "hop", "hop", "hop", "table", "table"]
    with closing(sqlite3.connect(folder / "facts.sqlite")) as database:
        assert 300 <= sum(database.execute(f'SELECT count(*) FROM "{t}"').fetchone()[0] for t in theme.tables) <= 500
        assert any(database.execute(f'PRAGMA foreign_key_list("{t}")').fetchall() for t in theme.tables)
        assert database.execute("PRAGMA foreign_key_check").fetchall() == []
        for task in written:
            [check] = task["checks"]
            expected = check["answer_table"]["rows"] if "answer_table" in check else [[check["answer_is"]]]
            assert [list(row) for row in database.execute(task["sql"])] == expected
            assert all(heading in task["prompt"] for heading in check.get("answer_table", {}).get("columns", ()))
            assert len(task["sources"]) > 1 or task["id"].startswith("fact")
    world = simlayer.load(folder)
    tasks = list(world.tasks.values())
    assert [scored(world, task) for task in tasks] == [1] * 6
    # It may guess one value among a few choices.
    assert mean(scored(world, task, snippets_only=True) for task in tasks[:5]) < 0.3
    assert not any(world.start(task=task.id).grade("I don't know.").score for task in tasks)


@each_theme
def test_pages_state_every_fact_and_no_one_page_states_a_whole_row(theme):
    lexicon = Lexicon(Random(1), theme.words)
    rows = invent_rows(theme, lexicon)
    web = Web(theme, rows, lexicon)
    for table in theme.tables.values():
        for name, row in rows[table.id].items():
            sources = {column: web.sources[name, column] for column in table.columns.values()}
            assert not set.intersection(*map(set, sources.values()))
            for column, urls in sources.items():
                pages = [web.pages[url] for url in urls]
                assert {read_value(page.title, page.text, name, column) for page in pages} == {row[column.id]}, pages
                for path, (least, _) in column.after.items():
                    first, _, second = path.partition(".")
                    earlier = rows[table.columns[first].ref][row[first]][second] if second else row[first]
                    assert year_of(row[column.id]) >= year_of(earlier) + least
    for page in web.pages.values():
        assert urlsplit(page.url).hostname.endswith(".example")
        assert not re.search(r"<\w*>|\(\S*\||  | [,.](?!\.)|\b(the the\b|a (?!one)[aeio])", page.content), page
        assert not re.search(r"\. the |The The ", f"{page.title}\n{page.snippet}\n{page.text}"), page
        assert "2022" <= page.date < str(web.today)
