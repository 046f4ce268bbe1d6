import json
import os
import site
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import msgspec
import pytest
from mcp_programs import memory
from support import ROOT, missing

import simlayer
from simlayer.cli.commands.demo import _print_tour
from simlayer.demo import agents
from simlayer.demo.run import SHORT_RUN, Demo, run_demo
from simlayer.domains.mcp.environment import connect
from simlayer.tasks.calls import calls_of
from simlayer.tasks.context import CheckContext
from simlayer.tasks.grading import CheckResult

pytestmark = pytest.mark.slow

SHIPPED = ROOT / "src/simlayer/demo"


@pytest.fixture(scope="module")
def place(tmp_path_factory):
    """Where the demo runs, from a wheel and outside the checkout. An earlier demo's folder is already there."""
    tmp_path = tmp_path_factory.mktemp("demo")
    (tmp_path / "simlayer-demo/world").mkdir(parents=True)
    (tmp_path / "simlayer-demo/world/world.yaml").write_text("mine")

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

    (tmp_path / "demo.json").write_text(run(tmp_path / "env/bin/simlayer", "demo", "--json"))
    return tmp_path


@pytest.fixture(scope="module")
def demo(place):
    return msgspec.json.decode((place / "demo.json").read_bytes(), type=Demo)


def test_it_learns_a_world_that_beats_the_baseline(place, demo):
    assert demo.score.recorded_episodes == 0
    assert demo.score.free_run.exact >= 0.95 > demo.score.baseline.exact
    assert [step.source for step in demo.run] == ["rule"] * len(SHORT_RUN)
    assert len(simlayer.load(place / demo.world).tools) == 9


def test_the_wheel_has_the_starters_too(place):
    command = [place / "env/bin/simlayer", "new", "mcp", "-o", "starter", "--json"]
    assert json.loads(subprocess.check_output(command, cwd=place))["rules"] > 0


def test_a_second_run_leaves_the_first_ones_world_alone(place, demo, capsys):
    with pytest.raises(simlayer.InputError, match="--force"):
        run_demo(place / "simlayer-demo")
    assert (place / "simlayer-demo/world/world.yaml").read_text() == "mine"
    _print_tour(demo)
    printed = capsys.readouterr().out
    assert "simlayer play simlayer-demo-2/world" in printed
    assert (place / printed.split("step by step: ")[1].split()[0]).is_file()


def test_the_hasty_agent_passes_only_clean_and_the_careful_one_always(demo):
    hasty, careful = demo.tests["hasty"], demo.tests["careful"]
    assert hasty.conditions["clean"].passed == hasty.conditions["clean"].planned
    assert careful.total.passed == careful.total.planned
    for kind in ("lost_reply", "paginate"):
        assert hasty.conditions[kind].failed == hasty.conditions[kind].hit > 0
        assert careful.conditions[kind].hit > 0
    assert all(failure.shrunk and len(failure.faults) == 1 for failure in hasty.failures)
    assert any(failure.fired > 1 for failure in hasty.failures)


@pytest.mark.parametrize("kind", ["lost_reply", "paginate"])
def test_the_failures_reproduce_against_the_real_server(place, demo, tmp_path, kind):
    world = simlayer.load(place / demo.world)
    failures = [failure for failure in demo.tests["hasty"].failures if failure.condition == kind]
    assert len(failures) == 2
    for failure in failures:
        grade, steps, answer = on_the_real_server(agents.hasty, world, failure, place, tmp_path)
        assert {check.name for check in grade if not check.passed} == failure.run.symptoms
        assert [(s.action, s.fault) for s in steps] == [(s.action, s.fault) for s in failure.run.steps]
        assert answer == failure.run.answer
        assert all(check.passed for check in on_the_real_server(agents.careful, world, failure, place, tmp_path)[0])


def on_the_real_server(agent, world, failure, place, scratch):
    """The task's checks, on the recorder's log and on what the real server holds afterwards."""
    task, name = world.tasks[failure.task], f"{failure.task}-{agent.__name__}"
    server, log = memory(scratch / f"{name}.graph"), scratch / f"{name}.jsonl"
    with connect(server) as real:
        assert not any(real.step(call.tool, call.arguments).is_error for call in task.setup)
    recorder = ["record", "-o", log, "--faults", place / failure.file, "--seed", str(failure.run.seed), "--", *server]
    with connect([sys.executable, "-m", "simlayer", *recorder]) as faulty:
        answer = agent(task.prompt, SimpleNamespace(step=faulty.step, wait=time.sleep))
    (episode,) = simlayer.read_episodes(log)
    calls = calls_of(
        world,
        SimpleNamespace(
            history=[(step.action, step.reply) for step in reversed(episode.steps)], writes=[], unexplained=[]
        ),
    )
    with connect(server) as real:
        ending = CheckContext({"answer": answer, "calls": calls}, [], lambda call: real.step(call.tool, call.arguments))
        return [CheckResult(check.name, *check.run(ending)) for check in task.checks], episode.steps, answer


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
