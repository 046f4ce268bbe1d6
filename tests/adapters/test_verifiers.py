import json
import os
import subprocess
from pathlib import Path

import pytest
from mcp_programs import python_with
from models.scripted import fails
from task_worlds import ASKING, COPY, with_tasks

pytestmark = pytest.mark.slow

PROGRAM = Path(__file__).parent / "programs" / "verifiers_rollouts.py"
MIXING = {"id": "mixing", "prompt": "Mix it.", "checks": [{"answer_contains": "1"}]}
CUT = {"id": "cut", "prompt": "Run on.", "checks": [{"answer_contains": "1"}]}
BOTH = {"id": "both", "prompt": "Set b and c.", "checks": ["state.items == {'a': '1', 'b': 2, 'c': 3}"]}

# Each turn of the agent, by prompt. The calls of one turn are made together.
TURNS = {
    COPY["prompt"]: [[("get", {"key": "a"})], [("get", {"key": "a"})], [("set", {"key": "b", "value": "wrong"})]],
    "Set b to my colour.\n\nThe store is open.": [
        [("ask_user", {"question": "Which?"})],
        [("ask_user", {"question": "Sure?"})],
        [("set", {"key": "b", "value": "blue"})],
    ],
    BOTH["prompt"]: [[("set", {"key": "b", "value": 2}), ("set", {"key": "c", "value": 3})]],
    CUT["prompt"]: [],
    MIXING["prompt"]: [[("scramble", {})], [("list", {})]],
}


def prompt_of(request):
    return next(message["content"] for message in request["messages"] if message["role"] == "user")


def reply(request):
    if request["model"] == "world":
        return fails(503, "down")
    turn, turns = sum(message["role"] == "assistant" for message in request["messages"]), TURNS[prompt_of(request)]
    calls = [
        {
            "index": at,
            "id": f"c{turn}{at}",
            "type": "function",
            "function": {"name": name, "arguments": json.dumps(given)},
        }
        for at, (name, given) in enumerate(turns[turn] if turn < len(turns) else ())
    ]
    delta = {"role": "assistant"} | ({"tool_calls": calls} if calls else {"content": "It is 1."})
    ending = "length" if prompt_of(request) == CUT["prompt"] else "stop"
    choice = {"index": 0, "delta": delta, "finish_reason": "tool_calls" if calls else ending}
    chunk = {"id": "r", "object": "chat.completion.chunk", "created": 0, "model": "m", "choices": [choice]}
    return 200, f"data: {json.dumps(chunk)}\n\ndata: [DONE]\n\n".encode(), {"Content-Type": "text/event-stream"}


def test_verifiers_runs_and_scores_the_tasks(tmp_path, server):
    server.will(reply)
    with_tasks(tmp_path / "store", COPY, ASKING, BOTH, CUT, MIXING)
    taskset = {
        "worlds": ["store"],
        "faults": [{"kind": "error", "tools": ["get"], "at": [1]}],
        "world_model": "world",
        "world_base_url": server.url,
        "patience": 0,
    }
    env = os.environ | {"AGENT_KEY": "none", "SIMLAYER_MODEL_RETRIES": "0", "HOME": str(tmp_path)}
    command = [python_with("verifiers"), PROGRAM, server.url, json.dumps(taskset)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, cwd=tmp_path, env=env)
    assert done.returncode == 0, done.stderr
    seen = json.loads(done.stdout)
    assert {name: (each["reward"], each["errors"]) for name, each in seen.items() if name != "mixing"} == {
        "copy": (0.5, []),
        "asking": (1, []),
        "both": (1, []),
        "cut": (0, []),
    }
    assert "void (simulator)" in seen["mixing"]["errors"][0]

    last = {prompt_of(request): request for request in server.requests if request["model"] == "m"}
    replies = [message["content"] for message in last[COPY["prompt"]]["messages"] if message["role"] == "tool"]
    assert replies[1:] == ["1", "OK"]
    assert "error" in replies[0]
    offered = {tool["function"]["name"]: tool["function"]["parameters"] for tool in last[BOTH["prompt"]]["tools"]}
    assert list(offered) == ["get", "set", "delete", "list", "scramble"]
    assert offered["set"]["required"] == ["key", "value"]
    assert len(last[MIXING["prompt"]]["messages"]) == 2, "the agent was asked again after the simulator had failed"
