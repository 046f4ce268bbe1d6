"""Time and memory on large inputs, each beside the same on a small one. It needs Linux.

python benchmarks/large_inputs.py import [--megabytes 1000]
python benchmarks/large_inputs.py serve [--steps 1000000]
python benchmarks/large_inputs.py view [--steps 100000]
"""

import argparse
import itertools
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from urllib.request import urlopen

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests/helpers"))
from serving import HELLO, SIMLAYER, Stdio, call, request, text
from support import KEY_VALUE, make_world, write_lines

TIMED_OUT = "Request timed out after 30 seconds"
REPLY = "".join(f"{n:4}\tdef step_{n}(order): return total(order.items) * {n}  # é\n" for n in range(30))


def chat(n):
    made = {"id": f"c{n}", "function": {"name": "read", "arguments": json.dumps({"path": f"{n}.py"})}}
    return [{"role": "assistant", "tool_calls": [made]}, {"role": "tool", "tool_call_id": f"c{n}", "content": REPLY}]


def session(n):
    blocks = (
        {"type": "tool_use", "id": f"c{n}", "name": "Read", "input": {}},
        {"type": "tool_result", "tool_use_id": f"c{n}", "content": REPLY},
    )
    for role, block in zip(("assistant", "user"), blocks, strict=True):
        yield {"type": role, "uuid": f"{role}{n}", "sessionId": "s", "message": {"role": role, "content": [block]}}


def span(n):
    known = {"gen_ai.tool.call.arguments": "{}", "gen_ai.tool.call.result": REPLY}
    listed = [{"key": key, "value": {"stringValue": value}} for key, value in known.items()]
    spans = [{"traceId": f"t{n // 20}", "spanId": f"s{n}", "name": "execute_tool read", "attributes": listed}]
    return {"scopeSpans": [{"spans": spans}]}


# What a log starts with, has between records, and ends with; and the records for one step.
LOGS = {
    "chat completions, an array on one line": ("[", ",", "]", lambda n: [{"messages": chat(n)}]),
    "one session of Claude Code": ("", "\n", "\n", session),
    "OTLP, one object": ('{"resourceSpans": [', ",", "]}", lambda n: [span(n)]),
}


def write_log(path, shape, megabytes):
    start, between, end, records = shape
    with path.open("w") as file:
        size, steps = file.write(start), 0
        while size < megabytes * 10**6:
            size += file.write(between * (steps > 0) + between.join(map(json.dumps, records(steps))))
            steps += 1
        file.write(end)
    return steps


def importing(folder, options):
    for (name, shape), megabytes in itertools.product(LOGS.items(), (options.megabytes / 20, options.megabytes)):
        steps = write_log(folder / "log", shape, megabytes)
        process = subprocess.Popen(
            [*SIMLAYER, "import", folder / "log", "-o", folder / "out", "--force", "--json"],
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )
        assert json.load(process.stdout)["steps"] == steps
        used = os.wait4(process.pid, 0)[2]
        seconds = used.ru_utime + used.ru_stime
        print(f"{name}: {megabytes:,.0f} MB in {seconds:.0f} s of CPU, with {used.ru_maxrss / 1000:.0f} MB")


def serving(folder, options):
    """One episode of writes and reads, with a log and faults. Requests go a hundred at a time."""
    world = make_world(folder / "world", KEY_VALUE + "faults: [{kind: lost_reply, rate: 0.01}]\n")
    with Stdio(*SIMLAYER, "serve", world, "--log", folder / "log") as server:
        server.ask(request("initialize", HELLO))
        for done in range(100, options.steps + 1, 100):
            for n in range(50):
                server.send(call("set", key=f"k{n}", value=f"v{done}"))
                server.send(call("get", key=f"k{n}"))
            assert {text(server.receive()) for _ in range(100)} <= {"OK", f"v{done}", TIMED_OUT}
            if done % (options.steps // 10) == 0:
                peak = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{server.process.pid}/status").read_text())
                print(f"{done:,} steps: at most {int(peak[1]) / 1000:.0f} MB so far", flush=True)


def viewing(folder, options):
    world = make_world(folder / "world", KEY_VALUE)
    for count in (options.steps // 100, options.steps):
        steps = [
            {"tool": "set", "arguments": {"key": f"k{n % 50}", "value": REPLY[: n % 400]}, "observation": "OK"}
            for n in range(count)
        ]
        parts = [steps[: count // 2], *(steps[at : at + 20] for at in range(count // 2, count, 20))]
        write_lines(
            folder / "log",
            ({"format": 1, "id": f"e{n}", "domain": "mcp", "steps": part} for n, part in enumerate(parts)),
        )
        pages = {
            "the first page": "0",
            "the last page of the list": f"0?from={count}",
            "a search": "0?q=step_5",
            "an episode with predictions": "0/episodes/1",
            "the end of an episode that has half the steps": f"0/episodes/0?from={count}",
            "the page before that": f"0/episodes/0?from={count // 2 - 50}",
            "fidelity": "0/fidelity/1",
        }
        with subprocess.Popen([*SIMLAYER, "view", folder / "log", world], stdout=subprocess.PIPE, text=True) as process:
            try:
                url = process.stdout.readline().split()[1]
                for name, path in pages.items():
                    began = time.perf_counter()
                    urlopen(url + path).read()
                    print(f"{count:,} steps, {name}: {1000 * (time.perf_counter() - began):,.0f} ms")
            finally:
                process.terminate()


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("what", choices=["import", "serve", "view"])
    parser.add_argument("--megabytes", type=float, default=1000)
    parser.add_argument("--steps", type=int)
    options = parser.parse_args()
    options.steps = options.steps or (10**6 if options.what == "serve" else 10**5)
    with tempfile.TemporaryDirectory() as folder:
        {"import": importing, "serve": serving, "view": viewing}[options.what](Path(folder), options)


if __name__ == "__main__":
    main()
