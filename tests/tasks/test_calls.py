import pytest
from support import KEY_VALUE, make_world

import simlayer
from simlayer.tasks.calls import calls_of


@pytest.mark.parametrize(("key", "applied"), [("a", True), ("locked", False)])
def test_a_write_that_changed_the_state_is_applied_however_its_reply_reads(tmp_path, key, applied):
    rules = """rules:
- {tool: set, when: args.key == 'locked', text: "Error: it is locked"}
- {tool: set, change: [{set: 'state.items[args.key]', value: '${args.value}'}], text: '${args.value}'}
"""
    world = simlayer.load(make_world(tmp_path / "world", KEY_VALUE.replace("rules:\n", rules)))
    sim = world.start()
    sim.step("set", {"key": key, "value": "Error: the printer is on fire"})
    assert [call["applied"] for call in calls_of(world, sim.sim_state)] == [applied]
