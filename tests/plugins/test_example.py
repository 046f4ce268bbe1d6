"""examples/plugin, installed by pip and used through the command line."""

import ast
import json
import os
import subprocess
import sys

import jsonschema_rs
import pytest
from support import ROOT, run_cli

import simlayer
from simlayer.storage.document import Document

pytestmark = pytest.mark.slow

EXAMPLE = ROOT / "examples/plugin"


@pytest.fixture(scope="module")
def place(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plugin")
    offline = ["--no-index", "--no-deps", "--no-build-isolation", "--disable-pip-version-check"]
    subprocess.run([sys.executable, "-m", "pip", "install", "-q", *offline, "-t", folder / "site", EXAMPLE], check=True)
    assert cli(folder, "new", "queue", "-o", "starter").returncode == 0
    return folder


def options(place):
    path = os.pathsep.join([str(place / "site"), *filter(None, [os.environ.get("PYTHONPATH")])])
    return {"cwd": place, "env": os.environ | {"PYTHONPATH": path}}


def cli(place, *arguments, **more):
    return run_cli(*arguments, **options(place), **more)


def python(place, program, *arguments):
    return subprocess.check_output([sys.executable, "-c", program, *arguments], text=True, **options(place))


@pytest.mark.parametrize(("agent", "status"), [("drain", 0), ("stop_at_first_error", 1)])
def test_the_fault_and_the_check_tell_two_agents_apart(place, agent, status):
    arguments = ["--agent", f"{EXAMPLE / 'agent.py'}:{agent}", "--faults", "maintenance", "--trials", "2", "-j", "2"]
    done = cli(place, "test", "starter", *arguments)
    assert done.returncode == status, done.stdout + done.stderr
    assert "maintenance" in done.stdout
    assert ("at most 0 messages may be left" in done.stdout) == bool(status)


@pytest.mark.parametrize("format", [[], ["--format", "queue-audit"]])
def test_its_log_is_imported_learned_and_predicted(place, tmp_path, format):
    log, world = tmp_path / "episodes.jsonl", tmp_path / "world"
    imported = json.loads(cli(place, "import", EXAMPLE / "audit.jsonl", "-o", log, "--json", *format).stdout)
    assert (imported["formats"], imported["domains"], imported["steps"]) == ({"queue-audit": 1}, {"queue": 2}, 5)
    assert [item["count"] for item in imported["skipped"]] == [1]
    if not format:
        assert cli(place, "learn", log, "-o", world).returncode == 0
        assert Document(world / "world.yaml").data["format"] == 2
        played = cli(place, "play", world, "--json", input="send text=never-seen\nreceive\n").stdout.splitlines()
        assert [json.loads(played[-1])[key] for key in ("observation", "source")] == ["never-seen", "rule"]


def test_a_served_world_has_the_domains_tools_and_the_fault(place):
    (place / "down.yaml").write_text("faults: [{kind: maintenance, at: 1, calls: 2}]")
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
    requests = [("initialize", hello), *[("tools/call", {"name": "count"})] * 3]
    lines = [json.dumps({"jsonrpc": "2.0", "id": n, "method": m, "params": p}) for n, (m, p) in enumerate(requests)]
    done = cli(place, "serve", "starter", "--faults", "down.yaml", input="\n".join(lines) + "\n")
    results = {row["id"]: row["result"] for row in map(json.loads, done.stdout.splitlines())}
    texts = [results[number]["content"][0]["text"] for number in (1, 2, 3)]
    assert ["maintenance" in text for text in texts] == [True, True, False]
    assert texts[2] == "3"


def test_another_process_goes_on_from_a_snapshot_in_the_middle_of_the_fault(place):
    start = "import json, sys, simlayer; world = simlayer.load('starter'); simlayer.check_environment(world); "
    snapshot = python(
        place,
        start + "sim = world.start(task='drain', faults=[{'kind': 'maintenance', 'at': 2}]); "
        "sim.step('receive'); sim.step('receive'); print(json.dumps(sim.snapshot()))",
    )
    rest = (
        "sim = world.restore(json.loads(sys.argv[1])); print([sim.step('receive').source for _ in 'abc'], sim.grade())"
    )
    assert python(place, start + rest, snapshot).strip() == "['fault', 'rule', 'rule'] <Grade passed>"


def test_workers_explore_the_domain(place):
    done = cli(place, "explore", "--world", "starter", "-o", "seen.jsonl", "--episodes", "2", "--steps", "5", "-j", "2")
    assert "Added 10 steps" in done.stdout, done.stderr


def test_the_schema_allows_the_names_only_where_it_is_installed(place):
    spec = Document(place / "starter/world.yaml").data
    assert jsonschema_rs.is_valid(json.loads(cli(place, "schema").stdout), spec)
    assert not jsonschema_rs.is_valid(json.loads(run_cli("schema").stdout), spec)


def test_without_it_the_world_is_refused_with_what_is_installed(place):
    with pytest.raises(
        simlayer.InputError, match=r"world.yaml:2: .*unknown domain 'queue'.*Installed: android, http, mcp"
    ):
        simlayer.load(place / "starter")


def test_it_uses_public_names_only():
    nodes = [node for path in EXAMPLE.rglob("*.py") for node in ast.walk(ast.parse(path.read_text()))]
    imports = [ast.unparse(node) for node in nodes if isinstance(node, ast.Import | ast.ImportFrom)]
    assert {line for line in imports if "simlayer" in line} == {"import simlayer"}
    used = {node.attr for node in nodes if isinstance(node, ast.Attribute) and ast.unparse(node.value) == "simlayer"}
    assert {"register_fault", "register_check", "register_format", "register_domain"} <= used <= set(simlayer.__all__)
