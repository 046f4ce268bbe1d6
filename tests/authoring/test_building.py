"""The build loop, with scripted authors."""

import json
import zlib

import pytest
from authoring_cases import HEAD, LABEL, RIGHT, SEND, TRACK, WRONG, Scripted, episodes, label_of, run_loop
from support import episode, write_lines

import simlayer
from simlayer.authoring.author import Attempt, Draft
from simlayer.learn import learner
from simlayer.learn.learner import learn_folder

pytestmark = pytest.mark.slow


def memorised(assignment):
    calls = [step for episode in assignment.world.recordings for step in episode.steps if step.tool == "get_label"]
    table = {step.arguments["to"]: step.observation for step in calls}
    return (
        f"{HEAD}TABLE = {table!r}\n\n@simlayer.tool\ndef get_label(ctx, args):\n    return TABLE.get(args['to'], '')\n"
    )


def test_a_right_author_needs_one_round_and_its_code_answers_new_calls(tmp_path):
    report = run_loop(tmp_path, Scripted(RIGHT, "never asked for"))
    assert (report.held_out, report.first_try, len(report.rounds), report.lines) == (1, 1, 1, RIGHT.count("\n"))
    assert report.rules < 0.7
    world = simlayer.load(tmp_path / "world")
    reply = world.start().step("get_label", {"to": "Oslo"})
    assert (reply.text, reply.source, len(world.recordings.episodes)) == (label_of("Oslo"), "code", 8)
    assert reply.confidence >= 0.9
    assert world.spec.rules == []
    assert world.tasks
    assert json.loads((tmp_path / "world/evidence.json").read_text())["held_out"]["get_label"] == {
        "right": 4,
        "total": 4,
    }


def test_a_wrong_author_is_told_its_misses_and_mends_them(tmp_path):
    report = run_loop(tmp_path, author := Scripted(WRONG, RIGHT))
    assert [each.kept for each in report.rounds] == [False, True]
    assert report.first_try < 0.7
    assert report.held_out == 1
    second = author.assignments[1]
    assert second.draft.source == WRONG
    assert any(miss.tool == "get_label" and miss.source == "code" for miss in second.report.misses)


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        (WRONG, "no better"),
        ("def (", "broken, line 1"),
        (memorised, "memorises"),
        (
            RIGHT.replace('ctx.state.setdefault("parcels", {})', "KEPT")
            .replace('ctx.state.get("parcels", {})', "KEPT")
            .replace("ctx.state['parcels']", "KEPT")
            + "KEPT = {}\n",
            "outside-state",
        ),
        (
            RIGHT.replace('return "Sent"', 'import os\n    ctx.state["x"] = os.urandom(8).hex()\n    return "Sent"'),
            "not-deterministic",
        ),
        (HEAD + "@simlayer.tool\ndef get_label(ctx, args):\n    while True: pass\n", "no better"),
    ],
    ids=["wrong", "broken", "memorising", "outside-state", "random", "hanging"],
)
def test_bad_code_is_not_kept_and_the_world_is_that_of_the_rules(tmp_path, source, reason):
    report = run_loop(tmp_path, Scripted(source))
    assert reason in report.rounds[0].reason
    assert (report.kept, report.held_out) == (False, report.rules)
    assert not (tmp_path / "world/tools.py").exists()
    assert simlayer.load(tmp_path / "world").spec.rules


def test_harmful_code_reaches_no_file_of_the_users(tmp_path):
    victim = tmp_path / "notes.txt"
    victim.write_text("mine")
    report = run_loop(tmp_path, Scripted(f"open({str(victim)!r}, 'w').write('gone')\n{RIGHT}"))
    assert (report.kept, victim.read_text()) == (False, "mine")


def test_a_later_round_that_makes_a_tool_worse_is_not_kept(tmp_path):
    rows = [*episodes(), episode("odd", ("get_label", {"to": "x"}, "Closed")), *episodes(3, 8)]
    report = run_loop(tmp_path, Scripted(RIGHT, RIGHT.replace("9973", "9967")), rows)
    assert "worse than the last version kept at get_label" in report.rounds[1].reason
    assert (tmp_path / "world/tools.py").read_text() == RIGHT


def test_tools_that_do_worse_than_the_rules_are_left_to_them(tmp_path):
    report = run_loop(tmp_path, Scripted(HEAD + LABEL + SEND + TRACK.replace("On its way", "Going")))
    assert report.held_out == report.chosen_blind == 1
    sim = simlayer.load(tmp_path / "world").start()
    replies = [
        sim.step("create_parcel", {"code": "a", "to": "Oslo"}),
        sim.step("get_parcel", {"code": "a"}),
        sim.step("get_label", {"to": "b"}),
    ]
    assert [reply.source for reply in replies] == ["rule", "rule", "code"]
    assert replies[1].text == "On its way to Oslo"


