import json

import pytest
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
