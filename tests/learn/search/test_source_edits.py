"""The search rewrites expressions. Each rewrite must follow their structure, whatever their text looks like."""

import pytest

from simlayer.learn.search.replies import _naming_culprit
from simlayer.learn.search.synthesis.source import compile_source
from simlayer.learn.search.writing import _name_repeats
from simlayer.learn.sources import negation_of

FIRST = "[x for x in args.ids][0]"


@pytest.mark.parametrize(
    ("when", "named"),
    [
        ("any(x > 1 for x in args.ids)", 2),
        ("any(x > 1 if x else False for x in args.ids)", 2),
        ("any(v > 5 for v in args.ids) or any(x > 1 for x in args.ids)", 1),
        ("any(x > v for v in args.ids for x in args.ids)", 1),
    ],
)
def test_an_error_names_the_item_that_fails_only_if_one_loop_finds_it(when, named):
    assert compile_source(_naming_culprit(FIRST, when))({"args": {"ids": [1, 2]}}) == named


def test_a_key_with_the_word_in_is_negated_whole():
    assert compile_source(negation_of("'checked in at' in args"))({"args": {"checked in at": 1}}) is False


def test_a_repeated_look_up_is_named_but_not_inside_a_text():
    lets, look_up = {}, "before.rows[args.id]"
    source = _name_repeats(f"[{look_up}.a, {look_up}.b, '{look_up}']", lets, "before")
    assert source == "[{0}.a, {0}.b, '{1}']".format(*lets, look_up)
