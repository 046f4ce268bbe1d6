"""mcp-todo: a to-do list. Writes are confirmed in prose; reads are JSON with clock times."""

import re
from collections.abc import Generator
from pathlib import Path
from random import Random

from phrases import AREAS, detail, title

REGISTRY, PINS, PROGRAM = "pypi", ["mcp-todo==0.0.4", "mcp==1.30.0"], "mcp-todo"
MIX = {"create": 24, "get": 16, "update": 22, "delete": 12, "list": 21, "malformed": 5}
PRIORITIES = ["low", "medium", "high"]
TAGS = ["work", "bug", "urgent", "docs", "later"]


def prepare(folder: Path) -> None:
    """It starts in an empty folder."""


def fields(rng: Random, share: float) -> dict:
    optional = {
        "desc": detail(rng),
        "priority": rng.choice(PRIORITIES),
        "tags": rng.sample(TAGS, rng.randint(1, 2)),
        "due_date": f"2027-{rng.randint(1, 12):02}-{rng.randint(1, 28):02}",
    }
    return {name: value for name, value in optional.items() if rng.random() < share}


def calls(rng: Random) -> Generator[tuple[str, dict], str, None]:
    live, gone = [], []
    while True:
        move = "create" if not live and rng.random() < 0.8 else rng.choices(list(MIX), list(MIX.values()))[0]
        task = rng.choice(live if live and rng.random() < 0.87 else [*gone, rng.randint(10, 99)])
        if move == "create":
            reply = yield "task_create", {"name": title(rng), **fields(rng, 0.45)}
            live += map(int, re.findall(r"ID: (\d+)", reply))
        elif move == "get":
            yield "task_get", {"id": task}
        elif move == "update":
            status = {"status": rng.choice(["completed", "completed", "archived", "active"])}
            change = rng.choice([status, status, {"name": title(rng)}, fields(rng, 0.35) or {"progress": "started"}])
            yield "task_update", {"id": task, **change}
        elif move == "delete":
            yield "task_delete", {"id": task}
            if task in live:
                live.remove(task)
                gone.append(task)
        elif move == "list":
            narrow = [
                {"priority": rng.choice(PRIORITIES)},
                {"tags": [rng.choice(TAGS)]},
                {"keyword": rng.choice(AREAS)},
            ]
            yield "task_list", rng.choice([{}, {}, {}, {"status": "all"}, {"status": "completed"}, *narrow])
        else:
            yield rng.choice([("task_create", {"title": title(rng)}), ("task_update", {"id": task, "status": "done"})])
