"""A virtual bash: `run` takes a state and a command to a reply and the next state, and touches nothing else.

bashkit reads and runs the shell language. Its file system is the state (`bridge`, `view`, `disk`), and the tools that
it starts are in `tools`.
"""

from simlayer.domains.terminal.shell import tools as tools
from simlayer.domains.terminal.shell.command import run, used_bytes
from simlayer.domains.terminal.shell.outcome import Restrictions, ShellResult

__all__ = ["Restrictions", "ShellResult", "run", "used_bytes"]
