import json

import pytest
from bench_rows import bench, data_in, lines_of, row
from models.scripted import observes, own_settings, server  # noqa: F401
from support import KEY_VALUE, episode, write_lines
from typer.testing import CliRunner

import simlayer
from simlayer.cli import app
from simlayer.core.errors import InputError
from simlayer.core.records import Action
from simlayer.domains.gui.actions import gestures
from simlayer.formats.bench_turns import BenchTurn, read_action, read_turn
from simlayer.storage.episode_file import read_episodes

LOST = {"source": "fault", "is_error": True, "fault": {"kind": "lost_reply", "applied": True}}
REFUSED = {"source": "fault", "is_error": True, "fault": {"kind": "rate_limit", "applied": False}}
STEPS = (
    ("set", {"key": "a", "value": "```\n**Action:**\u2028"}, "Error: timed out", LOST),
    ("delete", {"key": "a"}, "Error: rate limit", REFUSED),
    ("scramble", {}, "made up", {"source": "fault", "fault": {"kind": "error", "guessed": True}}),
    ("get", {"key": "a"}, "```\n**Action:**\u2028"),
    ("get", {"key": "b"}, "from the state"),
)


@pytest.fixture
def exported(tmp_path):
    path = write_lines(
        tmp_path / "e.jsonl", [episode("e", *STEPS, task="Tidy up", state={"items": {"b": STEPS[4][2]}})]
    )
    assert bench("export", path, "-o", tmp_path / "data")["domains"] == {"mcp": 4}
    return tmp_path / "data"


def predicted(data, world, *more):
    bench("infer", "--data-dir", data, "--world", world, "-o", data.parent / "out", *more)
    return data.parent / "out/predictions.jsonl"


def test_export_makes_rows_of_real_steps_and_instructions_of_faults(exported):
    rows = lines_of(exported / "mcp_test.jsonl")
    assert [(each["turn_idx"], each["total_turns"]) for each in rows] == [(1, 5), (2, 5), (4, 5), (5, 5)]
    assert [bool(read_turn(each["current_prompt"]).instruction) for each in rows] == [True, True, False, False]
    assert ["<predicted_observation>" in prompt for prompt in rows[2]["prompt"]] == [False, False, False, True]
    assert rows[3]["response"][-1] == "**Environment Observation:**\nfrom the state"
    assert read_turn(rows[0]["prompt"][0]).task == "Tidy up"
    assert "from the state" in rows[0]["system_str"]


def test_export_overwrites_only_when_forced_and_can_take_fewer_turns(exported, tmp_path):
    with pytest.raises(InputError, match="--force"):
        bench("export", tmp_path / "e.jsonl", "-o", exported)
    bench("export", tmp_path / "e.jsonl", "-o", exported, "--force", "--turns", 1)
    assert [each["turn_idx"] for each in lines_of(exported / "mcp_test.jsonl")] == [1, 2, 5]


PAGE = "RootWebArea 'Shop'\n\t[1] textbox 'Name', box=(10, 20, 100, 40)"
PROMPT = "root@sandbox:/app#"


@pytest.mark.parametrize(
    ("domain", "state", "calls", "action", "screen"),
    [
        (
            "terminal",
            {"cwd": "/app", "files": {"/app/a": ""}},
            [("bash", {"command": "echo hi > a"}), ("bash", {"command": "cat a"})],
            '"keystrokes": "cat a\\n"',
            f"{PROMPT} cat a\nhi\n{PROMPT} echo $?\n0\n{PROMPT}",
        ),
        ("web", {"screen": PAGE}, [("fill", {"bid": "1", "value": v}) for v in "ab"], "fill('1', 'b')", "value='b'"),
        ("os", {"screen": PAGE}, [("click", {"bid": "1"})] * 2, "pyautogui.click(60, 40)", "Shop"),
        ("android", {"screen": PAGE}, [("click", {"index": "1"})] * 2, '"action_type": "click"', "Shop"),
    ],
)
def test_rows_have_the_official_forms_and_lose_nothing(tmp_path, write_world, domain, state, calls, action, screen):
    world = write_world(f"format: 2\ndomain: {domain}", state=state)
    sim = simlayer.load(world).start()
    steps = [(tool, arguments, sim.step(tool, arguments).text) for tool, arguments in calls]
    path = write_lines(tmp_path / "e.jsonl", [episode("e", *steps, domain=domain, state=state)])
    bench("export", path, "-o", data := tmp_path / "data")
    last = lines_of(data / f"{domain}_test.jsonl")[-1]
    turn = read_turn(last["current_prompt"])
    assert action in turn.action and screen in last["response"][-1]
    assert ("Shop" in turn.state) == (domain != "terminal")
    assert bench("score", "--predictions", predicted(data, world))["over_rows"]["exact"]["mean"] == 100
    CliRunner().invoke(app, ["import", str(data / f"{domain}_test.jsonl"), "-o", str(tmp_path / "back.jsonl")])
    [back] = read_episodes(tmp_path / "back.jsonl")
    assert [(step.tool, step.arguments, step.observation) for step in back.steps] == steps


