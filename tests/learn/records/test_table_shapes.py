"""Replies that do not show plainly which table they belong to, and writes that do not say plainly what they change."""

import json

import pytest
from back_ends import WORDS, BackEnd, Tracker, learned_world, misses, record

from simlayer.core.records import Episode, Step


class Notes(BackEnd):
    """Subclasses add a call."""

    def start(self):
        self.notes = {}

    def add_note(self, title):
        key = f"N-{len(self.notes) + 1}"
        self.notes[key] = {"id": key, "title": title, "color": "none", "place": "desk"}
        return self.notes[key]

    def get_note(self, note):
        return self.notes[note]

    def choose(self):
        if not self.notes or self.chance.random() < 0.2:
            return "add_note", {"title": self.phrase()}
        note = {"note": self.chance.choice(list(self.notes)[-2:])}
        return self.chance.choice([("get_note", note), *self.calls(note)])


class Framed(Notes):
    """A write shows the whole list, and which item it was about."""

    def retitle(self, note, title):
        self.notes[note]["title"] = title
        return {"id": note, "title": title, "notes": list(self.notes.values())}

    def calls(self, note):
        return [("retitle", note | {"title": self.phrase()})]


class Formula(Notes):
    def cost(self, note, copies):
        return {"note": self.notes[note], "cents": 17 * copies + 40}

    def calls(self, note):
        return [("cost", note | {"copies": self.chance.randint(1, 500)})]


class Scored(Notes):
    """Each item of a list holds a record beside a field that follows from it."""

    def find(self):
        return [{"note": each, "link": f"/n/{key}"} for key, each in reversed(self.notes.items())][:3]

    def calls(self, _):
        return [("find", {})]


class Labelled(Notes):
    """A write shows the records that one column of another record holds."""

    def start(self):
        super().start()
        self.labels = {}

    def add_note(self, title):
        note = super().add_note(title)
        note["labels"] = []
        return note

    def add_label(self, name):
        key = f"L-{len(self.labels) + 1}"
        self.labels[key] = {"id": key, "name": name}
        return self.labels[key]

    def attach(self, note, labels):
        self.notes[note]["labels"] += [self.labels[label] for label in labels]
        return self.notes[note]["labels"]

    def calls(self, note):
        free = [key for key, each in self.labels.items() if each not in self.notes[note["note"]]["labels"]]
        write = ("attach", note | {"labels": free[-1:]}) if free else ("add_label", {"name": self.phrase()})
        return [write, write, ("get_note", note)]


class Tagged(Notes):
    """Pairs of a name and a value, which other records have too."""

    def add_note(self, title):
        note = super().add_note(title)
        note["tags"] = []
        return note

    def tag(self, note, key, value):
        tags = {each["key"]: each["value"] for each in self.notes[note]["tags"]} | {key: value}
        self.notes[note]["tags"] = [{"key": name, "value": text} for name, text in tags.items()]
        return "OK"

    def calls(self, note):
        return [("tag", note | {"key": self.chance.choice(WORDS[:3]), "value": self.phrase()})]


@pytest.mark.parametrize("kind", [Framed, Formula, Scored, Tagged])
def test_later_episodes_come_out_right(kind):
    episodes = record(kind, 13)
    world = learned_world(episodes[:10])
    assert misses(world, episodes[10:])[:2] == []
    assert {name for name in world.spec.defaults if not name.startswith("last_")} <= {"notes", "labels"}


def test_a_column_of_records_can_be_read_alone():
    sim = learned_world(record(Labelled, 12, steps=20)).start()
    for name in ("red", "blue"):
        sim.step("add_label", {"name": name})
    sim.step("add_note", {"title": "a"})
    for label, shown in (("L-2", ["blue"]), ("L-1", ["blue", "red"])):
        reply = sim.step("attach", {"note": "N-1", "labels": [label]})
        assert [each["name"] for each in json.loads(reply.text)] == shown


def test_an_argument_may_choose_a_column_that_no_call_chose():
    class Edited(Notes):
        def edit(self, note, field, value):
            self.notes[note][field] = value
            return "OK"

        def calls(self, note):
            return [("edit", note | {"field": self.chance.choice(["color", "place"]), "value": self.phrase()})]

    sim = learned_world(record(Edited, 6)).start()
    sim.step("add_note", {"title": "old"})
    sim.step("edit", {"note": "N-1", "field": "title", "value": "new"})
    assert json.loads(sim.step("get_note", {"note": "N-1"}).text)["title"] == "new"


