"""Native mode. The expected layouts are those of Qwen-AgentWorld's prompts and of its benchmark's rows."""

import json
import re

import pytest
from models.scripted import observes, says

import simlayer
from simlayer import InputError
from simlayer.models import open_model
from simlayer.models.folder import TrainingNotes
from simlayer.models.settings import ModelSettings

NAME = "Qwen/Qwen-AgentWorld-35B-A3B"
TURN = re.compile(
    r"### Turn (?P<number>\d+)\n(?:\*\*Current State:\*\*\n(?P<screen>.*?)\n\n)?"
    r"\*\*Action:\*\*\n```(?P<language>\w+)\n(?P<action>.*)\n```(?:\n\n(?P<request>[^\n]*))?",
    re.DOTALL,
)
NOTES = """
format: 1
domain: mcp
tools:
- name: add_note
  description: Keeps a note.
  inputSchema: {type: object, properties: {text: {type: string, description: What it says}}, required: [text]}
- name: get_note
- name: count_notes
- name: clear_notes
- name: drop_note
rules:
- tool: count_notes
  text: ${len(state.notes)}
- tool: clear_notes
  change: [{set: state.notes, value: {}}]
- tool: drop_note
  change: [{set: state.notes, value: {}}]
  text: Dropped
"""
FILES = {"cwd": "/app", "files": {"/app/a.txt": "old\n"}}
PAGE = "RootWebArea 'Shop'\n\t[1] textbox 'Name', box=(10, 20, 100, 40)\n\t[2] button 'Buy', box=(10, 80, 60, 20)"
BOUGHT = "RootWebArea 'Thanks'\n\t[3] link 'Home'"
STATES = {"mcp": {"notes": {"a": "first"}}, "search": {}, "terminal": FILES, "swe": FILES}
PROMPT = "root@sandbox:/app#"


@pytest.fixture
def start(write_world, server):
    server.listing = {"id": NAME, "max_model_len": 262_144}

    def start(domain, spec=None, state=None, answer_with=None, **options):
        spec = spec or (NOTES if domain == "mcp" else f"format: 2\ndomain: {domain}")
        folder = write_world(spec, state=state or STATES.get(domain, {"screen": PAGE}))
        return simlayer.load(folder, model=NAME, base_url=server.url, answer_with=answer_with).start(**options)

    return start


def last_turn(server):
    return TURN.fullmatch(server.last_turn())


def system(server):
    return server.requests[-1]["messages"][0]["content"]


def call(name, **arguments):
    return json.dumps({"name": name, "arguments": arguments}, indent=2)


def keys(*entries):
    return json.dumps([{"keystrokes": text, "duration": wait} for text, wait in entries], indent=2)


MADE = f"{PROMPT} make\nbuilt\n{PROMPT} echo $?\n0\n{PROMPT}"
TAP = json.dumps({"action_type": "click", "index": 2}, indent=2)


@pytest.mark.parametrize(
    ("domain", "tool", "arguments", "language", "action", "observation", "screen"),
    [
        ("mcp", "add_note", {"text": "é"}, "json", call("add_note", text="é").replace("\\u00e9", "é"), "Kept", None),
        ("search", "web_search", {"query": "tides"}, "json", call("web_search", query="tides"), "No results", None),
        ("swe", "bash", {"command": "make"}, "json", call("bash", command="make"), "built", None),
        ("terminal", "bash", {"command": "make"}, "json", keys(("make\n", 60.0), ("echo $?\n", 0.1)), MADE, PROMPT),
        ("web", "click", {"bid": 2}, "text", "click('2')", BOUGHT, PAGE),
        ("android", "click", {"index": "2"}, "json", TAP, BOUGHT, PAGE),
        ("os", "click", {"bid": "2"}, "python", "pyautogui.click(40, 90)", BOUGHT, PAGE),
    ],
)
def test_requests_have_the_official_layout(
    start, server, domain, tool, arguments, language, action, observation, screen
):
    server.will(f"<think>Hm.</think>{observes(observation)}")
    sim = start(domain, answer_with=["model"])
    assert sim.step(tool, arguments).source == "model"
    sim.step(tool, arguments, instruction="Be brief.")
    first, second = server.requests
    assert [message["role"] for message in second["messages"]] == ["system", "user", "assistant", "user"]
    _, earlier, told, asking = (message["content"] for message in second["messages"])
    expected = {"number": "1", "screen": screen, "language": language, "action": action, "request": None}
    assert TURN.fullmatch(earlier).groupdict() == expected
    assert told == f"**Environment Observation:**\n{observation}"
    asked = TURN.fullmatch(asking)
    assert (asked["number"], asked["screen"]) == ("2", BOUGHT if screen == PAGE else None)
    assert "<predicted_observation>" in asked["request"]
    assert first["messages"][1]["content"] == f"{earlier}\n\n{asked['request']}"
    assert "Be brief." in system(server)
    assert not re.search("state_patch|is_error|structured_content|Patch", json.dumps(server.requests))
    sampling = second["temperature"], second["max_tokens"], second["chat_template_kwargs"]
    assert sampling == (0.6, 32_768, {"enable_thinking": True})


