import json
import random
from itertools import accumulate

from simlayer.core.compare.skipping_ids import skipping_ids
from simlayer.core.records import Episode, Step


def episodes(*runs):
    """Each run is of (tool, id) pairs."""

    def step(tool, number):
        return Step(tool, {}, json.dumps({"id": number, "link": f"https://t.example/#note-{number}"}))

    return [Episode(id=str(at), domain="mcp", steps=[step(*each) for each in run]) for at, run in enumerate(runs)]


def irregular(count):
    chance = random.Random(0)
    return [("add", number) for number in accumulate(chance.randint(1, 4) for _ in range(count))]


def test_an_id_that_skips_is_generated_wherever_its_records_are_shown():
    ids = irregular(20)
    found = skipping_ids(episodes(ids[:10], [*ids[10:], ("get", ids[0][1])]), {"add"})
    places = {(each.tool, each.field, each.after) for each in found.values()}
    assert places == {(tool, *place) for tool in ("add", "get") for place in [("id", None), ("link", "note-")]}


def test_a_regular_counter_is_not():
    assert not skipping_ids(episodes([("add", number) for number in range(10, 300, 10)]), {"add"})


def test_nor_is_one_that_two_tools_share():
    chance = random.Random(0)
    assert not skipping_ids(episodes([(chance.choice("ab"), number) for number in range(1, 60)]), {"a", "b"})


def test_nor_is_one_that_starts_again():
    assert not skipping_ids(episodes(irregular(12), irregular(12)), {"add"})
