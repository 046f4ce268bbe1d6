"""Finding tables, keys and the records that calls name."""

import random

import back_ends
import pytest
from back_ends import learned_world, misses, record


def wrong_steps(kind, shared=False):
    episodes = record(kind, 30, shared)
    return misses(learned_world(episodes[:22], shared), episodes[22:], shared)


@pytest.mark.slow
@pytest.mark.parametrize("shared", [False, True], ids=["reset", "never reset"])
@pytest.mark.parametrize(
    "kind",
    [
        back_ends.Tracker,
        back_ends.Numbered,
        back_ends.German,
        back_ends.OwnerNamed,
        back_ends.OwnerEmbedded,
        back_ends.Counting,
        back_ends.Uuids,
        back_ends.Timed,
        back_ends.Terse,
        back_ends.Seeded,
        back_ends.Projects,
        back_ends.Twins,
        back_ends.Store,
        back_ends.Contacts,
        back_ends.Checklists,
        back_ends.Bank,
        back_ends.Shop,
        back_ends.Clubs,
        back_ends.Cart,
        back_ends.Jobs,
    ],
)
def test_later_episodes_come_out_right(kind, shared):
    assert wrong_steps(kind, shared) == []


def test_a_key_is_found_whatever_it_is_called():
    sim = learned_world(record(back_ends.German, 20)).start()
    sim.step("anmelden", {"name": "ada"})
    sim.step("erfassen", {"title": "printer jams", "owner": "U-1"})
    assert sim.state["tickets"] == {
        "T-1": {"nr": "T-1", "title": "printer jams", "owner": "U-1", "priority": "normal", "status": "open"}
    }


def test_which_tools_write_comes_from_the_data():
    world = learned_world(record(back_ends.German, 20))
    writers = {rule.tool for rule in world.spec.rules if rule.change}
    assert writers == {"anmelden", "umbenennen", "erfassen", "aendern", "abschliessen", "verwerfen", "comment"}


def test_a_number_is_not_found_under_another_parent():
    sim = learned_world(record(back_ends.Projects, 20)).start()
    sim.step("create", {"project": "web", "title": "a"})
    assert sim.step("show", {"project": "api", "number": 1}).text == "404"


def test_a_given_list_is_the_table_and_keeps_its_shape():
    seeded = back_ends.Seeded(random.Random(0))
    state = {"tickets": list(seeded.tickets.values()), "people": list(seeded.users.values())}
    episodes = record(back_ends.Seeded, 30)
    world = learned_world(episodes[:22], state=state)
    assert misses(world, episodes[22:]) == []
    sim = world.start()
    sim.step("open_ticket", {"title": "no paper", "owner": "U-1"})
    assert [ticket["id"] for ticket in sim.state["tickets"]] == ["T-1", "T-2", "T-3", "T-4"]


def test_no_rule_remembers_an_argument():
    for kind in (back_ends.Tracker, back_ends.Seeded, back_ends.Terse, back_ends.Checklists):
        rules = str(learned_world(record(kind, 20)).spec.rules)
        assert not [word for word in (*back_ends.WORDS, "T-1", "U-1") if word in rules]
