import json
import sys

import mcp_programs
import pytest
from python_worlds import write_python_world
from support import ROOT, episode, run_cli, write_lines

import simlayer
from simlayer.exploration.origin import Origin
from simlayer.fidelity.check import check_world
from simlayer.fidelity.check.against import Probing, check_against
from simlayer.storage.episode_file import read_episodes
from simlayer.storage.locks import exclusive

pytestmark = pytest.mark.slow

KEEPS_DUPLICATES = """
@simlayer.tool
def add_tag(ctx, args):
    ctx.state["tags"].append(args["tag"])
    return "Added"

@simlayer.tool
def list_tags(ctx, args):
    return ctx.state["tags"]
"""
RIGHT = KEEPS_DUPLICATES.replace(
    "    ctx.state[", '    if args["tag"] in ctx.state["tags"]:\n        return "Already there"\n    ctx.state['
)


def tags_world(tmp_path, code, **spec):
    folder = write_python_world(tmp_path / "world", code, ("add_tag", "list_tags"), {"tags": []}, **spec)
    steps = ("list_tags", {}, "[]"), ("add_tag", {"tag": "red"}, "Added"), ("list_tags", {}, '["red"]')
    write_lines(folder / "recordings.jsonl", [episode("first", *steps)])
    return folder


def probe(folder, **options):
    command = [sys.executable, str(ROOT / "tests/helpers/mcp_scripts/tags_server.py"), str(folder.parent / "tags.json")]
    return check_against(folder, Origin(command=command), Probing(**{"steps": 12} | options), allow_code=True)


def real_calls(folder):
    return [json.loads(line) for line in (folder.parent / "tags.log").read_text().splitlines()]


def recorded_calls(folder):
    return [
        [step.tool, step.arguments] for each in read_episodes(folder / "recordings.jsonl")[1:] for step in each.steps
    ]


def test_a_repeated_write_shows_a_difference_which_the_recordings_then_hold(tmp_path):
    folder = tags_world(tmp_path, KEEPS_DUPLICATES)
    assert check_world(folder, allow_code=True).passed
    found = probe(folder, allow=["add_tag"])
    example = found.causes[0].examples[0]
    assert not found.passed and (example.real, example.simulated) == ('"Already there"', '"Added"')
    assert recorded_calls(folder) == real_calls(folder)
    assert not check_world(folder, allow_code=True).passed


def test_where_nothing_differs_nothing_is_added(tmp_path):
    folder = tags_world(tmp_path, RIGHT)
    found = probe(folder, allow=["add_tag"])
    assert found.passed and found.newly_reached == 1 and not recorded_calls(folder)


def test_it_writes_only_with_the_tools_and_values_that_are_allowed(tmp_path):
    folder = tags_world(tmp_path, KEEPS_DUPLICATES)
    assert probe(folder).not_allowed == ["add_tag"]
    assert {name for name, _ in real_calls(folder)} == {"list_tags"}
    probe(folder, allow=["*"], values=["tag=safe"], steps=30)
    assert {arguments["tag"] for name, arguments in real_calls(folder) if name == "add_tag"} == {"safe"}


def test_secrets_stay_out_of_the_recordings_and_the_report(tmp_path):
    folder = tags_world(tmp_path, KEEPS_DUPLICATES)
    found = probe(folder, allow=["*"], values=["tag=classified-42"], redact=[r"classified-\d+"])
    assert found.added and "classified" not in (folder / "recordings.jsonl").read_text() + repr(found)


def test_a_server_that_starts_elsewhere_is_not_written_to_or_recorded(tmp_path):
    folder = tags_world(tmp_path, RIGHT)
    (tmp_path / "tags.json").write_text('["left over"]')
    found = probe(folder, allow=["*"])
    assert found.starts_elsewhere and not found.passed and not recorded_calls(folder)
    assert real_calls(folder) == [["list_tags", {}]]
    assert probe(folder, allow=["*"], episodes=2, reset=f"rm -f {tmp_path / 'tags.json'}").passed


def test_on_a_shared_back_end_every_write_joins_the_timeline(tmp_path):
    folder = tags_world(tmp_path, RIGHT, backend="shared")
    (tmp_path / "tags.json").write_text('["red"]')
    found = probe(folder, allow=["*"], episodes=2)
    assert found.passed and len(found.added) == 2
    assert simlayer.load(folder, allow_code=True).state["tags"] == json.loads((tmp_path / "tags.json").read_text())


def test_what_was_recorded_before_the_server_died_is_kept(tmp_path):
    folder = tags_world(tmp_path, RIGHT, backend="shared")
    (tmp_path / "tags.json").write_text('["red"]')
    with pytest.raises(simlayer.SimlayerError):
        probe(folder, allow=["*"], values=["tag=a", "tag=b", "tag=c", "tag=fatal"], steps=200, seed=1)
    assert recorded_calls(folder) == real_calls(folder)[:-1] and len(real_calls(folder)) > 2


def test_it_refuses_a_world_that_another_run_is_writing(tmp_path):
    folder = tags_world(tmp_path, RIGHT)
    with exclusive(folder), pytest.raises(simlayer.InputError, match="another run"):
        probe(folder)


def test_it_finds_the_duplicate_on_the_real_memory_server_and_learning_mends_it(tmp_path):
    episodes, world = tmp_path / "episodes.jsonl", tmp_path / "world"
    for number in range(4):
        with simlayer.record(simlayer.connect(mcp_programs.memory(tmp_path / f"{number}.jsonl")), episodes) as server:
            server.step("read_graph", {})
            for step in range(3):
                names = [f"{word}{number}{step}" for word in ("Ada", "Bo", "Cy")]
                relations = [
                    {"from": names[0], "to": name, "relationType": f"knows{step}"} for name in names[1 + step % 2 :]
                ]
                server.step("create_relations", {"relations": relations})
                server.step("read_graph", {})

    def retry():
        """How many relations a repeated call says that it made, and how many the graph then has."""
        sim, relation = simlayer.load(world).start(), {"from": "Xi", "to": "Yu", "relationType": "likes"}
        made = [json.loads(sim.step("create_relations", {"relations": [relation]}).text) for _ in range(2)]
        return len(made[1]), len(json.loads(sim.step("read_graph", {}).text)["relations"])

    assert run_cli("learn", episodes, "-o", world).returncode == 0
    assert retry()[0] == 1
    tools = ["--allow", "create_relations", "--skip", "*_nodes", "--steps", "30"]
    probed = run_cli("check", world, "--against", *tools, "--", *mcp_programs.memory(tmp_path / "probed.jsonl"))
    assert probed.returncode == 1 and "create_relations lists too many items" in probed.stdout
    command = probed.stdout.rpartition("simlayer learn")[2].split()
    assert run_cli("learn", *command).returncode == 0
    assert retry() == (0, 1)
