"""Every figure of speed and memory in docs/results.md, one benchmark after another.

    python benchmarks/speed.py SPLITS [NAME...] [--python python3.12]

It needs `make tools`, and an idle machine. With names, only those run. Exits 1 if any failed or missed its target.
"""

import argparse
import subprocess
import sys
from pathlib import Path

# By name: its script and arguments.
BENCHMARKS = {
    "learn": "learned_worlds {splits}",
    "faults": "fault_overhead",
    "record": "mcp_latency --python {python}",
    "record-large": "mcp_latency --python {python} --size 10000 --calls 500",
    "serve": "serve_latency --python {python}",
    "search": "search_speed",
    "invent": "invented_worlds --count 1000 --solve 36 --seed 2026",
    "variants": "variants {splits}",
    "rollouts": "rollouts {splits}",
    "long-episodes": "long_episodes {splits}",
    "python-tools": "python_tools",
    "bench": "bench_concurrency",
    "large-import": "large_inputs import",
    "long-serve": "large_inputs serve",
    "large-view": "large_inputs view",
    "local-model": "local_path {splits}/memory",
}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("splits", type=Path)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(BENCHMARKS))
    parser.add_argument("--python", default="python3.12", help="for the peer, mcp-cassette")
    options, failed = parser.parse_args(), []
    if unknown := [name for name in options.names if name not in BENCHMARKS]:
        parser.error(f"no benchmark is called {unknown[0]}; choose from {', '.join(BENCHMARKS)}")
    for name in options.names or BENCHMARKS:
        script, *arguments = (word.format(**vars(options)) for word in BENCHMARKS[name].split())
        print(f"\n== {name}", flush=True)
        if subprocess.run(
            [sys.executable, Path(__file__).with_name(f"{script}.py"), *arguments], check=False
        ).returncode:
            failed.append(name)
    sys.exit(f"failed: {', '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main()
