"""An OpenAI-compatible server that says what a test tells it to. Import the fixtures into a test module."""

import json
import os
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest


def says(text, finish="stop", **message):
    choice = {"index": 0, "finish_reason": finish, "message": {"role": "assistant", "content": text, **message}}
    usage = {"prompt_tokens": 11, "completion_tokens": 5, "prompt_tokens_details": {"cached_tokens": 3}}
    return 200, {"choices": [choice], "usage": usage}, {}


def fails(status, message, **headers):
    return status, {"error": {"message": message}}, {name.replace("_", "-"): v for name, v in headers.items()}


def observes(text, patch=None, more=""):
    patch = "" if patch is None else f"<state_patch>{json.dumps(patch)}</state_patch>"
    return f"<predicted_observation>{text}</predicted_observation>{patch}{more}"


def answers(observation, is_error=False, **fields):
    return json.dumps({"observation": observation, "is_error": is_error, **fields})


class Scripted(ThreadingHTTPServer):
    """Each request takes the next of `replies`, and the last one stays. A reply may be a function of the request."""

    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.replies, self.requests, self.headers, self.times = [], [], [], []
        self.listing, self.listing_headers = {"id": "m"}, []
        self.paths = []
        self.lock = threading.Lock()

    def will(self, *replies):
        self.replies = list(replies)

    def last_turn(self, index=-1):
        return self.requests[index]["messages"][-1]["content"]

    def handle_error(self, *_):
        """Some tests hang up on purpose."""


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        listing = self.server.listing
        self.server.listing_headers.append(self.headers)
        self.send(*((200, {"data": [listing]}, {}) if listing else fails(503, "down")))

    def do_POST(self):
        server, request = self.server, json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        with server.lock:
            server.requests.append(request)
            server.paths.append(self.path)
            server.headers.append(self.headers)
            server.times.append(time.monotonic())
            reply = server.replies.pop(0) if len(server.replies) > 1 else server.replies[0]
        reply = reply(request) if callable(reply) else reply
        if reply is not None:  # else the connection drops
            self.send(*(says(reply) if isinstance(reply, str) else reply))

    def send(self, status, body, headers):
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", "Content-Length": len(data), **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def own_settings(monkeypatch, tmp_path):
    """Keep the developer's key, settings and cache out of a test."""
    for name in list(os.environ):
        if name.startswith(("SIMLAYER_", "OPENAI_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("SIMLAYER_CACHE_DIR", str(tmp_path / "cache"))


@pytest.fixture
def server():
    with Scripted() as scripted:
        threading.Thread(target=scripted.serve_forever, args=(0.01,), daemon=True).start()
        yield scripted
        scripted.shutdown()
