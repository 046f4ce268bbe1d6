import json
import shutil
import sqlite3
from contextlib import closing

import pytest
from models.scripted import observes, own_settings, server  # noqa: F401

import simlayer

URL = "https://skarnlights.example/keepers"
PAGE = observes(f"# Keepers of Gannet Head\nURL: {URL}\nDate: 2022-01-05\n\nThe keepers kept goats.")


@pytest.fixture
def world(lighthouses, server):  # noqa: F811
    return simlayer.load(lighthouses, model="m", base_url=server.url)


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


def test_writing_can_be_turned_off(lighthouses, server, tmp_path):  # noqa: F811
    spec = shutil.copytree(lighthouses, tmp_path / "w") / "world.yaml"
    spec.write_text(spec.read_text().replace("write_pages: true", "write_pages: false"))
    assert simlayer.load(spec, model="m", base_url=server.url).start().step("web_extractor", {"url": URL}).is_error
    assert not server.requests


def test_the_model_sees_the_rows_that_the_url_names(lighthouses, server, tmp_path):  # noqa: F811
    folder = shutil.copytree(lighthouses, tmp_path / "w")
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
