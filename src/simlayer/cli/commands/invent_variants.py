import sys
from pathlib import Path
from typing import Annotated

import typer

from simlayer.cli.commands.invent import group
from simlayer.cli.options import AllowCode, AsJson, BaseUrl, Force, Model, Ray, option
from simlayer.cli.output import print_json, print_table, progress_bar


@group.command()
def variants(
    world: Annotated[
        Path,
        typer.Argument(metavar="WORLD", help="A world's folder; with --model, also a tool list or a folder of them."),
    ],
    output: Annotated[Path, option("DIR", "Gets the worlds `train` and `test`.", "-o", "--output")],
    count: Annotated[int, typer.Option(help="Tasks in both worlds together; with tool lists, for each list.")] = 100,
    seed: Annotated[int, typer.Option(help="The same seed gives the same variants.")] = 0,
    test_share: Annotated[float, typer.Option(help="The share of scenarios and tasks to hold out.")] = 0.2,
    difficulty: Annotated[str, option("LEVEL", "easy, medium, hard or mixed.")] = "mixed",
    model: Model = None,
    base_url: BaseUrl = None,
    reword: Annotated[
        bool, typer.Option(help="Let the model reword the prompts, which may alter their sense.")
    ] = False,
    jobs: Annotated[int | None, typer.Option(min=1, help="How many processes. The default is one a core.")] = None,
    ray: Ray = None,
    allow_code: AllowCode = False,
    execute: Annotated[
        bool, typer.Option("--execute", help="Plant bugs that the tests catch, in an SWE world or a repository.")
    ] = False,
    tests: Annotated[
        str | None, option("COMMAND", "With --execute: what runs the tests. By default it is found.")
    ] = None,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Make many checked tasks from a world's recorded episodes, or bug-fixing tasks from a repository."""
    from simlayer.invent.variants.run import invent_variants
    from simlayer.invent.variants.sets import VariantOptions
    from simlayer.models import open_model
    from simlayer.runtime.world import refuse_bare_url

    refuse_bare_url(model, base_url)
    order = VariantOptions(count=count, seed=seed, test_share=test_share, difficulty=difficulty)
    opened = None if model is None else open_model(model, base_url)
    with progress_bar() as progress:
        summary = invent_variants(
            world,
            output,
            order,
            model=opened,
            reword=reword,
            jobs=jobs,
            ray=ray,
            allow_code=allow_code,
            execute=execute,
            tests=tests,
            force=force,
            progress=progress,
        )
    if as_json:
        print_json(summary)
    elif summary.parts:
        rows = [(p.world, p.tasks, *p.difficulties.values(), p.scenarios, p.tool_sequences) for p in summary.parts]
        print_table(("world", "tasks", *summary.parts[0].difficulties, "scenarios", "tool sequences"), rows)
    if summary.resumed:
        print(f"Kept {summary.resumed:,} tool lists from an earlier run.", file=sys.stderr)
    for problem in summary.problems:
        print(f"simlayer: {problem}", file=sys.stderr)
    if summary.problems:
        raise typer.Exit(1)
