"""What a fault said is never learned as the environment's."""

import json

import mcp_programs
import pytest

import simlayer
from simlayer.learn.learner import learn_folder

pytestmark = pytest.mark.slow


def test_a_world_learned_under_faults_has_none_of_them(cases, tmp_path):
    case, log = cases("learned memory"), tmp_path / "log.jsonl"
    faults = [
        {"kind": "error", "message": "PLANTED", "at": [2]},
        {"kind": "partial_batch", "at": [6, 7, 8], "silent": True},
        {"kind": "misleading", "text": "PLANTED", "at": [9]},
        {"kind": "paginate", "rate": 0.3},
    ]
    for seed in range(3):
        server = simlayer.connect(mcp_programs.memory(tmp_path / f"graph{seed}.jsonl"))
        with simlayer.record(simlayer.with_faults(server, faults, seed=seed), log) as memory:
            for call in case.calls(seed, 9):
                memory.step(*call)
                if len(json.dumps(call)) % 2:
                    memory.step("read_graph")
    episodes = simlayer.read_episodes(log)
    assert {step.fault["kind"] for e in episodes for step in e.steps if step.fault} == {f["kind"] for f in faults}
    learn_folder([log], tmp_path / "world")
    written = (tmp_path / "world" / "world.yaml").read_text()
    assert "PLANTED" not in written
    assert "cursor" not in written

    # Had the batch been applied whole, the recorded read that followed the partial one would not hold.
    world = simlayer.load(tmp_path / "world", answer_with=["recording", "guess"])
    for episode in episodes:
        sim, cut = world.start(), False
        for step in (step for step in episode.steps if step.took_place):
            cut = cut or "arguments" in (step.fault or {})
            reply = sim.step(step.tool, step.arguments)
            assert "PLANTED" not in reply.text
            assert not (cut and step.tool == "read_graph" and reply.source == "recording")
