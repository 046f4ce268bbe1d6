import json
import os
import random
import re
from contextlib import closing
from types import SimpleNamespace

import pytest
from support import KEY_VALUE, episode, make_world, run_cli, shared
from variant_trials import passes_in_simulation, tried_on_memory_server

import simlayer
from simlayer.core.records import Action
from simlayer.invent.variants.batches import DrawSettings, Workers
from simlayer.invent.variants.phrases import clause
from simlayer.invent.variants.run import invent_variants
from simlayer.invent.variants.sets import VariantOptions
from simlayer.learn.learner import learn_folder
from simlayer.rules.spec import Evidence
from simlayer.workers.pools import open_pool
from simlayer.world.folder import read_folder, write_folder
from simlayer.world.task_spec import CallSpec

NOTES = """
format: 1
domain: mcp
defaults: {notes: {}}
tools: [{name: create_note}, {name: tag_note}, {name: delete_note}, {name: list_notes}]
rules:
- tool: create_note
  let:
    note: {id: "${ID}", title: "${args.title}", tags: [], made: "${time(now)}"}
  change: [{set: "state.notes[note.id]", value: "${note}"}]
  json: ${note}
- tool: tag_note
  when: args.note_id in state.notes
  change: [{append: "state.notes[args.note_id].tags", value: "${args.tag}"}]
  text: Tagged
- tool: delete_note
  when: args.note_id in state.notes
  change: [{delete: "state.notes[args.note_id]"}]
  text: Deleted
- tool: list_notes
  json: {notes: "${values(state.notes)}"}
"""


def notes_world(folder, ids, episodes=8):
    spec = NOTES.replace("ID", ids)
    world, recordings = simlayer.load(make_world(folder / "bare", spec)), []
    for number in range(episodes):
        sim, steps = world.start(seed=100 + number), []

        def call(tool, sim=sim, steps=steps, **arguments):
            steps.append((tool, arguments, sim.step(tool, arguments).text))
            return steps[-1][2]

        for letter in "abc":
            note = json.loads(call("create_note", title=f"Plan {letter}{number}"))["id"]
            call("tag_note", note_id=note, tag=f"topic-{letter}{number}")
        call("delete_note", note_id=note)
        call("list_notes")
        recordings.append(episode(number, *steps))
    return make_world(folder / "world", spec, recordings=recordings)


def made(source, output, **order):
    summary = invent_variants(source, output, VariantOptions(**order))
    worlds = [simlayer.load(part.world) for part in summary.parts]
    return [(world, task) for world in worlds for task in world.tasks.values()]


@pytest.mark.slow
def test_variants_of_the_memory_split_hold_in_simulation_and_on_the_real_server(tmp_path):
    lines = shared("splits/memory/train.jsonl").read_text().splitlines(keepends=True)
    (tmp_path / "some.jsonl").write_text("".join(lines[:14]))
    learn_folder([tmp_path / "some.jsonl"], tmp_path / "world")
    tasks = made(tmp_path / "world", tmp_path / "out", count=120)
    assert len(tasks) == len({task.prompt for _, task in tasks}) == 120
    assert len({tuple(call.tool for call in task.spec.solution) for _, task in tasks}) > 50
    train, test = ({s for _, t in tasks if t.id.startswith(p) for s in t.spec.scenarios} for p in ("train", "test"))
    assert train and test and not train & test
    for world, task in tasks:
        assert passes_in_simulation(world, task, task.spec.solution, seed=3)
        assert not world.start(task=task.id).grade(task.prompt)
        assert not any(tool["name"] in task.prompt for tool in world.tools)
        damage = CallSpec("create_relations", {"relations": [{"from": "a", "to": "b", "relationType": "c"}]})
        assert not passes_in_simulation(world, task, [*task.spec.solution, damage])
    for _, task in random.Random(0).sample([pair for pair in tasks if pair[1].spec.difficulty == "hard"], 3):
        assert tried_on_memory_server(task, tmp_path / f"{task.id}.jsonl") == (False, True)


