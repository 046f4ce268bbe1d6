"""A world in Python, in each place that takes a world: sandboxed by default, and in process only when allowed."""

import json
import os
import shutil
import subprocess
import sys
from importlib.util import find_spec

import pytest
from agent_testing import function_in
from bench_rows import data_in, lines_of, row
from python_worlds import TICKETS, write_python_world
from serving import HELLO, SIMLAYER, Stdio, call, request, text
from starlette.testclient import TestClient
from support import episode, missing, run_cli, write_lines
from typer.testing import CliRunner

import simlayer
from simlayer.cli import app
from simlayer.runtime.rollout import Rollout, RolloutConfig

CHECK = """
@simlayer.check
def one_ticket(episode):
    return len(episode.state["tickets"]) == 1
"""
TASK = {"id": "open", "prompt": "Open a ticket.", "checks": [{"code": "one_ticket"}]}
OPEN = {"name": "open_ticket", "arguments": {"title": "Leak"}}


def tool(name, *parameters):
    properties = {parameter: {"type": "string"} for parameter in parameters}
    return {"name": name, "inputSchema": {"type": "object", "properties": properties, "required": list(parameters)}}


TOOLS = [tool("open_ticket", "title"), tool("get_ticket", "id"), tool("close_ticket", "id"), tool("list_tickets")]


@pytest.fixture(params=[False, True], ids=["sandboxed", "allowed"])
def allowed(request, monkeypatch, tmp_path):
    """With the permission there is no working sandbox, so a place that it does not reach fails."""
    if not shutil.which("bwrap"):
        missing("bubblewrap is not installed")
    if request.param:
        (broken := tmp_path / "bin" / "bwrap").parent.mkdir()
        broken.write_text("#!/bin/sh\nexit 1")
        broken.chmod(0o755)
        monkeypatch.setenv("PATH", f"{broken.parent}{os.pathsep}{os.environ['PATH']}")
    return request.param


@pytest.fixture
def world(tmp_path, allowed):
    """Its code leaves a mark beside it, if it runs with the user's rights."""
    folder, mark, recordings = tmp_path / "world", tmp_path / "mark", []
    real = simlayer.load(write_python_world(folder, TICKETS + CHECK, TOOLS, tasks=[TASK]), allow_code=True)
    for number, title in enumerate(["Leak", "Fire", "Noise", "Smell", "Crack", "Draft"]):
        sim = real.start()
        opened = json.loads(sim.step("open_ticket", {"title": title}).text)
        sim.step("close_ticket" if number % 2 else "get_ticket", {"id": opened["id"]})
        sim.step("list_tickets")
        recordings.append(episode(number, *((s.tool, s.arguments, s.observation) for s in sim.episode.steps)))
    write_lines(folder / "recordings.jsonl", recordings)
    with (folder / "tools.py").open("a") as file:
        file.write(f"import os\nif os.path.isdir({str(tmp_path)!r}):\n    open({str(mark)!r}, 'w').close()\n")
    yield folder
    assert mark.exists() == allowed


@pytest.fixture
def flag(allowed):
    return ["--allow-code"] * allowed


