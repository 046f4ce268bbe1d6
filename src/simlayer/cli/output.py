"""Results go to stdout and progress to stderr."""

import json
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from simlayer.core.progress import Progress

_QUIET_SECONDS = 5.0


def print_json(data: Any) -> None:
    import msgspec

    print(json.dumps(msgspec.to_builtins(data), indent=2, ensure_ascii=False))


def printable(text: str) -> str:
    """Recorded text with its control characters spelled out, so that it cannot drive the terminal."""
    return "".join(c if c.isprintable() or c in "\n\t" else repr(c)[1:-1] for c in text)


def print_table(header: Sequence[str], rows: Sequence[Sequence[object]], left: Sequence[int] = (0,)) -> None:
    """Columns are right-aligned, but for those in `left`. Nothing is wrapped or cut."""
    cells = [[printable(str(cell)) for cell in row] for row in [header, *rows]]
    widths = [max(len(row[column]) for row in cells) for column in range(len(header))]
    for row in cells:
        padded = [c.ljust(w) if i in left else c.rjust(w) for i, (c, w) in enumerate(zip(row, widths, strict=True))]
        print("  ".join(padded).rstrip())


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """A bar on a terminal; elsewhere lines, ever further apart, and none of them twice."""
    if not sys.stderr.isatty():
        last, printed = time.monotonic(), set[str]()

        def line(what: str, done: int, total: int) -> None:
            nonlocal last
            text, quiet = f"{what}: {done}/{total}", _QUIET_SECONDS * min(1 + len(printed), 6)
            if time.monotonic() - last > quiet and text not in printed:
                last = time.monotonic()
                printed.add(text)
                print(text, file=sys.stderr)

        yield line
        return
    import rich.console
    import rich.markup
    import rich.progress

    with rich.progress.Progress(console=rich.console.Console(stderr=True), transient=True) as bar:
        task = bar.add_task("", total=None)
        yield lambda what, done, total: bar.update(
            task, description=rich.markup.escape(what), completed=done, total=total
        )
