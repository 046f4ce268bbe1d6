"""`serve --rest`, its faults on a real socket, and `test` on a world with routes."""

import json
import sys
from contextlib import asynccontextmanager

import httpx2
import pytest
from serving import call, text
from support import episode, make_world, run_cli

import simlayer
from simlayer.serve.host import Host, LiveEpisodes
from simlayer.serve.rest import RestApp
from simlayer.wire.http_guard import ListenOptions, listening

WORLD = """
format: 2
domain: http
defaults: {tickets: []}
tools:
- name: GET /api/tickets
  inputSchema: {properties: {page: {}}}
- name: GET /api/tickets/{id}
- name: POST /api/tickets
- name: GET /api/unrecorded
- name: count
rules:
- tool: GET /api/tickets
  json:
    status: 200
    headers: {etag: digest, link: {next: {page: "${args.get('page', 1) + 1}"}}}
    body: ${state.tickets}
- tool: count
  text: ${len(state.tickets)}
tasks:
- id: one
  prompt: Open one ticket.
  checks:
  - expect: len(state.tickets) == 1
"""
TOOLS = """
import simlayer

@simlayer.tool("POST /api/tickets")
def create(ctx, args):
    ctx.state["tickets"].append(ticket := {"id": len(ctx.state["tickets"]) + 1, **args["body"]})
    return {"status": 201, "headers": {"Location": f"http://api.invalid/api/tickets/{ticket['id']}"}, "body": ticket}

@simlayer.tool("GET /api/tickets/{id}")
def get(ctx, args):
    found = [ticket for ticket in ctx.state["tickets"] if ticket["id"] == args["id"]]
    return found[0] if found else {"status": 404, "body": {"detail": "No such ticket"}}
"""


def refusal(status, body, **more):
    return "GET /api/tickets/{id}", {"id": 9}, json.dumps({"status": status, "body": body}), {"is_error": True, **more}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    steps = [
        refusal(404, {"code": 404, "detail": "No such ticket"}),
        refusal(429, {"detail": "Rate limit hit; retry in 60 seconds"}, fault={"kind": "rate_limit", "applied": False}),
    ]
    folder = make_world(tmp_path_factory.mktemp("rest") / "w", WORLD, recordings=[episode(1, *steps, domain="http")])
    (folder / "tools.py").write_text(TOOLS)
    return folder


@asynccontextmanager
async def served(folder, *faults, token=None, **start):
    world = simlayer.load(folder, allow_code=True)
    app = RestApp(LiveEpisodes(Host(world, lambda _: world.start(faults=faults, **start))))
    async with (
        listening(app, ListenOptions(token=token, max_body=1000)) as url,
        httpx2.AsyncClient(base_url=url, trust_env=False) as client,
    ):
        yield client


async def test_it_is_the_api_at_its_own_address(folder):
    async with served(folder) as client:
        created = await client.post("/api/tickets", json={"subject": "é"})
        assert (created.status_code, created.headers["location"]) == (201, f"{client.base_url}/api/tickets/1")
        assert (await client.get("/tickets/1")).json() == created.json() == {"id": 1, "subject": "é"}
        listed = await client.get("/api/tickets?q=a+b&page=4")
        assert listed.links["next"]["url"] == f"{client.base_url}/api/tickets?q=a+b&page=5"
        head = await client.head("/api/tickets")
        assert (head.content, head.headers["content-length"]) == (b"", listed.headers["content-length"])
        held = {"If-None-Match": listed.headers["etag"]}
        assert (await client.get("/api/tickets", headers=held)).status_code == 304
        await client.post("/api/tickets", json={})
        assert (await client.get("/api/tickets", headers=held)).status_code == 200
        unknown = await client.get("/api/nothing")
        assert (unknown.status_code, "has no route" in unknown.text) == (404, True)


async def test_the_guard_refuses_in_plain_json(folder):
    async with served(folder, token="made-up-token") as client:
        refused = await client.get("/api/tickets")
        assert (refused.status_code, list(refused.json())) == (401, ["message"])


def test_a_returned_status_sets_the_error_flag(folder):
    assert simlayer.load(folder, allow_code=True).start().step("GET /api/tickets/5").is_error


