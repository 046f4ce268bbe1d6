import json

import pytest
from notebook import line_of, notebook_world, recordings
from python_worlds import write_python_world
from support import KEY_VALUE, episode, run_cli, write_lines

import simlayer
from simlayer.core.records import Episode
from simlayer.fidelity.check import (
    check_step,
    check_world,
    detail_text,
    examples_text,
    report_text,
    steps_text,
    watched_runner,
)

BY_TITLE = 'key=lambda note: note["title"]'


def checked(folder, **options):
    return check_world(folder, allow_code=True, **options)


def kinds(report, tool):
    return {miss.kind for miss in report.misses if miss.tool == tool}


@pytest.mark.parametrize("shared", [False, True])
def test_right_code_passes_in_both_replays(tmp_path, shared):
    backend = {"backend": "shared"} if shared else {}
    report = checked(notebook_world(tmp_path, episodes=recordings(shared=shared), **backend))
    assert report.passed and report.steps == report.next_step == report.free_run == 48
    assert not report.problems and not report.unreached
    assert {source for tool in report.tools for source in tool.sources} == {"code"}


def test_recordings_do_not_answer_and_a_guess_is_never_right(write_world):
    rows = [episode(1, ("set", {"key": "a", "value": "1"}, "OK"), ("scramble", {}, "Done"), ("scramble", {}, "Done"))]
    folder = write_world(KEY_VALUE, recordings=rows)
    report = checked(folder)
    assert not report.passed and (report.steps, report.next_step, report.free_run) == (3, 1, 1)
    assert {tool.name: tool.sources for tool in report.tools if tool.steps} == {
        "set": {"rule": 1},
        "scramble": {"guess": 2},
    }
    assert [cause.title for cause in report.causes] == ["no code or rule answers"]


def test_a_world_with_no_recordings_does_not_pass(tmp_path):
    (notebook_world(tmp_path) / "recordings.jsonl").unlink()
    report = checked(tmp_path)
    assert not report.passed and "no recorded call" in report_text(report)


def test_a_wrong_write_is_one_cause_and_the_reads_follow_from_it(tmp_path):
    report = checked(notebook_world(tmp_path, ('"colour": args["colour"]}', '"colour": args["colour"].upper()}')))
    (cause,) = report.causes
    assert (cause.kind, cause.tools, cause.count) == ("wrong", ["add_note"], 12)
    first = report.misses[0]
    assert (first.place, first.field, first.real, first.simulated) == ("e0:1", "colour", '"yellow"', '"YELLOW"')
    assert kinds(report, "get_note") == kinds(report, "list_notes") == {"follows"}
    assert next(miss for miss in report.misses if miss.place == "e0:3").follows == "e0:1"


def test_an_unrelated_mistake_is_not_hidden_behind_a_wrong_write(tmp_path):
    edits = ('return "Removed"', 'return "Deleted"'), ("No note {", "Unknown note {")
    report = checked(notebook_world(tmp_path, *edits))
    assert sorted(cause.tools for cause in report.causes) == [["get_note"], ["remove_note"]]


def test_the_right_items_in_another_order(tmp_path):
    report = checked(notebook_world(tmp_path, (BY_TITLE, f"{BY_TITLE}, reverse=True")))
    assert not report.passed and {(miss.tool, miss.kind) for miss in report.misses} == {("list_notes", "order-only")}
    assert "in the order of `title` ascending" in report_text(report)
    assert checked(
        notebook_world(tmp_path, (BY_TITLE, f"{BY_TITLE}, reverse=True"), unordered=[{"tool": "list_notes"}])
    ).passed


def test_a_record_that_nothing_showed_does_not_fail_the_check(tmp_path):
    old = {"id": "note-7731", "title": "From last year", "colour": "yellow"}
    rows = [*recordings(), episode("old", ("get_note", {"id": old["id"]}, json.dumps(old)))]
    report = checked(notebook_world(tmp_path, episodes=rows))
    assert report.passed and [(miss.place, miss.kind) for miss in report.misses] == [("old:1", "never-shown")]


def test_a_record_that_every_episode_starts_with_is_no_excuse(tmp_path):
    report = checked(notebook_world(tmp_path, ('{WELCOME["id"]: dict(WELCOME)}', "{}")))
    assert not report.passed and report.causes[0].title == "the starting state lacks a record"


