"""Routes are inferred from all the traffic, and again when more of it comes."""

import json

from support import episode, write_lines

import simlayer
from simlayer.core.http import Request, Response, to_action, to_step
from simlayer.core.records import Action, Episode
from simlayer.domains import domain
from simlayer.learn.learner import learn_folder
from simlayer.learn.routes import infer_routes


def recorded(name, *exchanges):
    """An episode as a recorder writes it, from `(request line, status, body)`."""
    steps = []
    for line, status, body in exchanges:
        method, path = line.split()
        response = Response(status, [("content-type", "application/json")], json.dumps(body).encode())
        steps.append(to_step(to_action(Request(method, f"http://h.test{path}")), response, "http://h.test"))
    return Episode(id=name, domain="http", steps=steps)


def routes(*exchanges):
    return {tool["name"]: tool["inputSchema"]["properties"] for tool in infer_routes([recorded("a", *exchanges)])}


def test_a_slug_is_a_value_and_a_fixed_word_beside_it_is_not():
    found = routes(
        ("GET /v1/users", 200, [{"login": "ann"}, {"login": "bob"}]),
        ("GET /v1/users/ann", 200, {"login": "ann"}),
        ("GET /v1/users/bob/keys", 200, []),
        ("GET /v1/users/cid/keys", 200, []),
        ("GET /v1/users/nobody", 404, {}),
        ("GET /v1/users/me", 200, {"login": "ann"}),
        ("GET /v1/teams", 200, [{"name": "users"}]),
        ("GET /v1/typo", 404, {}),
    )
    assert set(found) == {f"GET /v1/{p}" for p in ("users", "users/{id}", "users/{user_id}/keys", "users/me", "teams")}


def test_keys_that_no_reply_shows_are_values_but_actions_are_not():
    words = ("close", "open", "lock", "pin")
    found = routes(*((f"{start}/{word}", 200, {"v": 1}) for start in ("GET /kv", "POST /t/1") for word in words))
    assert set(found) == {"GET /kv/{id}", *(f"POST /t/{{t_id}}/{word}" for word in words)}


def test_an_id_is_text_where_the_api_has_it_so():
    found = routes(("GET /a/1", 200, {"id": "1"}), ("GET /b/2", 200, {"id": 2}))
    assert found == {"GET /a/{id}": {"id": {"type": "string"}}, "GET /b/{id}": {"id": {}}}


def test_learning_again_finds_a_value_that_the_first_file_did_not_show(tmp_path):
    first = recorded("a", ("GET /teams/red/size", 200, {"size": 3}))
    second = recorded("b", ("GET /teams", 200, [{"slug": "red"}]), ("GET /teams/blue/size", 200, {"size": 5}))
    other = episode("c", ("ping", {}, "pong"))
    learn_folder([write_lines(tmp_path / "1.jsonl", [first.to_json()])], tmp_path / "w")
    assert [tool["name"] for tool in simlayer.load(tmp_path / "w").tools] == ["GET /teams/red/size"]
    later = write_lines(tmp_path / "2.jsonl", [first.to_json(), second.to_json(), other])
    assert learn_folder([later], tmp_path / "w", force=True).added == 2
    world = simlayer.load(tmp_path / "w")
    assert {tool["name"] for tool in world.tools} == {"GET /teams", "GET /teams/{team_id}/size", "ping"}
    assert json.loads(world.start().step("GET /teams/red/size").text)["body"] == {"size": 3}


def test_a_route_that_a_person_named_stays(tmp_path, write_world):
    folder = write_world("format: 2\ndomain: http\ntools:\n- name: GET /teams/{slug}/size\n")
    file = write_lines(tmp_path / "1.jsonl", [recorded("a", ("GET /teams/red/size", 200, {"size": 3})).to_json()])
    for _ in range(2):
        learn_folder([file], folder, force=True)
        world = simlayer.load(folder)
        assert [tool["name"] for tool in world.tools] == ["GET /teams/{slug}/size"]
        assert world.recordings.episodes[0].steps[0].arguments == {"slug": "red"}


def test_a_post_reads_if_it_is_a_search_that_changes_nothing(tmp_path):
    found = [(f"POST /notes/search?q={word[0]}", 200, {"hits": [word] * 2}) for word in ("ash", "elm", "fir", "oak")]
    sent = [(f"POST /notes/send?q={word[0]}", 200, {"via": word}) for word in ("ash", "elm", "fir", "oak")]
    file = write_lines(tmp_path / "1.jsonl", [recorded("a", *found, *sent).to_json()])
    tools = learn_folder([file], tmp_path / "w").tools
    assert {tool.name: tool.writes for tool in tools} == {"POST /notes/search": False, "POST /notes/send": True}


def test_a_person_can_type_a_request():
    assert domain("http").parse_line('PUT /t/1?a=b {"n": 2}', ()) == Action(
        "PUT /t/{id}", {"id": 1, "a": "b", "body": {"n": 2}}
    )
