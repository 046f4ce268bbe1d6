"""The whole loop, with real servers and the official clients."""

import json
import subprocess

import mcp_programs
import pytest
from serving import MODERN, SIMLAYER, entry, http_server, official
from support import run_cli

import simlayer

pytestmark = pytest.mark.slow

ADA = {"name": "Ada", "entityType": "person", "observations": ["writes programs"]}
DOCUMENT = "demo://resource/static/document/architecture.md"


def recorded_world(folder, servers, actions):
    """The world learned from one run through `record --config`, and what the real servers said in it."""
    (folder / "mcp.json").write_text(json.dumps({"mcpServers": {name: entry(c) for name, c in servers.items()}}))
    config = json.loads(run_cli("record", "--config", folder / "mcp.json", "-o", folder / "real.jsonl").stdout)
    real = official(1, config["mcpServers"], actions)["results"]
    assert not any(result.get("isError") for result in real)
    learned = run_cli("learn", folder / "real.jsonl", "-o", folder / "world")
    assert learned.returncode == 0, learned.stderr
    return folder / "world", actions, real


@pytest.fixture(scope="module")
def everything(tmp_path_factory):
    actions = [
        ["e", "list_tools"],
        ["e", "call_tool", "echo", {"message": "héllo\u2028"}],
        ["e", "call_tool", "get-tiny-image", {}],
        ["e", "call_tool", "get-structured-content", {"location": "Chicago"}],
        ["e", "list_resources"],
        ["e", "list_resource_templates"],
        ["e", "read_resource", DOCUMENT],
        ["e", "list_prompts"],
        ["e", "get_prompt", "args-prompt", {"city": "Oslo"}],
    ]
    return recorded_world(tmp_path_factory.mktemp("everything"), {"e": mcp_programs.everything()}, actions)


@pytest.fixture(scope="module")
def three(tmp_path_factory):
    """Two of the servers have the same tools, and a write on the third shows in git."""
    folder = tmp_path_factory.mktemp("three")
    repository, other = folder / "repository", folder / "other"
    other.mkdir()
    subprocess.run(["git", "init", "-q", repository], check=True)
    servers = {
        "files": mcp_programs.filesystem(repository),
        "other": mcp_programs.filesystem(other),
        "git": mcp_programs.git(repository),
    }
    actions = [
        *([name, "list_tools"] for name in servers),
        ["git", "call_tool", "git_status", {"repo_path": str(repository)}],
        ["files", "call_tool", "write_file", {"path": str(repository / "a.txt"), "content": "hi"}],
        ["git", "call_tool", "git_status", {"repo_path": str(repository)}],
        ["files", "call_tool", "list_allowed_directories", {}],
        ["other", "call_tool", "list_allowed_directories", {}],
    ]
    world, _, real = recorded_world(folder, servers, actions)
    assert real[3] != real[5]
    assert real[6] != real[7]
    return world, actions, real


def without_tasks(results):
    """2026-07-28 has no `execution` in a tool, so the client of major 2 may leave it out."""
    return [r | {"tools": [t | {"execution": None} for t in r["tools"]]} if "tools" in r else r for r in results]


@pytest.mark.parametrize("transport", ["stdio", "http"])
@pytest.mark.parametrize(("major", "version"), [(1, "2025-11-25"), (2, MODERN)])
@pytest.mark.parametrize("recording", ["everything", "three"])
def test_the_official_client_gets_what_the_real_servers_said(request, tmp_path, recording, major, version, transport):
    world, actions, real = request.getfixturevalue(recording)
    options = ("--strict", "--episode", tmp_path.name, "--log", tmp_path / "served.jsonl")
    if transport == "stdio":
        options = options[:1] + options[3:]
        run = official(
            major, json.loads(run_cli("serve", world, "--print-config", *options).stdout)["mcpServers"], actions
        )
    else:
        with http_server(world, *options) as server:
            run = official(major, server["mcpServers"], actions)
    assert run["versions"] == [version]
    assert without_tasks(run["results"]) == without_tasks(real)
    (served,) = simlayer.read_episodes(tmp_path / "served.jsonl")
    assert len(served.steps) == sum(action[1] == "call_tool" for action in actions)


def test_a_secret_that_was_redacted_still_finds_its_recording(tmp_path):
    secret = {**ADA, "observations": ["her key is ghp_" + "a1B2" * 9]}
    actions = [["m", "call_tool", "create_entities", {"entities": [secret]}], ["m", "call_tool", "read_graph", {}]]
    world, _, _ = recorded_world(tmp_path, {"m": mcp_programs.memory(tmp_path / "graph.jsonl")}, actions)
    served = entry([*SIMLAYER, "serve", world, "--strict", "--answer-with", "recording"])
    graph = official(2, {"m": served}, actions, mode="legacy")["results"][1]["structuredContent"]
    assert [entity["name"] for entity in graph["entities"]] == ["Ada"]
