"""`with_faults`: the same faults around any environment."""

import asyncio
import json

import mcp_programs
import pytest

import simlayer
from simlayer import InputError
from simlayer.faults.kinds import KINDS

REAL_KINDS = [
    {"kind": kind, "rate": 0.01 if KINDS[kind].lasts else 0.1}
    | {"misleading": {"text": "psst"}, "latency": {"seconds": 0.001}}.get(kind, {})
    for kind in KINDS
    if not KINDS[kind].needs_simulation
]


def people(*names):
    return {"entities": [{"name": name, "entityType": "person", "observations": []} for name in names]}


def names(reply):
    return [entity["name"] for entity in reply.structured["entities"]]


@pytest.fixture
def memory(tmp_path):
    with simlayer.connect(mcp_programs.memory(tmp_path / "graph.jsonl")) as server:
        yield server


def test_the_real_server_meets_the_same_faults_as_its_simulation(cases, memory):
    case = cases("learned memory")
    sim, real = case.world.start(seed=1, faults=REAL_KINDS), simlayer.with_faults(memory, REAL_KINDS, seed=1)
    assert isinstance(real, simlayer.Environment)
    assert real.tools == sim.tools
    pairs = [(sim.step(*call), real.step(*call)) for call in case.calls(7, 60)]
    assert [a.fault for a, _ in pairs] == [b.fault for _, b in pairs]
    assert len({a.fault["kind"] for a, _ in pairs if a.fault}) >= 8
    assert [a.text for a, _ in pairs] == [b.text for _, b in pairs]


def test_real_writes_happen_exactly_as_the_faults_say(memory):
    faults = [{"kind": "error", "at": [1]}, {"kind": "lost_reply", "at": [2]}, {"kind": "partial_batch", "keep": 1}]
    env = simlayer.with_faults(memory, faults)
    assert all(env.step("create_entities", batch).is_error for batch in (people("a"), people("b"), people("c", "d")))
    assert names(memory.step("read_graph")) == ["b", "c"]


def test_no_fault_claims_that_nothing_happened_after_the_real_write(memory):
    env = simlayer.with_faults(memory, [{"kind": "truncate", "length": 9999}, {"kind": "error"}])
    assert env.step("create_entities", people("a")).fault is None
    assert env.step("read_graph").fault == {"kind": "error", "applied": False}


def test_faults_take_on_the_wording_of_errors_seen_so_far(memory):
    env = simlayer.with_faults(memory, [{"kind": "error", "tools": "read_graph"}])
    assert env.step("read_graph").text == "Error: Internal server error"
    own = env.step("add_observations", {"observations": [{"entityName": "nobody", "contents": ["x"]}]})
    assert (own.is_error, own.text.startswith("Entity")) == (True, True)
    assert env.step("read_graph").text == "Internal server error"


async def test_overlapping_calls_keep_their_places_and_their_cursors(memory):
    memory.step("create_entities", people("a", "b"))
    env = simlayer.with_faults(memory, [{"kind": "error", "at": [3]}, {"kind": "paginate"}])
    firsts = await asyncio.gather(*(env.astep("read_graph") for _ in range(5)))
    assert [reply.is_error for reply in firsts] == [False, False, True, False, False]
    rests = [await env.astep("read_graph", {"cursor": r.structured["next_cursor"]}) for r in firsts if not r.is_error]
    assert [names(reply) for reply in rests] == [["b"]] * 4


def test_real_waiting_clears_a_rate_limit(memory, monkeypatch):
    now = [0.0]
    monkeypatch.setattr("simlayer.faults.live.monotonic", lambda: now[0])
    env = simlayer.with_faults(memory, [{"kind": "rate_limit", "at": [1], "retry_after": 60}])
    assert "after 60 seconds" in env.step("read_graph").text
    now[0] += 50
    assert "after 10 seconds" in env.step("read_graph").text
    now[0] += 10
    assert json.loads(env.step("read_graph").text)["entities"] == []


def test_latency_on_a_wrapped_simulation_is_virtual(store):
    sim = store.start()
    assert simlayer.with_faults(sim, [{"kind": "latency", "seconds": 9000}]).step("get", {"key": "a"}).text == "1"
    assert sim.clock == 9001


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ({"kind": "stale"}, "only in a simulation"),
        ({"kind": "disk_full"}, "only in a simulation"),
        ({"kind": "error", "tools": ["gett"]}, "did you mean 'get'"),
    ],
)
def test_what_cannot_be_honoured_is_refused_at_the_start(store, fault, message):
    with pytest.raises(InputError, match=message):
        simlayer.with_faults(store.start(), [fault])


@pytest.mark.parametrize("faults", ["none", []])
def test_with_no_faults_every_call_passes(store, faults):
    with simlayer.with_faults(store.start(), faults) as env:
        env.step("set", {"key": "b", "value": "2"})
        assert env.step("get", {"key": "b"}).text == "2"
