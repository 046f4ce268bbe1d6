"""Logs that the frameworks themselves write, of a run in which a timeout leads to a second order."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from frameworks import framework_variables
from imported_episodes import calls, turns
from support import shared

from simlayer import read_episodes
from simlayer.formats.importer import import_logs


@pytest.fixture(scope="module")
def logs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("logs")
    command = [sys.executable, Path(__file__).parent / "programs/framework_logs.py", folder]
    done = subprocess.run(command, env=framework_variables("langgraph"), capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return folder


@pytest.mark.slow
def test_each_way_of_saving_a_run_gives_the_same_episode(logs, tmp_path):
    files = sorted(logs.iterdir())
    assert len(files) == 7
    for log in files:
        result = import_logs([log], tmp_path / "out", force=True)
        [episode] = read_episodes(tmp_path / "out")
        assert list(result.formats) == [log.name.split()[0]]
        assert calls(episode) == [
            ("stock", {"item": "ink"}, "no ink", False),
            ("stock", {"item": "glue"}, "no glue", False),
            ("order", {"item": "ink"}, "504 Gateway Timeout", True),
            ("order", {"item": "ink"}, '{"order": 2}', False),
        ], log.name
        said = [("user", "Yes.", 0), ("assistant", "Order ink?", 2), ("user", "Yes.", 2), ("assistant", "Ordered.", 4)]
        assert turns(episode) == said, log.name


def test_the_shared_examples_give_their_expected_steps(tmp_path):
    cases = sorted(shared("cases/logs").iterdir())
    assert cases
    for case in cases:
        import_logs([file for file in case.iterdir() if "expected" not in file.name], tmp_path / "out", force=True)
        [episode] = read_episodes(tmp_path / "out")
        expected = json.loads((case / "a.expected.json").read_text())
        assert [call[:3] for call in calls(episode)] == [
            (s["tool"], s["arguments"], s["observation"]) for s in expected
        ]
