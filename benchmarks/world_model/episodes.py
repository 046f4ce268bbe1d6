"""Collects the sources of a language world model: OUT/train in all seven domains, OUT/development and OUT/unseen.

    cd benchmarks && python -m world_model.episodes SHARED OUT

SHARED holds `splits/` and `data/`. What an earlier run left in OUT is kept.
"""

import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from simlayer import Episode, read_episodes, write_episodes
from world_model.worlds import write_world

BENCHMARKS = Path(__file__).resolve().parent.parent
SPLITS = {
    "train": ["memory", "filesystem", "messages", "vehicle", "statebench-support"],
    "development": ["tickets", "statebench-travel", "gitea"],  # settings are chosen on these
    "unseen": ["backlog", "caldav", "dynamodb", "kinto", "word"],
}
WORLDS = 150
PAGES = ["click-checkboxes", "choose-list", "enter-text", "login-user", "click-tab", "click-collapsible"]
SOME_FAULTS = "faults:\n" + "".join(f"- {{kind: {kind}, rate: 0.02}}\n" for kind in ("error", "timeout", "rate_limit"))


def cut(walk: Episode, length: int = 8) -> Iterator[Episode]:
    """AutoDroid has one long walk for each app, which could only be all in one pool."""
    for start in range(0, len(walk.steps), length):
        first = walk.steps[start - 1].observation if start else walk.initial_observation
        steps = walk.steps[start : start + length]
        yield Episode(id=f"{walk.id}-{start}", domain="android", initial_observation=first, steps=steps)


def main(shared: Path, root: Path) -> None:
    def make(name: str, *command: object) -> None:
        """`command` writes the path that is added to it."""
        if not (out / name).exists():
            print(f"collecting {name}", file=sys.stderr)
            draft = out / f".{name}"
            shutil.rmtree(draft) if draft.is_dir() else draft.unlink(missing_ok=True)
            subprocess.run([sys.executable, "-m", "simlayer", *map(str, command), "-o", draft], check=True)
            draft.rename(out / name)

    for part, names in SPLITS.items():
        (root / part).mkdir(parents=True, exist_ok=True)
        for name in names:
            shutil.copyfile(shared / "splits" / name / "train.jsonl", root / part / f"{name}.jsonl")
    out = root / "train"
    for seed in range(WORLDS):
        write_world(out / f"generated-{seed}", seed)
    (faults := out / ".faults.yaml").write_text(SOME_FAULTS)
    make(".repository", "new", "swe")
    exploring = ("explore", "--steps", 10, "--faults", faults, "--domain")
    make("terminal.jsonl", *exploring, "terminal", "--episodes", 240)
    make("swe.jsonl", *exploring, "swe", "--episodes", 80, "--state", out / ".repository/state.json")
    make(".walks.jsonl", "import", shared / "data/android-autodroid")
    write_episodes(out / "android.jsonl", (part for walk in read_episodes(out / ".walks.jsonl") for part in cut(walk)))
    make("search", "new", "search")
    make("invented", "invent", "search", "--count", 1)
    for domain, names in (("web", PAGES), ("os", ["galculator"])):
        subprocess.run([sys.executable, BENCHMARKS / "gui_episodes.py", domain, out, *names], check=True)


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(*map(Path, sys.argv[1:]))
