import pytest

import simlayer

NOTES = """
format: 2
domain: mcp
defaults: {notes: {}, last_id: 0}
tools: [{name: add}, {name: list}, {name: star}]
rules:
- tool: add
  let: {id: "${state.last_id + 1}"}
  change:
  - {set: "state.notes[id]", value: {id: "${id}", title: "${args.title}"}}
  - {set: state.last_id, value: "${id}"}
  json: {created: "${id}"}
  observe:
    let: {id: "${reply.created}"}
- tool: list
  json: ${values(state.notes)}
  observe:
    change: [{each: x in reply, merge: "state.notes[x.id]", value: "${x}"}]
- tool: star
  let: {note: "${state.notes[args.id]}"}
  change: [{set: "state.notes[note.id].starred", value: true}]
  json: {ok: true}
  observe: {}
"""


def test_the_changes_use_the_real_value_of_a_variable(write_world):
    sim = simlayer.load(write_world(NOTES)).start()
    sim.observe("add", {"title": "a"}, '{"created": 70}')
    assert sim.state == {"notes": {"70": {"id": 70, "title": "a"}}, "last_id": 70}


def test_a_list_that_was_taken_in_casts_no_doubt_on_later_replies(write_world):
    sim = simlayer.load(write_world(NOTES)).start()
    sim.observe("add", {"title": "a"}, '{"created": 1}')
    sim.observe("list", {}, '[{"id": 5, "title": "b"}]')
    assert sim.state["notes"].keys() == {"1", "5"}
    assert sim.step("add", {"title": "c"}).confidence == 1


def test_a_change_to_a_record_that_the_state_lacks_is_skipped(write_world):
    sim = simlayer.load(write_world(NOTES)).start()
    sim.observe("star", {"id": 9}, '{"ok": true}')
    assert not sim.state.get("notes")


def test_only_the_rules_own_variables_can_be_bound(write_world):
    with pytest.raises(simlayer.InputError, match="no variable 'number'"):
        simlayer.load(write_world(NOTES.replace('{id: "${reply.created}"}', '{number: "${reply.created}"}')))
