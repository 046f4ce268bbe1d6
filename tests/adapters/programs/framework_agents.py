"""Runs agents in a real framework, with its own scripted model, and prints what happened: FRAMEWORK FOLDER.

The folder has the worlds `requests` and `functions`, which were learned from the ticket API at those two levels,
and `empty`, which cannot answer.
"""

import json
import re
import sys
from pathlib import Path

import ticket_api
from ticket_api import ApiError

import simlayer

framework, folder = sys.argv[1], Path(sys.argv[2])
GUIDE = Path(__file__).parents[3] / "docs/how-to/use-a-framework.md"
INTERCEPT, STAND_IN, *OWN_TOOLS = re.findall(r"```python\n(.*?)```", GUIDE.read_text(), re.DOTALL)
ticket_api.URL = "http://tickets.example.com"
TITLE = {"title": "Printer"}

# Each model calls one tool, and answers with its result.
if framework == "pydantic-ai":
    from pydantic_ai import Agent, FunctionToolset, Tool
    from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
    from pydantic_ai.models.function import FunctionModel

    own_tools = OWN_TOOLS[0]

    def as_tool(function, name):
        return Tool(function, name=name)

    def other_tool(function):
        return FunctionToolset([function])

    def model_for(name, arguments):
        def respond(messages, _info):
            first = len(messages) == 1
            return ModelResponse(
                [ToolCallPart(name, arguments) if first else TextPart(str(messages[-1].parts[0].content))]
            )

        return FunctionModel(respond)

    def run(tools, name, arguments):
        given = {"toolsets" if isinstance(tools[0], FunctionToolset) else "tools": tools}
        return Agent(model_for(name, arguments), **given).run_sync("Go").output

elif framework == "langgraph":
    from langchain_core.language_models import GenericFakeChatModel
    from langchain_core.messages import AIMessage
    from langchain_core.tools import BaseTool, tool
    from langgraph.prebuilt import create_react_agent

    own_tools = OWN_TOOLS[1]

    def as_tool(function, name):
        return tool(name)(function)

    def other_tool(function):
        class Subclassed(BaseTool):
            def _run(self, title: str):
                return function(title), "an artifact"

        return Subclassed(name=function.__name__, description="A tool.", response_format="content_and_artifact")

    class Model(GenericFakeChatModel):
        def bind_tools(self, tools, **_):
            return self

        def _generate(self, messages, *args, **kwargs):
            if len(messages) > 1:
                self.messages = iter([messages[-1].content])
            return super()._generate(messages, *args, **kwargs)

    def model_for(name, arguments):
        return Model(messages=iter([AIMessage("", tool_calls=[{"name": name, "args": arguments, "id": "1"}])]))

    def run(tools, name, arguments):
        return (
            create_react_agent(model_for(name, arguments), tools).invoke({"messages": ["Go"]})["messages"][-1].content
        )

else:
    from agents import Agent, FunctionTool, Runner, function_tool
    from agents.testing import ModelStep, ScriptedModel, assistant_message, function_call

    own_tools = OWN_TOOLS[2]

    def as_tool(function, name):
        return function_tool(function, name_override=name, failure_error_function=lambda _, error: type(error).__name__)

    def other_tool(function):
        async def invoke(_context, text):
            return function(**json.loads(text))

        schema = {"type": "object", "properties": {"title": {"type": "string"}}}
        return FunctionTool(function.__name__, "A tool.", schema, invoke)

    def model_for(name, arguments):
        answer = ModelStep.respond(lambda call: [assistant_message(call.input[-1]["output"])])
        return ScriptedModel([[function_call(name, arguments, call_id="1")], answer])

    def run(tools, name, arguments):
        return Runner.run_sync(Agent("Support", model=model_for(name, arguments), tools=tools), "Go").final_output