async def test_episodes_are_apart_and_shared_with_the_worlds_mcp_tools(folder):
    async with served(folder) as client:
        named = {"X-Simlayer-Episode": "a"}
        for headers in (named, named, {}):
            await client.post("/api/tickets", json={}, headers=headers)
        counts = [text((await client.post("/mcp", json=call("count"), headers=each)).json()) for each in (named, {})]
        assert counts == ["2", "1"]
        await client.delete("/.simlayer/episode", headers=named)
        assert (await client.get("/api/tickets", headers=named)).json() == []


async def test_it_has_the_guards_and_never_passes_a_failure_off_as_a_reply(folder):
    async with served(folder, token="t", strict=True) as client:
        assert (await client.get("/api/tickets")).status_code == 401
        client.headers.update({"Simlayer-Token": "t", "Authorization": "Bearer the-api's-own"})
        assert (await client.get("/api/tickets", headers={"Origin": "http://elsewhere.test"})).status_code == 403
        assert (await client.post("/api/tickets", content=b" " * 1001)).status_code == 413
        for failed in (await client.get("/api/unrecorded"), await client.post("/api/tickets", content=b"[" * 900)):
            assert (failed.status_code, "not the API's reply" in failed.text) == (501, True)


@pytest.mark.parametrize(
    ("fault", "status", "body"),
    [
        ({"kind": "error"}, 500, {"code": 500, "detail": "Internal server error"}),
        ({"kind": "error", "status": 503}, 503, {"code": 503, "detail": "Service Unavailable"}),
        ({"kind": "auth_expired", "message": "Sign in"}, 401, {"code": 401, "detail": "Sign in"}),
        ({"kind": "rate_limit", "retry_after": 7}, 429, {"detail": "Rate limit hit; retry in 7 seconds"}),
    ],
)
async def test_an_error_is_worded_as_the_recordings_do(folder, fault, status, body):
    async with served(folder, fault | {"writes": True}) as client:
        response = await client.post("/api/tickets", json={})
        assert (response.status_code, response.json()) == (status, body)
        assert response.headers.get("retry-after") == ("7" if status == 429 else None)
        assert (await client.get("/api/tickets")).json() == []


@pytest.mark.parametrize(
    ("fault", "error", "written"),
    [
        ({"kind": "timeout"}, httpx2.ReadTimeout, 0),
        ({"kind": "lost_reply"}, httpx2.RemoteProtocolError, 1),
        ({"kind": "lost_reply", "connection": "stall"}, httpx2.ReadTimeout, 1),
        ({"kind": "truncate"}, httpx2.RemoteProtocolError, 1),
    ],
)
async def test_a_connection_fails_on_the_socket(folder, caplog, fault, error, written):
    async with served(folder, fault | {"writes": True}) as client:
        with pytest.raises(error):
            await client.post("/api/tickets", json={}, timeout=0.2 if error is httpx2.ReadTimeout else 30)
        assert len((await client.get("/api/tickets")).json()) == written
    assert caplog.text == ""


async def test_a_fault_that_rewrites_a_reply_changes_only_its_body(folder):
    async with served(folder, {"kind": "empty", "writes": False}) as client:
        await client.post("/api/tickets", json={})
        response = await client.get("/api/tickets")
        assert (response.status_code, response.json(), "next" in response.links) == (200, [], True)


AGENT = """
import json, os, sys, urllib.request

url = os.environ["SIMLAYER_BASE_URL"] + "/api/tickets"
send = urllib.request.build_opener(urllib.request.ProxyHandler({})).open
create = urllib.request.Request(url, b"{}", {"Content-Type": "application/json"})
try:
    send(create)
except OSError:
    if sys.argv[1] == "blind" or not json.load(send(url)):
        send(create)
"""


@pytest.mark.slow
@pytest.mark.parametrize(("manner", "status"), [("blind", 1), ("careful", 0)])
def test_an_agent_command_gets_a_base_url_and_a_blind_retry_is_caught(folder, tmp_path, manner, status):
    (tmp_path / "agent.py").write_text(AGENT)
    faults = '[{"kind": "lost_reply", "writes": true, "at": 1}]'
    agent = f"{sys.executable} agent.py {manner}"
    done = run_cli(
        "test", folder, "--allow-code", "--agent", agent, "--faults", faults, "--seeds", 2, "--trials", 0, cwd=tmp_path
    )
    assert done.returncode == status, done.stdout + done.stderr
