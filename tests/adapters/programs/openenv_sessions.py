"""Serves WORLD with `openenv_app`, plays it with OpenEnv's own client, and prints what that saw."""

import asyncio
import json
import os
import socket
import sys
from contextlib import suppress

import httpx
import uvicorn
import websockets
from openenv.core.env_server.mcp_types import CallToolAction
from openenv.core.mcp_client import MCPToolClient

import simlayer


async def play(url, number, together):
    async with MCPToolClient(base_url=url) as env:
        prompt = (await env.reset(task="copy", seed=number // 4)).observation.prompt
        tools = {tool.name: tool.input_schema for tool in await env.list_tools()}
        replies = []
        for _ in range(3):
            await together.wait()
            replies.append(await env.call_tool("set", key="b", value=str(number)))
        stored = await env.call_tool("get", key="b")
        end = await env.step(CallToolAction(tool_name="submit_answer", arguments={"answer": "1"}))
        return {"prompt": prompt, "tools": tools, "replies": replies, "stored": stored, "end": [end.done, end.reward]}


async def unanswerable(url):
    async with MCPToolClient(base_url=url) as env:
        await env.reset(task="copy", seed=0)
        for _ in range(3):  # a fault may answer one
            if (end := await env.step(CallToolAction(tool_name="scramble", arguments={}))).done:
                break
        return {"done": end.done, "reward": end.reward, "reason": end.metadata["reason"]}


def serve(app):
    listener = socket.create_server(("127.0.0.1", 0))
    server = uvicorn.Server(uvicorn.Config(app, log_level="critical", lifespan="on", ws_max_size=2**26))
    return f"http://127.0.0.1:{listener.getsockname()[1]}", server, asyncio.create_task(server.serve([listener]))


async def status(app, client="127.0.0.1", **headers):
    """In process, so that the client can seem to be on another machine."""
    async with httpx.AsyncClient(transport=httpx.ASGITransport(app, client=(client, 1))) as http:
        return (await http.get("http://localhost/health", headers=headers)).status_code


async def socket_status(url, **options):
    try:
        async with websockets.connect(f"{url.replace('http', 'ws')}/ws", proxy=None, **options):
            return 101
    except websockets.InvalidStatus as error:
        return error.response.status_code


async def oversized(url):
    """The close code and reason of a socket that is sent more than the guard takes, and less than uvicorn does."""
    async with websockets.connect(f"{url.replace('http', 'ws')}/ws", proxy=None, compression=None) as link:
        await link.send("é" * (2**24 + 1))
        with suppress(websockets.ConnectionClosed):
            await link.recv()
    return [link.close_code, link.close_reason]


async def guarded(world, app, url):
    os.environ["SIMLAYER_TOKEN"] = "letmein"
    locked = simlayer.adapters.openenv_app(world, allow_hosts=["envs.example"])
    locked_url, server, serving = serve(locked)
    seen = {
        "local": await status(app),
        "other host": await status(app, host="other.example"),
        "other machine": await status(app, "192.0.2.1"),
        "other origin": await socket_status(url, origin="http://other.example"),
        "no token": await socket_status(locked_url),
        "token": await status(locked, "192.0.2.1", host="envs.example", authorization="Bearer letmein"),
    }
    async with MCPToolClient(base_url=locked_url, headers={"Authorization": "Bearer letmein"}) as env:
        await env.reset(task="copy")
        seen["session"] = await env.call_tool("get", key="a")
    server.should_exit = True
    await serving
    return seen


async def main(folder):
    world = simlayer.load(folder, answer_with=["rule"])
    app = simlayer.adapters.openenv_app(world, faults="error", sessions=32)
    url, server, serving = serve(app)
    together = asyncio.Barrier(16)
    seen = {"sessions": await asyncio.gather(*(play(url, n, together) for n in range(16)))}
    seen["unanswerable"] = await unanswerable(url)
    async with httpx.AsyncClient(trust_env=False) as client:
        seen["tasks"] = (await client.post(f"{url}/simlayer/tasks", json={"split": "train"})).json()["tasks"]
        seen["large body"] = (await client.post(f"{url}/reset", content=b" " * (2**25 + 1))).status_code
    seen["large message"] = await oversized(url)
    seen["guard"] = await guarded(world, app, url)
    server.should_exit = True
    await serving
    print(json.dumps(seen))


asyncio.run(main(sys.argv[1]))
