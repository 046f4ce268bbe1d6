"""Each pass of the search has a small server that is not learned exactly without it."""

import json

import pytest
from learn_environments import Api, Refused, record
from support import episode, write_lines

import simlayer
from simlayer.core.progress import silent
from simlayer.learn.cross_validation import Fold, free_run
from simlayer.learn.program import Program
from simlayer.learn.search import entry
from simlayer.learn.search.entry import search
from simlayer.learn.tools import collect_tools
from simlayer.rules.rule import Rule
from simlayer.rules.spec import RuleSpec
from simlayer.world.folder import Contents
from simlayer.world.spec import WorldSpec


class Graph(Api):
    """A batch goes into a hidden collection, which keeps no item twice."""

    def set_up(self):
        self.links = []

    def options(self):
        new = [{"from": self.word(), "to": self.word()} for _ in range(self.chance.randint(1, 2))]
        again = self.chance.sample(self.links, min(len(self.links), 1))
        return [("create_links", {"links": new}), ("create_links", {"links": again + new}), ("read_graph", {})]

    def do_create_links(self, links):
        added = [link for link in links if link not in self.links]
        self.links += added
        return added

    def do_read_graph(self):
        return {"links": self.links}


class QuietGraph(Graph):
    def do_create_links(self, links):
        super().do_create_links(links)
        return "Saved"


class Tally(Api):
    """Running totals, each under a name, that only the write itself shows."""

    def set_up(self):
        self.names, self.totals = [self.word(), self.word()], {}

    def options(self):
        return [("increment", {"counter": self.chance.choice(self.names), "by": self.chance.randint(11, 900)})]

    def do_increment(self, counter, by):
        self.totals[counter] = self.totals.get(counter, 0) + by
        return str(self.totals[counter])


class Dial(Api):
    """A given value that a silent write changes."""

    def set_up(self):
        self.state = {"level": self.chance.randint(100, 900)}

    def options(self):
        return [("set_dial", {"to": self.chance.randint(100, 900)}), ("get_dial", {})]

    def do_set_dial(self, to):
        self.state["level"] = to
        return "Turned"

    def do_get_dial(self):
        return {"level": self.state["level"]}


class Lamp(Api):
    """Some states leave a key out, and the server then assumes a value that few states have."""

    def set_up(self):
        self.state = {"room": self.word()} | self.maybe(watts=self.chance.choice([40, 40, 60, 75, 90]))

    def options(self):
        return [("get_cost", {"hours": self.chance.randint(2, 90)})]

    def do_get_cost(self, hours):
        return {"cost": hours * self.state.get("watts", 1)}


class Shelf(Api):
    """Texts in a given map. Each subclass has one write."""

    def set_up(self):
        self.state = {"texts": {self.word(): self.phrase() for _ in range(3)}}

    def options(self):
        key = self.chance.choice(list(self.state["texts"]))
        return [("change", {"key": key, "to": self.word()}), ("show_all", {})]

    def do_show_all(self):
        return self.state["texts"]


class Moving(Shelf):
    def do_change(self, key, to):
        self.state["texts"][to] = self.state["texts"].pop(key)
        return "Done"


class Appending(Shelf):
    def do_change(self, key, to):
        self.state["texts"][key] += f" {to}"
        return "Done"


class Purse(Dial):
    def do_set_dial(self, to):
        return super().do_set_dial(self.state["level"] + to)


class Tickets(Api):
    """A given counter that no later reply shows but in the next id, and a given collection that starts empty."""

    def set_up(self):
        self.state = {"next_id": self.chance.randint(100, 900), "tickets": {}}

    def options(self):
        made = list(self.state["tickets"])[-1:]
        return [("open_ticket", {"title": self.phrase()}), *(("get_ticket", {"id": key}) for key in made)]

    def do_open_ticket(self, title):
        key, self.state["next_id"] = f"T{self.state['next_id']}", self.state["next_id"] + 1
        self.state["tickets"][key] = {"id": key, "title": title, "status": "open"}
        return f"Opened {key}"

    def do_get_ticket(self, id):
        return self.state["tickets"][id]


class Accounts(Api):
    """Given records, of which a write deletes one."""

    def set_up(self):
        self.state = {"accounts": [{"id": n, "name": self.word()} for n in range(10, 22)]}

    def options(self):
        return [("remove", {"id": self.chance.choice(self.state["accounts"])["id"]}), ("list_accounts", {})]

    def do_remove(self, id):
        self.state["accounts"] = [each for each in self.state["accounts"] if each["id"] != id]
        return "Removed"

    def do_list_accounts(self):
        return self.state["accounts"]


