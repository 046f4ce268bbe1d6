"""Worlds whose tools are in `tools.py`."""

import json
import textwrap

import simlayer

TICKETS = """
@simlayer.tool("open_ticket")
def open_ticket(ctx, args):
    ticket = {"id": ctx.uuid(), "number": ctx.next_id(), "title": args["title"], "status": "open"}
    ticket["opened_at"] = ctx.now.isoformat()
    ctx.state["tickets"][ticket["id"]] = ticket
    return ticket

def find(ctx, args):
    if args["id"] not in ctx.state["tickets"]:
        raise simlayer.ToolError(f"No ticket {args['id']}")
    return ctx.state["tickets"][args["id"]]

@simlayer.tool
def get_ticket(ctx, args):
    return find(ctx, args)

@simlayer.tool
def close_ticket(ctx, args):
    ticket = find(ctx, args)
    ticket["status"] = "closed"
    return ticket

@simlayer.tool
def list_tickets(ctx, args):
    return list(ctx.state["tickets"].values())
"""
TICKET_TOOLS = ("open_ticket", "get_ticket", "close_ticket", "list_tickets")


def write_python_world(folder, code, tools=TICKET_TOOLS, state=None, **spec):
    """`code` begins on line 2 of the file. A tool is a name or a whole definition."""
    folder.mkdir(exist_ok=True)
    listed = [{"name": tool} if isinstance(tool, str) else tool for tool in tools]
    (folder / "world.yaml").write_text(json.dumps({"format": 2, "domain": "mcp", "tools": listed} | spec))
    (folder / "state.json").write_text(json.dumps({"tickets": {}} if state is None else state))
    (folder / "tools.py").write_text("import simlayer\n" + textwrap.dedent(code).lstrip("\n"))
    return folder


def python_world(folder, code=TICKETS, *args, **kwargs):
    return simlayer.load(write_python_world(folder, code, *args, **kwargs), allow_code=True)