def test_an_object_is_laid_over_the_record_whatever_its_fields_are_called():
    class Patched(Notes):
        def patch(self, note, data):
            self.notes[note].update(data)
            return self.notes[note]

        def calls(self, note):
            return [("patch", note | {"data": {self.chance.choice(["color", "place"]): self.phrase()}})]

    sim = learned_world(record(Patched, 6)).start()
    sim.step("add_note", {"title": "old"})
    assert json.loads(sim.step("patch", {"note": "N-1", "data": {"title": "new"}}).text)["title"] == "new"


def test_an_update_that_nothing_reads_back_belongs_to_the_table_that_it_is_named_for():
    def steps(n, noun):
        made = {"id": 1, "title": f"{noun} {WORDS[n]}", "size": 100 * len(noun) + n, "status": "open"}
        changed = made | {"title": f"new {WORDS[n]} {len(noun)}"}
        yield Step(f"create_{noun}", {"title": made["title"], "size": made["size"]}, json.dumps(made))
        yield Step(f"get_{noun}", {f"{noun}_id": 1}, json.dumps(made))
        yield Step(f"update_{noun}", {f"{noun}_id": 1, "title": changed["title"]}, json.dumps(changed))
        yield from [Step(f"get_{noun}", {f"{noun}_id": 1}, json.dumps(changed))] * (noun == "box")

    episodes = [Episode(id=str(n), domain="mcp", steps=[*steps(n, "box"), *steps(n, "crate")]) for n in range(8)]
    sim = (world := learned_world(episodes)).start()
    assert sum(isinstance(value, dict) for value in world.spec.defaults.values()) == 2
    for tool in ("create_box", "create_crate"):
        sim.step(tool, {"title": "old", "size": 5})
    sim.step("update_crate", {"crate_id": 1, "title": "new"})
    assert [json.loads(sim.step(f"get_{n}", {f"{n}_id": 1}).text)["title"] for n in ("box", "crate")] == ["old", "new"]


def test_the_time_at_which_a_record_reached_a_state_stays():
    class Finishing(Notes):
        def add_note(self, title):
            note = super().add_note(title)
            note.update(status="open", finished=None)
            return note

        def edit(self, note, status):
            self.notes[note].update(status=status, **{"finished": self.now()} if status == "done" else {})
            return self.notes[note]

        def calls(self, note):
            is_done = self.notes[note["note"]]["status"] == "done"
            return [] if is_done else [("edit", note | {"status": self.chance.choice(["busy", "done"])})] * 3

    sim = learned_world(record(Finishing, 10)).start()
    sim.step("add_note", {"title": "a"})
    first, again = (json.loads(sim.step("edit", {"note": "N-1", "status": "done"}).text) for _ in range(2))
    assert first["finished"] and again["finished"] == first["finished"]


def test_a_table_is_keyed_by_its_own_id_and_not_by_the_name_of_its_parent():
    class Secrets(BackEnd):
        def start(self):
            self.secrets, self.versions = {}, {}

        def create(self, name, about):
            self.secrets[name] = {"name": name, "about": about}
            return self.secrets[name]

        def put(self, name, value):
            self.versions[name] = {"name": name, "version": self.uuid(), "value": value}
            return self.versions[name]

        def catalogue(self):
            return list(self.secrets.values())

        def history(self):
            return list(self.versions.values())

        def describe(self, name):
            return self.secrets[name]

        def choose(self):
            if empty := self.secrets.keys() - self.versions.keys():
                return "put", {"name": min(empty), "value": self.phrase()}
            reads = [("catalogue", {}), ("history", {}), *(("describe", {"name": n}) for n in list(self.secrets)[-1:])]
            return self.chance.choice([("create", {"name": self.phrase(), "about": self.phrase()}), *reads])

    sim = learned_world(record(Secrets, 6)).start()
    sim.step("create", {"name": "db", "about": "x"})
    for value in ("one", "two"):
        sim.step("put", {"name": "db", "value": value})
    assert [each["value"] for each in json.loads(sim.step("history").text)] == ["one", "two"]


class Remarks(Notes):
    """Children, whose changes count as revisions of their parent."""

    def start(self):
        super().start()
        self.remarks, self.made = {}, 0

    def add_note(self, title):
        note = super().add_note(title)
        note["revision"] = 0
        return note

    def add_remark(self, note, body):
        self.made += 1
        key = f"R-{self.made}"
        self.remarks[key] = {"id": key, "note": note, "body": body}
        return self.remarks[key]

    def edit_remark(self, remark, body):
        self.remarks[remark]["body"] = body
        self.notes[self.remarks[remark]["note"]]["revision"] += 1
        return self.remarks[remark]

    def calls(self, note):
        edits = [("edit_remark", {"remark": key, "body": self.phrase()}) for key in list(self.remarks)[-1:]]
        return [("get_note", note), ("add_remark", note | {"body": self.phrase()}), *edits]


