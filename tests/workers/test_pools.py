import os
import subprocess
import sys
import time
from contextlib import closing
from functools import partial
from pathlib import Path

import mortal
import pytest

import simlayer
from simlayer.workers.pools import in_order, open_pool

ORPHANING = """
import os
from simlayer.workers.pools import open_pool
pool = open_pool(1)
print(pool.call(os.getpid), flush=True)
os._exit(0)
"""

SCRIPT = """
import threading, time
from pathlib import Path
from simlayer import SimlayerError
from simlayer.workers.pools import open_pool

def work():
    print("not a reply")
    try:
        Path("begun").touch()
        while True:
            time.sleep(0.01)
    finally:
        Path("cleaned").touch()

def close_when_begun(pool):
    while not Path("begun").exists():
        time.sleep(0.01)
    pool.close()

if __name__ == "__main__":
    pool = open_pool(1)
    threading.Thread(target=close_when_begun, args=(pool,), daemon=True).start()
    try:
        pool.call(work)
    except SimlayerError as error:
        print(error)
"""


def test_a_scripts_own_function_runs_in_a_worker_and_cleans_up_when_the_pool_closes(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    done = subprocess.run([sys.executable, "script.py"], cwd=tmp_path, capture_output=True, text=True, timeout=60)
    assert (done.stdout, done.stderr) == ("the pool is closed\n", "not a reply\n")
    assert (tmp_path / "cleaned").exists()


def test_results_come_once_each_and_in_order_when_workers_are_killed(tmp_path):
    with closing(open_pool(2)) as pool:
        assert list(in_order(pool, partial(mortal.square, tmp_path), range(12))) == [n * n for n in range(12)]
    assert len(list(tmp_path.iterdir())) == 3


def test_an_error_comes_through_and_work_that_always_kills_is_given_up():
    with closing(open_pool(1)) as pool:
        worker = pool.call(os.getpid)
        with pytest.raises(simlayer.InputError, match="not this one"):
            pool.call(mortal.refuse)
        assert pool.call(os.getpid) == worker
        with pytest.raises(simlayer.SimlayerError, match="4 workers died"):
            pool.call(mortal.die)


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_a_worker_ends_with_its_parent():
    worker = int(subprocess.run([sys.executable, "-c", ORPHANING], capture_output=True, timeout=60).stdout)
    status, deadline = Path(f"/proc/{worker}/stat"), time.monotonic() + 20
    while (alive := status.exists() and ") Z" not in status.read_text()) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert not alive


def test_quick_items_keep_their_order_and_an_error_loses_no_earlier_result():
    texts, numbers = [*map(str, range(300)), "no number", "1"], []
    with closing(open_pool(2)) as pool, pytest.raises(ValueError, match="no number"):
        for number in in_order(pool, int, texts):
            numbers.append(number)
    assert numbers == list(range(300))
