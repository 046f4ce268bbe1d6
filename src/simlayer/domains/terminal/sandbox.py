"""Where recorded commands run: a private folder that bubblewrap shows as the root of a machine."""

import os
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Final

from simlayer.core.errors import InputError, SimlayerError
from simlayer.core.state import FrozenDict, freeze
from simlayer.domains.terminal import files
from simlayer.domains.terminal.confinement import (
    Confinement,
    find_confinement,
    is_system,
    system_paths,
    usual_files,
    usual_variables,
)
from simlayer.domains.terminal.files.tree import lineage
from simlayer.domains.terminal.project import find_project
from simlayer.domains.terminal.snapshot import PROJECT, copy_directory
from simlayer.domains.terminal.toolchain import Toolchain, toolchain_of
from simlayer.domains.terminal.tools import PATH, home_of, user_of
from simlayer.workers.child_process import ChildProcess

_OPT_OUT: Final = "pass --no-sandbox (sandbox=False) to let commands reach your own files and the network"


class Sandbox:
    """Without `confined` the root is only a folder: commands see its real path, and all else that the user can.

    Attributes:
        borrowed: The paths that are the host's, and so no part of the state.
    """

    def __init__(self, state: FrozenDict, directory: Path | None, confined: bool) -> None:
        """`state` is valid. `directory` is the one that it was read from, if any."""
        self._confined, self._user, self._home = confined, user_of(state), home_of(state)
        given = state.get("files", {})
        if confined and (path := next(filter(is_system, (*given, files.cwd(state), self._home)), None)):
            raise InputError(f"state: {path} lies among the host's programs and devices; move it elsewhere")
        project = directory.expanduser().resolve() if directory else find_project(state)
        self._toolchain = toolchain_of(project, given) if confined else Toolchain()
        system = system_paths(given)
        self.borrowed = system | self._toolchain.mounts.keys()
        self._folder = tempfile.TemporaryDirectory(prefix="simlayer-", ignore_cleanup_errors=True)
        self.root = Path(self._folder.name, "root").resolve()
        try:
            self._fill(state, directory)
            self._confinement = (
                find_confinement(self._user, self._toolchain, system, _OPT_OUT, self._command) if confined else None
            )
        except BaseException:
            self.close()
            raise

    def inside(self, path: str) -> str:
        """A path of the state as commands see it."""
        return path if self._confined else f"{self.root}{path}".rstrip("/")

    def outside(self, text: str) -> str:
        """What commands said, with the paths of the state."""
        if self._confined:
            return self._toolchain.in_state_terms(text)
        return text.replace(f"{self.root}/", "/").replace(str(self.root), "/")

    def start(self, program: Sequence[str], stdin: int, stdout: int, report: int) -> ChildProcess:
        """In a session of its own, so that it cannot type into the user's terminal."""
        # A bash that leads a session makes the terminal on its input that session's own, and then Ctrl-C works.
        leader = ["bash", "--norc", "-c", 'exec "$@"', "bash"] if os.isatty(stdin) else []
        if self._confinement is None:
            env = usual_variables(self._user, self.inside(self._home), os.environ.get("PATH", PATH))
            return ChildProcess(
                [*leader, *program],
                stdin=stdin,
                stdout=stdout,
                stderr=stdout,
                pass_fds=[report],
                env=env,
                cwd=self.root,
            )
        command = [*leader, *self._command(self._confinement), *program]
        return self._confinement.start(command, self._home, stdin, stdout, report)

    def close(self) -> None:
        self._folder.cleanup()

    def _fill(self, state: FrozenDict, directory: Path | None) -> None:
        given = {} if directory else state.get("files", {})
        # Checked as a whole, because a file under one of the state's links would be written to the host.
        whole = files.validate(freeze({"files": usual_files(state, self._toolchain) | given}))
        try:
            files.dump(whole["files"], self.root)
        except OSError as error:
            raise InputError(f"state: a file cannot be made: {self.outside(str(error))}") from None
        if directory:
            mounted = [path.removeprefix(f"{PROJECT}/") for path in self._toolchain.mounts]
            copy_directory(directory, self.root / files.cwd(state)[1:], without=mounted)

    def _command(self, confinement: Confinement, new_owner: int | None = None) -> list[str]:
        if any((self.root / above[1:]).is_symlink() for mount in self.borrowed for above in lineage(mount)):
            raise SimlayerError("a command has put a link in place of a system directory; start a new terminal")
        for folder, subfolders, names in () if new_owner is None else os.walk(self._folder.name):
            for name in (".", *subfolders, *names):
                with suppress(OSError):
                    os.lchown(Path(folder, name), new_owner or 0, new_owner or 0)
        return confinement.command(["--bind", str(self.root), "/"])
