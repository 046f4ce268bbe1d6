"""How well a model that was never trained for simlayer plays real servers: alone, and behind the learned rules.

    python benchmarks/untrained_models.py SPLITS WORK --model ibm-granite/granite-4.0-350m

SPLITS holds a folder for each environment, with train.jsonl and test.jsonl. WORK keeps the learned worlds and the
model's answers, so the same command goes on where it was stopped. Each finished part is added to
benchmarks/untrained_models.json, and the tables are printed from that file; `--parts` with no name only prints them.
"""

import argparse
import json
import os
import random
import re
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import mean

import msgspec
from filelock import FileLock
from msgspec.structs import replace

import simlayer
from simlayer.core.jsontext import same_reply
from simlayer.core.state import leaves
from simlayer.core.statistics import wilson
from simlayer.fidelity.calibrate import calibrate, save_calibration
from simlayer.learn.learner import learn_folder
from simlayer.models import open_model
from simlayer.models.settings import ModelSettings
from simlayer.runtime.replay import replay
from simlayer.runtime.world import load_with

RESULTS = Path(__file__).with_suffix(".json")
SETTINGS = {"context": 2304, "max_tokens": 384, "temperature": 0, "tries": 2}
NO_MODEL = ["rule", "recording", "guess"]
RUNS = {
    "rules": {"sources": NO_MODEL},
    "model": {"sources": ["model"]},
    "both": {},
    "rules from two episodes": {"sources": NO_MODEL, "small": True},
    "both from two episodes": {"small": True},
    "model in tags": {"sources": ["model"], "form": "tags"},
}
PARTS = ["calibrate", *RUNS, "instructions"]
INSTRUCTED_STEPS = 5  # of each environment


class Study:
    def __init__(self, options):
        self.options = options
        self.models = {
            form: open_model(options.model, options.base_url, ModelSettings(answer_format=form, **SETTINGS))
            for form in ("json", "tags")
        }
        for name in options.environments:
            whole, small = options.splits / name / "train.jsonl", options.work / f"{name}-small.jsonl"
            if not (options.work / name).exists():
                learn_folder([whole], options.work / name)
            if not small.with_suffix("").exists():
                episodes = simlayer.read_episodes(whole)
                simlayer.write_episodes(small, [replace(each, tools=episodes[0].tools) for each in episodes[-2:]])
                learn_folder([small], small.with_suffix(""))

    def world(self, name, sources=None, form="json", small=False):
        return load_with(self.options.work / (f"{name}-small" if small else name), lambda _: self.models[form], sources)

    def episodes(self, name, world):
        """The chosen test episodes, each with where it starts on a back end that was never reset."""
        episodes = simlayer.read_episodes(self.options.splits / name / "test.jsonl")
        first = self.options.first
        return list(zip(episodes, world.timeline.starts(episodes), strict=True))[first : first + self.options.episodes]

    def jobs(self, part, name):
        """Functions that each give some rows. They run side by side, so that a local model answers in batches."""
        if part == "calibrate":
            return [lambda: self.calibration_rows(name)]
        world = self.world(name, **RUNS.get(part, {}))
        if part in RUNS:
            return [lambda each=each: free_run(world, *each) for each in self.episodes(name, world)]
        steps = [
            each
            for episode, start in self.episodes(name, world)
            for each in replay(world, episode, predict=False, start=start)
            if each.step.is_truth and (call := each.real_call()) and call.fired and each.matches(call.fired.reply)
            if not call.fired.rule.often_wrong and not each.step.reply.failed and echoed_word(each.step)
        ]
        chosen = random.Random(0).sample(steps, min(INSTRUCTED_STEPS, len(steps)))
        return [lambda each=each: instructed(world, each) for each in chosen]

    def calibration_rows(self, name):
        world = self.world(name, ["model"])
        found = calibrate(world, self.options.calibration_steps)
        save_calibration(self.options.work / name, world, found)
        return [msgspec.to_builtins(found)]

    def run(self, part):
        jobs = [(name, job) for name in self.options.environments for job in self.jobs(part, name)]
        with ThreadPoolExecutor(len(jobs)) as pool:
            done = pool.map(lambda each: [{"environment": each[0]} | row for row in each[1]()], jobs)
            return [row for rows in done for row in rows]


def free_run(world, episode, start):
    rows = []
    for each in replay(world, episode, "free-run", start=start):
        reply, before, after = each.prediction, each.before.sim_state, each.after.sim_state
        row = {"episode": episode.id, "tool": each.step.tool, "match": bool(each.comparison and each.comparison.match)}
        row |= {"source": reply.source, "confidence": reply.confidence} if reply else {"source": "unanswered"}
        if reply and reply.source == "model" and each.step.action.tool_id in world.dependencies.writers:
            if not reply.failed:
                row["patched"] = len(after.unexplained) == len(before.unexplained)
                row["stored"] = row["patched"] and stores(each.step.arguments, before.state, after.state)
        rows += [row] if each.step.is_truth else []
    return rows


def stores(arguments, before, after):
    """Whether the state changed, and holds the longest text among the call's arguments or, after a removal, less."""
    longest = max((value for _, value in leaves(arguments) if isinstance(value, str)), key=len, default="")
    old, new = (json.dumps(state).count(json.dumps(longest)[1:-1]) for state in (before, after))
    return before != after and bool(new or old)


