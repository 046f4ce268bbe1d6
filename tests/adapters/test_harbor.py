"""No container runs here. The programs of a task's three containers run as plain processes."""

import json
import os
import shutil
import socket
import subprocess
import sys
import zipfile
from contextlib import contextmanager
from pathlib import Path

import httpx2
import pytest
from mcp_programs import python_with
from support import KEY_VALUE, run_cli
from task_worlds import ASKING, COPY, with_tasks

from simlayer import InputError
from simlayer.adapters.harbor.export import export_harbor
from simlayer.adapters.world_settings import WorldSettings

pytestmark = pytest.mark.slow

LOADER = Path(__file__).parent / "programs" / "harbor_tasks.py"
TEXT = '\'; touch hit; $(touch hit) `touch hit`\nEND\n""" ${HOME} {x} \\ é'
ODD = {
    "id": f"../Odd {TEXT}",
    "prompt": f"# canary\n{TEXT}",
    "checks": [{"called": "set", "arguments": {"value": TEXT}}],
    "solution": [{"tool": "set", "arguments": {"key": "b", "value": TEXT}}],
    "answer": TEXT,
}
KNOWS = {"id": "knows", "prompt": "Set b.", "user": {"knows": [{"say": "To 7."}]}, "checks": ["state.items.b == 7"]}
JUDGED = {"id": "judged", "prompt": "Be kind.", "rubric": "It is kind."}
TOOLS = "import simlayer\n\n@simlayer.tool('scramble')\ndef scramble(ctx, args):\n    return 'Scrambled'\n"


def export(world, output, *, faults=None, force=False, **settings):
    return export_harbor(WorldSettings(worlds=(str(world),), **settings), output, faults=faults, seed=0, force=force)


@pytest.fixture(scope="module")
def tasks(tmp_path_factory):
    folder = tmp_path_factory.mktemp("harbor")
    with_tasks(folder / "store", COPY, COPY | {"id": "Copy"}, ASKING, ODD, KNOWS, JUDGED)
    (folder / "store" / ".env").write_text("KEY=unshared-value")
    done = run_cli(
        "export", "harbor", "store", "-o", "tasks", cwd=folder, env=os.environ | {"SIMLAYER_API_KEY": "unshared-value"}
    )
    assert done.stdout == "Wrote 5 tasks to tasks, 3 with a solution.\n", done.stderr
    assert "the task 'judged' has a rubric, which needs --judge" in done.stderr
    return folder / "tasks"


class Trial:
    """What an agent can do in its container, and then what the verifier writes."""

    def __init__(self, task, folder, url):
        self.task, self.folder, self.url = task, folder, url
        (folder / "bin").mkdir()
        shutil.copy(task / "environment/world-client", folder / "bin/world")
        (folder / "bin/world").chmod(0o755)

    def shell(self, script):
        path = os.pathsep.join([str(self.folder / "bin"), str(Path(sys.executable).parent), os.environ["PATH"]])
        env = {"PATH": path, "WORLD_URL": f"{self.url}/mcp"}
        return subprocess.run(
            ["sh", "-c", script], capture_output=True, text=True, cwd=self.folder, env=env, timeout=60
        )

    def rewards(self):
        script = (self.task / "tests/test.sh").read_text().replace("/tests/", f"{self.task}/tests/")
        done = self.shell(script.replace("/episode/", "episode/").replace("/logs/verifier/", ""))
        file = self.folder / "reward.json"
        return json.loads(file.read_text()) if file.exists() else done.stderr


@contextmanager
def trial(task, folder, **env):
    """Runs the command of the world's Dockerfile, on a free port."""
    shutil.copytree(task / "environment/world", folder / "episode")
    _, *arguments, _ = json.loads((folder / "episode/Dockerfile").read_text().partition("CMD ")[2])
    options = {"cwd": folder / "episode", "env": os.environ | env, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, *arguments, "0"], **options) as server:
        try:
            yield Trial(task, folder, server.stdout.readline().strip())
        finally:
            server.terminate()


PASSED, FAILED = {"reward": 1, "passed": 1, "unknown": 0}, {"reward": 0, "passed": 0, "unknown": 0}


