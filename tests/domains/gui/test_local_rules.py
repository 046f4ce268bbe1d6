import json

import pytest
from domains.gui.screens import FORM, click, fill, lines, page, tree, world

import simlayer

EDITOR = tree("""
    application 'editor'
        [1] frame 'Notes', box=(0, 0, 400, 300)
            [2] menu 'File', selected, box=(0, 0, 40, 20)
                [3] menu_item 'Save', box=(0, 20, 100, 20)
            [4] text '' value='one', editable, box=(0, 20, 400, 280)
""")


def test_typing_ticking_and_choosing_need_no_recording(tmp_path):
    sim = world(tmp_path, FORM).start(strict=True)
    sim.step("browser", {"code": "fill('1', 'Adam')\npress('1', 'Backspace')\nclick('2')\nselect_option('3', 'Pro')"})
    reply = sim.step(*click(7))
    assert reply.source == "rule"
    assert sim.state["fields"] == {"Name": "Ada", "News": True, "Plan": "Pro", "Post": False, "Courier": True}
    assert [line for line in lines(reply) if "focused" in line] == ["[7] radio 'Courier', checked='true', focused"]
    assert (sim.state["screen"], sim.state["url"]) == (reply.text, "http://shop.test/form")


@pytest.mark.parametrize(
    ("action", "said"),
    [
        (click(99), "no element with id '99'"),
        (fill(8, "x"), "not a text field"),
        (("select_option", {"bid": "3", "options": "Gold"}), "no option 'Gold'"),
        (("browser", {"code": "click("}), "not valid code"),
    ],
)
def test_a_mistake_is_an_error_and_changes_nothing(tmp_path, action, said):
    sim = world(tmp_path, FORM).start(strict=True)
    reply = sim.step(*action)
    assert reply.is_error
    assert said in reply.text
    assert sim.state["screen"] == FORM


def test_an_unknown_button_is_a_guess_that_strict_mode_refuses(tmp_path):
    made = world(tmp_path, FORM)
    assert made.start().step(*click(8)).source == "guess"
    with pytest.raises(simlayer.Unanswerable):
        made.start(strict=True).step(*click(8))


def test_back_finds_what_was_typed_even_after_a_restore(tmp_path):
    made = world(tmp_path, FORM)
    sim = made.start()
    sim.step(*fill(1, "Ada"))
    sim.observe(*click(8), done := page("Done", "[9] heading 'Thanks'"))
    again = made.restore(json.loads(json.dumps(sim.snapshot())))
    assert "value='Ada'" in again.step("go_back", {}).text
    assert again.step("go_forward", {}).text == sim.state["screen"] == done


def test_a_password_is_masked_on_the_screen_and_known_to_checks(tmp_path):
    sim = world(tmp_path, page("In", "[1] textbox 'Password' value='', password", "[2] checkbox 'Stay'")).start()
    assert "sesame" not in sim.step(*fill(1, "sesame")).text + sim.step(*click(2)).text
    assert sim.state["fields"]["Password"] == "sesame"


def test_a_playwright_snapshot_is_answered_in_kind(tmp_path):
    sim = world(tmp_path, '- main [ref=e1]:\n  - textbox "Name" [ref=e2]\n  - checkbox "News" [ref=e3]').start()
    sim.step("browser_type", {"ref": "e2", "text": "yes"})
    assert lines(sim.step("browser_click", {"ref": "e3"}))[1:] == [
        '- textbox "Name" [ref=e2]: "yes"',
        '- checkbox "News" [checked] [active] [ref=e3]',
    ]


def test_a_click_beside_an_open_menu_only_closes_it(tmp_path):
    sim = world(tmp_path, EDITOR, domain="os").start(strict=True)
    assert "Save" not in sim.step("pyautogui", {"code": "pyautogui.click(300, 200)"}).text
    code = "pyautogui.click(300, 200)\npyautogui.hotkey('ctrl', 'a')\npyautogui.write('two')\npyautogui.press('enter')"
    assert r"value='two\n'" in sim.step("pyautogui", {"code": code}).text


def test_a_screen_that_is_not_text_is_refused(tmp_path):
    with pytest.raises(simlayer.InputError, match="`screen` must be text"):
        world(tmp_path, FORM).start(state={"screen": 3})


def test_the_agent_is_shown_the_screen_that_the_episode_opens_on(tmp_path):
    made = world(tmp_path, FORM, more=f"initial_observation: {json.dumps(page('Usual'))}")
    blank = "RootWebArea '', url='about:blank'"
    for options, first in (({}, FORM), ({"state": {}}, page("Usual")), ({"initial_observation": blank}, blank)):
        sim = made.start(**options)
        assert sim.episode.initial_observation == sim.step("noop").text == first


def test_an_app_that_is_opened_again_is_as_it_was_left(tmp_path):
    notes = tree("App 'example.notes'\n    [0] Switch 'Pin', checked='false'")
    sim = world(tmp_path, notes, domain="android").start(strict=True)
    assert sim.step("open_app", {"app_name": "Notes"}).text == notes
    sim.step("click", {"index": 0})
    sim.observe("navigate_home", {}, tree("App 'example.launcher'\n    [0] TextView 'Monday'"))
    assert sim.step("open_app", {"app_name": "example.notes"}).text == notes.replace("false", "true")
