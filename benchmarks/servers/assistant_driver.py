"""mcp-personal-assistant: projects that hold their tasks, to-dos, events and documents, as JSON with random ids."""

import json
import uuid
from collections.abc import Generator
from pathlib import Path
from random import Random

from phrases import AREAS, detail, title

REGISTRY, PINS, PROGRAM = "pypi", ["mcp-personal-assistant==0.2.2", "mcp==1.30.0"], "mcp-personal-assistant"
MIX = {"create_project": 8, "get_project": 10, "update_project": 12, "add_project_task": 10, "list_projects": 9}
MIX |= {"create_todo": 10, "complete_todo": 8, "list_todos": 9, "create_calendar_event": 7, "list_calendar_events": 6}
MIX |= {"create_external_document": 5, "get_document": 4, "list_documents": 4}
MADE_BY = {"project_id": "create_project", "todo_id": "create_todo", "document_id": "create_external_document"}
STATES = ["not_started", "in_progress", "on_hold", "completed"]


def prepare(folder: Path) -> None:
    """It starts with an empty database."""


def some(rng: Random, **options: object) -> dict:
    return {name: value for name, value in options.items() if rng.random() < 0.45}


def calls(rng: Random) -> Generator[tuple[str, dict], str, None]:
    made: dict[str, list[str]] = {tool: [] for tool in MADE_BY.values()}
    while True:
        move, day = rng.choices(list(MIX), list(MIX.values()))[0], f"2027-{rng.randint(3, 8):02}-{rng.randint(10, 28)}"
        priority, tags = rng.choice(["low", "medium", "high", "urgent"]), rng.sample(AREAS[:4], rng.randint(1, 2))
        usual = some(rng, description=detail(rng), priority=priority)
        options = {
            "create_project": {"name": title(rng), **usual, **some(rng, tags=tags, status=rng.choice(STATES))},
            "get_project": {"project_id": None},
            "update_project": {"project_id": None, **some(rng, status=rng.choice(STATES), progress=rng.randint(5, 95))}
            | some(rng, notes=detail(rng), priority=priority),
            "add_project_task": {"project_id": None, "title": title(rng), **usual},
            "list_projects": some(rng, status=rng.choice(STATES)),
            "create_todo": {"title": title(rng), **usual, **some(rng, due_date=f"{day}T09:00:00", tags=tags)},
            "complete_todo": {"todo_id": None},
            "list_todos": some(rng, completed=rng.random() < 0.5),
            "create_calendar_event": {"title": title(rng), "start_time": f"{day}T10:00:00"}
            | {"end_time": f"{day}T11:30:00", **some(rng, location=f"Room {rng.randint(1, 9)}")},
            "list_calendar_events": some(rng, start_date=f"{day}T00:00:00"),
            "create_external_document": {"title": title(rng), **some(rng, tags=tags)}
            | {"external_url": f"https://example.org/{rng.randint(100, 999)}"},
            "get_document": {"document_id": None},
            "list_documents": some(rng, tags=tags[:1]),
        }
        for name in MADE_BY.keys() & options[move].keys():
            if rng.random() < 0.1:
                options[move][name] = str(uuid.UUID(int=rng.getrandbits(128), version=4))
            elif ids := made[MADE_BY[name]]:
                options[move][name] = rng.choice(ids)
            else:
                move = MADE_BY[name]
        reply = yield move, options[move]
        if move in made:
            made[move].append(json.loads(reply)["id"])
