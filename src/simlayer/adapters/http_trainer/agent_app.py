"""What agents reach: the episodes that a trainer has started, and no others. It belongs behind `wire.http_guard`."""

from starlette.types import Receive, Scope, Send

from simlayer.adapters.http_trainer.episodes import Refusal, TrainingEpisodes
from simlayer.core.http import credentials_of
from simlayer.serve.http import McpApp, is_mcp_path, name_in_headers, name_in_query
from simlayer.serve.rest import RestApp
from simlayer.wire.http_guard import error_response
from simlayer.wire.rest import own_error, request_of, send_response

_UNNAMED = "only a trainer starts episodes here; use the URL, or the header X-Simlayer-Episode, that its reset gave"


class AgentApp:
    """MCP, and with `rest` the worlds' REST APIs too.

    Beside a REST API, a request is for MCP only if its URL names an episode, so the API keeps even a `/mcp` of its own.
    """

    def __init__(self, episodes: TrainingEpisodes, rest: bool) -> None:
        self._episodes, self.speaks_rest = episodes, rest

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        by_url = is_mcp_path(scope["path"]) and name_in_query(scope) in self._episodes
        rest = self.speaks_rest and not by_url
        try:
            episode = self._episodes.find(name_in_query(scope) if by_url else self._name_given(scope))
        except Refusal as refusal:
            if rest:
                return await send_response(own_error(refusal.status, str(refusal)), receive, send)
            return await error_response(refusal.status, str(refusal))(scope, receive, send)
        if rest and episode.world.toolbox.routes:
            return await RestApp(episode.served, episode.name)(scope, receive, send)
        return await McpApp(episode.served, only=episode.name)(scope, receive, send)

    def _name_given(self, scope: Scope) -> str:
        """In the header, or as an API key, since many clients of an API take a base URL and a key and no more."""
        for name in (name_in_headers(scope), *credentials_of(request_of(scope))):
            if name in self._episodes:
                return name
        raise Refusal(403, _UNNAMED)
