"""Files that are known only from what an episode has shown."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from swe_worlds import numbered, swe_world, window

import simlayer

BIG = "/project/big.txt"
ROWS = [f"row {number};" for number in range(1, 41)]


def read(sim, offset, limit):
    return sim.predict("Read", {"file_path": BIG, "offset": offset, "limit": limit})


@pytest.fixture
def sim(tmp_path):
    sim = swe_world(tmp_path, None).start()
    for first in (10, 30):
        sim.observe("Read", {"file_path": BIG, "offset": first, "limit": 3}, numbered(first, *ROWS[first - 1 :][:3]))
    return sim


def test_seen_lines_move_with_an_edit_and_unseen_ones_are_not_answered(sim):
    assert not sim.step("Edit", {"file_path": BIG, "old_string": "row 11;", "new_string": "a\nb\nc"}).is_error
    assert read(sim, 32, 2).text == numbered(32, "row 30;", "row 31;")
    assert sim.predict("bash", {"command": "sed -n '12,14p' big.txt"}).text == "b\nc\nrow 12;\n"
    unseen = [read(sim, 14, 2), sim.predict("Read", {"file_path": "other.txt"}), sim.predict("Grep", {"pattern": "r"})]
    unseen += [sim.predict("bash", {"command": command}) for command in ("cat big.txt", "wc -l big.txt", "ls")]
    assert {reply.source for reply in unseen} == {"guess"}


@pytest.mark.parametrize(
    ("tool", "arguments", "text"),
    [
        ("Grep", {"pattern": "20", "output_mode": "content"}, "big.txt:20:row 20;"),
        ("bash", {"command": "grep -n 20 big.txt"}, "20:row 20;\n"),
        ("Bash", {"command": "cd /project && sed -n '19,20p' big.txt"}, "row 19;\nrow 20;"),
        ("bash", {"command": "cat big.txt"}, "\n".join(ROWS) + "\n"),
        ("bash", {"command": "cat -n big.txt | sed -n 20p"}, "    20\trow 20;\n"),
        ("open", {"path": "big.txt", "line_number": 20}, window(BIG, 40, 18, ROWS[17:25])),
        ("search_file", {"search_term": "20", "file": BIG}, f'Found 1 matches for "20" in {BIG}:\nLine 20:row 20;\n'),
        (
            "Edit",
            {"file_path": BIG, "old_string": "row 12;", "new_string": "twelve"},
            "The file has been updated. Here's the result of running `cat -n` on a snippet:\n    20→row 20;",
        ),
    ],
)
def test_lines_are_learned_from_any_reply_that_shows_them(sim, tool, arguments, text):
    sim.observe(tool, arguments, text)
    reply = read(sim, 20, 1)
    assert (reply.text, reply.source) == ("20\trow 20;", "rule")
    assert read(sim, 30, 1).text == "30\trow 30;"


@pytest.mark.parametrize("command", ["sed -i 1d big.txt", "git checkout main", "python3 fix.py big.txt"])
def test_a_command_that_may_have_moved_the_lines_makes_them_unknown(sim, command):
    sim.observe("bash", {"command": command}, "")
    assert read(sim, 10, 1).source == "guess"
    with pytest.raises(simlayer.Unanswerable, match=r"big\.txt"):
        sim.patch()


def test_a_copy_of_a_partly_known_file_is_not_taken_for_empty(sim):
    sim.observe("bash", {"command": "cp big.txt copy.txt"}, "")
    assert sim.predict("Read", {"file_path": "copy.txt"}).source == "guess"
    assert read(sim, 10, 1).text == "10\trow 10;"


def test_a_reply_that_contradicts_the_known_lines_replaces_them(sim):
    sim.observe("Read", {"file_path": BIG, "offset": 10, "limit": 1}, "10\tother")
    assert read(sim, 10, 1).text == "10\tother"
    assert read(sim, 30, 1).source == "guess"


def test_the_directory_is_learned_from_a_window(tmp_path):
    sim = swe_world(tmp_path, None).start(state={})
    sim.observe("open", {"path": "src/a.py"}, "[File: src/a.py (1 lines total)]\n1:a = 1")
    change = {"replacement_text": "a = 2", "start_line": 1, "end_line": 1}
    sim.observe("edit", change, "File updated.\n[File: /testbed/src/a.py (1 lines total)]\n1:a = 2\n")
    assert sim.step("bash", {"command": "cat /testbed/src/a.py"}).text == "a = 2"
    assert sim.patch().startswith("diff --git a/src/a.py b/src/a.py\n")


def test_lines_that_recordings_saw_answer_other_calls(tmp_path):
    seen = [("Read", {"file_path": BIG, "offset": 5, "limit": 9}, numbered(5, *ROWS[4:13]))]
    seen += [("Edit", {"file_path": BIG, "old_string": "row 6;", "new_string": "six"}, "The file has been updated.")]
    sim = swe_world(tmp_path, None, [seen]).start()
    assert (read(sim, 6, 2).text, read(sim, 6, 2).source) == (numbered(6, "row 6;", "row 7;"), "recording")
    assert read(sim, 13, 2).source == "guess"


@pytest.fixture(scope="module")
def worlds(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pair")
    return swe_world(folder, {"big.txt": "\n".join(ROWS) + "\n"}, settings={"window": 8}), swe_world(folder, None)


LINE = st.integers(1, 42)
CALLS = st.one_of(
    st.builds(lambda at, limit: ("Read", {"file_path": BIG, "offset": at, "limit": limit}), LINE, st.integers(1, 20)),
    st.builds(lambda at: ("open", {"path": BIG, "line_number": at}), LINE),
    st.builds(lambda at: ("bash", {"command": f"sed -n '{at},{at + 4}p' big.txt"}), LINE),
    st.builds(
        lambda at, new: ("Edit", {"file_path": BIG, "old_string": f"row {at};", "new_string": new}),
        LINE,
        st.sampled_from(["", "x", "x\ny"]),
    ),
    st.builds(
        lambda at, more, new: ("edit", {"replacement_text": new, "start_line": at, "end_line": at + more}),
        LINE,
        st.integers(0, 3),
        st.sampled_from(["", "x", "x\ny"]),
    ),
)


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.lists(CALLS, min_size=4, max_size=14))
def test_what_is_answered_from_part_of_a_file_agrees_with_the_whole(worlds, calls):
    whole, part = (world.start() for world in worlds)
    for number, (tool, arguments) in enumerate([("open", {"path": BIG}), *calls]):
        truth, predicted = whole.step(tool, arguments), part.predict(tool, arguments)
        assert predicted.source == "guess" or predicted.text == truth.text, number
        part.observe(tool, arguments, truth.text, is_error=truth.is_error)
        if tool in ("Read", "open") and not truth.is_error:  # lines that were just shown are known, and no guess
            again = part.predict(tool, arguments)
            assert (again.source != "guess", again.text) == (True, whole.predict(tool, arguments).text), number
