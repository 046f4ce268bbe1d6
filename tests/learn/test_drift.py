"""Learning from recordings that were made before and after a change in the environment."""

import json
import time

import pytest
from python_worlds import write_python_world
from support import episode, write_lines

import simlayer
from simlayer.code.evidence import Evidence, Score, checksum_of
from simlayer.fidelity.check.checking import check_world
from simlayer.learn.learner import learn_folder

WORDS = ["ash", "birch", "cedar", "elm", "fir", "hazel", "larch", "maple", "oak", "pine", "rowan", "yew"]


def notes(store, numbers, gone="Error: the note was not found", **more):
    """Episodes on one back end. Each makes a note, reads it and the one before, and asks for one that is not there."""
    rows = []
    for n in numbers:
        store[n] = {"id": 100 + n, "text": WORDS[n], **more}
        steps = [("add_note", {"text": WORDS[n]}, json.dumps(store[n]))]
        steps += [("get_note", {"id": 100 + m}, json.dumps(store[m])) for m in (n, max(n - 1, 0))]
        rows.append(episode(f"e{n}", *steps, ("get_note", {"id": 900 + n}, gone, {"is_error": True})))
    return rows


def learned(folder, *batches):
    for number, rows in enumerate(batches):
        write_lines(file := folder / f"{number}.jsonl", rows)
        summary = learn_folder([file], folder / "world", force=True)
    return simlayer.load(folder / "world"), [(drift.tool, drift.change) for drift in summary.drift]


@pytest.mark.slow
def test_a_new_field_and_a_reworded_error_are_taken_over(tmp_path):
    store = {}
    old, new = notes(store, range(7)), notes(store, range(7, 12), "Error: the note was not located", pinned=False)
    world, drift = learned(tmp_path, old, new)
    assert ("add_note", "the field 'pinned' is new") in drift
    sim = world.start()
    assert json.loads(sim.step("get_note", {"id": 102}).text) == {"id": 102, "text": "cedar"}
    assert json.loads(sim.step("add_note", {"text": "teak"}).text) == {"id": 112, "text": "teak", "pinned": False}
    assert json.loads(sim.step("get_note", {"id": 112}).text)["pinned"] is False
    assert sim.step("get_note", {"id": 900}).text == "Error: the note was not located"
    # The old replies are kept as they were, and naming their file again adds nothing.
    assert [step.observation for step in world.recordings.episodes[0].steps] == [
        s["observation"] for s in old[0]["steps"]
    ]
    assert learn_folder([tmp_path / "0.jsonl"], tmp_path / "world", force=True).added == 0


def test_an_environment_that_has_not_changed_shows_no_drift(tmp_path):
    store = {}
    assert learned(tmp_path, notes(store, range(7)), notes(store, range(7, 12)))[1] == []


def test_the_newer_reply_to_a_recorded_call_wins_though_the_older_is_commoner(tmp_path):
    old = [episode(n, ("motto", {}, "Move fast"), ("ping", {"word": WORDS[n]}, "pong")) for n in range(5)]
    world, drift = learned(tmp_path, old, [episode("new", ("motto", {}, "Take care"))])
    assert (world.start().step("motto").text, drift) == ("Take care", [("motto", "a recorded call gets another reply")])


def test_a_rule_that_the_one_newest_call_contradicts_is_no_longer_sure(tmp_path):
    old = [episode(n, ("greet", {"name": word}, f"Hello, {word}")) for n, word in enumerate(WORDS)]
    world, _ = learned(tmp_path, old, [episode("new", ("greet", {"name": "teak"}, "Hi teak, and welcome back"))])
    reply = world.start().step("greet", {"name": "lime"})
    assert reply.text != "Hello, lime" or reply.confidence <= 0.5


def learned_at_once(folder, name, **files):
    for file, rows in files.items():
        write_lines(folder / file, rows)
    learn_folder([folder / file for file in files], folder / name)
    return folder / name


