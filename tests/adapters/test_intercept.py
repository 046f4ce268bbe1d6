"""`intercept`: recording and simulating `httpx` and `requests` in process."""

import asyncio
import socket
import threading
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from http.client import HTTPConnection

import httpx2
import pytest
import requests
import urllib3
from support import make_world

import simlayer

HOST = "tickets.invalid"
URL = f"https://{HOST}/tickets"
SPEC = """
format: 2
domain: http
defaults: {tickets: []}
tools: [{name: POST /tickets}, {name: GET /tickets}, {name: GET /old}]
rules:
- tool: POST /tickets
  change: [{append: state.tickets, value: "${args.body}"}]
  json: {status: 201, body: "${args.body}"}
- {tool: GET /tickets, json: {status: 200, body: "${state.tickets}"}}
- {tool: GET /old, json: {status: 301, headers: {location: "http://api.invalid/tickets"}}}
"""
CLIENTS = pytest.mark.parametrize("client", [httpx2, requests], ids=["httpx", "requests"])


@pytest.fixture
def world(tmp_path):
    return simlayer.load(make_world(tmp_path / "world", SPEC))


@CLIENTS
def test_a_write_shows_in_a_later_read(world, client):
    with simlayer.intercept(HOST, simulate=(sim := world.start())):
        assert client.post(URL, json={"title": "Leak"}).status_code == 201
        assert client.get(URL).json() == sim.state["tickets"] == [{"title": "Leak"}]


def test_a_url_that_lacks_the_apis_base_path_finds_no_route(tmp_path):
    world = simlayer.load(make_world(tmp_path / "based", SPEC.replace(" /", " /v1/")))
    with simlayer.intercept(HOST, simulate=world.start()):
        assert [requests.get(url).status_code for url in (f"https://{HOST}/v1/tickets", URL)] == [200, 404]


def test_an_async_client_follows_a_redirect(world):
    async def fetch():
        async with httpx2.AsyncClient(follow_redirects=True) as client:
            return await client.get(f"https://{HOST}/old")

    with simlayer.intercept(f"https://{HOST}/ignored", simulate=world.start()):
        reply = asyncio.run(fetch())
    assert (str(reply.url), reply.json()) == (URL, [])


@pytest.mark.parametrize(
    ("kind", "raised"),
    [
        ("timeout", {httpx2: httpx2.ReadTimeout, requests: requests.ReadTimeout}),
        ("lost_reply", {httpx2: httpx2.RemoteProtocolError, requests: requests.ConnectionError}),
        ("truncate", {httpx2: httpx2.RemoteProtocolError, requests: requests.exceptions.ChunkedEncodingError}),
    ],
)
@CLIENTS
def test_a_fault_raises_the_clients_own_exception(world, client, kind, raised):
    sim = world.start(faults=[{"kind": kind, "at": [1]}])
    with simlayer.intercept(HOST, simulate=sim), pytest.raises(raised[client]):
        client.post(URL, json={"title": "A long title, " * 40}, timeout=2)
    assert len(sim.state.get("tickets", [])) == (kind != "timeout")


def test_the_retries_of_requests_run_and_make_a_duplicate(world):
    session, sim = requests.Session(), world.start(faults=[{"kind": "lost_reply", "at": [1]}])
    session.mount("https://", requests.adapters.HTTPAdapter(max_retries=urllib3.Retry(2, allowed_methods=None)))
    with simlayer.intercept(HOST, simulate=sim):
        session.post(URL, json={"title": "Leak"})
    assert len(sim.state["tickets"]) == 2


@CLIENTS
def test_nothing_reaches_a_simulated_host_or_its_proxy(world, client, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        address = f"127.0.0.1:{listener.getsockname()[1]}"
        with pytest.raises(simlayer.SimlayerError), simlayer.intercept([address, HOST], simulate=world.start()):
            assert client.get(f"http://{address}/tickets").json() == []
            with pytest.raises(simlayer.SimlayerError, match="serve --rest"):
                socket.create_connection(listener.getsockname())
            for name in ("http_proxy", "https_proxy"):
                monkeypatch.setenv(name, f"http://{address}")
            assert client.get(URL).json() == client.get(f"http://{HOST}/tickets").json() == []
            with pytest.raises(simlayer.SimlayerError, match="serve --rest"):
                urllib.request.build_opener().open(URL)
            reached_the_end = True
        assert reached_the_end
        with pytest.raises(BlockingIOError):
            listener.accept()


def test_a_connection_that_was_opened_earlier_sends_nothing(world):
    with socket.create_server(("127.0.0.1", 0)) as listener, closing(HTTPConnection(*listener.getsockname())) as early:
        early.connect()
        with pytest.raises(simlayer.SimlayerError), simlayer.intercept("127.0.0.1", simulate=world.start()):
            early.request("POST", "/tickets")


@CLIENTS
@pytest.mark.parametrize("fails_later", [False, True])
def test_a_failure_of_the_simulator_ends_the_block_though_the_agent_caught_it(world, client, fails_later):
    sim = world.start(strict=True)
    with pytest.raises(simlayer.Unanswerable, match="GET /other"), simlayer.intercept(HOST, simulate=sim):
        with suppress(Exception):
            client.get(f"https://{HOST}/other")
        assert not fails_later
    with pytest.raises(simlayer.Unanswerable):
        sim.grade()


def test_each_thread_gets_its_own_simulation(world):
    both_inside = threading.Barrier(2)

    def run(title):
        with simlayer.intercept(HOST, simulate=world.start()):
            both_inside.wait()
            requests.post(URL, json=title)
            both_inside.wait()
            return requests.get(URL).json()

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(run, "ab")) == [["a"], ["b"]]


def test_a_thread_that_the_agent_starts_is_intercepted_too(world):
    with simlayer.intercept(HOST, simulate=world.start()), ThreadPoolExecutor(1) as pool:
        assert pool.submit(requests.get, URL).result().json() == []


@pytest.mark.slow
@CLIENTS
def test_a_recording_is_transparent_and_holds_no_credential(json_server, world, client, tmp_path):
    url, path, token = f"{json_server.url}/posts", tmp_path / "e.jsonl", "MadeUpOnly4711"
    long = {"title": "so long that the reply is compressed " * 60}
    with simlayer.intercept(json_server.url, record=path), simlayer.intercept(HOST, simulate=world.start()):
        made = client.post(url, json=long, headers={"Authorization": f"Bearer {token}"})
        client.get(URL)
    direct = client.get(f"{url}/{made.json()['id']}")
    assert (made.json(), made.headers["content-encoding"]) == (direct.json(), direct.headers["content-encoding"])
    ((step,),) = [episode.steps for episode in simlayer.read_episodes(path)]
    assert (step.tool, step.arguments) == ("POST /posts", {"body": long})
    assert long["title"] in step.observation
    assert token not in path.read_text()


@pytest.mark.parametrize("hosts", ["", "*.example.com", [], "host:port"])
def test_a_bad_host_is_refused(world, hosts):
    with pytest.raises(simlayer.InputError, match="host"), simlayer.intercept(hosts, simulate=world.start()):
        pass