@pytest.mark.slow
@pytest.mark.parametrize("ids", ["uuid(noise)", "'N-' + str(nth + 1)"])
def test_made_up_ids_and_times_stay_out_of_the_checks_and_prompts(tmp_path, ids):
    tasks = made(notes_world(tmp_path, ids), tmp_path / "out", count=60)
    assert {task.spec.difficulty for _, task in tasks} == {"easy", "medium", "hard"}
    assert any(call.tool == "tag_note" for _, task in tasks for call in task.spec.solution)
    assert any(" whose " in task.prompt for _, task in tasks)
    # A stored solution cannot name a random id, so only counted ones are followed up.
    assert any("that you just added" in task.prompt for _, task in tasks) == ("uuid" not in ids)
    for world, task in tasks:
        assert passes_in_simulation(world, task, task.spec.solution, seed=11)
        known = world.start(task=task.id, seed=11).state.get("notes", {})
        assert set(re.findall(r'"(N-\d+|[\da-f-]{36})"', task.prompt)) <= known.keys()
        for call in task.spec.solution:
            assert all(call.arguments[name] in task.prompt for name in ("title", "tag") if name in call.arguments)
            if (note := call.arguments.get("note_id")) and note not in known:
                assert note not in task.prompt and "that you just added" in task.prompt


def test_two_records_may_be_made_in_either_order(tmp_path):
    tasks = made(notes_world(tmp_path, "'N-' + str(nth + 1)"), tmp_path / "out", count=60, difficulty="medium")
    pairs = [(w, t) for w, t in tasks if [call.tool for call in t.spec.solution] == ["create_note"] * 2]
    assert pairs
    assert all(passes_in_simulation(world, task, task.spec.solution[::-1]) for world, task in pairs)


def test_a_mistake_that_is_undone_passes_though_it_used_up_an_id(tmp_path):
    notes_world(tmp_path, "'N-' + str(nth + 1)", episodes=3)
    spec = tmp_path / "world/world.yaml"
    counting = 'value: "${note}"}, {set: state.issued, value: "${state.issued + 1}"}]'
    text = spec.read_text().replace("nth + 1", "state.issued + 1").replace('value: "${note}"}]', counting)
    spec.write_text(text.replace("{notes: {}}", "{notes: {}, issued: 0}"))
    for world, task in made(spec.parent, tmp_path / "out", count=8, difficulty="easy"):
        sim = world.start(task=task.id)
        for call in task.spec.solution:
            sim.step(call.tool, call.arguments)
        extra = json.loads(sim.step("create_note", {"title": "Oops"}).text)["id"]
        assert not sim.grade(task.spec.answer or "")
        sim.step("delete_note", {"note_id": extra})
        assert sim.grade(task.spec.answer or "")


def test_a_recorded_request_keeps_its_words_and_takes_the_new_values(tmp_path):
    recordings = [
        episode(n, ("set", {"key": f"door{n}", "value": word}, "OK"), task=f"Paint door{n} {word}, would you?")
        for n, word in enumerate(["teal", "ochre", "mauve", "umber", "coral"])
    ]
    tasks = made(make_world(tmp_path / "world", KEY_VALUE, recordings=recordings), tmp_path / "out", count=20)
    kept = [task for _, task in tasks if task.prompt.startswith("Paint")]
    assert {task.prompt for task in kept} - {row["task"] for row in recordings}
    assert all(t.prompt == "Paint {key} {value}, would you?".format(**t.spec.solution[0].arguments) for t in kept)


def test_a_read_that_shows_only_part_of_the_state_is_not_what_gets_checked(tmp_path):
    spec = KEY_VALUE.replace("json: ${state.items}", "json: ${pick(state.items, 'k0')}")
    recordings = [episode(n, ("set", {"key": f"k{n}", "value": f"v{n}"}, "OK")) for n in range(3)]
    for world, task in made(make_world(tmp_path / "world", spec, recordings=recordings), tmp_path / "out", count=12):
        damage = CallSpec("set", {"key": "other", "value": "x"})
        assert not passes_in_simulation(world, task, [*task.spec.solution, damage])


def test_runs_of_one_scenario_are_not_split(tmp_path, caplog):
    runs = [episode(n, ("set", {"key": "k", "value": f"v{n}"}, "OK"), task="Store something.") for n in range(6)]
    summary = invent_variants(
        make_world(tmp_path / "world", KEY_VALUE, recordings=runs), tmp_path / "out", VariantOptions(count=3)
    )
    assert [part.tasks for part in summary.parts] == [3]
    assert "no test set" in caplog.text


@pytest.mark.slow
def test_the_command_repeats_itself_in_any_process_and_says_when_it_falls_short(tmp_path):
    recordings = [episode(n, ("set", {"key": f"k{n}", "value": f"v{n}"}, "OK")) for n in range(3)]
    world = make_world(tmp_path / "world", KEY_VALUE, recordings=recordings)
    invent_variants(world, tmp_path / "first", VariantOptions(count=500))
    command = "invent", "variants", world, "-o", tmp_path / "second", "--count", 500, "--json"
    result = run_cli(*command, env=os.environ | {"PYTHONHASHSEED": "1"})
    assert result.returncode == 1
    assert (
        f"only {sum(p['tasks'] for p in json.loads(result.stdout)['parts'])} different tasks of the 500"
        in result.stderr
    )
    first, second = ((tmp_path / run / "train" / "tasks.jsonl").read_bytes() for run in ("first", "second"))
    assert first == second


