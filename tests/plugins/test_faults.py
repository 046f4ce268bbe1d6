"""What a plug-in's fault does to a call is what the episode says of it."""

import json
import re

import pytest
from support import KEY_VALUE, ROOT, run_cli

import simlayer

WRITE = ("set", {"key": "k", "value": "v"})


@pytest.fixture
def world(write_world):
    return simlayer.load(write_world(KEY_VALUE))


@pytest.mark.parametrize("wrapped", [False, True])
def test_asking_twice_for_one_write_is_an_error(world, wrapped):
    @simlayer.register_fault("twice")
    class Twice(simlayer.Fault):
        def act(self, call):
            yield from call.ask()
            return simlayer.FaultEffect((yield from call.ask()).reply, performed=call.action)

    faults = [{"kind": "twice"}]
    env = simlayer.with_faults(world.start(), faults) if wrapped else world.start(faults=faults)
    with pytest.raises(simlayer.SimlayerError, match="'twice' asked twice for the same call of set"):
        env.step(*WRITE)


@pytest.mark.parametrize("wrapped", [False, True])
def test_applied_is_true_to_the_state_when_performed_is_left_out(world, wrapped):
    @simlayer.register_fault("false_ack")
    class FalseAck(simlayer.Fault):
        def act(self, call):
            return simlayer.FaultEffect((yield from call.ask()).reply)

    faults = [{"kind": "false_ack", "at": [1]}]
    env = simlayer.with_faults(world.start(), faults) if wrapped else world.start(faults=faults)
    assert env.step(*WRITE).fault == {"kind": "false_ack", "applied": wrapped}
    assert env.step("get", {"key": "k"}).text == ("v" if wrapped else "No key k")


def test_the_guides_faults_last_as_long_as_it_says(world):
    guide = (ROOT / "docs/how-to/extend.md").read_text()
    example = re.search(r'@simlayer.register_fault\("outage"\).*?(?=```)', guide, re.DOTALL)[0]
    exec(example, {"simlayer": simlayer, "__name__": "guide"})

    @simlayer.register_fault("gone")
    class Gone(simlayer.Fault):
        lasts = True

        def act(self, call):
            return simlayer.FaultEffect(call.error("error", "Gone"))

    for kind, failing in [("outage", [2, 3, 4]), ("gone", [2, 3, 4, 5, 6])]:
        sim = world.start(faults=[{"kind": kind, "at": [2]}])
        assert [number for number in range(1, 7) if sim.step("list").fault] == failing


def test_asking_for_another_tool_is_an_error(world):
    @simlayer.register_fault("detour")
    class Detour(simlayer.Fault):
        def act(self, call):
            return simlayer.FaultEffect((yield from call.ask(simlayer.Action("list", {}))).reply)

    with pytest.raises(simlayer.SimlayerError, match="only for the tool that it hit"):
        simlayer.with_faults(world.start(), [{"kind": "detour"}]).step(*WRITE)


def test_a_long_list_of_faults_is_not_taken_for_a_files_name(write_world):
    faults = json.dumps([{"kind": "error", "at": [number]} for number in range(1, 20)])
    assert run_cli("serve", write_world(KEY_VALUE), "--faults", faults, "--print-config").returncode == 0
