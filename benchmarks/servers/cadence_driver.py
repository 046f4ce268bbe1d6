"""cadence-todo: tasks with subtasks, as JSON in an envelope. A refusal is a reply with `ok: false`."""

import json
from collections.abc import Generator
from pathlib import Path
from random import Random

from phrases import detail, title

REGISTRY, PINS, PROGRAM = "pypi", ["cadence-todo==0.2.41", "mcp==1.30.0"], "cadence"
ARGUMENTS = ["mcp"]
MIX = {"add_task": 22, "show_task": 18, "list_tasks": 18, "complete_task": 12, "schedule_task": 10}
MIX |= {"reprioritise_task": 10, "decompose_task": 7, "export_tasks": 3}


def prepare(folder: Path) -> None:
    """It starts with an empty store."""


def calls(rng: Random) -> Generator[tuple[str, dict], str, None]:
    ids: list[int] = []
    while True:
        move = rng.choices(list(MIX), list(MIX.values()))[0] if ids or rng.random() < 0.15 else "add_task"
        task = {"id": rng.choice(ids) if ids and rng.random() < 0.9 else rng.randint(20, 99)}
        due = f"2027-{rng.randint(2, 12):02}-{rng.randint(1, 28):02}" if rng.random() < 0.93 else "next week"
        priority = rng.choice(["low", "med", "high"]) if rng.random() < 0.93 else "urgent"
        reason = {"reason": detail(rng)} if rng.random() < 0.3 else {}
        extra = {name: value for name, value in {"due": due, "priority": priority}.items() if rng.random() < 0.5}
        arguments = {
            "add_task": {"title": title(rng), **extra},
            "show_task": task,
            "list_tasks": rng.choice([{}, {}, {"status": "all"}, {"status": "done"}, {"status": "pending"}]),
            "complete_task": task,
            "schedule_task": {**task, "due": due, **reason},
            "reprioritise_task": {**task, "priority": priority, **reason},
            "decompose_task": {**task, "into": [title(rng) for _ in range(rng.randint(2, 3))], **reason},
            "export_tasks": {},
        }
        reply = json.loads((yield move, arguments[move]))
        if reply["ok"] and move in ("add_task", "decompose_task"):
            ids += [made["id"] for made in reply.get("subtasks") or [reply["task"]]]
