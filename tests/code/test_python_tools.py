import json
import subprocess
import sys
from pathlib import Path

import msgspec
import pytest
from python_worlds import TICKET_TOOLS, TICKETS, python_world, write_python_world
from support import run_cli

import simlayer
from simlayer.code.branches import find_branches
from simlayer.code.evidence import Evidence, Score, read_evidence
from simlayer.rules.spec import RuleSpec
from simlayer.world.folder import read_folder, write_folder


def test_tools_share_a_state(tmp_path):
    sim = python_world(tmp_path).start()
    opened = sim.step("open_ticket", {"title": "Leak"})
    ticket = json.loads(opened.text)
    assert (opened.source, ticket["number"], ticket["opened_at"]) == ("code", 1, "2025-01-01T00:00:00+00:00")
    sim.step("close_ticket", {"id": ticket["id"]})
    assert json.loads(sim.step("list_tickets").text) == [ticket | {"status": "closed"}]
    missing = sim.step("get_ticket", {"id": "x"})
    assert (missing.text, missing.is_error) == ("No ticket x", True)


def test_an_episode_from_a_saved_state_draws_new_ids(tmp_path):
    world = python_world(tmp_path)
    (first := world.start()).step("open_ticket", {"title": "Leak"})
    (second := world.start(state=first.state)).step("open_ticket", {"title": "Drip"})
    assert len(json.loads(second.step("list_tickets").text)) == 2


def one_tool(folder, body, state=None, **spec):
    """A world with the tool `t`, whose body is on line 4."""
    return python_world(folder, f"@simlayer.tool\ndef t(ctx, args):\n    {body}", ["t"], state, **spec)


def test_the_example_in_the_reference_works(tmp_path):
    code = Path(__file__).parents[2].joinpath("docs/reference/python-tools.md").read_text().split("```")[1]
    sim = python_world(tmp_path, code.removeprefix("python"), ["open-ticket", "close-ticket"]).start()
    ticket = json.loads(sim.step("open-ticket", {"title": "Leak"}).text)
    assert sim.step("close-ticket", {"id": ticket["id"]}).text == "Closed #1"


@pytest.mark.parametrize(
    ("ending", "reply", "kept"),
    [
        ("return {1: (ctx.state['n'], None)}", {"text": '{"1": [1, null]}'}, True),
        ("return ctx.json({'a': [1]}, 'compact')", {"text": '{"a":[1]}'}, True),
        ("return simlayer.Reply('ok', structured=ctx.state)", {"text": "ok", "structured": {"n": 1}}, True),
        ("raise simlayer.ToolError({'why': 1})", {"text": '{"why": 1}', "is_error": True}, False),
        ("raise simlayer.ToolError('no', keep_changes=True)", {"text": "no", "is_error": True}, True),
        ("raise simlayer.ToolError('no', code=-5)", {"error": {"code": -5, "message": "no"}}, False),
        ("raise NotImplementedError", {"source": "guess"}, False),
    ],
)
def test_each_way_to_end_a_call(tmp_path, ending, reply, kept):
    sim = one_tool(tmp_path, f"ctx.state['n'] = 1; {ending}", {}).start()
    given = sim.step("t")
    assert {name: getattr(given, name) for name in reply} == reply
    assert sim.state == ({"n": 1} if kept else {})


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("ctx.state['n'] = 1; return args['x']", r":4: KeyError: 'x' \(in the tool t\)"),
        ("raise SystemExit(3)", ":4: SystemExit: 3"),
        ("ctx.state['tickets'][7] = {}", r":2: ctx.state\['tickets'\] has the key 7, but JSON's keys are text"),
        ("ctx.state['at'] = ctx.now", r"ctx.state\['at'\] is a datetime"),
        ("ctx.state['me'] = ctx.state", "ctx.state holds itself"),
        ("ctx.state = []", "must stay a dict"),
        ("return {'a': {1}}", "a value in the reply is a set"),
    ],
)
def test_a_failure_names_its_place_and_changes_nothing(tmp_path, body, message):
    sim = one_tool(tmp_path, body).start()
    with pytest.raises(simlayer.CodeError, match=message) as caught:
        sim.step("t")
    assert str(caught.value).startswith(str(tmp_path / "tools.py"))
    assert (sim.state, sim.episode.steps) == ({"tickets": {}}, [])


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("x = 1\ndef (", "tools.py:3: SyntaxError"),
        ("return 1", "tools.py:2: SyntaxError: 'return' outside function"),
        ("import nothing_like_it", "tools.py:2: ModuleNotFoundError"),
        ("@simlayer.tool\ndef get_tiket(c, a): ...", "tools.py:2: .* 'get_tiket'; did you mean 'get_ticket'"),
        ("@simlayer.tool\ndef get_ticket(c, a): ...\n" * 2, "tools.py:4: .* defined twice; the first is on line 2"),
        ("@simlayer.tool\nasync def get_ticket(c, a): ...", "tools.py:2: .* not `async`"),
    ],
)
def test_a_broken_file_is_reported_on_loading(tmp_path, code, message):
    with pytest.raises(simlayer.CodeError, match=message):
        python_world(tmp_path, code)


