import json

import pytest

import simlayer
from simlayer.domains.starter import StarterOptions
from simlayer.learn.new_world import new_world

TEXT, NUMBER = {"type": "string"}, {"type": "integer"}
STATUS = {"enum": ["open", "closed"]}


def schema(required="", **properties):
    return {"type": "object", "properties": properties, "required": required.split()}


def tool(name, inputs, outputs=None):
    return {"name": name, "inputSchema": inputs, **({"outputSchema": outputs} if outputs else {})}


def start(tmp_path, tools):
    (tmp_path / "tools.json").write_text(json.dumps(tools))
    new_world("mcp", tmp_path / "world", StarterOptions(tools=tmp_path / "tools.json"))
    return simlayer.load(tmp_path / "world").start()


@pytest.mark.parametrize("has_outputs", [True, False])
def test_the_tools_of_one_record_agree(tmp_path, has_outputs):
    ticket = schema("id subject status", id=NUMBER, subject=TEXT, status=STATUS)
    outputs = (
        {"one": ticket, "all": schema("tickets", tickets={"type": "array", "items": ticket})} if has_outputs else {}
    )
    named = schema("ticket_id", ticket_id=NUMBER)
    sim = start(
        tmp_path,
        [
            tool("create_ticket", schema("subject", subject=TEXT), outputs.get("one")),
            tool("get_ticket", named, outputs.get("one")),
            tool("listTickets", schema(status=STATUS), outputs.get("all")),
            tool(
                "update_ticket", schema("ticket_id", ticket_id=NUMBER, subject=TEXT, status=STATUS), outputs.get("one")
            ),
            tool("close_ticket", named, outputs.get("one")),
            tool("delete_ticket", named),
        ],
    )

    def call(name, **arguments):
        reply = sim.step(name, arguments)
        assert reply.confidence <= 0.5 and (reply.structured is not None) == (has_outputs and "delete" not in name)
        return json.loads(reply.text)

    made = call("create_ticket", subject="Hello")
    assert made == call("get_ticket", ticket_id=1) == {"id": 1, "subject": "Hello", "status": "open"}
    assert call("update_ticket", ticket_id=1, subject="Bye") == made | {"subject": "Bye"}
    closed = call("close_ticket", ticket_id=1)
    assert closed == {"id": 1, "subject": "Bye", "status": "closed"}
    call("create_ticket", subject="Another")
    assert call("listTickets", status="closed") == ({"tickets": [closed]} if has_outputs else [closed])
    call("delete_ticket", ticket_id=1)
    assert sim.step("get_ticket", {"ticket_id": 1}).is_error
    assert sim.step("get_ticket", {}).confidence <= 0.5


def test_what_every_tool_is_told_keeps_records_apart(tmp_path):
    sim = start(
        tmp_path,
        [
            tool("wiki_add_page", schema("space name", space=TEXT, name=TEXT, text=TEXT)),
            tool("wiki_read_page", schema("space name", space=TEXT, name=TEXT)),
        ],
    )
    sim.step("wiki_add_page", page := {"space": "a", "name": "Home", "text": "Hi"})
    assert json.loads(sim.step("wiki_read_page", {"space": "a", "name": "Home"}).text) == page
    assert sim.step("wiki_read_page", {"space": "b", "name": "Home"}).is_error
    assert sim.step("wiki_add_page", page).is_error


@pytest.mark.parametrize("note", [TEXT, {"enum": ["a"]}, {"allOf": [TEXT]}])
def test_nullable_lets_null_in_and_nothing_else(tmp_path, note):
    sim = start(tmp_path, [tool("set_note", schema(note=note | {"nullable": True}, title=note))])
    refused = [sim.step("set_note", given).is_error for given in ({"note": None}, {"note": 1}, {"title": None})]
    assert refused == [False, True, True]
