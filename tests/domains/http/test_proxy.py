"""`record --rest`, in front of a scripted server."""

import gzip
import json
import socket

import httpx2
import pytest
from rest_programs import listening, upstream
from support import run_cli

from simlayer.storage.episode_file import read_episodes

pytestmark = pytest.mark.slow

JSON = {"Content-Type": "application/json"}
SECRETS = ["bearer-secret-1", "cookie-secret-123", "key-secret-1", "query-secret-1", "handed-out-secret-1"]


def answer(request):
    path = request.path.partition("?")[0].removeprefix("/v1")
    if path == "/zipped":
        return 200, JSON | {"Content-Encoding": "gzip"}, gzip.compress(b'{"a": 1}', mtime=0)
    if path == "/self":
        body = json.dumps({"url": f"{request.origin}/v1/self"}).encode()
        return 200, JSON | {"Content-Encoding": "gzip"}, gzip.compress(body)
    if path == "/moved":
        return 302, {"Location": request.headers.get("X-To", f"{request.origin}/v1/zipped")}, b""
    if path == "/events":
        return 200, {"Content-Type": "text/event-stream"}, b"data: 1\n\n"
    if path == "/echo":
        said = " ".join([request.path, *request.headers.values()]).encode()
        return 200, {"Content-Type": "text/plain", "Set-Cookie": f"s={SECRETS[-1]}"}, said
    return 201, {"Content-Type": request.headers.get("Content-Type", "text/plain")}, request.body


@pytest.fixture(scope="module")
def proxy(tmp_path_factory):
    file = tmp_path_factory.mktemp("proxy") / "episodes.jsonl"
    with upstream(answer) as real, listening("record", "--rest", f"{real.url}/v1", "-o", file) as process:
        process.real, process.file = real, file
        yield process


@pytest.fixture
def client(proxy, request):
    headers = {"X-Simlayer-Episode": request.node.name}
    with httpx2.Client(base_url=proxy.url, headers=headers, trust_env=False) as client:
        client.steps = lambda: next(e.steps for e in read_episodes(proxy.file) if e.id == request.node.name)
        yield client


def test_a_request_passes_as_it_was_sent_with_or_without_the_base_path(proxy, client):
    for prefix in ("", "/v1"):
        response = client.put(f"{prefix}/files/a%2Fb?x=%7e&x=", content=b"\xff\0", headers={"X-Own": "1"})
        seen = proxy.real.seen[-1]
        assert (seen.path, seen.body, seen.headers["X-Own"]) == ("/v1/files/a%2Fb?x=%7e&x=", b"\xff\0", "1")
        assert "X-Simlayer-Episode" not in seen.headers
        assert (response.status_code, response.content) == (201, b"\xff\0")
    assert [step.tool for step in client.steps()] == ["PUT /v1/files/{id}"] * 2


def test_a_compressed_reply_stays_so_and_is_recorded_as_data(client):
    response, head = client.get("/zipped"), client.head("/zipped")
    assert (response.headers["content-encoding"], response.json()) == ("gzip", {"a": 1})
    assert head.headers["content-length"] == response.headers["content-length"]
    assert json.loads(client.steps()[0].observation) == {"status": 200, "body": {"a": 1}}


def test_links_and_redirects_lead_back_to_the_proxy(proxy, client):
    assert client.get("/self").json() == {"url": f"{proxy.url}/v1/self"}
    assert client.get("/moved", follow_redirects=True).json() == {"a": 1}
    assert [step.tool for step in client.steps()] == ["GET /v1/self", "GET /v1/moved", "GET /v1/zipped"]
    assert proxy.real.url not in proxy.file.read_text()


def test_credentials_reach_the_api_and_never_the_file(proxy, client):
    headers = {"Authorization": f"Bearer {SECRETS[0]}", "Cookie": f"s={SECRETS[1]}", "X-Api-Key": SECRETS[2]}
    response = client.get("/echo", params={"access_token": SECRETS[3]}, headers=headers)
    assert all(secret in response.text + response.headers["set-cookie"] for secret in SECRETS)
    assert client.steps()[0].arguments == {}
    assert [secret for secret in SECRETS if secret in proxy.file.read_text()] == []


def test_it_forwards_to_its_upstream_alone(proxy, client):
    with upstream(answer) as other:
        assert client.get("/moved", headers={"X-To": other.url}).headers["location"] == other.url
        address = other.url.removeprefix("http://")
        for line in (f"GET {other.url}/x", f"GET //{address}/x", f"GET @{address}/x", f"CONNECT {address}"):
            with socket.create_connection(("127.0.0.1", httpx2.URL(proxy.url).port)) as raw:
                raw.sendall(f"{line} HTTP/1.1\r\nHost: {address}\r\n\r\n".encode())
                assert raw.recv(12).startswith(b"HTTP/1.1")
        assert other.seen == []


def test_it_has_the_guards(proxy, client):
    count = len(proxy.real.seen)
    assert client.get("/echo", headers={"Host": "elsewhere.test"}).status_code == 403
    assert client.get("/echo", headers={"Origin": "http://elsewhere.test"}).status_code == 403
    assert client.get("/echo", headers={"X-Simlayer-Episode": "x" * 201}).status_code == 400
    assert len(proxy.real.seen) == count


def test_an_event_stream_passes_unrecorded(proxy, client):
    assert client.get("/events").text == "data: 1\n\n"
    assert "/events" not in proxy.file.read_text()


def test_faults_fall_on_the_real_api_and_a_dead_one_gives_502(tmp_path):
    faults = json.dumps([{"kind": "lost_reply", "at": 1}, {"kind": "error", "at": 2, "status": 503}])
    file = tmp_path / "e.jsonl"
    with upstream(answer) as real, listening("record", "--rest", real.url, "-o", file, "--faults", faults) as proxy:
        with pytest.raises(httpx2.RemoteProtocolError):
            httpx2.post(f"{proxy.url}/t", json=1, trust_env=False)
        assert [httpx2.post(f"{proxy.url}/t", json=n, trust_env=False).status_code for n in (2, 3)] == [503, 201]
        assert [seen.body for seen in real.seen] == [b"1", b"3"]
        real.shutdown()
        real.server_close()
        assert httpx2.get(proxy.url, trust_env=False).status_code == 502
    assert [step.took_place for step in read_episodes(file)[0].steps] == [True, False, True]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--rest", "http://127.0.0.1:1"], "needs --port"),
        (["--rest", "127.0.0.1:1", "--port", 0], "must look like"),
        (["--rest", "http://127.0.0.1:1", "--port", 0, "--host", "0.0.0.0"], "needs a bearer token"),
    ],
)
def test_bad_options_name_their_cause(tmp_path, options, cause):
    done = run_cli("record", "-o", tmp_path / "e.jsonl", *options)
    assert (done.returncode, cause in done.stderr) == (2, True), done.stderr
