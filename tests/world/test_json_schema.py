import json
from pathlib import Path

import jsonschema_rs
import pytest
from support import KEY_VALUE, ROOT, episode, run_cli, write_lines

import simlayer
from simlayer.core.records import DOMAINS
from simlayer.domains.starter import StarterOptions
from simlayer.learn.learner import learn_folder
from simlayer.learn.new_world import new_world
from simlayer.storage.document import Document
from simlayer.world import json_schema


def problems(folder):
    validator = jsonschema_rs.validator_for(json.loads(json_schema.generated()), validate_formats=True)
    return [error.message for error in validator.iter_errors(Document(folder / "world.yaml").data)]


def test_the_published_schema_is_current():
    current = run_cli("schema").stdout == Path(json_schema.__file__).with_name(json_schema.FILE).read_text()
    assert current, "world.yaml's records changed; run: .venv/bin/python -m simlayer.world.json_schema"


@pytest.mark.parametrize("domain", DOMAINS)
def test_starter_worlds_fit(tmp_path, domain):
    new_world(domain, tmp_path, StarterOptions())
    assert problems(tmp_path) == []


def test_learned_and_example_worlds_fit(tmp_path):
    episodes = [
        episode(n, ("set", {"key": f"k{n}", "value": f"v{n}"}, "OK"), ("get", {"key": f"k{n}"}, f"v{n}"))
        for n in range(6)
    ]
    learn_folder([write_lines(tmp_path / "e.jsonl", episodes)], tmp_path / "world")
    assert simlayer.load(tmp_path / "world").spec.rules
    for folder in (tmp_path / "world", *(path.parent for path in (ROOT / "examples").rglob("world.yaml"))):
        assert problems(folder) == []


@pytest.mark.parametrize(
    ("addition", "accepted"),
    [
        ("  x_note: mine\nx_owner: me", True),
        ("clock: 2030-01-01T00:00:00", True),
        ("  txet: a", False),
        ("  style: pretty", False),
        ("  change: [{sett: state.a}]", False),
        ("rulez: []", False),
        ("model: {temperature: 9}", False),
    ],
)
def test_the_schema_and_the_loader_agree(write_world, addition, accepted):
    folder = write_world(KEY_VALUE + addition)
    assert (not problems(folder)) == accepted
    if accepted:
        simlayer.load(folder)
    else:
        with pytest.raises(simlayer.InputError):
            simlayer.load(folder)
