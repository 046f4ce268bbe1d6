"""How often a simulated verdict is the real server's: `simlayer test --confirm` on `server-memory` and on Kinto.

    make tools      # it also needs curl
    .venv/bin/python benchmarks/agreement [--agents hasty careful model] [--seeds 3 4] [--work FOLDER]

Each world is learned from 40 episodes with no model. An agent plays ten tasks on each server, clean and under three
faults. The `--reset` command dumps the server's data before it empties it, so each real verdict is checked against a
look at that data which owes nothing to simlayer.

Each finished part is saved in `--results`, and is not made again: delete that file to start anew. The model's answers
are cached too. Exits 1 if a target is missed.
"""

import argparse
import json
import os
import shlex
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from shutil import copytree

import servers
import tasks

HERE = Path(__file__).resolve().parent
MODEL = "ibm-granite/granite-4.0-350m"
AGENTS = {
    "hasty": ["--agent", f"{HERE / 'agents.py'}:hasty", "--jobs", "1"],
    "careful": ["--agent", f"{HERE / 'agents.py'}:careful", "--jobs", "1"],
    "model": ["--agent-model", MODEL, "--jobs", "10", "--max-calls", "8", "--timeout", "3600"],
}
FAULTS = {"memory": "timeout,lost_reply,paginate", "kinto": "timeout,lost_reply,rate_limit"}
LEAST_AGREEMENT, MOST_FALSE_PASSES = 0.95, 0.02


def simlayer(*arguments, **options):
    env = os.environ | {"SIMLAYER_MODEL_MAX_TOKENS": "300"}
    return subprocess.run([sys.executable, "-m", "simlayer", *map(str, arguments)], env=env, check=False, **options)


def learned_world(server, work):
    if not (world := work / server / "world").exists():
        world.parent.mkdir(parents=True, exist_ok=True)
        recordings = getattr(servers, f"{server}_recordings")(world.parent)
        simlayer("learn", recordings, "-o", world, stdout=sys.stderr).check_returncode()
    return world


def verdicts(server, agent, seed, work):
    """A row for each run of one agent on five tasks. The world is a copy, so that it learns from no disagreement."""
    chosen = {task.spec["id"]: task for task in getattr(tasks, f"{server}_tasks")(seed)}
    learned = learned_world(server, work)
    folder = Path(tempfile.mkdtemp(prefix=f"{agent}-{seed}-", dir=learned.parent))
    world, dumps = copytree(learned, folder / "world"), folder / "dumps"
    (world / "tasks.jsonl").write_text("".join(json.dumps(task.spec) + "\n" for task in chosen.values()))
    with getattr(servers, server)(folder) as real:
        dump = f"({real.dump}) >> {shlex.quote(str(dumps))}"
        options = [*AGENTS[agent], *(word for name in chosen for word in ("--task", name)), "--faults", FAULTS[server]]
        options += ["--seed", seed, "--seeds", 1, "--trials", 0, "--min", 0, "-o", folder / "report"]
        if (server, agent) == ("kinto", "model"):  # learned routes have no descriptions
            options += ["--agent-system", HERE / "kinto_system.txt"]
        options += ["--confirm", "--allow", "*", "--reset", f"{dump} && {real.wipe}", *real.options]
        simlayer("test", world, *options, stdout=sys.stderr)
        subprocess.run(dump, shell=True, check=True)
    report = json.loads((folder / "report/report.json").read_text())
    for pair, line in zip(report["confirmation"]["runs"], dumps.read_text().splitlines()[1:], strict=True):
        real, task = pair["real"] or {}, chosen[pair["task"]]
        holds_the_right_data = servers.data_in(line) == servers.rows_of(task.holds)
        passed = real.get("end") == "finished" and tasks.passes(task, real["answer"], holds_the_right_data)
        yield {name: pair[name] for name in ("task", "condition", "simulated", "agreement")} | {
            "real": real.get("status"),
            "direct": "passed" if passed else "failed",
            "faulted": bool(real.get("fired")),
            "note": (pair["began"] or {}).get("detail", pair["reason"]),
        }


def print_table(results):
    groups = {}
    for part, rows in results.items():
        server, agent, _ = part.split()
        groups.setdefault((server, agent), []).extend(rows)
    groups["all", ""] = everything = [row for rows in results.values() for row in rows]
    print("| Server | Agent | Runs | With a fault | Pass, simulated | Pass, real | Both pass | Both fail ", end="")
    print("| False pass | False fail | Not compared | Agree |\n" + "|---" * 12 + "|")
    for names, rows in groups.items():
        counts = Counter(row["agreement"] for row in rows)
        table = [counts[name] for name in ("both_passed", "both_failed", "false_pass", "false_fail")]
        rates = [f"{sum(row[side] == 'passed' for row in rows) / len(rows):.0%}" for side in ("simulated", "real")]
        faulted, agreement = sum(row["faulted"] for row in rows), sum(table[:2]) / len(rows)
        cells = [*names, len(rows), faulted, *rates, *table, len(rows) - sum(table), f"{agreement:.1%}"]
        print(f"| {' | '.join(map(str, cells))} |")
    judged = [row for row in everything if row["real"] in ("passed", "failed")]
    wrong = sum(row["real"] != row["direct"] for row in judged)
    print(f"\nOf {len(judged)} real verdicts, {wrong} differ from the direct look at the server's data.")
    return agreement >= LEAST_AGREEMENT and counts["false_pass"] < MOST_FALSE_PASSES * len(everything) and not wrong


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--servers", nargs="+", default=["memory", "kinto"], choices=["memory", "kinto"])
    parser.add_argument("--agents", nargs="+", default=list(AGENTS), choices=list(AGENTS))
    parser.add_argument("--seeds", nargs="+", type=int, default=[3, 4], help="0 to 2 were used in development")
    parser.add_argument("--results", type=Path, default=HERE / "results.json")
    parser.add_argument("--work", type=Path, help="where to keep the worlds and the reports")
    options = parser.parse_args()
    results = json.loads(options.results.read_text()) if options.results.exists() else {}
    with tempfile.TemporaryDirectory() as scratch:
        for server in options.servers:
            for agent in options.agents:
                for seed in options.seeds:
                    if (part := f"{server} {agent} {seed}") not in results:
                        results[part] = list(verdicts(server, agent, seed, (options.work or Path(scratch)).resolve()))
                        lines = (
                            json.dumps(dict(sorted(results.items()))).replace("}, {", "},\n{").replace("], ", "],\n")
                        )
                        options.results.write_text(lines + "\n")
    sys.exit(not print_table(results))


if __name__ == "__main__":
    main()
