"""A REST request and its response on an ASGI connection, behind `http_guard`."""

import asyncio
from contextlib import suppress

from starlette.types import Receive, Scope, Send

from simlayer.core import jsontext
from simlayer.core.http import EPISODE_HEADER, Request, Response
from simlayer.core.http.messages import Headers, header

LONGEST_EPISODE_NAME = 200


async def read_request(scope: Scope, receive: Receive) -> Request:
    return request_of(scope, (await receive()).get("body", b""))


def request_of(scope: Scope, body: bytes = b"") -> Request:
    """Its origin is the address at which the client reached us."""
    headers = [(name.decode("latin-1"), value.decode("latin-1")) for name, value in scope["headers"]]
    target = scope["raw_path"] + (b"?" + scope["query_string"] if scope["query_string"] else b"")
    url = f"{scope['scheme']}://{header(headers, 'host')}{target.decode('latin-1')}"
    return Request(scope["method"], url, headers, body)


def refusal_of(scope: Scope) -> Response | None:
    """For a request that takes us for a general proxy, or whose episode's name is too long."""
    if not scope["raw_path"].startswith(b"/"):
        return own_error(400, "this is one API, not a general proxy; make this address the client's base URL")
    if len(dict(scope["headers"]).get(EPISODE_HEADER.encode(), b"")) > LONGEST_EPISODE_NAME:
        return own_error(400, f"an episode's name has at most {LONGEST_EPISODE_NAME} characters")
    return None


def own_error(status: int, message: str) -> Response:
    """An error that is ours, and not the API's."""
    body = jsontext.dumps({"message": f"simlayer: {message}"})
    return Response(status, [("content-type", "application/json"), ("content-length", str(len(body)))], body)


async def send_response(response: Response, receive: Receive, send: Send) -> None:
    """Send it, or act out its `failure`."""
    if response.failure == "stall":
        with suppress(TimeoutError):
            await asyncio.wait_for(receive(), response.seconds)  # it returns when the client gives up
    elif response.failure != "drop":
        await send_head(response.status, response.headers, send)
        await send({"type": "http.response.body", "body": response.body, "more_body": response.failure == "cut"})
    if response.failure:
        await hang_up(receive, send)


async def send_head(status: int, headers: Headers, send: Send) -> None:
    encoded = [(name.encode("latin-1"), value.encode("latin-1")) for name, value in headers]
    await send({"type": "http.response.start", "status": status, "headers": encoded})


async def hang_up(receive: Receive, send: Send) -> None:
    """Close the connection. ASGI has no message for that, so it takes the transport from uvicorn's `send`."""
    send.__self__.transport.close()  # type: ignore[attr-defined]
    await receive()  # until uvicorn has seen it close, or it would answer 500 in our place
