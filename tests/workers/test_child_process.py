import os
import signal

import pytest

import simlayer
from simlayer.workers.child_process import ChildProcess


def started(script):
    """The child, once it has printed a line, and the pipe that stays open while any of its processes lives."""
    ours, theirs = os.pipe()
    child = ChildProcess(["sh", "-c", script], stdout=theirs)
    os.close(theirs)
    pipe = os.fdopen(ours)
    pipe.readline()
    return child, pipe


def test_closing_ends_the_processes_that_outlived_the_child():
    child, pipe = started("sleep 600 & echo ready; exit 7")
    assert (child.wait(), child.close()) == (7, 7)
    with pipe:
        assert pipe.read() == ""


@pytest.mark.parametrize(("trap", "grace", "status"), [("exit 3", 60, 3), ("", 0.1, -signal.SIGKILL)])
def test_with_grace_a_child_gets_sigterm_before_sigkill(trap, grace, status):
    child, pipe = started(f"trap '{trap}' TERM; echo ready; while :; do sleep 0.05; done")
    assert (child.wait(0), child.status) == (None, None)
    assert child.close(grace) == status
    pipe.close()


def test_a_missing_folder_is_named_in_the_error(tmp_path):
    with pytest.raises(simlayer.InputError, match=r"cannot start the agent 'sh': .*nowhere"):
        ChildProcess(["sh"], role="the agent", cwd=tmp_path / "nowhere")
