import json
import os
import socket
import subprocess
from pathlib import Path

import pytest
from mcp_programs import python_with
from task_worlds import ASKING, COPY, with_tasks

import simlayer

pytestmark = pytest.mark.slow

PROGRAM = Path(__file__).parent / "programs" / "inspect_evals.py"
TASKS = [
    COPY,
    ASKING,
    COPY | {"id": "half", "prompt": "Copy it badly."},
    {"id": "both", "prompt": "Set b and c.", "checks": ["state.items == {'a': '1', 'b': 2, 'c': 3}"]},
    {"id": "errors", "prompt": "Set z.", "checks": ["state.items.z == 'x' * 20000"]},
    {"id": "knows", "prompt": "Set b.", "user": {"knows": [{"say": "To 7."}]}, "checks": ["state.items.b == 7"]},
    *(
        {"id": name, "prompt": name, "checks": [{"answer_contains": "1"}]}
        for name in ("mixing", "cut", "looping", "musing")
    ),
]


REFUSING = [
    {"id": "idle", "prompt": "Do nothing.", "checks": [{"not_called": "draw"}]},
    {"id": "tried", "prompt": "Do not draw.", "checks": [{"not_called": "draw"}]},
    {"id": "order", "prompt": "Try twice.", "checks": ["pluck(calls, 'applied') == [false, true, true, false]"]},
]
BAD_DRAW = ["draw", {"label": 7}]


def setting(key, value):
    return ["set", {"key": key, "value": value}]


TURNS = {
    COPY["prompt"]: [[["get", {"key": "a"}]], [setting("b", "1")]],
    "Set b to my colour.\n\nThe store is open.": [[["ask_user", {"question": "Which?"}]]] * 2
    + [[setting("b", "blue")]],
    "Copy it badly.": [[setting("b", "wrong")]],
    "Set b and c.": [[setting("b", 2), setting("c", 3)]],
    "Set z.": [[["get", {"key": "z"}]], [setting("z", "x" * 20000)], [["get", {"key": "z"}]]],
    "Set b.": ["To what?", [setting("b", 7)]],
    "Set c.": [[["submit_answer", {"answer": "To what?"}]], [setting("c", 7)]],
    "mixing": [[["scramble", {}]], [["list", {}]]],
    "cut": ["It is 1, and..."],
    "looping": [[["list", {}]]] * 9,
    "musing": ["Is it 1? It is 1."] * 9,
    "Do nothing.": [],
    "Do not draw.": [[BAD_DRAW]],
    "Try twice.": [[BAD_DRAW], [["draw", {}]], [["draw", {}]], [BAD_DRAW]],
    "Draw.": [
        [
            [
                "draw",
                {
                    "shape": {"kind": "dot", "inner": {"kind": "dot"}},
                    "at": [1, "a"],
                    "x-1": None,
                    "note": None,
                    "label": "é",
                },
            ]
        ]
    ],
}

SHAPES = """
format: 1
domain: mcp
tools:
- name: draw
  inputSchema:
    type: object
    $defs:
      Shape: {type: object, properties: {kind: {const: dot}, inner: {$ref: '#/$defs/Shape'}}, required: [kind]}
    properties:
      shape: {allOf: [{$ref: '#/$defs/Shape'}]}
      at: {type: array, prefixItems: [{type: integer}], items: {type: string}}
      note: {type: string, nullable: true}
      any: true
      label: {type: string, pattern: '^\\p{L}+$', examples: [a]}
    patternProperties: {'^x-': {}}
    additionalProperties: false
rules:
- {tool: draw, text: Drawn}
"""


def run(*command, cwd):
    env = os.environ | {"SIMLAYER_MODEL_RETRIES": "0", "HOME": str(cwd), "INSPECT_TELEMETRY": ""}
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, cwd=cwd, env=env)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def logs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inspect")
    with_tasks(folder / "store", *TASKS)
    with_tasks(folder / "shapes", {"id": "draw", "prompt": "Draw.", "checks": [{"called": "draw"}]}, spec=SHAPES)
    with_tasks(folder / "refusing", *REFUSING, spec=SHAPES)
    knows = {"id": "knows", "prompt": "Set c.", "user": {"knows": [{"say": "To 7."}]}, "checks": ["state.items.c == 7"]}
    with_tasks(folder / "talk", knows)
    with socket.socket() as deaf:  # a model's server that is down
        deaf.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{deaf.getsockname()[1]}/v1"
        return json.loads(run(python_with("inspect"), PROGRAM, json.dumps(TURNS), url, cwd=folder))


def verdicts(log):
    """The distinct values, statuses and rewards of each sample's epochs."""
    return {
        name: {(s["value"], s["metadata"]["status"], s["metadata"]["reward"]) for e in epochs if (s := e["score"])}
        for name, epochs in log["samples"].items()
    }


PASSED, FAILED = {("C", "passed", 1)}, {("I", "failed", 0)}


def test_each_sample_gets_the_rollouts_verdict_and_reward(logs):
    assert verdicts(logs["plain"]) == {
        **dict.fromkeys(["copy", "asking", "both", "errors", "knows", "musing"], PASSED),
        "half": {("I", "failed", 0.5)},
        "mixing": {("I", "inconclusive", 0)},
        "cut": FAILED,
        "looping": FAILED,
    }
    metrics = logs["plain"]["metrics"]
    assert (metrics["accuracy"], metrics["reward"], metrics["unknown"]) == pytest.approx((0.6, 0.65, 0.1))


