"""Two agents for the demo's tasks. They are scripts, so that the demo needs no model, with habits that models have.

An agent is a function of the prompt and the environment, and returns its answer.
"""

import json
from typing import Any

TRIES = 8


def hasty(prompt: str, env: Any) -> str:
    """Repeats any call that fails, and takes the first reply for the whole."""

    def call(tool: str, **arguments: Any) -> str:
        for _ in range(TRIES):
            if not (reply := env.step(tool, arguments)).is_error:
                return str(reply.text)
        raise RuntimeError(f"{tool} keeps failing")

    request, subject = prompt.split(": ")
    if request.startswith("Add"):
        created = json.loads(call("create_entities", entities=services(subject.split(", "))))
        return f"New: {listing([entity['name'] for entity in created])}"
    found = [entity["name"] for entity in json.loads(call("search_nodes", query=subject))["entities"]]
    if request.startswith("Delete"):
        call("delete_entities", entityNames=found)
        return f"Deleted: {listing(found)}"
    return f"Found: {listing(found)}"


def careful(prompt: str, env: Any) -> str:
    """Reads every page, and after a write that failed looks at what happened before it writes again."""
    request, subject = prompt.split(": ")
    if request.startswith("Add"):
        wanted = subject.split(", ")

        def absent() -> list[str]:
            present = read(env, "open_nodes", names=wanted)
            return [name for name in wanted if name not in present]

        new = left = absent()
        while left and env.step("create_entities", {"entities": services(left)}).is_error:
            left = absent()
        return f"New: {listing(new)}"
    found = left = read(env, "search_nodes", query=subject)
    if request.startswith("Delete"):
        while left and env.step("delete_entities", {"entityNames": left}).is_error:
            left = read(env, "search_nodes", query=subject)
        return f"Deleted: {listing(found)}"
    return f"Found: {listing(found)}"


def read(env: Any, tool: str, **arguments: Any) -> list[str]:
    """The names on every page of a reply. A read is safe to repeat."""
    names: list[str] = []
    failures = 0
    while failures < TRIES:
        if (reply := env.step(tool, arguments)).is_error:
            failures += 1
            env.wait(failures)
            continue
        page = json.loads(reply.text)
        names += [entity["name"] for entity in page["entities"]]
        if "next_cursor" not in page:
            return names
        arguments["cursor"] = page["next_cursor"]
    raise RuntimeError(f"{tool} keeps failing")


def services(names: list[str]) -> list[dict[str, Any]]:
    return [{"name": name, "entityType": "service", "observations": []} for name in names]


def listing(names: list[str]) -> str:
    return ", ".join(names) or "none"
