"""How much faster `simlayer bench infer` is by default than with `--concurrency 1`.

python benchmarks/bench_concurrency.py [--rows 640] [--latency 0.1]

Times are of the whole command by the clock, start-up included. The server runs in this process, and waits `latency`
seconds before each answer. A row has eight turns and about 9 kB.
"""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

TURNS = 8


class Server(ThreadingHTTPServer):
    request_queue_size = 128
    latency = 0.0


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["messages"][-1]["content"]
        time.sleep(self.server.latency)
        body = json.dumps({"choices": [{"message": {"content": asked}, "finish_reason": "stop"}]}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


def row(number):
    prompts = [f"### Turn {turn + 1}\n**Action:**\n```\ncat {number}-{turn}.txt\n```" for turn in range(TURNS)]
    responses = ["**Environment Observation:**\n" + "some text " * 80] * TURNS
    fields = {"task": "terminal", "id": number, "system_str": "You are a terminal. " * 100, "turn_idx": TURNS}
    return fields | {"prompt": prompts, "response": responses}


def timed(data, output, server, *options):
    """Seconds by the clock, and of the command's processor time."""
    url = f"http://127.0.0.1:{server.server_port}/v1"
    command = [sys.executable, "-m", "simlayer", "bench", "infer", "--data-dir", data, "--output-dir", output]
    used, start = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]), time.perf_counter()
    subprocess.run([*command, "--model-name", "m", "--model-base-url", url, *options], check=True, stdout=sys.stderr)
    seconds = time.perf_counter() - start
    rows = list(map(json.loads, (output / "predictions.jsonl").read_bytes().splitlines()))
    assert [each["gen"] for each in rows] == [row(n)["prompt"][-1] for n in range(len(data.read_bytes().splitlines()))]
    return seconds, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - used


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rows", type=int, default=640)
    parser.add_argument("--latency", type=float, default=0.1)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name, Server(("127.0.0.1", 0), Handler) as server:
        server.latency, folder = options.latency, Path(name)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        data = folder / "terminal_test.jsonl"
        data.write_text("".join(json.dumps(row(number)) + "\n" for number in range(options.rows)))
        together = timed(data, folder / "default", server)
        serial = timed(data, folder / "serial", server, "--concurrency", "1")
        server.shutdown()
    for label, (seconds, processor) in (("default", together), ("--concurrency 1", serial)):
        print(f"{label:16} {seconds:7.2f} s ({processor:.2f} s of processor time)")
    print(f"{options.rows} rows: {serial[0] / together[0]:.1f} times as fast")


if __name__ == "__main__":
    main()
