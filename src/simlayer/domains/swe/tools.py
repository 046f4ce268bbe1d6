"""The tools of coding agents. A world that declares none gets `USUAL`; it can have any of `ALL` by declaring it."""

from typing import Final

from simlayer.core.jsontext import JsonObject
from simlayer.core.records import Tool
from simlayer.domains.terminal.tools import BASH

_TEXT: Final = {"type": "string"}
_NUMBER: Final = {"type": "integer"}
_FLAG: Final = {"type": "boolean"}
_CHANGE: Final = {"old_string": _TEXT, "new_string": _TEXT}


def _object(required: JsonObject, optional: JsonObject | None = None) -> JsonObject:
    return {"type": "object", "properties": required | (optional or {}), "required": list(required)}


def _tool(
    name: str, description: str, required: JsonObject, optional: JsonObject | None = None, reads: bool = False
) -> Tool:
    tool = {"name": name, "description": description, "inputSchema": _object(required, optional)}
    return tool | ({"annotations": {"readOnlyHint": True}} if reads else {})


CLAUDE_CODE: Final = (
    _tool("Bash", "Run a command in bash.", {"command": _TEXT}, {"description": _TEXT, "timeout": {"type": "number"}}),
    _tool(
        "Read",
        "Show a file with line numbers: up to `limit` lines, from line `offset`.",
        {"file_path": _TEXT},
        {"offset": _NUMBER, "limit": _NUMBER},
        reads=True,
    ),
    _tool("Write", "Create a file, or replace all of it.", {"file_path": _TEXT, "content": _TEXT}),
    _tool(
        "Edit",
        "Replace exact text in a file. It must occur once, unless `replace_all` is set.",
        {"file_path": _TEXT} | _CHANGE,
        {"replace_all": _FLAG},
    ),
    _tool("Glob", "List the files whose paths fit a glob.", {"pattern": _TEXT}, {"path": _TEXT}, reads=True),
    _tool(
        "Grep",
        "Search files for a regular expression. By default it lists the files that match.",
        {"pattern": _TEXT},
        dict.fromkeys(("path", "glob", "type"), _TEXT)
        | {"output_mode": {"enum": ["files_with_matches", "content", "count"]}}
        | dict.fromkeys(("-i", "-n", "multiline"), _FLAG)
        | dict.fromkeys(("-A", "-B", "-C", "context", "head_limit", "offset"), _NUMBER),
        reads=True,
    ),
    _tool(
        "MultiEdit",
        "Make several edits of one file in order: all of them, or none.",
        {"file_path": _TEXT, "edits": {"type": "array", "items": _object(_CHANGE, {"replace_all": _FLAG})}},
    ),
    _tool("TodoWrite", "Replace the list of things to do.", {"todos": {"type": "array"}}, reads=True),
)

SWE_AGENT: Final = (
    BASH,
    _tool(
        "open",
        "Open a file in the viewer, at a line or at the top.",
        {"path": _TEXT},
        {"line_number": _NUMBER},
        reads=True,
    ),
    _tool("goto", "Move the window to a line.", {"line_number": _NUMBER}, reads=True),
    _tool("scroll_up", "Move the window up.", {}, reads=True),
    _tool("scroll_down", "Move the window down.", {}, reads=True),
    _tool("create", "Create a file and open it.", {"filename": _TEXT}),
    _tool(
        "edit",
        "Change the open file: put `replacement_text` in place of the lines from `start_line` to `end_line`, or "
        "`replace` in place of `search` in the window.",
        {},
        dict.fromkeys(("replacement_text", "search", "replace"), _TEXT)
        | {"start_line": _NUMBER, "end_line": _NUMBER, "replace-all": _FLAG},
    ),
    _tool("insert", "Add text to the open file, after `line` or at the end.", {"text": _TEXT}, {"line": _NUMBER}),
    _tool(
        "set_cursors",
        "Choose the lines that `edit` replaces.",
        {"start_line": _NUMBER, "end_line": _NUMBER},
        reads=True,
    ),
    _tool("find_file", "Find files by name or wildcard.", {"file_name": _TEXT}, {"dir": _TEXT}, reads=True),
    _tool("search_dir", "Count a term's matches in each file.", {"search_term": _TEXT}, {"dir": _TEXT}, reads=True),
    _tool("search_file", "Show the lines that match a term.", {"search_term": _TEXT}, {"file": _TEXT}, reads=True),
    _tool("submit", "Finish, and show the patch.", {}, reads=True),
    _tool(
        "str_replace_editor",
        "View, create or edit the file at an absolute path.",
        {"command": {"enum": ["view", "create", "str_replace", "insert", "undo_edit"]}, "path": _TEXT},
        dict.fromkeys(("file_text", "old_str", "new_str"), _TEXT)
        | {"insert_line": _NUMBER, "view_range": {"type": "array", "items": _NUMBER}},
    ),
)

_OPENHANDS: Final = (_tool("execute_bash", "Run a command in bash.", {"command": _TEXT}),)

ALL: Final = {tool["name"]: tool for tool in (*CLAUDE_CODE, *SWE_AGENT, *_OPENHANDS)}
USUAL: Final = (*CLAUDE_CODE, *SWE_AGENT)
SHELLS: Final = ("Bash", "bash", "execute_bash")
