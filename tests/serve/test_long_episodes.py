"""A served episode lets go of its oldest steps."""

import json

import pytest
from support import KEY_VALUE, make_world

from simlayer.serve import host
from simlayer.serve.world_options import WorldOptions

KEPT = 10
RECORDED = {
    "format": 1,
    "id": "e",
    "domain": "mcp",
    "steps": [{"tool": "scramble", "arguments": {}, "observation": "x"}],
}


@pytest.fixture
def live(tmp_path, monkeypatch):
    monkeypatch.setattr(host, "_KEPT_STEPS", KEPT)

    def begin(more="", **options):
        world = make_world(tmp_path / "world", KEY_VALUE + more, {"items": {"a": "1"}}, [RECORDED])
        return host.LiveEpisode(host.open_host(WorldOptions(world=str(world), **options), None))

    return begin


async def test_it_answers_as_one_that_forgets_nothing_also_under_faults(live, tmp_path):
    kinds = [{"kind": kind, "rate": 0.2} for kind in ("stale", "lost_reply", "error")]
    (tmp_path / "faults.yaml").write_text(json.dumps({"faults": kinds}))
    episode = live(faults=str(tmp_path / "faults.yaml"))
    whole, faults = episode.simulation.fork(), set()
    for n in range(205):
        call = ("set", {"key": "k", "value": n}) if n % 3 else ("get", {"key": "k"})
        assert (reply := await episode.call(*call, None)) == whole.step(*call)  # noqa: RUF018
        faults.add(reply.fault and reply.fault["kind"])
    assert faults == {None, "stale", "lost_reply", "error"}
    assert (len(episode.simulation.episode.steps), len(whole.episode.steps)) == (KEPT + 5, 205)
    assert len(json.dumps(episode.simulation.snapshot())) < len(json.dumps(whole.snapshot())) / 4


async def test_a_recording_does_not_come_back_when_the_write_that_outdated_it_is_forgotten(live):
    episode = live("behavior: {scramble: {writes: false}}\n")
    assert (await episode.call("scramble", {}, None)).source == "recording"
    await episode.call("delete", {"key": "a"}, None)
    assert (await episode.call("scramble", {}, None)).source == "guess"
    episode.simulation.forget(0)
    assert (await episode.call("scramble", {}, None)).source == "guess"


async def test_a_constraint_that_reads_the_calls_keeps_them_all(live):
    episode = live("constraints: [{name: look first, tools: delete, when: \"'list' not in pluck(calls, 'tool')\"}]\n")
    await episode.call("list", {}, None)
    for _ in range(3 * KEPT):
        await episode.call("get", {"key": "a"}, None)
    assert (await episode.call("delete", {"key": "a"}, None)).text == "OK"
