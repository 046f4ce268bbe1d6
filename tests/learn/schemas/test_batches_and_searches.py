"""Batches, searches, counts and second keys in a world from a spec: each agrees with the records, or is a guess."""

import json

import pytest

import simlayer
from simlayer.core.http import http_reply, parse_reply
from simlayer.domains.starter import StarterOptions
from simlayer.learn.learner import learn_folder
from simlayer.learn.new_world import new_world

TEXT, NUMBER = {"type": "string"}, {"type": "integer"}


def thing(**fields):
    return {"type": "object", "properties": fields}


def many(item):
    return {"type": "array", "items": item}


NEW = thing(name=TEXT, site=TEXT, data={"type": "object"})
KEY = thing(id=NUMBER, owner=TEXT | {"example": "ada"}, **NEW["properties"])
SEARCH = thing(site=TEXT, limit=NUMBER, where=thing(name=thing(like=TEXT)))


def operation(reply, body=None, **named):
    parameters = [{"name": name, "in": place, "required": True, **TEXT} for name, place in named.items()]
    parameters += [{"name": "body", "in": "body", "schema": body}] * bool(body)
    success = {"200": {"description": "", "schema": reply}} if reply else {"204": {"description": ""}}
    return {"parameters": parameters, "responses": success}


PATHS = {
    "/keys": {"post": operation(KEY, NEW | {"required": ["name"]})},
    "/keys/{id}": {"get": operation(KEY, id="path"), "patch": operation(None, thing(data=thing(a=NUMBER)), id="path")},
    "/keys/by-name/{name}": {"get": operation(KEY, name="path"), "delete": operation(None, name="path")},
    "/keys/batch": {"post": operation(many(KEY), thing(keys=many(NEW)))},
    "/keys/search": {"post": operation(many(KEY), SEARCH)},
    "/keys/count": {"post": operation(NUMBER, SEARCH)},
    "/keys/findByOwner": {"get": operation(many(KEY), owner="query")},
    "/keys/findBySite": {"get": operation(many(KEY), site="query")},
    "/keys/statistics": {"get": operation(thing(used=NUMBER))},
    "/logs": {"post": operation(None, many(thing(text=TEXT)))},
    "/logs/filter": {"post": operation(many(thing(id=TEXT | {"format": "uuid"}, text=TEXT)), thing(limit=NUMBER))},
    "/version": {"get": operation(thing(major=NUMBER))},
}


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "spec.json").write_text(json.dumps({"swagger": "2.0", "paths": PATHS}))
    new_world("http", tmp_path / "world", StarterOptions(openapi=tmp_path / "spec.json"))
    return tmp_path / "world"


@pytest.fixture
def call(folder):
    sim = simlayer.load(folder).start()

    def call(route, source="rule", **arguments):
        reply = sim.step(route, arguments)
        assert reply.source == source
        return parse_reply(reply).body

    return call


def test_a_batch_makes_each_of_its_records(call):
    first = call("POST /keys", body={"name": "a"})
    made = call("POST /keys/batch", body={"keys": [{"name": "b"}, {"name": "c"}]})
    assert [(key["id"], key["name"]) for key in made] == [(2, "b"), (3, "c")]
    assert call("POST /keys/search") == [first, *made] and call("GET /keys/3") == made[1]
    assert call("POST /keys", body={"name": "d"})["id"] == 4


def test_a_collection_may_take_only_batches(call):
    call("POST /logs", body=[{"text": str(number)} for number in range(500)])
    logs = call("POST /logs/filter", body={})
    assert len({log["id"] for log in logs}) == 500 and logs[7]["text"] == "7"


def test_a_search_by_post_only_reads_and_guesses_at_a_nested_filter(call, folder):
    assert call("POST /keys/search", body={"where": {"name": {"like": "a"}}}) == []
    made = [call("POST /keys", body={"name": name, "site": name}) for name in "ab"]
    assert call("POST /keys/search", body={"site": "b"}) == made[1:]
    assert call("POST /keys/search", body={"limit": 1}) == made[:1]
    assert call("POST /keys/count", body={"limit": 1}) == 2
    call("POST /keys/search", "guess", body={"where": {"name": {"like": "a"}}})
    assert simlayer.load(folder).dependencies.writers.isdisjoint(("POST /keys/search", "POST /keys/count"))


