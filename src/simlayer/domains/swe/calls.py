"""The tools that work on files: which function answers each, and how a known reply is applied."""

import errno
import os
import re
from collections.abc import Callable
from typing import Final, NamedTuple

from simlayer.core.jsontext import JsonObject
from simlayer.core.records import Action, Observation
from simlayer.core.schemas import Signature
from simlayer.domains.swe import editor, file_tools, patch, search_tools, style, viewer, viewer_edits, viewer_search
from simlayer.domains.swe.lines import Unknown
from simlayer.domains.swe.tools import ALL, SWE_AGENT
from simlayer.domains.swe.workspace import ToolRefusal, Workspace
from simlayer.formats import swe_agent

# Given the tool's name, its arguments, its reply, and that reply as it was logged.
Learning = Callable[[Workspace, str, JsonObject, str, str], None]


class Handler(NamedTuple):
    answer: Callable[[Workspace, JsonObject], str]
    before: Learning | None = None  # what a reply shows of the files as the call met them
    after: Learning | None = None  # and as it left them


def _submit(space: Workspace, _: JsonObject) -> str:
    if space.open:
        space.assume()
    found = "".join(patch.diff(space, change) for change in patch.in_repository(space, patch.changes(space)))
    return f"\n{found}".removesuffix("" if space.style.viewer == "python" else "\n")


def _todos(*_: object) -> str:
    return (
        "Todos have been modified successfully. Ensure that you continue to use the todo list to track your progress. "
        "Please proceed with the current tasks if applicable"
    )


_FILE: Final = file_tools.before, file_tools.after
_VIEW: Final = viewer.before, viewer.after
HANDLERS: Final = {
    "Read": Handler(file_tools.read, *_FILE),
    "Write": Handler(file_tools.write, *_FILE),
    "Edit": Handler(file_tools.edit, *_FILE),
    "MultiEdit": Handler(file_tools.multi_edit, *_FILE),
    "Glob": Handler(search_tools.glob),
    "Grep": Handler(search_tools.grep, after=search_tools.after),
    "TodoWrite": Handler(_todos),
    "open": Handler(viewer.open_file, *_VIEW),
    "create": Handler(viewer.create, *_VIEW),
    "goto": Handler(viewer.goto, *_VIEW),
    "scroll_up": Handler(lambda space, _: viewer.scroll(space, -1), *_VIEW),
    "scroll_down": Handler(lambda space, _: viewer.scroll(space, 1), *_VIEW),
    "set_cursors": Handler(viewer.set_cursors, *_VIEW),
    "edit": Handler(viewer_edits.edit, *_VIEW),
    "insert": Handler(viewer_edits.insert, *_VIEW),
    "find_file": Handler(viewer_search.find_file, after=viewer_search.after),
    "search_dir": Handler(viewer_search.search_dir, after=viewer_search.after),
    "search_file": Handler(viewer_search.search_file, after=viewer_search.after),
    "submit": Handler(_submit),
    "str_replace_editor": Handler(editor.run, editor.before, editor.after),
}
_SIGNATURES: Final = {name: Signature(tool) for name, tool in ALL.items()}
_VIEWER: Final = {tool["name"] for tool in SWE_AGENT} - {"str_replace_editor"}


def normalize(action: Action) -> Action:
    """SWE-agent's commands are functions of its shell, so `bash` may be given one. Nulls are left out."""
    given = {name: value for name, value in action.arguments.items() if value is not None}
    if action.tool == "bash" and isinstance(command := given.get("command"), str):
        if (parsed := swe_agent.parse_action(command)).tool != "bash":
            return parsed
    return Action(
        action.tool, {name: int(v) if type(v) is float and v.is_integer() else v for name, v in given.items()}
    )


def argument_problem(action: Action) -> str | None:
    """Why the arguments are not the ones known here. A world may declare a tool of the same name otherwise."""
    return _SIGNATURES[action.tool].inputs.problem(action.arguments)


def writes(action: Action) -> bool:
    return "annotations" not in ALL[action.tool] and action.arguments.get("command") != "view"


def subject_file(space: Workspace, action: Action) -> str | None:
    """The one file that a call is about."""
    names = ("file_path", "filename", "file") + ("path",) * (action.tool not in ("Glob", "Grep"))
    if given := next((action.arguments[name] for name in names if name in action.arguments), None):
        return space.locate(str(given))
    views = HANDLERS[action.tool][1:] == _VIEW or action.tool == "search_file"
    return space.note("view", "path") if views else None


def perform(space: Workspace, action: Action) -> Observation:
    """Raises `Unknown`. A call that is refused changes nothing."""
    start = space.state
    try:
        text, failed = HANDLERS[action.tool].answer(space, action.arguments), False
    except ToolRefusal as refusal:
        space.state, text, failed = start, str(refusal), True
    except OSError as error:
        space.state = start
        return os_error_reply(space, action, error.errno or errno.EIO)
    return Observation(_printed(space, action, text), is_error=failed, source="rule", confidence=space.confidence)


def os_error_reply(space: Workspace, action: Action, code: int) -> Observation:
    """The reply to a call that the file system refused."""
    path = subject_file(space, action) or space.cwd
    if action.tool[0].isupper():
        text = file_tools.system_error(code, "write" if code == errno.ENOSPC else "open", path)
    else:
        text = f"Error: {OSError(code, os.strerror(code), path)}"
    return Observation(_printed(space, action, text), is_error=True, source="rule", confidence=space.confidence)


def settle(space: Workspace, action: Action, truth: Observation) -> None:
    """Applies a call whose reply is known, and learns from that reply. `space` must be `forced`."""
    tool, arguments, handler = action.tool, action.arguments, HANDLERS[action.tool]
    text = style.as_read(truth.text)
    if tool in _VIEWER and text.count("\r\n") == text.count("\n"):
        text = text.replace("\r\n", "\n")
    if truth.source != "model":
        shown = style_shown(action, truth.text)
        if shown.get("viewer", space.style.viewer) != space.style.viewer:  # another viewer has other messages
            shown = {"after_edit": None, "after_replace": None} | shown
        for name, value in shown.items():
            if getattr(space.style, name) != value:
                space.keep("style", name, value=value)
    if handler.before:
        handler.before(space, tool, arguments, text, truth.text)
    if truth.is_error or file_tools.refused(text) or swe_agent.is_refusal_text(text):
        return
    carry_out(space, action)
    if handler.after:
        handler.after(space, tool, arguments, text, truth.text)


def carry_out(space: Workspace, action: Action) -> bool:
    """Makes the changes of a call that succeeded, and returns whether they are known, even if its reply is not."""
    path = subject_file(space, action)
    before = path and space.held(path)
    try:
        followed = not perform(space, action).is_error
    except Unknown:
        followed = before != (path and space.held(path))
    if lost := not followed and writes(action) and path:
        space.forget(lost, action.key)
    return not lost


def style_shown(action: Action, text: str) -> JsonObject:
    if action.tool in HANDLERS and HANDLERS[action.tool][1:] == _VIEW:
        return style.of_viewer(action.tool, action.arguments, text)
    return style.of_file_tool(action.tool, style.as_read(text))


def _printed(space: Workspace, action: Action, text: str) -> str:
    if action.tool not in _VIEWER:
        return text
    text += "" if space.style.viewer == "python" else "\n"
    return re.sub(r"(?<!\r)\n", "\r\n", text) if space.style.crlf else text
