"""The example runs as its docstring says, with the real framework. Only the agent's own model is scripted."""

import json
import os
import subprocess
from contextlib import ExitStack

import pytest
from models.scripted import own_settings, says, server  # noqa: F401
from serving import http_server
from support import ROOT, missing, run_cli

import simlayer

pytestmark = pytest.mark.slow

EXAMPLE = ROOT / "examples" / "openai_agents"
HOME = ROOT / ".tools" / "openai-agents"


def uses(tool):
    function = {"name": tool, "arguments": '{"id": "A-17"}'}
    return says(None, "tool_calls", tool_calls=[{"id": tool, "type": "function", "function": function}])


@pytest.mark.parametrize("transport", ["stdio", "http"])
def test_an_agent_refunds_on_one_server_and_sees_it_on_another(server, tmp_path, transport):  # noqa: F811
    if not (HOME / ".pins").exists():
        missing("openai-agents is not installed; run tests/setup/programs.sh")
    server.will(uses("refund"), uses("get_order"), lambda request: json.dumps(request["messages"][-1]["content"]))
    log, config = tmp_path / "served.jsonl", tmp_path / "mcp.json"
    with ExitStack() as stack:
        if transport == "stdio":
            config.write_text(run_cli("serve", EXAMPLE / "world", "--print-config", "--log", log).stdout)
        else:
            config.write_text(json.dumps(stack.enter_context(http_server(EXAMPLE / "world", "--log", log))))
        command = [HOME / "bin" / "python", EXAMPLE / "agent.py", config, "Refund order A-17.", "--model", "m"]
        environment = os.environ | {"OPENAI_API_KEY": "none", "OPENAI_BASE_URL": server.url}
        done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=240, check=False)
    assert done.returncode == 0, done.stderr
    assert "refunded" in done.stdout
    (served,) = simlayer.read_episodes(log)
    assert [step.action.tool_id for step in served.steps] == ["billing/refund", "shop/get_order"]