@pytest.mark.parametrize(
    ("name", "settings", "native", "thinking"),
    [
        ("qwen-agentworld-35b-a3b:q4", {}, True, True),
        ("Qwen/Qwen3.5-35B-A3B", {}, False, False),
        ("simulator", {"native": True}, True, True),
        (NAME, {"native": False}, False, False),
        (NAME, {"thinking": False}, True, False),
    ],
)
def test_the_name_or_a_setting_chooses_the_mode(server, name, settings, native, thinking):
    chosen = open_model(name, server.url, ModelSettings(**settings)).settings
    assert (chosen.native, chosen.thinking) == (native, thinking)


def test_a_model_that_simlayer_trained_further_gets_the_prompts_that_it_was_trained_on(server, tmp_path):
    (folder := tmp_path / "Qwen-AgentWorld-tuned").mkdir()
    TrainingNotes(context=4096).save(folder)
    assert not open_model(folder, server.url).settings.native


def test_a_malformed_answer_is_sampled_again_with_thinking_on_and_no_complaint(start, server):
    server.will(says("", "length", reasoning_content="on and on"), f"<think>So {observes('first')}")
    assert start("mcp").step("get_note", {"id": "a"}).text == "first"
    first, second = server.requests
    assert (first["messages"], second["chat_template_kwargs"]) == (second["messages"], {"enable_thinking": True})
    assert first["seed"] != second["seed"]


def test_a_draft_in_a_thought_that_was_cut_off_is_no_answer(start, server):
    server.will(says(f"Maybe {observes('draft')} but", "length"), observes("first"))
    assert start("mcp").step("get_note", {"id": "a"}).text == "first"


def test_system_prompts_come_from_the_users_folder(start, server, tmp_path, monkeypatch):
    (prompts := tmp_path / "official/prompts/mcp").mkdir(parents=True)
    (prompts / "system_prompt.txt").write_text('Theirs {"a": 1}\n{tool_definitions}\nEnd.\n{demonstrations}')
    monkeypatch.setenv("SIMLAYER_MODEL_PROMPTS", str(tmp_path / "official"))
    server.will(observes("first"))
    start("mcp", instruction="Mind {demonstrations}.").step("get_note", {"id": "a"})
    assert system(server).startswith('Theirs {"a": 1}\n### 1. add_note\n')
    assert "- **text** `string` (REQUIRED): What it says\n" in system(server)
    assert re.search(r'End\.\n\n# Environment State\n.*"a":"first".*Mind \{demonstrations\}\.\Z', system(server), re.S)
    with pytest.raises(InputError, match=r"web/system_prompt\.txt"):
        start("web", answer_with=["model"]).step("click", {"bid": "2"})


def test_after_a_write_that_nothing_explains_a_read_is_not_sure(start, server):
    server.will(observes("Kept", [{"op": "add", "path": "/notes/b", "value": "x"}]))
    sim = start("mcp")
    assert sim.step("count_notes").confidence == 1
    sim.step("add_note", {"text": "x"})
    assert sim.step("count_notes").confidence <= 0.5
    assert (sim.state["notes"], len(server.requests)) == ({"a": "first"}, 1)


