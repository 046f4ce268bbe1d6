"""One invented search world, from a theme and a seed."""

import logging
from contextlib import closing
from datetime import UTC, datetime, time
from random import Random

from simlayer.core.errors import InputError
from simlayer.core.phrasing import counted
from simlayer.domains.search.pages import FACTS, PAGES, encode_pages
from simlayer.invent.search.lexicon import Lexicon
from simlayer.invent.search.rows import database, invent_rows
from simlayer.invent.search.tasks import Difficulty, TaskMaker
from simlayer.invent.search.theme import Theme
from simlayer.invent.search.web import Web
from simlayer.world.folder import Contents
from simlayer.world.spec import FORMAT, WorldSpec

TASKS = 12


def invent_world(theme: Theme, seed: str, difficulty: Difficulty = "mixed", tasks: int = TASKS) -> Contents:
    """The rows and pages depend on the theme and the seed alone. Raises `InputError` if no task passes its checks."""
    lexicon = Lexicon(Random(f"{theme.name} {seed}"), theme.words)
    rows = invent_rows(theme, lexicon)
    web = Web(theme, rows, lexicon)
    with closing(database(theme, rows)) as connection:
        made = TaskMaker(theme, rows, web, connection, lexicon.rng).tasks(tasks, difficulty)
        files = {PAGES: encode_pages(web.pages.values()), FACTS: connection.serialize()}
    if not made:
        raise InputError(f"theme {theme.name}: no {difficulty} task can be answered by search; add tables or columns")
    if len(made) < tasks:
        logging.getLogger(__name__).warning(
            "theme %s allows only %d of %s", theme.name, len(made), counted(tasks, "task")
        )
    spec = WorldSpec(
        format=FORMAT,
        domain="search",
        description=f"{theme.about.rstrip('.')}, in the fictional country of {lexicon.region}.",
        clock=datetime.combine(web.today, time(), UTC),
        tasks=made,
    )
    return Contents(spec, files=dict(files))
