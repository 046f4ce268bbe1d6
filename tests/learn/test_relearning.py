"""`learn` and the folder that it writes."""

import json

import learn_environments as apis
import pytest
from support import episode, run_cli, write_lines

import simlayer
from simlayer.learn.learner import learn_folder
from simlayer.storage.document import Document

pytestmark = pytest.mark.slow


@pytest.fixture
def train(tmp_path):
    return write_lines(tmp_path / "train.jsonl", apis.record(apis.Directory, range(8)))


@pytest.fixture
def folder(train, tmp_path):
    learn_folder([train], tmp_path / "world")
    return tmp_path / "world"


def edit(folder, old, new):
    text = (folder / "world.yaml").read_text()
    assert old in text
    (folder / "world.yaml").write_text(text.replace(old, new, 1))


def test_each_rule_states_its_support_and_accuracy(folder):
    rules = Document(folder / "world.yaml").data["rules"]
    assert sum(rule["learned"]["support"] for rule in rules) == 8 * 16
    assert all(0 < rule["learned"]["accuracy"] <= 1 for rule in rules)


def test_learning_again_changes_nothing(train, folder):
    before = {path.name: path.read_bytes() for path in folder.iterdir()}
    learn_folder([train], folder, force=True)
    assert {path.name: path.read_bytes() for path in folder.iterdir()} == before


def test_learning_again_keeps_what_a_person_wrote(train, folder):
    mine = "# the boss is special\n- tool: get_person\n  when: args.person_id == 1  # always\n  text: classified\n"
    edit(folder, "\nrules:\n", "\ninstruction: Be terse.\nx_owner: platform\n\nrules:\n" + mine + "\n")
    edit(folder, "text: Moved.", "text: Transferred.")
    (folder / "NOTES.md").write_text("mine")
    learn_folder([train], folder, force=True)
    text, sim = (folder / "world.yaml").read_text(), simlayer.load(folder).start()
    assert mine in text and "x_owner: platform" in text and "instruction: Be terse." in text
    assert (folder / "NOTES.md").read_text() == "mine"
    assert sim.step("get_person", {"person_id": 1}).text == "classified"
    assert sim.step("move_person", {"person_id": 2, "team": "red"}).text == "Transferred."
    assert sim.step("move_person", {"person_id": 50, "team": "red"}).is_error
    assert json.loads(sim.step("get_person", {"person_id": 2}).text)["team"] == "red"


def test_a_world_is_not_replaced_without_force(train, folder):
    result = run_cli("learn", train, "-o", folder)
    assert result.returncode == 2 and "--force" in result.stderr


def test_a_broken_line_leaves_no_world(train, tmp_path):
    train.write_text(train.read_text() + "not json\n")
    result = run_cli("learn", train, "-o", tmp_path / "new")
    assert result.returncode == 2 and "train.jsonl:9" in result.stderr and "Traceback" not in result.stderr
    assert sorted(path.name for path in tmp_path.iterdir()) == ["train.jsonl"]


def test_episodes_of_two_domains_are_refused(tmp_path):
    rows = [episode(1, ("get", {}, "a")), episode(2, ("get", {}, "a"), domain="web")]
    with pytest.raises(simlayer.InputError, match="learn a world for each"):
        learn_folder([write_lines(tmp_path / "mixed.jsonl", rows)], tmp_path / "world")


def test_the_same_episodes_give_the_same_world_in_any_process(tmp_path, monkeypatch):
    train = write_lines(tmp_path / "train.jsonl", apis.record(apis.Tracker, range(10)))
    for seed in ("1", "2"):
        monkeypatch.setenv("PYTHONHASHSEED", seed)
        assert run_cli("learn", train, "-o", tmp_path / seed).returncode == 0
    assert (tmp_path / "1" / "world.yaml").read_text() == (tmp_path / "2" / "world.yaml").read_text()


def test_bad_arguments_get_the_environments_own_wording(tmp_path):
    tools = [{"name": "get", "inputSchema": {"type": "object", "required": ["key"]}}]
    refusal = ("get", {}, "Validation failed for get: key is missing", {"is_error": True})
    train = write_lines(tmp_path / "train.jsonl", [episode(1, refusal, ("get", {"key": "a"}, "1"), tools=tools)])
    learn_folder([train], tmp_path / "world")
    reply = simlayer.load(tmp_path / "world").start().step("get", {"other": 1})
    assert reply.is_error and reply.text.startswith("Validation failed for get: ") and "key" in reply.text
