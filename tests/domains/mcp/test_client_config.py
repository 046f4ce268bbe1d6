import json
import os
import re
import sys
import threading
import tomllib
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import mcp_programs
import pytest
from mcp_peers import TOKEN, StdioPeer, rude_server, sdk_http, text
from support import ROOT, run_cli

from simlayer import read_episodes
from simlayer.core.records import tool_id

pytestmark = pytest.mark.slow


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
    assert "would lose its comments" in wrapped(tmp_path, config, "--write", "mcp.json", "--force").stderr
    assert "is recorded already" in wrapped(tmp_path, (tmp_path / "new.json").read_text()).stderr


def test_agents_that_run_at_once_get_an_episode_each(tmp_path):
    (server,) = json.loads(wrapped(tmp_path, {"servers": {"a": entry(rude_server())}}).stdout)["servers"].values()
    # `cat` makes the shell a client of its own, which gives the server a new pipe.
    agent = entry(["sh", "-c", 'cat | "$@"', "sh", server["command"], *server["args"]])
    with start(agent) as one, start(agent) as other:
        one.call("echo")
        other.call("echo")
    assert [len(episode.steps) for episode in read_episodes(tmp_path / "log.jsonl")] == [1, 1]


class Remote(BaseHTTPRequestHandler):
    """The first part of the path says what kind of server it is."""

    def do_POST(self):
        self.rfile.read(int(self.headers["content-length"]))
        self.server.heard.append(f"{self.path} {self.headers}")
        status = {"oauth": 401, "events": 405, "down": 503}.get(self.path.split("/")[1], 200)
        self.answer(status, {"jsonrpc": "2.0", "id": 1, "result": {}} if status == 200 else {})

    def do_GET(self):
        known = self.path == "/.well-known/oauth-protected-resource/later"
        self.answer(200 if known else 404, {"authorization_servers": [self.server.url]} if known else {})

    def answer(self, status, body):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def remote():
    with ThreadingHTTPServer(("127.0.0.1", 0), Remote) as server:
        server.heard, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()


def test_a_server_that_would_stop_working_is_left_as_it_is_with_the_reason(tmp_path, remote):
    def http(path, **more):
        return {"type": "http", "url": f"{remote.url}/{path}", **more}

    left = {
        "asks for a sign-in": http("oauth", headers={"X-Team": "red"}),
        "offers OAuth": http("later"),
        "uses the old SSE": {"url": f"{remote.url}/v1/sse?a=b"},
        "may use the old SSE": {"url": f"{remote.url}/events"},
        "could not be asked": http("down"),
        "headersHelper": http("open", headersHelper="./token.sh"),
        "authProviderType": {"httpUrl": f"{remote.url}/open", "authProviderType": "google_credentials"},
        "clientCertificate": http("open", clientCertificate="me.pem"),
        "not streamable HTTP": http("open", type="ws"),
        "holds arguments too": {"command": "npx -y server"},
        "in a sandbox": {"command": "server", "sandboxEnabled": True},
        "neither": {"source": "extension", "settings": {}},
    }
    servers = {f"s{number}": each for number, each in enumerate(left.values())}
    done = wrapped(tmp_path, {"mcpServers": servers | {"open": http("open", timeout=5)}}, "--write", "new.json")
    written = json.loads((tmp_path / "new.json").read_text())["mcpServers"]
    assert written.pop("open").keys() == {"type", "timeout", "command", "args"}
    assert written == servers
    assert [reason in line for reason, line in zip(left, done.stderr.splitlines(), strict=True)] == [True] * len(left)
    assert f"1 of {len(left) + 1} server" in done.stdout


def test_no_variable_is_sent_to_a_server_and_no_key_is_put_on_a_command_line(tmp_path, remote, monkeypatch):
    monkeypatch.setenv("SHOP_KEY", "from-the-environment")
    servers = {
        "header": {"type": "http", "url": f"{remote.url}/oauth", "headers": {"X-Api-Key": "${SHOP_KEY}"}},
        "address": {"type": "http", "url": f"{remote.url}/open?api_key={TOKEN}", "headers": {"X-Empty": ""}},
    }
    header, address = json.loads(wrapped(tmp_path, {"mcpServers": servers}).stdout)["mcpServers"].values()
    assert header["env"] == {"SIMLAYER_HEADER_1": "${SHOP_KEY}"}
    assert len(remote.heard) == 2 and "from-the-environment" not in str(remote.heard)
    assert TOKEN not in str(address["args"])
    with start(address) as peer:
        assert peer.call("echo")["result"] == {}
    assert remote.heard[-1].startswith(f"/open?api_key={TOKEN}")


