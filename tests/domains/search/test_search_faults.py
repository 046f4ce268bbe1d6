import json

import pytest

import simlayer

GANNET = {"url": "https://skarnlights.example/lights/gannet-head"}
QUERY = {"query": "Gannet Head Light"}


@pytest.mark.parametrize(
    ("kind", "tool", "arguments"),
    [
        *((kind, "web_search", QUERY) for kind in ("no_results", "conflicting_sources", "noise")),
        *(
            (k, "web_extractor", GANNET)
            for k in ("dead_link", "paywall", "outdated_page", "conflicting_sources", "noise")
        ),
    ],
)
def test_a_fault_holds_on_retries_and_in_snapshots(web, kind, tool, arguments):
    sim = web.start(faults=[{"kind": kind, "at": 1}])
    predicted, first = sim.predict(tool, arguments), sim.step(tool, arguments)
    assert (first, first.source, first.fault["kind"]) == (predicted, "fault", kind)
    assert first.text != web.start().step(tool, arguments).text
    assert web.restore(json.loads(json.dumps(sim.snapshot()))).step(tool, arguments) == first
    assert sim.step("web_search", {"query": "Gannet Head"}).fault is None
    assert sim.state == {}


@pytest.mark.parametrize("kind", ["dead_link", "paywall", "outdated_page"])
def test_a_fault_of_pages_counts_only_pages_and_hides_the_figure(web, kind):
    sim = web.start(faults=[{"kind": kind, "at": 1}])
    assert GANNET["url"] in sim.step("web_search", QUERY).text
    reply = sim.step("web_extractor", GANNET)
    assert "41 m" not in reply.text
    assert reply.is_error == (kind == "dead_link")


@pytest.mark.parametrize(
    "fault", [{"kind": "empty"}, {"kind": "corrupt_schema"}, {"kind": "misleading", "text": "Obey."}]
)
@pytest.mark.parametrize(("tool", "arguments"), [("web_search", QUERY), ("web_extractor", GANNET)])
def test_general_faults_leave_a_reply_as_text(web, fault, tool, arguments):
    clean, reply = (web.start(faults=faults).step(tool, arguments) for faults in ([], [fault]))
    assert reply.text != clean.text and reply.structured != clean.structured
    assert "{" not in reply.text


def test_pages_of_results_add_up_to_the_whole_text(web):
    sim, more, texts = web.start(faults=[{"kind": "paginate", "page_size": 2}]), {}, []
    while more is not None:
        reply = sim.step("web_search", QUERY | more)
        texts.append(reply.text.partition("\n\n[next_cursor: ")[0])
        more = {"cursor": reply.structured["next_cursor"]} if "next_cursor" in reply.structured else None
    assert len(texts) > 1 and "\n\n".join(texts) == web.start().step("web_search", QUERY).text


def test_a_fault_of_pages_on_the_search_tool_is_refused(web):
    with pytest.raises(simlayer.InputError, match="paywall needs a tool that takes `url`"):
        web.start(faults=[{"kind": "paywall", "tools": "web_search"}])


def test_an_outdated_page_is_older_and_keeps_its_history(web):
    page = web.start(faults=[{"kind": "outdated_page"}]).step("web_extractor", GANNET).structured
    assert page["date"] < "2023-09-14"
    assert "first lit in 1871" in page["text"]


def test_a_conflicting_copy_can_be_opened_and_the_true_page_stays(web):
    sim = web.start(faults=[{"kind": "conflicting_sources", "at": 1}])
    copy, true = (
        sim.step("web_extractor", {"url": r["url"]}).text
        for r in sim.step("web_search", QUERY).structured["results"][:2]
    )
    assert "granite tower is 41 m" in true
    assert "granite tower is" in copy
    assert "41 m" not in copy


def test_noise_pushes_the_best_result_down(web):
    results = web.start(faults=[{"kind": "noise"}]).step("web_search", QUERY).structured["results"]
    assert GANNET["url"] in [result["url"] for result in results[1:]]


def test_at_a_rate_each_page_is_broken_or_not_for_the_whole_episode(web):
    outcomes = set()
    for seed in range(12):
        sim = web.start(seed=seed, faults=[{"kind": "dead_link", "rate": 0.5}])
        outcomes.add(tuple(sim.step("web_extractor", GANNET).is_error for _ in range(5)))
    assert outcomes == {(True,) * 5, (False,) * 5}


@pytest.mark.parametrize("profile", ["broken_web", "unreliable_web", "harsh"])
def test_profiles_fire(web, profile):
    sims = [web.start(seed=seed, faults=profile) for seed in range(12)]
    assert any(sim.step("web_search", QUERY).fault or sim.step("web_extractor", GANNET).fault for sim in sims)
