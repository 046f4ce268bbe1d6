import json

import pytest
from hypothesis import given
from json_values import seeded, texts, values

from simlayer.core.jsontext import same_reply
from simlayer.fidelity.similarity import reply_diff, similarity

replies = texts | values.map(json.dumps)


@pytest.mark.slow
@seeded
@given(replies, replies)
def test_only_an_exact_match_scores_one_and_has_no_diff(a, b):
    assert 0 <= similarity(a, b) == similarity(b, a) <= 1
    assert (similarity(a, b) == 1) == same_reply(a, b) == (reply_diff(a, b) == [])


def test_the_right_shape_with_the_wrong_values_scores_nothing():
    assert similarity('{"from": "a", "to": "b"}', '{"from": "b", "to": "a"}') == 0
    assert similarity('{"from": "a", "to": "b"}', '{"to": "c", "from": "a"}') == 0.5
    assert similarity("Deleted note 7", "Deleted note 8") > similarity("No such note", "Deleted note 8") > 0


def test_one_missing_item_does_not_spoil_the_rest_of_a_list():
    rows = [{"n": n} for n in range(20)]
    assert similarity(json.dumps(rows[1:]), json.dumps(rows)) > 0.95


def test_a_diff_of_json_shows_the_field_that_differs():
    real = dict.fromkeys("abcdefg", 1)
    diff = reply_diff(json.dumps(real | {"d": 2}), json.dumps(real, indent=4))
    assert diff == ['   "c": 1,', '-  "d": 1,', '+  "d": 2,', '   "e": 1,']


def test_a_diff_stays_short_and_still_shows_both_sides():
    old, new = reply_diff("x" * 5000 + "GUESS", "x" * 5000 + "REAL")
    assert (old[-4:], new[-5:], len(old) < 200) == ("REAL", "GUESS", True)
    diff = reply_diff("nothing", "\n".join(map(str, range(5000))))
    assert len(diff) < 20
    assert diff[-1] == "+ nothing"
