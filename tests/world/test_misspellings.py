import json

import pytest

import simlayer

STATE = {"orders": {"A1": {"id": "A1", "status": "shipped", "total": 5, "items": [{"sku": "tea", "price": 2}]}}}
SCHEMA = {
    "type": "object",
    "properties": {"id": {"type": "string"}, "amount": {}, "card": {"anyOf": [{"$ref": "#/$defs/Card"}]}},
    "$defs": {"Card": {"properties": {"holder": {}}}},
}
REFUND = {"change": [{"set": "state.orders[args.id].status", "value": "refunded"}], "text": "Refunded"}


@pytest.fixture
def load(write_world):
    def world(*rules, state=STATE, schema=SCHEMA):
        spec = {"format": 1, "domain": "mcp", "tools": [{"name": "refund", "inputSchema": schema}]}
        spec["rules"] = [{"tool": "refund", **rule} for rule in rules]
        return simlayer.load(write_world(json.dumps(spec, indent=1), state=state))

    return world


def guard(when, **more):
    return {"when": when, "text": "Refused", "is_error": True, **more}


@pytest.mark.parametrize(
    ("rule", "meant"),
    [
        (guard("args.amuont > 100"), "amount"),
        (guard("args.get('amont', 0) > 100"), "amount"),
        (guard("args.card.holdr == ''"), "holder"),
        (guard("args.id not in state.order"), "orders"),
        (guard("state.orders[args.id].stauts == 'shipped'"), "status"),
        (guard("state.orders.get(args.id, {}).get('Status') == 'shipped'"), "status"),
        (guard("'stats' in before.orders[args.id]"), "status"),
        (guard("order.totl > 1", let={"order": "${find(values(state.orders), 'id', args.id)}"}), "total"),
        (guard("any(item.prize > 1 for item in state.orders[args.id]['items'])"), "price"),
        (guard("[id for id, order in items(state.orders) if order.statu]"), "status"),
        (guard("sum(pluck(values(state.orders), 'totals')) > 1"), "total"),
        (guard("values(state.orders).where('id', '==', args.id).order_by('-totl')"), "total"),
        (guard("note.titel", let={"note": {"title": "x"}}), "title"),
        ({"text": "${state.orders[args.id].totla}"}, "total"),
        ({"change": [{"set": "state.orders[args.id].stauts", "value": 1}]}, "status"),
        ({"change": [{"merge": "state.orders[args.id]", "value": {"totall": 1}}]}, "total"),
        ({"change": [{"delete": "state.orders", "where": "item.statsu == 'x'"}]}, "status"),
    ],
)
def test_a_slip_in_a_fields_name_is_refused_at_its_line(load, rule, meant):
    with pytest.raises(simlayer.InputError, match=rf"(?s)world.yaml:\d+.*did you mean '{meant}'"):
        load(rule, REFUND)


def test_the_fields_that_rules_store_are_known_without_a_state(load):
    create = {"when": "args.id not in state.get('cards', {})", "text": "Saved"}
    create["change"] = [{"set": "state.cards[args.id]", "value": {"card": "${args.card}", "locked": False}}]
    load(create, guard("state.cards[args.id].locked or state.cards[args.id].card.holder"), state={})
    for slip in ("lockd", "card.holdr"):
        with pytest.raises(simlayer.InputError, match="did you mean"):
            load(create, guard(f"state.cards[args.id].{slip}"), state={})


def test_an_argument_that_the_schema_rules_out_is_refused(load):
    with pytest.raises(simlayer.InputError, match="inputSchema has no 'sum'"):
        load(guard("args.sum > 100"), schema=SCHEMA | {"additionalProperties": False})


@pytest.mark.parametrize(
    ("when", "state"),
    [
        ("state.orders[args.id].phase == 'shipped'", STATE),
        ("state.orders[args.id].get('sku') == 'tea'", STATE),
        ("args.get('sum', 0) > 1", STATE),
        ("state.orders[args.id].totl > 1", {}),
    ],
)
def test_a_field_that_exists_nowhere_leaves_the_answer_a_guess(load, when, state, caplog):
    world = load(guard(when), REFUND, state=state)
    reply = world.start(state=STATE).step("refund", {"id": "A1"})
    assert (reply.source, reply.confidence < 0.5, "rule 1 of refund" in caplog.text) == ("guess", True, True)
    with pytest.raises(simlayer.Unanswerable, match=r"rule 1 of refund: .* has no"):
        world.start(state=STATE, strict=True).step("refund", {"id": "A1"})


def test_an_optional_field_that_is_absent_raises_no_doubt(load):
    world = load(guard("args.amount > 100"), guard("state.orders[args.id].get('held')"), REFUND)
    state = {"orders": STATE["orders"] | {"B2": {"held": True}}}
    sim = world.start(state=state, strict=True)
    replies = [sim.step("refund", {"id": id}) for id in ("A1", "B2")]
    assert [(reply.text, reply.confidence) for reply in replies] == [("Refunded", 1), ("Refused", 1)]


def test_a_guard_that_compares_text_with_a_number_leaves_the_answer_a_guess(load):
    sim = load(guard("args.amount > 100"), REFUND).start()
    sources = [sim.predict("refund", {"id": "A1", "amount": amount}).source for amount in (5, None, "500")]
    assert sources == ["rule", "rule", "guess"]


@pytest.mark.parametrize(
    "when",
    [
        "state.orders[args.id]['items'].sku == 'tea'",
        "args.amount > state.orders[args.id].total.amount",
        "state.orders[args.id].total == '5'",
        "state.orders[args.id].status == 'shiped'",
        "state.orders[args.id].status in ['lost', 'Shipped']",
    ],
)
def test_a_guard_that_can_never_hold_leaves_the_answer_a_guess(load, when):
    world = load(guard(when), REFUND)
    assert world.start().step("refund", {"id": "A1", "amount": 9}).source == "guess"
    with pytest.raises(simlayer.Unanswerable):
        world.start(strict=True).step("refund", {"id": "A1", "amount": 9})


@pytest.mark.parametrize("status", ["refunded", "cancelled", "skipped"])
def test_a_guard_on_a_value_that_no_record_has_yet_raises_no_doubt(load, status):
    world = load(guard(f"state.orders[args.id].status == '{status}'"), REFUND)
    assert world.start(strict=True).step("refund", {"id": "A1"}).text == "Refunded"
