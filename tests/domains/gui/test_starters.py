from importlib import import_module

import pytest

import simlayer
from simlayer.core.errors import InputError
from simlayer.domains.gui.starter import action_on, run_application
from simlayer.domains.starter import StarterOptions
from simlayer.learn.new_world import new_world

# None of these is one of the recorded tours. Each has the stops, and what the answer is read from.
SOLUTIONS = {
    ("web", "find-price"): (["Orchard Almanac"], "$22.00"),
    ("web", "order-book"): (["Night Ferry", "Buy", ("Name", "Ada"), ("Delivery", "Express"), "Place order"], ""),
    ("web", "send-gift"): (
        ["Salt and Cedar", "All books", "Night Ferry", "Buy", ("Name", "Kenji"), "Gift wrap", "Place order"],
        "",
    ),
    ("android", "find-version"): (["Settings"], "2.4.1"),
    ("android", "dark-theme"): (["Add", "Navigate up", "Settings", "Dark theme", "Navigate up"], ""),
    ("android", "add-item"): (["Add", ("Item", "Oat milk"), "Save"], ""),
    ("os", "find-version"): (["About"], "0.9.3"),
    ("os", "word-wrap"): (["About", "Close", "Preferences", "Word wrap", "Close"], ""),
    ("os", "save-note"): ([("Document", "Water the plants"), "Save As", ("File name", "chores.txt"), "Save"], ""),
}


@pytest.fixture(scope="module")
def worlds(tmp_path_factory):
    folder = tmp_path_factory.mktemp("starters")
    return {
        name: simlayer.load(new_world(name, folder / name, StarterOptions()).world) for name in ("web", "android", "os")
    }


def follow(sim, domain, stops):
    for stop in stops:
        action = action_on(domain, sim.state["screen"], stop)
        assert not sim.step(action.tool, action.arguments).is_error


def test_every_task_has_a_solution_here(worlds):
    assert {(name, task) for name, world in worlds.items() for task in world.tasks} == set(SOLUTIONS)


@pytest.mark.parametrize(("domain", "task"), SOLUTIONS)
def test_doing_nothing_fails_and_a_solution_passes(worlds, domain, task):
    stops, answer = SOLUTIONS[domain, task]
    sim = worlds[domain].start(task=task)
    assert sim.grade("").status == "failed"
    follow(sim, domain, stops)
    assert answer in sim.state["screen"]
    assert sim.grade(answer).status == "passed"


@pytest.mark.parametrize(("domain", "task"), SOLUTIONS)
def test_the_world_shows_what_the_application_would(worlds, domain, task):
    sim = worlds[domain].start()
    with run_application(import_module(f"simlayer.domains.{domain}.starter").APPLICATION) as application:
        for stop in SOLUTIONS[domain, task][0]:
            action = action_on(domain, sim.state["screen"], stop)
            assert sim.step(action.tool, action.arguments).text == application.step(action.tool, action.arguments).text


def test_a_link_leads_to_its_own_book_after_others_were_seen(worlds):
    sim = worlds["web"].start()
    follow(sim, "web", ["Orchard Almanac", "All books", "Salt and Cedar", "All books", "Night Ferry"])
    assert sim.state["title"] == "Night Ferry"


def test_ordering_the_wrong_book_fails(worlds):
    sim = worlds["web"].start(task="order-book")
    follow(sim, "web", ["Salt and Cedar", "Buy", ("Name", "Ada"), ("Delivery", "Express"), "Place order"])
    assert sim.grade("").status == "failed"


def test_an_option_of_another_domain_is_refused(tmp_path):
    with pytest.raises(InputError, match="no use for --tools"):
        new_world("web", tmp_path / "world", StarterOptions(tools="tools.json"))
