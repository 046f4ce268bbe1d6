"""How long `simlayer serve` takes to answer, beside mcp-cassette's replay of the same calls.

    make tools
    .venv/bin/python benchmarks/serve_latency.py --python python3.12

Both record the same `echo` calls from server-everything, and then serve them over stdio. One client times each round
trip, and takes the servers in turn, a block of calls each, so that a change in the machine's load falls on all alike.
mcp-cassette needs Python 3.12; it is installed under .tools/ on the first run. Exits 1 if the target is missed.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT / "tests/helpers"))

import mcp_programs  # noqa: E402
from serving import HELLO, SIMLAYER, Stdio, text  # noqa: E402

PEER = "mcp-cassette==0.4.*"
TARGET = 0.5
BLOCK = 50


def install_peer(python):
    home = ROOT / ".tools" / "mcp-cassette"
    if not (home / "bin" / "mcp-cassette").exists():
        subprocess.run([python, "-m", "venv", "--clear", home], check=True)
        subprocess.run([home / "bin" / "pip", "install", "--quiet", PEER], check=True)
    return home / "bin" / "mcp-cassette"


def greeted(*command):
    server = Stdio(*command)
    server.ask({"jsonrpc": "2.0", "id": "hello", "method": "initialize", "params": HELLO})
    server.send({"jsonrpc": "2.0", "method": "notifications/initialized"})
    server.ask({"jsonrpc": "2.0", "id": "list", "method": "tools/list"})
    return server


def echo(server, number):
    """The microseconds from writing a request to having read its reply."""
    params = {"name": "echo", "arguments": {"message": f"message {number}"}}
    line = json.dumps({"jsonrpc": "2.0", "id": number, "method": "tools/call", "params": params}).encode()
    start = time.perf_counter()
    server.send(line)
    while b'"result"' not in (reply := server.process.stdout.readline()):
        if not reply or b'"error"' in reply:
            sys.exit(f"{server.process.args} did not answer: {reply}")
    elapsed = time.perf_counter() - start
    if text(json.loads(reply)) != f"Echo: message {number}":
        sys.exit(f"{server.process.args} gave a wrong reply: {reply}")
    return elapsed * 1e6


def record(calls, *recorder):
    with greeted(*recorder, "--", *mcp_programs.everything()) as server:
        for number in range(calls):
            echo(server, number)
        server.finish()


def measure(commands, calls, rounds):
    times = {name: [] for name in commands}
    for done in range(rounds):
        print(f"round {done + 1} of {rounds}", file=sys.stderr)
        with ExitStack() as stack:
            servers = {name: stack.enter_context(greeted(*command)) for name, command in commands.items()}
            for first in range(0, calls, BLOCK):
                for name, server in servers.items():
                    times[name] += [echo(server, number) for number in range(first, min(first + BLOCK, calls))]
    return times


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--python", default="python3.12", help="a Python of 3.12 or newer, for mcp-cassette")
    parser.add_argument("--calls", type=int, default=300, help="different calls in the recording")
    parser.add_argument("--rounds", type=int, default=10, help="how often the servers are started and asked them all")
    options = parser.parse_args()
    peer = install_peer(options.python)
    with tempfile.TemporaryDirectory() as folder:
        cassette, episodes, world = (Path(folder) / name for name in ("cassette.json", "episodes.jsonl", "world"))
        record(options.calls, peer, "record", "--cassette", cassette)
        record(options.calls, *SIMLAYER, "record", "-o", episodes)
        subprocess.run([*SIMLAYER, "learn", episodes, "-o", world], check=True, stdout=subprocess.DEVNULL)
        serve = [*SIMLAYER, "serve", world, "--strict"]
        commands = {
            "mcp-cassette serve": [peer, "serve", cassette],
            "simlayer serve": serve,
            "  from recordings alone": [*serve, "--answer-with", "recording"],
            "  as one of several entries": [*serve, "--episode", "shared"],
            "the real server": mcp_programs.everything(),
        }
        times = measure(commands, options.calls, options.rounds)
    medians = {name: statistics.median(values) for name, values in times.items()}
    print(f"{'':28}{'median µs':>10}{'p95 µs':>10}{'ratio':>8}")
    for name, values in times.items():
        ratio = medians[name] / medians["mcp-cassette serve"]
        print(f"{name:28}{medians[name]:10.0f}{statistics.quantiles(values, n=20)[-1]:10.0f}{ratio:8.2f}")
    return medians["simlayer serve"] / medians["mcp-cassette serve"] > TARGET


if __name__ == "__main__":
    sys.exit(main())
