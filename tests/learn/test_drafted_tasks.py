import json
import re

import msgspec
import pytest
from msgspec.structs import replace
from support import KEY_VALUE, episode, write_lines

import simlayer
from simlayer.core.records import Action
from simlayer.formats.importer import import_logs
from simlayer.learn.learner import learn_folder
from simlayer.learn.solutions import with_solution
from simlayer.learn.tasks import draft_tasks
from simlayer.runtime.rollout import Rollout, RolloutConfig
from simlayer.runtime.world import World
from simlayer.world.folder import Contents, read_folder

NOTES = """
format: 1
domain: mcp
defaults: {notes: {}, log: []}
tools: [{name: add_note}, {name: pin_note}]
rules:
- tool: add_note
  change:
  - {set: 'state.notes[uuid(noise)]', value: {text: '${args.text}', at: '${time(now)}', seen: '2024-05-15T15:00:00'}}
  - {append: state.log, value: {text: '${args.text}', id: 'N${nth + 1}'}}
  json: {id: 'N${nth + 1}'}
"""


def stored(name, key, value, **fields):
    return episode(name, ("set", {"key": key, "value": value}, "OK"), ("get", {"key": key}, value), **fields)


def with_drafts(folder):
    contents, _ = read_folder(folder)
    contents.spec.tasks = draft_tasks(World(contents))
    return World(Contents(contents.spec, contents.state, contents.recordings))


def graded(world, task, calls, seed=7, wait=0):
    sim = world.start(task=task, seed=seed)
    sim.wait(wait)
    for call in calls:
        sim.step(*call)
    return sim.grade().status


def all_that_is_told(world, task):
    spec = world.tasks[task].spec
    return "\n".join([spec.prompt, *(fact.say for fact in (spec.user.knows if spec.user else ()))])


def listed_in(prompt):
    return [(tool, json.loads(arguments)) for tool, arguments in re.findall(r"^- (\S+) (\{.*)$", prompt, re.MULTILINE)]


@pytest.fixture
def store(write_world):
    recordings = [
        stored("asked", "b c", "it's", task="Set b c to it's"),
        stored("vague", "b", "2", task="Hi, it is about b and 2"),
        episode("own state", ("delete", {"key": "z"}, "OK"), state={"items": {"a": "1", "z": "1"}}),
        episode("unexplained", ("scramble", {"how": "well"}, "done")),
        episode("question", ("get", {"key": "a"}, "1"), task="What is a?"),
        episode("faulted", ("set", {"key": "a", "value": 1}, "", {"fault": {"kind": "error", "applied": False}})),
        stored("scored 0", "c", "3", task="Set c to 3", reward=0),
    ]
    return with_drafts(write_world(KEY_VALUE, state={"items": {"a": "1"}}, recordings=recordings))


def test_drafts_come_only_from_runs_that_wrote_and_did_not_fail(store):
    assert list(store.tasks) == ["asked", "vague", "own-state", "unexplained"]


@pytest.mark.parametrize("task", ["asked", "vague", "own-state", "unexplained"])
def test_a_draft_passes_when_its_prompt_is_followed_and_fails_on_damage_beside_it(store, task):
    calls = [("set", {"key": "b c", "value": "it's"})] if task == "asked" else listed_in(all_that_is_told(store, task))
    assert graded(store, task, [("list", {}), *calls, ("get", {"key": "nothing"})], wait=1e8) == "passed"
    assert graded(store, task, []) == "failed"
    for damage in (("delete", {"key": "a"}), ("set", {"key": "new", "value": "1"}), ("scramble", {"how": "badly"})):
        assert graded(store, task, [*calls, damage]) == graded(store, task, [damage, *calls]) == "failed"


def test_a_request_is_the_whole_prompt_only_if_it_tells_all(store):
    assert store.tasks["asked"].prompt == "Set b c to it's"
    assert store.tasks["asked"].spec.user is None
    assert (
        store.tasks["vague"].prompt == "Hi, it is about b and 2\n\nAsk me for the details before you change anything."
    )
    assert listed_in(all_that_is_told(store, "vague")) == [("set", {"key": "b", "value": "2"})]


