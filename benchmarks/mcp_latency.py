"""The latency that `simlayer record` adds to a tool call, beside what mcp-cassette adds, in one run.

    make tools
    .venv/bin/python benchmarks/mcp_latency.py --python python3.12

Each contender has its own server-everything (from tests/setup/programs.sh) on stdio, and both recorders run with their
defaults, redaction included. They take turns in short blocks, so that a busy machine slows them alike.
mcp-cassette needs Python 3.12; it is installed under .tools/ on the first run.
Exits with 1 if `record` adds more than a third of what mcp-cassette adds.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from serve_latency import install_peer

import simlayer

SERVER = Path(__file__).parents[1] / ".tools/mcp-npm/node_modules/@modelcontextprotocol/server-everything/dist/index.js"
TARGET = 1 / 3
BLOCK = 50
WARM_UP = 1000  # Node's compiler needs this many


class Contender:
    def __init__(self, command):
        self.process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
        )
        self.sent = 0
        self.seconds = []
        info = {"name": "benchmark", "version": "1"}
        self.ask("initialize", {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": info})
        self.process.stdin.write(b'{"jsonrpc":"2.0","method":"notifications/initialized"}\n')
        self.ask("tools/list", {})

    def ask(self, method, params):
        self.sent += 1
        line = json.dumps({"jsonrpc": "2.0", "id": self.sent, "method": method, "params": params}).encode() + b"\n"
        start = time.perf_counter()
        self.process.stdin.write(line)
        self.process.stdin.flush()
        while True:
            reply = self.process.stdout.readline()
            took = time.perf_counter() - start
            if (message := json.loads(reply)).get("id") == self.sent:
                return message["result"], took

    def echo(self, text):
        result, took = self.ask("tools/call", {"name": "echo", "arguments": {"message": text}})
        assert result["content"][0]["text"] == f"Echo: {text}"
        self.seconds.append(took)

    def close(self):
        self.process.communicate(timeout=120)


def measure(cassette, calls, size, folder):
    server, log = ["node", str(SERVER)], folder / "episodes.jsonl"
    contenders = {
        "direct": Contender(server),
        "simlayer": Contender([sys.executable, "-m", "simlayer", "record", "-o", log, "--", *server]),
        "mcp-cassette": Contender([cassette, "record", "--cassette", folder / "cassette.json", "--", *server]),
    }
    names, starts = list(contenders), range(0, WARM_UP + calls, BLOCK)
    for turn, start in enumerate(starts):
        for name in names[turn % 3 :] + names[: turn % 3]:
            for number in range(start, start + BLOCK):
                contenders[name].echo(f"hello {number} ".ljust(size, "."))
    for contender in contenders.values():
        contender.close()
    assert len(simlayer.read_episodes(log)[0].steps) == len(starts) * BLOCK
    return {name: contender.seconds[WARM_UP:] for name, contender in contenders.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--python", default="python3.12", help="a Python of 3.12 or newer, for mcp-cassette")
    parser.add_argument("--calls", type=int, default=3000)
    parser.add_argument("--size", type=int, default=16, help="characters in each message")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        seconds = measure(install_peer(options.python), options.calls, options.size, Path(folder))
    median = {name: statistics.median(times) * 1e6 for name, times in seconds.items()}
    print(f"{'':14}{'median':>8}{'added':>8}{'p95':>8}   (microseconds a call)")
    for name, times in seconds.items():
        slow = statistics.quantiles(times, n=20)[-1] * 1e6
        print(f"{name:14}{median[name]:8.0f}{median[name] - median['direct']:8.0f}{slow:8.0f}")
    ratio = (median["simlayer"] - median["direct"]) / (median["mcp-cassette"] - median["direct"])
    print(f"\nrecord adds {ratio:.2f} of what mcp-cassette adds; the target is at most {TARGET:.2f}")
    return ratio > TARGET


if __name__ == "__main__":
    sys.exit(main())
