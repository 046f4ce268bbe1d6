import pytest
from answer_wordings import KINDS, is_accepted, wordings

from simlayer import score_answer


@pytest.mark.slow
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("is_right", [True, False], ids=["given", "only mentioned"])
def test_a_value_counts_only_where_it_is_stated(kind, is_right):
    own = [(is_cell, text) for of, is_cell, right, text in wordings() if (of, right) == (kind, is_right)]
    assert own
    assert [text for is_cell, text in own if is_accepted(kind, is_cell, text) != is_right] == []


@pytest.mark.parametrize(
    ("item", "cells"),
    [
        ("Aurora: 1987, Mara Voss", 3),
        ("Aurora was built in 1987, and her captain is Mara Voss", 3),
        ("Aurora: before 1987, Mara Voss", 2),
        ("Aurora: 1987 or later, Mara Voss", 2),
        ("Aurora was not built in 1987, and her captain is Mara Voss", 2),
        ("Aurora: 1987, not Mara Voss", 2),
        ("Aurora: 1987, Mara Voss?", 2),
    ],
)
def test_the_same_holds_for_a_row_in_words(item, cells):
    expected = [{"Ship": "Aurora", "Built": 1987, "Captain": "Mara Voss"}]
    assert score_answer(f"- {item}", expected).item_f1 == pytest.approx(cells / 3)


@pytest.mark.parametrize(
    ("expected", "answer", "score"),
    [
        (False, "No, it is not.", 1),
        (True, "Yes, but not on Sundays.", 1),
        (False, "No idea.", 0),
        (True, "Yes? I cannot tell.", 0),
        (True, "Yes. Scratch that.", 0),
        ("Aurora", "The ferry that did not sail is Aurora.", 1),
        ("Never Again", "She is called the Never Again.", 1),
        ("Why Not?", "Why Not?", 1),
        (1987, "The No Name Ferry was built in 1987.", 1),
        (1987, "Built in **1987**, refitted in 1995. So: **in 1987**.", 1),
        (1600, "About 1600 people.", 1),
    ],
)
def test_a_negation_or_a_bound_reaches_only_what_it_is_about(expected, answer, score):
    assert score_answer(answer, expected).item_f1 == score


def test_a_name_is_no_answer_where_what_was_asked_is_denied_of_it():
    assert score_answer("Aurora did not sail.", "Aurora", question="Which ferry sailed?").item_f1 == 0
    assert score_answer("Aurora did not sail.", "Aurora", question="Which ferry did not sail?").item_f1 == 1


@pytest.mark.parametrize("answer", ["1987 is too early", "The year following 1987", "Well past 1987", "1987+1"])
def test_a_year_that_another_is_placed_by_is_not_stated(answer):
    assert score_answer(answer, 1987, question="In what year was it launched?").item_f1 == 0
