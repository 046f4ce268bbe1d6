"""F1 on the lines that an action changes, for the web, OS and Android engine, on held-out episodes.

    python benchmarks/gui_fidelity.py DATA [--part test|dev] [--domain web|os|android]

DATA holds `web/`, `os/` and `android/`, with a file of episodes for each task, program or app. Each file gets a world
of its own, learned from three quarters of its episodes. The `dev` part is for tuning and shares no scored step with
`test`: web tasks and Android apps belong to one part or the other, by a hash of the name. There are only two desktop
programs, so `dev` leaves out their test episodes and splits the rest again.
"""

import argparse
import hashlib
import tempfile
from pathlib import Path

from msgspec.structs import replace

import simlayer
from simlayer.core.jsontext import dumps
from simlayer.domains.gui.replies import split
from simlayer.fidelity.score.report import calibration_error
from simlayer.fidelity.score.scoring import next_steps
from simlayer.fidelity.score.screens import step_scores, tallies
from simlayer.storage.episode_file import read_episodes

PIECE = 5  # steps; an Android app was recorded as one long walk, which is cut into episodes


def part_of(path):
    """The DroidBot set is one short walk, so it is only ever tested on."""
    name = path.stem.lower().replace(" ", "-")
    return "dev" if hashlib.sha256(name.encode()).digest()[0] % 2 and "droidbot" not in name else "test"


def pieces(episode):
    screen = episode.initial_observation
    for start in range(0, len(episode.steps), PIECE):
        steps = episode.steps[start : start + PIECE]
        yield replace(episode, id=f"{episode.id}-{start}", initial_observation=screen, steps=steps)
        screen = next((shown.text for step in reversed(steps) if (shown := split(step.observation)[1])), screen)


def quarter(episodes):
    return [each for n, each in enumerate(episodes) if n % 4 != 2], episodes[2::4]


def splits(data, domain, part):
    """The name, the training episodes and the held-out ones, for each file."""
    for path in sorted((data / domain).glob("*.jsonl")):
        episodes = list(read_episodes(path))
        if domain == "android":
            episodes = [piece for episode in episodes for piece in pieces(episode)]
        train, held = quarter(episodes)
        if domain == "os" and part == "dev":
            train, held = quarter(train)
        if held and (domain == "os" or part_of(path) == part):
            yield path.stem, train, held


def predictions(domain, train, held):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "world.yaml").write_text(f"format: 1\ndomain: {domain}\n")
        Path(folder, "recordings.jsonl").write_bytes(b"".join(dumps(each.to_json()) + b"\n" for each in train))
        return next_steps(simlayer.load(folder), held)


def show(name, scores, groups):
    for group, tally in tallies(scores).items():
        if group in groups:
            figures = f"{tally.f1:8.3f}{tally.nothing_changes:9.3f}{tally.nearest_change:9.3f}"
            print(f"{name:32}{group:16}{tally.steps:6}{figures}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--part", choices=("test", "dev"), default="test")
    parser.add_argument("--domain", choices=("web", "os", "android"), action="append")
    options = parser.parse_args()
    print(f"{'':48}{'steps':>6}{'world':>8}{'nothing':>9}{'nearest':>9}")
    for domain in options.domain or ("web", "os", "android"):
        scores, answers = [], []
        for name, train, held in splits(options.data, domain, options.part):
            said = predictions(domain, train, held)
            own = step_scores(train, held, said)
            show(f"  {name}", own, ("all", "unseen") if domain == "os" else ("all",))
            scores += own
            answers += said
        show(domain, scores, ("all", "changed", "unseen", "unseen_changed"))
        for source in sorted({answer.source for answer in answers}):
            own = [answer for answer in answers if answer.source == source]
            exact, confidence = sum(each.exact for each in own), sum(each.confidence for each in own)
            print(f"  {source}: {len(own)} steps, {exact / len(own):.1%} exact, confidence {confidence / len(own):.2f}")
        print(f"  calibration error {calibration_error(answers) or 0:.3f}\n")


if __name__ == "__main__":
    main()
