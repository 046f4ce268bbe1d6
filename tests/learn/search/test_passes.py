"""Each pass of the search has a small server that is learned exactly with it, and is not without it."""

import json

import pytest
from learn_environments import Api, Refused, record
from support import episode, write_lines

import simlayer
from simlayer.core.progress import silent
from simlayer.learn.cross_validation import Fold, free_run
from simlayer.learn.program import Program
from simlayer.learn.search import hidden, induction
from simlayer.learn.search.entry import search
from simlayer.learn.tools import collect_tools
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


def is_exact(api, tmp_path):
    train, test = (
        simlayer.read_episodes(write_lines(tmp_path / f"{start}.jsonl", record(api, range(start, start + 12), 8)))
        for start in (0, 100)
    )
    contents = Contents(WorldSpec(format=1, domain="mcp", tools=collect_tools(train), generated={}), {}, train)
    program = search(contents, Program(), {tool["name"]: 100 for tool in contents.spec.tools}, (), "", silent).program
    return all(verdict.right for verdict in free_run(contents, program, Fold([], test)))


@pytest.mark.parametrize(
    ("api", "module", "name"),
    [
        (Graph, hidden, "new_stores"),
        (QuietGraph, induction, "climb"),
        (Tally, hidden, "add_marks"),
        (Dial, induction, "climb"),
        (Lamp, induction, "refine_defaults"),
    ],
)
def test_a_pass_is_needed(api, module, name, tmp_path, monkeypatch):
    assert is_exact(api, tmp_path)
    monkeypatch.setattr(module, name, lambda *_: False)
    assert not is_exact(api, tmp_path)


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
@pytest.mark.parametrize("with_switches", [True, False])
def test_a_login_on_top_of_the_records_of_a_shared_back_end_needs_switches(learned, monkeypatch, with_switches):
    if not with_switches:
        monkeypatch.setattr(induction, "add_switches", lambda *_: False)
    [steps] = (row["steps"] for row in record(Notes, [0], 260))
    world = learned([episode(at) | {"steps": steps[at : at + 20]} for at in range(0, 200, 20)])
    sim = world.start()
    assert world.spec.backend == "shared"
    replies = [(sim.step(step["tool"], step["arguments"]), step["observation"]) for step in steps[200:]]
    assert all(reply.text == real for reply, real in replies) == with_switches
    assert all(reply.text == real for reply, real in replies if reply.confidence >= 0.9)