class Renaming(Accounts):
    def options(self):
        fields = self.maybe(name=self.word(), city=self.word())
        return [("update", {"id": self.chance.randint(10, 13), **fields}), ("list_accounts", {})]

    def do_update(self, id, **fields):
        self.state["accounts"][id - 10].update(fields)
        return "Updated"


class Files(Api):
    """A hidden collection, and a write that only moves what another stored."""

    def set_up(self):
        self.files = {}

    def options(self):
        old = [("read_file", {"path": path}) for path in list(self.files)[-2:] * 2]
        moves = [("move_file", {"source": path, "target": self.word()}) for path in list(self.files)[-1:] * 2]
        return [("write_file", {"path": self.word(), "text": self.phrase()}), *old, *moves]

    def do_write_file(self, path, text):
        self.files[path] = text
        return "Written"

    def do_move_file(self, source, target):
        self.files[target] = self.files.pop(source)
        return "Moved"

    def do_read_file(self, path):
        return self.files[path]


class Ledger(Api):
    """A write stores more than it is given or shows."""

    def set_up(self):
        self.state = {"entries": [{"kind": "opening", "memo": self.word(), "cents": 0}]}

    def options(self):
        return [("add_entry", {"memo": self.word(), "amount": self.chance.randint(100, 900)}), ("list_entries", {})]

    def do_add_entry(self, memo, amount):
        self.state["entries"].append({"kind": "deposit", "memo": memo, "cents": amount})
        return "Added"

    def do_list_entries(self):
        return self.state["entries"]


class Lock(Api):
    """A write that reports with a flag whether it did anything."""

    def set_up(self):
        self.state = {"level": self.chance.randint(100, 900)}

    def options(self):
        return [
            ("set_dial", {"to": self.chance.randint(100, 900), "dry": self.chance.random() < 0.4}),
            ("get_dial", {}),
        ]

    def do_set_dial(self, to, dry):
        self.state["level"] = self.state["level"] if dry else to
        return {"changed": not dry}

    def do_get_dial(self):
        return {"level": self.state["level"]}


def searched(rows, tmp_path):
    """The contents of a world with these episodes, and the program that the search alone finds for them."""
    train = simlayer.read_episodes(write_lines(tmp_path / "train.jsonl", rows))
    contents = Contents(WorldSpec(format=1, domain="mcp", tools=collect_tools(train), generated={}), {}, train)
    tools = {tool["name"]: 100 for tool in contents.spec.tools}
    return contents, search(contents, Program(), tools, (), "", silent).program


@pytest.mark.parametrize(
    "api",
    [Graph, QuietGraph, Tally, Dial, Lamp, Moving, Appending, Purse, Tickets, Accounts, Renaming, Files, Lock],
)
def test_the_search_alone_is_exact(api, tmp_path):
    contents, program = searched(record(api, range(12), 8), tmp_path)
    test = simlayer.read_episodes(write_lines(tmp_path / "test.jsonl", record(api, range(100, 106), 8)))
    assert all(verdict.right for verdict in free_run(contents, program, Fold([], test)))


def test_new_records_go_in_the_given_collection_and_move_the_given_counter(tmp_path):
    assert searched(record(Tickets, range(12), 8), tmp_path)[1].changed_keys() == {"next_id", "tickets"}


def test_a_stored_record_is_taken_from_the_replies_that_show_it_later(tmp_path):
    assert searched(record(Ledger, range(12), 8), tmp_path)[1].changed_keys() == {"entries"}


def test_a_change_that_the_reply_shows_needs_no_later_read(tmp_path):
    def run(n):
        return episode(n, ("set_dial", {"to": n * 37}, json.dumps({"level": n * 37})), state={"level": 500 + n})

    assert searched(list(map(run, range(6))), tmp_path)[1].changed_keys() == {"level"}


def test_a_given_counter_moves_although_no_episode_takes_two_ids(tmp_path):
    def run(n):
        return episode(n, ("create_job", {"name": f"x{n}y"}, json.dumps({"id": 37 * n})), state={"next_id": 37 * n})

    assert searched(list(map(run, range(1, 7))), tmp_path)[1].changed_keys() == {"next_id"}