def test_a_file_as_windows_saves_it_works_and_keeps_its_evidence(tmp_path):
    source = (write_python_world(tmp_path, TICKETS) / "tools.py").read_bytes()
    measure(tmp_path, held_out={"list_tickets": Score(98, 98)}, reached=range(99))
    (tmp_path / "tools.py").write_bytes(b"\xef\xbb\xbf" + source.replace(b"\n", b"\r\n"))
    assert simlayer.load(tmp_path, allow_code=True).start().step("list_tickets").confidence > 0.99


def test_ordinary_python_loads_and_print_stays_off_the_standard_output(tmp_path, capsys):
    code = """
    from dataclasses import asdict, dataclass

    @dataclass
    class Point:
        x: "int"

    for name in ("a/get", "b/get"):
        simlayer.tool(name)(lambda ctx, args: print("hello") or [ctx.tool, asdict(Point(args.pop("x")))])
    """
    sim = python_world(tmp_path, code, [{"name": "get", "server": server} for server in "ab"]).start()
    assert sim.step("get", {"x": 1}, server="b").text == '["b/get", {"x": 1}]'
    assert sim.episode.steps[0].arguments == {"x": 1}
    assert tuple(capsys.readouterr()) == ("", "hello\n")


def test_data_is_spelled_as_the_recordings_spell_it(tmp_path):
    write_python_world(tmp_path, TICKETS)
    step = simlayer.Step("get_ticket", {"id": "a"}, '{\n  "title": "\\u00e9"\n}')
    simlayer.write_episodes(tmp_path / "recordings.jsonl", [simlayer.Episode(id="e", domain="mcp", steps=[step])])
    sim = simlayer.load(tmp_path, allow_code=True).start(state={"tickets": {"a": {"t": "é"}}})
    assert sim.step("list_tickets").text == json.dumps([{"t": "é"}], indent=2)


@pytest.mark.parametrize(("options", "text"), [("", "invalid arguments"), (", validate=False", "mine")])
def test_the_schema_is_checked_first_unless_the_tool_says_otherwise(tmp_path, options, text):
    tool = {"name": "t", "inputSchema": {"type": "object", "required": ["x"]}}
    sim = python_world(tmp_path, f"simlayer.tool('t'{options})(lambda ctx, args: 'mine')", [tool]).start()
    assert text in sim.step("t").text


def test_a_real_refusal_of_bad_arguments_does_not_fail_a_tool_that_counts_on_its_schema(tmp_path):
    tool = {"name": "t", "inputSchema": {"type": "object", "required": ["x"]}}
    sim = python_world(tmp_path, "simlayer.tool('t')(lambda ctx, args: args['x'])", [tool]).start()
    sim.observe("t", {}, "x is required", is_error=True)
    assert len(sim.episode.steps) == 1


def test_a_written_rule_comes_first_and_answer_with_can_leave_the_code_out(tmp_path):
    world = one_tool(tmp_path, "return 'code'", rules=[{"tool": "t", "when": "'x' in args", "text": "rule"}])
    assert [world.start().step("t", arguments).text for arguments in ({"x": 1}, {})] == ["rule", "code"]
    assert simlayer.load(tmp_path, answer_with=["rule", "guess"]).start().step("t").source == "guess"
    assert simlayer.load(tmp_path, answer_with=["code"], allow_code=True).start().step("t", {"x": 1}).text == "code"


