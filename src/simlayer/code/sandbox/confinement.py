"""What sandboxed code can see and use: this Python's standard library, a scratch folder, and nothing of the user's."""

import os
import platform
import subprocess
import sys
import sysconfig
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Final

from simlayer.code.sandbox import seccomp
from simlayer.core.errors import InputError
from simlayer.workers import bubblewrap

MB: Final = 1 << 20
SECONDS: Final = 10.0  # for each call, and for loading the file
MEMORY: Final = 1024 * MB
SCRATCH: Final = 64 * MB
PRINTED: Final = 1 * MB  # in each call
RESULT: Final = 16 * MB  # a call's reply and its changes to the state
OPEN_FILES: Final = 64

REMEDY: Final = "pass --allow-code (allow_code=True) if you trust this world's tools.py with your own rights"

_SYSTEM: Final = ("/usr/lib", "/usr/lib64", "/lib", "/lib64", "/etc/ld.so.cache", "/nix/store")
_PACKAGES: Final = ("simlayer", "msgspec", "rpds")  # what runs the code
_PACKAGES_AT: Final = "/packages"
_VARIABLES: Final = {"HOME": "/tmp", "LC_ALL": "C.UTF-8", "TZ": "UTC", "PYTHONUTF8": "1"}


def python(filter_descriptor: int) -> tuple[list[str], dict[str, str]]:
    """The command line and the variables that start Python in the sandbox.

    Args:
        filter_descriptor: A file descriptor from which bubblewrap can read `system_call_filter()`.

    Raises:
        InputError: There is no bubblewrap.
    """
    words = bubblewrap.command("--unshare-all", "--unshare-user", "--uid", "1000", "--gid", "1000", remedy=REMEDY)
    # The scratch folder comes first, since an interpreter may lie below /tmp.
    words += [*_scratch(words[0]), *_python_files(), "--remount-ro", "/", "--chdir", "/tmp", "--hostname", "sandbox"]
    words += ["--seccomp", str(filter_descriptor), "--", _interpreter(), "-S", "-B"]
    places = {"PYTHONPATH": _PACKAGES_AT, "PYTHONHOME": f"{sys.base_prefix}:{sys.base_exec_prefix}"}
    return words, _VARIABLES | places


def system_call_filter() -> bytes:
    """Raises `InputError` on a machine for which there is none."""
    if sys.platform != "linux" or platform.machine() not in seccomp.MACHINES:
        raise InputError(f"the sandbox needs Linux on {' or '.join(seccomp.MACHINES)}; use that, or {REMEDY}")
    return seccomp.program(platform.machine())


def _interpreter() -> str:
    """The one from which a virtual environment was made."""
    return os.path.realpath(getattr(sys, "_base_executable", sys.executable))


@cache
def _scratch(bwrap: str) -> list[str]:
    """A bubblewrap before 0.7 cannot limit a folder's size, so there the folder is read-only."""
    usage = subprocess.run([bwrap, "--help"], capture_output=True, stdin=subprocess.DEVNULL, check=False).stdout
    return ["--size", str(SCRATCH), "--tmpfs", "/tmp"] if b"--size" in usage else ["--dir", "/tmp"]


def _python_files() -> list[str]:
    """Python's files, one by one: its prefix may be the user's home, and a package's parent the user's project."""
    base = {"base": sys.base_prefix, "platbase": sys.base_exec_prefix}
    standard = sorted({sysconfig.get_path(name, vars=base) for name in ("stdlib", "platstdlib")})
    own_libraries = Path(sys.base_prefix, "lib")
    libraries = [] if str(own_libraries) in _SYSTEM else sorted(own_libraries.glob("lib*.so*"))
    time_zones = filter(None, (sysconfig.get_config_var("TZPATH") or "").split(os.pathsep))
    words = bubblewrap.read_only([*_SYSTEM, _interpreter(), *standard, *map(str, libraries), *time_zones])
    for installed in (*(f"{folder}/site-packages" for folder in standard), "/usr/lib/python3/dist-packages"):
        if Path(installed).is_dir() and not Path(installed).is_symlink():
            words += ["--tmpfs", installed, "--remount-ro", installed]
    for name in _PACKAGES:
        spec = find_spec(name)
        assert spec is not None and spec.origin is not None
        words += ["--ro-bind", str(Path(spec.origin).parent), f"{_PACKAGES_AT}/{name}"]
    # There is no /proc, but the loader finds a relocatable Python's libraries through this link.
    return [*words, "--symlink", _interpreter(), "/proc/self/exe"]
