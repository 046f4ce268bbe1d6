import json

import pytest
from support import run_cli, write_lines

pytestmark = pytest.mark.slow

CHAT = [
    {"role": "assistant", "tool_calls": [{"id": id, "function": {"name": "get", "arguments": "{}"}} for id in "12"]},
    {"role": "tool", "tool_call_id": "1", "content": "A"},
]


def test_it_reports_what_it_took_and_left_and_overwrites_only_by_force(tmp_path):
    logs = write_lines(tmp_path / "a.jsonl", [CHAT, CHAT]), write_lines(tmp_path / "other.json", [{"a": 1}])
    output = tmp_path / "out.jsonl"
    output.write_text("mine")
    refused = run_cli("import", *logs, "-o", output)
    assert (refused.returncode, "--force" in refused.stderr, output.read_text()) == (2, True, "mine")
    printed = run_cli("import", *logs, "-o", output, "--force").stdout
    assert "2 steps in 2 episodes" in printed
    assert "calls with no reply" in printed
    result = json.loads(run_cli("import", *logs, "-o", output, "--force", "--json").stdout)
    assert [(item["count"], item["first"]) for item in result["skipped"]] == [(2, f"{logs[0]}:1"), (1, f"{logs[1]}:1")]


def test_a_missing_log_is_one_line(tmp_path):
    result = run_cli("import", "gone.json", "-o", "out.jsonl", cwd=tmp_path)
    assert (result.returncode, result.stderr) == (2, "simlayer: gone.json: cannot read it: No such file or directory\n")