@pytest.fixture
def cli(flag):
    def run(*arguments):
        result = CliRunner().invoke(app, [*map(str, arguments), *flag], catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.stdout

    return run


def test_score_audit_and_bench(world, cli, tmp_path):
    assert "code" in cli("score", world, world / "recordings.jsonl")
    assert "list_tickets" in cli("audit", world)
    data = data_in(tmp_path, [row(json.dumps(OPEN))])
    cli("bench", "infer", "--data-dir", data, "--world", world, "-o", tmp_path / "out")
    assert "Leak" in lines_of(tmp_path / "out" / "predictions.jsonl")[0]["gen"]


@pytest.mark.slow
def test_variants_carry_the_code_and_do_not_pin_its_counters(world, cli, allowed, tmp_path):
    cli("invent", "variants", world, "-o", tmp_path / "made", "--count", 4, "--jobs", 2, "--difficulty", "easy")
    assert (tmp_path / "made/train/tools.py").read_bytes() == (world / "tools.py").read_bytes()
    made = simlayer.load(tmp_path / "made/train", allow_code=allowed)
    for task in made.tasks.values():
        sim = made.start(task=task.id)
        assert not sim.grade("Done.")
        for step in task.spec.solution:
            sim.step(step.tool, step.arguments)
        assert sim.grade(task.spec.answer or "Done.")
        assert "counters" not in repr(task.spec.checks)


def test_training_data(world, cli, tmp_path):
    assert sum(
        sum(pool.values())
        for pool in json.loads(cli("train", "data", world, "-o", tmp_path / "d", "--json"))["rows"].values()
    )


def test_view(world, cli, monkeypatch):
    pages = []

    async def browse(served, *_):
        with TestClient(served) as client:
            pages.extend(client.get(path).text for path in ("/0", "/1/episodes/0"))

    monkeypatch.setattr("simlayer.viewer.app.serve_until_stopped", browse)
    cli("view", world)
    assert "Tools in Python" in pages[0] and "one_ticket" in pages[0]
    assert "code" in pages[1]


def test_snapshots_and_saved_rollouts(world, allowed):
    first, second = (simlayer.load(world, allow_code=allowed) for _ in range(2))
    rollout = Rollout.start(first, "open", 0, [], RolloutConfig())
    opened = rollout.step("open_ticket", {"title": "Leak"})
    restored = Rollout.restore(second, json.loads(json.dumps(rollout.save())), RolloutConfig())
    assert restored.step("list_tickets").text == f"[{opened.text}]"
    assert restored.finish("Done.").reward == 1


def test_shadow_in_python(world, allowed):
    loaded = simlayer.load(world, allow_code=allowed)

    class Real(simlayer.Wrapper):
        def step(self, tool, arguments=None, *, server=None):
            return simlayer.Observation(super().step(tool, arguments).text)

    with simlayer.shadow(Real(loaded.start()), loaded) as env:
        env.step("open_ticket", {"title": "Mould"})
        env.step("list_tickets")
        assert env.report()["agreement"] == 1


@pytest.mark.slow
def test_play_and_test(world, flag, tmp_path):
    assert '"title": "Leak"' in run_cli("play", world, *flag, input='open_ticket {"title": "Leak"}\n').stdout
    agent = function_in(tmp_path, "env.step('open_ticket', {'title': 'Leak'})\nreturn 'Done.'")
    options = ["--seeds", 2, "--trials", 1, "--faults", "clean", "--jobs", 2, "-o", tmp_path / "report", "--json"]
    done = run_cli("test", world, "--agent", agent, *options, *flag)
    assert [run["status"] for run in json.loads(done.stdout)["runs"]] == ["passed"] * 2


@pytest.mark.slow
def test_serve_behind_shadow(world, flag, tmp_path):
    served, log = [*SIMLAYER, "serve", world, *flag], tmp_path / "live.jsonl"
    with Stdio(*SIMLAYER, "shadow", world, "-o", log, "--drain", 100, *flag, "--", *served) as server:
        server.ask(request("initialize", HELLO))
        opened = text(server.ask(call("open_ticket", title="Mould")))
        assert text(server.ask(call("list_tickets"))) == f"[{opened}]"
        assert "Compared 2 calls" in server.finish()[2]
    assert json.loads(run_cli("shadow-report", log, "--json").stdout)["agreement"] == 1


@pytest.mark.slow
def test_the_pytest_plugin(world, allowed, tmp_path):
    (tmp_path / "test_it.py").write_text(
        f"import pytest\n@pytest.mark.simlayer('world', task='open', allow_code={allowed})\n"
        "def test_it(sim):\n    sim.step('open_ticket', {'title': 'Leak'})\n    assert sim.grade()\n"
    )
    command = [sys.executable, "-m", "pytest", "--disable-plugin-autoload", "-p", "simlayer"]
    assert "1 passed" in subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False).stdout


@pytest.mark.slow
def test_the_inputs_of_a_trainer(world, allowed):
    if not find_spec("datasets"):
        missing("the `train` extra is not installed")
    inputs = simlayer.adapters.trl_inputs(world, allow_code=allowed)
    assert [each["task"] for each in inputs["train_dataset"]] == ["open"]


def test_gymnasium(world, allowed):
    if not find_spec("gymnasium"):
        missing("the `gymnasium` extra is not installed")
    env = simlayer.adapters.gymnasium_env(simlayer.load(world, allow_code=allowed), tasks=["open"])
    env.reset(seed=0)
    env.step(OPEN)
    assert env.step("Done.")[1] == 1


def test_no_file_of_a_world_can_give_the_permission(tmp_path):
    with pytest.raises(simlayer.InputError, match="allow_code"):
        simlayer.load(write_python_world(tmp_path, TICKETS, allow_code=True))
