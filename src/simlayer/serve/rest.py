"""A world's routes as the REST API that they stand for, in an ASGI app. It belongs behind `wire.http_guard`."""

from starlette.types import Receive, Scope, Send

from simlayer.core.errors import InputError
from simlayer.core.http import EPISODE_HEADER, Request, Response, credentials_of, is_route
from simlayer.core.http.messages import header
from simlayer.domains.http.answering import call_for, response_to
from simlayer.serve.host import EpisodeExpired, LiveEpisodes, TooManyEpisodes
from simlayer.serve.http import McpApp, is_mcp_path
from simlayer.wire.rest import own_error, read_request, refusal_of, send_response

DEFAULT_EPISODE = "default"
_EPISODE_PATH = "/.simlayer/episode"


class RestApp:
    """Requests that name no episode share one. A world's other tools are at `/mcp`, in the same episodes.

    Args:
        episode: The episode of every request, whichever it names.

    Raises:
        InputError: If the world has no route.
    """

    speaks_rest = True  # so the guard's refusals are not JSON-RPC

    def __init__(self, episodes: LiveEpisodes, episode: str | None = None) -> None:
        world = episodes.host.world
        if not world.toolbox.routes:
            raise InputError("the world has no HTTP route, such as `GET /tickets`; record some with `record --rest`")
        self._episodes, self._only, self._routes = episodes, episode, world.toolbox.routes
        self._mcp = None if all(is_route(tool["name"]) for tool in world.tools) else McpApp(episodes, DEFAULT_EPISODE)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if self._mcp and not self._only and is_mcp_path(scope["path"]):
            return await self._mcp(scope, receive, send)
        request = await read_request(scope, receive)
        return await send_response(refusal_of(scope) or await self._respond(request, scope["path"]), receive, send)

    async def _respond(self, request: Request, path: str) -> Response:
        name = self._only or header(request.headers, EPISODE_HEADER) or DEFAULT_EPISODE
        key = f"name {name}"
        if (request.method, path) == ("DELETE", _EPISODE_PATH) and not self._only:
            self._episodes.end(key)
            return Response(204)
        try:
            episode = self._episodes.find(key) or self._episodes.begin(key, name)
        except EpisodeExpired as error:
            return own_error(410, f"{error}; call again to start anew")
        except TooManyEpisodes as error:
            return own_error(503, str(error))
        if episode_log := self._episodes.host.episode_log:
            episode_log.remember(credentials_of(request))
        try:
            action = call_for(request, self._routes, bases=self._routes.bases)
            reply = await episode.call(action.tool, action.arguments, action.server)
            return response_to(request, reply)
        except Exception as error:
            episode.failed(error)
            return own_error(501, f"the simulator failed; this is not the API's reply: {error}")
