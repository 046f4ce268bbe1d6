from pathlib import Path
from typing import Annotated

import typer

from simlayer.cli.options import AsJson, BaseUrl, Force, WorldOutput
from simlayer.cli.output import print_json, print_table, progress_bar


def learn(
    episodes: Annotated[list[Path], typer.Argument(metavar="EPISODES...", help="Files of recorded episodes.")],
    output: WorldOutput,
    state: Annotated[
        Path | None, typer.Option(metavar="FILE", help="JSON: the state before each episode that gives none.")
    ] = None,
    sql: Annotated[
        Path | None,
        typer.Option(metavar="DUMP", help="A .sql dump or SQLite file: the database of the tools that take SQL."),
    ] = None,
    model: Annotated[
        str | None, typer.Option(metavar="NAME", help="A language model to propose the rules that the search misses.")
    ] = None,
    base_url: BaseUrl = None,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Learn a world from episodes."""
    from simlayer.learn.learner import learn_folder

    with progress_bar() as progress:
        summary = learn_folder(
            episodes, output, state=state, sql=sql, model=model, base_url=base_url, force=force, progress=progress
        )
    if as_json:
        print_json(summary)
        return
    rows = [
        (tool.name, "write" if tool.writes else "read", tool.steps, tool.rules, f"{tool.explained:.0%}")
        for tool in summary.tools
    ]
    print_table(("tool", "kind", "steps", "rules", "explained"), rows, left=(0, 1))
    if summary.proposals:
        print()
        verdicts = [(v.tool, "kept" if v.kept else "no", v.reason) for v in summary.proposals]
        print_table(("tool", "model's rules", "why"), verdicts, left=(0, 1, 2))
    print(f"\nLearned {output} from {summary.steps:,} steps in {summary.episodes:,} episodes.")


def register(app: typer.Typer) -> None:
    app.command()(learn)
