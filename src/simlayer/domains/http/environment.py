"""A real REST API as an environment."""

import asyncio
from collections.abc import Sequence

import httpx2

from simlayer.core.environment import Closing
from simlayer.core.http import Response, http_reply, is_route, to_request, to_step
from simlayer.core.http.routes import is_reading_route
from simlayer.core.jsontext import JsonObject
from simlayer.core.records import Action, Observation, Tool
from simlayer.domains.mcp.upstream import Upstream
from simlayer.wire.http_client import describe_connection_error, public_name
from simlayer.wire.jsonrpc import ServerError
from simlayer.wire.loopback import is_loopback


class RestApi(Closing):
    """Its tools are the given routes, whose paths are whole: only the origin of the upstream's URL counts."""

    domain = "http"

    def __init__(self, upstream: Upstream, routes: Sequence[Tool], timeout: float) -> None:
        url = httpx2.URL(upstream.url or "")
        self.tools = [{"annotations": {"readOnlyHint": is_reading_route(tool["name"])}} | tool for tool in routes]
        self.secrets = upstream.secrets()
        self._origin = public_name(str(url))
        auth = (url.username, url.password) if url.userinfo else None
        self._client = httpx2.Client(
            auth=auth, headers=upstream.headers, timeout=timeout, trust_env=not is_loopback(url.host)
        )

    def step(self, tool: str, arguments: JsonObject | None = None, *, server: str | None = None) -> Observation:
        if not is_route(tool):
            return http_reply(404, {"message": f"{tool} is not a route, such as GET /tickets"})
        request = to_request(action := Action(tool, arguments or {}, server), self._origin)
        try:
            real = self._client.request(request.method, request.url, headers=request.headers, content=request.body)
        except httpx2.HTTPError as error:
            raise ServerError(describe_connection_error(self._origin, error).removeprefix("simlayer: ")) from None
        return to_step(action, Response(real.status_code, real.headers.multi_items(), real.content), self._origin).reply

    async def astep(self, tool: str, arguments: JsonObject | None = None, *, server: str | None = None) -> Observation:
        return await asyncio.to_thread(self.step, tool, arguments, server=server)

    def close(self) -> None:
        self._client.close()
