import asyncio
import json

import mcp_programs
import pytest
from mcp_peers import TOKEN, rude_server, running, sdk_http

import simlayer
from simlayer.domains.mcp.catalog import Catalog
from simlayer.domains.mcp.results import to_observation, to_response

ADA = {"name": "Ada", "entityType": "person", "observations": []}


@pytest.fixture(scope="module")
def origin():
    with sdk_http() as server:
        yield server.url


def test_a_real_server_is_driven_and_recorded_like_any_environment(tmp_path):
    server = simlayer.connect(mcp_programs.memory(tmp_path / "graph.jsonl"), name="memory")
    with simlayer.record(server, tmp_path / "log.jsonl") as env:
        assert isinstance(server, simlayer.Environment)
        assert {tool["server"] for tool in env.tools} == {"memory"}
        env.step("memory/create_entities", {"entities": [ADA]})
        graph = env.step("read_graph")
        assert env.step("create_entities", {"entities": 1}, server="memory").is_error
        assert env.step("read_graph", server="other").is_error
    assert (graph.structured["entities"], graph.source) == ([ADA], "real")
    episodes = simlayer.read_episodes(tmp_path / "log.jsonl")
    assert [step.action.tool_id for step in episodes[0].steps[:2]] == ["memory/create_entities", "memory/read_graph"]
    assert Catalog(episodes, "memory").info["name"] == "memory-server"
    with pytest.raises(simlayer.SimlayerError, match="closed"):
        server.step("read_graph")


@pytest.mark.slow
async def test_calls_run_side_by_side_and_cancelling_one_tells_the_server(origin):
    with simlayer.connect(f"{origin}/mcp") as env:
        assert len(env.tools) >= 10  # three pages
        others = [asyncio.create_task(env.astep("wait", {"name": "b"})) for _ in range(40)]
        waiting = asyncio.create_task(env.astep("wait", {"name": "a"}))
        await asyncio.sleep(0)
        assert (await env.astep("fate", {"name": "a", "expect": "waiting"})).text == "waiting"
        waiting.cancel()
        assert (await env.astep("fate", {"name": "a", "expect": "cancelled"})).text == "cancelled"
        assert env.step("refuse").error["code"] == -32099
    assert all(isinstance(e, simlayer.SimlayerError) for e in await asyncio.gather(*others, return_exceptions=True))


def test_headers_authenticate_and_stay_out_of_a_recording(origin, tmp_path):
    with pytest.raises(simlayer.SimlayerError, match="HTTP 401"):
        simlayer.connect(f"{origin}/private/mcp")
    server = simlayer.connect(f"{origin}/private/mcp", headers={"Authorization": f"Bearer {TOKEN}"})
    with simlayer.record(server, log := tmp_path / "log.jsonl") as env:
        assert TOKEN in env.step("whoami").text
    assert "you sent" in log.read_text()
    assert TOKEN not in log.read_text()


def test_a_server_that_speaks_only_the_newer_era_works():
    with simlayer.connect(rude_server("modern", "banner")) as env:
        assert [tool["name"] for tool in env.tools] == ["echo"]
        assert env.step("later", {"a": 1}).text == '{"a": 1}'


def test_a_dead_server_raises_and_leaves_no_process():
    with simlayer.connect(rude_server("helper")) as env:
        processes = json.loads(env.step("processes").text)
        for tool in ("die", "echo"):
            with pytest.raises(simlayer.SimlayerError, match="exited with status 7"):
                env.step(tool)
    assert not any(map(running, processes))


def test_a_silent_server_raises():
    with pytest.raises(simlayer.SimlayerError, match=r"did not answer initialize within 0\.1 s"):
        simlayer.connect(["sleep", "60"], timeout=0.1)


@pytest.mark.parametrize(
    ("reply", "text"),
    [
        ({"result": {"content": [{"type": "text", "text": ""}]}}, ""),
        ({"result": {"content": [{"type": "text", "text": "no"}], "isError": True}}, "no"),
        ({"result": {"content": [{"type": "text", "text": "a"}, {"type": "text", "text": "b"}]}}, "a\nb"),
        ({"result": {"content": [], "structuredContent": {"a": 1}}}, '{"a":1}'),
        ({"result": {"content": [{"type": "image", "data": "aGk=", "mimeType": "image/png"}]}}, "[image: image/png]"),
        ({"result": {"content": [{"type": "resource", "resource": {"uri": "a:b", "text": "inside"}}]}}, "inside"),
        ({"error": {"code": -1, "message": "bad", "data": [1]}}, "bad"),
    ],
)
def test_a_response_survives_being_an_observation(reply, text):
    response = {"jsonrpc": "2.0", "id": 4, **reply}
    assert to_observation(response).text == text
    assert to_response(4, to_observation(response)) == response


def test_a_command_with_an_open_quote_is_refused():
    with pytest.raises(simlayer.InputError, match="no closing quotation; give it as a list"):
        simlayer.connect("server --name 'notes")
