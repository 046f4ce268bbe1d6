"""Lists of fields, tables, identifiers and names that are nearly alike: how they are written, and read back."""

import re
from contextlib import closing
from random import Random

import pytest

from simlayer.invent.search.lexicon import Lexicon
from simlayer.invent.search.loading import load_themes
from simlayer.invent.search.reading import lists_members, read_value
from simlayer.invent.search.rows import database, invent_rows
from simlayer.invent.search.tasks import TaskMaker
from simlayer.invent.search.web import Web
from simlayer.tasks.answers.prose import answers

[THEME] = load_themes(["components"])
BOARD = THEME.tables["board"].columns


@pytest.fixture(scope="module")
def world():
    lexicon = Lexicon(Random(3), THEME.words)
    rows = invent_rows(THEME, lexicon)
    return rows, Web(THEME, rows, lexicon)


@pytest.mark.parametrize(
    "form",
    [
        r"weighs [\d.]+ g",
        r"^- Weight \(g\): [\d.]+$",
        r"^Weight: [\d.]+ g$",
        r"^\| Weight \| [\d.]+ g \|$",
        r"^\| Weight \(g\) \| [\d.]+ \| [\d.]+ \|",
        r"^\| Circuit board \|.* Weight \(g\) \|",
        r'^\t"units_sold": "\d{4}",$',
        r"^weight_g = [\d.]+$",
    ],
)
def test_a_fact_is_stated_in_many_forms(world, form):
    assert any(re.search(form, page.text, re.MULTILINE) for page in world[1].pages.values())


def test_an_identifier_keeps_its_case_even_where_it_opens_a_sentence(world):
    rows, web = world
    words = set(re.findall(r"[\w-]+", "\n".join(page.content for page in web.pages.values())))
    assert not words & {name.capitalize() for name in rows["board"]}
    assert any(page.text.startswith(f"{page.title} is ") for page in web.pages.values() if page.title in rows["board"])
    assert all(name == name.upper() and " " not in name for name in rows["chip"])


def test_a_page_about_a_variant_says_nothing_of_the_original(world):
    rows, web = world
    pairs = [(name, f"{name}-mini") for name in rows["board"] if f"{name}-mini" in rows["board"]]
    assert pairs
    for name, variant in pairs:
        for column in BOARD.values():
            for url in set(web.sources[variant, column]) - set(web.sources[name, column]):
                assert read_value(web.pages[url].title, web.pages[url].text, name, column) is None
    title = "Circuit boards built around the KX100-LP"
    assert [lists_members(title, name, BOARD["chip"]) for name in ("KX100-LP", "KX100")] == [True, False]


@pytest.mark.slow
def test_versions_are_asked_for_and_no_result_shows_the_answer(world):
    rows, web = world
    with closing(database(THEME, rows)) as connection:
        tasks = TaskMaker(THEME, rows, web, connection, Random(0)).tasks(40, "easy")
    asked = [task for task in tasks if task.sql.startswith('SELECT "firmware"')]
    assert asked
    for task in asked:
        [check], [page] = task.checks, [web.pages[url] for url in task.sources]
        assert check.answer_is in page.text
        assert check.answer_is not in f"{task.prompt} {page.title} {page.snippet}"
        assert answers(f"It ships with firmware {check.answer_is}.", check.answer_is, task.prompt, check.rivals)