def test_a_key_that_some_states_leave_out_starts_at_what_replies_show(tmp_path):
    def run(n):
        state = {"level": 100 + n} if n % 3 else {}
        return episode(n, ("get_dial", {}, json.dumps({"level": state.get("level", 55)})), state=state)

    assert searched(list(map(run, range(12))), tmp_path)[1].defaults == {"level": 55}


def test_state_that_no_reply_needs_is_dropped(tmp_path):
    assert searched(record(Tally, range(12), 8), tmp_path)[1].defaults == {"increment_totals": {}}


def test_a_mode_that_no_call_gave_is_unsure(tmp_path):
    def run(n):
        replies = {"fast": f"Flew to x{n}y", "slow": f"Walked slowly, and came to x{n}y on foot"}
        return episode(n, *(("go", {"mode": mode, "place": f"x{n}y"}, text) for mode, text in replies.items()))

    _, program = searched(list(map(run, range(6))), tmp_path)
    assert "['fast', 'slow']" in program.rules["go"][-1].sure_if


def test_a_sample_of_many_steps_keeps_a_rare_outcome(tmp_path, monkeypatch):
    monkeypatch.setattr("simlayer.learn.search.induction.MOST_STEPS", 12)
    rows = [episode(n, ("greet", {"name": f"x{n}y"}, f"Hello x{n}y")) for n in range(40)]
    refused = [("greet", {"name": f"x{n}y", "loud": True}, "Too loud", {"is_error": True}) for n in range(3)]
    rows[17:17] = [episode(f"e{n}", step) for n, step in enumerate(refused)]
    assert [rule.is_error for rule in searched(rows, tmp_path)[1].rules["greet"]] == [True, False]


def test_structured_content_follows_the_reply(tmp_path):
    def run(n):
        return episode(n, ("greet", {"name": f"x{n}y"}, f"Hello x{n}y", {"structured": {"result": f"Hello x{n}y"}}))

    assert searched(list(map(run, range(5))), tmp_path)[1].rules["greet"][0].structured == {"result": "${text}"}


def test_a_guard_that_compares_a_key_with_a_constant_is_refused():
    base = Rule(RuleSpec(tool="get", let={"row": "${state.rows[args.index]}"}, json="${row}"))
    guards = [[RuleSpec(tool="get", when=f"args.{name} > 300", text="No")] for name in ("index", "limit")]
    assert [entry._remembers_a_key(rules, [base]) for rules in guards] == [True, False]


@pytest.mark.slow
def test_a_repeated_item_of_a_batch_is_kept_once_by_the_whole_learner(learned):
    sim, link = learned(record(Graph, range(12), 8)).start(), {"from": "a", "to": "b"}
    replies = [json.loads(sim.step("create_links", {"links": [link]}).text) for _ in range(2)]
    assert replies == [[link], []] and json.loads(sim.step("read_graph").text) == {"links": [link]}


class Notes(Api):
    """Records behind a login that no state gives."""

    def set_up(self):
        self.user, self.notes = None, {}

    def options(self):
        note = {"note_id": self.one_of(self.notes, 99)}
        login = [("login", {"user": self.word()})] * (1 if self.user else 4)
        return [*login, ("logout", {}), *[("create_note", {"text": self.phrase()}), ("get_note", note)] * 3]

    def do_login(self, user):
        self.user = user
        return "Welcome"

    def do_logout(self):
        self.user = None
        return "Goodbye"

    def do_create_note(self, text):
        if self.user is None:
            raise Refused("Sign in first")
        self.notes[len(self.notes) + 1] = {"id": len(self.notes) + 1, "text": text}
        return self.notes[len(self.notes)]

    def do_get_note(self, note_id):
        if self.user is None or note_id not in self.notes:
            raise Refused("No such note" if self.user else "Sign in first")
        return self.notes[note_id]


@pytest.mark.slow
def test_a_login_is_found_on_top_of_the_records_of_a_shared_back_end(learned):
    [steps] = (row["steps"] for row in record(Notes, [0], 260))
    world = learned([episode(at) | {"steps": steps[at : at + 20]} for at in range(0, 200, 20)])
    sim = world.start()
    assert world.spec.backend == "shared"
    assert all(sim.step(step["tool"], step["arguments"]).text == step["observation"] for step in steps[200:])
