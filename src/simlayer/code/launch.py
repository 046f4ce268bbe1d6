"""Chooses where `tools.py` runs."""

from simlayer.code.in_process import InProcessRunner
from simlayer.code.runner import Runner
from simlayer.core.errors import InputError


def open_runner(source: bytes, file: str, *, allow_code: bool) -> Runner:
    """Load the file. Only with `allow_code` does it run with the user's rights. Raises `InputError`."""
    if not allow_code:
        raise InputError(f"{file}: there is no sandbox to run it in; if you trust it, pass --allow-code")
    return InProcessRunner(source, file)
