"""Requests from a harness that shortens the history to fit its model's context."""

import hashlib

import pytest
from support import write_lines

from simlayer import read_episodes
from simlayer.formats.importer import import_logs


def turn(run, number, reply, call_id=None):
    call_id = call_id or "call_" + hashlib.sha256(f"{run}{number}".encode()).hexdigest()[:24]
    call = {"id": call_id, "type": "function", "function": {"name": "get", "arguments": f'{{"n": {number}}}'}}
    return [{"role": "assistant", "tool_calls": [call]}, {"role": "tool", "tool_call_id": call_id, "content": reply}]


def request(run, turns):
    return {"model": "m", "messages": [{"role": "user", "content": run}, *(m for each in turns for m in each)]}


def window(run, end):
    return [turn(run, n, f"{run}{n}") for n in range(max(0, end - 2), end)]


def masked(run, end):
    return [turn(run, n, f"{run}{n}" if n == end - 1 else "[omitted]") for n in range(end)]


def compacted_once(run, end):
    return [turn(run, n, f"{run}{n}") for n in range(0 if end < 3 else 1, end)]


def imported(tmp_path, requests):
    import_logs([write_lines(tmp_path / "log.jsonl", requests)], tmp_path / "out.jsonl")
    return [[step.observation for step in episode.steps] for episode in read_episodes(tmp_path / "out.jsonl")]


@pytest.mark.parametrize("history", [window, masked, compacted_once])
def test_each_step_is_imported_once_with_its_first_reply(tmp_path, history):
    requests = [request(run, history(run, end)) for end in range(6) for run in "ab"]
    assert imported(tmp_path, requests) == [[f"{run}{n}" for n in range(5)] for run in "ab"]


def test_an_id_that_is_only_counted_joins_nothing(tmp_path):
    requests = [request(run, [turn(run, 0, run, "functions.get_customer_details:0")]) for run in "ab"]
    assert imported(tmp_path, requests) == [["a"], ["b"]]
