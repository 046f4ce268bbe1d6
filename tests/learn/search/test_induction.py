"""`learn` works out environments that it was not written for, and is then exact on calls that it never saw."""

import json

import learn_environments as apis
import pytest
from support import episode, write_lines

import simlayer
from simlayer.core.jsontext import same_reply
from simlayer.core.progress import silent
from simlayer.learn.candidates import learn_candidates
from simlayer.learn.choosing import choose
from simlayer.learn.cross_validation import Fold, free_run
from simlayer.learn.parts import Part
from simlayer.learn.tools import collect_tools
from simlayer.world.folder import Contents
from simlayer.world.spec import WorldSpec


def share_predicted(world, episodes, leaving_out=None):
    hits = []
    for row in episodes:
        sim = world.start(state=row.get("state"))
        for step in row["steps"]:
            if step["tool"] != leaving_out:
                hits.append(same_reply(sim.predict(step["tool"], step["arguments"]).text, step["observation"]))
            sim.observe(step["tool"], step["arguments"], step["observation"], is_error=step.get("is_error", False))
    return sum(hits) / len(hits)


@pytest.mark.slow
@pytest.mark.parametrize(
    "api", [apis.KeyValue, apis.Todo, apis.Bank, apis.Tracker, apis.Directory, apis.Feed, apis.Projects]
)
def test_a_free_run_stays_right_on_unseen_episodes(api, tmp_path):
    train, test = (
        simlayer.read_episodes(write_lines(tmp_path / f"{seeds[0]}.jsonl", apis.record(api, seeds)))
        for seeds in (range(40), range(100, 120))
    )
    contents = Contents(WorldSpec(format=1, domain="mcp", tools=collect_tools(train), generated={}), {}, train)
    program, _ = choose(contents, learn_candidates(Part(contents, ""), silent), [])  # the folds would only repeat this
    verdicts = free_run(contents, program, Fold([], test))
    assert sum(verdict.right for verdict in verdicts) >= 0.98 * len(verdicts)


@pytest.mark.slow
def test_a_shop_is_learned_from_the_best_parts_of_the_folds(learned):
    world = learned(apis.record(apis.Shop, range(40)))
    assert share_predicted(world, apis.record(apis.Shop, range(100, 120))) >= 0.98


@pytest.mark.slow
def test_random_ids_get_their_form_and_are_then_followed(learned, one_fold):
    world = learned(apis.record(apis.RandomTracker, range(40)))
    sim = world.start(seed=1)
    first, second = (sim.step("create_issue", {"title": title}) for title in ("one", "two"))
    ids = [json.loads(reply.text)["issue"]["id"] for reply in (first, second)]
    assert ids[0] != ids[1] and len(ids[0]) == 36
    assert json.loads(sim.step("get_issue", {"issue_id": ids[1]}).text)["title"] == "two"
    unseen = apis.record(apis.RandomTracker, range(100, 110))
    assert share_predicted(world, unseen, leaving_out="create_issue") >= 0.95


def test_times_come_from_the_simulated_clock(learned):
    episodes = []
    for n in range(8):
        note = {"id": 1, "text": f"note {n}x", "at": f"2026-03-0{n + 1}T10:0{n}:1{n}.123Z"}
        steps = ("add_note", {"text": note["text"]}, json.dumps(note)), ("list_notes", {}, json.dumps([note]))
        episodes.append(episode(n, *steps))
    sim = learned(episodes).start()
    added = json.loads(sim.step("add_note", {"text": "fresh"}).text)
    assert added == {"id": 1, "text": "fresh", "at": "2026-03-08T10:08:17.000Z"}
    assert json.loads(sim.step("list_notes").text) == [added]


def test_arithmetic_given_as_text_is_worked_out(learned):
    sums = ["1 + 2", "10 / 4", "(3 - 5) * 7", "2 * 2.5", "9 - 1"]
    values = ["3.0", "2.5", "-14.0", "5.0", "8.0"]
    world = learned(
        [episode(n, ("calculate", {"formula": s}, v)) for n, (s, v) in enumerate(zip(sums, values, strict=True))]
    )
    assert world.start().step("calculate", {"formula": "6 * (4 + 3)"}).text == "42.0"


def test_a_look_up_keeps_the_servers_own_formatting(learned, tmp_path):
    people = {f"u{n}": {"name": f"Zoë {n}", "age": 20 + n} for n in range(6)}
    (tmp_path / "state.json").write_text(json.dumps({"people": people}))
    episodes = [episode(k, ("get_person", {"id": k}, json.dumps(people[k], indent=4))) for k in list(people)[:4]]
    reply = learned(episodes, state=tmp_path / "state.json").start().step("get_person", {"id": "u5"})
    assert (reply.text, reply.source) == (json.dumps(people["u5"], indent=4), "rule")


def test_one_example_is_replayed_but_not_made_a_rule(learned):
    world = learned([episode(1, ("get", {"key": "a"}, "apple"))])
    assert world.start().step("get", {"key": "a"}).source == "recording"
    assert world.start().step("get", {"key": "b"}).source == "guess"


def test_a_faulted_reply_is_not_learned(learned):
    fault = {"source": "fault", "fault": {"kind": "error", "applied": False}, "is_error": True}
    episodes = [
        episode(n, ("greet", {"name": f"x{n}y"}, "Error: boom", fault), ("greet", {"name": f"x{n}y"}, f"Hello x{n}y"))
        for n in range(5)
    ]
    assert learned(episodes).start().step("greet", {"name": "x1y"}).text == "Hello x1y"


