"""du and df."""

import posixpath
from typing import Final

from simlayer.domains.terminal.shell.call import ProgramCall, tool
from simlayer.domains.terminal.shell.disk import PAGE, pages, used_bytes
from simlayer.domains.terminal.shell.metadata import blocks_of, is_archive, size_of
from simlayer.domains.terminal.shell.options import UsageError
from simlayer.domains.terminal.shell.outcome import CannotRun
from simlayer.domains.terminal.shell.patterns import glob_matches
from simlayer.domains.terminal.shell.text import human_size, parse_size, quote, quote_odd

_USUAL_CAPACITY: Final = 20 << 30


@tool("du")
def du(call: ProgramCall) -> None:
    given = call.parse("sahbckmdxS", "apparent-size", "exclude")
    if "s" in given and "a" in given:
        raise UsageError("cannot both summarize and show all entries")
    if "s" in given and "d" in given:
        raise CannotRun("du with -s and -d")
    measure = size_of if "b" in given or "apparent-size" in given else blocks_of
    depth = 0 if "s" in given else int(given.get("d", "9999"))
    unit = {"b": 1, "m": 1 << 20}.get(given.last("bkm"), 1024)
    counted: set[str] = set()

    def show(size: int, path: str) -> None:
        call.print(f"{human_size(size) if given.last('hbkm') == 'h' else -(-size // unit)}\t{path}")

    def total(path: str, level: int) -> int:
        if any(glob_matches(name, p) for p in given.all("exclude") for name in (path, posixpath.basename(path))):
            return 0
        try:
            entry = call.disk.stat(path, follow=False)
        except OSError as error:
            call.error(f"cannot access {quote(path)}", error)
            return 0
        if (identity := entry.link or call.disk.absolute(path)) in counted:
            return 0
        counted.add(identity)
        size = own = measure(entry)
        if measure is blocks_of and bytes(PAGE) in entry.data:
            call.session.sure = False  # it may be a hole, which takes no room
        if measure is size_of and (entry.type == "dir" or is_archive(entry.data)):
            call.session.sure = False  # a directory's own size counts only up to coreutils 9.1
        try:
            for name in call.disk.listdir(path) if entry.type == "dir" else ():
                size += (below := total(inside := posixpath.join(path, name), level + 1))
                own += 0 if "S" in given and call.disk.is_dir(inside, follow=False) else below
        except OSError as error:
            call.error(f"cannot read directory {quote(path)}", error)
        if level <= depth and (entry.type == "dir" or "a" in given or level == 0):
            show(own, path)
            call.session.sure &= level == 0  # a real disk has an order of its own
        return size

    grand = sum(total(path, 0) for path in given.operands or ["."])
    if "c" in given:
        show(grand, "total")


@tool("df")
def df(call: ProgramCall) -> None:
    given, limits = call.parse("hkmPTB", "output"), call.disk.restrictions
    capacity = _USUAL_CAPACITY if limits.capacity is None else pages(limits.capacity)
    used = used_bytes(call.disk, limits.mount)
    if limits.capacity is None:
        call.session.sure = False
    else:
        call.disk.struck = call.disk.struck or "disk_full"
    unit = given.get("B") or ("1M" if "m" in given else "1K")
    block = parse_size(unit if unit[0].isdecimal() else "1" + unit) or 1
    system = "overlay" if limits.capacity is None else "tmpfs"

    def amount(size: int) -> str:
        return human_size(size) if "h" in given else f"{-(-size // block)}{'' if unit[0].isdecimal() else unit}"

    blocks = "1024" if "P" in given and block == 1024 else "1B" if block == 1 else human_size(block).replace(".0", "")
    columns = {  # heading, least width, value
        "source": ("Filesystem", 14, system),
        "fstype": ("Type", 4, system),
        "size": ("Size" if "h" in given else f"{blocks}-blocks", 5, amount(capacity)),
        "used": ("Used", 5, amount(used)),
        "avail": ("Avail" if "h" in given or "output" in given else "Available", 5, amount(max(0, capacity - used))),
        "pcent": ("Capacity" if "P" in given and "h" not in given else "Use%", 4, _share(used, capacity)),
        "target": ("Mounted on", 0, limits.mount),
    }
    chosen = (
        given.get("output").split(",") if "output" in given else [c for c in columns if c != "fstype" or "T" in given]
    )
    rows = [[columns[name][0] for name in chosen]]
    for path in given.operands or ["."]:
        try:
            call.disk.stat(path)
            rows.append([columns[name][2] for name in chosen])
        except OSError as error:
            call.error(quote_odd(path), error)
    widths = [max(columns[name][1], *(len(row[at]) for row in rows)) for at, name in enumerate(chosen)]
    sides = ["<" if name in ("source", "fstype", "target") else ">" for name in chosen]
    for row in rows if rows[1:] else ():
        call.print(" ".join(f"{t:{side}{w}}" for t, side, w in zip(row, sides, widths, strict=True)).rstrip())


def _share(used: int, capacity: int) -> str:
    return f"{min(100, -(-used * 100 // capacity)) if capacity else 100}%"
