"""Whatever an environment said, `learn` gives a world that loads, replays, and answers every call."""

import json
import random

import pytest
from support import episode, write_lines

import simlayer
from simlayer.learn.learner import learn_folder

pytestmark = pytest.mark.slow

SCALARS = [None, True, False, 0, 1, -3, 7, 10**25, 2.5, 1e300, "", " ", "a", "b", "id", "a/b", "1", "007", "it's"]
SCALARS += [
    '"q"',
    "${x}",
    "$",
    "{}",
    "a\nb",
    "\0",
    "é😀",
    "\\",
    "2024-05-01T10:00:00Z",
    "Error: no",
    "before.x",
    "a, b",
]
KEYS = ["id", "name", "key", "from", "items", "a b", "", "1", "state", "${k}", "path", "it's"]
TOOLS = ["add_item", "get_item", "list_items", "delete_item", "update_item", "login", "do it"]


def value(chance, depth=2):
    kind = chance.random() if depth else 0
    if kind < 0.55:
        return chance.choice(SCALARS)
    if kind < 0.75:
        return [value(chance, depth - 1) for _ in range(chance.randint(0, 3))]
    return fields(chance, depth - 1)


def fields(chance, depth=2):
    return {key: value(chance, depth) for key in chance.sample(KEYS, chance.randint(0, 3))}


def odd_episodes(seed):
    """Replies echo, wrap and list what came before, so that the search finds enough to get deep into."""
    chance = random.Random(seed)
    shapes = {tool: (chance.sample(KEYS, chance.randint(0, 3)), chance.randrange(7)) for tool in TOOLS}
    episodes = []
    for number in range(6):
        state = fields(chance, 3) if seed % 2 else {}
        steps, seen = [], [*state.values()]
        for _ in range(8):
            tool = chance.choice(TOOLS)
            names, style = shapes[tool]
            arguments = {name: value(chance) for name in names if chance.random() < 0.9}
            seen += [arguments] * tool.startswith(("add", "update"))
            replies = [arguments, seen, {"id": len(seen), **arguments}, seen[-1:] and seen[-1], value(chance)]
            replies += [f"Done: {', '.join(map(str, arguments.values()))}", "\n".join(map(str, seen))]
            reply = replies[style if chance.random() < 0.9 else chance.randrange(7)]
            steps.append((tool, arguments, reply if isinstance(reply, str) else json.dumps(reply)))
        episodes.append(episode(number, *steps, **({"state": state} if seed % 2 else {})))
    return episodes


@pytest.mark.parametrize("seed", range(6))
def test_odd_recordings_give_a_working_world(seed, one_fold, tmp_path, caplog):
    episodes = odd_episodes(seed)
    learn_folder([write_lines(tmp_path / "odd.jsonl", episodes)], tmp_path / "world")
    world = simlayer.load(tmp_path / "world")
    assert "Traceback" not in caplog.text
    assert not any(rule.written() for rule in world.spec.rules)
    for row in [*episodes, *odd_episodes(seed + 100)]:
        sim = world.start(state=row.get("state"))
        for step in row["steps"]:
            assert isinstance(sim.predict(step["tool"], step["arguments"]).text, str)
            sim.observe(step["tool"], step["arguments"], step["observation"])
        assert world.restore(json.loads(json.dumps(sim.snapshot()))).state == sim.state
