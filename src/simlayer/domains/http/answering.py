"""Answering a request from an environment whose tools are routes, whatever carries the request."""

from collections.abc import Sequence
from urllib.parse import urlsplit, urlunsplit

from msgspec.structs import replace

from simlayer.core.environment import Environment
from simlayer.core.http import Request, Response, Routes, to_action, to_response
from simlayer.core.http.messages import header
from simlayer.core.records import Action, Observation

_CONDITIONS = ("if-none-match", "if-modified-since")


def respond(environment: Environment, request: Request, routes: Routes, server: str | None = None) -> Response:
    """Raises what the environment's `step` raises."""
    action = call_for(request, routes, server)
    return response_to(request, environment.step(action.tool, action.arguments, server=action.server))


async def arespond(environment: Environment, request: Request, routes: Routes, server: str | None = None) -> Response:
    """`respond`, without blocking."""
    action = call_for(request, routes, server)
    return response_to(request, await environment.astep(action.tool, action.arguments, server=action.server))


def call_for(request: Request, routes: Routes, server: str | None = None, bases: Sequence[str] = ()) -> Action:
    """A HEAD with no route of its own is a GET. `bases` are paths that the client's base URL may stand for."""
    if request.method in ("GET", "HEAD"):
        request = replace(request, headers=[each for each in request.headers if each[0].lower() not in _CONDITIONS])
    url = urlsplit(request.url)
    for base in ("", *bases):
        for method in ("HEAD", "GET") if request.method == "HEAD" else (request.method,):
            if routes.find(method, base + url.path, server):
                whole = urlunsplit(url._replace(path=base + url.path)) if base else request.url
                return to_action(replace(request, method=method, url=whole), routes, server)
    return to_action(request, routes, server)


def response_to(request: Request, reply: Observation) -> Response:
    """A read of what the client holds already gets a 304."""
    response = to_response(reply, request.url)
    if request.method in ("GET", "HEAD") and response.status == 200 and response.failure is None:
        if (held := header(request.headers, "if-none-match")) and (tag := header(response.headers, "etag")):
            if held == "*" or tag.removeprefix("W/") in held:
                return Response(304, [("etag", tag)])
    return replace(response, body=b"") if request.method == "HEAD" else response