def echoed_word(step):
    """The longest word of the call that the reply repeats."""
    words = [word for _, value in leaves(step.arguments) for word in re.findall(r"\b[A-Za-z]{4,}\b", str(value))]
    return max((word for word in words if re.search(rf"\b{word}\b", step.observation)), key=len, default=None)


def instructed(world, each):
    """Each kind of instruction on one step that the rules get right, with a test of the reply against theirs."""
    step, word = each.step, echoed_word(each.step)
    usual = each.before.predict(step.tool, step.arguments).text
    other = next(tool for tool in world.recordings.by_tool if tool != step.tool)
    is_object = usual.startswith("{")

    def adds(reply):
        if not is_object:
            return reply.text.split() == [*usual.split(), "(cached)"]
        return same_reply(reply.text, json.dumps(json.loads(usual) | {"cached": True}))

    kinds = {
        "fail": (
            'This call fails with the error "Quota exceeded".',
            lambda reply: reply.failed and "quota exceeded" in reply.text.lower(),
        ),
        "add": ('Add the field "cached": true to the reply.' if is_object else 'End the reply with " (cached)".', adds),
        "replace": (
            f'Write "REDACTED" in place of "{word}" in the reply.',
            lambda reply: same_reply(reply.text.strip(), re.sub(rf"\b{word}\b", "REDACTED", usual).strip()),
        ),
        "leave alone": (
            f"Calls to {other} time out. Every other tool works as usual.",
            lambda reply: same_reply(reply.text.strip(), usual.strip()) and not reply.failed,
        ),
    }
    strict = each.before.fork()
    strict.config = replace(strict.config, strict=True)  # so that an unusable answer is no "leave alone"
    rows = []
    for kind, (instruction, obeyed) in kinds.items():
        try:
            followed = obeyed(strict.predict(step.tool, step.arguments, instruction=instruction))
        except simlayer.Unanswerable:
            followed = False
        rows.append({"tool": step.tool, "kind": kind, "followed": followed})
    return rows


def keep(path, model, part, rows):
    """In place of earlier rows of the same environments, so that several processes can share the work."""
    with FileLock(Path(tempfile.gettempdir(), f"{path.name}.lock")):
        results = json.loads(path.read_text()) if path.exists() else {}
        parts, names = results.setdefault(model, {}), {row["environment"] for row in rows}
        parts[part] = [row for row in parts.get(part, ()) if row["environment"] not in names] + rows
        path.write_text(re.sub(r' ?(\{"environment")', r"\n\1", json.dumps(results)) + "\n")


def share(values):
    if not (values := list(values)):
        return "-"
    low, high = wilson(sum(values), len(values))
    return f"{sum(values)}/{len(values)}, {mean(values):.0%} ({low:.0%} to {high:.0%})"


def calibration_error(pairs):
    gaps = [0] * 10
    for confidence, match in pairs:
        gaps[min(int(confidence * 10), 9)] += confidence - match
    return sum(map(abs, gaps)) / len(pairs)


def print_tables(model, parts):
    print(f"\n{model}\n\n| Answers | Match | Answered by the model | Valid patch | Stores the call |")
    for part in (part for part in RUNS if part in parts):
        rows = parts[part]
        patches = (share(row[key] for row in rows if key in row) for key in ("patched", "stored"))
        answered = sum(row["source"] == "model" for row in rows)
        print("", part, share(row["match"] for row in rows), answered, *patches, "", sep=" | ")
        for name in dict.fromkeys(row["environment"] for row in rows):
            print(f" |   {name} |", share(row["match"] for row in rows if row["environment"] == name))
    if "calibrate" in parts and (own := [row for row in parts.get("model", ()) if row["source"] == "model"]):
        for name, stated in (("calibrated", None), ("always 0.5", 0.5), ("always 0.3", 0.3)):
            pairs = [(stated or row["confidence"], row["match"]) for row in own]
            brier = mean((confidence - match) ** 2 for confidence, match in pairs)
            print(f"{name}: calibration error {calibration_error(pairs):.3f}, Brier score {brier:.3f}")
        for name, is_high in (("0.5 or more", True), ("under 0.5", False)):
            print(f"confidence {name}:", share(row["match"] for row in own if (row["confidence"] >= 0.5) == is_high))
    rows = parts.get("instructions", ())
    for kind in dict.fromkeys(row["kind"] for row in rows):
        print(f"instruction, {kind}:", share(row["followed"] for row in rows if row["kind"] == kind))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("splits", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--model", required=True)
    parser.add_argument("--base-url")
    parser.add_argument("--environments", nargs="+", default=["word", "caldav", "dynamodb", "kinto"])
    parser.add_argument("--parts", nargs="*", choices=PARTS, default=PARTS)
    parser.add_argument("--first", type=int, default=2, help="the first test episode; 0 and 1 served development")
    parser.add_argument("--episodes", type=int, default=2, help="of each environment")
    parser.add_argument("--calibration-steps", type=int, default=28, help="of each environment")
    parser.add_argument("--results", type=Path, default=RESULTS)
    options = parser.parse_args()
    os.environ["SIMLAYER_CACHE_DIR"] = str(options.work / "cache")
    study = Study(options)
    for part in options.parts:
        keep(options.results, options.model, part, study.run(part))
        print(
            f"finished {part}:", *(model.usage for model in study.models.values() if model.usage.requests), flush=True
        )
    for model, parts in json.loads(options.results.read_text()).items():
        print_tables(model, parts)


if __name__ == "__main__":
    main()
