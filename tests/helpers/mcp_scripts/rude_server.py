"""A stdio server that misbehaves on demand. Its arguments switch on: banner, helper, stubborn, modern."""

import json
import os
import signal
import subprocess
import sys
import time

processes = [os.getpid()]
if "banner" in sys.argv:
    print('Welcome to rude 1.0\n\n{"level": "info"}\n42\nloading... ', end="", flush=True)
if "helper" in sys.argv:  # a grandchild that shares our stdout
    processes.append(subprocess.Popen(["sleep", "120"]).pid)
if "stubborn" in sys.argv:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)


def answer(request):
    method, params = request["method"], request.get("params", {})
    if method == "initialize" and "modern" in sys.argv:
        return {"error": {"code": -32022, "message": "Unsupported", "data": {"supported": ["2026-07-28"]}}}
    if method == "initialize":
        return {"result": {"protocolVersion": params["protocolVersion"], "capabilities": {}, "serverInfo": {}}}
    if "modern" in sys.argv and "io.modelcontextprotocol/protocolVersion" not in params.get("_meta", {}):
        return {"error": {"code": -32602, "message": "no envelope"}}
    if method != "tools/call":
        return {"result": {"tools": [{"name": "echo", "inputSchema": {"type": "object"}}]}}
    match params["name"]:
        case "die":
            os._exit(7)
        case "hang":
            return None
        case "later" if "requestState" not in params:
            return {"result": {"resultType": "input_required", "requestState": "again"}}
    text = json.dumps(processes if params["name"] == "processes" else params.get("arguments"))
    return {"result": {"content": [{"type": "text", "text": text}]}}


def respond(request):
    reply = answer(request) if "id" in request else None
    return reply and {"id": request["id"], "jsonrpc": "2.0", **reply}


for line in sys.stdin:
    asked = json.loads(line)
    if reply := [respond(one) for one in asked] if isinstance(asked, list) else respond(asked):
        print(json.dumps(reply), flush=True)
if "stubborn" in sys.argv:
    time.sleep(120)
