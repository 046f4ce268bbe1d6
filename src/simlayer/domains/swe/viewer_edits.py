"""SWE-agent's edits of the open file: by line numbers, between the cursors, by search and replace, and `insert`."""

from typing import Final

from simlayer.core.jsontext import JsonObject
from simlayer.domains.swe import lint
from simlayer.domains.swe.lines import Lines, Unknown
from simlayer.domains.swe.viewer import Viewer
from simlayer.domains.swe.workspace import ToolRefusal, Workspace

_REVIEW: Final = (
    "Please review the changes and make sure they are correct{}(correct indentation, no duplicate lines, etc). "
    "Edit the file again if necessary."
)
_REVIEW_ABOVE: Final = _REVIEW.format("\n") + "\n{window}"
_NOT_APPLIED: Final = "Your edit was not applied (file not modified):"
_BROKEN: Final = "Your proposed edit has introduced new syntax error(s)."
_UNDONE: Final = "Your changes have NOT been applied. Please fix your edit command and try again."
_NO_RETRY: Final = "DO NOT re-run the same failed edit command. Running it again will lead to the same error."


def edit(space: Workspace, arguments: JsonObject) -> str:
    viewer = Viewer(space)
    if "search" in arguments and "replace" in arguments:
        # Version 1 reads the flag with `bool(text)`, so it takes "False" for true.
        everywhere = "replace-all" in arguments if viewer.kind == "python" else bool(arguments.get("replace-all"))
        return _replace(viewer, arguments["search"], arguments["replace"], everywhere)
    numbered = "start_line" in arguments and "end_line" in arguments
    if "replacement_text" not in arguments or not (numbered or viewer.kind == "cursors"):
        raise ToolRefusal("Usage: edit <start_line>:<end_line>")
    first, last = (arguments["start_line"], arguments["end_line"]) if numbered else viewer.cursors
    text = arguments["replacement_text"]
    return _replace_lines(viewer, max(first - 1, 0), max(last, 0), text.removesuffix("\n").split("\n") if text else [])


def insert(space: Workspace, arguments: JsonObject) -> str:
    viewer = Viewer(space)
    old, added = viewer.lines(), arguments["text"].removesuffix("\n").split("\n")
    at = old.count if arguments.get("line") is None else min(max(arguments["line"], 0), old.count)
    new = old.splice(at, old.span if arguments.get("line") is None else at, added)  # appending drops the last newline
    original = viewer.centre
    viewer.goto(at + 1)
    _commit(viewer, old, new, at, at, original)
    return viewer.show()


def _replace_lines(viewer: Viewer, start: int, stop: int, added: list[str]) -> str:
    old, space = viewer.lines(), viewer.space
    start, stop = min(start, old.count), min(max(start, stop), old.count)
    new = old.splice(start, stop, added)
    if viewer.kind != "python" and new.pieces[-1:] != ("",):
        new = new.splice(new.span, new.span, [""])
    if errors := _errors(viewer, old, new, start, stop):
        if viewer.kind != "python":
            raise ToolRefusal(_narrow_report(viewer, errors, old, new, start, stop, len(added)))
        windows = (viewer.window(lines, viewer.centre, viewer.size) for lines in (new, old))
        raise ToolRefusal(_wide_report(f"{errors}\n", *windows) + "\n")
    space.write(viewer.path, new)
    if viewer.kind == "python":
        viewer.goto(start + 1)
        frame = f"File updated. {_REVIEW_ABOVE}\n"
    else:
        viewer.centre = start if viewer.kind == "shell" else viewer.centre
        viewer.cursors = [start + 1, start + max(len(added), 1)]
        frame = "{window}\nFile updated. " + _REVIEW.format(" ")
    return _framed(viewer, space.style.after_edit, frame)


