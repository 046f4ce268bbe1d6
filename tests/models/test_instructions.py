"""An instruction for an episode or a turn lets the model amend what a rule would have said."""

import pytest
from models.scripted import answers, observes
from support import KEY_VALUE

import simlayer

GET, SET = ("get", {"key": "a"}), ("set", {"key": "b", "value": "2"})


@pytest.fixture
def load(write_world, server):
    folder = write_world(KEY_VALUE + "model: {retries: 0}\n", state={"items": {"a": "1"}})
    return lambda **options: simlayer.load(folder, model="m", base_url=server.url, **options)


def test_a_turns_instruction_amends_that_turn_alone(load, server):
    server.will(observes("one"))
    sim = load().start()
    predicted = sim.predict(*GET, instruction="Spell out numbers.")
    reply = sim.step(*GET, instruction="Spell out numbers.")
    assert (reply, reply.text, reply.source) == (predicted, "one", "model")
    assert answers("1") in server.last_turn()
    assert server.last_turn().endswith("Spell out numbers.")
    asked = len(server.requests)
    assert (sim.step(*GET).text, len(server.requests)) == ("1", asked)


async def test_an_episodes_instruction_is_weighed_at_every_call(load, server):
    server.will(observes("OK"), observes("two"))
    sim = load().start(instruction="Spell out numbers.")
    replies = [await sim.astep(*SET), await sim.astep("get", {"key": "b"})]
    assert [(reply.text, reply.source) for reply in replies] == [("OK", "rule"), ("two", "model")]
    assert all("Spell out numbers." in request["messages"][0]["content"] for request in server.requests)


@pytest.mark.parametrize(
    ("said", "stored"),
    [
        (observes("Saved!"), "2"),
        (answers("Saved!", state_patch=[]), "2"),
        (observes("Error: busy"), None),
        (answers("OK", state_patch=[{"op": "add", "path": "/items/b", "value": "garbled"}]), "garbled"),
        (observes("OK", [{"op": "add", "path": "/items/b", "value": "garbled"}]), "garbled"),
    ],
)
def test_the_state_follows_an_amended_write(load, server, said, stored):
    server.will(said)
    sim = load().start()
    assert sim.step(*SET, instruction="Make trouble.").source == "model"
    assert sim.state["items"].get("b") == stored


def test_the_rule_stands_if_the_model_gives_nothing_usable_unless_strict(load, server):
    server.will("### Turn 2")
    assert load().start().step(*GET, instruction="Be odd.").source == "rule"
    with pytest.raises(simlayer.ModelError):
        load().start(strict=True).step(*GET, instruction="Be odd.")


def test_an_instruction_without_a_model_is_not_dropped_in_silence(load, server, caplog):
    sim = load(answer_with=["rule"]).start(instruction="Be odd.")
    assert "no effect without a language model" in caplog.text
    assert (sim.step(*GET).source, server.requests) == ("rule", [])
    with pytest.raises(simlayer.InputError, match="needs a language model"):
        sim.step(*GET, instruction="Be odd.")


def test_a_pure_model_world_has_faults_and_the_model_sees_only_what_happened(load, server):
    server.will(observes("stored it", [{"op": "add", "path": "/items/b", "value": "2"}]), observes("2"))
    sim = load(answer_with=["model"]).start(faults=[{"kind": "error", "at": [1]}, {"kind": "lost_reply", "at": [2]}])
    assert [sim.step(*SET).source for _ in range(2)] == ["fault", "fault"]
    sim = load(answer_with=["model"]).restore(sim.snapshot())
    assert (sim.step("get", {"key": "b"}).text, sim.state["items"]["b"]) == ("2", "2")
    earlier = [message["content"] for message in server.requests[-1]["messages"] if message["role"] == "assistant"]
    assert earlier == [answers("stored it")]
