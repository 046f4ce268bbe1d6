"""Records, learns and simulates one tool inside a real framework, and prints what happened: FRAMEWORK FOLDER."""

from __future__ import annotations

import asyncio
import json
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import simlayer

framework, folder = sys.argv[1], Path(sys.argv[2])
ARGUMENTS = {"order_id": "A-17"}
ran = []


@dataclass
class Dependencies:
    note: str = "for the tool alone"


if framework == "pydantic-ai":
    from pydantic_ai import Agent, RunContext
    from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
    from pydantic_ai.models.function import FunctionModel

    def get_order(ctx: RunContext[Dependencies], order_id: str) -> str:
        """Look up an order."""
        ran.append(ctx.deps.note)
        return f"{order_id} has shipped"

    def run(function):
        offered = []

        def model(messages, info):
            offered[:] = info.function_tools[0].parameters_json_schema["properties"]
            call = ToolCallPart("get_order", ARGUMENTS)
            return ModelResponse([call if len(messages) == 1 else TextPart(messages[-1].parts[0].content)])

        agent = Agent(FunctionModel(model), deps_type=Dependencies, tools=[function])
        return agent.run_sync("Where is my order?", deps=Dependencies()).output, offered

elif framework == "openai-agents":
    from agents import RunContextWrapper, function_tool, set_tracing_disabled
    from agents.tool_context import ToolContext

    async def get_order(ctx: RunContextWrapper[Dependencies], order_id: str) -> str:
        """Look up an order."""
        ran.append(ctx.context.note)
        return f"{order_id} has shipped"

    def run(function):
        set_tracing_disabled(True)
        tool, text = function_tool(function), json.dumps(ARGUMENTS)
        context = ToolContext(Dependencies(), tool_name="get_order", tool_call_id="1", tool_arguments=text)
        return asyncio.run(tool.on_invoke_tool(context, text)), list(tool.params_json_schema["properties"])

elif framework == "langgraph":
    from langchain_core.callbacks import Callbacks
    from langchain_core.messages import AIMessage
    from langchain_core.runnables import RunnableConfig
    from langchain_core.tools import InjectedToolCallId, tool
    from langgraph.graph import START, MessagesState, StateGraph
    from langgraph.prebuilt import InjectedState, ToolNode, ToolRuntime

    def get_order(
        order_id: str,
        config: RunnableConfig,
        runtime: ToolRuntime,
        call_id: Annotated[str, InjectedToolCallId],
        messages: Annotated[list, InjectedState("messages")],
        callbacks: Callbacks = None,
    ) -> str:
        """Look up an order."""
        assert runtime.tool_call_id == call_id == messages[0].tool_calls[0]["id"]
        ran.append(config["configurable"]["note"])
        return f"{order_id} has shipped"

    def run(function):
        made = tool(function)
        graph = StateGraph(MessagesState).add_node("tools", ToolNode([made])).add_edge(START, "tools").compile()
        asked = AIMessage("", tool_calls=[{"name": "get_order", "args": ARGUMENTS, "id": "1"}])
        state = graph.invoke({"messages": [asked]}, {"configurable": {"note": Dependencies().note}})
        return state["messages"][-1].content, list(made.tool_call_schema.model_json_schema()["properties"])

else:
    from mcp import Client
    from mcp.server.mcpserver import Context, MCPServer

    def get_order(order_id: str, ctx: Context) -> str:
        """Look up an order."""
        ran.append(ctx.mcp_server.name)
        return f"{order_id} has shipped"

    def run(function):
        server = MCPServer(Dependencies().note)
        server.add_tool(function)

        async def use():
            async with Client(server) as client:
                offered = list((await client.list_tools()).tools[0].input_schema["properties"])
                return (await client.call_tool("get_order", ARGUMENTS)).content[0].text, offered

        return asyncio.run(use())


with simlayer.Functions([get_order], record=folder / "log.jsonl") as tools:
    recorded = run(tools.functions[0])
learn = [sys.executable, "-m", "simlayer", "learn", folder / "log.jsonl", "-o", folder / "world"]
subprocess.run(learn, stdout=sys.stderr, check=True)
world = simlayer.load(folder / "world")
simulated = run(simlayer.Functions([get_order], simulate=world.start(strict=True)).functions[0])
print(json.dumps({"recorded": recorded, "simulated": simulated, "ran": ran}))