def test_a_record_that_the_code_lost_is_no_excuse(tmp_path):
    report = checked(notebook_world(tmp_path, ('notes(ctx)[note["id"]] = note', "pass")))
    assert not report.passed and "never-shown" not in {miss.kind for miss in report.misses}


def test_a_crash_is_a_miss_with_its_line_and_the_check_goes_on(tmp_path):
    folder = notebook_world(tmp_path, ('POLICY[args["topic"]]', 'POLICY[args["subject"]]'))
    report = checked(folder)
    assert {(miss.tool, miss.source) for miss in report.misses} == {("get_policy", "crash")}
    assert report.free_run == 42 and not report.unreached
    assert f"tools.py:{line_of(folder, 'subject')}: KeyError: 'subject'" in report_text(report)


@pytest.mark.slow
def test_a_tool_that_hangs_is_run_once(tmp_path, monkeypatch, capfd):
    monkeypatch.setattr(watched_runner, "SECONDS", 1.0)
    hang = 'print("started", flush=True)\n    while True: pass'
    folder = notebook_world(tmp_path, ('return POLICY[args["topic"]]', hang))
    report = checked(folder)
    assert report.free_run == 42 and f"tools.py:{line_of(folder, 'while True')}" in report.misses[0].note
    assert capfd.readouterr().err.count("started") == 1


def test_a_file_that_does_not_load_is_a_problem(tmp_path):
    folder = notebook_world(tmp_path, extra="\ndef broken(:\n")
    report = checked(folder)
    assert [(problem.kind, problem.line) for problem in report.problems] == [("broken", line_of(folder, "broken"))]
    assert not report.passed and (report.steps, report.free_run) == (48, 0)


def test_unreached_branches_are_listed_without_those_inside_them(tmp_path):
    unreached = 'if "tag" in args:\n        if args["tag"]:\n            return []\n    return sorted('
    folder = notebook_world(tmp_path, ("return sorted(", unreached))
    assert [(branch.line, branch.text) for branch in checked(folder).unreached] == [
        (line_of(folder, '"tag" in args'), 'never true: if "tag" in args:')
    ]


def test_each_shape_of_reply_and_each_error_has_one_example(tmp_path):
    report = checked(notebook_world(tmp_path), tools=["get_note"])
    (tool,) = report.tools
    assert [(example.is_error, example.count) for example in tool.examples] == [(False, 6), (True, 6)]
    assert "error: No note " in examples_text(report)


def test_other_episodes_can_be_checked(tmp_path):
    held_out = [Episode.from_json(row) for row in recordings(8)[6:]]
    report = checked(notebook_world(tmp_path, ('return "Removed"', 'return "Gone"')), episodes=held_out)
    assert (report.steps, [miss.place for miss in report.misses]) == (16, ["e6:5", "e7:5"])


def test_one_miss_in_full_shows_the_calls_and_the_state_of_its_record(tmp_path):
    folder = notebook_world(tmp_path, ('del notes(ctx)[find(ctx, args)["id"]]', "find(ctx, args)"))
    detail = check_step(folder, "e1:6", allow_code=True)
    title = recordings()[1]["steps"][0]["arguments"]["title"]
    assert [call.place for call in detail.earlier] == ["e1:1", "e1:5"]
    assert title in json.dumps(detail.state) and "real: No note" in detail_text(detail)
    with pytest.raises(simlayer.InputError, match="such as e0:6"):
        check_step(folder, "e1", allow_code=True)


@pytest.mark.slow
def test_the_command_runs_the_code_in_the_sandbox_and_keeps_its_evidence(tmp_path):
    folder = notebook_world(tmp_path, ('return "Removed"', 'return "Gone"'))
    failed = run_cli("check", folder, "--json")
    assert failed.returncode == 1 and json.loads(failed.stdout)["causes"][0]["tools"] == ["remove_note"]
    assert simlayer.load(folder, allow_code=True).start().step("remove_note", {"id": "note-0001"}).confidence < 0.5
    assert run_cli("check", folder, "--tool", "get_note").returncode == 0
    assert run_cli("check", folder, "--tool", "get_notes").returncode == 2


