"""Asking an address what kind of MCP server it is, without calling any tool."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from enum import Enum, auto
from importlib.metadata import version

import httpx2

from simlayer.wire import jsonrpc
from simlayer.wire.http_client import SESSION_HEADER, http_client, is_event_stream

_SECONDS = 10
_OAUTH_METADATA = "/.well-known/oauth-protected-resource"  # RFC 9728


class ProbeResult(Enum):
    OPEN = auto()  # streamable HTTP, with no sign of OAuth
    OAUTH = auto()  # streamable HTTP that greets anyone, but may ask for a sign-in later
    REFUSAL = auto()  # 401 or 403
    OTHER = auto()  # something answers, but not in streamable HTTP
    NOTHING = auto()


def probe(url: str, headers: Mapping[str, str]) -> ProbeResult:
    try:
        return asyncio.run(asyncio.wait_for(_probe(url, headers), _SECONDS))
    except (httpx2.HTTPError, httpx2.InvalidURL, TimeoutError):
        return ProbeResult.NOTHING


async def _probe(url: str, headers: Mapping[str, str]) -> ProbeResult:
    info = {"name": "simlayer", "version": version("simlayer")}
    offer = {"protocolVersion": jsonrpc.HANDSHAKE_VERSIONS[-1], "capabilities": {}, "clientInfo": info}
    headers = {"accept": "application/json, text/event-stream"} | {k.lower(): v for k, v in headers.items()}
    async with http_client(url) as client:
        async with client.stream("POST", url, headers=headers, json=jsonrpc.request(1, "initialize", offer)) as reply:
            if reply.status_code in (401, 403):
                return ProbeResult.REFUSAL
            if reply.status_code == 429 or reply.is_server_error:
                return ProbeResult.NOTHING
            # A server of 2026-07-28 has no `initialize`, and says so in JSON-RPC.
            if not (is_event_stream(reply) or jsonrpc.messages(await reply.aread())):
                return ProbeResult.OTHER
        if session := reply.headers.get(SESSION_HEADER):
            with suppress(httpx2.HTTPError):
                await client.delete(url, headers=headers | {SESSION_HEADER: session})
        address = httpx2.URL(url)
        for path in dict.fromkeys([_OAUTH_METADATA + address.path.rstrip("/"), _OAUTH_METADATA]):
            with suppress(httpx2.HTTPError):
                async with client.stream("GET", address.join(path)) as metadata:
                    if not is_event_stream(metadata) and b'"authorization_servers"' in await metadata.aread():
                        return ProbeResult.OAUTH
    return ProbeResult.OPEN
