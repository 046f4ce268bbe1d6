import json

import pytest
from domains.gui.screens import recorded, world
from support import episode, make_world, write_lines

import simlayer
from simlayer.cli import main
from simlayer.core.records import Action
from simlayer.domains.gui.actions import Gesture, gestures
from simlayer.domains.gui.tree import parse

FORMS = {
    "markup": "<p id=1>Sign up</p>\n<input id=2 text='Name'>{}</input>",
    "loose": '[1] heading "Sign up"\n[2] textbox "Name" value="{}"',
    "dump": '<hierarchy><node index="2" text="{}" class="android.widget.EditText" content-desc="Name" /></hierarchy>',
}


def learned(tmp_path, monkeypatch, first, *steps):
    write_lines(tmp_path / "e.jsonl", [episode("e", *steps, domain="android", initial_observation=first)])
    monkeypatch.setattr("sys.argv", ["simlayer", "learn", str(tmp_path / "e.jsonl"), "-o", str(tmp_path / "w")])
    try:
        main()
    except SystemExit as end:
        assert not end.code
    return simlayer.load(tmp_path / "w")


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_new_text_is_written_in_the_recorded_form(tmp_path, monkeypatch, form):
    assert parse(form).text == form
    step = ("input_text", {"element_id": 2, "text": "Ada"}, form.format("Ada"))
    sim = learned(tmp_path, monkeypatch, form.format(""), step).start()
    assert sim.predict(*step[:2]).source == "recording"
    assert sim.step("input_text", {"element_id": 2, "text": "Zed"}).text == form.format("Zed")
    assert sim.state["fields"] == {"Name": "Zed"}


def test_an_action_that_cannot_be_read_is_replayed_or_guessed(tmp_path, monkeypatch):
    form = FORMS["loose"]
    sim = learned(tmp_path, monkeypatch, form.format(""), ("do", {"with": "Ada"}, form.format("Ada"))).start()
    assert sim.predict("do", {"with": "Zed"}).source == "guess"
    assert sim.step("do", {"with": "Ada"}).source == "recording"
    assert sim.state["screen"] == form.format("Ada")


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("step", {"command": "type [2] [Ada] [0]"}),
        ("action", {"action": "fill('2', 'Ada')"}),
        ("browser", {"action": "fill", "ref": "2", "text": "Ada"}),
        ("act", {"action": json.dumps({"action": "input", "element_id": 2, "text": "Ada"})}),
    ],
)
def test_other_spellings_of_an_entry(tool, arguments):
    assert gestures(Action(tool, arguments)) == [Gesture("fill", "2", "Ada")]


def test_an_element_of_a_screen_that_was_not_read_is_not_surely_missing(tmp_path):
    made = simlayer.load(make_world(tmp_path / "w", "format: 1\ndomain: android"))
    sim = made.start(initial_observation=json.dumps({"id": 2, "role": "button"}))
    assert [sim.step(*call).source for call in (("click", {"index": 2}), ("wait", {}))] == ["guess", "guess"]


def test_without_boxes_a_click_is_known_only_at_its_recorded_point(tmp_path, monkeypatch):
    first, taps = FORMS["loose"].format(""), {10: "left", 300: "right"}
    steps = [("click", {"x": x, "y": 5}, FORMS["loose"].format(said)) for x, said in taps.items()]
    sim = learned(tmp_path, monkeypatch, first, *steps).start()
    assert sim.predict(*steps[0][:2]).source == "recording"
    near = sim.predict("click", {"x": 290, "y": 5})
    assert (near.source, near.text) == ("guess", steps[1][2])


def test_a_click_on_nothing_does_not_follow_a_recorded_button(tmp_path, monkeypatch):
    first = "App 'x'\n\t[1] Button 'Next', box=(0, 0, 50, 20)"
    sim = learned(tmp_path, monkeypatch, first, ("click", {"index": 1}, "App 'y'\n\t[1] TextView 'Done'")).start()
    assert sim.step("click", {"x": 200, "y": 200}).text == first


PLAYWRIGHT = """- main [ref=e1]:
  - textbox "Name" [ref=e2]: Ad
  - list [ref=e3]:
    - listitem [ref=e4]: Tea
  - checkbox "News" [ref=e5]"""
