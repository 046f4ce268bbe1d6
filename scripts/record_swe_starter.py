"""Record the test runs that `simlayer new swe` ships, with real Python in the sandbox."""

from importlib.resources import files

import simlayer
from simlayer.core.records import Action, Episode, Step
from simlayer.domains.swe.starter import example_state
from simlayer.storage.episode_file import write_episodes

RUNS = [
    Action("bash", {"command": f"python3 -m unittest{options}"})
    for options in ("", " -v", " discover", " tests.test_prices")
]
FIX = Action(
    "Edit", {"file_path": "/project/shelf/prices.py", "old_string": "quantity > BULK", "new_string": "quantity >= BULK"}
)


def main():
    episodes = []
    for name, actions in (("as-found", RUNS), ("fixed", [FIX, *RUNS])):
        with simlayer.launch("swe", state=example_state()) as real:
            steps = [Step.of(action, real.step(action.tool, action.arguments)) for action in actions]
        episodes.append(Episode(id=name, domain="swe", steps=steps))
    write_episodes(str(files("simlayer.domains.swe").joinpath("starter_recordings.jsonl")), episodes)


if __name__ == "__main__":
    main()
