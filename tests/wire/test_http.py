"""Recording an HTTP server: credentials, sessions, the official clients, and a server that goes away."""

import json
import os
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx2
import mcp_programs
import pytest
from mcp_peers import (
    HANDSHAKE,
    MODERN,
    ROUTES,
    SCRIPTS,
    TOKEN,
    HttpPeer,
    listening,
    record,
    sdk_http,
    sdk_server,
    steps,
    text,
    through,
)

import simlayer
from simlayer.core.redaction import placeholder
from simlayer.wire.events import read_events

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def origin():
    with sdk_http() as server:
        yield server.url


@pytest.fixture
def log(tmp_path):
    return tmp_path / "log.jsonl"


def assert_token_is_used_and_not_recorded(peer, log):
    peer.greet()
    assert text(peer.call("whoami")) == f"you sent {TOKEN}"
    assert steps(log)[0].observation == f"you sent {placeholder(TOKEN)}"
    assert TOKEN not in log.read_text()


@pytest.mark.parametrize("route", ROUTES[1:])
def test_a_header_from_the_environment_authenticates(route, origin, log):
    header, env = ("--header", "Authorization: Bearer ${WORD}"), {**os.environ, "WORD": TOKEN}
    with through(route, log, None, f"{origin}/private/mcp", *header, env=env) as peer:
        assert_token_is_used_and_not_recorded(peer, log)


def test_the_clients_own_authorization_passes_and_so_does_a_challenge(origin, log):
    with listening(record(log, "--url", f"{origin}/private/mcp", "--port", 0)) as proxy:
        refusal = httpx2.post(proxy.url, json={}, trust_env=False)
        assert (refusal.status_code, refusal.headers["www-authenticate"]) == (401, 'Bearer realm="x"')
        assert httpx2.post(proxy.url, headers={"origin": "https://example.com"}, trust_env=False).status_code == 403
        with HttpPeer(proxy.url, {"authorization": f"Bearer {TOKEN}"}) as peer:
            assert_token_is_used_and_not_recorded(peer, log)


def test_a_refused_credential_is_told_to_a_stdio_client_and_is_no_step(origin, log):
    with through("stdio-http", log, None, f"{origin}/private/mcp") as peer:
        assert "HTTP 401" in peer.call("echo")["error"]["message"]
    assert steps(log) == []


@pytest.mark.parametrize("route", ROUTES[1:])
def test_a_sessionless_server_is_recorded(route, origin, log):
    with through(route, log, None, f"{origin}/sessionless/mcp") as peer:
        peer.greet()
        assert [text(peer.call("echo", {"text": word})) for word in "ab"] == ["a", "b"]
    assert [[step.observation for step in episode.steps] for episode in simlayer.read_episodes(log)] == [["a", "b"]]


@pytest.mark.parametrize(("path", "version"), [("sessionless/mcp", HANDSHAKE), ("mcp", MODERN)])
def test_sessionless_clients_that_come_in_turn_get_their_own_episodes(path, version, origin, log):
    with listening(record(log, "--url", f"{origin}/{path}", "--port", 0)) as proxy:
        for words in ("ab", "cd"):
            (peer := HttpPeer(proxy.url)).greet(version)
            assert [text(peer.call("echo", {"text": word})) for word in words] == list(words)
    assert ["".join(step.observation for step in each.steps) for each in simlayer.read_episodes(log)] == ["ab", "cd"]


@pytest.mark.parametrize("version", [HANDSHAKE, MODERN])
def test_clients_at_once_with_the_same_request_ids_get_their_own_episodes(version, origin, log):
    with listening(record(log, "--url", f"{origin}/mcp", "--port", 0)) as proxy:
        peers = [HttpPeer(proxy.url + f"?episode=e{n}" * (version == MODERN)) for n in range(5)]
        for peer in peers:
            peer.greet(version)
        calls = [
            (peer, peer.begin("tools/call", name="echo", arguments={"text": str(n)}))
            for _ in range(4)
            for n, peer in enumerate(peers)
        ]
        for peer, number in calls:
            peer.response(number)
        for peer in peers:
            peer.__exit__()
    recorded = [[(s.arguments["text"], s.observation) for s in e.steps] for e in simlayer.read_episodes(log)]
    assert sorted(recorded) == [[(str(n), str(n))] * 4 for n in range(5)]


