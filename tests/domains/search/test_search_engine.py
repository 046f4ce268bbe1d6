import json
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import make_world, write_lines

import simlayer
from simlayer.domains.search import index
from simlayer.domains.search.explore_policy import random_action

GANNET = "https://skarnlights.example/lights/gannet-head"


def world_of(folder, texts, spec=""):
    make_world(folder, f"format: 1\ndomain: search\n{spec}")
    write_lines(
        folder / "pages.jsonl", [{"url": f"https://a.example/{n}", "title": "", "text": t} for n, t in texts.items()]
    )
    return simlayer.load(folder)


def search(sim, query):
    reply = sim.step("web_search", {"query": query})
    assert not reply.is_error
    return reply.structured["results"]


def found(sim, query):
    return [result["url"].rpartition("/")[2] for result in search(sim, query)]


def test_results_are_ranked_and_withhold_what_the_page_says(web):
    sim = web.start(strict=True)
    reply = sim.step("web_search", {"query": "How tall is Gannet Head Light?"})
    assert reply.text.startswith(f"1. Gannet Head Light\nURL: {GANNET}\nDate: 2023-09-14\nSnippet: The tallest light")
    assert (reply.source, list(reply.structured["results"][0])) == ("rule", ["url", "title", "snippet", "date"])
    assert "41" not in reply.text
    assert "41 m tall" in sim.step("web_extractor", {"url": GANNET}).text
    assert sim.state == {}


@pytest.mark.parametrize(
    "url", [f"{GANNET}/", f"{GANNET}#tower", "http://www.SkarnLights.example/lights/gannet%2Dhead"]
)
def test_spellings_of_a_url_lead_to_one_page(web, url):
    assert web.start().step("web_extractor", {"url": url}).structured["url"] == GANNET


@pytest.mark.parametrize(
    "url", [f"{GANNET}s", "", "file:///etc/hostname", "../world.yaml", "\ud800", "x" * 100_000], ids=len
)
def test_an_unknown_url_is_a_404_page(web, url):
    reply = web.start(strict=True).step("web_extractor", {"url": url})
    assert (reply.text.split("\n")[0], reply.is_error) == ("404 Not Found", True)
    assert len(reply.text) < 300


@pytest.mark.parametrize(
    "query",
    [
        '"varro',
        "varro AND",
        "NOT varro",
        "-varro",
        "text:varro*",
        "NEAR(varro",
        "varro^2 ~ [",
        "varro'; --",
        "varro\0",
        "varro " * 50_000,
    ],
    ids=lambda query: ascii(query[:12]),
)
def test_a_query_is_text_and_never_syntax(web, query):
    assert found(web.start(), query)[:2] == ["varro", "tollan-reef"]


@pytest.mark.parametrize("query", ["", "   ", '""', "*", "what is the zyzzyva"])
def test_a_query_that_matches_nothing_says_so(web, query):
    assert web.start().step("web_search", {"query": query}).text.startswith("No results found")


@settings(max_examples=50, deadline=None)
@given(st.text(st.characters(exclude_categories=())))
def test_any_query_is_answered(web, query):
    sim = web.start(faults=[{"kind": "noise", "at": 2}])
    assert sim.step("web_search", {"query": query}).source == "rule"
    assert not sim.step("web_search", {"query": query}).is_error


def test_words_match_across_scripts_accents_and_endings(tmp_path):
    texts = {
        "zh": "北京大学位于海淀区。",
        "ja": "東京タワーは港区にあります",
        "ko": "서울은 한국의 수도입니다",
        "th": "กรุงเทพเป็นเมืองหลวง",
        "ru": "Москва стоит на реке",
        "hi": "दिल्ली भारत की राजधानी है",
        "fr": "Le café de Zoë à Tromsø, Straße 3",
        "en": "The ferries carried 12,500 people",
    }
    sim = world_of(tmp_path / "w", texts).start()
    queries = {
        "海淀": "zh",
        "北京大学在哪里": "zh",
        "淀": "zh",
        "タワー": "ja",
        "서울": "ko",
        "เมืองหลวง": "th",
        "москва": "ru",
    }
    queries |= {
        "भारत": "hi",
        "CAFE": "fr",
        "zoe\u0308": "fr",
        "tromso": "fr",
        "strasse": "fr",
        "ferry": "en",
        "12500": "en",
    }
    assert {query: found(sim, query) for query in queries} == {query: [name] for query, name in queries.items()}


