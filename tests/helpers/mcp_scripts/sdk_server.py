"""A server on the official SDK (major 2), which speaks both protocol eras and does what the reference servers do not.

With no argument it serves stdio. With `http` it prints its address; /mcp has sessions, /sessionless/mcp has none and
answers in plain JSON, and /private/mcp needs the bearer token in the variable EXPECTED.
"""

import contextlib
import json
import os
import socket
import sys

import anyio
import mcp_types as types
import uvicorn
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server
from mcp.shared.exceptions import MCPError
from starlette.applications import Starlette
from starlette.responses import Response
from starlette.routing import Mount

NAMES = ["echo", "meta", "wait", "fate", "refuse", "grow", "ask", "blocks", "region", "whoami"]
SCHEMAS = {"region": {"type": "object", "properties": {"region": {"type": "string", "x-mcp-header": "Region"}}}}
fates = {}


def said(text, **more):
    return types.CallToolResult.model_validate({"content": [{"type": "text", "text": text}], **more})


async def list_tools(context, params):
    start = int(params.cursor) if params and params.cursor else 0
    tools = [types.Tool(name=n, input_schema=SCHEMAS.get(n, {"type": "object"})) for n in NAMES[start : start + 4]]
    return types.ListToolsResult(tools=tools, next_cursor=str(start + 4) if start + 4 < len(NAMES) else None)


async def call_tool(context, params):
    arguments = params.arguments or {}
    match params.name:
        case "echo" | "region":
            return said("".join(arguments.values()))
        case "meta":
            await context.session.report_progress(1, 2, "half")
            return said(json.dumps(context.params["_meta"]["example.com/trace"]), _meta={"example.com/cost": 3})
        case "wait":
            fates[arguments["name"]] = "waiting"
            try:
                await anyio.sleep_forever()
            finally:
                fates[arguments["name"]] = "cancelled"
        case "fate":
            with anyio.move_on_after(20):
                while fates.get(arguments["name"]) != arguments["expect"]:
                    await anyio.sleep(0.01)
            return said(str(fates.get(arguments["name"])))
        case "grow":
            NAMES.append(arguments["name"])
            await context.session.send_tool_list_changed()
            return said("grown")
        case "ask" if params.input_responses:
            return said(f"{params.request_state}, {params.input_responses['who'].content['name']}")
        case "ask":
            schema = {"type": "object", "properties": {"name": {"type": "string"}}}
            question = {"method": "elicitation/create", "params": {"message": "Who?", "requestedSchema": schema}}
            return types.InputRequiredResult.model_validate({"inputRequests": {"who": question}, "requestState": "hi"})
        case "blocks":
            return types.CallToolResult.model_validate({"content": arguments["blocks"]})
        case "whoami":
            return said(f"you sent {context.request.headers['authorization'].split()[1]}")
    raise MCPError(-32099, "refused", {"retry": False})


def server():
    return Server("awkward", version="1", instructions="Be kind.", on_list_tools=list_tools, on_call_tool=call_tool)


async def serve_stdio():
    async with stdio_server() as streams:
        await (one := server()).run(*streams, one.create_initialization_options())


def serve_http():
    servers = server(), server()
    roomy = {"max_request_body_size": 2**26}
    usual = servers[0].streamable_http_app(**roomy)
    sessionless = servers[1].streamable_http_app(stateless_http=True, json_response=True, **roomy)

    async def private(scope, receive, send):
        allowed = dict(scope["headers"]).get(b"authorization") == f"Bearer {os.environ['EXPECTED']}".encode()
        await (usual if allowed else Response(None, 401, {"WWW-Authenticate": 'Bearer realm="x"'}))(
            scope, receive, send
        )

    @contextlib.asynccontextmanager
    async def lifespan(_):
        async with servers[0].session_manager.run(), servers[1].session_manager.run():
            yield

    routes = [Mount("/sessionless", sessionless), Mount("/private", private), Mount("", usual)]
    listener = socket.create_server(("127.0.0.1", 0))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    print(f"Listening on http://127.0.0.1:{listener.getsockname()[1]}", file=sys.stderr, flush=True)
    uvicorn.Server(uvicorn.Config(Starlette(routes=routes, lifespan=lifespan), log_level="error")).run([listener])


if sys.argv[1:] == ["http"]:
    serve_http()
else:
    anyio.run(serve_stdio)