def test_harbor_loads_every_task_and_understands_all_of_its_config(tasks):
    env = {"HARBOR_TELEMETRY": "off", "PYTHONUTF8": "1"}
    seen = json.loads(
        subprocess.run([python_with("harbor"), LOADER, tasks], capture_output=True, check=True, env=env).stdout
    )
    by_id = {each["written"]["metadata"]["task"]: each for each in seen.values()}
    assert {name: each["has_solution"] for name, each in by_id.items()} == {
        "copy": True,
        "Copy": True,
        "asking": False,
        ODD["id"]: True,
        "knows": False,
    }
    for name, each in seen.items():
        assert (each["valid"], each["name"], each["verifier"]) == (True, f"simlayer/{name}", ["tests", True, None])
        assert each["understood"] == each["written"]
    assert by_id[ODD["id"]]["instruction"].endswith(f"{ODD['prompt']}\n")
    assert by_id["asking"]["instruction"].endswith("Set b to my colour.\n\nThe store is open.\n")


def test_the_solution_earns_1_with_the_simlayer_that_the_image_gets(tasks, tmp_path):
    (wheel,) = (tasks / "store-copy/environment/world").glob("*.whl")
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-index", "--no-deps", "--no-compile", "--target"]
    subprocess.run([*pip, tmp_path / "site", wheel], check=True, capture_output=True)
    assert (
        "Requires-Dist: msgspec"
        in zipfile.Path(wheel, f"{wheel.name.partition('-py3')[0]}.dist-info/METADATA").read_text()
    )
    with trial(tasks / "store-copy", tmp_path, PYTHONPATH=str(tmp_path / "site")) as run:
        assert run.rewards() == FAILED, "doing nothing"
        assert run.shell(f"{run.task}/solution/solve.sh").stdout == "1\nOK\nThe episode is over.\n"
        assert run.rewards() == PASSED


def test_users_text_stays_text_in_the_solution(tasks, tmp_path):
    (task,) = tasks.glob("store-odd*")
    with trial(task, tmp_path) as run:
        run.shell(f"{task}/solution/solve.sh")
        assert run.rewards() == PASSED
    assert not (tmp_path / "hit").exists()


def test_an_agent_has_one_episode_and_one_answer_and_no_route_that_resets_or_grades(tasks, tmp_path):
    with trial(tasks / "store-copy", tmp_path) as run:
        names = [json.loads(line)["name"] for line in run.shell("world").stdout.splitlines()]
        assert names == ["get", "set", "delete", "list", "scramble", "submit_answer"]
        run.shell("""world set '{"key": "b", "value": "wrong"}'""")
        assert httpx2.delete(f"{run.url}/mcp?episode=other").status_code == 405
        assert {httpx2.post(f"{run.url}/{path}").status_code for path in ("reset", "grade", "tasks")} == {404}
        call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "get", "arguments": {"key": "b"}}}
        assert "wrong" in httpx2.post(f"{run.url}/mcp?episode=other", json=call).text
        assert run.shell("""world submit_answer '{"answer": "It is 1."}'""").stdout == "The episode is over.\n"
        assert run.shell(f"{run.task}/solution/solve.sh").returncode == 1
        assert run.rewards() == FAILED | {"reward": 0.5}


def test_a_user_who_knows_more_replies_to_an_answer(tasks, tmp_path):
    with trial(tasks / "store-knows", tmp_path) as run:
        assert "To 7." in run.shell("""world submit_answer '{"answer": "To what?"}'""").stdout
        run.shell("""world set '{"key": "b", "value": 7}'; world submit_answer '{"answer": "Done."}'""")
        assert run.rewards() == PASSED


def test_faults_fire_and_a_void_episode_has_no_reward(tmp_path):
    with socket.socket() as deaf:  # a model's server that is down
        deaf.bind(("127.0.0.1", 0))
        model = {"world_model": "m", "world_base_url": f"http://127.0.0.1:{deaf.getsockname()[1]}/v1", "patience": 0}
        export(with_tasks(tmp_path / "store"), tmp_path / "tasks", faults='[{"kind": "error", "at": [1]}]', **model)
        with trial(tmp_path / "tasks/store-copy", tmp_path, SIMLAYER_MODEL_RETRIES="0") as run:
            assert [run.shell("world list").returncode for _ in range(2)] == [1, 0]
            assert run.shell("world scramble").stdout == "The episode is over.\n"
            assert "void" in run.rewards()


def test_a_name_stays_with_its_task_when_others_are_added(tmp_path):
    first, second = (COPY | {"id": name} for name in ("質問", "削除"))
    for folder in "ab":
        (tmp_path / folder).mkdir()
    alone = export(with_tasks(tmp_path / "a/wörld", second), tmp_path / "alone").tasks
    assert export(with_tasks(tmp_path / "b/wörld", first, second), tmp_path / "both").tasks[1:] == alone
    assert alone[0].startswith("world-")


