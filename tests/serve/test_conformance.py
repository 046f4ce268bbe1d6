"""The protocol's own suite, against a world that holds the tools, resources and prompts that its scenarios ask for."""

import json
import subprocess

import mcp_programs
import pytest
from serving import http_server
from support import episode

from simlayer.domains.mcp.catalog import entry

pytestmark = pytest.mark.slow

# A world answers a call with one reply. These need a server that talks to the client in the middle of a call.
NOT_APPLICABLE = {
    "tools-call-with-logging",
    "tools-call-with-progress",
    "tools-call-sampling",
    "tools-call-elicitation",
    "elicitation-sep1034-defaults",
    "elicitation-sep1330-enums",
}

PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8DwHwAFBQIAX8jx0gAAAABJRU5ErkJggg=="
IMAGE = {"type": "image", "data": PNG, "mimeType": "image/png"}
TEXT = {"type": "text", "text": "some text"}
RESOURCE = {"type": "resource", "resource": {"uri": "test://embedded", "mimeType": "text/plain", "text": "inside"}}

REPLIES = {
    "test_simple_text": {},
    "test_image_content": {"content": [IMAGE]},
    "test_audio_content": {"content": [{"type": "audio", "data": "UklGRg==", "mimeType": "audio/wav"}]},
    "test_embedded_resource": {"content": [RESOURCE]},
    "test_multiple_content_types": {"content": [TEXT, IMAGE, RESOURCE]},
    "test_error_handling": {"is_error": True},
}
SCHEMA_2020 = {
    "$schema": "https://json-schema.org/draft/2020-12/schema",
    "type": "object",
    "$defs": {"address": {"type": "object"}},
    "properties": {"address": {"$ref": "#/$defs/address"}},
    "additionalProperties": False,
}
CONTENTS = {
    "test://static-text": {"mimeType": "text/plain", "text": "some text"},
    "test://static-binary": {"mimeType": "image/png", "blob": PNG},
    "test://template/123/data": {"mimeType": "application/json", "text": '{"id": "123"}'},
}
PROMPTS = {
    "test_simple_prompt": ({}, TEXT),
    "test_prompt_with_arguments": (
        {"arguments": {"arg1": "testValue1", "arg2": "testValue2"}},
        {"type": "text", "text": "testValue1 and testValue2"},
    ),
    "test_prompt_with_embedded_resource": ({"arguments": {"resourceUri": "test://example-resource"}}, RESOURCE),
    "test_prompt_with_image": ({}, IMAGE),
}


def exchanges():
    yield "initialize", {}, {"capabilities": {"resources": {}, "prompts": {}, "completions": {}, "logging": {}}}
    yield "resources/list", {}, {"resources": [{"uri": uri, "name": uri, "description": "d"} for uri in CONTENTS]}
    yield "prompts/list", {}, {"prompts": [{"name": name, "description": "d"} for name in PROMPTS]}
    for uri, content in CONTENTS.items():
        yield "resources/read", {"uri": uri}, {"contents": [{"uri": uri, **content}]}
    for name, (params, content) in PROMPTS.items():
        yield "prompts/get", {"name": name, **params}, {"messages": [{"role": "user", "content": content}]}


def test_every_applicable_scenario_passes(write_world, tmp_path):
    tools = [{"name": name, "description": "d", "annotations": {"readOnlyHint": True}} for name in REPLIES]
    tools.append({"name": "json_schema_2020_12_tool", "description": "d", "inputSchema": SCHEMA_2020})
    fields = {k: v for m, params, result in exchanges() for k, v in entry(None, m, params, {"result": result}).items()}
    recording = episode(1, *((name, {}, "some text", more) for name, more in REPLIES.items()), **fields)
    world = write_world(json.dumps({"format": 1, "domain": "mcp", "tools": tools}), recordings=[recording])
    with http_server(world, "--strict") as server:
        command = [*mcp_programs.conformance(), "server", "--url", server["url"], "--suite", "all", "-o", "results"]
        subprocess.run(command, cwd=tmp_path, capture_output=True, timeout=240, check=False)
    results = {
        path.parent.name.removeprefix("server-").rsplit("-", 6)[0]: json.loads(path.read_text())
        for path in tmp_path.glob("results/*/checks.json")
    }
    failed = {name: checks for name, checks in results.items() if any(c["status"] == "FAILURE" for c in checks)}
    assert len(results) == 32
    assert {name: checks for name, checks in failed.items() if name not in NOT_APPLICABLE} == {}
