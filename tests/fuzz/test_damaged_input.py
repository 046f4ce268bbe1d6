"""Real input, damaged at random, gives a result or an error of ours. SIMLAYER_FUZZ sets the number of tries."""

import json
import os
from contextlib import suppress
from importlib.resources import files
from random import Random

import pytest
import yaml
from bench_rows import row
from json_values import AWKWARD
from support import KEY_VALUE, make_world, run_cli, shared

import simlayer
from simlayer.core.redaction import Redactor
from simlayer.core.schemas import Schema
from simlayer.formats.importer import import_logs
from simlayer.learn.learner import learn_folder

pytestmark = pytest.mark.slow

TRIES = int(os.environ.get("SIMLAYER_FUZZ", 40))
ODD = [None, True, -1, 0, 1.5, 10**30, [], {}, [None], [[]], [{}], {"a": None}, "\ud800", "[", '{"a": 1}', *AWKWARD]


def places(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places(value[key])


def damaged(data, random):
    """A few values are dropped, cut, or swapped for others. Each name of a field is as likely as any other."""
    data = json.loads(json.dumps(data))
    by_name = {}
    for holder, key in places(data):
        by_name.setdefault(key if isinstance(key, str) else "", []).append((holder, key))
    for listed in random.choices(list(by_name.values()), k=random.randint(1, 2 + len(by_name) // 10)):
        for holder, key in random.choice([listed, [random.choice(listed)]]):
            with suppress(LookupError):
                if (chance := random.random()) < 0.2:
                    del holder[key]
                elif chance < 0.4 and isinstance(holder[key], str):
                    holder[key] = garbled(holder[key], random)
                else:
                    holder[key] = json.loads(json.dumps(random.choice(ODD)))
    return data


def garbled(text, random):
    for _ in range(random.randint(1, 3)):
        a, b = sorted(random.randint(0, len(text)) for _ in "ab")
        text = random.choice(
            [text[:a], text[:a] + text[b:], text[:a] + random.choice([*AWKWARD, *"\"'\\()[]{}<>|"]) + text[a:]]
        )
    return text


def shortened(value):
    if isinstance(value, dict):
        return {key: shortened(inner) for key, inner in list(value.items())[:40]}
    if isinstance(value, list):
        return [shortened(inner) for inner in value[:12]]
    return value[:600] if isinstance(value, str) else value


def records_of(path):
    with suppress(ValueError):
        return shortened(whole if isinstance(whole := json.loads(path.read_text()), list) else [whole])
    return [shortened(json.loads(line)) for line in path.read_text().split("\n")[:14] if line]


LOGS = {
    "agentworldbench": None,
    "anthropic": None,
    "atif": "atif-keystrokes/hello-world-timeout.trajectory.json",
    "claude-code": "anthropic-stream/prove-plus-comm__YDACMLN/claude-code.txt",
    "codex": "codex/small.jsonl",
    "intercode": "intercode/*_1.json",
    "mini-swe-agent": "mini-swe-agent/local.traj.json",
    "openai-chat": "openai-chat/*.json",
    "openai-responses": "openai-responses/tools/*.jsonl",
    "openhands": "openhands/basic.json",
    "otel": "otel/any-agent/AGNO_trace.json",
    "swe-agent": "swe-agent/**/humaneval*.traj",
    "tapeagents": "web-tapes/task9*.json",
    "tau2": "tau2/*.jsonl",
}


@pytest.mark.parametrize("format", LOGS)
def test_a_damaged_log_is_refused_or_gives_episodes_that_can_be_read(tmp_path, format):
    if format == "agentworldbench":
        records = [row("ls", task="terminal"), row('{"name": "a"}', x_turns=[{"is_error": True}], x_state={})]
    else:
        records = records_of(next(shared("data").glob(LOGS[format] or LOGS["claude-code"])))[
            : 2 if format.startswith(("openai", "tau")) else None
        ]
    if format == "anthropic":
        records = [{"model": "m", "messages": [record["message"] for record in records if "message" in record]}]
    read = 0
    for seed in range(TRIES):
        random = Random(seed)
        text = "\n".join(map(json.dumps, damaged(records, random)))
        (tmp_path / "log").write_text(garbled(text, random) if seed % 10 == 0 else text)
        try:
            result = import_logs(
                [tmp_path / "log"],
                tmp_path / "out",
                format=format if seed % 2 else None,
                redactor=Redactor(),
                force=True,
            )
        except simlayer.InputError:
            continue
        assert sum(len(episode.steps) for episode in simlayer.read_episodes(tmp_path / "out")) == result.steps
        read += 1
    assert read > TRIES / 5


@pytest.fixture(scope="module")
def learned(tmp_path_factory):
    learn_folder([files("simlayer.demo") / "train.jsonl"], folder := tmp_path_factory.mktemp("fuzz") / "world")
    return folder


def test_a_damaged_world_is_refused_or_answers(tmp_path, learned):
    spec, steps = (
        yaml.safe_load((learned / "world.yaml").read_text()),
        simlayer.read_episodes(learned / "recordings.jsonl")[0].steps,
    )
    spec |= yaml.safe_load((files("simlayer.demo") / "tasks.yaml").read_text()) | {
        "faults": simlayer.load(learned).fault_profiles["harsh"]
    }
    answered = 0
    for seed in range(TRIES * 3):
        random = Random(seed)
        part = random.choice(["rules", "tasks", "faults", "tools", "errors", "defaults"])
        text = json.dumps(spec | damaged({part: spec[part]}, random))
        (tmp_path / "world.yaml").write_text(garbled(text, random) if seed % 10 == 0 else text)
        with suppress(simlayer.SimlayerError):
            world = simlayer.load(tmp_path)
            sim = world.start(task=next(iter(world.tasks), None))
            for step in steps:
                sim.step(step.tool, step.arguments)
            sim.grade("Done.")
            answered += 1
    assert answered


def test_damaged_episodes_and_snapshots_are_refused_or_work(tmp_path):
    world = simlayer.load(make_world(tmp_path / "world", KEY_VALUE))
    sim = world.start(faults=[{"kind": "stale", "rate": 0.5}, {"kind": "paginate"}, {"kind": "rate_limit", "at": [2]}])
    calls = [("set", {"key": key, "value": 1}) for key in "abcd"] + [
        ("list", {}),
        ("scramble", {}),
        ("get", {"key": "a"}),
    ]
    for call in calls:
        sim.step(*call)
    worked = 0
    for seed in range(TRIES * 3):
        (tmp_path / "log").write_text(json.dumps(damaged(sim.episode.to_json(), Random(seed))))
        with suppress(simlayer.InputError):
            simlayer.write_episodes(tmp_path / "again", simlayer.read_episodes(tmp_path / "log"))
        with suppress(simlayer.InputError):
            twin = world.restore(damaged(sim.snapshot(), Random(seed)))
            worked += all(isinstance(twin.step(*call).text, str) for call in calls)
    assert worked


@pytest.mark.parametrize("domain", ["terminal", "swe", "search", "web", "android", "os"])
def test_a_world_answers_any_damaged_call_and_follows_any_damaged_reply(tmp_path, domain):
    run_cli("new", domain, "-o", tmp_path / "world")
    run_cli("explore", "--world", tmp_path / "world", "-o", tmp_path / "log", "--episodes", 2)
    world = simlayer.load(tmp_path / "world")
    steps = [step for episode in simlayer.read_episodes(tmp_path / "log") for step in episode.steps]
    for seed in range(TRIES * 2):
        random, sim = Random(seed), world.start()
        for step in random.choices(steps, k=4):
            arguments = {k: garbled(v, random) if isinstance(v, str) else v for k, v in step.arguments.items()}
            assert isinstance(
                sim.step(step.tool, damaged(arguments, random) if arguments and seed % 3 == 0 else arguments).text, str
            )
            sim.observe(step.tool, step.arguments, garbled(step.observation, random))


def test_half_a_character_gets_past_no_check(tmp_path):
    half = "\ud800"
    step = {"tool": "a", "arguments": {}, "observation": "", "source": half}
    (tmp_path / "log").write_text(json.dumps({"format": 1, "id": "e", "domain": "mcp", "steps": [step]}))
    with pytest.raises(simlayer.InputError, match="log:1: Invalid name"):
        simlayer.read_episodes(tmp_path / "log")
    (tmp_path / "world.yaml").write_text(json.dumps({"format": 1, "domain": half}))
    with pytest.raises(simlayer.InputError):
        simlayer.load(tmp_path)
    schema = Schema({"properties": {"n": {"type": "integer"}}}, "a test")
    assert (schema.problem({"n": 1, "text": half}), schema.problem({"n": half})[:2]) == (None, "n:")
