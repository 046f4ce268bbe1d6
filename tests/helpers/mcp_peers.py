"""Raw MCP clients that share no code with simlayer, and the ways to put `record` between them and a server."""

import itertools
import json
import os
import re
import socket
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import httpx2
import mcp_programs

from simlayer import read_episodes

SCRIPTS = Path(__file__).parent / "mcp_scripts"
PATIENCE = 60
HANDSHAKE, MODERN = "2025-11-25", "2026-07-28"
TOKEN = "plainlookingcredential"
# The client's transport, then the server's.
ROUTES = ("stdio-stdio", "stdio-http", "http-http")
CAPABILITIES = {"sampling": {}, "elicitation": {}}


def sdk_server():
    return [*mcp_programs.sdk_python(2), str(SCRIPTS / "sdk_server.py")]


def rude_server(*habits):
    return [sys.executable, str(SCRIPTS / "rude_server.py"), *habits]


def record(log, *arguments):
    return [sys.executable, "-m", "simlayer", "record", "-o", str(log), *map(str, arguments)]


def steps(log):
    return [step for episode in read_episodes(log) for step in episode.steps]


def text(response):
    return response["result"]["content"][0]["text"]


def eventually(check):
    deadline = time.monotonic() + PATIENCE
    while not (found := check()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
    return found


def running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout.strip()
    return bool(state) and not state.startswith("Z")


@contextmanager
def listening(command, env=None, ready=r"Listening on (\S+)\n"):
    """Start an HTTP server, and give the process with the `url` that it announced."""
    with tempfile.NamedTemporaryFile() as said:
        process = subprocess.Popen(command, stdout=said, stderr=said, env=env)
        try:
            found = eventually(lambda: re.search(ready, Path(said.name).read_text()) or process.poll() is not None)
            assert found is not True, Path(said.name).read_text()
            process.url = found[1]
            yield process
        finally:
            process.terminate()
            try:
                process.wait(5)
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()


def sdk_http():
    return listening([*sdk_server(), "http"], {**os.environ, "EXPECTED": TOKEN})


@contextmanager
def everything_http():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    # It has a tool that tells its environment, so it gets none of ours.
    with listening(mcp_programs.everything("streamableHttp"), {"PORT": str(port)}, r"listening on port (\d+)"):
        yield f"http://127.0.0.1:{port}/mcp"


@contextmanager
def through(route, log, command, url, *options, env=None):
    """A peer that reaches the server through `record`."""
    with ExitStack() as stack:
        if route == "http-http":
            proxy = stack.enter_context(listening(record(log, *options, "--url", url, "--port", 0), env))
            peer = HttpPeer(proxy.url)
        else:
            server = ["--", *command] if route == "stdio-stdio" else ["--url", url]
            peer = StdioPeer(record(log, *options, *server), env=env)
        peer.log = log
        yield stack.enter_context(peer)


class Peer:
    def __init__(self):
        self.received = []
        self.version = None
        self._numbers = itertools.count(1)

    def __enter__(self):
        return self

    def greet(self, version=HANDSHAKE):
        self.version = version
        if version == MODERN:
            return self.ask("server/discover")
        info = {"name": "peer", "version": "1"}
        reply = self.ask("initialize", protocolVersion=version, capabilities=CAPABILITIES, clientInfo=info)
        self.send({"jsonrpc": "2.0", "method": "notifications/initialized"})
        return reply

    def begin(self, method, **params):
        if self.version == MODERN:
            params["_meta"] = params.get("_meta", {}) | {
                "io.modelcontextprotocol/protocolVersion": MODERN,
                "io.modelcontextprotocol/clientCapabilities": CAPABILITIES,
            }
        number = next(self._numbers)
        self.send({"jsonrpc": "2.0", "id": number, "method": method, "params": params})
        return number

    def response(self, number):
        return eventually(lambda: next((m for m in self.received if m.get("id") == number and "method" not in m), None))

    def heard(self, method):
        return eventually(lambda: next((m for m in self.received if m.get("method") == method), None))

    def ask(self, method, **params):
        return self.response(self.begin(method, **params))

    def call(self, tool, arguments=None, **params):
        return self.ask("tools/call", name=tool, arguments=arguments or {}, **params)

    def cancel(self, number):
        self.send({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": number}})


class StdioPeer(Peer):
    def __init__(self, command, **options):
        super().__init__()
        self.lines, self._errors = [], []
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        self.process = subprocess.Popen(command, **pipes, **options)
        self._readers = [
            threading.Thread(target=self._read, daemon=True),
            threading.Thread(target=self._errors.extend, args=(self.process.stderr,), daemon=True),
        ]
        for reader in self._readers:
            reader.start()

    @property
    def stderr(self):
        return b"".join(self._errors).decode()

    def send(self, message):
        self.process.stdin.write(json.dumps(message).encode() + b"\n")
        self.process.stdin.flush()

    def wait(self):
        status = self.process.wait(PATIENCE)
        for reader in self._readers:
            reader.join(PATIENCE)
        return status

    def __exit__(self, *_):
        with suppress(OSError):
            self.process.stdin.close()
        try:
            self.process.wait(5)
        except subprocess.TimeoutExpired:
            self.process.terminate()
        self.wait()

    def _read(self):
        for line in self.process.stdout:
            self.lines.append(line)
            with suppress(ValueError):
                value = json.loads(line)
                self.received += value if isinstance(value, list) else [value]


class HttpPeer(Peer):
    def __init__(self, url, headers=None):
        super().__init__()
        self.url, self.headers = url, {"accept": "application/json, text/event-stream", **(headers or {})}
        self.responses, self._sockets = {}, {}
        self._client = httpx2.Client(timeout=None, trust_env=False, verify=False)

    def greet(self, version=HANDSHAKE):
        reply = super().greet(version)
        if "mcp-session-id" in self.headers:
            self._start("GET", self._headers({}), None, "listening")
            eventually(lambda: "listening" in self.responses)
        return reply

    def send(self, message):
        body, headers = json.dumps(message).encode(), self._headers(message)
        if "id" in message and "method" in message:
            self._start("POST", headers, body, message["id"])
        else:
            assert self._client.post(self.url, content=body, headers=headers).status_code == 202

    def cancel(self, number):
        if self.version == MODERN:
            eventually(lambda: self._sockets.get(number)).shutdown(socket.SHUT_RDWR)
        else:
            super().cancel(number)

    def __exit__(self, *_):
        if "mcp-session-id" in self.headers:
            with suppress(httpx2.HTTPError):
                self._client.delete(self.url, headers=self.headers)
        for open_socket in list(self._sockets.values()):
            with suppress(OSError):
                open_socket.shutdown(socket.SHUT_RDWR)
        self._client.close()

    def _headers(self, message):
        headers = {**self.headers, "content-type": "application/json", "connection": "close"}
        if message.get("method") != "initialize":
            headers["mcp-protocol-version"] = self.version
        if self.version == MODERN:
            params = message["params"]
            headers |= {"mcp-method": message["method"], **({"mcp-name": params["name"]} if "name" in params else {})}
            if "region" in params.get("arguments", {}):
                headers["mcp-param-region"] = params["arguments"]["region"]
        return headers

    def _start(self, *request):
        threading.Thread(target=self._fetch, args=request, daemon=True).start()

    def _fetch(self, method, headers, body, key):
        def trace(event, details):
            if event == "connection.connect_tcp.complete":
                self._sockets[key] = details["return_value"].get_extra_info("socket")

        options = {"content": body, "headers": headers, "extensions": {"trace": trace}}
        with suppress(httpx2.HTTPError), self._client.stream(method, self.url, **options) as response:
            if "mcp-session-id" in response.headers:
                self.headers["mcp-session-id"] = response.headers["mcp-session-id"]
            self.responses[key] = response
            if "event-stream" in response.headers.get("content-type", ""):
                for event in httpx2.EventSource(response, max_event_size=None):
                    self.received += [json.loads(event.data)] if event.data else []
            elif "json" in response.headers.get("content-type", ""):
                self.received.append(json.loads(response.read()))
