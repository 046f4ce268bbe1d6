"""A real MCP server as an `Environment`."""

import asyncio
import os
import shlex
from collections.abc import Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Self

from simlayer.core import jsontext
from simlayer.core.errors import InputError
from simlayer.core.jsontext import JsonObject
from simlayer.core.records import Observation, Tool, qualified
from simlayer.domains.mcp import catalog
from simlayer.domains.mcp.results import to_observation
from simlayer.domains.mcp.upstream import Upstream
from simlayer.storage.files import PathLike
from simlayer.wire.client import Client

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
    """Start an MCP server from its command, or connect to one at an http(s) URL.

        with simlayer.connect(["npx", "-y", "@modelcontextprotocol/server-memory"]) as memory:
            print(memory.step("read_graph").text)

    `name` becomes the `server` of its tools. `env` adds to the command's environment; `headers` go with HTTP requests.
    A call raises `SimlayerError` if the server dies, or is silent for `timeout` seconds.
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


class McpServer:
    """An `Environment` that a real server plays. Get one from `connect`."""

    domain = "mcp"

    def __init__(self, upstream: Upstream, name: str | None = None, timeout: float | None = 120.0) -> None:
        self._name = name
        self.secrets = upstream.secrets()  # for a recorder to hide
        self._threads = ThreadPoolExecutor(_MAX_CALLS_AT_ONCE)  # asyncio's own has only a few
        self._changes = 0
        self._listed: tuple[int, list[Tool]] | None = None
        self._client = Client(upstream.open(), timeout=timeout, notified=self._notified)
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

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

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
