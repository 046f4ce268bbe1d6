"""Records seeded users of a real web app in Chromium, each in a new browser. A run adds to what an earlier one left.

    python benchmarks/list_apps/record.py APP WHERE OUT FIRST_SEED COUNT

For `todomvc`, WHERE is the folder `.tools/todomvc/node_modules/todomvc/examples/vanillajs`. For `django`, it is the
address at which django_sites.py runs. For `raztodo`, it is that of raztodo-web's `rt-web`, whose tasks are deleted:
start it with an empty folder as HOME.
"""

import argparse
import threading
from contextlib import contextmanager, nullcontext
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from random import Random
from urllib.request import urlopen

import users

import simlayer
from simlayer.core.records import Episode, Step

ORIGIN = "http://localhost"  # stands for the server's address, whose port differs from run to run


class Quiet(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


@contextmanager
def served(folder):
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Quiet, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def recorded(app, origin, seed):
    if app == "raztodo":
        urlopen(f"{origin}/api/tasks/clear", data=b"").close()
    with simlayer.launch("web", url=f"{origin}/") as browser:
        first = browser.episode_fields["initial_observation"]
        user = users.User(browser, first, Random(seed))
        getattr(users, f"use_{app}")(user)
    steps = [
        Step(tool=tool, arguments=arguments, observation=reply.text.replace(origin, ORIGIN), is_error=reply.is_error)
        for tool, arguments, reply in user.steps
    ]
    return Episode(id=f"{app}-{seed}", domain="web", initial_observation=first.replace(origin, ORIGIN), steps=steps)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name, kind in {"app": str, "where": str, "out": Path, "first_seed": int, "count": int}.items():
        parser.add_argument(name, type=kind)
    options = parser.parse_args()
    episodes = list(simlayer.read_episodes(options.out)) if options.out.exists() else []
    with nullcontext(options.where) if "://" in options.where else served(options.where) as origin:
        for seed in range(options.first_seed + len(episodes), options.first_seed + options.count):
            episodes.append(recorded(options.app, origin, seed))
            simlayer.write_episodes(options.out, episodes)


if __name__ == "__main__":
    main()
