import asyncio
import itertools
import json

import pytest
from models.scripted import fails, observes, says
from support import episode, run_cli

import simlayer
from simlayer import InputError, ModelError, Unanswerable

NOTES = """
format: 1
domain: mcp
instruction: Answer tersely.
model: {retries: 0}
tools:
- name: add_note
- name: tag_note
- name: get_note
- name: list_notes
- name: count_notes
- name: get_stats
  outputSchema: {type: object, properties: {total: {type: integer}, top: {type: string}}, required: [total]}
rules:
- tool: count_notes
  text: ${len(state.notes)}
- tool: tag_note
  change:
  - set: state.tag
    value: tag-${nth}
"""
STATE = {"notes": {"a": {"text": "first"}, "b": {"text": "second"}}, "log": [{"at": 1}]}
ADD = [{"op": "add", "path": "/notes/c", "value": {"text": "third"}}]


@pytest.fixture
def load(write_world, server):
    def load(*steps, state=STATE, spec=NOTES, **options):
        folder = write_world(spec, state=state, recordings=[episode(1, *steps)] if steps else None)
        return simlayer.load(folder, model="m", base_url=server.url, **options)

    return load


def never_the_same(server):
    numbers = itertools.count()
    server.will(lambda _: observes(f"answer {next(numbers)}", []))


def test_the_model_answers_only_what_rules_and_recordings_cannot(load, server):
    server.will(observes("second"))
    sim = load(("get_note", {"id": "a"}, "recorded text")).start()
    assert [sim.step("count_notes").source, sim.step("get_note", {"id": "a"}).source] == ["rule", "recording"]
    assert sim.step("nonsense").is_error
    assert not server.requests
    reply = sim.step("get_note", {"id": "b"})
    assert (reply.text, reply.source, reply.is_error) == ("second", "model", False)
    assert "Answer tersely." in server.requests[0]["messages"][0]["content"]
    assert "recorded text" in server.last_turn()
    assert '"b":{"text":"second"}' in server.last_turn()
    assert "state_patch" not in server.last_turn()


def test_answer_with_filters_the_sources(load, server):
    server.will(observes("many"))
    assert load(answer_with=["rule", "guess"]).start().step("list_notes").source == "guess"
    assert load(answer_with=["model"]).start().step("count_notes").text == "many"


def test_a_writes_patch_is_seen_by_rules_and_by_later_prompts(load, server):
    server.will(observes("Added", ADD), observes("a b c"))
    sim = load().start()
    assert sim.step("add_note", {"id": "c"}).text == "Added"
    assert (sim.step("count_notes").text, sim.step("count_notes").confidence) == ("3", 0.7)
    sim.step("list_notes")
    assert '"c":{"text":"third"}' in server.last_turn()
    assert len(server.requests) == 2


def test_a_rules_change_stands_and_the_model_is_told_of_it(load, server):
    server.will(observes("Tagged", ADD))
    sim = load().start()
    assert sim.step("tag_note").source == "model"
    assert sim.state == STATE | {"tag": "tag-0"}
    assert "tag-0" in server.last_turn()
    assert "state_patch" not in server.last_turn()


@pytest.mark.parametrize(
    ("operation", "reason"),
    [
        (None, "no state_patch"),
        ({"op": "remove", "path": "/notes/z"}, "nothing at /notes/z"),
        ({"op": "replace", "path": "", "value": {}}, "whole state"),
        ({"op": "remove", "path": "/notes"}, "removes all of /notes"),
        ({"op": "replace", "path": "/notes", "value": []}, "must be an object"),
        ({"op": "add", "path": "/notes/c", "value": "bare"}, "must be an object"),
        ({"op": "add", "path": "/log/-", "value": 3}, "must be an object"),
        ({"op": "add", "path": "/new", "value": "a [... 9 characters left out ...] z"}, "write the value whole"),
        ({"op": "add", "path": "/notes/-", "value": {}}, "needs a key"),
        ({"op": "add", "path": "/note/c", "value": {}}, "it has /notes"),
    ],
)
def test_a_bad_patch_is_asked_for_again_and_the_observation_stands(load, server, operation, reason):
    server.will(observes("Added", operation and [operation]), observes("Changed my mind", ADD))
    sim = load().start()
    assert sim.step("add_note", {"id": "c"}).text == "Added"
    assert reason in server.last_turn()
    assert list(sim.state["notes"]) == ["a", "b", "c"]


