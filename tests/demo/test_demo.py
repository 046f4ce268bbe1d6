import json
import os
import site
import subprocess
import sys
from pathlib import Path

import pytest
from support import ROOT, missing, run_cli

import simlayer
from simlayer.demo.run import SHORT_RUN, run_demo
from simlayer.domains.mcp.environment import connect

SHIPPED = ROOT / "src/simlayer/demo"


def test_it_runs_from_a_wheel_outside_the_checkout(tmp_path):
    def run(*command):
        env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        return subprocess.check_output(command, cwd=tmp_path, env=env, text=True, timeout=300)

    run(sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", "dist", ROOT)
    run(sys.executable, "-m", "venv", "--without-pip", "env")
    python = tmp_path / "env/bin/python"
    run(sys.executable, "-m", "pip", "--python", python, "install", "--no-deps", "--no-index", *tmp_path.glob("dist/*"))
    # The dependencies are borrowed, to need no network. A borrowed folder's link to the checkout is not followed.
    packages = Path(run(python, "-c", "import site; print(site.getsitepackages()[0])").strip())
    (packages / "borrowed.pth").write_text("\n".join(site.getsitepackages()))
    assert run(python, "-c", "import simlayer; print(simlayer.__file__)").startswith(str(packages))

    command = tmp_path / "env/bin/simlayer"
    demo = json.loads(run(command, "demo", "--json"))
    assert demo["score"]["recorded_episodes"] == 0
    assert demo["score"]["free_run"]["exact"] > demo["score"]["baseline"]["exact"]
    assert len(simlayer.load(tmp_path / demo["world"]).tools) == 9
    assert json.loads(run(command, "new", "mcp", "-o", "starter", "--json"))["rules"] > 0


def test_a_second_run_leaves_the_first_ones_world_alone(tmp_path):
    edited = tmp_path / "simlayer-demo/world/world.yaml"
    edited.parent.mkdir(parents=True)
    edited.write_text("mine")
    with pytest.raises(simlayer.InputError, match="--force"):
        run_demo(tmp_path / "simlayer-demo")
    result = run_cli("demo", cwd=tmp_path)
    assert "simlayer play simlayer-demo-2/world" in result.stdout
    assert edited.read_text() == "mine"


def test_the_short_run_is_in_no_recording():
    recorded = {step.action.key for e in simlayer.read_episodes(SHIPPED / "train.jsonl") for step in e.steps}
    assert recorded.isdisjoint(call.key for call in SHORT_RUN)


@pytest.mark.parametrize("split", ["train", "test"])
def test_the_real_server_still_says_what_was_shipped(tmp_path, split):
    if not (server := ROOT / ".tools/mcp-npm/node_modules/.bin/mcp-server-memory").exists():
        missing("server-memory is not installed; run `make tools`")
    steps = simlayer.read_episodes(SHIPPED / f"{split}.jsonl")[0].steps
    with connect([server], env={"MEMORY_FILE_PATH": str(tmp_path / "graph.jsonl")}) as real:
        assert [real.step(step.tool, step.arguments) for step in steps] == [step.reply for step in steps]
