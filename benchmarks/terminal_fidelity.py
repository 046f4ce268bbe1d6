"""The fidelity of a learned terminal world, with no language model.

    python benchmarks/terminal_fidelity.py [--tuning] [--keystrokes]

It records the explorer in real bash, in the project of `new terminal`, learns from some episodes and scores others.
The commands include Python, gcc, git and make, which the virtual shell cannot run. Look at misses only with --tuning,
which scores other seeds than the reported ones.
"""

import argparse
import tempfile
from pathlib import Path
from random import Random

import simlayer
from simlayer.core.records import Action, Episode, Step
from simlayer.domains.starter import StarterOptions
from simlayer.domains.terminal.explore_policy import random_action
from simlayer.domains.terminal.starter import starter
from simlayer.fidelity.score.scoring import score
from simlayer.learn.learner import learn_folder

TRAINING, TUNING, HELD_OUT = range(60), range(500, 530), range(1000, 1040)
STEPS = 25


def recorded(seed, keystrokes=False):
    random, steps = Random(seed), []
    with simlayer.launch("terminal", state=starter(StarterOptions()).state) as real:
        episode = Episode(id=str(seed), domain="terminal", tools=list(real.tools), steps=steps, **real.episode_fields)
        for _ in range(STEPS):
            action = random_action(random, episode)
            if keystrokes:
                action = Action("keystrokes", {"keystrokes": action.arguments["command"] + "\n", "duration": 30})
            steps.append(Step.of(action, real.step(action.tool, action.arguments)))
    return episode


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tuning", action="store_true")
    parser.add_argument("--keystrokes", action="store_true", help="type the scored commands, and compare whole screens")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        simlayer.write_episodes(Path(folder, "train.jsonl"), map(recorded, TRAINING))
        learn_folder([Path(folder, "train.jsonl")], Path(folder, "world"))
        episodes = [recorded(seed, options.keystrokes) for seed in (TUNING if options.tuning else HELD_OUT)]
        result = score(simlayer.load(Path(folder, "world")), episodes, misses=20 if options.tuning else 0)
    print(f"{result.steps} steps; stateless baseline {result.baseline.exact:.1%} exact")
    for name, mode in (("next step", result.next_step), ("free run", result.free_run)):
        print(f"{name}: {mode.exact:.1%} exact, calibration error {mode.calibration_error:.3f}")
        for source, part in mode.sources.items():
            print(f"  {source}: {part.steps} steps, {part.exact:.1%} exact")
        for miss in mode.misses:
            print(f"  {miss}")


if __name__ == "__main__":
    main()