@pytest.mark.parametrize(
    ("major", "version", "route"),
    [(1, HANDSHAKE, "stdio-http"), (1, HANDSHAKE, "http-http"), (2, MODERN, "stdio-stdio"), (2, MODERN, "http-http")],
)
def test_the_official_clients_work_through_it(major, version, route, origin, log):
    calls = [["echo", {"text": "hi"}]] + [["ask", {}]] * (version == MODERN)

    def run(server):
        job = json.dumps({"server": server, "calls": calls})
        command = [*mcp_programs.sdk_python(major), SCRIPTS / "sdk_client.py", job]
        return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True, timeout=120).stdout)

    if route == "http-http":
        with listening(record(log, "--url", f"{origin}/mcp", "--port", 0)) as proxy:
            got = run(proxy.url)
    else:
        got = run(record(log, "--", *sdk_server()) if route == "stdio-stdio" else record(log, "--url", f"{origin}/mcp"))
    assert got["version"] == version
    assert got["texts"] == ["hi", "hi, Ada"][: len(calls)] == [step.observation for step in steps(log)]


@pytest.mark.parametrize("route", ROUTES[1:])
def test_when_the_server_dies_calls_in_flight_fail_and_are_no_steps(route, log):
    with sdk_http() as server, through(route, log, None, f"{server.url}/mcp") as peer:
        peer.greet()
        waiting = peer.begin("tools/call", name="wait", arguments={"name": "a"})
        peer.call("fate", {"name": "a", "expect": "waiting"})
        server.kill()
        assert f"connection to {server.url} failed" in peer.response(waiting)["error"]["message"]
    assert [step.tool for step in steps(log)] == ["fate"]


class Fickle(BaseHTTPRequestHandler):
    """Hangs up on each call, and answers the GET that resumes it. /moved redirects to this server's other name."""

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.server.paths.append(self.path)
        if self.path == "/moved":
            self.answer(307, {"location": f"http://localhost:{self.server.server_port}/other"})
        elif request["params"]["name"] == "expire":
            self.answer(404, {})
        else:
            self.answer(200, {"mcp-session-id": "s"}, f"id: {request['id']}\nretry: 10\ndata:\n\n")

    def do_GET(self):
        reply = {"jsonrpc": "2.0", "id": int(self.headers["last-event-id"]), "result": {"content": []}}
        self.answer(200, {}, "".join(f"data: {line}\r\n" for line in json.dumps(reply, indent=1).split("\n")) + "\r\n")

    def answer(self, status, headers, body=""):
        self.send_response(status)
        for name, value in {"content-type": "text/event-stream", **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def fickle():
    with ThreadingHTTPServer(("127.0.0.1", 0), Fickle) as server:
        server.paths, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()


def test_a_stream_that_the_server_cuts_is_resumed_and_an_ended_session_ends_the_recorder(fickle, log):
    with through("stdio-http", log, None, fickle.url) as peer:
        assert peer.call("echo")["result"] == {"content": []}
        assert "HTTP 404" in peer.call("expire")["error"]["message"]
        assert peer.wait() == 3
    assert [step.tool for step in steps(log)] == ["echo"]


def test_credentials_do_not_follow_a_redirect_to_another_origin(fickle):
    with pytest.raises(simlayer.SimlayerError, match="redirects to http://localhost"):
        simlayer.connect(f"{fickle.url}/moved", headers={"X-Api-Key": TOKEN})
    assert set(fickle.paths) == {"/moved"}


@pytest.mark.parametrize("newline", [b"\n", b"\r\n", b"\r"])
@pytest.mark.parametrize("size", [1, 2, 3, 1000])
async def test_events_are_whole_however_the_bytes_are_cut(newline, size):
    stream = b": ping\n\nid: 7\ndata: a\ndata:b\n\nevent: other\ndata: c\n\ndata: torn".replace(b"\n", newline)

    async def chunks():
        for start in range(0, len(stream), size):
            yield stream[start : start + size]

    events = [event async for event in read_events(chunks())]
    assert [(event.id, event.data) for event in events if event.data] == [("7", b"a\nb")]
    assert b"".join(event.raw for event in events) == stream
