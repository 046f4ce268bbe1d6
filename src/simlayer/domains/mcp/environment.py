"""A real MCP server as an `Environment`."""

import asyncio
import os
import shlex
from collections.abc import Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

from simlayer.core import jsontext
from simlayer.core.environment import Closing
from simlayer.core.errors import InputError
from simlayer.core.jsontext import JsonObject
from simlayer.core.records import Observation, Tool, qualified
from simlayer.domains.mcp import catalog
from simlayer.domains.mcp.results import to_observation
from simlayer.domains.mcp.upstream import Upstream
from simlayer.storage.files import PathLike
from simlayer.wire.client import McpClient

_MAX_CALLS_AT_ONCE = 256


def connect(
    server: str | Sequence[str | PathLike],
    *,
    name: str | None = None,
    env: Mapping[str, str] | None = None,
    cwd: PathLike | None = None,
    headers: Mapping[str, str] | None = None,
    timeout: float | None = 120.0,
) -> "McpServer":
    """Start a real MCP server from its command, or connect to one at an http(s) URL, as an `Environment`.

    It speaks the `initialize` versions and 2026-07-28. Concurrent `astep` calls run side by side, and cancelling one
    tells the server. It offers no sampling, elicitation or roots: record a server that needs them with `simlayer
    record`, behind a real client.

    Args:
        name: The `server` of its tools.
        env: Further environment variables, for a command.
        cwd: The folder in which a command runs.
        headers: Sent with each HTTP request.
        timeout: Seconds to wait for a reply, or `None` for no limit.

    Raises:
        SimlayerError: From a call, when the server dies, times out, or refuses it with a status such as 401 or 429.
    """
    if isinstance(server, str) and server.startswith(("http://", "https://")):
        return McpServer(Upstream(url=server, headers=dict(headers or {})), name, timeout)
    try:
        command = shlex.split(server) if isinstance(server, str) else [os.fspath(part) for part in server]
    except ValueError as error:  # the command is not repeated, since it may hold a credential
        raise InputError(
            f"cannot read the server's command: {str(error).lower()}; give it as a list of words"
        ) from None
    return McpServer(Upstream(command, env=dict(env or {}), cwd=cwd), name, timeout)


class McpServer(Closing):
    """An `Environment` that a real server plays. Get one from `connect`."""

    domain = "mcp"

    def __init__(self, upstream: Upstream, name: str | None = None, timeout: float | None = 120.0) -> None:
        self._name = name
        self.secrets = upstream.secrets()  # for a recorder to hide
        self._threads = ThreadPoolExecutor(_MAX_CALLS_AT_ONCE)  # asyncio's own has only a few
        self._changes = 0
        self._listed: tuple[int, list[Tool]] | None = None
        self._client = McpClient(upstream.open(), timeout=timeout, notified=self._notified)
        try:
            self._list_tools()  # over HTTP, a tool's schema says which arguments also go in headers
        except BaseException:
            self.close()
            raise

    @property
    def tools(self) -> Sequence[Tool]:
        """Listed again after the server says that they changed."""
        return self._list_tools()

    @property
    def episode_fields(self) -> JsonObject:
        """What a recording keeps besides tools and steps: the server's identity and instructions."""
        method, result = self._client.greeting
        return catalog.entry(self._name, method, {}, {"result": result})

    def step(self, tool: str, arguments: JsonObject | None = None, *, server: str | None = None) -> Observation:
        return self._call(tool, arguments, server, None)

    async def astep(self, tool: str, arguments: JsonObject | None = None, *, server: str | None = None) -> Observation:
        """Concurrent calls reach the server concurrently. Cancelling one tells the server."""
        cancel: Future[None] = Future()
        try:
            return await asyncio.wrap_future(self._threads.submit(self._call, tool, arguments, server, cancel))
        finally:
            cancel.cancel()

    def close(self) -> None:
        self._client.close()

    def _call(
        self, tool: str, arguments: JsonObject | None, server: str | None, cancel: "Future[None] | None"
    ) -> Observation:
        if server is not None and server != self._name:
            return Observation(f"Error: unknown tool {qualified(tool, server)}", is_error=True, source="rule")
        try:
            params = jsontext.copy({"name": tool, "arguments": {} if arguments is None else arguments})
        except (TypeError, ValueError, RecursionError):
            return Observation(f"Error: the arguments of {tool} must be JSON data", is_error=True, source="rule")
        if self._name and server is None:
            params["name"] = str(tool).removeprefix(f"{self._name}/")
        return to_observation(self._client.ask("tools/call", params, cancel=cancel))

    def _list_tools(self) -> list[Tool]:
        if self._listed is None or self._listed[0] != self._changes:
            changes, named = self._changes, {"server": self._name} if self._name else {}
            listed = self._client.list_all("tools/list", "tools")
            self._listed = changes, [tool | named for tool in listed if isinstance(tool.get("name"), str)]
        return self._listed[1]

    def _notified(self, method: str) -> None:
        if method == "notifications/tools/list_changed":
            self._changes += 1
