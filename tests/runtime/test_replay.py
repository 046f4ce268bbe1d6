import asyncio

import pytest
from support import KEY_VALUE, episode, make_world

import simlayer
from simlayer.core.records import Episode
from simlayer.runtime.replay import MODES, areplay, replay

SET = ("set", {"key": "a", "value": "1"})
GET = ("get", {"key": "a"})


@pytest.fixture
def world(tmp_path):
    return simlayer.load(make_world(tmp_path / "world", KEY_VALUE))


def recorded(*steps):
    return Episode.from_json(episode("one", *steps))


def predictions(world, mode, *steps):
    return [each.prediction and each.prediction.text for each in replay(world, recorded(*steps), mode)]


def test_a_next_step_replay_takes_in_each_real_reply_and_a_free_run_none(world):
    steps = (*SET, "OK"), (*GET, "2"), (*GET, "2")
    assert predictions(world, "next-step", *steps) == ["OK", "1", "2"]
    assert predictions(world, "free-run", *steps) == ["OK", "1", "1"]


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    ("fields", "later"),
    [
        ({"fault": {"kind": "timeout", "applied": False}}, "No key a"),
        ({"fault": {"kind": "lost_response", "applied": True}}, "1"),
        ({"fault": {"kind": "partial", "applied": True, "arguments": {"key": "a", "value": "half"}}}, "half"),
        ({"source": "guess"}, "1"),
    ],
)
def test_a_faulted_or_guessed_step_counts_for_what_its_call_did(world, mode, fields, later):
    disturbed = (*SET, "Error: timed out", {"is_error": True, **fields})
    assert predictions(world, mode, disturbed, (*GET, later))[1] == later


def test_a_guessed_reply_is_not_observed(world):
    assert predictions(world, "next-step", (*SET, "OK"), (*GET, "2", {"source": "guess"}), (*GET, "1"))[2] == "1"


def test_a_simulated_reply_is_followed_but_not_predicted(world):
    steps = (*SET, "OK"), (*GET, "2", {"source": "model"}), (*GET, "2")
    assert predictions(world, "next-step", *steps) == ["OK", None, "2"]


def test_a_call_that_nothing_answers_has_a_reason_and_the_replay_goes_on(tmp_path):
    world = simlayer.load(make_world(tmp_path / "world", KEY_VALUE), answer_with=["rule"])
    first, second = replay(world, recorded(("scramble", {}, "done"), (*SET, "OK")))
    assert first.prediction is None
    assert "nothing can answer" in first.unanswered
    assert second.prediction.text == "OK"


def test_each_step_keeps_the_simulation_before_and_after_it(world):
    first, second = replay(world, recorded((*SET, "OK"), ("delete", {"key": "a"}, "OK")), predict=False)
    assert [sim.state.get("items", {}) for sim in (first.before, first.after, second.after)] == [{}, {"a": "1"}, {}]
    assert first.prediction is None
    assert first.real_call().fired.reply.text == "OK"


@pytest.mark.parametrize("mode", MODES)
def test_the_async_replay_gives_the_same_predictions(world, mode):
    steps = (*SET, "OK"), (*GET, "2"), (*GET, "2")

    async def run():
        return [each.prediction.text async for each in areplay(world, recorded(*steps), mode)]

    assert asyncio.run(run()) == predictions(world, mode, *steps)


def test_a_free_run_sends_the_ids_that_the_world_made(tmp_path):
    spec = """
    format: 1
    domain: mcp
    defaults: {notes: {}}
    generated: {note id: {kind: id, field: id, form: 'note-[0-9]+'}}
    tools: [{name: add}, {name: get}]
    rules:
    - {tool: add, change: [{set: "state.notes['note-1']", value: '${args.text}'}], json: {id: note-1}}
    - {tool: get, text: "${get(state.notes, args.id, 'No such note')}"}
    """
    world = simlayer.load(make_world(tmp_path / "world", spec))
    steps = ("add", {"text": "hi"}, '{"id": "note-8274"}'), ("get", {"id": "note-8274"}, "hi")
    found = [(each.comparison.match, each.comparison.exact) for each in replay(world, recorded(*steps), "free-run")]
    assert found == [(True, False), (True, True)]
