import random

import pytest

from simlayer.core.records import Action
from simlayer.world.dependence import Dependencies
from simlayer.world.spec import Behavior
from simlayer.world.writes import Writes

pytestmark = pytest.mark.slow

VALUES = ["a", "b", "A ", "a/b", "/a/b/", "./b", "c/a/b", "/c", "d/e", 7, "7", *range(100, 130), "", "*.py"]
BEHAVIOR = {"find": Behavior(stateless=True), "list": Behavior(depends_on={"set": "never", "move": "always"})}


class Counting(Dependencies):
    asked = 0

    def affects(self, write, call):
        self.asked += 1
        return super().affects(write, call)


def draw(chance, tools):
    names = chance.sample(["key", "path", "note"], chance.randrange(3))
    return Action(
        chance.choice(tools), {name: chance.choice(VALUES) for name in names}, chance.choice([None, None, "s"])
    )


@pytest.mark.parametrize("seed", range(5))
def test_the_index_finds_what_a_scan_finds_in_every_fork(seed):
    chance, dependencies = random.Random(seed), Dependencies(BEHAVIOR, frozenset())
    versions = [Writes()]
    for step in range(400):
        older = chance.choice(versions[-40:]) if step % 100 == 99 else versions[-1]
        versions.append(writes := Writes(draw(chance, ["set", "move", "drop"]), older))
        call, since = draw(chance, ["get", "find", "list"]), chance.choice([0, chance.randrange(len(writes) + 1)])
        scanned = [write for write in list(writes)[: len(writes) - since] if dependencies.affects(write, call)]
        assert list(writes.affecting(call, dependencies, since)) == scanned


def test_writes_of_other_keys_are_not_looked_at():
    writes, dependencies = Writes.of(Action("set", {"key": n}) for n in range(5000)), Counting({}, frozenset())
    assert list(writes.affecting(Action("get", {"key": 3}), dependencies)) == [Action("set", {"key": 3})]
    assert dependencies.asked < 100
