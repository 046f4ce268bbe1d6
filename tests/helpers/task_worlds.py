"""A key-value world with tasks, for the tests of trainers."""

import json

from support import KEY_VALUE, make_world, write_lines

WORDS = ("red", "blue", "green", "pink", "gold", "grey")


def storing(key, value):
    return {
        "id": f"{key}-{value}",
        "prompt": f"Set {key} to {value}.",
        "checks": [f"state.items == {{'a': '1', '{key}': '{value}'}}"],
        "solution": [{"tool": "set", "arguments": {"key": key, "value": value}}],
    }


COPY = {
    "id": "copy",
    "prompt": "Copy a to b, and tell me the value.",
    "checks": ["state.items.b == '1'", {"answer_contains": "1"}],
    "solution": [{"tool": "get", "arguments": {"key": "a"}}, {"tool": "set", "arguments": {"key": "b", "value": "1"}}],
    "answer": "It is 1.",
}
ASKING = {
    "id": "asking",
    "prompt": "Set b to my colour.",
    "initial_observation": "The store is open.",
    "user": {"script": ["red", "blue"]},
    "checks": ["state.items.b == 'blue' and len(questions) == 2"],
}


def with_tasks(folder, *tasks, spec=KEY_VALUE):
    make_world(folder, spec, {"items": {"a": "1"}})
    write_lines(folder / "tasks.jsonl", tasks or [COPY])
    return folder


def calling(name, **arguments):
    return json.dumps({"name": name, "arguments": arguments})
