"""Records that were there before the recordings, other writers, and taking in real replies."""

import json

import back_ends
import pytest
from back_ends import learned_world, misses, record


class Old(back_ends.Tracker):
    """It holds more tickets than the calls ever see."""

    def start(self):
        super().start()
        self.add_user("ada lovelace")
        for _ in range(40):
            self.open_ticket(title=self.phrase(), owner="U-1")

    def list_tickets(self, owner):
        return [each for each in self.tickets.values() if each["owner"] == owner][-3:]

    def choose(self):
        tool, arguments = super().choose()
        if tool == "list_tickets":
            arguments = {"owner": self.chance.choice(list(self.users))}
        return (tool, arguments) if tool != "list_comments" or arguments else self.choose()


@pytest.fixture(scope="module")
def old():
    episodes = record(Old, 22, shared=True)
    return episodes, learned_world(episodes, shared=True)


def test_a_record_first_seen_in_a_read_was_there_before(old):
    _, world = old
    assert world.stored_state["tickets"]
    assert all(int(key[2:]) <= 40 for key in world.stored_state["tickets"])


def test_a_record_that_was_not_seen_may_exist_but_one_seen_deleted_does_not(old):
    episodes, world = old
    deleted = next(s.arguments for e in episodes for s in e.steps if s.observation == "Done")
    unseen, gone = (world.start().step("get_ticket", arguments) for arguments in ({"ticket": "T-2"}, deleted))
    assert unseen.is_error
    assert gone.is_error
    assert unseen.confidence <= 0.5 < 0.9 < gone.confidence


def test_a_list_is_sure_only_under_a_parent_whose_records_are_all_known(old):
    sim = old[1].start()
    ticket = {"id": "T-2", "title": "old", "owner": "U-1", "priority": "normal", "status": "open"}
    sim.observe("get_ticket", {"ticket": "T-2"}, json.dumps(ticket))
    assert sim.predict("list_comments", {"ticket": "T-2"}).confidence <= 0.5
    new = json.loads(sim.step("open_ticket", {"title": "new", "owner": "U-1"}).text)
    assert sim.predict("list_comments", {"ticket": new["id"]}).confidence > 0.9
    sim.observe("list_comments", {"ticket": "T-2"}, "[]")
    sim.step("comment", {"ticket": "T-2", "body": "first"})
    assert sim.predict("list_comments", {"ticket": "T-2"}).confidence > 0.9


def test_observe_takes_in_a_list_and_moves_the_counter_past_it():
    sim = learned_world(record(back_ends.Tracker, 22)).start()
    ticket = {"id": "T-70", "title": "theirs", "owner": "U-1", "priority": "low", "status": "open"}
    sim.observe("add_user", {"name": "ada"}, '{"id": "U-1", "name": "ada"}')
    sim.observe("list_tickets", {}, json.dumps([ticket]))
    reply = sim.step("get_ticket", {"ticket": "T-70"})
    assert (json.loads(reply.text), reply.confidence) == (ticket, 1)
    assert json.loads(sim.step("open_ticket", {"title": "ours", "owner": "U-1"}).text)["id"] == "T-71"


@pytest.mark.parametrize(("kind", "reply"), [(back_ends.Terse, "T-9"), (back_ends.Tracker, None)])
def test_observe_stores_a_new_record_under_its_real_id(kind, reply):
    sim = learned_world(record(kind, 22)).start()
    sim.step("add_user", {"name": "ada"})
    ticket = {"id": "T-9", "title": "ours", "owner": "U-1", "priority": "normal", "status": "open"}
    sim.observe("open_ticket", {"title": "ours", "owner": "U-1"}, reply or json.dumps(ticket))
    assert sim.state["tickets"] == {"T-9": ticket}


def test_other_writers_leave_the_rules_as_they_are():
    def meddle(tracker):
        if tracker.chance.random() < 0.4:
            tracker.open_ticket(title=tracker.phrase(), owner="U-1")
            tracker.edit_ticket(tracker.chance.choice(list(tracker.tickets)[-3:]), title=tracker.phrase())

    world = learned_world(record(back_ends.Tracker, 30, shared=True, meddle=meddle), shared=True)
    assert not world.stored_state
    assert world.start().step("get_ticket", {"ticket": "T-900"}).confidence <= 0.5
    undisturbed = record(back_ends.Tracker, 8, seed=1)
    assert misses(back_ends.restarted(world), undisturbed) == []


def test_a_record_that_a_full_list_lacks_was_deleted_by_someone_else():
    sim = learned_world(record(back_ends.Tracker, 22, shared=True), shared=True).start()
    kept, gone = json.loads(sim.step("list_tickets", {}).text)[:2]
    sim.observe("list_tickets", {"status": "none such"}, "[]")
    assert gone["id"] in sim.state["tickets"]
    sim.observe("list_tickets", {}, json.dumps([kept]))
    assert list(sim.state["tickets"]) == [kept["id"]]
