"""A tracker's world, and logs of runs on it whose records the world has never seen."""

import json

from support import episode, write_lines

import simlayer
from simlayer.incident.command import add_incident
from simlayer.incident.drafting import Hints

TRACKER = """
format: 2
domain: mcp
tools:
- {name: create_ticket, inputSchema: {properties: {title: {}, request_id: {}}}}
- {name: list_tickets}
- {name: close_ticket}
- {name: delete_ticket}
rules:
- tool: create_ticket
  when: args.get('request_id') in state.requests
  json: {repeat: true}
- tool: create_ticket
  let:
    ticket: {id: "${max(pluck(state.tickets, 'id') + [0]) + 1}", title: '${args.title}', open: true}
  change:
  - {append: state.tickets, value: '${ticket}'}
  - {append: state.requests, value: '${args.request_id}', when: "'request_id' in args"}
  json: ${ticket}
- tool: list_tickets
  json: ${state.tickets}
  observe:
    change:
    - each: x in reply
      when: x.id in pluck(state.tickets, 'id')
      merge: find(state.tickets, 'id', x.id)
      value: ${x}
    - {each: x in reply, when: "x.id not in pluck(state.tickets, 'id')", append: state.tickets, value: '${x}'}
- tool: close_ticket
  when: args.id in pluck(state.tickets, 'id')
  change: [{merge: "find(state.tickets, 'id', args.id)", value: {open: false}}]
  text: OK
- {tool: close_ticket, text: 'Error: no such ticket'}
- tool: delete_ticket
  change: [{delete: state.tickets, where: item.id == args.id}]
  text: OK
"""
STATE = {"tickets": [], "requests": []}
REQUEST = "Open a ticket: Printer on fire"
TITLE = {"title": "Printer on fire"}
CREATE, LIST = ("create_ticket", TITLE), ("list_tickets", {})


def ticket(number, title="Printer on fire", open=True):
    return {"id": number, "title": title, "open": open}


OLD = ticket(70, "Slow login")


def created(number, title="Printer on fire"):
    return "create_ticket", {"title": title}, json.dumps(ticket(number, title))


def listed(*tickets):
    return *LIST, json.dumps(list(tickets))


def failed(call=CREATE, text="504 Gateway Timeout", flagged=True):
    return *call, text, {"is_error": flagged}


DUPLICATE = failed(), created(92), listed(OLD, ticket(91), ticket(92))


def run(*steps, name="bad", request=REQUEST, answer="Done.", between=()):
    said = [("user", request, 0), *between, ("assistant", answer, len(steps))]
    return episode(name, *steps, turns=[{"role": role, "text": text, "step": at} for role, text, at in said if text])


def add(world, *runs, hints=None, **options):
    """The draft, and the world with its task `t`."""
    drafts, log = [], write_lines(world.parent / "log.jsonl", runs)
    add_incident(log, world, "t", hints or Hints(), confirm=lambda draft: not drafts.append(draft), **options)
    return drafts[0], simlayer.load(world)


def verdict(world, *calls, answer="Done.", faults=None):
    sim = world.start(task="t", faults=faults)
    for call in calls:
        sim.step(*call)
    return sim.grade(answer).status
