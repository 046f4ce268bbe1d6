import json
import re
import shutil

import pytest
import yaml
from support import shared

import simlayer
from simlayer.core.errors import InputError
from simlayer.domains.gui.actions import gestures
from simlayer.domains.gui.tree import parse
from simlayer.formats.importer import import_logs


@pytest.fixture
def imported(tmp_path):
    def run(*logs, **options):
        result = import_logs(logs, tmp_path / "episodes.jsonl", force=True, **options)
        return result, list(simlayer.read_episodes(result.output))

    return run


def skipped(result):
    return {item.reason: item.count for item in result.skipped}


def acted_on(episode):
    """The element of each step that names one, on the screen before that step."""
    before = [episode.initial_observation, *(step.observation for step in episode.steps)]
    for text, step in zip(before, episode.steps, strict=False):
        if (target := gestures(step.action)[0].target) is not None:
            yield parse(text).nodes[parse(text).find(target)]


def test_autodroid_gives_a_step_for_each_record_that_another_follows(imported):
    folder = shared("data/android-autodroid")
    texts = [file.read_text() for file in folder.glob("*/utg.yaml")]
    result, episodes = imported(folder)
    assert result.formats == {"autodroid": 13}
    assert result.steps == sum(text.count("- Choice:") - 1 for text in texts)
    notes = next(episode for episode in episodes if episode.id == "notes-utg")
    assert next(acted_on(notes)).name == "Create a new note"
    assert "[3] CheckBox 'Text note', checked='true'" in notes.steps[0].observation
    assert "[3] CheckBox 'Text note', checked='false'" in notes.steps[1].observation
    steps = [step for episode in episodes for step in episode.steps]
    assert {step.tool for step in steps} == {"click", "input_text", "navigate_back"}
    assert sum(len(list(acted_on(e))) for e in episodes) == sum("index" in step.arguments for step in steps)


def test_autodroid_loses_no_element(imported):
    file = shared("data/android-autodroid/firefox/utg.yaml")
    records = yaml.safe_load(file.read_text())["records"]
    _, [episode] = imported(file)
    for record, step in zip(records[1:], episode.steps, strict=True):
        ids = re.findall(r"<\w+ id=(\d+)\b(?!>go back)", record["State"])
        assert [node.id for node in parse(step.observation).nodes[1:]] == ids


def test_droidbot_gives_a_step_for_each_action_between_saved_states(imported):
    folder = shared("data/android-droidbot")
    saved = {json.loads(file.read_text())["state_str"] for file in folder.glob("all_states/*")}
    events = [json.loads(file.read_text()) for file in sorted(folder.glob("events/*"))]
    usable = [
        event["event"]
        for event in events
        if {event["start_state"], event["stop_state"]} <= saved
        and event["event"]["event_type"] not in (None, "kill_app")
    ]
    result, episodes = imported(folder)
    assert result.steps == len(usable)
    assert result.steps + sum(skipped(result).values()) == len(events)
    elements = [node for episode in episodes for node in acted_on(episode)]
    assert [list(node.box[:2]) for node in elements] == [e["view"]["bounds"][0] for e in usable if "view" in e]


def test_a_tape_gives_a_step_for_each_page_after_the_first(imported):
    folder = shared("data/web-tapes")
    tapes = [json.loads(file.read_text())["steps"] for file in sorted(folder.iterdir())]
    result, episodes = imported(folder)
    for tape, episode in zip(tapes, episodes, strict=True):
        first, *pages = [entry for entry in tape if entry["kind"] == "page_observation"]
        assert episode.initial_observation == first["text"]
        assert episode.task == next(entry["task"] for entry in tape if entry["kind"] == "task")
        for page, step in zip(pages, episode.steps, strict=True):
            assert step.observation.endswith(page["text"])
            assert step.is_error == ("error" in page)
            assert gestures(step.action)[0].target
    assert not result.skipped


def test_a_folder_is_searched_for_logs_and_the_rest_is_counted(imported, tmp_path):
    logs = tmp_path / "logs"
    shutil.copytree(shared("data/android-droidbot"), logs / "run 1")
    tape = shutil.copy(next(shared("data/web-tapes").glob("task9*")), logs)
    (logs / "screen.png").write_bytes(b"\x89PNG\xff\x00")
    (logs / "loop").symlink_to(logs)
    result, _ = imported(logs, tape)
    assert result.formats == {"droidbot": 1, "tapeagents": 1}
    assert skipped(result)["files with no tool calls in a known format"] == 1
    assert imported(logs, format="tapeagents")[0].formats == {"tapeagents": 1}


def test_a_folder_without_logs_is_refused(imported, tmp_path):
    with pytest.raises(InputError, match="holds no log"):
        imported(tmp_path)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"events/event_1.json": '{"event": 3}', "states/state_1.json": '{"state_str": "a", "views": []}'}, "event_1"),
        ({"events/event_1.json": "{}", "states/state_1.json": "{"}, "state_1.json:1: not valid JSON"),
        ({"utg.yaml": "records:\n- Choice: one\n  State: ''\n"}, r"utg.yaml: not a log of AutoDroid.*Choice"),
    ],
)
def test_a_damaged_log_is_named(imported, tmp_path, files, message):
    for name, text in files.items():
        (tmp_path / "log" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "log" / name).write_text(text)
    with pytest.raises(InputError, match=message):
        imported(tmp_path / "log")
