"""What a server offers besides tools, as episodes store it: its identity, resources and prompts.

Each exchange is a field of the episode, `"mcp:<digest>": {"server", "method", "params", "result" or "error"}`. The
digest names the request, so continuation lines add exchanges, and a later reply to a request replaces the earlier one.
"""

from collections.abc import Iterable
from typing import Final

from simlayer.core import jsontext
from simlayer.core.jsontext import JsonObject
from simlayer.core.records import Episode
from simlayer.wire import jsonrpc
from simlayer.wire.jsonrpc import fields

GREETINGS: Final = ("initialize", "server/discover")

# A list's method, the key of its items, and what tells them apart.
LISTS: Final = {
    "resources/list": ("resources", "uri"),
    "resources/templates/list": ("resourceTemplates", "uriTemplate"),
    "prompts/list": ("prompts", "name"),
}

# The methods that are kept, and the parameters that decide their replies.
KEPT: Final[dict[str, tuple[str, ...]]] = {
    **dict.fromkeys(GREETINGS, ()),
    **dict.fromkeys(LISTS, ("cursor",)),
    "resources/read": ("uri",),
    "prompts/get": ("name", "arguments"),
    "completion/complete": ("ref", "argument", "context"),
}

_PREFIX = "mcp:"
_ENVELOPE = ("resultType", "ttlMs", "cacheScope")


def essential_params(method: str, params: JsonObject) -> JsonObject:
    """Return the parameters that tell one stored request from another."""
    given = {name: params[name] for name in KEPT.get(method, ()) if params.get(name) is not None}
    return {name: value for name, value in given.items() if value or name == "cursor"}  # an empty cursor is one too


def entry(server: str | None, method: str, params: JsonObject, response: JsonObject) -> JsonObject:
    """The field that stores one exchange, with `params` as `essential_params` gives them."""
    exchange: JsonObject = {**({"server": server} if server else {}), "method": method, "params": params}
    if "error" in response:
        exchange["error"] = response["error"]
    else:
        exchange["result"] = {k: v for k, v in fields(response, "result").items() if k not in _ENVELOPE}
    return {_PREFIX + jsontext.digest([server, method, params])[:16]: exchange}


class Catalog:
    """One server's recorded exchanges, without the version-specific `resultType`, `ttlMs` and `cacheScope`."""

    def __init__(self, episodes: Iterable[Episode], server: str | None = None) -> None:
        self.info: JsonObject | None = None
        self.instructions: str | None = None
        self.capabilities: JsonObject = {}
        self._items: dict[str, dict[str, JsonObject]] = {method: {} for method in LISTS}
        self._replies: dict[str, JsonObject] = {}
        for episode in episodes:
            for name, exchange in episode.extra.items():
                if name.startswith(_PREFIX) and isinstance(exchange, dict) and exchange.get("server") == server:
                    self._add(str(exchange.get("method")), exchange)

    def items(self, method: str) -> list[JsonObject]:
        """All that the pages of one of the `LISTS` held."""
        return list(self._items[method].values())

    def reply(self, method: str, params: JsonObject) -> JsonObject | None:
        """`{"result": ...}` or `{"error": ...}`, as last recorded for a read, a prompt or a completion."""
        return self._replies.get(jsontext.canonical([method, essential_params(method, params)]))

    def _add(self, method: str, exchange: JsonObject) -> None:
        result = fields(exchange, "result")
        if method in GREETINGS:
            self.info = fields(result, "serverInfo") or fields(fields(result, "_meta"), jsonrpc.SERVER_INFO_KEY) or None
            self.instructions = result.get("instructions")
            self.capabilities = fields(result, "capabilities")
        elif method in LISTS:
            key, identity = LISTS[method]
            listed = result[key] if isinstance(result.get(key), list) else []
            self._items[method] |= {str(item.get(identity)): item for item in listed if isinstance(item, dict)}
        else:
            reply = {"error": exchange["error"]} if "error" in exchange else {"result": result}
            self._replies[jsontext.canonical([method, fields(exchange, "params")])] = reply
