"""Has pydantic-ai and LangGraph make the same two-turn run, and saves its logs in the folder that is given."""

import json
import sys
from pathlib import Path

from langchain_core.load import dumpd
from langchain_core.messages import AIMessage, messages_to_dict
from langchain_core.tools import ToolException, tool
from langchain_core.tracers.run_collector import RunCollectorCallbackHandler
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from pydantic_ai import Agent, ModelRetry
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel

folder = Path(sys.argv[1])
SCRIPT = [[("stock", "ink"), ("stock", "glue")], "Order ink?", [("order", "ink")], [("order", "ink")], "Ordered."]


def tools(failure):
    orders = []

    def stock(item: str) -> str:
        """Counts an item."""
        return f"no {item}"

    def order(item: str) -> dict:
        """Orders an item."""
        orders.append(item)
        if len(orders) == 1:
            raise failure("504 Gateway Timeout")
        return {"order": len(orders)}

    return [stock, order]


def pydantic_ai():
    script = iter(SCRIPT)

    def model(messages, info):
        if isinstance(turn := next(script), str):
            return ModelResponse([TextPart(turn)])
        return ModelResponse([ToolCallPart(name, {"item": item}) for name, item in turn])

    agent = Agent(FunctionModel(model), tools=tools(ModelRetry))
    first = agent.run_sync("Yes.")
    second = agent.run_sync("Yes.", message_history=first.all_messages())
    (folder / "pydantic-ai all").write_bytes(second.all_messages_json())
    (folder / "pydantic-ai snapshots").write_bytes(first.all_messages_json() + b"\n" + second.all_messages_json())
    (folder / "pydantic-ai pieces").write_bytes(first.new_messages_json() + b"\n" + second.new_messages_json())


def langgraph():
    script = iter(SCRIPT)

    def model(state):
        if isinstance(turn := next(script), str):
            return {"messages": [AIMessage(turn)]}
        made = len(state["messages"])
        calls = [{"id": f"c{made}{item}", "name": name, "args": {"item": item}} for name, item in turn]
        return {"messages": [AIMessage("", tool_calls=calls)]}

    functions = [tool(function) for function in tools(ToolException)]
    functions[1].handle_tool_error = True
    graph = StateGraph(MessagesState).add_node("model", model).add_node("tools", ToolNode(functions))
    graph.add_edge(START, "model").add_conditional_edges("model", tools_condition).add_edge("tools", "model")
    agent, tracer = graph.compile(InMemorySaver()), RunCollectorCallbackHandler()
    config = {"configurable": {"thread_id": "t"}, "callbacks": [tracer]}
    for _ in range(2):
        messages = agent.invoke({"messages": [{"role": "user", "content": "Yes."}]}, config)["messages"]
    save("langchain dumpd", dumpd(messages))
    save("langchain dicts", messages_to_dict(messages))
    save("langchain checkpoints", [{"values": state.values} for state in agent.get_state_history(config)])
    save("langsmith runs", [nested(run) for run in reversed(tracer.traced_runs)])


def nested(run):
    names = (
        "id",
        "trace_id",
        "parent_run_id",
        "name",
        "run_type",
        "start_time",
        "end_time",
        "inputs",
        "outputs",
        "extra",
    )
    return {name: getattr(run, name) for name in names} | {"child_runs": list(map(nested, run.child_runs))}


def save(name, value):
    text = json.dumps(value, default=lambda other: other.model_dump() if hasattr(other, "model_dump") else str(other))
    (folder / name).write_text(text)


pydantic_ai()
langgraph()
