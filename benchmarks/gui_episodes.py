"""Collects the episodes on which the fidelity of the web and os domains is measured, by wandering in real programs.

    python benchmarks/gui_episodes.py web OUT [--episodes 24] [--steps 8] [NAME...]
    python benchmarks/gui_episodes.py os OUT [--episodes 40] [--steps 25] [NAME...]

It writes OUT/NAME.jsonl for each MiniWoB task or GTK program. Episode N has seed N, for the page and for the actions.
A run adds to what an earlier one left. tests/setup/programs.sh installs the pages (Farama Foundation, MIT).
"""

import argparse
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from itertools import takewhile
from pathlib import Path
from random import Random

from msgspec.structs import replace

from simlayer import read_episodes, write_episodes
from simlayer.core.errors import SimlayerError
from simlayer.core.records import Action, Episode, Step
from simlayer.domains import domain
from simlayer.domains.gui import explore_policy
from simlayer.domains.gui.real import RealScreen
from simlayer.domains.gui.tree import parse
from simlayer.domains.parts import LaunchOptions

PAGES = Path(__file__).resolve().parent.parent / ".tools/miniwob/miniwob/html"

# Chosen before any score was seen: forms, lists, tabs, dialogs and pages that change. gui_fidelity.py splits them.
TASKS = [
    *("click-button", "click-checkboxes", "choose-list", "enter-text", "login-user", "click-tab"),
    *("click-collapsible", "click-dialog", "use-spinner", "search-engine", "social-media", "multi-layouts"),
    *("click-button-sequence", "click-option", "click-scroll-list", "enter-password", "form-sequence-2", "click-tab-2"),
    *("click-collapsible-2", "click-dialog-2", "use-autocomplete", "navigate-tree", "email-inbox", "click-widget"),
]
PROGRAMS = ["galculator", "mousepad"]

# Added to MiniWoB's core.js. A page starts its problem at once from the seed in its URL, and has no time limit. The
# countdown and the rewards are not shown. When the task ends, one line says so, and the page stays in use.
SETUP = b"""
core.EPISODE_MAX_TIME = 1e9;
core.countdownTimer = () => {};
const showCover = core.startEpisode;
core.startEpisode = () => {
  showCover();
  document.head.insertAdjacentHTML("beforeend", "<style>#reward-display, #click-canvas {display: none}</style>");
  Math.seedrandom(core.QueryString.seed);
  core.startEpisodeReal();
};
core.endEpisode = () => {
  core.endEpisode = () => {};
  document.body.insertAdjacentHTML("beforeend", "<p>The task has ended.</p>");
};
"""
ORIGIN = "http://localhost"  # stands for the server's address, whose port differs from run to run


class Pages(SimpleHTTPRequestHandler):
    def do_GET(self) -> None:
        if self.path != "/core/core.js":
            return super().do_GET()
        self.send_response(200)
        self.send_header("Content-Type", "text/javascript")
        self.end_headers()
        self.wfile.write((PAGES / "core/core.js").read_bytes() + SETUP)
        return None

    def log_message(self, *_: object) -> None:
        pass


@contextmanager
def miniwob() -> Iterator[str]:
    """Serves the pages on loopback, and gives their origin."""
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Pages, directory=PAGES)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def wandered(
    environment: RealScreen, name: str, seed: int, first: str, steps: int, policy: Callable[[Random, Episode], Action]
) -> Episode:
    episode = Episode(id=f"{name}-{seed}", domain=environment.domain, initial_observation=first, steps=[])
    chance = Random(episode.id)
    for _ in range(steps):
        action = policy(chance, episode)
        try:
            reply = environment.step(action.tool, action.arguments)
        except SimlayerError as error:
            print(f"{episode.id} stops early: {error}", file=sys.stderr)
            break
        episode.steps.append(Step.of(action, reply))
        if not reply.is_error and "\n" not in reply.text:  # the program has quit
            break
    return episode


def is_on(page: str, step: Step) -> bool:
    return step.is_error or parse(step.observation).url.partition("#")[0] == page


def web_episodes(task: str, seeds: range, steps: int) -> Iterator[Episode]:
    with miniwob() as origin, domain("web").launch(LaunchOptions()) as browser:
        for seed in seeds:
            first = browser.step("goto", {"url": f"{origin}/miniwob/{task}.html?seed={seed}"}).text
            episode = wandered(browser, task, seed, first, steps, explore_policy.web)

            def neutral(text: str, seed: int = seed) -> str:
                return text.replace(origin, ORIGIN).replace(f"?seed={seed}", "")

            # The browser is shared, so Back can lead to an earlier episode's page. The episode ends before that.
            own = takewhile(partial(is_on, parse(first).url), episode.steps)
            taken = [replace(step, observation=neutral(step.observation)) for step in own]
            yield replace(episode, initial_observation=neutral(first), steps=taken)


def os_episodes(program: str, seeds: range, steps: int) -> Iterator[Episode]:
    def one(seed: int) -> Episode:
        with domain("os").launch(LaunchOptions(command=[program])) as running:
            first = running.episode_fields["initial_observation"]
            return wandered(running, program, seed, first, steps, explore_policy.desktop)

    with ThreadPoolExecutor(3) as pool:  # most of a step is waiting for the screen to settle
        yield from pool.map(one, seeds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("domain", choices=["web", "os"])
    parser.add_argument("out", type=Path)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--episodes", type=int)
    parser.add_argument("--steps", type=int)
    options = parser.parse_intermixed_args()
    collect, names, count, steps = {
        "web": (web_episodes, TASKS, 24, 8),
        "os": (os_episodes, PROGRAMS, 40, 25),
    }[options.domain]
    if options.domain == "web" and not PAGES.is_dir():
        parser.error("MiniWoB's pages are not installed; run tests/setup/programs.sh")
    for name in options.names or names:
        path = options.out / f"{name}.jsonl"
        episodes = list(read_episodes(path)) if path.exists() else []
        if seeds := range(len(episodes), options.episodes or count):
            for episode in collect(name, seeds, options.steps or steps):
                episodes.append(episode)
                write_episodes(path, episodes)
        print(f"{name}: {len(episodes)} episodes, {sum(len(episode.steps) for episode in episodes)} steps", flush=True)


if __name__ == "__main__":
    main()