def test_a_wrong_write_does_not_hide_another_that_shares_a_value(tmp_path):
    code = """
    @simlayer.tool
    def add_tag(ctx, args):
        return [args["name"]]

    @simlayer.tool
    def add_label(ctx, args):
        return {"added": [args["name"]]}
    """
    steps = ("add_tag", {"name": "red"}, "[]"), ("add_label", {"name": "red"}, '{"added": []}')
    write_lines(write_python_world(tmp_path, code, ["add_tag", "add_label"]) / "recordings.jsonl", [episode(1, *steps)])
    assert [miss.kind for miss in checked(tmp_path).misses] == ["wrong", "wrong"]


def test_a_miss_on_a_record_that_only_a_list_showed_does_not_fail_the_check(tmp_path):
    code = """
    @simlayer.tool
    def list_tasks(ctx, args):
        return "\\n".join(f"{name} {task['title']}" for name, task in ctx.state.items())

    @simlayer.observer("list_tasks")
    def saw_tasks(ctx, args, text):
        for name, title in map(str.split, text.split("\\n")):
            ctx.state.setdefault(name, {"title": title, "owner": "nobody"})

    @simlayer.tool
    def get_task(ctx, args):
        return "{}\\nTitle: {title}\\nOwner: {owner}".format(args["id"], **ctx.state[args["id"]])
    """
    listed, read = ("list_tasks", {}, "T-1 Leak"), ("get_task", {"id": "T-1"}, "T-1\nTitle: Leak\nOwner: ana")

    def classes(*episodes):
        folder = write_python_world(tmp_path, code, ["list_tasks", "get_task"], {}, backend="shared")
        write_lines(folder / "recordings.jsonl", [episode(f"e{n}", step) for n, step in enumerate(episodes)])
        report = checked(folder)
        return report.passed, [miss.kind for miss in report.misses]

    assert classes(listed, read) == (True, ["never-shown"] * 2)
    assert classes(listed, read, read) == (False, ["never-shown", "never-shown", "wrong"])


def test_a_tools_misses_can_all_be_listed(tmp_path):
    report = checked(notebook_world(tmp_path, ('return "Removed"', 'return "Gone"')), tools=["remove_note"])
    assert [report_text(report, each_miss=every).count(":5 remove_note") for every in (False, True)] == [2, 6]


def test_what_no_recording_shows_is_listed_once_and_guards_last(tmp_path):
    code = """
    @simlayer.tool
    def paint(ctx, args):
        if not isinstance(args["colour"], str):
            raise simlayer.ToolError("Not text")
        if "coats" in args:
            return "Thick" if args["coats"] > 1 else "Thin"
        return "Done" if args["colour"] else args["name"]
    """
    fields = {"colour": {"enum": ["red", "blue", ""]}, "coats": {}}
    write_python_world(tmp_path, code, [{"name": "paint", "inputSchema": {"properties": fields}}])
    write_lines(tmp_path / "recordings.jsonl", [episode(1, ("paint", {"colour": "red"}, "Done"))])
    report = checked(tmp_path)
    assert [each.line for each in report.unreached] == [6, 8, 4]
    assert report.unreached[1].text == "never chosen: args['name']"
    assert report.tools[0].unrecorded == ["colour=blue|", "coats"]
    assert report.passed and any("KeyError: 'name'" in crash for crash in report.crashes)


def test_examples_show_each_status_and_the_named_record_and_repeat_no_inner_object(tmp_path):
    owner = {"id": 1, "name": "Ana", "mail": "ana@example.com", "team": "ops"}
    steps = [
        ("refund", {"order_id": "o-1"}, json.dumps({"status": status, "owner": owner}))
        for status in ("paid", "paid", "rejected")
    ]
    write_python_world(tmp_path, "", ["refund"], {"orders": {"o-1": {"total": 12}}})
    write_lines(tmp_path / "recordings.jsonl", [episode("e", *steps)])
    text = examples_text(checked(tmp_path))
    assert '"paid"' in text and '"rejected"' in text and text.count("ana@example.com") == 1
    assert """state['orders']['o-1'] = {"total":12}""" in text
    assert len(steps_text(tmp_path, "*").split("\n")) == 5
    with pytest.raises(simlayer.InputError, match="no recorded episode"):
        steps_text(tmp_path, "other")


def test_the_records_that_no_call_made_are_listed(tmp_path):
    (older,) = checked(notebook_world(tmp_path)).older_records
    assert (older.place, older.record["id"]) == ("e0:4", "note-0001")


