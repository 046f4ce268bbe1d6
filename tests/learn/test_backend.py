"""Telling a back end that is never reset from one that is, and what a world then starts from."""

import json
import random
import uuid

import pytest
from learn_environments import KeyValue, RandomTracker, Tracker, record
from python_worlds import write_python_world
from support import episode, make_world, run_cli, write_lines

import simlayer
from simlayer.core.records import Episode
from simlayer.fidelity.score.scoring import score
from simlayer.learn.backend import settle_backend
from simlayer.learn.tools import collect_tools
from simlayer.runtime.replay import replay
from simlayer.world.folder import Contents
from simlayer.world.spec import WorldSpec


def never_reset(api_class, count=12, steps=10):
    (whole,) = record(api_class, [1], count * steps)
    return [whole | {"id": f"e{n}", "steps": whole["steps"][n * steps : (n + 1) * steps]} for n in range(count)]


def settled(rows, stated=None):
    episodes = [Episode.from_json(row) for row in rows]
    contents = Contents(WorldSpec(format=2, domain="mcp", tools=collect_tools(episodes)), {}, episodes)
    settle_backend(contents, stated)
    return contents.spec.backend, [each.id for each in contents.recordings]


@pytest.mark.parametrize("api_class", [Tracker, RandomTracker, KeyValue])
def test_a_back_end_that_is_reset_is_not_taken_for_shared(api_class):
    assert settled(record(api_class, range(30)))[0] is None


@pytest.mark.parametrize("api_class", [Tracker, RandomTracker])
def test_a_back_end_that_is_never_reset_is_found(api_class):
    rows = never_reset(api_class)
    assert settled(rows) == ("shared", [row["id"] for row in rows])


def notes(n, listed):
    text = f"remember item number{n}"
    return episode(f"e{n}", ("list_notes", {}, "\n".join(listed)), ("add_note", {"text": text}, "OK")), text


def test_two_episodes_with_no_ids_are_enough():
    first, text = notes(0, [])
    assert settled([first, notes(1, [text])[0]])[0] == "shared"
    assert settled([first, notes(1, [])[0]])[0] is None


def test_shuffled_episodes_are_ordered_by_their_ids():
    rows = [episode(f"e{n}", ("create_issue", {"title": "x"}, f"Created #{40 + n}")) for n in range(8)]
    assert settled(random.Random(0).sample(rows, 8)) == ("shared", [row["id"] for row in rows])


def test_episodes_that_mostly_clean_up_do_not_hide_what_some_leave_behind():
    rows, left = [], []
    for n in range(10):
        new = str(uuid.UUID(int=random.Random(n).getrandbits(128), version=4))
        steps = [
            ("list_keys", {}, json.dumps(left)),
            ("create_key", {}, new),
            ("list_keys", {}, json.dumps([*left, new])),
        ]
        left = [*left, new] if n == 6 else left
        rows.append(episode(n, *steps, *([] if n == 6 else [("delete_key", {"id": new}, "OK")])))
    assert settled(rows)[0] == "shared"


def test_a_few_prices_that_happen_to_rise_are_no_counter():
    assert (
        settled([episode(n, ("send_quote", {"item": "abcde"[n]}, f"It costs ${n + 3}")) for n in range(5)])[0] is None
    )


def test_a_sequence_that_outlives_a_reset_does_not_make_the_back_end_shared():
    def run(n):
        return ("list_issues", {}, "none"), ("create_issue", {}, f"Created #{n}"), ("list_issues", {}, f"#{n}")

    assert settled([episode(n, *run(n)) for n in range(40, 48)])[0] is None


SHARED = """
format: 2
domain: mcp
backend: shared
defaults: {notes: []}
generated: {at: {kind: time, field: at, form: '\\d{4}-\\d\\d-\\d\\dT[\\d:]+Z'}}
tools: [{name: add_note}, {name: list_notes}, {name: get_motto}, {name: set_motto}]
behavior: {get_motto: {depends_on: {add_note: never}}}
rules:
- tool: add_note
  change: [{append: state.notes, value: "${args.text}"}]
  json: {count: "${len(state.notes)}", at: "${time(now, '%Y-%m-%dT%H:%M:%SZ')}"}
- {tool: list_notes, json: "${state.notes}"}
tasks:
- {id: second, prompt: Add b, recording: e2, checks: [{expect: "'b' in state.notes"}]}
"""


def add(text, count):
    return "add_note", {"text": text}, json.dumps({"count": count, "at": f"2031-05-0{count}T10:00:00Z"})


@pytest.fixture
def world(tmp_path):
    recordings = [
        episode("e1", ("get_motto", {}, "old"), add("a", 1), ("set_motto", {"to": "new"}, "OK")),
        episode("e2", ("get_motto", {}, "new"), add("b", 2)),
    ]
    return simlayer.load(make_world(tmp_path / "world", SHARED, recordings=recordings))


