import json

import pytest
from support import KEY_VALUE, make_world, write_lines

import simlayer

STATE = {"items": {"a": "1", "b": "2", "tags": ["x", "y"]}}


def world_with(tmp_path, *tasks):
    folder = make_world(tmp_path / "world", KEY_VALUE, STATE)
    write_lines(folder / "tasks.jsonl", [{"id": str(n), "prompt": "Do it.", **task} for n, task in enumerate(tasks)])
    return simlayer.load(folder)


def graded(world, *calls):
    sim = world.start(task="0")
    for tool, *values in calls:
        sim.step(tool, dict(zip(("key", "value"), values, strict=False)))
    return sim.grade()


@pytest.mark.parametrize(("read", "top"), [({}, ["items"]), ({"read": "list"}, [])])
def test_any_route_to_the_changes_passes_and_any_further_change_fails(tmp_path, read, top):
    changes = [{"at": [*top, "a"]}, {"at": [*top, "c"], "to": "1"}, {"at": [*top, "tags"], "gains": "z"}]
    world = world_with(tmp_path, {"checks": [{"changes": changes, **read}]})
    direct = [("delete", "a"), ("set", "c", "1"), ("set", "tags", ["x", "y", "z"])]
    assert graded(world, *direct)
    assert graded(world, ("set", "tags", ["z", "y", "x"]), ("set", "c", "9"), ("set", "c", "1"), ("delete", "a"))
    assert "missing" in graded(world, *direct[1:]).checks[0].detail
    assert '"b"' in graded(world, *direct, ("delete", "b")).checks[0].detail
    assert not graded(world, *direct, ("set", "tags", ["x", "y", "z", "z"]))
    assert graded(world, *direct, ("scramble",)).status == "inconclusive"


NUMBERED = """
format: 1
domain: mcp
defaults: {notes: {}, last_id: 3, best: 0}
tools: [{name: add}]
rules:
- tool: add
  let: {new_id: "${before.last_id + 1}"}
  change:
  - {set: "state.notes[new_id]", value: note}
  - {set: state.last_id, value: "${max(state.last_id, new_id)}"}
  - {set: state.best, value: "${max(state.best, args.score)}"}
  text: OK
tasks:
- {id: add, prompt: Add one., checks: [{changes: [{at: [notes, <any>], to: note}]}]}
"""


@pytest.mark.parametrize(("score", "status"), [(0, "passed"), (9, "failed")])
def test_the_last_id_need_not_be_listed_but_another_maximum_must(tmp_path, score, status):
    sim = simlayer.load(make_world(tmp_path / "world", NUMBERED)).start(task="add")
    sim.step("add", {"score": score})
    assert sim.grade().status == status


def test_any_stands_for_one_key_or_value(tmp_path):
    change = {"at": ["items", "<any>"], "to": {"id": "<any>", "text": "hi"}}
    world = world_with(tmp_path, {"checks": [{"changes": [change]}]})
    assert graded(world, ("set", "n7", {"id": 7, "text": "hi"}))
    assert not graded(world, ("set", "n7", {"id": 7, "text": "ho"}))
    assert not graded(world, ("set", "n7", {"id": 7, "text": "hi"}), ("set", "n8", {"id": 8, "text": "hi"}))


def test_any_leaves_a_stricter_change_the_value_that_it_needs(tmp_path):
    changes = [{"at": ["items", "<any>"], "to": "<any>"}, {"at": ["items", "c"], "to": ["<any>", "x"]}]
    world = world_with(tmp_path, {"checks": [{"changes": changes}]})
    calls = [("set", "c", ["x", "y"]), ("set", "n7", "hi")]
    assert graded(world, *calls)
    assert graded(world, *reversed(calls))
    assert not graded(world, calls[0])


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('{"id": ', "not valid JSON"),
        ('{"id": "b", "promt": ""}', "promt: unknown key"),
        ('{"id": "a", "prompt": "", "checks": ["true"]}', "id: two tasks are called"),
        ('{"id": "b", "prompt": "", "checks": [{"read": "nothing", "changes": []}]}', r"checks\[0\].read"),
    ],
)
def test_a_bad_line_of_tasks_is_named(tmp_path, line, message):
    folder = make_world(tmp_path / "world", KEY_VALUE)
    (folder / "tasks.jsonl").write_text(json.dumps({"id": "a", "prompt": "", "checks": ["true"]}) + f"\n\n{line}\n")
    with pytest.raises(simlayer.InputError, match=f"tasks.jsonl:3: {message}"):
        simlayer.load(folder)


