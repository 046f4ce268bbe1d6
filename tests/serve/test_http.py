import asyncio
import json
from contextlib import asynccontextmanager

import httpx2
import pytest
from serving import HELLO, MODERN, call, http_server, official, request, text

import simlayer
from simlayer.serve.host import Host, LiveEpisodes
from simlayer.serve.http import McpApp
from simlayer.wire.http_client import routing_headers
from simlayer.wire.http_guard import ListenOptions, listening


@asynccontextmanager
async def served(world, start=None, **limits):
    app = McpApp(LiveEpisodes(Host(world, start or (lambda _: world.start())), **limits))
    async with (
        listening(app, ListenOptions(token=None)) as url,
        httpx2.AsyncClient(base_url=url, trust_env=False) as http,
    ):
        yield http


async def post(http, message, path="/mcp", headers=None):
    routing = routing_headers(message, MODERN, {}) if "_meta" in message.get("params", {}) else {}
    return await http.post(path, json=message, headers=routing | (headers or {}))


async def ask(*arguments, **options):
    return (await post(*arguments, **options)).json()


async def session(http):
    return {"mcp-session-id": (await post(http, request("initialize", HELLO))).headers["mcp-session-id"]}


@pytest.mark.slow
@pytest.mark.parametrize(("query", "version"), [("", "2025-11-25"), ("?episode=e{n}", MODERN)])
def test_200_official_clients_at_once_never_see_each_others_state(world, tmp_path, query, version):
    actions = [
        ["s", "call_tool", "set", {"key": "shared", "value": "{n}"}],
        ["s", "call_tool", "set", {"key": "own{n}", "value": "x"}],
        ["s", "call_tool", "list", {}],
    ]
    with http_server(world, "--log", tmp_path / "log.jsonl") as server:
        runs = official(2, {"s": {"url": server["url"] + query}}, actions, clients=200)
    expected = [{"a": "1", "shared": str(n), f"own{n}": "x"} for n in range(200)]
    assert [run["results"][-1]["structuredContent"] for run in runs] == expected
    assert {run["versions"][0] for run in runs} == {version}
    logged = [episode.steps[2].structured for episode in simlayer.read_episodes(tmp_path / "log.jsonl")]
    assert sorted(logged, key=lambda items: int(items["shared"])) == expected


async def test_a_sessionless_client_names_its_episode_in_the_url_or_a_header(store):
    async with served(store) as http:
        await post(http, call("set", True, key="a", value="2"), "/mcp?episode=one")
        assert text(await ask(http, call("get", True, key="a"), headers={"Simlayer-Episode": "one"})) == "2"
        assert text(await ask(http, call("get", True, key="a"), "/mcp?episode=two")) == "1"
        assert (await http.delete("/mcp?episode=one")).status_code == 200
        assert text(await ask(http, call("get", key="a"), "/mcp?episode=one")) == "1"


async def test_a_client_with_no_session_and_no_name_may_read_but_loses_no_write_silently(store):
    async with served(store) as http:
        assert "?episode=NAME" in (await ask(http, call("set", True, key="a", value="2")))["error"]["message"]
        assert text(await ask(http, call("get", True, key="a"))) == "1"


async def test_servers_have_their_own_routes_over_one_named_simulation(two_servers):
    async with served(simlayer.load(two_servers)) as http:
        await post(http, call("add", note="a"), "/mcp/home?episode=e")
        await post(http, call("add", note="b"), "/mcp/work?episode=e")
        assert json.loads(text(await ask(http, call("all"), "/mcp?episode=e"))) == ["home a", "work b"]
        missing = await post(http, request("ping"), "/mcp/hom")
        assert missing.status_code == 404
        assert "did you mean 'home'" in missing.text


async def test_live_episodes_are_limited_and_ending_one_makes_room(store):
    async with served(store, limit=2) as http:
        first, _ = await session(http), await session(http)
        assert (await post(http, request("initialize", HELLO))).status_code == 503
        assert (await post(http, call("list"), "/mcp?episode=e")).status_code == 503
        await http.delete("/mcp", headers=first)
        assert (await post(http, call("list"), headers=first)).status_code == 404
        assert (await post(http, request("initialize", HELLO))).status_code == 200


async def test_idle_episodes_expire_and_their_clients_are_told(store, monkeypatch):
    now = [0.0]
    monkeypatch.setattr("simlayer.serve.host.time", type("Clock", (), {"monotonic": lambda: now[0]}))
    async with served(store, idle_seconds=60) as http:
        idle, busy = await session(http), await session(http)
        await post(http, call("set", key="a", value="2"), "/mcp?episode=e")
        for now[0] in (40, 80):
            assert (await post(http, request("ping"), headers=busy)).status_code == 200
        assert (await post(http, call("list"), headers=idle)).status_code == 404
        for reconnecting in (request("initialize", HELLO), request("tools/list")):
            assert (await post(http, reconnecting, "/mcp?episode=e")).status_code == 200
        assert (await post(http, call("list"), "/mcp?episode=e")).status_code == 410
        assert text(await ask(http, call("get", key="a"), "/mcp?episode=e")) == "1"


async def test_a_caller_can_serve_a_simulation_that_it_holds(store):
    sim = store.start()
    async with served(store, lambda _: sim) as http:
        await post(http, call("set", key="b", value="2"), headers=await session(http))
    assert sim.state["items"] == {"a": "1", "b": "2"}


async def test_bad_requests_get_their_status(store):
    modern, as_json = call("get", True, key="a"), {"content-type": "application/json"}
    async with served(store) as http:
        responses = await asyncio.gather(
            http.get("/mcp"),
            post(http, request("ping"), "/other"),
            http.post("/mcp", content=b"{}", headers={"content-type": "text/plain"}),
            http.post("/mcp", content=b"{nope", headers=as_json),
            post(http, request("ping"), headers={"mcp-protocol-version": "1999-01-01"}),
            post(http, modern, headers={"mcp-name": "set"}),
            post(http, request("what", modern=True)),
            post(http, {"jsonrpc": "2.0", "method": "notifications/initialized"}),
        )
    assert [response.status_code for response in responses] == [405, 404, 415, 400, 400, 400, 404, 202]
    assert responses[5].json()["error"]["code"] == -32020


@pytest.mark.slow
def test_the_commands_limits_reach_the_server(world):
    options = ("--max-body", 1000, "--max-episodes", 1, "--allow-host", "sim.example")
    with http_server(world, *options, env={"SIMLAYER_TOKEN": "open-sesame"}) as server:
        assert "open-sesame" not in json.dumps(server)
        good = {"Authorization": "Bearer open-sesame", "Host": "sim.example"}
        sent = [({}, "x"), (good, "x" * 1000), (good, "x"), (good, "x")]
        with httpx2.Client(trust_env=False) as http:
            replies = [http.post(server["url"], json=request("initialize", {"p": p}), headers=h) for h, p in sent]
    assert [reply.status_code for reply in replies] == [401, 413, 200, 503]
