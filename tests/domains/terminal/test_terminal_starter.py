import io
import json
from random import Random

import pytest
from support import shared
from terminals import bash, real_terminal

import simlayer
from simlayer.cli.player import Player
from simlayer.core.records import Episode, Step
from simlayer.domains.starter import StarterOptions
from simlayer.domains.terminal.explore_policy import random_action
from simlayer.formats.importer import import_logs
from simlayer.learn.new_world import new_world

SOLUTIONS = {
    "count-errors": "cat logs/* | grep -c ERROR",
    "change-port": "sed -i.bak s/8080/9090/ config/app.conf",
    "sum-orders": "awk -F, '{s += $3} END {print s}' data/orders.csv > total.txt",
    "fix-script": "sed -i s/order.csv/orders.csv/ report.sh; chmod +x report.sh",
    "write-note": "mkdir /tmp/review; echo reviewed > /tmp/review/status.txt",
    "back-up": "cp 'my notes.txt' /tmp/backup",
}


def started(tmp_path, **options):
    new_world("terminal", tmp_path / "world", StarterOptions(**options))
    return simlayer.load(tmp_path / "world")


@pytest.mark.parametrize("own", [False, True])
def test_each_task_fails_untouched_and_passes_when_solved(tmp_path, own):
    (folder := tmp_path / "mine").mkdir()
    (folder / "my notes.txt").write_text("text\n")
    world = started(tmp_path, directory=folder if own else None)
    assert len(world.tasks) == (2 if own else 4)
    for task in world.tasks:
        sim = world.start(task=task)
        assert sim.grade("").status == "failed", task
        assert sim.grade(bash(sim, SOLUTIONS[task]).text).status == "passed", task


def test_play_takes_bare_commands_of_several_lines(tmp_path, monkeypatch, capsys):
    script = b"cat > s.sh <<E\n  echo hi\n\nE\nbash s.sh\nbash wc -l s.sh\n:undo\n{ pwd; }\n"
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(script)))
    Player(started(tmp_path).start(), as_json=True).run()
    shown = [json.loads(line)["observation"] for line in capsys.readouterr().out.splitlines()]
    assert shown == ["", "hi\n", "2 s.sh\n", "/project\n"]


def test_wandering_builds_on_its_own_files_and_sometimes_fails():
    random, steps = Random(1), []
    with real_terminal(state=None) as real:
        for _ in range(40):
            action = random_action(random, Episode(id="e", domain="terminal", steps=steps, **real.episode_fields))
            steps.append(Step.of(action, real.step(action.tool, action.arguments)))
    assert 0 < sum(step.is_error for step in steps) < 20
    assert any(step.arguments["command"].startswith(("cat", "head", "wc")) and not step.is_error for step in steps)


def test_intercode_logs_keep_every_step(tmp_path):
    logs = sorted(shared("data/intercode").iterdir())
    turns = [task["turn_history"] for log in logs for task in json.loads(log.read_text()).values()]
    expected = [
        row for turn in turns for row in zip(turn["actions"], turn["observations"], turn["valid_action"], strict=True)
    ]
    import_logs(logs, tmp_path / "e.jsonl")
    steps = [step for episode in simlayer.read_episodes(tmp_path / "e.jsonl") for step in episode.steps]
    assert [(step.arguments["command"], step.observation, not step.is_error) for step in steps] == expected
