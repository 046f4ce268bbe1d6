import socket

import httpx2
import pytest
from starlette.requests import Request
from starlette.responses import JSONResponse

from simlayer import InputError
from simlayer.wire.http_guard import HttpGuard, ListenOptions, listening


async def echo(scope, receive, send):
    request = Request(scope, receive)
    await JSONResponse({"size": len(await request.body()), **request.headers})(scope, receive, send)


async def post(listen, headers=None, content=b""):
    async with listening(echo, listen) as url, httpx2.AsyncClient(trust_env=False) as http:
        assert url.startswith("http://127.0.0.1:")
        return await http.post(url, headers=headers, content=content)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:1", "Origin": "http://[::1]:6274"}, 200),
        ({"Host": "sim.example:80", "Origin": "https://sim.example"}, 200),
        ({"Host": "other.example"}, 403),
        ({"Host": "localhost.other.example"}, 403),
        ({"Origin": "http://other.example"}, 403),
        ({"Origin": "null"}, 403),
    ],
)
async def test_host_and_origin_must_be_local_or_allowed(headers, status):
    assert (await post(ListenOptions(token=None, allowed_hosts=("sim.example",)), headers)).status_code == status


def test_an_address_beyond_loopback_needs_a_token(monkeypatch):
    monkeypatch.delenv("SIMLAYER_TOKEN", raising=False)
    for host in ("0.0.0.0", "::", ""):
        with pytest.raises(InputError, match="SIMLAYER_TOKEN"):
            ListenOptions(host=host)


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Authorization": "bearer sesame"}, 200),
        ({}, 401),
        ({"Authorization": "Bearer sesam"}, 401),
        ({"Authorization": "Basic  sesame"}, 401),
        ({"Authorization": "Bearer sesame", "Origin": "http://192.0.2.1"}, 403),
        ({"Authorization": "Bearer sesame", "Host": "other.example"}, 403),
    ],
)
async def test_a_public_listener_takes_its_token_at_any_address_of_its_own(headers, status):
    in_memory = httpx2.ASGITransport(HttpGuard(echo, ListenOptions(host="0.0.0.0", token="sesame")))
    async with httpx2.AsyncClient(transport=in_memory) as http:
        response = await http.post("http://localhost", headers={"Host": "192.0.2.1:8000"} | headers)
    assert response.status_code == status
    assert "sesame" not in response.text


async def test_our_token_can_travel_beside_a_real_servers():
    seen = (
        await post(ListenOptions(token="ours"), {"Simlayer-Token": "ours", "Authorization": "Bearer theirs"})
    ).json()
    assert (seen["authorization"], seen.get("simlayer-token")) == ("Bearer theirs", None)


async def test_the_body_limit_holds_with_or_without_a_length():
    async def chunks():
        for _ in range(3):
            yield b"x" * 40

    listen = ListenOptions(token=None, max_body=100)
    assert (await post(listen, content=b"x" * 100)).json()["size"] == 100
    assert (await post(listen, content=b"x" * 101)).status_code == 413
    assert (await post(listen, content=chunks())).status_code == 413


async def test_a_port_in_use_is_bad_input():
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(InputError, match="already in use"):
        await post(ListenOptions(port=taken.getsockname()[1]))
