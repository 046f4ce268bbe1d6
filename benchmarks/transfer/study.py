"""Running an experiment's seeds, one on each core. A run may be killed at any time, and the same command goes on."""

import argparse
import os
import sys
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from simlayer.core import jsontext
from simlayer.core.errors import InputError
from simlayer.storage.files import read_json, write_json
from simlayer.workers.pools import cores, open_pool
from transfer import report

_REPORT_SECONDS = 30
_CLOCK_SECONDS = 2


class Experiment(Struct, kw_only=True):
    """What `main` runs.

    Attributes:
        name: Its folder under `results/`.
        settings: All that decides a seed's figures. Results of different settings are never mixed.
        seeds: Those that are reported. Any other is a pilot, whose figures are only printed.
        run_seed: Takes the seed's working folder and the seed. Gives `{measure: {arm: {column: number}}}`, and may add
            `"notes"` of any shape, which are kept and not drawn.
        differences: Pairs of arms. Each adds a row to every table that has both: the first less the second.
        plotted: The measures that the plot shows; by default the first.
    """

    name: str
    settings: Any
    seeds: Sequence[int]
    run_seed: Callable[[Path, int], dict]
    differences: Sequence[tuple[str, str]] = ()
    plotted: Sequence[str] = ()


def main(experiment, description, arguments=None, results=report.RESULTS):
    """The command line of an experiment. It runs the seeds that have no result yet, and prints the tables."""
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("-o", "--output", type=Path, required=True, help="the same folder again goes on from there")
    parser.add_argument("--seeds", type=int, nargs="+", default=experiment.seeds, help="by default the reported ones")
    parser.add_argument("--again", action="store_true", help="also run reported seeds that have a result, to compare")
    options = parser.parse_args(arguments)
    folder, seeds, reported = options.output.resolve(), list(dict.fromkeys(options.seeds)), results / experiment.name
    settings = _plain(experiment.settings)
    digest = digest_of(settings)
    homes = {seed: reported if seed in experiment.seeds and not options.again else folder for seed in seeds}
    try:
        _claim(folder, settings)
        if reported in homes.values():
            if any(each["settings"] != digest for each in report.results_in(reported)):
                raise InputError(f"{reported} holds results of other settings; delete them, or run a pilot seed")
            reported.mkdir(parents=True, exist_ok=True)
            plan = {name: getattr(experiment, name) for name in ("seeds", "differences", "plotted")}
            write_json(reported / report.PLAN, plan | {"seeds": list(experiment.seeds), "settings": settings})
    except InputError as error:
        parser.error(str(error))
    paths = {seed: home / f"seed-{seed}.json" for seed, home in homes.items()}
    in_workers(
        [
            (_run_seed, experiment.run_seed, folder / f"seed-{seed}", seed, digest, path)
            for seed, path in paths.items()
            if not path.exists()
        ]
    )
    for measure, table in report.tables(list(map(read_json, paths.values())), experiment.differences).items():
        print(f"{measure}\n\n{table}")


def _plain(value):
    """As JSON, less what records have by default, so that a new setting of simlayer's does not disown a result."""
    if isinstance(value, Struct):
        given, usual = msgspec.structs.asdict(value), type(value)()
        return {name: _plain(each) for name, each in given.items() if each != getattr(usual, name)}
    if isinstance(value, dict):
        return {name: _plain(each) for name, each in value.items()}
    return list(map(_plain, value)) if isinstance(value, list | tuple | range) else value


def digest_of(settings):
    return jsontext.digest(settings)[:12]


def _claim(folder, settings):
    kept = folder / "settings.json"
    if kept.exists() and read_json(kept) != settings:
        raise InputError(f"{folder} holds a run with other settings")
    if not kept.exists() and folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise InputError(f"{folder} is not an empty folder, nor an earlier run")
    write_json(kept, settings)


def _run_seed(run_seed, folder, seed, digest, path):
    folder.mkdir(parents=True, exist_ok=True)
    with _timed(clock := folder / "seconds.json"):
        figures = run_seed(folder, seed)
    notes = figures.pop("notes", {})
    write_json(
        path, {"seed": seed, "settings": digest, "seconds": read_json(clock), "figures": figures, "notes": notes}
    )


@contextmanager
def _timed(path):
    """Add the time of the block to the seconds in `path` as it passes, so that a run which is killed counts too."""
    began, ended = time.monotonic() - (read_json(path) if path.exists() else 0), threading.Event()

    def keep_time():
        while not ended.wait(_CLOCK_SECONDS):
            write_json(path, round(time.monotonic() - began))

    clock = threading.Thread(target=keep_time, daemon=True)
    clock.start()
    try:
        yield
    finally:
        ended.set()
        clock.join()
        write_json(path, round(time.monotonic() - began))


def in_workers(jobs):
    """Each job is a function and its arguments. Fewer jobs than cores share the spare ones."""
    os.environ["OMP_NUM_THREADS"] = str(max(cores() // max(len(jobs), 1), 1))
    for name in ("MALLOC_MMAP_THRESHOLD_", "MALLOC_TRIM_THRESHOLD_"):  # else each large tensor is paged in anew
        os.environ.setdefault(name, str(2**30))
    with closing(open_pool(None)) as pool:
        threads = ThreadPoolExecutor(pool.size)
        try:
            return list(threads.map(lambda job: pool.call(*job), jobs))
        finally:
            threads.shutdown(wait=False, cancel_futures=True)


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
