"""The commands, with the oldest release of each dependency that `pyproject.toml` allows."""

import json
import os
import pty
import subprocess
import sys
import threading
from contextlib import contextmanager, suppress

import httpx2
import pytest
from mcp_programs import python_with
from models.scripted import observes, own_settings, server  # noqa: F401
from packaging.requirements import Requirement
from serving import call, text
from support import KEY_VALUE, ROOT, make_world

pytestmark = pytest.mark.slow

EVERY_HELP = """
import typer.main, typer.testing
from simlayer.cli import app

def show(command, path):
    assert "Usage:" in typer.testing.CliRunner().invoke(app, [*path, "--help"], catch_exceptions=False).stdout
    print(*path)
    for name, child in getattr(command, "commands", {}).items():
        show(child, [*path, name])

show(typer.main.get_command(app), [])
"""


def python(*arguments, stderr=subprocess.PIPE, **options):
    command = [python_with("lowest"), *map(str, arguments)]
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=stderr, text=True, timeout=300, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def simlayer(*arguments, **options):
    return python("-m", "simlayer", *arguments, **options)


@contextmanager
def listening(*arguments):
    command = [python_with("lowest"), "-m", "simlayer", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:
        try:
            yield next(
                word.rstrip(";") for line in process.stdout for word in line.split() if word.startswith("http://")
            )
        finally:
            process.terminate()


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    """It learns a world, scores it, tests two agents and writes their reports."""
    folder = tmp_path_factory.mktemp("lowest")
    simlayer("demo", cwd=folder)
    return folder / "simlayer-demo"


def test_the_installed_versions_are_the_declared_floors():
    floors = subprocess.check_output([sys.executable, ROOT / "tests/setup/floors.py"], text=True).splitlines()
    wanted = [each for each in map(Requirement, floors) if not each.marker or each.marker.evaluate()]
    code = "import sys, importlib.metadata as m; print(*map(m.version, sys.argv[1:]))"
    versions = python("-c", code, *(each.name for each in wanted)).split()
    assert [str(each) for each, found in zip(wanted, versions, strict=True) if found not in each.specifier] == []


def test_every_command_has_its_help():
    assert {"shadow", "bench infer", "train agent"} <= set(python("-c", EVERY_HELP).splitlines())


def test_learning_again_keeps_a_comment_and_draws_its_bar(demo):
    spec = demo / "world/world.yaml"
    spec.write_text(spec.read_text().replace("\ntools:", "\n# my note\ntools:"))
    screen, terminal = pty.openpty()

    def read_screen():  # or a long run would fill the terminal and wait
        with suppress(OSError):
            while os.read(screen, 4096):
                pass

    reader = threading.Thread(target=read_screen)
    reader.start()
    try:
        simlayer("learn", demo / "test.jsonl", "-o", demo / "world", "--force", stderr=terminal)
    finally:
        os.close(terminal)
        reader.join()
        os.close(screen)
    assert "# my note" in spec.read_text()


def test_the_viewer_shows_the_demo(demo):
    with listening("view", demo) as url:
        assert "test.jsonl" in httpx2.get(url, follow_redirects=True, trust_env=False).text


def test_a_served_world_asks_its_model(tmp_path, server):  # noqa: F811
    server.will(observes("scrambled", []))
    world = make_world(tmp_path / "world", KEY_VALUE)
    with listening("serve", world, "--port", 0, "--model", "m", "--base-url", server.url) as url:
        headers = {"MCP-Protocol-Version": "2026-07-28", "Mcp-Method": "tools/call", "Mcp-Name": "scramble"}
        reply = httpx2.post(f"{url}?episode=one", json=call("scramble", modern=True), headers=headers, trust_env=False)
    assert text(reply.json()) == "scrambled"


@pytest.mark.parametrize(
    ("domain", "line", "shown"),
    [
        ("search", "web_search query=lighthouse", "keeper"),
        ("terminal", 'keystrokes {"keystrokes": "wc -l page.html\\n"}', "1 page.html"),
        ("swe", 'Grep {"pattern": "light\\\\w+"}', "page.html"),
    ],
)
def test_a_world_from_a_folder_answers(domain, line, shown, tmp_path):
    (files := tmp_path / "files").mkdir()
    (files / "page.html").write_text("<h1>The lighthouse</h1><p>Its <b>keeper</b> left.</p>\n")
    (files / ".gitignore").write_text("*.log\n")
    simlayer("new", domain, "--dir", files, "-o", tmp_path / "world")
    assert shown in simlayer("play", tmp_path / "world", input=f"{line}\n")


def test_a_clients_config_is_rewritten(tmp_path):
    (config := tmp_path / "config.toml").write_text('# my note\n[mcp_servers.notes]\ncommand = "notes-server"\n')
    rewritten = simlayer("record", "--config", config, "-o", tmp_path / "episodes.jsonl")
    assert "# my note" in rewritten and json.dumps("record") in rewritten
