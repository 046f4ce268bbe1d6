"""The list of commands in `simlayer --help`: grouped by goal, each with the whole first sentence of its help."""

from typing import Any, Final

from typer.core import TyperGroup

GROUPS: Final = {
    "Start here": ("demo", "new", "play"),
    "Collect episodes": ("record", "import", "explore"),
    "Build and check a world": ("learn", "check", "score", "calibrate", "audit", "shadow", "shadow-report", "schema"),
    "Use a world": ("serve", "test", "incident", "view", "patch"),
    "Make tasks, train and benchmark": ("invent", "export", "train", "bench"),
}


class GroupedCommands(TyperGroup):
    """The top-level command. Its help lists the others under the headings of `GROUPS`."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        _set_summaries(self)

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, self.commands))
        for heading, names in GROUPS.items():
            with formatter.section(heading):
                formatter.write_dl([(name.ljust(width), self.commands[name].short_help) for name in names])


def _set_summaries(group: TyperGroup) -> None:
    """Typer cuts a summary off at the end of the line unless it is given as `short_help`, which it wraps."""
    for command in group.commands.values():
        command.short_help = " ".join((command.help or "").split()).partition(". ")[0].removesuffix(".") + "."
        if isinstance(command, TyperGroup):
            _set_summaries(command)
