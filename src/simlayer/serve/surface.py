"""What a client sees of a world: one of its servers, or all of them as one."""

from collections import Counter
from collections.abc import Iterable
from functools import cached_property
from importlib.metadata import version

from simlayer.core import jsontext
from simlayer.core.errors import InputError, Unanswerable, suggest
from simlayer.core.http import is_route
from simlayer.core.jsontext import JsonObject
from simlayer.core.records import Tool, qualified, tool_id
from simlayer.core.redaction import Placeholders
from simlayer.domains.mcp.catalog import Catalog
from simlayer.formats.functions import by_function_name
from simlayer.runtime.world import World

# Model providers allow only letters, digits, `_` and `-` in a tool's name.
_JOINER = "__"


def server_names(world: World) -> list[str | None]:
    """In the order of the tools. `None` stands for those that have no server."""
    exchanges = [
        exchange
        for episode in world.recordings.episodes
        for name, exchange in episode.extra.items()
        if name.startswith("mcp:") and isinstance(exchange, dict)
    ]
    return list(dict.fromkeys(part.get("server") for part in [*world.tools, *exchanges])) or [None]


class Surface:
    """The tools, resources and prompts of one server. With no `server`, all; a shared name becomes `server__name`.

    Beside other tools, routes are for HTTP clients, and are listed only with `lists_routes`.
    """

    def __init__(self, world: World, server: str | None, initial_observation: str | None, lists_routes: bool) -> None:
        names = server_names(world)
        if server is not None and server not in names:
            raise InputError(f"the world has no server called {server!r}; {suggest(server, filter(None, names))}")
        self._world, self._server = world, server
        self._catalogs = [Catalog(world.recordings.episodes, name) for name in ([server] if server else names)]
        entries = [entry for entry in world.toolbox.entries.values() if server in (None, entry.server)]
        routes = by_function_name([tool for tool in world.tools if is_route(tool["name"])])
        self._lists_routes = lists_routes or len(routes) == len(world.tools)
        counts = Counter(entry.name for entry in entries)
        self._renamed = {e.id: f"{e.server}{_JOINER}{e.name}" for e in entries if e.server and counts[e.name] > 1}
        self._renamed |= {tool_id(tool): name for name, tool in routes.items()}
        self._targets = {self._renamed.get(e.id, e.name): (e.name, e.server) for e in entries}
        recorded = self._catalogs[0].info if len(self._catalogs) == 1 else None
        self.info: JsonObject = {"name": server or "simlayer", "version": version("simlayer")} | (recorded or {})
        told = [
            *(catalog.instructions for catalog in self._catalogs),
            initial_observation or world.spec.initial_observation,
        ]
        self.instructions = "\n\n".join(text for text in told if isinstance(text, str) and text)

    def capabilities(self, modern: bool) -> JsonObject:
        """Lists and resources never change here, so a subscription is accepted and stays silent."""
        offered: JsonObject = {"tools": {}}
        for name in ("resources", "prompts", "completions", "logging"):
            if any(name in catalog.capabilities for catalog in self._catalogs):
                offered[name] = {}
        if "resources" in offered and not modern:
            offered["resources"] = {"subscribe": True}
        return offered

    def tools(self, tools: Iterable[Tool], modern: bool) -> list[Tool]:
        """This surface's share of a simulation's tools, as clients require them."""
        shown = []
        for tool in tools:
            if self._server in (None, tool.get("server")) and (self._lists_routes or not is_route(tool["name"])):
                definition = {key: value for key, value in tool.items() if key != "server" and value is not None}
                definition["name"] = self._renamed.get(qualified(tool["name"], tool.get("server")), tool["name"])
                definition["inputSchema"] = {"type": "object", **definition.get("inputSchema", {})}
                if not modern and definition.get("outputSchema", {}).get("type") != "object":
                    definition.pop("outputSchema", None)
                shown.append(definition)
        return shown

    def target(self, name: str) -> tuple[str, str | None]:
        """The tool and server that a client means."""
        return self._targets.get(name) or (name, self._server)

    def writes(self, name: str) -> bool:
        tool = self._world.toolbox.find(*self.target(name))
        return tool is not None and tool.id in self._world.dependencies.writers

    def items(self, method: str) -> list[JsonObject]:
        return [item for catalog in self._catalogs for item in catalog.items(method)]

    def recorded(self, method: str, params: JsonObject) -> JsonObject | None:
        """`{"result": ...}` or `{"error": ...}`; `None` if the server has no such resource or prompt.

        Raises `Unanswerable` for one that it has and that nobody fetched during a recording.
        """
        hidden = self._placeholders.hide(params)
        replies = [reply for catalog in self._catalogs if (reply := catalog.reply(method, hidden))]
        if replies:
            return min(replies, key=lambda reply: "error" in reply)
        if method == "completion/complete":
            return {"result": {"completion": {"values": []}}}
        if self._may_exist(method, hidden):
            asked = jsontext.canonical({key: hidden[key] for key in ("uri", "name", "arguments") if key in hidden})
            raise Unanswerable(f"{method} {asked[:300]} was never recorded; record it, and learn the world again")
        return None

    def _may_exist(self, method: str, params: JsonObject) -> bool:
        kind, key = ("prompts", "name") if method == "prompts/get" else ("resources", "uri")
        if not (listed := self.items(f"{kind}/list")):
            return kind in self.capabilities(True)
        templates = self.items("resources/templates/list") if kind == "resources" else []
        starts = tuple(str(template.get("uriTemplate")).partition("{")[0] for template in templates)
        return any(item.get(key) == params[key] for item in listed) or params[key].startswith(starts)

    @cached_property
    def _placeholders(self) -> Placeholders:
        return Placeholders([episode.extra for episode in self._world.recordings.episodes])
