import sys
from pathlib import Path
from typing import Annotated

import typer

from simlayer.cli.commands import app
from simlayer.cli.options import AllowCode, AsJson, BaseUrl, Force, option
from simlayer.cli.output import print_json, printable, progress_bar
from simlayer.core.phrasing import counted

group = typer.Typer(no_args_is_help=True, rich_markup_mode=None)
app.add_typer(group, name="export", help="Write a world's tasks in another tool's format.")


@group.command()
def harbor(
    worlds: Annotated[list[Path], typer.Argument(metavar="WORLD...", help="Worlds, or folders of worlds.")],
    output: Annotated[Path, option("DIR", "Gets a folder for each task.", "-o", "--output")],
    faults: Annotated[
        str | None, option("FAULTS", "A kind, a profile, a YAML file or a JSON list. By default the world's own.")
    ] = None,
    seed: Annotated[int, typer.Option(help="Each task's seed is drawn from it.")] = 0,
    max_guesses: Annotated[
        float, option("SHARE", "An episode with a larger share of guessed replies earns 0.", min=0, max=1)
    ] = 1.0,
    model: Annotated[str | None, option("NAME", "A world model, served at --base-url.")] = None,
    base_url: BaseUrl = None,
    judge: Annotated[str | None, option("NAME", "The model that grades rubrics.")] = None,
    judge_base_url: Annotated[str | None, option("URL", "The judge's server.")] = None,
    allow_code: AllowCode = False,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Write a Harbor task for each task, with the world in a container beside the agent's."""
    from simlayer.adapters.harbor.export import export_harbor
    from simlayer.adapters.world_settings import WorldSettings

    settings = WorldSettings(
        worlds=tuple(map(str, worlds)),
        world_model=model,
        world_base_url=base_url,
        judge=judge,
        judge_base_url=judge_base_url,
        max_guesses=max_guesses,
        allow_code=allow_code,
    )
    with progress_bar() as progress:
        export = export_harbor(settings, output, faults=faults, seed=seed, force=force, progress=progress)
    for reason in export.skipped:
        print(printable(f"simlayer: skipped {reason}"), file=sys.stderr)
    if as_json:
        print_json(export)
    else:
        print(
            printable(f"Wrote {counted(len(export.tasks), 'task')} to {output}, {export.solutions:,} with a solution.")
        )