def talk(name, turns, *steps):
    said = [{"role": role, "text": text, "step": step} for role, text, step in turns]
    return episode(name, *steps, task=turns[0][1], turns=said)


@pytest.fixture
def talks(write_world):
    hello = ("user", "Hi! I need to make a few changes", 0), ("assistant", "Which key, please?", 0)
    recordings = [
        talk(
            "told",
            [*hello, ("user", "Remove K7", 0), ("user", "Thanks ###STOP###", 1)],
            ("delete", {"key": "K7"}, "OK"),
        ),
        talk("never told", [("user", "Hello", 0), hello[1], ("user", "The usual", 0)], ("delete", {"key": "K7"}, "OK")),
        talk(
            "chosen",
            [("user", "Remove a key", 0), ("assistant", "K7 or K8?", 1), ("user", "The second", 1)],
            ("list", {}, '["K7", "K8"]'),
            ("delete", {"key": "K8"}, "OK"),
        ),
        talk(
            "own words",
            [("user", "Leave a note", 0), hello[1], ("user", "Under K9", 0)],
            ("set", {"key": "K9", "value": "The customer called us today"}, "OK"),
        ),
    ]
    return with_drafts(write_world(KEY_VALUE, state={"items": {"K7": "1", "K8": "1"}}, recordings=recordings))


def test_a_conversation_gives_a_prompt_without_the_solution_and_a_user_who_has_the_rest(talks):
    assert all_that_is_told(talks, "told") == "Hi! I need to make a few changes\nRemove K7"
    assert [graded(talks, "told", [("delete", {"key": key})]) for key in ("K7", "K8")] == ["passed", "failed"]


def test_a_draft_that_needs_an_id_which_nothing_gives_is_not_kept(talks):
    assert list(talks.tasks) == ["told", "chosen", "own-words"]


def test_a_user_who_chose_from_the_agents_list_names_the_choice(talks):
    assert all_that_is_told(talks, "chosen").endswith("The second (I mean K8.)")


def test_a_text_that_the_agent_worded_is_left_to_the_next_agent(talks):
    notes = [[("set", {"key": key, "value": "They rang"})] for key in ("K9", "K1")]
    assert [graded(talks, "own-words", calls) for calls in (*notes, [])] == ["passed", "failed", "failed"]


def solution(world, task):
    return [(call.tool, call.arguments) for call in world.tasks[task].spec.solution]


def test_each_draft_has_a_solution_that_earns_1_and_uses_only_what_the_agent_was_told(store, talks):
    for world, task in [(each, name) for each in (store, talks) for name in each.tasks]:
        rollout = Rollout.start(world, task, 9, [], RolloutConfig())
        seen = rollout.prompt
        for tool, arguments in solution(world, task):
            assert arguments.get("key", "") in seen
            seen += rollout.step(tool, arguments).text
        assert rollout.finish("Done.").reward == 1


def test_a_solution_asks_and_reads_where_the_conversation_did(talks):
    asking = "ask_user", {"question": "K7 or K8?"}
    assert solution(talks, "chosen") == [("list", {}), asking, ("delete", {"key": "K8"})]


def test_a_solution_leaves_out_a_read_of_an_id_that_only_the_recording_had(write_world):
    spec = NOTES.replace("pin_note", "get_note")
    spec += "- {tool: get_note, when: args.id not in state.notes, text: No such note, is_error: true}\n"
    steps = ("add_note", {"text": "hi"}, '{"id": "N77"}'), ("get_note", {"id": "N77"}, "hi")
    run = talk("e", [("user", "Add the notes hi and bye", 0)], *steps, ("add_note", {"text": "bye"}, '{"id": "N78"}'))
    world = with_drafts(write_world(spec, recordings=[run]))
    assert solution(world, "e") == [("add_note", {"text": "hi"}), ("add_note", {"text": "bye"})]


