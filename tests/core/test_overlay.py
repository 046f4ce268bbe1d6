import json
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st
from json_values import objects, seeded, values

from simlayer.core import overlay
from simlayer.core.overlay import WIDE, extend, flatten, read_in, write_in
from simlayer.core.state import ABSENT, freeze, get_in, leaves, set_in


def outcome(function, *arguments):
    try:
        return function(*arguments)
    except (LookupError, TypeError) as error:
        return error


@pytest.mark.slow
@seeded
@given(objects, st.data())
def test_writes_through_overlays_give_what_copies_give_and_leave_earlier_states_alone(plain, data):
    versions = [(freeze(plain), freeze(plain))]
    paths = [("k",), ("k", 0), ("other", "k")]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(overlay, "WIDE", data.draw(st.integers(1, 3)))
        for _ in range(8):
            copied, overlaid = data.draw(st.sampled_from(versions[-2:]))
            paths += [path for path, _ in leaves(copied) if path]
            path = data.draw(st.sampled_from(paths))
            path = path[: data.draw(st.integers(1, len(path)))]
            if isinstance(items := get_in(copied, path), list) and data.draw(st.booleans()):
                new, new_overlaid = [*items, 1, {"a": []}], extend(read_in(overlaid, path), [1, {"a": []}])
            else:
                new = new_overlaid = data.draw(st.just(ABSENT) | values)
            copied, overlaid = outcome(set_in, copied, path, new), outcome(write_in, overlaid, path, new_overlaid)
            if isinstance(copied, Exception):
                assert repr(overlaid) == repr(copied)
            else:
                assert len(overlaid) == len(copied)
                assert flatten(read_in(overlaid, path, None)) == get_in(copied, path, None)
                versions.append((copied, overlaid))
        for copied, overlaid in versions:
            assert json.dumps(flatten(overlaid)) == json.dumps(copied)


def test_a_key_that_is_deleted_and_added_again_moves_to_the_end():
    state = freeze({str(n): n for n in range(WIDE)})
    for key, value in [("a", 1), ("0", ABSENT), ("b", 2), ("0", 3), ("a", 4), ("1", 5), ("b", ABSENT)]:
        state = write_in(state, [key], value)
    fields = list(flatten(state).items())
    assert (fields[0], fields[-2:]) == (("1", 5), [("a", 4), ("0", 3)])


@pytest.mark.parametrize("wide", [{str(n): n for n in range(WIDE)}, list(range(WIDE))], ids=["object", "list"])
def test_a_write_does_not_copy_a_wide_container(wide):
    state = freeze({"rows": wide})
    written = write_in(state, ["rows", 7], "new")
    assert sys.getsizeof(written["rows"]) < 100
    assert (written["rows"][7], written["rows"][8], get_in(state, ["rows", 7])) == ("new", 8, 7)
    assert flatten(written) is flatten(written)
