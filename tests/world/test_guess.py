import json
import re

import pytest
from support import episode

import simlayer

SPEC = "{format: 1, domain: mcp, tools: [{name: get_customer}, {name: update_customer}, {name: create_ticket}]}"
ADA = {"name": "Ada King", "email": "ada@example.com", "balance": 1520, "plan": "free"}
BO = {"name": "Bo Chen", "email": "bo@example.org", "balance": 77, "plan": "free"}
PRIVATE = re.compile(r"Ada|King|ada@|1520|Bo\b|Chen|bo@|77")


@pytest.fixture
def start(write_world):
    def simulation(*episodes, state=None):
        recordings = [episode(number, *steps) for number, steps in enumerate(episodes)]
        return simlayer.load(write_world(SPEC, state=state, recordings=recordings)).start()

    return simulation


def as_json(id, person):
    return json.dumps({"id": id, **person})


def wrapped(id, person):
    return json.dumps({"data": [{"id": id, **person}]}, indent=2)


def as_prose(id, person):
    return f"Customer {id}: {person['name']} <{person['email']}>\nBalance: {person['balance']}"


@pytest.mark.parametrize("recorded", [1, 2])
@pytest.mark.parametrize("argument", ["customer_id", "customer"])
@pytest.mark.parametrize("ids", [("C-101", "C-102", "C-309"), (3, 4, 9)])
@pytest.mark.parametrize("show", [as_json, wrapped, as_prose])
def test_another_customers_record_is_never_shown_under_the_asked_id(start, show, ids, argument, recorded):
    steps = [("get_customer", {argument: id}, show(id, person)) for id, person in zip(ids, (ADA, BO), strict=False)]
    reply = start(steps[:recorded]).step("get_customer", {argument: ids[2]})
    assert (reply.source, PRIVATE.search(reply.text)) == ("guess", None)
    assert str(ids[2]) in reply.text


def test_nor_is_it_in_a_bare_value_a_writes_reply_or_structured_content(start):
    more = {"structured": {"result": as_json(3, ADA)}, "content": [{"type": "text", "text": as_json(3, ADA)}]}
    sim = start([("get_customer", {"id": 3}, "1520"), ("update_customer", {"id": 3}, as_json(3, ADA), more)])
    for tool in ("get_customer", "update_customer"):
        assert not PRIVATE.search(repr(sim.step(tool, {"id": 9})))


def test_what_all_records_share_stays_and_the_asked_one_comes_from_the_state(start):
    steps = [("get_customer", {"id": id}, as_json(id, person)) for id, person in ((3, ADA), (4, BO))]
    cy = {"id": 9, "name": "Cy", "email": "cy@example.net", "balance": 1, "plan": "pro"}
    sim = start(steps, state={"tickets": [{"id": 9, "name": "Broken"}], "customers": [cy | {"secret": 1}]})
    assert json.loads(sim.step("get_customer", {"id": 9}).text) == cy
    blank = {"id": 8, "name": "", "email": "", "balance": 0, "plan": "free"}
    assert json.loads(sim.step("get_customer", {"id": 8}).text) == blank


def test_an_acknowledgement_keeps_its_wording(start):
    sim = start([("update_customer", {"id": "C-101"}, "Customer C-101 was updated.")])
    assert sim.step("update_customer", {"id": "C-309"}).text == "Customer C-309 was updated."


@pytest.mark.parametrize(
    ("reply", "id", "form"),
    [
        ('{"id": ID, "title": "Printer", "author": {"id": 1}}', "7", r'"id": (\d+), "title'),
        ('{"ticket": {"ticket_id": "ID"}}', "T-007", r"T-\d{3}"),
        ("Created ticket #ID", "7", r"#(\d+)"),
        ('{"message": "Created ticket ID"}', "7", r"ticket (\d+)"),
        ("Filed as ID.", "ZFA04Y", r"[A-Z]{3}\d\d[A-Z]"),
        ("ID", "182a45ba-4051-4ba9-8cc6-0aa0a7558840", r"[\da-f]{8}-[\da-f]{4}-4[\da-f-]{21}"),
    ],
)
def test_a_new_record_never_gets_an_id_that_is_taken(start, reply, id, form):
    state = {"tickets": [{"id": 8}, {"id": "T-008"}]}
    sim = start([("create_ticket", {"title": "Printer"}, reply.replace("ID", id))], state=state)
    titles = ("Printer", "Printer", "Mouse", "Desk")
    ids = [re.findall(form, sim.step("create_ticket", {"title": title}).text)[0] for title in titles]
    assert len({*ids, "8", "T-008"}) == 6
    assert ids[0] == id  # the recording's own


def test_an_id_is_given_again_where_each_recording_began_afresh(start):
    sim = start(*([("create_ticket", {"title": title}, '{"id": 1}')] for title in ("Printer", "Mouse")))
    assert [sim.step("create_ticket", {"title": "Desk"}).text for _ in range(2)] == ['{"id": 1}', '{"id": 2}']


def test_a_reply_with_no_results_keeps_its_message_and_no_name(start):
    reply = {"name": "Ada King", "orders": [], "message": "No orders found."}
    sim = start([("get_customer", {"id": 3}, json.dumps(reply))])
    assert json.loads(sim.step("get_customer", {"id": 9}).text) == reply | {"name": ""}


def test_a_record_is_not_shown_for_other_arguments_that_its_reply_does_not_repeat(start):
    sim = start([("get_customer", {"phone": "5550100", "country": "US", "limit": 5}, json.dumps([ADA]))])
    assert not PRIVATE.search(sim.step("get_customer", {"phone": "5550199", "country": "US", "limit": 5}).text)
    assert "Ada King" in sim.step("get_customer", {"phone": "5550100", "country": "US", "limit": 9}).text


def test_a_confirmation_is_not_given_out_twice(start):
    sim = start([("create_ticket", {"seat": 201}, json.dumps({"confirmation": "K1663", "holder": "Ada King"}))])
    replies = [json.loads(sim.step("create_ticket", {"seat": seat}).text) for seat in (300, 301)]
    assert replies[0]["confirmation"] != replies[1]["confirmation"]
    assert not PRIVATE.search(replies[0]["holder"])


def test_a_blanked_unix_time_is_still_a_time_of_its_unit(start):
    sim = start([("get_customer", {"customer_id": 3}, as_json(3, {"name": "Ada King", "seen": 1767225600123}))])
    assert json.loads(sim.step("get_customer", {"customer_id": 9}).text)["seen"] == 10**12
