"""How long `serve --rest` takes to answer, beside Prism's static mock of the same API.

    make tools
    .venv/bin/python benchmarks/rest_latency.py

The world is learned from a real Gitea, and keeps state. Prism serves Gitea's own spec, cut down to the routes that are
timed, which is its best case. One client times each round trip on a kept-alive connection, and takes the servers in
turn, a block of requests each. Prism is installed under .tools/ on the first run. Exits 1 if it is faster.
"""

import http.client
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT / "tests/helpers"))

from rest_fidelity import record  # noqa: E402
from rest_programs import listening  # noqa: E402
from rest_servers import free_port, running, running_gitea  # noqa: E402

from simlayer.learn.learner import learn_folder  # noqa: E402

PEER = "@stoplight/prism-cli@5.14.2"
ISSUES = "/repos/tester/site/issues"
REQUESTS = {
    "read": ("GET", f"{ISSUES}/1", None),
    "list": ("GET", f"{ISSUES}?state=all&limit=3&page=1", None),
    "create": ("POST", ISSUES, json.dumps({"title": "amber birch", "body": "cedar delta"})),
}
HEADERS = {"Authorization": "token none", "Content-Type": "application/json"}
BLOCK, ROUNDS = 25, 12


def prism(spec, folder, port):
    home = ROOT / ".tools" / "prism"
    if not (program := home / "node_modules/.bin/prism").exists():
        subprocess.run(["npm", "install", "--silent", "--ignore-scripts", "--prefix", home, PEER], check=True)
    routes = ("/repos/{owner}/{repo}/issues", "/repos/{owner}/{repo}/issues/{index}")
    (folder / "spec.json").write_text(json.dumps(spec | {"paths": {path: spec["paths"][path] for path in routes}}))
    command = [program, "mock", "spec.json", "--port", str(port), "--multiprocess=false", "--verboseLevel", "silent"]
    return running(command, port, folder)


def seconds(connection, method, path, body):
    start = time.perf_counter()
    connection.request(method, path, body, HEADERS)
    response = connection.getresponse()
    text = response.read()
    assert response.status in (200, 201) and b'"title"' in text, text
    return time.perf_counter() - start


def main():
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        with running_gitea(folder) as api, api.client() as client:
            spec, episodes = client.get(api.spec).json(), record("gitea", api, folder / "e.jsonl", range(16))
        learn_folder([episodes], folder / "world")
        with listening("serve", folder / "world", "--rest") as ours, prism(spec, folder, free_port()) as theirs:
            connections = [http.client.HTTPConnection(url.removeprefix("http://")) for url in (ours.url, theirs)]
            print(f"{'median, ms':10} {'simlayer':>9} {'Prism':>7} {'ratio':>6}")
            ratios = []
            for name, request in REQUESTS.items():
                times = [[], []]
                for _ in range(ROUNDS):
                    for connection, taken in zip(connections, times, strict=True):
                        taken += [seconds(connection, *request) for _ in range(BLOCK)]
                own, peer = (1000 * statistics.median(taken[2 * BLOCK :]) for taken in times)  # once both are warm
                ratios.append(own / peer)
                print(f"{name:10} {own:9.2f} {peer:7.2f} {own / peer:6.2f}")
    sys.exit(max(ratios) > 1)


if __name__ == "__main__":
    main()
