import json
import socket

import pytest
from support import KEY_VALUE, episode, run_cli, write_lines

pytestmark = pytest.mark.slow

A = {"key": "a"}


@pytest.fixture
def inputs(write_world, tmp_path):
    """Next step is 3 of 4, and free run 2 of 4."""
    surprise = ("get", A, "\x1b[2Jnew")
    rows = [episode("right", ("get", A, "1"), ("get", A, "1")), episode("wrong", surprise, surprise)]
    return write_world(KEY_VALUE, state={"items": {"a": "1"}}), write_lines(tmp_path / "test.jsonl", rows)


def test_the_report_shows_figures_and_misses_as_inert_text(inputs):
    result = run_cli("score", *inputs)
    assert result.returncode == 0
    for part in ("75.0%", "50.0%", "stateless baseline", "By source", "calibration error", "- \\x1b[2Jnew\n+ 1"):
        assert part in result.stdout
    assert "\x1b" not in result.stdout


@pytest.mark.parametrize(
    ("options", "status"),
    [
        ("--min 0.5", 0),
        ("--min 51%", 1),
        ("--min 75 --mode next-step", 0),
        ("--min 1 --limit 1", 0),
        ("--min 0.1 --answer-with guess", 1),
    ],
)
def test_min_is_a_gate_on_every_mode_that_ran(inputs, options, status):
    result = run_cli("score", *inputs, "--json", *options.split())
    assert (result.returncode, json.loads(result.stdout)["passed"]) == (status, not status)
    assert ("below the minimum" in result.stderr) == bool(status)


@pytest.mark.parametrize("minimum", ["1.5", "nan"])
def test_a_minimum_that_is_no_share_is_refused(inputs, minimum):
    result = run_cli("score", *inputs, "--min", minimum)
    assert (result.returncode, "--min takes" in result.stderr) == (2, True)


def test_episodes_with_no_truth_are_refused(inputs):
    write_lines(inputs[1], [episode("e", ("get", A, "1", {"source": "rule"}))])
    result = run_cli("score", *inputs)
    assert (result.returncode, "test.jsonl: no real, unfaulted step" in result.stderr) == (2, True)


def test_a_model_server_that_refuses_ends_the_run_with_status_3(inputs):
    with socket.socket() as held:  # bound and not listening, so it refuses and nothing else can take the port
        held.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{held.getsockname()[1]}/v1"
        result = run_cli("score", *inputs, "--model", "m", "--base-url", url, "--answer-with", "model")
    assert (result.returncode, result.stdout) == (3, "")
    assert "Traceback" not in result.stderr


def test_a_gate_rests_on_episodes_that_the_world_has_not_seen(write_world, tmp_path):
    own = [episode(n, ("scramble", {"n": n}, f"reply {n * 7}")) for n in range(19)]
    world, copies = write_world(KEY_VALUE, recordings=own), [row | {"id": f"copy {row['id']}"} for row in own]
    result = run_cli("score", world, write_lines(tmp_path / "copies.jsonl", copies), "--min", "90%")
    assert (result.returncode, "none is left to test the minimum on" in result.stderr) == (2, True)
    mixed = write_lines(tmp_path / "mixed.jsonl", [*copies, episode("new", ("scramble", {"n": 50}, "unforeseen"))])
    assert run_cli("score", world, mixed, "--min", "90%").returncode == 1
