import pytest
from support import KEY_VALUE, episode, write_lines

import simlayer
from simlayer.learn.learner import learn_folder
from simlayer.learn.tasks import draft_tasks
from simlayer.world.folder import Contents, read_folder
from simlayer.world.world import World

NOTES = """
format: 1
domain: mcp
defaults: {notes: {}, log: []}
tools: [{name: add_note}]
rules:
- tool: add_note
  change:
  - {set: 'state.notes[uuid(noise)]', value: {text: '${args.text}', at: '${time(now)}'}}
  - {append: state.log, value: {text: '${args.text}', id: '${uuid(noise)}'}}
  text: OK
"""


def stored(name, key, value, **fields):
    return episode(name, ("set", {"key": key, "value": value}, "OK"), ("get", {"key": key}, value), **fields)


def with_drafts(folder):
    contents, _ = read_folder(folder)
    contents.spec.tasks = draft_tasks(World(contents))
    return World(Contents(contents.spec, contents.state, contents.recordings))


def replayed(world, task, steps, seed=7):
    sim = world.start(task=task, seed=seed)
    for step in steps:
        sim.step(step.tool, step.arguments, server=step.server)
    return sim.grade().status


def test_a_draft_passes_on_replay_and_fails_when_nothing_is_done(write_world):
    recordings = [
        stored("asked", "b c", "it's", task="Store it"),
        episode("own state", ("delete", {"key": "z"}, "OK"), state={"items": {"z": "1"}}),
        episode("unexplained", ("scramble", {"how": "well"}, "done")),
        episode("question", ("get", {"key": "a"}, "1"), task="What is a?"),
        episode("aimless", ("get", {"key": "a"}, "1")),
        episode("faulted", ("set", {"key": "a", "value": 1}, "", {"fault": {"kind": "error", "applied": False}})),
    ]
    world = with_drafts(write_world(KEY_VALUE, state={"items": {"a": "1"}}, recordings=recordings))
    assert list(world.tasks) == ["asked", "question", "own-state", "unexplained"]
    assert world.tasks["asked"].spec.checks == ["""state.items['b c'] == "it's\"""", "no_duplicate_write"]
    for recorded in world.recordings.episodes[:4]:
        task = recorded.id.replace(" ", "-")
        assert (replayed(world, task, recorded.steps), replayed(world, task, [])) == ("passed", "failed")


def test_generated_ids_and_times_stay_out_of_the_checks(write_world):
    world = with_drafts(write_world(NOTES, recordings=[episode("e", ("add_note", {"text": "hi"}, "OK"))]))
    assert world.tasks["e"].spec.checks[0] == "any(get(x, 'text') == 'hi' for x in values(state.notes))"
    assert replayed(world, "e", world.recordings.episodes[0].steps) == "passed"
    other = world.start(task="e")
    other.step("add_note", {"text": "bye"})
    assert other.grade().status == "failed"


@pytest.fixture
def relearn(tmp_path):
    def learn(*names):
        log = write_lines(
            tmp_path / "log.jsonl", [stored(name, name * 2, name * 3, task=f"Do {name}") for name in names]
        )
        learn_folder([log], tmp_path / "world", force=True)
        return simlayer.load(tmp_path / "world")

    return learn


def test_learning_again_renews_drafts_and_keeps_a_persons_tasks(relearn, tmp_path):
    assert list(relearn(*"abc").tasks) == ["a", "b", "c"]
    assert list(relearn(*"abcd").tasks) == ["a", "b", "c", "d"]
    spec = tmp_path / "world/world.yaml"
    mine = "# Why this matters\n- id: mine\n  prompt: Say hi  # short\n  checks: [{answer_contains: hi}]\n"
    rule = "constraints: [{name: no reads, tools: get}]\n"
    spec.write_text(spec.read_text().replace("\ntasks:\n", f"\n{rule}tasks:\n{mine}").replace("Do b", "Edited"))
    for _ in range(2):
        world = relearn(*"acdef")
        assert {task.id: task.prompt for task in world.tasks.values()} == {
            "mine": "Say hi",
            "a": "Do a",
            "b": "Edited",
            "c": "Do c",
            "d": "Do d",
        }
        assert mine in spec.read_text()
        assert world.start().step("get", {"key": "aa"}).text.endswith("no reads")


def test_no_draft_is_passed_by_any_command_at_all(tmp_path):
    episodes = [
        episode(word, ("bash", {"command": f"echo {word}"}, f"{word}\n"), domain="terminal", task=f"Say {word}")
        for word in ("one", "two", "three")
    ]
    learn_folder([write_lines(tmp_path / "log.jsonl", episodes)], tmp_path / "world")
    world = simlayer.load(tmp_path / "world")
    steps = {each.id: each.steps for each in world.recordings.episodes}
    assert (replayed(world, "one", steps["one"]), replayed(world, "one", steps["two"])) == ("passed", "failed")
