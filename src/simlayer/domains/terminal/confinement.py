"""The machine that real commands see, in the recorder and under `--execute`.

It has the host's programs and the project's toolchain, read-only, and no network.
"""

import os
import subprocess
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Final

from msgspec import Struct

from simlayer.core.errors import InputError
from simlayer.core.jsontext import JsonObject
from simlayer.core.state import FrozenDict
from simlayer.domains.terminal import files
from simlayer.domains.terminal.toolchain import Toolchain
from simlayer.domains.terminal.tools import HOST, home_of, user_of
from simlayer.workers import bubblewrap
from simlayer.workers.child_process import ChildProcess

_PROGRAMS: Final = ("/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32")
# The rest of the host's /etc stays out of sight: it may hold credentials.
_SETTINGS: Final = ("/etc/alternatives", "/etc/ld.so.cache", "/etc/os-release", "/etc/terminfo")
_NOBODY: Final = 65534
_STAGE: Final = "/sys"  # a folder that every Linux has, and that no sandbox needs


def system_paths(given: Collection[str] = ()) -> set[str]:
    """What is the host's in a sandbox, unless the state has `given` that very path."""
    # Many images keep their project in /usr/src, so that is the sandbox's own.
    usr = (str(path) for path in Path("/usr").iterdir() if path.name != "src")
    return {*usr, *_PROGRAMS, *_SETTINGS, "/proc", "/dev"}.difference(given)


def is_system(path: str) -> bool:
    """Whether a file at this path would lie among the host's programs or devices."""
    return "/".join(path.split("/")[:2]) in ("/usr", *_PROGRAMS, "/proc", "/dev") and not path.startswith("/usr/src")


def usual_files(state: FrozenDict, toolchain: Toolchain) -> JsonObject:
    """What a machine has beside the state's files. Raises `InputError`."""
    user, home = user_of(state), home_of(state)
    accounts = {"root": (0, "/root"), user: (0 if user == "root" else 1000, home)}
    usual: JsonObject = {
        "/etc/passwd": "".join(f"{n}:x:{i}:{i}:{n}:{folder}:/bin/bash\n" for n, (i, folder) in accounts.items()),
        "/etc/group": "".join(f"{name}:x:{number}:\n" for name, (number, _) in accounts.items()),
        "/etc/hosts": f"127.0.0.1 localhost {HOST}\n",
    }
    bare = FrozenDict({**state, "cwd": "/"})
    folders = ("/usr", *(path for path in ("/tmp", home, files.cwd(state)) if not is_system(path)))
    usual |= {path: {"type": "dir"} for path in folders if not files.lookup(bare, path)}
    if clash := next(filter(is_system, toolchain.links), None):
        raise InputError(f"{clash} lies among the programs that the sandbox borrows; keep the project elsewhere")
    return usual | {path: {"target": to} for path, to in toolchain.links.items() if not files.lookup(bare, path)}


class Confinement(Struct, frozen=True):
    """How to start a program in the sandbox. Get one from `find_confinement`.

    Attributes:
        user: Who the program is inside.
        as_nobody: Whether the host's root hands the program to an account that owns nothing.
    """

    user: str
    toolchain: Toolchain
    system: Collection[str]
    remedy: str
    as_nobody: bool

    def command(self, root: Sequence[str], *options: str, overrides_modes: bool = True) -> list[str]:
        """The start of a command line. `root` are the options of `bwrap` that make `/`, and `options` come last."""
        uid = "0" if self.user == "root" else "1000"
        words = bubblewrap.command("--unshare-all", "--unshare-user", "--uid", uid, "--gid", uid, remedy=self.remedy)
        words += ["--hostname", HOST, *(("--cap-add", "CAP_DAC_OVERRIDE") if uid == "0" and overrides_modes else ())]
        words += [*root, "--proc", "/proc", "--dev", "/dev", "--chdir", "/"]
        words += bubblewrap.read_only(sorted(set(self.system) - {"/proc", "/dev"}))
        staging = [words[0], "--dev-bind", "/", "/", "--tmpfs", _STAGE]
        for number, (path, source) in enumerate(sorted(self.toolchain.mounts.items())):
            staging += ["--ro-bind", source, f"{_STAGE}/{number}"]
            words += ["--ro-bind", f"{_STAGE}/{number}" if self._is_staged else source, path]
        staging += ["setpriv", f"--reuid={_NOBODY}", f"--regid={_NOBODY}", "--clear-groups"]
        return [*(staging if self._is_staged else ()), *words, *options]

    @property
    def process_options(self) -> dict[str, Any]:
        """For `subprocess.Popen`."""
        return {"user": _NOBODY, "group": _NOBODY, "extra_groups": []} if self.as_nobody and not self._is_staged else {}

    @property
    def _is_staged(self) -> bool:
        """That account cannot enter root's folders, so an outer `bwrap` first shows the toolchain where it can."""
        return self.as_nobody and bool(self.toolchain.mounts)

    def start(self, command: Sequence[str], home: str, stdin: int, stdout: int, *others: int) -> ChildProcess:
        """`command` has the words of `self.command`. It gets none of the user's variables, and the `others` files."""
        if self.as_nobody:  # or it could not open /dev/stdout
            os.fchown(stdout, _NOBODY, _NOBODY)
        variables = usual_variables(self.user, home, self.toolchain.path)
        streams = {"stdin": stdin, "stdout": stdout, "stderr": stdout, "pass_fds": others}
        return ChildProcess(command, env=variables, cwd="/", **streams, **self.process_options)  # type: ignore[arg-type]


def usual_variables(user: str, home: str, path: str) -> dict[str, str]:
    return {"HOME": home, "USER": user, "PATH": path, "LANG": "C.UTF-8", "TZ": "UTC"}


def find_confinement(
    user: str,
    toolchain: Toolchain,
    system: Collection[str],
    remedy: str,
    trial: Callable[[Confinement, int | None], list[str]],
) -> Confinement:
    """The safest that works here. `trial` gives its command line, after handing any files to the owner that it gets.

    Raises:
        InputError: bubblewrap is missing, or cannot make a sandbox.
    """
    # The host's root owns /dev/null and the like, and could change their modes even from in here.
    for owner in (_NOBODY, 0) if os.geteuid() == 0 else (None,):
        confinement, reason = Confinement(user, toolchain, system, remedy, as_nobody=bool(owner)), "no permission"
        with suppress(OSError):
            words, options = [*trial(confinement, owner), "true"], confinement.process_options
            done = subprocess.run(words, capture_output=True, check=False, env={"PATH": toolchain.path}, **options)
            if done.returncode == 0:
                return confinement
            reason = done.stderr.decode(errors="replace")
    raise bubblewrap.refusal(reason, remedy)