def test_a_rule_makes_the_change_that_the_model_only_words(start, server):
    server.will(observes("Error: the notes are locked"), observes("Cleared"))
    sim = start("mcp")
    assert (sim.step("clear_notes").is_error, sim.state["notes"]) == (True, {"a": "first"})
    assert (sim.step("clear_notes", {"force": True}).is_error, sim.state["notes"]) == (False, {})


def test_an_instruction_may_keep_or_change_a_rules_reply(start, server):
    server.will(observes("1"), observes("one"))
    sim = start("mcp", instruction="Spell numbers out now and then.")
    assert [sim.step("count_notes").source, sim.step("count_notes").text] == ["rule", "one"]
    assert system(server).endswith("\n1")


def test_a_write_that_an_instruction_changed_is_not_sure_to_have_had_the_rules_effect(start, server):
    server.will(observes("Dropped half of it"))
    sim = start("mcp")
    assert sim.step("drop_note", instruction="Do half.").text == "Dropped half of it"
    assert sim.step("count_notes").confidence <= 0.5


@pytest.mark.parametrize(
    ("command", "screen", "text", "is_error"),
    [
        ("make", MADE, "built\n", False),
        ("make", f"{PROMPT} make\nno luck\n{PROMPT} echo $?\n2\n{PROMPT} ", "no luck\n", True),
        (
            "make",
            f"{PROMPT} make\nError: only a log line\n{PROMPT} echo $?\n0\n{PROMPT}",
            "Error: only a log line\n",
            False,
        ),
        (
            "make",
            f"{PROMPT} make\ncc a.c\nmake: *** [all] Error 1\n{PROMPT}",
            "cc a.c\nmake: *** [all] Error 1\n",
            True,
        ),
        ("make", f"{PROMPT} make\nearlier\n{MADE}", "built\n", False),
        ("make", f"{PROMPT} make\n{PROMPT}", "", False),
        ("make", f"the tail\n{PROMPT} echo $?\n0\n{PROMPT}", "the tail\n", False),
        ("make", f"{PROMPT} make\nno newline{PROMPT} echo $?\n0\n{PROMPT}", "no newline", False),
        ("make", "(venv) ada@box:~$ make\nbuilt\n(venv) ada@box:~$", "built\n", False),
        ("make", "built", "built\n", False),
        ("make all", f"{PROMPT} make a\nll\nbuilt\n{PROMPT}", "built\n", False),
        (
            "node <<E\n1\nE\nmake",
            f"{PROMPT} node <<E\n> 1\n> E\none\n{PROMPT} make\ntwo\n{PROMPT}",
            "one\ntwo\n",
            False,
        ),
    ],
)
def test_a_commands_output_and_status_are_read_from_the_screen(start, server, command, screen, text, is_error):
    server.will(observes(screen))
    reply = start("terminal").step("bash", {"command": command})
    assert (reply.text, reply.is_error, reply.source) == (text, is_error, "model")


def test_a_command_that_is_still_running_is_no_answer(start, server):
    server.will(observes(f"{PROMPT} make\nbuilding"), observes(MADE))
    assert start("terminal").step("bash", {"command": "make"}).text == "built\n"


def test_the_shells_own_steps_are_shown_as_screens_and_its_part_of_a_command_takes_effect(start, server):
    server.will(observes("built"))
    sim = start("terminal")
    sim.step("bash", {"command": "mkdir sub && cd sub"})
    sim.step("bash", {"command": "echo new > b.txt && make"})
    inside = "root@sandbox:/app/sub#"
    told = server.requests[0]["messages"][2]["content"]
    assert told.endswith(f"\n{PROMPT} mkdir sub && cd sub\n{inside} echo $?\n0\n{inside}")
    assert sim.state["files"]["/app/sub/b.txt"] == "new\n"


@pytest.mark.parametrize("domain", ["terminal", "swe"])
def test_files_are_in_doubt_after_a_program_that_only_the_model_ran(start, server, domain):
    server.will(observes("built"), observes("new"))
    sim = start(domain)
    assert sim.step("bash", {"command": "cat a.txt"}).confidence > 0.9
    sim.step("bash", {"command": "make"})
    assert sim.step("bash", {"command": "cat a.txt"}).confidence <= 0.5


