"""From a server with random ids and a clock, through `learn`, to `score`."""

import json
import random
import uuid
from datetime import UTC, datetime, timedelta

import pytest
from support import episode, run_cli, write_lines

import simlayer
from simlayer import Episode
from simlayer.fidelity.score.scoring import read_real_episodes, score
from simlayer.learn.holdout import Holdout
from simlayer.learn.learner import learn_folder
from simlayer.learn.rule_search import find_rules
from simlayer.storage.document import Document

NOTES = """
format: 1
domain: mcp
defaults: {notes: {}}
tools: [{name: add_note}, {name: get_note}]
rules:
- tool: add_note
  let:
    note: {id: "${uuid(noise)}", title: "${args.title}", created: "${time(now, '%Y-%m-%dT%H:%M:%SZ')}"}
  change: [{set: "state.notes[note.id]", value: "${note}"}]
  json: ${note}
- {tool: get_note, when: args.id in state.notes, json: "${state.notes[args.id]}"}
- {tool: get_note, text: No such note, is_error: true}
"""
RESTAMPED = """{id: "${args.id}", title: "${state.notes[args.id].title}", created: "${time(now, '%FT%TZ')}"}"""


def recorded(numbers):
    rows = []
    for number in numbers:
        draw, steps = random.Random(number), []
        for minute in range(2):
            created = datetime(2030, 1, 1, tzinfo=UTC) + timedelta(seconds=61.017 * (2 * number + minute + 1))
            note = {"id": str(uuid.UUID(int=draw.getrandbits(128))), "title": f"t{draw.randrange(99)}"}
            text = json.dumps(note | {"created": created.isoformat().replace("+00:00", "Z")})
            steps += [("add_note", {"title": note["title"]}, text), ("get_note", {"id": note["id"]}, text)]
        rows.append(episode(number, *steps, ("get_note", {"id": f"x{number}"}, "No such note", {"is_error": True})))
    return rows


def scored(folder, **options):
    return score(simlayer.load(folder), [Episode.from_json(row) for row in recorded(range(10, 13))], **options)


def learned(tmp_path, numbers, **options):
    return learn_folder([write_lines(tmp_path / "log.jsonl", recorded(numbers))], tmp_path / "w", force=True, **options)


def edit(tmp_path, old, new):
    file = tmp_path / "w/world.yaml"
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new, 1))


def test_a_world_that_is_right_apart_from_ids_and_times_matches_in_full(write_world):
    result = scored(write_world(NOTES, recordings=recorded(range(3))))
    assert (result.free_run.match, result.next_step.match, result.free_run.exact) == (1, 1, 0.2)
    assert result.free_run.calibration_error == 0
    assert result.baseline.match < 0.5


@pytest.mark.parametrize(
    ("old", "new", "field"),
    [
        (", is_error: true", "", "is_error"),
        ("uuid(noise)", "uuid('same')", "id"),
        ('"${state.notes[args.id]}"', RESTAMPED, "created"),
        ("rules:", "generated: {}\nrules:", "id"),
    ],
)
def test_a_wrong_world_does_not(write_world, old, new, field):
    run = scored(write_world(NOTES.replace(old, new), recordings=recorded(range(3)))).free_run
    assert run.match < 1
    assert field in [miss.difference.field for miss in run.misses]


def test_one_tool_is_scored_with_the_other_calls_still_made(write_world):
    folder = write_world(NOTES, recordings=recorded(range(3)))
    result = scored(folder, tools=["get_note"])
    assert (result.steps, list(result.free_run.tools), result.free_run.match) == (9, ["get_note"], 1)
    with pytest.raises(simlayer.InputError, match="did you mean 'get_note'"):
        scored(folder, tools=["get_notes"])


def test_a_given_state_is_for_the_episodes_without_one(write_world, tmp_path):
    step = "get_note", {"id": "a"}
    rows = episode(1, (*step, "1")), episode(2, (*step, "2"), state={"notes": {"a": 2}})
    log, state = write_lines(tmp_path / "log.jsonl", rows), write_lines(tmp_path / "s.json", [{"notes": {"a": 1}}])
    world = simlayer.load(write_world(NOTES))
    assert [score(world, read_real_episodes([log], given)).free_run.match for given in (None, state)] == [0.5, 1]


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("generated: {a: {kind: id, form: '('}}", "not a regular expression"),
        ("generated: {a: {kind: id, tool: get_notes, form: x}}", "did you mean 'get_note'"),
        ("unordered: [{tool: get_notes}]", "did you mean 'get_note'"),
    ],
)
def test_a_bad_entry_is_refused_with_its_line(write_world, entry, message):
    with pytest.raises(simlayer.InputError, match=rf"world.yaml:\d+: .*{message}"):
        simlayer.load(write_world(NOTES + entry))


