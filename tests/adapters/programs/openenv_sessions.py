"""Serves WORLD with `openenv_app`, plays it with OpenEnv's own client, and prints what that saw."""

import asyncio
import json
import socket
import sys

import httpx
import uvicorn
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


async def main(folder):
    world = simlayer.load(folder, answer_with=["rule"])
    listener = socket.create_server(("127.0.0.1", 0))
    url = f"http://127.0.0.1:{listener.getsockname()[1]}"
    app = simlayer.adapters.openenv_app(world, faults="error", sessions=32)
    server = uvicorn.Server(uvicorn.Config(app, log_level="critical"))
    serving = asyncio.create_task(server.serve([listener]))
    together = asyncio.Barrier(16)
    seen = {"sessions": await asyncio.gather(*(play(url, n, together) for n in range(16)))}
    seen["unanswerable"] = await unanswerable(url)
    async with httpx.AsyncClient(trust_env=False) as client:
        seen["tasks"] = (await client.post(f"{url}/simlayer/tasks", json={"split": "train"})).json()["tasks"]
    server.should_exit = True
    await serving
    print(json.dumps(seen))


asyncio.run(main(sys.argv[1]))
