"""The official client, of either major version: prints as JSON what some calls return.

Its argument is JSON: {"server": a URL or a command, "calls": [[tool, arguments], ...]}.
"""

import json
import sys
from contextlib import asynccontextmanager

import anyio
import mcp
from mcp import types

job = json.loads(sys.argv[1])
server = job["server"]
if isinstance(server, list):
    server = mcp.StdioServerParameters(command=server[0], args=server[1:])


async def elicit(context, params):
    return types.ElicitResult(action="accept", content={"name": "Ada"})


@asynccontextmanager
async def connected():
    if hasattr(mcp, "Client"):
        async with mcp.Client(server, elicitation_callback=elicit) as client:
            yield client, client.protocol_version
        return
    from mcp.client.streamable_http import streamable_http_client

    transport = streamable_http_client(server) if isinstance(server, str) else mcp.stdio_client(server)
    async with transport as streams, mcp.ClientSession(*streams[:2], elicitation_callback=elicit) as session:
        yield session, (await session.initialize()).protocolVersion


async def main():
    async with connected() as (client, version):
        tools = [tool.name for tool in (await client.list_tools()).tools]
        texts = [(await client.call_tool(*call)).content[0].text for call in job["calls"]]
    print(json.dumps({"version": version, "tools": tools, "texts": texts}))


anyio.run(main)
