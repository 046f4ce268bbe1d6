from simlayer.core.records import Episode, Step
from simlayer.core.state import freeze
from simlayer.learn.records.abridging import abridged, enough_episodes


def test_a_large_collection_keeps_its_ends_and_the_rows_that_are_mentioned():
    state = freeze({"rows": [{"id": f"r{at}", "kind": "plain"} for at in range(5000)], "few": [{"id": 1}]})
    short = abridged(state, {"r2500", "plain"})
    ids = [row["id"] for row in short["rows"]]
    assert len(ids) < 1000
    assert {"r0", "r2500", "r4999"} <= set(ids)
    assert short["few"] is state["few"]


def test_a_long_log_keeps_its_late_episodes_only_for_their_rare_tools():
    def episode(at, tool):
        return Episode(id=str(at), domain="mcp", steps=[Step(tool, {}, "OK")] * 100)

    episodes = [*(episode(at, "common") for at in range(60)), episode(60, "rare")]
    kept = enough_episodes(episodes)
    assert len(kept) < 30
    assert kept[-1] is episodes[-1]
