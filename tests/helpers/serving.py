"""Clients for the tests of `serve` and `shadow`: the official ones, and raw ones that can also send what is wrong."""

import itertools
import json
import os
import subprocess
import sys
from contextlib import contextmanager

from mcp_programs import sdk_python
from support import ROOT

SIMLAYER = [sys.executable, "-m", "simlayer"]
MODERN = "2026-07-28"
ENVELOPE = {"io.modelcontextprotocol/protocolVersion": MODERN, "io.modelcontextprotocol/clientCapabilities": {}}
HELLO = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}

_numbers = itertools.count(1)


def request(method, params=None, modern=False):
    params = {**(params or {}), **({"_meta": ENVELOPE} if modern else {})}
    return {"jsonrpc": "2.0", "id": next(_numbers), "method": method, "params": params}


def call(tool, modern=False, **arguments):
    return request("tools/call", {"name": tool, "arguments": arguments}, modern)


def text(response):
    return response["result"]["content"][0]["text"]


def entry(command):
    return {"command": str(command[0]), "args": [str(part) for part in command[1:]]}


def official(major, servers, actions, mode="auto", clients=1):
    """What the official SDK gets for `[server, method, *arguments]` actions, with all `servers` connected at once."""
    plan = {"servers": servers, "actions": actions, "mode": mode, "clients": clients}
    command = [*sdk_python(major), ROOT / "tests" / "serve" / "official_client.py"]
    done = subprocess.run(command, input=json.dumps(plan), capture_output=True, text=True, timeout=240, check=False)
    assert done.returncode == 0, done.stderr
    runs = json.loads(done.stdout)
    return runs[0] if clients == 1 else runs


class Stdio:
    """A server's process, spoken to a line at a time."""

    def __init__(self, *command):
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(list(map(str, command)), stdin=pipe, stdout=pipe, stderr=pipe)

    def send(self, message):
        self.process.stdin.write((message if isinstance(message, bytes) else json.dumps(message).encode()) + b"\n")
        self.process.stdin.flush()

    def receive(self):
        line = self.process.stdout.readline()
        assert line, self.process.stderr.read().decode()
        return json.loads(line)

    def ask(self, message):
        self.send(message)
        while "method" in (reply := self.receive()):
            pass
        return reply

    def finish(self):
        """Close its input, and give its exit status, the rest of its stdout, and its stderr."""
        out, err = self.process.communicate(timeout=120)
        return self.process.returncode, out.decode(), err.decode()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with self.process:
            self.process.kill()


@contextmanager
def http_server(world, *options, env=None):
    """Gives what `serve --json` printed: `url` and `mcpServers`."""
    command = [*SIMLAYER, "serve", str(world), "--port", "0", "--json", *map(str, options)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env={**os.environ, **(env or {})}) as process:
        try:
            yield json.loads("".join(itertools.takewhile(lambda line: line != "}\n", process.stdout)) + "}")
        finally:
            process.terminate()
