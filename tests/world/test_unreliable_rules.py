"""A learned rule that is usually wrong, or that reuses an id, gives only a guess."""

import json

import pytest

import simlayer

SURE = {"support": 50, "accuracy": 1, "confidence": 0.99}
CREATE = {
    "let": {"result": {"id": "INV-1", "amount": "${args.amount}"}},
    "change": [{"set": "state.invoices[result.id]", "value": "${result}"}],
    "json": "${result}",
}


@pytest.fixture
def load(write_world):
    def world(rule):
        spec = {"format": 1, "domain": "mcp", "tools": [{"name": "do"}], "rules": [{"tool": "do", **rule}]}
        return simlayer.load(write_world(json.dumps(spec), state={"invoices": {}, "user": "ada"}))

    return world


@pytest.mark.parametrize("evidence", [{"confidence": 0.4}, {"accuracy": 0, "confidence": 0.6}])
def test_a_rule_that_is_usually_wrong_guesses(load, evidence):
    world = load({"text": "done", "learned": SURE | evidence})
    reply = world.start().step("do")
    assert (reply.text, reply.source) == ("done", "guess")
    assert reply.confidence < 0.5
    with pytest.raises(simlayer.Unanswerable, match="wrong more often than right"):
        world.start(strict=True).step("do")


def test_a_learned_rule_that_gives_out_an_id_twice_guesses_the_second_time(load):
    sim = load(CREATE | {"learned": SURE}).start()
    assert [sim.step("do", {"amount": amount}).source for amount in (5, 6)] == ["rule", "guess"]
    assert [write.arguments for write in sim.sim_state.unexplained] == [{"amount": 6}]


@pytest.mark.parametrize(("key", "evidence"), [("INV-1", None), ("INV-${args.amount}", SURE), ("${state.user}", SURE)])
def test_a_written_rule_or_one_that_is_given_the_id_may_replace_a_record(load, key, evidence):
    sim = load(CREATE | {"let": {"result": {"id": key}}, "learned": evidence}).start()
    assert [sim.step("do", {"amount": 5}).source for _ in range(2)] == ["rule", "rule"]
