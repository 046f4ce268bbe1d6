"""A model that simlayer did not train answers in JSON, and nothing of the answer's frame reaches the agent."""

import json

import jsonschema_rs
import pytest
from models.scripted import answers, fails, observes, says
from support import episode

import simlayer
from simlayer.models import open_model
from simlayer.models.folder import TrainingNotes

SPEC = """
format: 1
domain: mcp
model: {retries: 0}
tools: [{name: add_note}, {name: get_note}, {name: ponder}]
"""
ADD = [{"op": "add", "path": "/notes/c", "value": "third"}]
PATCH = json.dumps(ADD)


@pytest.fixture
def start(write_world, server):
    def start(*steps, notes=None, url=server.url):
        recordings = [episode(1, *steps)] if steps else None
        folder = write_world(SPEC, state={"notes": notes or {}}, recordings=recordings)
        return simlayer.load(folder, model="m", base_url=url).start()

    return start


def fits(request, answer):
    return jsonschema_rs.is_valid(request["response_format"]["json_schema"]["schema"], json.loads(answer))


def test_the_schema_demands_a_patch_of_a_write_and_forbids_one_for_a_read(start, server):
    server.will(answers("Added", state_patch=ADD), answers("third"))
    sim = start()
    assert [sim.step("add_note").text, sim.step("get_note").text] == ["Added", "third"]
    assert sim.state == {"notes": {"c": "third"}}
    write, read = server.requests
    assert fits(write, answers("Added", state_patch=ADD)) and not fits(write, answers("Added"))
    assert fits(write, answers("No", True, state_patch=[])) and not fits(write, answers("Added", state_patch=[]))
    assert not fits(write, answers("Added", state_patch=[{"op": "add", "path": "/notes/c"}]))
    assert fits(read, answers("third")) and not fits(read, answers("third", state_patch=ADD))


def test_a_write_that_succeeds_may_not_have_an_empty_patch(start, server):
    server.will(answers("Added", state_patch=[]), json.dumps({"state_patch": ADD}), answers("Hm", state_patch=[]))
    sim = start()
    assert (sim.step("add_note").text, sim.state) == ("Added", {"notes": {"c": "third"}})
    assert fits(server.requests[1], json.dumps({"state_patch": ADD}))
    assert not fits(server.requests[1], '{"state_patch": []}')
    sim.step("ponder")  # whose name does not say that it writes
    assert (len(server.requests), len(sim.sim_state.unexplained)) == (3, 0)
    sim.step("add_note")
    assert len(sim.sim_state.unexplained) == 1


@pytest.mark.parametrize(
    ("recorded", "expected"),
    [('{"text":"caf\\u00e9"}\n', '{"text":"th\\u00e9"}\n'), ('{\n  "text": "café"\n}', '{\n  "text": "thé"\n}')],
)
def test_a_nested_reply_is_spelled_as_the_recordings_are(start, server, recorded, expected):
    server.will(answers({"text": "thé"}))
    assert start(("get_note", {"id": "a"}, recorded)).step("get_note", {"id": "b"}).text == expected


@pytest.mark.parametrize(
    "frame", ["```json\n{}\n```", "Here it is: {}\nI hope that helps.", "<think>so</think>{}", "so</think>\n{}"]
)
def test_an_unconstrained_answer_may_have_words_around_it(start, server, frame):
    server.will(frame.format(answers("Added\n", state_patch=ADD)))
    sim = start()
    assert (sim.step("add_note").text, sim.state) == ("Added\n", {"notes": {"c": "third"}})


def test_a_prompt_begins_as_the_last_did_whether_the_tool_returns_json_or_text(start, server):
    server.will(answers({"text": "x"}), answers("Hm", state_patch=[]))
    sim = start(("get_note", {"id": "a"}, '{"text": "a"}'), ("ponder", {"on": "a"}, "Ah"))
    sim.step("get_note")
    sim.step("ponder")
    first, second = server.requests
    assert first["messages"][0] == second["messages"][0]
    assert fits(first, answers({"a": [1, None]})) and not fits(second, answers({}, state_patch=[]))


def test_keys_of_the_answer_that_slipped_into_the_reply_are_left_out(start, server):
    server.will(answers({"id": "c", "is_error": False, "state_patch": ADD}, state_patch=ADD))
    assert start().step("add_note").text == '{"id": "c"}'


