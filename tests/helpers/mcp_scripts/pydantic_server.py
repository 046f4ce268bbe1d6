"""One tool behind a Python server's validation. The argument says which: `sdk1`, `sdk2`, `fastmcp` or `low-level`."""

import asyncio
import json
import sys
from datetime import date
from enum import StrEnum
from typing import Annotated, Literal

from pydantic import BaseModel, Field
from pydantic_core import to_jsonable_python


class Guest(BaseModel):
    name: str
    age: int | None = None
    pets: list[str] | None = None


class View(StrEnum):
    SEA = "sea"
    PARK = "park"
    YARD = "yard"


def book(
    room: Annotated[str, Field(min_length=2, max_length=8)],
    size: Literal["small", "large"],
    seats: Annotated[int, Field(ge=1, le=20)] = 1,
    price: Annotated[float, Field(gt=0, lt=9.5)] = 1,
    quiet: bool = False,
    code: Annotated[str, Field(pattern="^[a-z]+$")] = "a",
    day: date | None = None,
    note: str | None = None,
    floor: int | str = 0,
    view: View = View.SEA,
    tags: Annotated[list[str], Field(min_length=1, max_length=2)] | None = None,
    guests: list[Guest] | None = None,
    costs: dict[str, float] | None = None,
) -> str:
    return json.dumps(to_jsonable_python(locals()))


async def low_level():
    from mcp import types
    from mcp.server import Server, stdio
    from pydantic import TypeAdapter

    server, schema = Server("rooms"), TypeAdapter(book).json_schema()

    @server.list_tools()
    async def tools():
        return [types.Tool(name="book", inputSchema=schema)]

    @server.call_tool()
    async def call(name, arguments):
        return [types.TextContent(type="text", text=json.dumps(arguments))]

    async with stdio.stdio_server() as streams:
        await server.run(*streams, server.create_initialization_options())


if sys.argv[1] == "low-level":
    asyncio.run(low_level())
elif sys.argv[1] == "fastmcp":
    from fastmcp import FastMCP

    FastMCP("rooms", tools=[book]).run(show_banner=False, log_level="CRITICAL")
else:
    if sys.argv[1] == "sdk1":
        from mcp.server.fastmcp import FastMCP as MCPServer
    else:
        from mcp.server.mcpserver import MCPServer

    server = MCPServer("rooms", log_level="CRITICAL")
    server.add_tool(book)
    server.run()