def test_text_that_looks_like_a_template_stays_text(learned):
    world = learned([episode(n, ("quote", {"item": f"k{n}z"}, f"${{args}} costs $k{n}z")) for n in range(5)])
    assert world.start().step("quote", {"item": "new"}).text == "${args} costs $new"


def test_confidence_is_near_the_share_that_is_right(learned):
    def coin(n):
        word = f"w{n}q"
        return episode(n, ("ping", {"host": word}, f"{word} is {'down' if n * 7919 % 10 < 3 else 'up'}"))

    reply = learned([coin(n) for n in range(60)]).start().step("ping", {"host": "new"})
    assert reply.text == "new is up" and 0.55 < reply.confidence < 0.85


def test_a_json_rpc_error_stays_one(learned):
    def refusal(key):
        return "open", {"name": key}, f"no door {key}", {"error": {"code": -32004, "message": f"no door {key}"}}

    reply = learned([episode(n, refusal(f"d{n}x")) for n in range(4)]).start().step("open", {"name": "back"})
    assert (reply.source, reply.error) == ("rule", {"code": -32004, "message": "no door back"})


def test_an_image_is_not_flattened_into_text(learned):
    image = {"type": "image", "data": "AAAA", "mimeType": "image/png"}

    def chart(title):
        return "chart", {"title": title}, title, {"content": [{"type": "text", "text": title}, image]}

    reply = learned([episode(n, chart(f"c{n}x")) for n in range(4)]).start().step("chart", {"title": "sales"})
    assert reply.content == [{"type": "text", "text": "sales"}, image]


def test_servers_with_the_same_tools_keep_their_own_state(learned):
    def steps(server, n):
        put = "put", {"key": f"k{n}", "value": f"v{n}w"}, "saved", {"server": server}
        return put, ("get", {"key": f"k{n}"}, f"v{n}w", {"server": server})

    sim = learned([episode(n, *steps("left", n), *steps("right", n)) for n in range(4)]).start()
    sim.step("put", {"key": "k", "value": "west"}, server="left")
    sim.step("put", {"key": "k", "value": "east"}, server="right")
    assert [sim.step("get", {"key": "k"}, server=side).text for side in ("left", "right")] == ["west", "east"]


def test_bad_arguments_get_a_learned_refusal_until_a_check_of_the_schema_is_seen(learned):
    schema = {"type": "object", "properties": {"person_id": {"type": "integer"}}, "required": ["person_id"]}
    episodes = apis.record(apis.Directory, range(8))
    episodes[0]["tools"] = [{"name": n, "inputSchema": schema} for n in ("get_person", "move_person")]
    sim = learned(episodes).start()
    wrong_type, left_out = sim.step("get_person", {"person_id": "seven"}), sim.step("get_person", {})
    assert (wrong_type.text, wrong_type.is_error, wrong_type.confidence) == ("404 Not Found", True, 0.5)
    assert left_out.is_error and "person_id" in left_out.text


def test_a_key_that_a_state_leaves_out_gets_the_environments_default(learned):
    def run(n):
        state = {"next_id": 40 + n, "queue": [{"id": 7, "job": "old"}]} if n % 3 else {}
        made = {"id": state.get("next_id", 1), "job": f"j{n}x"}
        second = {"id": made["id"] + 1, "job": f"k{n}y"}
        steps = [("add_job", {"job": job["job"]}, json.dumps(job)) for job in (made, second)]
        return episode(n, *steps, ("list_jobs", {}, json.dumps([*state.get("queue", []), made, second])), state=state)

    sim = learned([run(n) for n in range(12)]).start(state={})
    sim.step("add_job", {"job": "one"})
    sim.step("add_job", {"job": "two"})
    assert sim.state == {"next_id": 3, "queue": [{"id": 1, "job": "one"}, {"id": 2, "job": "two"}]}


@pytest.mark.slow
@pytest.mark.parametrize("lacking", [[77, 77, 77], [77, 77, 78]])
def test_a_record_that_the_state_lacks_is_not_taken_for_everyone_elses(learned, one_fold, tmp_path, lacking):
    def user(n):
        return {"name": f"Name{n}", "email": f"user{n}@example.com", "street": f"{n * 7} Long Road", "age": 20 + n}

    (tmp_path / "state.json").write_text(json.dumps({"users": {f"u{n}": user(n) for n in range(20)}}))
    reads = [("get_user", {"user_id": f"u{n}"}, json.dumps(user(n))) for n in [*range(20), *lacking]]
    world = learned([episode(f"e{n}", read) for n, read in enumerate(reads)], state=tmp_path / "state.json")
    assert world.start().step("get_user", {"user_id": "nobody"}).source == "guess"


def test_what_is_learned_beside_an_engine_stays_out_of_its_state(learned):
    def file(n):
        return json.dumps({"content": ["import os", "port = 80", "a,b,c", "TODO"][n], "size": [9, 31, 17, 4][n]})

    episodes = [
        episode(
            f"e{n}",
            ("read_file", {"path": f"/a/{n % 4}"}, file(n % 4)),
            ("write_file", {"path": f"/a/{n % 4}", "content": f"new {n}"}, "done"),
            domain="swe",
        )
        for n in range(12)
    ]
    assert learned(episodes).start().step("read_file", {"path": "/a/1"}).text == file(1)
