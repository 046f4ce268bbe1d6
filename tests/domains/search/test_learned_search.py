import json

import pytest
from models.scripted import observes, own_settings, server  # noqa: F401
from support import episode, make_world, write_lines

import simlayer
from simlayer.learn.learner import learn_folder

TERN, SKUA = "https://birds.example/tern", "https://birds.example/skua"
HITS = [
    {"title": "Tern", "link": TERN, "snippet": "A seabird."},
    {"title": "Skua", "link": SKUA, "snippet": "A pirate."},
]
LAYOUTS = {
    "json": json.dumps({"q": "birds", "took": 3, "organic": HITS}),
    "labels": "\n\n".join("Title: {title}\nURL: {link}\nDescription: {snippet}".format(**hit) for hit in HITS),
    "markdown": "\n".join("{n}. [{title}]({link})\n{snippet}".format(n=n, **hit) for n, hit in enumerate(HITS, 1)),
}
ARTICLES = [
    ("Search", {"query": "terns"}, "Could not find [terns]. Similar: ['Arctic tern', 'Sooty tern']"),
    ("Search", {"query": "Arctic tern"}, "The Arctic tern is a seabird."),
    ("Lookup", {"keyword": "eggs"}, "(Result 1/1) It lays two eggs on bare shingle."),
    ("Search", {"query": "Skua"}, "Skuas steal food."),
    ("Lookup", {"keyword": "eggs"}, "No Results"),
]


def learned(tmp_path, steps, **options):
    learn_folder([write_lines(tmp_path / "e.jsonl", [episode(1, *steps, domain="search")])], tmp_path / "w")
    return simlayer.load(tmp_path / "w", **options)


def browsing(layout, search="web_search", fetch="web_extractor"):
    return [(search, {"query": "birds"}, LAYOUTS[layout]), (fetch, {"url": TERN}, "Terns migrate to Antarctica.")]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_recorded_calls_replay_and_new_queries_search_their_pages(tmp_path, layout):
    sim = learned(tmp_path, browsing(layout, "google", "fetch_page")).start()
    for tool, arguments, text in browsing(layout, "google", "fetch_page"):
        reply = sim.step(tool, arguments)
        assert (reply.source, reply.text) == ("recording", text)
    reply = sim.step("google", {"query": "pirates"})
    if layout == "json":
        assert json.loads(reply.text) == {"q": "pirates", "organic": HITS[1:]}
    else:
        assert reply.text == f"1. Skua\nURL: {SKUA}\nSnippet: A pirate."
    assert TERN in sim.step("google", {"query": "antarctica"}).text


def test_a_page_that_was_never_opened_is_only_a_guess(tmp_path):
    world = learned(tmp_path, browsing("json"))
    assert world.start().step("web_extractor", {"url": SKUA}).source == "guess"
    with pytest.raises(simlayer.Unanswerable):
        world.start(strict=True).step("web_extractor", {"url": SKUA})


def test_a_model_writes_a_listed_page_to_fit_its_snippet(tmp_path, server):  # noqa: F811
    server.will(observes("Skuas chase gulls."))
    sim = learned(tmp_path, browsing("json"), model="m", base_url=server.url).start()
    assert sim.step("web_extractor", {"url": SKUA}).text == f"# Skua\nURL: {SKUA}\n\nSkuas chase gulls."
    assert "A pirate." in server.last_turn()


def test_an_observed_page_joins_the_corpus(web):
    sim = web.start()
    sim.observe("web_extractor", {"url": TERN}, "Terns migrate to Antarctica.")
    assert TERN in sim.step("web_search", {"query": "antarctica"}).text


def test_a_world_with_only_recordings_still_replays(tmp_path):
    steps = browsing("labels")
    spec = "format: 1\ndomain: search\ntools: [{name: web_search}, {name: web_extractor}]"
    sim = simlayer.load(make_world(tmp_path / "w", spec, recordings=[episode(1, *steps, domain="search")])).start()
    assert [sim.step(tool, arguments).text for tool, arguments, _ in steps] == [step[2] for step in steps]


def test_lookup_reads_the_article_that_search_opened(tmp_path):
    sim = learned(tmp_path, ARTICLES).start()
    calls = [
        ("Search", "skua"),
        ("Lookup", "eggs"),
        ("Search", "arctic Tern"),
        ("Lookup", "shingle"),
        ("Lookup", "shingle"),
    ]
    replies = [sim.step(tool, {"query" if tool == "Search" else "keyword": text}).text for tool, text in calls]
    assert replies == ["Skuas steal food.", "No Results", ARTICLES[1][2], ARTICLES[2][2], "No More Results"]
    assert sim.step("Search", {"query": "sooty"}).text == "Could not find [sooty]. Similar: ['Sooty tern']"
    url = sim.step("web_search", {"query": "seabird"}).structured["results"][0]["url"]
    assert "two eggs" in sim.step("web_extractor", {"url": url}).text