def test_a_patch_may_not_overwrite_what_the_model_did_not_see(load, server):
    server.will(observes("Added", [{"op": "replace", "path": "/notes", "value": {"c": {}}}]), observes("", ADD))
    sim = load(state={"notes": {f"n{n}": {"text": "words"} for n in range(5000)}}).start()
    sim.step("add_note", {"id": "c"})
    assert len(sim.state["notes"]) == 5001


def test_a_patch_may_store_whatever_the_call_holds(load, server):
    server.will(observes("Set", [{"op": "replace", "path": "/notes/a", "value": [1]}]))
    sim = load().start()
    sim.step("add_note", {"id": "a", "value": [1]})
    assert sim.state["notes"]["a"] == [1]


def test_a_write_with_no_valid_patch_is_unexplained(load, server, caplog):
    server.will(observes("Added", [*ADD, {"op": "remove", "path": "/nothing"}]))
    sim = load().start()
    assert sim.step("add_note", {"id": "c"}).text == "Added"
    assert sim.state == STATE
    assert "is unknown" in caplog.text
    assert sim.step("count_notes").confidence < 1
    sim.step("list_notes")
    assert 'missing from that state:**\n{"name": "add_note"' in server.last_turn()


def test_an_error_needs_no_schema_and_changes_nothing(load, server):
    server.will(observes("Not allowed", ADD, "<is_error>true</is_error>"))
    sim = load().start()
    for reply in (sim.step("add_note"), sim.step("get_stats")):
        assert (reply.text, reply.is_error, reply.structured) == ("Not allowed", True, None)
    assert (sim.state, len(server.requests)) == (STATE, 2)


def test_a_failed_command_may_still_write(load, server):
    server.will(observes("half done", ADD, "<is_error>true</is_error>"))
    sim = load(spec=NOTES.replace("mcp", "swe")).start()
    assert sim.step("add_note").is_error
    assert "c" in sim.state["notes"]


@pytest.mark.parametrize("flagged", [True, False])
def test_errors_are_flagged_as_the_environment_flags_them(load, server, flagged):
    server.will(observes("Error: no z", more="" if flagged else "<is_error>true</is_error>"))
    sim = load(("get_note", {"id": "y"}, "Error: no y", {"is_error": flagged})).start()
    assert sim.step("get_note", {"id": "z"}).is_error == flagged


@pytest.mark.parametrize(
    ("bad", "reason"),
    [
        (observes('{"total": "two"}'), 'total: "two" is not of type "integer"'),
        (observes("two"), "not JSON"),
        (says('<predicted_observation>{"tot', "length"), "token limit"),
        (says(None), "empty"),
        (observes('{"total": 2, "top": "a [... 9 characters left out ...] z"}'), "never writes"),
        ("The environment's observation inside <predicted_observation> tags.", "repeats the request"),
        ('{"name": "get_stats", "arguments": {}}', "a turn of the agent"),
    ],
)
def test_a_malformed_answer_is_retried_with_the_reason(load, server, bad, reason):
    server.will(bad, observes('```json\n{"total": 2}\n```'))
    reply = load().start().step("get_stats")
    assert (reply.text, reply.structured) == ('{"total": 2}', {"total": 2})
    assert reason in server.last_turn()


def test_text_is_wrapped_as_recordings_wrap_it(load, server):
    server.will(observes("b"))
    sim = load(("get_stats", {"n": 1}, "a", {"structured": {"total": 1, "top": "a"}})).start()
    assert sim.step("get_stats").structured == {"total": 1, "top": "b"}


def test_structure_that_the_text_does_not_give_is_asked_for(load, server):
    server.will(observes("Two"), observes("Two", more='<structured_content>{"total": 2}</structured_content>'))
    sim = load(("get_stats", {"n": 1}, "One", {"structured": {"total": 1}})).start()
    assert sim.step("get_stats").structured == {"total": 2}
    assert '"structured_content"' in server.last_turn(0)


