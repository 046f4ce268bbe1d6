import pytest
from domains.gui.list_programs import Contacts, Notes, Shopping
from msgspec.structs import replace
from support import make_world

import simlayer
from simlayer.core.records import Episode
from simlayer.domains.gui.tree import parse
from simlayer.domains.gui.wording import item_in_words
from simlayer.learn.tasks import draft_tasks
from simlayer.runtime.replay import replay


def learned(folder, program, episodes):
    recordings = [program.episode(seed).to_json() for seed in range(episodes)]
    spec, state = f"format: 1\ndomain: {program.domain}\n", {"screen": recordings[0]["initial_observation"]}
    return simlayer.load(make_world(folder / "world", spec, state, recordings))


@pytest.fixture(scope="module")
def shopping(tmp_path_factory):
    return learned(tmp_path_factory.mktemp("shopping"), Shopping, 5)


@pytest.fixture(scope="module")
def contacts(tmp_path_factory):
    return learned(tmp_path_factory.mktemp("contacts"), Contacts, 9)


def act(sim, name, text=None):
    id = next(node.id for node in parse(sim.state["screen"]).nodes if node.name == name and node.id)
    if sim.world.domain == "android":
        return sim.step("click", {"index": id}) if text is None else sim.step("input_text", {"index": id, "text": text})
    return sim.step("click", {"bid": id}) if text is None else sim.step("fill", {"bid": id, "value": text})


def buy(sim, product, amount):
    act(sim, "Product", product)
    act(sim, "Amount", amount)
    return act(sim, "Add")


def assert_runs_free(world, episode):
    steps = list(replay(world, episode, "free-run"))
    assert [step.comparison.difference for step in steps] == [None] * len(steps)
    assert "guess" not in {step.prediction.source for step in steps}
    return steps


def test_rows_that_nothing_groups_with_a_total_and_a_count(shopping):
    assert_runs_free(shopping, Shopping.episode(100))


@pytest.mark.slow
def test_a_sorted_table_with_one_form_to_add_and_edit_and_a_search(contacts):
    assert_runs_free(contacts, Contacts.episode(100))


def test_pages_that_show_what_the_list_does_not(tmp_path):
    world = learned(tmp_path, Notes, 3)
    steps = assert_runs_free(world, Notes.episode(100))
    assert act(world.start(state={"items": [{"Title": "old"}]}), "old").source == "guess"  # its body is not known
    assert all(item["Body"] for item in steps[-1].after.state["items"])


def test_the_items_are_in_the_state_and_forks_keep_their_own(shopping):
    sim = shopping.start()
    buy(sim, "rye (sliced) \\1", "2")
    twin = sim.fork()
    act(sim, "More")
    assert "3 to buy of 1 products" in sim.state["screen"]
    assert sim.state["items"] == [{"Product": "rye (sliced) \\1", "Amount": "3", "checked": False}]
    assert "Nothing here yet" in act(twin, "Remove rye (sliced) \\1").text


def test_an_episode_may_start_with_given_items(shopping):
    sim = shopping.start(state={"items": [{"Product": "tea", "Amount": "4", "checked": False}]})
    assert "Remove tea" in sim.config.initial_observation
    assert "5 to buy of 2 products" in buy(sim, "jam", "1").text


def test_hidden_items_come_back(contacts):
    sim = contacts.start()
    assert "Ada Byron" not in act(sim, "Search", "kenji").text
    act(sim, "Delete")
    assert "Ada Byron" in act(sim, "Search", "").text
    assert [item["Name"] for item in sim.state["items"]] == ["Ada Byron"]


def test_a_form_is_refused_as_recorded_and_is_a_guess_in_a_new_case(shopping):
    sim = shopping.start()
    refused = act(sim, "Add")
    assert (refused.source != "guess", "Name a product" in refused.text) == (True, True)
    act(sim, "Amount", "2")
    assert act(sim, "Add").source == "guess"  # no recording leaves just the product out
    assert sim.state["items"] == []


def test_a_real_screen_corrects_the_items(contacts):
    sim = contacts.start()
    sim.observe("wait", {}, sim.state["screen"].replace("Kenji Ito", "Noor Haddad"))
    assert [item["Name"] for item in sim.state["items"]] == ["Ada Byron", "Noor Haddad"]


def test_a_free_run_follows_elements_whose_ids_differ(shopping):
    def shifted(text):
        screen = parse(text)
        return screen.showing(node.but(id=f"{node.id}0") for node in screen.nodes).text

    real = Shopping.episode(101)
    steps = [
        replace(
            step,
            arguments=step.arguments | {"index": f"{step.arguments['index']}0"},
            observation=shifted(step.observation),
        )
        for step in real.steps
    ]
    run = assert_runs_free(shopping, replace(real, initial_observation=shifted(real.initial_observation), steps=steps))
    assert not run[-1].comparison.exact


def test_drafted_tasks_speak_of_items_and_pass_by_any_route(tmp_path):
    world = learned(tmp_path, Shopping, 3)
    tasks = draft_tasks(world)
    assert tasks
    assert all('"Product" is "' in task.prompt and "index" not in task.prompt for task in tasks)
    assert all('state["items"]' in task.checks[0].expect for task in tasks)
    assert all(task.solution for task in tasks)


def test_a_table_is_found_though_each_episode_adds_one_row(tmp_path):
    def adds(seed):
        program = Contacts(seed)
        for name, text in (("Name", program.phrase()), ("Email", f"{seed}@new.test"), ("Save", None)):
            program.do(name, text)
        return Episode(id=str(seed), domain="os", initial_observation=program.first, steps=program.steps).to_json()

    state = {"screen": Contacts(0).first}
    sim = simlayer.load(make_world(tmp_path / "world", "format: 1\ndomain: os\n", state, map(adds, range(3)))).start()
    assert [item["Name"] for item in sim.state["items"]] == ["Ada Byron", "Kenji Ito"]


def test_a_flag_that_a_button_shows_is_not_told_as_a_state():
    item = {"Name": "Ada", "Unstar": True, "checked": False}
    assert item_in_words(item) == '"Name" is "Ada", with "Unstar" in its row, not checked'
