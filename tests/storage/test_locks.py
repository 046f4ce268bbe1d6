import subprocess
import sys

import pytest

from simlayer.core.errors import InputError
from simlayer.storage.locks import exclusive

HOLD = """
import sys
from simlayer.storage.locks import exclusive
with exclusive(sys.argv[1]):
    print("held", flush=True)
    sys.stdin.read()
"""


def test_a_second_run_is_refused_until_the_first_is_killed(tmp_path):
    output = tmp_path / "report"
    with subprocess.Popen([sys.executable, "-c", HOLD, output], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as first:
        assert first.stdout.readline() == b"held\n"
        for _ in range(2):  # a refused run does not take the first one's lock away
            with pytest.raises(InputError, match=f"{output}: another run"), exclusive(output):
                pass
        first.kill()
    with exclusive(output):
        pass
    assert list(tmp_path.iterdir()) == []


def test_another_spelling_of_the_path_is_the_same_output(tmp_path):
    (tmp_path / "link").symlink_to(tmp_path / "world")
    with (
        exclusive(tmp_path / "world"),
        exclusive(tmp_path / "other"),
        pytest.raises(InputError, match="another run"),
        exclusive(tmp_path / "link"),
    ):
        pass


def test_a_run_that_wrote_nothing_leaves_nothing(tmp_path):
    with pytest.raises(KeyError), exclusive(tmp_path / "a" / "b" / "out.jsonl"):
        raise KeyError
    assert list(tmp_path.iterdir()) == []


def test_the_output_is_left_to_the_run(tmp_path):
    output = tmp_path / "runs" / "first"
    with exclusive(output):
        output.mkdir()
    assert list(tmp_path.rglob("*")) == [output.parent, output]


def test_any_number_of_runs_may_write_to_a_device():
    with exclusive("/dev/null"), exclusive("/dev/null") as held:
        assert held is None


def test_a_path_below_a_file_is_an_input_error(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="cannot write it"), exclusive(tmp_path / "file" / "a" / "out"):
        pass
