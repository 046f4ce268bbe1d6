"""What the experiments share: a command line, a folder to resume from, and a worker on each core."""

import argparse
import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import msgspec

from simlayer.core.errors import InputError
from simlayer.storage.files import read_json, write_json
from simlayer.workers.pools import open_pool

SEEDS = (1, 2, 3)  # settings were chosen on seed 0, which has tasks of its own

_REPORT_SECONDS = 30


def folder_for(description, settings, arguments=None):
    """The folder that the command line names. One that other settings have written to is refused."""
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("-o", "--output", type=Path, required=True, help="the same folder again goes on from there")
    folder = parser.parse_args(arguments).output.resolve()
    wanted, kept = msgspec.json.decode(msgspec.json.encode(settings)), folder / "settings.json"
    try:
        if kept.exists() and read_json(kept) != wanted:
            parser.error(f"{folder} holds a run with other settings")
        if not kept.exists() and folder.exists() and (folder.is_file() or any(folder.iterdir())):
            parser.error(f"{folder} is not an empty folder, nor an earlier run")
        write_json(kept, wanted)
    except InputError as error:
        parser.error(str(error))
    return folder


def in_workers(*rounds):
    """A round is a list of jobs, each a function and its arguments. Gives the last round's results."""
    os.environ["OMP_NUM_THREADS"] = "1"
    for name in ("MALLOC_MMAP_THRESHOLD_", "MALLOC_TRIM_THRESHOLD_"):  # else each large tensor is paged in anew
        os.environ.setdefault(name, str(2**30))
    with closing(open_pool(None)) as pool:
        for jobs in rounds:
            threads = ThreadPoolExecutor(pool.size)
            try:
                results = list(threads.map(lambda job: pool.call(*job), jobs))
            finally:
                threads.shutdown(wait=False, cancel_futures=True)
    return results


def once(path, work):
    """What `work` gives, as JSON, from this run or an earlier one."""
    if not path.exists():
        result = work()
        path.parent.mkdir(parents=True, exist_ok=True)
        write_json(path, result)
    return read_json(path)


def progress_of(folder):
    """A line now and then, since several workers share the terminal."""
    last = 0.0

    def report(what, done, total):
        nonlocal last
        if time.monotonic() - last > _REPORT_SECONDS or done == total:
            last = time.monotonic()
            print(f"{folder.parent.name}/{folder.name}: {what}, {done} of {total}", file=sys.stderr, flush=True)

    return report