NOTES = """
format: 1
domain: mcp
generated:
  note id: {kind: id, field: id, form: 'n-[0-9]+'}
  stamp: {kind: time, field: at, form: '[0-9]{10}'}
tools:
- {name: add, inputSchema: {type: object, properties: {title: {}, at: {}}}}
- {name: retitle}
rules:
- tool: add
  let:
    note: {id: 'n-${int(now)}', title: '${args.title}', at: "${get(args, 'at', int(now))}"}
  change: [{set: 'state.notes[note.id]', value: '${note}'}]
  json: ${note}
- tool: retitle
  change:
  - {merge: 'state.notes[args.id]', value: {title: '${args.title}', at: '${int(now)}'}}
  text: OK
"""


@pytest.fixture
def notes(tmp_path):
    def start(*changes):
        folder = make_world(
            tmp_path / "notes", NOTES, {"notes": {"n-1": {"id": "n-1", "title": "a", "at": 1500000000}}}
        )
        write_lines(folder / "tasks.jsonl", [{"id": "0", "prompt": "Do it.", "checks": [{"changes": list(changes)}]}])
        return simlayer.load(folder).start(task="0")

    return start


@pytest.mark.parametrize(
    ("arguments", "passes"),
    [({"title": "b"}, True), ({"title": "c"}, False), ({"title": "b", "at": 1700000000}, False)],
)
def test_a_new_record_may_have_any_generated_id_and_time(notes, arguments, passes):
    sim = notes({"at": ["notes", "n-77"], "to": {"id": "n-77", "title": "b", "at": 1600000000}})
    sim.step("add", arguments)
    assert bool(sim.grade()) == passes


def test_a_new_id_stays_generated_when_the_agent_uses_it(notes):
    sim = notes({"at": ["notes", "n-77"], "to": {"id": "n-77", "title": "b", "at": 1600000000}})
    sim.step("retitle", {"id": json.loads(sim.step("add", {"title": "c"}).text)["id"], "title": "b"})
    assert sim.grade()


@pytest.mark.parametrize("stamp", [[], [{"at": ["notes", "n-1", "at"], "to": 1600000000}]])
def test_a_new_timestamp_is_no_change_of_its_own(notes, stamp):
    sim = notes({"at": ["notes", "n-1", "title"], "to": "b"}, *stamp)
    assert not sim.grade()
    sim.step("retitle", {"id": "n-1", "title": "b"})
    assert sim.grade()


@pytest.mark.parametrize(("command", "passes"), [("ls", True), ("chmod 000 config", False), ("chown nobody a", False)])
def test_a_folders_mode_and_a_files_owner_count(tmp_path, command, passes):
    state = {"cwd": "/p", "files": {"/p/a": "1", "/p/config/b": "2"}}
    folder = make_world(tmp_path / "shell", "{format: 1, domain: terminal}", state)
    checks = [{"changes": [{"at": ["files", "/p/a"], "to": "3"}]}]
    write_lines(folder / "tasks.jsonl", [{"id": "0", "prompt": "Do it.", "checks": checks}])
    sim = simlayer.load(folder).start(task="0")
    assert not sim.step("bash", {"command": f"echo 3 > a && {command}"}).is_error
    assert bool(sim.grade()) == passes
