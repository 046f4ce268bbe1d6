"""Command lines for bubblewrap, which runs a program in Linux namespaces of its own."""

import shutil
from collections.abc import Iterable

from simlayer.core.errors import InputError


def command(*options: str, remedy: str) -> list[str]:
    """The start of a command line. The program gets no network and no privileges, and sees no other process.

    Args:
        *options: Further options of `bwrap`. The program sees only the files that they give it.
        remedy: What the user can do besides installing bubblewrap, such as "pass --no-sandbox".

    Raises:
        InputError: bubblewrap is not installed.
    """
    if (program := shutil.which("bwrap")) is None:
        raise InputError(f"the sandbox needs bubblewrap (Linux only), and `bwrap` is not here; install it, or {remedy}")
    return [program, "--unshare-net", "--unshare-pid", "--cap-drop", "ALL", *options]


def read_only(paths: Iterable[str]) -> list[str]:
    """The options that show those of the host's `paths` that exist, each in its own place."""
    return [word for path in paths for word in ("--ro-bind-try", path, path)]


def refusal(reason: str, remedy: str) -> InputError:
    """The error for a bubblewrap that is installed and does not work. `reason` is what it printed."""
    reason = " ".join(reason.split())
    return InputError(f"bubblewrap cannot make a sandbox here ({reason}); allow user namespaces, or {remedy}")
