from typing import Annotated

import typer

from simlayer.cli.commands.record import Command, EpisodesOutput, Headers, Redact, ServerName, Url
from simlayer.cli.options import AsJson, Seed
from simlayer.cli.output import print_json, print_table, progress_bar


def explore(
    output: EpisodesOutput,
    command: Command = None,
    url: Url = None,
    headers: Headers = None,
    episodes: Annotated[int, typer.Option(min=1, metavar="N", help="The server is started afresh for each.")] = 1,
    steps: Annotated[int, typer.Option(min=1, metavar="N", help="Calls in each episode.")] = 100,
    seed: Seed = 0,
    allow: Annotated[
        list[str] | None, typer.Option(metavar="TOOL", help="Also call these, which may write. Patterns work: '*'.")
    ] = None,
    skip: Annotated[list[str] | None, typer.Option(metavar="TOOL", help="Never call these.")] = None,
    values: Annotated[
        list[str] | None, typer.Option("--value", metavar="NAME=VALUE", help="Give this argument only such values.")
    ] = None,
    reset: Annotated[
        str | None, typer.Option(metavar="CMD", help="A shell command to run before each episode.")
    ] = None,
    server: ServerName = None,
    redact: Redact = None,
    timeout: Annotated[float, typer.Option(min=0.001, metavar="SECONDS", help="How long a call may take.")] = 120.0,
    as_json: AsJson = False,
) -> None:
    """Collect episodes from an MCP server with no agent. It calls only read-only tools, unless you allow more."""
    from simlayer.domains.mcp.upstream import Upstream
    from simlayer.learn.explore.server import explore_server

    with progress_bar() as progress:
        found = explore_server(
            Upstream.from_options(command, url, headers),
            output,
            episodes=episodes,
            steps=steps,
            seed=seed,
            allow=allow or (),
            skip=skip or (),
            values=values or (),
            reset=reset,
            server=server,
            redact=redact or (),
            timeout=timeout,
            progress=progress,
        )
    if as_json:
        print_json(found)
        return
    rows = [(t.name, t.calls, t.succeeded) if t.allowed else (t.name, "not allowed", "") for t in found.tools]
    print_table(("tool", "calls", "succeeded"), rows)
    print(f"\nAdded {found.steps:,} steps in {len(found.episodes):,} episode(s) to {output}.")


def register(app: typer.Typer) -> None:
    app.command()(explore)
