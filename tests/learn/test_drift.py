"""Learning from recordings that were made before and after a change in the environment."""

import json

from support import episode, write_lines

import simlayer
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
