"""ATIF and SWE-agent trajectories."""

import json
import runpy
from collections import Counter

import pytest
from support import ROOT, make_world, shared

import simlayer
from simlayer.formats.importer import import_logs
from simlayer.formats.swe_agent import parse_action
from simlayer.runtime.replay import Replayer
from simlayer.storage.episode_file import read_episodes


def imported(tmp_path, *logs):
    result = import_logs(logs, tmp_path / "episodes.jsonl")
    return list(read_episodes(tmp_path / "episodes.jsonl")), {item.reason: item.count for item in result.skipped}


@pytest.mark.parametrize(("folder", "domain"), [("atif", "swe"), ("atif-keystrokes", "terminal")])
def test_each_answered_call_of_the_real_atif_logs_is_a_step(tmp_path, folder, domain):
    logs = sorted(shared(f"data/{folder}").rglob("*.json"))
    expected = [
        (call["function_name"], call["arguments"], result["content"])
        for log in logs
        for turn in json.loads(log.read_text())["steps"]
        if not turn.get("is_copied_context")
        for call, result in zip(
            turn.get("tool_calls", []), turn.get("observation", {}).get("results", []), strict=False
        )
    ]
    episodes, _ = imported(tmp_path, *logs)
    assert [(s.tool, s.arguments, s.observation) for episode in episodes for s in episode.steps] == expected
    assert {episode.domain for episode in episodes} == {domain}


def test_each_action_of_the_real_swe_agent_logs_is_a_step(tmp_path):
    logs = sorted(shared("data/swe-agent").rglob("*.traj"))
    episodes, skipped = imported(tmp_path, *logs)
    expected = [[entry["observation"] for entry in json.loads(log.read_text())["trajectory"]] for log in logs]
    assert ([[step.observation for step in episode.steps] for episode in episodes], skipped) == (expected, {})
    assert Counter(step.tool for episode in episodes for step in episode.steps if step.is_error) == {"edit": 9}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("logs", "choose", "count"),
    [("atif/*/*.json", "chosen_in_atif", 23), ("swe-agent/*/*.traj", "chosen_in_swe_agent", 22)],
)
def test_lines_that_a_log_has_shown_read_back_right(tmp_path, logs, choose, count):
    selection = runpy.run_path(str(ROOT / "benchmarks" / "swe_selection.py"))
    world, right = simlayer.load(make_world(tmp_path / "world", "{format: 1, domain: swe}")), []
    for episode in imported(tmp_path, *sorted(shared("data").glob(logs)))[0]:
        replayer, chosen = Replayer(world, episode), list(selection[choose](episode.steps))
        for number, step in enumerate(episode.steps[: max(chosen, default=-1) + 1]):
            if number in chosen:
                texts = replayer.step(step).prediction.text, step.observation
                right.append(len(set(map(selection["visible"], texts))) == 1)
            else:
                replayer.follow(step)
    assert len(right) == count
    assert sum(right) >= 0.9 * count


def turn(calls, results, **more):
    listed = [{"tool_call_id": name, "function_name": tool, "arguments": given} for name, tool, given in calls]
    return {"step_id": 1, "source": "agent", "tool_calls": listed, "observation": {"results": results}, **more}


def test_atif_is_read_as_its_specification_allows(tmp_path):
    image = {"type": "image", "source": {"media_type": "image/png", "path": "images/1.png"}}
    keys = [(name, "bash_command", {"keystrokes": f"{name}\n"}) for name in ("ls", "pwd")]
    trajectory = {
        "schema_version": "ATIF-v1.7",
        "agent": {"name": "a", "tool_definitions": [{"type": "function", "function": {"name": "get"}}]},
        "steps": [
            {"step_id": 1, "source": "user", "message": [{"type": "text", "text": "Look"}]},
            turn(
                [("a", "get", {"n": 1}), ("b", "get", {"n": 2}), ("c", "get", {"n": 3})],
                [{"source_call_id": "b", "content": [{"type": "text", "text": "two"}, image]}, {"source_call_id": "a"}],
            ),
            turn([], [{"content": "a parser's complaint"}]),
            turn([("d", "get", {}), ("e", "get", {})], [{"content": "for both"}]),
            turn([("f", "get", {})], [{"content": "old"}], is_copied_context=True),
        ],
        "subagent_trajectories": [{"trajectory_id": "sub", "agent": {}, "steps": [turn(keys, [{"content": "$"}])]}],
    }
    (tmp_path / "log.json").write_text(json.dumps(trajectory))
    (main, sub), skipped = imported(tmp_path, tmp_path / "log.json")
    assert (main.domain, main.task, main.tools[0]["name"]) == ("mcp", "Look", "get")
    assert [(step.arguments, step.observation) for step in main.steps] == [({"n": 1}, ""), ({"n": 2}, "two")]
    assert main.steps[1].content[1]["uri"] == "images/1.png"
    assert (sub.id, sub.domain, sub.steps[0].arguments) == ("sub", "terminal", {"commands": [k[2] for k in keys]})
    assert sum(skipped.values()) == 5


@pytest.mark.parametrize(
    ("text", "tool", "arguments"),
    [
        ('open "a b.py" 7\n', "open", {"path": "a b.py", "line_number": 7}),
        ("edit 2:3\n  x\nend_of_edit\n", "edit", {"replacement_text": "  x", "start_line": 2, "end_line": 3}),
        ("edit 2:3\nend_of_edit", "edit", {"replacement_text": "", "start_line": 2, "end_line": 3}),
        ("edit 2:3\n\nend_of_edit", "edit", {"replacement_text": "\n", "start_line": 2, "end_line": 3}),
        ("edit 'a; b' 'c\nd'", "edit", {"search": "a; b", "replace": "c\nd"}),
        (
            "str_replace_editor view /a --view_range 1 -1",
            "str_replace_editor",
            {"command": "view", "path": "/a", "view_range": [1, -1]},
        ),
        ("open a.py && ls", "bash", {"command": "open a.py && ls"}),
        ("goto end", "bash", {"command": "goto end"}),
        ("create 'a", "bash", {"command": "create 'a"}),
    ],
)
def test_an_action_in_text_becomes_a_call(text, tool, arguments):
    assert (parse_action(text).tool, parse_action(text).arguments) == (tool, arguments)