def test_calls_that_do_not_pass_are_no_solution(store):
    spec = replace(store.tasks["asked"].spec, solution=[])
    assert with_solution(store, spec, [Action("set", {"key": "b c", "value": "other"})]) == spec


def test_generated_ids_and_times_stay_out_of_a_draft(write_world):
    steps = ("add_note", {"text": "hi"}, '{"id": "N1"}'), ("pin_note", {"id": "N1"}, "OK")
    world = with_drafts(write_world(NOTES, recordings=[episode("e", *steps)]))
    draft = json.dumps(msgspec.to_builtins(world.tasks["e"].spec))
    assert not re.search(r"N1|20\d\d-|[0-9a-f]{8}-", draft)
    assert graded(world, "e", listed_in(world.tasks["e"].prompt), wait=1e8) == "passed"
    assert graded(world, "e", [("add_note", {"text": "bye"})]) == "failed"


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
        assert {task.id: task.prompt.partition("\n")[0] for task in world.tasks.values()} == {
            "mine": "Say hi",
            "a": "Do a",
            "b": "Edited",
            "c": "Do c",
            "d": "Do d",
        }
        assert mine in spec.read_text()
        assert world.start().step("get", {"key": "aa"}).text.endswith("no reads")


def test_a_draft_in_a_terminal_fails_on_damage_and_no_command_that_only_prints_makes_one(tmp_path):
    state = {"cwd": "/app", "files": {"/app/keep": "1\n"}}
    episodes = [
        episode(name, ("bash", {"command": command}, output), domain="terminal", task=task, state=state)
        for name, command, output, task in (
            ("say", "echo hi", "hi\n", "Say hi"),
            ("save", "echo hi > f", "", "Put hi in f"),
        )
    ]
    learn_folder([write_lines(tmp_path / "log.jsonl", episodes)], tmp_path / "world")
    world = simlayer.load(tmp_path / "world")
    assert list(world.tasks) == ["save"]
    commands = "ls; printf hi | tee f", "echo hi > f; rm keep", "echo hi > f; rm keep; make"
    assert [graded(world, "save", [("bash", {"command": c})]) for c in commands] == ["passed", "failed", "failed"]


def test_no_draft_comes_from_an_imported_run_that_its_log_scores_0(tmp_path):
    def run(key, reward):
        call = {"id": "1", "function": {"name": "set", "arguments": json.dumps({"key": key, "value": "1"})}}
        said = [{"role": "assistant", "tool_calls": [call]}, {"role": "tool", "tool_call_id": "1", "content": "OK"}]
        return {"id": key, "reward": reward, "traj": [{"role": "user", "content": f"Set {key} to 1"}, *said]}

    log = write_lines(tmp_path / "log.jsonl", [run("wrong", 0.0), run("right", 1.0)])
    import_logs([log], tmp_path / "episodes.jsonl")
    learn_folder([tmp_path / "episodes.jsonl"], tmp_path / "world")
    assert list(simlayer.load(tmp_path / "world").tasks) == ["right"]


def test_a_draft_in_a_repository_fails_on_damage(tmp_path):
    state = {"cwd": "/repo", "files": {"/repo/a.py": "x = 1\n", "/repo/b.py": "y = 2\n"}}
    edit = "str_replace_editor", {"command": "str_replace", "path": "/repo/a.py", "old_str": "1", "new_str": "3"}
    run = episode("fix", (*edit, "The file /repo/a.py has been edited."), domain="swe", task="Fix x", state=state)
    learn_folder([write_lines(tmp_path / "log.jsonl", [run])], tmp_path / "world")
    world = simlayer.load(tmp_path / "world")
    assert listed_in(world.tasks["fix"].prompt) == [edit]
    then = [("bash", {"command": command}) for command in ("cat b.py; pytest", "rm b.py; make")]
    assert [graded(world, "fix", [edit, call]) for call in then] == ["passed", "failed"]
