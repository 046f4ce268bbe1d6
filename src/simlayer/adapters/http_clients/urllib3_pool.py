"""Intercepting `urllib3`, and so `requests`, where a pool makes one attempt. Its `Retry` lies above, so it runs."""

import http.client
import io
from collections.abc import Iterator
from types import ModuleType, SimpleNamespace
from typing import Any

from simlayer.adapters.http_clients.interception import Simulator, address_of, find
from simlayer.core.errors import InputError
from simlayer.core.http import Request, Response


def replacements(urllib3: ModuleType) -> Iterator[tuple[type, str, object]]:
    """Each class, the name of its method, and what takes the method's place."""
    if urllib3.__version__.startswith("1."):
        raise InputError(f"intercepting requests needs urllib3 2 or newer, and {urllib3.__version__} is installed")
    send = vars(urllib3.HTTPConnectionPool)["_make_request"]
    open_tunnel = vars(urllib3.HTTPSConnectionPool)["_prepare_proxy"]

    def make_request(pool: Any, connection: Any, method: str, url: str, **options: Any) -> Any:
        whole = _origin(pool) + url if url.startswith("/") else url  # a proxy is given the whole URL
        if (found := find(address_of(whole))) is None:
            return send(pool, connection, method, url, **options)
        chunks = urllib3.util.request.body_to_chunks(options.get("body"), method, io.DEFAULT_BUFFER_SIZE).chunks
        body = b"".join(chunk.encode() if isinstance(chunk, str) else chunk for chunk in chunks or ())
        headers = [(_text(name), _text(value)) for name, value in (options.get("headers") or {}).items()]
        request, holder = Request(method, whole, headers, body), options.get("response_conn")
        if isinstance(found, Simulator):
            reply = found.respond(request)
            patience = getattr(options.get("timeout"), "read_timeout", None)
            if reply.failure == "stall" and patience is not None and patience <= reply.seconds:
                raise urllib3.exceptions.ReadTimeoutError(pool, url, f"Read timed out. (read timeout={patience})")
            if reply.failure in ("stall", "drop"):
                raise http.client.RemoteDisconnected("Remote end closed connection without response")
            return response(reply, method, url, options, pool=pool, connection=holder)
        unread = options | {"body": None if chunks is None else body, "preload_content": False}
        real = send(pool, connection, method, url, **unread)
        if real.headers.get("content-type", "").startswith("text/event-stream"):
            return real
        # Reading it gives the connection back to the pool.
        given = [(name, value) for name, value in real.headers.items() if name.lower() != "transfer-encoding"]
        reply = Response(real.status, given, real.read(decode_content=False))
        found.write(request, Response(reply.status, given, response(reply, method, url, {}).data or b""))
        return response(reply, method, url, options)

    def response(reply: Response, method: str, url: str, options: dict[str, Any], **more: Any) -> Any:
        has_cookies = any(name.lower() == "set-cookie" for name, _ in reply.headers)
        parsed = _parsed(reply, method) if has_cookies or reply.failure else None
        names = ("preload_content", "decode_content", "enforce_content_length", "retries")
        return urllib3.HTTPResponse(
            parsed or io.BytesIO(reply.body),
            urllib3.HTTPHeaderDict(list(reply.headers)),
            reply.status,
            version=11,
            reason=http.client.responses.get(reply.status),
            original_response=parsed,
            request_method=method,
            request_url=url,
            **{name: options[name] for name in names if name in options},
            **more,
        )

    def prepare_proxy(pool: Any, connection: Any) -> None:
        if not isinstance(find(address_of(_origin(pool))), Simulator):
            open_tunnel(pool, connection)

    yield urllib3.HTTPConnectionPool, "_make_request", make_request
    yield urllib3.HTTPSConnectionPool, "_prepare_proxy", prepare_proxy


def _origin(pool: Any) -> str:
    host = f"[{pool.host}]" if ":" in pool.host else pool.host
    is_usual = pool.port in (None, 443 if pool.scheme == "https" else 80)
    return f"{pool.scheme}://{host}" + ("" if is_usual else f":{pool.port}")


def _text(value: object) -> str:
    return value.decode("latin-1") if isinstance(value, bytes) else str(value)


def _parsed(reply: Response, method: str) -> http.client.HTTPResponse:
    """The standard library's reading of the reply, so that cookies and a cut body are handled as from a socket."""
    lines = [f"HTTP/1.1 {reply.status} {http.client.responses.get(reply.status, '')}"]
    lines += [f"{name}: {value}" for name, value in reply.headers]
    sent = io.BufferedReader(io.BytesIO("\r\n".join([*lines, "", ""]).encode("latin-1") + reply.body))
    parsed = http.client.HTTPResponse(SimpleNamespace(makefile=lambda _: sent), method=method)  # type: ignore[arg-type]
    parsed.begin()
    return parsed
