"""Arguments that are new for each call, and that a replay must ignore only if they do not matter."""

import uuid

import pytest
from support import episode

from simlayer.core.records import Episode
from simlayer.learn.pipeline import learn
from simlayer.learn.update.edits import Kept

ITEMS = {"a": "Hemp rope, 30 m", "b": "A lamp that needs oil", "c": "Tent for four"}


def fresh():
    return str(uuid.uuid4())


def learned(*steps):
    return learn([Episode.from_json(episode("e", *steps))], None, Kept()).world


def test_a_request_id_does_not_stop_a_replay():
    world = learned(*(("get_item", {"item": key, "request_id": fresh()}, text) for key, text in ITEMS.items()))
    assert world.start(strict=True).step("get_item", {"item": "b", "request_id": fresh()}).text == ITEMS["b"]


def test_a_reply_that_repeats_the_nonce_repeats_the_new_one():
    steps = [("get_item", {"item": k, "traceId": (sent := fresh())}, f"{v} [{sent}]") for k, v in ITEMS.items()]
    sim = learned(*steps).start(strict=True)
    for sent in (fresh(), fresh()):
        assert sim.step("get_item", {"item": "c", "traceId": sent}).text == f"{ITEMS['c']} [{sent}]"


def test_a_nonce_of_any_name_is_found_from_repeated_calls():
    world = learned(*(("get_item", {"item": key, "zz": fresh()}, ITEMS[key]) for key in "abcabc"))
    assert world.spec.behavior["get_item"].nonces == ["zz"]


@pytest.mark.parametrize(
    ("tool", "name", "others"),
    [("get_item", "id", True), ("get_request", "request_id", True), ("get_approval", "request_id", False)],
)
def test_an_id_that_chooses_the_record_is_no_nonce(tool, name, others):
    world = learned(*((tool, {name: fresh(), "view": key if others else "full"}, text) for key, text in ITEMS.items()))
    assert not world.dependencies.of(tool).nonces


def test_a_write_makes_a_read_stale_though_their_request_ids_differ():
    steps = [("list_notes", {"request_id": fresh()}, "none")] + [
        (tool, {"request_id": fresh(), **more}, text)
        for tool, more, text in [("list_notes", {}, "none"), *(("add_note", {"text": t}, "OK") for t in "xy")]
    ]
    sim = learned(*steps).start()
    sim.step("add_note", {"request_id": fresh(), "text": "z"})
    assert sim.step("list_notes", {"request_id": fresh()}).confidence < 0.9
