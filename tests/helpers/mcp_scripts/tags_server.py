"""An MCP server that keeps a set of tags in the file that it is given. It logs each call beside that file."""

import json
import sys
from pathlib import Path

FILE = Path(sys.argv[1])
TAG = {"type": "object", "properties": {"tag": {"type": "string"}}, "required": ["tag"]}
TOOLS = [
    {"name": "add_tag", "inputSchema": TAG},
    {"name": "list_tags", "inputSchema": {"type": "object"}, "annotations": {"readOnlyHint": True}},
]


def call(name, arguments):
    with FILE.with_suffix(".log").open("a") as log:
        print(json.dumps([name, arguments]), file=log)
    tags = json.loads(FILE.read_text()) if FILE.exists() else []
    if name == "list_tags":
        return json.dumps(tags)
    if arguments["tag"] == "fatal":
        sys.exit(1)
    if arguments["tag"] in tags:
        return "Already there"
    FILE.write_text(json.dumps([*tags, arguments["tag"]]))
    return "Added"


for request in map(json.loads, sys.stdin):
    if "id" not in request:
        continue
    answer, params = {"jsonrpc": "2.0", "id": request["id"]}, request.get("params", {})
    if request["method"] == "initialize":
        about = {"name": "tags", "version": "1"}
        answer["result"] = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": about}
    elif request["method"] == "tools/list":
        answer["result"] = {"tools": TOOLS}
    elif request["method"] == "tools/call":
        answer["result"] = {"content": [{"type": "text", "text": call(params["name"], params.get("arguments", {}))}]}
    else:
        answer["error"] = {"code": -32601, "message": "Method not found"}
    print(json.dumps(answer), flush=True)
