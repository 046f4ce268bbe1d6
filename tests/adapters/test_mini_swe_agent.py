import json
import os
import subprocess
import sys

import pytest
from support import KEY_VALUE, ROOT, make_world, missing
from swe_worlds import FILES, swe_world

import simlayer
from simlayer.adapters import MiniSweAgentEnvironment

AGENT = """
import json, sys, yaml
from minisweagent import package_dir
from minisweagent.agents.default import DefaultAgent
from minisweagent.environments import get_environment
from minisweagent.models.test_models import DeterministicModel, make_output

config = yaml.safe_load((package_dir / "config" / "default.yaml").read_text())
own = {"environment_class": "simlayer.adapters.MiniSweAgentEnvironment", "world": sys.argv[1]}
model = DeterministicModel(outputs=[make_output("", [{"command": command}], cost=0) for command in sys.argv[2:]])
agent = DefaultAgent(model, get_environment(config["environment"] | own), **config["agent"])
agent.run("Fix add")
print(json.dumps(agent.serialize()))
"""


def test_the_real_agent_fixes_a_bug_and_submits_the_patch(tmp_path):
    if not (package := ROOT / ".tools" / "mini-swe-agent").exists():
        missing("mini-swe-agent is not installed; run tests/setup/programs.sh")
    swe_world(tmp_path, FILES, [[("bash", {"command": "pytest"}, "1 failed\n", {"is_error": True})]])
    commands = ["pytest", "cd tests && ls nope", "sed -i 's/a - b/a + b/' calc.py"]
    commands.append("echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT && git add -A && git diff --cached")
    settings = {"PYTHONPATH": str(package), "MSWEA_SILENT_STARTUP": "1", "MSWEA_GLOBAL_CONFIG_DIR": str(tmp_path)}
    run = [sys.executable, "-c", AGENT, str(tmp_path / "world0"), *commands]
    done = subprocess.run(run, env=os.environ | settings, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    trajectory = json.loads(done.stdout)
    info, replies = trajectory["info"], [message["content"] for message in trajectory["messages"][3:-1:2]]
    assert replies[0] == "<returncode>1</returncode>\n<output>\n1 failed\n</output>"
    assert replies[1].startswith("<returncode>2</returncode>\n<output>\nls: cannot access")
    assert (info["exit_status"], info["sources"]) == ("Submitted", ["recording", "rule", "rule", "rule"])
    assert "-    return a - b\n+    return a + b\n" in info["submission"]


def test_it_needs_no_package_until_the_agent_submits_and_takes_claude_codes_shell(tmp_path):
    tools = [{"name": "Bash", "inputSchema": {"type": "object"}}]
    environment = MiniSweAgentEnvironment(world=swe_world(tmp_path, tools=tools), timeout=30)
    assert environment.execute({"command": "echo a; (exit 3)"}) == {
        "output": "a\n",
        "returncode": 3,
        "exception_info": "",
    }
    assert environment.execute({"command": "true"})["output"] == ""


def test_bad_settings_are_refused(tmp_path):
    with pytest.raises(simlayer.InputError, match="needs `world`"):
        MiniSweAgentEnvironment()
    with pytest.raises(simlayer.InputError, match="no `bash` tool"):
        MiniSweAgentEnvironment(world=make_world(tmp_path / "mcp", KEY_VALUE))
    with pytest.raises(simlayer.InputError, match="seed"):
        MiniSweAgentEnvironment(world=swe_world(tmp_path), seed="x")
