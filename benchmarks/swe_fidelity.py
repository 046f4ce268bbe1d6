"""How well SWE worlds predict: on other agents' logs, and on held-out episodes of the real recorder.

python benchmarks/swe_fidelity.py DATA [--episodes N] [--misses]

DATA holds the folders `atif` and `swe-agent`. Each log is followed step by step in a world with no files, no
recordings and no model, so all that it knows is what the episode has shown.
"""

import argparse
import re
import tempfile
from collections import Counter
from pathlib import Path
from random import Random

from swe_selection import chosen_in_atif, chosen_in_swe_agent, visible

import simlayer
from simlayer.core.records import Episode, Step
from simlayer.domains.swe.explore_policy import random_action
from simlayer.domains.swe.starter import example_state
from simlayer.formats.importer import import_logs
from simlayer.learn.learner import learn_folder
from simlayer.runtime.replay import replay
from simlayer.storage.episode_file import read_episodes, write_episodes


def followed(world, episode):
    """Each step with the prediction that was made for it."""
    return ((each.step, each.prediction) for each in replay(world, episode))


def on_logs(logs, choose, folder, show_misses=False):
    """The chosen steps that were right, all chosen steps, and the other steps that were sure and wrong."""
    (folder / "empty").mkdir(exist_ok=True)
    (folder / "empty" / "world.yaml").write_text("format: 1\ndomain: swe\n")
    import_logs(logs, folder / "logs.jsonl", force=True)
    world, counts = simlayer.load(folder / "empty"), Counter()
    for episode in read_episodes(folder / "logs.jsonl"):
        chosen = set(choose(episode.steps))
        for number, (step, predicted) in enumerate(followed(world, episode)):
            right = visible(predicted.text) == visible(step.observation)
            groups = ["all", *["chosen"] * (number in chosen), *["sure"] * (predicted.confidence == 1)]
            counts.update([*groups, *(f"{group} right" for group in groups if right)])
            if show_misses and not right and len(groups) > 1:
                print(episode.id, number, groups, step.action.key[:200], sep=" | ")
                print(f"  real {visible(step.observation)[:300]!r}\n  ours {predicted.text[:300]!r}")
    return counts


def recorded(seed, length=20):
    random, episode = Random(seed), Episode(id=str(seed), domain="swe", state=example_state(), steps=[])
    with simlayer.launch("swe", state=episode.state) as real:
        for _ in range(length):
            action = random_action(random, episode)
            episode.steps.append(Step.of(action, real.step(action.tool, action.arguments)))
    return episode


def on_recorder(count, folder, show_misses):
    """The first three quarters of the seeds are learned from, and the rest predicted."""
    episodes, counts = [recorded(seed) for seed in range(count)], Counter()
    write_episodes(folder / "train.jsonl", episodes[: count * 3 // 4])
    learn_folder([folder / "train.jsonl"], folder / "learned")
    world = simlayer.load(folder / "learned")
    for episode in episodes[count * 3 // 4 :]:
        for step, predicted in followed(world, episode):
            command = step.arguments.get("command")
            kind = "file tools" if command is None else "Python runs" if "python" in command else "other commands"
            real, ours = (re.sub(r" in \d+\.\d+s", "", text) for text in (step.observation, predicted.text))
            right = (real, step.is_error) == (ours, predicted.is_error)
            groups = ["all", kind, f"{kind}, by {predicted.source}"]
            counts.update([*groups, *(f"{group} right" for group in groups if right)])
            if show_misses and not right and predicted.source != "guess":
                print(f"{episode.id} | {step.action.key[:200]}\n  real {real[:300]!r}\n  ours {ours[:300]!r}")
    return counts


def report(title, counts):
    print(title)
    for group in sorted(name for name in counts if not name.endswith(" right")):
        right = counts[f"{group} right"]
        print(f"  {group:32}{right:5} of {counts[group]:<5}{right / counts[group]:7.1%}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--episodes", type=int, default=80, help="how many to record; 0 leaves the recorder out")
    parser.add_argument("--misses", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        for logs, pattern, choose in (("atif", "*.json", chosen_in_atif), ("swe-agent", "*.traj", chosen_in_swe_agent)):
            report(logs, on_logs(sorted((options.data / logs).rglob(pattern)), choose, Path(name), options.misses))
        if options.episodes:
            report("the real recorder, held out", on_recorder(options.episodes, Path(name), options.misses))


if __name__ == "__main__":
    main()
