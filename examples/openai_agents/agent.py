"""An agent of the OpenAI Agents SDK. Its MCP servers come from a config, so a world can take their place.

    pip install openai-agents
    simlayer serve examples/openai_agents/world --print-config --log served.jsonl > mcp.json
    python examples/openai_agents/agent.py mcp.json "Refund order A-17, then check it."

The SDK reads OPENAI_API_KEY, and OPENAI_BASE_URL for any other OpenAI-compatible server.
"""

import argparse
import asyncio
import json
from contextlib import AsyncExitStack
from pathlib import Path

from agents import Agent, Runner, set_default_openai_api, set_tracing_disabled
from agents.mcp import MCPServerStdio, MCPServerStreamableHttp


async def run(config: dict, task: str, model: str | None) -> str:
    async with AsyncExitStack() as stack:
        servers = []
        for name, entry in config["mcpServers"].items():
            transport = MCPServerStreamableHttp if "url" in entry else MCPServerStdio
            server = transport(entry, name=name, client_session_timeout_seconds=60)
            servers.append(await stack.enter_async_context(server))
        agent = Agent("support", instructions="Help the customer with your tools.", model=model, mcp_servers=servers)
        return (await Runner.run(agent, task)).final_output


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Run an agent on the servers of an MCP config.")
    parser.add_argument("config", type=Path)
    parser.add_argument("task")
    parser.add_argument("--model")
    options = parser.parse_args()
    set_default_openai_api("chat_completions")  # which every compatible server has
    set_tracing_disabled(True)
    print(asyncio.run(run(json.loads(options.config.read_text()), options.task, options.model)))
