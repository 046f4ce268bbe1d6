"""Worlds from the specs that Gitea and Kinto publish. Another validator judges the replies by the same spec."""

import json

import jsonschema
import pytest

import simlayer
from simlayer.core.http import parse_reply
from simlayer.core.http.replies import NO_BODY
from simlayer.domains.starter import StarterOptions
from simlayer.learn.new_world import new_world

pytestmark = pytest.mark.slow


class Checked:
    def __init__(self, api, folder):
        with api.client() as client:
            (folder / "spec.json").write_bytes(client.get(api.spec).content)
        self.spec = json.loads((folder / "spec.json").read_bytes())
        new_world("http", folder / "world", StarterOptions(openapi=folder / "spec.json"))
        self.world = simlayer.load(folder / "world")

    def call(self, sim, name, sources=("rule",), /, **arguments):
        reply = sim.step(name, arguments)
        assert reply.source in sources and reply.confidence <= 0.5, name
        status, _, body = parse_reply(reply)
        method, path = self.world.parse_call(name, arguments, None)[0].tool.split()
        responses = self.spec["paths"][path.removeprefix(self.spec["basePath"])][method.lower()]["responses"]
        response = responses.get(str(status), {})
        assert response or status >= 400, name
        if "$ref" in response:
            _, section, key = response["$ref"].split("/")
            response = self.spec[section][key] if section == "responses" else {"schema": response}
        if (schema := response.get("schema")) and schema.get("type") != "file" and status != 204:
            jsonschema.Draft4Validator(schema | {"definitions": self.spec.get("definitions", {})}).validate(body)
        return status, None if body is NO_BODY else body


@pytest.fixture(scope="module")
def gitea_world(gitea, tmp_path_factory):
    return Checked(gitea, tmp_path_factory.mktemp("gitea"))


@pytest.fixture(scope="module")
def kinto_world(kinto, tmp_path_factory):
    return Checked(kinto, tmp_path_factory.mktemp("kinto"))


def test_a_gitea_issue_from_creation_to_404(gitea_world):
    sim, call, issues = gitea_world.world.start(), gitea_world.call, "/api/v1/repos/ada/site/issues"
    status, made = call(sim, f"POST {issues}", body={"title": "Slow", "labels": [3], "assignees": ["bo"]})
    assert (status, made["title"], made["state"], made["labels"]) == (201, "Slow", "open", [{"id": 3}])
    issue = f"{issues}/{made['number']}"
    assert call(sim, f"GET {issue}") == (200, made)
    assert call(sim, f"GET {issues}") == (200, [made])
    assert call(sim, "GET /api/v1/repos/ada/other/issues") == (200, [])
    status, changed = call(sim, f"PATCH {issue}", body={"state": "closed"})
    assert (status, changed["title"], changed["state"]) == (201, "Slow", "closed")
    assert call(sim, f"GET {issues}", state="open") == (200, [])
    assert call(sim, f"GET {issues}", state="all") == (200, [changed])
    _, comment = call(sim, f"POST {issue}/comments", body={"body": "Me too"})
    assert call(sim, f"GET {issues}/comments/{comment['id']}") == (200, comment)
    assert call(sim, f"DELETE {issue}") == (204, None)
    for name in (f"GET {issue}", f"DELETE {issue}", f"GET {issue}/comments", f"GET {issues}/comments/{comment['id']}"):
        assert call(sim, name)[0] == 404, name
    assert call(sim, f"POST {issues}", body={"body": "No title"})[0] == 422


def test_a_kinto_record_from_creation_to_404(kinto_world):
    sim, call, records = kinto_world.world.start(), kinto_world.call, "/v1/buckets/shop/collections/orders/records"
    status, made = call(sim, f"POST {records}", body={"data": {"item": "tea"}})
    assert (status, made["data"]["item"]) == (201, "tea")
    record, own = f"{records}/{made['data']['id']}", {"id": made["data"]["id"]}
    assert call(sim, f"GET {record}") == (200, made)
    assert call(sim, f"GET {records}") == (200, {"data": [made["data"]]})
    assert call(sim, f"PATCH {record}", body={"data": {"n": 2}})[1]["data"] == own | {"item": "tea", "n": 2}
    assert call(sim, f"PUT {record}", body={"data": {"n": 3}}) == (200, {"data": own | {"n": 3}})
    assert call(sim, f"DELETE {record}")[0] == 200
    assert call(sim, f"GET {record}")[0] == 404
    assert call(sim, f"PUT {records}/mine", body={"data": {}}) == (201, {"data": {"id": "mine"}})
    assert call(sim, "PUT /v1/buckets/shop", body={})[0] == 201
    assert call(sim, "DELETE /v1/buckets/shop")[0] == 200
    assert call(sim, f"GET {records}") == (200, {"data": []})
    assert call(sim, f"POST {records}", body={"data": 1})[0] == 400


@pytest.mark.parametrize("name", ["gitea_world", "kinto_world"])
def test_every_route_answers_as_the_spec_allows(request, name):
    checked = request.getfixturevalue(name)
    sim, entries, succeeded = checked.world.start(), checked.world.toolbox.entries, set()
    for method in ("POST", "PUT", "PATCH", "GET", "DELETE"):
        for route in sorted((r for r in entries if r.startswith(method)), key=len, reverse=method == "DELETE"):
            arguments = {
                k: 1 if v == 0 else v or "1" if k != "body" else v for k, v in entries[route].inputs.example().items()
            }
            if checked.call(sim, route, ("rule", "guess"), **arguments)[0] < 400:
                succeeded.add(route)
    assert len(succeeded) > 0.6 * len(entries)
