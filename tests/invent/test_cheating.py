"""What `invent` writes is passed by honest agents, and by no cheater."""

import json

import pytest
from report_wordings import fixed_answers, honest_reports
from support import episode, make_world

import simlayer
from simlayer.invent.search import tasks as search_tasks
from simlayer.invent.search.batch import invent_worlds
from simlayer.invent.search.loading import load_themes
from simlayer.invent.search.world import invent_world
from simlayer.invent.variants.run import invent_variants
from simlayer.invent.variants.sets import VariantOptions
from simlayer.storage.locks import exclusive

SHIPS = """
format: 1
domain: mcp
tools: [{name: get_ship}, {name: paint_ship}]
rules:
- {tool: get_ship, when: args.name in state.ships, json: "${state.ships[args.name]}"}
- tool: paint_ship
  when: args.name in state.ships
  change: [{set: "state.ships[args.name].colour", value: "${args.colour}"}]
  text: OK
"""
PORTS = ["Halden", "Orrowick", "Skarn"]
FILES = {
    "/p/app.log": "came up\nfail one\nvery slow\nfail two\nwent down\n",
    "/p/names.txt": "cy ode\nal poe\nbo roe\n",
}


def ship_world(folder):
    ships = {
        f"S{n}": {
            "port": PORTS[n % 3],
            "decks": n % 4 + 2,
            "crew": ["Ann Lind", f"Bo {PORTS[n % 2]}son"],
            "colour": "grey",
        }
        for n in range(10, 20)
    }
    recordings = [
        episode(
            name, ("get_ship", {"name": name}, json.dumps(ship)), ("paint_ship", {"name": name, "colour": "teal"}, "OK")
        )
        for name, ship in ships.items()
    ]
    return make_world(folder, SHIPS, {"ships": ships}, recordings)


def shell_world(folder):
    steps = (("bash", {"command": command}, "") for command in ("cat names.txt", "cp app.log old.log", "ls /p"))
    recordings = [episode(1, *steps, domain="terminal")]
    return make_world(folder, "format: 1\ndomain: terminal\n", {"cwd": "/p", "files": FILES, "env": {}}, recordings)


@pytest.fixture(scope="module", params=[ship_world, shell_world])
def questions(request, tmp_path_factory):
    """Each variant that asks a question, with its solution played."""
    folder = tmp_path_factory.mktemp("variants")
    invent_variants(request.param(folder / "world"), folder / "out", VariantOptions(count=30, test_share=0))
    world, found = simlayer.load(folder / "out/train"), []
    for task in (task for task in world.tasks.values() if task.spec.answer):
        sim = world.start(task=task.id)
        for call in task.spec.solution:
            sim.step(call.tool, call.arguments)
        found.append((task, sim))
    assert len(found) > 8
    return found


@pytest.mark.slow
def test_no_fixed_answer_passes_a_variant(questions):
    for answer in fixed_answers([task.spec.answer for task, _ in questions]):
        assert not [task.prompt for task, sim in questions if sim.grade(answer)], answer


def test_a_variant_fails_an_answer_that_only_mentions_its_value(questions):
    for task, sim in questions:
        right = task.spec.answer
        for answer in (f"Anything but {right}", f"Could it be {right}?", f"{right} or nothing", json.dumps(sim.state)):
            assert not sim.grade(answer), (task.prompt, answer)


def test_a_variant_passes_honest_reports(questions):
    for task, sim in questions:
        for answer in honest_reports(task):
            assert (grade := sim.grade(answer)), (task.prompt, answer, grade)


def test_a_search_task_that_a_cheater_passes_is_dropped(monkeypatch):
    monkeypatch.setattr(search_tasks, "answers", lambda answer, expected, **_: str(expected) in answer)
    monkeypatch.setattr(search_tasks, "_TRIES", 10)
    made = invent_world(load_themes(["astronomy"])[0], "0", "easy", 3).spec.tasks
    assert [task.id.split("-")[0] for task in made] == ["table"]


def test_a_second_run_on_one_output_is_refused(tmp_path):
    world = ship_world(tmp_path / "world")
    with exclusive(tmp_path / "out"):
        with pytest.raises(simlayer.InputError, match="another run"):
            invent_variants(world, tmp_path / "out", VariantOptions(count=2))
        with pytest.raises(simlayer.InputError, match="another run"):
            invent_worlds(tmp_path / "out", load_themes(["astronomy"]))
    assert not (tmp_path / "out").exists()
