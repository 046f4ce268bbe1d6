"""Themes that users write: the least that works, and where each mistake is reported."""

import sqlite3
from contextlib import closing

import pytest

import simlayer
from simlayer.core.errors import InputError
from simlayer.invent.search.batch import invent_worlds
from simlayer.invent.search.loading import load_themes
from simlayer.invent.search.solver import NO_ANSWER, solve

BELLS = """\
about: Bells and their makers
topic: bells
tables:
  foundry:
    noun: foundry
    rows: 1
    names: <surname> Foundry
    is: a bell foundry
    given: [{name: "O'Dea Foundry", founded: 1701}]
    columns:
      founded: {year: [1700, 1800], label: Founded, asks: "When was <it> founded?", says: was founded in <>}
      town: {text: <town>, label: Town, asks: "Where is <it>?", says: works in <>}
  bell:
    noun: bell
    rows: 6
    names: <adjective> <word>
    is: a church bell
    columns:
      maker:
        ref: foundry
        label: Maker
        asks: Who cast <it>?
        says: was cast by <>
        of: the foundry that cast <it>
        which: cast by <>
      order:
        year: [1700, 1900]
        after: {maker.founded: [1, 90]}
        label: Year ordered
        asks: When was <it> ordered?
        says: was ordered in <>
"""


@pytest.fixture
def path(tmp_path):
    (tmp_path / "bells.yaml").write_text(BELLS)
    return tmp_path / "bells.yaml"


@pytest.mark.parametrize("difficulty", ["easy", "hard"])
def test_a_small_theme_gives_a_world_that_can_be_solved(path, tmp_path, difficulty):
    themes = load_themes([str(path)])
    [folder] = invent_worlds(tmp_path / "out", themes, difficulty=difficulty, tasks=4).worlds
    with closing(sqlite3.connect(f"{folder}/facts.sqlite")) as database:
        assert database.execute("SELECT name, founded FROM foundry").fetchone() == ("O'Dea Foundry", 1701)
    world = simlayer.load(folder)
    assert [task.spec.difficulty for task in world.tasks.values()] == [difficulty] * 4
    for task in world.tasks.values():
        sim = world.start(task=task.id)
        answer = solve(task.prompt, lambda tool, arguments, sim=sim: sim.step(tool, arguments).text, themes=themes)
        assert sim.grade(answer).passed


def test_the_solver_has_nothing_to_say_without_the_tools():
    assert solve("In what year was the Ashford Belle launched?", lambda tool, arguments: "") == NO_ANSWER


@pytest.mark.parametrize(
    ("old", "new", "line", "message"),
    [
        ("ref: foundry", "ref: foundy", 20, "did you mean 'foundry'"),
        ("was cast by <>", "was cast", 23, "use <> exactly once"),
        ("was cast by <>", "was (cast|made (by|for)) <>", 23, "cannot be nested"),
        ("<adjective> <word>", "<adjectiv> <word>", 16, "did you mean '<adjective>'"),
        ("<adjective> <word>", "(Big|Little) Ben", 16, "too few different names"),
        ("maker.founded", "maker.town", 28, "no earlier year or date"),
        ("[1700, 1900]", "[1900, 1700]", 27, "lowest, highest"),
        ("[1700, 1900]", "[1700, soon]", 27, "expected `int`"),
        ("label: Year ordered", "label: Maker", 29, "must be unique"),
        ("label: Year ordered", "lable: Year ordered", 29, "did you mean 'label'"),
        ("        which: cast by <>\n", "", 19, "needs `of`"),
        ("founded: 1701", "founded: old", 9, "a year of four digits"),
        ("    is: a church bell", "    variants: <name>-b\n    is: a bell", 17, "add `code: lower`"),
        ("    is: a church bell", "    code: lower\n    variants: b\n    is: a bell", 18, "use <name> exactly once"),
        ("    is: a bell foundry", "    code: lower\n    is: a foundry", 10, "expected one word"),
        ("label: Founded", "code: upper, label: Founded", 11, "only a column of `text`"),
        ("      order:", '      "x; DROP TABLE bell":', 26, "lower-case letters"),
    ],
)
def test_a_mistake_is_reported_at_its_line(path, old, new, line, message):
    path.write_text(BELLS.replace(old, new))
    with pytest.raises(InputError, match=f"bells.yaml:{line}: .*{message}"):
        load_themes([str(path)])


def test_themes_are_chosen_added_and_held_out_by_name(path):
    def names(*arguments):
        return [theme.name for theme in load_themes(*arguments)]

    assert names(["wine", str(path.parent)]) == ["bells", "wine"]
    assert set(names(["builtin", str(path)], ["wine"])) == set(names()) - {"wine"} | {"bells"}
    with pytest.raises(InputError, match="did you mean 'wine'"):
        names(["wines"])
    with pytest.raises(InputError, match="no theme 'wines' to leave out"):
        names([], ["wines"])
    with pytest.raises(InputError, match="keep at least one"):
        names(["wine"], ["wine"])
    with pytest.raises(InputError, match="rename one"):
        names(["builtin", str(path.rename(path.with_name("wine.yaml")))])
