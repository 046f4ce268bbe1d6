"""A command's output as each agent's shell tool gives it, and back."""

import re
from typing import Final

from msgspec.structs import replace

from simlayer.core.records import Observation
from simlayer.domains.swe.style import Style, as_read
from simlayer.domains.swe.workspace import Workspace
from simlayer.domains.terminal.commands import outline

_SILENCE: Final = "(Bash completed with no output)"
_EXIT: Final = re.compile(r"Exit code (\d{1,3})(?:\n|\Z)")
_RESET: Final = "Shell cwd was reset to "
_ANSWERS_WITH_1: Final = ("grep", "rg", "diff", "test", "[", "find")  # for Claude Code this status is no failure


def trims(tool: str, style: Style) -> bool:
    """Whether this tool drops the newline at the end of the output."""
    return tool != "bash" or style.viewer == "python"


def directory_to_return_to(tool: str, space: Workspace) -> str | None:
    """The project's directory, if the shell has left it and this tool brings it back."""
    inside = f"{space.cwd}/".startswith(f"{space.root.rstrip('/')}/")
    return None if tool != "Bash" or inside or space.note("assumed") else space.root


def format_output(
    tool: str, style: Style, command: str, reply: Observation, status: int, reset_to: str | None
) -> Observation:
    """A reply of the shell in the wording of `tool`. `reset_to` is the directory that the tool went back to."""
    if tool != "Bash":
        text = reply.text.removesuffix("\n") if trims(tool, style) else reply.text
        return replace(reply, text=re.sub(r"(?<!\r)\n", "\r\n", text) if style.crlf else text)
    last = outline(command).simples[-1:]
    failed = reply.is_error and not (status == 1 and last and last[0].program in _ANSWERS_WITH_1)
    text = re.sub(r"\A(?:[ \t]*\n)+", "", re.sub(r"(?m)^bash: line ", "/bin/bash: line ", reply.text)).rstrip()
    rows = [f"Exit code {status or 1}" if failed else "", text, f"{_RESET}{reset_to}" if reset_to else ""]
    return replace(reply, text="\n".join(filter(None, rows)) or _SILENCE, is_error=failed)


def parse_output(tool: str, style: Style, reply: Observation) -> tuple[Observation, int]:
    """The output as nearly as it can be told, and the exit status."""
    text, status = as_read(reply.text), int(reply.is_error)
    if (code := _EXIT.match(text)) and (reply.is_error or tool == "Bash"):
        text, status = text[code.end() :], int(code[1])
    elif text == _SILENCE:
        text = ""
    text = re.sub(rf"\n*^{_RESET}.*\Z", "", text, flags=re.MULTILINE)
    text = text.replace("\r\n", "\n") if style.crlf else text
    ending = "\n" if text and not text.endswith("\n") and (trims(tool, style) or code) else ""
    return replace(reply, text=text + ending, is_error=status != 0), status
