import re

import pytest
from domains.gui.screens import FORM, click, fill, lines, page, world
from models.scripted import observes, own_settings, server  # noqa: F401

import simlayer
from simlayer.core.records import Action
from simlayer.domains.gui.asking import read_answer, write_edit
from simlayer.domains.gui.excerpt import show_least, show_state
from simlayer.domains.gui.tree import parse
from simlayer.models.answer import MalformedAnswer

SAVED = observes("after [8] button 'Next'\nadd [9] status 'Saved'")


def modelled(tmp_path, server, **options):  # noqa: F811
    return world(tmp_path, FORM, model="m", base_url=server.url, **options).start()


def test_the_model_edits_the_tree(tmp_path, server):  # noqa: F811
    server.will(SAVED)
    sim = modelled(tmp_path, server)
    assert sim.step(*fill(1, "Ada")).source == "rule"
    before = sim.state["screen"]
    reply = sim.step(*click(8))
    assert (reply.source, reply.text) == ("model", f"{before}\n\t[9] status 'Saved'")
    assert before in server.last_turn()
    assert "`remove LINE`" in server.last_turn()
    assert sim.step("noop", {}).text == sim.state["screen"] == reply.text
    assert len(server.requests) == 1


def test_a_setting_asks_for_the_whole_tree(tmp_path, server):  # noqa: F811
    server.will(observes(page("Done", "[9] textbox 'Code'")))
    sim = modelled(tmp_path, server, more="settings: {model_writes: tree}")
    sim.step(*click(8))
    assert "whole accessibility tree" in server.last_turn()
    assert lines(sim.step(*fill(9, "42")))[1] == "[9] textbox 'Code' value='42', focused"


def test_an_edit_that_does_not_fit_is_sent_back(tmp_path, server):  # noqa: F811
    server.will(observes("remove [77] button 'Gone'"), SAVED)
    assert "Saved" in modelled(tmp_path, server).step(*click(8)).text
    assert "the screen has no line" in server.last_turn()


def test_an_unknown_setting_is_refused(tmp_path):
    with pytest.raises(simlayer.InputError, match="model_writes"):
        world(tmp_path, FORM, more="settings: {model_writes: prose}")


@pytest.mark.parametrize(
    "after",
    [
        FORM,
        FORM.replace("'Next'", "'Next', focused"),
        FORM.replace("\t[6]", "\t\t[9] option 'Team'\n\t[6]"),
        FORM.replace("\t[2] checkbox 'News', checked='false'\n", "").replace("'Form'", "'Short'"),
        FORM.replace("'Free', selected=True", "'Free', selected=False\n\t\t[9] option 'Team', selected=True"),
        page("Done", "[9] heading 'Thanks'"),
    ],
)
def test_an_edit_reads_back_as_the_screen_it_was_written_for(after):
    assert read_answer(parse(FORM), write_edit(parse(FORM), parse(after))).text == after


def test_an_element_that_changes_takes_one_line():
    before = page("List", "[1] combobox '' value='a'", "\toption 'a', selected='true'", "\toption 'b'")
    after = page("List", "[1] combobox '' value='b'", "\toption 'a'", "\toption 'b', selected='true'")
    edit = write_edit(parse(before), parse(after))
    assert edit == "set [1] combobox '' value='b'\nset option 'a'\nset option 'b', selected='true'"
    assert read_answer(parse(before), edit).text == after


def test_an_edit_tells_apart_elements_with_one_name_and_no_id():
    before = page("List", "checkbox 'Pick', checked='false', disabled", "checkbox 'Pick', checked='false'")
    after = before.removesuffix("'false'") + "'true'"
    assert read_answer(parse(before), write_edit(parse(before), parse(after))).text == after


@pytest.mark.parametrize("show", [show_state, show_least])
def test_of_a_long_screen_the_target_the_focus_and_the_fields_are_shown(show):
    keys = [f"[{n}] button 'Key {n}', box=(0, {n * 10}, 10, 10)" for n in range(2, 200)]
    keys[40] += ", focused"
    screen = page("Keys", "[1] textbox 'Sum' value='12'", *keys)
    for action in (Action("click", {"bid": "150"}), Action("click", {"x": 5, "y": 1505})):
        text = show({"screen": screen}, {}, action, 600).text
        assert len(text) <= 600
        assert re.search(r"\[1\] textbox.*\.\.\..*\[42\] button.*\.\.\..*\[150\] button", text, re.DOTALL)


@pytest.mark.parametrize(
    "answer", ["I would click it.", "", "set [77] button 'Gone'", "add \t[8] button 'Twin'", "after [8]\nthen more"]
)
def test_an_answer_that_gives_no_sound_screen_is_refused(answer):
    with pytest.raises(MalformedAnswer):
        read_answer(parse(FORM), answer)
