import shlex
from pathlib import Path
from typing import Annotated

import typer

from simlayer.cli.options import AsJson, Force, WorldOutput
from simlayer.cli.output import print_json


def new(
    domain: Annotated[
        str, typer.Argument(metavar="DOMAIN", help="mcp, search, terminal, swe, web, android, os, or a plug-in's.")
    ],
    output: WorldOutput,
    command: Annotated[
        list[str] | None, typer.Argument(metavar="[-- CMD...]", help="An MCP server to ask for its tools.")
    ] = None,
    tools: Annotated[
        Path | None, typer.Option(metavar="FILE", help="MCP tools or OpenAI functions as JSON, or a folder of them.")
    ] = None,
    directory: Annotated[
        Path | None, typer.Option("--dir", metavar="FOLDER", help="The files of a terminal, swe or search world.")
    ] = None,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Start a world with no recordings: from a tool list, a server, a folder, or an example."""
    from simlayer.domains.starter import StarterOptions
    from simlayer.learn.new_world import new_world
    from simlayer.storage.locks import exclusive

    options = StarterOptions(tools=tools, command=command or (), directory=directory)
    with exclusive(output):
        made = new_world(domain, output, options, force=force)
    if as_json:
        print_json(made)
        return
    print(f"Wrote {output / 'world.yaml'} (tools: {len(made.tools)}, rules: {made.rules}).")
    print(f"Try it: simlayer play {shlex.quote(str(output))}")


def register(app: typer.Typer) -> None:
    app.command()(new)
