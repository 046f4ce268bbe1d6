import os
from pathlib import Path
from typing import Annotated

import typer

from simlayer.cli.commands import app
from simlayer.cli.options import AsJson, Force, Redact, RedactEnv, option
from simlayer.cli.output import print_json, print_table, progress_bar
from simlayer.core.phrasing import counted


@app.command("import")
def import_logs(
    logs: Annotated[
        list[Path],
        typer.Argument(metavar="LOG...", help="Logs of an agent's tool calls, folders of them, or - for stdin."),
    ],
    output: Annotated[Path, option("EPISODES", "The file to write.", "-o", "--output")],
    format: Annotated[str | None, option("NAME", "The logs' format, in place of detecting it.", "--format")] = None,
    domain: Annotated[str | None, option("NAME", "The episodes' domain, in place of guessing it.", "--domain")] = None,
    redact: Redact = None,
    redact_env: RedactEnv = None,
    no_redact: Annotated[bool, typer.Option("--no-redact", help="Do not look for secrets.")] = False,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Turn other tools' logs into episodes."""
    from simlayer.core.redaction import redactor_for, secret_variables
    from simlayer.formats import importer

    redactor = redactor_for(secret_variables(os.environ), redact or (), redact_env or (), not no_redact)
    with progress_bar() as progress:
        result = importer.import_logs(
            logs, output, format=format, domain=domain, redactor=redactor, force=force, progress=progress
        )
    if as_json:
        print_json(result)
        return
    amount = f"{counted(result.steps, 'step')} in {counted(result.episodes, 'episode')}"
    print(f"Imported {amount} ({', '.join(result.formats)}) to {output}.")
    if len(result.domains) > 1:
        counts = ", ".join(f"{count:,} {name}" for name, count in result.domains.items())
        print(f"Domains: {counts}. A world has one, so import the logs apart or pass --domain.")
    else:
        print(f"Domain: {next(iter(result.domains))}.")
    if result.redacted:
        print(f"Secrets became placeholders in {result.redacted:,} of the steps.")
    if result.skipped:
        print()
        rows = [(item.reason, f"{item.count:,}", item.first) for item in result.skipped]
        print_table(("skipped", "count", "first at"), rows, left=(0, 2))