def test_the_log_says_why_an_episode_did_not_pass(logs):
    scores = {name: epochs[0]["score"] for name, epochs in logs["plain"]["samples"].items()}
    assert scores["mixing"]["reason"] == "inconclusive"
    assert "guessed" in scores["mixing"]["explanation"]
    assert "limit" in scores["looping"]["explanation"]
    assert [check["passed"] for check in scores["half"]["metadata"]["checks"]] == [False, True]


def test_a_saved_log_can_be_scored_again(logs):
    assert verdicts(logs["rescored"]) == verdicts(logs["plain"])


def test_an_error_reply_is_a_tool_error_and_a_long_reply_is_whole_and_epochs_share_no_state(logs):
    for epoch in logs["plain"]["samples"]["errors"]:
        assert epoch["replies"] == [["", "No key z"], ["OK", None], ["x" * 20000, None]]


def test_a_user_who_knows_more_replies_to_the_model(logs):
    assert logs["plain"]["samples"]["knows"][0]["said"] == ["Set b.", "To 7."]


def test_each_epochs_seed_aims_the_fault_anew(logs):
    epochs = logs["faults"]["samples"]["copy"]
    assert len({epoch["seed"] for epoch in epochs}) == 6
    hit = {tuple(error is not None for _, error in epoch["replies"]) for epoch in epochs}
    assert hit == {(True, False), (False, True)}
    assert all(len(epoch["score"]["metadata"]["fired_faults"]) == 1 for epoch in epochs)


def test_a_void_episode_is_an_error_with_no_score_and_the_other_samples_go_on(logs):
    (void,) = logs["void"]["samples"]["mixing"]
    assert "void (simulator)" in void["error"]
    assert void["replies"] == [["", "The episode is over."]]
    assert (logs["void"]["status"], verdicts(logs["void"])) == ("error", {"mixing": set(), "copy": PASSED})


def test_other_agents_and_solvers_work_and_a_thought_at_the_limit_is_no_answer(logs):
    assert verdicts(logs["react"]) == {"copy": PASSED, "musing": FAILED}
    assert verdicts(logs["generate"]) == {"copy": PASSED}


def test_the_react_agent_has_the_tools_and_hears_the_user_and_its_thought_is_no_answer(logs):
    assert verdicts(logs["own_react"]) == {"knows": PASSED}
    (sample,) = logs["own_react"]["samples"]["knows"]
    assert "The user replies: To 7." in sample["tool_errors"][0]
    assert sample["score"]["answer"] == "It is 1."


@pytest.mark.parametrize("solver", ["bare_react", "other_tools"])
def test_a_solver_that_hides_the_tools_gets_an_error_and_no_pass(logs, solver):
    (sample,) = logs[solver]["samples"]["idle"]
    assert (logs[solver]["status"], sample["score"]) == ("error", None)
    assert "none of the world's tools" in sample["error"]


@pytest.mark.parametrize("log", ["refused", "refused_rescored"])
def test_checks_see_a_call_that_inspect_refused_once_and_in_its_place(logs, log):
    assert verdicts(logs[log]) == {"idle": PASSED, "tried": FAILED, "order": PASSED}


def test_a_retried_sample_starts_afresh(logs):
    (sample,) = logs["retried"]["samples"]["errors"]
    assert (sample["retries"], sample["replies"][0], sample["score"]["value"]) == (1, ["", "No key z"], "C")


def test_a_solver_that_crashed_does_not_pass(logs):
    assert verdicts(logs["crashed"]) == {"copy": FAILED}


def test_calls_made_side_by_side_both_count(logs):
    assert verdicts(logs["side_by_side"]) == {"both": PASSED}


def test_a_schema_is_written_out_and_refuses_nothing_that_the_world_takes(logs):
    assert logs["schemas"]["samples"]["draw"][0]["replies"] == [["Drawn", None]]
    shape = logs["offered"]["draw"]["properties"]["shape"]
    assert (shape["properties"]["kind"], shape["required"]) == ({"enum": ["dot"]}, ["kind"])


def test_inspect_eval_runs_a_folder_of_worlds_by_name(tmp_path):
    (tmp_path / "worlds").mkdir()
    for name in ("a", "b"):
        with_tasks(tmp_path / "worlds" / name, COPY)
    (tmp_path / "silent.py").write_text(
        "from inspect_ai.solver import solver\n\n@solver\ndef silent():\n"
        "    async def solve(state, generate):\n        return state\n    return solve\n"
    )
    options = ["-T", "worlds=worlds", "-T", "faults=mild", "--solver", "silent.py", "--model", "mockllm/model"]
    inspect = Path(python_with("inspect")).with_name("inspect")
    run(inspect, "eval", "simlayer/worlds", *options, "--log-format", "json", "--display", "none", cwd=tmp_path)
    (log,) = [json.loads(file.read_text()) for file in (tmp_path / "logs").glob("*.json")]
    assert {each["id"]: each["scores"]["verdict"]["value"] for each in log["samples"]} == {"a/copy": "I", "b/copy": "I"}


def test_without_inspect_the_error_names_the_extra():
    with pytest.raises(simlayer.InputError, match=r"install simlayer\[inspect\]"):
        simlayer.adapters.inspect_task("world")
