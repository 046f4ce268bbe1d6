"""simlayer's REST servers as processes, and a scripted upstream for them."""

import subprocess
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@contextmanager
def listening(*arguments, env=None):
    """Runs `record --rest`, `shadow --rest` or `serve --rest` on a free port. Gives the process, with its `url`."""
    command = [sys.executable, "-m", "simlayer", *map(str, arguments), "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, env=env) as process:
        try:
            said = process.stderr.readline()
            assert "http://" in said, said + process.stderr.read()
            process.url = "http://" + said.partition("http://")[2].split()[0].rstrip(";")
            yield process
        finally:
            process.terminate()
            process.out, process.err = process.communicate(timeout=60)


@contextmanager
def upstream(answer):
    """A server at `.url` that keeps each request in `.seen`, and sends the status, headers and body from `answer`."""

    class Handler(BaseHTTPRequestHandler):
        def handle_any(self):
            self.body = self.rfile.read(int(self.headers.get("content-length", 0)))
            self.origin = server.url
            server.seen.append(self)
            status, headers, body = answer(self)
            self.send_response_only(status)
            for name, value in {**headers, "Content-Length": len(body)}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(b"" if self.command == "HEAD" else body)

        do_GET = do_HEAD = do_POST = do_PUT = do_DELETE = handle_any

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url, server.seen = f"http://127.0.0.1:{server.server_port}", []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
