"""SWE-agent's file viewer: one open file, shown through a window.

There are three: the `shell` scripts of version 0, the same with `cursors`, and the `python` programs of version 1.
They place the window differently. Each keeps the line at its centre.
"""

import posixpath
import re
from typing import Final

from simlayer.core.jsontext import JsonObject
from simlayer.domains.swe.lines import Lines
from simlayer.domains.swe.style import END_CURSOR, START_CURSOR, WINDOW
from simlayer.domains.swe.workspace import ToolRefusal, Workspace

_OVERLAP: Final = 2
NO_FILE: Final = "No file open. Use the open command first."


class Viewer:
    def __init__(self, space: Workspace) -> None:
        self.space, self.kind, self.size = space, space.style.viewer, space.style.window
        view = space.note("view", default={})
        self.centre: int = view.get("centre", 0)
        self.cursors: list[int] = list(view.get("cursors", (0, 0)))
        self._path: str | None = view.get("path")

    @property
    def path(self) -> str:
        if self._path is None:
            raise ToolRefusal(NO_FILE)
        return self._path

    def lines(self) -> Lines:
        if self.space.kind(self.path) != "file":
            raise ToolRefusal(f"Error: File {self.path} not found")
        return self.space.read(self.path)

    def open(self, path: str) -> None:
        self._path = path

    def goto(self, number: int) -> None:
        """Put a line near the top of the window."""
        if self.kind == "python":
            self.centre = int(number - 1 - self.size / 6) + self.size // 2
        else:
            self.centre = number + self.size // 2 - self.size // 6

    def range(self, lines: Lines, centre: int, size: int) -> tuple[int, int, int]:
        """The position of the window's first line and of the one after its last, and its centre."""
        centre = max(min(centre, lines.count - size // 2), size // 2)
        if self.kind == "cursors":
            return max(centre - size // 2 - 1, 0), min(centre + size // 2, lines.count), centre
        return max(centre - (size + 1) // 2, 0), min(centre + size // 2, lines.count), centre

    def show(self, name: str | None = None) -> str:
        """The window, which then stays where it is."""
        lines = self.lines()
        start, stop, self.centre = self.range(lines, self.centre, self.size)
        notes = ""
        for end, label in enumerate(("START", "END") if self.kind == "cursors" else ()):
            if (inside := min(max(self.cursors[end], start + 1), max(stop, 1))) != self.cursors[end]:
                self.cursors[end] = inside
                notes += f"\n{label}_CURSOR moved to {inside}"
        self.save()
        return self.window(lines, self.centre, self.size, name) + (notes and f"{notes}\n")

    def window(self, lines: Lines, centre: int, size: int, name: str | None = None) -> str:
        start, stop, _ = self.range(lines, centre, size)
        rows = [f"[File: {name or self.space.shown(self.path)} ({lines.count} lines total)]"]
        rows += [f"({start} more lines above)"] * (start > 0)
        marks = self.cursors if self.kind == "cursors" else (0, 0)
        for number, line in enumerate(lines.known(start, stop, fill=self.space.guessing), start + 1):
            rows += [START_CURSOR] * (number == marks[0]) + [f"{number}:{line}"] + [END_CURSOR] * (number == marks[1])
        below = lines.count - stop - (self.kind == "cursors")  # that script counts one too few
        return "\n".join(rows + [f"({below} more lines below)"] * (below > 0))

    def save(self) -> None:
        self.space.keep("view", value={"path": self.path, "centre": self.centre, "cursors": self.cursors})


def open_file(space: Workspace, arguments: JsonObject) -> str:
    viewer, given, number = Viewer(space), arguments["path"], arguments.get("line_number")
    if (kind := space.kind(path := space.locate(given))) is None:
        raise ToolRefusal(f"Error: File {given} not found" if viewer.kind == "python" else f"File {given} not found")
    if kind == "dir":
        raise ToolRefusal(
            f"Error: {given} is a directory. You can only open files. Use cd or ls to navigate directories."
        )
    viewer.open(path)
    count, warning, viewer.centre = space.read(path).count, "", 0
    if number is not None:
        if (allowed := max(min(number, count), 1)) != number:
            problem = "less than 1" if number < 1 else f"greater than the number of lines in the file ({count})"
            warning = f"Warning: <line_number> ({number}) is {problem}\nWarning: Setting <line_number> to {allowed}\n"
        viewer.goto(allowed)
        viewer.centre = allowed if viewer.kind == "cursors" else viewer.centre
    return warning + viewer.show(posixpath.normpath(given) if viewer.kind == "python" else None)


def create(space: Workspace, arguments: JsonObject) -> str:
    path = space.locate(given := arguments["filename"])
    if space.probably_absent(path):
        space.create(path, "\n")
        return open_file(space, {"path": given})
    if space.style.viewer == "python":
        raise ToolRefusal(f"Warning: File '{given}' already exists.")
    return f"Error: File '{given}' already exists.\n{open_file(space, {'path': given})}"


def goto(space: Workspace, arguments: JsonObject) -> str:
    viewer = Viewer(space)
    if arguments["line_number"] > (count := viewer.lines().count):
        raise ToolRefusal(f"Error: <line> must be less than or equal to {count}")
    viewer.goto(arguments["line_number"])
    return viewer.show()


def scroll(space: Workspace, direction: int) -> str:
    viewer = Viewer(space)
    viewer.centre += direction * (viewer.size - _OVERLAP)
    return viewer.show()


def set_cursors(space: Workspace, arguments: JsonObject) -> str:
    viewer = Viewer(space)
    viewer.kind, viewer.cursors = "cursors", [arguments["start_line"], arguments["end_line"]]
    if viewer.cursors[0] > viewer.cursors[1]:
        raise ToolRefusal(
            "Usage: set_cursors <start_line> <end_line>\nError: start_line must be less than or equal to end_line"
        )
    return viewer.show()


def before(space: Workspace, tool: str, arguments: JsonObject, text: str, logged: str) -> None:
    given = arguments.get("path", arguments.get("filename"))
    if not (windows := list(WINDOW.finditer(text))):
        if tool == "open" and re.fullmatch(r"(Error: )?File .* not found\s*", text):
            space.learn_absent(space.locate(arguments["path"]))
        return
    named = windows[-1]["path"]
    expected = space.locate(given) if given else space.note("view", "path", default="")
    if (inside := expected.removeprefix(space.cwd)) != expected and named.endswith(inside) and named != expected:
        space.learn_directory(named.removesuffix(inside))
    if tool == "create" and "already exists" not in text.partition("\n")[0]:
        space.learn_absent(space.locate(named))
    elif tool not in ("edit", "insert") or len(windows) > 1:  # a refused edit ends with the file as it is
        _learn(space, windows[-1])
    if len(windows) == 2 and "replace-all" not in arguments:
        _learn_from_preview(space, *windows)


def after(space: Workspace, tool: str, arguments: JsonObject, text: str, logged: str) -> None:
    if len(windows := list(WINDOW.finditer(text))) != 1:
        return
    start, shown = _learn(space, windows[0])
    viewer = Viewer(space)
    viewer.open(space.locate(windows[0]["path"]))
    viewer.centre = start + viewer.size // 2 + (viewer.kind == "cursors" and (start > 0 or shown > viewer.size))
    first, last = (
        re.search(rf"{START_CURSOR}\n(\d+):", text),
        re.search(rf"^(\d+):.*\n{END_CURSOR}", text, re.MULTILINE),
    )
    viewer.cursors = [int(first[1]), int(last[1])] if first and last else viewer.cursors
    viewer.save()


def _learn_from_preview(space: Workspace, edited: re.Match[str], original: re.Match[str]) -> None:
    """The window of a refused edit may reach lines that the original's does not. Those below it have moved."""
    growth, shown = int(edited["count"]) - int(original["count"]), [number for number, _ in _rows(original)]
    for number, line in _rows(edited) if shown else ():
        if 0 < number < shown[0] or shown[-1] < number - growth <= int(original["count"]):
            space.learn(space.locate(original["path"]), number - 1 - (growth if number >= shown[0] else 0), [line])


def _rows(window: re.Match[str]) -> list[tuple[int, str]]:
    return [(int(number), line) for number, line in re.findall(r"^(\d{1,9}):(.*)", window["body"], re.MULTILINE)]


def _learn(space: Workspace, window: re.Match[str]) -> tuple[int, int]:
    """The position of a window's first line, and how many it has."""
    rows, path = _rows(window), space.locate(window["path"])
    start, count, held = max(rows[0][0] - 1, 0) if rows else 0, int(window["count"]), space.held(path)
    lines = [line for _, line in rows][: max(count - start, 0)]
    if held.bounded and held.count == count:
        space.learn(path, start, lines, held.span)
    else:  # no window shows whether the file ends with a newline, and nearly all do
        space.learn(path, start, lines + [""] * (start + len(lines) == count), count + 1)
        space.learn(path, count, [""], count + 1)
    return start, len(lines)
