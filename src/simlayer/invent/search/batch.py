"""Many worlds in one folder, on every core. A batch that was stopped carries on where it left off."""

import hashlib
import json
import shutil
from collections.abc import Generator, Sequence
from contextlib import closing
from functools import cache
from pathlib import Path
from random import Random

from msgspec import Struct

from simlayer.core.errors import InputError
from simlayer.core.progress import Progress, silent
from simlayer.invent.search.loading import parse_theme
from simlayer.invent.search.tasks import Difficulty
from simlayer.invent.search.theme import Theme
from simlayer.invent.search.world import TASKS, invent_world
from simlayer.storage.files import PathLike
from simlayer.storage.locks import exclusive
from simlayer.workers.pools import cores, in_order, open_pool
from simlayer.world.folder import SPEC, Contents, spec_yaml, write_folder

_MARK = "# Fiction, made by `simlayer invent search`:"
_WORTH_A_PROCESS = 6  # worlds; starting one costs about as much as making them


class BatchSummary(Struct):
    """How many worlds of a batch were written, and how many an earlier run had finished."""

    written: int
    kept: int  # from an earlier run with the same settings
    worlds: list[str]


class _Order(Struct, frozen=True):
    """All that decides a world. The theme is in JSON, so that an order can go to another process."""

    name: str
    theme: str
    source: str
    seed: int
    number: int
    difficulty: Difficulty
    tasks: int

    @property
    def heading(self) -> str:
        digest = hashlib.sha256(self.source.encode()).hexdigest()[:8]
        settings = f"world {self.number} of seed {self.seed}, {self.tasks} {self.difficulty} tasks"
        return f"{_MARK} {settings}, theme {json.dumps(self.theme)} {digest}\n"


def invent_worlds(
    output: PathLike,
    themes: Sequence[Theme],
    *,
    count: int = 1,
    seed: int = 0,
    difficulty: Difficulty = "mixed",
    tasks: int = TASKS,
    jobs: int | None = None,
    ray: str | None = None,
    force: bool = False,
    progress: Progress = silent,
) -> BatchSummary:
    """The themes take turns, so a world is the same whatever `count` is."""
    folder, turns = Path(output), Random(f"turns {seed}").sample(list(themes), len(themes))

    def numbered(number: int) -> _Order:
        theme = turns[(number - 1) % len(turns)]
        return _Order(f"{number:04d}-{theme.name}", theme.name, theme.source, seed, number, difficulty, tasks)

    with exclusive(folder):
        found = headings(folder)
        fitting = {order.name: order.heading for order in (numbered(_number(name)) for name in found)}
        stale = [name for name in found if found[name] != fitting.get(name)]
        if stale and not force:
            raise InputError(
                f"{folder / stale[0]} was made with another seed, theme or setting; "
                "pass --force to delete such worlds, or choose another folder"
            )
        for name in stale:
            shutil.rmtree(folder / name)
        orders = [numbered(number) for number in range(1, count + 1)]
        missing = [order for order in orders if order.name not in found or order.name in stale]
        with closing(_invented(missing, jobs, ray)) as made:
            for done, (order, (contents, spec_text)) in enumerate(zip(missing, made, strict=True), 1):
                write_folder(folder / order.name, contents, spec_text=spec_text)
                progress("Inventing worlds", count - len(missing) + done, count)
    return BatchSummary(len(missing), count - len(missing), [str(folder / order.name) for order in orders])


def _number(name: str) -> int:
    start = name.partition("-")[0]
    return int(start) if start.isdecimal() else 0


def headings(folder: Path) -> dict[str, str]:
    """The first line of each world that is there. Raises `InputError` for a folder that is not one of ours."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file; the worlds go in a folder, so choose another path")
    if (folder / SPEC).exists():
        raise InputError(f"{folder} is a world; each new world gets a folder inside the output, so choose another")
    found = {}
    for path in sorted(folder.glob("[!.]*/")):
        try:
            with (path / SPEC).open(encoding="utf-8", errors="replace") as file:
                found[path.name] = file.readline()
        except OSError:
            found[path.name] = ""
        if path.is_symlink() or not found[path.name].startswith(_MARK):
            raise InputError(f"{path} is not a world that `invent search` made; choose a new or empty folder")
    return found


def _invented(orders: list[_Order], jobs: int | None, ray: str | None) -> Generator[tuple[Contents, str], None, None]:
    if ray is None and (jobs := min(jobs or cores(), len(orders) // _WORTH_A_PROCESS)) < 2:
        yield from map(_invent, orders)
        return
    with closing(open_pool(jobs, ray)) as pool:
        yield from in_order(pool, _invent, orders)


@cache
def _theme(name: str, source: str) -> Theme:
    return parse_theme(json.loads(source), name)


def _invent(order: _Order) -> tuple[Contents, str]:
    """A world, and the text of its spec."""
    theme = _theme(order.theme, order.source)
    contents = invent_world(theme, f"{order.seed} {order.number}", order.difficulty, order.tasks)
    return contents, order.heading + spec_yaml(contents.spec)
