import json
import os
import re
import sys
import tomllib
from contextlib import ExitStack
from pathlib import Path

import mcp_programs
import pytest
from mcp_peers import TOKEN, StdioPeer, rude_server, sdk_http, text
from support import ROOT, run_cli

from simlayer import read_episodes
from simlayer.core.records import tool_id


def entry(command, **more):
    return {"command": command[0], "args": command[1:], **more}


def wrapped(folder, config, *options):
    (folder / "mcp.json").write_text(config if isinstance(config, str) else json.dumps(config))
    return run_cli("record", "--config", "mcp.json", "-o", "log.jsonl", *options, cwd=folder)


def start(server):
    return StdioPeer([server["command"], *server["args"]], env={**os.environ, **server.get("env", {})}, cwd="/")


def test_three_servers_share_an_episode_even_where_tool_names_collide(tmp_path):
    memory = mcp_programs.memory("")[2:]
    with sdk_http() as remote, ExitStack() as stack:
        servers = {name: entry(memory, env={"MEMORY_FILE_PATH": str(tmp_path / name)}) for name in ("home", "work")}
        headers = {"Authorization": f"Bearer {TOKEN}"}
        servers["far/away"] = {"type": "http", "url": f"{remote.url}/private/mcp", "headers": headers}
        config = json.loads(wrapped(tmp_path, {"theme": "dark", "mcpServers": servers}).stdout)
        assert (config["theme"], list(config["mcpServers"])) == ("dark", list(servers))
        assert TOKEN not in str(config["mcpServers"]["far/away"]["args"])
        home, work, far = peers = [stack.enter_context(start(server)) for server in config["mcpServers"].values()]
        for peer in peers:
            peer.greet()
            peer.ask("tools/list")
        home.call("create_entities", {"entities": [{"name": "Ada", "entityType": "person", "observations": []}]})
        assert TOKEN in text(far.call("whoami"))
        assert ["Ada" in text(peer.call("read_graph")) for peer in (work, home)] == [False, True]
    (episode,) = read_episodes(tmp_path / "log.jsonl")
    called = ["home/create_entities", "far-away/whoami", "work/read_graph", "home/read_graph"]
    assert [step.action.tool_id for step in episode.steps] == called
    assert {"home/read_graph", "work/read_graph", "far-away/echo"} <= set(map(tool_id, episode.tools))
    assert TOKEN not in (tmp_path / "log.jsonl").read_text()


def test_each_run_of_the_agent_is_an_episode_and_a_restarted_server_stays_in_it(tmp_path):
    a, b = json.loads(wrapped(tmp_path, {"servers": dict.fromkeys("ab", entry(rude_server()))}).stdout)[
        "servers"
    ].values()

    def use(server):
        with start(server) as peer:
            peer.call("echo")

    use(a)
    use(b)
    with start(a) as staying:
        staying.call("echo")
        use(b)
        use(b)
    assert ["".join(s.server for s in e.steps) for e in read_episodes(tmp_path / "log.jsonl")] == ["ab", "abb"]


def test_an_editors_config_is_read_and_what_cannot_be_wrapped_is_left(tmp_path):
    config = """{ // mine
      "servers": {"a": {"command": "x", "args": ["//b", "c,]",],}, /* old */ "b": {"type": "sse", "url": "http://b"}},
    }"""
    done = wrapped(tmp_path, config, "--write", "new.json", "--episode", "e1", "--redact", "-x")
    a, b = json.loads((tmp_path / "new.json").read_text())["servers"].values()
    assert a["args"][5:] == ["--episode", "e1", "--redact=-x", "--server", "a", "--", "x", "//b", "c,]"]
    assert b == {"type": "sse", "url": "http://b"}
    assert "'b' is left unrecorded" in done.stderr
    assert (tmp_path / "new.json").stat().st_mode & 0o077 == 0
    assert "already exists" in wrapped(tmp_path, config, "--write", "new.json").stderr
    assert "is recorded already" in wrapped(tmp_path, (tmp_path / "new.json").read_text()).stderr


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ('{\n"mcpServers": {\n"a": }}', "mcp.json:3: not valid JSON"),
        ("[]", "mcp.json:1: no servers found"),
        ('{"mcpServers": {\n"a": {}}}', "mcp.json:2: the server 'a' has neither"),
    ],
)
def test_a_bad_config_gets_one_message_with_its_line(tmp_path, config, message):
    done = wrapped(tmp_path, config)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert message in done.stderr


def test_the_snippets_in_the_manual_record_a_call(tmp_path):
    snippets = re.findall(r"```(json|toml)\n(.*?)```", (ROOT / "docs" / "record.md").read_text(), re.DOTALL)
    for language, snippet in snippets:
        here = snippet.replace("/path/to/simlayer", str(Path(sys.executable).with_name("simlayer")))
        (servers,) = (json if language == "json" else tomllib).loads(here.replace("/path/to", str(tmp_path))).values()
        server = servers["memory"]
        server["args"][-3:] = mcp_programs.memory(tmp_path / "graph.jsonl")  # the pinned copy, in place of npx
        with start(server) as peer:
            peer.greet()
            peer.call("read_graph")
    assert [len(episode.steps) for episode in read_episodes(tmp_path / "episodes.jsonl")] == [1, 1, 1]