def _replace(viewer: Viewer, search: str, replacement: str, everywhere: bool) -> str:
    old, space = viewer.lines(), viewer.space
    if search == replacement or not search:
        raise ToolRefusal(
            "Your search and replace strings are the same. No changes were made. Please modify your search or replace "
            "strings."
            if search
            else "Search text must not be empty. Use insert to add new text."
        )
    start, stop = (0, old.span) if everywhere else viewer.range(old, viewer.centre, viewer.size)[:2]
    part = Lines(tuple(old.known(start, stop, fill=space.guessing)))
    if not (places := part.places(search)):
        if space.forced and not everywhere:
            return _replace(viewer, search, replacement, True)
        raise ToolRefusal(_not_found(viewer, old, search))
    if len(places) > 1 and not everywhere and not space.forced:
        raise ToolRefusal(
            f"{_NOT_APPLIED} Found more than one occurrence of {search!r} in the currently displayed lines.\n"
            "Please make your search string more specific (for example, by including more lines of context).\n"
        )
    new = old.splice(start, stop, part.text().replace(search, replacement).split("\n"))
    at, original = start + places[0], viewer.centre
    viewer.goto(at + 2)
    _commit(viewer, old, new, at, at + search.count("\n") + 1, original)
    if everywhere:
        return _framed(viewer, None, f"Replaced {len(places)} occurrences. {_REVIEW_ABOVE}")
    return _framed(viewer, space.style.after_replace, f"Text replaced. {_REVIEW_ABOVE}")


def _not_found(viewer: Viewer, lines: Lines, search: str) -> str:
    if not lines.whole and not viewer.space.guessing:
        raise Unknown
    opening = f"{_NOT_APPLIED} Text {search!r} not found in displayed lines"
    if places := "\n".join(f"- line {at + 1}" for at in lines.places(search)):
        return (
            f"{opening}.\n\nHowever, we found the following occurrences of your search string in the file:\n\n{places}"
            "\n\nYou can use the `goto` command to navigate to these locations before running the edit command again.\n"
        )
    return (
        f"{opening} (or anywhere in the file).\nPlease modify your search string. Did you forget to properly handle "
        "whitespace/indentation?\nYou can also call `open` again to re-display the file with the correct context.\n"
    )


def _commit(viewer: Viewer, old: Lines, new: Lines, start: int, stop: int, original_centre: int) -> None:
    if errors := _errors(viewer, old, new, start, stop):
        applied = viewer.window(new, viewer.centre, viewer.size)
        raise ToolRefusal(_wide_report(f"\n{errors}", applied, viewer.window(old, original_centre, viewer.size)))
    viewer.space.write(viewer.path, new)


def _errors(viewer: Viewer, old: Lines, new: Lines, start: int, stop: int) -> str:
    if viewer.space.forced or not viewer.path.endswith(".py"):
        return ""
    errors = lint.new_errors(old, new, start, stop)
    if errors or not new.whole:  # the wording depends on the version of Python
        viewer.space.assume(0.8)
    return "\n".join(f"- {error}" for error in errors)


def _framed(viewer: Viewer, learned: str | None, usual: str) -> str:
    """A learned frame has the newline that version 0 ends every reply with."""
    frame = usual if learned is None else learned if viewer.kind == "python" else learned.removesuffix("\n")
    return frame.replace("{window}", viewer.show())


def _narrow_report(viewer: Viewer, errors: str, old: Lines, new: Lines, start: int, stop: int, added: int) -> str:
    cursors, viewer.cursors = viewer.cursors, [start + 1, start + max(added, 1)]
    applied = viewer.window(new, start + added // 2, added + 10)
    viewer.cursors = cursors
    original = viewer.window(old, start + (stop - start + (viewer.kind == "shell")) // 2, stop - start + 10)
    return (
        f"{_BROKEN} Please understand the fixes and retry your edit commmand.\n\nERRORS:\n{errors}\n\n"
        f"{_compared(applied, original, 49)}\n{_UNDONE}\n"
        f"You either need to 1) Specify the correct start/end line arguments or 2) Correct your edit code.\n{_NO_RETRY}"
    )


def _wide_report(errors: str, applied: str, original: str) -> str:
    return (
        f"{_BROKEN} Please read this error message carefully and then retry editing the file.\n\nERRORS:\n{errors}\n"
        f"{_compared(applied, original, 48)}\n\n{_UNDONE}\n{_NO_RETRY}"
    )


def _compared(applied: str, original: str, width: int) -> str:
    rule = "-" * width
    return (
        f"This is how your edit would have looked if applied\n{rule}\n{applied}\n{rule}\n\n"
        f"This is the original code before your edit\n{rule}\n{original}\n{rule}"
    )
