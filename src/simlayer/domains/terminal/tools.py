"""The two ways to act in a terminal: a whole command, or keystrokes."""

from typing import Final

from simlayer.core.jsontext import JsonObject
from simlayer.core.records import Observation, Tool

HOST: Final = "sandbox"
PATH: Final = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
ROWS: Final = 40
COLUMNS: Final = 160

BASH: Final[Tool] = {
    "name": "bash",
    "description": "Run a command in bash and return its output. The directory, variables and functions last.",
    "inputSchema": {"type": "object", "properties": {"command": {"type": "string"}}, "required": ["command"]},
}

_BURST: Final = {
    "keystrokes": {
        "type": ["string", "array"],
        "items": {"type": "string"},
        "description": "Text to type, in which a newline is Enter, or a tmux key name such as C-c, Up or Enter.",
    },
    "duration": {"type": "number", "minimum": 0, "description": "The most seconds to wait afterwards; by default 1."},
}

KEYSTROKES: Final[Tool] = {
    "name": "keystrokes",
    "description": f"Type into a terminal and return its {ROWS}-line screen. Give `keystrokes`, or several `commands`.",
    "inputSchema": {
        "type": "object",
        "properties": _BURST
        | {
            "commands": {"type": "array", "items": {"type": "object", "properties": _BURST, "required": ["keystrokes"]}}
        },
    },
}

TOOLS: Final = (BASH, KEYSTROKES)
# Terminus, whose logs can be imported, has this name for `keystrokes`, and shows only what is new on the screen.
TERMINUS: Final = "bash_command"
HANDLED: Final = frozenset((BASH["name"], KEYSTROKES["name"], TERMINUS))

BAD_ARGUMENTS: Final = Observation(
    "Error: give bash a `command`, and a terminal `keystrokes` or a list of `commands`", is_error=True, source="rule"
)


def user_of(state: JsonObject) -> str:
    return str(state.get("env", {}).get("USER", "root"))


def home_of(state: JsonObject) -> str:
    return str(state.get("env", {}).get("HOME", "/root"))


def prompt_of(state: JsonObject) -> str:
    """Debian's prompt, with `{cwd}` for the directory."""
    return f"{user_of(state)}@{HOST}:{{cwd}}{'#' if user_of(state) == 'root' else '$'} "