def test_claude_codes_own_file_has_servers_for_the_user_and_for_each_project(tmp_path):
    server = entry(rude_server(), type="stdio", env={})
    projects = {"/shop": {"allowedTools": [], "mcpServers": {"b": server}}, "/bare": {"mcpServers": {}}}
    original = {"numStartups": 3, "mcpServers": {"a": server}, "projects": projects}
    (path := tmp_path / ".claude.json").write_text(json.dumps(original))
    assert run_cli("record", "--config", path, "-o", tmp_path / "log.jsonl", "--write", path, "--force").returncode == 0
    config = json.loads(path.read_text())
    for servers in (config["mcpServers"], config["projects"]["/shop"]["mcpServers"]):
        for name in servers:
            with start(servers[name]) as peer:
                peer.call("echo")
            servers[name] = server
    assert config == original
    assert [[step.server for step in each.steps] for each in read_episodes(tmp_path / "log.jsonl")] == [["a", "b"]]


def test_codexs_toml_keeps_its_comments_and_its_servers_work(tmp_path, monkeypatch):
    monkeypatch.setenv("SHOP_WORD", TOKEN)
    python, script = map(json.dumps, rude_server())
    with sdk_http() as remote:
        config = f"""
            model = "m"  # my choice
            [mcp_servers.local]
            command = {python}  # pinned
            args = [{script}]
            [mcp_servers.remote]
            url = "{remote.url}/private/mcp"
            bearer_token_env_var = "SHOP_WORD"
            env_http_headers = {{ X-Optional = "NOT_SET_ANYWHERE" }}
            tool_timeout_sec = 5
            [mcp_servers.remote.http_headers]
            X-Team = "red"
            [mcp_servers.remote.tools.whoami]
            approval_mode = "prompt"
            [mcp_servers.sign-in]
            url = "{remote.url}/private/mcp"
            [profiles.fast]
            model = "f"
            [mcp_servers]
            inline = {{ url = "{remote.url}/mcp", http_headers = {{ X-Team = "red" }} }}
            dotted.url = "{remote.url}/mcp"
            dotted.http_headers = {{ X-Team = "red" }}
            [mcp_servers.local.env]
            MODE = "test"
        """
        (tmp_path / "config.toml").write_text(config)
        done = run_cli("record", "--config", "config.toml", "-o", "log.jsonl", cwd=tmp_path)
        assert "# my choice" in done.stdout and "# pinned" in done.stdout
        before, after = tomllib.loads(config), tomllib.loads(done.stdout)
        servers = after.pop("mcp_servers")
        assert servers.pop("sign-in") == before.pop("mcp_servers")["sign-in"]
        assert (after, servers["local"]["env"]) == (before, {"MODE": "test"})
        # Codex refuses a stdio server that has a field of HTTP, and passes on only the variables that are named.
        assert servers["remote"].keys() == {"command", "args", "env", "env_vars", "tool_timeout_sec", "tools"}
        assert "SHOP_WORD" in servers["remote"]["env_vars"]
        for name, server in servers.items():
            with start(server) as peer:
                peer.greet()
                reply = text(peer.call("whoami") if name == "remote" else peer.call("echo", {"text": "hi"}))
                assert (TOKEN if name == "remote" else "hi") in reply
    (episode,) = read_episodes(tmp_path / "log.jsonl")
    assert {step.server for step in episode.steps} == {"local", "remote", "inline", "dotted"}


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
    page = (ROOT / "docs/how-to/collect-episodes.md").read_text()
    snippets = re.findall(r"```(json|toml)\n(.*?)```", page, re.DOTALL)
    for language, snippet in snippets:
        here = snippet.replace("/path/to/simlayer", str(Path(sys.executable).with_name("simlayer")))
        (servers,) = (json if language == "json" else tomllib).loads(here.replace("/path/to", str(tmp_path))).values()
        server = servers["memory"]
        server["args"][-3:] = mcp_programs.memory(tmp_path / "graph.jsonl")  # the pinned copy, in place of npx
        with start(server) as peer:
            peer.greet()
            peer.call("read_graph")
    assert [len(episode.steps) for episode in read_episodes(tmp_path / "episodes.jsonl")] == [1, 1]
