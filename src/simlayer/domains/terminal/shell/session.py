"""All that the programs of one command share: the disk, the limits on their work, and what they could not do."""

import math
from collections.abc import Collection, Mapping
from random import Random
from typing import Final

from simlayer.domains.terminal.files.tree import join, split
from simlayer.domains.terminal.shell import programs
from simlayer.domains.terminal.shell.disk import LARGEST_FILE, Disk
from simlayer.domains.terminal.shell.outcome import CutOff
from simlayer.domains.terminal.shell.text import ENDLESS, to_text
from simlayer.domains.terminal.tools import PATH

PROGRAM_DIRECTORIES: Final = PATH.split(":")

# Work is counted, not timed, so that a command is cut off at the same point on any machine.
_MOST_WORK: Final = 512 << 20  # in bytes read and written

BUILTINS_ON_DISK: Final = ("[", "bash", "echo", "false", "printf", "pwd", "sh", "test", "true")
SHELL_ONLY: Final = frozenset("bg command compgen complete disown fg help history jobs times type umask".split())  # noqa: SIM905


class Session:
    """The shared state of one command line.

    Args:
        disk: The files.
        tools: The names of the simulated programs.
        noise: Seeds all that is random.
        early: By the number of a call, the file to open before it and whether that appends.
    """

    def __init__(self, disk: Disk, tools: Collection[str], noise: str, early: dict[int, tuple[str, bool]]) -> None:
        self._tools = tools
        self.disk = disk
        self.early = early
        self.pipes: dict[str, str] = {}  # process substitutions
        self.unknown: dict[str, None] = {}
        self.skipped: dict[tuple[str, ...], None] = {}  # the words of the programs that were not simulated
        self.sure = True
        self.calls = 0
        self.deadline = math.inf  # that `timeout` has set
        self.repeated = ""  # the line of the last `yes`
        self.noise = noise
        self._draws = self._work = 0

    def random(self) -> Random:
        self.sure = False
        self._draws += 1
        return Random(f"{self.noise} {self._draws}")

    def spend(self, work: int) -> None:
        self._work += work
        if self._work > _MOST_WORK:
            raise CutOff("it ran for too long")

    def cannot(self, what: str) -> None:
        self.unknown[what] = None

    def read(self, path: str) -> str:
        return self.pipes[path] if path in self.pipes else to_text(self.disk.read(path))

    def sample(self, device: str, size: int) -> str:
        """The beginning of a device that has no end."""
        if size > LARGEST_FILE:
            raise CutOff("it wrote too much")
        return to_text(bytes(size) if device == "/dev/zero" else self.random().randbytes(size)) + ENDLESS

    def installed(self, name: str) -> bool:
        present = (name in self._tools and name not in SHELL_ONLY) or name in BUILTINS_ON_DISK or programs.is_real(name)
        return present and name not in self.disk.restrictions.missing

    def not_found(self, name: str) -> None:
        if name in self.disk.restrictions.missing:
            self.disk.struck = self.disk.struck or "missing_command"
        else:
            self.sure = False

    def which(self, name: str, env: Mapping[str, str]) -> str | None:
        """Where a program is. That of one that is not simulated is only assumed."""
        for path in (
            [name] if "/" in name else [join(part or ".", name) for part in env.get("PATH", "/usr/bin").split(":")]
        ):
            directory, base = split(path)
            if directory in PROGRAM_DIRECTORIES and not self.disk.kind(path):
                if directory in ("/usr/bin", "/bin") and self.installed(base):
                    self.sure &= not programs.is_real(base) or base in self._tools
                    return path
            elif (entry := self.disk.lookup(path)) and entry.type == "file" and entry.mode & 0o111:
                return path
        self.not_found(name)
        return None
