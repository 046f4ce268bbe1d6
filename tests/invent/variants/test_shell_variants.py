import json
import random
import re

import pytest
from support import episode, make_world
from variant_trials import passes_in_simulation

import simlayer
from simlayer.core.records import Action
from simlayer.invent.variants import shell
from simlayer.invent.variants.playing import WorldPlayer
from simlayer.invent.variants.run import invent_variants
from simlayer.invent.variants.sets import VariantOptions
from simlayer.world.task_spec import CallSpec

SPEC = "format: 1\ndomain: terminal\n"
FILES = {"app.log": "up\nfail one\nslow\nfail two\ndown\n", "conf/app.ini": "port = 80\n", "names.txt": "cy\nal\nbo\n"}
STATE = {"cwd": "/project", "files": {f"/project/{name}": text for name, text in FILES.items()}, "env": {}}


def bash(command):
    return CallSpec("bash", {"command": command})


def made(source, output, count):
    worlds = [simlayer.load(part.world) for part in invent_variants(source, output, VariantOptions(count=count)).parts]
    return [(world, task) for world in worlds for task in world.tasks.values()]


class FirstChoice(random.Random):
    def choice(self, options):
        return options[0]


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("mv names.txt people.txt", "rename `names.txt` to `people.txt`"),
        ("cp -r conf old", "copy `conf` to `old`"),
        ("rm -r conf names.txt", "delete `names.txt` and the folder `conf`"),
        ("mkdir -p a/b", "create the folder `a/b`"),
        ("sed -i s/80/90/ conf/app.ini", 'replace every "80" in `conf/app.ini` with "90"'),
        ("sed -i 's/slow/very slow!/' app.log", 'change "slow" to "very slow!" in `app.log`'),
        ("echo di >> names.txt", 'add the line "di" to the end of `names.txt`'),
        ("sort names.txt > s.txt", "save the lines of `names.txt`, sorted, as `s.txt`"),
        ("grep fail app.log > f.log", 'save the lines of `app.log` that contain "fail" as `f.log`'),
        ("chmod 600 names.txt", "set the permissions of `names.txt` to 600"),
        ("ln -s names.txt n", "make `n` a symbolic link whose target is `names.txt`"),
        ("grep -c fail app.log", 'count the lines of `app.log` that contain "fail"'),
    ],
)
def test_a_goal_is_the_outcome_of_a_command(tmp_path, command, words):
    stage = WorldPlayer(simlayer.load(make_world(tmp_path / "world", SPEC, STATE)))
    move = stage.attempt(stage.start(None), Action("bash", {"command": command}))
    said = (
        shell.clause(move, "/project", FirstChoice()) if move.changes else shell.questions(move, "/project")[0].clause
    )
    assert said == words


def test_other_commands_pass_and_damage_fails(tmp_path):
    commands = ["cd conf", "mv app.ini main.ini"]
    recorded = episode(1, *(("bash", {"command": c}, "") for c in commands), domain="terminal")
    tasks = made(make_world(tmp_path / "world", SPEC, STATE, [recorded]), tmp_path / "out", 6)
    found = [(world, task, re.search(r"[Rr]ename `(.+?)` to `(.+?)`", task.prompt)) for world, task in tasks]
    renames = [row for row in found if row[2]]
    assert renames
    for world, task, names in renames:
        old, new = (f"{world.start(task=task.id).state['cwd']}/{name}" for name in names.groups())
        detour = [bash(f"cat {old} > /tmp/copy; export A=1; cd /"), bash(f"cp /tmp/copy {new} && rm {old}")]
        assert passes_in_simulation(world, task, detour)
        cached = bash("mkdir /project/__pycache__ && echo x > /project/__pycache__/app.pyc")
        assert passes_in_simulation(world, task, [*detour, cached])
        assert not passes_in_simulation(world, task, [*detour, bash("echo x >> /project/app.log")])


def test_a_module_keeps_the_name_that_others_import_it_by(tmp_path):
    state = STATE | {"files": STATE["files"] | {"/project/shop.py": "A = 1\n", "/project/run.py": "import shop\n"}}
    commands = ["echo 'B = 2' >> shop.py", "cp names.txt old.txt"]
    recorded = episode(1, *(("bash", {"command": c}, "") for c in commands), domain="terminal")
    tasks = made(make_world(tmp_path / "world", SPEC, state, [recorded]), tmp_path / "out", 12)
    starts = [world.start(task=task.id).state["files"] for world, task in tasks]
    assert all("/project/shop.py" in files for files in starts)
    assert any("/project/names.txt" not in files for files in starts)


@pytest.mark.slow
def test_a_shell_with_no_recordings_is_explored(tmp_path):
    tasks = made(make_world(tmp_path / "world", SPEC, STATE), tmp_path / "out", 15)
    assert len(tasks) == 15 and any(task.spec.answer for _, task in tasks)
    for world, task in tasks:
        assert passes_in_simulation(world, task, task.spec.solution, seed=4)
        assert not world.start(task=task.id).grade(task.prompt)


def test_a_large_state_is_not_copied_into_each_task(tmp_path):
    state = STATE | {"files": STATE["files"] | {"/project/big.txt": "x" * 100_000}}
    steps = (("bash", {"command": f"rm {name}"}, "") for name in FILES)
    source = make_world(tmp_path / "world", SPEC, recordings=[episode(1, *steps, domain="terminal", state=state)])
    for world, task in made(source, tmp_path / "out", 4):
        assert passes_in_simulation(world, task, task.spec.solution)
    lines = (tmp_path / "out" / "train" / "tasks.jsonl").read_text().splitlines()
    assert [json.loads(line)["recording"] for line in lines] == ["1"] * 4
