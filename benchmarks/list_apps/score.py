"""How often a world ends a free run with the real app's list.

    python benchmarks/list_apps/score.py APP TRAIN TEST [--tools TOOLS.py]

The world is learned from TRAIN with no model. The lists are read from the two last screens by `users.APP_list`, which
the world never sees. Another episode's data is a text that only an episode of TRAIN typed.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import users

import simlayer
from simlayer.domains.gui.replies import split
from simlayer.domains.gui.rewrite import mentions
from simlayer.runtime.replay import replay


def typed(episodes):
    return {step.arguments["value"] for episode in episodes for step in episode.steps if step.tool == "fill"} - {""}


def last_screen(texts):
    return next(screen for text in reversed(texts) if (screen := split(text)[1]))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("app", "train", "test", "--tools"):
        parser.add_argument(name)
    options = parser.parse_args()
    list_on, learned = getattr(users, f"{options.app}_list"), typed(simlayer.read_episodes(options.train))
    episodes, right, steps, foreign = list(simlayer.read_episodes(options.test)), 0, [], 0
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "world")
        command = [sys.executable, "-m", "simlayer", "learn", options.train, "-o", folder]
        subprocess.run(command, check=True, capture_output=True)
        if options.tools:
            shutil.copy(options.tools, folder / "tools.py")
        world = simlayer.load(folder, allow_code=True)
        for episode in episodes:
            run = list(replay(world, episode, "free-run"))
            own, real = ([each.prediction.text for each in run], [step.observation for step in episode.steps])
            right += list_on(last_screen(own)) == list_on(last_screen(real))
            others = [text for text in learned - typed([episode]) if not any(mentions(each, text) for each in real)]
            foreign += sum(
                each.prediction.confidence >= 0.9 and any(mentions(each.prediction.text, text) for text in others)
                for each in run
            )
            steps += run
    sure = [each.comparison.match for each in steps if each.prediction.confidence >= 0.9]
    print(f"final list right in {right} of {len(episodes)} free runs")
    print(f"{sum(each.comparison.match for each in steps)} of {len(steps)} screens match")
    print(f"{sum(each.prediction.source == 'guess' for each in steps)} guesses")
    print(f"at 0.9 or more: {len(sure)} answers, {sum(sure)} match, {foreign} show another episode's data")


if __name__ == "__main__":
    main()
