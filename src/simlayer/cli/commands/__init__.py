"""A module for each command or group of commands. Importing one adds it to `app`."""

import typer

from simlayer.cli.help import GroupedCommands

app = typer.Typer(
    cls=GroupedCommands,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    no_args_is_help=True,
)