def test_code_that_only_the_held_out_episodes_show_to_be_worse_is_left_out_and_that_is_said(tmp_path):
    def fitted(assignment):
        sums = sorted(
            zlib.crc32(episode.steps[0].arguments["code"].encode()) for episode in assignment.world.recordings
        )
        return RIGHT.replace('"Sent"', f'"Sent" if zlib.crc32(args["code"].encode()) in {sums} else "Lost"')

    report = run_loop(tmp_path, Scripted(fitted))
    assert report.chosen_blind == 0.8
    assert "Lost" not in simlayer.load(tmp_path / "world").start().step("create_parcel", {"code": "a", "to": "b"}).text


def test_nothing_of_the_held_out_episodes_reaches_the_author(tmp_path):
    rows = episodes()
    for row in rows:
        row["steps"] += episode(
            "", ("get_parcel", {"code": "", f"only_{row['id']}": 1}, f"Bad {row['id']}", {"is_error": True})
        )["steps"]
    report = run_loop(tmp_path, author := Scripted(WRONG, RIGHT), rows)
    shown = repr(author.assignments)
    for row in rows:
        signs = [row["id"], row["steps"][1]["arguments"]["to"]]
        assert [sign in shown for sign in signs] == [row["id"] not in report.episodes] * 2
    assert len(report.episodes) == 2


def test_a_persons_edits_outlast_learning_and_another_loop(tmp_path):
    run_loop(tmp_path, Scripted(RIGHT))
    file, world = tmp_path / "world/tools.py", tmp_path / "world"
    edited = RIGHT.replace('    return "Sent"', "    return OK  # mine").replace(
        "import simlayer\n", "import simlayer\nOK = 'Sent'\n"
    )
    file.write_text(edited)
    (world / "AGENTS.md").write_text("My own notes")
    more = [episode(f"ping-{n}", ("ping", {"n": n}, label_of(str(n * 7)))) for n in range(8)]
    learn_folder([write_lines(tmp_path / "more.jsonl", more)], world, force=True)
    assert file.read_text() == edited
    assert simlayer.load(world).start().step("get_label", {"to": "Oslo"}).text == label_of("Oslo")

    ping = LABEL.replace("get_label", "ping").replace("args['to']", "str(args['n'] * 7)")
    report = run_loop(tmp_path, Scripted(RIGHT + ping), force=True)
    assert (report.kept, report.edited, report.held_out) == (True, True, 1)
    assert file.read_text() == edited + ping
    assert (world / "AGENTS.md").read_text() == "My own notes"
    assert "held_out" not in json.loads((world / "evidence.json").read_text())


def test_code_that_no_longer_runs_does_not_keep_recordings_out(tmp_path, caplog):
    run_loop(tmp_path, Scripted(RIGHT))
    (tmp_path / "world/tools.py").write_text("import simlayer\n1 / 0\n")
    summary = learn_folder([write_lines(tmp_path / "more.jsonl", episodes(2, 8))], tmp_path / "world", force=True)
    assert summary.episodes == 10
    assert "tools.py:2" in caplog.text
    with pytest.raises(simlayer.InputError, match="no round mended"):
        run_loop(tmp_path, Scripted(RIGHT), force=True)  # the line that fails is a person's, so it stays


def test_the_loop_stops_when_rounds_gain_nothing(tmp_path):
    rows = [episode("odd", ("get_label", {"to": "x"}, "Closed")), *episodes()]
    report = run_loop(tmp_path, Scripted(*(RIGHT + "#\n" * n for n in range(5))), rows)
    assert (len(report.rounds), report.stopped) == (3, "2 rounds gained nothing")


def test_on_a_shared_back_end_the_last_quarter_is_held_out_and_the_world_starts_after_it(tmp_path):
    rows = [
        episode(
            f"day-{n}",
            ("create_note", {"text": f"word{n * 37}x"}, f"Created note N-{101 + n}"),
            ("get_label", {"to": f"t{n}"}, label_of(f"t{n}")),
        )
        for n in range(8)
    ]
    notes = "\n@simlayer.tool\ndef create_note(ctx, args):\n    return f\"Created note N-{ctx.next_id('note', 101)}\"\n"
    report = run_loop(tmp_path, Scripted(HEAD + LABEL + notes), rows)
    assert (report.episodes, report.held_out) == (["day-6", "day-7"], 1)
    assert simlayer.load(tmp_path / "world").start().step("create_note", {"text": "a"}).text == "Created note N-109"


