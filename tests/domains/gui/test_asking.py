import pytest
from domains.gui.screens import FORM, click, fill, lines, page, world
from models.scripted import observes, own_settings, server  # noqa: F401

import simlayer
from simlayer.domains.gui.asking import read_answer, write_edit
from simlayer.domains.gui.tree import parse
from simlayer.models.answer import Malformed

SAVED = observes("after [8] button 'Next'\nadd [9] status 'Saved'")


def modelled(tmp_path, server, **options):  # noqa: F811
    return world(tmp_path, FORM, model="m", base_url=server.url, **options).start()


def test_the_model_edits_the_tree_and_is_asked_only_once(tmp_path, server):  # noqa: F811
    server.will(SAVED)
    sim = modelled(tmp_path, server)
    assert sim.step(*fill(1, "Ada")).source == "rule"
    before = sim.state["screen"]
    reply = sim.step(*click(8))
    assert (reply.source, reply.text) == ("model", f"{before}\n\t[9] status 'Saved'")
    assert before in server.last_turn()
    assert "`remove LINE`" in server.last_turn()
    sim.observe("noop", {}, before)
    assert sim.step(*click(8)).text == sim.state["screen"] == reply.text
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
        page("Done", "[9] heading 'Thanks'"),
    ],
)
def test_an_edit_reads_back_as_the_screen_it_was_written_for(after):
    assert read_answer(parse(FORM), write_edit(parse(FORM), parse(after))).text == after


@pytest.mark.parametrize("answer", ["I would click it.", "", "add \t[8] button 'Twin'", "after [8]\nthen more"])
def test_an_answer_that_gives_no_sound_screen_is_refused(answer):
    with pytest.raises(Malformed):
        read_answer(parse(FORM), answer)
