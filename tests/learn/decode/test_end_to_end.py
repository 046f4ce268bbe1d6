"""Servers that reply in text are learned well enough to be right about episodes that were not recorded."""

import re

import pytest
import text_trackers as trackers

from simlayer.core.records import Episode, Step


def misses(world, episodes):
    for episode in episodes:
        simulation = world.start()
        for step in episode.steps:
            if (reply := simulation.step(step.tool, step.arguments)).text != step.observation:
                yield step, reply.text


@pytest.mark.slow
@pytest.mark.parametrize(
    "view", [trackers.Sections, trackers.TableAfterWrites, trackers.UsDates, trackers.Csv, trackers.Xml]
)
def test_a_tracker_is_learned_in_each_spelling(view, learned):
    world = learned([episode.to_json() for episode in trackers.episodes(view, 15)])
    assert list(misses(world, trackers.episodes(view, 4, seed=1))) == []
    ticket = {"title": "new", "points": 3, "due": "2027-05-06", "tags": ["ui"]}
    assert world.start().step("create_ticket", ticket).confidence >= 0.9


def test_a_checklist_with_icons_and_a_clock_in_us_form(learned):
    def episode(number, flips):
        def card(done):
            return f"## chore {number} {'✅' if done else '⏳'}\nID: C-1\nMade: 3/4/2027, 9:{number + 10}:05 AM"

        steps = [{"tool": "add_chore", "arguments": {"title": f"chore {number}"}, "observation": card(False)}]
        steps += [{"tool": "toggle", "arguments": {"id": "C-1"}, "observation": card(n % 2 == 0)} for n in range(flips)]
        return {"format": 1, "id": str(number), "domain": "mcp", "steps": steps}

    simulation = learned([episode(number, number % 4) for number in range(12)]).start()
    made = simulation.step("add_chore", {"title": "mop"}).text
    assert re.fullmatch(r"## mop ⏳\nID: C-1\nMade: \d+/\d+/\d{4}, \d+:\d\d:\d\d [AP]M", made)
    assert [simulation.step("toggle", {"id": "C-1"}).text for _ in range(2)] == [made.replace("⏳", "✅"), made]


@pytest.mark.slow
def test_a_message_gives_the_id_of_a_child_that_only_its_parent_shows(learned):
    def episode(number):
        name, notes = f"Pat {trackers.WORDS[number]}", []
        steps = [("add_contact", {"name": name}, "Contact created with ID 1")]
        for text in (f"{word} call {trackers.WORDS[number - 1]}" for word in trackers.WORDS[: 2 + number % 3]):
            notes.append(f"- [{len(notes) + 1}] {text}")
            steps.append(("add_note", {"contact_id": 1, "text": text}, f"Note {len(notes)} added to {name}"))
            steps.append(("get_contact", {"contact_id": 1}, "\n".join([f"Name: {name}", "ID: 1", "Notes:", *notes])))
        return Episode(id=str(number), domain="mcp", steps=[Step(*step) for step in steps])

    assert list(misses(learned([episode(number).to_json() for number in range(9)]), [episode(11)])) == []
