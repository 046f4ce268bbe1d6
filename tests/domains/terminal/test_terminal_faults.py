import pytest
from terminals import STATE, bash, keys, logged

import simlayer

SPEC = "format: 1\ndomain: terminal\n"


@pytest.fixture
def world(write_world):
    build = logged(("python3 gen.py", ""))
    build["steps"][0]["state_patch"] = [{"op": "add", "path": "/files/~1project~1out", "value": "made"}]
    return simlayer.load(write_world(SPEC, state=STATE, recordings=[build]))


def test_a_full_disk_refuses_writes_until_a_file_is_removed(world):
    sim = world.start(faults=[{"kind": "disk_full", "free_bytes": 4096}])
    assert not bash(sim, "echo a > first").is_error
    reply = bash(sim, "echo b > second")
    assert (reply.source, reply.fault["kind"], reply.is_error) == ("fault", "disk_full", True)
    assert "No space left on device" in reply.text
    assert "100%" in bash(sim, "df .").text
    assert bash(sim, "cat first").source == "rule"
    again = world.restore(sim.snapshot())
    assert bash(again, "rm first; echo b > second; cat second").text == "b\n"


@pytest.mark.parametrize(
    ("fault", "command", "message"),
    [
        ({"kind": "read_only"}, "touch new", "Read-only file system"),
        ({"kind": "read_only", "paths": "/project"}, "python3 gen.py", "/project/out: Read-only file system"),
        ({"kind": "disk_full"}, "python3 gen.py", "No space left on device"),
        ({"kind": "disk_full"}, "pip install x", "No space left on device"),
        ({"kind": "read_only", "message": "frozen"}, "rm a.txt", "frozen"),
        ({"kind": "permission_denied", "paths": ["/project/src"]}, "cat src/b.txt", "Permission denied"),
        ({"kind": "permission_denied"}, "rm a.txt", "Permission denied"),
        ({"kind": "missing_command", "commands": "rm"}, "rm a.txt", "rm: command not found"),
        ({"kind": "no_network"}, "curl https://host.example/", "Could not resolve host"),
    ],
)
def test_a_fault_stops_the_commands_that_meet_it(world, fault, command, message):
    sim = world.start(faults=[fault])
    reply = bash(sim, command)
    assert (reply.source, reply.is_error, sim.state["files"]) == ("fault", True, STATE["files"])
    assert message in reply.text
    if fault != {"kind": "permission_denied"}:
        assert bash(sim, "cat a.txt").source == "rule"


def test_installing_a_missing_command_brings_it_back(world):
    sim = world.start(faults=[{"kind": "missing_command", "commands": ["grep"]}])
    assert bash(sim, "grep one a.txt").is_error
    bash(sim, "apt-get install -y grep")
    assert bash(sim, "grep one a.txt").text == "one\n"


def test_a_condition_begins_where_it_is_told_and_shows_on_the_screen(world):
    sim = world.start(faults=[{"kind": "read_only", "at": 2}])
    assert keys(sim, "touch x\n").source == "rule"
    assert "bash: y: Read-only file system" in keys(sim, "echo > y\n").text


def test_general_kinds_and_profiles_work_here_too(world):
    sim = world.start(faults=[{"kind": "lost_reply"}])
    assert bash(sim, "touch made").is_error
    assert "/project/made" in sim.state["files"]
    for profile in ("harsh", "offline", "flaky_network", "full_disk", "bare_image"):
        assert bash(world.start(faults=profile), "echo ok").text


def test_another_tool_gets_the_general_kind(write_world):
    spec = SPEC + "tools: [{name: save}]\nrules: [{tool: save, change: [{set: state.saved, value: 1}], text: OK}]\n"
    world = simlayer.load(write_world(spec))
    for kind in ("disk_full", "read_only", "permission_denied"):
        assert world.start(faults=[{"kind": kind}]).step("save").fault == {"kind": kind, "applied": False}


def test_a_relative_path_is_refused(world):
    with pytest.raises(simlayer.InputError, match="absolute path"):
        world.start(faults=[{"kind": "permission_denied", "paths": "src"}])
