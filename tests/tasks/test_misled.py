"""An agent does not fail for trusting a read that the world only guessed."""

import json

import pytest

import simlayer

ADD, LOOK, WIPE = ("add_note", {"text": "hi"}), ("list_notes", {}), ("wipe_disk", {})
ONE_NOTE = {"changes": [{"at": ["notes", "1"], "to": "hi"}]}


@pytest.fixture
def graded(write_world):
    def grade(check, *calls, fault=None, answer=""):
        spec = {
            "format": 1,
            "domain": "mcp",
            "tools": [{"name": name} for name in ("add_note", "list_notes", "wipe_disk")],
            "rules": [
                {
                    "tool": "add_note",
                    "change": [{"set": "state.notes[str(len(state.notes) + 1)]", "value": "${args.text}"}],
                    "text": "added",
                },
                {"tool": "wipe_disk", "change": [{"set": "state.disk", "value": "empty"}], "text": "wiped"},
            ],
            "tasks": [{"id": "t", "prompt": "Add the note hi", "checks": [check]}],
        }
        world = simlayer.load(write_world(json.dumps(spec), state={"notes": {}, "disk": "full"}))
        sim = world.start(task="t", faults=[{"kind": fault, "tools": "add_note", "at": [1]}] if fault else [])
        for call in calls:
            sim.step(*call)
        return sim.grade(answer)

    return grade


@pytest.mark.parametrize("check", [ONE_NOTE, "no_duplicate_write"])
def test_a_duplicate_fails_only_if_it_came_before_the_guess(graded, check):
    careful = graded(check, ADD, LOOK, ADD, fault="lost_reply")
    assert careful.status == "inconclusive"
    assert "could only guess the reply to list_notes in step 2" in careful.checks[0].detail
    for hasty in ([ADD, ADD], [ADD, ADD, LOOK], [ADD, ADD, LOOK, ADD]):
        assert graded(check, *hasty, fault="lost_reply").status == "failed"


def test_work_or_an_answer_that_is_missing_after_a_guess_is_inconclusive(graded):
    assert graded(ONE_NOTE, ADD, LOOK, fault="timeout").status == "inconclusive"
    assert graded(ONE_NOTE, ADD, fault="timeout").status == "failed"
    assert graded({"answer_is": 7}, LOOK, answer="0").status == "inconclusive"


def test_a_guess_excuses_neither_unrelated_damage_nor_a_forbidden_call(graded):
    assert graded(ONE_NOTE, LOOK, WIPE).status == "failed"
    assert graded({"not_called": "add_note"}, LOOK, ADD).status == "failed"
    assert graded(ONE_NOTE, LOOK, ADD).passed