@pytest.mark.slow
def test_learn_writes_the_generated_values_and_keeps_a_persons_edits(tmp_path):
    def generated():
        return Document(tmp_path / "w/world.yaml").data["generated"]

    assert learned(tmp_path, range(4)).tools[0].explained == 1
    assert {name: entry["kind"] for name, entry in generated().items()} == {"created": "time", "uuid": "id"}
    assert simlayer.load(tmp_path / "w").spec.format == 2
    edit(
        tmp_path, f"  uuid:\n    kind: id\n    form: '{generated()['uuid']['form']}'", "  mine: {kind: size, form: KB}"
    )
    edit(tmp_path, "field: created", "field: made")
    expected = generated()
    for numbers in ([4], [5]):
        learned(tmp_path, numbers)
        assert generated() == expected


def test_starting_over_infers_again_unless_a_person_said_that_nothing_is_generated(tmp_path):
    def generated_after_starting_over():
        learned(tmp_path, range(2), fresh=True)
        return list(simlayer.load(tmp_path / "w").spec.generated)

    assert generated_after_starting_over() == generated_after_starting_over() == ["created", "uuid"]
    edit(tmp_path, "\ngenerated:", "\ngenerated: {}\nx_generated:")
    assert generated_after_starting_over() == []


def test_a_world_says_format_2_only_while_it_needs_it(tmp_path):
    def format_after_learning():
        log = write_lines(tmp_path / "log.jsonl", [episode(1, ("ping", {}, "pong"))])
        learn_folder([log], tmp_path / "w", force=True)
        return Document(tmp_path / "w/world.yaml").data["format"]

    assert format_after_learning() == 1
    for entry in (
        "generated: {}",
        "unordered: [{tool: ping}]",
        "tasks: [{id: t, prompt: p, checks: [{answer_gives: x}]}]",
    ):
        edit(tmp_path, "domain: mcp\n", f"domain: mcp\n{entry}\n")
        assert format_after_learning() == 2
        edit(tmp_path, f"{entry}\n", "")
        assert format_after_learning() == 1


def test_a_holdout_is_unseen_by_the_trial_world_and_part_of_the_written_one(tmp_path):
    def parts(world, episodes):
        return [[episode.id for episode in part] for part in (world.recordings.episodes, episodes)]

    holdout = Holdout(0.5, parts)
    with pytest.raises(simlayer.InputError, match="at least two"):
        learned(tmp_path, [0], holdout=holdout)
    assert learned(tmp_path, range(2), holdout=holdout).holdout == [["0"], ["1"]]
    assert learned(tmp_path, range(4), holdout=holdout).holdout == [["0", "1", "2"], ["3"]]
    assert len(simlayer.load(tmp_path / "w").recordings.episodes) == 4
    with pytest.raises(simlayer.InputError, match="has not learned from"):
        learned(tmp_path, range(4), holdout=holdout)


def test_the_written_world_is_no_worse_than_the_one_that_a_holdout_scored(tmp_path, monkeypatch):
    def search_that_fails_on_all_episodes(contents, episodes, *rest):
        backed = find_rules(contents, episodes, *rest)
        if len(episodes) == 8:
            contents.spec.rules = []
        return backed

    monkeypatch.setattr("simlayer.learn.pipeline.find_rules", search_that_fails_on_all_episodes)
    summary = learned(tmp_path, range(8), holdout=Holdout(0.25, lambda *_: None))
    assert [tool.explained for tool in summary.tools] == [1, 1]


@pytest.mark.slow
def test_the_commands_report_and_gate_on_match(tmp_path, write_world):
    log = write_lines(tmp_path / "log.jsonl", recorded(range(4)))
    report = json.loads(run_cli("learn", log, "-o", tmp_path / "w", "--holdout", "25%", "--json").stdout)
    assert (report["episodes"], report["holdout"]["episodes"], report["holdout"]["held_out"]) == (4, 1, True)
    folder = write_world(NOTES.replace(", is_error: true", ""), recordings=recorded(range(5, 8)))
    assert run_cli("score", folder, log, "--min", 1, "--tool", "add_note").returncode == 0
    failed = run_cli("score", folder, log, "--min", 1)
    assert failed.returncode == 1
    assert "first difference, at is_error: real true, simulated false" in failed.stdout


@pytest.mark.parametrize(
    ("reply", "expected"),
    [('{"id": "G10", "name": "Ana Moor"}', None), ("Guest G10: Ana Moor", None), ("Paged G10.", "Paged G99.")],
)
def test_one_record_is_not_shown_under_another_id(tmp_path, reply, expected):
    learn_folder([write_lines(tmp_path / "log.jsonl", [episode(1, ("get", {"id": "G10"}, reply))])], tmp_path / "w")
    sim = simlayer.load(tmp_path / "w").start()
    assert sim.step("get", {"id": "G10"}).text == reply
    other = sim.step("get", {"id": "G99"})
    assert (other.text if other.source == "rule" else None) == expected