@pytest.mark.parametrize(("real", "unexplained"), [("b\nd\na\nc", True), ("d\nc\nb\na", False)])
def test_an_order_fails_the_check_whether_or_not_something_explains_it(tmp_path, real, unexplained):
    write_python_world(
        tmp_path, '@simlayer.tool\ndef list_all(ctx, args):\n    return "\\n".join("abcd")', ["list_all"]
    )
    write_lines(tmp_path / "recordings.jsonl", [episode(1, ("list_all", {}, real))])
    report = checked(tmp_path)
    assert (report.passed, [miss.kind for miss in report.misses]) == (False, ["order-only"])
    assert report.fails_only_on_unexplained_order() == unexplained and "does not fail" not in report_text(report)


def test_a_decorator_that_ran_as_the_file_loaded_is_not_unreached(tmp_path):
    own = "def named(name):\n    def register(f):\n        return simlayer.tool(name)(f)\n    return register\n\n"
    edit = "@simlayer.tool\ndef get_policy", f'{own}@named("get_policy")\ndef get_policy'
    assert not checked(notebook_world(tmp_path, edit)).unreached


def test_examples_of_long_texts_are_not_repeated_for_the_next_tool(tmp_path):
    texts = ["\n".join([*(f"{letter}: x" for letter in "abcdefghijk"), last]) for last in ("Due: x", "Owner: x")]
    write_python_world(tmp_path, "", ["view", "edit"])
    steps = [(tool, {}, text) for tool in ("view", "edit") for text in texts]
    write_lines(tmp_path / "recordings.jsonl", [episode(1, *steps)])
    assert [len(tool.examples) for tool in checked(tmp_path).tools] == [2, 1]


@pytest.mark.parametrize(
    ("choices", "hint"),
    [(("views", "likes"), "the field that `sort` names"), (("top", "loved"), '{"sort":"top"} the real lists are in')],
)
def test_the_order_is_sought_for_each_choice_of_arguments(tmp_path, choices, hint):
    posts = [{"views": n * 3 % 7, "likes": n * 5 % 7} for n in range(7)]
    code = '@simlayer.tool\ndef list_posts(ctx, args):\n    return ctx.state["posts"]'
    steps = [
        ("list_posts", {"sort": choice}, json.dumps(sorted(posts, key=lambda post: post[field])))
        for choice, field in zip(choices, ("views", "likes"), strict=True)
    ]
    write_python_world(tmp_path, code, ["list_posts"], {"posts": posts})
    write_lines(tmp_path / "recordings.jsonl", [episode(1, *steps)])
    report = checked(tmp_path)
    assert not report.passed and hint in report.causes[0].examples[0].note


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        ("", ""),
        ("Title: {title}", "Title: ?"),
        ("ctx.state.items()", "[*ctx.state.items()][:1]"),
        ("ctx.state.items()", "reversed(ctx.state.items())"),
        ("{name} {task['title']}", "{name}: {task['title']}"),
        ("ctx.state.setdefault(name,", "dict().setdefault(name,"),
    ],
)
def test_a_record_that_is_known_in_part_excuses_only_what_was_not_shown(tmp_path, right, wrong):
    code = """
    @simlayer.tool
    def list_tasks(ctx, args):
        return "\\n".join(f"{name} {task['title']}" for name, task in ctx.state.items())

    @simlayer.observer("list_tasks")
    def saw_tasks(ctx, args, text):
        for name, title in map(str.split, text.split("\\n")):
            ctx.state.setdefault(name, {"title": title})

    @simlayer.tool
    def get_task(ctx, args):
        return "{}\\nTitle: {title}\\nOwner: nobody".format(args["id"], **ctx.state.get(args["id"], {"title": "Leak"}))
    """
    listed = "list_tasks", {}, "T-1 Leak\nT-2 Draught"
    steps = listed, listed, ("get_task", {"id": "T-1"}, "T-1\nTitle: Leak\nOwner: ana")
    write_python_world(tmp_path, code.replace(right, wrong), ["list_tasks", "get_task"], {}, backend="shared")
    write_lines(tmp_path / "recordings.jsonl", [episode(f"e{n}", step) for n, step in enumerate(steps)])
    assert checked(tmp_path).passed == (not wrong)
