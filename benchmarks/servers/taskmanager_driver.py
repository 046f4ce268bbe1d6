"""@kazuph/mcp-taskmanager: requests that hold tasks, which are done and then approved. JSON with Markdown tables."""

import json
from collections.abc import Generator
from pathlib import Path
from random import Random

from phrases import detail, title

REGISTRY, PROGRAM = "npm", "mcp-taskmanager"
PINS = ["@kazuph/mcp-taskmanager@1.1.1", "@modelcontextprotocol/sdk@1.20.0", "zod@3.25.76"]
ENV = {"TASK_MANAGER_FILE_PATH": "tasks.json"}
MIX = {
    "request_planning": 7,
    "get_next_task": 13,
    "mark_task_done": 17,
    "approve_task_completion": 13,
    "approve_request_completion": 5,
    "open_task_details": 11,
    "list_requests": 8,
    "add_tasks_to_request": 8,
    "update_task": 9,
    "delete_task": 7,
    "malformed": 2,
}


def prepare(folder: Path) -> None:
    """It starts in an empty folder."""


def new_tasks(rng: Random, most: int) -> list[dict]:
    return [{"title": title(rng), "description": detail(rng)} for _ in range(rng.randint(1, most))]


def calls(rng: Random) -> Generator[tuple[str, dict], str, None]:
    requests: dict[str, dict[str, str]] = {}  # for each request, its tasks and how far each has come
    while True:
        tool = rng.choices(list(MIX), list(MIX.values()))[0]
        if not requests and rng.random() < 0.85:
            tool = "request_planning"
        request = rng.choice(list(requests)) if requests and rng.random() < 0.95 else f"req-{rng.randint(5, 20)}"
        tasks = requests.get(request, {})
        if tool == "approve_task_completion" and "done" not in tasks.values() and rng.random() < 0.7:
            tool = "mark_task_done"
        fitting = [t for t, stage in tasks.items() if stage == ("done" if tool.startswith("approve") else "open")]
        slip = rng.random() < 0.12 or not tasks
        task = rng.choice([*tasks, f"task-{rng.randint(1, 30)}"] if slip else fitting or list(tasks))
        both = {"requestId": request, "taskId": task}
        if tool == "malformed":
            yield "mark_task_done", {"taskId": task}
            continue
        arguments = {
            "request_planning": {"originalRequest": title(rng), "tasks": new_tasks(rng, 3)},
            "mark_task_done": both | rng.choice([{}, {"completedDetails": f"Merged in #{rng.randint(10, 999)}"}]),
            "approve_task_completion": both,
            "open_task_details": {"taskId": task},
            "list_requests": {},
            "add_tasks_to_request": {"requestId": request, "tasks": new_tasks(rng, 2)},
            "update_task": both | rng.choice([{"title": title(rng)}, {"description": detail(rng)}]),
            "delete_task": both,
        }.get(tool, {"requestId": request})
        reply = json.loads((yield tool, arguments))
        if reply["status"] == "planned":
            requests[reply["requestId"]] = {new["id"]: "open" for new in reply["tasks"]}
        elif reply["status"] == "tasks_added":
            tasks |= {new["id"]: "open" for new in reply["newTasks"]}
        elif stage := {"task_marked_done": "done", "task_approved": "approved", "task_deleted": "gone"}.get(
            reply["status"]
        ):
            tasks[task] = stage