def test_names_of_like_ids_and_like_worlds_do_not_depend_on_their_order(tmp_path):
    def names(*worlds):
        output = tmp_path / "tasks"
        export_harbor(WorldSettings(worlds=tuple(map(str, worlds))), output, faults=None, seed=0, force=True)
        return {task.name: (task / "environment/world/folder/tasks.jsonl").read_text() for task in output.iterdir()}

    tasks = [COPY | {"id": name} for name in ("a_b", "A-b", "a.b", "a-b")]
    for folder in "xy":
        (tmp_path / folder).mkdir()
    one, other = with_tasks(tmp_path / "x/store", *tasks), with_tasks(tmp_path / "y/store", *tasks[::-1])
    assert names(one) == names(other)
    assert json.loads(names(one)["store-a-b"])["id"] == "a-b"
    other = with_tasks(tmp_path / "y/Store", COPY | {"id": "a-b", "prompt": "Another."})
    assert names(one, other) == (both := names(other, one))
    assert len(both) == 5


def test_a_rest_api_is_served_as_itself_too_and_its_routes_are_listed_beside_other_tools(tmp_path):
    spec = "format: 2\ndomain: http\ntools: [{name: GET /ping}, {name: help}]\n"
    spec += "rules: [{tool: GET /ping, text: '200 pong'}]"
    ping = {"id": "ping", "prompt": "Ping.", "checks": [{"called": "GET /ping"}], "solution": [{"tool": "GET /ping"}]}
    export(with_tasks(tmp_path / "api", ping, spec=spec), tmp_path / "tasks")
    assert "REST API" in (tmp_path / "tasks/api-ping/instruction.md").read_text()
    with trial(tmp_path / "tasks/api-ping", tmp_path) as run:
        names = [json.loads(line)["name"] for line in run.shell("world").stdout.splitlines()]
        assert names == ["GET__ping", "help", "submit_answer"]
        assert "pong" in httpx2.get(f"{run.url}/ping").text
        assert "pong" in run.shell(f"{run.task}/solution/solve.sh").stdout
        assert run.rewards() == PASSED


def test_only_the_sidecar_has_the_checks_and_nothing_has_a_key(tasks):
    task = tasks / "store-copy"
    files = {str(file.relative_to(task)): file.read_bytes() for file in task.rglob("*") if file.is_file()}
    assert [name for name, data in files.items() if b"state.items.b" in data] == [
        "environment/world/folder/tasks.jsonl"
    ]
    assert json.loads(files["environment/world/folder/tasks.jsonl"]) == COPY
    copied = [line for line in files["environment/Dockerfile"].splitlines() if line.startswith((b"COPY", b"ADD"))]
    assert copied == [b"COPY world-client /usr/local/bin/world"]
    assert not any(b"unshared-value" in data for data in files.values())


def test_a_worlds_code_needs_permission(tmp_path):
    world = with_tasks(tmp_path / "store", spec=KEY_VALUE.replace("format: 1", "format: 2"))
    (world / "tools.py").write_text(TOOLS)
    with pytest.raises(InputError, match="pass --allow-code"):
        export(world, tmp_path / "tasks")
    assert not (tmp_path / "tasks").exists()
    export(world, tmp_path / "tasks", allow_code=True)
    with trial(tmp_path / "tasks/store-copy", tmp_path) as run:
        assert run.shell("world scramble").stdout == "Scrambled\n"


def test_force_replaces_an_export_and_nothing_else(tmp_path):
    world = with_tasks(tmp_path / "store")
    export(world, tmp_path / "tasks")
    with pytest.raises(InputError, match="--force"):
        export(world, tmp_path / "tasks")
    assert export(world, tmp_path / "tasks", force=True).tasks == ["store-copy"]
    with pytest.raises(InputError, match="not a folder of exported tasks"):
        export(world, world, force=True)


@pytest.mark.parametrize(
    ("task", "settings", "message"),
    [
        (JUDGED, {}, "no task can be exported; .* needs --judge"),
        (COPY, {"world_model": "m"}, "needs --base-url"),
        (COPY, {"judge": "m", "judge_base_url": "http://me:secret@127.0.0.1:1/v1"}, "must hold no password"),
        (COPY, {"world_model": "m", "world_base_url": "http://me:secret@127.0.0.1:1/v1"}, "must hold no password"),
    ],
)
def test_what_could_not_work_in_a_container_is_refused(tmp_path, task, settings, message):
    with pytest.raises(InputError, match=message):
        export(with_tasks(tmp_path / "store", task), tmp_path / "tasks", **settings)