def test_a_write_to_a_child_may_change_its_parent():
    episodes = record(Remarks, 13, steps=20)
    assert misses(learned_world(episodes[:10]), episodes[10:])[:2] == []


def test_a_record_may_show_its_children():
    class Shown(Remarks):
        def get_note(self, note):
            return self.notes[note] | {"remarks": [each for each in self.remarks.values() if each["note"] == note]}

    episodes = record(Shown, 11, steps=20)
    assert misses(learned_world(episodes[:8]), episodes[8:])[:2] == []


def test_a_copy_shows_its_record_as_it_is_now_or_as_it_was_if_that_is_unknown():
    class Renamed(Labelled):
        def attach(self, note, labels):
            return super().attach(note, labels) and self.notes[note]

        def rename_label(self, label, name):
            self.labels[label]["name"] = name
            return self.labels[label]

        def calls(self, note):
            renames = [("rename_label", {"label": key, "name": self.phrase()}) for key in list(self.labels)[:1]]
            return super().calls(note) + renames

    sim = learned_world(record(Renamed, 8, steps=20)).start()
    sim.step("add_label", {"name": "red"})
    sim.step("add_note", {"title": "a"})
    sim.step("attach", {"note": "N-1", "labels": ["L-1"]})
    sim.step("rename_label", {"label": "L-1", "name": "rust"})
    state = sim.state | {"labels": {}}
    shown = [json.loads(each.step("get_note", {"note": "N-1"}).text) for each in (sim, sim.world.start(state=state))]
    assert [note["labels"][0]["name"] for note in shown] == ["rust", "red"]


def test_the_children_of_a_deleted_record_leave_the_state():
    sim = learned_world(record(Tracker, 12)).start()
    sim.step("add_user", {"name": "ada"})
    sim.step("open_ticket", {"title": "printer jams", "owner": "U-1"})
    sim.step("comment", {"ticket": "T-1", "body": "once more"})
    assert "once more" in json.dumps(sim.state)
    sim.step("drop_ticket", {"ticket": "T-1"})
    assert "once more" not in json.dumps(sim.state)


def test_a_record_belongs_to_the_parent_that_made_it_although_no_reply_says_so():
    class Filed(Notes):
        def start(self):
            super().start()
            self.folders = {}

        def add_note(self, title, folder):
            self.folders.setdefault(folder, []).append(note := super().add_note(title))
            return note

        def browse(self, folder):
            return self.folders.get(folder, [])

        def calls(self, _):
            return [("browse", {})]

        def choose(self):
            tool, arguments = super().choose()
            return tool, arguments | ({} if tool == "get_note" else {"folder": self.chance.choice(WORDS[:2])})

    episodes = record(Filed, 11)
    assert misses(learned_world(episodes[:8]), episodes[8:])[:2] == []


def test_a_record_that_differs_in_each_episode_was_not_there_before():
    def steps(n):
        return [Step("get_job", {"job": "J-1"}, json.dumps({"id": "J-1", "title": WORDS[n], "size": 30 + n}))] * 2

    world = learned_world([Episode(id=str(n), domain="mcp", steps=steps(n)) for n in range(6)])
    assert "J-1" not in json.dumps(world.start().state)


@pytest.mark.slow
def test_a_list_links_to_its_next_page():
    class Paged(Notes):
        def browse(self, page):
            rows = list(self.notes.values())
            link = {"link": {"next": {"page": page + 1}}} if len(rows) > 3 * page else {}
            return {"status": 200, "headers": {"server": "x"} | link, "body": rows[3 * page - 3 : 3 * page]}

        def calls(self, _):
            return [("add_note", {"title": self.phrase()}), *[("browse", {"page": self.chance.randint(1, 3)})] * 2]

    episodes = record(Paged, 9, steps=20)
    assert misses(learned_world(episodes[:6]), episodes[6:])[:2] == []


def test_counts_by_day_are_no_record():
    def steps(n):
        counts = {f"2030-01-0{day}": day * 7 + (day == 1) * n % 3 for day in range(1, 5)}
        return [Step("visits", {"page": "home", "least": counts["2030-01-01"]}, json.dumps(counts))] * 2

    world = learned_world([Episode(id=str(n), domain="mcp", steps=steps(n)) for n in range(6)])
    assert world.spec.defaults == {}
