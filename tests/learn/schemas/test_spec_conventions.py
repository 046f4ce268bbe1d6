"""Ways in which published specs differ from the plainest REST, each on a small spec of its own."""

import json
import re

import pytest

import simlayer
from simlayer.core.http import parse_reply
from simlayer.domains.starter import StarterOptions
from simlayer.learn.new_world import new_world

TEXT, NUMBER = {"type": "string"}, {"type": "integer"}


def thing(**fields):
    return {"type": "object", "properties": fields}


KEY = thing(id=NUMBER, name=TEXT)
DEFINITIONS = {"definitions": {"token_auth": KEY}}


@pytest.fixture
def api(tmp_path):
    def start(record=KEY, *, sent=None, made=None, listed=None, base="/keys", create=None, query=()):
        def operation(reply, *parameters):
            return {"parameters": parameters, "responses": {"200": {"description": "", "schema": reply}}}

        body = {"name": "body", "in": "body", "schema": sent or thing(name=TEXT)}
        options = [{"name": name, "in": "query", **TEXT} for name in query]
        paths = {
            base: {"get": operation(listed or {"type": "array", "items": record}, *options)},
            f"{base}/{{id}}": {"get": operation(record, {"name": "id", "in": "path", "required": True, **TEXT})},
        }
        paths.setdefault(create or base, {})["post"] = operation(made or record, body, *options)
        (tmp_path / "spec.json").write_text(json.dumps({"swagger": "2.0", "paths": paths, **DEFINITIONS}))
        new_world("http", tmp_path / "world", StarterOptions(openapi=tmp_path / "spec.json"))
        sim = simlayer.load(tmp_path / "world").start()
        return lambda route, **arguments: parse_reply(sim.step(route, arguments)).body

    return start


def test_an_envelope_may_have_a_longer_name_than_the_path(api):
    lists = thing(entries={"type": "array", "items": KEY}, order={"type": "array", "items": thing(by=TEXT)})
    call = api(thing(ssh_key=KEY), listed=lists)
    made = call("POST /keys", body={"name": "a"})
    assert call("GET /keys/1") == made == {"ssh_key": {"id": 1, "name": "a"}}
    assert call("GET /keys")["entries"] == [made["ssh_key"]]


def test_a_replys_only_field_is_its_envelope(api):
    assert api(thing(policy=KEY))("POST /keys", body={"name": "a"}) == {"policy": {"id": 1, "name": "a"}}


def test_a_field_called_item_is_no_envelope_if_the_record_has_it(api):
    call = api(thing(id=NUMBER, note=TEXT, item=KEY), sent=thing(note=TEXT, item=KEY))
    assert call("POST /keys", body={"note": "a", "item": {"id": 7}}) == {"id": 1, "note": "a", "item": {"id": 7}}


def test_a_path_that_ends_in_create_makes_records(api):
    call = api(create="/keys/create")
    assert call("GET /keys") == [] and [call("POST /keys/create", body={"name": "a"})] == call("GET /keys")


def test_a_request_may_spell_a_field_in_another_case_or_give_it_in_the_query(api):
    call = api(thing(id=NUMBER, full_name=TEXT, site=TEXT), sent=thing(FullName=TEXT), query=["site"])
    call("POST /keys", body={"FullName": "a"}, site="b")
    assert call("GET /keys", site="b") == [{"id": 1, "full_name": "a", "site": "b"}]


def test_new_ids_fit_their_pattern(api):
    call = api(thing(id=TEXT | {"pattern": (pattern := "^KY[0-9a-fA-F]{12}$")}))
    ids = {call("POST /keys", body={})["id"] for _ in range(5)}
    assert len(ids) == 5 and all(re.match(pattern, each) for each in ids)


def test_a_reply_fits_its_own_schema_where_that_differs_from_the_records(api):
    record = thing(id=NUMBER, score={}, size=TEXT) | {"required": ["score"]}
    call = api(record, made=thing(id=NUMBER, score=NUMBER, size=NUMBER))
    assert call("POST /keys", body={}) == {"id": 1, "score": 0, "size": 0}


def test_a_pattern_that_refuses_its_own_example_is_not_enforced(api):
    call = api(sent=thing(name=TEXT | {"pattern": "^x$", "example": "a"}, code=TEXT | {"pattern": "^x$"}))
    assert call("POST /keys", body={"name": "b"})["name"] == "b"
    assert "does not match" in call("POST /keys", body={"code": "b"})["message"]


def test_a_collection_may_end_in_its_scope(api):
    call = api(base="/keys/{project}")
    made = call("POST /keys/shop", body={"name": "a"})
    assert (call("GET /keys/shop/1"), call("GET /keys/shop"), call("GET /keys/other")) == (made, [made], [])


def test_an_id_that_only_the_creation_tells_finds_the_record(api):
    call = api(thing(name=TEXT), made=thing(keyId=TEXT))
    assert call(f"GET /keys/{call('POST /keys', body={'name': 'a'})['keyId']}") == {"name": "a"}


def test_a_reference_under_a_secrets_name_is_not_redacted(api):
    reference = "#/definitions/token_auth"
    call = api({"$ref": reference, "discriminator": {"mapping": {"token": reference}}})
    assert call("POST /keys", body={"name": "a"}) == {"id": 1, "name": "a"}
