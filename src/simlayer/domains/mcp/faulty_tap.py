"""`record --faults`: a recorder that also disturbs the calls that pass."""

import logging
from collections.abc import Sequence

from simlayer.core.errors import InputError, SimlayerError
from simlayer.core.jsontext import JsonObject
from simlayer.core.records import Action, Observation, Tool
from simlayer.domains.mcp.environment import McpServer
from simlayer.domains.mcp.recorder import Recorder
from simlayer.domains.mcp.results import to_observation, to_response
from simlayer.domains.mcp.upstream import Upstream
from simlayer.faults.fault import FaultEffect
from simlayer.faults.live import LiveFaults, RealFaults, advance
from simlayer.wire import jsonrpc
from simlayer.wire.interceptor import Interception
from simlayer.wire.jsonrpc import fields

log = logging.getLogger(__name__)

_REPLY_FIELDS = ("content", "structuredContent", "isError")


def list_and_check_tools(
    faults: RealFaults, upstream: Upstream, server: str | None, *, one_of_several: bool
) -> list[Tool]:
    """The server's tools, over a connection of its own, so that a mistake in the faults is refused at the start."""
    try:
        with McpServer(upstream, server, timeout=60) as environment:
            tools = list(environment.tools)
    except SimlayerError as error:
        if not upstream.url:
            raise
        log.warning("the faults are not checked against the server's tools: %s", error)  # it may want the client's key
        return []
    try:
        faults.check(tools)
    except InputError as error:
        if not one_of_several:
            raise
        log.warning("%s (ignored here, since it may be meant for another server)", error)
    return tools


class _ChangedResponse(dict[str, object]):
    """A response for the client that remembers what the recorder is to write instead."""

    reply: Observation | None = None
    original: JsonObject | None = None


class FaultyTap:
    """A `Tap` that also intercepts calls. The log gets each reply as the client did, and the server's own tools."""

    def __init__(self, recorder: Recorder, faults: RealFaults, tools: Sequence[Tool], server: str | None) -> None:
        self._recorder, self.server = recorder, server
        self._tools = {tool["name"]: tool for tool in tools}
        self.live = LiveFaults(faults, tools)
        self.unfinished: dict[str, _Call] = {}  # calls that the client is to send again with more input

    def intercept(self, request: JsonObject) -> Interception | None:
        params = fields(request, "params")
        if request["method"] == "tools/list":
            return _Listing(self, request)
        name, arguments = params.get("name"), params.get("arguments")
        if request["method"] != "tools/call" or not isinstance(name, str) or not isinstance(arguments, dict | None):
            return None
        if "task" in params:
            log.warning("a call of %s that runs as a task passes without faults", name)
            return None
        action = Action(name, arguments or {}, self.server)
        resumed = "inputResponses" in params or "requestState" in params
        call = (self.unfinished.pop(action.key, None) if resumed else None) or _Call(self, action)
        call.request = request
        return call

    def rewrite_tools(self, listed: list[Tool]) -> list[Tool]:
        """A page of the server's tools, as the client is to see it."""
        named = {"server": self.server} if self.server else {}
        self._tools |= {tool["name"]: tool | named for tool in listed}
        self.live.fit(list(self._tools.values()))
        schemas = {tool["name"]: tool for tool in self.live.plan.tools}
        keys = ("inputSchema", "outputSchema")
        return [tool | {k: schemas[tool["name"]][k] for k in keys if k in schemas[tool["name"]]} for tool in listed]

    def answered(self, request: JsonObject, response: JsonObject) -> None:
        if not isinstance(response, _ChangedResponse):
            self._recorder.answered(request, response)
        elif response.reply is None:
            self._recorder.answered(request, response.original or response)
        else:
            params = request["params"]
            self._recorder.write(Action(params["name"], params.get("arguments") or {}, self.server), response.reply)

    def delivered(self) -> None:
        self._recorder.delivered()

    def close(self) -> None:
        self._recorder.close()


class _Listing:
    def __init__(self, tap: FaultyTap, request: JsonObject) -> None:
        self._tap, self.forward = tap, request

    def respond(self, response: JsonObject | None) -> tuple[JsonObject, float]:
        assert response is not None
        listed = fields(response, "result").get("tools")
        if not isinstance(listed, list) or not all(map(_is_tool, listed)):
            return response, 0
        if (offered := self._tap.rewrite_tools(listed)) == listed:
            return response, 0
        changed = _ChangedResponse(response, result=response["result"] | {"tools": offered})
        changed.original = response
        return changed, 0


class _Call:
    request: JsonObject

    def __init__(self, tap: FaultyTap, action: Action) -> None:
        self._tap, self._action, self._passing = tap, action, tap.live.call(action)
        self._next = advance(self._passing, None)

    @property
    def forward(self) -> JsonObject | None:
        if isinstance(self._next, FaultEffect):
            return None
        if self._next.arguments == self._action.arguments:
            return self.request
        return self.request | {"params": self.request["params"] | {"arguments": self._next.arguments}}

    def respond(self, response: JsonObject | None) -> tuple[JsonObject, float]:
        result = fields(response or {}, "result")
        if response is not None:
            if result.get("resultType") == "input_required":
                self._tap.unfinished[self._action.key] = self
            if result.get("resultType", "complete") != "complete" or jsonrpc.is_transport_error(response):
                return response, 0
            self._next = advance(self._passing, to_observation(response))
        effect = self._next
        assert isinstance(effect, FaultEffect), "faults ask a real environment only once"
        if response is not None and effect.reply.fault is None:
            return response, 0
        changed = _ChangedResponse(to_response(self.request["id"], effect.reply))
        changed.reply = effect.reply
        if isinstance(said := changed.get("result"), dict):
            modern = {"resultType": "complete"} if jsonrpc.modern_version(self.request) else {}
            changed["result"] = {k: v for k, v in result.items() if k not in _REPLY_FIELDS} | modern | said
        return changed, effect.seconds if effect.delays else 0


def _is_tool(tool: object) -> bool:
    if not isinstance(tool, dict) or not isinstance(tool.get("name"), str):
        return False
    return all(isinstance(tool.get(key), dict | None) for key in ("inputSchema", "outputSchema", "annotations"))