def test_failing_tests_are_an_error_in_a_repository(start, server):
    server.will(observes("F.\n=== 1 failed, 1 passed in 0.1s ==="))
    assert start("swe").step("bash", {"command": "pytest"}).is_error


def test_keystrokes_get_the_screen(start, server):
    server.will(observes(f"{PROMPT} make\nbuilt\n{PROMPT}"))
    reply = start("terminal").step("keystrokes", {"keystrokes": ["make", "Enter"], "duration": 5})
    assert last_turn(server)["action"] == keys(("make", 0.1), ("Enter", 5))
    assert (reply.text, reply.is_error) == (f"{PROMPT} make\nbuilt\n{PROMPT} ", False)


def test_search_results_get_the_tools_layout_and_become_pages(start, server):
    found = "```\n[1] https://sea.example/tides\nTitle: Tides\nSnippet: High at noon\nDate: N/A\n```"
    server.will(observes(found), observes("High water is at noon."))
    sim = start("search", "format: 1\ndomain: search\nsettings: {write_pages: true}")
    reply = sim.step("web_search", {"query": "tides"})
    assert reply.text == "1. Tides\nURL: https://sea.example/tides\nSnippet: High at noon"
    assert reply.structured["results"][0]["url"] == "https://sea.example/tides"
    page = sim.step("web_extractor", {"url": "https://sea.example/tides"})
    assert page.text == "# Tides\nURL: https://sea.example/tides\n\nHigh water is at noon."


@pytest.mark.parametrize(
    ("domain", "tool", "arguments", "action"),
    [
        ("web", "fill", {"value": "it's", "bid": "1"}, """fill('1', "it's")"""),
        ("web", "browser_click", {"ref": "2"}, "browser_click(ref='2')"),
        ("web", "browser", {"code": "click('2')"}, "click('2')"),
        ("android", "act", {"action": '{"action_type": "click", "index": 2}'}, TAP),
        ("android", "act", {"action": "click(2)"}, "click(2)"),
        ("os", "pyautogui", {"code": "pyautogui.click(1, 2)"}, "pyautogui.click(1, 2)"),
        ("os", "dblclick", {"x": 5, "y": 6}, "pyautogui.click(5, 6, clicks=2)"),
        ("os", "keyboard_press", {"key": "Control++"}, "pyautogui.hotkey('ctrl', '+')"),
        ("os", "keyboard_press", {"key": "ArrowDown"}, "pyautogui.press('down')"),
        ("os", "scroll", {"direction": "down", "bid": "2"}, "pyautogui.scroll(-5, 40, 90)"),
        (
            "os",
            "fill",
            {"bid": "1", "value": "Ada"},
            "pyautogui.click(60, 40)\npyautogui.hotkey('ctrl', 'a')\npyautogui.write('Ada')",
        ),
    ],
)
def test_gestures_are_written_as_the_model_knows_them(start, server, domain, tool, arguments, action):
    server.will(observes(BOUGHT))
    sim = start(domain, answer_with=["model"])
    assert sim.step(tool, arguments).text == sim.state["screen"] == BOUGHT
    assert last_turn(server)["action"] == action


def test_screens_are_never_cut_and_old_turns_go_instead(start, server):
    screens = [PAGE + "".join(f"\n\t[{n}] link 'Item {n} of {page}'" for n in range(3, 100)) for page in range(4)]
    server.will("Nothing happens", *map(observes, screens[1:]))
    server.listing["max_model_len"] = 9000
    sim = start("web", state={"screen": screens[0]}, answer_with=["model"])
    assert [sim.step("click", {"bid": "2"}).text for _ in range(3)] == screens[1:]
    _, earlier, told, asking = (message["content"] for message in server.requests[-1]["messages"])
    assert TURN.fullmatch(earlier).group("number", "screen") == ("2", screens[1])
    assert told.endswith(screens[2])
    assert TURN.fullmatch(asking)["screen"] == screens[2]
