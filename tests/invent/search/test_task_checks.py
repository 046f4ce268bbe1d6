"""A task is dropped if search cannot reach its answer, or shows it."""

from contextlib import closing
from random import Random

import pytest
from msgspec.structs import replace

from simlayer.invent.search.lexicon import Lexicon
from simlayer.invent.search.loading import load_themes
from simlayer.invent.search.rows import database, invent_rows
from simlayer.invent.search.tasks import TaskMaker
from simlayer.invent.search.web import Web

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("spoil", "kinds"),
    [
        (lambda page: page, ["fact", "hop", "table"]),
        (lambda page: replace(page, title="Untitled", snippet="", text="Nothing."), []),
        (lambda page: replace(page, text="Nothing."), []),
        (lambda page: replace(page, snippet=page.text), ["table"]),
    ],
    ids=["whole", "unfindable", "emptied", "given away"],
)
def test_only_tasks_that_need_a_reachable_page_are_kept(spoil, kinds):
    [theme] = load_themes(["astronomy"])
    lexicon = Lexicon(Random(0), theme.words)
    rows = invent_rows(theme, lexicon)
    web = Web(theme, rows, lexicon)
    web.pages = {url: spoil(page) for url, page in web.pages.items()}
    with closing(database(theme, rows)) as connection:
        tasks = TaskMaker(theme, rows, web, connection, Random(0)).tasks(3, "easy")
    assert [task.id.split("-")[0] for task in tasks] == kinds