def test_the_order_in_which_files_are_named_does_not_matter(tmp_path):
    store, tools = {}, [{"name": "add_note", "description": "Adds a note."}, {"name": "get_note"}]
    old = [row | {"tools": tools} for row in notes(store, range(7))]
    new = notes(store, range(7, 12), pinned=False)
    new.insert(0, episode("idle", ("get_note", {"id": 101}, json.dumps(store[1]))))  # it shows no time and no new id
    one, other = learned_at_once(tmp_path, "one", a=old, b=new), learned_at_once(tmp_path, "other", b=new, a=old)
    assert (one / "world.yaml").read_text() == (other / "world.yaml").read_text()
    world = simlayer.load(other)
    assert [each.id for each in world.recordings.episodes] == [row["id"] for row in old + new]
    assert world.tools[0]["description"] == "Adds a note."


def test_the_recorder_stamps_episodes_so_that_an_older_file_can_be_added_later(tmp_path):
    class Motto:
        tools = ({"name": "motto"},)

        def step(self, tool, arguments=None, *, server=None):
            return simlayer.Observation(motto)

        def close(self):
            pass

    for motto in ["Move fast"] * 3 + ["Take care"]:
        with simlayer.record(Motto(), tmp_path / motto, domain="mcp") as env:
            env.step("motto")
        time.sleep(0.002)
    for name in ("Take care", "Move fast"):
        learn_folder([tmp_path / name], tmp_path / "world", force=True)
    assert simlayer.load(tmp_path / "world").start().step("motto").text == "Take care"


def test_an_episode_that_goes_on_in_another_file_is_joined_in_either_order(tmp_path):
    first, second = episode("e", ("ping", {}, "one")), episode("e", ("ping", {}, "two"), first_step=1)
    (joined,) = simlayer.load(learned_at_once(tmp_path, "world", b=[second], a=[first])).recordings.episodes
    assert [step.observation for step in joined.steps] == ["one", "two"]


def test_check_counts_neither_outdated_replies_nor_a_gap_against_the_world(tmp_path):
    store = {7: {"id": 107, "text": "maple"}}  # nobody recorded the making of 106 and 107
    learned(tmp_path, notes(store, range(6)), notes(store, range(8, 12), pinned=False))
    report = check_world(tmp_path / "world")
    assert report.passed
    assert "the ids of add_note jump from 105 to 108" in {miss.note for miss in report.misses}
    # The gap excuses no fault of the world's own.
    spec = tmp_path / "world/world.yaml"
    spec.write_text(spec.read_text().replace("_id + 1}", "_id + 2}"))
    assert not check_world(tmp_path / "world").passed


def test_python_that_answers_in_the_old_way_is_unsure_until_it_is_mended(tmp_path):
    code = """
    @simlayer.tool
    def greet(ctx, args):
        return "Hello, " + args["name"]

    @simlayer.tool
    def ping(ctx, args):
        return "pong"
    """
    folder = write_python_world(tmp_path / "world", code, ["greet", "ping"], {})

    def confidences():
        scores = dict.fromkeys(["greet", "ping"], Score(50, 50))
        evidence = Evidence(checksum=checksum_of((folder / "tools.py").read_bytes()), held_out=scores)
        (folder / "evidence.json").write_bytes(evidence.encoded())
        sim = simlayer.load(folder, allow_code=True).start()
        return [sim.step("greet", {"name": "lime"}).confidence > 0.5, sim.step("ping").confidence > 0.9]

    for word, names in (("Hello", WORDS[:8]), ("Hi", WORDS[8:])):
        rows = [episode(name, ("greet", {"name": name}, f"{word}, {name}"), ("ping", {}, "pong")) for name in names]
        learn_folder([write_lines(tmp_path / word, rows)], folder, force=True, allow_code=True)
        assert confidences() == [word == "Hello", True]
    (folder / "tools.py").write_text((folder / "tools.py").read_text().replace("Hello", "Hi"))
    assert confidences() == [True, True]
