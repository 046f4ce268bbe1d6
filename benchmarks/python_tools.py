"""Steps and forks of a world whose tools are in Python, in process, on a state of 5 MB.

    python benchmarks/python_tools.py

The peer is the same functions on plain dicts, with `copy.deepcopy` as its fork. Times are of the processor. Exits 1
under 10,000 steps a second on lookups and writes, or if a fork takes 1 ms.
"""

import copy
import json
import random
import sys
import tempfile
import time
from pathlib import Path
from types import SimpleNamespace

import simlayer

RECORDS, STEPS = 20_000, 20_000
TOOLS = """
import simlayer

@simlayer.tool
def get_ticket(ctx, args):
    ticket = ctx.state["tickets"].get(args["id"])
    if ticket is None:
        raise simlayer.ToolError(f"No ticket {args['id']}")
    return ticket

@simlayer.tool
def update_ticket(ctx, args):
    ticket = ctx.state["tickets"][args["id"]]
    ticket["status"] = "closed" if ticket["status"] == "open" else "open"
    ticket["labels"].append("seen")
    return ticket

@simlayer.tool
def create_ticket(ctx, args):
    ctx.state["last"] += 1
    ticket = {"id": f"T{ctx.state['last']}", "status": "open", "labels": [], "parent": args["id"]}
    ctx.state["tickets"][ticket["id"]] = ticket
    ctx.state["log"].append({"created": ticket["id"]})
    return ticket

@simlayer.tool
def count_open(ctx, args):
    return sum(ticket["status"] == "open" for ticket in ctx.state["tickets"].values())
"""
KEYED = ("get_ticket", "update_ticket", "create_ticket")


def seconds_each(function, calls):
    start = time.process_time()
    for call in calls:
        function(*call)
    return (time.process_time() - start) / len(calls)


def main():
    ticket = {"status": "open", "labels": ["bug"], "body": "word " * 32}
    tickets = {f"T{n}": {"id": f"T{n}"} | ticket for n in range(RECORDS)}
    text = json.dumps({"tickets": tickets, "log": [{"created": key} for key in tickets], "last": RECORDS})
    schema = {"type": "object", "properties": {"id": {"type": "string"}}}
    tools = [{"name": name, "inputSchema": schema} for name in (*KEYED, "count_open")]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "world.yaml").write_text(json.dumps({"format": 2, "domain": "mcp", "tools": tools}))
        Path(folder, "state.json").write_text(text)
        Path(folder, "tools.py").write_text(TOOLS)
        world = simlayer.load(folder, allow_code=True)
    plain, functions, draw = SimpleNamespace(state=json.loads(text)), {}, random.Random(0)
    exec(TOOLS, functions)

    print(f"state of {len(text) / 1e6:.1f} MB\n{'calls':16}{'steps/s':>10}{'plain dicts':>14}")
    rates = {}
    for label, names in {**{name: [name] for name in KEYED}, "mixed": KEYED, "count_open": ["count_open"]}.items():
        count = 10 if label == "count_open" else STEPS
        calls = [(draw.choice(names), {"id": f"T{draw.randrange(RECORDS)}"}) for _ in range(count)]
        sim = world.start()
        rates[label] = 1 / seconds_each(sim.step, calls)
        peer = 1 / seconds_each(lambda name, args: json.dumps(functions[name](plain, args)), calls)
        print(f"{label:16}{rates[label]:10,.0f}{peer:14,.0f}")
    fork, deep_copy = seconds_each(sim.fork, [()] * 1000), seconds_each(copy.deepcopy, [(plain.state,)])
    print(f"fork: {fork * 1000:.4f} ms; deepcopy: {deep_copy * 1000:.0f} ms")
    sys.exit(min(rates[name] for name in (*KEYED, "mixed")) < 10_000 or fork >= 0.001)


if __name__ == "__main__":
    main()
