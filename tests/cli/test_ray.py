"""`test`, `explore` and `invent` on a real Ray cluster, against the same commands without one.

Starting Ray asks cloud providers' metadata addresses where it is, so it runs in a sandbox with only loopback.
"""

import json
import os
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest
from agent_testing import RETRYING, function_in, world_in
from msgspec.structs import replace
from python_worlds import write_python_world
from support import KEY_VALUE, episode, make_world, missing

import simlayer

pytestmark = pytest.mark.slow

SCRIPT = r"""
set -e
ray get-auth-token --generate >/dev/null
ray start --head --port 6399 --num-cpus 2 --include-dashboard false --disable-usage-stats \
    --object-store-memory 80000000 --temp-dir /tmp/ray >&2
for how in plain ray; do
    if [ $how = ray ]; then on="--ray 127.0.0.1:6399"; touch armed; else on=; fi
    simlayer test world --agent "$AGENT" \
        --faults error,lost_reply --seeds 3 --trials 1 --min 0 -o $how/report --json $on >$how.json
    simlayer explore --world world --faults mild --episodes 12 --steps 6 -o $how/episodes.jsonl $on
    simlayer invent search --count 3 --tasks 2 -o $how/invented $on
    simlayer invent variants recorded --count 120 -o $how/variants $on
    simlayer test python --agent "$AGENT" --faults clean --seeds 2 --trials 1 -o $how/python $on >&2
done
simlayer explore --world world --faults mild --episodes 12 --steps 6 -o local.jsonl --jobs 2
simlayer invent variants recorded --count 120 -o local/variants --jobs 2
simlayer explore --world nowhere -o none.jsonl --ray 127.0.0.1:6399 2>bad-input || echo $? >>bad-input
simlayer explore --world world -o none.jsonl --ray 127.0.0.1:6398 2>no-cluster || echo $? >>no-cluster
"""

# The agent's grandparent is the Ray worker. It is killed once, in the middle of a run.
KILLING = """
    if env.seed == 1 and os.path.exists("armed"):
        env.step("list")
        try:
            os.rename("armed", "killed")
        except OSError:
            pass
        else:
            os.kill(int(open(f"/proc/{os.getppid()}/stat").read().split()[3]), 9)
            time.sleep(60)
"""

PYTHON = """
simlayer.tool("list")(lambda ctx, args: ctx.state)
simlayer.tool("set")(lambda ctx, args: ctx.state.update({args["key"]: args["value"]}) or "OK")
simlayer.check("stored")(lambda episode: episode.state == {"b": "2"})
"""


@pytest.fixture(scope="module")
def done(tmp_path_factory):
    if not find_spec("ray"):
        missing("the `ray` extra is not installed")
    if not shutil.which("bwrap"):
        missing("bubblewrap is not installed")
    folder = tmp_path_factory.mktemp("ray")
    world_in(folder)
    stored = [episode(n, *(("set", {"key": f"k{n}{c}", "value": f"v{n}{c}"}, "OK") for c in "abc")) for n in range(10)]
    make_world(folder / "recorded", KEY_VALUE, recordings=stored)
    task = {"id": "store", "prompt": "Set b to 2", "checks": [{"code": "stored"}]}
    write_python_world(folder / "python", PYTHON, ("list", "set"), {}, tasks=[task])
    env = os.environ | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "AGENT": function_in(folder, KILLING + RETRYING),
        "HOME": str(folder),
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on any system, this keeps it to loopback
    }
    (folder / "temp").mkdir()
    apart = ["--unshare-net", "--unshare-pid", "--die-with-parent", "--dev-bind", "/", "/", "--proc", "/proc"]
    command = ["bwrap", *apart, "--bind", folder / "temp", "/tmp/ray", "bash", "-c", SCRIPT]
    result = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True, timeout=400)
    assert result.returncode == 0, result.stderr[-3000:]
    return folder


def test_a_test_has_the_same_runs_once_each_although_a_worker_was_killed(done):
    assert (done / "killed").exists()
    plain, ray = (json.loads((done / f"{how}.json").read_text()) for how in ("plain", "ray"))
    assert [run | {"seconds": 0} for run in ray["runs"]] == [run | {"seconds": 0} for run in plain["runs"]]
    assert {run["status"] for run in ray["runs"]} == {"passed", "failed"}
    assert (ray["table"], len(ray["runs"])) == (plain["table"], 9)
    rows = map(json.loads, (done / "ray/report/runs.jsonl").read_text().splitlines())
    keys = [row["key"] for row in rows if "run" in row]
    assert len(keys) == len(set(keys))


def test_a_world_in_python_runs_in_each_workers_sandbox(done):
    assert [run["status"] for run in json.loads((done / "ray/python/report.json").read_text())["runs"]] == [
        "passed"
    ] * 2


def test_exploring_gives_the_same_episodes_in_the_same_order(done):
    plain, ray, local = (
        [replace(episode, id="") for episode in simlayer.read_episodes(done / name)]
        for name in ("plain/episodes.jsonl", "ray/episodes.jsonl", "local.jsonl")
    )
    assert len(plain) == 12
    assert plain == ray == local


def test_invented_worlds_are_the_same_to_the_byte(done):
    plain, ray = (
        {path.relative_to(done / how): path.read_bytes() for path in (done / how).glob("invented/*/*")}
        for how in ("plain", "ray")
    )
    assert len(plain) > 3
    assert plain == ray


def test_variants_are_the_same_to_the_byte(done):
    plain, ray, local = (
        b"".join((done / how / "variants" / part / "tasks.jsonl").read_bytes() for part in ("train", "test"))
        for how in ("plain", "ray", "local")
    )
    assert plain.count(b"\n") == 120
    assert plain == ray == local


def test_bad_input_and_a_missing_cluster_get_one_message(done):
    for name, message in (("bad-input", "nowhere"), ("no-cluster", "no Ray cluster answers")):
        said, status = (done / name).read_text().splitlines()
        assert (message in said, status) == (True, "2")
