from domains.gui.list_programs import Program
from domains.gui.test_lists import act, learned
from support import run_cli

from simlayer import Element as E
from simlayer import write_episodes
from simlayer.runtime.replay import replay


class Links(Program):
    def view(self):
        rows = [E("listitem", "", E("link", name, url=self.address(name))) for name in self.items]
        parts = self.field("Name"), E("button", "Add", data=self.add), E("list", "", *rows)
        return E("RootWebArea", "Links", *parts, *self.notices())

    def address(self, name):
        return "/all"

    def notices(self):
        return []

    def add(self):
        self.items.append(self.form.pop("Name"))

    def turn(self):
        self.do("Name", self.phrase())
        self.do("Add")


class Slugs(Links):
    """Its links hold a text that the model cannot make."""

    def address(self, name):
        return "/" + name[::-1].replace(" ", "-")


class Praise(Links):
    """Each new item brings one of two notices, which stays until the next."""

    notice = ""

    def notices(self):
        return [E("status", self.notice)] if self.notice else []

    def add(self):
        super().add()
        self.notice = self.random.choice(["Well done", "Keep going"])


def free_run(folder, program):
    """The clicks on Add."""
    return list(replay(learned(folder, program, 4), program.episode(100, turns=5), "free-run"))[1::2]


def test_a_model_that_reproduces_the_recordings_is_sure(tmp_path):
    assert all(step.comparison.match and step.prediction.confidence >= 0.9 for step in free_run(tmp_path, Links))


def test_a_model_that_draws_the_recorded_rows_wrongly_is_not_sure(tmp_path):
    run = free_run(tmp_path, Slugs)
    assert not any(step.comparison.match for step in run)
    assert {(step.prediction.source, step.prediction.confidence) for step in run} == {("rule", 0.5)}
    assert len(run[-1].after.state["items"]) == 5


def test_a_doubtful_text_stays_doubtful_until_it_is_really_seen(tmp_path):
    sim = learned(tmp_path, Praise, 4).start()
    act(sim, "Name", "rye")
    added = act(sim, "Add")
    assert act(sim, "Name", "oat").confidence <= max(added.confidence, 0.5) < 0.8
    sim.observe("noop", {}, sim.state["screen"])
    assert act(sim, "Name", "spelt").confidence > 0.8


def test_learn_says_that_its_table_does_not_measure_new_screens(tmp_path):
    write_episodes(tmp_path / "links.jsonl", [Links.episode(0, turns=1)])
    result = run_cli("learn", tmp_path / "links.jsonl", "-o", tmp_path / "world")
    assert "--holdout 0.2 measures new ones" in result.stdout