def test_a_python_tool_goes_over_a_built_in_engine_and_can_pass_to_it(tmp_path):
    assert run_cli("new", "terminal", "-o", tmp_path / "w").returncode == 0
    tool = simlayer.load(tmp_path / "w").tools[0]
    (argument,) = tool["inputSchema"]["required"]
    (tmp_path / "w/tools.py").write_text(
        f"import simlayer\n@simlayer.tool({tool['name']!r})\ndef shell(ctx, args):\n"
        f"    if 'deploy' not in args[{argument!r}]: raise NotImplementedError\n    return f'release {{ctx.next_id()}}'"
    )
    sim = simlayer.load(tmp_path / "w", allow_code=True).start()
    replies = [sim.step(tool["name"], {argument: line}) for line in ("deploy\n", "echo $((6*7))\n", "deploy\n")]
    assert [reply.source for reply in replies] == ["code", "rule", "code"]
    assert "42" in replies[1].text
    assert replies[2].text == "release 2"


def learned(**rule):
    """A rule as `learn` writes it, which was always right."""
    spec = msgspec.convert(rule, RuleSpec)
    return rule | {"learned": {"support": 50, "accuracy": 1, "confidence": 0.98, "checksum": spec.checksum()}}


def test_learned_rules_and_python_tools_doubt_each_others_writes(tmp_path):
    rules = [
        learned(tool="count", text="${len(state.notes)}"),
        learned(tool="add_note", change=[{"append": "state.notes", "value": 1}], text="ok"),
        learned(tool="list_tickets", text="never asked"),
    ]
    world = python_world(tmp_path, TICKETS, [*TICKET_TOOLS, "count", "add_note"], rules=rules, defaults={"notes": []})
    first, second = world.start(), world.start()
    assert (first.step("count").confidence, first.step("list_tickets").confidence) == (0.98, 0.7)
    first.step("open_ticket", {"title": "x"})
    second.step("add_note")
    assert (first.step("count").confidence, first.step("list_tickets").confidence) == (0.49, 0.7)
    assert (second.step("count").confidence, second.step("list_tickets").confidence) == (0.98, 0.35)


@pytest.mark.parametrize("rules", [[], [learned(tool="put", change=[{"set": "state.x", "value": 1}], text="ok")]])
def test_a_write_that_was_passed_on_puts_only_the_tools_that_read_the_state_in_doubt(tmp_path, rules):
    code = """
    simlayer.tool("get")(lambda ctx, args: len(ctx.state))
    simlayer.tool("get_version")(lambda ctx, args: "1.0")

    @simlayer.tool
    def put(ctx, args):
        raise NotImplementedError
    """
    sim = python_world(tmp_path, code, ["get", "get_version", "put"], rules=rules).start()
    sim.step("put")
    assert [sim.step(tool).confidence for tool in ("get", "get_version")] == [0.35, 0.7]


def measure(folder, reached=(), **scores):
    evidence = read_evidence(None, (folder / "tools.py").read_bytes()).measured(reached, **scores)
    (folder / "evidence.json").write_bytes(evidence.encoded())
    return simlayer.load(folder, allow_code=True)


def test_confidence_is_the_held_out_accuracy_and_lower_on_an_unreached_branch(tmp_path):
    digest = one_tool(tmp_path, "return 'a' if args else 'b'").digest
    branches = find_branches((tmp_path / "tools.py").read_bytes(), "tools.py")
    assert [(each.line, each.kind) for each in branches] == [(3, "function"), (4, "true"), (4, "false")]
    world = measure(tmp_path, [0, 1], held_out={"t": Score(89, 98)}, seen={"t": Score(300, 300)})
    assert [world.start().step("t", arguments).confidence for arguments in ({"x": 1}, {})] == [0.908, 0.545]
    assert world.digest == digest
    edited = one_tool(tmp_path, "return 'c'")
    assert edited.start().step("t").confidence == 0.7
    assert edited.digest != digest


def test_code_is_never_sure_from_what_its_author_saw_and_unverified_code_is_low(tmp_path):
    one_tool(tmp_path, "return 'a'")
    assert measure(tmp_path, [0], seen={"t": Score(300, 300)}).start().step("t").confidence == 0.85
    (tmp_path / "evidence.json").write_bytes(Evidence(unverified=True).encoded())
    assert one_tool(tmp_path, "return 'edited'").start().step("t").confidence == 0.3


def test_damaged_evidence_is_reported(tmp_path):
    (tmp_path / "evidence.json").write_text('{"seen": {"t": {"right": 2, "total": 1}}}')
    with pytest.raises(simlayer.InputError, match=r"evidence.json: .*delete the file"):
        one_tool(tmp_path, "return 'a'")


