import json
import re
import shutil
import sqlite3
from contextlib import closing

import pytest
from models.scripted import observes, own_settings, server  # noqa: F401
from support import episode, make_world

import simlayer

URL = "https://skarnlights.example/keepers"
PAGE = observes(f"# Keepers of Gannet Head\nURL: {URL}\nDate: 2022-01-05\n\nThe keepers kept goats.")


def with_setting(world, folder, line):
    spec = shutil.copytree(world, folder) / "world.yaml"
    spec.write_text(re.sub(r"(?:# )?write_pages: \w+", line, spec.read_text()))
    return folder


@pytest.fixture
def writable(lighthouses, tmp_path):
    return with_setting(lighthouses, tmp_path / "writable", "write_pages: true")


@pytest.fixture
def world(writable, server):  # noqa: F811
    return simlayer.load(writable, model="m", base_url=server.url)


def test_what_the_corpus_has_costs_no_request(world, server):  # noqa: F811
    sim = world.start()
    assert sim.step("web_search", {"query": "Gannet Head Light"}).source == "rule"
    assert sim.step("web_extractor", {"url": "not a url"}).is_error
    assert sim.step("web_search", {"query": ""}).source == "rule"
    assert not server.requests


def test_a_written_page_persists_in_searches_forks_and_snapshots(world, server):  # noqa: F811
    server.will(PAGE)
    sim, call = world.start(), ("web_extractor", {"url": f"{URL}/gannet-head"})
    before, first = sim.fork(), sim.step(*call)
    assert (first.source, first.structured["text"]) == ("model", "The keepers kept goats.")
    assert "41 m tall" in server.last_turn()
    for twin in (sim.fork(), world.restore(json.loads(json.dumps(sim.snapshot())))):
        assert twin.step(*call) == first
        assert twin.step("web_search", {"query": "goats"}).structured["results"][0]["url"] == call[1]["url"]
    assert (len(server.requests), before.state) == (1, {})


def test_a_query_that_the_corpus_cannot_answer_gets_a_page(world, server):  # noqa: F811
    server.will(PAGE)
    sim, call = world.start(), ("web_search", {"query": "livestock husbandry Skarn"})
    first = sim.step(*call)
    assert (first.source, first.structured["results"][0]["url"]) == ("model", URL)
    assert sim.step(*call) == first
    assert "goats" in sim.step("web_extractor", {"url": URL}).text
    assert len(server.requests) == 1


def test_a_written_page_never_replaces_one_of_the_world(world, server):  # noqa: F811
    true = "https://skarnlights.example/lights"
    server.will(PAGE.replace(URL, true))
    sim = world.start()
    assert sim.step("web_search", {"query": "livestock"}).structured["results"][0]["url"] != true
    assert "Three lights" in sim.step("web_extractor", {"url": true}).text


def test_a_page_with_no_text_is_asked_for_again_and_a_404_stays(world, server):  # noqa: F811
    server.will(observes("# Only a title"), observes("404"))
    sim = world.start()
    first = sim.step("web_extractor", {"url": URL})
    assert (first.is_error, sim.step("web_extractor", {"url": URL})) == (True, first)
    assert len(server.requests) == 2
    assert "no text" in server.last_turn()


@pytest.mark.parametrize("line", ["write_pages: false", "#"])
def test_no_page_is_added_to_a_complete_corpus_unless_the_world_asks(lighthouses, server, tmp_path, line):  # noqa: F811
    spec = with_setting(lighthouses, tmp_path / "w", line)
    assert simlayer.load(spec, model="m", base_url=server.url).start().step("web_extractor", {"url": URL}).is_error
    assert not server.requests


def test_the_model_sees_the_rows_that_the_url_names(writable, server):  # noqa: F811
    folder = writable
    with closing(sqlite3.connect(folder / "facts.sqlite")) as database:
        database.executescript("""
            CREATE TABLE light (id INTEGER PRIMARY KEY, name TEXT);
            CREATE TABLE keeper (id INTEGER PRIMARY KEY, name TEXT, post INTEGER REFERENCES light);
            INSERT INTO light VALUES (7, 'Far Stack');
            INSERT INTO keeper VALUES (1, 'Orla Quill', 7), (2, 'Ben Marsh', 7);
        """)
    server.will(PAGE)
    simlayer.load(folder, model="m", base_url=server.url).start().step(
        "web_extractor", {"url": "who.example/orla-quill"}
    )
    assert "Far Stack" in server.last_turn()
    assert "Ben Marsh" not in server.last_turn()


def test_a_pure_world_model_writes_the_results_too(lighthouses, server):  # noqa: F811
    server.will(observes("Its own results"))
    world = simlayer.load(lighthouses, model="m", base_url=server.url, answer_with=["model"])
    assert world.start().step("web_search", {"query": "Gannet Head Light"}).text == "Its own results"
    assert "The tallest light" in server.last_turn()


def test_a_corpus_of_recorded_pages_is_filled_in_by_default(server, tmp_path):  # noqa: F811
    seen = episode(1, ("web_extractor", {"url": "https://a.example/b"}, "# B\n\nSome text."), domain="search")
    folder = make_world(tmp_path / "w", "format: 1\ndomain: search\n", recordings=[seen])
    server.will(PAGE)
    sim = simlayer.load(folder, model="m", base_url=server.url).start()
    assert "goats" in sim.step("web_extractor", {"url": URL}).text
