"""The command line. A command parses, calls one library function, and prints.

Command modules import the library inside their functions, so that `--help` stays quick.
"""

import logging
import os
import pkgutil
import sys
from importlib import import_module
from typing import Annotated

import typer

from simlayer.cli import commands
from simlayer.cli.commands import app
from simlayer.core.errors import InputError, SimlayerError
from simlayer.storage.signals import stopping_cleanly

__all__ = ["app", "main"]

for _module in pkgutil.iter_modules(commands.__path__):
    import_module(f"{commands.__name__}.{_module.name}")


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"simlayer {version('simlayer')}")
        raise typer.Exit


@app.callback()
def simlayer(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Record an agent's environment, learn to predict it, and stand in for it. Start with `simlayer demo`."""


def main() -> None:
    """Exit 0 is success, 1 a failed check, 2 bad usage or input, and 3 a failure of the simulator."""
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("simlayer: warning: %(message)s"))
    logging.getLogger("simlayer").addHandler(handler)
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with stopping_cleanly():
            app(prog_name="simlayer")
    except SimlayerError as error:
        print(f"simlayer: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 3)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except Exception:
        # A bug of ours. Python's own exit status for it, 1, would read as a failed check.
        logging.getLogger("simlayer").exception("an internal error stopped the command")
        sys.exit(3)
