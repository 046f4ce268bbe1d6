"""A small REST API, and the client code that a team might have for it."""

import json
import threading
from contextlib import contextmanager
from enum import Enum
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import requests

URL = "http://tickets.invalid"  # `running` points it at the real server
tickets = []


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        number = self.path.removeprefix("/tickets").lstrip("/")
        if not number:
            self.reply(200, tickets)
        elif int(number) <= len(tickets):
            self.reply(200, tickets[int(number) - 1])
        else:
            self.reply(404, {"error": {"code": "not_found", "message": f"No ticket {number}"}})

    def do_POST(self):
        tickets.append({"id": len(tickets) + 1, **json.loads(self.rfile.read(int(self.headers["content-length"])))})
        self.reply(201, tickets[-1])

    def reply(self, status, data):
        self.send_response(status)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(body := json.dumps(data).encode())))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@contextmanager
def running():
    global URL
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        before, URL = URL, f"http://127.0.0.1:{server.server_port}"
        try:
            yield URL
        finally:
            URL = before
            server.shutdown()


class Blame(Enum):
    CALLER = "caller"
    SERVICE = "service"


class ApiError(Exception):
    def __init__(self, status: int, code: str, retry_after=None, blame: Blame | None = None):
        super().__init__(f"{status} {code}")
        self.status, self.code, self.retry_after, self.blame = status, code, retry_after, blame
        self.retryable = status == 429 or status >= 500


class NotFound(ApiError):
    pass


def call(method, path, body=None):
    try:
        response = requests.request(method, URL + path, json=body, timeout=10)
    except requests.RequestException as error:
        raise ApiError(503, "unreachable") from error
    if response.status_code == 404:
        raise NotFound(404, response.json()["error"]["code"], blame=Blame.CALLER)
    if not response.ok:
        raise ApiError(response.status_code, "failed", response.headers.get("retry-after"))
    return response.json()


def create_ticket(title: str) -> dict:
    """Open a ticket."""
    return call("POST", "/tickets", {"title": title})


def get_ticket(id: int) -> dict:
    """Look up a ticket."""
    return call("GET", f"/tickets/{id}")


def list_tickets() -> list[dict]:
    """List the tickets."""
    return call("GET", "/tickets")


def traffic(number, create, get, list_all):
    """One episode, on an empty tracker."""
    tickets.clear()
    for step in range(1 + number % 3):
        made = create(f"Ticket {number} about item {step}")
        list_all()
        get(made["id"])
        try:
            get(10 + 3 * number + step)
        except Exception as error:
            assert "404" in str(error)
