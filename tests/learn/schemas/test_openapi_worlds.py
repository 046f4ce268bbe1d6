import json
import re
import socket
from pathlib import Path

import pytest

import simlayer
from simlayer.core.http import parse_reply
from simlayer.domains.starter import StarterOptions
from simlayer.learn.new_world import new_world

SHOP = Path(__file__).with_name("shop.yaml")
HEAD = "openapi: 3.1.0\npaths:\n  /a:\n    get:\n"
REFERRING = HEAD + "      responses:\n        200:\n          $ref: '%s'\n"


def world_of(spec, folder):
    new_world("http", folder / "world", StarterOptions(openapi=spec))
    return simlayer.load(folder / "world")


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    return world_of(SHOP, tmp_path_factory.mktemp("shop"))


@pytest.fixture
def call(shop):
    sim = shop.start()

    def call(request, body=None, **query):
        reply = sim.step(request.replace(" ", " /v2"), query | ({} if body is None else {"body": body}))
        assert reply.confidence <= 0.5
        return parse_reply(reply)

    return call


def test_a_new_record_has_what_was_sent_and_the_values_of_the_spec(call):
    status, headers, body = call("POST /tickets", {"subject": "Hi", "pin": "1234", "id": "mine"})
    assert (status, headers) == (201, {"location": "http://api.invalid/v2/tickets/T-1"})
    assert call("GET /tickets/T-1").body == body
    assert re.fullmatch(r"[A-Z]{3}-\d\d", body["data"].pop("code"))
    expected = {"subject": "Hi", "priority": 3, "status": "open", "due": None, "createdAt": "2025-01-01T00:00:00Z"}
    assert body == {"data": {"id": "T-1", **expected}}


def test_patch_merges_and_put_replaces(call):
    call("POST /tickets", {"subject": "Hi", "priority": 1})
    patched = call("PATCH /tickets/T-1", {"due": "May"}).body["data"]
    assert (patched["subject"], patched["priority"], patched["due"]) == ("Hi", 1, "May")
    assert call("PUT /tickets/T-1", {"subject": "Ho"}).body["data"] == patched | {
        "subject": "Ho",
        "priority": 3,
        "due": None,
    }
    assert call("PUT /tickets/T-2", {"subject": "Ho"}).body == {"error": {"code": 404, "message": "Not found"}}


def test_a_list_filters_pages_and_shows_its_own_fields(call):
    for subject in "abc":
        call("POST /tickets", {"subject": subject})
    assert call("POST /tickets/T-2/close").body["data"]["status"] == "closed"
    first = call("GET /tickets", status="open", limit=1).body
    assert first == {"data": [{"id": "T-1", "subject": "a"}], "total": 2, "next_cursor": "1"}
    last = call("GET /tickets", status="open", limit=1, cursor="1").body
    assert last == {"data": [{"id": "T-3", "subject": "c"}], "total": 2, "next_cursor": None}


def test_nested_records_go_with_their_parent_and_no_id_is_used_twice(call):
    assert call("POST /tickets/T-1/notes", {"text": "x"}).status == 404
    call("POST /tickets", {"subject": "a"})
    call("POST /tickets", {"subject": "b"})
    note = call("POST /tickets/T-2/notes", {"text": "x"}).body
    assert (call("GET /tickets/T-2/notes").body, call("GET /tickets/T-1/notes").body) == ([note], [])
    assert call(f"GET /notes/{note['id']}").body == note
    assert call("DELETE /tickets/T-2").status == 204
    assert call(f"GET /notes/{note['id']}").status == 404
    assert call("POST /tickets", {"subject": "c"}).body["data"]["id"] == "T-3"


def test_a_record_is_found_by_the_field_that_its_path_names(call):
    assert call("POST /tags", {"slug": "new", "label": 12}).body == {"slug": "new", "id": 1, "label": "12", "uses": 0}
    assert (call("GET /tags/new").body["label"], call("GET /tags/old").status) == ("12", 404)
    assert call("POST /tags", {"slug": "new"}).status == 409


def test_what_no_route_creates_exists_until_it_is_deleted(call):
    assert call("GET /agents/5").body == {"id": 5, "name": "Ada", "motto": "${cost}"}
    call("PATCH /agents/5", {"name": "Cy"})
    assert (call("GET /agents/5").body["name"], call("GET /agents/6").body["name"]) == ("Cy", "Ada")
    call("DELETE /agents/5")
    assert call("GET /agents/5").status == 404
    call("PATCH /settings", {"theme": "blue"})
    assert call("GET /settings").body == {"theme": "blue", "size": 2}
    assert call("GET /health") == (200, {"content-type": "text/plain"}, "up")


def test_each_route_refuses_in_its_own_form(call):
    status, _, body = call("POST /tickets", {"subject": "a", "priority": 0})
    assert (status, body["error"]["code"]) == (422, 422) and "priority" in body["error"]["message"]
    status, _, body = call("PATCH /tickets/T-1", {"due": 1})
    assert status == 400 and "due" in body["detail"]
    assert "replies.0.replies.0.text" in str(call("POST /tickets/T-1/notes", {"replies": [{"replies": [{"text": 1}]}]}))
    assert (call("GET /tickets", limit=51).status, call("GET /nothing").status) == (422, 404)


