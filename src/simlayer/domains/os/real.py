"""The real thing for the os domain: a Linux program on a private desktop."""

import sys
from functools import partial

from simlayer.core.errors import InputError
from simlayer.domains.gui import tools
from simlayer.domains.gui.real import RealScreen
from simlayer.domains.parts import LaunchOptions


def launch(options: LaunchOptions) -> RealScreen:
    """Starts `command`, in a home folder that is a copy of `directory`."""
    options.only("os", "command", "directory", "sandbox")
    if not options.command:
        raise InputError("the os domain needs the command of a program with a window, such as `-- mousepad`")
    if sys.platform != "linux":
        raise InputError("recording a desktop program needs Linux")
    from simlayer.domains.os.program import Program

    desktop = RealScreen("os", tools.OS, partial(Program, options), options.timeout)
    desktop.sandboxed = options.sandbox
    return desktop
