"""What proxies are known to break, on every route and in both eras, against a server on the official SDK."""

import json

import pytest
from mcp_peers import HANDSHAKE, MODERN, ROUTES, eventually, rude_server, sdk_http, sdk_server, steps, text, through

from simlayer import read_episodes
from simlayer.domains.mcp.catalog import Catalog
from simlayer.domains.mcp.results import to_result

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def url():
    with sdk_http() as server:
        yield f"{server.url}/mcp"


@pytest.fixture(scope="module", params=[(r, v) for r in ROUTES for v in (HANDSHAKE, MODERN)], ids="-".join)
def peer(request, url, tmp_path_factory):
    route, version = request.param
    with through(route, tmp_path_factory.mktemp("record") / "log.jsonl", sdk_server(), url) as peer:
        assert "result" in peer.greet(version)
        peer.name = "-".join(request.param)
        yield peer


def list_tools(peer):
    pages = [peer.ask("tools/list")["result"]]
    while "nextCursor" in pages[-1]:
        pages.append(peer.ask("tools/list", cursor=pages[-1]["nextCursor"])["result"])
    return pages


def test_cursors_pass_and_every_page_is_recorded(peer):
    pages = list_tools(peer)
    assert len(pages) >= 3
    assert read_episodes(peer.log)[0].tools == [tool for page in pages for tool in page["tools"]]


def test_the_servers_identity_is_recorded(peer):
    peer.call("echo")
    catalog = Catalog(read_episodes(peer.log))
    assert (catalog.info["name"], catalog.instructions) == ("awkward", "Be kind.")
    assert "tools" in catalog.capabilities


def test_progress_and_meta_pass_both_ways(peer):
    reply = peer.call("meta", _meta={"progressToken": "p1", "example.com/trace": {"span": [1, 2]}})
    assert json.loads(text(reply)) == {"span": [1, 2]}
    assert reply["result"]["_meta"]["example.com/cost"] == 3
    progress = peer.heard("notifications/progress")
    assert progress["params"] == {"progressToken": "p1", "progress": 1, "total": 2, "message": "half"}
    assert peer.received.index(progress) < peer.received.index(reply)


def test_a_slow_call_holds_up_no_other_and_can_be_cancelled(peer):
    waiting = peer.begin("tools/call", name="wait", arguments={"name": peer.name})
    assert text(peer.call("fate", {"name": peer.name, "expect": "waiting"})) == "waiting"
    peer.cancel(waiting)
    assert text(peer.call("fate", {"name": peer.name, "expect": "cancelled"})) == "cancelled"
    assert "wait" not in [step.tool for step in steps(peer.log)]


def test_errors_pass_unwrapped(peer):
    error = {"code": -32099, "message": "refused", "data": {"retry": False}}
    assert peer.call("refuse")["error"] == error
    step = steps(peer.log)[-1]
    assert (step.error, step.is_error, step.observation) == (error, True, "refused")


def test_every_kind_of_content_block_passes_and_is_kept(peer):
    blocks = [
        {"type": "text", "text": "line\u2028two \U0001f600", "annotations": {"priority": 0.5}},
        {"type": "image", "data": "aGk=", "mimeType": "image/png"},
        {"type": "audio", "data": "aGk=", "mimeType": "audio/wav"},
        {"type": "resource_link", "uri": "file:///a", "name": "a"},
        {"type": "resource", "resource": {"uri": "file:///b", "blob": "aGk="}},
    ]
    assert peer.call("blocks", {"blocks": blocks})["result"]["content"] == blocks
    assert to_result(steps(peer.log)[-1].reply) == {"content": blocks}


def test_arguments_that_a_schema_puts_in_headers_arrive(peer):
    list_tools(peer)
    assert text(peer.call("region", {"region": "north"})) == "north"


def test_list_changes_and_input_required_results_pass(peer):
    """The handshake era pushes list changes; 2026-07-28 asks for input in a result."""
    if peer.version == HANDSHAKE:

        def announced():  # an HTTP server drops the news while the stream for it is still opening
            peer.call("grow", {"name": f"new-{peer.name}-{len(peer.received)}"})
            return any(message.get("method") == "notifications/tools/list_changed" for message in peer.received)

        eventually(announced)
        list_tools(peer)
        assert any(tool["name"].startswith(f"new-{peer.name}") for tool in read_episodes(peer.log)[0].tools)
        return
    asked = peer.call("ask")["result"]
    assert asked["resultType"] == "input_required"
    answers = {"who": {"action": "accept", "content": {"name": "Ada"}}}
    assert text(peer.call("ask", inputResponses=answers, requestState=asked["requestState"])) == "hi, Ada"
    assert [step.observation for step in steps(peer.log) if step.tool == "ask"] == ["hi, Ada"]


@pytest.mark.parametrize("route", ROUTES)
def test_twenty_megabytes_pass_both_ways(route, url, tmp_path):
    big = "0123456789 abcdefghi" * 1_000_000
    with through(route, tmp_path / "log.jsonl", rude_server(), url) as peer:
        peer.greet()
        assert big in text(peer.call("echo", {"text": big}))
    (step,) = steps(peer.log)
    assert big in step.observation and big == step.arguments["text"]