def test_without_a_teaser_the_snippet_is_the_passage_nearest_the_query(tmp_path):
    filler = "The office has a policy on many things. " * 30
    sim = world_of(tmp_path / "w", {"a": f"{filler}Our **refund** policy in Zürich is 30 days. {filler}"}).start()
    assert search(sim, "zurich refunds policies")[0]["snippet"].startswith("... Our refund policy in Zürich")


def test_a_task_may_lay_pages_over_the_corpus(web):
    pages = [
        {"url": GANNET, "title": "Closed", "text": "Gone."},
        {"url": "https://b.example/new", "title": "Puffins", "text": "Many."},
    ]
    sim = web.start(state={"pages": pages})
    assert sim.step("web_extractor", {"url": GANNET}).structured["text"] == "Gone."
    assert found(sim, "puffins") == ["new"]
    assert "gannet-head" not in found(sim, "granite")


def test_a_large_corpus_is_indexed_once_and_again_when_it_changes(tmp_path, monkeypatch):
    monkeypatch.setenv("SIMLAYER_CACHE_DIR", str(tmp_path / "cache"))
    texts = {n: f"same words, page{n}" for n in range(30)}
    in_memory = found(world_of(tmp_path / "w", texts, "settings: {results: 3}").start(), "same words")
    monkeypatch.setattr(index, "CACHED_FROM", 0)
    assert found(simlayer.load(tmp_path / "w").start(), "same words") == in_memory == ["0", "1", "2"]
    [meta] = (tmp_path / "cache").glob("*/*/meta.json")
    built = meta.stat().st_mtime_ns
    assert found(simlayer.load(tmp_path / "w").start(), "page7") == ["7"]
    assert meta.stat().st_mtime_ns == built
    meta.write_text("damaged")
    assert found(simlayer.load(tmp_path / "w").start(), "page7") == ["7"]
    assert found(world_of(tmp_path / "other", {"new": "page7"}).start(), "page7") == ["new"]


@pytest.mark.parametrize(
    ("line", "problem"),
    [
        ("{", "not valid JSON"),
        ('{"url": "b"}', "missing required field"),
        ('{"url": "a.example/a/", "title": "", "text": ""}', "line 1 already"),
    ],
)
def test_a_bad_page_is_reported_with_its_line(tmp_path, line, problem):
    world_of(tmp_path / "w", {"a": "text"})
    with (tmp_path / "w/pages.jsonl").open("a") as file:
        file.write(line)
    with pytest.raises(simlayer.InputError, match=rf"pages\.jsonl:2: .*{problem}"):
        search(simlayer.load(tmp_path / "w").start(), "text")


def test_wandering_searches_opens_pages_and_meets_dead_ends(web):
    sim, chance = web.start(), Random(0)
    for _ in range(150):
        action = random_action(chance, sim.episode)
        sim.step(action.tool, action.arguments)
    steps = sim.episode.steps
    assert {(step.tool, step.is_error) for step in steps} >= {("web_extractor", False), ("web_extractor", True)}
    assert len({json.dumps(step.arguments) for step in steps}) > 50


@pytest.mark.parametrize(
    ("task", "answer"),
    [
        ("one-fact", "It is 41 m tall."),
        ("two-hops", "Ishbel Varro was born in Orrowick."),
        ("table", "Gannet Head Light, 1871, 41 m\nTollan Reef Light, 1894, 28 m\nMirrow Point Light, 1909, 17 m"),
    ],
)
def test_the_starters_tasks_need_an_answer(web, task, answer):
    sim = web.start(task=task)
    assert (sim.grade("").score, sim.grade(sim.task.prompt).score, sim.grade(answer).score) == (0, 0, 1)


def test_a_call_with_too_many_queries_says_which_were_answered(tmp_path):
    tool = "tools: [{name: web_search, inputSchema: {type: object}}]"
    sim = world_of(tmp_path / "world", {"a": "gannets nest on cliffs"}, tool).start()
    text = sim.step("web_search", {"query": ["gannets"] * 12}).text
    assert text.count("https://a.example/a") == 10
    assert text.endswith("Only the first 10 of 12 were answered.")
