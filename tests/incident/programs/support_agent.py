"""A Pydantic AI agent before and after its mending. As a program it makes one real run: URL LOG."""

import sys
from pathlib import Path

import ticket_api
from pydantic_ai import Agent, ModelRetry
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel

import simlayer


def create_ticket(title: str) -> dict:
    """Open a ticket."""
    try:
        return ticket_api.create_ticket(title)
    except ticket_api.ApiError as error:
        raise ModelRetry(f"The tracker returned {error.status}") from error


def list_tickets() -> list[dict]:
    """List the tickets."""
    try:
        return ticket_api.list_tickets()
    except ticket_api.ApiError as error:
        raise ModelRetry(f"The tracker returned {error.status}") from error


def run(prompt, tools, *, looks_first):
    title = prompt.partition(": ")[2]
    create, look = ToolCallPart("create_ticket", {"title": title}), ToolCallPart("list_tickets", {})

    def respond(messages, _info):
        last = messages[-1].parts[-1]
        if len(messages) == 1:
            part = create
        elif last.outcome != "success":
            part = look if looks_first or last.tool_name == "list_tickets" else create
        elif last.tool_name == "create_ticket":
            part = look
        else:
            part = TextPart("The ticket is open.") if any(t["title"] == title for t in last.content) else create
        return ModelResponse([part])

    return Agent(FunctionModel(respond), tools=tools, retries=3).run_sync(prompt)


def old(prompt, env):
    return run(
        prompt, simlayer.Functions([create_ticket, list_tickets], simulate=env).functions, looks_first=False
    ).output


def mended(prompt, env):
    return run(
        prompt, simlayer.Functions([create_ticket, list_tickets], simulate=env).functions, looks_first=True
    ).output


if __name__ == "__main__":
    ticket_api.URL = sys.argv[1]
    result = run("Open a ticket: Printer on fire", [create_ticket, list_tickets], looks_first=False)
    Path(sys.argv[2]).write_bytes(result.all_messages_json())
