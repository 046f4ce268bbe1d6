"""Tasks for the memory server: one or two requests about a graph of three people. Each name or value is one word."""

import shutil
from functools import partial
from importlib.resources import files
from random import Random

import simlayer
from simlayer.learn.learner import learn_folder
from simlayer.tasks.calls import value_of
from simlayer.tasks.changes import between
from transfer.worlds import drawn_apart, set_tasks

PEOPLE = """Ada Ben Cleo Dan Eva Finn Gus Hana Ivo Jade Kai Lena Milo Nora Omar Pia Quin Rosa Sam Tara Uma Vic Wren
Xena Yan Zoe Abel Bea Cyrus Dara Emil Faye""".split()  # noqa: SIM905
JOBS = "baker pilot nurse judge tailor farmer miner actor".split()  # noqa: SIM905
HOBBIES = """chess golf judo tennis rowing yoga poker darts opera ballet hiking sewing skiing fishing pottery
origami archery fencing surfing cycling baking jazz rugby karate""".split()  # noqa: SIM905
TIES = "knows trusts helps teaches admires visits".split()  # noqa: SIM905


def write_worlds(folder, seed, train, held_out):
    """Two worlds learned from the demo's recordings."""
    if not (folder / "test/tasks.jsonl").exists():
        shutil.rmtree(folder, ignore_errors=True)
        learn_folder([files("simlayer.demo") / "train.jsonl"], folder / "train")
        shutil.copytree(folder / "train", folder / "test")
        draw = partial(_task, simlayer.load(folder / "train"), Random(f"memory {seed}"))
        for name, tasks in zip(("train", "test"), drawn_apart(draw, train, held_out), strict=True):
            set_tasks(folder / name, tasks)
    return folder / "train", folder / "test"


def _task(world, random):
    names = random.sample(PEOPLE, 5)
    known = [_person(name, random.choice(JOBS), random.sample(HOBBIES, 1)) for name in names[:3]]
    setup = [_call("create_entities", entities=known)]
    first, second, third = random.sample(known, 3)
    job, tie, hobby = random.choice(JOBS), random.choice(TIES), random.choice(HOBBIES)
    while hobby in first["observations"]:
        hobby = random.choice(HOBBIES)
    one, two, three, (old,), new = first["name"], second["name"], third["name"], second["observations"], names[3:]
    writes = [
        (
            f'Add "{new[0]}" and "{new[1]}", each a "{job}".',
            _call("create_entities", entities=[_person(n, job, []) for n in new]),
        ),
        (
            f'Note that "{one}" likes "{hobby}".',
            _call("add_observations", observations=[{"entityName": one, "contents": [hobby]}]),
        ),
        (
            f'Record that "{one}" "{tie}" "{two}".',
            _call("create_relations", relations=[{"from": one, "to": two, "relationType": tie}]),
        ),
        (f'Forget "{three}".', _call("delete_entities", entityNames=[three])),
    ]
    goals = random.sample(writes, random.choice((1, 2)))
    if asks := random.random() < 0.4:
        goals = [*goals[:-1], (f'What does "{two}" like?', _call("open_nodes", names=[two]))]
    prompt, solution = " ".join(text for text, _ in goals), [call for _, call in goals]
    sim, views = world.start(), []
    for calls in (setup, solution):
        for call in calls:
            sim.step(call["tool"], call["arguments"])
        views.append(value_of(sim.step("read_graph")))
    checks = [{"read": "read_graph", "changes": list(between(*views))}]
    checks += [{"answer_is": old, "rivals": HOBBIES}] if asks else []
    task = {"prompt": prompt, "setup": setup, "checks": checks, "solution": solution}
    return task | ({"answer": f'"{old}"'} if asks else {})


def _person(name, job, hobbies):
    return {"name": name, "entityType": job, "observations": hobbies}


def _call(tool, **arguments):
    return {"tool": tool, "arguments": arguments}
