"""A back end that is reset gives its starting records new times in each episode."""

import json

import pytest

import simlayer

NOTES = """
format: 2
domain: mcp
backend: BACKEND
tools: [{name: get}, {name: list}, {name: comment}]
generated: {at: {kind: time, field: at, form: '.+'}}
rules:
- tool: get
  json: ${state.notes[args.id]}
- tool: list
  json: ${pluck(values(state.notes).order_by('at'), 'id')}
- tool: comment
  change: [{set: state.comment, value: true}]
  json: {at: "${now}"}
"""


def in_milliseconds(second):
    return 1_800_000_000_000 + 1000 * second


def in_iso(second):
    return f"2027-01-15T09:00:{second:02}.500+01:00"


def order_after_a_new_time(write_world, time, backend="reset", commented=None):
    notes = {name: {"id": name, "at": time(second)} for second, name in enumerate("abc")}
    sim = simlayer.load(write_world(NOTES.replace("BACKEND", backend), state={"notes": notes})).start()
    if commented:
        sim.observe("comment", {}, json.dumps({"at": time(commented)}))
    sim.observe("get", {"id": "b"}, json.dumps({"id": "b", "at": time(31)}))
    return "".join(json.loads(sim.step("list").text)), sim.state["notes"]["c"]["at"]


@pytest.mark.parametrize("commented", [None, 40])
@pytest.mark.parametrize("time", [in_milliseconds, in_iso])
def test_a_starting_record_that_is_shown_does_not_overtake_the_others(write_world, time, commented):
    assert order_after_a_new_time(write_world, time, commented=commented) == ("abc", time(32))


@pytest.mark.parametrize("cause", [{"backend": "shared"}, {"commented": 31}])
def test_a_time_that_a_write_may_have_set_changes_the_order(write_world, cause):
    assert order_after_a_new_time(write_world, in_milliseconds, **cause) == ("acb", in_milliseconds(2))
