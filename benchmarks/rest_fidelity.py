"""Held-out `match` of worlds learned from three real REST servers, each recorded on one back end that is never reset.

    make tools
    .venv/bin/python benchmarks/rest_fidelity.py

Seeded traffic goes through `record --rest`: 40 episodes to learn from, then 20 to score on. The status, the headers
that matter and the body must all be right. Exits 1 if a target is missed.
"""

import argparse
import sys
import tempfile
from pathlib import Path
from random import Random

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT / "tests/helpers"))

import rest_servers  # noqa: E402
import rest_traffic  # noqa: E402
from rest_programs import listening  # noqa: E402

import simlayer  # noqa: E402
from simlayer.fidelity.score.scoring import read_real_episodes, score  # noqa: E402
from simlayer.learn.learner import learn_folder  # noqa: E402

TARGETS = {"json_server": 0.85, "kinto": 0.85, "gitea": 0.75}


def record(name, api, file, seeds):
    with listening("record", "--rest", api.url, "-o", file) as proxy:
        for seed in seeds:
            with api.client(proxy.url, f"e{seed}") as client:
                getattr(rest_traffic, name)(client, Random(seed))
    return file


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("servers", nargs="*", default=list(TARGETS), help=", ".join(TARGETS))
    parser.add_argument("--seed", type=int, default=1000)
    options, missed = parser.parse_args(), False
    print(f"{'server':12} {'steps':>6} {'next step':>10} {'free run':>9} {'stateless':>10} {'target':>7}")
    for name in options.servers:
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            with getattr(rest_servers, f"running_{name}")(folder) as api:
                train = record(name, api, folder / "train.jsonl", range(options.seed, options.seed + 40))
                test = record(name, api, folder / "test.jsonl", range(options.seed + 40, options.seed + 60))
            learn_folder([train], folder / "world")
            found = score(simlayer.load(folder / "world"), read_real_episodes([test]))
        shares = found.next_step.match, found.free_run.match, found.baseline.match, TARGETS[name]
        print("{:12} {:6} {:10.1%} {:9.1%} {:10.1%} {:7.0%}".format(name, found.steps, *shares), flush=True)
        missed |= found.free_run.match < TARGETS[name]
    sys.exit(missed)


if __name__ == "__main__":
    main()
