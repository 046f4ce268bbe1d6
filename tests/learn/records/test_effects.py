"""What calls do to records."""

import json

import back_ends
from back_ends import learned_world, record


def start(kind, count=22):
    sim = learned_world(record(kind, count)).start()
    sim.step("add_user", {"name": "ada"})
    sim.step("open_ticket", {"title": "printer jams", "owner": "U-1"})
    return sim


def data(sim, tool, **arguments):
    return json.loads(sim.step(tool, arguments).text)


def test_optional_arguments_combine_as_they_never_did_in_the_recordings():
    episodes = record(back_ends.Tracker, 22)
    assert not any({"title", "priority"} <= s.arguments.keys() for e in episodes for s in e.steps if "edit" in s.tool)
    ticket = data(start(back_ends.Tracker), "edit_ticket", ticket="T-1", title="no toner", priority="high")
    assert (ticket["title"], ticket["priority"], ticket["status"]) == ("no toner", "high", "open")


def test_deleting_a_record_deletes_those_that_belong_to_it():
    sim = start(back_ends.Tracker)
    sim.step("comment", {"ticket": "T-1", "body": "again"})
    assert len(data(sim, "list_comments")) == 1
    sim.step("drop_ticket", {"ticket": "T-1"})
    assert data(sim, "list_comments") == []


def test_a_deleted_id_is_not_used_again():
    sim = start(back_ends.Tracker)
    sim.step("drop_ticket", {"ticket": "T-1"})
    assert data(sim, "open_ticket", title="no toner", owner="U-1")["id"] == "T-2"


def test_a_parent_counts_its_children():
    sim = start(back_ends.Counting)
    for body in ("one", "two"):
        sim.step("comment", {"ticket": "T-1", "body": body})
    ticket = data(sim, "get_ticket", ticket="T-1")
    assert (ticket["comments"], ticket["url"]) == (2, "https://t.example/T-1")


def test_a_copied_name_follows_its_record():
    sim = start(back_ends.OwnerNamed)
    sim.step("rename_user", {"user": "U-1", "name": "grace"})
    assert data(sim, "get_ticket", ticket="T-1")["owner_name"] == "grace"


def test_each_write_touches_only_its_own_times():
    sim = start(back_ends.Timed)
    made = data(sim, "get_ticket", ticket="T-1")
    edited = data(sim, "edit_ticket", ticket="T-1", title="no toner")
    closed = data(sim, "close_ticket", ticket="T-1")
    assert made["closed"] is None
    assert made["created"] == closed["created"] < edited["changed"] == closed["changed"] < closed["closed"]


def test_a_write_is_unsure_in_a_state_in_which_it_was_never_recorded():
    class Careful(back_ends.Tracker):
        def choose(self):
            tool, arguments = super().choose()
            is_closed = self.tickets.get(arguments.get("ticket"), {}).get("status") == "closed"
            return self.choose() if tool == "comment" and is_closed else (tool, arguments)

    sim = start(Careful)
    assert sim.step("comment", {"ticket": "T-1", "body": "one"}).confidence > 0.9
    sim.step("close_ticket", {"ticket": "T-1"})
    assert sim.step("comment", {"ticket": "T-1", "body": "two"}).confidence <= 0.5


def test_leaving_a_state_that_no_recorded_call_left_is_unsure():
    class NeverReopened(back_ends.Tracker):
        def set_status(self, ticket, status):
            self.found(self.tickets, ticket, "ticket")["status"] = status
            return self.tickets[ticket]

        def choose(self):
            if not self.tickets or self.chance.random() < 0.7:
                return super().choose()
            key = self.chance.choice(list(self.tickets))
            status = "closed" if self.tickets[key]["status"] == "closed" else self.chance.choice(["open", "closed"])
            return "set_status", {"ticket": key, "status": status}

    sim = start(NeverReopened)
    assert sim.step("set_status", {"ticket": "T-1", "status": "closed"}).confidence > 0.9
    assert sim.step("set_status", {"ticket": "T-1", "status": "open"}).confidence <= 0.5


def test_a_refusal_that_only_other_tools_showed_is_likely():
    class Careful(back_ends.Tracker):
        def choose(self):
            tool, arguments = super().choose()
            is_missing = arguments.get("ticket") not in self.tickets
            return self.choose() if tool == "close_ticket" and is_missing else (tool, arguments)

    reply = start(Careful).step("close_ticket", {"ticket": "T-9"})
    assert (reply.text, reply.is_error) == ("Error: ticket T-9 not found", True)
    assert reply.confidence <= 0.5


def test_a_server_that_counts_on_from_its_highest_id_uses_a_deleted_one_again():
    class Reusing(back_ends.Numbered):
        def new_id(self, kind):
            return max(self.tickets, default=0) + 1 if kind == "t" else super().new_id(kind)

    episodes = record(Reusing, 30, shared=True)
    assert back_ends.misses(learned_world(episodes[:22], shared=True), episodes[22:], shared=True) == []


def test_tables_may_share_a_counter():
    class Sharing(back_ends.Numbered):
        def new_id(self, kind):
            return super().new_id("t")

    episodes = record(Sharing, 30, shared=True)
    assert back_ends.misses(learned_world(episodes[:22], shared=True), episodes[22:], shared=True) == []


def test_a_list_may_show_when_its_table_was_last_written():
    class Stamped(back_ends.Projects):
        stamp = "2025-01-01T00:00:00.000Z"

        def step(self, tool, **arguments):
            step = super().step(tool, **arguments)
            if tool in ("create", "label") and not step.is_error:
                self.stamp = self.now()
            return step

        def browse(self, project):
            return {"issues": super().browse(project), "changed": self.stamp}

    sim = learned_world(record(Stamped, 22, shared=True), shared=True).start()
    first, second = (data(sim, "browse", project="web")["changed"] for _ in range(2))
    sim.step("create", {"project": "web", "title": "new"})
    assert first == second != data(sim, "browse", project="web")["changed"]


def test_a_position_may_count_on_from_the_open_records_only():
    class Ranked(back_ends.Tracker):
        def open_ticket(self, **arguments):
            rank = max((each["rank"] for each in self.tickets.values() if each["status"] == "open"), default=0) + 1
            ticket = super().open_ticket(**arguments)
            ticket["rank"] = rank
            return ticket

    episodes = record(Ranked, 30, shared=True)
    assert back_ends.misses(learned_world(episodes[:22], shared=True), episodes[22:], shared=True) == []


def test_an_argument_may_be_left_out_although_every_record_that_was_read_had_it():
    class Titled(back_ends.Checklists):
        def begin(self, name, title=""):
            self.title = title
            return super().begin(name)

        def about(self, name):
            return {"title": self.title, "kind": "list"}

        def choose(self):
            tool, arguments = super().choose()
            if tool == "begin":
                return tool, arguments | self.some(title=self.phrase())
            return ("about", arguments) if tool == "read" and self.title and self.some(x=1) else (tool, arguments)

    sim = learned_world(record(Titled, 22)).start()
    sim.step("begin", {"name": "trip"})
    sim.step("add", {"name": "trip", "text": "tent"})
    assert data(sim, "read", name="trip")["entries"] == [{"text": "tent", "done": False}]
