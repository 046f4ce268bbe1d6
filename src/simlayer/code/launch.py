"""Chooses where `tools.py` runs."""

from simlayer.code.in_process import InProcessRunner
from simlayer.code.runner import Runner
from simlayer.code.sandbox.runner import SandboxedRunner


def open_runner(source: bytes, file: str, *, allow_code: bool) -> Runner:
    """Load the file. Only with `allow_code` does it run with the user's rights. Raises `InputError`."""
    return InProcessRunner(source, file) if allow_code is True else SandboxedRunner(source, file)