def test_the_world_starts_where_the_recordings_ended(world):
    sim = world.start()
    assert json.loads(sim.step("list_notes").text) == ["a", "b"]
    assert json.loads(sim.step("add_note", {"text": "c"}).text)["at"] > "2031-05-02T10:00:00Z"


def test_only_the_last_recorded_reply_holds_at_the_start(world):
    assert world.start(strict=True).step("get_motto").text == "new"
    assert world.start(strict=True, recording="e1").step("get_motto").text == "old"
    with pytest.raises(simlayer.Unanswerable):
        world.start(strict=True).step("set_motto", {"to": "new"})


def test_a_task_starts_where_its_recording_did(world):
    assert world.start(task="second").state == {"notes": ["a"]}


def test_a_snapshot_remembers_which_recording_it_started_from(world):
    restored = world.restore(world.start(strict=True, recording="e1").snapshot())
    assert restored.step("get_motto").text == "old"


def test_each_scored_episode_follows_the_one_before(world):
    later = [episode("e3", add("c", 3)), episode("e4", add("d", 4), ("list_notes", {}, '["a", "b", "c", "d"]'))]
    result = score(world, [Episode.from_json(row) for row in later])
    assert (result.free_run.match, result.next_step.match) == (1, 1)


@pytest.mark.slow
def test_learn_says_so_and_a_person_may_overrule_it(tmp_path):
    episodes, folder = write_lines(tmp_path / "e.jsonl", never_reset(Tracker, 4)), tmp_path / "world"
    assert "share one back end (" in run_cli("learn", episodes, "-o", folder).stdout
    spec = folder / "world.yaml"
    spec.write_text(spec.read_text().replace("backend: shared", "backend: reset"))
    assert run_cli("learn", episodes, "-o", folder, "--force").returncode == 0
    assert simlayer.load(folder).spec.backend == "reset"


CRASHES_ON_B = """
import simlayer

@simlayer.tool("add_note")
def add_note(ctx, args):
    assert args["text"] != "b"
    ctx.state.setdefault("notes", []).append(args["text"])
    return "OK"

@simlayer.tool("list_notes")
def list_notes(ctx, args):
    return ctx.state["notes"]
"""


def test_a_recorded_write_on_which_the_code_raises_leaves_the_rest_but_casts_doubt(tmp_path, caplog):
    def listed(texts):
        spec = "format: 2\ndomain: mcp\nbackend: shared\ntools: [{name: add_note}, {name: list_notes}]"
        recordings = [episode(text, ("add_note", {"text": text}, "OK")) for text in texts]
        folder = make_world(tmp_path / texts, spec, recordings=recordings)
        (folder / "tools.py").write_text(CRASHES_ON_B)
        return simlayer.load(folder, allow_code=True).start().step("list_notes")

    whole, partial = listed("ac"), listed("abc")
    assert partial.text == whole.text == '["a", "c"]'
    assert partial.confidence < whole.confidence
    assert "tools.py:6" in caplog.text


@pytest.mark.slow
def test_learning_again_keeps_a_shared_back_end_and_its_evidence(tmp_path):
    episodes, folder = write_lines(tmp_path / "e.jsonl", never_reset(RandomTracker, 4)), tmp_path / "world"
    for _ in range(2):
        assert "saw what an earlier one wrote" in run_cli("learn", episodes, "-o", folder, "--force").stdout


@pytest.mark.slow
def test_the_clock_of_a_learned_world_starts_after_the_recordings(tmp_path):
    rows = [episode(n, ("add_note", {"text": "a"}, json.dumps({"at": f"2031-05-01T10:0{n}:17Z"}))) for n in range(6)]
    run_cli("learn", write_lines(tmp_path / "e.jsonl", rows), "-o", tmp_path / "world")
    assert simlayer.load(tmp_path / "world").spec.clock.isoformat() == "2031-05-01T10:06:17+00:00"


def test_a_recording_is_replayed_at_its_own_time(tmp_path):
    code = '@simlayer.tool\ndef add(ctx, args):\n    return ctx.now.strftime("%Y-%m-%d %H:%M")'
    generated = {"at": {"kind": "time", "form": r"[\d-]{10} \d\d:\d\d"}}
    write_python_world(tmp_path, code, ["add"], backend="shared", generated=generated)
    rows = [episode(day, ("add", {}, f"2030-01-0{day} 10:07")) for day in (1, 2, 3)]
    write_lines(tmp_path / "recordings.jsonl", rows)
    world = simlayer.load(tmp_path, allow_code=True)
    replies = [next(replay(world, each, "free-run")).prediction.text for each in world.recordings.episodes]
    assert [text[:10] for text in replies] == ["2030-01-01", "2030-01-01", "2030-01-02"]
    assert world.start().step("add").text == "2030-01-03 10:08"