@pytest.mark.parametrize(("text", "is_stored"), [("The third\nnote", True), ("Buy milk", False)])
def test_what_a_write_adds_must_come_from_its_call(start, server, text, is_stored):
    server.will(answers("Added", state_patch=ADD))
    (sim := start()).step("add_note", {"text": text})
    assert (bool(sim.state["notes"]), not sim.sim_state.unexplained) == (is_stored, is_stored)


def test_a_reply_stands_though_its_patch_was_cut_off(start, server):
    server.will(says(answers("Added", state_patch=ADD)[:-9], "length"), json.dumps({"state_patch": ADD}))
    sim = start()
    assert (sim.step("add_note").text, sim.state) == ("Added", {"notes": {"c": "third"}})


def test_think_tags_in_a_reply_are_text(start, server):
    server.will("<think>so</think>" + answers("a <think>b</think> c"))
    assert start().step("get_note").text == "a <think>b</think> c"


@pytest.mark.parametrize("answer_format", ["json", "tags"])
@pytest.mark.parametrize(
    ("tool", "said"),
    [
        ("add_note", f"Added\n\n**State Update:**\n```json\n{PATCH}\n```"),
        ("add_note", "Added\n\nChanges: notes.c is now 'third'"),
        ("add_note", f"Added\n### Effect\n<state_patch>{PATCH}</state_patch>"),
        ("add_note", observes(f"Added\nDelta: {PATCH}", ADD)),
        ("add_note", answers("Added\n**State Patch:** []", state_patch=ADD)),
        ("add_note", answers({"id": "c", "changes": ADD}, state_patch=ADD)),
        ("get_note", "third\nEffect: [{'op': 'add', 'path': '/seen', 'value': 1}]"),
        ("get_note", "third\n**Current State:**\n{}"),
        ("get_note", observes("third<is_error>false</is_error>")),
        ("get_note", '{"observation": "third'),
    ],
)
def test_no_scaffolding_reaches_the_agent(start, server, monkeypatch, answer_format, tool, said):
    monkeypatch.setenv("SIMLAYER_MODEL_ANSWER_FORMAT", answer_format)
    server.will(said, observes("clean", ADD))
    assert start().step(tool).text == "clean"


def test_a_patch_that_the_environment_holds_is_no_scaffolding(start, server):
    server.will(answers(f"JSON Patch:\n{PATCH}"))
    assert start(notes={"a": f"JSON Patch:\n{PATCH}"}).step("get_note").text == f"JSON Patch:\n{PATCH}"


@pytest.mark.parametrize("path", ["", "/responses"])
@pytest.mark.parametrize(
    "refusal", ["This response_format type is unavailable now", "Invalid schema for 'text.format'", "Bad grammar"]
)
def test_a_server_that_refuses_the_schema_is_asked_without(start, server, path, refusal):
    message = {"type": "message", "content": [{"text": answers("fine")}]}
    fine = (200, {"output": [message]}, {}) if path else answers("fine")
    server.will(lambda request: fails(400, refusal) if request.keys() & {"response_format", "text"} else fine)
    sim = start(url=server.url + path)
    assert [sim.step("get_note", {"id": name}).text for name in "ab"] == ["fine", "fine"]
    assert len(server.requests) == 3
    assert not path or server.requests[0]["text"]["format"].keys() == {"type", "name", "schema", "strict"}


@pytest.mark.parametrize("has_parser", [True, False])
def test_a_thinking_model_is_constrained_only_where_the_server_lets_it_think(start, server, monkeypatch, has_parser):
    monkeypatch.setenv("SIMLAYER_MODEL_THINKING", "on")
    server.will(says(answers("fine"), reasoning_content="so") if has_parser else f"<think>so</think>{answers('fine')}")
    sim = start()
    assert [sim.step("get_note", {"id": name}).text for name in "ab"] == ["fine", "fine"]
    assert ["response_format" in request for request in server.requests] == [False, has_parser]


def test_a_model_that_simlayer_trained_keeps_its_tags(tmp_path, server, monkeypatch):
    TrainingNotes(context=2048).save(tmp_path)
    assert [open_model(name, server.url).settings.answer_format for name in (str(tmp_path), "m")] == ["tags", "json"]
    monkeypatch.setenv("SIMLAYER_MODEL_ANSWER_FORMAT", "xml")
    with pytest.raises(simlayer.InputError, match="expected json or tags"):
        open_model("m", server.url)
