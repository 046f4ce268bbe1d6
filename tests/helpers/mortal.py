"""Work for pools that can kill its own worker. It is a module, so that a new process can import it."""

import os
import signal
from pathlib import Path

from simlayer import InputError


def square(folder, number):
    """Dies the first time that it gets a multiple of five."""
    if number % 5 == 0 and not (mark := Path(folder, str(number))).exists():
        mark.touch()
        die()
    return number * number


def die():
    os.kill(os.getpid(), signal.SIGKILL)


def refuse():
    raise InputError("not this one")