SUBTREE = "- list [ref=e3]:\n  - listitem [ref=e4]: Tea"


@pytest.fixture
def browser(tmp_path):
    return world(tmp_path, PLAYWRIGHT).start()


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("browser_click", {"target": "#news"}),
        ("browser_click", {"target": "input"}),
        ("browser_type", {"target": "getByRole('textbox')", "text": "x"}),
        ("browser_fill_form", {"fields": [{"target": "#name", "type": "textbox", "value": "x"}]}),
        ("browser_click", {"target": "e5", "modifiers": ["Shift"]}),
        ("browser", {"code": "click('e5', 'left', ['Shift'])"}),
        ("browser_wait_for", {"text": "Saved"}),
        ("browser_wait_for", {"textGone": "Tea"}),
    ],
)
def test_an_action_that_is_not_understood_is_a_guess_and_so_is_the_next_look(browser, tool, arguments):
    replies = [browser.step(tool, arguments), browser.step("browser_snapshot")]
    assert [(reply.source, reply.is_error, reply.confidence < 0.5) for reply in replies] == [("guess", False, True)] * 2
    browser.observe("browser_snapshot", {}, PLAYWRIGHT)
    assert browser.step("browser_snapshot").source != "guess"


def test_a_missing_ref_is_still_an_error_and_a_text_on_the_screen_needs_no_wait(browser):
    assert browser.step("browser_click", {"target": "e99"}).is_error
    assert browser.step("browser_wait_for", {"text": "Tea"}).source == "rule"


@pytest.mark.parametrize("arguments", [{"target": "e3"}, {"depth": 1}, {"boxes": True}, {"filename": "page.md"}])
def test_a_snapshot_with_options_is_not_the_screen(tmp_path, arguments):
    other = PLAYWRIGHT.replace("Tea", "Milk")
    sim = world(tmp_path, PLAYWRIGHT, recorded("e", other, ("browser_snapshot", arguments, SUBTREE))).start()
    assert sim.predict("browser_snapshot", arguments).source == "guess"
    assert sim.predict("browser_snapshot", {"target": "e3"}).text == SUBTREE
    sim.observe("browser_snapshot", arguments, SUBTREE)
    assert sim.step("browser_snapshot").text == PLAYWRIGHT


def test_a_recorded_selector_and_the_look_after_it_are_replayed(tmp_path):
    steps = [("browser_click", {"target": "#tea"}, "Done"), ("browser_snapshot", {}, PLAYWRIGHT.replace("Tea", "Sold"))]
    sim = world(tmp_path, PLAYWRIGHT, recorded("e", PLAYWRIGHT, *steps)).start()
    assert [sim.step(*step[:2]).text for step in steps] == [step[2] for step in steps]


def test_typing_slowly_keeps_the_text_that_was_there(browser):
    browser.step("browser_type", {"target": "e2", "text": "a", "slowly": True})
    assert browser.state["fields"]["Name"] == "Ada"


@pytest.mark.parametrize("number", ["0x" + "f" * 5000, "0b" + "1" * 20000, "0x" + "f" * 500 + " + 1j"], ids=len)
@pytest.mark.parametrize("code", ["click({})", "fill('e2', {})", "scroll(0, {})"])
def test_a_huge_number_is_the_agents_error(browser, code, number):
    assert browser.step("browser", {"code": code.format(number)}).is_error


def test_a_tap_on_a_phone_that_no_recording_bears_on_has_little_confidence(tmp_path):
    sim = world(tmp_path, "App 'x'\n\t[1] CheckBox 'Dark', checked='false'", domain="android").start()
    assert sim.step("click", {"index": 1}).confidence < 0.5


@pytest.mark.parametrize(("keys", "source"), [(["Home"], "guess"), (["Home", "End"], "rule")])
def test_typing_short_of_the_end_of_a_field_is_a_guess(browser, keys, source):
    browser.step("browser_click", {"target": "e2"})
    assert [browser.step("browser_press_key", {"key": key}).source for key in (*keys, "x")][-1] == source
