"""Whether a step costs the same however large the state has grown: 10,000 steps against 1,000.

    python benchmarks/long_episodes.py SPLITS

Each step adds a record to a map or a list, or reads one back. Two worlds have written rules, and one is learned from
the memory split. Times are of the CPU, the best of several runs. Exits 1 if a ratio is above 15; 10 is linear.
"""

import argparse
import json
import sys
import tempfile
import time
from pathlib import Path
from statistics import fmean

import simlayer
from simlayer.learn.learner import learn_folder

TARGET = 15
RUNS = 3
WRITTEN = """
format: 1
domain: mcp
defaults: {notes: {}, events: [], next_id: 1}
tools: [{name: add_note}, {name: get_note}, {name: log_event}, {name: get_event}]
rules:
- tool: add_note
  let: {note: {id: "${state.next_id}", title: "${args.title}"}}
  change: [{set: "state.notes[note.id]", value: "${note}"}, {set: state.next_id, value: "${state.next_id + 1}"}]
  json: ${note}
- {tool: get_note, when: args.id in state.notes, json: "${state.notes[args.id]}"}
- {tool: log_event, change: [{append: state.events, value: "${args}"}], text: "${len(state.events)} events"}
- {tool: get_event, json: "${state.events[args.position]}"}
"""


def written_map(n):
    return ("get_note", {"id": n // 2}) if n % 4 == 3 else ("add_note", {"title": f"note {n}"})


def written_list(n):
    return ("get_event", {"position": n // 2}) if n % 4 == 3 else ("log_event", {"what": f"event {n}"})


def learned_map(n):
    if n % 4 == 3:
        return "add_observations", {"observations": [{"entityName": f"e{n - 1}", "contents": ["seen"]}]}
    return "create_entities", {"entities": [{"name": f"e{n}", "entityType": "person", "observations": []}]}


def learned_list(n):
    return "create_relations", {"relations": [{"from": f"e{n}", "to": f"e{n + 1}", "relationType": "knows"}]}


def seconds(world, call, steps):
    """It includes writing out the final state, so that no work is only put off."""
    calls = [call(n) for n in range(steps)]
    began = time.process_time()
    sim = world.start(strict=True)
    for each in calls:
        if (reply := sim.step(*each)).is_error or reply.source != "rule":
            sys.exit(f"{call.__name__}: no rule answered {each} without an error")
    json.dumps(sim.state)
    return time.process_time() - began


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("splits", type=Path)
    splits, ratios = parser.parse_args().splits, []
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "world.yaml").write_text(WRITTEN, encoding="utf-8")
        written = simlayer.load(folder)
        learn_folder([splits / "memory/train.jsonl"], Path(folder, "learned"))
        learned = simlayer.load(Path(folder, "learned"))
    cases = [(written, written_map), (written, written_list), (learned, learned_map), (learned, learned_list)]
    for world, call in cases:
        # Ten short episodes take as long as a long one, so that the machine's noise falls on both alike.
        runs = [
            (fmean(seconds(world, call, 1000) for _ in range(10)), seconds(world, call, 10_000)) for _ in range(RUNS)
        ]
        short, long = map(min, zip(*runs, strict=True))
        ratios.append(long / short)
        print(f"{call.__name__:13} {short * 1e3:5.0f} ms, {long * 1e3:6.0f} ms: {long / short:.1f} times as long")
    sys.exit(max(ratios) > TARGET)


if __name__ == "__main__":
    main()
