"""What HTTP refuses is no tool's reply, and a list is followed to its end."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from mcp_peers import ROUTES, steps, through

import simlayer
from simlayer.domains.mcp.catalog import Catalog
from simlayer.wire import client

# By path: the item and the next cursor for each cursor. Any other cursor is refused.
PAGES = {
    "/": {None: ("a", None)},
    "/empty-cursor": {None: ("a", ""), "": ("b", "2"), "2": ("c", None)},
    "/starts-again": {None: ("a", "2"), "2": ("b", ""), "": ("a", "2")},
    "/refuses-it": {None: ("a", "")},
}
REFUSALS = [(401, -32001), (403, -32602), (429, -32000), (500, -32603), (503, -32000), (400, -32022)]


class Server(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        method, params, status = request["method"], request.get("params", {}), 200
        if method == "tools/call":
            status, code = params["arguments"]["status"], params["arguments"]["code"]
            reply = {"error": {"code": code, "message": "not now", "data": {"supported": ["x"]}}}
        elif not method.endswith("/list"):
            reply = {"result": {"protocolVersion": "2025-11-25"}}
        elif self.path == "/endless":
            reply = {"result": {"tools": [], "nextCursor": params.get("cursor", "") + "x"}}
        elif page := PAGES[self.path].get(params.get("cursor")):
            reply = {"result": {method.split("/")[0]: [{"name": page[0]}], "nextCursor": page[1]}}
        else:
            reply = {"error": {"code": -32602, "message": "bad cursor"}}
        self.send_response(status if "id" in request else 202)
        self.send_header("content-type", "application/json")
        self.end_headers()
        if "id" in request:
            self.wfile.write(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}).encode())

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def url():
    with ThreadingHTTPServer(("127.0.0.1", 0), Server) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.mark.slow
@pytest.mark.parametrize("route", ROUTES[1:])
def test_a_refusal_reaches_the_client_and_is_no_step(route, url, tmp_path):
    answers = [(200, -32001), (400, -32602), (404, -32601)]
    with through(route, tmp_path / "log.jsonl", None, url) as peer:
        peer.greet()
        for status, code in REFUSALS + answers:
            error = peer.call("a", {"status": status, "code": code})["error"]
            assert (error["code"], error["data"]["supported"], "not now" in error["message"]) == (code, ["x"], True)
    assert [tuple(step.arguments.values()) for step in steps(peer.log)] == answers


@pytest.mark.parametrize(("status", "code"), REFUSALS)
def test_a_refusal_is_an_exception_and_no_observation(url, status, code):
    with simlayer.connect(url) as server, pytest.raises(simlayer.SimlayerError, match=f"HTTP {status}: not now"):
        server.step("a", {"status": status, "code": code})


@pytest.mark.parametrize(("path", "names"), [("/empty-cursor", "abc"), ("/starts-again", "ab"), ("/refuses-it", "a")])
def test_an_empty_cursor_is_followed_whatever_the_server_means_by_it(url, path, names):
    with simlayer.connect(url + path) as server:
        assert [tool["name"] for tool in server.tools] == list(names)


def test_a_list_without_end_is_refused(url, monkeypatch):
    monkeypatch.setattr(client, "_MAX_PAGES", 5)
    with pytest.raises(simlayer.SimlayerError, match="did not end within 5 pages"):
        simlayer.connect(f"{url}/endless")


def test_the_recorder_joins_pages_across_an_empty_cursor(url, tmp_path):
    with through("stdio-http", tmp_path / "log.jsonl", None, f"{url}/empty-cursor") as peer:
        for method in ("tools/list", "prompts/list"):
            for params in ({}, {"cursor": ""}, {"cursor": "2"}):
                peer.ask(method, **params)
    (episode,) = simlayer.read_episodes(peer.log)
    assert episode.tools == Catalog([episode]).items("prompts/list") == [{"name": name} for name in "abc"]


def test_the_tools_are_kept_when_the_client_stops_at_an_empty_cursor(url, tmp_path):
    with through("stdio-http", tmp_path / "log.jsonl", None, f"{url}/refuses-it") as peer:
        peer.ask("tools/list")
    assert simlayer.read_episodes(peer.log)[0].tools == [{"name": "a"}]