def test_a_required_filter_hides_no_new_record_unless_the_caller_gave_the_value(call):
    made = call("POST /keys", body={"name": "a", "site": "x"})
    assert call("GET /keys/findByOwner", "guess", owner="bob") == [made]
    assert (call("GET /keys/findBySite", site="x"), call("GET /keys/findBySite", site="y")) == ([made], [])
    call("POST /keys", body={"name": "b"})
    call("GET /keys/findBySite", "guess", site="y")


def test_a_second_key_names_the_same_records(call):
    assert call("GET /keys/by-name/a") == {"message": "Not found"}
    assert call("POST /keys", body={"name": "a"}) == call("GET /keys/by-name/a")
    call("DELETE /keys/by-name/a")
    assert call("GET /keys/1") == {"message": "Not found"}
    call("POST /keys", body={"name": "a"})
    call("POST /keys", "guess", body={"name": "a"})


def test_a_field_called_data_is_no_envelope_where_the_reply_is_empty(call):
    call("POST /keys", body={"name": "a"})
    call("PATCH /keys/1", body={"data": {"a": 1}})
    assert call("GET /keys/1")["data"] == {"a": 1}


def test_an_example_that_ignores_the_records_is_a_guess(call):
    assert (call("GET /keys/statistics", "guess"), call("GET /version")) == ({"used": 0}, {"major": 0})


def test_a_tool_may_create_a_list_of_records(tmp_path):
    tools = [
        {"name": "create_notes", "inputSchema": thing(notes=many(thing(text=TEXT))) | {"required": ["notes"]}},
        {"name": "add_labels", "inputSchema": thing(labels=many(thing(text=TEXT)))},
        {"name": "list_notes", "inputSchema": thing()},
    ]
    (tmp_path / "tools.json").write_text(json.dumps(tools))
    new_world("mcp", tmp_path / "notes", StarterOptions(tools=tmp_path / "tools.json"))
    sim = simlayer.load(tmp_path / "notes").start()
    made = json.loads(sim.step("create_notes", {"notes": [{"text": "a"}, {"text": "b"}]}).text)
    assert made == json.loads(sim.step("list_notes").text) == [{"id": 1, "text": "a"}, {"id": 2, "text": "b"}]
    assert sim.step("add_labels", {"labels": [{"text": "a"}]}).source == "guess"


@pytest.mark.slow
def test_refining_keeps_a_version_header_out_of_keys_and_a_refusals_status(folder, tmp_path):
    version = {"headers": {"x-api-version": "3"}}
    with (episodes := tmp_path / "episodes.jsonl").open("w") as file:
        for run in range(6):
            steps = [
                ("POST /keys", {"body": {}}, http_reply(422, {"code": "bad", "detail": "No name", "at": ["name"]}))
            ]
            for number in (1, 2):
                key = {"id": number, "name": f"key {'abcdef'[run]}{'xy'[number - 1]}"}
                steps.append(("POST /keys", {"body": {"name": key["name"]}}, http_reply(200, key)))
                steps.append(("GET /keys/{id}", {"id": str(number)}, http_reply(200, key)))
            steps = [
                {"tool": tool, "arguments": arguments | version, "observation": reply.text, "is_error": reply.is_error}
                for tool, arguments, reply in steps
            ]
            print(json.dumps({"format": 1, "id": str(run), "domain": "http", "steps": steps}), file=file)
    learn_folder([episodes], folder, force=True)
    world = simlayer.load(folder)
    assert "headers" not in str([rule for rule in world.spec.rules if not rule.is_from_schema()])
    sim = world.start()
    [made] = parse_reply(sim.step("POST /keys/batch", {"body": {"keys": [{"name": "z"}]}})).body
    assert parse_reply(sim.step(f"GET /keys/{made['id']}", version)).body["name"] == "z"
    refusal = parse_reply(sim.step("POST /keys", {"body": {"name": 3}} | version))
    assert "string" in refusal.body["detail"]
    assert (refusal.status, refusal.body["code"], refusal.body["at"]) == (422, "bad", [])