def test_a_world_follows_the_history_and_the_faults_that_took_effect(exported, write_world):
    path = predicted(exported, write_world(KEY_VALUE))
    assert [each["gen"] for each in lines_of(path)] == [observes(t) for t in ("OK", "OK", STEPS[3][2], STEPS[4][2])]
    report = bench("score", "--predictions", path)
    assert (report["over_rows"]["controllability"]["mean"], report["sources"]) == (0, {"rule": 4})


def test_a_worlds_model_is_given_the_instruction(exported, write_world, server):  # noqa: F811
    server.will(observes("Error: the request timed out", []))
    path = predicted(exported, write_world(KEY_VALUE), "--model", "m", "--base-url", server.url, "--limit", 1)
    assert "lose its reply" in server.last_turn(0)
    assert bench("score", "--predictions", path)["over_rows"]["controllability"]["mean"] == 100


def test_a_world_never_sees_the_truth_and_fails_a_row_that_it_cannot_read(tmp_path, write_world, caplog):
    rows = [row('{"name": "get", "arguments": {"key": "z"}}', "secret"), row("prose"), row("ls", task="terminal")]
    first, second = lines_of(predicted(data_in(tmp_path, rows), write_world(KEY_VALUE)))
    assert first["gen"] == observes("No key z")
    assert "no form that the mcp domain has" in second["error_message"]
    assert "left out 1 row of terminal" in caplog.text


def test_a_terminal_world_takes_keystrokes(tmp_path, write_world):
    def keys(text):
        return json.dumps([{"keystrokes": text, "duration": 0.1}])

    before = [(keys("echo kept | rev > a\n"), "root@sandbox:/project# echo kept | rev > a\nroot@sandbox:/project# ")]
    data = data_in(tmp_path, [row(keys("cat a\n"), before=before, task="terminal")])
    assert "cat a\ntpek\n" in lines_of(predicted(data, write_world("format: 1\ndomain: terminal")))[0]["gen"]


def test_a_world_that_lacks_the_recorded_tool_gets_the_keystrokes(tmp_path, write_world):
    steps = [("bash_command", {"keystrokes": "echo hi | rev\n", "duration": 1}, "ih")]
    bench("export", write_lines(tmp_path / "e.jsonl", [episode("e", *steps, domain="terminal")]), "-o", tmp_path / "d")
    assert "\nih\n" in lines_of(predicted(tmp_path / "d", write_world("format: 1\ndomain: terminal")))[0]["gen"]


def test_a_web_world_starts_from_the_latest_screen_that_a_row_shows(tmp_path, write_world):
    screens = [f"RootWebArea '{title}'\n\t[4] textbox 'Name'" for title in ("Old", "New")]
    turns = [BenchTurn(action="noop()", state=screens[0]), BenchTurn(action="fill('4', 'Ada')", state=screens[1])]
    given = row("", before=[("", screens[0])], task="web", prompt=[turn.written(1, "") for turn in turns])
    [found] = lines_of(predicted(data_in(tmp_path, [given]), write_world("format: 1\ndomain: web")))
    assert "'New'" in found["gen"]
    assert "value='Ada'" in found["gen"]


@pytest.mark.parametrize(
    ("domain", "text", "action"),
    [
        ("search", '{"name": "web_search", "arguments": {"query": "q"}}', Action("web_search", {"query": "q"})),
        ("swe", '{"name": "Read", "arguments": "{\\"path\\": \\"a\\"}"}', Action("Read", {"path": "a"})),
        ("terminal", "[ -f a ] && ls", Action("bash", {"command": "[ -f a ] && ls"})),
        ("terminal", "[]", Action("keystrokes", {"commands": []})),
        ("mcp", "click(3)", None),
    ],
)
def test_calls_are_read_in_each_domains_form(domain, text, action):
    assert read_action(text, domain) == action


@pytest.mark.parametrize(
    ("domain", "text", "gesture"),
    [
        ("web", "click('12')", ("click", "12", "", None)),
        ("web", '{"name": "browser_click", "arguments": {"ref": "e3"}}', ("click", "e3", "", None)),
        ("os", "import pyautogui\n\npyautogui.click(3, 4)", ("click", None, "", (3, 4))),
        ("android", '{"action_type": "input_text", "index": 2, "text": "hi"}', ("fill", "2", "hi", None)),
        ("android", '{"name": "phone", "arguments": {"action": "click", "index": 1}}', ("click", "1", "", None)),
        ("android", "set_text <input id=5 bound_box=0,1,2,3>old</input> new", ("fill", "5", "new", None)),
        (
            "android",
            '<invoke name="phone"><parameter name="action">click</parameter>'
            '<parameter name="coordinate">[8, 9]</parameter></invoke>',
            ("click", None, "", (8, 9)),
        ),
    ],
)
def test_gestures_are_read_in_each_domains_form(domain, text, gesture):
    prompt = f"### Turn 2\n**Current Phone State:**\nApp\n**Action:**\n```\n{text}\n```\n\nNow answer:\n```\nx\n```"
    [found] = gestures(read_action(read_turn(prompt).action, domain))
    assert (found.kind, found.target, found.text, found.point) == gesture
