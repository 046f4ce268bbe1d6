from pathlib import Path
from typing import Annotated

import typer

from simlayer.cli.options import AsJson, Force
from simlayer.cli.output import print_json, print_table, progress_bar


def import_logs(
    logs: Annotated[
        list[Path], typer.Argument(metavar="LOG...", help="Logs of an agent's tool calls, or folders of them.")
    ],
    output: Annotated[Path, typer.Option("-o", "--output", metavar="EPISODES", help="The file to write.")],
    format: Annotated[
        str | None, typer.Option("--format", metavar="NAME", help="The logs' format, in place of detecting it.")
    ] = None,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Turn other tools' logs into episodes."""
    from simlayer.formats import importer

    with progress_bar() as progress:
        result = importer.import_logs(logs, output, format=format, force=force, progress=progress)
    if as_json:
        print_json(result)
        return
    print(f"Imported {result.steps:,} steps in {result.episodes:,} episodes ({', '.join(result.formats)}) to {output}.")
    if result.skipped:
        print()
        rows = [(item.reason, f"{item.count:,}", item.first) for item in result.skipped]
        print_table(("skipped", "count", "first at"), rows, left=(0, 2))


def register(app: typer.Typer) -> None:
    app.command("import")(import_logs)
