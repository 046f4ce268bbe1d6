"""A learned rule that is usually wrong, or that reuses an id, gives only a guess."""

import json
import random
import uuid

import msgspec
import pytest
from support import episode, write_lines

import simlayer
from simlayer.learn.learner import learn_folder
from simlayer.world.folder import read_spec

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


def ticket_episodes():
    chance = random.Random(0)
    for number in range(12):
        steps = []
        for _ in range(3):
            arguments = {"title": f"task {chance.random():.6f}"}
            ticket = {"id": str(uuid.UUID(int=chance.getrandbits(128), version=4)), "title": arguments["title"]}
            steps += [("create", arguments, json.dumps(ticket)), ("get", {"id": ticket["id"]}, json.dumps(ticket))]
        yield episode(number, *steps)


def learned_tickets(tmp_path):
    write_lines(tmp_path / "episodes.jsonl", ticket_episodes())
    learn_folder([tmp_path / "episodes.jsonl"], tmp_path / "world")
    return tmp_path / "world"


def test_a_rule_that_is_right_but_for_a_random_id_is_no_guess(tmp_path):
    sim = simlayer.load(learned_tickets(tmp_path)).start(strict=True)
    reply = sim.step("create", {"title": "new"})
    assert reply.source == "rule" and reply.confidence > 0.9


def test_such_a_rule_is_no_guess_in_a_world_that_counted_only_identical_replies(tmp_path):
    folder = learned_tickets(tmp_path)
    spec = read_spec(folder)[0]
    spec.generated, spec.tasks = None, []
    for rule in spec.rules:
        if rule.tool == "create":
            rule.learned.accuracy = rule.learned.confidence = 0.0
    (folder / "world.yaml").write_text(json.dumps(msgspec.to_builtins(spec)))
    assert simlayer.load(folder).start(strict=True).step("create", {"title": "new"}).source == "rule"


@pytest.mark.parametrize(("reply", "is_known"), [("${result}", False), ("${len(state.invoices)}", True)])
def test_a_change_is_unknown_if_it_stores_the_reply_that_is_a_guess(load, reply, is_known):
    sim = load(CREATE | {"json": reply, "learned": SURE | {"accuracy": 0}}).start()
    assert sim.step("do", {"amount": 5}).source == "guess"
    assert (not sim.sim_state.unexplained) == is_known
