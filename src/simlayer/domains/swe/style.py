"""How the tools word their replies. An agent's versions differ, so it is set in `world.yaml` or read from replies."""

import re
from typing import Annotated, Final, Literal

from msgspec import Meta, Struct

from simlayer.core.jsontext import JsonObject

UNCHANGED: Final = "File unchanged since last read."
NOT_READ: Final = "File has not been read yet."
START_CURSOR: Final = "<<<<< START CURSOR >>>>>"
END_CURSOR: Final = "<<<<< END CURSOR >>>>>"

WINDOW: Final = re.compile(
    r"^\[File: (?P<path>.*) \((?P<count>\d{1,9}) lines total\)\]"
    r"(?P<body>(?:\n(?:\d+:.*|\(\d+ more lines (?:above|below)\)|<<<<< (?:START|END) CURSOR >>>>>))*)",
    re.MULTILINE,
)
REMINDER: Final = re.compile(r"\n\n?<system-reminder>\n(?:(?!\n *\d+[\t→]).)*</system-reminder>\n?\Z", re.DOTALL)

# Harbor appends these to what the agent read.
_LOGGED: Final = re.compile(
    r"\n\n\[(?:stdout|stderr)\]\n.*\n\[metadata\] \{[^\n]*\Z|\n+\[metadata\] \{[^\n]*\Z"
    r"|\n+\[error\] tool reported failure\Z",
    re.DOTALL,
)


class Style(Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """The `settings` of an SWE world: how this version of the coding agent words its replies.

    `learn` writes the most common wording. An observed or replayed reply changes it for the rest of its episode.

    Attributes:
        numbering: `Read` puts a tab after a line's number, or pads the number and puts an arrow.
        reminder: Text that `Read` appends.
        skip_unchanged: The same `Read` of an unchanged file says only that it is unchanged.
        read_first: `Write` and `Edit` refuse a file that was not read, or has changed since.
        viewer: SWE-agent 0.x, its variant with cursors, or 1.x (`python`), which takes any `replace-all` for true.
        window: Lines in the viewer.
        crlf: SWE-agent's replies end their lines with CR LF.
        after_edit: The reply to an `edit`, with `{window}` in it. By default the viewer's own.
        after_replace: The same for an edit that replaces text.
    """

    numbering: Literal["tab", "arrow"] = "tab"
    reminder: str = ""
    skip_unchanged: bool = False
    read_first: bool = False
    viewer: Literal["shell", "cursors", "python"] = "shell"
    window: Annotated[int, Meta(ge=4, le=10_000)] = 100
    crlf: bool = False
    after_edit: str | None = None
    after_replace: str | None = None


def as_read(text: str) -> str:
    """A logged reply without what the logger appended."""
    return _LOGGED.sub("", text) if "\n[metadata] " in text or text.endswith("failure") else text


def of_file_tool(tool: str, text: str) -> JsonObject:
    """The settings that a reply of `Read`, `Write` or `Edit` shows."""
    if text.startswith(UNCHANGED):
        return {"skip_unchanged": True}
    if text.removeprefix("<tool_use_error>").startswith(NOT_READ):
        return {"read_first": True}
    if tool != "Read" or not (first := re.match(r" *\d+([\t→])", text)):
        return {}
    reminder = REMINDER.search(text)
    return {"numbering": "tab" if first[1] == "\t" else "arrow", "reminder": reminder[0] if reminder else ""}


def of_viewer(tool: str, arguments: JsonObject, raw: str) -> JsonObject:
    """The settings that a reply of one of SWE-agent's commands shows."""
    text = raw.replace("\r\n", "\n")
    if len(windows := list(WINDOW.finditer(text))) != 1:
        return {}
    window = windows[0]
    found: JsonObject = {"crlf": 0 < raw.count("\r\n") == raw.count("\n")}
    if cursors := START_CURSOR in text:
        found["viewer"] = "cursors"
    elif tool != "edit":
        found["viewer"] = "shell" if text.endswith("\n") else "python"
    elif not arguments.get("replace-all") and not text.startswith("Replaced"):
        frame = f"{text[: window.start()]}{{window}}{text[window.end() :]}"
        found["after_replace" if "search" in arguments else "after_edit"] = frame
    if window["body"].endswith("more lines below)"):
        shown = len(re.findall(r"^\d+:", window["body"], re.MULTILINE))
        if 4 <= (size := shown - shown % 2 if cursors else shown) <= 10_000:
            found["window"] = size
    return found