@pytest.mark.parametrize("in_each_episode", [False, True])
def test_a_given_state_only_gains_keys(tmp_path, in_each_episode):
    class Overwriting(Scripted):
        def write(self, assignment):
            return Attempt(Draft(RIGHT, {"parcels": {"planted": "Rome"}, "mine": 1}))

    given = {"parcels": {"old": "Oslo"}}
    (tmp_path / "state.json").write_text(json.dumps(given))
    rows = [row | {"state": given} if in_each_episode else row for row in episodes()]
    run_loop(tmp_path, Overwriting(RIGHT), rows, state=None if in_each_episode else tmp_path / "state.json")
    assert json.loads((tmp_path / "world/state.json").read_text()) == given | {"mine": 1}


def test_the_authors_state_and_evidence_outlast_learning_again(tmp_path):
    class Seeding(Scripted):
        def write(self, assignment):
            return Attempt(Draft(RIGHT, {"parcels": {"old": "Oslo"}}))

    run_loop(tmp_path, Seeding(RIGHT))
    before = {path.name: path.read_bytes() for path in (tmp_path / "world").iterdir()}
    for option in ("force", "fresh"):
        learn_folder([tmp_path / "train.jsonl"], tmp_path / "world", **{option: True})
        assert all((tmp_path / "world" / name).read_bytes() == before[name] for name in before.keys() - {"world.yaml"})
        assert simlayer.load(tmp_path / "world").spec.rules == []


def test_the_author_starts_before_the_rules_of_all_the_episodes_are_searched(tmp_path, monkeypatch):
    author, asked_before = Scripted(RIGHT), []
    search = learner.learn
    monkeypatch.setattr(
        learner, "learn", lambda *a, **k: asked_before.append(len(author.assignments)) or search(*a, **k)
    )
    run_loop(tmp_path, author)
    assert asked_before == [1]


def test_an_edit_during_the_loop_is_merged_and_costs_no_further_round(tmp_path):
    run_loop(tmp_path, Scripted(RIGHT))
    file, unused = tmp_path / "world/tools.py", "\nUNUSED = 1\n"
    file.write_text(RIGHT + unused)
    ping = LABEL.replace("get_label", "ping").replace("args['to']", "str(args['n'] * 7)")
    edited = RIGHT.replace('return "Sent"', 'return "Sent"  # mine')

    def while_a_person_edits(assignment):
        file.write_text(edited)
        return assignment.draft.source + ping

    more = [episode(f"ping-{n}", ("ping", {"n": n}, label_of(str(n * 7)))) for n in range(8)]
    report = run_loop(tmp_path, author := Scripted(while_a_person_edits), more, force=True)
    assert (len(author.assignments), report.resumed, file.read_text()) == (1, 0, edited + ping)


def test_a_fix_that_a_persons_code_blocks_is_named_and_the_rules_figure_is_a_plain_one(tmp_path):
    class Seeding(Scripted):
        def write(self, assignment):
            return Attempt(Draft(RIGHT, {"parcels": {"old": "Oslo"}}))

    first = run_loop(tmp_path, Seeding(RIGHT))
    (tmp_path / "world/tools.py").write_text(RIGHT.replace("9973", "9967"))
    report = run_loop(tmp_path, Scripted(RIGHT), force=True)
    assert [(each.kept, each.reason) for each in report.rounds] == [
        (False, "it only changes what a person wrote: tool get_label")
    ]
    assert (report.blocked, report.kept, report.passes, report.rules) == (["tool get_label"], False, False, first.rules)


def test_the_loop_stops_at_an_order_that_nothing_explains_and_does_not_call_that_a_pass(tmp_path):
    rows = episodes()
    rows[0]["steps"] += episode("", ("list_all", {}, "b\nd\na\nc"))["steps"]
    rows[1]["steps"] += episode("", ("list_all", {}, "c\na\nd\nb"))["steps"]
    rows[2]["steps"] += episode("", ("list_all", {}, "a\nb\nc\nd"))["steps"]
    listing = '\n@simlayer.tool\ndef list_all(ctx, args):\n    return "\\n".join("abcd")\n'
    report = run_loop(tmp_path, Scripted(RIGHT + listing, "never asked for"), rows)
    assert (report.stopped, report.passes) == ("all that is left is an order that nothing explains", False)
