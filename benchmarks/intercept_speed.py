"""Requests a second in process: `simlayer.intercept` on a learned world, beside vcrpy's replay of the same traffic.

    python benchmarks/intercept_speed.py

Both record the same episodes from a real json-server, after `make tools`. Each then answers the first episode again
and again, with a fresh simulation or cassette every time, as a test would. vcrpy is timed with the loading of its
cassette, and simlayer with `World.start`; the world is loaded once.
"""

import random
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import requests
import vcr

import simlayer
from simlayer.learn.learner import learn_folder

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "helpers"))

import rest_traffic
from rest_servers import running_json_server

EPISODES, REPEATS = 20, 30


def play(calls, send):
    for method, url, body in calls:
        send(method, url, data=body, headers={"content-type": "application/json"})


def main(folder):
    calls = []
    with running_json_server(folder) as api:
        for seed in range(EPISODES):
            with simlayer.intercept(api.url, record=folder / "episodes.jsonl"), api.client() as client:
                client.event_hooks["request"] = [lambda r: calls.append((r.method, str(r.url), r.content))] * (not seed)
                rest_traffic.json_server(client, random.Random(seed))
        with vcr.use_cassette(folder / "cassette.yaml"):
            play(calls, requests.request)
    learn_folder([folder / "episodes.jsonl"], folder / "world")
    world = simlayer.load(folder / "world")
    first = world.recordings.episodes[0].id
    stand_ins = {
        "simlayer": lambda: simlayer.intercept(api.url, simulate=world.start(recording=first)),
        "vcrpy": lambda: vcr.use_cassette(folder / "cassette.yaml", record_mode="none"),
    }
    rates = {}
    for name, stand_in in [*stand_ins.items()] * 2:  # the first pass warms up
        began = time.process_time()
        for _ in range(REPEATS):
            with ExitStack() as stack:
                stack.enter_context(stand_in())
                session = stack.enter_context(requests.Session())
                session.trust_env = False
                play(calls, session.request)
        rates[name] = REPEATS * len(calls) / (time.process_time() - began)
    print(*(f"{name}: {rate:,.0f} requests a second" for name, rate in rates.items()), sep="\n")
    print(f"ratio: {rates['simlayer'] / rates['vcrpy']:.1f}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
