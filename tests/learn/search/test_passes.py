"""Each pass of the search has a small server that is learned exactly with it, and is not without it."""

import json

import pytest
from learn_environments import Api, Refused, record
from support import write_lines

import simlayer
from simlayer.core.progress import silent
from simlayer.learn.cross_validation import Fold, free_run
from simlayer.learn.program import Program
from simlayer.learn.search import hidden, induction
from simlayer.learn.search.entry import search
from simlayer.learn.tools import collect_tools
from simlayer.world.folder import Contents
from simlayer.world.spec import WorldSpec


class Session(Api):
    """A switch that shows only in what is refused."""

    def set_up(self):
        self.state = {"signed_in": self.chance.random() < 0.5}

    def options(self):
        return [("login", {"user": self.word()}), ("logout", {}), *[("get_motto", {"topic": self.word()})] * 2]

    def do_login(self, user):
        self.state["signed_in"] = True
        return "Welcome"

    def do_logout(self):
        self.state["signed_in"] = False
        return "Goodbye"

    def do_get_motto(self, topic):
        if not self.state["signed_in"]:
            raise Refused("Sign in first")
        return f"Always {topic}"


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
    program = search(contents, Program(), {tool["name"] for tool in contents.spec.tools}, "", silent).program
    return all(verdict.right for verdict in free_run(contents, program, Fold([], test)))


@pytest.mark.parametrize(
    ("api", "module", "name"),
    [
        (Session, induction, "add_switches"),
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