def test_a_spec_may_span_the_files_of_its_folder(tmp_path):
    (tmp_path / "parts").mkdir()
    (tmp_path / "spec.yaml").write_text("\ufeff" + REFERRING % "parts/ok.yaml")
    (tmp_path / "parts/ok.yaml").write_text("content: {application/json: {schema: {$ref: '../n.json#/a~1b'}}}")
    (tmp_path / "n.json").write_text('{"a/b": {"type": ["integer", "null"], "examples": [4]}}')
    assert parse_reply(world_of(tmp_path / "spec.yaml", tmp_path).start().step("GET /a")).body == 4


def test_schemas_that_all_refer_to_each_other_give_a_small_world(tmp_path):
    links = {f"to{n}": {"$ref": f"#/definitions/T{n}"} for n in range(12)}
    definitions = {f"T{n}": {"properties": links, "required": list(links)} for n in range(12)}
    paths = {"/a": {"get": {"responses": {"200": {"schema": links["to0"]}}}}}
    (tmp_path / "spec.json").write_text(json.dumps({"swagger": "2.0", "paths": paths, "definitions": definitions}))
    assert len(world_of(tmp_path / "spec.json", tmp_path).start().step("GET /a").text) < 20_000


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("info: {}", ":1: not an OpenAPI spec"),
        ("\nopenapi: 4.0.0", ":2: openapi: version 4.0.0 is not supported"),
        ("openapi: 3.0.0\npaths: {}", ":2: paths: the spec has no operations"),
        (HEAD + "      a: [b\n", ":6: not valid YAML"),
        ('{"swagger": "2.0",\n "paths": {]}', ":2: not valid JSON"),
        ('// mine\n{"swagger": "2.0"}', ":1: not valid JSON"),
        ('{"swagger": "2.0",\n "paths": [1]}', ":2: paths: expected an object"),
        (HEAD + "      parameters:\n      - name: q\n", ":6: .*a parameter needs `in`"),
        (REFERRING % "#/components/responses/Gone", ":7: .*points to nothing"),
        (REFERRING % "#/openapi/first", ":7: .*points to nothing"),
        (REFERRING % "#/paths/~1a/get/responses/200", ":7: .*refers to itself"),
        (REFERRING % "gone.yaml", ":7: .*gone.yaml names no file"),
        (REFERRING % "../outside.yaml", ":7: .*outside the spec's folder"),
        (REFERRING % "link.yaml", ":7: .*outside the spec's folder"),
    ],
)
def test_a_broken_spec_gets_its_line_and_cause(tmp_path, text, message):
    (folder := tmp_path / "api").mkdir()
    (tmp_path / "outside.yaml").write_text("description: fine")
    (folder / "link.yaml").symlink_to(tmp_path / "outside.yaml")
    (spec := folder / ("spec.json" if text[0] in "{/" else "spec.yaml")).write_text(text)
    with pytest.raises(simlayer.InputError, match=spec.name + message):
        world_of(spec, tmp_path)
    assert not (tmp_path / "world").exists()


@pytest.mark.parametrize(
    ("operation", "message"),
    [
        ("      parameters:\n      - {name: q, in: path, schema: {}}\n", ':6: .*"required" is a required property'),
        ("      respones: {}\n", r":\d: paths./a.get: .*respones"),
        ("      parameters:\n      - {name: q, in: qurey, schema: {}}\n", r':6: .*parameters\[0\].in: "qurey"'),
        ("      parameters:\n      - name: q\n        in: query\n        schema: {type: strng}\n", ':8: .*"strng"'),
    ],
)
def test_a_flaw_that_does_not_stop_the_reading_is_told_with_its_line(tmp_path, caplog, operation, message):
    text = HEAD + operation + "      responses: {'200': {description: fine}}\ninfo: {title: A, version: '1'}\n"
    (tmp_path / "spec.yaml").write_text(text.replace("3.1.0", "3.0.3"))
    assert parse_reply(world_of(tmp_path / "spec.yaml", tmp_path).start().step("GET /a")).status == 200
    assert re.search("spec.yaml" + message, caplog.messages[0]) and "1 flaw;" in caplog.messages[1]


def test_a_remote_reference_is_not_fetched(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        (tmp_path / "spec.yaml").write_text(REFERRING % f"http://127.0.0.1:{listener.getsockname()[1]}/ok.yaml")
        with pytest.raises(simlayer.InputError, match=r":7: .*is not fetched"):
            world_of(tmp_path / "spec.yaml", tmp_path)
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


def test_a_spec_given_as_a_tool_list_says_what_to_do(tmp_path):
    with pytest.raises(simlayer.InputError, match="new http -o WORLD --openapi"):
        new_world("mcp", tmp_path / "world", StarterOptions(tools=SHOP))
