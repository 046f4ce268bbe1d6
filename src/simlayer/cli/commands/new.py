import shlex
from pathlib import Path
from typing import Annotated

import typer

from simlayer.cli.options import AsJson, Force, WorldOutput
from simlayer.cli.output import print_json


def new(
    domain: Annotated[str, typer.Argument(metavar="DOMAIN", help="The kind of environment, such as mcp.")],
    output: WorldOutput,
    command: Annotated[
        list[str] | None, typer.Argument(metavar="[-- CMD...]", help="An MCP server to ask for its tools.")
    ] = None,
    tools: Annotated[
        Path | None, typer.Option(metavar="FILE", help="MCP tools or OpenAI functions as JSON, or a folder of them.")
    ] = None,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Start a world with no recordings: from a tool list, a server, or an example."""
    from simlayer.learn.starters.new import new_world
    from simlayer.learn.starters.starter import Options

    made = new_world(domain, output, Options(tools=tools, command=command or ()), force=force)
    if as_json:
        print_json(made)
        return
    print(f"Wrote {output / 'world.yaml'} (tools: {len(made.tools)}, rules: {made.rules}).")
    print(f"Try it: simlayer play {shlex.quote(str(output))}")


def register(app: typer.Typer) -> None:
    app.command()(new)
