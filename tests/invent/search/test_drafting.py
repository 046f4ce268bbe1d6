import json
import re
import sqlite3
from contextlib import closing
from itertools import count, product

import pytest
from models.scripted import fails, own_settings, server  # noqa: F401
from support import run_cli

import simlayer
from simlayer.invent.search.drafting_batch import draft_themes
from simlayer.invent.search.drafting_prompts import EXAMPLE
from simlayer.models import open_model

pytestmark = pytest.mark.slow

NAMES = ["".join(parts).title() for parts in product(("bar", "kel", "mor", "tav", "wyn", "zed"), repeat=4)]


def author(*first_rows):
    """A model that answers with the example's schema, and with rows that fit it after `first_rows`."""
    numbers, waiting = count(), list(first_rows)

    def reply(request):
        prompt = request["messages"][1]["content"]
        if (asked := re.search(r"Write (\d+) rows of its table `(\w+)`", prompt)) is None:
            return f"Here it is:\n```json\n{EXAMPLE}```"
        if waiting:
            return json.dumps(waiting.pop(0))
        rows = []
        for n in (next(numbers) for _ in range(int(asked[1]))):
            maker = {"name": f"{NAMES[n]} Cider", "founded": 1900 + n, "head": f"Ada {NAMES[-n - 1]}"}
            orchard = {"name": f"{NAMES[n]} Orchard", "area": n / 2, "soil": "clay", "owner": f"{NAMES[n % 40]} Cider"}
            rows.append(maker if asked[2] == "maker" else orchard)
        return json.dumps(rows)

    return reply


@pytest.fixture
def model(server):  # noqa: F811
    server.listing = {"id": "m", "max_model_len": 32768}
    return open_model("m", server.url)


def test_the_models_schema_rows_and_prose_make_a_world(server, model, tmp_path):  # noqa: F811
    server.will(author())
    arguments = ["--model", "m", "--base-url", server.url, "--premise", "Cider on the moon", "--tasks", 3]
    result = run_cli("invent", "search", "-o", tmp_path / "out", *arguments)
    assert result.returncode == 0, result.stderr
    assert all("Cider on the moon" in request["messages"][1]["content"] for request in server.requests)
    [folder] = (path.parent for path in (tmp_path / "out").glob("*/world.yaml"))
    with closing(sqlite3.connect(folder / "facts.sqlite")) as database:
        assert database.execute("SELECT founded FROM maker WHERE name = ?", [f"{NAMES[7]} Cider"]).fetchall() == [
            (1907,)
        ]
        assert database.execute("SELECT count(*) FROM orchard WHERE soil = 'clay'").fetchone()[0] >= 249
    world = simlayer.load(folder)
    assert world.tasks
    assert NAMES[7] in world.start().step("web_search", {"query": NAMES[7]}).text

    server.will(fails(400, "no request is needed"))
    assert draft_themes(tmp_path / "out", model, premise="Cider on the moon").themes[0].topic == "cider"


def test_invalid_answers_are_retried_with_the_reason(server, model, tmp_path):  # noqa: F811
    (tmp_path / "docs").mkdir()
    (tmp_path / "docs/notes.md").write_text("Perry is made from pears.")
    bad_rows = [{"name": "Odd Press", "founded": "long ago", "head": "Al"}], [{"name": "Odd Press", "founded": 1900}]
    server.will("I would love to help!", EXAMPLE.replace('"ref": "maker"', '"ref": "mill"'), author(*bad_rows))
    [theme] = draft_themes(tmp_path / "out", model, documents=tmp_path / "docs").themes
    assert "Perry is made from pears." in server.last_turn(0)
    assert "no JSON" in server.last_turn(1)
    assert "no earlier table is called 'mill'" in server.last_turn(2)
    assert "in the row 'Odd Press': founded: expected a year" in server.last_turn(4)
    assert "row 1 has no 'head'" in server.last_turn(5)
    assert sum(len(table.given) for table in theme.tables.values()) == 300


def test_a_schema_that_stays_invalid_is_reported_and_nothing_is_written(server, model, tmp_path):  # noqa: F811
    server.will('{"about": "x", "topic": "x"}')
    with pytest.raises(simlayer.ModelError, match=r"no valid schema in 3 tries: .*`tables`"):
        draft_themes(tmp_path / "out", model, premise="Cider")
    assert not (tmp_path / "out").exists()


def test_a_wrong_folder_is_refused_before_any_request(server, model, tmp_path):  # noqa: F811
    (tmp_path / "out/mine").mkdir(parents=True)
    with pytest.raises(simlayer.InputError, match="choose a new or empty folder"):
        draft_themes(tmp_path / "out", model)
    assert not server.requests