def test_bad_input_is_refused_and_nothing_is_lost(tmp_path):
    world = make_world(tmp_path / "train", KEY_VALUE)
    (tmp_path / "tools.json").write_text("[]")
    for source, output, message in [
        (world, tmp_path / "out", "no checkable task can be made from its 0 recorded episodes"),
        (world, tmp_path, "would replace the source"),
        (tmp_path / "tools.json", tmp_path / "out", "a tool list needs a model"),
        (tmp_path / "absent", tmp_path / "out", "no such file or folder"),
        (make_world(tmp_path / "other", KEY_VALUE), tmp_path, "already exists"),
    ]:
        with pytest.raises(simlayer.InputError, match=message):
            invent_variants(source, output, VariantOptions())
    assert not (tmp_path / "out").exists()
    for order in ({"count": 0}, {"test_share": 1}, {"difficulty": "tough"}):
        with pytest.raises(simlayer.InputError):
            VariantOptions(**order)


class FirstChoice(random.Random):
    def choice(self, options):
        return options[0]


@pytest.mark.parametrize(
    ("tool", "arguments", "words"),
    [
        ("close_order", {"order_id": 17}, "close order 17"),
        ("shop_login", {"username": "kit"}, 'log in with the username "kit"'),
        ("addLabels", {"cardId": "C1", "labels": ["x", "y"]}, 'add the labels "x" and "y" to the card "C1"'),
        ("create_boxes", {"all": [{"name": "A", "size": 2}]}, 'create a box called "A" with the size 2'),
        ("set", {"key": "k", "value": "v"}, 'set the key "k" to "v"'),
        ("append", {"key": "k", "text": "v"}, 'append the text "v" to the key "k"'),
        ("move_box", {"to": "B", "from": "A"}, 'move the box from "A" to "B"'),
        ("lock_gates", {"unlock": True, "gate": ["east"]}, 'unlock the gate "east"'),
    ],
)
def test_a_call_is_put_in_a_users_words(tool, arguments, words):
    assert clause(Action(tool, arguments), FirstChoice(), {}) == words


@pytest.mark.slow
def test_workers_leave_out_the_same_unreliable_tool(tmp_path):
    world = notes_world(tmp_path, "uuid(noise)")
    contents, _ = read_folder(world)
    rule = next(rule for rule in contents.spec.rules if rule.tool == "tag_note")
    rule.learned = Evidence(support=9, accuracy=0.1, confidence=0.1, checksum=rule.checksum())
    write_folder(world, contents, force=True)
    for jobs in (1, 2):
        invent_variants(world, tmp_path / str(jobs), VariantOptions(count=80), jobs=jobs)
    alone, pooled = ((tmp_path / jobs / "train" / "tasks.jsonl").read_text() for jobs in "12")
    assert alone == pooled
    assert "create_note" in pooled and "tag_note" not in pooled


def test_a_worker_refuses_a_world_that_has_changed(tmp_path):
    with closing(open_pool(1)) as pool, pytest.raises(simlayer.InputError, match="finds another world"):
        next(
            Workers(
                pool, str(notes_world(tmp_path, "uuid(noise)")), SimpleNamespace(allow_code=False, digest="other")
            ).draws(DrawSettings(0, 0, "easy"), "train")
        )


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_key_that_was_put_in_the_source_by_hand_is_in_no_generated_world(tmp_path, jobs):
    spec = f"{KEY_VALUE}description: the db password=descQ8vLm42xTp9\n".replace(
        "text: OK", "json: {token: '${args.key}'}"
    )
    recordings = [episode(n, ("set", {"key": f"k{n}", "value": f"v{n}"}, f'{{"token": "k{n}"}}')) for n in range(3)]
    world = make_world(tmp_path / "world", spec, {"cfg": {"api_key": "handQ8vLm42xTp9"}}, recordings)
    invent_variants(world, tmp_path / "out", VariantOptions(count=6), jobs=jobs)
    written = "".join(path.read_text() for path in (tmp_path / "out").rglob("*.*"))
    assert "api_key" in written and "token: ${args.key}" in written and "Q8vLm42xTp9" not in written
