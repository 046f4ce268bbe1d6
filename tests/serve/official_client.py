"""Runs a plan from stdin with whichever major of the official SDK this Python has, and prints what came back."""

import asyncio
import json
import ssl
import sys
from contextlib import AsyncExitStack

import mcp
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client

MAJOR_2 = hasattr(mcp, "Client")
TLS = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # unused; without it, each client spends its time loading certificates


async def connect(stack, entry, mode):
    if "url" in entry:
        http = __import__("httpx2" if MAJOR_2 else "httpx").AsyncClient(verify=TLS, timeout=120, trust_env=False)
        transport = streamable_http_client(entry["url"], http_client=await stack.enter_async_context(http))
    else:
        transport = stdio_client(mcp.StdioServerParameters(command=entry["command"], args=entry["args"]))
    if MAJOR_2:
        client = await stack.enter_async_context(mcp.Client(transport, mode=mode))
        return client, client.protocol_version
    session = await stack.enter_async_context(mcp.ClientSession(*(await stack.enter_async_context(transport))[:2]))
    return session, (await session.initialize()).protocolVersion


async def run(plan, number, together):
    """`{n}` in the plan is this client's number. All clients finish an action before any starts the next."""
    plan = json.loads(json.dumps(plan).replace("{n}", str(number)))
    async with AsyncExitStack() as stack:
        connected = {name: await connect(stack, entry, plan["mode"]) for name, entry in plan["servers"].items()}
        results = []
        for server, method, *arguments in plan["actions"]:
            await together.wait()
            result = await getattr(connected[server][0], method)(*arguments)
            data = result.model_dump(mode="json", by_alias=True, exclude_none=True)
            results.append({k: v for k, v in data.items() if k not in ("_meta", "resultType", "ttlMs", "cacheScope")})
        return {"versions": sorted({version for _, version in connected.values()}), "results": results}


async def main():
    plan = json.load(sys.stdin)
    together = asyncio.Barrier(plan["clients"])
    print(json.dumps(await asyncio.gather(*(run(plan, number, together) for number in range(plan["clients"])))))


asyncio.run(main())
