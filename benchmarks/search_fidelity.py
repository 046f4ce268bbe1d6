"""Fidelity of a world learned from a ReAct log, on questions that it has not seen.

python benchmarks/search_fidelity.py LOG

Questions repeat in the log, so a quarter of them are held out, by a hash of their text, with all their episodes.
"""

import argparse
import hashlib
import tempfile
from pathlib import Path

import simlayer
from simlayer.cli.commands.score import print_summary
from simlayer.fidelity.score.scoring import read_real_episodes, score
from simlayer.formats.importer import import_logs
from simlayer.learn.learner import learn_folder


def is_held_out(episode):
    return hashlib.sha256(episode.task.encode()).digest()[0] % 4 == 0


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("log", type=Path)
    log = parser.parse_args().log
    with tempfile.TemporaryDirectory() as scratch:
        everything, train, test, folder = (Path(scratch, name) for name in ("all", "train", "test", "world"))
        import_logs([log], everything)
        episodes = simlayer.read_episodes(everything)
        simlayer.write_episodes(train, [episode for episode in episodes if not is_held_out(episode)])
        simlayer.write_episodes(test, [episode for episode in episodes if is_held_out(episode)])
        learn_folder([train], folder)
        for name, path in (("Held-out questions", test), ("Recorded questions", train)):
            print(f"\n{name}: {len({episode.task for episode in simlayer.read_episodes(path)})}\n")
            print_summary(score(simlayer.load(folder), read_real_episodes([path])))


if __name__ == "__main__":
    main()