def test_answers_that_stay_malformed_give_a_guess_or_raise(load, server, caplog):
    server.will(observes("prose"))
    world = load()
    assert world.start().step("get_stats").source == "guess"
    assert "guessing instead" in caplog.text
    assert len(server.requests) == 3
    for sim in (world.start(strict=True), load(answer_with=["model"]).start()):
        with pytest.raises(Unanswerable, match="3 tries") as raised:
            sim.step("get_stats")
        assert isinstance(raised.value, ModelError)


def test_a_server_failure_is_never_guessed_over_and_changes_nothing(load, server):
    server.will(observes("Added"), fails(500, "boom"))
    sim = load().start()
    before = sim.snapshot()
    with pytest.raises(ModelError, match="boom") as raised:
        sim.step("add_note")
    assert not isinstance(raised.value, Unanswerable)
    assert sim.snapshot() == before


def test_an_answer_is_remembered_until_a_write_that_it_depends_on(load, server):
    never_the_same(server)
    world = load()
    sim = world.start()
    first = sim.step("get_note", {"id": "a"})
    sim.step("add_note", {"id": "c"})
    sim = world.restore(json.loads(json.dumps(sim.snapshot())))
    assert sim.step("get_note", {"id": "a"}) == first
    sim.step("add_note", {"id": "a"})
    assert sim.step("get_note", {"id": "a"}) != first
    assert sim.step("add_note") != sim.step("add_note")


def test_predict_agrees_with_step_with_no_disk_cache(load, server, monkeypatch, tmp_path):
    monkeypatch.setenv("SIMLAYER_CACHE_MB", "0")
    never_the_same(server)
    world = load()
    sim = world.start()
    assert sim.predict("add_note") == sim.step("add_note") != world.start(seed=1).step("add_note")
    assert not (tmp_path / "cache").exists()


async def test_concurrent_steps_apply_in_call_order(load, server):
    server.will(observes("Added", ADD))
    sim = load().start()
    _, count = await asyncio.gather(sim.astep("add_note"), sim.astep("count_notes"))
    assert count.text == "3"


def test_a_prompt_that_the_server_finds_too_long_is_shortened(load, server):
    too_long = fails(400, "This model's maximum context length is 2048 tokens")
    server.will(lambda request: too_long if len(json.dumps(request)) > 4000 else observes("fits"))
    sim = load(state={"notes": {f"n{n}": {"text": "words"} for n in range(5000)}}).start()
    assert sim.step("list_notes").text == "fits"
    assert len(server.requests) > 1


def test_a_model_that_is_needed_and_not_named_is_refused_at_load(write_world, server):
    folder = write_world(NOTES)
    for options in ({"answer_with": ["model"]}, {"base_url": server.url}):
        with pytest.raises(InputError, match="--model"):
            simlayer.load(folder, **options)


@pytest.mark.parametrize("setting", ["base_url: x", "api_key: x", "cache_dir: /tmp", "name: x", "concurrency: 0"])
def test_a_world_cannot_choose_the_address_the_key_or_a_path(write_world, setting):
    with pytest.raises(InputError, match=r"world\.yaml:4: model\."):
        simlayer.load(write_world(NOTES.replace("retries: 0", setting)))


@pytest.mark.slow
def test_score_counts_unusable_answers_as_misses_and_stops_for_a_broken_server(write_world, server):
    steps = ("get_note", {"id": "a"}, "first"), ("get_stats", {}, '{"total": 2}')
    folder = write_world(NOTES, state=STATE, recordings=[episode(1, *steps)])
    options = "--model", "m", "--base-url", server.url, "--answer-with", "model", "--json"
    server.will(observes("first"))
    result = run_cli("score", folder, folder / "recordings.jsonl", *options)
    assert [json.loads(result.stdout)[mode]["exact"] for mode in ("next_step", "free_run")] == [0.5, 0.5]
    server.will(fails(500, "boom"))
    result = run_cli("score", folder, folder / "recordings.jsonl", *options, "--seed", 1)
    assert (result.returncode, "boom" in result.stderr, "Traceback" in result.stderr) == (3, True, False)


def test_a_code_block_with_no_json_in_it_is_retried_for_a_tool_that_returns_json(load, server):
    server.will(observes("```json\n\n```"), observes('{"id": "z"}'))
    sim = load(("get_note", {"id": "y"}, '{"id": "y"}')).start()
    assert sim.step("get_note", {"id": "z"}).text == '{"id": "z"}'
    assert "not valid JSON" in server.last_turn()