def opening(create_ticket, list_tickets, careful):
    def open_ticket(title: str) -> dict:
        """Open a ticket, and try again if the service fails."""
        for attempt in range(4):
            try:
                made = [each for each in list_tickets() if each["title"] == title] if careful and attempt else []
                return made[0] if made else create_ticket(title)
            except ApiError as error:
                if not error.retryable:
                    raise
        raise TimeoutError("the service stays down")

    return open_ticket


def example(code, **names):
    exec(code, names := {"simlayer": simlayer, **names})
    return names["answer"]


def verdict(level, careful, fault, seed):
    sim = worlds[level].start(task="open", seed=seed, faults=[{"kind": fault, "at": 1}] if fault else [])
    functions = [ticket_api.create_ticket, ticket_api.list_tickets]
    if level == "requests":
        tools = [as_tool(opening(*functions, careful), "open")]
        answer = example(INTERCEPT, sim=sim, my_tools=tools, run_agent=lambda tools: run(tools, "open", TITLE))
    else:
        stand_ins = simlayer.Functions(functions, simulate=sim).functions
        answer = run([as_tool(opening(*stand_ins, careful), "open")], "open", TITLE)
    assert bool(sim.fired_faults) == bool(fault) and "Printer" in answer
    return bool(sim.grade(answer))


def recorded_and_simulated(tool, name):
    """What the model reads from a tool object: for real while it is recorded, and then from a world."""
    log = folder / f"{framework}-{name}.jsonl"
    ticket_api.tickets.clear()
    with ticket_api.running(), simlayer.Functions([tool], record=log) as tools:
        real = run(tools.functions, name, TITLE)
    assert type(tools.functions[0]) is type(tool)
    (episode,) = simlayer.read_episodes(log)
    assert [(step.tool, step.arguments) for step in episode.steps] == [(name, TITLE)]
    (world := log.with_suffix("")).mkdir()
    (world / "world.yaml").write_text(json.dumps({"format": 1, "domain": "mcp", "tools": episode.tools}))
    log.rename(world / "recordings.jsonl")
    sim = simlayer.load(world).start(strict=True)
    return [real, example(STAND_IN, sim=sim, my_tools=[tool], run_agent=lambda tools: run(tools, name, TITLE))]


def exception_from(world):
    tools = simlayer.Functions([as_tool(ticket_api.get_ticket, "get_ticket")], simulate=world.start(strict=True))
    try:
        return run(tools.functions, "get_ticket", {"id": 77})  # in the OpenAI Agents SDK the tool's handler names it
    except Exception as error:
        return f"raised {type(error.__cause__ or error).__name__}"


def end_of_an_unanswered_request(world):
    def look() -> dict:
        """Ask a route that the world does not have."""
        return ticket_api.call("GET", "/unknown")

    sim, tools = world.start(strict=True), [as_tool(look, "look")]
    try:
        return example(INTERCEPT, sim=sim, my_tools=tools, run_agent=lambda tools: run(tools, "look", {}))
    except Exception as error:
        return f"raised {type(error).__name__}"


worlds = {level: simlayer.load(folder / level) for level in ("requests", "functions")}
faults = [None, "error", "timeout", "rate_limit", "lost_reply"]
runs = [(level, careful, fault) for level in worlds for careful in (True, False) for fault in faults]
sim = worlds["requests"].start()
calls = [("POST__tickets", {"body": TITLE}), ("GET__tickets__id_", {"id": 77})]
results = {
    "failed": [run_ for run_ in runs for seed in range(2) if not verdict(*run_, seed)],
    "tool objects": [
        recorded_and_simulated(as_tool(ticket_api.create_ticket, "new-ticket"), "new-ticket"),
        recorded_and_simulated(other_tool(ticket_api.create_ticket), "create_ticket"),
    ],
    "exception": exception_from(worlds["functions"]),
    "unanswered": exception_from(simlayer.load(folder / "empty")),
    "unanswered request": end_of_an_unanswered_request(worlds["requests"]),
    "own tools": [example(own_tools, sim=sim, model=model_for(*call), prompt="Go") for call in calls],
}
print(json.dumps(results))