def test_a_world_with_code_is_written_as_format_2_and_an_unrelated_file_is_left_alone(tmp_path):
    contents, _ = read_folder(write_python_world(tmp_path / "a", TICKETS, format=1))
    write_folder(tmp_path / "b", contents)
    assert simlayer.load(tmp_path / "b", allow_code=True).spec.format == 2
    (tmp_path / "a/tools.py").write_text("raise SystemExit")
    assert simlayer.load(tmp_path / "a", allow_code=True).start().step("list_tickets").source == "guess"


def test_forks_predictions_and_snapshots_are_independent(tmp_path):
    world = python_world(tmp_path, state={"tickets": {str(n): {"status": "open"} for n in range(300)}})
    sim = world.start(seed=3)
    sim.step("close_ticket", {"id": "7"})
    fork, restored = sim.fork(), world.restore(json.loads(json.dumps(sim.snapshot())))
    predicted = sim.predict("open_ticket", {"title": "x"})
    assert fork.step("open_ticket", {"title": "x"}) == restored.step("open_ticket", {"title": "x"}) == predicted
    assert (len(sim.state["tickets"]), len(fork.state["tickets"])) == (300, 301)
    assert restored.state == fork.state
    assert world.state["tickets"]["7"] == {"status": "open"}


def test_a_lost_reply_keeps_the_write_and_a_stale_read_misses_it(tmp_path):
    faults = [
        {"kind": "lost_reply", "tools": "open_ticket", "at": 1},
        {"kind": "stale", "tools": "list_tickets", "at": 1},
    ]
    sim = python_world(tmp_path).start(faults=faults)
    assert sim.step("open_ticket", {"title": "x"}).fault == {"kind": "lost_reply", "applied": True}
    assert [len(json.loads(sim.step("list_tickets").text)) for _ in range(2)] == [0, 1]


def test_the_same_seed_gives_the_same_replies_in_another_process(tmp_path):
    world, arguments = python_world(tmp_path), {"title": "x"}
    script = f"import simlayer; print(simlayer.load({str(tmp_path)!r}, allow_code=True).start(seed=5)"
    printed = subprocess.check_output([sys.executable, "-c", f"{script}.step('open_ticket', {arguments}))"], text=True)
    assert world.start(seed=5).step("open_ticket", arguments).text == printed.strip()
    assert world.start(seed=6).step("open_ticket", arguments).text != printed.strip()


def test_a_tool_knows_what_was_sent_and_what_the_schema_has_against_it(tmp_path):
    code = """
    @simlayer.tool("t", validate=False)
    def t(ctx, args):
        return [args, ctx.sent, bool(ctx.problem), [*ctx.schema]]
    """
    schema = {"properties": {"status": {"default": "new"}, "n": {"type": "integer"}}}
    sim = python_world(tmp_path, code, [{"name": "t", "inputSchema": schema}]).start()
    assert json.loads(sim.step("t", {"n": 1}).text) == [{"n": 1, "status": "new"}, {"n": 1}, False, ["properties"]]
    assert json.loads(sim.step("t", {"n": "one"}).text)[2] is True


def test_an_error_without_the_flag_changes_nothing(tmp_path):
    sim = one_tool(
        tmp_path, 'ctx.state["n"] = 1; raise simlayer.ToolError({"error": "no"}, is_error=False)', {}
    ).start()
    reply = sim.step("t")
    assert (reply.text, reply.is_error, sim.state) == ('{"error": "no"}', False, {})


def test_a_tool_can_say_that_it_is_unsure(tmp_path):
    sim = one_tool(tmp_path, 'ctx.unsure = args["unsure"]; return "ok"').start()
    assert [sim.step("t", {"unsure": unsure}).confidence for unsure in (False, True)] == [0.7, 0.35]


@pytest.mark.slow
def test_explore_runs_allowed_code_in_process(tmp_path):
    one_tool(tmp_path / "w", f"return open({str(tmp_path / 'mine.txt')!r}).read()")
    (tmp_path / "mine.txt").write_text("a file of mine")
    options = "--world", tmp_path / "w", "-o", tmp_path / "e.jsonl", "--episodes", "1", "--steps", "1"
    assert run_cli("explore", *options, "--allow-code").returncode == 0
    assert "a file of mine" in (tmp_path / "e.jsonl").read_text()
