import json
import random
import re

import pytest
from support import episode, make_world, write_lines
from variant_trials import passes_in_simulation

import simlayer
from simlayer.core.records import Action
from simlayer.invent.variants import routes
from simlayer.invent.variants.playing import WorldPlayer
from simlayer.invent.variants.run import invent_variants
from simlayer.invent.variants.sets import VariantOptions
from simlayer.learn.learner import learn_folder

# Each table counts from 1, so an id alone does not tell which record is meant.
TABLE = """
- tool: POST /KINDs
  let: {id: "${state.last_KIND + 1}"}
  change:
  - {set: "state.KINDs[id]", value: {id: "${id}", FIELD: "${args.body.FIELD}", url: "http://api.invalid/KINDs/${id}"}}
  - {set: state.last_KIND, value: "${id}"}
  json: {status: 201, body: "${state.KINDs[id]}"}
- {tool: GET /KINDs, json: {status: 200, body: {data: "${values(state.KINDs)}"}}}
- {tool: "DELETE /KINDs/{id}", when: args.id not in state.KINDs, json: {status: 404}}
- {tool: "DELETE /KINDs/{id}", change: [{delete: "state.KINDs[args.id]"}], json: {status: 204}}
"""
FIELDS = {"post": "title", "tag": "colour"}
BLOG = (
    "format: 2\ndomain: http\ndefaults: {posts: {}, tags: {}, last_post: 0, last_tag: 0}\ntools:\n"
    + "".join(f"- name: {route}\n" for k in FIELDS for route in (f"POST /{k}s", f"GET /{k}s", f"DELETE /{k}s/{{id}}"))
    + "rules:"
    + "".join(TABLE.replace("KIND", kind).replace("FIELD", field) for kind, field in FIELDS.items())
)


@pytest.fixture(scope="module")
def variants(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rest")
    api, recordings = simlayer.load(make_world(folder / "api", BLOG)), []
    for number in range(8):
        sim, kinds = api.start(), random.Random(number).sample(list(FIELDS), 2)
        calls = [(f"POST /{k}s", {"body": {FIELDS[k]: f"{k} {x}{number}"}}) for x in "ab" for k in kinds]
        calls += [(f"DELETE /{kind}s/{{id}}", {"id": 1 + number % 2}) for kind in kinds]
        calls += [(f"GET /{kind}s", {}) for kind in kinds]
        recordings.append(episode(number, *((*call, sim.step(*call).text) for call in calls), domain="http"))
    learn_folder([write_lines(folder / "log.jsonl", recordings)], folder / "world")
    assert all(task.spec.solution for task in simlayer.load(folder / "world").tasks.values())
    parts = invent_variants(folder / "world", folder / "out", VariantOptions(count=80), jobs=1).parts
    return [(world, task) for world in (simlayer.load(part.world) for part in parts) for task in world.tasks.values()]


def test_each_is_solvable_and_doing_nothing_fails(variants):
    assert len(variants) == 80
    for world, task in variants:
        assert passes_in_simulation(world, task, task.spec.solution, seed=5)
        assert not world.start(task=task.id).grade(task.prompt)


def test_the_sets_share_no_episode_not_even_through_its_drafted_task(variants):
    train, test = ({s for _, t in variants if t.id.startswith(p) for s in t.spec.scenarios} for p in ("train", "test"))
    assert train and test and not train & test
    assert train | test <= set("01234567")


def test_questions_are_about_the_records_and_not_the_status_or_a_link(variants):
    answers = [task.spec.answer for _, task in variants if task.spec.answer]
    assert answers
    assert all(re.fullmatch(r"(post|tag) [ab]\d", answer) for answer in answers)


def test_a_request_to_delete_means_the_record_that_the_solution_deletes(variants):
    ways = set()
    for world, task in variants:
        sim, added = world.start(task=task.id), None
        wanted = re.findall(r"(?i)(?:delete|remove|drop|get rid of) (.+?)[.?](?:\s|$)", task.prompt)
        for call in task.spec.solution:
            kind = call.tool.split("/")[1].removesuffix("s")
            if call.tool.startswith("DELETE"):
                listed = json.loads(sim.predict(f"GET /{kind}s", {}).text)["body"]["data"]
                record = next(record for record in listed if record["id"] == call.arguments["id"])
                right = [f"{kind} {record['id']}", f'the {kind} whose {FIELDS[kind]} is "{record[FIELDS[kind]]}"']
                ways.add([*right, "the one that you just added" * (record == added)].index(wanted.pop(0)))
            added = json.loads(sim.step(call.tool, call.arguments).text).get("body")
    assert ways == {0, 1, 2}


class FirstChoice(random.Random):
    def choice(self, options):
        return options[0]


@pytest.mark.parametrize(
    ("route", "arguments", "status", "words"),
    [
        ("POST /api/orders", {"body": {"data": {"size": 2}}}, 201, "create an order with the size 2"),
        ("PATCH /users/{id}", {"id": 3, "body": {"home": {"zip": 7}}}, 200, "update user 3 with the home (zip 7)"),
        ("PUT /users/{id}", {"id": "kit", "body": {}}, 200, 'replace the user "kit"'),
        ("PUT /users/{id}", {"id": "kit", "body": {}}, 201, 'create the user "kit"'),
        ("DELETE /repos/{a}/{b}/keys/{n}", {"a": "x", "b": "y", "n": 2}, 204, 'delete key 2 of the repo "x/y"'),
        ("POST /cards/{id}/labels", {"id": 4, "body": {"name": "x"}}, 200, 'add a label to card 4 with the name "x"'),
        ("POST /orders/{id}/cancel", {"id": 4}, 200, "cancel order 4"),
        ("POST /orders/{id}:ship", {"id": 4}, 200, "ship order 4"),
        ("POST /createUser", {"body": {"age": 9}}, 201, "create user with the age 9"),
        ("GET /teams/{id}/users", {"id": 1, "role": "x"}, 200, 'list the users of team 1 with the role "x"'),
        ("DELETE /v1/admin/notes/{id}", {"id": 1}, 204, 'delete note 1 under "admin"'),
    ],
)
def test_a_request_is_put_in_a_users_words(write_world, route, arguments, status, words):
    change = [{"set": "state.done", "value": True}] * (not route.startswith("GET"))
    tools = [{"name": route}, {"name": "DELETE /v1/notes/{id}"}]
    rules = [{"tool": route, "change": change, "json": {"status": status}}]
    player = WorldPlayer(
        simlayer.load(write_world(json.dumps({"format": 2, "domain": "http", "tools": tools, "rules": rules})))
    )
    assert routes.clause(player.attempt(player.start(None), Action(route, arguments)), FirstChoice(), {}) == words
