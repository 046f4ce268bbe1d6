"""Benchmark rows, and `simlayer bench` run in this process."""

import json

from support import write_lines
from typer.testing import CliRunner

from simlayer.cli import app


def row(action, truth="real", *, before=(), **fields):
    """`before` holds the earlier turns as (action, observation)."""
    turns = [*before, (action, truth)]
    prompts = [f"### Turn {n}\n**Action:**\n```\n{text}\n```" for n, (text, _) in enumerate(turns, 1)]
    return {
        "task": "mcp",
        "id": 7,
        "system_str": "You are a tool.",
        "prompt": prompts,
        "response": [f"**Environment Observation:**\n{text}" for _, text in turns],
        "current_prompt": prompts[-1],
        "turn_idx": len(turns),
        "total_turns": len(turns),
    } | fields


def data_in(folder, rows):
    (folder / "data").mkdir(exist_ok=True)
    write_lines(folder / "data" / "mcp_test.jsonl", rows)
    return folder / "data"


def lines_of(path):
    return [json.loads(line) for line in path.read_bytes().split(b"\n") if line]


def printed(*arguments):
    result = CliRunner().invoke(app, ["bench", *map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def bench(*arguments):
    return json.loads(printed(*arguments, "--json"))
