"""How `learn` copes with many tools, a large reply and a large state.

    python benchmarks/learning_at_size.py [tools] [reply] [state]

`tools` learns one server with 10 tools and one with 300, each tool called about as often, and scores both in free runs
on other episodes. It fails if 300 tools score a point lower than 10, or take more than 40 times the time.
"""

import json
import random
import resource
import sys
import tempfile
from pathlib import Path

import simlayer
from simlayer.learn.learner import learn_folder
from simlayer.runtime.replay import replay

SYLLABLES = ["ka", "lo", "mi", "ne", "pu", "ra", "si", "to", "vu", "ze", "bo", "di"]
NOUNS = [first + second + "n" for first in SYLLABLES for second in SYLLABLES]
VERBS = ["create", "create", "get", "update", "delete", "list"]


def word(chance):
    return "".join(chance.choices(SYLLABLES, k=4))


def call(chance, noun, rows, counters):
    """One call of one of a resource's five tools, and its reply."""
    verb, key = chance.choice(VERBS), chance.choice([*rows, *rows, *rows, chance.randint(50, 99)])
    if verb == "create":
        counters[noun] = key = counters.get(noun, 0) + 1
        arguments = {"title": word(chance), "size": chance.randint(1, 500)}
        rows[key] = {"id": key, **arguments, "status": "open"}
        return verb, arguments, rows[key]
    if verb == "list":
        return verb, {}, list(rows.values())
    arguments = {f"{noun}_id": key} | ({"title": word(chance)} if verb == "update" else {})
    if key not in rows:
        return verb, arguments, {"error": f"No {noun} with the id {key}"}
    if verb == "update":
        rows[key] = rows[key] | {"title": arguments["title"]}
    return verb, arguments, {"deleted": rows.pop(key)["id"]} if verb == "delete" else rows[key]


def session(number, nouns):
    chance, steps, counters = random.Random(number), [], {}
    tables = {noun: {} for noun in nouns}
    for _ in range(20):
        noun = chance.choice(nouns)
        verb, arguments, reply = call(chance, noun, tables[noun], counters)
        steps.append((f"{verb}_{noun}", arguments, reply))
    return episode(number, steps)


def sessions(tools, first, each):
    """Each works on two resources. Every resource is in `each` of them."""
    nouns, chance = NOUNS[: tools // 5], random.Random(first)
    order = [noun for _ in range(each) for noun in chance.sample(nouns, len(nouns))]
    return [session(first + at, order[at : at + 2]) for at in range(0, len(order), 2)]


def episode(number, steps):
    rows = [{"tool": tool, "arguments": given, "observation": json.dumps(reply)} for tool, given, reply in steps]
    return {"format": 1, "id": str(number), "domain": "mcp", "steps": rows}


def people(count):
    chance = random.Random(0)
    return {
        f"u{n}": {"id": f"u{n}", "name": word(chance), "bio": " ".join(word(chance) for _ in range(45))}
        for n in range(count)
    }


def measure(name, train, test, state=None):
    """The seconds of processor time that learning took, and the share of `test` that a free run gets right."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for part, rows in (("train", train), ("test", test)):
            (folder / f"{part}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
        (folder / "state.json").write_text(json.dumps(state))
        start = processor_seconds()
        learn_folder([folder / "train.jsonl"], folder / "world", state=state and folder / "state.json")
        seconds, world = processor_seconds() - start, simlayer.load(folder / "world")
        steps = [step for e in simlayer.read_episodes(folder / "test.jsonl") for step in replay(world, e, "free-run")]
    right = sum(step.comparison.match for step in steps) / len(steps)
    print(f"{name:12} {seconds:6.1f} s  {right:.1%} right  {len(world.tools) - len(world.rules)} tools with no rule")
    return seconds, right


def processor_seconds():
    return sum(resource.getrusage(who).ru_utime for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))


def many_tools():
    few, many = (measure(f"{n} tools", sessions(n, 0, 15), sessions(n, 10**6, 900 // n)) for n in (10, 300))
    print(f"300 tools take {many[0] / few[0]:.0f} times the time of 10")
    return many[0] <= 40 * few[0] and many[1] >= few[1] - 0.01


def large_reply():
    users = people(2400)

    def visit(n):
        users_now = users | {f"u{n}": users[f"u{n}"] | {"name": f"new{n}"}}
        rename = "rename_user", {"user_id": f"u{n}", "name": f"new{n}"}, users_now[f"u{n}"]
        return episode(n, [rename, ("list_users", {}, list(users_now.values()))])

    return measure("1 MB reply", list(map(visit, range(6))), list(map(visit, range(10, 13))), {"users": users})[1] == 1


def large_state():
    users = people(103_000)

    def visit(n):
        key = f"u{n * 997}"
        rename = "rename_user", {"user_id": key, "name": f"new{n}"}, users[key] | {"name": f"new{n}"}
        return episode(
            n, [("get_user", {"user_id": key}, users[key]), rename, ("get_user", {"user_id": key}, rename[2])]
        )

    return (
        measure("47 MB state", list(map(visit, range(30))), list(map(visit, range(40, 50))), {"users": users})[1] == 1
    )


if __name__ == "__main__":
    parts = {"tools": many_tools, "reply": large_reply, "state": large_state}
    sys.exit(not all([parts[name]() for name in sys.argv[1:] or parts]))  # noqa: C419
