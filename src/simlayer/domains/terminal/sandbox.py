"""Where real commands run: a private folder that bubblewrap shows as the root of a machine with no network."""

import os
import subprocess
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Final

from simlayer.core.errors import InputError, SimlayerError
from simlayer.core.state import FrozenDict, freeze
from simlayer.domains.terminal import files
from simlayer.domains.terminal.files.tree import lineage
from simlayer.domains.terminal.snapshot import copy_directory
from simlayer.domains.terminal.tools import HOST, PATH, home_of, user_of
from simlayer.workers import bubblewrap
from simlayer.workers.child_process import ChildProcess

_PROGRAMS: Final = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32")
# The rest of the host's /etc stays out of sight: it may hold credentials.
_SETTINGS: Final = ("/etc/alternatives", "/etc/ld.so.cache", "/etc/os-release", "/etc/terminfo")
_NOBODY: Final = 65534
_OPT_OUT: Final = "pass --no-sandbox (sandbox=False) to let commands reach your own files and the network"


class Sandbox:
    """Without `confined` the root is only a folder: commands see its real path, and all else that the user can."""

    def __init__(self, state: FrozenDict, directory: Path | None, confined: bool) -> None:
        """`state` is valid. `directory` is the one that it was read from, if any."""
        self._confined, self._user, self._home = confined, user_of(state), home_of(state)
        self._given = set(state.get("files", ()))
        self._owner: dict[str, Any] = {}
        for path in (*self._given, files.cwd(state), self._home) if confined else ():
            if "/".join(path.split("/")[:2]) in (*_PROGRAMS, "/proc", "/dev") and not path.startswith("/usr/src"):
                raise InputError(f"state: {path} lies among the host's programs and devices; move it elsewhere")
        self._folder = tempfile.TemporaryDirectory(prefix="simlayer-", ignore_cleanup_errors=True)
        self.root = Path(self._folder.name, "root").resolve()
        try:
            self._fill(state, directory)
            self._prefix = self._bubblewrap() if confined else []
        except BaseException:
            self.close()
            raise

    @property
    def borrowed(self) -> set[str]:
        """The paths that are the host's, and so no part of the state."""
        return {*self._programs(), *_SETTINGS, "/proc", "/dev"} - self._given

    def inside(self, path: str) -> str:
        """A path of the state as commands see it."""
        return path if self._confined else f"{self.root}{path}".rstrip("/")

    def outside(self, text: str) -> str:
        """What commands said, with the paths of the state."""
        return text if self._confined else text.replace(f"{self.root}/", "/").replace(str(self.root), "/")

    def start(self, program: Sequence[str], stdin: int, stdout: int, report: int) -> ChildProcess:
        """In a session of its own, so that it cannot type into the user's terminal."""
        path = PATH if self._confined else os.environ.get("PATH", PATH)
        variables = {"HOME": self.inside(self._home), "USER": self._user, "PATH": path, "LANG": "C.UTF-8", "TZ": "UTC"}
        mounts = self.borrowed if self._confined else ()
        if any((self.root / above[1:]).is_symlink() for mount in mounts for above in lineage(mount)):
            raise SimlayerError("a command has put a link in place of a system directory; start a new terminal")
        if self._owner:  # or it could not open /dev/stdout
            os.fchown(stdout, _NOBODY, _NOBODY)
        # A bash that leads a session makes the terminal on its input that session's own, and then Ctrl-C works.
        leader = ["bash", "--norc", "-c", 'exec "$@"', "bash"] if os.isatty(stdin) else []
        return ChildProcess(
            [*leader, *self._prefix, *program],
            stdin=stdin,
            stdout=stdout,
            stderr=stdout,
            pass_fds=[report],
            env=variables,
            cwd=self.root,
            **self._owner,
        )

    def close(self) -> None:
        self._folder.cleanup()

    def _fill(self, state: FrozenDict, directory: Path | None) -> None:
        uid = 0 if self._user == "root" else 1000
        accounts = {"root": (0, "/root"), self._user: (uid, self._home)}
        usual = {
            "/etc/passwd": "".join(f"{n}:x:{i}:{i}:{n}:{home}:/bin/bash\n" for n, (i, home) in accounts.items()),
            "/etc/group": "".join(f"{name}:x:{number}:\n" for name, (number, _) in accounts.items()),
            "/etc/hosts": f"127.0.0.1 localhost {HOST}\n",
        }
        bare, folders = FrozenDict({**state, "cwd": "/"}), ("/tmp", "/usr", self._home, files.cwd(state))
        implied = {path: {"type": "dir"} for path in folders if not files.lookup(bare, path)}
        # Checked as a whole, because a file under one of the state's links would be written to the host.
        whole = files.validate(freeze({"files": usual | implied | ({} if directory else state.get("files", {}))}))
        try:
            files.dump(whole["files"], self.root)
        except OSError as error:
            raise InputError(f"state: a file cannot be made: {self.outside(str(error))}") from None
        if directory:
            copy_directory(directory, self.root / files.cwd(state)[1:])

    def _programs(self) -> list[str]:
        # Many images keep their project in /usr/src, so that is the sandbox's own.
        return [*(str(path) for path in sorted(Path("/usr").iterdir()) if path.name != "src"), *_PROGRAMS[1:]]

    def _bubblewrap(self) -> list[str]:
        uid = "0" if self._user == "root" else "1000"
        words = bubblewrap.command("--unshare-all", "--unshare-user", "--uid", uid, "--gid", uid, remedy=_OPT_OUT)
        words += ["--hostname", HOST, *(("--cap-add", "CAP_DAC_OVERRIDE") if uid == "0" else ())]
        words += ["--bind", str(self.root), "/", "--proc", "/proc", "--dev", "/dev", "--chdir", "/"]
        words += bubblewrap.read_only(sorted(self.borrowed - {"/proc", "/dev"}))
        # The host's root owns /dev/null and the like, and could change their modes even from in here.
        for owner in (_NOBODY, 0) if os.geteuid() == 0 else (None,):
            if owner is not None:
                with suppress(OSError):
                    self._give_to(owner)
            try:
                trial = subprocess.run([*words, "true"], capture_output=True, check=False, env={}, **self._owner)
            except OSError as error:
                reason = str(error)
                continue
            if trial.returncode == 0:
                return words
            reason = trial.stderr.decode(errors="replace")
        raise bubblewrap.refusal(reason, _OPT_OUT)

    def _give_to(self, owner: int) -> None:
        self._owner = {"user": owner, "group": owner, "extra_groups": []} if owner else {}
        for folder, subfolders, names in os.walk(self._folder.name):
            for name in (".", *subfolders, *names):
                os.lchown(Path(folder, name), owner, owner)
