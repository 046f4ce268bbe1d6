import copy
import json
import pickle

import pytest
from hypothesis import given
from hypothesis import strategies as st
from json_values import objects, seeded, values

from simlayer.core.state import ABSENT, apply_patch, diff, freeze, get_in, leaves, set_in


@pytest.mark.slow
@seeded
@given(objects, objects)
def test_a_diff_patches_one_state_into_the_other_with_its_key_order_and_types(old, new):
    patch = json.loads(json.dumps(diff(freeze(old), freeze(new))))
    assert json.dumps(apply_patch(freeze(old), patch)) == json.dumps(new)


@pytest.mark.slow
@seeded
@given(objects, st.data())
def test_edits_leave_the_original_alone_and_survive_a_diff(plain, data):
    old = new = freeze(plain)
    for _ in range(3):
        path, _ = data.draw(st.sampled_from([(("k",), None), *leaves(new)]))
        new = set_in(new, path[: data.draw(st.integers(1, len(path)))], data.draw(st.just(ABSENT) | values))
    assert json.dumps(old) == json.dumps(plain)
    assert json.dumps(apply_patch(old, diff(old, new))) == json.dumps(new)


def test_a_write_copies_only_its_own_path():
    old = freeze({"users": {"a": {"n": 1}, "b": {"n": 2}}, "orders": [[1]]})
    new = set_in(old, ["users", "a", "n"], 5)
    assert new["orders"] is old["orders"]
    assert new["users"]["b"] is old["users"]["b"]
    assert diff(old, new) == [{"op": "replace", "path": "/users/a/n", "value": 5}]


def test_removing_the_head_of_a_long_list_is_one_operation():
    old = freeze({"rows": [{"n": n} for n in range(100)]})
    assert diff(old, set_in(old, ["rows", 0], ABSENT)) == [{"op": "remove", "path": "/rows/0"}]


@pytest.mark.parametrize(
    "change",
    [
        lambda s: s.update(a=1),
        lambda s: s.pop("d"),
        lambda s: s.setdefault("x"),
        lambda s: s["d"].clear(),
        lambda s: s["d"].__setitem__("k", 2),
        lambda s: s["l"].append(1),
        lambda s: s["l"].sort(),
        lambda s: s["l"].__iadd__([1]),
        lambda s: s["l"][0].__delitem__("k"),
    ],
)
def test_frozen_state_refuses_changes_at_any_depth(change):
    state = freeze({"d": {"k": 1}, "l": [{"k": 1}]})
    for view in (state, pickle.loads(pickle.dumps(state))):
        with pytest.raises(TypeError, match="read-only"):
            change(view)
    change(copy.deepcopy(state))
    assert state == {"d": {"k": 1}, "l": [{"k": 1}]}


def test_numbers_name_the_keys_of_objects():
    assert set_in(freeze({}), ["a", 7], "x") == {"a": {"7": "x"}}
    assert get_in({"a": {"7": "x"}}, ["a", 7]) == "x"
    assert get_in({"a": [1]}, ["a", 1], None) is None


@pytest.mark.parametrize(
    ("operation", "message"),
    [
        ({"op": "move", "path": "/n"}, '"op" must be'),
        ({"op": "add", "path": "n", "value": 1}, "JSON Pointer"),
        ({"op": "add", "path": "/n"}, '"value" is missing'),
        ({"op": "replace", "path": "/gone", "value": 1}, "nothing at /gone"),
        ({"op": "add", "path": "/l/5", "value": 1}, "past the end"),
        ({"op": "remove", "path": "/l/x"}, "not a position"),
        ({"op": "add", "path": "/n/deeper", "value": 1}, "cannot put"),
        ({"op": "replace", "path": "", "value": []}, "must stay an object"),
        ({"op": "remove", "path": ""}, "must stay an object"),
    ],
)
def test_a_patch_that_does_not_fit_is_refused(operation, message):
    with pytest.raises(ValueError, match=f"operation 1: .*{message}"):
        apply_patch(freeze({"n": 1, "l": [0]}), [operation])
